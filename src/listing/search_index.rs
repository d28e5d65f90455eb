//! Each node's copy of an activity's names and tags, packed for substring search.
//!
//! A trigram index in Postgres would slow every import, and cannot serve a term of two characters, which is a whole
//! word in Chinese. This index only proposes candidates: the statement that loads them checks every filter again.

use std::sync::Arc;

use foldhash::HashMap;
use memchr::memmem::Finder;
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};
use sqlx::{FromRow, PgPool};
use tokio::sync::Mutex;

use super::changes::{ListingVersion, list_changed_goods, load_version};
use crate::activity::{ActivityId, RangeId};
use crate::platform::clock::Time;
use crate::platform::error::Result;
use crate::promotion::GoodId;

const CACHE_BYTES: u64 = 128 << 20;
/// A larger activity is searched by Postgres alone. The two activities that `prewarm` loads fit the cache together.
const MAX_INDEX_BYTES: usize = 60 << 20;
const GOODS_PER_STATEMENT: usize = 20_000;
/// Each update adds segments, which a search visits one by one, so the index is rebuilt after this many.
const MAX_UPDATE_COUNT: usize = 100;
/// Surrounds each tag, so that a substring match is a match of the whole tag.
const TAG_DELIMITER: char = '\u{1}';

/// The values of one field, each followed by a NUL byte, which no Postgres text contains.
#[derive(Default)]
struct TextColumn {
    bytes: Vec<u8>,
    end_offsets: Vec<u32>,
}

impl TextColumn {
    fn push_value(&mut self, value: &str) {
        self.bytes.extend_from_slice(value.as_bytes());
        self.bytes.push(0);
        self.end_offsets.push(self.bytes.len() as u32);
    }

    /// Returns the first row from `row` on that contains the finder's needle.
    fn find_row(&self, finder: &Finder, row: usize) -> Option<usize> {
        if row >= self.end_offsets.len() {
            return None;
        }
        let start = row.checked_sub(1).map_or(0, |previous| self.end_offsets[previous] as usize);
        let offset = start + finder.find(&self.bytes[start..])?;
        Some(self.end_offsets.partition_point(|end| *end as usize <= offset))
    }
}

/// Some goods of one range, in the order of their ids.
#[derive(Default)]
struct Segment {
    ids: Vec<GoodId>,
    names: TextColumn,
    tags: TextColumn,
}

impl Segment {
    fn find_goods(&self, name: &Finder, tag: &Finder, after: GoodId) -> impl Iterator<Item = GoodId> {
        let mut row = self.ids.partition_point(|id| *id <= after);
        std::iter::from_fn(move || {
            loop {
                let name_row = self.names.find_row(name, row)?;
                row = self.tags.find_row(tag, name_row)?;
                if row == name_row {
                    row += 1;
                    return Some(self.ids[name_row]);
                }
            }
        })
    }
}

#[derive(FromRow)]
struct IndexedGood {
    id: GoodId,
    range_id: RangeId,
    name: String,
    tags: String,
}

/// A corrected good keeps its former entry beside the new one, which only adds a false candidate.
#[derive(Clone, Default)]
pub(super) struct SearchIndex {
    version: ListingVersion,
    segments: HashMap<RangeId, Vec<Arc<Segment>>>,
    byte_count: usize,
    update_count: usize,
}

impl SearchIndex {
    /// Returns the first `limit` goods after `after` that can match. `name` was lowercased by Postgres.
    pub fn find_candidates(
        &self,
        range_id: RangeId,
        name: &str,
        tag: Option<&str>,
        after: GoodId,
        limit: usize,
    ) -> Vec<GoodId> {
        let tag = tag.map(|tag| format!("{TAG_DELIMITER}{tag}{TAG_DELIMITER}")).unwrap_or_default();
        let (name, tag) = (Finder::new(name), Finder::new(&tag));
        let mut candidates: Vec<GoodId> = Vec::new();
        for segment in self.segments.get(&range_id).into_iter().flatten() {
            if candidates.len() < limit || segment.ids.first() < candidates.last() {
                candidates.extend(segment.find_goods(&name, &tag, after).take(limit));
                candidates.sort();
                candidates.dedup();
                candidates.truncate(limit);
            }
        }
        candidates
    }

    fn is_oversized(&self) -> bool {
        self.byte_count > MAX_INDEX_BYTES
    }

