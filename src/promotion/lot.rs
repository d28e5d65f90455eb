//! A lot is one product in one activity. A shopper's limit spans its SKUs, so its row is the lock under which any of
//! its goods or orders change.

use std::time::{Duration, Instant};

use sqlx::{Executor, FromRow, PgConnection, PgExecutor};

use super::GoodId;
use crate::activity::{ActivityId, RangeId};
use crate::catalog::SkuId;
use crate::platform::clock::Time;
use crate::platform::database::literal::{Literal, format_array};
use crate::platform::database::run_script;
use crate::platform::error::{Error, Result};

const LOCK_RETRY_DELAY: Duration = Duration::from_millis(150);

crate::serial_id!(LotId);

/// Where a good's rows are stored, which never changes.
#[derive(Clone, Copy, Debug, FromRow)]
pub struct GoodKey {
    pub id: GoodId,
    pub lot_id: LotId,
    pub activity_id: ActivityId,
}

/// The physical address (`ctid`) of a row's current version.
#[derive(Clone, Debug, Default, PartialEq, sqlx::Type)]
#[sqlx(transparent)]
pub struct RowId(pub String);

impl Literal for RowId {
    const TYPE_NAME: &'static str = "tid";
    const IS_QUOTED: bool = true;

    fn write_element(&self, sql: &mut String) {
        self.0.write_element(sql);
    }
}

#[derive(Clone, Debug, PartialEq, FromRow)]
pub struct Lot {
    pub id: LotId,
    pub row_id: RowId,
    pub activity_id: ActivityId,
    /// Incremented by every change to the lot or its goods.
    pub version: i64,
    /// Incremented by every change that may concern its goods' [`super::GoodSettings`].
    pub settings_version: i64,
    /// The version of its activity's pauses and eligibility, which change without the lot's lock.
    pub control_version: i64,
    pub last_order: i32,
    /// No order up to this number still holds units.
    pub expired_through: i32,
    /// No hold expires before this.
    pub next_expiry: Option<Time>,
}

impl Lot {
    /// Returns a value that differs whenever its goods' [`super::GoodSettings`] may differ.
    pub fn get_settings_key(&self) -> (i64, i64) {
        (self.settings_version, self.control_version)
    }
}

/// Locks lots for a transaction other than a batch's, and invalidates what nodes have cached of them. Call it for any
/// change to their goods, or to those goods' ranges, activity, SKUs or prices.
///
/// While one of the lots is locked elsewhere it releases the others between attempts, so their orders go on. It gives
/// up after the transaction's `lock_timeout`.
pub async fn lock_for_change(connection: &mut PgConnection, ids: &[LotId]) -> Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    let script = format!(
        "SAVEPOINT lock_lots;
         SELECT set_config('doorbuster.lock_timeout', current_setting('lock_timeout'), true);
         SET LOCAL lock_timeout = '60ms';
         UPDATE lots SET version = version + 1, settings_version = settings_version + 1 WHERE id = ANY({});
         SELECT set_config('lock_timeout', current_setting('doorbuster.lock_timeout'), true);
         RELEASE lock_lots",
        format_array(ids.iter().map(|id| id.0))
    );
    let started_at = Instant::now();
    loop {
        let error = match run_script(connection, script.clone()).await.map_err(Error::from) {
            Err(error) if error.is_lock_timeout() => error,
            result => return result.map(drop),
        };
        connection.execute("ROLLBACK TO lock_lots; RELEASE lock_lots").await?;
        tokio::time::sleep(LOCK_RETRY_DELAY).await;
        let is_out_of_time = sqlx::query_scalar("SELECT $1 >= current_setting('lock_timeout')::interval");
        if is_out_of_time
            .bind(Duration::from_millis(started_at.elapsed().as_millis() as u64))
            .fetch_one(&mut *connection)
            .await?
        {
            return Err(error);
        }
    }
}

/// [`lock_for_change`] for the lots in which these SKUs can still be ordered.
pub async fn lock_for_skus(connection: &mut PgConnection, sku_ids: &[SkuId]) -> Result<()> {
    let ids = sqlx::query_scalar("SELECT DISTINCT lot_id FROM goods WHERE sku_id = ANY($1) AND phase = 'open'");
    let ids: Vec<LotId> = ids.bind(sku_ids).fetch_all(&mut *connection).await?;
    lock_for_change(connection, &ids).await
}

/// Locks these lots, and has the next sweep allocate their goods' free units to their waitlists.
pub async fn schedule_sweeps(connection: &mut PgConnection, ids: &[LotId], now: Time) -> Result<()> {
    if !ids.is_empty() {
        lock_for_change(connection, ids).await?;
        let update = sqlx::query("UPDATE lots SET next_expiry = least(next_expiry, $2) WHERE id = ANY($1)");
        update.bind(ids).bind(now).execute(connection).await?;
    }
    Ok(())
}

pub async fn list_in_activity(executor: impl PgExecutor<'_>, id: ActivityId) -> Result<Vec<LotId>> {
    Ok(sqlx::query_scalar("SELECT id FROM lots WHERE activity_id = $1").bind(id).fetch_all(executor).await?)
}

pub async fn list_in_range(executor: impl PgExecutor<'_>, id: RangeId) -> Result<Vec<LotId>> {
    Ok(sqlx::query_scalar("SELECT DISTINCT lot_id FROM goods WHERE range_id = $1").bind(id).fetch_all(executor).await?)
}

pub async fn find_good_key(executor: impl PgExecutor<'_>, id: GoodId) -> Result<Option<GoodKey>> {
    let key = sqlx::query_as(
        "SELECT g.id, g.lot_id, l.activity_id FROM goods g JOIN lots l ON l.id = g.lot_id WHERE g.id = $1",
    );
    Ok(key.bind(id).fetch_optional(executor).await?)
}

/// Returns lots that may have expired holds at `now`, other than `excluded`.
pub async fn list_due_for_expiry(
    executor: impl PgExecutor<'_>,
    now: Time,
    excluded: &[LotId],
    limit: usize,
) -> Result<Vec<LotId>> {
    Ok(sqlx::query_scalar(
        "SELECT id FROM lots WHERE next_expiry <= $1 AND id <> ALL($2) ORDER BY next_expiry LIMIT $3",
    )
    .bind(now)
    .bind(excluded)
    .bind(limit as i64)
    .fetch_all(executor)
    .await?)
}
