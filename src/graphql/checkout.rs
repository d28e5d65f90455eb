//! Mutations that place, confirm, cancel and refund orders. Each single form is the one-line case of its list form.

use async_graphql::{Context, InputObject, Json, Object, SimpleObject};

use super::context::{RequestContext, get_request};
use super::roles::{READERS, SERVICE};
use super::shopper::resolve_attributes;
use super::split;
use crate::order::{Buyer, InputForm, Order, OrderId, OrderTransition, Refund};
use crate::platform::caller::{Attributes, Role, ShopperId};
use crate::platform::error::{Result, UserError};
use crate::platform::metrics;
use crate::promotion::GoodId;

/// A request for units of one good.
#[derive(InputObject)]
struct OrderPlaceInput {
    /// The good's id.
    promotion_good_id: GoodId,
    /// The number of units, which are held all or none.
    #[graphql(default = 1)]
    quantity: i32,
    /// 1 to 100 characters, such as a UUID. The same key for the same shopper and good always returns the same order,
    /// so retry with it whenever a response is lost.
    idempotency_key: String,
    /// Only for the service role, which orders on a shopper's behalf.
    shopper_id: Option<ShopperId>,
    /// Only for the service role: the shopper's attributes, for restricted ranges. A shopper's come from their token.
    attributes: Option<Json<Attributes>>,
}

/// A request for units of several goods.
#[derive(InputObject)]
struct OrdersPlaceInput {
    /// 1 to 50 lines, each for a different good. Lines of one product share the shopper's limit.
    lines: Vec<OrderLineInput>,
    /// 1 to 100 characters, such as a UUID. It becomes the key of every line's order, so retry with it whenever a
    /// response is lost.
    idempotency_key: String,
    /// Only for the service role, which orders on a shopper's behalf.
    shopper_id: Option<ShopperId>,
    /// Only for the service role: the shopper's attributes, for restricted ranges. A shopper's come from their token.
    attributes: Option<Json<Attributes>>,
}

/// One line of `ordersPlace`.
#[derive(InputObject)]
struct OrderLineInput {
    /// The good's id.
    promotion_good_id: GoodId,
    /// The number of units.
    #[graphql(default = 1)]
    quantity: i32,
}

/// The result of a request about one order.
#[derive(SimpleObject)]
struct OrderPayload {
    /// The order as committed; null if the request was rejected.
    order: Option<Order>,
    /// Why the request was rejected.
    user_errors: Vec<UserError>,
}

/// The result of a request about several orders, which applies to all of them or to none.
#[derive(SimpleObject)]
struct OrdersPayload {
    /// The orders as committed, in the order of the request; empty if it was rejected.
    orders: Vec<Order>,
    /// One error for each line that failed, with the line's index in its `field`.
    user_errors: Vec<UserError>,
}

impl From<OrdersPayload> for OrderPayload {
    fn from(OrdersPayload { mut orders, user_errors }: OrdersPayload) -> Self {
        Self { order: orders.pop(), user_errors }
    }
}

fn build_payload(request: &RequestContext, result: Result<Vec<Order>>) -> Result<OrdersPayload> {
    request.clear_loaders();
    split(result).map(|(orders, user_errors)| OrdersPayload { orders: orders.unwrap_or_default(), user_errors })
}

pub(super) fn to_buyer(
    request: &RequestContext,
    shopper_id: ShopperId,
    attributes: Option<Json<Attributes>>,
) -> Result<Buyer> {
    let attributes = resolve_attributes(request, attributes)?;
    Ok(Buyer { shopper_id, attributes, can_view_unrevealed: request.has_role(Role::Service) })
}

async fn place_orders(
    context: &Context<'_>,
    shopper_id: Option<ShopperId>,
    attributes: Option<Json<Attributes>>,
    idempotency_key: String,
    lines: &[(GoodId, i32)],
    form: InputForm,
) -> Result<OrdersPayload> {
    let request = get_request(context);
    let shopper_id = request.attempting_shopper(shopper_id, "input.shopperId");
    let result = match shopper_id.and_then(|shopper_id| to_buyer(request, shopper_id, attributes)) {
        Ok(buyer) => request.app.orders.place_orders(buyer, idempotency_key, lines, form).await,
        Err(error) => Err(error),
    };
    metrics::ORDERS.count(&result);
    request.app.sales.count_rejections(lines, &result, request.shop());
    build_payload(request, result)
}

