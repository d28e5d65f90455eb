//! Seller groups, assortments, sellers' stock, and what follows from them.

use async_graphql::{ComplexObject, Context, Object, SimpleObject};
use futures_util::future::try_join_all;

use super::catalog::{can_view_sku, oversee};
use super::connection::{Connection, connection};
use super::context::get_request;
use super::roles::HOST;
use super::{BulkPayload, Nullable, nullable, split, within_bulk_limit};
use crate::availability::groups::{self, SellerGroup};
use crate::availability::read::{self, Availability, AvailabilityLists};
use crate::availability::stocks::{self, SellerStock, SellerStockInput};
use crate::availability::sync::{self, AvailabilitySync, SyncId};
use crate::availability::{GroupId, Kind, Owner};
use crate::catalog::{self, SellerId, SellerType, Sku, SkuId};
use crate::platform::error::{Error, Result, UserError};
use crate::platform::page::{MAX_PAGE, Page};

#[derive(Default)]
pub struct AvailabilityQuery;

#[Object]
impl AvailabilityQuery {
    /// One of a seller's lists, ordered by SKU id. Pass a seller, or a seller type for the union over its sellers. The
    /// sellable list is public, but includes only SKUs that the caller can read with `sku`. The other lists are for
    /// operators, the service and that seller.
    async fn available_skus(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The list to return.")] kind: Kind,
        #[graphql(desc = "The seller. An unknown seller has empty lists.")] seller_id: Option<SellerId>,
        #[graphql(desc = "An alternative to `sellerId`: the union of the lists of all sellers of this type.")]
        seller_type: Option<SellerType>,
        #[graphql(desc = "The page size: 20 by default, 100 at most.")] first: Option<i32>,
        #[graphql(desc = "The `endCursor` of the previous page.")] after: Option<String>,
    ) -> Result<Connection<Sku>> {
        let request = get_request(context);
        if kind != Kind::Sellable {
            oversee(request, seller_id.as_ref())?;
        }
        let owner = match (&seller_id, seller_type) {
            (Some(id), None) => Owner::Seller(id),
            (None, Some(seller_type)) => Owner::Type(seller_type),
            _ => return Err(Error::BadRequest("Give either `sellerId` or `sellerType`.".into())),
        };
        let page = Page::new(first, after)?;
        let is_owner = request.get_staff_caller().is_some() && oversee(request, seller_id.as_ref()).is_ok();
        let (mut visible_skus, mut scan) = (Vec::new(), page.clone());
        loop {
            let ids = read::list(request.get_stores(), owner, kind, &scan).await?;
            let mut skus = catalog::skus(request.reads(), &ids).await?;
            skus.sort_unstable_by(|a, b| a.id.cmp(&b.id));
            let checks = skus.into_iter().map(|sku| async move {
                Result::<_, Error>::Ok((is_owner || can_view_sku(request, &sku).await?).then_some(sku))
            });
            visible_skus.extend(try_join_all(checks).await?.into_iter().flatten());
            if visible_skus.len() > page.size || ids.len() <= scan.size {
                return connection(&page, visible_skus, |sku| sku.id.clone());
            }
            scan = Page { size: MAX_PAGE as usize, after: ids.last().cloned() };
        }
    }

    /// Whether each SKU is on each of a seller's lists, with the reason for every exclusion. For operators, the service
    /// and that seller.
    async fn availability(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The seller.")] seller_id: SellerId,
        #[graphql(desc = "Up to 1,000. The results are in the same order.")] sku_ids: Vec<SkuId>,
    ) -> Result<Vec<Availability>> {
        let request = get_request(context);
        oversee(request, Some(&seller_id))?;
        within_bulk_limit("skuIds", &sku_ids)?;
        read::explain(request.reads(), &seller_id, &sku_ids).await
    }

    /// Where the lists are in Redis, and whether they are current. For operators and the service.
    async fn availability_lists(&self, context: &Context<'_>) -> Result<AvailabilityLists> {
        let request = get_request(context);
        request.require(HOST)?;
        read::status(request.get_stores()).await
    }

    /// A sync's progress or result, for 30 days. For operators and the service.
    async fn availability_sync(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The sync's id.")] id: SyncId,
    ) -> Nullable<AvailabilitySync> {
        let request = get_request(context);
        nullable(async {
            request.require(HOST)?;
            sync::by_id(request.reads(), id).await
        })
        .await
    }

    /// The syncs of the last 30 days, the newest first. For operators and the service.
    async fn availability_syncs(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The page size: 20 by default, 100 at most.")] first: Option<i32>,
        #[graphql(desc = "The `endCursor` of the previous page.")] after: Option<String>,
    ) -> Result<Connection<AvailabilitySync>> {
        let request = get_request(context);
        request.require(HOST)?;
        let page = Page::new(first, after)?;
        connection(&page, sync::list(request.reads(), &page).await?, |sync| sync.id)
    }

    /// A group of sellers. For operators and the service.
    async fn seller_group(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The host shop's id.")] id: GroupId,
    ) -> Nullable<SellerGroup> {
        let request = get_request(context);
        nullable(async {
            request.require(HOST)?;
            Ok(groups::by_ids(request.reads(), &[id]).await?.pop())
        })
        .await
    }

