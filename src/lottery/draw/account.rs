//! A shopper's draws in one lottery: first the free draws, then one earned draw per unit granted. No I/O.

use std::fmt::Display;

use serde::Deserialize;
use sqlx::FromRow;

use crate::lottery::strategy::StrategyId;
use crate::lottery::{Lottery, LotteryId};
use crate::platform::caller::ShopperId;
use crate::platform::clock::Time;
use crate::platform::database::literal::Columns;

#[derive(Clone, Debug, PartialEq, Eq, Hash, FromRow)]
pub struct AccountKey {
    pub strategy_id: StrategyId,
    pub lottery_id: LotteryId,
    pub shopper_id: ShopperId,
}

impl AccountKey {
    /// Starts the columns of `rows` with those of each row's account key.
    pub(super) fn to_columns<'a, Row>(rows: &'a [Row], get_key: impl Fn(&'a Row) -> &'a Self) -> Columns<'a, Row> {
        Columns::new(rows)
            .with("strategy_id", |row| get_key(row).strategy_id.0)
            .with("lottery_id", |row| get_key(row).lottery_id.0)
            .with("shopper_id", |row| &get_key(row).shopper_id.0)
    }
}

#[derive(Clone, Default)]
pub struct Account {
    /// Includes refunded draws, so that a refund and a new order do not buy a second try for the price of one.
    pub(super) draw_count: i64,
    /// Oldest first.
    pub(super) grants: Vec<Grant>,
}

impl Account {
    pub fn count_draws_left(&self, lottery: &Lottery) -> i32 {
        let granted_count: i64 = self.list_active_grants().map(|grant| i64::from(grant.count)).sum();
        (i64::from(lottery.draws_per_shopper) + granted_count - self.draw_count).clamp(0, i32::MAX.into()) as i32
    }

    /// Yields the grant that pays for each earned draw, in draw order. Earned draws beyond its end are unpaid.
    pub(super) fn list_paying_grants(&self) -> impl Iterator<Item = &Grant> {
        self.list_active_grants().flat_map(|grant| (0..grant.count).map(move |_| grant))
    }

    pub(super) fn find_grant(&mut self, source: &str) -> Option<&mut Grant> {
        self.grants.iter_mut().find(|grant| grant.source == source)
    }

    fn list_active_grants(&self) -> impl Iterator<Item = &Grant> {
        self.grants.iter().filter(|grant| !grant.revoked)
    }
}

/// The right to `count` earned draws.
#[derive(Clone, Deserialize)]
pub(super) struct Grant {
    /// Unique in the account; see [`GrantSource`].
    pub source: String,
    pub granted_at: Time,
    pub count: i32,
    pub revoked: bool,
}

/// The origin of a grant, which is stored as the prefix of [`Grant::source`].
#[derive(Clone, Copy)]
pub(super) enum GrantSource {
    Order,
    Service,
}

impl GrantSource {
    /// `id` is the order's id, or the service's idempotency key.
    pub fn format_source(self, id: impl Display) -> String {
        format!("{}{id}", self.get_prefix())
    }

    /// The inverse of `format_source`; `None` if `source` has the other origin.
    pub fn parse_source(self, source: &str) -> Option<&str> {
        source.strip_prefix(self.get_prefix())
    }

    fn get_prefix(self) -> &'static str {
        match self {
            Self::Order => "order:",
            Self::Service => "key:",
        }
    }
}
