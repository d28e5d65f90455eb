//! Responses stay correct without Redis, and fail with `UNAVAILABLE` without Postgres.

use fred::prelude::{Builder, ClientLike, Config, HashesInterface};

use crate::support::*;

#[tokio::test]
async fn a_node_starts_and_sells_without_redis() {
    let mut shop = Shop::prepare().await;
    shop.redis.kill();
    shop.add_node().await;
    let sale = Sale::of(1).set_up(&shop).await;

    assert_eq!(shop.visitor().get("/readyz").await.status, 200);
    assert_eq!(shop.visitor().board(None).await.id(), sale.activity);
    assert_eq!(shop.shopper("ann").buy(&sale.good, 1).await.outcome(), "OK");
    assert_eq!(shop.shopper("bob").buy(&sale.good, 1).await.outcome(), "SOLD_OUT");
}

#[tokio::test]
async fn a_node_starts_and_sells_while_redis_hangs() {
    let mut shop = Shop::prepare().await;
    shop.redis.hang();
    shop.add_node().await;
    let sale = Sale::of(1).set_up(&shop).await;

    assert_eq!(shop.visitor().board(None).await.id(), sale.activity);
    assert_eq!(shop.shopper("ann").buy(&sale.good, 1).await.outcome(), "OK");
}

#[tokio::test]
async fn a_new_node_ignores_the_old_prices_that_redis_restores_from_its_snapshot() {
    const SKU: &str = "sku-0-0";
    let mut shop = Shop::open().await;
    let sale = Sale::of(5).day(TOMORROW).set_up(&shop).await;
    let (redis_url, key) = (shop.redis.url(), shop.get_redis_key("prices").await);
    let is_price_cached = async || {
        let redis = Builder::from_config(Config::from_url(&redis_url).unwrap()).build().unwrap();
        redis.init().await.is_ok() && redis.hexists(&key, SKU).await.unwrap_or(false)
    };
    let visitor = shop.visitor();
    wait_until(true, async || visitor.price_of(SKU).await == LIST_PRICE && is_price_cached().await).await;
    shop.redis.tell_masters(&["SAVE"]).await;
    shop.redis.kill();
    shop.sync_first_sku(json!({ "price": "80" })).await;

    // No node runs while Redis restarts, so nothing repairs the old entry before the new node reads it.
    shop.node().kill();
    shop.redis.restart().unwrap();
    wait_until(true, is_price_cached).await;
    shop.restart().await;

    assert_eq!(visitor.good(&sale.good).await["originalPrice"], "80.00");
    assert_eq!(visitor.price_of(SKU).await, "80.00");
}

#[tokio::test]
async fn without_postgres_an_order_is_unavailable_and_its_retry_succeeds_afterwards() {
    let mut shop = Shop::prepare().await;
    let proxy = shop.proxy_database().await;
    shop.add_node().await;
    let sale = Sale::of(5).limit(5).set_up(&shop).await;
    let ann = shop.shopper("ann");
    ann.buy(&sale.good, 1).await.accepted();
    let (query, variables) = order_place(order_input(&sale.good, 1, "key"));

    proxy.disconnect();
    let (order, ready, alive) =
        tokio::join!(ann.send(&query, variables.clone()), ann.get("/readyz"), ann.get("/healthz"));
    assert_eq!((order.code(), ready.status, alive.status), ("UNAVAILABLE", 503, 200));

    proxy.reconnect();
    wait_until("OK", async || ann.send(&query, variables.clone()).await.code().to_owned()).await;
    wait_until(200, async || ann.get("/readyz").await.status).await;
    assert_eq!(ann.stock(&sale.good).await, [3, 2, 0]);
}
