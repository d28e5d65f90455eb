//! Batches loads across requests. One batch per type runs at a time, and the next takes every key that has arrived
//! meanwhile, with no timer. A key never joins a running batch, so its value reflects every earlier commit.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::SetOnce;

use super::source::{Load, MAX_BATCH_SIZE};
use crate::app::App;
use crate::platform::error::{Error, Result};

const MAX_WAITING_BATCHES: usize = 32;
/// For a connection that has gone silent: longer than the wait for a connection plus the statement timeout.
const BATCH_TIMEOUT: Duration = Duration::from_secs(20);

pub(super) trait BatchSource: 'static {
    type Key: Clone + Eq + Hash + Send + Sync;
    type Value: Clone + Send + Sync;

    fn load_batch(app: &App, keys: Vec<Self::Key>) -> impl Future<Output = BatchResult<Self>> + Send;
}

pub(super) type BatchResult<S> = Result<HashMap<<S as BatchSource>::Key, <S as BatchSource>::Value>>;

struct Batch<S: BatchSource> {
    keys: HashSet<S::Key>,
    result: Arc<SetOnce<BatchResult<S>>>,
}

struct Queue<S: BatchSource> {
    waiting: VecDeque<Batch<S>>,
    is_running: bool,
}

impl<S: BatchSource> Default for Queue<S> {
    fn default() -> Self {
        Self { waiting: VecDeque::new(), is_running: false }
    }
}

/// Adds `key` to the last waiting batch, and returns the cell that will hold that batch's result.
fn enqueue_key<S: BatchSource>(app: &Arc<App>, key: S::Key) -> Result<Arc<SetOnce<BatchResult<S>>>> {
    let mut queue = app.loaders.get_or_default::<Mutex<Queue<S>>>().lock();
    if let Some(batch) = queue.waiting.back_mut().filter(|batch| batch.keys.len() < MAX_BATCH_SIZE) {
        batch.keys.insert(key);
        return Ok(batch.result.clone());
    }
    if queue.waiting.len() >= MAX_WAITING_BATCHES {
        return Err(Error::unavailable(format!(
            "{MAX_WAITING_BATCHES} batches of {} wait",
            std::any::type_name::<S>()
        )));
    }
    let result = Arc::new(SetOnce::new());
    queue.waiting.push_back(Batch { keys: HashSet::from_iter([key]), result: result.clone() });
    if !std::mem::replace(&mut queue.is_running, true) {
        // A task of its own, so that a cancelled request fails no other. It starts on this thread when the request
        // yields, by which time the request has enqueued the keys of its whole page.
        tokio::spawn(run_batches::<S>(app.clone()));
    }
    Ok(result)
}

async fn run_batches<S: BatchSource>(app: Arc<App>) {
    let take_batch = || {
        let mut queue = app.loaders.get_or_default::<Mutex<Queue<S>>>().lock();
        queue.is_running = !queue.waiting.is_empty();
        queue.waiting.pop_front()
    };
    while let Some(Batch { keys, result }) = take_batch() {
        // Every request of this batch has been cancelled.
        if Arc::strong_count(&result) == 1 {
            continue;
        }
        let key_count = keys.len();
        let describe = |failure| format!("a batch of {} {failure} (key_count={key_count})", std::any::type_name::<S>());
        let load = app.platform.database.primary.cancel_on_failover(S::load_batch(&app, keys.into_iter().collect()));
        let _ = result.set(match tokio::time::timeout(BATCH_TIMEOUT, AssertUnwindSafe(load).catch_unwind()).await {
            Ok(Ok(values)) => values,
            Ok(Err(_)) => Err(Error::internal(describe("panicked"))),
            Err(_) => Err(Error::unavailable(describe("timed out"))),
        });
    }
}

pub(super) async fn load_in_batch<S: BatchSource>(app: &Arc<App>, key: S::Key) -> Result<Option<S::Value>> {
    let result = enqueue_key::<S>(app, key.clone())?;
    result.wait().await.as_ref().map(|values| values.get(&key).cloned()).map_err(Error::clone)
}

struct Uncached<T>(T);

impl<T: Load> BatchSource for Uncached<T> {
    type Key = T::Key;
    type Value = Arc<T>;

    async fn load_batch(app: &App, keys: Vec<T::Key>) -> BatchResult<Self> {
        Ok(T::load(app, &keys).await?.into_iter().map(|(key, value)| (key, Arc::new(value))).collect())
    }
}

pub async fn load_batched<T: Load>(app: &Arc<App>, key: T::Key) -> Result<Option<Arc<T>>> {
    load_in_batch::<Uncached<T>>(app, key).await
}
