//! Continuous orders on one hot good while a transaction holds an old snapshot, as `pg_dump` does. Postgres cannot
//! prune dead row versions meanwhile, so every update of a hot row makes the next one slower.

use std::cell::Cell;
use std::time::Duration;

use anyhow::Result;
use sqlx::Connection;

use crate::{
    Bench,
    load::{self, Plan},
    report::Column,
    rounds,
    shop::Sale,
    shoppers,
    stack::Stores,
    variant::Variant,
};

const RECOVERY_TIME: Duration = Duration::from_secs(10);
/// More than the three loads of one measurement can order.
const UNIT_COUNT: usize = 100_000_000;

pub async fn run(bench: &Bench) -> Result<String> {
    let title = format!("Orders a second while a snapshot is held for {:?}", bench.snapshot_duration);
    let columns = [
        Column("Before", 0, ""),
        Column("At its end", 0, ""),
        Column("Of before", 0, "%"),
        Column("Within 10 s after", 0, ""),
        Column("Of before", 0, "%"),
    ];
    let variants = Variant::list(bench, [("Snapshot held", true), ("No snapshot", false)]);
    rounds::compare_figures(bench, &title, columns, &variants, async |variant, stores| {
        measure_rates(bench, variant, stores).await
    })
    .await
}

async fn measure_rates(bench: &Bench, variant: &Variant<bool>, stores: &Stores) -> Result<[f64; 5]> {
    let shop = variant.start_node(stores).await?;
    let good_ids = shop.open(Sale { goods: 1, units_each: UNIT_COUNT }).await?;
    // The service orders for the shoppers, since there are too many to sign a token for each.
    let build_order = shoppers::build_service_orders(&good_ids[0])?;
    let order_count = Cell::new(0);
    // Orders for `duration`, and returns the rate during its last `--seconds`.
    let measure_rate = async |duration: Duration| {
        let time = bench.plan.time.min(duration);
        let plan = Plan { warm_up: duration - time, time, ..bench.plan };
        let build_next_order = |_| build_order(order_count.replace(order_count.get() + 1));
        anyhow::Ok(
            load::run_generated(shop.process.address, build_next_order, plan, shoppers::is_order).await?.per_second,
        )
    };

    let before = measure_rate(bench.plan.warm_up + bench.plan.time).await?;
    let mut database = stores.database().await?;
    let mut transaction = database.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
    if variant.condition {
        // The first statement takes the snapshot.
        sqlx::query("SELECT count(*) FROM lots").execute(&mut *transaction).await?;
    }
    let during = measure_rate(bench.snapshot_duration).await?;
    transaction.rollback().await?;
    let after = measure_rate(RECOVERY_TIME).await?;

    stores.ensure_orders(order_count.get(), Duration::ZERO).await?;
    Ok([before, during, 100.0 * during / before, after, 100.0 * after / before])
}
