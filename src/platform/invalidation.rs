//! Invalidates the short-lived caches of every node after a write.
//!
//! A write names the keys that it changed, and a cached value the keys that it was read from. Nothing is removed from a
//! cache: a reader compares the value's version with the versions at which its keys were last invalidated.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use fred::prelude::PubsubInterface;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{Semaphore, mpsc};

use super::redis::Redis;

/// The maximum age of anything that is read from Postgres and served from memory.
pub const CACHE_TTL: Duration = Duration::from_millis(250);

const INVALIDATION_TOPIC: &str = "changes";
const ACKNOWLEDGEMENT_TOPIC: &str = "changes-acknowledged";
const MAX_UNSENT_ACKNOWLEDGEMENTS: usize = 1_024;

/// The hash of a row's type and id, equal on every node. A collision only causes a needless reload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CacheKey(u16);

impl CacheKey {
    pub fn new(type_name: &str, id: &str) -> Self {
        let mut checksum = flate2::Crc::new();
        checksum.update(type_name.as_bytes());
        checksum.update(id.as_bytes());
        Self(checksum.sum() as u16)
    }
}

/// What a write changed, or what a cached value depends on. `All` intersects every set, even the empty one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum KeySet {
    All,
    Only(Vec<CacheKey>),
}

impl KeySet {
    pub const EMPTY: Self = Self::Only(Vec::new());

    pub fn add_keys(&mut self, other: &Self) {
        match (&mut *self, other) {
            (Self::Only(keys), Self::Only(other_keys)) => keys.extend(other_keys),
            _ => *self = Self::All,
        }
    }

    pub fn remove_duplicates(&mut self) {
        if let Self::Only(keys) = self {
            keys.sort_unstable();
            keys.dedup();
            keys.shrink_to_fit();
        }
    }
}

impl<Id: Into<CacheKey>> FromIterator<Id> for KeySet {
    fn from_iter<Ids: IntoIterator<Item = Id>>(ids: Ids) -> Self {
        Self::Only(ids.into_iter().map(Id::into).collect())
    }
}

/// When a read began. Take it before the read, never after.
#[derive(Clone, Copy, Debug)]
pub struct CacheVersion {
    generation: u64,
    pub at: Instant,
}

impl CacheVersion {
    /// Returns whether a value that was read at this version, and depends on every key, may serve a request that
    /// arrived at `arrival`.
    pub fn is_valid_for(self, arrival: Self) -> bool {
        self.generation >= arrival.generation && arrival.at.saturating_duration_since(self.at) < CACHE_TTL
    }
}

/// The conditions under which a cached value may be served.
#[derive(Clone, Debug)]
pub struct Validity {
    pub version: CacheVersion,
    pub expires_at: Instant,
    pub keys: KeySet,
}

impl Validity {
    /// For a value whose read began at `version`, and that has no dependency yet.
    pub fn new(version: CacheVersion) -> Self {
        Self { version, expires_at: version.at + CACHE_TTL, keys: KeySet::EMPTY }
    }

    /// Records that the value was computed from another cached value, which was valid at or after `self.version`.
    pub fn add_dependency(&mut self, dependency: &Self) {
        self.expires_at = self.expires_at.min(dependency.expires_at);
        self.keys.add_keys(&dependency.keys);
    }
}

#[derive(Serialize, Deserialize)]
struct Message {
    id: u64,
    keys: KeySet,
}

pub struct CacheInvalidator(Arc<State>);

struct State {
    /// The number of invalidations so far.
    generation: AtomicU64,
    /// The generation of the last invalidation of `KeySet::All`.
    full_generation: AtomicU64,
    /// The generation of each key's last invalidation.
    key_generations: Box<[AtomicU64]>,
    update_lock: Mutex<()>,
    live_node_count: Arc<AtomicU32>,
    /// This node's messages that await acknowledgements, by id. Each acknowledgement adds a permit.
    pending: Mutex<foldhash::HashMap<u64, Arc<Semaphore>>>,
}

impl State {
    fn invalidate_keys(&self, keys: &KeySet) {
        let _guard = self.update_lock.lock();
        let generation = self.generation.load(Ordering::SeqCst) + 1;
        match keys {
            KeySet::All => self.full_generation.store(generation, Ordering::SeqCst),
            KeySet::Only(keys) => {
                keys.iter()
                    .for_each(|key| self.key_generations[usize::from(key.0)].store(generation, Ordering::SeqCst));
            }
        }
        // Last, so that a reader who has the new generation cannot accept a value that it invalidates.
        self.generation.store(generation, Ordering::SeqCst);
    }

