//! Strategies, their prizes, and who is excluded from them.

use std::collections::HashMap;
use std::sync::Arc;

use async_graphql::{ComplexObject, Context, Object, SimpleObject};

use crate::app::App;
use crate::graphql::connection::{Connection, connection};
use crate::graphql::context::get_request;
use crate::graphql::loader::{Load, Sharing, by_key, grouped};
use crate::graphql::roles::{HOST, OPERATOR};
use crate::graphql::{BulkPayload, Nullable, nullable, split, within_bulk_limit};
use crate::lottery::odds;
use crate::lottery::strategy::{self, Prize, PrizeExclusion, PrizeId, Stock, Strategy, StrategyId, StrategyInput};
use crate::platform::caller::ShopperId;
use crate::platform::error::{Result, UserError};
use crate::platform::money::Exact;
use crate::platform::page::Page;

#[derive(Default)]
pub struct StrategyQuery;

#[Object]
impl StrategyQuery {
    /// A strategy. For operators.
    async fn strategy(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The strategy's id.")] id: StrategyId,
    ) -> Nullable<Strategy> {
        let request = get_request(context);
        nullable(async {
            request.require(OPERATOR)?;
            request.load(id).await
        })
        .await
    }

    /// Strategies, newest first. For operators.
    async fn strategies(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The page size: 20 by default, 100 at most.")] first: Option<i32>,
        #[graphql(desc = "The `endCursor` of the previous page.")] after: Option<String>,
    ) -> Result<Connection<Strategy>> {
        let request = get_request(context);
        request.require(OPERATOR)?;
        let page = Page::new(first, after)?;
        connection(&page, strategy::list(request.reads(), &page).await?, |strategy| strategy.id)
    }

    /// The shoppers flagged by `shoppersFlag`, ordered by id. For operators and the service.
    async fn flagged_shoppers(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The page size: 20 by default, 100 at most.")] first: Option<i32>,
        #[graphql(desc = "The `endCursor` of the previous page.")] after: Option<String>,
    ) -> Result<Connection<FlaggedShopper>> {
        let request = get_request(context);
        request.require(HOST)?;
        let page = Page::new(first, after)?;
        let shoppers =
            strategy::list_flagged(request.reads(), &page).await?.into_iter().map(|id| FlaggedShopper { id });
        connection(&page, shoppers.collect(), |shopper| shopper.id.clone())
    }
}

/// A shopper who cannot order, join a waitlist or win the prizes that are excluded for `FLAGGED`, and whose held awards
/// stay held.
#[derive(SimpleObject)]
struct FlaggedShopper {
    /// The `sub` of their token.
    id: ShopperId,
}

/// The result of a change to a strategy.
#[derive(SimpleObject)]
struct StrategyPayload {
    /// The committed state; null if the request was rejected.
    strategy: Option<Strategy>,
    /// One error for each invalid field.
    user_errors: Vec<UserError>,
}

fn build_payload(outcome: Result<Strategy>) -> Result<StrategyPayload> {
    split(outcome).map(|(strategy, user_errors)| StrategyPayload { strategy, user_errors })
}

/// The result of a change to a prize.
#[derive(SimpleObject)]
struct PrizePayload {
    /// The committed state; null if the request was rejected.
    prize: Option<Prize>,
    /// Why the request was rejected.
    user_errors: Vec<UserError>,
}

#[derive(Default)]
pub struct StrategyMutation;

#[Object]
impl StrategyMutation {
    /// Creates a strategy with its prizes. For operators.
    async fn strategy_create(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The whole strategy.")] input: StrategyInput,
    ) -> Result<StrategyPayload> {
        let request = get_request(context);
        let actor = request.require(OPERATOR)?;
        build_payload(transact!(request, |transaction| {
            strategy::create(transaction, request.shop(), actor, &input, "input").await
        }))
    }

    /// Changes the prizes that have an `id`, adds those without, and retires those left out. While an
    /// approved lottery uses it, only its name, quantities, contents and codes can change. For operators.
    async fn strategy_update(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The strategy's id.")] id: StrategyId,
        #[graphql(desc = "The whole strategy, with only those codes that are new.")] input: StrategyInput,
    ) -> Result<StrategyPayload> {
        let request = get_request(context);
        let actor = request.require(OPERATOR)?;
        build_payload(transact!(request, |transaction| strategy::update(
            transaction,
            request.shop(),
            actor,
            id,
            &input
        )
        .await))
    }

