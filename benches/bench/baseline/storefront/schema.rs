//! The part of Doorbuster's schema that the journey selects. Root resolvers load everything that a response needs,
//! concurrently, so that nested resolvers do no I/O.

use std::sync::Arc;

use async_graphql::{Context, Enum, ID, InputObject, Object, Result, SimpleObject};
use chrono::{DateTime, Utc};
use futures_util::future::try_join_all;
use rust_decimal::Decimal;

use super::store::{Good, Store, StoredOrder};
use crate::{
    baseline::api::{OrderPlaceInput, Rejection, Shopper, UserError},
    shop::ACTIVITY_NAME,
};

const LIMIT_PER_SHOPPER: i32 = 1;

pub struct Query(pub Arc<Store>);

fn get_shopper_id<'a>(context: &Context<'a>) -> Result<&'a str> {
    Ok(&context.data::<Shopper>()?.sub)
}

#[Object]
impl Query {
    async fn shop(&self) -> Shop {
        Shop { now: Utc::now() }
    }

    async fn board(&self, context: &Context<'_>) -> Result<Activity> {
        let positions = self.0.get_waitlist_positions(get_shopper_id(context)?);
        let (goods, positions) = tokio::try_join!(self.0.get_board(), positions)?;
        let goods = goods.into_iter().map(|good| PromotionGood::new(good, &positions)).collect();
        Ok(Activity { name: ACTIVITY_NAME, ranges: vec![Range { goods, ..Range::default() }] })
    }

    async fn promotion_good(&self, context: &Context<'_>, id: ID) -> Result<PromotionGood> {
        let (id, positions) = (id.parse()?, self.0.get_waitlist_positions(get_shopper_id(context)?));
        let (good, details, positions) = tokio::try_join!(self.0.get_good(id), self.0.get_good_details(id), positions)?;
        Ok(PromotionGood {
            seller: Some(Seller { id: details.seller.0.into(), name: details.seller.1 }),
            range: Some(Range { starts_at: details.starts_at, ends_at: details.ends_at, goods: Vec::new() }),
            ..PromotionGood::new(good, &positions)
        })
    }

    async fn cart_quote(&self, context: &Context<'_>, lines: Vec<CartLineInput>) -> Result<CartQuote> {
        // A SKU's id maps to its good's without a lookup, which favours the baseline.
        let ids: Vec<i64> =
            lines.iter().map(|line| line.sku_id.trim_start_matches("sku-").parse()).collect::<Result<_, _>>()?;
        let goods = try_join_all(ids.iter().map(|&id| self.0.get_good(id)));
        let (goods, orders) = tokio::try_join!(goods, self.0.get_orders(get_shopper_id(context)?))?;
        let (totals, lines): (Vec<_>, _) =
            lines.into_iter().zip(goods).map(|(line, good)| price_line(line, good, &orders)).unzip();
        Ok(CartQuote { total: totals.iter().sum::<Decimal>().to_string(), lines })
    }

    async fn orders(&self, context: &Context<'_>, first: usize) -> Result<OrderConnection> {
        let orders = self.0.get_orders(get_shopper_id(context)?).await?;
        let nodes = orders.into_iter().take(first).map(|(id, order)| load_order(&self.0, id, order));
        Ok(OrderConnection { nodes: try_join_all(nodes).await? })
    }
}

/// Returns a line's total and the line. Units that the shopper holds need neither stock nor allowance.
fn price_line(line: CartLineInput, good: Good, orders: &[(i64, StoredOrder)]) -> (Decimal, CartLine) {
    let orders = orders.iter().map(|(_, order)| order).filter(|order| order.good_id == good.id);
    let held: i32 = orders.clone().filter(|order| !order.is_paid).map(|order| order.quantity).sum();
    let missing = (line.quantity - held).max(0);
    let notice = if i64::from(missing) > good.remaining {
        Some(Rejection::SoldOut)
    } else {
        (orders.map(|order| order.quantity).sum::<i32>() + missing > LIMIT_PER_SHOPPER)
            .then_some(Rejection::LimitReached)
    };
    let unit_price = if notice.is_none() { good.price } else { good.original_price };
    let total = unit_price * Decimal::from(line.quantity);
    let line = CartLine {
        sku_id: line.sku_id,
        unit_price: unit_price.to_string(),
        total: total.to_string(),
        promotion_good: notice.is_none().then(|| PromotionGood::new(good, &[])),
        notice: notice.map(|code| UserError { code }),
    };
    (total, line)
}

