//! Creates and edits lotteries.

use async_graphql::InputObject;
use chrono::{Datelike, SubsecRound};
use serde_json::json;
use sqlx::PgConnection;
use sqlx::postgres::PgArguments;
use sqlx::query::QueryAs;

use super::audience::{self, TreeId};
use super::strategy::{self, StrategyId, StrategyInput};
use super::{Lottery, LotteryId, checked_name};
use crate::activity::{self, ActivityId};
use crate::event::audit;
use crate::platform::caller::Caller;
use crate::platform::clock::Time;
use crate::platform::error::{Code, Error, Problems, Result, not_found};
use crate::platform::shop::Shop;

const MAX_HOLD_SECONDS: i32 = 366 * 86_400;

/// A complete lottery definition.
#[derive(InputObject)]
pub struct LotteryInput {
    /// 1 to 100 characters.
    name: String,
    /// An existing strategy, whose stock is shared with its other lotteries. Set either this or `strategy`.
    strategy_id: Option<StrategyId>,
    /// A new strategy, created in the same transaction as the lottery.
    strategy: Option<StrategyInput>,
    /// When it starts accepting draws. May be in the past.
    starts_at: Time,
    /// In the future, and after `startsAt`.
    ends_at: Time,
    /// The total number of draws for all shoppers; at least 1.
    total_draws: i32,
    /// The number of free draws per shopper. 0 requires `earning`.
    #[graphql(default = 1)]
    draws_per_shopper: i32,
    /// Lets shoppers earn draws on top of `drawsPerShopper`.
    earning: Option<EarningInput>,
}

/// How draws are earned. The service can always grant them with `drawsGrant`.
#[derive(InputObject)]
struct EarningInput {
    /// Whether each order that is confirmed while the lottery runs earns one draw. An order at 0.00 earns none.
    #[graphql(default = true)]
    by_orders: bool,
    /// Only orders in this activity earn draws.
    activity_id: Option<ActivityId>,
    /// How long the award of an earned draw is held: the shop's refund period. 7 days by default, 366 at most.
    #[graphql(default = 604_800)]
    hold_seconds: i32,
}

type Statement<'a> = QueryAs<'a, sqlx::Postgres, Lottery, PgArguments>;

impl LotteryInput {
    fn problems(&self, now: Time) -> Problems {
        let mut problems = Problems::default();
        problems.check("input.name", checked_name(&self.name));
        let mut refuse = |field: &str, message: &str| problems.add(Code::Invalid, format!("input.{field}"), message);
        for (field, time) in [("startsAt", self.starts_at), ("endsAt", self.ends_at)] {
            if !(1..=9_999).contains(&time.year()) {
                refuse(field, "A year goes from 1 to 9999.");
            }
        }
        if self.ends_at.trunc_subsecs(6) <= self.starts_at.max(now) {
            refuse("endsAt", "A lottery must end in the future, and after it starts.");
        }
        if self.total_draws < 1 {
            refuse("totalDraws", "A lottery needs at least one draw.");
        }
        if self.draws_per_shopper < i32::from(self.earning.is_none()) {
            refuse("drawsPerShopper", "Give each shopper at least one draw, or 0 together with `earning`.");
        }
        if let Some(earning) = &self.earning {
            if !(1..=MAX_HOLD_SECONDS).contains(&earning.hold_seconds) {
                refuse("earning.holdSeconds", "An award is held for 1 second to 366 days.");
            }
            if earning.activity_id.is_some() && !earning.by_orders {
                refuse("earning.activityId", "An activity only matters together with `byOrders`.");
            }
        }
        problems
    }

    /// Checks everything, and gives the strategy: created, if it is new.
    async fn prepare(&self, connection: &mut PgConnection, shop: &Shop, actor: &Caller) -> Result<StrategyId> {
        let mut problems = self.problems(shop.now());
        if let Some(id) = self.earning.as_ref().and_then(|earning| earning.activity_id)
            && activity::list_by_ids(&mut *connection, &[id]).await?.is_empty()
        {
            problems.add(Code::NotFound, "input.earning.activityId", "There is no such activity.");
        }
        let strategy = match (self.strategy_id, &self.strategy) {
            (Some(id), None) => (strategy::by_ids(&mut *connection, &[id]).await?.pop())
                .ok_or_else(|| not_found("input.strategyId", "strategy")),
            (None, Some(new)) => strategy::create(connection, shop, actor, new, "input.strategy").await,
            _ => Err(Code::Invalid.at("input.strategyId", "Give either `strategyId` or `strategy`.").into()),
        };
        match strategy {
            Err(Error::Refused(more)) => Err(Error::Refused([problems.0, more].concat())),
            strategy => problems.finish().and(strategy).map(|strategy| strategy.id),
        }
    }

