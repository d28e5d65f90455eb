//! Upgrades a database that version 0.1.0 wrote, through every later migration.

use sqlx::Executor;

use crate::support::*;

const DATA: &str = include_str!("format_1.sql");
/// One JSON object a line: a token's claims, a query, and the data that version 0.1.0 responded with.
const RESPONSES: &str = include_str!("format_1_responses.jsonl");
const LAST_FORMAT_1_MIGRATION: i64 = 6;

/// Ten units and an adjustment of two, with an order in every status.
const KETTLE: &str = "3";
/// One unit, which `hal` holds while `ivy` and `jon` wait.
const LAMP: &str = "4";
const PAUSED_TOASTER: &str = "5";
/// Starts at 14:00. Yesterday's good of the SKU, at 1.00, was paused before its start.
const UPCOMING_MUG: &str = "6";
const CODE_LOTTERY: &str = "1";
const EARNED_LOTTERY: &str = "2";
const STORED_EVENT_COUNT: usize = 90;
const DELIVERED_EVENT_COUNT: usize = 50;

/// Replaces the schema with that of format 1, and loads the fixture. No node runs yet.
async fn prepare_format_1_shop() -> Shop {
    let mut shop = Shop::prepare().await;
    let mut connection = shop.sql().await;
    connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public").await.unwrap();
    sqlx::migrate!().run_to(LAST_FORMAT_1_MIGRATION, &mut connection).await.unwrap();
    // The fixture has its own checksums, so an edit to a released migration fails the start.
    let seeded_tables = "TRUNCATE _sqlx_migrations, price_cache, feed, webhook, download_key, list_token";
    connection.execute(seeded_tables).await.unwrap();
    sqlx::raw_sql(DATA).execute(&mut connection).await.unwrap();
    shop.set_clock(at(TODAY, "10:31:00"));
    shop
}

async fn start_upgraded_shop() -> Shop {
    let mut shop = prepare_format_1_shop().await;
    shop.add_node().await;
    shop
}

#[tokio::test]
async fn every_query_gets_the_response_of_the_released_version() {
    let shop = start_upgraded_shop().await;

    for line in RESPONSES.lines() {
        let Value::Object(recorded) = serde_json::from_str(line).unwrap() else { panic!("not an object: {line}") };
        let client = match &recorded["claims"] {
            Value::Null => shop.visitor(),
            claims => shop.bearer_of(token(claims.clone())),
        };
        let query = recorded["query"].text();
        assert_eq!(client.send(query, json!({})).await.data(), &recorded["data"], "{query}");
    }
    shop.assert_counters_agree();
}

#[tokio::test]
async fn the_sale_continues_with_its_holds_limits_keys_and_waitlist() {
    let mut shop = start_upgraded_shop().await;
    let service = shop.service();

    assert_eq!(shop.shopper("bob").buy_with_key(KETTLE, 1, "cart-bob").await.accepted().id(), "3-3");
    assert_eq!(service.confirm("3-3").await.accepted()["status"], "CONFIRMED");
    assert_eq!(shop.shopper("ann").buy(KETTLE, 1).await.outcome(), "LIMIT_REACHED");
    assert_eq!(shop.operator().adjust(KETTLE, 2, "recount").await.outcome(), "IDEMPOTENCY_CONFLICT");
    let orders = run_concurrently(10, async |index| shop.shopper(&format!("new-{index}")).buy(KETTLE, 1).await).await;
    assert_eq!(count_outcomes(&orders), counts([("OK", 7), ("SOLD_OUT", 3)]));
    service.refund("3-7", true).await.accepted();
    wait_until([1, 7, 4], async || service.stock(KETTLE).await).await;

    service.cancel("4-1").await.accepted();
    wait_until(1, async || shop.shopper("ivy").orders(json!({ "good": LAMP, "status": "RESERVED" })).await.len()).await;
    assert_eq!(shop.shopper("kim").join_waitlist(LAMP).await.accepted(), 2);

    assert_eq!(shop.shopper("kim").buy(PAUSED_TOASTER, 1).await.outcome(), "PAUSED");
    shop.operator().resume_good(PAUSED_TOASTER).await.accepted();
    assert_eq!(service.confirm("5-1").await.outcome(), "ORDER_EXPIRED", "its payment was refused before the upgrade");

    assert_eq!(service.read("promotionGood", UPCOMING_MUG, "lowestPrice30Days").await["lowestPrice30Days"], LIST_PRICE);
    shop.travel_to(at(TODAY, "14:00:00")).await;
    assert_eq!(shop.shopper("kim").buy(UPCOMING_MUG, 1).await.accepted()["unitPrice"], "50.00");
    wait_until([8, 0, 4], async || service.stock(KETTLE).await).await;
    let report = shop.operator().query("report", &[("activityId", "ID!", json!(2))], "unitsSold revenue").await;
    assert_eq!(report, json!({ "unitsSold": 3, "revenue": "29.70" }));
    shop.assert_counters_agree();
}

