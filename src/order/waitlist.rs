//! How waitlists are stored, so that joining, a position and allocation cost the same at any length.
//!
//! A good's tickets count up from 1, and entries are served from the front. A position is therefore the ticket, less
//! the entries served, less the earlier tickets whose shoppers left. Those departures are counted in a Fenwick tree,
//! whose depth is at most 31.

use std::collections::BTreeMap;
use std::iter::successors;

use foldhash::HashMap;
use sqlx::{AssertSqlSafe, FromRow};

use super::by_shopper::format_shopper_join;
use super::state::OrderBatchState;
use crate::platform::caller::ShopperId;
use crate::platform::database::literal::{Columns, format_array};
use crate::platform::database::{Database, column, distinct};
use crate::platform::error::Result;
use crate::promotion::{GoodId, LotId};

pub type EntryKey<'a> = (LotId, GoodId, &'a ShopperId);

/// Returns the tree's nodes that count a departure of `ticket`.
fn list_covering_nodes(ticket: i32) -> impl Iterator<Item = i32> {
    successors(Some(ticket), |node| node.checked_add(node.isolate_lowest_one()))
}

/// Returns the tree's nodes that together count the departures up to `ticket`.
fn list_prefix_nodes(ticket: i32) -> impl Iterator<Item = i32> {
    successors(Some(ticket), |node| Some(node - node.isolate_lowest_one())).take_while(|node| *node > 0)
}

/// Returns a statement that selects those of these entries that exist.
pub fn format_entry_query(keys: &[EntryKey<'_>]) -> String {
    let input = Columns::new(keys)
        .with("lot_id", |key| key.0.0)
        .with("good_id", |key| key.1.0)
        .with("shopper_id", |key| &key.2.0);
    // The subquery does not name the good, so only the index by shopper can serve it, whatever the statistics. Its
    // `ORDER BY` keeps the planner from merging it into the join.
    format!(
        "SELECT w.* FROM {} JOIN LATERAL (
             SELECT * FROM waitlist WHERE shopper_id = input.shopper_id AND lot_id = input.lot_id ORDER BY good_id
         ) w ON w.good_id = input.good_id",
        input.to_table()
    )
}

/// Returns every entry of these shoppers, as its good and its position, counted from 1.
pub async fn load_positions(database: &Database, shopper_ids: &[ShopperId]) -> Result<Vec<(ShopperId, (GoodId, i32))>> {
    #[derive(FromRow)]
    struct Entry {
        shopper_id: ShopperId,
        good_id: GoodId,
        ticket: i32,
        served_tickets: i32,
        has_departures: bool,
    }
    let join = format_shopper_join(
        "SELECT w.shopper_id, w.good_id, w.ticket, g.served_tickets,
                g.last_ticket > g.served_tickets + g.waiting AS has_departures
         FROM waitlist w, goods g WHERE (g.lot_id, g.id) = (w.lot_id, w.good_id)",
        database.sharded,
    );
    let statement = format!("SELECT found.* FROM unnest($1::text[]) input (shopper_id) {join}");
    let mut connection = database.reads.acquire().await?;
    let entries: Vec<Entry> =
        sqlx::query_as(AssertSqlSafe(statement)).bind(shopper_ids).fetch_all(&mut *connection).await?;

    let list_nodes = |entry: &Entry| {
        let good_id = entry.good_id;
        list_prefix_nodes(if entry.has_departures { entry.ticket - 1 } else { 0 }).map(move |node| (good_id, node))
    };
    let nodes = distinct(entries.iter().flat_map(list_nodes));
    let mut counts: HashMap<(GoodId, i32), i32> = HashMap::default();
    if !nodes.is_empty() {
        let rows: Vec<(GoodId, i32, i32)> = sqlx::query_as(
            "SELECT d.good_id, d.node, d.departure_count FROM unnest($1::bigint[], $2::integer[]) input (good_id, node)
             JOIN waitlist_departures d USING (good_id, node)",
        )
        .bind(column(&nodes, |(good_id, _)| *good_id))
        .bind(column(&nodes, |(_, node)| *node))
        .fetch_all(&mut *connection)
        .await?;
        counts.extend(rows.into_iter().map(|(good_id, node, count)| ((good_id, node), count)));
    }
    let get_position = |entry: Entry| {
        let departure_count: i32 = list_nodes(&entry).filter_map(|node| counts.get(&node)).sum();
        (entry.shopper_id, (entry.good_id, entry.ticket - entry.served_tickets - departure_count))
    };
    Ok(entries.into_iter().map(get_position).collect())
}

