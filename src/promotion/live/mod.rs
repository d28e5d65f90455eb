//! Live stock. A node tracks the ranges that are in use: its own order batches update them directly, Redis carries other
//! nodes' changes, and polling Postgres repairs whatever Redis lost.

mod range_stock;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use async_graphql::SimpleObject;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, PgExecutor};
use tokio::sync::{Notify, Semaphore};
use tokio::time::sleep;

pub use self::range_stock::{RangeStock, StockUpdate, UpdateKind};
use super::GoodId;
use super::range_controls::is_range_paused;
use super::recent::RecentLevels;
use crate::activity::RangeId;
use crate::platform::Platform;
use crate::platform::error::Result;
use crate::platform::task::spawn_supervised;

const TOPIC: &str = "stock";
const PAUSE_TOPIC: &str = "range-pauses";
const PUBLISH_INTERVAL: Duration = Duration::from_millis(20);
const POLL_INTERVAL_WITH_REDIS: Duration = Duration::from_secs(1);
const POLL_INTERVAL_WITHOUT_REDIS: Duration = Duration::from_millis(150);

/// How long a range stays tracked after the last call of `get_level` for it.
const IDLE_TIMEOUT: Duration = Duration::from_mins(1);

/// A good's stock counters at one time.
#[derive(Clone, Copy, Debug, PartialEq, Hash, FromRow, Serialize, Deserialize, SimpleObject)]
#[graphql(name = "GoodStock")]
pub struct StockLevel {
    #[graphql(skip)]
    pub range_id: RangeId,
    /// The promotion good's id.
    pub id: GoodId,
    #[graphql(skip)]
    pub version: i64,
    /// The number of units that are neither held nor sold.
    pub remaining: i32,
    /// The units held for orders that wait for payment.
    pub reserved: i32,
    /// The units paid for.
    pub sold: i32,
    /// Whether an operator has paused the good, its range or its activity, or has removed the good.
    pub paused: bool,
    /// How many shoppers are on its waitlist.
    #[graphql(name = "waitlistLength")]
    pub waiting: i32,
}

impl StockLevel {
    /// Whether the good's flash price is in force during its range.
    pub fn sets_price(self) -> bool {
        self.remaining > 0 && !self.paused
    }
}

/// The select list and table of a `StockLevel`.
macro_rules! select_levels {
    () => {
        "SELECT range_id, id, version, remaining, reserved, sold, paused, waiting FROM goods "
    };
}

pub async fn load_levels(executor: impl PgExecutor<'_>, ids: &[GoodId]) -> Result<Vec<StockLevel>> {
    Ok(sqlx::query_as(concat!(select_levels!(), "WHERE id = ANY($1)")).bind(ids).fetch_all(executor).await?)
}

pub struct LiveStock {
    pub recent: RecentLevels,
    platform: Arc<Platform>,
    ranges: Mutex<HashMap<RangeId, Weak<RangeStock>>>,
    unpublished: Mutex<HashMap<GoodId, StockLevel>>,
    has_unpublished: Notify,
    /// How many pauses and resumes of activities and ranges Redis has reported.
    pause_change_count: AtomicU64,
    /// Limits the connections that polling takes from other jobs.
    read_permits: Semaphore,
}

impl LiveStock {
    pub fn start(platform: Arc<Platform>) -> Arc<Self> {
        let live = Arc::new(Self {
            recent: RecentLevels::default(),
            platform,
            ranges: Mutex::default(),
            unpublished: Mutex::default(),
            has_unpublished: Notify::new(),
            pause_change_count: AtomicU64::default(),
            read_permits: Semaphore::new(1),
        });
        let listener = live.clone();
        live.platform.redis.listen(TOPIC, move |message| {
            listener.apply_levels(&serde_json::from_slice::<Vec<StockLevel>>(message).unwrap_or_default());
        });
        let listener = live.clone();
        live.platform.redis.listen(PAUSE_TOPIC, move |_| {
            listener.pause_change_count.fetch_add(1, Ordering::Relaxed);
        });
        let publisher = live.clone();
        spawn_supervised("publish_stock", move || publisher.clone().forward_to_redis());
        live
    }

    /// Passes committed levels to this node's subscribers and to the other nodes.
    pub fn publish_stock(&self, levels: &[StockLevel]) {
        if !levels.is_empty() {
            self.apply_levels(levels);
            self.unpublished.lock().extend(levels.iter().map(|level| (level.id, *level)));
            self.has_unpublished.notify_one();
        }
    }

