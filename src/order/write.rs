//! Turns what a batch decided into statements. No other code changes orders, waitlists or the counters of a good on sale.

use sqlx::postgres::PgRow;
use sqlx::{FromRow, Row};

use super::model::Order;
use super::state::OrderBatchState;
use super::{events, waitlist};
use crate::catalog::SkuId;
use crate::platform::clock::Time;
use crate::platform::database::literal::{Columns, format_array, format_time};
use crate::platform::database::{column, distinct};
use crate::platform::error::{Error, Result};
use crate::promotion::lot::RowId;
use crate::promotion::{GoodId, LotId, Stock};

/// For a write whose lots are not locked: what must still be true for it to apply.
#[derive(Clone, Copy)]
pub struct Guard {
    /// The batch's time, by Postgres's clock.
    pub time: Time,
    pub server_started_at: Time,
}

/// Returns the script that stores `state`. Pass the rows of its first statement to [`apply_result`].
pub fn format_script(state: &OrderBatchState, guard: Option<Guard>, is_sharded: bool) -> Result<String> {
    let mut script = format!(
        "SELECT * FROM write_order_batch(batch_time=>{},guard_time=>{},server_started_at=>{}",
        format_time(Some(state.now)),
        format_time(guard.map(|guard| guard.time)),
        guard.map_or("NULL".into(), |guard| format_guarded_server_time(state, guard)),
    );
    write_lots(state, guard.is_some(), &mut script);
    write_goods(state, &mut script);
    write_new_orders(state, &mut script);
    let outbox = events::collect_events(state, is_sharded)?;
    let (lot_ids, counts, bodies) = outbox.columns()?;
    let [lot_ids, counts, bodies] = [format_array(lot_ids), format_array(counts), format_array(bodies)];
    script.extend([",event_lot_id=>", &lot_ids, ",event_count=>", &counts, ",event_body=>", &bodies, ")"]);
    for statement in format_order_updates(state)?.into_iter().chain(waitlist::format_writes(state)) {
        script.extend([";", &statement]);
    }
    Ok(script)
}

/// Records the addresses of the rows that were written. Returns false if the guard failed, and nothing was.
pub fn apply_result(state: &mut OrderBatchState, rows: &[PgRow]) -> Result<bool> {
    #[derive(FromRow)]
    struct Written {
        written_lot_ids: Vec<LotId>,
        written_lot_rows: Vec<RowId>,
        written_good_ids: Vec<GoodId>,
        written_good_rows: Vec<RowId>,
    }
    let row = rows.first().ok_or_else(|| Error::internal("write_order_batch returned no row"))?;
    if sqlx::ValueRef::is_null(&row.try_get_raw("written_lot_ids")?) {
        return Ok(false);
    }
    let written = Written::from_row(row)?;
    for (id, row_id) in written.written_lot_ids.into_iter().zip(written.written_lot_rows) {
        state.lots.entry(id).and_modify(|lot| lot.row_id = row_id);
    }
    for (id, row_id) in written.written_good_ids.into_iter().zip(written.written_good_rows) {
        state.goods.entry(id).and_modify(|good| good.stock.row_id = row_id);
    }
    Ok(true)
}

/// Returns the SKUs, in key order, whose flash price has come into force or ceased to be.
pub fn list_repriced_skus(state: &OrderBatchState) -> Vec<SkuId> {
    let repriced =
        state.list_changed_goods().filter(|(original, good)| original.sets_price() != good.stock.sets_price());
    distinct(repriced.map(|(original, _)| original.sku_id.clone()))
}

/// Returns an expression that is null, and so fails the guard, if a pause or an eligibility has changed since the lots
/// were cached, or if one of the new orders' shoppers is flagged.
fn format_guarded_server_time(state: &OrderBatchState, guard: Guard) -> String {
    let controls = distinct(state.lots.values().map(|lot| (lot.activity_id.0, lot.control_version)));
    format!(
        "CASE WHEN check_sale_controls({},{},{}) THEN {}::timestamptz END",
        format_array(controls.iter().map(|(activity_id, _)| *activity_id)),
        format_array(controls.iter().map(|(_, version)| *version)),
        format_array(state.new_orders.iter().map(|&index| &state.orders[index].shopper_id.0)),
        format_time(Some(guard.server_started_at)),
    )
}

/// A guard covers the lots that were only read, too.
fn write_lots(state: &OrderBatchState, is_guarded: bool, script: &mut String) {
    let lots: Vec<_> =
        state.list_lots().filter(|(original, lot)| is_guarded || original.version != lot.version).collect();
    Columns::new(&lots)
        .with("id", |(_, lot)| lot.id.0)
        .with("row", |(original, _)| &original.row_id)
        .with("version", |(original, _)| original.version)
        .with("is_changed", |(original, lot)| original.version != lot.version)
        .with("last_order", |(_, lot)| lot.last_order)
        .with("expired_through", |(_, lot)| lot.expired_through)
        .with("next_expiry", |(_, lot)| lot.next_expiry)
        .write_arguments("lot_", script);
}

