//! Writes events in the transaction that causes them.
//!
//! A row holds many events, so that a batch of orders costs one insert. Its body is lines of text.
//! A line `type {…}` opens a run of events, with the fields that they share; each line `{…}` after
//! it is one event's own fields.

use serde::Serialize;
use sqlx::PgConnection;

use crate::platform::clock::Time;

use crate::platform::error::{Error, Result};

pub(super) const MAX_EVENTS_IN_ROW: i32 = 500;

/// One event of a stored body.
pub(super) struct Stored<'a> {
    pub kind: &'a str,
    shared: &'a str,
    own: &'a str,
}

impl Stored<'_> {
    /// Appends its data as a JSON object.
    pub fn write_data(&self, json: &mut String) {
        match (self.shared, self.own) {
            ("{}", only) | (only, "{}") => json.push_str(only),
            (shared, own) => json.extend([&own[..own.len() - 1], ",", &shared[1..]]),
        }
    }
}

pub(super) fn events_in(body: &str) -> impl Iterator<Item = Stored<'_>> {
    let mut run = ("", "{}");
    body.lines().filter_map(move |line| {
        if line.starts_with('{') {
            return Some(Stored { kind: run.0, shared: run.1, own: line });
        }
        run = line.split_once(' ').unwrap_or(run);
        None
    })
}

/// The events of one transaction, in their order.
pub struct Outbox {
    at: Time,
    rows: Vec<Row>,
    lot_id: i64,
    /// The line that opens the present run, and whether the last row has it yet.
    run: Vec<u8>,
    run_written: bool,
}

struct Row {
    lot_id: i64,
    count: i32,
    body: Vec<u8>,
}

impl Outbox {
    pub fn new(at: Time) -> Self {
        Self { at, rows: Vec::new(), lot_id: 0, run: Vec::new(), run_written: false }
    }

    /// All data here must serialize as JSON objects.
    pub fn add(&mut self, kind: &str, data: &impl Serialize) -> Result<()> {
        self.add_to_lot(0, kind, data)
    }

    pub fn add_to_lot(&mut self, lot_id: i64, kind: &str, data: &impl Serialize) -> Result<()> {
        self.open_run(lot_id, kind, &serde_json::Map::new())?;
        self.add_to_run(data)
    }

    /// Starts events of one type with some fields in common. `lot_id` is the shard key, or 0.
    pub fn open_run(&mut self, lot_id: i64, kind: &str, shared: &impl Serialize) -> Result<()> {
        let mut run = [kind.as_bytes(), b" "].concat();
        serde_json::to_writer(&mut run, shared)?;
        run.push(b'\n');
        self.run_written &= run == self.run;
        (self.lot_id, self.run) = (lot_id, run);
        Ok(())
    }

    pub fn add_to_run(&mut self, own: &impl Serialize) -> Result<()> {
        let open = self.rows.pop_if(|row| row.lot_id == self.lot_id && row.count < MAX_EVENTS_IN_ROW);
        let mut row = open.unwrap_or(Row { lot_id: self.lot_id, count: 0, body: Vec::new() });
        if row.count == 0 || !self.run_written {
            row.body.extend(&self.run);
            self.run_written = true;
        }
        serde_json::to_writer(&mut row.body, own)?;
        row.body.push(b'\n');
        row.count += 1;
        self.rows.push(row);
        Ok(())
    }

    /// What an insert into `events (lot_id, count, body)` unnests.
    pub fn columns(&self) -> Result<Columns<'_>> {
        columns(&self.rows)
    }

    pub async fn store(self, connection: &mut PgConnection) -> Result<()> {
        // In parts, so that an import's events are never all copied at once.
        for rows in self.rows.chunks(1_024) {
            let (lot_ids, counts, bodies) = columns(rows)?;
            sqlx::query(
                "INSERT INTO events (occurred_at, lot_id, count, body)
                 SELECT $1, * FROM unnest($2::bigint[], $3::integer[], $4::text[])",
            )
            .bind(self.at)
            .bind(lot_ids)
            .bind(counts)
            .bind(bodies)
            .execute(&mut *connection)
            .await?;
        }
        Ok(())
    }
}

type Columns<'a> = (Vec<i64>, Vec<i32>, Vec<&'a str>);

fn columns(rows: &[Row]) -> Result<Columns<'_>> {
    rows.iter()
        .map(|row| Ok((row.lot_id, row.count, std::str::from_utf8(&row.body).map_err(Error::internal)?)))
        .collect()
}
