//! Promotion goods and their live stock.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Instant;

use async_graphql::{ComplexObject, Context, Object, SimpleObject, Subscription};
use futures_util::{Stream, StreamExt};

use super::context::get_request;
use super::event_encoder::{EventKey, Selection, get_event_encoder};
use super::loader::{Load, Sharing, by_key, lists};
use super::reveal::{can_view_good, follow_visible_goods, load_visibility};
use super::shopper::{ShopperAllowance, WaitlistPosition};
use super::slot::Slot;
use super::{Nullable, RequestContext, nullable, pricing, raffle, within_bulk_limit};
use crate::activity::{Activity, Range, RangeId};
use crate::app::App;
use crate::catalog::{Seller, Sku};
use crate::order::PromotionGoodStatus;
use crate::platform::caller::ShopperId;
use crate::platform::clock::Time;
use crate::platform::error::{Error, Result};
use crate::platform::invalidation::KeySet;
use crate::platform::money::Money;
use crate::platform::page::Page;
use crate::pricing::{DisplayedPrices, LowestPriceKey, SkuPricing};
use crate::promotion::live::{StockLevel, StockUpdate, UpdateKind};
use crate::promotion::{self, GoodId, PromotionGood};
use crate::raffle::RaffleEntry;

#[derive(Default)]
pub struct PromotionQuery;

#[Object]
impl PromotionQuery {
    /// A promotion good. One in a draft is null except to operators. Before its activity's `revealAt` it is null
    /// except to operators, the service and its seller.
    async fn promotion_good(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The good's id.")] id: GoodId,
    ) -> Nullable<Arc<PromotionGood>> {
        let request = get_request(context);
        nullable(async {
            Ok(request.load_shared::<PromotionGood>(id).await?.filter(|good| can_view_good(request, good)))
        })
        .await
    }
}

/// The stock of some of a range's goods.
// Subscribers share it once it is resolved, so no field under it may read the caller.
#[derive(SimpleObject)]
struct SlotStock {
    /// When the message was generated, by the shop's clock. A subscription's first message is at most 100 ms old.
    at: Time,
    /// Up to 500 goods.
    goods: Vec<StockLevel>,
}

#[derive(Default)]
pub struct PromotionSubscription;

#[Subscription]
impl PromotionSubscription {
    /// The stock of a range's goods: first every good, and then the changes, at most ten times a second. A slow
    /// subscriber skips intermediate values, but always gets the latest. Goods that are hidden from the caller until
    /// the activity's `revealAt` are sent from then on.
    async fn slot_stock(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "A range of a released activity.")] range_id: RangeId,
        #[graphql(desc = "Only these goods; up to 1,000.")] promotion_good_ids: Option<Vec<GoodId>>,
    ) -> Result<impl Stream<Item = SlotStock> + use<>> {
        let request = get_request(context);
        within_bulk_limit("promotionGoodIds", promotion_good_ids.as_deref().unwrap_or_default())?;
        let range = request.load::<Range>(range_id).await?;
        let activity = request.load_optional::<Activity>(range.as_ref().map(|range| range.activity_id)).await?;
        let Some(range) = range.filter(|_| activity.is_some_and(|activity| request.can_view(activity.released))) else {
            return Err(Error::BadRequest("There is no such range.".into()));
        };
        let visibility = load_visibility(request, &range, &promotion_good_ids).await?;
        let clock = request.shop().clock;
        let stock = request.app.live.track_range(range_id).await?;
        let subscribe =
            move |good_ids: Option<Vec<GoodId>>| stock.clone().subscribe(good_ids.map(FromIterator::from_iter));
        let request = context.data_unchecked::<Arc<RequestContext>>().clone();
        let updates = follow_visible_goods(request, range, promotion_good_ids, visibility, subscribe);
        let (encoder, selection) = (get_event_encoder(context), Selection::new(context.field()));
        Ok(updates.then(move |update| {
            let encoder = encoder.clone();
            async move {
                let at = clock.now();
                let key = EventKey { selection_hash: selection.hash, content_hash: hash_update(&update, at) };
                let must_resolve = encoder.begin_event(Some(key), update.levels.len() * selection.leaf_count).await;
                SlotStock { at, goods: if must_resolve { update.levels } else { Vec::new() } }
            }
        }))
    }
}

/// Equal levels share a message. Those that can recur share it only within a time window, which keeps `at` recent.
fn hash_update(update: &StockUpdate, now: Time) -> u64 {
    let window = match update.kind {
        UpdateKind::First => now.timestamp_millis() / 100,
        UpdateKind::Backlog => now.timestamp(),
        UpdateKind::Live => 0,
    };
    foldhash::quality::FixedState::default().hash_one((window, &update.levels))
}

#[ComplexObject]
impl PromotionGood {
    /// The range in which it is on sale.
    async fn range(&self, context: &Context<'_>) -> Result<Arc<Range>> {
        get_request(context).load_required_shared(self.range_id).await
    }

    /// The SKU, with its current catalogue values.
    async fn sku(&self, context: &Context<'_>) -> Result<Arc<Sku>> {
        get_request(context).load_required_shared(self.sku_id.clone()).await
    }

    /// What an order is charged for a unit: the approved flash price, or the SKU's ordinary price while that is lower.
    /// After its range, the approved price.
    async fn price(&self, context: &Context<'_>) -> Result<Money> {
        Ok(load_displayed_prices(get_request(context), self).await?.price)
    }

