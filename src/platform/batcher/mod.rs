//! Group commit. Requests wait in bounded queues; a batch takes whatever waits, stores it in one transaction, and only
//! then responds. `queue` chooses the batches, and this file runs them.

mod queue;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, oneshot};
use tokio::time::timeout;

use self::queue::{Batch, Entry, OVERLAP_DELAY, Queues};
use super::database::{BatchConnection, distinct};
use super::error::{Error, Result};
use super::task::spawn_supervised;
use super::{Platform, metrics, trace};

/// For a connection that went silent; Postgres ends a slow statement sooner.
const BATCH_TIMEOUT: Duration = Duration::from_secs(10);
const IDLE_CHECK_INTERVAL: Duration = Duration::from_secs(1);

pub trait BatchHandler: Send + Sync + 'static {
    /// Must be safe to apply twice: a batch whose outcome is unknown runs again.
    type Request: Send + Sync + 'static;
    type Response: Send + 'static;
    /// The metrics' `work` label.
    const NAME: &'static str;

    /// How many rows a request writes, roughly.
    fn get_weight(_request: &Self::Request) -> usize {
        1
    }

    /// Commits the requests and returns the outcome of each, in order, leaving no transaction open. It may wait for
    /// the lock of `wait_key` before it takes any other, and must skip every other key that is locked. Batches
    /// therefore cannot deadlock, and none waits while it holds a key.
    fn run_batch(
        &self,
        connection: &mut BatchConnection,
        requests: &[Self::Request],
        wait_key: Option<i64>,
    ) -> impl Future<Output = Result<Vec<Outcome<Self::Response>>>> + Send;
}

pub enum Outcome<Response> {
    Completed(Response),
    /// Nothing was done, because another transaction has locked this key.
    Blocked(i64),
}

type Responder<H> = oneshot::Sender<Result<<H as BatchHandler>::Response>>;
type Submission<H> = (<H as BatchHandler>::Request, Responder<H>);

pub struct Batcher<H: BatchHandler> {
    scheduler: Arc<Scheduler<H>>,
}

struct Scheduler<H: BatchHandler> {
    handler: Arc<H>,
    platform: Arc<Platform>,
    queues: Mutex<Queues<Submission<H>>>,
    wakeup: Notify,
}

impl<H: BatchHandler> Batcher<H> {
    /// Batches are tasks of their own, so a client that disconnects cancels nothing.
    pub fn start(handler: Arc<H>, platform: &Arc<Platform>) -> Self {
        let scheduler = Arc::new(Scheduler {
            handler,
            platform: platform.clone(),
            queues: Mutex::default(),
            wakeup: Notify::new(),
        });
        let (_runtime, supervised) = (platform.writing.enter(), scheduler.clone());
        spawn_supervised("schedule_batches", move || supervised.clone().run());
        let watched = scheduler.clone();
        metrics::watch_queue(H::NAME, move || watched.queues.lock().get_request_count());
        Self { scheduler }
    }

    /// `key` is the row that `request` locks, or one of them. Requests with one key are decided in order of arrival.
    pub async fn submit(&self, key: i64, request: H::Request) -> Result<H::Response> {
        self.submit_with_priority(key, request, false).await
    }

    /// A full queue never rejects a request that `is_essential`, so the caller bounds their number.
    pub async fn submit_with_priority(&self, key: i64, request: H::Request, is_essential: bool) -> Result<H::Response> {
        let _span = trace::create_batch_wait_span(H::NAME, key);
        let (responder, response) = oneshot::channel();
        let (weight, submitted_at) = (H::get_weight(&request), Instant::now());
        let entry = Entry { key, weight, is_essential, submitted_at, value: (request, responder) };
        let Some(must_wake) = self.scheduler.queues.lock().push(entry) else {
            metrics::shed("writer_queue");
            return Err(Error::unavailable(format!("the {} queue has no capacity for key {key}", H::NAME)));
        };
        if must_wake {
            self.scheduler.wakeup.notify_one();
        }
        response.await.map_err(|_| Error::unavailable(format!("the {} batch ended without a response", H::NAME)))?
    }
}

impl<H: BatchHandler> Scheduler<H> {
    async fn run(self: Arc<Self>) {
        let connections = &self.platform.batch_connections;
        loop {
            let has_pending_keys = {
                let mut queues = self.queues.lock();
                while let Some(batch) = queues.take_batch(Instant::now(), || connections.try_acquire_wait_permit()) {
                    tokio::spawn(self.clone().run_batch(batch));
                }
                queues.has_pending_keys()
            };
            connections.return_idle_connections();
            let delay = if has_pending_keys { OVERLAP_DELAY / 2 } else { IDLE_CHECK_INTERVAL };
            let _ = timeout(delay, self.wakeup.notified()).await;
        }
    }

