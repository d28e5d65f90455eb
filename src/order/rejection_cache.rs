//! Rejects purchases as not started, ended, not eligible or sold out from memory.
//!
//! Every batch leaves a snapshot of its goods, valid for 250 ms. A snapshot may reject only while the shopper can have
//! placed no new order, and only shoppers who have none, because a retry must return its order. Other requests go to a batch,
//! which renews the snapshot.

use std::sync::{Arc, Weak};

use chrono::TimeDelta;
use quick_cache::sync::Cache;

use super::buyers::BuyerSet;
use super::lot_cache::LotCache;
use super::rejection::Rejection;
use super::rules::SaleState;
use super::state::OrderBatchState;
use crate::platform::Platform;
use crate::platform::caller::{Attributes, ShopperId};
use crate::platform::clock::Time;
use crate::platform::invalidation::CacheVersion;
use crate::promotion::{GoodId, GoodSettings};

const MAX_SNAPSHOTS: usize = 20_000;
/// An order that was decided before a range's end can be written this much later.
const MAX_WRITE_DELAY: TimeDelta = TimeDelta::seconds(1);

pub struct RejectionCache {
    snapshots: Cache<GoodId, Arc<StockSnapshot>>,
    platform: Arc<Platform>,
}

struct StockSnapshot {
    sale: SaleState,
    settings: Arc<GoodSettings>,
    last_order: i32,
    reallocate_at: Option<Time>,
    version: CacheVersion,
    read_at: Time,
    /// The lot cache owns it, and bounds its size.
    buyers: Weak<BuyerSet>,
}

/// Whether the good gets no order before a snapshot taken at `read_at` has expired. Units that return to a sold-out
/// good wait for that: see `Good::add_free_units`.
fn takes_no_orders(sale: &SaleState, read_at: Time, now: Time) -> bool {
    sale.is_public && (now < sale.starts_at || sale.remaining == 0 || read_at >= sale.ends_at + MAX_WRITE_DELAY)
}

impl RejectionCache {
    pub fn new(platform: Arc<Platform>) -> Self {
        Self { snapshots: Cache::new(MAX_SNAPSHOTS), platform }
    }

    /// `version` is from before the batch locked its lots.
    pub fn update_snapshots(&self, state: &OrderBatchState, lots: &LotCache, version: CacheVersion) {
        for good in state.goods.values() {
            let (stock, sale, read_at) = (&good.stock, good.get_sale_state(), state.now);
            if (takes_no_orders(&sale, read_at, read_at) || good.settings.restriction.applies_at(read_at))
                && let Some(buyers) = lots.get_buyers(stock.lot_id)
            {
                let (last_order, reallocate_at, buyers) =
                    (stock.last_order, stock.reallocate_at, Arc::downgrade(&buyers));
                let settings = good.settings.clone();
                let snapshot = StockSnapshot { sale, settings, last_order, reallocate_at, version, read_at, buyers };
                self.snapshots.insert(stock.id, Arc::new(snapshot));
            } else if self.snapshots.peek(&stock.id).is_some() {
                self.snapshots.remove(&stock.id);
            }
        }
    }

    pub fn find_rejection(
        &self,
        good_id: GoodId,
        shopper_id: &ShopperId,
        attributes: Option<&Attributes>,
        quantity: i32,
    ) -> Option<Rejection> {
        let snapshot = self.snapshots.get(&good_id)?;
        let (arrival, now) = (self.platform.invalidator.get_version(), self.platform.shop.now());
        let is_allocation_due = now >= snapshot.sale.starts_at && snapshot.reallocate_at.is_some_and(|at| at <= now);
        let excluded_until = snapshot.settings.restriction.find_exclusion_end(attributes, now);
        if !snapshot.version.is_valid_for(arrival)
            || excluded_until.is_none() && !takes_no_orders(&snapshot.sale, snapshot.read_at, now)
            || is_allocation_due
        {
            return None;
        }
        let buyers = snapshot.buyers.upgrade()?;
        if !buyers.excludes(shopper_id, snapshot.last_order) {
            buyers.catch_up(&self.platform, snapshot.last_order);
            return None;
        }
        SaleState { excluded_until, ..snapshot.sale }.find_stock_rejection(quantity, now)
    }
}