    /// Loads and adds the goods after `after`, or only those in `ids`. Returns the last id if more may follow.
    async fn add_goods(
        &mut self,
        pool: &PgPool,
        activity_id: ActivityId,
        ids: Option<&[i64]>,
        after: GoodId,
    ) -> Result<Option<GoodId>> {
        // `BETWEEN` and the longer order hold the planner to the index on (activity_id, status, id).
        let goods: Vec<IndexedGood> = sqlx::query_as(
            "SELECT id, range_id, lower(name) AS name, $5 || array_to_string(tags, $5) || $5 AS tags
             FROM applications
             WHERE activity_id = $1 AND status BETWEEN 'approved' AND 'approved' AND id > $2
               AND ($3::bigint[] IS NULL OR id = ANY($3))
             ORDER BY status, id LIMIT $4",
        )
        .bind(activity_id)
        .bind(after)
        .bind(ids)
        .bind(GOODS_PER_STATEMENT as i64)
        .bind(TAG_DELIMITER.to_string())
        .fetch_all(pool)
        .await?;
        let mut segments: HashMap<RangeId, Segment> = HashMap::default();
        for good in &goods {
            let segment = segments.entry(good.range_id).or_default();
            segment.ids.push(good.id);
            segment.names.push_value(&good.name);
            segment.tags.push_value(&good.tags);
        }
        for (range_id, mut segment) in segments {
            segment.ids.shrink_to_fit();
            self.byte_count += size_of::<Segment>() + size_of_val(&segment.ids[..]);
            for column in [&mut segment.names, &mut segment.tags] {
                column.bytes.shrink_to_fit();
                column.end_offsets.shrink_to_fit();
                self.byte_count += column.bytes.len() + size_of_val(&column.end_offsets[..]);
            }
            self.segments.entry(range_id).or_default().push(Arc::new(segment));
        }
        if self.is_oversized() {
            self.segments.clear();
            return Ok(None);
        }
        Ok(goods.get(GOODS_PER_STATEMENT - 1).map(|last| last.id))
    }
}

#[derive(Clone)]
struct ByteWeighter;

impl Weighter<ActivityId, Arc<SearchIndex>> for ByteWeighter {
    fn weight(&self, _: &ActivityId, index: &Arc<SearchIndex>) -> u64 {
        1_024 + if index.is_oversized() { 0 } else { index.byte_count as u64 }
    }
}

pub struct SearchIndexCache {
    indexes: Cache<ActivityId, Arc<SearchIndex>, ByteWeighter>,
    /// One index is loaded at a time, which bounds the memory and connections that cache misses take.
    load_lock: Mutex<()>,
}

impl SearchIndexCache {
    pub fn new() -> anyhow::Result<Self> {
        // One shard, since an entry must fit its shard.
        let options =
            OptionsBuilder::new().shards(1).estimated_items_capacity(100).weight_capacity(CACHE_BYTES).build()?;
        let indexes =
            Cache::with_options(options, ByteWeighter, DefaultHashBuilder::default(), DefaultLifecycle::default());
        Ok(Self { indexes, load_lock: Mutex::new(()) })
    }

    /// Returns an index with every good that was committed before the call, or `None` if the activity is too large.
    pub(super) async fn load_index(&self, pool: &PgPool, activity_id: ActivityId) -> Result<Option<Arc<SearchIndex>>> {
        let version = load_version(pool, activity_id).await?;
        let index = match self.indexes.get(&activity_id) {
            Some(index) if index.version == version || index.is_oversized() => index,
            _ => self.update_index(pool, activity_id).await?,
        };
        Ok((!index.is_oversized()).then_some(index))
    }

    async fn update_index(&self, pool: &PgPool, activity_id: ActivityId) -> Result<Arc<SearchIndex>> {
        let _guard = self.load_lock.lock().await;
        let version = load_version(pool, activity_id).await?;
        let (mut index, mut changed_ids) = (SearchIndex::default(), None);
        if let Some(cached) = self.indexes.get(&activity_id) {
            if cached.version == version || cached.is_oversized() {
                return Ok(cached);
            } else if cached.update_count < MAX_UPDATE_COUNT {
                changed_ids = list_changed_goods(pool, activity_id, cached.version, GOODS_PER_STATEMENT).await?;
            }
            if changed_ids.is_some() {
                index = SearchIndex { update_count: cached.update_count + 1, ..SearchIndex::clone(&cached) };
            }
        }
        let mut cursor = Some(GoodId(0));
        while let Some(after) = cursor {
            cursor = index.add_goods(pool, activity_id, changed_ids.as_deref(), after).await?;
        }
        let index = Arc::new(SearchIndex { version, ..index });
        self.indexes.insert(activity_id, index.clone());
        Ok(index)
    }

    /// Updates the indexes of the next two released activities, so that a shopper's search does not wait for them.
    pub async fn prewarm(&self, pool: &PgPool, now: Time) -> Result<()> {
        let activity_ids: Vec<ActivityId> = sqlx::query_scalar(
            "SELECT id FROM activities WHERE released AND NOT deleted AND ends_at > $1 ORDER BY starts_at, id LIMIT 2",
        )
        .bind(now)
        .fetch_all(pool)
        .await?;
        for activity_id in activity_ids {
            self.load_index(pool, activity_id).await?;
        }
        Ok(())
    }
}
