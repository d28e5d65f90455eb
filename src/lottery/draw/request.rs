//! The requests that a draw batch executes, and their responses.

use std::sync::Arc;

use super::account::AccountKey;
use super::types::{Address, Draw, DrawId, NO_LOTTERY};
use crate::lottery::LotteryId;
use crate::lottery::strategy::StrategyId;
use crate::platform::caller::{Attributes, ShopperId};
use crate::platform::clock::Time;
use crate::platform::error::{Error, Problems, Result};
use crate::platform::text;

pub(super) enum Request {
    Draw {
        account: AccountKey,
        idempotency_key: String,
        attributes: Option<Arc<Attributes>>,
    },
    /// With an `owner`, the award of any other shopper is not found.
    UpdateAward {
        id: DrawId,
        update: AwardUpdate,
        owner: Option<ShopperId>,
    },
    /// Releases the award, or requests its delivery again, if its `due_at` has passed.
    ProcessDueAward(DrawId),
    Grant {
        account: AccountKey,
        source: String,
        count: i32,
    },
    Revoke {
        account: AccountKey,
        source: String,
        refunded_at: Time,
    },
}

impl Request {
    /// Returns the strategy whose row the request locks, and the lottery unless it needs none.
    pub fn get_locked_ids(&self) -> (StrategyId, Option<LotteryId>) {
        match self {
            Self::Draw { account, .. } | Self::Grant { account, .. } | Self::Revoke { account, .. } => {
                (account.strategy_id, Some(account.lottery_id).filter(|&id| id != NO_LOTTERY))
            }
            Self::UpdateAward { id, .. } | Self::ProcessDueAward(id) => (id.strategy_id, None),
        }
    }
}

/// A row that requests can wait for. Each has its own queue in the batcher.
#[derive(Clone, Copy)]
pub(super) enum LockKey {
    Strategy(StrategyId),
    Lottery(LotteryId),
}

impl LockKey {
    /// Ids are never negative, so the sign tells the two tables apart.
    pub fn to_queue_key(self) -> i64 {
        match self {
            Self::Strategy(id) => id.0,
            Self::Lottery(id) => -id.0,
        }
    }

    pub fn from_queue_key(key: i64) -> Self {
        if key < 0 { Self::Lottery(LotteryId(-key)) } else { Self::Strategy(StrategyId(key)) }
    }
}

pub(super) enum Response {
    Draw(Draw),
    DrawsLeft(i32),
    Done,
}

impl Response {
    pub fn into_draw(self) -> Result<Draw> {
        match self {
            Self::Draw(draw) => Ok(draw),
            _ => Err(Error::internal("expected Response::Draw from the draw batch")),
        }
    }

    pub fn into_draws_left(self) -> Result<i32> {
        match self {
            Self::DrawsLeft(count) => Ok(count),
            _ => Err(Error::internal("expected Response::DrawsLeft from the draw batch")),
        }
    }
}

/// A caller's request for one draw.
pub struct DrawAttempt {
    pub shopper_id: ShopperId,
    pub idempotency_key: String,
    pub attributes: Option<Arc<Attributes>>,
}

/// A change that the winner or the host makes to an award.
pub enum AwardUpdate {
    SetAddress(Box<Address>),
    Acknowledge { reference: Option<String> },
}

impl AwardUpdate {
    pub(super) fn validate(&self) -> Result<()> {
        let mut errors = Problems::default();
        match self {
            Self::SetAddress(address) => {
                errors.check("address.name", validate_nonblank("A name", &address.name, 100));
                let phone = address.phone.as_deref().unwrap_or_default();
                errors.check("address.phone", text::check("A phone number", phone, 0..=50));
                errors.check("address.lines", validate_nonblank("An address", &address.lines, 500));
            }
            Self::Acknowledge { reference } => {
                let reference = reference.as_deref().unwrap_or_default();
                errors.check("reference", text::check("A reference", reference, 0..=255));
            }
        }
        errors.finish()
    }
}

/// Validates a `value` that is stored untrimmed but must contain more than whitespace.
fn validate_nonblank(label: &str, value: &str, max_length: usize) -> Result<(), String> {
    text::trimmed(label, value, 1..=max_length).and_then(|_| text::check(label, value, 1..=max_length))
}
