//! Locks a batch's lots and reads what its requests need. Purchases, payments and waitlist requests take one round
//! trip; expiry, late payments, waitlist allocation and goods that this node has not seen take more.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use sqlx::postgres::PgRow;
use sqlx::{FromRow, PgConnection};

use super::flags::format_flag_query;
use super::lot_cache::LotCache;
use super::model::{Order, OrderId, OrderStatus};
use super::request::{Action, OrderTransition, Request};
use super::state::{Good, OrderBatchState, WaitlistEntry};
use super::waitlist;
use crate::activity::ActivityId;
use crate::platform::Platform;
use crate::platform::caller::ShopperId;
use crate::platform::clock::{Clock, Time};
use crate::platform::database::literal::{Columns, format_array};
use crate::platform::database::{BatchConnection, column, distinct, run_script};
use crate::platform::error::{Error, Result};
use crate::pricing;
use crate::promotion::lot::Lot;
use crate::promotion::{self, GoodId, LotId, Stock};

/// How many orders one batch examines for expiry, over all its lots, so that purchases do not wait long.
const MAX_SWEPT_ORDERS: usize = 4_096;

pub const SELECT_CLOCK: &str = "SELECT clock_timestamp() AS now, pg_postmaster_start_time() AS server_started_at";
pub const SELECT_STOCKS: &str = "SELECT g.ctid::text AS row_id, g.*";

#[derive(FromRow)]
pub struct ClockReading {
    pub now: Time,
    pub server_started_at: Time,
}

pub struct LoadedBatch {
    pub state: OrderBatchState,
    pub server_started_at: Time,
    /// Lots that another transaction has locked. They are not in `state`.
    pub blocked_lots: HashSet<LotId>,
}

type ShopperKey<'a> = (LotId, ActivityId, &'a ShopperId);

/// The keys that a batch's requests name.
#[derive(Default)]
struct RequestedKeys<'a> {
    goods: Vec<(LotId, GoodId)>,
    shoppers: Vec<ShopperKey<'a>>,
    orders: Vec<OrderId>,
    payments: Vec<OrderId>,
    waitlist_entries: Vec<waitlist::EntryKey<'a>>,
    swept_lots: Vec<LotId>,
}

impl<'a> RequestedKeys<'a> {
    fn collect(requests: &'a [Request]) -> Self {
        let mut keys = Self::default();
        for request in requests {
            match &*request.action {
                Action::Place(purchase) => {
                    for good in purchase.lines.iter().map(|line| line.good) {
                        keys.goods.push((good.lot_id, good.id));
                        keys.shoppers.push((good.lot_id, good.activity_id, &purchase.shopper_id));
                    }
                }
                Action::Transition { ids, transition, .. } => {
                    keys.orders.extend(ids);
                    keys.payments.extend(ids.iter().filter(|_| matches!(transition, OrderTransition::Confirm { .. })));
                }
                Action::JoinWaitlist(good, shopper_id, _) | Action::LeaveWaitlist(good, shopper_id) => {
                    keys.goods.push((good.lot_id, good.id));
                    keys.shoppers.push((good.lot_id, good.activity_id, shopper_id));
                    keys.waitlist_entries.push((good.lot_id, good.id, shopper_id));
                }
                Action::SetPaused { good, .. } => keys.goods.push((good.lot_id, good.id)),
                Action::Sweep(lot_id) => keys.swept_lots.push(*lot_id),
            }
        }
        Self { goods: distinct(keys.goods), swept_lots: distinct(keys.swept_lots), ..keys }
    }
}

