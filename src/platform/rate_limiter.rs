//! Limits each shopper's orders, draws and waitlist joins on this node to a burst, then a steady rate.
//!
//! The generic cell rate algorithm, in a hash table of fixed size. A keyed limiter's map would grow with the number of
//! shoppers, and allocate for each new one.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use foldhash::quality::RandomState;

use super::caller::ShopperId;
use super::config::LimitConfig;
use super::error::{Error, Result};

const SLOT_COUNT: usize = 1 << 18;
/// A slot's low bits hold the microsecond at which its shopper's burst is fully restored. The other bits hold part of
/// the shopper's hash.
const TIME_MASK: u64 = (1 << 50) - 1;

pub struct RateLimiter {
    slots: Box<[AtomicU64]>,
    hasher: RandomState,
    started_at: Instant,
    /// The time between attempts at the steady rate.
    interval_micros: u64,
    /// The time in which a whole burst is restored.
    burst_micros: u64,
}

impl RateLimiter {
    pub fn new(config: &LimitConfig) -> Self {
        let interval_micros = 1_000_000 / u64::from(config.attempts_per_second);
        Self {
            slots: (0..SLOT_COUNT).map(|_| AtomicU64::new(0)).collect(),
            hasher: RandomState::default(),
            started_at: Instant::now(),
            interval_micros,
            burst_micros: interval_micros * u64::from(config.attempt_burst),
        }
    }

    /// Counts an attempt, or returns `RateLimited`.
    pub fn check_limit(&self, shopper_id: &ShopperId) -> Result<()> {
        let hash = self.hasher.hash_one(&shopper_id.0);
        let now = self.started_at.elapsed().as_micros() as u64;
        let update = |slot| self.calculate_next_slot(slot, hash & !TIME_MASK, now);
        match self.slots[hash as usize % SLOT_COUNT].try_update(Ordering::Relaxed, Ordering::Relaxed, update) {
            Ok(_) => Ok(()),
            Err(_) => Err(Error::RateLimited("Too many attempts. Wait a second, then retry with the same key.".into())),
        }
    }

    /// Returns `None` if the attempt exceeds the limit.
    fn calculate_next_slot(&self, slot: u64, shopper_hash: u64, now: u64) -> Option<u64> {
        let used_micros = (slot & TIME_MASK).saturating_sub(now);
        if slot & !TIME_MASK == shopper_hash {
            let used_micros = used_micros + self.interval_micros;
            (used_micros <= self.burst_micros).then_some(shopper_hash | (now + used_micros))
        } else if used_micros > self.interval_micros {
            // Hash collision: the slot belongs to a shopper with more attempts, so this attempt is not counted.
            Some(slot)
        } else {
            Some(shopper_hash | (now + self.interval_micros))
        }
    }
}
