//! Per-shopper data. It is batched across requests and never cached, so shoppers read their own writes on any node.

use std::collections::HashMap;
use std::sync::Arc;

use async_graphql::Json;
use chrono::Datelike;
use futures_util::future::try_join_all;

use super::context::RequestContext;
use super::loader::{Load, Sharing, grouped};
use super::roles::BUYERS;
use super::slot::SlotField;
use crate::activity::ActivityId;
use crate::app::App;
use crate::catalog::SkuId;
use crate::order::{self, History, Order, OrderSelection};
use crate::platform::caller::{Attributes, Caller, Role, ShopperId};
use crate::platform::database::distinct;
use crate::platform::error::{Error, Result};
use crate::platform::text::is_valid_id;
use crate::promotion::{GoodId, LotId};

/// Returns the attributes of the shopper whom a request is for: those of a shopper's token, or the service's `argument`.
pub fn resolve_attributes(
    request: &RequestContext,
    argument: Option<Json<Attributes>>,
) -> Result<Option<Arc<Attributes>>> {
    let caller = request.require(BUYERS)?;
    match (caller.role, argument) {
        (Role::Service, argument) => Ok(argument.map(|attributes| Arc::new(attributes.0))),
        (_, None) => Ok(caller.attributes.clone()),
        (_, Some(_)) => {
            Err(Error::Forbidden("A shopper's attributes come from their token. Omit `attributes`.".into()))
        }
    }
}

/// `PromotionGood.waitlistPosition`.
#[derive(Clone)]
pub struct WaitlistPosition(pub GoodId);

impl SlotField for WaitlistPosition {
    type Output = i32;

    async fn resolve_all(request: &RequestContext, fields: &[Self]) -> Result<Vec<Option<i32>>> {
        let entries: Option<Arc<WaitlistEntries>> = match request.caller().and_then(Caller::shopper_id) {
            Some(shopper_id) => request.load_shared(shopper_id).await?,
            None => None,
        };
        let entries = entries.as_ref().map_or(&[][..], |entries| &entries.0);
        let find_position = |field: &Self| entries.iter().find(|(id, _)| *id == field.0).map(|(_, position)| *position);
        Ok(fields.iter().map(find_position).collect())
    }
}

/// The goods that a shopper waits for, each with the shopper's position.
#[derive(Clone)]
pub struct WaitlistEntries(pub Vec<(GoodId, i32)>);

impl Load for WaitlistEntries {
    type Key = ShopperId;

    const SHARING: Sharing = Sharing::Batch;

    async fn load(app: &App, ids: &[ShopperId]) -> Result<HashMap<ShopperId, Self>> {
        let entries = order::load_waitlist_positions(&app.platform.database, ids).await?;
        Ok(grouped(entries).into_iter().map(|(id, entries)| (id, Self(entries))).collect())
    }

    fn is_shareable(id: &ShopperId) -> bool {
        is_valid_id(&id.0)
    }
}

/// `PromotionGood.shopperAllowance`.
#[derive(Clone)]
pub struct ShopperAllowance {
    pub activity_id: ActivityId,
    pub lot_id: LotId,
    pub limit_per_shopper: i32,
}

impl SlotField for ShopperAllowance {
    type Output = i32;

    async fn resolve_all(request: &RequestContext, fields: &[Self]) -> Result<Vec<Option<i32>>> {
        let Some(shopper_id) = request.caller().and_then(Caller::shopper_id) else {
            return Ok(vec![None; fields.len()]);
        };
        let activity_ids = distinct(fields.iter().map(|field| field.activity_id));
        let loads = activity_ids.into_iter().map(|id| request.load_shared::<ActivityOrders>((id, shopper_id.clone())));
        let activities = try_join_all(loads).await?;
        let orders: Vec<&Order> = activities.iter().flatten().flat_map(|orders| &orders.0).collect();
        let get_allowance = |field: &Self| {
            let history = History::from_orders(orders.iter().copied().filter(|order| order.id.lot_id == field.lot_id));
            Some(history.get_allowance(field.limit_per_shopper, request.app.orders.get_max_abandoned_holds()))
        };
        Ok(fields.iter().map(get_allowance).collect())
    }
}

/// All of a shopper's orders in one activity.
#[derive(Clone)]
pub struct ActivityOrders(pub Vec<Order>);

impl Load for ActivityOrders {
    type Key = (ActivityId, ShopperId);

    const SHARING: Sharing = Sharing::Batch;

    async fn load(app: &App, keys: &[Self::Key]) -> Result<HashMap<Self::Key, Self>> {
        let orders = order::list_activity_orders(&app.platform.database, keys, app.platform.shop.now()).await?;
        let orders = orders.into_iter().map(|(activity_id, order)| ((activity_id, order.shopper_id.clone()), order));
        Ok(grouped(orders).into_iter().map(|(key, orders)| (key, Self(orders))).collect())
    }

    fn is_shareable((_, id): &Self::Key) -> bool {
        is_valid_id(&id.0)
    }
}

/// A shopper's orders that can affect a cart, each with its SKU, and the shopper's flag.
#[derive(Clone, Default)]
pub struct CartOrders {
    pub orders: Vec<(SkuId, Order)>,
    pub is_flagged: bool,
}

impl Load for CartOrders {
    type Key = ShopperId;

    const SHARING: Sharing = Sharing::Batch;

    async fn load(app: &App, ids: &[ShopperId]) -> Result<HashMap<ShopperId, Self>> {
        let (orders, flagged_ids) =
            order::list_cart_orders(&app.platform.database, ids, app.platform.shop.now()).await?;
        let mut carts: HashMap<ShopperId, Self> = HashMap::new();
        for (sku_id, order) in orders {
            carts.entry(order.shopper_id.clone()).or_default().orders.push((sku_id, order));
        }
        flagged_ids.into_iter().for_each(|id| carts.entry(id).or_default().is_flagged = true);
        Ok(carts)
    }

    fn is_shareable(id: &ShopperId) -> bool {
        is_valid_id(&id.0)
    }
}

/// A page of one shopper's orders.
#[derive(Clone)]
pub struct OrderPage(pub Vec<Order>);

impl Load for OrderPage {
    type Key = (ShopperId, OrderSelection);

    const SHARING: Sharing = Sharing::Batch;

    async fn load(app: &App, keys: &[Self::Key]) -> Result<HashMap<Self::Key, Self>> {
        let pages = order::list_shopper_orders(&app.platform.database, keys).await?;
        Ok(keys.iter().cloned().zip(pages.into_iter().map(Self)).collect())
    }

    /// A forged cursor can hold a time that Postgres rejects.
    fn is_shareable((id, selection): &Self::Key) -> bool {
        is_valid_id(&id.0) && selection.page.after.is_none_or(|(time, _)| (1..=9999).contains(&time.year()))
    }
}
