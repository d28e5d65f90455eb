//! Sellers, products and SKUs.

use std::collections::HashMap;
use std::sync::Arc;

use async_graphql::{ComplexObject, Context, Object};

use super::connection::{Connection, connection};
use super::context::get_request;
use super::loader::{Load, Sharing, by_key};
use super::pricing::read_current_pricing;
use super::reveal::can_view_good;
use super::roles::{HOST, HOST_AND_SELLER};
use super::{BulkPayload, Nullable, RequestContext, nullable, within_bulk_limit};
use crate::app::App;
use crate::campaign;
use crate::catalog::{
    self, Product, ProductId, ProductInput, Seller, SellerId, SellerInput, Sku, SkuId, Storage, Supply,
};
use crate::platform::caller::Role;
use crate::platform::error::{Error, Result};
use crate::platform::invalidation::KeySet;
use crate::platform::money::Money;
use crate::platform::page::Page;
use crate::platform::text::is_valid_id;
use crate::pricing::{PriceRule, SkuPricing};
use crate::promotion::PromotionGood;

#[derive(Default)]
pub struct CatalogQuery;

#[Object]
impl CatalogQuery {
    /// A SKU. One that is off the shelf is null, except to operators, the service and its seller.
    async fn sku(&self, context: &Context<'_>, #[graphql(desc = "The host shop's id.")] id: SkuId) -> Nullable<Sku> {
        let request = get_request(context);
        nullable(async {
            let Some(sku) = request.load::<Sku>(id).await? else { return Ok(None) };
            Ok(can_view_sku(request, &sku).await?.then_some(sku))
        })
        .await
    }

    /// The catalogue, by product. For operators and the service; a seller gets its own SKUs.
    async fn skus(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Only this seller's.")] seller_id: Option<SellerId>,
        #[graphql(desc = "Only this product's.")] product_id: Option<ProductId>,
        #[graphql(desc = "The page size: 20 by default, 100 at most.")] first: Option<i32>,
        #[graphql(desc = "The `endCursor` of the previous page.")] after: Option<String>,
    ) -> Result<Connection<Sku>> {
        let request = get_request(context);
        let seller_id = request.require(HOST_AND_SELLER)?.seller_id.clone().or(seller_id);
        let page = Page::new(first, after)?;
        let skus = catalog::list_skus(request.reads(), seller_id.as_ref(), product_id.as_ref(), &page).await?;
        connection(&page, skus, |sku| (sku.product_id.clone(), sku.id.clone()))
    }

    /// Every seller, by id. For operators and the service.
    async fn sellers(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The page size: 20 by default, 100 at most.")] first: Option<i32>,
        #[graphql(desc = "The `endCursor` of the previous page.")] after: Option<String>,
    ) -> Result<Connection<Seller>> {
        let request = get_request(context);
        request.require(HOST)?;
        let page = Page::new(first, after)?;
        connection(&page, catalog::list_sellers(request.reads(), &page).await?, |seller| seller.id.clone())
    }
}

#[derive(Default)]
pub struct CatalogMutation;

#[Object]
impl CatalogMutation {
    /// Creates or changes sellers. For operators and the service.
    async fn sellers_upsert(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Up to 1,000.")] input: Vec<SellerInput>,
    ) -> Result<BulkPayload> {
        let request = get_request(context);
        request.require(HOST)?;
        let outcome = transact!(request, |transaction| {
            within_bulk_limit("input", &input)?;
            campaign::upsert_sellers(transaction, &input).await?;
            request.set_changed_keys(input.iter().map(|seller| &seller.id).collect());
            Ok(())
        });
        BulkPayload::new(input.len(), outcome)
    }

    /// Creates or updates products and their SKUs. Each SKU's `stock` is reallocated to its goods, so a lower stock can
    /// remove free units from a running good. For operators and the service.
    async fn products_upsert(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Up to 1,000.")] input: Vec<ProductInput>,
    ) -> Result<BulkPayload> {
        let request = get_request(context);
        let actor = request.require(HOST)?;
        let outcome = transact!(request, |transaction| {
            within_bulk_limit("input", &input)?;
            campaign::upsert_products(transaction, request.shop(), actor, &input).await?;
            // A SKU's shelf state depends on the other SKUs of its product.
            let product_ids: Vec<_> = input.iter().map(|product| &product.id).collect();
            let mut keys: KeySet = catalog::list_sku_ids(transaction, &product_ids).await?.iter().collect();
            keys.add_keys(&product_ids.into_iter().collect());
            request.set_changed_keys(keys);
            Ok(())
        });
        BulkPayload::new(input.len(), outcome)
    }
}

#[ComplexObject]
impl Seller {
    /// The kinds of storage that it has. Null except to operators, the service and the seller itself.
    async fn storage(&self, context: &Context<'_>) -> Option<&[Storage]> {
        oversee(get_request(context), Some(&self.id)).is_ok().then_some(&self.storage)
    }
}

/// Admits operators and the service, and a seller to what is its own.
pub fn oversee(request: &RequestContext, owner: Option<&SellerId>) -> Result<()> {
    if request.require(HOST_AND_SELLER)?.covers(owner) {
        Ok(())
    } else {
        Err(Error::Forbidden("A seller reads this only about itself. Give your own `sellerId`.".into()))
    }
}

