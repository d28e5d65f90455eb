//! The work per good that follows a pause or a resume of a range, in the background: `sku.price_changed` events, since a
//! paused good sets no price, and sweeps for the waitlists whose units were released during the pause.

use sqlx::PgConnection;

use crate::activity::{ActivityId, RangeId};
use crate::catalog::SkuId;
use crate::platform::Platform;
use crate::platform::clock::Time;
use crate::platform::database::{column, distinct};
use crate::platform::error::Result;
use crate::pricing;
use crate::promotion::{GoodId, LotId, lot};

/// A purchase that sells a good out waits for the step that has its SKU.
const GOODS_PER_STEP: usize = 1_000;

/// Enqueues the activity's running ranges, or only `range_id`. A range that is about to start counts as running, since
/// its start may be announced before this transaction commits.
pub(super) async fn enqueue_ranges(
    connection: &mut PgConnection,
    activity_id: ActivityId,
    range_id: Option<RangeId>,
    now: Time,
) -> Result<()> {
    sqlx::query(
        "INSERT INTO pause_changes (range_id)
         SELECT id FROM ranges
         WHERE activity_id = $1 AND id = coalesce($2, id) AND starts_at < $3 + interval '1 minute' AND ends_at > $3",
    )
    .bind(activity_id)
    .bind(range_id)
    .bind(now)
    .execute(connection)
    .await?;
    Ok(())
}

/// Processes the next goods of the latest change. Returns whether there was a change.
pub async fn process_pause_change(platform: &Platform) -> Result<bool> {
    let has_changes = sqlx::query_scalar::<_, bool>("SELECT EXISTS (SELECT FROM pause_changes)");
    if !has_changes.fetch_one(&platform.database.jobs).await? {
        return Ok(false);
    }
    let mut transaction = platform.database.begin_job().await?;
    let latest = sqlx::query_as::<_, (i64, RangeId, GoodId)>(
        "SELECT id, range_id, after_good_id FROM pause_changes ORDER BY id DESC LIMIT 1 FOR UPDATE SKIP LOCKED",
    );
    let Some((id, range_id, after_good_id)) = latest.fetch_optional(&mut *transaction).await? else { return Ok(false) };
    // `BETWEEN` and the longer order hold the planner to the index on (range_id, id).
    let goods: Vec<(GoodId, SkuId, LotId, bool)> = sqlx::query_as(
        "SELECT id, sku_id, lot_id, waiting > 0 AND remaining > 0 FROM goods
         WHERE range_id BETWEEN $1 AND $1 AND id > $2 ORDER BY range_id, id LIMIT $3",
    )
    .bind(range_id)
    .bind(after_good_id)
    .bind(GOODS_PER_STEP as i64)
    .fetch_all(&mut *transaction)
    .await?;

    let now = platform.shop.now();
    let lot_ids = column(goods.iter().filter(|(.., needs_sweep)| *needs_sweep), |(_, _, lot_id, _)| *lot_id);
    lot::schedule_sweeps(&mut transaction, &lot_ids, now).await?;
    pricing::announce(&mut transaction, &distinct(goods.iter().map(|(_, sku_id, ..)| sku_id.clone())), now).await?;

    // This change covers all goods of the range, so it replaces the range's earlier ones.
    let next_after_id = goods.get(GOODS_PER_STEP - 1).map(|(id, ..)| *id);
    sqlx::query(
        "WITH advanced AS (UPDATE pause_changes SET after_good_id = $3 WHERE id = $1 AND $3 IS NOT NULL)
         DELETE FROM pause_changes WHERE id IN (
             SELECT id FROM pause_changes WHERE range_id = $2 AND (id < $1 OR id = $1 AND $3 IS NULL)
             FOR UPDATE SKIP LOCKED)",
    )
    .bind(id)
    .bind(range_id)
    .bind(next_after_id)
    .execute(&mut *transaction)
    .await?;
    transaction.commit().await?;
    Ok(true)
}
