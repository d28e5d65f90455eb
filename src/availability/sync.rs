//! The record of full syncs: what waits, how far the running one has come, what each one did.

use async_graphql::{Enum, SimpleObject};
use chrono::TimeDelta;
use serde_json::json;
use sqlx::{FromRow, PgConnection, PgExecutor};

use super::lists::WriteCounts;
use super::pass::Swept;
use crate::catalog::{SellerId, SellerType, SkuId};
use crate::event::audit;
use crate::platform::caller::Caller;
use crate::platform::clock::Time;
use crate::platform::error::Result;
use crate::platform::page::Page;

const KEPT_FOR: TimeDelta = TimeDelta::days(30);

crate::serial_id!(SyncId);

/// What started a sync.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum, sqlx::Type)]
#[graphql(name = "AvailabilitySyncCause")]
#[sqlx(type_name = "sync_cause", rename_all = "snake_case")]
pub enum SyncCause {
    /// A call to `availabilitySyncStart`.
    Request,
    /// The interval since the last full sync elapsed.
    Schedule,
    /// Redis was found empty or out of date.
    Rebuild,
}

/// A job that compares the lists in Redis with the rules and writes the differences. For operators and the service.
#[derive(Clone, Debug, FromRow, SimpleObject)]
#[graphql(complex)]
pub struct AvailabilitySync {
    /// The id, for `availabilitySync`.
    pub id: SyncId,
    /// What started it.
    pub cause: SyncCause,
    /// It covers the sellers in groups of this type; null for all sellers.
    pub group_type: Option<SellerType>,
    #[graphql(skip)]
    pub rebuilds: bool,
    /// When it was requested.
    pub created_at: Time,
    /// Null while it waits for another sync, or for Redis.
    pub started_at: Option<Time>,
    /// Null until it is done.
    pub finished_at: Option<Time>,
    #[graphql(skip)]
    pub after: Option<SkuId>,
    /// The number of SKUs processed so far, out of `skusTotal`.
    pub skus_done: i32,
    /// The number of members added so far, over the lists of all sellers and seller types.
    pub added: i64,
    /// The number of members removed so far.
    pub removed: i64,
}

pub async fn request(
    connection: &mut PgConnection,
    actor: &Caller,
    group_type: Option<SellerType>,
    now: Time,
) -> Result<AvailabilitySync> {
    let sync = start(connection, SyncCause::Request, group_type, now).await?;
    audit::record(connection, actor, now, "availability_sync.started", &[sync.id], json!(null)).await?;
    Ok(sync)
}

/// A like sync that has not begun serves this call too, which keeps the queue short.
pub(super) async fn start(
    connection: &mut PgConnection,
    cause: SyncCause,
    group_type: Option<SellerType>,
    now: Time,
) -> Result<AvailabilitySync> {
    Ok(sqlx::query_as(
        "WITH waiting AS (
             SELECT * FROM availability_syncs
             WHERE finished_at IS NULL AND started_at IS NULL AND group_type IS NOT DISTINCT FROM $2
             LIMIT 1 FOR SHARE SKIP LOCKED
         ), created AS (
             INSERT INTO availability_syncs (cause, group_type, created_at)
             SELECT $1, $2, $3 WHERE NOT EXISTS (SELECT FROM waiting)
             RETURNING *
         )
         SELECT * FROM waiting UNION ALL SELECT * FROM created",
    )
    .bind(cause)
    .bind(group_type)
    .bind(now)
    .fetch_one(connection)
    .await?)
}

/// Sends the unfinished syncs back to their start, and makes sure that a full one is among them.
pub(super) async fn rebuild(connection: &mut PgConnection, now: Time) -> Result<()> {
    let restarted: Vec<AvailabilitySync> = sqlx::query_as(
        "UPDATE availability_syncs SET after = NULL, skus_done = 0 WHERE finished_at IS NULL RETURNING *",
    )
    .fetch_all(&mut *connection)
    .await?;
    let id = match restarted.iter().filter(|sync| sync.group_type.is_none()).map(|sync| sync.id).min() {
        Some(id) => id,
        None => start(connection, SyncCause::Rebuild, None, now).await?.id,
    };
    sqlx::query("UPDATE availability_syncs SET rebuilds = true WHERE id = $1").bind(id).execute(connection).await?;
    Ok(())
}

pub(super) async fn lock_next(connection: &mut PgConnection) -> Result<Option<AvailabilitySync>> {
    let next =
        "SELECT * FROM availability_syncs WHERE finished_at IS NULL ORDER BY rebuilds DESC, id LIMIT 1 FOR UPDATE";
    Ok(sqlx::query_as(next).fetch_optional(connection).await?)
}

impl AvailabilitySync {
    /// `None` for all. A seller that has left every group goes by its own type.
    pub(super) async fn seller_ids(&self, connection: &mut PgConnection) -> Result<Option<Vec<SellerId>>> {
        let Some(group_type) = self.group_type else { return Ok(None) };
        let ids = sqlx::query_scalar(
            "SELECT id FROM sellers s
             WHERE has_lists AND coalesce(
                 (SELECT bool_or(g.type = $1) FROM group_members m JOIN seller_groups g ON g.id = m.group_id
                  WHERE m.seller_id = s.id),
                 s.type = $1)",
        );
        Ok(Some(ids.bind(group_type).fetch_all(connection).await?))
    }

    pub(super) async fn record(
        &self,
        connection: &mut PgConnection,
        swept: &Swept,
        write_counts: &WriteCounts,
        started_at: Time,
        now: Time,
    ) -> Result<()> {
        sqlx::query(
            "WITH forgotten AS (DELETE FROM availability_syncs WHERE finished_at < $8 AND $2::text IS NULL)
             UPDATE availability_syncs
             SET after = $2, skus_done = skus_done + $3, added = added + $4, removed = removed + $5,
                 started_at = coalesce(started_at, $6), finished_at = CASE WHEN $2 IS NULL THEN $7 END
             WHERE id = $1",
        )
        .bind(self.id)
        .bind(&swept.stopped_after)
        .bind(swept.skus as i64)
        .bind(write_counts.added)
        .bind(write_counts.removed)
        .bind(started_at)
        .bind(now)
        .bind(now - KEPT_FOR)
        .execute(connection)
        .await?;
        Ok(())
    }

    pub async fn skus_left(&self, executor: impl PgExecutor<'_>) -> Result<i64> {
        if self.finished_at.is_some() {
            return Ok(0);
        }
        let count =
            sqlx::query_scalar("SELECT count(DISTINCT sku_id) FROM assortments WHERE sku_id > coalesce($1, '')");
        Ok(count.bind(&self.after).fetch_one(executor).await?)
    }
}

pub async fn by_id(executor: impl PgExecutor<'_>, id: SyncId) -> Result<Option<AvailabilitySync>> {
    Ok(sqlx::query_as("SELECT * FROM availability_syncs WHERE id = $1").bind(id).fetch_optional(executor).await?)
}

/// The newest first.
pub async fn list(executor: impl PgExecutor<'_>, page: &Page<SyncId>) -> Result<Vec<AvailabilitySync>> {
    Ok(sqlx::query_as("SELECT * FROM availability_syncs WHERE $1::bigint IS NULL OR id < $1 ORDER BY id DESC LIMIT $2")
        .bind(page.after)
        .bind(page.limit())
        .fetch_all(executor)
        .await?)
}
