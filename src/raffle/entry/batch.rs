//! One group commit of entries, in two round trips: lock and load, then write and commit.

use foldhash::HashSet;
use sqlx::postgres::PgRow;
use sqlx::{FromRow, Row};

use super::state::{EntryBatchState, EntryRequest, EntryRow};
use crate::activity::RangeId;
use crate::platform::batcher::{BatchHandler, Outcome};
use crate::platform::clock::{Clock, Time};
use crate::platform::database::literal::{Columns, format_array};
use crate::platform::database::{BatchConnection, distinct};
use crate::platform::error::{Error, Result};
use crate::raffle::model::{Raffle, RaffleEntry, SELECT_RAFFLES};

pub(super) struct EntryBatchHandler {
    pub clock: Clock,
}

impl BatchHandler for EntryBatchHandler {
    type Request = EntryRequest;
    type Response = Result<Option<RaffleEntry>>;
    const NAME: &'static str = "raffle";

    async fn run_batch(
        &self,
        connection: &mut BatchConnection,
        requests: &[EntryRequest],
        wait_key: Option<i64>,
    ) -> Result<Vec<Outcome<Self::Response>>> {
        let results = connection.begin_with(wait_key, &format_load_script(requests, wait_key)).await?;
        let (mut state, blocked_ids) = decode_state(results, self.clock)?;
        let decide = |request: &EntryRequest| match blocked_ids.contains(&request.range_id) {
            true => Outcome::Blocked(request.range_id.0),
            false => Outcome::Completed(state.apply_request(request)),
        };
        let outcomes: Vec<_> = requests.iter().map(decide).collect();
        if outcomes.iter().any(|outcome| matches!(outcome, Outcome::Completed(Ok(_)))) {
            connection.commit_with(&format_write_script(&state)).await?;
        } else {
            connection.roll_back().await?;
        }
        Ok(outcomes)
    }
}

/// Each statement has its own snapshot, so the reads see what the last holder of a lock wrote.
fn format_load_script(requests: &[EntryRequest], wait_key: Option<i64>) -> String {
    let range_ids = format_array(distinct(requests.iter().map(|request| request.range_id.0)));
    let wait_ids = format_array(wait_key);
    let shoppers = Columns::new(requests)
        .with("lot_id", |request| request.lot_id.0)
        .with("shopper_id", |request| &request.shopper_id.0)
        .to_table();
    let identity_hashes = format_array(requests.iter().filter_map(|request| request.identity_hash));
    // A `bytea` arrives as text in a script's results, and sqlx reads only the hex format.
    format!(
        "SET LOCAL bytea_output = hex;
         SELECT FROM raffles WHERE range_id = ANY({wait_ids}) FOR NO KEY UPDATE;
         SELECT range_id FROM raffles WHERE range_id = ANY({range_ids}) FOR NO KEY UPDATE SKIP LOCKED;
         SELECT clock_timestamp();
         {SELECT_RAFFLES} WHERE f.range_id = ANY({range_ids});
         SELECT identity_hash FROM raffle_entries 
         WHERE identity_hash = ANY(ARRAY(SELECT uuid_send(unnest({identity_hashes})))) AND identity_hash IS NOT NULL;
         SELECT flag.shopper_id AS flagged_shopper_id, own.* FROM {shoppers}
         LEFT JOIN flagged_shoppers flag ON flag.shopper_id = input.shopper_id
         LEFT JOIN LATERAL (
             SELECT * FROM raffle_entries WHERE shopper_id = input.shopper_id AND lot_id = input.lot_id OFFSET 0
         ) own ON true
         WHERE flag.shopper_id IS NOT NULL OR own.number IS NOT NULL"
    )
}

