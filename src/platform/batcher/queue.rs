//! Which waiting requests form the next batch. No I/O: the time is passed in.
//!
//! Each key has its own queue, and is in at most one running batch. A key whose row is locked elsewhere is set aside
//! until it can wait in a batch of its own or be retried, so it delays no other key.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use foldhash::HashMap;

pub const MAX_BATCH_WEIGHT: usize = 1_024;
const MAX_QUEUED_REQUESTS: usize = 32 * MAX_BATCH_WEIGHT;
/// A second batch starts beside one that has run this long. Until then, requests gather into a larger batch.
pub const OVERLAP_DELAY: Duration = Duration::from_millis(10);
/// Running batches that skip locked rows, as opposed to those that wait for one.
const MAX_SKIPPING_BATCHES: usize = 2;
/// A key that another node's batch happens to hold is usually free again within this many attempts.
const MAX_IMMEDIATE_RETRIES: u32 = 2;
const MAX_RETRY_DELAY: Duration = Duration::from_millis(200);
/// A key that has been blocked this long keeps only a short queue, so that its requests cannot fill the node.
const STALL_THRESHOLD: Duration = Duration::from_millis(500);
const MAX_STALLED_REQUESTS: usize = 256;
const BLOCKED_REQUEST_TIMEOUT: Duration = Duration::from_secs(15);

pub struct Entry<T> {
    pub key: i64,
    pub weight: usize,
    /// Never rejected for lack of capacity.
    pub is_essential: bool,
    pub submitted_at: Instant,
    pub value: T,
}

pub struct Batch<T, Permit> {
    pub id: u64,
    pub entries: Vec<Entry<T>>,
    /// The key whose lock the batch may wait for, with the permit to do so.
    pub wait: Option<(i64, Permit)>,
}

struct KeyQueue<T> {
    entries: VecDeque<Entry<T>>,
    blockage: Option<Blockage>,
}

#[derive(Clone, Copy)]
struct Blockage {
    first_attempt_at: Instant,
    last_failure_at: Instant,
    failure_count: u32,
}

struct RunningBatch {
    id: u64,
    keys: Vec<i64>,
    wait_key: Option<i64>,
    started_at: Instant,
}

/// Every key in `by_key` is in exactly one of `ready`, `blocked` and a running batch.
pub struct Queues<T> {
    by_key: HashMap<i64, KeyQueue<T>>,
    ready: VecDeque<i64>,
    blocked: VecDeque<i64>,
    running: Vec<RunningBatch>,
    request_count: usize,
    last_batch_id: u64,
}

impl<T> Default for Queues<T> {
    fn default() -> Self {
        Self {
            by_key: HashMap::default(),
            ready: VecDeque::new(),
            blocked: VecDeque::new(),
            running: Vec::new(),
            request_count: 0,
            last_batch_id: 0,
        }
    }
}

impl<T> Default for KeyQueue<T> {
    fn default() -> Self {
        Self { entries: VecDeque::new(), blockage: None }
    }
}

impl<T> KeyQueue<T> {
    fn is_stalled(&self) -> bool {
        self.blockage.is_some_and(|blockage| blockage.last_failure_at - blockage.first_attempt_at >= STALL_THRESHOLD)
    }
}

impl<T> Queues<T> {
    pub fn get_request_count(&self) -> usize {
        self.request_count
    }

    /// Whether time alone can make another batch due.
    pub fn has_pending_keys(&self) -> bool {
        !self.ready.is_empty() || !self.blocked.is_empty()
    }

    /// Returns whether the scheduler must be woken, or `None` if there is no capacity for `entry`.
    pub fn push(&mut self, entry: Entry<T>) -> Option<bool> {
        if !entry.is_essential && self.request_count >= MAX_QUEUED_REQUESTS {
            return None;
        }
        let mut is_first_ready_key = false;
        let queue = self.by_key.entry(entry.key).or_insert_with(|| {
            is_first_ready_key = self.ready.is_empty();
            self.ready.push_back(entry.key);
            KeyQueue::default()
        });
        if !entry.is_essential && queue.is_stalled() && queue.entries.len() >= MAX_STALLED_REQUESTS {
            return None;
        }
        queue.entries.push_back(entry);
        self.request_count += 1;
        Some(is_first_ready_key)
    }

