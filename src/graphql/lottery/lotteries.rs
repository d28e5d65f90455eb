//! Lotteries, their states and their proofs.

use std::collections::HashMap;
use std::sync::Arc;

use async_graphql::{ComplexObject, Context, Object, SimpleObject};

use crate::activity::ActivityId;
use crate::app::App;
use crate::graphql::connection::{Connection, connection};
use crate::graphql::context::get_request;
use crate::graphql::loader::{Load, Sharing, by_key, lists};
use crate::graphql::roles::OPERATOR;
use crate::graphql::{Nullable, RequestContext, nullable, split};
use crate::lottery::audience::TreeId;
use crate::lottery::draw::{self, Account, AccountKey};
use crate::lottery::proof::{self, DrawRecord, Odds, Seed};
use crate::lottery::strategy::{self, PrizeChange, Strategy};
use crate::lottery::{self, Lottery, LotteryAction, LotteryId, LotteryInput, LotteryStatus};
use crate::platform::caller::{Role, ShopperId};
use crate::platform::error::{Result, UserError};
use crate::platform::page::Page;
use crate::platform::text::is_valid_id;

/// Null, except to operators, for one that was never approved.
pub(super) async fn visible(request: &RequestContext, id: Option<LotteryId>) -> Result<Option<Lottery>> {
    Ok(request.load_optional::<Lottery>(id).await?.filter(|lottery| request.can_view(lottery.was_approved())))
}

#[derive(Default)]
pub struct LotteryQuery;

#[Object]
impl LotteryQuery {
    /// A lottery. One that was never approved is null except to operators.
    async fn lottery(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The lottery's id.")] id: LotteryId,
    ) -> Nullable<Lottery> {
        nullable(visible(get_request(context), Some(id))).await
    }

    /// Lotteries, newest first. Only operators get those that were never approved.
    async fn lotteries(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Only those with this status.")] status: Option<LotteryStatus>,
        #[graphql(desc = "The page size: 20 by default, 100 at most.")] first: Option<i32>,
        #[graphql(desc = "The `endCursor` of the previous page.")] after: Option<String>,
    ) -> Result<Connection<Lottery>> {
        let request = get_request(context);
        let filter = lottery::Filter { status, with_unapproved: request.has_role(Role::Operator) };
        let page = Page::new(first, after)?;
        // Only the status filter depends on the time.
        let now = if status.is_some() { request.exact_now() } else { request.shop().now() };
        connection(&page, lottery::list(request.reads(), &filter, now, &page).await?, |lottery| lottery.id)
    }
}

/// The result of a change to a lottery.
#[derive(SimpleObject)]
struct LotteryPayload {
    /// The committed state; null if the request was rejected.
    lottery: Option<Lottery>,
    /// Why the request was rejected.
    user_errors: Vec<UserError>,
}

fn build_payload(outcome: Result<Lottery>) -> Result<LotteryPayload> {
    split(outcome).map(|(lottery, user_errors)| LotteryPayload { lottery, user_errors })
}

#[derive(Default)]
pub struct LotteryMutation;

#[Object]
impl LotteryMutation {
    /// Creates a lottery in `EDITING`, with its strategy and prizes if they are new. For operators.
    async fn lottery_create(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The whole lottery.")] input: LotteryInput,
    ) -> Result<LotteryPayload> {
        let request = get_request(context);
        let actor = request.require(OPERATOR)?;
        build_payload(
            transact!(request, |transaction| lottery::create(transaction, request.shop(), actor, &input).await)
        )
    }

    /// Replaces a lottery that is `EDITING`, `WITHDRAWN` or `REFUSED`, and leaves it `EDITING`. For operators.
    async fn lottery_update(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The lottery's id.")] id: LotteryId,
        #[graphql(desc = "The whole lottery.")] input: LotteryInput,
    ) -> Result<LotteryPayload> {
        let request = get_request(context);
        let actor = request.require(OPERATOR)?;
        build_payload(
            transact!(request, |transaction| lottery::update(transaction, request.shop(), actor, id, &input).await)
        )
    }

    /// Changes a lottery's status, or returns `WRONG_STATUS`. For operators.
    async fn lottery_transition(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The lottery's id.")] id: LotteryId,
        #[graphql(desc = "The transition.")] action: LotteryAction,
        #[graphql(desc = "1 to 500 characters, for the audit trail. `REFUSE` needs one.")] reason: Option<String>,
    ) -> Result<LotteryPayload> {
        let request = get_request(context);
        let actor = request.require(OPERATOR)?;
        build_payload(transact!(request, |transaction| {
            lottery::transition(transaction, request.shop(), actor, id, action, reason.as_deref()).await
        }))
    }

    /// Restricts a lottery to the shoppers for whom an audience tree selects it. Others get `NOT_ELIGIBLE`. For
    /// operators.
    async fn lottery_bind(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The lottery's id.")] id: LotteryId,
        #[graphql(desc = "A tree that has a leaf for this lottery. Null removes the restriction.")]
        audience_tree_id: Option<TreeId>,
    ) -> Result<LotteryPayload> {
        let request = get_request(context);
        let actor = request.require(OPERATOR)?;
        build_payload(transact!(request, |transaction| {
            lottery::bind(transaction, request.shop(), actor, id, audience_tree_id).await
        }))
    }
}

