//! The newest known stock of one range. A subscriber keeps only its position in a log, so a slow one skips values.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use futures_util::Stream;
use parking_lot::Mutex;
use tokio::sync::{OnceCell, watch};
use tokio::time::sleep;

use super::StockLevel;
use crate::promotion::GoodId;

const MAX_GOODS_PER_UPDATE: usize = 500;
const UPDATE_INTERVAL: Duration = Duration::from_millis(100);

pub struct RangeStock {
    log: watch::Sender<ChangeLog>,
    batches: watch::Receiver<Arc<ChangeBatch>>,
    /// The range or its activity is paused. The log has the goods' own pauses, and subscribers get the combination.
    is_paused: AtomicBool,
    /// Set once the range has been read from Postgres.
    pub(super) loaded: OnceCell<()>,
    /// Set while `retain_until_unused` runs.
    pub(super) last_used_at: Mutex<Option<Instant>>,
}

/// Each good once, at the position of its latest change.
#[derive(Default)]
struct ChangeLog {
    levels: BTreeMap<u64, StockLevel>,
    positions: HashMap<GoodId, u64>,
    end: u64,
}

/// The tail of the log at one instant. Subscribers that keep up read the same batch, so their updates are equal.
#[derive(Default)]
struct ChangeBatch {
    /// It has every change after this position, up to `end`.
    start: u64,
    end: u64,
    levels: Vec<(u64, StockLevel)>,
}

/// The content of one message.
pub struct StockUpdate {
    pub levels: Vec<StockLevel>,
    pub kind: UpdateKind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum UpdateKind {
    First,
    /// More of a large range, or changes that the subscriber has fallen behind on.
    Backlog,
    /// The changes of the latest batch.
    Live,
}

type GoodFilter = Option<HashSet<GoodId>>;

impl ChangeLog {
    fn create_batch(&self) -> ChangeBatch {
        let start = self.levels.keys().nth_back(MAX_GOODS_PER_UPDATE).copied().unwrap_or(0);
        let levels = self.levels.range(start + 1..).map(|(position, level)| (*position, *level)).collect();
        ChangeBatch { start, end: self.end, levels }
    }

    fn get_entry(&self, id: GoodId) -> Option<(u64, StockLevel)> {
        let position = *self.positions.get(&id)?;
        Some((position, *self.levels.get(&position)?))
    }

    fn append_level(&mut self, level: StockLevel) {
        self.end += 1;
        if let Some(previous_position) = self.positions.insert(level.id, self.end) {
            self.levels.remove(&previous_position);
        }
        self.levels.insert(self.end, level);
    }

    /// Returns up to one update's levels after `position`, and the position that they reach.
    fn read_after(&self, position: u64, filter: &GoodFilter) -> (Vec<StockLevel>, u64) {
        let (positions, levels): (Vec<u64>, Vec<StockLevel>) = match filter {
            None => self.levels.range(position + 1..).take(MAX_GOODS_PER_UPDATE).unzip(),
            // By lookup, so that the cost does not depend on the size of the range.
            Some(ids) => {
                let entries = ids.iter().filter_map(|id| self.get_entry(*id));
                let sorted: BTreeMap<_, _> = entries.filter(|(changed_at, _)| *changed_at > position).collect();
                sorted.into_iter().take(MAX_GOODS_PER_UPDATE).unzip()
            }
        };
        (levels, positions.get(MAX_GOODS_PER_UPDATE - 1).copied().unwrap_or(self.end))
    }
}

impl ChangeBatch {
    /// Returns `None` unless the batch has changes after `position`, and all of them.
    fn read_after(&self, position: u64, filter: &GoodFilter) -> Option<Vec<StockLevel>> {
        (self.start..self.end).contains(&position).then(|| {
            let entries = &self.levels[self.levels.partition_point(|(changed_at, _)| *changed_at <= position)..];
            let mut levels: Vec<_> = entries.iter().map(|(_, level)| *level).collect();
            if let Some(ids) = filter {
                levels.retain(|level| ids.contains(&level.id));
            }
            levels
        })
    }
}

impl RangeStock {
    pub(super) fn start() -> Arc<Self> {
        let (log, mut log_changes) = watch::channel(ChangeLog::default());
        let (batch_sender, batches) = watch::channel(Arc::default());
        tokio::spawn(async move {
            while log_changes.changed().await.is_ok() {
                let batch = log_changes.borrow_and_update().create_batch();
                batch_sender.send_replace(Arc::new(batch));
                sleep(UPDATE_INTERVAL).await;
            }
        });
        Arc::new(Self {
            log,
            batches,
            is_paused: AtomicBool::new(false),
            loaded: OnceCell::new(),
            last_used_at: Mutex::default(),
        })
    }

