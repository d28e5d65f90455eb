//! How batches reach Postgres: round trips, the version guard, locked lots and failing requests.

use std::cell::Cell;

use sqlx::Connection;

use crate::support::*;

const WRITER: &str = "doorbuster-writer";

#[tokio::test]
async fn a_new_shopper_takes_one_round_trip_and_a_returning_one_two() {
    let mut shop = Shop::prepare().await;
    let proxy = shop.proxy_database().await;
    shop.add_node().await;
    let sale = Sale::of(500).limit(50).set_up(&shop).await;
    let count_round_trips = async |shopper: &str| {
        let buy = async { shop.shopper(shopper).buy(&sale.good, 1).await.accepted() };
        let statements = proxy.statements_of_during(WRITER, buy).await;
        statements
            .iter()
            .filter(|statement| statement.contains("lots") || statement.contains("write_order_batch"))
            .count()
    };
    count_round_trips("ann").await;

    // The guard also fails, and costs a round trip, if this machine stalls for a second.
    wait_until(1, async || count_round_trips(&rand::random::<u64>().to_string()).await).await;
    assert_eq!(count_round_trips("ann").await, 2);
}

#[tokio::test]
async fn a_node_notices_orders_and_prices_that_another_node_has_written() {
    let mut shop = Shop::prepare().await;
    let nodes: [Node; 2] = shop.add_nodes().await;
    let sale = Sale::of(500).set_up(&shop).await;
    let buy = async |shopper: &str, node: usize| shop.shopper(shopper).via(&nodes[node]).buy(&sale.good, 1).await;
    // Enough batches in a row for the node to decide from its cache again.
    let warm_up = async |round| {
        for number in 0..6 {
            buy(&format!("shopper-{round}-{number}"), 1).await.accepted();
        }
    };

    warm_up(0).await;
    buy("ann", 0).await.accepted();
    assert_eq!(buy("ann", 1).await.outcome(), "LIMIT_REACHED");
    warm_up(1).await;
    assert_eq!(buy("ann", 1).await.outcome(), "LIMIT_REACHED");

    shop.sync_first_sku(json!({ "price": "8.00" })).await;
    assert_eq!(buy("bob", 1).await.accepted()["unitPrice"], "8.00");
    warm_up(2).await;
    let rules = json!([rule("7.00", 1, at(TODAY, "00:00:00"), at(TOMORROW, "00:00:00"))]);
    shop.service().set_price_rules("sku-0-0", rules).await.accepted();
    assert_eq!(buy("cat", 1).await.accepted()["unitPrice"], "7.00");
    shop.assert_counters_agree();
}

#[tokio::test]
async fn locked_lots_delay_only_their_own_requests() {
    let shop = Shop::open().await;
    let sale = Sale::of(50).products(6).hold_seconds(2).set_up(&shop).await;
    let (free_good, locked_goods) = sale.goods.split_first().unwrap();
    let mut blockers = Vec::new();
    for good in locked_goods {
        shop.shopper("early").buy(good, 1).await.accepted();
        blockers.push(shop.lock_lot(good).await);
    }
    let completed_count = Cell::new(0);

    let blocked = run_concurrently(10, async |number| {
        let lines = [(&*locked_goods[number % 5], 1), (free_good, 1)];
        let payload = shop.shopper(&format!("blocked-{number}")).place_cart(&lines[..1 + number / 5], "cart").await;
        completed_count.update(|count| count + 1);
        payload.outcome()
    });
    let unblocked = async {
        shop.await_writer().await;
        let order = shop.shopper("ann").buy(free_good, 1).await.accepted().id();
        wait_until("EXPIRED", async || shop.service().order_status(&order).await).await;
        shop.operator().adjust(free_good, 1, "more").await.accepted();
        assert_eq!(completed_count.get(), 0);
        for blocker in blockers {
            blocker.close().await.unwrap();
        }
    };

    assert_eq!(tokio::join!(blocked, unblocked).0, ["OK"; 10]);
    shop.assert_counters_agree();
}

#[tokio::test]
async fn a_sync_that_waits_for_one_lot_does_not_stop_the_others() {
    let shop = Shop::open().await;
    let sale = Sale::of(50).products(2).set_up(&shop).await;
    let blocker = shop.lock_lot(&sale.goods[1]).await;
    let products = [0, 1].map(|number| {
        let sku = with(sku_input(&format!("sku-{number}-0")), json!({ "stock": 40 }));
        json!({ "id": format!("product-{number}"), "name": "Product", "skus": [sku] })
    });
    let service = shop.service();

    let buy_meanwhile = async {
        for number in 0..20 {
            shop.shopper(&format!("shopper-{number}")).buy(&sale.goods[0], 1).await.accepted();
            sleep_ms(25).await;
        }
        blocker.close().await.unwrap();
    };
    tokio::join!(service.upsert_products(json!(products)), buy_meanwhile).0.accepted();

    assert_eq!([service.stock(&sale.goods[0]).await, service.stock(&sale.goods[1]).await], [[20, 20, 0], [40, 0, 0]]);
}

#[tokio::test]
async fn a_request_that_fails_its_batch_fails_alone() {
    let shop = Shop::open().await;
    let sale = Sale::of(50).set_up(&shop).await;
    let constraint = "ALTER TABLE orders ADD CHECK (shopper_id <> 'shopper-7')";
    sqlx::query(constraint).execute(&mut shop.sql().await).await.unwrap();
    let (blocker, (query, variables)) =
        (shop.lock_lot(&sale.good).await, order_place(order_input(&sale.good, 1, "key")));

    let orders = run_concurrently(10, async |number| {
        shop.shopper(&format!("shopper-{number}")).send(&query, variables.clone()).await.code().to_owned()
    });
    // The lock gathers the requests into one batch.
    let release = async {
        shop.await_writer().await;
        sleep_ms(700).await;
        blocker.close().await.unwrap();
    };
    let (codes, ()) = tokio::join!(orders, release);

    assert_eq!(codes, (0..10).map(|number| if number == 7 { "INTERNAL" } else { "OK" }).collect::<Vec<_>>());
    shop.assert_counters_agree();
}

#[tokio::test]
async fn shopper_ids_keys_and_references_are_stored_as_sent() {
    let mut shop = Shop::prepare().await;
    let setting = "DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET standard_conforming_strings = off', current_database()); END $$";
    sqlx::query(setting).execute(&mut shop.sql().await).await.unwrap();
    shop.add_node().await;
    let sale = Sale::of(50).set_up(&shop).await;
    let texts = [
        "O'Brien",
        "'",
        "\\",
        "\\'",
        "a\\\\''b",
        "');SELECT 1;--",
        "$$",
        "{\"a\",b}",
        "NULL",
        "\\u0041\\n",
        "张三\n🙂",
    ];

    for text in texts {
        let shopper = shop.shopper(text);
        let order = shopper.buy_with_key(&sale.good, 1, text).await.accepted();
        assert_eq!(shopper.buy_with_key(&sale.good, 1, text).await.accepted(), order);
        shop.service().confirm_payment(&order.id(), text).await.accepted();

        let stored = shopper.read("order", &order.id(), "shopperId paymentReference").await;
        assert_eq!(stored, json!({ "shopperId": text, "paymentReference": text }));
    }
    let events = shop.await_events("order.confirmed", texts.len()).await;
    assert_eq!(events.iter().map(|event| event["paymentReference"].text()).collect::<Vec<_>>(), texts);
}