    /// Returns whether `message_id` is a pending message of this node.
    fn record_acknowledgement(&self, message_id: u64) -> bool {
        self.pending.lock().get(&message_id).map(|acknowledgements| acknowledgements.add_permits(1)).is_some()
    }
}

/// The ids of other nodes' messages that this node has applied and not yet acknowledged.
pub struct AcknowledgementQueue(tokio::sync::Mutex<mpsc::Receiver<u64>>);

impl AcknowledgementQueue {
    pub async fn publish_all(&self, redis: &Redis) {
        while let Some(message_id) = self.0.lock().await.recv().await {
            redis.publish(ACKNOWLEDGEMENT_TOPIC, message_id.to_string()).await;
        }
    }
}

/// Removes a message from `State::pending`, also when its sender is cancelled.
struct PendingMessage<'a>(&'a State, u64);

impl Drop for PendingMessage<'_> {
    fn drop(&mut self) {
        self.0.pending.lock().remove(&self.1);
    }
}

impl CacheInvalidator {
    pub fn listen(redis: &Redis, live_node_count: Arc<AtomicU32>) -> (Self, AcknowledgementQueue) {
        let state = Arc::new(State {
            generation: AtomicU64::default(),
            full_generation: AtomicU64::default(),
            key_generations: (0..=u16::MAX).map(|_| AtomicU64::default()).collect(),
            update_lock: Mutex::default(),
            live_node_count,
            pending: Mutex::default(),
        });
        let (sender, receiver) = mpsc::channel(MAX_UNSENT_ACKNOWLEDGEMENTS);
        let listener = state.clone();
        redis.listen(INVALIDATION_TOPIC, move |payload| match serde_json::from_slice(payload) {
            Ok(Message { id, .. }) if listener.record_acknowledgement(id) => {}
            Ok(Message { id, keys }) => {
                listener.invalidate_keys(&keys);
                // Without the acknowledgement, the writer waits for `CACHE_TTL` instead.
                let _ = sender.try_send(id);
            }
            Err(_) => listener.invalidate_keys(&KeySet::All),
        });
        let listener = state.clone();
        redis.listen(ACKNOWLEDGEMENT_TOPIC, move |payload| {
            if let Ok(message_id) = serde_json::from_slice(payload) {
                listener.record_acknowledgement(message_id);
            }
        });
        (Self(state), AcknowledgementQueue(receiver.into()))
    }

    pub async fn invalidate_cache(&self, redis: &Redis) {
        self.invalidate_keys(redis, KeySet::All).await;
    }

    /// Call it after the commit. Returns when every node has acknowledged the invalidation, or else when
    /// `CACHE_TTL` has expired what they cached, so that the writer's next request sees the write on any node.
    pub async fn invalidate_keys(&self, redis: &Redis, mut keys: KeySet) {
        let deadline = Instant::now() + CACHE_TTL;
        keys.remove_duplicates();
        self.0.invalidate_keys(&keys);

        let (id, acknowledgements) = (rand::random(), Arc::new(Semaphore::new(0)));
        self.0.pending.lock().insert(id, acknowledgements.clone());
        let _pending = PendingMessage(&self.0, id);
        let payload = serde_json::to_string(&Message { id, keys }).unwrap_or_default();
        match redis.call(|client| client.publish::<u32, _, _>(redis.key(INVALIDATION_TOPIC), payload)).await {
            Some(subscriber_count) => {
                // Redis counts neither a node that is reconnecting, nor the subscribers of a cluster's other masters.
                let node_count = subscriber_count.max(self.0.live_node_count.load(Ordering::Relaxed));
                drop(tokio::time::timeout_at(deadline.into(), acknowledgements.acquire_many(node_count)).await);
            }
            None => tokio::time::sleep_until(deadline.into()).await,
        }
    }

    pub fn get_version(&self) -> CacheVersion {
        CacheVersion { generation: self.0.generation.load(Ordering::SeqCst), at: Instant::now() }
    }

    /// Returns whether a cached value may serve a request that arrived at `arrival`.
    pub fn is_valid(&self, validity: &Validity, arrival: CacheVersion) -> bool {
        let generation = validity.version.generation;
        let is_unchanged = |invalidated_at: &AtomicU64| invalidated_at.load(Ordering::SeqCst) <= generation;
        arrival.at < validity.expires_at
            && match &validity.keys {
                _ if generation >= arrival.generation => true,
                KeySet::All => false,
                KeySet::Only(keys) => {
                    is_unchanged(&self.0.full_generation)
                        && keys.iter().all(|key| is_unchanged(&self.0.key_generations[usize::from(key.0)]))
                }
            }
    }
}