    /// Binds `$1` to `$9`.
    fn statement(&self, sql: &'static str, strategy_id: StrategyId) -> Statement<'_> {
        let earning = self.earning.as_ref();
        sqlx::query_as(sql)
            .bind(strategy_id)
            .bind(self.name.trim())
            .bind(self.starts_at.trunc_subsecs(6))
            .bind(self.ends_at.trunc_subsecs(6))
            .bind(self.total_draws)
            .bind(self.draws_per_shopper)
            .bind(earning.map(|earning| earning.hold_seconds))
            .bind(earning.is_some_and(|earning| earning.by_orders))
            .bind(earning.and_then(|earning| earning.activity_id))
    }
}

pub async fn create(
    connection: &mut PgConnection,
    shop: &Shop,
    actor: &Caller,
    input: &LotteryInput,
) -> Result<Lottery> {
    let strategy_id = input.prepare(connection, shop, actor).await?;
    let insert = "INSERT INTO lotteries (
            strategy_id, name, starts_at, ends_at, total_draws, draws_per_shopper,
            hold_seconds, earned_by_orders, earning_activity_id)
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) RETURNING *";
    let lottery = input.statement(insert, strategy_id).fetch_one(&mut *connection).await?;
    record_terms(connection, shop, actor, "lottery.created", lottery).await
}

pub async fn update(
    connection: &mut PgConnection,
    shop: &Shop,
    actor: &Caller,
    id: LotteryId,
    input: &LotteryInput,
) -> Result<Lottery> {
    let status = super::lock(connection, id).await?.status_at(shop.now());
    if !status.is_editable() {
        return Err(status.refuse("Only one that is EDITING, WITHDRAWN or REFUSED can be edited."));
    }
    let strategy_id = input.prepare(connection, shop, actor).await?;
    let update = "UPDATE lotteries
        SET strategy_id = $1, name = $2, starts_at = $3, ends_at = $4, total_draws = $5, draws_per_shopper = $6,
            hold_seconds = $7, earned_by_orders = $8, earning_activity_id = $9,
            status = 'editing', refusal_reason = NULL
        WHERE id = $10 RETURNING *";
    let lottery = input.statement(update, strategy_id).bind(id).fetch_one(&mut *connection).await?;
    record_terms(connection, shop, actor, "lottery.updated", lottery).await
}

async fn record_terms(
    connection: &mut PgConnection,
    shop: &Shop,
    actor: &Caller,
    action: &str,
    lottery: Lottery,
) -> Result<Lottery> {
    let terms = json!({
        "name": lottery.name,
        "strategyId": lottery.strategy_id,
        "startsAt": lottery.starts_at,
        "endsAt": lottery.ends_at,
        "totalDraws": lottery.total_draws,
        "drawsPerShopper": lottery.draws_per_shopper,
        "earnedByOrders": lottery.earned_by_orders,
        "holdSeconds": lottery.hold_seconds,
    });
    audit::record(connection, actor, shop.now(), action, &[lottery.id], terms).await?;
    Ok(lottery)
}

/// Without a tree, opens the lottery to everybody again.
pub async fn bind(
    connection: &mut PgConnection,
    shop: &Shop,
    actor: &Caller,
    id: LotteryId,
    tree_id: Option<TreeId>,
) -> Result<Lottery> {
    const FIELD: &str = "audienceTreeId";
    let lottery = super::lock(connection, id).await?;
    let now = shop.now();
    if now >= lottery.ends_at {
        return Err(lottery.status_at(now).refuse("Its audience cannot change after `endsAt`."));
    }
    if let Some(tree_id) = tree_id {
        let tree = audience::by_ids(&mut *connection, &[tree_id]).await?.pop();
        if !tree.ok_or_else(|| not_found(FIELD, "audience tree"))?.names(id) {
            return Err(Code::Invalid
                .at(FIELD, "No leaf of the tree names this lottery, so nobody could draw.")
                .into());
        }
    }
    sqlx::query("UPDATE lotteries SET audience_tree_id = $2 WHERE id = $1")
        .bind(id)
        .bind(tree_id)
        .execute(&mut *connection)
        .await?;
    audit::record(connection, actor, now, "lottery.bound", &[id], json!({ FIELD: tree_id })).await?;
    Ok(Lottery { audience_tree_id: tree_id, ..lottery })
}