    /// The reference price to show struck through: the catalogue price at the time of the application, capped until its
    /// range ends at the SKU's ordinary price. It equals `price` when there is no discount.
    async fn original_price(&self, context: &Context<'_>) -> Result<Money> {
        Ok(load_displayed_prices(get_request(context), self).await?.original_price)
    }

    /// The lowest price that a shopper could pay in the 30 days before its range starts, earlier flash prices included.
    /// A price rule counts from when it applies, and another good from when it is revealed.
    #[graphql(name = "lowestPrice30Days")]
    async fn lowest_price(&self, context: &Context<'_>) -> Result<Money> {
        let key = LowestPriceKey { sku_id: self.sku_id.clone(), starts_at: self.starts_at, includes_private: false };
        pricing::load_lowest_price(get_request(context), key).await
    }

    /// Whether an operator has paused the good, its range or its activity.
    async fn paused(&self) -> bool {
        self.paused || self.is_range_paused
    }

    /// The calling shopper's position on its waitlist, counted from 1; null for a caller who has no entry.
    async fn waitlist_position(&self) -> Option<Slot<WaitlistPosition>> {
        Some(Slot(WaitlistPosition(self.id)))
    }

    /// The calling shopper's raffle entry, if it is for this good.
    async fn raffle_entry(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Only for the service role, which acts on a shopper's behalf.")] shopper_id: Option<ShopperId>,
    ) -> Nullable<RaffleEntry> {
        nullable(Box::pin(raffle::load_own_entry(get_request(context), self, shopper_id))).await
    }

    /// The number of raffle entries for this good, up to 250 ms ago. Null unless its range is a raffle.
    async fn raffle_entry_count(&self, context: &Context<'_>) -> Nullable<i32> {
        nullable(raffle::load_good_entry_count(get_request(context), self)).await
    }

    /// How many more units of its product the calling shopper may order in this activity, regardless of stock. Null
    /// unless the caller is a shopper.
    async fn shopper_allowance(&self) -> Option<Slot<ShopperAllowance>> {
        let Self { activity_id, lot_id, limit_per_shopper, .. } = *self;
        Some(Slot(ShopperAllowance { activity_id, lot_id, limit_per_shopper }))
    }

    /// Its status, by the shop's clock and by its stock of up to 250 ms ago.
    async fn status(&self, context: &Context<'_>) -> Result<PromotionGoodStatus> {
        let request = get_request(context);
        let is_discontinued = request.load_required_shared::<SkuPricing>(self.sku_id.clone()).await?.discontinued;
        Ok(self.get_status(is_discontinued, request.now_among(&[self.starts_at, self.ends_at])))
    }

    /// Null for the host shop's own products.
    async fn seller(&self, context: &Context<'_>) -> Nullable<Seller> {
        nullable(get_request(context).load_optional(self.seller_id.clone())).await
    }
}

async fn load_displayed_prices(request: &RequestContext, good: &PromotionGood) -> Result<DisplayedPrices> {
    pricing::read_current_pricing(request, &good.sku_id, |sku, now| sku.ordinary.get_displayed_prices(good, now)).await
}

impl Load for PromotionGood {
    type Key = GoodId;

    const SHARING: Sharing = Sharing::Snapshot;

    async fn load(app: &App, ids: &[GoodId]) -> Result<HashMap<GoodId, Self>> {
        Ok(by_key(promotion::by_ids(app.reads(), ids).await?, |good| good.id))
    }

    fn get_cache_keys(_: &GoodId, good: Option<&Self>) -> KeySet {
        good.iter().map(|good| &good.sku_id).collect()
    }

    fn apply_recent_stock(&self, app: &App, read_at: Instant) -> Option<Self> {
        let level = app.live.recent.get_level_since(self.id, read_at).filter(|level| level.version > self.version)?;
        let mut good = self.clone();
        good.catch_up(level);
        Some(good)
    }
}

impl Load for Vec<PromotionGood> {
    type Key = (RangeId, (promotion::Filter, Page<GoodId>));

    const SHARING: Sharing = Sharing::Snapshot;

    async fn load(app: &App, keys: &[Self::Key]) -> Result<HashMap<Self::Key, Self>> {
        lists(keys, |ranges, (filter, page)| async move {
            let goods = promotion::list(app.reads(), &ranges, &filter, &page, app.platform.database.sharded).await?;
            Ok(goods.into_iter().map(|good| (good.range_id, good)).collect())
        })
        .await
    }

    /// A filter can make a statement slow, and can match another set of goods after any write.
    fn is_shareable((_, (filter, page)): &Self::Key) -> bool {
        *filter == promotion::Filter::default() && page.after.is_none()
    }

    fn get_cache_keys(_: &Self::Key, goods: Option<&Self>) -> KeySet {
        goods.into_iter().flatten().map(|good| &good.sku_id).collect()
    }

    fn get_row_count(&self) -> usize {
        self.len()
    }

    fn apply_recent_stock(&self, app: &App, read_at: Instant) -> Option<Self> {
        let mut updated: Option<Self> = None;
        for (index, good) in self.iter().enumerate() {
            if let Some(good) = good.apply_recent_stock(app, read_at) {
                updated.get_or_insert_with(|| self.clone())[index] = good;
            }
        }
        updated
    }
}
