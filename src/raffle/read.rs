//! Reads raffles and their entries.

use sqlx::{AssertSqlSafe, PgConnection, PgExecutor};

use super::model::{Raffle, RaffleEntry, SELECT_RAFFLES};
use super::ranking::PAGE_SIZE;
use crate::activity::RangeId;
use crate::platform::caller::ShopperId;
use crate::platform::clock::Time;
use crate::platform::database::column;
use crate::platform::error::Result;
use crate::platform::page::Page;
use crate::promotion::GoodId;

const MAX_DUE_RAFFLES: i64 = 1_000;

/// Includes those of drafts, and not those of deleted activities.
pub async fn list_raffles(executor: impl PgExecutor<'_>, ids: &[RangeId]) -> Result<Vec<Raffle>> {
    let statement = format!("{SELECT_RAFFLES} WHERE f.range_id = ANY($1) AND NOT v.deleted");
    Ok(sqlx::query_as(AssertSqlSafe(statement)).bind(ids).fetch_all(executor).await?)
}

/// Returns the unfinished raffles that no longer take entries, the earliest phases first.
pub(super) async fn list_closed_raffles(executor: impl PgExecutor<'_>, now: Time) -> Result<Vec<Raffle>> {
    let statement = format!(
        "{SELECT_RAFFLES} WHERE f.phase <> 'finished' AND f.is_committed AND (f.entries_close_at <= $1 OR v.deleted)
         ORDER BY f.phase, r.starts_at LIMIT {MAX_DUE_RAFFLES}"
    );
    Ok(sqlx::query_as(AssertSqlSafe(statement)).bind(now).fetch_all(executor).await?)
}

/// Returns `None` if another transaction has the lock.
pub(super) async fn try_lock_raffle(connection: &mut PgConnection, id: RangeId) -> Result<Option<Raffle>> {
    let lock = sqlx::query("SELECT FROM raffles WHERE range_id = $1 FOR NO KEY UPDATE SKIP LOCKED").bind(id);
    if lock.fetch_optional(&mut *connection).await?.is_none() {
        return Ok(None);
    }
    let statement = format!("{SELECT_RAFFLES} WHERE f.range_id = $1");
    Ok(sqlx::query_as(AssertSqlSafe(statement)).bind(id).fetch_optional(connection).await?)
}

pub async fn list_good_entry_counts(
    executor: impl PgExecutor<'_>,
    ids: &[RangeId],
) -> Result<Vec<(RangeId, GoodId, i32)>> {
    let counts = sqlx::query_as("SELECT range_id, good_id, entry_count FROM raffle_goods WHERE range_id = ANY($1)");
    Ok(counts.bind(ids).fetch_all(executor).await?)
}

/// Returns a query for the [`RaffleEntry`] of each row of `subquery`, which selects from `raffle_entries`.
fn format_entry_query(subquery: &str, order: &str) -> AssertSqlSafe<String> {
    AssertSqlSafe(format!(
        "SELECT e.*, f.activity_id, f.phase >= 'queued' AS is_queued,
                (SELECT ranks[e.number % {PAGE_SIZE} + 1] FROM raffle_rank_pages
                 WHERE range_id = e.range_id AND page_number = e.number / {PAGE_SIZE}) AS rank
         FROM ({subquery}) e JOIN raffles f USING (range_id)
         ORDER BY {order}"
    ))
}

pub async fn list_shopper_entries(
    executor: impl PgExecutor<'_>,
    keys: &[(RangeId, ShopperId)],
) -> Result<Vec<RaffleEntry>> {
    let subquery = "SELECT own.* FROM unnest($1::bigint[], $2::text[]) input (range_id, shopper_id)
         CROSS JOIN LATERAL (SELECT * FROM raffle_entries WHERE shopper_id = input.shopper_id OFFSET 0) own
         WHERE own.range_id = input.range_id AND own.good_id IS NOT NULL";
    let entries = sqlx::query_as(format_entry_query(subquery, "number"));
    Ok(entries.bind(column(keys, |key| key.0)).bind(column(keys, |key| &key.1)).fetch_all(executor).await?)
}

/// Returns a page in the order of the list. The key is an entry's number.
pub async fn list_entries(executor: impl PgExecutor<'_>, id: RangeId, page: &Page<i32>) -> Result<Vec<RaffleEntry>> {
    let subquery = "SELECT * FROM raffle_entries WHERE range_id = $1 AND number > $2 AND good_id IS NOT NULL
         ORDER BY number LIMIT $3";
    let entries = sqlx::query_as(format_entry_query(subquery, "number"));
    Ok(entries.bind(id).bind(page.after.unwrap_or(0)).bind(page.limit()).fetch_all(executor).await?)
}

/// Returns a page of one good's entries. The key is an entry's rank.
pub async fn list_ranked_entries(
    executor: impl PgExecutor<'_>,
    id: RangeId,
    good_id: GoodId,
    page: &Page<i32>,
) -> Result<Vec<RaffleEntry>> {
    let subquery = format!(
        "SELECT ranked.* FROM raffle_queue_pages p
         CROSS JOIN unnest(p.entry_numbers) WITH ORDINALITY item (number, ordinal)
         CROSS JOIN LATERAL (SELECT * FROM raffle_entries WHERE range_id = $1 AND number = item.number OFFSET 0) ranked
         WHERE p.range_id = $1 AND p.good_id = $2 AND p.first_rank BETWEEN $3 - {PAGE_SIZE} AND $3 + $4
           AND p.first_rank + item.ordinal - 1 BETWEEN $3 + 1 AND $3 + $4"
    );
    let entries = sqlx::query_as(format_entry_query(&subquery, "rank")).bind(id).bind(good_id);
    Ok(entries.bind(i64::from(page.after.unwrap_or(0))).bind(page.limit()).fetch_all(executor).await?)
}
