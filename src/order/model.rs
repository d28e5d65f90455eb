//! An order, as a row and as a GraphQL object.

use std::fmt;

use async_graphql::{Enum, SimpleObject};
use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use sqlx::types::Json;

use super::history_entry::OrderHistoryEntry;
use crate::platform::caller::ShopperId;
use crate::platform::clock::Time;
use crate::platform::database::literal::Literal;
use crate::platform::id;
use crate::platform::money::Money;
use crate::promotion::{GoodId, LotId};

/// Written `lot-number`, so that the id alone identifies the lock and the shard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRow)]
pub struct OrderId {
    pub lot_id: LotId,
    pub number: i32,
}

impl fmt::Display for OrderId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}-{}", self.lot_id, self.number)
    }
}

impl From<String> for OrderId {
    fn from(text: String) -> Self {
        let (lot, number) = id::numbered(&text);
        Self { lot_id: LotId(id::serial(lot)), number }
    }
}

crate::graphql_id!(OrderId);

/// Units of one promotion good for one shopper. That shopper, the good's seller, operators and the service can
/// read it.
#[derive(Clone, Debug, PartialEq, FromRow, SimpleObject)]
#[graphql(complex)]
pub struct Order {
    /// The order's id.
    #[sqlx(flatten)]
    pub id: OrderId,
    /// The order's status. A partly refunded order is still `CONFIRMED`.
    pub status: OrderStatus,
    /// The `sub` of the shopper's token.
    pub shopper_id: ShopperId,
    #[graphql(skip)]
    pub good_id: GoodId,
    /// The number of units ordered.
    pub quantity: i32,
    /// How many of those units have been refunded.
    pub refunded_quantity: i32,
    /// The price of one unit when the order was placed.
    pub unit_price: Money,
    /// When it was placed.
    pub created_at: Time,
    #[graphql(skip)]
    pub expires_at: Time,
    /// When it was paid for; null until then. Also null if version 0.1.0 confirmed it, and its event was deleted before
    /// the upgrade.
    pub confirmed_at: Option<Time>,
    /// When its hold was cancelled or expired.
    #[graphql(skip)]
    pub released_at: Option<Time>,
    /// The `paymentReference` that confirmed it. Null for a seller.
    pub payment_reference: Option<String>,
    /// Absent for a hold that the waitlist made.
    #[graphql(skip)]
    pub idempotency_key: Option<String>,
    /// The refunded units that returned to the good and to the shopper's allowance.
    #[graphql(skip)]
    pub restocked_quantity: i32,
    /// A late payment was rejected with `ORDER_EXPIRED`, so no other may succeed.
    #[graphql(skip)]
    pub payment_refused: bool,
    #[graphql(skip)]
    pub is_cancelled_by_service: bool,
    /// Its good's `sync_number` when it was confirmed.
    #[graphql(skip)]
    pub sync_number: Option<i32>,
    #[graphql(skip)]
    pub payment_log: Option<Json<Box<PaymentLog>>>,
}

impl Order {
    /// The clock ends a hold, not the batch that notices it.
    pub fn is_overdue(&self, now: Time) -> bool {
        self.status == OrderStatus::Reserved && now >= self.expires_at
    }

    /// Returns the price of the units that are paid for and not refunded.
    pub fn get_revenue(&self) -> Money {
        let is_paid = self.status == OrderStatus::Confirmed;
        self.unit_price.times(if is_paid { self.quantity - self.refunded_quantity } else { 0 })
    }

    pub(super) fn get_payment_log_mut(&mut self) -> &mut PaymentLog {
        self.payment_log.get_or_insert_default()
    }
}

/// What makes partial refunds and rejected payments idempotent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PaymentLog {
    pub refunds: Vec<Refund>,
    pub rejected_references: Vec<String>,
    /// The refunds and rejected payments, with their times.
    #[serde(default)]
    pub history: Vec<OrderHistoryEntry>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refund {
    pub idempotency_key: Option<String>,
    /// Absent to refund every unit that is left.
    pub quantity: Option<i32>,
    pub restock: bool,
}

/// The status of an order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Enum, Serialize, Deserialize, sqlx::Type)]
#[serde(rename_all = "UPPERCASE")]
#[sqlx(type_name = "order_status", rename_all = "lowercase")]
pub enum OrderStatus {
    /// Its units are held until `expiresAt`.
    Reserved,
    /// Paid for.
    Confirmed,
    /// Cancelled before payment.
    Cancelled,
    /// Not paid for in time.
    Expired,
    /// Paid for, and wholly refunded.
    Refunded,
}

impl OrderStatus {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Reserved => "reserved",
            Self::Confirmed => "confirmed",
            Self::Cancelled => "cancelled",
            Self::Expired => "expired",
            Self::Refunded => "refunded",
        }
    }
}

impl Literal for OrderStatus {
    const TYPE_NAME: &'static str = "order_status";

    fn write_element(&self, sql: &mut String) {
        sql.push_str(self.as_str());
    }
}
