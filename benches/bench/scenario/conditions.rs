//! Doorbuster's orders under different conditions. Each table's first row is the condition in question, and its
//! second row is the reference.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;
use serde_json::{Value, json};
use sqlx::AssertSqlSafe;

use crate::{
    Bench, distance,
    load::{self, LoadStats, Plan},
    rounds::{self, Comparison, Measurement},
    shop::Sale,
    shoppers,
    stack::Stores,
    variant::Variant,
};

const ORDERS_PLACE: &str = "mutation Buy($input: OrdersPlaceInput!) { \
    ordersPlace(input: $input) { orders { id status } userErrors { code } } }";
const STORED_ORDERS: usize = 10_000_000;

#[derive(Clone, Copy)]
struct Condition {
    good_count: usize,
    /// Lines per request. With more than one, requests are `ordersPlace`, and the rate counts lines.
    line_count: usize,
    node_count: usize,
    /// Added to each round trip to Postgres.
    database_delay: Duration,
    has_history: bool,
    records_sales_series: bool,
}

const HOT_GOOD: Condition = Condition {
    good_count: 1,
    line_count: 1,
    node_count: 1,
    database_delay: Duration::ZERO,
    has_history: false,
    records_sales_series: true,
};
const MANY_GOODS: Condition = Condition { good_count: 1_000, ..HOT_GOOD };

pub async fn compare_many_goods(bench: &Bench) -> Result<Comparison> {
    compare_conditions(bench, "Orders over many goods", &[("1,000 goods", MANY_GOODS), ("One hot good", HOT_GOOD)])
        .await
}

pub async fn compare_carts(bench: &Bench) -> Result<Comparison> {
    // The other binary may have no `ordersPlace`.
    let carts = Condition { line_count: 3, ..MANY_GOODS };
    let variants = [("3-line carts", carts), ("Single orders", MANY_GOODS)].map(Variant::new);
    compare_variants(bench, "Lines over 1,000 goods", &variants).await
}

pub async fn compare_nodes(bench: &Bench) -> Result<Comparison> {
    let conditions = [("Four nodes", Condition { node_count: 4, ..HOT_GOOD }), ("One node", HOT_GOOD)];
    compare_conditions(bench, "Orders on one hot good from several nodes", &conditions).await
}

pub async fn compare_distance(bench: &Bench) -> Result<Comparison> {
    let adjacent = Condition { node_count: 2, ..HOT_GOOD };
    let distant = Condition { database_delay: Duration::from_millis(2), ..adjacent };
    let conditions = [("2 ms to Postgres", distant), ("No delay", adjacent)];
    compare_conditions(bench, "Orders on one hot good from two nodes", &conditions).await
}

/// Storing the history takes half a minute a round.
pub async fn compare_history(bench: &Bench) -> Result<Comparison> {
    let history = Condition { has_history: true, ..HOT_GOOD };
    let conditions = [("10 million orders stored", history), ("An empty database", HOT_GOOD)];
    compare_conditions(bench, "Orders after many others", &conditions).await
}

pub async fn compare_sales_series(bench: &Bench) -> Result<Comparison> {
    let without_series = Condition { records_sales_series: false, ..MANY_GOODS };
    let variants = [("With the sales series", MANY_GOODS), ("Without it", without_series)].map(Variant::new);
    compare_variants(bench, "Orders over 1,000 goods while sales are summed", &variants).await
}

async fn compare_conditions(
    bench: &Bench,
    title: &'static str,
    conditions: &[(&str, Condition)],
) -> Result<Comparison> {
    compare_variants(bench, title, &Variant::list(bench, conditions.iter().copied())).await
}

async fn compare_variants(bench: &Bench, title: &'static str, variants: &[Variant<Condition>]) -> Result<Comparison> {
    rounds::compare(bench, title, variants, async |variant, stores| measure_orders(bench, variant, stores).await).await
}

async fn measure_orders(bench: &Bench, variant: &Variant<Condition>, stores: &Stores) -> Result<Measurement> {
    let Condition { good_count, line_count, node_count, database_delay, has_history, records_sales_series } =
        variant.condition;
    let mut nodes = vec![variant.start_node(stores).await?];
    let good_ids = nodes[0].open(Sale { goods: good_count, units_each: bench.shoppers.tokens.len() }).await?;
    let requests = match line_count {
        1 => bench.shoppers.orders_over(&good_ids),
        _ => bench.shoppers.with_own_keys(ORDERS_PLACE, build_cart_inputs(&good_ids, line_count)),
    };
    let mut node_stores = stores.clone();
    if !database_delay.is_zero() {
        node_stores.database_url = distance::farther(&stores.database_url, database_delay)?;
        nodes.clear();
    }
    while nodes.len() < node_count {
        nodes.push(variant.start_node(&node_stores).await?);
    }
    if !records_sales_series {
        // With its cursor past every event, the recorder never has work.
        sqlx::query("UPDATE sales_cursor SET last_sequence = 1e18").execute(&mut stores.database().await?).await?;
    }
    if has_history {
        store_history(stores).await?;
    }

    let requests_per_node = requests.len() / node_count;
    let plan =
        Plan { connections: bench.plan.connections.div_ceil(node_count), ..bench.plan.at_most(requests_per_node) };
    let loads = (nodes.iter().zip(requests.chunks(requests_per_node)))
        .map(|(node, requests)| load::run(node.process.address, requests, plan, shoppers::is_order));
    let results = try_join_all(loads).await?;
    let total = LoadStats {
        response_count: results.iter().map(|result| result.response_count * line_count).sum(),
        per_second: results.iter().map(|result| result.per_second * line_count as f64).sum(),
        latencies: results.into_iter().flat_map(|result| result.latencies).collect(),
    };
    stores.ensure_orders(total.response_count + if has_history { STORED_ORDERS } else { 0 }, Duration::ZERO).await?;
    Ok(Measurement::of(total, &nodes[0].process))
}

/// Consecutive lines name consecutive goods, as consecutive single orders do.
fn build_cart_inputs(good_ids: &[String], line_count: usize) -> impl Iterator<Item = Value> {
    let build_line = |index: usize| json!({ "promotionGoodId": good_ids[index % good_ids.len()], "quantity": 1 });
    (0..good_ids.len()).map(
        move |cart| json!({ "lines": (cart * line_count..(cart + 1) * line_count).map(build_line).collect::<Value>() }),
    )
}

/// A hundred earlier days on which the same shoppers bought. The index is built afterwards, which is quicker.
async fn store_history(stores: &Stores) -> Result<()> {
    let mut database = stores.database().await?;
    let index: String =
        sqlx::query_scalar("SELECT pg_get_indexdef('orders_by_shopper'::regclass)").fetch_one(&mut database).await?;
    let fill = format!(
        "DROP INDEX orders_by_shopper;
         INSERT INTO orders (activity_id, lot_id, good_id, number, shopper_id, idempotency_key,
                             quantity, status, unit_price, created_at, expires_at)
         SELECT n / 100000 - 100, n / 10000 - 1000, n / 10000 - 1000, n % 10000 + 1,
                'shopper-' || n % 1000000 * 2654435761 % 4294967296, 'cart-' || n, 1, 'confirmed', 9.90, now(), now()
         FROM generate_series(0, {STORED_ORDERS} - 1) n;
         SET maintenance_work_mem = '1GB';
         {index}"
    );
    for statement in [fill.as_str(), "VACUUM ANALYZE orders", "CHECKPOINT"] {
        sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut database).await?;
    }
    Ok(())
}
