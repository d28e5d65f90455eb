//! Draws, and grants of them.

use std::sync::Arc;

use async_graphql::{ComplexObject, Context, InputObject, Json, Object, SimpleObject};

use super::award::Award;
use crate::graphql::connection::{Connection, connection};
use crate::graphql::context::get_request;
use crate::graphql::roles::{READERS, SERVICE};
use crate::graphql::shopper::resolve_attributes;
use crate::graphql::{Nullable, RequestContext, nullable, split};
use crate::lottery::draw::{self, Draw, DrawAttempt, DrawId};
use crate::lottery::strategy::{Prize, StrategyId};
use crate::lottery::{Lottery, LotteryId};
use crate::platform::caller::{Attributes, ShopperId};
use crate::platform::error::{Result, UserError};
use crate::platform::metrics;
use crate::platform::page::Page;

#[derive(Default)]
pub struct DrawQuery;

#[Object]
impl DrawQuery {
    /// A draw. For operators, the service and its shopper; to other shoppers it is null.
    async fn draw(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The id of the draw, or of its award.")] id: DrawId,
    ) -> Nullable<Draw> {
        let request = get_request(context);
        nullable(async {
            let owner = request.require(READERS)?.shopper_id();
            Ok(draw::get_draw(request.reads(), id)
                .await?
                .filter(|draw| owner.is_none_or(|owner| owner == draw.shopper_id)))
        })
        .await
    }

    /// A lottery's draws, newest first. A shopper gets their own; operators and the service get everybody's.
    async fn draws(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The lottery's id.")] lottery_id: LotteryId,
        #[graphql(desc = "Only this shopper's. A shopper always gets their own.")] shopper_id: Option<ShopperId>,
        #[graphql(desc = "The page size: 20 by default, 100 at most.")] first: Option<i32>,
        #[graphql(desc = "The `endCursor` of the previous page.")] after: Option<String>,
    ) -> Result<Connection<Draw>> {
        let request = get_request(context);
        let shopper_id = request.require(READERS)?.shopper_id().or(shopper_id);
        let page = Page::new(first, after)?;
        let draws = match request.load::<Lottery>(lottery_id).await? {
            Some(lottery) => draw::list_draws(request.reads(), &lottery, shopper_id.as_ref(), &page).await?,
            None => Vec::new(),
        };
        connection(&page, draws, |draw| draw.id.number)
    }
}

/// A request for one draw in a lottery.
#[derive(InputObject)]
struct DrawInput {
    /// The lottery's id.
    lottery_id: LotteryId,
    /// 1 to 100 characters, such as a UUID. The same key for the same shopper and lottery always returns the same draw,
    /// so retry with it whenever a response is lost.
    idempotency_key: String,
    /// Only for the service role, which draws on a shopper's behalf.
    shopper_id: Option<ShopperId>,
    /// Only for the service role: that shopper's attributes, as an object, if the lottery is bound to a tree.
    attributes: Option<Json<Attributes>>,
}

/// A request for one draw from a strategy, without a lottery.
#[derive(InputObject)]
struct StrategyDrawInput {
    /// The strategy's id.
    strategy_id: StrategyId,
    /// Who gets the prize.
    shopper_id: ShopperId,
    /// 1 to 100 characters. The same key for the same shopper and strategy always returns the same draw.
    idempotency_key: String,
}

/// The result of a request for a draw.
#[derive(SimpleObject)]
struct DrawPayload {
    /// The committed draw, whether or not it won; null if the request was rejected.
    draw: Option<Draw>,
    /// Why the request was rejected.
    user_errors: Vec<UserError>,
}

fn build_draw_payload(request: &RequestContext, outcome: Result<Draw>) -> Result<DrawPayload> {
    metrics::DRAWS.count(&outcome);
    request.clear_loaders();
    split(outcome).map(|(draw, user_errors)| DrawPayload { draw, user_errors })
}

/// Draws that the host gives to a shopper.
#[derive(InputObject)]
struct DrawsGrantInput {
    /// An approved lottery with `earning`.
    lottery_id: LotteryId,
    /// The shopper who gets the draws.
    shopper_id: ShopperId,
    /// 1 to 1,000.
    #[graphql(default = 1)]
    count: i32,
    /// 1 to 100 characters, such as the host's own order number. A retry with the same key grants nothing again, and
    /// `drawsRevoke` identifies the grant by it.
    idempotency_key: String,
}

