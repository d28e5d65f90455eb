//! The parameters of `POST /imports`: parsing and validating them, and storing the file with its job.

use async_graphql::InputType;
use bytes::Buf;
use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use sqlx::types::Json;

use super::column::{Column, ImportKind};
use super::normalize::{make_excerpt, to_key};
use super::options::{HiddenRows, ReadOptions};
use super::record::{ImportId, ImportJob, JOB_NAME};
use crate::activity::{self, ActivityId};
use crate::application;
use crate::platform::caller::{Caller, SellerId};
use crate::platform::clock::Time;
use crate::platform::database::BinaryCopy;
use crate::platform::error::{Error, Result};
use crate::platform::{jobs, text};

pub const MAX_FILE_BYTES: usize = 50 << 20;
pub const MAX_SELLER_FILE_BYTES: usize = 5 << 20;
const MAX_QUEUED_IMPORTS: i64 = 50;
/// Sellers leave the rest of the queue to operators.
const MAX_QUEUED_IMPORTS_FOR_SELLERS: i64 = 25;
const MAX_UNFINISHED_IMPORTS_PER_SELLER: i64 = 2;
const MAX_DAILY_IMPORTS_PER_SELLER: i64 = 100;
const MAX_TITLE_CHARACTERS: usize = 200;
const COLUMN_PARAMETER: &str = "column";
const IGNORE_COLUMN_PARAMETER: &str = "ignoreColumn";

/// The query string of an upload. An unknown parameter is rejected: a misspelled `dryRun` must not apply the file.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Upload {
    pub kind: ImportKind,
    pub activity_id: Option<ActivityId>,
    #[serde(default)]
    pub dry_run: bool,
    #[serde(default)]
    pub skip_invalid_rows: bool,
    pub hidden_rows: Option<HiddenRows>,
    pub encoding: Option<String>,
    /// The values of the repeated parameter `column`, each `HEADER=FIELD`.
    #[serde(skip)]
    pub column_mappings: Vec<String>,
    /// The values of the repeated parameter `ignoreColumn`.
    #[serde(skip)]
    pub ignored_columns: Vec<String>,
}

impl Upload {
    pub fn from_query(query: &str) -> Result<Self> {
        let parse = || -> anyhow::Result<Self> {
            let mut pairs: Vec<(String, String)> = serde_urlencoded::from_str(query)?;
            let mut take_values =
                |name: &str| pairs.extract_if(.., |pair| pair.0 == name).map(|pair| pair.1).collect::<Vec<_>>();
            let (column_mappings, ignored_columns) =
                (take_values(COLUMN_PARAMETER), take_values(IGNORE_COLUMN_PARAMETER));
            let single_valued: Self = serde_urlencoded::from_str(&serde_urlencoded::to_string(pairs)?)?;
            Ok(Self { column_mappings, ignored_columns, ..single_valued })
        };
        parse().map_err(|cause| Error::BadRequest(format!("The query string is invalid: {:.300}.", cause.to_string())))
    }

    pub fn to_query(&self) -> anyhow::Result<String> {
        let mappings = self.column_mappings.iter().map(|value| (COLUMN_PARAMETER, value));
        let ignored = self.ignored_columns.iter().map(|value| (IGNORE_COLUMN_PARAMETER, value));
        let repeated = serde_urlencoded::to_string(mappings.chain(ignored).collect::<Vec<_>>())?;
        Ok(format!("{}&{repeated}", serde_urlencoded::to_string(self)?))
    }

    /// Checks everything that does not depend on the file, so that it can be rejected before the file arrives.
    pub async fn validate(&self, connection: &mut PgConnection, actor: &Caller, now: Time) -> Result<()> {
        if actor.seller_id.is_some() {
            self.kind.check_available_to_sellers()?;
        }
        self.to_read_options()?;
        match (self.kind, self.activity_id) {
            (ImportKind::Catalog, None) => {}
            (ImportKind::Catalog, Some(_)) => {
                return Err(Error::BadRequest("A catalogue belongs to no activity. Leave `activityId` out.".into()));
            }
            (_, None) => return Err(Error::BadRequest("This kind of import needs an `activityId`.".into())),
            (_, Some(id)) => {
                let activity = activity::list_by_ids(&mut *connection, &[id]).await?.pop();
                let activity = activity.filter(|activity| activity.released || actor.seller_id.is_none());
                let activity = activity.ok_or_else(|| activity::not_found("activityId"))?;
                if actor.seller_id.is_some() {
                    application::check_open_to_sellers(&activity, now)
                        .map_err(|error| Error::Forbidden(error.detail()))?;
                }
            }
        }
        check_queue_limits(connection, actor.seller_id.as_ref(), now).await
    }

