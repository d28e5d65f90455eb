//! Adds order events and rejected purchases to the sales tables.
//!
//! The cursor on the event feed advances in the transaction that writes the sums, so each event counts exactly once.
//! Rejections are not stored anywhere else: a node that stops loses those that it has not written yet.

use foldhash::HashMap;
use parking_lot::Mutex;
use rust_decimal::Decimal;
use serde::Deserialize;
use sqlx::{AssertSqlSafe, PgConnection};

use crate::event::feed::{self, EventRange};
use crate::event::sequencer;
use crate::platform::database::{Database, column, retry_on_lock_timeout};
use crate::platform::error::{Code, Error, Result};
use crate::platform::money::Money;
use crate::platform::shop::Shop;
use crate::promotion::GoodId;

const EVENTS_PER_TRANSACTION: i64 = 10_000;
/// While Postgres is unavailable, rejections are no longer counted once this many counters are pending.
const MAX_PENDING_COUNTERS: usize = 100_000;
/// A query reads the sums as they are if the backlog takes more transactions than this.
const MAX_CATCH_UP_TRANSACTIONS: usize = 10;

/// A good, and a Unix time in seconds.
type CounterKey = (GoodId, i64);

#[derive(Default)]
struct Totals {
    orders: i64,
    paid_orders: i64,
    units: i64,
    revenue: Decimal,
    rejections: i64,
}

#[derive(Default)]
pub struct SalesRecorder {
    pending_rejections: Mutex<HashMap<CounterKey, i64>>,
}

impl SalesRecorder {
    /// Counts each of a purchase's `lines` that a rule of the sale has rejected. Malformed requests do not count.
    pub fn count_rejections<T>(&self, lines: &[(GoodId, i32)], result: &Result<T>, shop: &Shop) {
        let Err(Error::Refused(errors)) = result else { return };
        let is_counted = |code| !matches!(code, Code::Invalid | Code::NotFound | Code::IdempotencyConflict);
        let unix_time = shop.now().timestamp();
        for error in errors.iter().filter(|error| is_counted(error.code)) {
            // The path of a cart's error holds the index of its line.
            let line_index = error.field.iter().flatten().find_map(|segment| segment.parse().ok()).unwrap_or(0_usize);
            let Some(&(good_id, _)) = lines.get(line_index) else { continue };
            let mut counters = self.pending_rejections.lock();
            if counters.len() < MAX_PENDING_COUNTERS {
                *counters.entry((good_id, unix_time)).or_default() += 1;
            }
        }
    }

    /// Makes the tables include every committed order, and this node's rejections.
    pub async fn catch_up(&self, database: &Database) -> Result<()> {
        retry_on_lock_timeout(|| sequencer::assign_sequences(database)).await?;
        for _ in 0..MAX_CATCH_UP_TRANSACTIONS {
            if !retry_on_lock_timeout(|| self.record_sales(database)).await? {
                break;
            }
        }
        Ok(())
    }

    /// Writes the next events and the pending rejections. Returns whether more events are waiting.
    pub async fn record_sales(&self, database: &Database) -> Result<bool> {
        let has_rejections = !self.pending_rejections.lock().is_empty();
        let has_events =
            sqlx::query_scalar::<_, bool>("SELECT c.last_sequence < feed.last_sequence FROM sales_cursor c, feed");
        if !has_rejections && !has_events.fetch_one(&database.jobs).await? {
            return Ok(false);
        }
        let mut transaction = database.begin_job().await?;
        let after: i64 = sqlx::query_scalar(
            "SELECT greatest(last_sequence, (SELECT pruned_through FROM feed)) FROM sales_cursor FOR UPDATE",
        )
        .fetch_one(&mut *transaction)
        .await?;
        let events = feed::read_events(&mut transaction, after, EVENTS_PER_TRANSACTION).await?;
        let (mut totals, last_sequence) = sum_events(&events)?;
        let last_sequence = last_sequence.unwrap_or(after);
        let rejections = std::mem::take(&mut *self.pending_rejections.lock());
        for (key, count) in rejections {
            totals.entry(key).or_default().rejections += count;
        }
        write_totals(&mut transaction, &Vec::from_iter(totals), last_sequence).await?;
        transaction.commit().await?;
        Ok(last_sequence - after == EVENTS_PER_TRANSACTION)
    }
}

