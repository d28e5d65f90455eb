//! Reads a closed raffle's entry list, and stores and reads its ranking.

use sqlx::PgConnection;

use super::model::Raffle;
use super::proof::{EntryId, ListHasher, Ranker, Ranking};
use crate::activity::RangeId;
use crate::platform::caller::ShopperId;
use crate::platform::database::{BinaryCopy, column};
use crate::platform::error::{Error, Result};
use crate::promotion::GoodId;

/// The entries in one row of `raffle_rank_pages` or `raffle_queue_pages`. A row of this size is not compressed.
pub(super) const PAGE_SIZE: usize = 256;
const ENTRIES_PER_READ: usize = 10_000;

/// Returns the hash of the entry list, and adds each entry to `ranker`.
pub(super) async fn hash_entry_list(
    connection: &mut PgConnection,
    raffle: &Raffle,
    mut ranker: Option<&mut Ranker>,
) -> Result<String> {
    let mut hasher = ListHasher::default();
    for after in (0..raffle.last_entry).step_by(ENTRIES_PER_READ) {
        // The aggregates see the rows in one order, and cost far less than a message per row.
        let (numbers, good_ids, ids): (Vec<i32>, Vec<GoodId>, Vec<u8>) = sqlx::query_as(
            "SELECT coalesce(array_agg(number), '{}'), coalesce(array_agg(good_id), '{}'), coalesce(string_agg(id, ''), '')
             FROM raffle_entries WHERE range_id = $1 AND number > $2 AND number <= $3 AND good_id IS NOT NULL",
        )
        .bind(raffle.range_id)
        .bind(after)
        .bind(raffle.last_entry.min(after + ENTRIES_PER_READ as i32))
        .fetch_one(&mut *connection)
        .await?;
        let mut entries: Vec<_> = numbers.into_iter().zip(good_ids).zip(ids.as_chunks().0).collect();
        entries.sort_unstable_by_key(|((number, _), _)| *number);
        for ((number, good_id), id) in entries {
            hasher.add_entry(EntryId(*id), good_id);
            if let Some(ranker) = &mut ranker {
                ranker.add_entry(number, EntryId(*id), good_id);
            }
        }
    }
    Ok(hasher.finish())
}

/// Ranks the frozen list and stores the result.
pub(super) async fn rank_entries(connection: &mut PgConnection, raffle: &Raffle, randomness: &[u8; 32]) -> Result<()> {
    let (range_id, frozen_hash) = (raffle.range_id, raffle.entry_list_hash.as_deref().unwrap_or_default());
    let mut ranker = Ranker::new(range_id, frozen_hash, randomness, raffle.entry_count as usize);
    let hash = hash_entry_list(connection, raffle, Some(&mut ranker)).await?;
    if hash != frozen_hash {
        return Err(Error::internal(format!("the entries of raffle {range_id} hash to {hash}, not to {frozen_hash}")));
    }
    let number_count = raffle.last_entry as usize + 1;
    let sort = tokio::task::spawn_blocking(move || {
        let ranking = ranker.finish();
        (ranking.list_ranks(number_count), ranking)
    });
    let (ranks, ranking) = sort.await.map_err(Error::internal)?;

    let mut copy = BinaryCopy::start(connection, "raffle_rank_pages", &["range_id", "page_number", "ranks"]).await?;
    for (page_number, ranks) in (0_i32..).zip(ranks.chunks(PAGE_SIZE)) {
        copy.start_row().await?;
        copy.push(range_id)?.push(page_number)?.push(ranks)?;
    }
    copy.finish().await?;
    store_queue_pages(connection, range_id, &ranking).await
}

async fn store_queue_pages(connection: &mut PgConnection, range_id: RangeId, ranking: &Ranking) -> Result<()> {
    let mut pages: Vec<_> =
        ranking.list_goods().flat_map(|keys| (1_i32..).step_by(PAGE_SIZE).zip(keys.chunks(PAGE_SIZE))).collect();
    pages.sort_by_key(|(first_rank, _)| *first_rank);
    let columns = ["range_id", "good_id", "page_number", "first_rank", "entry_numbers"];
    let mut copy = BinaryCopy::start(connection, "raffle_queue_pages", &columns).await?;
    for (page_number, (first_rank, keys)) in (0_i32..).zip(pages) {
        copy.start_row().await?;
        copy.push(range_id)?.push(keys[0].good_id)?.push(page_number)?.push(first_rank)?;
        copy.push(column(keys, |key| key.number))?;
    }
    copy.finish().await
}

/// Returns the next `page_count` pages that are not on the waitlists, or all that are left, without erased shoppers.
pub(super) async fn load_queue_pages(
    connection: &mut PgConnection,
    raffle: &Raffle,
    page_count: i32,
) -> Result<Vec<(GoodId, Vec<ShopperId>)>> {
    Ok(sqlx::query_as(
        "SELECT p.good_id, ARRAY(
             SELECT e.shopper_id FROM unnest(p.entry_numbers) WITH ORDINALITY item (number, ordinal)
             CROSS JOIN LATERAL (
                 SELECT shopper_id FROM raffle_entries
                 WHERE range_id = $1 AND number = item.number AND salt IS NOT NULL OFFSET 0
             ) e
             ORDER BY item.ordinal)
         FROM raffle_queue_pages p
         WHERE p.range_id = $1 AND p.page_number >= $2 AND p.page_number < $2 + $3
         ORDER BY p.page_number",
    )
    .bind(raffle.range_id)
    .bind(raffle.queued_page_count)
    .bind(page_count)
    .fetch_all(connection)
    .await?)
}