/// Returns the statements that store a batch's changes to waitlists.
pub fn format_writes(state: &OrderBatchState) -> Vec<String> {
    let mut statements = Vec::new();
    // Ranges of tickets: the good's lot and id, and the first and the last ticket.
    let served = state
        .list_changed_goods()
        .filter(|(original, good)| good.stock.head_ticket > original.head_ticket)
        .map(|(original, good)| (original.lot_id, original.id, original.head_ticket + 1, good.stock.head_ticket));
    let departed =
        state.waitlist.departed.iter().map(|entry| (entry.lot_id, entry.good_id, entry.ticket, entry.ticket));
    let removed: Vec<_> = served.chain(departed).collect();
    if !removed.is_empty() {
        let input = Columns::new(&removed)
            .with("good_id", |range| range.1.0)
            .with("first_ticket", |range| range.2)
            .with("last_ticket", |range| range.3);
        statements.push(format!(
            "DELETE FROM waitlist w USING {}
             WHERE w.good_id = input.good_id AND w.ticket BETWEEN first_ticket AND last_ticket
               AND on_shards_of({}, w.lot_id)",
            input.to_table(),
            format_array(distinct(removed.iter().map(|range| range.0.0)))
        ));
    }

    let joined: Vec<_> = state.waitlist.joined.iter().filter(|entry| state.waitlist.is_waiting(entry)).collect();
    if !joined.is_empty() {
        let input = Columns::new(&joined)
            .with("lot_id", |entry| entry.lot_id.0)
            .with("good_id", |entry| entry.good_id.0)
            .with("ticket", |entry| entry.ticket)
            .with("shopper_id", |entry| &entry.shopper_id.0);
        statements.push(format!(
            "INSERT INTO waitlist (lot_id, good_id, ticket, shopper_id) SELECT lot_id, good_id, ticket, shopper_id FROM {}",
            input.to_table()
        ));
    }

    let mut increments: BTreeMap<(LotId, GoodId, i32), i32> = BTreeMap::new();
    for entry in &state.waitlist.departed {
        for node in list_covering_nodes(entry.ticket) {
            *increments.entry((entry.lot_id, entry.good_id, node)).or_default() += 1;
        }
    }
    if !increments.is_empty() {
        let increments: Vec<_> = increments.into_iter().collect();
        let input = Columns::new(&increments)
            .with("lot_id", |((lot_id, ..), _)| lot_id.0)
            .with("good_id", |((_, good_id, _), _)| good_id.0)
            .with("node", |((.., node), _)| *node)
            .with("increment", |(_, increment)| *increment);
        statements.push(format!(
            "INSERT INTO waitlist_departures AS d (lot_id, good_id, node, departure_count)
             SELECT lot_id, good_id, node, increment FROM {}
             ON CONFLICT (good_id, node, lot_id) DO UPDATE SET departure_count = d.departure_count + excluded.departure_count",
            input.to_table()
        ));
    }
    statements
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_departure_is_counted_once_for_later_tickets_and_never_for_earlier_ones() {
        let tickets = || (1..200).chain([65_535, 65_536, 500_000, i32::MAX]);
        for (departed, ticket) in tickets().flat_map(|departed| tickets().map(move |ticket| (departed, ticket))) {
            let count =
                list_prefix_nodes(ticket).filter(|node| list_covering_nodes(departed).any(|other| other == *node));

            assert_eq!(count.count(), usize::from(departed <= ticket), "departed={departed} ticket={ticket}");
        }
    }
}
