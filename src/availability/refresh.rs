//! Keeps the lists current, in short steps. A step holds the token's row, so one node writes at a time,
//! and it reads its facts under that lock, so no step writes older news than the one before. A full
//! sync is cut into such steps too, which lets changes through while it runs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::TimeDelta;
use sqlx::{FromRow, PgConnection, PgExecutor};

use super::facts::MAX_SKUS;
use super::lists::{self, Found, WriteCounts, Writer};
use super::pass::{self, Pass};
use super::stale;
use super::sync::{self, SyncCause};
use crate::platform::Platform;
use crate::platform::clock::Time;
use crate::platform::error::Result;

/// How long a step goes on starting pages. A change may have to wait for both.
const SLICE_FOR_CHANGES: Duration = Duration::from_millis(250);
const SLICE_FOR_SYNC: Duration = Duration::from_millis(500);
/// Past so many notes during an outage of Redis, a rebuild replaces them.
const MAX_BACKLOG: i64 = 100_000;

/// What Postgres says of the lists.
#[derive(FromRow)]
pub(super) struct State {
    token: Option<String>,
    /// Notes that wait, counted up to `MAX_BACKLOG` of each sort.
    pub backlog: i64,
    syncing: bool,
    rebuilding: bool,
    last_full_sync: Option<Time>,
}

impl State {
    pub async fn read(executor: impl PgExecutor<'_>) -> Result<Self> {
        Ok(sqlx::query_as(
            "SELECT token,
                    (SELECT count(*) FROM (SELECT FROM stale_stocks LIMIT $1) notes)
                        + (SELECT count(*) FROM (SELECT FROM stale_lists LIMIT $1) notes) AS backlog,
                    EXISTS (SELECT FROM availability_syncs WHERE finished_at IS NULL) AS syncing,
                    EXISTS (SELECT FROM availability_syncs WHERE finished_at IS NULL AND rebuilds) AS rebuilding,
                    (SELECT max(finished_at) FROM availability_syncs WHERE group_type IS NULL) AS last_full_sync
             FROM list_token",
        )
        .bind(MAX_BACKLOG)
        .fetch_one(executor)
        .await?)
    }

    fn agrees_with(&self, found: &Found) -> bool {
        self.token.is_some() && self.token == found.token && (found.marked || self.rebuilding)
    }

    pub fn is_built(&self, found: &Found) -> bool {
        // While notes wait or a sync runs, a step may be between its writes and its commit.
        found.marked && !self.rebuilding && (self.agrees_with(found) || self.backlog > 0 || self.syncing)
    }

    fn sync_is_due(&self, now: Time, every: TimeDelta) -> bool {
        !self.syncing && self.last_full_sync.is_none_or(|last| now - last >= every)
    }
}

/// Returns whether there was work.
pub async fn step(platform: &Arc<Platform>, sync_every: TimeDelta) -> Result<bool> {
    let state = State::read(&platform.database.jobs).await?;
    let has_work = match lists::probe(&platform.redis).await {
        Some(found) => {
            let is_due = state.sync_is_due(platform.shop.now(), sync_every);
            state.backlog > 0 || state.syncing || is_due || !state.agrees_with(&found)
        }
        None => state.backlog >= MAX_BACKLOG,
    };
    if !has_work {
        return Ok(false);
    }
    let mut transaction = platform.database.begin_job().await?;
    if !lock(&mut transaction).await? {
        return Ok(false);
    }
    let state = State::read(&mut *transaction).await?;
    let token = match (lists::probe(&platform.redis).await, &state.token) {
        (Some(found), Some(token)) if state.agrees_with(&found) => {
            if state.sync_is_due(platform.shop.now(), sync_every) {
                sync::start(&mut transaction, SyncCause::Schedule, None, platform.shop.now()).await?;
            }
            write(platform, &mut transaction, token.clone()).await?
        }
        (Some(_), _) => {
            stale::delete_all(&mut transaction).await?;
            sync::rebuild(&mut transaction, platform.shop.now()).await?;
            Some(lists::reset(&platform.redis).await?)
        }
        (None, _) if state.backlog >= MAX_BACKLOG => {
            stale::delete_all(&mut transaction).await?;
            None
        }
        (None, _) => return Ok(false),
    };
    sqlx::query("UPDATE list_token SET token = $1").bind(token).execute(&mut *transaction).await?;
    transaction.commit().await?;
    Ok(true)
}

async fn lock(connection: &mut PgConnection) -> Result<bool> {
    // A step idles while Redis applies its writes. Tables that were just filled have no statistics yet, and would be
    // scanned whole for every page.
    let settings = "SET LOCAL idle_in_transaction_session_timeout = '10s'; SET LOCAL enable_seqscan = off";
    sqlx::raw_sql(settings).execute(&mut *connection).await?;
    Ok(sqlx::query("SELECT FROM list_token FOR UPDATE SKIP LOCKED").fetch_optional(connection).await?.is_some())
}

/// Returns the token that Redis is left with, unless the lists turned out to need a rebuild.
async fn write(platform: &Arc<Platform>, connection: &mut PgConnection, token: String) -> Result<Option<String>> {
    let mut writer = Writer::start(platform, token);
    apply_changes(connection, &mut writer).await?;
    let changes = writer.finish().await?;
    let synced = advance_sync(platform, connection, changes.token).await?;
    Ok((!changes.damaged && !synced.damaged).then_some(synced.token))
}

async fn apply_changes(connection: &mut PgConnection, writer: &mut Writer) -> Result<()> {
    let pairs = stale::take_stocks(connection).await?;
    for pairs in pairs.chunks(MAX_SKUS) {
        pass::restock(connection, writer, pairs).await?;
    }
    let deadline = Instant::now() + SLICE_FOR_CHANGES;
    for note in stale::next_notes(connection).await? {
        stale::delete(connection, &note.ids).await?;
        let pass = Pass::new(connection, note.seller_ids.clone()).await?;
        let seller_ids = note.seller_ids.as_deref();
        if let Some(sku_ids) = &note.sku_ids {
            let rest = pass.visit(connection, writer, sku_ids, deadline).await?;
            if !rest.is_empty() {
                stale::insert(connection, seller_ids, Some(rest), None).await?;
            }
        } else if let Some(after) = pass.sweep(connection, writer, note.after, deadline).await?.stopped_after {
            stale::insert(connection, seller_ids, None, Some(&after)).await?;
        }
        if Instant::now() >= deadline {
            break;
        }
    }
    Ok(())
}

async fn advance_sync(platform: &Arc<Platform>, connection: &mut PgConnection, token: String) -> Result<WriteCounts> {
    let (started_at, deadline) = (platform.shop.now(), Instant::now() + SLICE_FOR_SYNC);
    let Some(sync) = sync::lock_next(connection).await? else {
        return Ok(WriteCounts { token, ..WriteCounts::default() });
    };
    let seller_ids = sync.seller_ids(connection).await?;
    let pass = Pass::new(connection, seller_ids).await?;
    let mut writer = Writer::start(platform, token);
    let swept = pass.sweep(connection, &mut writer, sync.after.clone(), deadline).await?;
    if sync.rebuilds && swept.stopped_after.is_none() {
        writer.mark_built();
    }
    let write_counts = writer.finish().await?;
    sync.record(connection, &swept, &write_counts, started_at, platform.shop.now()).await?;
    Ok(write_counts)
}