    pub fn take_batch<Permit>(
        &mut self,
        now: Instant,
        mut try_acquire_wait_permit: impl FnMut() -> Option<Permit>,
    ) -> Option<Batch<T, Permit>> {
        if let Some(&key) = self.blocked.front()
            && let Some(permit) = try_acquire_wait_permit()
        {
            self.blocked.pop_front();
            self.ready.push_front(key);
            return Some(self.start_batch(now, Some((key, permit))));
        }
        self.blocked.retain(|key| {
            let is_due = self.by_key.get(key).and_then(|queue| queue.blockage).is_none_or(|blockage| {
                now >= blockage.last_failure_at + (OVERLAP_DELAY * blockage.failure_count).min(MAX_RETRY_DELAY)
            });
            self.ready.extend(is_due.then_some(*key));
            !is_due
        });

        let &key = self.ready.front()?;
        let is_gathering = self.running.iter().any(|batch| now < batch.started_at + OVERLAP_DELAY);
        if is_gathering && self.ready.len() < MAX_BATCH_WEIGHT / 2 {
            return None;
        }
        let permit = if self.ready.len() == 1 { try_acquire_wait_permit() } else { None };
        let skipping_count = self.running.iter().filter(|batch| batch.wait_key.is_none()).count();
        (permit.is_some() || skipping_count < MAX_SKIPPING_BATCHES)
            .then(|| self.start_batch(now, permit.map(|permit| (key, permit))))
    }

    fn start_batch<Permit>(&mut self, now: Instant, wait: Option<(i64, Permit)>) -> Batch<T, Permit> {
        let (mut entries, mut keys, mut weight) = (Vec::new(), Vec::new(), 0);
        while weight < MAX_BATCH_WEIGHT
            && (wait.is_none() || keys.is_empty())
            && let Some(key) = self.ready.pop_front()
        {
            let queue = self.by_key.entry(key).or_default();
            keys.push(key);
            while let Some(entry) = queue.entries.pop_front_if(|_| weight < MAX_BATCH_WEIGHT) {
                weight += entry.weight;
                entries.push(entry);
            }
        }
        self.request_count -= entries.len();
        self.last_batch_id += 1;
        self.running.push(RunningBatch {
            id: self.last_batch_id,
            keys,
            wait_key: wait.as_ref().map(|(key, _)| *key),
            started_at: now,
        });
        Batch { id: self.last_batch_id, entries, wait }
    }

