//! The shoppers who have an order in a lot. A shopper who is not among them has no history there, so their purchase
//! can be decided without a lookup.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use foldhash::HashSet;
use foldhash::quality::RandomState;
use parking_lot::RwLock;
use tokio::sync::Semaphore;

use crate::platform::Platform;
use crate::platform::caller::ShopperId;
use crate::platform::error::Result;
use crate::promotion::LotId;

/// A lot with more orders is always decided from Postgres.
const MAX_ORDERS: i32 = 4_000_000;
const ORDERS_PER_READ: i32 = 20_000;

/// Catching up is never urgent enough to take a second connection from readers.
static READ_PERMIT: Semaphore = Semaphore::const_new(1);

pub struct BuyerSet {
    lot_id: LotId,
    hasher: RandomState,
    contents: RwLock<Contents>,
    is_loading: AtomicBool,
}

#[derive(Default)]
struct Contents {
    /// A collision only sends a new shopper to Postgres.
    hashes: HashSet<u32>,
    /// The set has the shopper of every order up to this number.
    complete_through: i32,
    /// It also has those of the orders after `start` up to `end`, which follow a gap.
    latest_run: Range<i32>,
}

impl BuyerSet {
    pub fn new(lot_id: LotId) -> Self {
        Self { lot_id, hasher: RandomState::default(), contents: RwLock::default(), is_loading: AtomicBool::new(false) }
    }

    pub fn get_size(&self) -> usize {
        self.contents.read().hashes.len()
    }

    /// Whether the shopper is known to have none of the orders up to `last_order`.
    pub fn excludes(&self, shopper_id: &ShopperId, last_order: i32) -> bool {
        let contents = self.contents.read();
        contents.complete_through >= last_order && !contents.hashes.contains(&self.hash(shopper_id))
    }

    /// Adds the shoppers of all committed orders after `numbers.start` up to `numbers.end`.
    pub fn insert<'a>(&self, numbers: Range<i32>, shoppers: impl IntoIterator<Item = &'a ShopperId>) {
        if numbers.is_empty() || numbers.end > MAX_ORDERS {
            return;
        }
        let contents = &mut *self.contents.write();
        contents.hashes.extend(shoppers.into_iter().map(|shopper_id| self.hash(shopper_id)));
        if numbers.start <= contents.complete_through {
            contents.complete_through = contents.complete_through.max(numbers.end);
        } else if numbers.start == contents.latest_run.end {
            contents.latest_run.end = numbers.end;
        } else {
            contents.latest_run = numbers;
        }
        if contents.latest_run.start <= contents.complete_through {
            contents.complete_through = contents.complete_through.max(contents.latest_run.end);
        }
    }

    /// Starts reading the shoppers that are missing, if any, up to the committed order `last_order`.
    pub fn catch_up(self: &Arc<Self>, platform: &Arc<Platform>, last_order: i32) {
        let is_needed = last_order <= MAX_ORDERS && self.contents.read().complete_through < last_order;
        if is_needed && !self.is_loading.swap(true, Ordering::AcqRel) {
            let (buyers, platform) = (self.clone(), platform.clone());
            tokio::spawn(async move {
                let read = platform.database.primary.cancel_on_failover(buyers.read_missing(&platform, last_order));
                if let Err(error) = read.await {
                    tracing::debug!(?error, lot_id = %buyers.lot_id, "cannot read a lot's buyers");
                }
                buyers.is_loading.store(false, Ordering::Release);
            });
        }
    }

    /// Needs no lock: the orders up to `last_order` are committed, and never change their shopper.
    async fn read_missing(&self, platform: &Platform, last_order: i32) -> Result<()> {
        loop {
            let _permit = READ_PERMIT.acquire().await;
            let after = self.contents.read().complete_through;
            if after >= last_order {
                return Ok(());
            }
            let through = last_order.min(after + ORDERS_PER_READ);
            let shoppers: Vec<ShopperId> = sqlx::query_scalar(
                "SELECT ARRAY(SELECT shopper_id FROM orders WHERE lot_id = $1 AND number > $2 AND number <= $3)",
            )
            .bind(self.lot_id)
            .bind(after)
            .bind(through)
            .fetch_one(&platform.database.reads)
            .await?;
            self.insert(after..through, &shoppers);
        }
    }

    fn hash(&self, shopper_id: &ShopperId) -> u32 {
        self.hasher.hash_one(shopper_id) as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_excludes_nobody_until_its_gap_is_filled() {
        let [ann, bob, cat, dan] = ["ann", "bob", "cat", "dan"].map(|name| ShopperId(name.into()));
        let buyers = BuyerSet::new(LotId(1));

        buyers.insert(1..2, [&bob]);
        buyers.insert(2..3, [&cat]);
        assert!(!buyers.excludes(&ann, 3) && !buyers.excludes(&dan, 3));

        buyers.insert(0..1, [&ann]);
        assert_eq!([&ann, &bob, &cat, &dan].map(|shopper| buyers.excludes(shopper, 3)), [false, false, false, true]);
        assert!(!buyers.excludes(&dan, 4));
    }
}