/// Begins the batch's transaction. It also expires the overdue holds that it loads, so that requests find their units free.
pub async fn load_batch_state(
    connection: &mut BatchConnection,
    platform: &Platform,
    cache: &LotCache,
    requests: &[Request],
    wait_key: Option<i64>,
    max_abandoned_holds: u32,
) -> Result<LoadedBatch> {
    let lot_ids = distinct(requests.iter().flat_map(|request| request.action.list_lots()));
    let keys = RequestedKeys::collect(requests);
    let mut statements = format_locks(&lot_ids, wait_key.map(LotId), platform.database.sharded);
    let lock_count = statements.len();
    // Each statement has its own snapshot, so these see what the last holder of a lock wrote.
    let reads = [
        Some(format_control_lock(&lot_ids)),
        Some(SELECT_CLOCK.into()),
        Some(format_lot_query(&lot_ids)),
        (!keys.goods.is_empty()).then(|| format_stock_query(&keys.goods)),
        (!keys.orders.is_empty()).then(|| format_order_stock_query(&keys.orders)),
        (!keys.orders.is_empty()).then(|| format!("SELECT o.* {}", format_order_source(&keys.orders))),
        (!keys.shoppers.is_empty()).then(|| format_shopper_order_query(&keys.shoppers)),
        (!keys.shoppers.is_empty()).then(|| format_flag_query(keys.shoppers.iter().map(|key| key.2))),
        (!keys.waitlist_entries.is_empty()).then(|| waitlist::format_entry_query(&keys.waitlist_entries)),
    ];
    let is_requested = reads.each_ref().map(Option::is_some);
    statements.extend(reads.into_iter().flatten());
    let mut results = connection.begin_with(wait_key, &statements.join(";")).await?.into_iter();
    let locked: Vec<(LotId,)> = decode_rows(results.by_ref().take(lock_count).flatten())?;
    let locked: HashSet<LotId> = locked.into_iter().map(|(id,)| id).collect();
    let [_, clock, lots, stocks, order_stocks, orders, shopper_orders, flags, entries] =
        is_requested.map(|is_requested| is_requested.then(|| results.next()).flatten().unwrap_or_default());

    let ClockReading { now, server_started_at } = decode_clock(clock, &platform.shop.clock)?;
    let (mut state, mut blocked_lots) = (OrderBatchState::new(now, max_abandoned_holds), HashSet::default());
    for lot in decode_rows::<Lot>(lots)? {
        if locked.contains(&lot.id) {
            state.insert_lot(lot);
        } else {
            blocked_lots.insert(lot.id);
        }
    }
    let orders = decode_rows::<Order>(orders.into_iter().chain(shopper_orders))?;
    state.insert_loaded_orders(orders.into_iter().filter(|order| locked.contains(&order.id.lot_id)));
    insert_flags(&mut state, flags)?;
    state.waitlist.insert_loaded_entries(decode_rows(entries)?);

    let connection = connection.get_connection();
    let mut stocks: Vec<Stock> = decode_rows(stocks.into_iter().chain(order_stocks))?;
    let swept_lots: Vec<LotId> = keys.swept_lots.into_iter().filter(|id| locked.contains(id)).collect();
    let mut expiring = keys.orders;
    if !swept_lots.is_empty() {
        let holds = load_overdue_holds(connection, &mut state, &swept_lots).await?;
        let mut goods = list_goods_with_unallocated_units(connection, &swept_lots).await?;
        goods.extend(holds.iter().map(|hold| (hold.id.lot_id, hold.good_id)));
        if !goods.is_empty() {
            stocks.extend(run_query(connection, format_stock_query(&distinct(goods))).await?);
        }
        expiring.extend(holds.iter().map(|hold| hold.id));
        state.insert_loaded_orders(holds);
    }
    insert_goods(connection, &mut state, cache, stocks, server_started_at).await?;
    state.expire_overdue_holds(expiring);

    let late_payments = keys.payments.iter().filter_map(|id| state.find_order(*id));
    let late_payers: Vec<_> = late_payments
        .filter(|order| order.status == OrderStatus::Expired)
        .map(|order| (order.id.lot_id, order.shopper_id.clone()))
        .collect();
    load_histories(connection, &mut state, late_payers.iter().map(|(lot_id, shopper_id)| (*lot_id, shopper_id)))
        .await?;
    Ok(LoadedBatch { state, server_started_at, blocked_lots })
}