    /// `levels` may arrive late, twice and out of order; the highest version of each good is kept.
    pub(super) fn apply_levels(&self, levels: &[StockLevel]) {
        self.apply_levels_overriding(levels, 0);
    }

    pub(super) fn get_log_end(&self) -> u64 {
        self.log.borrow().end
    }

    /// Entries up to `log_end` are replaced even by a lower version.
    fn apply_levels_overriding(&self, levels: &[StockLevel], log_end: u64) {
        self.log.send_if_modified(|log| {
            let previous_end = log.end;
            for level in levels {
                if log.get_entry(level.id).is_none_or(|(position, known)| {
                    known.version < level.version || known != *level && position <= log_end
                }) {
                    log.append_level(*level);
                }
            }
            log.end != previous_end
        });
    }

    /// Applies the levels of the whole range, and removes the goods that a correction has moved to another.
    /// They were read after the log reached `log_end`, so they override the entries up to there: a higher version
    /// among those is from a history that Postgres has lost.
    pub(super) async fn reload_levels(&self, levels: &[StockLevel], log_end: u64) {
        // In chunks, since order batches take the same lock to publish their stock.
        for chunk in levels.chunks(MAX_GOODS_PER_UPDATE) {
            self.apply_levels_overriding(chunk, log_end);
            tokio::task::consume_budget().await;
        }
        if self.log.borrow().positions.len() > levels.len() {
            let present_ids: HashSet<GoodId> = levels.iter().map(|level| level.id).collect();
            self.log.send_if_modified(|log| {
                log.levels.retain(|position, level| *position > log_end || present_ids.contains(&level.id));
                log.positions.retain(|id, position| *position > log_end || present_ids.contains(id));
                false
            });
        }
    }

    /// If the value changes, subscribers get every good again.
    pub(super) async fn set_paused(&self, is_paused: bool) {
        if self.is_paused.swap(is_paused, Ordering::SeqCst) == is_paused {
            return;
        }
        let ids: Vec<GoodId> = self.log.borrow().levels.values().map(|level| level.id).collect();
        for chunk in ids.chunks(MAX_GOODS_PER_UPDATE) {
            self.log.send_modify(|log| {
                for id in chunk {
                    if let Some((_, level)) = log.get_entry(*id) {
                        log.append_level(level);
                    }
                }
            });
            tokio::task::consume_budget().await;
        }
    }

    fn build_update(&self, mut levels: Vec<StockLevel>, kind: UpdateKind) -> StockUpdate {
        if self.is_paused.load(Ordering::SeqCst) {
            levels.iter_mut().for_each(|level| level.paused = true);
        }
        StockUpdate { levels, kind }
    }

    pub(super) fn get_level(&self, id: GoodId) -> Option<StockLevel> {
        self.log.borrow().get_entry(id).map(|(_, level)| level)
    }

    /// Keeps this alive until `last_used_at` is older than `idle_timeout`.
    pub(super) async fn retain_until_unused(self: Arc<Self>, idle_timeout: Duration) {
        while self.last_used_at.lock().take_if(|used_at| used_at.elapsed() >= idle_timeout).is_none() {
            sleep(idle_timeout).await;
        }
    }

    /// Yields every good's level, then the changes, at most ten times a second.
    pub fn subscribe(self: Arc<Self>, filter: GoodFilter) -> impl Stream<Item = StockUpdate> {
        async_stream::stream! {
            let mut batches = self.batches.clone();
            let initial_end = self.get_log_end();
            let (levels, mut position) = self.log.borrow().read_after(0, &filter);
            let mut kind = UpdateKind::First;
            yield self.build_update(levels, kind);
            loop {
                if position < initial_end {
                    // A large range must not occupy the thread that other sockets share.
                    tokio::task::yield_now().await;
                } else {
                    if kind != UpdateKind::Live {
                        Box::pin(sleep(UPDATE_INTERVAL)).await;
                    }
                    if batches.wait_for(|batch| batch.end > position).await.is_err() {
                        return;
                    }
                }
                let batch = batches.borrow().clone();
                let levels;
                ((levels, position), kind) = match batch.read_after(position, &filter) {
                    Some(levels) => ((levels, batch.end), UpdateKind::Live),
                    None => (self.log.borrow().read_after(position, &filter), UpdateKind::Backlog),
                };
                if !levels.is_empty() {
                    yield self.build_update(levels, kind);
                }
            }
        }
    }
}
