//! Creates, updates, releases and deletes activities together with their goods.

use sqlx::PgConnection;

use super::goods::apply_schedule_change;
use crate::activity::{self, Activity, ActivityId, ActivityInput, overlap, zone_update};
use crate::application;
use crate::event::Outbox;
use crate::platform::Platform;
use crate::platform::caller::Caller;
use crate::platform::database::Lock;
use crate::platform::error::Result;
use crate::platform::shop::Shop;
use crate::promotion::events::Snapshot;
use crate::promotion::lot;

pub async fn create_activity(
    connection: &mut PgConnection,
    shop: &Shop,
    actor: &Caller,
    input: &ActivityInput,
    release: bool,
) -> Result<Activity> {
    let mut created = activity::create(connection, shop, actor, input).await?;
    if release {
        created = activity::release(connection, actor, created, shop.now()).await?;
    }
    apply_schedule_change(connection, shop, created.id, None).await?;
    Ok(created)
}

pub async fn update_activity(
    connection: &mut PgConnection,
    shop: &Shop,
    actor: &Caller,
    id: ActivityId,
    input: &ActivityInput,
) -> Result<Activity> {
    let locked = activity::lock(connection, id, "id").await?;
    if !locked.has_begun(shop.now()) {
        Lock::Channels.take(connection).await?;
        Lock::NewGoods.take(connection).await?;
    }
    lock_lots(connection, shop, &locked).await?;
    let updated = activity::update(connection, actor, &locked, input, shop.now()).await?;
    application::leave_dropped_ranges(connection, id).await?;
    let ranges = activity::list_ranges(&mut *connection, &[id]).await?;
    overlap::check_ranges(connection, &ranges, shop.now(), "input.ranges").await?;
    apply_schedule_change(connection, shop, id, None).await?;
    Ok(updated)
}

/// Moves the activities that have not begun to the instants that this node's time zone data gives for their hours.
pub async fn apply_zone_data(platform: &Platform) -> Result<()> {
    let Platform { shop, database, .. } = platform;
    tracing::info!(time_zone = shop.time_zone.name(), release = shop.time_zone.release(), "loaded time zone data");
    let candidates = zone_update::find_outdated(&mut *database.reads.acquire().await?, None, shop.now()).await?;
    for id in candidates.into_iter().map(|outdated| outdated.activity.id) {
        let mut transaction = database.begin_bulk().await?;
        let Some(locked) = activity::lock_all(&mut transaction, &[id]).await?.pop() else { continue };
        lock_lots(&mut transaction, shop, &locked).await?;
        // Another node or an operator may have changed it before the lock.
        if let Some(outdated) = zone_update::find_outdated(&mut transaction, Some(id), shop.now()).await?.pop() {
            zone_update::recalculate_instants(&mut transaction, &outdated, shop.now()).await?;
            apply_schedule_change(&mut transaction, shop, id, None).await?;
            platform.commit(transaction).await?;
            tracing::warn!(activity_id = %id, "rescheduled an activity, because the rules of its time zone changed");
        }
    }
    Ok(())
}

pub async fn release_activity(
    connection: &mut PgConnection,
    shop: &Shop,
    actor: &Caller,
    id: ActivityId,
) -> Result<Activity> {
    let locked = activity::lock(connection, id, "id").await?;
    let released = activity::release(connection, actor, locked, shop.now()).await?;
    apply_schedule_change(connection, shop, id, None).await?;
    Ok(released)
}

pub async fn delete_activity(
    connection: &mut PgConnection,
    shop: &Shop,
    actor: &Caller,
    id: ActivityId,
) -> Result<Activity> {
    let locked = activity::lock(connection, id, "id").await?;
    lock_lots(connection, shop, &locked).await?;
    let now = shop.now();
    activity::delete(connection, actor, &locked, now).await?;
    let mut outbox = Outbox::new(now);
    Snapshot::of_activity(connection, id)
        .await?
        .iter()
        .try_for_each(|good| outbox.add("promotion_good.removed", good))?;
    outbox.store(connection).await?;
    apply_schedule_change(connection, shop, id, None).await?;
    Ok(locked)
}

/// Prevents orders between the check that `activity` has not begun and the commit. A change to an activity that has
/// begun is going to be rejected, so its lots are not locked.
async fn lock_lots(connection: &mut PgConnection, shop: &Shop, activity: &Activity) -> Result<()> {
    if activity.has_begun(shop.now()) {
        return Ok(());
    }
    let lot_ids = lot::list_in_activity(&mut *connection, activity.id).await?;
    lot::lock_for_change(connection, &lot_ids).await
}