/// Returns up to `count` entries from the front of each good's waitlist, and loads their shoppers' orders and flags.
pub async fn load_waitlist_fronts(
    connection: &mut PgConnection,
    state: &mut OrderBatchState,
    counts: &[(GoodId, i32)],
) -> Result<Vec<Vec<WaitlistEntry>>> {
    let get_stock = |good_id| state.goods.get(good_id).map(|good| &good.stock);
    let statements = counts.iter().filter_map(|(good_id, count)| {
        let Stock { lot_id, head_ticket, .. } = get_stock(good_id)?;
        Some(format!(
            "SELECT * FROM waitlist WHERE lot_id = {lot_id} AND good_id = {good_id} AND ticket > {head_ticket}
             ORDER BY ticket LIMIT {count}"
        ))
    });
    let results = run_script(connection, statements.collect::<Vec<_>>().join(";")).await?;
    let fronts = results.into_iter().map(decode_rows::<WaitlistEntry>).collect::<Result<Vec<_>>>()?;
    load_histories(connection, state, column(fronts.iter().flatten(), |entry| (entry.lot_id, &entry.shopper_id)))
        .await?;
    Ok(fronts)
}

/// Returns statements that select the ids of the lots that they lock.
fn format_locks(lot_ids: &[LotId], wait_key: Option<LotId>, is_sharded: bool) -> Vec<String> {
    let format_lock =
        |condition: String, mode: &str| format!("SELECT id FROM lots WHERE {condition} FOR NO KEY UPDATE {mode}");
    let wait_key = wait_key.filter(|id| lot_ids.contains(id));
    let others: Vec<i64> = lot_ids.iter().filter(|id| Some(**id) != wait_key).map(|id| id.0).collect();
    let mut statements = Vec::from_iter(wait_key.map(|id| format_lock(format!("id = {id}"), "")));
    if is_sharded {
        // Citus locks rows only in a statement that names one key.
        statements.extend(others.iter().map(|id| format_lock(format!("id = {id}"), "SKIP LOCKED")));
    } else if !others.is_empty() {
        statements.push(format_lock(format!("id = ANY({})", format_array(others)), "SKIP LOCKED"));
    }
    statements
}

pub fn format_lot_query(ids: &[LotId]) -> String {
    format!(
        "SELECT l.ctid::text AS row_id, l.*,
                coalesce((SELECT version FROM activity_controls c WHERE c.activity_id = l.activity_id), 0) AS control_version
         FROM lots l WHERE id = ANY({})",
        format_array(ids.iter().map(|id| id.0))
    )
}

/// Returns a statement that keeps the pauses and eligibility of the lots' activities from changing until the commit.
fn format_control_lock(lot_ids: &[LotId]) -> String {
    format!(
        "SELECT pg_advisory_xact_lock_shared(get_control_lock_key(activity_id))
         FROM (SELECT DISTINCT activity_id FROM lots WHERE id = ANY({}) ORDER BY activity_id) locked",
        format_array(lot_ids.iter().map(|id| id.0))
    )
}

fn insert_flags(state: &mut OrderBatchState, rows: Vec<PgRow>) -> Result<()> {
    state.flagged_shoppers.extend(decode_rows::<(ShopperId,)>(rows)?.into_iter().map(|(id,)| id));
    Ok(())
}

/// Returns the condition by which Citus leaves the shards of other lots alone.
fn format_shard_filter(lot_ids: impl Iterator<Item = LotId>, column: &str) -> String {
    format!("on_shards_of({}, {column})", format_array(distinct(lot_ids.map(|id| id.0))))
}

