//! Why a request about units is rejected, and the error code and message of each reason.

use chrono::SecondsFormat;

use super::model::OrderStatus;
use crate::platform::clock::Time;
use crate::platform::error::Code;
use crate::promotion::GoodId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rejection {
    GoodNotFound,
    OrderNotFound,
    KeyUsedWithOtherQuantity {
        stored: i32,
        requested: i32,
    },
    KeyUsedWithOtherInput,
    /// For callers who may not read the good yet, this is `GoodNotFound`.
    NotRevealed {
        starts_at: Time,
    },
    NotStarted {
        starts_at: Time,
    },
    RaffleNotDrawn,
    Ended,
    Discontinued,
    Paused,
    /// The range is restricted until `until`, and the shopper does not meet its conditions.
    NotEligible {
        until: Time,
    },
    Flagged,
    SoldOut {
        available: i32,
        requested: i32,
    },
    LimitReached {
        limit: i32,
        held: i64,
        requested: i32,
    },
    TooManyAbandonedHolds {
        limit: u32,
    },
    NotSoldOut,
    NotCancellable(OrderStatus),
    NotRefundable(OrderStatus),
    RefundTooLarge {
        refundable: i32,
        requested: i32,
    },
    PaymentTooLate,
    AlreadyPaid,
    TooFewFreeUnits {
        free: i32,
        requested: i32,
    },
    BeyondSkuStock {
        uncommitted: i64,
        requested: i32,
    },
    /// Not final: the service allocates the stock of the good's SKU, which was due at `due_at`, and submits the request
    /// again.
    AllocationDue {
        good_id: GoodId,
        due_at: Time,
    },
}

impl Rejection {
    pub fn get_code(self) -> Code {
        match self {
            Self::GoodNotFound | Self::OrderNotFound | Self::NotRevealed { .. } => Code::NotFound,
            Self::KeyUsedWithOtherQuantity { .. } | Self::KeyUsedWithOtherInput => Code::IdempotencyConflict,
            Self::NotStarted { .. } | Self::RaffleNotDrawn => Code::NotStarted,
            Self::Ended | Self::Discontinued => Code::Ended,
            Self::Paused => Code::Paused,
            Self::NotEligible { .. } | Self::Flagged => Code::NotEligible,
            Self::SoldOut { .. } | Self::AllocationDue { .. } => Code::SoldOut,
            Self::LimitReached { .. } | Self::TooManyAbandonedHolds { .. } => Code::LimitReached,
            Self::NotSoldOut | Self::NotCancellable(_) | Self::NotRefundable(_) => Code::WrongStatus,
            Self::RefundTooLarge { .. } | Self::TooFewFreeUnits { .. } | Self::BeyondSkuStock { .. } => Code::Invalid,
            Self::PaymentTooLate => Code::OrderExpired,
            Self::AlreadyPaid => Code::AlreadyPaid,
        }
    }

    pub fn get_message(self) -> String {
        match self {
            Self::GoodNotFound | Self::NotRevealed { .. } => {
                "There is no such promotion good. Take its id from the board.".into()
            }
            Self::OrderNotFound => "There is no such order.".into(),
            Self::KeyUsedWithOtherQuantity { stored, requested } => format!(
                "This idempotencyKey was used with quantity {stored}; this request has quantity {requested}. Use a new key."
            ),
            Self::KeyUsedWithOtherInput => "This idempotencyKey was used with other input. Use a new key.".into(),
            Self::NotStarted { starts_at } => format!(
                "The range has not started. Try again at {}.",
                starts_at.to_rfc3339_opts(SecondsFormat::Secs, true)
            ),
            Self::Ended => {
                "The good's range has ended, or the good was removed. The board shows what is on sale now.".into()
            }
            Self::RaffleNotDrawn => {
                "The range is a raffle whose draw is not complete. Entrants get their holds first; try again later."
                    .into()
            }
            Self::Discontinued => "The SKU is discontinued, and no longer sold.".into(),
            Self::Paused => "An operator has paused this good, its range or its activity. Try again later.".into(),
            Self::NotEligible { until } => format!(
                "The range is restricted until {}, and the shopper's attributes do not meet its conditions.",
                until.to_rfc3339_opts(SecondsFormat::Secs, true)
            ),
            Self::Flagged => "This shopper's account is blocked from flash sales. Contact the shop.".into(),
            Self::SoldOut { available: 0, requested } => format!(
                "The quantity is {requested}, but 0 units are available. Join the waitlist to get one that is released."
            ),
            Self::AllocationDue { good_id, .. } => {
                format!("The stock of promotion good {good_id} is being allocated. Try again.")
            }
            Self::SoldOut { available, requested } => {
                format!("The quantity is {requested}, but only {available} can be ordered. Order fewer.")
            }
            Self::LimitReached { limit, held, requested } => format!(
                "The limit per shopper is {limit}, over all SKUs of the product. This shopper has {held} held or bought, \
                 and the quantity is {requested}."
            ),
            Self::TooManyAbandonedHolds { limit } => format!(
                "The limit on unpaid holds is reached: this shopper has cancelled, or let expire, {limit} holds on this \
                 product. Choose another product."
            ),
            Self::NotSoldOut => "The good is not sold out. Order it instead.".into(),
            Self::NotCancellable(status) => {
                format!(
                    "The order is {}, and only a reserved order can be cancelled. Refund a paid one.",
                    status.as_str()
                )
            }
            Self::NotRefundable(status) => format!(
                "The order is {}, and only a confirmed order can be refunded. Cancel a reserved one.",
                status.as_str()
            ),
            Self::RefundTooLarge { refundable, requested } => {
                format!("The quantity is {requested}, but the order has only {refundable} left to refund.")
            }
            Self::PaymentTooLate => "The order no longer holds its units. Refund the payment.".into(),
            Self::AlreadyPaid => "The order was paid for with another paymentReference. Refund this payment.".into(),
            Self::TooFewFreeUnits { free, requested } => {
                format!("`by` is {requested}, but only free units can be taken back, and the good has {free}.")
            }
            Self::BeyondSkuStock { uncommitted, requested } => format!(
                "`by` is {requested}, but the SKU's stock covers only {uncommitted} more. Sync a higher stock first."
            ),
        }
    }
}
