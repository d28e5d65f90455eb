//! Operators' controls over one promotion good, and the waitlist.

use async_graphql::{Context, Json, Object, SimpleObject};

use super::checkout::to_buyer;
use super::context::{RequestContext, get_request};
use super::roles::OPERATOR;
use super::split;
use crate::control::{self, GoodChange, GoodUpdateInput, Operation};
use crate::order::allocation::Adjustment;
use crate::platform::caller::{Attributes, ShopperId};
use crate::platform::error::{Result, UserError};
use crate::promotion::{GoodId, PromotionGood};

/// The result of a change to a promotion good.
#[derive(SimpleObject)]
struct PromotionGoodPayload {
    /// Null if the request was rejected.
    promotion_good: Option<PromotionGood>,
    /// Why the request was rejected.
    user_errors: Vec<UserError>,
}

/// The result of updating or removing a promotion good.
#[derive(SimpleObject)]
struct PromotionGoodChangePayload {
    /// Null if the request was rejected, or if the good was deleted.
    promotion_good: Option<PromotionGood>,
    /// How many holds this call cancelled.
    cancelled_hold_count: i32,
    /// Why the request was rejected.
    user_errors: Vec<UserError>,
}

/// The result of joining or leaving a waitlist.
#[derive(SimpleObject)]
struct WaitlistPayload {
    /// The shopper's position, counted from 1; null if they have no entry.
    position: Option<i32>,
    /// Why the request was rejected.
    user_errors: Vec<UserError>,
}

async fn build_payload(request: &RequestContext, id: GoodId, result: Result<()>) -> Result<PromotionGoodPayload> {
    let (done, user_errors) = split(result)?;
    request.clear_loaders();
    Ok(PromotionGoodPayload { promotion_good: request.load_optional(done.map(|()| id)).await?, user_errors })
}

async fn publish_change(
    request: &RequestContext,
    id: GoodId,
    result: Result<GoodChange>,
) -> Result<PromotionGoodChangePayload> {
    let (change, user_errors) = split(result)?;
    let promotion_good = request.load_optional(change.as_ref().map(|_| id));
    let GoodChange { cancelled_hold_count, levels } = change.unwrap_or_default();
    request.app.live.publish_stock(&levels);
    Ok(PromotionGoodChangePayload {
        promotion_good: promotion_good.await?,
        cancelled_hold_count: cancelled_hold_count as i32,
        user_errors,
    })
}

async fn set_paused(context: &Context<'_>, id: GoodId, is_paused: bool) -> Result<PromotionGoodPayload> {
    let request = get_request(context);
    build_payload(request, id, request.app.orders.set_paused(request.require(OPERATOR)?, id, is_paused).await).await
}

#[derive(Default)]
pub struct ControlMutation;

#[Object]
impl ControlMutation {
    /// Stops a good's sale. After the response no node places a hold; existing holds can still be paid for. For operators.
    async fn promotion_good_pause(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The good's id.")] id: GoodId,
    ) -> Result<PromotionGoodPayload> {
        Box::pin(set_paused(context, id, true)).await
    }

    /// Ends a good's pause. A pause of its range or its activity still applies. For operators.
    async fn promotion_good_resume(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The good's id.")] id: GoodId,
    ) -> Result<PromotionGoodPayload> {
        Box::pin(set_paused(context, id, false)).await
    }

    /// Adds or removes free units of a running good. For operators.
    async fn promotion_good_adjust(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The good's id.")] id: GoodId,
        #[graphql(desc = "Positive to add units, limited by the SKU's stock; negative to remove free units.")] by: i32,
        #[graphql(desc = "1 to 500 characters, for the audit trail.")] reason: String,
        #[graphql(desc = "1 to 100 characters. A retry with the same key adjusts nothing again.")]
        idempotency_key: String,
    ) -> Result<PromotionGoodPayload> {
        let (request, adjustment) = (get_request(context), Adjustment { by, reason, idempotency_key });
        let result = Box::pin(request.app.orders.adjust_quantity(request.require(OPERATOR)?, id, adjustment)).await;
        Box::pin(build_payload(request, id, result)).await
    }

    /// Changes a good's price, limit, tags or position, before or during its range. After the response every node uses
    /// the new values. Existing holds keep their price, unless `cancelHolds` cancels them. For operators.
    async fn promotion_good_update(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The good's id.")] id: GoodId,
        #[graphql(desc = "The values to change.")] input: GoodUpdateInput,
        #[graphql(desc = "Cancels the good's holds at any price other than `input.price`.", default = false)]
        cancel_holds: bool,
        #[graphql(desc = "1 to 500 characters, for the event and the audit trail.")] reason: Option<String>,
    ) -> Result<PromotionGoodChangePayload> {
        let request = get_request(context);
        let actor = request.require(OPERATOR)?;
        let result = transact!(request, |transaction| {
            let operation = Operation::new(request.shop(), actor, reason.as_deref())?;
            control::update_good(transaction, operation, id, &input, cancel_holds).await
        });
        Box::pin(publish_change(request, id, result)).await
    }

    /// Takes a good out of its range, and gives its free units to the SKU's other goods. Before the range starts, the
    /// good is deleted and its application withdrawn. Later, the good ends at once, its waitlist is dropped, and its
    /// orders stay. For operators.
    async fn promotion_good_remove(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The good's id.")] id: GoodId,
        #[graphql(desc = "Cancels the good's holds, which can otherwise still be paid for.", default = false)]
        cancel_holds: bool,
        #[graphql(desc = "1 to 500 characters, for the event and the audit trail.")] reason: Option<String>,
    ) -> Result<PromotionGoodChangePayload> {
        let request = get_request(context);
        let actor = request.require(OPERATOR)?;
        let result = transact!(request, |transaction| {
            let operation = Operation::new(request.shop(), actor, reason.as_deref())?;
            control::remove_good(transaction, operation, id, cancel_holds).await
        });
        Box::pin(publish_change(request, id, result)).await
    }

    /// Joins the waitlist of a sold-out good. A released unit becomes a hold of the shopper in position 1, and
    /// appears in their `orders`. For shoppers and the service, once per request.
    async fn waitlist_join(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The good's id.")] promotion_good_id: GoodId,
        #[graphql(desc = "Only for the service role, which acts on a shopper's behalf.")] shopper_id: Option<ShopperId>,
        #[graphql(desc = "Only for the service role: the shopper's attributes, for restricted ranges.")]
        attributes: Option<Json<Attributes>>,
    ) -> Result<WaitlistPayload> {
        let request = get_request(context);
        let join = async {
            let buyer = to_buyer(request, request.attempting_shopper(shopper_id, "shopperId")?, attributes)?;
            request.app.orders.join_waitlist(promotion_good_id, buyer).await
        };
        split(join.await).map(|(position, user_errors)| WaitlistPayload { position: position.flatten(), user_errors })
    }

    /// Leaves a waitlist. It succeeds for a shopper who has no entry, too. For shoppers and the service.
    async fn waitlist_leave(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The good's id.")] promotion_good_id: GoodId,
        #[graphql(desc = "Only for the service role, which acts on a shopper's behalf.")] shopper_id: Option<ShopperId>,
    ) -> Result<WaitlistPayload> {
        let request = get_request(context);
        let leave = async {
            let buyer = to_buyer(request, request.shopper(shopper_id, "shopperId")?, None)?;
            request.app.orders.leave_waitlist(promotion_good_id, buyer).await
        };
        split(leave.await).map(|(_, user_errors)| WaitlistPayload { position: None, user_errors })
    }
}
