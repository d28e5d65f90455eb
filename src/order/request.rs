//! What a batch is asked to do, and what it responds.

use std::sync::Arc;

use super::model::{Order, OrderId, Refund};
use super::rejection::Rejection;
use crate::platform::caller::{Attributes, Caller, ShopperId};
use crate::promotion::lot::GoodKey;
use crate::promotion::{GoodId, LotId};

/// A shopper's request for holds: all its lines, or none.
#[derive(Clone, Debug)]
pub struct Purchase {
    pub shopper_id: ShopperId,
    pub attributes: Option<Arc<Attributes>>,
    pub idempotency_key: String,
    pub lines: Vec<OrderLine>,
}

#[derive(Clone, Copy, Debug)]
pub struct OrderLine {
    pub good: GoodKey,
    pub quantity: i32,
}

#[derive(Clone, Debug)]
pub enum OrderTransition {
    Confirm { payment_reference: Option<String> },
    Cancel,
    Refund(Refund),
}

#[derive(Clone, Debug)]
pub enum Action {
    Place(Purchase),
    /// Applies to all the orders or to none. With an `owner`, anybody else's order is not found; without one, the
    /// caller is the service or the `operator`.
    Transition {
        ids: Vec<OrderId>,
        transition: OrderTransition,
        owner: Option<ShopperId>,
        operator: Option<Box<Caller>>,
    },
    JoinWaitlist(GoodKey, ShopperId, Option<Arc<Attributes>>),
    LeaveWaitlist(GoodKey, ShopperId),
    SetPaused {
        good: GoodKey,
        is_paused: bool,
        actor: Box<Caller>,
    },
    /// Expires the lot's oldest overdue holds, and allocates free units to its waitlists.
    Sweep(LotId),
}

pub struct Request {
    /// Shared, so that the service can submit it again.
    pub action: Arc<Action>,
    /// The goods whose SKU's stock has been allocated again since this request was first submitted.
    pub reallocated_goods: Vec<GoodId>,
}

impl Action {
    pub fn list_lots(&self) -> impl Iterator<Item = LotId> {
        let (lines, ids, single): (&[OrderLine], &[OrderId], _) = match self {
            Self::Place(purchase) => (&purchase.lines, &[], None),
            Self::Transition { ids, .. } => (&[], ids, None),
            Self::JoinWaitlist(good, ..) | Self::LeaveWaitlist(good, _) | Self::SetPaused { good, .. } => {
                (&[], &[], Some(good.lot_id))
            }
            Self::Sweep(lot_id) => (&[], &[], Some(*lot_id)),
        };
        lines.iter().map(|line| line.good.lot_id).chain(ids.iter().map(|id| id.lot_id)).chain(single)
    }
}

/// The rejection of each line that failed, with the line's index.
pub type LineRejections = Vec<(usize, Rejection)>;

#[derive(Debug, PartialEq)]
pub enum Response {
    Orders(Vec<Order>),
    /// The position of a shopper who has just joined; `None` for one who was on the waitlist already.
    Position(Option<i32>),
    Done,
    Rejected(LineRejections),
}

impl Response {
    pub fn from_result(result: Result<Self, Rejection>) -> Self {
        result.unwrap_or_else(|rejection| Self::Rejected(vec![(0, rejection)]))
    }

    /// Whether it must still hold after a failover. The host refunds a payment that is rejected.
    pub fn requires_durable_commit(&self) -> bool {
        match self {
            Self::Rejected(rejections) => rejections
                .iter()
                .any(|(_, rejection)| matches!(rejection, Rejection::PaymentTooLate | Rejection::AlreadyPaid)),
            _ => true,
        }
    }
}