    /// The groups of sellers, by id. For operators and the service.
    async fn seller_groups(
        &self,
        context: &Context<'_>,
        #[graphql(name = "type", desc = "Only those of this type.")] group_type: Option<SellerType>,
        #[graphql(desc = "Only those that this seller is in.")] seller_id: Option<SellerId>,
        #[graphql(desc = "The page size: 20 by default, 100 at most.")] first: Option<i32>,
        #[graphql(desc = "The `endCursor` of the previous page.")] after: Option<String>,
    ) -> Result<Connection<SellerGroup>> {
        let request = get_request(context);
        request.require(HOST)?;
        let page = Page::new(first, after)?;
        let groups = groups::list(request.reads(), group_type, seller_id.as_ref(), &page).await?;
        connection(&page, groups, |group| group.id.clone())
    }

    /// The SKUs that a group carries, by id. For operators and the service.
    async fn assortment(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The group's id.")] group_id: GroupId,
        #[graphql(desc = "The page size: 20 by default, 100 at most.")] first: Option<i32>,
        #[graphql(desc = "The `endCursor` of the previous page.")] after: Option<String>,
    ) -> Result<Connection<Sku>> {
        let request = get_request(context);
        request.require(HOST)?;
        let page = Page::new(first, after)?;
        connection(&page, groups::assortment(request.reads(), &group_id, &page).await?, |sku| sku.id.clone())
    }

    /// Sellers' stock as last counted, by seller and SKU. For operators and the service.
    async fn seller_stocks(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Only this seller's.")] seller_id: Option<SellerId>,
        #[graphql(desc = "Only this SKU's.")] sku_id: Option<SkuId>,
        #[graphql(desc = "The page size: 20 by default, 100 at most.")] first: Option<i32>,
        #[graphql(desc = "The `endCursor` of the previous page.")] after: Option<String>,
    ) -> Result<Connection<SellerStock>> {
        let request = get_request(context);
        request.require(HOST)?;
        let page = Page::new(first, after)?;
        let counts = stocks::list(request.reads(), seller_id.as_ref(), sku_id.as_ref(), &page).await?;
        connection(&page, counts, |count| (count.seller_id.clone(), count.sku_id.clone()))
    }
}

/// The result of requesting a sync. For operators and the service.
#[derive(SimpleObject)]
struct AvailabilitySyncPayload {
    /// The sync, which runs in the background. Follow it with `availabilitySync`.
    sync: Option<AvailabilitySync>,
    /// Why the request was rejected.
    user_errors: Vec<UserError>,
}

#[derive(Default)]
pub struct AvailabilityMutation;

#[Object]
impl AvailabilityMutation {
    /// Creates or replaces groups of sellers, and keeps their assortments. For operators and the service.
    async fn seller_groups_upsert(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Up to 1,000.")] input: Vec<SellerGroup>,
    ) -> Result<BulkPayload> {
        let request = get_request(context);
        let actor = request.require(HOST)?;
        let outcome = transact!(request, |transaction| {
            within_bulk_limit("input", &input)?;
            groups::upsert(transaction, actor, &input, request.shop().now()).await
        });
        BulkPayload::new(input.len(), outcome)
    }

    /// Adds SKUs to a group's assortment and removes others. It is idempotent. For operators and the service.
    async fn assortment_update(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "A stored group.")] group_id: GroupId,
        #[graphql(desc = "Up to 1,000 stored SKUs.")] add: Option<Vec<SkuId>>,
        #[graphql(desc = "Up to 1,000 stored SKUs, none of them in `add`.")] remove: Option<Vec<SkuId>>,
    ) -> Result<BulkPayload> {
        let request = get_request(context);
        let actor = request.require(HOST)?;
        let (add, remove) = (add.unwrap_or_default(), remove.unwrap_or_default());
        let outcome = transact!(request, |transaction| {
            within_bulk_limit("add", &add)?;
            within_bulk_limit("remove", &remove)?;
            groups::update_assortment(transaction, actor, &group_id, &add, &remove, request.shop().now()).await
        });
        BulkPayload::new(add.len() + remove.len(), outcome)
    }

    /// Stores sellers' stock counts. A count older than the stored one is ignored without an error. For operators and
    /// the service.
    async fn seller_stocks_set(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Up to 1,000.")] input: Vec<SellerStockInput>,
    ) -> Result<BulkPayload> {
        let request = get_request(context);
        request.require(HOST)?;
        let outcome = transact!(request, |transaction| {
            within_bulk_limit("input", &input)?;
            stocks::set(transaction, &input, request.shop().now()).await
        });
        BulkPayload::new(input.len(), outcome)
    }

    /// Starts a sync, which corrects the lists in Redis. If an equivalent sync is already queued, it returns that one.
    /// For operators and the service.
    async fn availability_sync_start(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Only for the sellers in groups of this type.")] group_type: Option<SellerType>,
    ) -> Result<AvailabilitySyncPayload> {
        let request = get_request(context);
        let actor = request.require(HOST)?;
        let outcome =
            transact!(request, |transaction| sync::request(transaction, actor, group_type, request.shop().now()).await);
        let (sync, user_errors) = split(outcome)?;
        Ok(AvailabilitySyncPayload { sync, user_errors })
    }
}

#[ComplexObject]
impl AvailabilitySync {
    /// The number of SKUs to process: those in any assortment.
    async fn skus_total(&self, context: &Context<'_>) -> Result<i64> {
        Ok(i64::from(self.skus_done) + self.skus_left(get_request(context).reads()).await?)
    }
}
