//! `rangeAdd` and `rangeReschedule`, with their locks and their effects on goods.

use sqlx::PgConnection;

use super::goods::apply_schedule_change;
use crate::activity::{self, ActivityId, MAX_CLOCK_LEAD, Range, RangeChange, RangeId, RangeInput, overlap};
use crate::platform::caller::Caller;
use crate::platform::clock::Time;
use crate::platform::database::Lock;
use crate::platform::error::{Result, not_found};
use crate::platform::shop::Shop;
use crate::promotion::lot;

pub async fn add_range(
    connection: &mut PgConnection,
    shop: &Shop,
    actor: &Caller,
    activity_id: ActivityId,
    input: &RangeInput,
) -> Result<Range> {
    let activity = activity::lock(connection, activity_id, "activityId").await?;
    let range = activity::add_range(connection, actor, &activity, input, shop.now()).await?;
    apply_schedule_change(connection, shop, activity_id, Some(range.id)).await?;
    Ok(range)
}

/// Validates the change twice: first without stopping orders, and again under the locks of the range's lots, since the
/// range may start or end in between.
pub async fn reschedule_range(
    connection: &mut PgConnection,
    shop: &Shop,
    actor: &Caller,
    id: RangeId,
    change: RangeChange,
) -> Result<Range> {
    let range_not_found = || not_found("id", "range");
    let unlocked = activity::list_ranges_by_ids(&mut *connection, &[id]).await?.pop().ok_or_else(range_not_found)?;
    let activity = activity::lock_all(connection, &[unlocked.activity_id]).await?.pop().ok_or_else(range_not_found)?;
    let ranges = activity::list_ranges(&mut *connection, &[activity.id]).await?;
    let range = ranges.iter().find(|range| range.id == id).ok_or_else(range_not_found)?;
    let zone = activity.load_time_zone()?;
    let Some(times) = change.resolve(&activity, &ranges, range, &zone, shop.now())? else { return Ok(range.clone()) };

    activity::reserve_channel(connection, &activity, times.ends_at, "endsAt").await?;
    if times.starts_at < range.starts_at || times.ends_at > range.ends_at {
        Lock::NewGoods.take(connection).await?;
        let planned = Range { starts_at: times.starts_at, ends_at: times.ends_at, ..range.clone() };
        let field = if times.ends_at > range.ends_at { "endsAt" } else { "startsAt" };
        overlap::check_ranges(connection, &[planned], shop.now(), field).await?;
    }

    let lot_ids = lot::list_in_range(&mut *connection, id).await?;
    lot::lock_for_change(connection, &lot_ids).await?;
    if times.ends_at <= shop.now() + MAX_CLOCK_LEAD {
        // Afterwards, every committed order is older than the end.
        tokio::time::sleep(MAX_CLOCK_LEAD.to_std().unwrap_or_default()).await;
    }
    let now = read_database_time(connection, shop).await?;
    let Some(times) = change.resolve(&activity, &ranges, range, &zone, now)? else { return Ok(range.clone()) };
    let rescheduled = activity::reschedule_range(connection, actor, &activity, range, times, now).await?;
    apply_schedule_change(connection, shop, activity.id, Some(id)).await?;
    Ok(rescheduled)
}

/// Returns the business time by Postgres's clock, which decides under a lot's lock whether its goods have ended.
async fn read_database_time(connection: &mut PgConnection, shop: &Shop) -> Result<Time> {
    let now: Time = sqlx::query_scalar("SELECT clock_timestamp()").fetch_one(connection).await?;
    Ok(now + shop.clock.offset)
}
