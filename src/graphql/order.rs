//! Queries and fields of orders.

use std::collections::HashMap;
use std::sync::Arc;

use async_graphql::{ComplexObject, Context, Object};

use super::connection::{Connection, connection};
use super::context::get_request;
use super::loader::{Load, Sharing, by_key};
use super::roles::{HOST, ORDER_READERS, READERS};
use super::shopper::OrderPage;
use super::{Nullable, nullable};
use crate::activity::{ActivityId, RangeId};
use crate::app::App;
use crate::order::{self, Order, OrderFilter, OrderHistoryEntry, OrderId, OrderSearch, OrderStatus};
use crate::platform::caller::{Caller, SellerId, ShopperId};
use crate::platform::clock::Time;
use crate::platform::error::Result;
use crate::platform::money::Money;
use crate::platform::page::Page;
use crate::promotion::{GoodId, PromotionGood};

#[derive(Default)]
pub struct OrderQuery;

#[Object]
impl OrderQuery {
    /// An order. For operators, the service, its shopper and its good's seller; null for other shoppers and sellers.
    async fn order(&self, context: &Context<'_>, #[graphql(desc = "The order's id.")] id: OrderId) -> Nullable<Order> {
        let request = get_request(context);
        nullable(async {
            let caller = request.require(ORDER_READERS)?;
            let Some(order) = request.load::<Order>(id).await? else { return Ok(None) };
            let is_own_order = caller.iter_roles().any(|role| role.shopper_id().as_ref() == Some(&order.shopper_id));
            if is_own_order || HOST.contains(&caller.role) {
                return Ok(Some(order));
            }
            let Some(seller_id) = &caller.seller_id else { return Ok(None) };
            let good = request.load_shared::<PromotionGood>(order.good_id).await?;
            let is_own_good = good.is_some_and(|good| good.seller_id.as_ref() == Some(seller_id));
            Ok(is_own_good.then(|| hide_payment_reference(order, caller)))
        })
        .await
    }

    /// Orders. A shopper gets their own, newest first. Operators and the service get everybody's, and a seller those for
    /// its own goods: product by product, and newest first within each. A token that is both a seller and a shopper
    /// reads as the seller if `sellerId` is given.
    async fn orders(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Only orders for this good.")] promotion_good_id: Option<GoodId>,
        #[graphql(desc = "Only orders with this status.")] status: Option<OrderStatus>,
        #[graphql(desc = "Only this shopper's orders, newest first. A shopper always gets their own.")]
        shopper_id: Option<ShopperId>,
        #[graphql(desc = "Only orders in this activity.")] activity_id: Option<ActivityId>,
        #[graphql(desc = "Only orders in this range.")] range_id: Option<RangeId>,
        #[graphql(desc = "Only orders for this seller's goods. A seller always gets its own.")] seller_id: Option<
            SellerId,
        >,
        #[graphql(desc = "Only orders placed at or after this time.")] created_from: Option<Time>,
        #[graphql(desc = "Only orders placed before this time.")] created_before: Option<Time>,
        #[graphql(desc = "Only orders paid for at or after this time.")] confirmed_from: Option<Time>,
        #[graphql(desc = "Only orders paid for before this time.")] confirmed_before: Option<Time>,
        #[graphql(
            desc = "Sorts by `createdAt` across products. Each page reads every matching order, so add a filter."
        )]
        newest_first: Option<bool>,
        #[graphql(desc = "The page size: 20 by default, 100 at most.")] first: Option<i32>,
        #[graphql(desc = "The `endCursor` of the previous page.")] after: Option<String>,
    ) -> Result<Connection<Order>> {
        let request = get_request(context);
        let caller = request.require(ORDER_READERS)?;
        let caller = caller.find_role(READERS).filter(|_| seller_id.is_none()).unwrap_or(caller);
        let filter = OrderFilter {
            promotion_good_id,
            status,
            shopper_id,
            activity_id,
            range_id,
            seller_id,
            created_from,
            created_before,
            confirmed_from,
            confirmed_before,
        };
        let (filter, page) = (filter.restrict_to_caller(caller), Page::new(first, after)?);
        let orders = match (filter.is_basic(), filter.shopper_id.clone()) {
            (true, Some(shopper_id)) => {
                let selection = order::OrderSelection { good_id: promotion_good_id, status, page: page.clone() };
                request.load_required::<OrderPage>((shopper_id, selection)).await?.0
            }
            _ => {
                let search = async {
                    filter.validate("")?;
                    let search = OrderSearch::prepare(request.reads(), filter).await?;
                    search.load_page(request.reads(), &page, newest_first == Some(true)).await
                };
                Box::pin(search).await?.into_iter().map(|order| hide_payment_reference(order, caller)).collect()
            }
        };
        connection(&page, orders, |order| (order.created_at, order.id))
    }
}

/// One payment can cover the orders of several sellers, so no seller reads its reference.
fn hide_payment_reference(mut order: Order, caller: &Caller) -> Order {
    order.payment_reference.take_if(|_| caller.seller_id.is_some());
    order
}

#[ComplexObject]
impl Order {
    /// What was ordered.
    async fn promotion_good(&self, context: &Context<'_>) -> Result<Arc<PromotionGood>> {
        get_request(context).load_required_shared(self.good_id).await
    }

    /// `unitPrice` times `quantity`.
    async fn total(&self) -> Money {
        self.unit_price.times(self.quantity)
    }

    /// The order's transitions, oldest first.
    async fn history(&self) -> Vec<OrderHistoryEntry> {
        self.list_history()
    }

    /// When the hold expires, or expired. Null once the order is paid for or cancelled.
    async fn expires_at(&self) -> Option<Time> {
        matches!(self.status, OrderStatus::Reserved | OrderStatus::Expired).then_some(self.expires_at)
    }
}

impl Load for Order {
    type Key = OrderId;

    const SHARING: Sharing = Sharing::Batch;

    async fn load(app: &App, ids: &[OrderId]) -> Result<HashMap<OrderId, Self>> {
        Ok(by_key(order::list_by_ids(app.reads(), ids).await?, |order| order.id))
    }
}