fn format_stock_query(goods: &[(LotId, GoodId)]) -> String {
    format!(
        "{SELECT_STOCKS} FROM {} JOIN goods g USING (lot_id, id) WHERE {}",
        Columns::new(goods).with("lot_id", |good| good.0.0).with("id", |good| good.1.0).to_table(),
        format_shard_filter(goods.iter().map(|good| good.0), "g.lot_id")
    )
}

fn format_order_source(ids: &[OrderId]) -> String {
    format!(
        "FROM {} JOIN orders o USING (lot_id, number) WHERE {}",
        Columns::new(ids).with("lot_id", |id| id.lot_id.0).with("number", |id| id.number).to_table(),
        format_shard_filter(ids.iter().map(|id| id.lot_id), "o.lot_id")
    )
}

fn format_order_stock_query(ids: &[OrderId]) -> String {
    format!(
        "{SELECT_STOCKS} FROM (SELECT DISTINCT o.lot_id, o.good_id AS id {}) ordered JOIN goods g USING (lot_id, id)",
        format_order_source(ids)
    )
}

/// The `ORDER BY` pins the index by shopper: on an empty table the primary key would look just as good.
fn format_shopper_order_query(shoppers: &[ShopperKey<'_>]) -> String {
    let input = Columns::new(shoppers)
        .with("lot_id", |key| key.0.0)
        .with("activity_id", |key| key.1.0)
        .with("shopper_id", |key| &key.2.0);
    format!(
        "SELECT o.* FROM {} CROSS JOIN LATERAL (
             SELECT * FROM orders
             WHERE activity_id = input.activity_id AND shopper_id = input.shopper_id AND lot_id = input.lot_id AND {}
             ORDER BY good_id
         ) o",
        input.to_table(),
        format_shard_filter(shoppers.iter().map(|key| key.0), "lot_id")
    )
}

async fn load_histories(
    connection: &mut PgConnection,
    state: &mut OrderBatchState,
    shoppers: impl IntoIterator<Item = (LotId, &ShopperId)>,
) -> Result<()> {
    let to_key = |(lot_id, shopper_id)| Some((lot_id, state.lots.get(&lot_id)?.activity_id, shopper_id));
    let keys: Vec<ShopperKey<'_>> = shoppers.into_iter().filter_map(to_key).collect();
    if !keys.is_empty() {
        let script = [format_shopper_order_query(&keys), format_flag_query(keys.iter().map(|key| key.2))].join(";");
        let mut results = run_script(connection, script).await?.into_iter();
        state.insert_loaded_orders(decode_rows(results.next().unwrap_or_default())?);
        insert_flags(state, results.next().unwrap_or_default())?;
    }
    Ok(())
}

/// Adds the goods of locked lots to `state`, with their settings from the cache where those still hold.
async fn insert_goods(
    connection: &mut PgConnection,
    state: &mut OrderBatchState,
    cache: &LotCache,
    stocks: Vec<Stock>,
    server_started_at: Time,
) -> Result<()> {
    let mut uncached = Vec::new();
    for stock in stocks {
        let Some(lot) = state.lots.get(&stock.lot_id) else { continue };
        match cache.find_settings(lot, stock.id, server_started_at) {
            Some(cached) => state.insert_good(Good { stock, ..cached }),
            None => uncached.push(stock),
        }
    }
    if uncached.is_empty() {
        return Ok(());
    }
    let sku_ids = distinct(uncached.iter().map(|stock| stock.sku_id.clone()));
    let prices = pricing::load_ordinary_prices(&mut *connection, &sku_ids, state.now).await?;
    for mut good in attach_settings(connection, uncached).await? {
        good.prices = prices.get(&good.stock.sku_id).cloned().map(Arc::new);
        state.insert_good(good);
    }
    Ok(())
}

