//! Imports, exports and templates. Files themselves travel over plain HTTP.

use std::time::Duration;

use async_graphql::{ComplexObject, Context, Object, SimpleObject, Subscription};
use futures_util::Stream;

use super::connection::{Connection, connection};
use super::context::{RequestContext, get_request};
use super::roles::{APPLICANTS, OPERATOR};
use super::{Nullable, nullable, split};
use crate::activity::{self, Activity, ActivityId};
use crate::import::download::Download;
use crate::import::{
    self, ExportFormat, HiddenRows, Import, ImportChange, ImportColumn, ImportId, ImportKind, ImportProblem,
};
use crate::platform::error::{Error, Result, UserError};
use crate::platform::page::Page;

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Returns `None` for a seller unless the import is its own.
async fn find_visible_import(request: &RequestContext, id: ImportId) -> Result<Option<Import>> {
    let caller = request.require(APPLICANTS)?;
    Ok(import::find_import(request.reads(), id).await?.filter(|import| caller.covers(import.seller_id.as_ref())))
}

#[derive(Default)]
pub struct ImportQuery;

#[Object]
impl ImportQuery {
    /// An import of the last 30 days. For operators, and the seller that sent it.
    async fn import(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The id that `POST /imports` returned.")] id: ImportId,
    ) -> Nullable<Import> {
        nullable(find_visible_import(get_request(context), id)).await
    }

    /// The imports of the last 30 days, the latest first. For operators; a seller gets its own.
    async fn imports(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Only those for this activity.")] activity_id: Option<ActivityId>,
        #[graphql(desc = "The page size: 20 by default, 100 at most.")] first: Option<i32>,
        #[graphql(desc = "The `endCursor` of the previous page.")] after: Option<String>,
    ) -> Result<Connection<Import>> {
        let request = get_request(context);
        let seller_id = request.require(APPLICANTS)?.seller_id.as_ref();
        let page = Page::new(first, after)?;
        let imports = import::list_imports(request.reads(), activity_id, seller_id, &page).await?;
        connection(&page, imports, |import| import.id)
    }

    /// A link to a blank file with the right headers; it expires after ten minutes. For operators, and with
    /// `NOMINATIONS` for sellers.
    async fn import_template_url(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The kind of import that the template is for.")] kind: ImportKind,
        #[graphql(desc = "The file's format.", default)] format: ExportFormat,
    ) -> Result<String> {
        let request = get_request(context);
        if request.require(APPLICANTS)?.seller_id.is_some() {
            kind.check_available_to_sellers()?;
        }
        request.app.links.create_url(Download::Template(kind, format))
    }
}

/// The result of a request for an export.
#[derive(SimpleObject)]
pub(super) struct ExportPayload {
    /// The download link. It needs no token, so treat it as a secret. Null if the request was rejected.
    url: Option<String>,
    /// Why the request was rejected.
    user_errors: Vec<UserError>,
}

impl ExportPayload {
    pub fn new(url: Result<String>) -> Result<Self> {
        split(url).map(|(url, user_errors)| Self { url, user_errors })
    }
}

#[derive(Default)]
pub struct ImportMutation;

#[Object]
impl ImportMutation {
    /// A link to the activity's applications as a file; it expires after ten minutes. For operators.
    async fn activity_export(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The activity's id.")] id: ActivityId,
        #[graphql(desc = "The file's format.", default)] format: ExportFormat,
    ) -> Result<ExportPayload> {
        let request = get_request(context);
        request.require(OPERATOR)?;
        let activity = request.load::<Activity>(id).await?.ok_or_else(|| activity::not_found("id"));
        ExportPayload::new(activity.and_then(|_| request.app.links.create_url(Download::Export(id, format))))
    }
}

#[derive(Default)]
pub struct ImportSubscription;

#[Subscription]
impl ImportSubscription {
    /// The import as it is, then as it changes, at most ten times a second. It ends with the import. For operators,
    /// and the seller that sent it.
    async fn import_progress(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The id that `POST /imports` returned.")] id: ImportId,
    ) -> Result<impl Stream<Item = Import> + use<>> {
        let request = get_request(context);
        let app = request.app.clone();
        let mut last = find_visible_import(request, id)
            .await?
            .ok_or_else(|| Error::BadRequest("There is no such import.".into()))?;
        Ok(async_stream::stream! {
            yield last.clone();
            while last.finished_at.is_none() {
                tokio::time::sleep(POLL_INTERVAL).await;
                // An import outlives an outage of Postgres, and so does its progress.
                if let Ok(Some(now)) = import::find_import(app.reads(), id).await && now != last {
                    last = now;
                    yield last.clone();
                }
            }
        })
    }
}

#[ComplexObject]
impl Import {
    /// The file's headers that the import does not read. Look here if a column seems to have had no effect.
    async fn ignored_columns(&self) -> Vec<String> {
        self.describe_columns().filter(|column| column.field.is_none()).map(|column| column.header).collect()
    }

    /// The file's headers from left to right, each with the field that it maps to. They are also returned when a column
    /// fails the import, so that the next upload can set `column` or `ignoreColumn`.
    async fn columns(&self) -> Vec<ImportColumn> {
        self.describe_columns().collect()
    }

    /// The encoding that a CSV file was decoded with, such as "UTF-8" or "Shift_JIS"; null for a workbook.
    /// If names look garbled, upload the file again with the `encoding` parameter.
    async fn encoding(&self) -> Option<&str> {
        self.get_encoding()
    }

    /// The upload's `hiddenRows` parameter. If null, each hidden, filtered-out or struck-through row is a problem.
    async fn hidden_rows(&self) -> Option<HiddenRows> {
        self.get_hidden_rows()
    }

    /// Every problem, from the top of the file, once the import has finished.
    async fn problems(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The page size: 20 by default, 100 at most.")] first: Option<i32>,
        #[graphql(desc = "The `endCursor` of the previous page.")] after: Option<String>,
    ) -> Result<Connection<ImportProblem>> {
        let page = Page::new(first, after)?;
        let problems = import::list_problems(get_request(context).reads(), self.id, &page).await?;
        connection(&page, problems, |problem| (problem.row.unwrap_or(0), problem.position))
    }

    /// What each row of a finished dry run would change; empty for a real import.
    async fn changes(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The page size: 20 by default, 100 at most.")] first: Option<i32>,
        #[graphql(desc = "The `endCursor` of the previous page.")] after: Option<String>,
    ) -> Result<Connection<ImportChange>> {
        let page = Page::new(first, after)?;
        connection(&page, import::list_changes(get_request(context).reads(), self.id, &page).await?, |change| {
            change.row
        })
    }

    /// The invalid rows as a workbook, each with its reason beside it, ready to fix and import again.
    /// The link expires after ten minutes; null while there are no such rows.
    async fn problems_url(&self, context: &Context<'_>) -> Nullable<String> {
        let has_rows = self.finished_at.is_some() && self.row_counts.rows_invalid > 0;
        has_rows.then(|| get_request(context).app.links.create_url(Download::Problems(self.id)))
    }
}