    /// A part of the batch that fails for a reason of its own is split in two, until the cause is alone.
    async fn run_batch(self: Arc<Self>, batch: Batch<Submission<H>, OwnedSemaphorePermit>) {
        let Batch { id, entries, wait } = batch;
        let (entry_count, wait_key) = (entries.len(), wait.as_ref().map(|(key, _)| *key));
        metrics::batch(H::NAME, entry_count);
        let _span = trace::create_batch_span(H::NAME, entry_count);
        let (mut parts, mut blocked_entries) = (vec![entries], Vec::new());
        while let Some(part) = parts.pop() {
            let (requests, entries): (Vec<_>, Vec<_>) = part.into_iter().map(Entry::split_request).unzip();
            let result = self.run_with_retry(&requests, wait_key).await;
            let entries = entries.into_iter().zip(requests).map(|(entry, request)| entry.join_request(request));
            match result {
                Ok(outcomes) => {
                    for (entry, outcome) in entries.zip(outcomes) {
                        match outcome {
                            Outcome::Completed(response) => drop(entry.value.1.send(Ok(response))),
                            Outcome::Blocked(key) => blocked_entries.push(Entry { key, ..entry }),
                        }
                    }
                }
                Err(error) => {
                    let mut entries: Vec<_> = entries.collect();
                    let keys = distinct(entries.iter().map(|entry| entry.key));
                    if error.is_lock_timeout() && keys.len() == 1 {
                        blocked_entries.extend(entries);
                    } else if error.is_lock_timeout() {
                        let (first, second) = entries.into_iter().partition(|entry| entry.key < keys[keys.len() / 2]);
                        parts.extend([second, first]);
                    } else if entries.len() > 1 && !matches!(error, Error::Unavailable(_)) {
                        let second = entries.split_off(entries.len() / 2);
                        parts.extend([second, entries]);
                    } else {
                        tracing::warn!(?error, work = H::NAME, request_count = entries.len(), ?keys, "a batch failed");
                        entries.into_iter().for_each(|entry| drop(entry.value.1.send(Err(error.clone()))));
                    }
                }
            }
        }
        drop(wait);
        let made_progress = blocked_entries.len() < entry_count;
        let rejected = self.queues.lock().finish_batch(id, blocked_entries, made_progress, Instant::now());
        self.wakeup.notify_one();
        for Entry { key, value: (_, responder), .. } in rejected {
            metrics::shed("writer_queue");
            let cause = format!("{} key {key} is locked by another transaction", H::NAME);
            drop(responder.send(Err(Error::unavailable(cause))));
        }
    }

    /// Runs again, on a new connection, if a reused one may have broken while it was idle.
    async fn run_with_retry(
        &self,
        requests: &[H::Request],
        wait_key: Option<i64>,
    ) -> Result<Vec<Outcome<H::Response>>> {
        let connections = &self.platform.batch_connections;
        let connection = connections.acquire().await?;
        let is_reused = connection.is_reused;
        match self.run_once(connection, requests, wait_key).await {
            Err(error @ Error::Unavailable(_)) if is_reused && !error.is_lock_timeout() => {
                self.run_once(connections.acquire().await?, requests, wait_key).await
            }
            result => result,
        }
    }

    async fn run_once(
        &self,
        mut connection: BatchConnection,
        requests: &[H::Request],
        wait_key: Option<i64>,
    ) -> Result<Vec<Outcome<H::Response>>> {
        let acquired_at = connection.acquired_at;
        let mut is_reusable = false;
        let attempt = async {
            let attempt = AssertUnwindSafe(self.handler.run_batch(&mut connection, requests, wait_key)).catch_unwind();
            let result = attempt.await.map_err(|_| Error::internal(format!("the {} batch panicked", H::NAME)))?;
            is_reusable = match &result {
                Ok(_) => true,
                Err(error @ Error::Unavailable(_)) if !error.is_lock_timeout() => false,
                Err(_) => connection.roll_back().await.is_ok(),
            };
            result
        };
        let attempt = self.platform.database.primary.cancel_on_failover_since(acquired_at, attempt);
        let result = timeout(BATCH_TIMEOUT, attempt).await.unwrap_or_else(|_| {
            let (name, count) = (H::NAME, requests.len());
            Err(Error::unavailable(format!("{name} batch timed out after {BATCH_TIMEOUT:?} (request_count={count})")))
        });
        match is_reusable {
            true => self.platform.batch_connections.release(connection),
            false => self.platform.batch_connections.discard(connection),
        }
        result
    }
}

impl<Request, Responder> Entry<(Request, Responder)> {
    fn split_request(self) -> (Request, Entry<Responder>) {
        let Self { key, weight, is_essential, submitted_at, value: (request, value) } = self;
        (request, Entry { key, weight, is_essential, submitted_at, value })
    }
}

impl<Responder> Entry<Responder> {
    fn join_request<Request>(self, request: Request) -> Entry<(Request, Responder)> {
        let Self { key, weight, is_essential, submitted_at, value } = self;
        Entry { key, weight, is_essential, submitted_at, value: (request, value) }
    }
}
