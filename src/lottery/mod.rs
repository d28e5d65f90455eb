//! Prize draws. A `strategy` has prizes and `odds`; a lottery offers it for a time, through the
//! states of `status`, to an `audience`; `draw` gives the prizes away, and `proof` shows how.
//!
//! A transaction that waits for several locks takes lotteries before strategies, each in id order. A draw batch waits
//! for at most one, before it holds any.

pub mod audience;
pub mod draw;
mod edit;
mod lifecycle;
pub mod odds;
pub mod proof;
mod status;
pub mod stock_replay;
pub mod strategy;

use async_graphql::SimpleObject;
use sqlx::{FromRow, PgConnection, PgExecutor};

use self::audience::TreeId;
pub use self::edit::{LotteryInput, bind, create, update};
pub use self::lifecycle::{process_due_lotteries, transition};
use self::proof::Seed;
pub use self::status::{LotteryAction, LotteryStatus};
use self::strategy::StrategyId;
use crate::activity::ActivityId;
use crate::platform::clock::Time;
use crate::platform::error::{Result, not_found};
use crate::platform::page::Page;
use crate::platform::text;

crate::serial_id!(LotteryId);

/// A strategy's prizes, offered to shoppers for a period. Only operators can read it before its approval.
#[derive(Clone, FromRow, SimpleObject)]
#[graphql(complex)]
pub struct Lottery {
    /// Its id.
    pub id: LotteryId,
    /// The name shown to shoppers.
    pub name: String,
    #[graphql(skip)]
    pub strategy_id: StrategyId,
    /// The last step taken; `status_at` adds the clock.
    #[graphql(skip)]
    #[sqlx(rename = "status")]
    stored_status: LotteryStatus,
    /// Why it was refused, until it is edited or submitted again.
    pub refusal_reason: Option<String>,
    /// When it starts accepting draws.
    pub starts_at: Time,
    /// When it closes permanently.
    pub ends_at: Time,
    /// The total number of draws available to all shoppers.
    pub total_draws: i32,
    /// The number of free draws per shopper, not counting earned ones.
    pub draws_per_shopper: i32,
    /// How many draws have been made, refunded ones included.
    pub draw_count: i32,
    #[graphql(skip)]
    refunded_draw_count: i32,
    #[graphql(skip)]
    pub hold_seconds: Option<i32>,
    #[graphql(skip)]
    pub earned_by_orders: bool,
    #[graphql(skip)]
    pub earning_activity_id: Option<ActivityId>,
    /// If set, only shoppers for whom this tree selects this lottery can draw.
    pub audience_tree_id: Option<TreeId>,
    #[graphql(skip)]
    #[sqlx(rename = "seed")]
    secret_seed: Option<Seed>,
    /// SHA-256, in hex, over the secret seed and `odds`. Set by approval; keep it to verify the draws later.
    pub seed_hash: Option<String>,
    /// Whether the final close after `endsAt` has committed, which publishes `seed` and `records`.
    pub finished: bool,
}

impl Lottery {
    /// A refunded draw keeps its number, but returns to `total_draws`.
    pub fn count_remaining_draws(&self) -> i32 {
        self.total_draws - (self.draw_count - self.refunded_draw_count)
    }

    pub fn was_approved(&self) -> bool {
        self.seed_hash.is_some()
    }

    /// The only way for the seed to leave this module.
    pub fn published_seed(&self) -> Option<Seed> {
        self.secret_seed.filter(|_| self.finished)
    }
}

pub async fn by_ids(executor: impl PgExecutor<'_>, ids: &[LotteryId]) -> Result<Vec<Lottery>> {
    Ok(sqlx::query_as("SELECT * FROM lotteries WHERE id = ANY($1)").bind(ids).fetch_all(executor).await?)
}

pub struct Filter {
    pub status: Option<LotteryStatus>,
    pub with_unapproved: bool,
}

/// Newest first.
pub async fn list(
    executor: impl PgExecutor<'_>,
    filter: &Filter,
    now: Time,
    page: &Page<LotteryId>,
) -> Result<Vec<Lottery>> {
    Ok(sqlx::query_as(
        "SELECT * FROM lotteries
         WHERE ($1 OR seed IS NOT NULL) AND ($4::bigint IS NULL OR id < $4)
           AND ($2::lottery_status IS NULL OR $2 = CASE
               WHEN ends_at <= $3 THEN 'closed'
               WHEN starts_at <= $3 AND status IN ('approved', 'reopened') THEN 'running'
               ELSE status END)
         ORDER BY id DESC LIMIT $5",
    )
    .bind(filter.with_unapproved)
    .bind(filter.status)
    .bind(now)
    .bind(page.after)
    .bind(page.limit())
    .fetch_all(executor)
    .await?)
}

/// Waits for the batch of draws in hand, and holds back the next.
async fn lock(connection: &mut PgConnection, id: LotteryId) -> Result<Lottery> {
    let locked = sqlx::query_as("SELECT * FROM lotteries WHERE id = $1 FOR NO KEY UPDATE").bind(id);
    locked.fetch_optional(connection).await?.ok_or_else(|| not_found("id", "lottery"))
}

fn checked_name(name: &str) -> Result<&str, String> {
    text::trimmed("A name", name, 1..=100)
}
