//! The cost of each waitlist operation on a short and on a long list, beside 300 other short lists.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use doorbuster::cli::client::Client;
use serde_json::{Value, json};

use crate::{
    Bench, load,
    report::{self, Column},
    rounds,
    shop::{ACTIVITY_NAME, Sale, Shop},
    shoppers,
    stack::Stores,
    variant::Variant,
};

const SHORT_LENGTH: usize = 100;
const OTHER_LIST_COUNT: usize = 300;
const OTHER_LIST_LENGTH: usize = 5;
const SAMPLE_COUNT: usize = 100;
const TOP_UP_UNITS: usize = 5_000;
const ALLOCATION_TIMEOUT: Duration = Duration::from_mins(1);

const JOIN: &str = "mutation($good: ID!, $shopper: ID!) {
    waitlistJoin(promotionGoodId: $good, shopperId: $shopper) { position userErrors { message } }
}";
const POSITION: &str = "query($good: ID!) { promotionGood(id: $good) { waitlistPosition } }";
const ADJUST: &str = r#"mutation($good: ID!, $units: Int!, $key: String!) {
    promotionGoodAdjust(id: $good, by: $units, reason: "Benchmark", idempotencyKey: $key) { userErrors { message } }
}"#;

pub async fn run(bench: &Bench) -> Result<String> {
    let columns = [
        Column("One join", 2, " ms"),
        Column("The last position", 2, " ms"),
        Column("One allocation", 2, " ms"),
        Column("Joins a second", 0, ""),
        Column("A top-up of 5,000", 0, " ms"),
    ];
    let lengths = [bench.waitlist_length, SHORT_LENGTH];
    // Without the other binary, which may need hours to fill the long list.
    let variants = lengths.map(|length| Variant::new((format!("{length} entries"), length)));
    rounds::compare_figures(bench, "Waitlists", columns, &variants, async |variant, stores| {
        measure_operations(bench, variant, stores).await
    })
    .await
}

async fn measure_operations(bench: &Bench, variant: &Variant<usize>, stores: &Stores) -> Result<[f64; 5]> {
    let (shop, length) = (variant.start_node(stores).await?, variant.condition);
    let service = Client::new(shop.process.address, shoppers::token("host", "service")?)?;
    let good_ids = open_sold_out_goods(&shop, &service).await?;
    let (good_id, shopper_count) = (&good_ids[0], Cell::new(0));
    let take_shopper_index = || shopper_count.replace(shopper_count.get() + 1);
    // Adds `count` new shoppers to a list, and returns the joins a second.
    let join_concurrently = async |good_id: &str, count: usize| {
        let body = json!({ "query": JOIN, "variables": { "good": good_id, "shopper": "SHOPPER_ID" } });
        let build_join = shoppers::build_service_requests(&body)?;
        let plan = load::Plan { connections: bench.plan.connections.min(count), ..bench.plan.exactly(count) };
        let is_accepted = |body: &[u8]| memchr::memmem::find(body, br#""userErrors":[]"#).is_some();
        let joins = load::run_generated(shop.process.address, |_| build_join(take_shopper_index()), plan, is_accepted);
        let totals = joins.await?;
        ensure!(
            totals.response_count == count,
            "only {} of {count} shoppers joined before the timeout",
            totals.response_count
        );
        Ok(totals.per_second)
    };
    for other_id in &good_ids[1..] {
        join_concurrently(other_id, OTHER_LIST_LENGTH).await?;
    }
    // The planner's statistics now say that every list is short.
    sqlx::raw_sql("ANALYZE").execute(&mut stores.database().await?).await?;
    join_concurrently(good_id, length).await?;

    // Each sample adds one entry and allocates to one, so the length stays the same.
    let mut samples = Vec::new();
    for sample in 1..=SAMPLE_COUNT {
        let shopper_id = shoppers::get_shopper_id(take_shopper_index());
        let shopper = Client::new(shop.process.address, shoppers::token(&shopper_id, "shopper")?)?;
        shopper.shop_time().await?;
        let (_, join_time) = time_call(&service, JOIN, json!({ "good": good_id, "shopper": shopper_id })).await?;
        let (good, position_time) = time_call(&shopper, POSITION, json!({ "good": good_id })).await?;
        ensure!(good["waitlistPosition"] == length + 1, "expected position {}, got {good}", length + 1);
        samples.push([join_time, position_time, time_top_up(&shop, stores, good_id, 1, 1 + sample).await?]);
    }
    let [join_time, position_time, allocation_time] =
        [0, 1, 2].map(|index| report::median(samples.iter().map(|sample| sample[index])).unwrap_or_default());
    let joins_per_second = join_concurrently(good_id, TOP_UP_UNITS).await?;
    let top_up_time = time_top_up(&shop, stores, good_id, TOP_UP_UNITS, 1 + SAMPLE_COUNT + TOP_UP_UNITS).await?;
    Ok([join_time, position_time, allocation_time, joins_per_second, top_up_time])
}

/// Puts one unit of each good on sale and orders it. Returns the goods' ids.
async fn open_sold_out_goods(shop: &Shop, service: &Client) -> Result<Vec<String>> {
    let goods = 1 + OTHER_LIST_COUNT;
    shop.stock_up(Sale { goods, units_each: 2 * TOP_UP_UNITS }).await?;
    let activity = json!({ "name": ACTIVITY_NAME, "day": shop.today, "ranges": [{ "hour": 0 }] });
    let good_ids = shop.put_on_sale(Sale { goods, units_each: 1 }, activity).await?;
    for good_id in &good_ids {
        // A shopper per good, since one shopper's attempts are rate-limited.
        let shopper_id = format!("buyer-{good_id}");
        let input = json!({ "promotionGoodId": good_id, "idempotencyKey": "cart", "shopperId": shopper_id });
        service.call(shoppers::ORDER_PLACE, json!({ "input": input })).await?;
    }
    Ok(good_ids)
}

/// Returns the response's field and the latency in milliseconds.
async fn time_call(client: &Client, query: &str, variables: Value) -> Result<(Value, f64)> {
    let started_at = Instant::now();
    let field = client.call(query, variables).await?;
    Ok((field, started_at.elapsed().as_secs_f64() * 1e3))
}

/// Adds `units`, and returns the milliseconds until the good has `expected_reserved` units on hold.
async fn time_top_up(
    shop: &Shop,
    stores: &Stores,
    good_id: &str,
    units: usize,
    expected_reserved: usize,
) -> Result<f64> {
    let mut database = stores.database().await?;
    let mut get_reserved = async || {
        let read = sqlx::query_scalar("SELECT reserved FROM goods WHERE id = $1::bigint").bind(good_id);
        read.fetch_one(&mut database).await.map(|reserved: i32| reserved as usize)
    };
    // Prepares the statement before the timing starts.
    get_reserved().await?;
    let started_at = Instant::now();
    shop.operator
        .call(ADJUST, json!({ "good": good_id, "units": units, "key": expected_reserved.to_string() }))
        .await?;
    while get_reserved().await? < expected_reserved {
        ensure!(started_at.elapsed() < ALLOCATION_TIMEOUT, "{units} added units were not allocated to the waitlist");
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    Ok(started_at.elapsed().as_secs_f64() * 1e3)
}
