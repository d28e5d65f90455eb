//! The feed: every event under a gapless sequence number.
//!
//! Numbers assigned at insert would become visible out of order, and a cursor would skip the late ones. So rows are
//! numbered after they commit, by `sequencer`. A restore repeats sequence numbers, so cursors also carry the epoch in
//! which their number was assigned, and ids are derived from what was stored at insert.

use std::sync::OnceLock;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sqlx::{FromRow, PgConnection};

use super::outbox::{self, MAX_EVENTS_IN_ROW, Stored};
use crate::platform::clock::Time;
use crate::platform::database::Database;
use crate::platform::error::{Error, Result};

const RETENTION: TimeDelta = TimeDelta::days(30);
const PRUNE_BATCH_ROWS: i64 = 10_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Cursor {
    /// A sequence number that precedes the first epoch.
    Sequence(i64),
    InEpoch(i64, String),
}

/// The stored events with sequence numbers in `after + 1..=through`.
pub struct EventRange {
    rows: Vec<Row>,
    epochs: Epochs,
    after: i64,
    through: i64,
}

#[derive(FromRow)]
struct Row {
    id: i64,
    sequence: i64,
    occurred_at: Time,
    count: i32,
    body: String,
    /// Set if `redaction` has rewritten `body`.
    original_digest: Option<String>,
    #[sqlx(skip)]
    digest: OnceLock<String>,
}

impl Row {
    /// A row that a restore renumbers keeps its digest. A new row that reuses its `id` differs in time or content.
    fn get_digest(&self) -> &str {
        let compute = || compute_digest(self.id, self.occurred_at, &self.body);
        self.original_digest.as_ref().unwrap_or_else(|| self.digest.get_or_init(compute))
    }
}

pub(super) fn compute_digest(row_id: i64, occurred_at: Time, body: &str) -> String {
    let header = format!("{row_id} {}\n", occurred_at.timestamp_micros());
    hex::encode(&Sha256::new().chain_update(header).chain_update(body).finalize()[..12])
}

pub struct Event<'a> {
    pub sequence: i64,
    pub occurred_at: Time,
    pub(super) stored: Stored<'a>,
    row: &'a Row,
    epoch: Option<&'a str>,
}

impl Event<'_> {
    pub fn format_id(&self) -> String {
        match self.epoch {
            Some(_) => format!("{}-{}", self.row.get_digest(), self.sequence - self.row.sequence),
            None => self.sequence.to_string(),
        }
    }

    pub fn get_cursor(&self) -> Cursor {
        self.epoch.map_or(Cursor::Sequence(self.sequence), |epoch| Cursor::InEpoch(self.sequence, epoch.into()))
    }

    pub fn kind(&self) -> &str {
        self.stored.kind
    }

    pub fn parse_data(&self) -> Result<serde_json::Value> {
        self.parse_data_in(&mut String::new())
    }

    /// Overwrites `buffer`, from which the result may borrow.
    pub fn parse_data_in<'b, T: Deserialize<'b>>(&self, buffer: &'b mut String) -> Result<T> {
        buffer.clear();
        self.stored.write_data(buffer);
        Ok(serde_json::from_str(buffer)?)
    }
}

impl EventRange {
    pub fn iter(&self) -> impl Iterator<Item = Event<'_>> {
        let events = self.rows.iter().flat_map(|row| {
            (row.sequence..).zip(outbox::events_in(&row.body)).map(move |(sequence, stored)| (sequence, row, stored))
        });
        events.filter(|(sequence, ..)| (self.after + 1..=self.through).contains(sequence)).map(
            |(sequence, row, stored)| Event {
                epoch: self.epochs.find_epoch(sequence),
                row,
                sequence,
                occurred_at: row.occurred_at,
                stored,
            },
        )
    }
}

/// Epochs with their first sequence numbers, in ascending order.
struct Epochs(Vec<(i64, String)>);

impl Epochs {
    /// Loads the epochs of the sequence numbers in `first..=last`.
    async fn load(connection: &mut PgConnection, first: i64, last: i64) -> Result<Self> {
        let epochs = sqlx::query_as(
            "SELECT first_sequence, epoch FROM feed_epochs
             WHERE first_sequence <= $2
               AND first_sequence >= (SELECT coalesce(max(first_sequence), 0) FROM feed_epochs WHERE first_sequence <= $1)
             ORDER BY first_sequence",
        );
        Ok(Self(epochs.bind(first).bind(last).fetch_all(connection).await?))
    }

    fn find_epoch(&self, sequence: i64) -> Option<&str> {
        self.0.iter().rfind(|(first_sequence, _)| *first_sequence <= sequence).map(|(_, epoch)| epoch.as_str())
    }
}

