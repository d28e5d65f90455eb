//! Appends shoppers to waitlists in bulk, outside a batch. Only for goods whose `awaits_draw` keeps others from joining.

use foldhash::HashMap;
use sqlx::{FromRow, PgConnection};

use crate::activity::RangeId;
use crate::platform::caller::ShopperId;
use crate::platform::clock::Time;
use crate::platform::database::{column, distinct};
use crate::platform::error::{Error, Result};
use crate::promotion::{GoodId, LotId, lot};

#[derive(Clone, Copy, FromRow)]
struct WaitlistTail {
    lot_id: LotId,
    id: GoodId,
    last_ticket: i32,
}

/// Appends `entries` in their order, except those whose good is no longer on sale in the range. The lots are locked
/// only after the rows are inserted, so their other orders wait for no more than the commit.
pub async fn append_to_waitlists(
    connection: &mut PgConnection,
    range_id: RangeId,
    entries: &[(GoodId, ShopperId)],
    now: Time,
) -> Result<()> {
    let tails: Vec<WaitlistTail> = sqlx::query_as(
        "SELECT lot_id, id, last_ticket FROM goods WHERE id = ANY($1) AND range_id = $2 AND phase = 'open'",
    )
    .bind(distinct(entries.iter().map(|(good_id, _)| *good_id)))
    .bind(range_id)
    .fetch_all(&mut *connection)
    .await?;
    let mut new_tails: HashMap<GoodId, WaitlistTail> = tails.iter().map(|tail| (tail.id, *tail)).collect();
    let assign_ticket = |(good_id, _): &(GoodId, ShopperId)| {
        let tail = new_tails.get_mut(good_id)?;
        tail.last_ticket += 1;
        Some(*tail)
    };
    let rows: Vec<_> =
        entries.iter().map(assign_ticket).zip(entries).filter_map(|(tail, entry)| Some((tail?, &entry.1))).collect();
    sqlx::query(
        "INSERT INTO waitlist (lot_id, good_id, ticket, shopper_id)
         SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::integer[], $4::text[])",
    )
    .bind(column(&rows, |(tail, _)| tail.lot_id))
    .bind(column(&rows, |(tail, _)| tail.id))
    .bind(column(&rows, |(tail, _)| tail.last_ticket))
    .bind(column(&rows, |(_, shopper_id)| *shopper_id))
    .execute(&mut *connection)
    .await?;

    let lot_ids = distinct(tails.iter().map(|tail| tail.lot_id));
    lot::schedule_sweeps(connection, &lot_ids, now).await?;
    let updated = sqlx::query(
        "UPDATE goods g
         SET last_ticket = input.new_ticket, waiting = g.waiting + input.new_ticket - input.old_ticket,
             version = g.version + 1
         FROM unnest($1::bigint[], $2::bigint[], $3::integer[], $4::integer[]) input (lot_id, id, old_ticket, new_ticket)
         WHERE (g.lot_id, g.id, g.last_ticket) = (input.lot_id, input.id, input.old_ticket)
           AND g.range_id = $5 AND g.phase = 'open' AND on_shards_of($1, g.lot_id)",
    )
    .bind(column(&tails, |tail| tail.lot_id))
    .bind(column(&tails, |tail| tail.id))
    .bind(column(&tails, |tail| tail.last_ticket))
    .bind(column(&tails, |tail| new_tails[&tail.id].last_ticket))
    .bind(range_id)
    .execute(connection)
    .await?;
    if updated.rows_affected() != tails.len() as u64 {
        return Err(Error::internal(format!("a good of range {range_id} changed before its lot was locked")));
    }
    Ok(())
}

/// Locks the range's lots, which invalidates their cached settings, and has the next sweep serve their waitlists.
pub async fn schedule_waitlist_allocation(connection: &mut PgConnection, range_id: RangeId, now: Time) -> Result<()> {
    let lot_ids = sqlx::query_scalar("SELECT DISTINCT lot_id FROM goods WHERE range_id = $1").bind(range_id);
    let lot_ids: Vec<LotId> = lot_ids.fetch_all(&mut *connection).await?;
    lot::schedule_sweeps(connection, &lot_ids, now).await
}