    /// Excludes a prize or includes it again, from the next draw on, even while a lottery runs. For operators.
    async fn prize_exclude(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The prize's id.")] id: PrizeId,
        #[graphql(name = "for", desc = "Who can no longer win it. `NOBODY` removes the exclusion.")]
        whom: PrizeExclusion,
    ) -> Result<PrizePayload> {
        let request = get_request(context);
        let actor = request.require(OPERATOR)?;
        let outcome =
            transact!(request, |transaction| strategy::exclude(transaction, request.shop(), actor, id, whom).await);
        split(outcome).map(|(prize, user_errors)| PrizePayload { prize, user_errors })
    }

    /// Flags shoppers as risks, or clears their flags. A flagged shopper gets `NOT_ELIGIBLE` for orders and waitlists, and
    /// cannot win the prizes that are excluded for `FLAGGED`. For operators and the service.
    async fn shoppers_flag(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Up to 1,000.")] shopper_ids: Vec<ShopperId>,
        #[graphql(desc = "False clears the flags.", default = true)] flagged: bool,
    ) -> Result<BulkPayload> {
        let request = get_request(context);
        let actor = request.require(HOST)?;
        let outcome = transact!(request, |transaction| {
            within_bulk_limit("shopperIds", &shopper_ids)?;
            strategy::flag(transaction, request.shop(), actor, &shopper_ids, flagged).await
        });
        BulkPayload::new(shopper_ids.len(), outcome)
    }
}

#[ComplexObject]
impl Strategy {
    /// In the order in which they were added.
    async fn prizes(&self, context: &Context<'_>) -> Result<Vec<Arc<Prize>>> {
        Ok(get_request(context).load(self.id).await?.unwrap_or_default())
    }
}

#[ComplexObject]
impl Prize {
    /// Its probability while no prize is out, from 0 to 1.
    async fn probability(&self) -> Exact {
        odds::probability(self.millionths)
    }

    /// The number of units not yet won. For operators.
    async fn remaining(&self, context: &Context<'_>) -> Result<i32> {
        let request = get_request(context);
        request.require(OPERATOR)?;
        let stock: Arc<Stock> = request.load_required(self.id.strategy_id).await?;
        Ok(stock.remaining.get(self.id.index()).copied().unwrap_or(0))
    }

    /// The text shown to its winners. For operators; a winner reads `Award.content`.
    async fn content(&self, context: &Context<'_>) -> Nullable<&String> {
        get_request(context).require(OPERATOR).map(|_| self.content.as_ref()).transpose()
    }

    /// The total number of its redeem codes, including those already awarded. For operators.
    async fn code_count(&self, context: &Context<'_>) -> Result<i32> {
        get_request(context).require(OPERATOR).map(|_| self.code_count)
    }

    /// Who cannot win it. For operators.
    async fn excluded_for(&self, context: &Context<'_>) -> Result<PrizeExclusion> {
        get_request(context).require(OPERATOR).map(|_| self.excluded_for)
    }
}

impl Load for Strategy {
    type Key = StrategyId;

    const SHARING: Sharing = Sharing::Batch;

    async fn load(app: &App, ids: &[StrategyId]) -> Result<HashMap<StrategyId, Self>> {
        Ok(by_key(strategy::by_ids(app.reads(), ids).await?, |strategy| strategy.id))
    }
}

impl Load for Arc<Stock> {
    type Key = StrategyId;

    const SHARING: Sharing = Sharing::Batch;

    async fn load(app: &App, ids: &[StrategyId]) -> Result<HashMap<StrategyId, Self>> {
        Ok(strategy::stocks(app.reads(), ids).await?.into_iter().map(|stock| (stock.id, Arc::new(stock))).collect())
    }
}

impl Load for Vec<Arc<Prize>> {
    type Key = StrategyId;

    const SHARING: Sharing = Sharing::Batch;

    async fn load(app: &App, ids: &[StrategyId]) -> Result<HashMap<StrategyId, Self>> {
        let prizes = strategy::prizes_of(app.reads(), ids).await?.into_iter().filter(|prize| !prize.retired);
        Ok(grouped(prizes.map(|prize| (prize.id.strategy_id, Arc::new(prize)))))
    }
}

impl Load for Arc<Prize> {
    type Key = PrizeId;

    const SHARING: Sharing = Sharing::Batch;

    async fn load(app: &App, ids: &[PrizeId]) -> Result<HashMap<PrizeId, Self>> {
        Ok(strategy::prizes(app.reads(), ids).await?.into_iter().map(|prize| (prize.id, Arc::new(prize))).collect())
    }
}