    fn to_read_options(&self) -> Result<ReadOptions> {
        let mut mapped_titles: Vec<(String, Column)> = Vec::new();
        for mapping in &self.column_mappings {
            let (title, column) = self.parse_mapping(mapping)?;
            if mapped_titles.iter().any(|earlier| earlier.0 == title || earlier.1 == column) {
                let message = format!("`column` maps \"{title}\" or {} twice.", column.get_option_name());
                return Err(Error::BadRequest(message));
            }
            mapped_titles.push((title, column));
        }
        let ignored_titles: Vec<_> =
            self.ignored_columns.iter().map(|title| validate_title(title)).collect::<Result<_>>()?;
        if let Some((title, _)) = mapped_titles.iter().find(|(title, _)| ignored_titles.contains(title)) {
            return Err(Error::BadRequest(format!("\"{title}\" is in both `column` and `ignoreColumn`.")));
        }
        let encoding = self.encoding.as_deref().map(|label| {
            Encoding::for_label_no_replacement(label.as_bytes()).map(|encoding| encoding.name().to_owned()).ok_or_else(|| {
                Error::BadRequest(format!(
                    "`encoding` \"{}\" is unknown. Use a label such as utf-8, gbk, big5, shift_jis or windows-1250.",
                    make_excerpt(label)
                ))
            })
        });
        Ok(ReadOptions {
            mapped_titles,
            ignored_titles,
            hidden_rows: self.hidden_rows,
            encoding: encoding.transpose()?,
        })
    }

    fn parse_mapping(&self, mapping: &str) -> Result<(String, Column)> {
        let (title, field) = mapping.rsplit_once('=').unwrap_or((mapping, ""));
        let key = to_key(field);
        let is_named =
            |column: &Column| [column.get_header_keys(), column.get_fallback_keys()].concat().contains(&&*key);
        let Some(column) = self.kind.list_columns().find(is_named) else {
            let names: Vec<_> = self.kind.list_columns().map(Column::get_option_name).collect();
            return Err(Error::BadRequest(format!(
                "`column` \"{}\" must be HEADER=FIELD, where FIELD is one of {}.",
                make_excerpt(mapping),
                names.join(", ")
            )));
        };
        Ok((validate_title(title)?, column))
    }

    pub async fn store(
        &self,
        connection: &mut PgConnection,
        actor: &Caller,
        file: impl Buf,
        now: Time,
    ) -> Result<ImportId> {
        // Concurrent uploads have all passed `validate`.
        check_queue_limits(connection, actor.seller_id.as_ref(), now).await?;
        let id: ImportId = sqlx::query_scalar(
            "INSERT INTO imports (kind, activity_id, dry_run, skip_invalid_rows, read_options, operator_id, created_at,
                                  seller_id)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
             RETURNING id",
        )
        .bind(self.kind)
        .bind(self.activity_id)
        .bind(self.dry_run)
        .bind(self.skip_invalid_rows)
        .bind(Json(self.to_read_options()?))
        .bind(&actor.subject)
        .bind(now)
        .bind(&actor.seller_id)
        .fetch_one(&mut *connection)
        .await?;
        // A bound parameter would copy the whole file twice.
        let mut copy = BinaryCopy::start(connection, "import_files", &["import_id", "content"]).await?;
        copy.start_row().await?;
        copy.push(id)?;
        copy.stream_bytes(file).await?;
        copy.finish().await?;
        jobs::enqueue_in_turn(connection, JOB_NAME, ImportJob { id }).await?;
        Ok(id)
    }
}

impl ImportKind {
    pub fn check_available_to_sellers(self) -> Result<()> {
        match self {
            Self::Nominations => Ok(()),
            _ => {
                Err(Error::Forbidden(format!("`kind` is {}, but a seller can only use NOMINATIONS.", self.to_value())))
            }
        }
    }
}

async fn check_queue_limits(connection: &mut PgConnection, seller_id: Option<&SellerId>, now: Time) -> Result<()> {
    let (queued_count, unfinished_count, daily_count): (i64, i64, i64) = sqlx::query_as(
        "SELECT (SELECT count(*) FROM import_files), count(*) FILTER (WHERE finished_at IS NULL), count(*)
         FROM imports WHERE seller_id = $1 AND created_at > $2 - interval '1 day'",
    )
    .bind(seller_id)
    .bind(now)
    .fetch_one(connection)
    .await?;
    let message = if queued_count >= seller_id.map_or(MAX_QUEUED_IMPORTS, |_| MAX_QUEUED_IMPORTS_FOR_SELLERS) {
        format!("{queued_count} imports are already queued. Send this one later.")
    } else if unfinished_count >= MAX_UNFINISHED_IMPORTS_PER_SELLER {
        format!("You have {unfinished_count} unfinished imports. Send this one when one of them has finished.")
    } else if daily_count >= MAX_DAILY_IMPORTS_PER_SELLER {
        format!("You have uploaded {daily_count} files in the last 24 hours, which is the limit. Send this one later.")
    } else {
        return Ok(());
    };
    Err(Error::RateLimited(message))
}

fn validate_title(title: &str) -> Result<String> {
    let title = text::trimmed("A header in `column` or `ignoreColumn`", title, 1..=MAX_TITLE_CHARACTERS);
    title.map(String::from).map_err(Error::BadRequest)
}
