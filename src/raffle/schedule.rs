//! Keeps each raffle's row in line with its range, and commits it to a source of randomness at the release.

use sqlx::{FromRow, PgConnection};

use crate::activity::{ActivityId, RangeId};
use crate::platform::clock::Time;
use crate::platform::error::{Code, Result};
use crate::platform::shop::Shop;

const RANGES_FIELD: &str = "input.ranges";

#[derive(Clone, Copy, PartialEq, FromRow)]
struct Schedule {
    range_id: RangeId,
    entries_open_at: Time,
    entries_close_at: Time,
    is_committed: bool,
}

/// Call it, under the activity's lock, after any change to the activity's ranges or to its release.
pub async fn sync_activity(connection: &mut PgConnection, shop: &Shop, id: ActivityId) -> Result<()> {
    check_deletion(connection, id, shop.now()).await?;
    let requested: Vec<Schedule> = sqlx::query_as(
        "SELECT r.id AS range_id, r.entries_open_at, r.entries_close_at, v.released AS is_committed
         FROM ranges r JOIN activities v ON v.id = r.activity_id
         WHERE r.activity_id = $1 AND r.entries_close_at IS NOT NULL",
    )
    .bind(id)
    .fetch_all(&mut *connection)
    .await?;
    let stored = sqlx::query_as("SELECT * FROM raffles WHERE activity_id = $1 ORDER BY range_id").bind(id);
    let stored: Vec<Schedule> = stored.fetch_all(&mut *connection).await?;
    let find_schedule =
        |schedules: &[Schedule], range_id| schedules.iter().copied().find(|each| each.range_id == range_id);

    for old in &stored {
        let new = find_schedule(&requested, old.range_id);
        if new != Some(*old) {
            // With the lock, neither an entry nor the close can commit between the check and the change.
            let lock = sqlx::query("SELECT FROM raffles WHERE range_id = $1 FOR UPDATE").bind(old.range_id);
            lock.execute(&mut *connection).await?;
            check_change(old, new.as_ref(), shop.now())?;
        }
        if new.is_none() {
            sqlx::query("DELETE FROM raffles WHERE range_id = $1").bind(old.range_id).execute(&mut *connection).await?;
        }
    }
    for new in &requested {
        let old = find_schedule(&stored, new.range_id);
        if old != Some(*new) {
            check_close_time(old.as_ref(), new, shop.now())?;
            store_schedule(connection, shop, id, new).await?;
        }
    }
    Ok(())
}

/// An operator who could delete a closed raffle could discard a ranking without a public trace, and draw again.
async fn check_deletion(connection: &mut PgConnection, id: ActivityId, now: Time) -> Result<()> {
    let closed_id: Option<RangeId> = sqlx::query_scalar(
        "SELECT f.range_id FROM raffles f JOIN activities v ON v.id = f.activity_id
         WHERE f.activity_id = $1 AND v.deleted AND f.is_committed AND f.entries_close_at <= $2 LIMIT 1",
    )
    .bind(id)
    .bind(now)
    .fetch_optional(connection)
    .await?;
    let Some(range_id) = closed_id else { return Ok(()) };
    let message =
        format!("The raffle of range {range_id} has closed, and must stay public. Use activityPause instead.");
    Err(Code::WrongStatus.at("id", message).into())
}

/// Once entries have opened, only the close can move, and only until it has passed.
fn check_change(old: &Schedule, new: Option<&Schedule>, now: Time) -> Result<()> {
    let Schedule { range_id, entries_open_at, entries_close_at, is_committed } = *old;
    if !is_committed || now < entries_open_at {
        return Ok(());
    }
    if now >= entries_close_at || new.is_none_or(|new| new.entries_open_at != entries_open_at) {
        let message = format!(
            "The raffle of range {range_id} has taken entries since {entries_open_at}. Keep the range and its `raffle`: \
             only entriesCloseAt can change, and only before {entries_close_at}."
        );
        return Err(Code::WrongStatus.at(RANGES_FIELD, message).into());
    }
    Ok(())
}

/// A close in the past would select a beacon round that is already known.
fn check_close_time(old: Option<&Schedule>, new: &Schedule, now: Time) -> Result<()> {
    if new.entries_close_at > now {
        return Ok(());
    }
    let is_release = old.is_some_and(|old| Schedule { is_committed: true, ..*old } == *new);
    let message = format!("A raffle's entriesCloseAt, {}, has passed. Set a time in the future.", new.entries_close_at);
    Err(Code::Invalid.at(if is_release { "id" } else { RANGES_FIELD }, message).into())
}

async fn store_schedule(connection: &mut PgConnection, shop: &Shop, id: ActivityId, new: &Schedule) -> Result<()> {
    sqlx::query(
        "INSERT INTO raffles AS f (range_id, activity_id, entries_open_at, entries_close_at, is_committed, seed, beacon_chain)
         VALUES ($1, $2, $3, $4, $5, $6, $7)
         ON CONFLICT (range_id) DO UPDATE
         SET entries_open_at = $3, entries_close_at = $4, is_committed = $5,
             seed = CASE WHEN f.is_committed THEN f.seed ELSE $6 END,
             beacon_chain = CASE WHEN f.is_committed THEN f.beacon_chain ELSE $7 END",
    )
    .bind(new.range_id)
    .bind(id)
    .bind(new.entries_open_at)
    .bind(new.entries_close_at)
    .bind(new.is_committed)
    .bind(shop.beacon_chain.is_none().then(rand::random::<[u8; 32]>))
    .bind(shop.beacon_chain.as_ref().map(ToString::to_string))
    .execute(connection)
    .await?;
    Ok(())
}
