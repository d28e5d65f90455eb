//! The latency of orders for other goods while a transaction holds one lot's row lock and shoppers wait for that lot.

use std::cell::{Cell, RefCell};
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Result, ensure};
use doorbuster::cli::load::generate_load;
use sqlx::Connection as _;
use tokio::time::{Instant, sleep_until};

use crate::{
    Bench,
    load::{self, Connection, LoadStats, Plan},
    report::Column,
    rounds,
    shop::Sale,
    shoppers,
    stack::Stores,
    variant::Variant,
};

const GOOD_COUNT: usize = 100;
const OTHER_ORDER_INTERVAL: Duration = Duration::from_millis(1);
const LOCKED_ORDER_INTERVAL: Duration = Duration::from_millis(50);

pub async fn run(bench: &Bench) -> Result<String> {
    let title = format!("1,000 orders a second for other goods while one lot is locked for {:?}", bench.lock_duration);
    let columns =
        [Column("p50", 1, " ms"), Column("p99", 1, " ms"), Column("Slowest", 0, " ms"), Column("Failed", 0, "")];
    let variants = Variant::list(bench, [("One lot locked", true), ("No lock", false)]);
    rounds::compare_figures(bench, &title, columns, &variants, async |variant, stores| {
        measure_latency(bench, variant, stores).await
    })
    .await
}

async fn measure_latency(bench: &Bench, variant: &Variant<bool>, stores: &Stores) -> Result<[f64; 4]> {
    let shop = variant.start_node(stores).await?;
    let good_ids = shop.open(Sale { goods: GOOD_COUNT, units_each: bench.shoppers.tokens.len() }).await?;
    let (locked_orders, other_orders) =
        (bench.shoppers.orders(&good_ids[0]), bench.shoppers.orders_over(&good_ids[1..]));
    let mut database = stores.database().await?;
    let mut transaction = database.begin().await?;
    if variant.condition {
        let lock =
            sqlx::query("SELECT FROM lots WHERE id = (SELECT lot_id FROM goods WHERE id = $1::bigint) FOR UPDATE");
        let locked_rows = lock.bind(&good_ids[0]).fetch_all(&mut *transaction).await?;
        ensure!(locked_rows.len() == 1, "good {} has no lot to lock", good_ids[0]);
    }

    let release_lock = async {
        tokio::time::sleep(bench.lock_duration).await;
        anyhow::Ok(transaction.rollback().await?)
    };
    let address = shop.process.address;
    let ((other, failure_count), ..) = tokio::try_join!(
        send_on_schedule(bench, address, &other_orders, OTHER_ORDER_INTERVAL),
        send_on_schedule(bench, address, &locked_orders, LOCKED_ORDER_INTERVAL),
        release_lock,
    )?;
    let [p50, p99, slowest] =
        [50, 99, 100].map(|percent| other.get_percentile(percent).unwrap_or_default().as_secs_f64() * 1e3);
    Ok([p50, p99, slowest, failure_count as f64])
}

/// Sends one of `orders` per `interval` for the duration of the lock. Returns the latencies and the failure count.
///
/// A latency counts from the scheduled time, so a stall that occupies every connection shows in every order behind it.
async fn send_on_schedule(
    bench: &Bench,
    address: SocketAddr,
    orders: &[Vec<u8>],
    interval: Duration,
) -> Result<(LoadStats, usize)> {
    let plan: Plan = bench.plan.exactly(bench.lock_duration.div_duration_f64(interval) as usize);
    let mut connections = Connection::open_all(address, plan.connections).await?;
    // The server closes a new connection that sends nothing for 10 s, and some are first scheduled later than that.
    let first_request = load::post_without_token(r#"{"query":"{ __typename }"}"#);
    for connection in &mut connections {
        connection.send_request(&first_request).await?;
    }
    let (started_at, latencies, failure_count) = (Instant::now(), RefCell::new(Vec::new()), Cell::new(0));
    let totals = generate_load(&mut connections, plan, async |connection, index| {
        let scheduled_at = started_at + interval * index as u32;
        sleep_until(scheduled_at).await;
        let (_, body) = connection.send_request(&orders[index]).await?;
        latencies.borrow_mut().push(scheduled_at.elapsed());
        failure_count.update(|count| count + usize::from(!shoppers::is_order(body)));
        Ok(())
    })
    .await?;
    Ok((LoadStats { latencies: latencies.take(), ..totals }, failure_count.get()))
}