    /// Ends a batch. Its `blocked_entries` return to the front of the queue of the key that blocked them. Returns the
    /// entries that have waited too long, or for which a stalled key has no capacity.
    pub fn finish_batch(
        &mut self,
        id: u64,
        blocked_entries: Vec<Entry<T>>,
        made_progress: bool,
        now: Instant,
    ) -> Vec<Entry<T>> {
        let Some(batch) = self.running.extract_if(.., |batch| batch.id == id).next() else { return blocked_entries };
        let mut blocked_keys: Vec<i64> = blocked_entries.iter().map(|entry| entry.key).collect();
        blocked_keys.sort_unstable();
        blocked_keys.dedup();
        self.request_count += blocked_entries.len();
        let mut unscheduled_keys = batch.keys;
        for entry in blocked_entries.into_iter().rev() {
            let queue = self.by_key.entry(entry.key).or_insert_with(|| {
                unscheduled_keys.push(entry.key);
                KeyQueue::default()
            });
            queue.entries.push_front(entry);
        }

        let mut rejected = Vec::new();
        for key in &blocked_keys {
            let queue = self.by_key.entry(*key).or_default();
            // A key that was only skipped may have been locked for an instant, however long the batch took.
            let attempt_at = if batch.wait_key == Some(*key) { batch.started_at } else { now };
            let (first_attempt_at, failure_count) =
                queue.blockage.map_or((attempt_at, 0), |old| (old.first_attempt_at, old.failure_count));
            queue.blockage =
                Some(Blockage { first_attempt_at, last_failure_at: now, failure_count: failure_count + 1 });
            let capacity = if queue.is_stalled() { MAX_STALLED_REQUESTS } else { usize::MAX };
            for entry in std::mem::take(&mut queue.entries) {
                let fits = entry.is_essential || queue.entries.len() < capacity;
                if fits && now < entry.submitted_at + BLOCKED_REQUEST_TIMEOUT {
                    queue.entries.push_back(entry);
                } else {
                    rejected.push(entry);
                }
            }
        }
        self.request_count -= rejected.len();

        for key in unscheduled_keys {
            let queue = self.by_key.entry(key).or_default();
            queue.blockage.take_if(|_| blocked_keys.binary_search(&key).is_err());
            match queue.blockage {
                _ if queue.entries.is_empty() => drop(self.by_key.remove(&key)),
                Some(blockage) if blockage.failure_count > MAX_IMMEDIATE_RETRIES || !made_progress => {
                    self.blocked.push_back(key);
                }
                _ => self.ready.push_back(key),
            }
        }
        rejected
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn push_values(queues: &mut Queues<usize>, key: i64, values: std::ops::Range<usize>, now: Instant) -> usize {
        let entries = values.map(|value| Entry { key, weight: 1, is_essential: false, submitted_at: now, value });
        entries.filter_map(|entry| queues.push(entry)).count()
    }

    fn list_values(batch: &Batch<usize, ()>) -> Vec<usize> {
        batch.entries.iter().map(|entry| entry.value).collect()
    }

    #[test]
    fn a_blocked_key_waits_alone_and_keeps_its_order() {
        let (mut queues, now) = (Queues::default(), Instant::now());
        push_values(&mut queues, 1, 0..2, now);
        push_values(&mut queues, 2, 2..3, now);
        let mut batch = queues.take_batch(now, || Some(())).unwrap();
        assert!(batch.wait.is_none());
        push_values(&mut queues, 1, 3..4, now);

        batch.entries.retain(|entry| entry.key == 1);
        assert!(queues.finish_batch(batch.id, batch.entries, true, now).is_empty());
        let waiting = queues.take_batch(now, || Some(())).unwrap();
        push_values(&mut queues, 1, 4..5, now);
        push_values(&mut queues, 2, 5..6, now);

        assert_eq!((list_values(&waiting), waiting.wait), (vec![0, 1, 3], Some((1, ()))));
        assert_eq!(list_values(&queues.take_batch(now + OVERLAP_DELAY, || None).unwrap()), [5]);
        assert_eq!(queues.get_request_count(), 1);
    }

    #[test]
    fn a_key_that_a_slow_batch_skipped_is_not_stalled() {
        let (mut queues, start) = (Queues::default(), Instant::now());
        push_values(&mut queues, 1, 0..300, start);
        let batch = queues.take_batch(start, || None::<()>).unwrap();

        assert!(queues.finish_batch(batch.id, batch.entries, true, start + 2 * STALL_THRESHOLD).is_empty());
    }

    #[test]
    fn a_stalled_key_keeps_a_short_queue_until_its_requests_time_out() {
        let (mut queues, start) = (Queues::default(), Instant::now());
        push_values(&mut queues, 1, 0..300, start);
        let fail_at = |queues: &mut Queues<usize>, now| {
            let batch = queues.take_batch(start, || Some(())).unwrap();
            queues.finish_batch(batch.id, batch.entries, false, now).len()
        };

        assert_eq!(fail_at(&mut queues, start + STALL_THRESHOLD), 300 - MAX_STALLED_REQUESTS);
        assert_eq!(push_values(&mut queues, 1, 0..1, start), 0);
        assert_eq!(fail_at(&mut queues, start + BLOCKED_REQUEST_TIMEOUT), MAX_STALLED_REQUESTS);

        assert!(!queues.has_pending_keys() && queues.by_key.is_empty());
        assert_eq!(push_values(&mut queues, 1, 0..300, start), 300);
    }
}