async fn transition_orders(
    context: &Context<'_>,
    ids: Vec<OrderId>,
    transition: OrderTransition,
    form: InputForm,
) -> Result<OrdersPayload> {
    let request = get_request(context);
    let roles = if matches!(transition, OrderTransition::Cancel) { READERS } else { SERVICE };
    let caller = request.require(roles)?;
    build_payload(request, request.app.orders.transition_orders(ids, transition, caller, form).await)
}

#[derive(Default)]
pub struct CheckoutMutation;

#[Object]
impl CheckoutMutation {
    /// Holds units for the activity's `holdSeconds`. An order in the response is committed. For shoppers and the
    /// service, once per request.
    async fn order_place(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "What to order.")] input: OrderPlaceInput,
    ) -> Result<OrderPayload> {
        let OrderPlaceInput { promotion_good_id, quantity, idempotency_key, shopper_id, attributes } = input;
        let lines = [(promotion_good_id, quantity)];
        place_orders(context, shopper_id, attributes, idempotency_key, &lines, InputForm::Single).await.map(Into::into)
    }

    /// Holds units of several goods in one transaction: one order for each line, or none at all. For shoppers and the
    /// service, once per request.
    async fn orders_place(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "What to order.")] input: OrdersPlaceInput,
    ) -> Result<OrdersPayload> {
        let lines: Vec<_> = input.lines.iter().map(|line| (line.promotion_good_id, line.quantity)).collect();
        place_orders(context, input.shopper_id, input.attributes, input.idempotency_key, &lines, InputForm::List).await
    }

    /// Records a payment. After the hold has expired it still buys the units if they are free and on sale. Refund the
    /// payment on `ORDER_EXPIRED` or `ALREADY_PAID`: both are final. For the service.
    async fn order_confirm(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The order's id.")] id: OrderId,
        #[graphql(desc = "The host's id of the payment, up to 255 characters. A retry must send the same one.")]
        payment_reference: Option<String>,
    ) -> Result<OrderPayload> {
        let transition = OrderTransition::Confirm { payment_reference };
        transition_orders(context, vec![id], transition, InputForm::Single).await.map(Into::into)
    }

    /// Records one payment for several orders, by the rules of `orderConfirm`. If any is rejected, none is confirmed.
    /// For the service.
    async fn orders_confirm(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "1 to 50 orders.")] ids: Vec<OrderId>,
        #[graphql(desc = "The host's id of the payment, up to 255 characters. A retry must send the same one.")]
        payment_reference: Option<String>,
    ) -> Result<OrdersPayload> {
        transition_orders(context, ids, OrderTransition::Confirm { payment_reference }, InputForm::List).await
    }

    /// Cancels a reserved order, and releases its units. For its shopper, the service and operators. An operator's
    /// cancellation is audited.
    async fn order_cancel(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The order's id.")] id: OrderId,
    ) -> Result<OrderPayload> {
        transition_orders(context, vec![id], OrderTransition::Cancel, InputForm::Single).await.map(Into::into)
    }

    /// Cancels several reserved orders. If any is rejected, none is cancelled. For their shopper, the service and
    /// operators.
    async fn orders_cancel(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "1 to 50 orders.")] ids: Vec<OrderId>,
    ) -> Result<OrdersPayload> {
        transition_orders(context, ids, OrderTransition::Cancel, InputForm::List).await
    }

    /// Records a refund of some or all units of a confirmed order. For the service.
    async fn order_refund(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The order's id.")] id: OrderId,
        #[graphql(desc = "Returns the units to the sale and the allowance to the shopper.", default = true)]
        restock: bool,
        #[graphql(desc = "How many units to refund; by default all that are not refunded yet.")] quantity: Option<i32>,
        #[graphql(
            desc = "1 to 100 characters; required with `quantity`. A retry with the same key refunds nothing again."
        )]
        idempotency_key: Option<String>,
    ) -> Result<OrderPayload> {
        let transition = OrderTransition::Refund(Refund { idempotency_key, quantity, restock });
        transition_orders(context, vec![id], transition, InputForm::Single).await.map(Into::into)
    }
}