/// Identifies an earlier grant.
#[derive(InputObject)]
struct DrawsRevokeInput {
    /// As in the grant.
    lottery_id: LotteryId,
    /// As in the grant.
    shopper_id: ShopperId,
    /// As in the grant.
    idempotency_key: String,
}

/// The result of granting or revoking draws.
#[derive(SimpleObject)]
struct DrawsGrantPayload {
    /// The number of draws that the shopper now has left in the lottery; null if the request was rejected.
    shopper_draws_left: Option<i32>,
    /// Why the request was rejected.
    user_errors: Vec<UserError>,
}

fn build_grant_payload(outcome: Result<i32>) -> Result<DrawsGrantPayload> {
    split(outcome).map(|(shopper_draws_left, user_errors)| DrawsGrantPayload { shopper_draws_left, user_errors })
}

#[derive(Default)]
pub struct DrawMutation;

#[Object]
impl DrawMutation {
    /// Makes one draw. A draw in the response is committed. For shoppers and the service, once per request.
    async fn lottery_draw(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The lottery and the idempotency key.")] input: DrawInput,
    ) -> Result<DrawPayload> {
        let request = get_request(context);
        let DrawInput { lottery_id, idempotency_key, shopper_id, attributes } = input;
        let outcome = async {
            let shopper_id = request.attempting_shopper(shopper_id, "input.shopperId")?;
            let attempt =
                DrawAttempt { shopper_id, idempotency_key, attributes: resolve_attributes(request, attributes)? };
            request.app.draws.draw_in_lottery(lottery_id, attempt).await
        };
        build_draw_payload(request, outcome.await)
    }

    /// Draws from a strategy's stock without a lottery, and therefore without a draw limit, an award hold or
    /// verification. For the service.
    async fn strategy_draw(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The strategy, the shopper and the idempotency key.")] input: StrategyDrawInput,
    ) -> Result<DrawPayload> {
        let request = get_request(context);
        request.require(SERVICE)?;
        let StrategyDrawInput { strategy_id, shopper_id, idempotency_key } = input;
        let attempt = DrawAttempt { shopper_id, idempotency_key, attributes: None };
        build_draw_payload(request, request.app.draws.draw_from_strategy(strategy_id, attempt).await)
    }

    /// Gives a shopper earned draws, whose awards are held. For the service.
    async fn draws_grant(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "What to grant.")] input: DrawsGrantInput,
    ) -> Result<DrawsGrantPayload> {
        let request = get_request(context);
        request.require(SERVICE)?;
        let DrawsGrantInput { lottery_id, shopper_id, count, idempotency_key } = input;
        build_grant_payload(request.app.draws.grant_draws(lottery_id, shopper_id, &idempotency_key, count).await)
    }

    /// Revokes a grant: first the shopper's unused draws, and then their latest earned draws with their held awards.
    /// For the service.
    async fn draws_revoke(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The grant to revoke.")] input: DrawsRevokeInput,
    ) -> Result<DrawsGrantPayload> {
        let request = get_request(context);
        request.require(SERVICE)?;
        build_grant_payload(
            request.app.draws.revoke_grant(input.lottery_id, input.shopper_id, &input.idempotency_key).await,
        )
    }
}

pub(super) async fn load_prize(request: &RequestContext, draw: &Draw) -> Result<Option<Arc<Prize>>> {
    match &draw.response_prize {
        Some(prize) => Ok(Some(prize.clone())),
        None => request.load_optional(draw.prize_id()).await,
    }
}

#[ComplexObject]
impl Draw {
    /// Its sequence number in the lottery, from 1. This number and the seed determine its outcome.
    async fn number(&self) -> i32 {
        self.id.number
    }

    /// Null for a draw made with `strategyDraw`.
    async fn lottery(&self, context: &Context<'_>) -> Nullable<Lottery> {
        nullable(get_request(context).load_optional(self.id.lottery_id())).await
    }

    /// What it won; null for no prize.
    async fn prize(&self, context: &Context<'_>) -> Nullable<Arc<Prize>> {
        nullable(load_prize(get_request(context), self)).await
    }

    /// The award, which tracks the prize's delivery; null for no prize.
    async fn award(&self) -> Option<Award> {
        self.award_status.and_then(|_| Award::from_draw(self.clone()))
    }
}
