//! Strategies: prizes with odds and stock. A strategy's row holds its stock, and is the lock under
//! which any of its prizes, draws or awards change.

mod edit;
mod exclusion;
mod history;
mod input;

use std::fmt;

use async_graphql::{Enum, SimpleObject};
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, PgConnection, PgExecutor};

pub use self::edit::{create, update};
pub use self::exclusion::{exclude, flag, list_flagged};
pub use self::history::{PrizeChange, PrizeChangeKind, list_changes, record_opening};
pub use self::input::StrategyInput;
use super::odds::OddsMode;
use crate::platform::database::column;
use crate::platform::error::{Result, not_found};
use crate::platform::id;
use crate::platform::page::Page;

crate::serial_id!(StrategyId);

/// Prizes with probabilities and stock, which several lotteries can share. Public through an approved lottery.
#[derive(Clone, FromRow, SimpleObject)]
#[graphql(complex)]
pub struct Strategy {
    /// Its id.
    pub id: StrategyId,
    /// The name shown to operators.
    pub name: String,
    /// How the probability of a prize that is out of stock or excluded is reassigned.
    pub mode: OddsMode,
}

/// Written `strategy-number`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, FromRow)]
pub struct PrizeId {
    pub strategy_id: StrategyId,
    pub number: i32,
}

impl PrizeId {
    pub fn from_index(strategy_id: StrategyId, index: usize) -> Self {
        Self { strategy_id, number: index as i32 + 1 }
    }

    /// Its index in a strategy's prizes and stock.
    pub fn index(self) -> usize {
        (self.number as usize).wrapping_sub(1)
    }
}

impl fmt::Display for PrizeId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}-{}", self.strategy_id, self.number)
    }
}

impl From<String> for PrizeId {
    fn from(text: String) -> Self {
        let (strategy, number) = id::numbered(&text);
        Self { strategy_id: StrategyId(id::serial(strategy)), number }
    }
}

crate::graphql_id!(PrizeId);

/// A prize of a strategy. Public through an approved lottery, unless a field says otherwise.
#[derive(Clone, FromRow, SimpleObject)]
#[graphql(complex)]
pub struct Prize {
    /// Its id.
    #[sqlx(flatten)]
    pub id: PrizeId,
    /// The name shown to shoppers.
    pub name: String,
    /// How it is delivered.
    pub kind: PrizeKind,
    #[graphql(skip)]
    pub millionths: i32,
    /// The total number of units, including those already won.
    pub quantity: i32,
    #[graphql(skip)]
    pub content: Option<String>,
    #[graphql(skip)]
    pub code_count: i32,
    #[graphql(skip)]
    pub excluded_for: PrizeExclusion,
    /// An update left it out. It stays for its awards, with no chance.
    #[graphql(skip)]
    pub retired: bool,
}

/// How a prize is delivered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum, Serialize, sqlx::Type)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[sqlx(type_name = "prize_kind", rename_all = "snake_case")]
pub enum PrizeKind {
    /// Its `content` is shown immediately.
    Text,
    /// One of its codes is shown immediately, to the winner only.
    RedeemCode,
    /// The host issues it on `award.requested`, and then acknowledges it.
    Coupon,
    /// After the winner sets an address, the host ships it and then acknowledges it.
    Physical,
}

/// Who cannot win a prize.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum, Serialize, Deserialize, sqlx::Type)]
#[serde(rename_all = "UPPERCASE")]
#[sqlx(type_name = "prize_exclusion", rename_all = "lowercase")]
pub enum PrizeExclusion {
    /// Everybody can win it.
    Nobody,
    /// Shoppers whom `shoppersFlag` has flagged.
    Flagged,
    /// Nobody can win it.
    Everybody,
}

impl PrizeExclusion {
    pub fn applies_to(self, is_shopper_flagged: bool) -> bool {
        self == Self::Everybody || self == Self::Flagged && is_shopper_flagged
    }
}

/// A strategy's counters. The lists go by `PrizeId::index`.
#[derive(Clone, PartialEq, FromRow)]
pub struct Stock {
    pub id: StrategyId,
    pub mode: OddsMode,
    pub version: i64,
    pub direct_draws: i32,
    pub remaining: Vec<i32>,
    pub codes_given: Vec<i32>,
}

pub(super) async fn lock(connection: &mut PgConnection, id: StrategyId) -> Result<Stock> {
    let locked = sqlx::query_as("SELECT * FROM strategies WHERE id = $1 FOR NO KEY UPDATE").bind(id);
    locked.fetch_optional(connection).await?.ok_or_else(|| not_found("id", "strategy"))
}

pub async fn stocks(executor: impl PgExecutor<'_>, ids: &[StrategyId]) -> Result<Vec<Stock>> {
    Ok(sqlx::query_as("SELECT * FROM strategies WHERE id = ANY($1)").bind(ids).fetch_all(executor).await?)
}

pub async fn by_ids(executor: impl PgExecutor<'_>, ids: &[StrategyId]) -> Result<Vec<Strategy>> {
    Ok(sqlx::query_as("SELECT id, name, mode FROM strategies WHERE id = ANY($1)").bind(ids).fetch_all(executor).await?)
}

/// Newest first.
pub async fn list(executor: impl PgExecutor<'_>, page: &Page<StrategyId>) -> Result<Vec<Strategy>> {
    Ok(sqlx::query_as(
        "SELECT id, name, mode FROM strategies WHERE ($1::bigint IS NULL OR id < $1) ORDER BY id DESC LIMIT $2",
    )
    .bind(page.after)
    .bind(page.limit())
    .fetch_all(executor)
    .await?)
}

/// In index order, including the retired ones.
pub async fn prizes_of(executor: impl PgExecutor<'_>, ids: &[StrategyId]) -> Result<Vec<Prize>> {
    let read = sqlx::query_as("SELECT * FROM prizes WHERE strategy_id = ANY($1) ORDER BY strategy_id, number");
    Ok(read.bind(ids).fetch_all(executor).await?)
}

pub async fn prizes(executor: impl PgExecutor<'_>, ids: &[PrizeId]) -> Result<Vec<Prize>> {
    Ok(sqlx::query_as(
        "SELECT p.* FROM unnest($1::bigint[], $2::integer[]) requested (strategy_id, number)
         JOIN prizes p USING (strategy_id, number)",
    )
    .bind(column(ids, |id| id.strategy_id))
    .bind(column(ids, |id| id.number))
    .fetch_all(executor)
    .await?)
}

/// One code of a prize's pool.
#[derive(Clone, FromRow)]
pub struct RedeemCode {
    #[sqlx(flatten)]
    pub prize_id: PrizeId,
    pub code_number: i32,
    pub code: String,
}

pub async fn codes(executor: impl PgExecutor<'_>, requested: &[(PrizeId, i32)]) -> Result<Vec<RedeemCode>> {
    Ok(sqlx::query_as(
        "SELECT strategy_id, prize_number AS number, c.number AS code_number, code
         FROM unnest($1::bigint[], $2::integer[], $3::integer[]) requested (strategy_id, prize_number, number)
         JOIN redeem_codes c USING (strategy_id, prize_number, number)",
    )
    .bind(column(requested, |(prize_id, _)| prize_id.strategy_id))
    .bind(column(requested, |(prize_id, _)| prize_id.number))
    .bind(column(requested, |(_, number)| *number))
    .fetch_all(executor)
    .await?)
}
