//! A lottery's eight states, and the steps between them. No I/O.

use async_graphql::{Enum, InputType};

use super::Lottery;
use crate::platform::clock::Time;
use crate::platform::error::{Code, Error};

/// The status of a lottery.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum, sqlx::Type)]
#[sqlx(type_name = "lottery_status", rename_all = "lowercase")]
pub enum LotteryStatus {
    /// A draft.
    Editing,
    /// Waiting for approval.
    Submitted,
    /// Withdrawn before approval.
    Withdrawn,
    /// Approved, and waiting for `startsAt`.
    Approved,
    /// Accepting draws.
    Running,
    /// Refused; see `refusalReason`.
    Refused,
    /// Closed by an operator, or permanently at `endsAt`.
    Closed,
    /// Reopened, and waiting for `startsAt`.
    Reopened,
}

/// A state transition of a lottery.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum)]
pub enum LotteryAction {
    /// Submits a lottery that is `EDITING`, `WITHDRAWN` or `REFUSED` for approval.
    Submit,
    /// Withdraws a `SUBMITTED` lottery.
    Withdraw,
    /// Approves a `SUBMITTED` lottery, freezes its odds and publishes `seedHash`.
    Approve,
    /// Refuses a `SUBMITTED` lottery. Requires a reason.
    Refuse,
    /// Closes a lottery that is not `CLOSED`.
    Close,
    /// Reopens a `CLOSED` lottery, if it was approved and `endsAt` is in the future.
    Reopen,
}

impl LotteryStatus {
    pub(super) fn is_editable(self) -> bool {
        matches!(self, Self::Editing | Self::Withdrawn | Self::Refused)
    }

    /// `rule` says what would be allowed.
    pub(super) fn refuse(self, rule: &str) -> Error {
        Code::WrongStatus.at("id", format!("The lottery is {}. {rule}", self.to_value())).into()
    }
}

impl Lottery {
    pub fn status_at(&self, now: Time) -> LotteryStatus {
        match self.stored_status {
            _ if now >= self.ends_at => LotteryStatus::Closed,
            LotteryStatus::Approved | LotteryStatus::Reopened if now >= self.starts_at => LotteryStatus::Running,
            status => status,
        }
    }

    /// Where `action` leads, or the rule that it breaks.
    pub(super) fn status_after(&self, action: LotteryAction, now: Time) -> Result<LotteryStatus, &'static str> {
        use LotteryAction::{Approve, Close, Refuse, Reopen, Submit, Withdraw};
        use LotteryStatus::{Approved, Closed, Refused, Reopened, Submitted, Withdrawn};
        match (action, self.status_at(now)) {
            (Submit, status) if status.is_editable() => Ok(Submitted),
            (Submit, _) => Err("Only one that is EDITING, WITHDRAWN or REFUSED can be submitted."),
            (Withdraw, Submitted) => Ok(Withdrawn),
            (Approve, Submitted) => Ok(Approved),
            (Refuse, Submitted) => Ok(Refused),
            (Withdraw | Approve | Refuse, _) => Err("Only a SUBMITTED one can be withdrawn, approved or refused."),
            (Close, Closed) => Err("It cannot be closed again."),
            (Close, _) => Ok(Closed),
            // `finished` counts too, since this node's clock may be behind the one that published the seed.
            (Reopen, Closed) if self.was_approved() && now < self.ends_at && !self.finished => Ok(Reopened),
            (Reopen, _) => Err("Only a CLOSED one that was approved can be reopened, before its `endsAt`."),
        }
    }
}
