//! The stored record of an import, and its queries.

use async_graphql::{Enum, SimpleObject};
use chrono::TimeDelta;
use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use sqlx::{FromRow, PgExecutor};

use super::column::ImportKind;
use super::header::{Header, ImportColumn};
use super::options::{HiddenRows, ReadOptions};
use crate::activity::ActivityId;
use crate::platform::caller::SellerId;
use crate::platform::clock::Time;
use crate::platform::error::Result;
use crate::platform::page::Page;

const RETENTION: TimeDelta = TimeDelta::days(30);
/// The name of the stored job that runs an import.
pub const JOB_NAME: &str = "import";

crate::serial_id!(ImportId);

/// A file that was sent to `POST /imports`, and its result. For operators, and the seller that sent it.
#[derive(Clone, Debug, PartialEq, FromRow, SimpleObject)]
#[graphql(complex)]
pub struct Import {
    /// The id that the upload returned.
    pub id: ImportId,
    /// The kind of data in the file.
    pub kind: ImportKind,
    /// Its status.
    pub status: ImportStatus,
    /// The activity that it imports into; null for a catalogue.
    pub activity_id: Option<ActivityId>,
    /// Whether it only checks the file.
    pub dry_run: bool,
    /// Whether valid rows are applied in spite of invalid ones.
    pub skip_invalid_rows: bool,
    /// The subject of the token that sent it.
    pub operator_id: String,
    /// The seller that sent it; null if an operator did.
    pub seller_id: Option<SellerId>,
    /// When it was submitted.
    pub created_at: Time,
    /// When it succeeded or failed.
    pub finished_at: Option<Time>,
    #[graphql(flatten)]
    #[sqlx(flatten)]
    pub row_counts: RowCounts,
    #[graphql(skip)]
    pub(super) header: Option<Json<Header>>,
    #[graphql(skip)]
    #[sqlx(json)]
    pub(super) read_options: ReadOptions,
}

/// The status of an import.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum, sqlx::Type)]
#[sqlx(type_name = "import_status", rename_all = "lowercase")]
pub enum ImportStatus {
    /// Waiting for the imports that were sent before it.
    Queued,
    /// Being read and validated. None of its changes are visible yet.
    Running,
    /// Applied, or valid if it is a dry run.
    Succeeded,
    /// Nothing was applied; `problems` says why.
    Failed,
}

#[derive(Clone, Debug, Default, PartialEq, FromRow, Serialize, Deserialize, SimpleObject)]
#[serde(rename_all = "camelCase")]
pub struct RowCounts {
    /// The number of non-empty rows below the header. It increases while the file is read.
    pub rows_read: i32,
    /// The number of rows validated. It increases after the whole file is read.
    pub rows_checked: i32,
    /// The number of rows applied: created, updated or unchanged. It is 0 until the import succeeds, and in a dry run.
    pub rows_applied: i32,
    /// The rows with a problem.
    pub rows_invalid: i32,
    /// The number of skipped rows: totals, hidden rows if `hiddenRows` is `SKIP`, an export's rejected, withdrawn and
    /// unscheduled rows, and sellers' own applications whose Status cell is not `approved`.
    pub rows_skipped: i32,
    /// The number of rows that created a SKU or an application, or would in a dry run.
    pub rows_created: i32,
    /// The number of rows that updated or approved one, or would in a dry run.
    pub rows_updated: i32,
    /// The rows whose values equal the stored ones.
    pub rows_unchanged: i32,
}

#[derive(Serialize, Deserialize)]
pub struct ImportJob {
    pub id: ImportId,
}

impl Import {
    /// Empty until the file's header has been read.
    pub fn describe_columns(&self) -> impl Iterator<Item = ImportColumn> {
        self.header.iter().flat_map(|header| header.describe_columns())
    }

    pub fn get_encoding(&self) -> Option<&str> {
        self.header.as_ref()?.encoding.as_deref()
    }

    pub fn get_hidden_rows(&self) -> Option<HiddenRows> {
        self.read_options.hidden_rows
    }
}

pub async fn find_import(executor: impl PgExecutor<'_>, id: ImportId) -> Result<Option<Import>> {
    Ok(sqlx::query_as("SELECT * FROM imports WHERE id = $1").bind(id).fetch_optional(executor).await?)
}

/// Deletes old imports with the rows that their problems quote. Files are deleted when their import finishes.
pub async fn prune_imports(executor: impl PgExecutor<'_>, now: Time) -> Result<()> {
    sqlx::query(
        "WITH old AS (DELETE FROM imports WHERE finished_at < $1 RETURNING id),
              problems AS (DELETE FROM import_problems WHERE import_id = ANY(ARRAY(TABLE old)))
         DELETE FROM import_changes WHERE import_id = ANY(ARRAY(TABLE old))",
    )
    .bind(now - RETENTION)
    .execute(executor)
    .await?;
    Ok(())
}

/// The latest first.
pub async fn list_imports(
    executor: impl PgExecutor<'_>,
    activity_id: Option<ActivityId>,
    seller_id: Option<&SellerId>,
    page: &Page<ImportId>,
) -> Result<Vec<Import>> {
    Ok(sqlx::query_as(
        "SELECT * FROM imports
         WHERE ($1::bigint IS NULL OR activity_id = $1) AND ($2::bigint IS NULL OR id < $2)
           AND ($4::text IS NULL OR seller_id = $4)
         ORDER BY id DESC LIMIT $3",
    )
    .bind(activity_id)
    .bind(page.after)
    .bind(page.limit())
    .bind(seller_id)
    .fetch_all(executor)
    .await?)
}
