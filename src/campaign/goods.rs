//! Turns approved applications into goods, and updates stock, prices and timers after a change to goods or their times.

use sqlx::PgConnection;

use super::timeline;
use crate::activity::{self, ActivityId, RangeId, overlap};
use crate::application::offer::{self, ApplicationChange, AppliedChanges};
use crate::application::{self, Application, ApplicationId};
use crate::catalog::SkuId;
use crate::order::allocation;
use crate::platform::caller::Caller;
use crate::platform::clock::Time;
use crate::platform::database::{Lock, column, distinct};
use crate::platform::error::{Code, Error, Problems, Result};
use crate::platform::jobs;
use crate::platform::shop::Shop;
use crate::{listing, pricing, promotion, raffle};

pub async fn approve(
    connection: &mut PgConnection,
    shop: &Shop,
    actor: &Caller,
    ids: &[ApplicationId],
) -> Result<Vec<Application>> {
    let approved = application::approve(connection, shop, actor, ids).await?;
    promotion::create_goods(connection, &column(&approved, Into::into), shop.now()).await?;
    check_overlaps(connection, &approved, ids, shop.now()).await?;
    allocate_stock(connection, shop).await?;
    publish_goods(connection, &column(&approved, |application| application.id), shop.now()).await?;
    Ok(approved)
}

/// Call it after the goods are created, so that it also compares them with each other. `ids` is the argument.
async fn check_overlaps(
    connection: &mut PgConnection,
    approved: &[Application],
    ids: &[ApplicationId],
    now: Time,
) -> Result<()> {
    let range_ids = distinct(approved.iter().filter_map(|application| application.range_id));
    let ranges = activity::list_ranges_by_ids(&mut *connection, &range_ids).await?;
    let offers = column(approved, |application| (&application.sku_id, application.range_id));
    let mut errors = Problems::default();
    for (index, message) in overlap::find_overlaps(connection, &offers, &ranges, now).await? {
        let id_index = ids.iter().position(|id| *id == approved[index].id).unwrap_or_default();
        errors.add(Code::DuplicateSku, format_args!("ids.{id_index}"), message);
    }
    errors.finish()
}

/// Returns the approved applications that were changed, which the caller passes to [`correct_goods`]. Fails as
/// `Unavailable` if another activity has put one of the SKUs on sale since `changes` were evaluated.
pub async fn apply_offers(
    connection: &mut PgConnection,
    shop: &Shop,
    actor: &Caller,
    id: ActivityId,
    changes: &[ApplicationChange],
) -> Result<Vec<ApplicationId>> {
    let offers = column(changes, ApplicationChange::get_sale_key);
    if offers.iter().any(|(_, range_id)| range_id.is_some()) {
        Lock::NewGoods.take(connection).await?;
        let ranges = activity::list_ranges(&mut *connection, &[id]).await?;
        if let Some((_, message)) = overlap::find_overlaps(connection, &offers, &ranges, shop.now()).await?.pop() {
            return Err(Error::Unavailable(message.into()));
        }
    }
    let AppliedChanges { approved, corrected } =
        offer::apply_changes(connection, actor, id, changes, shop.now()).await?;
    promotion::create_goods(connection, &approved, shop.now()).await?;
    publish_goods(connection, &column(&approved, |application| application.id), shop.now()).await?;
    Ok(corrected)
}

/// The last step of an import, and the first that locks lots. It also allocates stock to the import's new goods.
pub async fn correct_goods(connection: &mut PgConnection, shop: &Shop, ids: &[ApplicationId]) -> Result<()> {
    promotion::correct(connection, shop, ids).await?;
    allocate_stock(connection, shop).await?;
    publish_goods(connection, ids, shop.now()).await
}

pub(super) async fn allocate_stock(connection: &mut PgConnection, shop: &Shop) -> Result<()> {
    let changes = allocation::allocate_pending(connection, shop).await?;
    pricing::announce(connection, &changes.repriced_skus, shop.now()).await
}

/// Updates search indexes and cached prices after goods were created or corrected, and starts those of a running range.
async fn publish_goods(connection: &mut PgConnection, ids: &[ApplicationId], now: Time) -> Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    listing::record_change(connection, ids).await?;
    if ids.len() > pricing::MAX_INVALIDATED {
        pricing::invalidate_all(connection).await?;
    } else {
        let skus: Vec<SkuId> = sqlx::query_scalar("SELECT sku_id FROM goods WHERE id = ANY($1)")
            .bind(ids)
            .fetch_all(&mut *connection)
            .await?;
        let skus = pricing::with_hidden_siblings(connection, skus).await?;
        pricing::invalidate(connection, &skus).await?;
    }
    timeline::start_latecomers(connection, ids, now).await
}

/// Follows every change to when an activity's ranges sell, or whether they do. `range_id` limits it to one range.
pub(super) async fn apply_schedule_change(
    connection: &mut PgConnection,
    shop: &Shop,
    activity_id: ActivityId,
    range_id: Option<RangeId>,
) -> Result<()> {
    raffle::sync_activity(connection, shop, activity_id).await?;
    let has_goods = sqlx::query_scalar("SELECT EXISTS (SELECT 1 FROM lots WHERE activity_id = $1)").bind(activity_id);
    if has_goods.fetch_one(&mut *connection).await? {
        allocation::schedule_for_ranges(connection, activity_id, range_id).await?;
        allocate_stock(connection, shop).await?;
        pricing::invalidate_all(connection).await?;
    }
    jobs::wake_timeline(connection).await
}
