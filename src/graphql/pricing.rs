//! Prices and cart quotes.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use async_graphql::{ComplexObject, Context, Json, Object};
use futures_util::future::{try_join, try_join_all};

use super::context::get_request;
use super::loader::{Load, Sharing, by_key, grouped};
use super::range_control::load_range_controls;
use super::roles::HOST;
use super::shopper::{CartOrders, resolve_attributes};
use super::{BulkPayload, Nullable, RequestContext, nullable};
use crate::app::App;
use crate::cart::{self, CartLine, CartLineInput, CartQuote, CartShopper};
use crate::catalog::SkuId;
use crate::platform::caller::{Attributes, Caller, ShopperId};
use crate::platform::clock::Time;
use crate::platform::error::Result;
use crate::platform::invalidation::KeySet;
use crate::platform::money::Money;
use crate::pricing::{self, Cached, LowestPrice, LowestPriceKey, PriceRule, PriceRuleInput, SkuPricing};
use crate::promotion::PromotionGood;

#[derive(Default)]
pub struct PricingQuery;

#[Object]
impl PricingQuery {
    /// What a cart costs now; it holds nothing. With a shopper's token, their holds, purchases, attributes
    /// and flag count. Without one, the whole limit is available, and restricted ranges give no flash price.
    async fn cart_quote(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Up to 200.")] lines: Vec<CartLineInput>,
        #[graphql(desc = "Only for the service role, which quotes on a shopper's behalf.")] shopper_id: Option<
            ShopperId,
        >,
        #[graphql(desc = "Only for the service role: the shopper's attributes, for restricted ranges.")]
        attributes: Option<Json<Attributes>>,
    ) -> Result<CartQuote> {
        let request = get_request(context);
        let shopper_id = match shopper_id {
            Some(named) => Some(request.shopper(Some(named), "shopperId")?),
            None => request.caller().and_then(Caller::shopper_id),
        };
        let attributes = match shopper_id.is_some() || attributes.is_some() {
            true => resolve_attributes(request, attributes)?,
            false => None,
        };
        let load_skus = try_join_all(cart::list_sku_ids(&lines)?.into_iter().map(|id| request.load_shared(id)));
        let load_orders = async {
            match shopper_id {
                Some(shopper_id) => request.load_shared::<CartOrders>(shopper_id).await,
                None => Ok(None),
            }
        };
        let (skus, stored): (Vec<Option<Arc<Cached>>>, _) = try_join(load_skus, load_orders).await?;
        let skus: Vec<&Cached> = skus.iter().flatten().map(Arc::as_ref).collect();
        let range_ids = cart::list_restricted_ranges(&skus);
        let ranges = try_join_all(range_ids.into_iter().map(|id| load_range_controls(request, id))).await?;
        let (orders, is_flagged) =
            stored.as_ref().map_or((&[][..], false), |stored| (&stored.orders, stored.is_flagged));
        let shopper = CartShopper { orders, attributes: attributes.as_deref(), is_flagged };
        Ok(cart::quote(request.shop(), request.app.orders.get_max_abandoned_holds(), &skus, &ranges, shopper, &lines))
    }
}

#[derive(Default)]
pub struct PricingMutation;

#[Object]
impl PricingMutation {
    /// Replaces all of a SKU's scheduled prices. For operators and the service.
    async fn price_rules_set(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The host shop's id.")] sku_id: SkuId,
        #[graphql(desc = "Up to 100. An empty list removes all of them.")] input: Vec<PriceRuleInput>,
    ) -> Result<BulkPayload> {
        let request = get_request(context);
        let actor = request.require(HOST)?;
        BulkPayload::new(
            input.len(),
            transact!(request, |transaction| {
                pricing::set_rules(transaction, request.shop(), actor, sku_id.clone(), &input).await?;
                request.set_changed_keys(KeySet::from_iter([&sku_id]));
                Ok(())
            }),
        )
    }
}

