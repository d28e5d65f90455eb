//! What becomes of orders: each of 100,000 is placed, and then confirmed, cancelled or left to lapse.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use crate::{
    Bench, load,
    rounds::{self, Comparison, Measurement},
    shop::{Sale, Shop},
    shoppers,
    stack::Stores,
};

const ORDERS: usize = 100_000;

pub async fn run(bench: &Bench) -> Result<Comparison> {
    rounds::compare(bench, "Steps of an order", &["Place", "Confirm", "Cancel", "Expire"], async |&step, stores| {
        let shop = Shop::start(stores, &[]).await?;
        let goods = shop.open(Sale { goods: 1, units_each: 2 * ORDERS }).await?;
        let plan = bench.plan.exactly(ORDERS.min(bench.shoppers.tokens.len()));
        let placed =
            load::run(shop.process.address, &bench.shoppers.orders(&goods[0]), plan, shoppers::is_order).await?;
        let (field, status) = match step {
            "Place" => return Ok(Measurement::of(placed, &shop.process)),
            "Expire" => return expire(shop, stores, placed.response_count).await,
            "Confirm" => ("orderConfirm", "CONFIRMED"),
            _ => ("orderCancel", "CANCELLED"),
        };
        // Payments arrive in another order than the holds were made.
        let ids = sqlx::query_scalar("SELECT lot_id || '-' || number FROM orders ORDER BY shopper_id");
        let ids: Vec<String> = ids.fetch_all(&mut stores.database().await?).await?;
        let query =
            format!("mutation($id: ID!) {{ {field}(id: $id) {{ order {{ id status }} userErrors {{ code }} }} }}");
        let service = shoppers::token("host", "service")?;
        let requests: Vec<_> = ids
            .iter()
            .map(|id| load::post(&service, &json!({ "query": query, "variables": { "id": id } }).to_string()))
            .collect();
        let reached = |response: &[u8]| str::from_utf8(response).is_ok_and(|response| response.contains(status));
        Ok(Measurement::of(load::run(shop.process.address, &requests, plan, reached).await?, &shop.process))
    })
    .await
}

/// From the start of a server whose clock is an hour on, until no unit is held.
async fn expire(shop: Shop, stores: &Stores, orders: usize) -> Result<Measurement> {
    drop(shop);
    let mut database = stores.database().await?;
    let began = Instant::now();
    let (shop, _) = Shop::start_before_one(stores, Duration::ZERO).await?;
    while sqlx::query_scalar::<_, i32>("SELECT reserved FROM goods").fetch_one(&mut database).await? > 0 {
        ensure!(began.elapsed() < Duration::from_secs(60), "holds do not expire");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Ok(Measurement::of_work(orders, began.elapsed(), &shop.process))
}