/// How shoppers earn draws in a lottery. Public.
#[derive(SimpleObject)]
struct Earning {
    /// Whether each order that is confirmed while the lottery runs earns one draw. An order at 0.00 earns none.
    by_orders: bool,
    /// If set, only orders in this activity earn draws.
    activity_id: Option<ActivityId>,
    /// How long the award of an earned draw is held.
    hold_seconds: i32,
}

#[ComplexObject]
impl Lottery {
    /// The current status.
    async fn status(&self, context: &Context<'_>) -> LotteryStatus {
        self.status_at(get_request(context).now_among(&[self.starts_at, self.ends_at]))
    }

    /// Its prizes and odds.
    async fn strategy(&self, context: &Context<'_>) -> Result<Strategy> {
        get_request(context).load_required(self.strategy_id).await
    }

    /// How many draws are left for all shoppers together. A refunded draw is available again.
    async fn remaining_draws(&self) -> i32 {
        self.count_remaining_draws()
    }

    /// Null if draws cannot be earned.
    async fn earning(&self) -> Option<Earning> {
        let (by_orders, activity_id) = (self.earned_by_orders, self.earning_activity_id);
        self.hold_seconds.map(|hold_seconds| Earning { by_orders, activity_id, hold_seconds })
    }

    /// The number of free and earned draws that a shopper has left. For shoppers and the service.
    async fn shopper_draws_left(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Only for the service role, which must name the shopper.")] shopper_id: Option<ShopperId>,
    ) -> Nullable<i32> {
        let request = get_request(context);
        nullable(async {
            let shopper_id = request.shopper(shopper_id, "shopperId")?;
            let key = AccountKey { strategy_id: self.strategy_id, lottery_id: self.id, shopper_id };
            Ok(Some(request.load::<Account>(key).await?.unwrap_or_default().count_draws_left(self)))
        })
        .await
    }

    /// The 32-byte seed of all draws, in hex. Null for every role until `finished` is true.
    async fn seed(&self) -> Option<String> {
        self.published_seed().map(Seed::to_hex)
    }

    /// The odds that `seedHash` commits to. Null before approval.
    async fn odds(&self, context: &Context<'_>) -> Nullable<Arc<Odds>> {
        nullable(get_request(context).load(self.id)).await
    }

    /// The anonymous record of each draw, ordered by number. Empty for every role until `finished` is true.
    async fn records(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The page size: 20 by default, 100 at most.")] first: Option<i32>,
        #[graphql(desc = "The `endCursor` of the previous page.")] after: Option<String>,
    ) -> Result<Connection<DrawRecord>> {
        let page = Page::new(first, after)?;
        let records: Option<Vec<DrawRecord>> = get_request(context).load((self.id, page.clone())).await?;
        connection(&page, records.unwrap_or_default(), |record| record.number)
    }

    /// The stock changes and exclusions that explain each record's `prizesOut`, oldest first. Empty to everybody until
    /// it has `finished`.
    async fn prize_changes(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The page size: 20 by default, 100 at most.")] first: Option<i32>,
        #[graphql(desc = "The `endCursor` of the previous page.")] after: Option<String>,
    ) -> Result<Connection<PrizeChange>> {
        let page = Page::new(first, after)?;
        let changes: Option<Vec<PrizeChange>> = get_request(context).load((self.id, page.clone())).await?;
        connection(&page, changes.unwrap_or_default(), |change| change.id)
    }
}

impl Load for Lottery {
    type Key = LotteryId;

    const SHARING: Sharing = Sharing::Batch;

    async fn load(app: &App, ids: &[LotteryId]) -> Result<HashMap<LotteryId, Self>> {
        Ok(by_key(lottery::by_ids(app.reads(), ids).await?, |lottery| lottery.id))
    }
}

impl Load for Arc<Odds> {
    type Key = LotteryId;

    async fn load(app: &App, ids: &[LotteryId]) -> Result<HashMap<LotteryId, Self>> {
        Ok(proof::odds_of(app.reads(), ids).await?.into_iter().map(|(id, odds)| (id, Arc::new(odds))).collect())
    }
}

impl Load for Vec<DrawRecord> {
    type Key = (LotteryId, Page<i32>);

    async fn load(app: &App, keys: &[Self::Key]) -> Result<HashMap<Self::Key, Self>> {
        lists(keys, |ids, page| draw::list_records(app.reads(), ids, page)).await
    }
}

impl Load for Vec<PrizeChange> {
    type Key = (LotteryId, Page<i64>);

    async fn load(app: &App, keys: &[Self::Key]) -> Result<HashMap<Self::Key, Self>> {
        lists(keys, |ids, page| strategy::list_changes(app.reads(), ids, page)).await
    }
}

impl Load for Account {
    type Key = AccountKey;

    const SHARING: Sharing = Sharing::Batch;

    async fn load(app: &App, keys: &[AccountKey]) -> Result<HashMap<AccountKey, Self>> {
        Ok(draw::load_accounts(app.reads(), keys).await?.into_iter().collect())
    }

    fn is_shareable(key: &AccountKey) -> bool {
        is_valid_id(&key.shopper_id.0)
    }
}
