//! The draw and its award, as database row and as GraphQL object.

use std::fmt;
use std::sync::Arc;

use async_graphql::{Enum, InputObject, SimpleObject};
use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use sqlx::types::Json;

use super::account::AccountKey;
use crate::lottery::LotteryId;
use crate::lottery::odds::PrizesOut;
use crate::lottery::strategy::{Prize, PrizeId, StrategyId};
use crate::platform::caller::ShopperId;
use crate::platform::clock::Time;
use crate::platform::database::literal::{Columns, Literal};
use crate::platform::id;

/// The `lottery_id` of a direct draw, which uses a strategy without a lottery.
pub(super) const NO_LOTTERY: LotteryId = LotteryId(0);

/// Formatted as `strategy-lottery-number`, so that the id alone determines the row to lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRow)]
pub struct DrawId {
    pub strategy_id: StrategyId,
    pub(super) lottery_id: LotteryId,
    pub number: i32,
}

impl DrawId {
    /// `None` for a direct draw.
    pub fn lottery_id(self) -> Option<LotteryId> {
        (self.lottery_id != NO_LOTTERY).then_some(self.lottery_id)
    }

    /// Starts the columns of `rows` with those of each row's draw id.
    pub(super) fn to_columns<Row>(rows: &[Row], get_id: impl Fn(&Row) -> Self) -> Columns<'_, Row> {
        Columns::new(rows)
            .with("strategy_id", |row| get_id(row).strategy_id.0)
            .with("lottery_id", |row| get_id(row).lottery_id.0)
            .with("number", |row| get_id(row).number)
    }
}

impl fmt::Display for DrawId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}-{}-{}", self.strategy_id, self.lottery_id, self.number)
    }
}

impl From<String> for DrawId {
    fn from(text: String) -> Self {
        let (prefix, number) = id::numbered(&text);
        let (strategy, lottery) = prefix.split_once('-').unwrap_or_default();
        let lottery_id = LotteryId(id::serial(lottery));
        let number = if lottery_id == NO_LOTTERY && lottery != "0" { 0 } else { number };
        Self { strategy_id: StrategyId(id::serial(strategy)), lottery_id, number }
    }
}

crate::graphql_id!(DrawId);

/// One attempt to win a prize. For its shopper, operators and the service.
#[derive(Clone, FromRow, SimpleObject)]
#[graphql(complex)]
pub struct Draw {
    /// Its id, which is also its award's.
    #[sqlx(flatten)]
    pub id: DrawId,
    /// The `sub` of the shopper's token.
    pub shopper_id: ShopperId,
    /// When it was made.
    pub created_at: Time,
    /// Whether it was earned by an order or a grant.
    pub earned: bool,
    /// Whether a refund or `drawsRevoke` revoked it, which returned it to the lottery's `totalDraws`.
    pub refunded: bool,
    #[graphql(skip)]
    pub(super) idempotency_key: String,
    #[graphql(skip)]
    pub(super) prizes_out: PrizesOut,
    #[graphql(skip)]
    pub(super) prize_number: Option<i32>,
    #[graphql(skip)]
    pub award_status: Option<AwardStatus>,
    /// The number of the redeem code that the award was given.
    #[graphql(skip)]
    pub code_number: Option<i32>,
    /// The number of `award.requested` events emitted for the award.
    #[graphql(skip)]
    #[sqlx(rename = "requests")]
    pub delivery_attempts: i32,
    /// When a held award is released, or the delivery of a pending one is requested again.
    #[graphql(skip)]
    pub due_at: Option<Time>,
    #[graphql(skip)]
    pub address: Option<Json<Box<Address>>>,
    #[graphql(skip)]
    pub reference: Option<String>,
    /// Set only in the response to the request that made the draw, or to a retry. It proves that the caller is the
    /// winner or the service acting for them, and saves a query for the prize.
    #[graphql(skip)]
    #[sqlx(skip)]
    pub response_prize: Option<Arc<Prize>>,
}

impl Draw {
    pub fn prize_id(&self) -> Option<PrizeId> {
        self.prize_number.map(|number| PrizeId { strategy_id: self.id.strategy_id, number })
    }

    pub(super) fn account_key(&self) -> AccountKey {
        let DrawId { strategy_id, lottery_id, .. } = self.id;
        AccountKey { strategy_id, lottery_id, shopper_id: self.shopper_id.clone() }
    }
}

/// The status of an award.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum, sqlx::Type)]
#[sqlx(type_name = "award_status", rename_all = "lowercase")]
pub enum AwardStatus {
    /// Won with an earned draw, and withheld until `heldUntil` and while its winner is flagged.
    Held,
    /// Waiting for the winner's address, or for the host to deliver and acknowledge it.
    Pending,
    /// Delivered to the winner.
    Delivered,
    /// Its draw was refunded while it was held, and the prize returned to stock.
    Revoked,
}

impl Literal for AwardStatus {
    const TYPE_NAME: &'static str = "award_status";

    fn write_element(&self, sql: &mut String) {
        sql.push_str(match self {
            Self::Held => "held",
            Self::Pending => "pending",
            Self::Delivered => "delivered",
            Self::Revoked => "revoked",
        });
    }
}

/// The shipping address of a physical prize. For its winner, operators and the service.
#[derive(Clone, PartialEq, Serialize, Deserialize, SimpleObject, InputObject)]
#[graphql(name = "ShippingAddress", input_name = "ShippingAddressInput")]
pub struct Address {
    /// The recipient; 1 to 100 characters.
    pub(super) name: String,
    /// For the courier; up to 50 characters.
    pub(super) phone: Option<String>,
    /// The postal address, as on a label; 1 to 500 characters.
    pub(super) lines: String,
}