    /// Has every node read whether its tracked ranges are paused, without waiting for their next poll.
    pub async fn publish_pause_change(&self) {
        self.platform.redis.publish(PAUSE_TOPIC, String::new()).await;
    }

    /// The range is tracked for as long as the returned value is alive.
    pub async fn track_range(self: &Arc<Self>, range_id: RangeId) -> Result<Arc<RangeStock>> {
        let range = {
            let mut ranges = self.ranges.lock();
            ranges.get(&range_id).and_then(Weak::upgrade).unwrap_or_else(|| {
                let range = RangeStock::start();
                ranges.retain(|_, range| range.strong_count() > 0);
                ranges.insert(range_id, Arc::downgrade(&range));
                let (live, weak_range) = (self.clone(), Arc::downgrade(&range));
                spawn_supervised("poll_stock", move || live.clone().poll_range(range_id, weak_range.clone()));
                range
            })
        };
        range.loaded.get_or_try_init(|| self.load_range(range_id, &range)).await?;
        Ok(range)
    }

    /// Returns a good's newest known level. Only the first call for its range waits for Postgres.
    pub async fn get_level(self: &Arc<Self>, range_id: RangeId, id: GoodId) -> Result<Option<StockLevel>> {
        let range = self.track_range(range_id).await?;
        if range.last_used_at.lock().replace(Instant::now()).is_none() {
            tokio::spawn(range.clone().retain_until_unused(IDLE_TIMEOUT));
        }
        Ok(range.get_level(id))
    }

    fn apply_levels(&self, levels: &[StockLevel]) {
        self.recent.insert_levels(levels);
        for levels in levels.chunk_by(|a, b| a.range_id == b.range_id) {
            let range = self.ranges.lock().get(&levels[0].range_id).and_then(Weak::upgrade);
            if let Some(range) = range {
                range.apply_levels(levels);
            }
        }
    }

    async fn forward_to_redis(self: Arc<Self>) {
        loop {
            self.has_unpublished.notified().await;
            let levels: Vec<StockLevel> = self.unpublished.lock().drain().map(|(_, level)| level).collect();
            if let Ok(message) = serde_json::to_string(&levels) {
                self.platform.redis.publish(TOPIC, message).await;
            }
            sleep(PUBLISH_INTERVAL).await;
        }
    }

    /// Also while Redis is up: a node can die between its commit and its message.
    async fn poll_range(self: Arc<Self>, range_id: RangeId, range: Weak<RangeStock>) {
        let (mut polled_at, mut read_time) = (Instant::now(), Duration::ZERO);
        let mut seen_pause_changes = self.pause_change_count.load(Ordering::Relaxed);
        loop {
            sleep(POLL_INTERVAL_WITHOUT_REDIS).await;
            let Some(range) = range.upgrade() else { return };
            let pause_changes = self.pause_change_count.load(Ordering::Relaxed);
            if std::mem::replace(&mut seen_pause_changes, pause_changes) != pause_changes {
                // If this fails, the next poll reads the pause.
                let _ = self.platform.database.primary.cancel_on_failover(self.load_pause(range_id, &range)).await;
            }
            // A large range is read less often, so that polling keeps to a share of one connection.
            let interval =
                if self.platform.redis.is_up() { POLL_INTERVAL_WITH_REDIS.max(read_time * 50) } else { read_time * 4 };
            if polled_at.elapsed() >= interval {
                let started_at = Instant::now();
                let result = self.platform.database.primary.cancel_on_failover(self.load_range(range_id, &range)).await;
                (polled_at, read_time) = (
                    Instant::now(),
                    result.map_or(Duration::ZERO, |()| started_at.elapsed().min(POLL_INTERVAL_WITHOUT_REDIS)),
                );
            }
        }
    }

    async fn load_pause(&self, range_id: RangeId, range: &RangeStock) -> Result<()> {
        let _permit = self.read_permits.acquire().await;
        range.set_paused(is_range_paused(&self.platform.database.jobs, range_id).await?).await;
        Ok(())
    }

    async fn load_range(&self, range_id: RangeId, range: &RangeStock) -> Result<()> {
        self.load_pause(range_id, range).await?;
        let _permit = self.read_permits.acquire().await;
        let log_end = range.get_log_end();
        let levels: Vec<StockLevel> = sqlx::query_as(concat!(select_levels!(), "WHERE range_id = $1 ORDER BY id"))
            .bind(range_id)
            .fetch_all(&self.platform.database.jobs)
            .await?;
        range.reload_levels(&levels, log_end).await;
        Ok(())
    }
}
