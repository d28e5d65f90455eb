//! The state machine of an award, from the win to the delivery. No I/O.

use chrono::TimeDelta;
use sqlx::types::Json;

use super::request::AwardUpdate;
use super::types::{AwardStatus, Draw};
use crate::lottery::strategy::PrizeKind;
use crate::platform::clock::Time;
use crate::platform::error::{Code, Result};

const FIRST_COUPON_RETRY_DELAY: TimeDelta = TimeDelta::seconds(5);
/// Shipping is manual work, so an early retry would not help.
const FIRST_SHIPMENT_RETRY_DELAY: TimeDelta = TimeDelta::hours(1);
const MAX_RETRY_DELAY: TimeDelta = TimeDelta::days(1);

#[derive(Clone, Copy)]
pub(super) enum AwardEvent {
    Held { until: Time },
    Pending,
    Delivered,
    Revoked,
    DeliveryRequested { attempt: i32 },
}

/// One award with its prize's counters. No other code changes either in a batch.
pub(super) struct Award<'a> {
    pub draw: &'a mut Draw,
    pub kind: PrizeKind,
    pub remaining: &'a mut i32,
    pub codes_given: &'a mut i32,
    pub is_winner_flagged: bool,
    pub events: Vec<AwardEvent>,
    pub changed: bool,
}

impl Award<'_> {
    /// Takes the prize from stock, and holds it for `hold` or releases it at once.
    pub fn take_prize(&mut self, hold: Option<TimeDelta>, now: Time) {
        *self.remaining -= 1;
        match hold {
            Some(hold) => self.hold_until(now + hold),
            None => self.release_prize(now),
        }
    }

    pub fn process_due(&mut self, now: Time) {
        match self.draw.award_status {
            Some(AwardStatus::Held) if !self.is_held_at(now) => self.release_prize(now),
            Some(AwardStatus::Pending) if self.draw.due_at.is_some_and(|due_at| now >= due_at) => {
                self.request_delivery(now);
            }
            _ => {}
        }
    }

    /// Returns the prize to stock if the award was held at `refunded_at`.
    pub fn revoke_prize(&mut self, refunded_at: Time) {
        if self.is_held_at(refunded_at) {
            *self.remaining += 1;
            self.set_status(AwardStatus::Revoked, None, AwardEvent::Revoked);
        }
    }

    /// Moves the end of a hold that was in effect at `refunded_at` to `until`, if that is later.
    pub fn extend_hold(&mut self, refunded_at: Time, until: Time) {
        if self.is_held_at(refunded_at) && self.draw.due_at.is_some_and(|due_at| due_at < until) {
            self.hold_until(until);
        }
    }

    /// Idempotent: repeating an update changes nothing.
    pub fn apply_update(&mut self, update: &AwardUpdate, now: Time) -> Result<()> {
        use AwardStatus::{Delivered, Held, Pending};
        use AwardUpdate::{Acknowledge, SetAddress};
        let reject = |code: Code, message| Err(code.at("id", message).into());
        if self.draw.award_status == Some(Held) {
            self.process_due(now);
        }
        match (update, self.draw.award_status) {
            (SetAddress(_), _) if self.kind != PrizeKind::Physical => {
                return reject(Code::Invalid, "Only a PHYSICAL prize takes an address.");
            }
            (SetAddress(address), _) if self.draw.address.as_deref() == Some(address) => {}
            (SetAddress(address), Some(status @ (Held | Pending))) => {
                self.draw.address = Some(Json(address.clone()));
                self.changed = true;
                if status == Pending {
                    self.request_delivery(now);
                }
            }
            (SetAddress(_), _) => return reject(Code::WrongStatus, "The award is DELIVERED or REVOKED."),
            (Acknowledge { .. }, Some(Delivered)) => {}
            (Acknowledge { .. }, Some(Pending)) if self.needs_address() => {
                return reject(Code::WrongStatus, "The award has no address yet. Its winner calls `awardAddressSet`.");
            }
            (Acknowledge { reference }, Some(Pending)) => {
                self.draw.reference.clone_from(reference);
                self.set_status(Delivered, None, AwardEvent::Delivered);
            }
            (Acknowledge { .. }, _) => {
                let message = "The award is HELD or REVOKED. Deliver it only on `award.requested`.";
                return reject(Code::WrongStatus, message);
            }
        }
        Ok(())
    }

    /// Compares `time` with `due_at`, so that the result does not depend on when the background task last ran.
    fn is_held_at(&self, time: Time) -> bool {
        self.draw.award_status == Some(AwardStatus::Held)
            && (self.is_winner_flagged || self.draw.due_at.is_some_and(|due_at| time < due_at))
    }

    fn hold_until(&mut self, until: Time) {
        self.set_status(AwardStatus::Held, Some(until), AwardEvent::Held { until });
    }

    /// A code is assigned only here, when no refund can revoke the award, so no code ever returns to its pool.
    fn release_prize(&mut self, now: Time) {
        if self.kind == PrizeKind::RedeemCode {
            *self.codes_given += 1;
            self.draw.code_number = Some(*self.codes_given);
        }
        match self.kind {
            PrizeKind::Text | PrizeKind::RedeemCode => {
                self.set_status(AwardStatus::Delivered, None, AwardEvent::Delivered);
            }
            PrizeKind::Coupon | PrizeKind::Physical => {
                self.set_status(AwardStatus::Pending, None, AwardEvent::Pending);
                if !self.needs_address() {
                    self.request_delivery(now);
                }
            }
        }
    }

    fn needs_address(&self) -> bool {
        self.kind == PrizeKind::Physical && self.draw.address.is_none()
    }

    fn request_delivery(&mut self, now: Time) {
        let first_delay = match self.kind {
            PrizeKind::Physical => FIRST_SHIPMENT_RETRY_DELAY,
            _ => FIRST_COUPON_RETRY_DELAY,
        };
        let delay = MAX_RETRY_DELAY.min(first_delay * (1 << self.draw.delivery_attempts.min(20)));
        self.draw.delivery_attempts += 1;
        let event = AwardEvent::DeliveryRequested { attempt: self.draw.delivery_attempts };
        self.set_status(AwardStatus::Pending, Some(now + delay), event);
    }

    fn set_status(&mut self, status: AwardStatus, due_at: Option<Time>, event: AwardEvent) {
        (self.draw.award_status, self.draw.due_at) = (Some(status), due_at);
        self.changed = true;
        self.events.push(event);
    }
}