#[ComplexObject]
impl CartLine {
    /// The good whose flash price applies to the line. Order it to reserve that price.
    async fn promotion_good(&self, context: &Context<'_>) -> Nullable<PromotionGood> {
        match &self.good {
            Some(good) => Some(Ok(good.clone())),
            None => nullable(get_request(context).load_optional(self.good_id)).await,
        }
    }
}

/// Reads a SKU's pricing at this instant, and keeps the response from being cached past its next change.
pub async fn read_current_pricing<T>(
    request: &RequestContext,
    sku_id: &SkuId,
    read: impl FnOnce(&SkuPricing, Time) -> T,
) -> Result<T> {
    let pricing: Arc<SkuPricing> = request.load_required_shared(sku_id.clone()).await?;
    // Ranges start on the minute. Expiring on every minute keeps `s-maxage` from disclosing an unrevealed good's start.
    request.now();
    Ok(read(&pricing, request.now_among(&pricing.get_boundaries().collect::<Vec<_>>())))
}

pub async fn load_lowest_price(request: &RequestContext, key: LowestPriceKey) -> Result<Money> {
    // The expiry on the minute has the same purpose as in `read_current_pricing`.
    request.now();
    let lowest = request.load_required::<LowestPrice>(key).await?;
    request.now_among(lowest.expires_at.as_slice());
    Ok(lowest.price)
}

impl Load for SkuPricing {
    type Key = SkuId;

    const SHARING: Sharing = Sharing::Snapshot;

    async fn load(app: &App, ids: &[SkuId]) -> Result<HashMap<SkuId, Self>> {
        Ok(pricing::load_sku_pricing(&mut *app.reads().acquire().await?, ids, app.platform.shop.now())
            .await?
            .into_iter()
            .collect())
    }

    fn get_cache_keys(id: &Self::Key, _: Option<&Self>) -> KeySet {
        KeySet::from_iter([id])
    }

    fn apply_recent_stock(&self, app: &App, read_at: Instant) -> Option<Self> {
        let mut updated: Option<Self> = None;
        for (index, flash) in self.flashes.iter().enumerate() {
            let level = app.live.recent.get_level_since(flash.good_id, read_at);
            if level.is_some_and(|level| level.sets_price() != flash.sets_price) {
                updated.get_or_insert_with(|| self.clone()).flashes[index].sets_price = !flash.sets_price;
            }
        }
        updated
    }
}

impl Load for Cached {
    type Key = SkuId;

    const SHARING: Sharing = Sharing::Snapshot;

    async fn load(app: &App, ids: &[SkuId]) -> Result<HashMap<SkuId, Self>> {
        Ok(by_key(app.prices.get(ids, app.platform.shop.now()).await?, |sku| sku.pricing.sku_id.clone()))
    }

    fn get_cache_keys(id: &Self::Key, _: Option<&Self>) -> KeySet {
        KeySet::from_iter([id])
    }

    fn apply_recent_stock(&self, app: &App, read_at: Instant) -> Option<Self> {
        let goods = self.goods.apply_recent_stock(app, read_at)?;
        Some(Self { pricing: self.pricing.clone(), goods })
    }
}

impl Load for Vec<PriceRule> {
    type Key = SkuId;

    async fn load(app: &App, ids: &[SkuId]) -> Result<HashMap<SkuId, Self>> {
        Ok(grouped(pricing::scheduled(app.reads(), ids).await?))
    }
}

impl Load for LowestPrice {
    type Key = LowestPriceKey;

    const SHARING: Sharing = Sharing::Snapshot;

    async fn load(app: &App, keys: &[LowestPriceKey]) -> Result<HashMap<LowestPriceKey, Self>> {
        pricing::load_lowest_prices(&mut *app.reads().acquire().await?, keys, app.platform.shop.now()).await
    }

    fn get_cache_keys(key: &LowestPriceKey, _: Option<&Self>) -> KeySet {
        KeySet::from_iter([&key.sku_id])
    }

    fn get_valid_until(&self) -> Option<Time> {
        self.expires_at
    }
}
