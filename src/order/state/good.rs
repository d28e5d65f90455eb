//! One good inside a batch, and the moves that its units can make.

use std::sync::Arc;

use crate::order::rejection::Rejection;
use crate::order::rules::SaleState;
use crate::platform::clock::Time;
use crate::platform::invalidation::CACHE_TTL;
use crate::platform::money::Money;
use crate::pricing::OrdinaryPrices;
use crate::promotion::{GoodSettings, Phase, Stock};

#[derive(Clone, Debug)]
pub struct Good {
    pub stock: Stock,
    pub settings: Arc<GoodSettings>,
    /// Absent in a state that places no holds.
    pub prices: Option<Arc<OrdinaryPrices>>,
}

impl Good {
    pub fn get_sale_state(&self) -> SaleState {
        let (stock, settings) = (&self.stock, &*self.settings);
        SaleState {
            is_public: settings.is_public,
            reveal_at: settings.reveal_at,
            starts_at: settings.starts_at,
            ends_at: settings.ends_at,
            is_ended: stock.phase != Phase::Open || stock.is_deallocated,
            is_discontinued: settings.is_discontinued,
            is_paused: stock.paused || settings.is_range_paused,
            awaits_draw: settings.awaits_draw,
            remaining: stock.remaining,
            waitlist_length: stock.waiting,
            reopens_at: stock.reopens_at,
            limit_per_shopper: stock.limit_per_shopper,
            excluded_until: None,
            is_shopper_flagged: false,
        }
    }

    /// Returns what an order is charged per unit at `now`.
    pub fn get_unit_price(&self, now: Time) -> Option<Money> {
        Some(self.prices.as_ref()?.cap_price(self.stock.price, now))
    }

    /// Whether it has stopped selling for good, so that its free units no longer claim the SKU's stock. A draft can
    /// still move to another day.
    pub fn has_ended(&self, now: Time) -> bool {
        self.settings.is_deleted || self.settings.is_public && self.get_sale_state().has_ended(now)
    }

    /// Whether it has lost the last of the free units that it had as `original`, while its range runs.
    pub fn has_sold_out_since(&self, original: &Stock, now: Time) -> bool {
        original.remaining > 0
            && self.stock.remaining == 0
            && matches!(self.get_sale_state().find_closed_reason(now), None | Some(Rejection::Paused))
    }

    /// Returns when the allocation of its SKU's stock became due, if it has.
    pub fn get_overdue_allocation(&self, now: Time) -> Option<Time> {
        self.stock.reallocate_at.filter(|at| *at <= now)
    }

    /// Adds free units. Any node may be rejecting orders as sold out from memory, with a buyer set that must not miss
    /// the next buyer, so the first units to return are offered only after every such snapshot has expired.
    pub fn add_free_units(&mut self, units: i32, now: Time) {
        self.outlast_snapshots(now);
        self.stock.remaining += units;
    }

    /// Schedules an allocation of its SKU's stock. Snapshots expire at `reallocate_at`, but older ones lack it.
    pub fn schedule_allocation(&mut self, at: Time, now: Time) {
        if self.stock.reallocate_at.is_none_or(|scheduled| at < scheduled) {
            self.outlast_snapshots(now);
            self.stock.reallocate_at = Some(at);
        }
    }

    fn outlast_snapshots(&mut self, now: Time) {
        if self.stock.remaining == 0 {
            self.stock.reopens_at = Some(now + CACHE_TTL);
        }
    }
}
