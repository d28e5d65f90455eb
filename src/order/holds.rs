//! Cancels a good's holds in bulk, in an operator's transaction.

use sqlx::PgConnection;

use super::load::{self, SELECT_STOCKS};
use super::model::Order;
use super::state::OrderBatchState;
use super::write;
use crate::platform::clock::Time;
use crate::platform::database::literal::format_array;
use crate::platform::database::{column, run_script};
use crate::platform::error::{Error, Result};
use crate::platform::money::Money;
use crate::platform::shards;
use crate::promotion::lot::{GoodKey, Lot};

const HOLDS_PER_WRITE: usize = 4_096;

/// Cancels the good's holds, except those whose unit price is among `kept_prices`, and returns their number.
///
/// The caller has locked the good's lot. It announces the SKU's price afterwards, and publishes the good's stock.
pub async fn cancel_holds(
    connection: &mut PgConnection,
    good: GoodKey,
    kept_prices: &[Money],
    now: Time,
) -> Result<usize> {
    let GoodKey { id: good_id, lot_id, .. } = good;
    let (is_sharded, kept_prices) = (shards::are_in_use(connection).await?, format_array(kept_prices));
    let (mut cancelled_count, mut last_number) = (0, 0);
    loop {
        let lot: Option<Lot> = load::run_query(connection, load::format_lot_query(&[lot_id])).await?.pop();
        let lot = lot.ok_or_else(|| Error::internal(format!("lot {lot_id} of good {good_id} is missing")))?;
        let hold_query = format!(
            "SELECT * FROM orders
             WHERE lot_id = {lot_id} AND number > {} AND good_id = {good_id} AND status = 'reserved'
               AND unit_price <> ALL({kept_prices})
             ORDER BY number LIMIT {HOLDS_PER_WRITE}",
            lot.expired_through.max(last_number)
        );
        let holds: Vec<Order> = load::run_query(connection, hold_query).await?;
        let Some(last_hold) = holds.last() else { return Ok(cancelled_count) };
        last_number = last_hold.id.number;

        // This state places no holds, so no shopper's limits apply.
        let mut state = OrderBatchState::new(now, 0);
        state.insert_lot(lot);
        let stock_query = format!("{SELECT_STOCKS} FROM goods g WHERE lot_id = {lot_id} AND id = {good_id}");
        let stocks = load::run_query(connection, stock_query).await?;
        load::attach_settings(connection, stocks).await?.into_iter().for_each(|good| state.insert_good(good));
        let ids = column(&holds, |hold| hold.id);
        state.insert_loaded_orders(holds);
        cancelled_count += state.cancel_holds(&ids);
        if !state.list_goods_to_allocate().is_empty() {
            state.schedule_sweep(lot_id);
        }
        state.finish()?;
        run_script(connection, write::format_script(&state, None, is_sharded)?).await?;
    }
}
