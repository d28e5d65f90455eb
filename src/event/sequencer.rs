//! Assigns sequence numbers to committed event rows, on one node at a time.
//!
//! Every numbered row leaves a dead entry in the index of unnumbered rows. While an old snapshot is held, as by
//! `pg_dump`, Postgres cannot remove those, so scans start at a low-water mark that skips them.

use std::time::Duration;

use sqlx::PgPool;

use crate::platform::database::{Database, column};
use crate::platform::error::Result;

const BATCH_ROWS: i64 = 10_000;
const WRITER_POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Numbers the rows that have committed. Returns whether more are waiting.
pub async fn assign_sequences(database: &Database) -> Result<bool> {
    let low_water_mark = sqlx::query_scalar("SELECT low_water_mark FROM feed").fetch_one(&database.jobs).await?;
    if find_first_unnumbered_row(&database.jobs, low_water_mark).await?.is_none() {
        return Ok(false);
    }
    let mut transaction = database.begin_job().await?;
    let previous_sequence: i64 =
        sqlx::query_scalar("SELECT last_sequence FROM feed FOR UPDATE").fetch_one(&mut *transaction).await?;
    let rows: Vec<(i64, i64, i32)> =
        sqlx::query_as("SELECT lot_id, id, count FROM events WHERE sequence IS NULL AND id > $1 ORDER BY id LIMIT $2")
            .bind(low_water_mark)
            .bind(BATCH_ROWS)
            .fetch_all(&mut *transaction)
            .await?;
    let Some(&(_, max_row_id, _)) = rows.last() else { return Ok(false) };
    let mut last_sequence = previous_sequence;
    let first_sequences = column(&rows, |(_, _, count)| {
        last_sequence += i64::from(*count);
        last_sequence - i64::from(*count) + 1
    });
    let updated = sqlx::query(
        "UPDATE events e SET sequence = assigned.sequence
         FROM unnest($1::bigint[], $2::bigint[], $3::bigint[]) assigned (lot_id, id, sequence)
         WHERE (e.lot_id, e.id) = (assigned.lot_id, assigned.id) AND e.sequence IS NULL AND e.id > $4",
    )
    .bind(column(&rows, |(lot_id, ..)| *lot_id))
    .bind(column(&rows, |(_, id, _)| *id))
    .bind(first_sequences)
    .bind(low_water_mark)
    .execute(&mut *transaction)
    .await?;
    // Shards show a commit one after another, so the previous node's numbers may have become visible only now.
    if updated.rows_affected() < rows.len() as u64 {
        transaction.rollback().await?;
        return Box::pin(assign_sequences(database)).await;
    }
    sqlx::query(
        "WITH new_epoch AS (
             INSERT INTO feed_epochs SELECT $1 + 1, database_instance()
             WHERE database_instance() IS DISTINCT FROM (SELECT epoch FROM feed_epochs ORDER BY first_sequence DESC LIMIT 1)
         )
         UPDATE feed SET last_sequence = $2, max_row_id = greatest(max_row_id, $3)",
    )
    .bind(previous_sequence)
    .bind(last_sequence)
    .bind(max_row_id)
    .execute(&mut *transaction)
    .await?;
    transaction.commit().await?;
    Ok(rows.len() as i64 == BATCH_ROWS)
}

/// Raises the low-water mark towards the largest numbered row id.
///
/// A transaction locks `events` before it draws an id and until it ends. So once the current holders of that lock have
/// ended, no row with a smaller id can still commit. Citus takes such locks on its workers, so there the mark stays.
pub async fn advance_low_water_mark(database: &Database) -> Result<()> {
    let pool = &database.jobs;
    let (low_water_mark, max_row_id): (i64, i64) =
        sqlx::query_as("SELECT low_water_mark, max_row_id FROM feed").fetch_one(pool).await?;
    if database.sharded || low_water_mark >= max_row_id {
        return Ok(());
    }
    let mut writers = list_writing_transactions(pool).await?;
    while !writers.is_empty() {
        tokio::time::sleep(WRITER_POLL_INTERVAL).await;
        let current_writers = list_writing_transactions(pool).await?;
        writers.retain(|writer| current_writers.contains(writer));
    }
    let first_unnumbered = find_first_unnumbered_row(pool, low_water_mark).await?;
    sqlx::query("UPDATE feed SET low_water_mark = $1 WHERE low_water_mark < $1")
        .bind(first_unnumbered.map_or(max_row_id, |id| max_row_id.min(id - 1)))
        .execute(pool)
        .await?;
    Ok(())
}

async fn find_first_unnumbered_row(pool: &PgPool, low_water_mark: i64) -> Result<Option<i64>> {
    let first = sqlx::query_scalar("SELECT id FROM events WHERE sequence IS NULL AND id > $1 ORDER BY id LIMIT 1");
    Ok(first.bind(low_water_mark).fetch_optional(pool).await?)
}

async fn list_writing_transactions(pool: &PgPool) -> Result<Vec<String>> {
    Ok(sqlx::query_scalar(
        "SELECT virtualtransaction FROM pg_locks
         WHERE relation = 'events'::regclass AND mode = 'RowExclusiveLock'
           AND database = (SELECT oid FROM pg_database WHERE datname = current_database())",
    )
    .fetch_all(pool)
    .await?)
}