fn write_goods(state: &OrderBatchState, script: &mut String) {
    let stocks: Vec<&Stock> = state.list_changed_goods().map(|(_, good)| &good.stock).collect();
    Columns::new(&stocks)
        .with("id", |stock| stock.id.0)
        .with("row", |stock| &stock.row_id)
        .with("remaining", |stock| stock.remaining)
        .with("reserved", |stock| stock.reserved)
        .with("sold", |stock| stock.sold)
        .with("short", |stock| stock.short)
        .with("last_order", |stock| stock.last_order)
        .with("placed_orders", |stock| stock.placed_orders)
        .with("paid_orders", |stock| stock.paid_orders)
        .with("written_off", |stock| stock.written_off)
        .with("revenue", |stock| stock.revenue)
        .with("sold_since_sync", |stock| stock.sold_since_sync)
        .with("sync_number", |stock| stock.sync_number)
        .with("waiting", |stock| stock.waiting)
        .with("last_ticket", |stock| stock.last_ticket)
        .with("head_ticket", |stock| stock.head_ticket)
        .with("served_tickets", |stock| stock.served_tickets)
        .with("paused", |stock| stock.paused)
        .with("is_overcommitted", |stock| stock.is_overcommitted)
        .with("is_deallocated", |stock| stock.is_deallocated)
        .with("phase", |stock| stock.phase)
        .with("reopens_at", |stock| stock.reopens_at)
        .with("sold_out_at", |stock| stock.sold_out_at)
        .with("closed_at", |stock| stock.closed_at)
        .with("reallocate_at", |stock| stock.reallocate_at)
        .write_arguments("good_", script);
}

fn write_new_orders(state: &OrderBatchState, script: &mut String) {
    let orders: Vec<&Order> = column(&state.new_orders, |&index| &state.orders[index]);
    Columns::new(&orders)
        .with("lot_id", |order| order.id.lot_id.0)
        .with("number", |order| order.id.number)
        .with("activity_id", |order| state.lots.get(&order.id.lot_id).map(|lot| lot.activity_id.0))
        .with("good_id", |order| order.good_id.0)
        .with("shopper_id", |order| &order.shopper_id.0)
        .with("idempotency_key", |order| &order.idempotency_key)
        .with("quantity", |order| order.quantity)
        .with("unit_price", |order| order.unit_price)
        .with("hold_seconds", |order| (order.expires_at - order.created_at).num_seconds() as i32)
        .write_arguments("order_", script);
}

fn format_order_updates(state: &OrderBatchState) -> Result<Option<String>> {
    let with_log = |&index: &usize| {
        let order = &state.orders[index];
        Ok((order, order.payment_log.as_ref().map(serde_json::to_string).transpose()?))
    };
    let orders = distinct(&state.updated_orders).into_iter().map(with_log).collect::<Result<Vec<_>>>()?;
    if orders.is_empty() {
        return Ok(None);
    }
    let input = Columns::new(&orders)
        .with("lot_id", |(order, _)| order.id.lot_id.0)
        .with("number", |(order, _)| order.id.number)
        .with("status", |(order, _)| order.status)
        .with("payment_reference", |(order, _)| &order.payment_reference)
        .with("payment_refused", |(order, _)| order.payment_refused)
        .with("refunded_quantity", |(order, _)| order.refunded_quantity)
        .with("restocked_quantity", |(order, _)| order.restocked_quantity)
        .with("sync_number", |(order, _)| order.sync_number)
        .with("is_cancelled_by_service", |(order, _)| order.is_cancelled_by_service)
        .with("confirmed_at", |(order, _)| order.confirmed_at)
        .with("released_at", |(order, _)| order.released_at)
        .with("payment_log", |(_, log)| log);
    Ok(Some(format!(
        "UPDATE orders o
         SET status = input.status, payment_reference = input.payment_reference, payment_refused = input.payment_refused,
             refunded_quantity = input.refunded_quantity, restocked_quantity = input.restocked_quantity,
             sync_number = input.sync_number, is_cancelled_by_service = input.is_cancelled_by_service,
             confirmed_at = input.confirmed_at, released_at = input.released_at, payment_log = input.payment_log::jsonb
         FROM {}
         WHERE (o.lot_id, o.number) = (input.lot_id, input.number) AND on_shards_of({}, o.lot_id)",
        input.to_table(),
        format_array(distinct(orders.iter().map(|(order, _)| order.id.lot_id.0)))
    )))
}
