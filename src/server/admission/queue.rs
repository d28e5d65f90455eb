//! A bounded first-in, first-out queue in front of a limit on concurrent work, both counted in units of cost.

use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use super::budget::{Budget, Permit};
use crate::platform::error::{Error, Result};

const WAIT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct CostQueue {
    name: &'static str,
    /// Running and waiting operations together.
    admitted: &'static Budget,
    running: Semaphore,
    running_limit: usize,
}

/// An admitted operation's entry in a queue, released when it is dropped.
pub struct QueueEntry {
    queue: &'static CostQueue,
    amount: usize,
    _admitted: Permit,
    running: Option<SemaphorePermit<'static>>,
}

impl CostQueue {
    pub fn new(name: &'static str, running_limit: usize, admitted_limit: usize) -> Self {
        let admitted = Budget::leak(name, admitted_limit);
        Self { name, admitted, running: Semaphore::new(running_limit), running_limit }
    }

    /// Fails immediately if the queue is full, unless `is_exempt`.
    pub fn enqueue(&'static self, amount: usize, is_exempt: bool) -> Result<QueueEntry> {
        let admitted = self.admitted.try_acquire(if is_exempt { 0 } else { amount })?;
        Ok(QueueEntry { queue: self, amount, _admitted: admitted, running: None })
    }
}

impl QueueEntry {
    /// An operation that costs more than the running limit runs alone.
    pub async fn wait_until_runnable(&mut self) -> Result<()> {
        let CostQueue { name, running, running_limit, .. } = self.queue;
        let permit = timeout(WAIT_TIMEOUT, running.acquire_many(self.amount.min(*running_limit) as u32)).await;
        let permit =
            permit.map_err(|_| Error::unavailable(format!("the wait for {name} exceeded {WAIT_TIMEOUT:?}")))?;
        self.running = Some(permit.map_err(Error::internal)?);
        Ok(())
    }
}
