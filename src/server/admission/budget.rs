//! A counter with a limit. An acquisition that would exceed it fails immediately.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::platform::error::{Error, Result};
use crate::platform::metrics;

pub struct Budget {
    name: &'static str,
    limit: usize,
    used: AtomicUsize,
}

/// A share of a budget, released when it is dropped.
pub struct Permit {
    budget: &'static Budget,
    amount: usize,
}

impl Budget {
    /// Lives as long as the process, so that a permit needs no reference count. `name` labels its metrics.
    pub fn leak(name: &'static str, limit: usize) -> &'static Self {
        let budget: &Self = Box::leak(Box::new(Self { name, limit, used: AtomicUsize::new(0) }));
        metrics::watch_budget(name, limit, || budget.used());
        budget
    }

    pub fn used(&self) -> usize {
        self.used.load(Ordering::Relaxed)
    }

    pub fn empty_permit(&'static self) -> Permit {
        Permit { budget: self, amount: 0 }
    }

    pub fn try_acquire(&'static self, amount: usize) -> Result<Permit> {
        let mut permit = self.empty_permit();
        permit.raise_to(amount).map(|()| permit)
    }
}

impl Permit {
    pub fn raise_to(&mut self, amount: usize) -> Result<()> {
        let (Budget { name, limit, used }, increase) = (self.budget, amount.saturating_sub(self.amount));
        let add_within_limit = |used| Some(used + increase).filter(|total| total <= limit);
        if increase > 0 && used.try_update(Ordering::Relaxed, Ordering::Relaxed, add_within_limit).is_err() {
            metrics::shed(name);
            return Err(Error::unavailable(format!(
                "the budget {name} has no capacity for {increase} (limit={limit})"
            )));
        }
        self.amount += increase;
        Ok(())
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        if self.amount > 0 {
            self.budget.used.fetch_sub(self.amount, Ordering::Relaxed);
        }
    }
}
