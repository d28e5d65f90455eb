//! Awards and their delivery.

use std::collections::HashMap;
use std::sync::Arc;

use async_graphql::{Context, Object, SimpleObject};

use super::draw::load_prize;
use crate::app::App;
use crate::graphql::connection::{Connection, connection};
use crate::graphql::context::get_request;
use crate::graphql::loader::{Load, Sharing, by_key};
use crate::graphql::roles::{BUYERS, HOST, READERS};
use crate::graphql::{Nullable, RequestContext, nullable, split};
use crate::lottery::LotteryId;
use crate::lottery::draw::{self, Address, AwardFilter, AwardStatus, AwardUpdate, Draw, DrawId};
use crate::lottery::strategy::{self, Prize, PrizeId, RedeemCode};
use crate::platform::caller::{Role, ShopperId};
use crate::platform::clock::Time;
use crate::platform::error::{Error, Result, UserError};
use crate::platform::page::Page;

pub(super) struct Award {
    draw: Draw,
    status: AwardStatus,
}

impl Award {
    pub fn from_draw(draw: Draw) -> Option<Self> {
        draw.award_status.map(|status| Self { draw, status })
    }
}

/// A prize that a shopper has won, with its delivery status. For the winner, operators and the service.
#[Object]
impl Award {
    /// Its id, which is also its draw's.
    async fn id(&self) -> DrawId {
        self.draw.id
    }

    /// The current status.
    async fn status(&self) -> AwardStatus {
        self.status
    }

    /// The draw that won it.
    async fn draw(&self) -> &Draw {
        &self.draw
    }

    /// What was won.
    async fn prize(&self, context: &Context<'_>) -> Result<Arc<Prize>> {
        load_prize(get_request(context), &self.draw).await?.ok_or_else(|| Error::internal("an award has no prize"))
    }

    /// The redeem code, once delivered. It is null except for the winner, and in the response to a draw that the
    /// service makes or retries for the winner.
    async fn code(&self, context: &Context<'_>) -> Nullable<String> {
        let request = get_request(context);
        let code = self.draw.prize_id().zip(self.draw.code_number).filter(|_| {
            self.draw.response_prize.is_some()
                || request.caller().and_then(|caller| caller.shopper_id()).is_some_and(|id| id == self.draw.shopper_id)
        });
        nullable(async { Ok(request.load_optional::<RedeemCode>(code).await?.map(|found| found.code)) }).await
    }

    /// The prize's content. Null while it is `HELD`, and once it is `REVOKED`.
    async fn content(&self, context: &Context<'_>) -> Nullable<String> {
        if matches!(self.status, AwardStatus::Held | AwardStatus::Revoked) {
            return None;
        }
        nullable(async {
            Ok(load_prize(get_request(context), &self.draw).await?.and_then(|prize| prize.content.clone()))
        })
        .await
    }

    /// While the status is `HELD`, the time until which a refund revokes the award. A flagged shopper's award stays
    /// held after it.
    async fn held_until(&self) -> Option<Time> {
        self.draw.due_at.filter(|_| self.status == AwardStatus::Held)
    }

    /// The shipping address of a physical prize; null until `awardAddressSet`.
    async fn address(&self) -> Option<&Address> {
        self.draw.address.as_ref().map(|address| &*address.0)
    }

    /// The number of `award.requested` events emitted for it.
    async fn delivery_attempts(&self) -> i32 {
        self.draw.delivery_attempts
    }

    /// The reference that the host passed to `awardAcknowledge`, such as a coupon or tracking number.
    async fn reference(&self) -> Option<&String> {
        self.draw.reference.as_ref()
    }
}

#[derive(Default)]
pub struct AwardQuery;

#[Object]
impl AwardQuery {
    /// Awards, grouped by lottery and newest first within each. A shopper gets their own; operators and the service get
    /// everybody's. `status: PENDING` with `wonBefore` lists overdue awards.
    async fn awards(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Only this lottery's.")] lottery_id: Option<LotteryId>,
        #[graphql(desc = "Only this shopper's. A shopper always gets their own.")] shopper_id: Option<ShopperId>,
        #[graphql(desc = "Only those with this status.")] status: Option<AwardStatus>,
        #[graphql(desc = "Only those won before this time.")] won_before: Option<Time>,
        #[graphql(desc = "The page size: 20 by default, 100 at most.")] first: Option<i32>,
        #[graphql(desc = "The `endCursor` of the previous page.")] after: Option<String>,
    ) -> Result<Connection<Award>> {
        let request = get_request(context);
        let shopper_id = request.require(READERS)?.shopper_id().or(shopper_id);
        let page = Page::new(first, after)?;
        let filter = AwardFilter { lottery_id, shopper_id, status, won_before };
        let won = draw::list_awards(request.reads(), &filter, &page).await?;
        connection(&page, won.into_iter().filter_map(Award::from_draw).collect(), |award| award.draw.id)
    }
}

/// The result of a change to an award.
#[derive(SimpleObject)]
struct AwardPayload {
    /// The committed state; null if the request was rejected.
    award: Option<Award>,
    /// Why the request was rejected.
    user_errors: Vec<UserError>,
}

async fn update_award(
    request: &RequestContext,
    roles: &[Role],
    id: DrawId,
    update: AwardUpdate,
) -> Result<AwardPayload> {
    let owner = request.require(roles)?.shopper_id();
    // Each change of address is an event for the host.
    owner.iter().try_for_each(|winner| request.app.rate_limiter.check_limit(winner))?;
    let outcome = request.app.draws.update_award(id, update, owner).await;
    request.clear_loaders();
    split(outcome).map(|(draw, user_errors)| AwardPayload { award: draw.and_then(Award::from_draw), user_errors })
}

#[derive(Default)]
pub struct AwardMutation;

#[Object]
impl AwardMutation {
    /// Sets the shipping address of a physical prize, or changes it until the prize has shipped. For its winner and the
    /// service.
    async fn award_address_set(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The award's id.")] id: DrawId,
        #[graphql(desc = "The shipping address.")] address: Address,
    ) -> Result<AwardPayload> {
        update_award(get_request(context), BUYERS, id, AwardUpdate::SetAddress(Box::new(address))).await
    }

    /// Records that a coupon was issued or a parcel shipped, which ends the retries. Repeating it returns
    /// the award unchanged. For the service and operators.
    async fn award_acknowledge(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The award's id.")] id: DrawId,
        #[graphql(desc = "Up to 255 characters, shown to the winner.")] reference: Option<String>,
    ) -> Result<AwardPayload> {
        update_award(get_request(context), HOST, id, AwardUpdate::Acknowledge { reference }).await
    }
}

impl Load for RedeemCode {
    type Key = (PrizeId, i32);
    const SHARING: Sharing = Sharing::Batch;

    async fn load(app: &App, keys: &[Self::Key]) -> Result<HashMap<Self::Key, Self>> {
        Ok(by_key(strategy::codes(app.reads(), keys).await?, |code| (code.prize_id, code.code_number)))
    }
}
