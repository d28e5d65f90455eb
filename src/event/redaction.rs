//! Rewrites stored events without changing their ids, sequence numbers or count.
//!
//! No index leads from a value to its events, so finding them reads every retained body. That scan runs first and takes
//! no lock; the rewrite then reads only the rows that it found, and those that have been written since.

use serde_json::{Map, Value};
use sqlx::{PgConnection, PgPool};

use super::feed;
use crate::platform::clock::Time;
use crate::platform::database::column;
use crate::platform::error::Result;

const SEQUENCES_PER_SCAN: i64 = 200_000;

/// The rows with a sequence number up to `scanned_through` that hold an event whose `field` has `value`.
pub struct EventMatches {
    field: &'static str,
    value: Value,
    sequences: Vec<i64>,
    scanned_through: i64,
}

impl EventMatches {
    /// `field` must be one of an event's own fields, not one that a run shares.
    pub async fn find(pool: &PgPool, field: &'static str, value: Value) -> Result<Self> {
        let (pruned_through, scanned_through): (i64, i64) =
            sqlx::query_as("SELECT pruned_through, last_sequence FROM feed").fetch_one(pool).await?;
        let mut matches = Self { field, value, sequences: Vec::new(), scanned_through };
        for after in (pruned_through..scanned_through).step_by(SEQUENCES_PER_SCAN as usize) {
            let scan = "SELECT sequence FROM events WHERE sequence > $1 AND sequence <= $2 AND strpos(body, $3) > 0";
            let scan = sqlx::query_scalar::<_, i64>(scan).bind(after).bind(after + SEQUENCES_PER_SCAN);
            matches.sequences.extend(scan.bind(matches.format_needle()).fetch_all(pool).await?);
        }
        Ok(matches)
    }

    /// Applies `redact` to the own fields of each matching event, and returns the number of those events. The caller
    /// holds `Lock::Erasure`, since two rewrites of one row would lose one of them.
    pub async fn rewrite(
        &self,
        connection: &mut PgConnection,
        redact: impl Fn(&mut Map<String, Value>),
    ) -> Result<usize> {
        let needle = self.format_needle();
        let mut rows: Vec<(i64, i64, Time, String)> = sqlx::query_as(
            "SELECT lot_id, id, occurred_at, body FROM events
             WHERE sequence = ANY($1) AND strpos(body, $3) > 0
             UNION
             SELECT lot_id, id, occurred_at, body FROM events
             WHERE (sequence > $2 OR sequence IS NULL) AND strpos(body, $3) > 0",
        )
        .bind(&self.sequences)
        .bind(self.scanned_through)
        .bind(&needle)
        .fetch_all(&mut *connection)
        .await?;
        let digests = column(&rows, |(_, id, occurred_at, body)| feed::compute_digest(*id, *occurred_at, body));
        let mut event_count = 0;
        for (.., body) in &mut rows {
            let mut new_body = String::with_capacity(body.len());
            for line in body.lines() {
                let is_candidate = line.starts_with('{') && line.contains(&needle);
                let fields = is_candidate.then(|| serde_json::from_str::<Map<String, Value>>(line)).transpose()?;
                match fields.filter(|fields| fields.get(self.field) == Some(&self.value)) {
                    Some(mut fields) => {
                        redact(&mut fields);
                        new_body.push_str(&serde_json::to_string(&fields)?);
                        event_count += 1;
                    }
                    None => new_body.push_str(line),
                }
                new_body.push('\n');
            }
            *body = new_body;
        }
        sqlx::query(
            "UPDATE events e SET body = input.body, original_digest = coalesce(e.original_digest, input.digest)
             FROM unnest($1::bigint[], $2::bigint[], $3::text[], $4::text[]) input (lot_id, id, body, digest)
             WHERE (e.lot_id, e.id) = (input.lot_id, input.id) AND on_shards_of($1, e.lot_id)",
        )
        .bind(column(&rows, |(lot_id, ..)| *lot_id))
        .bind(column(&rows, |(_, id, ..)| *id))
        .bind(column(&rows, |(.., body)| body.as_str()))
        .bind(digests)
        .execute(connection)
        .await?;
        Ok(event_count)
    }

    fn format_needle(&self) -> String {
        format!("\"{}\":{}", self.field, self.value)
    }
}