/// Also returns the sequence number of the last event.
fn sum_events(events: &EventRange) -> Result<(HashMap<CounterKey, Totals>, Option<i64>)> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct OrderEventData {
        promotion_good_id: GoodId,
        quantity: i32,
        unit_price: Money,
        /// Absent from the `order.refunded` events of version 0.1.0, which refund every unit.
        refund_quantity: Option<i32>,
    }

    let (mut all_totals, mut last_sequence) = (HashMap::<CounterKey, Totals>::default(), None);
    let mut buffer = String::new();
    for event in events.iter() {
        last_sequence = Some(event.sequence);
        let (order_count, payment_count, sign) = match event.kind() {
            "order.reserved" => (1, 0, 0),
            "order.confirmed" => (0, 1, 1),
            "order.refunded" | "order.partially_refunded" => (0, 0, -1),
            _ => continue,
        };
        let data: OrderEventData = event.parse_data_in(&mut buffer)?;
        let units = sign * data.refund_quantity.unwrap_or(data.quantity);
        let totals = all_totals.entry((data.promotion_good_id, event.occurred_at.timestamp())).or_default();
        totals.orders += order_count;
        totals.paid_orders += payment_count;
        totals.units += i64::from(units);
        totals.revenue = totals.revenue.saturating_add(data.unit_price.times(units).amount());
    }
    Ok((all_totals, last_sequence))
}

async fn write_totals(connection: &mut PgConnection, rows: &[(CounterKey, Totals)], last_sequence: i64) -> Result<()> {
    let format_upsert = |table: &str, key: &str, interval_seconds: u32| {
        format!(
            "INSERT INTO {table} AS stored ({key}, starts_at, orders, paid_orders, units, revenue, rejections)
             SELECT {key}, to_timestamp(unix_time / {interval_seconds} * {interval_seconds}),
                    sum(orders), sum(paid_orders), sum(units), sum(revenue), sum(rejections)
             FROM input WHERE range_id IS NOT NULL GROUP BY 1, 2
             ON CONFLICT ({key}, starts_at) DO UPDATE
             SET orders = stored.orders + excluded.orders, paid_orders = stored.paid_orders + excluded.paid_orders,
                 units = stored.units + excluded.units, revenue = stored.revenue + excluded.revenue,
                 rejections = stored.rejections + excluded.rejections"
        )
    };
    let statement = format!(
        "WITH input AS (
             SELECT *, (SELECT range_id FROM applications WHERE id = good_id) AS range_id
             FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[], $6::numeric[], $7::bigint[])
                  totals (good_id, unix_time, orders, paid_orders, units, revenue, rejections)
         ), by_good AS ({}), by_range AS ({})
         UPDATE sales_cursor SET last_sequence = $8",
        format_upsert("good_sales_by_minute", "good_id", 60),
        format_upsert("range_sales_by_second", "range_id", 1),
    );
    sqlx::query(AssertSqlSafe(statement))
        .bind(column(rows, |((good_id, _), _)| *good_id))
        .bind(column(rows, |((_, unix_time), _)| *unix_time))
        .bind(column(rows, |(_, totals)| totals.orders))
        .bind(column(rows, |(_, totals)| totals.paid_orders))
        .bind(column(rows, |(_, totals)| totals.units))
        .bind(column(rows, |(_, totals)| totals.revenue))
        .bind(column(rows, |(_, totals)| totals.rejections))
        .bind(last_sequence)
        .execute(connection)
        .await?;
    Ok(())
}
