//! The stock levels that this node has learned of in the last moments, which bring snapshots up to date without a query.

use std::time::Instant;

use parking_lot::RwLock;

use super::GoodId;
use super::live::StockLevel;
use crate::platform::invalidation::CACHE_TTL;

/// Bounded by the rate of commits, since a level is removed once every snapshot that predates it has expired.
#[derive(Default)]
pub struct RecentLevels(RwLock<State>);

#[derive(Default)]
struct State {
    levels: foldhash::HashMap<GoodId, (StockLevel, Instant)>,
    pruned_at: Option<Instant>,
}

impl RecentLevels {
    /// `levels` are committed, and may arrive late, twice and out of order.
    pub fn insert_levels(&self, levels: &[StockLevel]) {
        let mut state = self.0.write();
        let now = Instant::now();
        if state.pruned_at.is_none_or(|pruned_at| now - pruned_at > CACHE_TTL) {
            state.pruned_at = Some(now);
            state.levels.retain(|_, (_, received_at)| now - *received_at < CACHE_TTL);
        }
        for level in levels {
            if state.levels.get(&level.id).is_none_or(|(known, _)| known.version < level.version) {
                state.levels.insert(level.id, (*level, now));
            }
        }
    }

    /// Returns a good's level if it arrived at or after `read_at`. A read that began later has seen it already, or has
    /// found that Postgres lost it.
    pub fn get_level_since(&self, id: GoodId, read_at: Instant) -> Option<StockLevel> {
        self.0.read().levels.get(&id).filter(|(_, received_at)| *received_at >= read_at).map(|(level, _)| *level)
    }
}
