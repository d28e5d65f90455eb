//! Pages of goods that are searched or sorted.

use std::sync::Arc;

use rust_decimal::Decimal;
use sqlx::AssertSqlSafe;

use super::search_index::{SearchIndex, SearchIndexCache};
use super::sort::{GoodCursor, GoodSort};
use crate::activity::{self, Range, RangeId};
use crate::platform::Platform;
use crate::platform::database::column;
use crate::platform::error::Result;
use crate::platform::page::Page;
use crate::promotion::{self, FILTER_CONDITIONS, Filter, GoodId, PromotionGood};

/// How many candidates an unsorted search tries before it scans the rest of the range.
const MAX_UNSORTED_CANDIDATES: usize = 1_000;
/// A sorted search that has more candidates scans the range instead.
const MAX_SORTED_CANDIDATES: usize = 20_000;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct GoodQuery {
    pub filter: Filter,
    pub sort: Option<GoodSort>,
}

impl GoodQuery {
    /// Whether `promotion::list` serves it as fast as [`list_goods`].
    pub fn is_plain(&self) -> bool {
        self.sort.is_none() && !self.has_text_filter()
    }

    fn has_text_filter(&self) -> bool {
        self.filter.tag.is_some() || self.filter.search.is_some()
    }
}

#[derive(Clone)]
pub struct ListedGood {
    pub good: PromotionGood,
    pub cursor: GoodCursor,
}

impl From<PromotionGood> for ListedGood {
    fn from(good: PromotionGood) -> Self {
        Self { cursor: GoodCursor::Unsorted(good.id), good }
    }
}

/// Returns up to `page.limit()` goods of each range, range by range.
pub async fn list_goods(
    platform: &Platform,
    indexes: &SearchIndexCache,
    range_ids: &[RangeId],
    query: &GoodQuery,
    page: &Page<GoodCursor>,
) -> Result<Vec<ListedGood>> {
    let pool = &platform.database.reads;
    let after = page.after.map(|cursor| cursor.unpack(query.sort)).transpose()?;
    if query.is_plain() {
        let page = Page { size: page.size, after: after.map(|(_, id)| id) };
        let goods = promotion::list(pool, range_ids, &query.filter, &page, platform.database.sharded).await?;
        return Ok(goods.into_iter().map(ListedGood::from).collect());
    }

    let name = match &query.filter.search {
        Some(search) => sqlx::query_scalar("SELECT lower($1)").bind(search).fetch_one(pool).await?,
        None => String::new(),
    };
    let mut ranges = activity::list_ranges_by_ids(pool, range_ids).await?;
    ranges.sort_by_key(|range| range.activity_id);
    let mut rows = Vec::new();
    for ranges in ranges.chunk_by(|a, b| a.activity_id == b.activity_id) {
        let index = if query.has_text_filter() { indexes.load_index(pool, ranges[0].activity_id).await? } else { None };
        for range in ranges {
            let limit = page.limit() as usize;
            let scan = RangeScan { platform, range, query, index: index.clone(), name: &name, limit, rows: Vec::new() };
            rows.extend(scan.read_page(after).await?);
        }
    }

    let mut goods = promotion::by_ids(pool, &column(&rows, |(_, id)| *id)).await?;
    goods.sort_unstable_by_key(|good| good.id);
    let attach_good = |(key, id): Row| {
        let good = goods[goods.binary_search_by_key(&id, |good| good.id).ok()?].clone();
        let cursor = query.sort.map_or(GoodCursor::Unsorted(id), |sort| GoodCursor::Sorted(sort, key, id));
        Some(ListedGood { good, cursor })
    };
    Ok(rows.into_iter().filter_map(attach_good).collect())
}

/// A good's sort key and id.
type Row = (Option<Decimal>, GoodId);

/// Fills one range's page with as few and as narrow statements as its query allows.
struct RangeScan<'a> {
    platform: &'a Platform,
    range: &'a Range,
    query: &'a GoodQuery,
    index: Option<Arc<SearchIndex>>,
    /// The search term in lowercase.
    name: &'a str,
    limit: usize,
    rows: Vec<Row>,
}

