//! One transition in the history of an order.

use async_graphql::{Enum, SimpleObject};
use serde::{Deserialize, Serialize};

use crate::platform::clock::Time;

/// One transition of an order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, SimpleObject)]
pub struct OrderHistoryEntry {
    /// The type of the transition.
    #[graphql(name = "type")]
    pub entry_type: OrderHistoryEntryType,
    /// When it happened. Null if version 0.1.0 stored the transition and its time is unknown.
    pub at: Option<Time>,
    /// The number of units refunded for `REFUNDED`; otherwise the order's quantity.
    pub quantity: i32,
}

/// The type of an order's transition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum, Serialize, Deserialize)]
pub enum OrderHistoryEntryType {
    /// The order was placed, and its units were held.
    Reserved,
    /// The order was paid for. A late payment follows `EXPIRED`.
    Confirmed,
    /// The hold was cancelled.
    Cancelled,
    /// The hold expired.
    Expired,
    /// Some or all of the units were refunded.
    Refunded,
    /// A second payment was rejected with `ALREADY_PAID`.
    PaymentRejected,
}
