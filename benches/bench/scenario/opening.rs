//! A large range opens. Its rate is goods a second until the last start is in the feed; its latencies are those
//! of shoppers who buy meanwhile, the first of them at the opening instant.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use crate::{
    Bench,
    load::{Connection, LoadStats},
    rounds::{self, Comparison, Measurement},
    shop::{ACTIVITY_NAME, Sale, Shop},
    shoppers,
};

const ANNOUNCED: &str = "SELECT bool_and(started_through = 9223372036854775807)
    AND NOT EXISTS (SELECT FROM events WHERE sequence IS NULL AND count > 1) FROM ranges";

pub async fn run(bench: &Bench) -> Result<Comparison> {
    rounds::compare(bench, "Goods of a range that opens", &[100_000, 10_000], async |&goods, stores| {
        let sale = Sale { goods, units_each: 100 };
        let shop = Shop::start(stores, &[]).await?;
        shop.stock_up(sale).await?;
        let mut good_ids = shop
            .put_on_sale(sale, json!({ "name": ACTIVITY_NAME, "day": shop.today, "ranges": [{ "hour": 13 }] }))
            .await?;
        // The goods that are announced last are bought first.
        good_ids.reverse();
        let orders = bench.shoppers.orders_over(&good_ids);
        drop(shop);
        let mut database = stores.database().await?;
        sqlx::raw_sql("ANALYZE").execute(&mut database).await?;
        let (shop, opens_at) = Shop::start_before_one(stores, Duration::from_secs(1)).await?;
        let mut connection = Connection::open(shop.process.address).await?;

        tokio::time::sleep_until((opens_at + Duration::from_millis(1)).into()).await;
        let mut latencies = Vec::new();
        for order in &orders {
            let sent_at = Instant::now();
            ensure!(shoppers::is_order(connection.send_request(order).await?.1), "the range did not open on time");
            latencies.push(sent_at.elapsed());
            if sqlx::query_scalar(ANNOUNCED).fetch_one(&mut database).await? {
                break;
            }
            ensure!(opens_at.elapsed() < Duration::from_secs(60), "the range is not announced");
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        let per_second = goods as f64 / opens_at.elapsed().as_secs_f64();
        Ok(Measurement::of(LoadStats { response_count: latencies.len(), per_second, latencies }, &shop.process))
    })
    .await
}