#[tokio::test]
async fn stored_orders_get_their_times_and_sales_series_from_the_stored_events() {
    let shop = start_upgraded_shop().await;
    let (operator, events) = (shop.operator(), shop.feed().await);

    for (event_type, entry_type) in [("order.confirmed", "CONFIRMED"), ("order.cancelled", "CANCELLED")] {
        let events = Vec::from_iter(events.iter().filter(|event| event["type"] == event_type));
        assert!(!events.is_empty());
        for event in events {
            let order = operator.read("order", event["data"]["orderId"].text(), "history { type at }").await;
            let entry = order["history"].items().iter().find(|entry| entry["type"] == entry_type).unwrap();
            assert_eq!(entry["at"].instant(), event["occurredAt"].instant(), "{event}");
        }
    }
    let report =
        operator.query("report", &[("activityId", "ID!", json!(2))], "orders paidOrders unitsSold revenue").await;
    let expected = ["orders", "paidOrders", "unitsSold", "revenue"]
        .map(|name| parse_decimal(&report[name]).normalize().to_string());
    assert_eq!(operator.sum_sales_series("activityId: 2").await, format!("{} 0", expected.join(" ")));
}

#[tokio::test]
async fn stored_holds_expire_and_their_units_go_to_the_waitlist() {
    let mut shop = prepare_format_1_shop().await;
    shop.set_clock(at(TODAY, "10:50:00"));
    shop.add_node().await;

    wait_until([8, 0, 4], async || shop.service().stock(KETTLE).await).await;
    wait_until(1, async || shop.shopper("ivy").orders(json!({ "status": "RESERVED" })).await.len()).await;
    shop.assert_counters_agree();
}

#[tokio::test]
async fn lotteries_continue_with_their_codes_and_earned_draws() {
    let shop = start_upgraded_shop().await;

    assert_eq!(shop.shopper("ann").draw(CODE_LOTTERY).await.outcome(), "LIMIT_REACHED");
    assert_eq!(shop.shopper("bob").draw(CODE_LOTTERY).await.accepted()["award"]["code"], "CODE-2");
    assert_eq!(shop.shopper("gus").draw(EARNED_LOTTERY).await.accepted()["award"]["status"], "HELD");
    for shopper in ["ann", "gus", "dan"] {
        assert_ne!(shop.shopper(shopper).draw(EARNED_LOTTERY).await.outcome(), "OK", "{shopper} has no draw left");
    }
    shop.assert_counters_agree();
}

#[tokio::test]
async fn pending_imports_run_and_undelivered_events_are_delivered() {
    let mut shop = prepare_format_1_shop().await;
    let receiver = Receiver::of(&mut shop).await;
    shop.add_node().await;

    for (import, sku) in [("4", "wok"), ("5", "whisk")] {
        wait_until("SUCCEEDED", async || shop.operator().read("import", import, "status").await["status"].clone())
            .await;
        assert_eq!(shop.visitor().price_of(sku).await, "25.00");
    }

    wait_until(true, async || receiver.events().iter().any(|event| event["data"]["skuId"] == "whisk")).await;
    let (delivered, feed) = (receiver.events(), shop.feed().await);
    assert!(DELIVERED_EVENT_COUNT + delivered.len() > STORED_EVENT_COUNT);
    assert_eq!(delivered, feed[DELIVERED_EVENT_COUNT..][..delivered.len()]);
}