async fn load_order(store: &Store, id: i64, order: StoredOrder) -> anyhow::Result<Order> {
    let good = store.get_good(order.good_id).await?;
    Ok(Order {
        id: id.into(),
        status: if order.is_paid { OrderStatus::Confirmed } else { OrderStatus::Reserved },
        total: (good.price * Decimal::from(order.quantity)).to_string(),
        expires_at: DateTime::from_timestamp_millis(order.expires_at_millis).filter(|_| !order.is_paid),
        promotion_good: PromotionGood::new(good, &[]),
    })
}

pub struct Mutation(pub Arc<Store>);

#[Object]
impl Mutation {
    async fn order_place(&self, context: &Context<'_>, input: OrderPlaceInput) -> Result<OrderPayload> {
        Ok(match self.0.place_order(input.to_purchase(context)?).await? {
            (id @ 1.., order) => load_order(&self.0, id, order).await?.into(),
            (code, _) => {
                OrderPayload { order: None, user_errors: vec![UserError { code: Rejection::from_code(code)? }] }
            }
        })
    }

    async fn order_confirm(&self, context: &Context<'_>, id: ID) -> Result<OrderPayload> {
        if context.data::<Shopper>()?.role != "service" {
            return Err("orderConfirm requires the role service".into());
        }
        let id = id.parse()?;
        Ok(load_order(&self.0, id, self.0.confirm_order(id).await?).await?.into())
    }
}

#[derive(SimpleObject)]
struct Shop {
    now: DateTime<Utc>,
}

#[derive(SimpleObject)]
struct Activity {
    name: &'static str,
    ranges: Vec<Range>,
}

/// The sale's only range.
#[derive(Default)]
struct Range {
    starts_at: DateTime<Utc>,
    ends_at: DateTime<Utc>,
    goods: Vec<PromotionGood>,
}

#[Object]
impl Range {
    async fn id(&self) -> ID {
        1.into()
    }

    async fn hour(&self) -> u8 {
        0
    }

    async fn starts_at(&self) -> DateTime<Utc> {
        self.starts_at
    }

    async fn ends_at(&self) -> DateTime<Utc> {
        self.ends_at
    }

    async fn promotion_goods(&self, first: usize) -> PromotionGoodConnection<'_> {
        PromotionGoodConnection { nodes: self.goods.get(..first).unwrap_or(&self.goods) }
    }
}

#[derive(SimpleObject)]
struct PromotionGoodConnection<'a> {
    nodes: &'a [PromotionGood],
}

#[derive(SimpleObject)]
struct PromotionGood {
    id: ID,
    name: String,
    image_url: String,
    price: String,
    original_price: String,
    remaining: i64,
    waitlist_position: Option<i64>,
    seller: Option<Seller>,
    range: Option<Range>,
}

impl PromotionGood {
    fn new(good: Good, positions: &[(i64, i64)]) -> Self {
        Self {
            id: good.id.into(),
            name: good.name,
            image_url: good.image_url,
            price: good.price.to_string(),
            original_price: good.original_price.to_string(),
            remaining: good.remaining,
            waitlist_position: positions.iter().find_map(|&(id, position)| (id == good.id).then_some(position)),
            seller: None,
            range: None,
        }
    }
}

#[derive(SimpleObject)]
struct Seller {
    id: ID,
    name: String,
}

#[derive(InputObject)]
struct CartLineInput {
    sku_id: ID,
    quantity: i32,
}

#[derive(SimpleObject)]
struct CartQuote {
    total: String,
    lines: Vec<CartLine>,
}

#[derive(SimpleObject)]
struct CartLine {
    sku_id: ID,
    unit_price: String,
    total: String,
    promotion_good: Option<PromotionGood>,
    notice: Option<UserError>,
}

#[derive(SimpleObject)]
struct OrderConnection {
    nodes: Vec<Order>,
}

#[derive(SimpleObject)]
struct Order {
    id: ID,
    status: OrderStatus,
    total: String,
    expires_at: Option<DateTime<Utc>>,
    promotion_good: PromotionGood,
}

#[derive(Clone, Copy, PartialEq, Eq, Enum)]
enum OrderStatus {
    Reserved,
    Confirmed,
}

#[derive(SimpleObject)]
struct OrderPayload {
    order: Option<Order>,
    user_errors: Vec<UserError>,
}

impl From<Order> for OrderPayload {
    fn from(order: Order) -> Self {
        Self { order: Some(order), user_errors: Vec::new() }
    }
}
