//! The log of created and corrected goods, against which nodes validate their search indexes and tag counts.

use sqlx::{FromRow, PgConnection, PgExecutor};

use crate::activity::ActivityId;
use crate::application::ApplicationId;
use crate::platform::error::Result;

/// An activity's latest log entry. The default stands for none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, FromRow)]
pub(super) struct ListingVersion {
    id: i64,
    /// Random, since a restore from a backup reuses `id`.
    nonce: i64,
}

/// The caller holds the activities' locks, so each activity's entries commit in the order of their ids.
pub async fn record_change(connection: &mut PgConnection, good_ids: &[ApplicationId]) -> Result<()> {
    sqlx::query(
        "INSERT INTO listing_changes (activity_id, nonce, good_ids)
         SELECT activity_id, $2, array_agg(id) FROM applications WHERE id = ANY($1) GROUP BY activity_id",
    )
    .bind(good_ids)
    .bind(rand::random::<i64>())
    .execute(connection)
    .await?;
    Ok(())
}

pub(super) async fn load_version(executor: impl PgExecutor<'_>, activity_id: ActivityId) -> Result<ListingVersion> {
    let latest =
        sqlx::query_as("SELECT id, nonce FROM listing_changes WHERE activity_id = $1 ORDER BY id DESC LIMIT 1");
    Ok(latest.bind(activity_id).fetch_optional(executor).await?.unwrap_or_default())
}

/// Returns the goods that changed after `since`, or `None` if there are more than `limit` or `since` is not in the log.
pub(super) async fn list_changed_goods(
    executor: impl PgExecutor<'_>,
    activity_id: ActivityId,
    since: ListingVersion,
    limit: usize,
) -> Result<Option<Vec<i64>>> {
    let (is_in_log, good_ids): (bool, Vec<i64>) = sqlx::query_as(
        "SELECT $2 = 0 OR EXISTS (SELECT FROM listing_changes WHERE (activity_id, id, nonce) = ($1, $2, $3)),
                ARRAY(SELECT unnest(good_ids) FROM listing_changes WHERE activity_id = $1 AND id > $2 LIMIT $4 + 1)",
    )
    .bind(activity_id)
    .bind(since.id)
    .bind(since.nonce)
    .bind(limit as i64)
    .fetch_one(executor)
    .await?;
    Ok((is_in_log && good_ids.len() <= limit).then_some(good_ids))
}