/// Returns the goods with their settings, and without prices.
pub async fn attach_settings(connection: &mut PgConnection, stocks: Vec<Stock>) -> Result<Vec<Good>> {
    let settings = promotion::load_settings(connection, &column(&stocks, |stock| (stock.lot_id, stock.id))).await?;
    let settings: HashMap<_, _> = settings.into_iter().map(|(id, settings)| (id, Arc::new(settings))).collect();
    let attach = |stock: Stock| match settings.get(&stock.id) {
        Some(settings) => Ok(Good { settings: settings.clone(), stock, prices: None }),
        None => Err(Error::internal(format!("good {} has no range, activity or SKU", stock.id))),
    };
    stocks.into_iter().map(attach).collect()
}

/// Advances each lot's `expired_through` past the orders whose time is up, and returns the holds among them.
async fn load_overdue_holds(
    connection: &mut PgConnection,
    state: &mut OrderBatchState,
    lot_ids: &[LotId],
) -> Result<Vec<Order>> {
    let old_marks: Vec<Option<i32>> = column(lot_ids, |id| state.lots.get(id).map(|lot| lot.expired_through));
    let next_orders: Vec<(LotId, i32, Time)> = sqlx::query_as(
        "SELECT next.* FROM lots l
         CROSS JOIN LATERAL (
             SELECT lot_id, number, expires_at FROM orders
             WHERE lot_id = l.id AND number > l.expired_through AND (expires_at > $2 OR number > l.expired_through + $3)
             ORDER BY number LIMIT 1
         ) next
         WHERE l.id = ANY($1)",
    )
    .bind(lot_ids)
    .bind(state.now)
    .bind((MAX_SWEPT_ORDERS / lot_ids.len()).max(8) as i32)
    .fetch_all(&mut *connection)
    .await?;
    let next_orders: HashMap<_, _> = next_orders.into_iter().map(|(id, number, at)| (id, (number, at))).collect();
    let new_marks: Vec<Option<i32>> = column(lot_ids, |id| {
        let (lot, next_order) = (state.lots.get_mut(id)?, next_orders.get(id));
        lot.expired_through = next_order.map_or(lot.last_order, |(number, _)| number - 1);
        lot.next_expiry = next_order.map(|(_, expires_at)| *expires_at);
        Some(lot.expired_through)
    });
    Ok(sqlx::query_as(
        "SELECT o.* FROM unnest($1::bigint[], $2::integer[], $3::integer[]) l (id, old_mark, new_mark)
         CROSS JOIN LATERAL (
             SELECT * FROM orders
             WHERE lot_id = l.id AND number > l.old_mark AND number <= l.new_mark AND status = 'reserved'
               AND on_shards_of($1, lot_id)
             ORDER BY number
         ) o",
    )
    .bind(lot_ids)
    .bind(old_marks)
    .bind(new_marks)
    .fetch_all(connection)
    .await?)
}

async fn list_goods_with_unallocated_units(
    connection: &mut PgConnection,
    lots: &[LotId],
) -> Result<Vec<(LotId, GoodId)>> {
    let goods = sqlx::query_as("SELECT lot_id, id FROM goods WHERE lot_id = ANY($1) AND waiting > 0 AND remaining > 0");
    Ok(goods.bind(lots).fetch_all(connection).await?)
}

pub async fn run_query<T: for<'a> FromRow<'a, PgRow>>(connection: &mut PgConnection, query: String) -> Result<Vec<T>> {
    decode_rows(run_script(connection, query).await?.into_iter().flatten())
}

pub fn decode_rows<T: for<'a> FromRow<'a, PgRow>>(rows: impl IntoIterator<Item = PgRow>) -> Result<Vec<T>> {
    rows.into_iter().map(|row| Ok(T::from_row(&row)?)).collect()
}

/// Decodes the result of [`SELECT_CLOCK`], with `now` by the business clock.
pub fn decode_clock(rows: Vec<PgRow>, clock: &Clock) -> Result<ClockReading> {
    let reading: ClockReading =
        decode_rows(rows)?.pop().ok_or_else(|| Error::internal("the clock query returned no row"))?;
    Ok(ClockReading { now: reading.now + clock.offset, ..reading })
}