impl RangeScan<'_> {
    async fn read_page(mut self, after: Option<Row>) -> Result<Vec<Row>> {
        match (self.query.sort, after) {
            (None, _) => self.read_by_id("true", after).await?,
            (Some(GoodSort::Position), Some((None, _))) => self.read_by_id("a.position IS NULL", after).await?,
            (Some(GoodSort::Position), _) => {
                self.read_by_key(GoodSort::Position, "a.range_id = $1 AND a.position IS NOT NULL", after).await?;
                self.read_by_id("a.position IS NULL", None).await?;
            }
            (Some(sort), _) => self.read_by_key(sort, "true", after).await?,
        }
        Ok(self.rows)
    }

    async fn read_by_id(&mut self, condition: &str, mut after: Option<Row>) -> Result<()> {
        let format_statement = |range_condition: &str, order: &str| {
            format!(
                "SELECT NULL::numeric, g.id FROM goods g LEFT JOIN applications a ON a.id = g.id
                 WHERE {range_condition} AND g.id > coalesce($2, 0) AND {condition}
                   AND ($4::text IS NULL OR a.seller_id = $4) AND {FILTER_CONDITIONS}
                 ORDER BY {order} LIMIT $3"
            )
        };
        if let Some(candidates) = self.find_candidates(after, MAX_UNSORTED_CANDIDATES) {
            let statement = format_statement("g.id = ANY($9) AND g.range_id + 0 = $1", "g.id");
            self.read_rows(statement, after, Some(&candidates)).await?;
            match candidates.get(MAX_UNSORTED_CANDIDATES - 1) {
                Some(last) => after = Some((None, *last)),
                None => return Ok(()),
            }
        }
        // `BETWEEN` and the longer order hold the planner to the index on (range_id, id).
        self.read_rows(format_statement("g.range_id BETWEEN $1 AND $1", "g.range_id, g.id"), after, None).await
    }

    async fn read_by_key(&mut self, sort: GoodSort, condition: &str, after: Option<Row>) -> Result<()> {
        let (key, joins) = sort.format_key();
        let statement = format!(
            "SELECT key::numeric, id FROM (
                 SELECT {key} AS key, g.id FROM goods g LEFT JOIN applications a ON a.id = g.id {joins}
                 WHERE g.range_id = $1 AND {condition} AND ($9::bigint[] IS NULL OR g.id = ANY($9))
                   AND ($2::bigint IS NULL OR ({key}, g.id) > ($8, $2))
                   AND ($4::text IS NULL OR a.seller_id = $4) AND {FILTER_CONDITIONS}
                 ORDER BY 1, 2 LIMIT $3
             ) page ORDER BY 1, 2"
        );
        let candidates = self.find_candidates(None, MAX_SORTED_CANDIDATES);
        let candidates = candidates.filter(|candidates| candidates.len() < MAX_SORTED_CANDIDATES);
        self.read_rows(statement, after, candidates.as_deref()).await
    }

    fn find_candidates(&self, after: Option<Row>, limit: usize) -> Option<Vec<GoodId>> {
        let (tag, after_id) = (self.query.filter.tag.as_deref(), after.map_or(GoodId(0), |(_, id)| id));
        Some(self.index.as_ref()?.find_candidates(self.range.id, self.name, tag, after_id, limit))
    }

    async fn read_rows(&mut self, statement: String, after: Option<Row>, candidates: Option<&[GoodId]>) -> Result<()> {
        if self.rows.len() >= self.limit || candidates.is_some_and(<[_]>::is_empty) {
            return Ok(());
        }
        let (after_key, after_id) = after.unzip();
        let rows: Vec<Row> = sqlx::query_as(AssertSqlSafe(statement))
            .bind(self.range.id)
            .bind(after_id)
            .bind((self.limit - self.rows.len()) as i64)
            .bind(&self.query.filter.seller_id)
            .bind(self.query.filter.in_stock)
            .bind(&self.query.filter.tag)
            .bind(&self.query.filter.search)
            .bind(after_key.flatten())
            .bind(candidates)
            .bind(self.platform.shop.now())
            .bind(self.range.starts_at)
            .bind(self.range.ends_at)
            .fetch_all(&self.platform.database.reads)
            .await?;
        self.rows.extend(rows);
        Ok(())
    }
}
