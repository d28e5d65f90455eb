//! Node-wide snapshots of public data, loaded single-flight and invalidated by key.
//!
//! Time is divided into epochs of `CACHE_TTL`, and a snapshot expires at the end of the epoch in which its read began.
//! The first miss of an epoch also reloads the keys that were used in the last few, so a working set costs one
//! statement per type and epoch, however its requests are spread over time.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use parking_lot::Mutex;
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use super::batch::{BatchResult, BatchSource, load_in_batch};
use super::source::{Load, MAX_BATCH_SIZE};
use crate::app::App;
use crate::platform::error::{Error, Result};
use crate::platform::invalidation::{CACHE_TTL, Validity};

/// For each type.
const MAX_CACHED_ROWS: usize = 10_000;
const WORKING_SET_EPOCHS: u32 = 4;

static FIRST_EPOCH_START: LazyLock<Instant> = LazyLock::new(Instant::now);

fn get_epoch_end(at: Instant) -> Instant {
    let epoch = at.saturating_duration_since(*FIRST_EPOCH_START).as_nanos() / CACHE_TTL.as_nanos();
    *FIRST_EPOCH_START + CACHE_TTL * u32::try_from(epoch + 1).unwrap_or(u32::MAX)
}

pub struct Snapshot<T> {
    /// `None` if the key names nothing.
    value: Option<Arc<T>>,
    pub validity: Validity,
    is_used: AtomicBool,
}

impl<T: Load> Snapshot<T> {
    /// Returns the value, with the stock changes that this node has learned of since it was read.
    pub fn get_value(&self, app: &App) -> Option<Arc<T>> {
        let value = self.value.as_ref()?;
        Some(value.apply_recent_stock(app, self.validity.version.at).map_or_else(|| value.clone(), Arc::new))
    }

    fn get_row_count(&self) -> usize {
        self.value.as_ref().map_or(1, |value| value.get_row_count().max(1))
    }
}

#[derive(Clone)]
struct RowWeighter;

impl<T: Load> Weighter<T::Key, Arc<Snapshot<T>>> for RowWeighter {
    fn weight(&self, _: &T::Key, snapshot: &Arc<Snapshot<T>>) -> u64 {
        snapshot.get_row_count() as u64
    }
}

/// The keys that have been used in the last `WORKING_SET_EPOCHS`, up to `MAX_BATCH_SIZE` rows.
struct WorkingSet<Key> {
    epoch_end: Instant,
    /// Each key's row count, and the end of the epoch of its last use.
    keys: foldhash::HashMap<Key, (usize, Instant)>,
    row_count: usize,
}

struct SnapshotCache<T: Load> {
    snapshots: Cache<T::Key, Arc<Snapshot<T>>, RowWeighter>,
    working_set: Mutex<WorkingSet<T::Key>>,
}

impl<T: Load> Default for SnapshotCache<T> {
    fn default() -> Self {
        // A low estimate of the item count gives few shards, each of which can then hold a full page.
        let snapshots = Cache::with_weighter(256, MAX_CACHED_ROWS as u64, RowWeighter);
        let working_set = WorkingSet { epoch_end: *FIRST_EPOCH_START, keys: Default::default(), row_count: 0 };
        Self { snapshots, working_set: Mutex::new(working_set) }
    }
}

impl<T: Load> SnapshotCache<T> {
    fn get_valid(&self, app: &App, key: &T::Key) -> Option<Arc<Snapshot<T>>> {
        let invalidator = &app.platform.invalidator;
        self.snapshots.get(key).filter(|snapshot| invalidator.is_valid(&snapshot.validity, invalidator.get_version()))
    }

    fn record_use(&self, key: &T::Key, snapshot: &Snapshot<T>) {
        if !snapshot.is_used.load(Ordering::Relaxed) && !snapshot.is_used.swap(true, Ordering::Relaxed) {
            let (working_set, row_count) = (&mut *self.working_set.lock(), snapshot.get_row_count());
            working_set.row_count -= working_set.keys.remove(key).map_or(0, |(old_row_count, _)| old_row_count);
            if working_set.row_count + row_count <= MAX_BATCH_SIZE {
                working_set.row_count += row_count;
                working_set.keys.insert(key.clone(), (row_count, working_set.epoch_end));
            }
        }
    }

    /// Returns the working set, on the first call for `epoch_end`.
    fn list_prefetch_keys(&self, epoch_end: Instant) -> Vec<T::Key> {
        let mut working_set = self.working_set.lock();
        if std::mem::replace(&mut working_set.epoch_end, epoch_end) == epoch_end {
            return Vec::new();
        }
        working_set.keys.retain(|_, (_, used_at)| *used_at + CACHE_TTL * WORKING_SET_EPOCHS >= epoch_end);
        working_set.row_count = working_set.keys.values().map(|(row_count, _)| row_count).sum();
        working_set.keys.keys().cloned().collect()
    }
}

impl<T: Load> BatchSource for SnapshotCache<T> {
    type Key = T::Key;
    type Value = Arc<Snapshot<T>>;

    async fn load_batch(app: &App, keys: Vec<T::Key>) -> BatchResult<Self> {
        let cache = app.loaders.get_or_default::<Self>();
        let (mut snapshots, mut missing_keys) = (HashMap::new(), foldhash::HashSet::default());
        // The preceding batch may have loaded a key while it waited.
        for key in keys {
            match cache.get_valid(app, &key) {
                Some(snapshot) => drop(snapshots.insert(key, snapshot)),
                None => drop(missing_keys.insert(key)),
            }
        }
        if missing_keys.is_empty() {
            return Ok(snapshots);
        }
        let version = app.platform.invalidator.get_version();
        let (now, epoch_end) = (app.platform.shop.now(), get_epoch_end(version.at));
        missing_keys.extend(cache.list_prefetch_keys(epoch_end));
        let missing_keys: Vec<_> = missing_keys.into_iter().collect();
        let mut values = T::load(app, &missing_keys).await?;
        for key in missing_keys {
            let value = values.remove(&key);
            let lifetime = value.as_ref().and_then(T::get_valid_until).map(|until| (until - now).to_std());
            let expires_at =
                lifetime.map_or(epoch_end, |lifetime| epoch_end.min(version.at + lifetime.unwrap_or_default()));
            let validity = Validity { version, expires_at, keys: T::get_cache_keys(&key, value.as_ref()) };
            let snapshot = Arc::new(Snapshot { value: value.map(Arc::new), validity, is_used: AtomicBool::new(false) });
            cache.snapshots.insert(key.clone(), snapshot.clone());
            snapshots.insert(key, snapshot);
        }
        Ok(snapshots)
    }
}

pub fn get_snapshot<T: Load>(app: &App, key: &T::Key) -> Option<Arc<Snapshot<T>>> {
    let cache = app.loaders.get_or_default::<SnapshotCache<T>>();
    cache.get_valid(app, key).inspect(|snapshot| cache.record_use(key, snapshot))
}

/// For a key that `get_snapshot` has missed.
pub async fn load_snapshot<T: Load>(app: &Arc<App>, key: T::Key) -> Result<Arc<Snapshot<T>>> {
    let snapshot = load_in_batch::<SnapshotCache<T>>(app, key.clone()).await?;
    let snapshot = snapshot.ok_or_else(|| Error::internal("a snapshot batch omitted a requested key"))?;
    app.loaders.get_or_default::<SnapshotCache<T>>().record_use(&key, &snapshot);
    Ok(snapshot)
}
