//! 100,000 shoppers for 1,000 units, from the instant the range opens on a server that has seen no request.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use crate::{
    Bench, load,
    rounds::{self, Comparison, Measurement},
    shop::{ACTIVITY_NAME, Sale, Shop},
    shoppers,
};

const SHOPPERS: usize = 100_000;
const SALE: Sale = Sale { goods: 1, units_each: 1_000 };
const PLAIN: &str = "As many plain sold-out answers";

pub async fn run(bench: &Bench) -> Result<Comparison> {
    rounds::compare(bench, "The stampede", &["The stampede", PLAIN], async |&design, stores| {
        let shop = Shop::start(stores, &[]).await?;
        shop.stock_up(SALE).await?;
        let goods = shop
            .put_on_sale(SALE, json!({ "name": ACTIVITY_NAME, "day": shop.today, "ranges": [{ "hour": 13 }] }))
            .await?;
        let orders = bench.shoppers.orders(&goods[0]);
        drop(shop);
        let (shop, opens_at) = Shop::start_before_one(stores, Duration::from_secs(1)).await?;
        let address = shop.process.address;
        let either = |response: &[u8]| shoppers::is_sold_out(response) || shoppers::is_order(response);

        tokio::time::sleep_until((opens_at + Duration::from_millis(1)).into()).await;
        let (before, shoppers) = orders.split_at(5 * SALE.units_each);
        if design == PLAIN {
            load::run(address, before, bench.plan.exactly(before.len()), either).await?;
        }
        let stats = load::run(address, shoppers, bench.plan.exactly(SHOPPERS), either).await?;
        stores.ensure_orders(SALE.units_each, Duration::ZERO).await?;
        Ok(Measurement::of(stats, &shop.process))
    })
    .await
}