#[ComplexObject]
impl Product {
    /// Null for the host shop's own products.
    async fn seller(&self, context: &Context<'_>) -> Nullable<Seller> {
        nullable(get_request(context).load_optional(self.seller_id.clone())).await
    }
}

#[ComplexObject]
impl Sku {
    /// The product that it is a variant of.
    async fn product(&self, context: &Context<'_>) -> Result<Product> {
        get_request(context).load_required(self.product_id.clone()).await
    }

    /// The current price, from its valid rule with the highest weight.
    async fn current_price(&self, context: &Context<'_>) -> Result<Money> {
        read_current_pricing(get_request(context), &self.id, SkuPricing::get_price).await
    }

    /// Whether a storefront should show it now, with the flash sale taken into account.
    async fn on_shelf(&self, context: &Context<'_>) -> Result<bool> {
        read_current_pricing(get_request(context), &self.id, SkuPricing::is_on_shelf).await
    }

    /// Its good that is on sale now, or else the next one; null if there is none. Before its activity's `revealAt` a
    /// good counts only for operators, the service and its seller.
    async fn promotion_good(&self, context: &Context<'_>) -> Nullable<Arc<PromotionGood>> {
        nullable(Box::pin(find_current_good(get_request(context), &self.id))).await
    }

    /// Its scheduled prices. Null except to operators, the service and its seller.
    async fn price_rules(&self, context: &Context<'_>) -> Nullable<Vec<PriceRule>> {
        let request = get_request(context);
        nullable(async {
            if !keeps(request, self).await? {
                return Ok(None);
            }
            Ok(Some(request.load(self.id.clone()).await?.unwrap_or_default()))
        })
        .await
    }

    /// The host's units on hand. Null except to operators, the service and its seller.
    async fn stock(&self, context: &Context<'_>) -> Nullable<i32> {
        nullable(async { Ok(keeps(get_request(context), self).await?.then_some(self.stock)) }).await
    }

    /// The attributes that determine its availability. Null except for operators and the service.
    async fn supply(&self, context: &Context<'_>) -> Option<&Supply> {
        get_request(context).require(HOST).is_ok().then_some(&self.supply)
    }
}

async fn find_current_good(request: &RequestContext, sku_id: &SkuId) -> Result<Option<Arc<PromotionGood>>> {
    for good_id in read_current_pricing(request, sku_id, SkuPricing::list_current_goods).await? {
        let good = request.load_shared::<PromotionGood>(good_id).await?;
        if good.as_ref().is_some_and(|good| can_view_good(request, good)) {
            return Ok(good);
        }
    }
    Ok(None)
}

pub async fn can_view_sku(request: &RequestContext, sku: &Sku) -> Result<bool> {
    Ok(read_current_pricing(request, &sku.id, SkuPricing::is_on_shelf).await? || keeps(request, sku).await?)
}

/// Whether the caller keeps the catalogue or owns this SKU.
pub async fn keeps(request: &RequestContext, sku: &Sku) -> Result<bool> {
    Ok(match request.get_staff_caller() {
        Some(seller) if seller.role == Role::Seller => {
            seller.covers(request.load_required::<Product>(sku.product_id.clone()).await?.seller_id.as_ref())
        }
        caller => caller.is_some_and(|caller| HOST.contains(&caller.role)),
    })
}

impl Load for Seller {
    type Key = SellerId;

    const SHARING: Sharing = Sharing::Snapshot;

    async fn load(app: &App, ids: &[SellerId]) -> Result<HashMap<SellerId, Self>> {
        Ok(by_key(catalog::sellers(app.reads(), ids).await?, |seller| seller.id.clone()))
    }

    fn is_shareable(id: &Self::Key) -> bool {
        is_valid_id(&id.0)
    }

    fn get_cache_keys(id: &Self::Key, _: Option<&Self>) -> KeySet {
        KeySet::from_iter([id])
    }
}

impl Load for Product {
    type Key = ProductId;

    const SHARING: Sharing = Sharing::Snapshot;

    async fn load(app: &App, ids: &[ProductId]) -> Result<HashMap<ProductId, Self>> {
        Ok(by_key(catalog::products(app.reads(), ids).await?, |product| product.id.clone()))
    }

    fn is_shareable(id: &Self::Key) -> bool {
        is_valid_id(&id.0)
    }

    fn get_cache_keys(id: &Self::Key, _: Option<&Self>) -> KeySet {
        KeySet::from_iter([id])
    }
}

impl Load for Sku {
    type Key = SkuId;

    const SHARING: Sharing = Sharing::Snapshot;

    async fn load(app: &App, ids: &[SkuId]) -> Result<HashMap<SkuId, Self>> {
        Ok(by_key(catalog::skus(app.reads(), ids).await?, |sku| sku.id.clone()))
    }

    fn is_shareable(id: &Self::Key) -> bool {
        is_valid_id(&id.0)
    }

    fn get_cache_keys(id: &Self::Key, _: Option<&Self>) -> KeySet {
        KeySet::from_iter([id])
    }
}
