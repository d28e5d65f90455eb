//! Purchase validation rules. Orders, waitlists, cart quotes and a good's status all call these functions.

use super::model::{Order, OrderStatus};
use super::rejection::Rejection;
use crate::platform::clock::Time;
use crate::promotion::PromotionGood;

/// What decides whether a good can be ordered.
#[derive(Clone, Copy, Debug)]
pub struct SaleState {
    /// Its activity is released, and not deleted.
    pub is_public: bool,
    pub reveal_at: Time,
    pub starts_at: Time,
    pub ends_at: Time,
    /// Its end has been acted on, which holds whatever the clock says.
    pub is_ended: bool,
    pub is_discontinued: bool,
    pub is_paused: bool,
    /// A raffle's entrants are not all on the waitlist yet. Those who are can get holds, and nobody else.
    pub awaits_draw: bool,
    pub remaining: i32,
    pub waitlist_length: i32,
    pub reopens_at: Option<Time>,
    pub limit_per_shopper: i32,
    /// The end of the range's restriction, if the state is for a shopper whom it excludes.
    pub excluded_until: Option<Time>,
    /// The state is for a shopper who is flagged.
    pub is_shopper_flagged: bool,
}

/// For reads, whose stock may be 250 ms old, as are the facts that they leave out. A discontinued good has no free units.
impl From<&PromotionGood> for SaleState {
    fn from(good: &PromotionGood) -> Self {
        Self {
            is_public: good.released,
            reveal_at: good.reveal_at,
            starts_at: good.starts_at,
            ends_at: good.ends_at,
            is_ended: false,
            is_discontinued: false,
            is_paused: good.paused || good.is_range_paused,
            awaits_draw: good.is_raffled && !good.are_entrants_queued,
            remaining: good.remaining,
            waitlist_length: good.waiting,
            reopens_at: None,
            limit_per_shopper: good.limit_per_shopper,
            excluded_until: None,
            is_shopper_flagged: false,
        }
    }
}

impl SaleState {
    pub fn has_ended(&self, now: Time) -> bool {
        self.is_ended || now >= self.ends_at
    }

    /// Returns why the good is not on sale at `now`, whatever its stock.
    pub fn find_closed_reason(&self, now: Time) -> Option<Rejection> {
        let starts_at = self.starts_at;
        if !self.is_public {
            Some(Rejection::GoodNotFound)
        } else if now < self.reveal_at {
            Some(Rejection::NotRevealed { starts_at })
        } else if now < starts_at {
            Some(Rejection::NotStarted { starts_at })
        } else if self.has_ended(now) {
            Some(Rejection::Ended)
        } else if self.is_discontinued {
            Some(Rejection::Discontinued)
        } else if self.is_paused {
            Some(Rejection::Paused)
        } else {
            None
        }
    }

    /// Returns the units that a new order can have. Free units belong to the waitlist while it has entries.
    pub fn get_available_units(&self, now: Time) -> i32 {
        if self.waitlist_length > 0 || self.reopens_at.is_some_and(|at| now < at) { 0 } else { self.remaining }
    }

    /// Returns the first rule that an order of `quantity` units violates at `now`, for a shopper with this `history`.
    pub fn find_rejection(
        &self,
        history: History,
        quantity: i32,
        max_abandoned_holds: u32,
        now: Time,
    ) -> Option<Rejection> {
        self.find_stock_rejection(quantity, now)
            .or_else(|| self.find_flag_rejection())
            .or_else(|| history.find_rejection(self.limit_per_shopper, quantity, max_abandoned_holds))
    }

    /// Returns why the shopper may neither order nor join the waitlist at `now`, whatever the stock and the flag.
    pub fn find_access_rejection(&self, now: Time) -> Option<Rejection> {
        self.find_closed_reason(now)
            .or(self.awaits_draw.then_some(Rejection::RaffleNotDrawn))
            .or(self.excluded_until.map(|until| Rejection::NotEligible { until }))
    }

    pub fn find_flag_rejection(&self) -> Option<Rejection> {
        self.is_shopper_flagged.then_some(Rejection::Flagged)
    }

    /// Returns why `quantity` units cannot be ordered at `now`, by the rules that need no lookup of the shopper. These
    /// come first, so that a rejection from memory equals a batch's.
    pub fn find_stock_rejection(&self, quantity: i32, now: Time) -> Option<Rejection> {
        let available = self.get_available_units(now);
        let sold_out = Rejection::SoldOut { available, requested: quantity };
        self.find_access_rejection(now).or((quantity > available).then_some(sold_out))
    }

    /// Whether a payment for an expired hold of `quantity` units still buys them.
    pub fn accepts_late_payment(&self, history: History, quantity: i32, now: Time) -> bool {
        Self { reopens_at: None, ..*self }.find_rejection(history, quantity, u32::MAX, now).is_none()
    }
}

/// What one shopper has ordered in one lot.
#[derive(Clone, Copy, Debug, Default)]
pub struct History {
    /// Units that count against the limit per shopper.
    pub held: i64,
    /// Holds that expired, or that the shopper cancelled.
    pub abandoned_holds: u32,
}

impl History {
    pub fn from_orders<'a>(orders: impl IntoIterator<Item = &'a Order>) -> Self {
        let mut history = Self::default();
        for order in orders {
            match order.status {
                OrderStatus::Cancelled if order.is_cancelled_by_service => {}
                OrderStatus::Cancelled | OrderStatus::Expired => history.abandoned_holds += 1,
                OrderStatus::Reserved | OrderStatus::Confirmed | OrderStatus::Refunded => {
                    history.held += i64::from(order.quantity - order.restocked_quantity)
                }
            }
        }
        history
    }

    /// Returns how many more units the shopper may order, whatever the stock.
    pub fn get_allowance(self, limit: i32, max_abandoned_holds: u32) -> i32 {
        match self.abandoned_holds < max_abandoned_holds {
            true => (i64::from(limit) - self.held).clamp(0, limit.into()) as i32,
            false => 0,
        }
    }

    /// Returns the limit that `quantity` more units would exceed.
    pub fn find_rejection(self, limit: i32, quantity: i32, max_abandoned_holds: u32) -> Option<Rejection> {
        if quantity <= self.get_allowance(limit, max_abandoned_holds) {
            None
        } else if self.abandoned_holds >= max_abandoned_holds {
            Some(Rejection::TooManyAbandonedHolds { limit: max_abandoned_holds })
        } else {
            Some(Rejection::LimitReached { limit, held: self.held, requested: quantity })
        }
    }
}
