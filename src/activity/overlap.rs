//! The rule that a SKU is never on sale in two ranges at once, drafts included.
//!
//! A SKU has one good in an activity, so only other activities can conflict. A transaction that creates a good or adds
//! time to its range holds `Lock::NewGoods` from before its check until it commits.

use foldhash::{HashMap, HashSet};
use sqlx::{FromRow, PgConnection};

use super::model::{Range, RangeId};
use crate::catalog::SkuId;
use crate::platform::clock::Time;
use crate::platform::database::{column, distinct};
use crate::platform::error::{Code, Problems, Result};

const SKUS_PER_STATEMENT: usize = 20_000;
const MAX_REPORTED_OVERLAPS: usize = 100;

#[derive(FromRow)]
struct ConcurrentRange {
    #[sqlx(flatten)]
    range: Range,
    activity_name: String,
}

/// Returns the index of each offer whose SKU is on sale in another activity during its range, with a message. An offer
/// is a SKU and the id of one of `ranges`, or `None` if it does not go on sale.
pub async fn find_overlaps(
    connection: &mut PgConnection,
    offers: &[(&SkuId, Option<RangeId>)],
    ranges: &[Range],
    now: Time,
) -> Result<Vec<(usize, String)>> {
    let range_ids: HashSet<RangeId> = offers.iter().filter_map(|(_, range_id)| *range_id).collect();
    let ranges: Vec<&Range> = ranges.iter().filter(|range| range_ids.contains(&range.id)).collect();
    let concurrent = list_concurrent_ranges(connection, &ranges, now).await?;
    if concurrent.is_empty() {
        return Ok(Vec::new());
    }
    let goods: Vec<(SkuId, RangeId)> = sqlx::query_as(
        "SELECT sku_id, range_id FROM goods WHERE sku_id = ANY($1) AND range_id + 0 = ANY($2) AND phase = 'open'",
    )
    .bind(distinct(offers.iter().map(|(sku_id, _)| *sku_id)))
    .bind(Vec::from_iter(concurrent.keys().copied()))
    .fetch_all(connection)
    .await?;
    let mut ranges_by_sku: HashMap<&SkuId, Vec<&ConcurrentRange>> = HashMap::default();
    for (sku_id, range_id) in &goods {
        ranges_by_sku.entry(sku_id).or_default().extend(concurrent.get(range_id));
    }

    let describe_overlap = |(index, (sku_id, range_id)): (usize, &(&SkuId, Option<RangeId>))| {
        let others = ranges_by_sku.get(sku_id)?;
        let range = ranges.iter().find(|range| Some(range.id) == *range_id)?;
        let ConcurrentRange { range: other, activity_name } =
            others.iter().find(|other| is_concurrent(range, &other.range, now))?;
        let message = format!(
            "SKU {sku_id} is in range {} of activity \"{activity_name}\" from {} to {}, and cannot be on sale in two \
             ranges at once. Choose another time, or remove it from one of them.",
            other.format_label(),
            other.starts_at,
            other.ends_at
        );
        Some((index, message))
    };
    Ok(offers.iter().enumerate().filter_map(describe_overlap).collect())
}

/// Returns a message for up to 100 goods of `ranges` whose SKU is on sale in another activity at the same time. The
/// times are taken from `ranges`, and need not be stored.
pub async fn list_range_overlaps(connection: &mut PgConnection, ranges: &[Range], now: Time) -> Result<Vec<String>> {
    if list_concurrent_ranges(connection, &Vec::from_iter(ranges), now).await?.is_empty() {
        return Ok(Vec::new());
    }
    let goods: Vec<(SkuId, RangeId)> =
        sqlx::query_as("SELECT sku_id, range_id FROM goods WHERE range_id = ANY($1) AND phase = 'open'")
            .bind(column(ranges, |range| range.id))
            .fetch_all(&mut *connection)
            .await?;
    let mut messages = Vec::new();
    for goods in goods.chunks(SKUS_PER_STATEMENT) {
        let offers = column(goods, |(sku_id, range_id)| (sku_id, Some(*range_id)));
        messages.extend(find_overlaps(connection, &offers, ranges, now).await?.into_iter().map(|(_, message)| message));
        if messages.len() >= MAX_REPORTED_OVERLAPS {
            break;
        }
    }
    messages.truncate(MAX_REPORTED_OVERLAPS);
    Ok(messages)
}

/// Reports each result of [`list_range_overlaps`] as a user error at `field`.
pub async fn check_ranges(connection: &mut PgConnection, ranges: &[Range], now: Time, field: &str) -> Result<()> {
    let messages = list_range_overlaps(connection, ranges, now).await?;
    Problems(messages.into_iter().map(|message| Code::DuplicateSku.at(field, message)).collect()).finish()
}

/// Whether the ranges belong to different activities, and have an instant in common that has not passed.
fn is_concurrent(first: &Range, second: &Range, now: Time) -> bool {
    first.activity_id != second.activity_id
        && first.starts_at.max(second.starts_at).max(now) < first.ends_at.min(second.ends_at)
}

async fn list_concurrent_ranges(
    connection: &mut PgConnection,
    ranges: &[&Range],
    now: Time,
) -> Result<HashMap<RangeId, ConcurrentRange>> {
    let Some(starts_at) = ranges.iter().map(|range| range.starts_at).min() else { return Ok(HashMap::default()) };
    let candidates: Vec<ConcurrentRange> = sqlx::query_as(
        "SELECT r.*, v.name AS activity_name
         FROM ranges r JOIN activities v ON v.id = r.activity_id AND NOT v.deleted
         WHERE r.ends_at > $1 AND r.starts_at < $2",
    )
    .bind(starts_at.max(now))
    .bind(ranges.iter().map(|range| range.ends_at).max())
    .fetch_all(connection)
    .await?;
    let is_relevant = |other: &ConcurrentRange| ranges.iter().any(|range| is_concurrent(range, &other.range, now));
    Ok(candidates.into_iter().filter(is_relevant).map(|other| (other.range.id, other)).collect())
}