/// Returns the state, and the raffles that another transaction has locked.
fn decode_state(results: Vec<Vec<PgRow>>, clock: Clock) -> Result<(EntryBatchState, HashSet<RangeId>)> {
    let [_, _, locks, times, raffles, identities, shoppers] = &results[..] else {
        return Err(Error::internal(format!("the entry batch's script returned {} results", results.len())));
    };
    let (mut state, mut blocked_ids) = (EntryBatchState::default(), HashSet::default());
    let time = times.first().ok_or_else(|| Error::internal("the clock query returned no row"))?;
    state.now = time.try_get::<Time, _>(0)? + clock.offset;
    let locked_ids = locks.iter().map(|row| row.try_get(0)).collect::<sqlx::Result<Vec<RangeId>>>()?;
    for row in raffles {
        let raffle = Raffle::from_row(row)?;
        if locked_ids.contains(&raffle.range_id) {
            state.raffles.insert(raffle.range_id, raffle);
        } else {
            blocked_ids.insert(raffle.range_id);
        }
    }
    state.used_identities = identities.iter().map(|row| row.try_get(0)).collect::<sqlx::Result<_>>()?;
    for row in shoppers {
        if let Some(shopper_id) = row.try_get("flagged_shopper_id")? {
            state.flagged_shoppers.insert(shopper_id);
        }
        if row.try_get::<Option<i32>, _>("number")?.is_some() {
            state.insert_loaded_entry(EntryRow::from_row(row)?);
        }
    }
    Ok((state, blocked_ids))
}

/// The key of each entry, and the columns that both an insert and an update write.
fn build_choice_columns<'a>(entries: &'a [&'a EntryRow]) -> Columns<'a, &'a EntryRow> {
    Columns::new(entries)
        .with("range_id", |entry| entry.range_id.0)
        .with("number", |entry| entry.number)
        .with("good_id", |entry| entry.good_id.map(|id| id.0))
        .with("identity_hash", |entry| entry.identity_hash)
}

/// Returns one script, which is empty if `state` has no changes.
fn format_write_script(state: &EntryBatchState) -> String {
    let mut statements = Vec::new();
    // Before the inserts, which may take an identity that an update releases.
    let updated = state.list_updated_entries();
    if !updated.is_empty() {
        statements.push(format!(
            "UPDATE raffle_entries e SET good_id = input.good_id, identity_hash = uuid_send(input.identity_hash)
             FROM {} WHERE (e.range_id, e.number) = (input.range_id, input.number)",
            build_choice_columns(&updated).to_table()
        ));
    }
    let new_entries = Vec::from_iter(state.get_new_entries());
    if !new_entries.is_empty() {
        let input = build_choice_columns(&new_entries)
            .with("lot_id", |entry| entry.lot_id.0)
            .with("id", |entry| entry.id.0)
            .with("salt", |entry| entry.salt)
            .with("shopper_id", |entry| &entry.shopper_id.0);
        statements.push(format!(
            "INSERT INTO raffle_entries (range_id, number, good_id, lot_id, shopper_id, id, salt, identity_hash)
             SELECT range_id, number, good_id, lot_id, shopper_id, uuid_send(id), uuid_send(salt), uuid_send(identity_hash)
             FROM {}", input.to_table()));
    }
    let changes = Vec::from_iter(&state.count_changes);
    if !changes.is_empty() {
        let input = Columns::new(&changes)
            .with("range_id", |((range_id, _), _)| range_id.0)
            .with("good_id", |((_, good_id), _)| good_id.0)
            .with("change", |(_, change)| **change);
        statements.push(format!(
            "INSERT INTO raffle_goods AS g (range_id, good_id, entry_count) SELECT range_id, good_id, change FROM {}
             ON CONFLICT (range_id, good_id) DO UPDATE SET entry_count = g.entry_count + excluded.entry_count",
            input.to_table()
        ));
        statements.extend(state.raffles.values().map(|Raffle { range_id, last_entry, entry_count, .. }| {
            format!(
                "UPDATE raffles SET last_entry = {last_entry}, entry_count = {entry_count} WHERE range_id = {range_id}"
            )
        }));
    }
    statements.join(";")
}
