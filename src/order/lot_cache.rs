//! The lots as this node last committed or read them. A batch of purchases by new shoppers is decided from here, and
//! its write applies only if the lots' versions are unchanged.

use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::TimeDelta;
use foldhash::HashMap;
use parking_lot::Mutex;

use super::buyers::BuyerSet;
use super::request::{Action, Request};
use super::state::{Good, OrderBatchState};
use crate::platform::Platform;
use crate::platform::caller::ShopperId;
use crate::platform::clock::Time;
use crate::promotion::lot::Lot;
use crate::promotion::{GoodId, LotId};

const MAX_GOODS: usize = 50_000;
const MAX_BUYERS: usize = 8_000_000;
const MAX_IDLE_TIME: Duration = Duration::from_mins(10);
const PRUNE_INTERVAL: Duration = Duration::from_secs(1);
/// After another transaction has changed a lot, this many batches in a row must find it unchanged under its lock.
const LOCKING_BATCHES_AFTER_CONFLICT: u32 = 4;
/// More than the write's guard lets this node's clock be ahead of Postgres's.
const CLOCK_MARGIN: TimeDelta = TimeDelta::milliseconds(100);

pub struct LotCache {
    platform: Arc<Platform>,
    contents: Mutex<Contents>,
}

struct Contents {
    /// The Postgres server that the lots were read from. After a failover a version could be used twice.
    server_started_at: Time,
    lots: HashMap<LotId, CachedLot>,
    pruned_at: Instant,
}

struct CachedLot {
    lot: Lot,
    /// The time of the batch that left it so.
    batch_time: Time,
    /// Their settings hold at `lot.get_settings_key()`. The flag says that the row holds at `lot.version`.
    goods: Vec<(Good, bool)>,
    buyers: Arc<BuyerSet>,
    locking_batches_left: u32,
    used_at: Instant,
}

impl LotCache {
    pub fn new(platform: Arc<Platform>) -> Self {
        let contents =
            Contents { server_started_at: Time::default(), lots: HashMap::default(), pruned_at: Instant::now() };
        Self { platform, contents: Mutex::new(contents) }
    }

    /// Returns the state for `requests` and the server that it is from, if deciding them needs nothing else.
    pub fn build_state(&self, requests: &[Request], max_abandoned_holds: u32) -> Option<(OrderBatchState, Time)> {
        let contents = self.contents.lock();
        let mut state = OrderBatchState::new(self.platform.shop.now(), max_abandoned_holds);
        for request in requests {
            let Action::Place(purchase) = &*request.action else { return None };
            for line in &purchase.lines {
                let cached = contents.lots.get(&line.good.lot_id).filter(|cached| cached.locking_batches_left == 0)?;
                if !cached.buyers.excludes(&purchase.shopper_id, cached.lot.last_order) {
                    return None;
                }
                if !state.goods.contains_key(&line.good.id) {
                    let (good, _) =
                        cached.goods.iter().find(|(good, is_current)| *is_current && good.stock.id == line.good.id)?;
                    state.now = state.now.max(cached.batch_time);
                    state.insert_lot(cached.lot.clone());
                    state.insert_good(good.clone());
                }
            }
        }
        // These are decided by Postgres's own clock, under the lock.
        let needs_exact_time = |good: &Good| {
            good.get_overdue_allocation(state.now).is_some()
                || good.stock.reopens_at.is_some_and(|at| state.now < at + CLOCK_MARGIN)
        };
        let is_sufficient = !state.goods.values().any(needs_exact_time) && state.list_goods_to_allocate().is_empty();
        is_sufficient.then_some((state, contents.server_started_at))
    }

    /// Returns a good whose settings and prices still hold for `lot`, which is locked.
    pub fn find_settings(&self, lot: &Lot, good_id: GoodId, server_started_at: Time) -> Option<Good> {
        let contents = self.contents.lock();
        let cached = contents.lots.get(&lot.id).filter(|_| contents.server_started_at == server_started_at)?;
        let (good, _) = cached.goods.iter().find(|(good, _)| good.stock.id == good_id)?;
        (cached.lot.get_settings_key() == lot.get_settings_key()).then(|| good.clone())
    }

    pub fn get_buyers(&self, lot_id: LotId) -> Option<Arc<BuyerSet>> {
        self.contents.lock().lots.get(&lot_id).map(|cached| cached.buyers.clone())
    }

