//! Serializes a subscription's events: once for all subscribers if an event is public, and at a limited share of one
//! core if it is large.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use async_graphql::{Context, SelectionField};
use bytes::Bytes;
use parking_lot::Mutex;
use quick_cache::sync::{Cache, DefaultLifecycle, PlaceholderGuard};
use quick_cache::{DefaultHashBuilder, Weighter};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::sync::MutexGuard;
use tokio::time::{Instant, sleep_until};

const CACHE_BYTES: u64 = 16 << 20;
const ENTRY_OVERHEAD_BYTES: usize = 128;
/// Events with at least this many values are resolved one at a time.
const LARGE_EVENT_VALUES: usize = 500;
/// Each large event is followed by a pause as long as its resolution. Pauses are added up to this, for the timer.
const MIN_PAUSE: Duration = Duration::from_millis(5);

static PAYLOADS: LazyLock<Cache<EventKey, Bytes, ByLength>> =
    LazyLock::new(|| Cache::with_weighter(1_000, CACHE_BYTES, ByLength));
/// When the next large event may start. A private event can wait for Postgres, which must not delay public ones.
static PUBLIC_SCHEDULE: Schedule = LazyLock::new(|| Instant::now().into());
static PRIVATE_SCHEDULE: Schedule = LazyLock::new(|| Instant::now().into());

type Schedule = LazyLock<tokio::sync::Mutex<Instant>>;

/// Equal for events that have the same response for every caller.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct EventKey {
    pub selection_hash: [u8; 32],
    pub content_hash: u64,
}

#[derive(Clone)]
struct ByLength;

impl Weighter<EventKey, Bytes> for ByLength {
    fn weight(&self, _: &EventKey, payload: &Bytes) -> u64 {
        (ENTRY_OVERHEAD_BYTES + payload.len()) as u64
    }
}

type VacantEntry =
    PlaceholderGuard<'static, EventKey, Bytes, ByLength, DefaultHashBuilder, DefaultLifecycle<EventKey, Bytes>>;

/// One for each subscription. Its resolver may call `begin_event` before it yields an event, and the executor calls
/// `finish_event` with each response.
pub struct EventEncoder {
    /// The subscription's cost: the most values that one event can have.
    pub max_value_count: usize,
    current: Mutex<CurrentEvent>,
}

#[derive(Default)]
struct CurrentEvent {
    cached_payload: Option<Bytes>,
    /// Other subscribers to the event wait until this is filled or dropped.
    vacant_entry: Option<VacantEntry>,
    /// With the time at which it was locked.
    schedule: Option<(MutexGuard<'static, Instant>, Instant)>,
}

pub fn get_event_encoder(context: &Context<'_>) -> Arc<EventEncoder> {
    context.data_unchecked::<Arc<EventEncoder>>().clone()
}

impl EventEncoder {
    pub fn new(max_value_count: usize) -> Self {
        Self { max_value_count, current: Mutex::default() }
    }

    /// Returns false if the event is serialized already. Whatever the resolver then yields is discarded.
    pub async fn begin_event(&self, key: Option<EventKey>, value_count: usize) -> bool {
        let mut event = CurrentEvent::default();
        if let Some(key) = key {
            match PAYLOADS.get_value_or_guard_async(&key).await {
                Ok(payload) => event.cached_payload = Some(payload),
                Err(entry) => event.vacant_entry = Some(entry),
            }
        }
        let must_resolve = event.cached_payload.is_none();
        if must_resolve && value_count >= LARGE_EVENT_VALUES {
            let schedule = if key.is_some() { &PUBLIC_SCHEDULE } else { &PRIVATE_SCHEDULE };
            event.schedule = Some((Box::pin(lock_schedule(schedule)).await, Instant::now()));
        }
        *self.current.lock() = event;
        must_resolve
    }

    pub fn finish_event(&self, serialize: impl FnOnce() -> Bytes) -> Bytes {
        let event = std::mem::take(&mut *self.current.lock());
        let payload = event.cached_payload.unwrap_or_else(serialize);
        if let Some(entry) = event.vacant_entry {
            let _ = entry.insert(payload.clone());
        }
        if let Some((mut next_start, started_at)) = event.schedule {
            *next_start = started_at.max(*next_start) + 2 * started_at.elapsed();
        }
        payload
    }
}

async fn lock_schedule(schedule: &'static Schedule) -> MutexGuard<'static, Instant> {
    let next_start = schedule.lock().await;
    if *next_start > Instant::now() + MIN_PAUSE {
        sleep_until(*next_start).await;
    }
    next_start
}

/// What a subscription selects. Only for types whose fields take no arguments, and that are no unions or interfaces.
#[derive(Clone, Copy)]
pub struct Selection {
    pub hash: [u8; 32],
    /// Of fields without subfields.
    pub leaf_count: usize,
}

impl Selection {
    pub fn new(root: SelectionField<'_>) -> Self {
        let mut leaf_count = 0;
        let tree = describe_field(root, &mut leaf_count);
        Self { hash: Sha256::digest(tree.to_string()).into(), leaf_count }
    }
}

fn describe_field(field: SelectionField<'_>, leaf_count: &mut usize) -> Value {
    let subfields: Vec<_> = field.selection_set().map(|subfield| describe_field(subfield, leaf_count)).collect();
    *leaf_count += usize::from(subfields.is_empty());
    json!([field.alias(), field.name(), subfields])
}