/// Where a reader asks to continue.
#[derive(Clone)]
pub enum Position {
    /// The oldest retained event.
    Start,
    AfterCursor(Cursor),
    AfterSequence(i64),
}

/// Returns the sequence number after which the reader continues, or `BadRequest` if `position` is not in the feed.
pub async fn resolve_position(connection: &mut PgConnection, position: Position) -> Result<i64> {
    let (last_sequence, pruned_through): (i64, i64) =
        sqlx::query_as("SELECT last_sequence, pruned_through FROM feed").fetch_one(&mut *connection).await?;
    let (sequence, cursor_epoch) = match position {
        Position::Start => return Ok(pruned_through),
        Position::AfterSequence(sequence) => (sequence, None),
        Position::AfterCursor(Cursor::Sequence(sequence)) => (sequence, Some(None)),
        Position::AfterCursor(Cursor::InEpoch(sequence, epoch)) => (sequence, Some(Some(epoch))),
    };
    let epochs = Epochs::load(connection, sequence, sequence).await?;
    if sequence > last_sequence || cursor_epoch.is_some_and(|epoch| epoch.as_deref() != epochs.find_epoch(sequence)) {
        Err(Error::BadRequest(format!(
            "The event at sequence {sequence} is not in this database's history: it is from another database, or \
             was lost in a restore. Read the current state, then start without a cursor and skip the ids that you have."
        )))
    } else if sequence < pruned_through {
        Err(Error::BadRequest(format!(
            "The events after sequence {sequence} are no longer kept. Read the current state, then start without a cursor."
        )))
    } else {
        Ok(sequence)
    }
}

pub async fn get_last_sequence(executor: impl sqlx::PgExecutor<'_>) -> Result<i64> {
    Ok(sqlx::query_scalar("SELECT last_sequence FROM feed").fetch_one(executor).await?)
}

/// Reads up to `limit` events that follow the sequence number `after`.
pub async fn read_events(connection: &mut PgConnection, after: i64, limit: i64) -> Result<EventRange> {
    let mut rows: Vec<Row> = sqlx::query_as(
        "SELECT id, sequence, occurred_at, count, body, original_digest FROM events
         WHERE sequence > $1 - $3 AND sequence <= $1 + $2 AND sequence + count - 1 > $1
         ORDER BY sequence",
    )
    .bind(after)
    .bind(limit)
    .bind(MAX_EVENTS_IN_ROW)
    .fetch_all(&mut *connection)
    .await?;
    // Stop at a gap: rows that were pruned just now, or whose shard does not show their numbers yet.
    let mut end = after;
    rows.retain(|row| {
        let is_contiguous = row.sequence <= end + 1;
        if is_contiguous {
            end = row.sequence + i64::from(row.count) - 1;
        }
        is_contiguous
    });
    let through = end.min(after + limit);
    Ok(EventRange { rows, epochs: Epochs::load(connection, after, through).await?, after, through })
}

/// Deletes the oldest events, up to the first that is within `RETENTION` or undelivered. Returns whether more may be due.
pub async fn prune_events(database: &Database, now: Time, has_webhook: bool) -> Result<bool> {
    let mut transaction = database.begin_job().await?;
    // The lock keeps a replay from rewinding into the deleted range.
    let delivered_through: i64 =
        sqlx::query_scalar("SELECT delivered_through FROM webhook FOR UPDATE").fetch_one(&mut *transaction).await?;
    let (row_count, through): (i64, Option<i64>) = sqlx::query_as(
        "SELECT count(*), max(sequence + count - 1)
         FROM (
             SELECT sequence, count,
                    bool_and(occurred_at < $1 AND sequence + count - 1 <= $2) OVER (ORDER BY sequence) AS due
             FROM (SELECT sequence, count, occurred_at FROM events WHERE sequence IS NOT NULL ORDER BY sequence LIMIT $3) e
         ) oldest
         WHERE due",
    )
    .bind(now - RETENTION)
    .bind(if has_webhook { delivered_through } else { i64::MAX })
    .bind(PRUNE_BATCH_ROWS)
    .fetch_one(&mut *transaction)
    .await?;
    // The same lock order as the sequencer's: `feed`, then `events`.
    for statement in
        ["UPDATE feed SET pruned_through = greatest(pruned_through, $1)", "DELETE FROM events WHERE sequence <= $1"]
    {
        sqlx::query(statement).bind(through).execute(&mut *transaction).await?;
    }
    transaction.commit().await?;
    Ok(row_count == PRUNE_BATCH_ROWS)
}