    /// Makes the next batch on each of these lots lock it and read it.
    pub fn invalidate(&self, lot_ids: impl IntoIterator<Item = LotId>) {
        let mut contents = self.contents.lock();
        for lot_id in lot_ids {
            if let Some(cached) = contents.lots.get_mut(&lot_id) {
                cached.locking_batches_left = cached.locking_batches_left.max(1);
            }
        }
    }

    /// Records what a batch has committed, or read under the lots' locks.
    pub fn store(&self, state: &OrderBatchState, server_started_at: Time) {
        let mut goods: Vec<&Good> = state.goods.values().collect();
        goods.sort_unstable_by_key(|good| good.stock.lot_id);
        let mut shoppers: Vec<(LotId, &ShopperId)> = state
            .new_orders
            .iter()
            .map(|&index| (state.orders[index].id.lot_id, &state.orders[index].shopper_id))
            .collect();
        shoppers.sort_unstable_by_key(|(lot_id, _)| *lot_id);

        let (mut contents, used_at) = (self.contents.lock(), Instant::now());
        if std::mem::replace(&mut contents.server_started_at, server_started_at) != server_started_at {
            contents.lots.clear();
        }
        for (original, lot) in state.list_lots() {
            let goods = select_in_lot(&goods, lot.id, |good| good.stock.lot_id);
            // A draft is released without locking its lots.
            if goods.iter().any(|good| !good.settings.is_public) {
                contents.lots.remove(&lot.id);
                continue;
            }
            let cached = contents.lots.entry(lot.id).or_insert_with(|| CachedLot {
                lot: original.clone(),
                batch_time: state.now,
                goods: Vec::with_capacity(goods.len()),
                buyers: Arc::new(BuyerSet::new(lot.id)),
                locking_batches_left: 0,
                used_at,
            });
            let shoppers = select_in_lot(&shoppers, lot.id, |(lot_id, _)| *lot_id).iter().map(|(_, shopper)| *shopper);
            cached.buyers.insert(original.last_order..lot.last_order, shoppers);
            // Two batches that share a cart's lot can get here in either order.
            if original.version >= cached.lot.version {
                cached.update(original, lot, goods, state.now);
            }
            cached.used_at = used_at;
            if cached.locking_batches_left == 0 && !goods.is_empty() {
                cached.buyers.catch_up(&self.platform, lot.last_order);
            }
        }
        if contents.pruned_at.elapsed() > PRUNE_INTERVAL {
            contents.prune();
        }
    }
}

impl CachedLot {
    fn update(&mut self, original: &Lot, lot: &Lot, goods: &[&Good], batch_time: Time) {
        self.locking_batches_left = self.locking_batches_left.saturating_sub(1);
        if original.version != self.lot.version {
            self.locking_batches_left = LOCKING_BATCHES_AFTER_CONFLICT;
            self.goods.iter_mut().for_each(|(_, is_current)| *is_current = false);
        }
        if lot.get_settings_key() != self.lot.get_settings_key() {
            self.goods.clear();
        }
        for &good in goods {
            match self.goods.iter_mut().find(|(cached, _)| cached.stock.id == good.stock.id) {
                Some(entry) => *entry = (good.clone(), true),
                None => self.goods.push((good.clone(), true)),
            }
        }
        (self.lot, self.batch_time) = (lot.clone(), batch_time);
    }
}

impl Contents {
    /// Keeps the most recently used lots that fit the limits.
    fn prune(&mut self) {
        self.pruned_at = Instant::now();
        let mut lots: Vec<_> = self.lots.values().collect();
        lots.sort_unstable_by_key(|cached| std::cmp::Reverse(cached.used_at));
        let (mut good_count, mut buyer_count) = (0, 0);
        let evicted = lots.into_iter().skip_while(|cached| {
            good_count += cached.goods.len().max(1);
            buyer_count += cached.buyers.get_size();
            good_count <= MAX_GOODS && buyer_count <= MAX_BUYERS && self.pruned_at - cached.used_at < MAX_IDLE_TIME
        });
        for lot_id in evicted.map(|cached| cached.lot.id).collect::<Vec<_>>() {
            self.lots.remove(&lot_id);
        }
    }
}

/// `items` are sorted by lot.
fn select_in_lot<T>(items: &[T], lot_id: LotId, get_lot_id: impl Fn(&T) -> LotId) -> &[T] {
    let start = items.partition_point(|item| get_lot_id(item) < lot_id);
    &items[start..items.partition_point(|item| get_lot_id(item) <= lot_id)]
}
