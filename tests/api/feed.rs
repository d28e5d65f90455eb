//! The event feed and its cursor.

use std::cell::Cell;

use futures_util::future::join_all;

use crate::support::*;

/// Reads on from `cursor` until a page comes back empty.
async fn read_on(service: &Client, cursor: &mut Value) -> Vec<Value> {
    let mut events = Vec::new();
    loop {
        let page = service.execute_query(EVENTS, json!({ "after": cursor })).await;
        if page.items().is_empty() {
            return events;
        }
        events.extend_from_slice(page.items());
        *cursor = page["pageInfo"]["endCursor"].clone();
    }
}

#[tokio::test]
async fn each_step_of_an_order_is_an_event_with_its_fields() {
    let shop = Shop::open().await;
    let sale = Sale::of(2).limit(2).set_up(&shop).await;
    let order = shop.shopper("a \"quoted\"\nname").buy_with_key(&sale.good, 2, "key").await.accepted();
    shop.shopper("a \"quoted\"\nname").buy_with_key(&sale.good, 2, "key").await.accepted();
    shop.service().confirm(&order.id()).await.accepted();
    shop.service().confirm(&order.id()).await.accepted();
    shop.service().refund(&order.id(), true).await.accepted();

    let events: Vec<_> =
        shop.feed().await.into_iter().filter(|event| event["type"].text().starts_with("order.")).collect();

    assert_eq!(
        events.iter().map(|event| event["type"].text()).collect::<Vec<_>>(),
        ["order.reserved", "order.confirmed", "order.refunded"]
    );
    let refunded = &events[2]["data"];
    let expected = json!({
        "orderId": order["id"], "status": "REFUNDED", "shopperId": order["shopperId"], "promotionGoodId": sale.good,
        "skuId": "sku-0-0", "quantity": 2, "unitPrice": SALE_PRICE, "total": "19.80", "paymentReference": "payment-1",
        "sellerId": "seller-0", "restocked": true, "fromWaitlist": false, "createdAt": refunded["createdAt"], "expiresAt": refunded["expiresAt"],
        "refundQuantity": 2,
    });
    assert_eq!(refunded, &expected);
    assert_eq!(refunded["createdAt"].instant(), order["createdAt"].instant());
    assert_eq!(shop.events_of("promotion_good.sold_out").await.len(), 1);
}

#[tokio::test]
async fn a_reader_beside_writers_on_two_nodes_misses_no_event() {
    let mut shop = Shop::open().await;
    let nodes = [shop.node().clone(), shop.add_node().await];
    let sale = Sale::of(1_000).products(8).set_up(&shop).await;
    let writing = Cell::new(true);
    let writers = async {
        let orders = join_all((0..24).map(async |writer: usize| {
            let mut orders = Vec::new();
            for turn in 0..20 {
                let shopper = shop.shopper(&format!("{writer}-{turn}")).via(&nodes[writer % 2]);
                orders.push(shopper.buy(&sale.goods[(writer + turn) % 8], 1).await.accepted().id());
            }
            orders
        }));
        let orders = orders.await.concat();
        writing.set(false);
        orders
    };
    let reader = async {
        let (mut cursor, mut events) = (Value::Null, Vec::new());
        for node in nodes.iter().cycle() {
            let last_round = !writing.get();
            events.extend(read_on(&shop.service().via(node), &mut cursor).await);
            if last_round {
                break;
            }
        }
        events
    };

    let (orders, events) = tokio::join!(writers, reader);

    assert!(events.iter().map(|event| event["sequence"].number()).eq(1..=events.len() as i64));
    let reserved = events.iter().filter(|event| event["type"] == "order.reserved");
    assert_eq!(sorted(reserved.map(|event| event["data"]["orderId"].text().to_owned())), sorted(orders));
}

#[tokio::test]
async fn an_event_that_commits_late_is_not_skipped_and_holds_up_no_other() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).day(TOMORROW).set_up(&shop).await;
    let (service, mut cursor) = (shop.service(), Value::Null);
    read_on(&service, &mut cursor).await;
    // A pause writes its event, and then waits for the audit trail.
    let mut blocker = shop.sql().await;
    sqlx::raw_sql("BEGIN; LOCK audit_entries").execute(&mut blocker).await.unwrap();
    let operator = shop.operator();
    let meanwhile = async {
        let blocked = "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'audit_entries'::regclass";
        wait_until(1, async || sqlx::query_scalar::<_, i64>(blocked).fetch_one(&mut blocker).await.unwrap()).await;
        service.upsert_products(json!([product_input("new", &["new"])])).await.accepted();
        let overtaking = read_on(&service, &mut cursor).await;
        sqlx::raw_sql("COMMIT").execute(&mut blocker).await.unwrap();
        overtaking
    };

    let (_, overtaking) = tokio::join!(operator.pause_good(&sale.good), meanwhile);

    let types = |events: Vec<Value>| events.iter().map(|event| event["type"].text().to_owned()).collect::<Vec<_>>();
    assert_eq!(types(overtaking), ["sku.price_changed", "sku.shelved"]);
    assert_eq!(types(read_on(&service, &mut cursor).await), ["promotion_good.paused"]);
}

#[tokio::test]
async fn events_go_after_30_days_once_delivered_and_an_older_cursor_is_refused() {
    let mut shop = Shop::prepare().await;
    let receiver = Receiver::of(&mut shop).await;
    receiver.refuse(true);
    shop.add_node().await;
    shop.fill_catalogue().await;
    let service = shop.service();
    let old_cursor =
        service.execute_query("{ events(first: 1) { pageInfo { endCursor } } }", json!({})).await["pageInfo"]["endCursor"]
            .clone();
    let mut cursor = Value::Null;
    let old = read_on(&service, &mut cursor).await;

    shop.travel_to(at("2031-12-12", "10:30:00")).await;
    sleep_ms(1_000).await;
    assert_eq!(shop.feed().await, old, "events went before they were delivered");
    service.upsert_products(json!([product_input("new", &["new"])])).await.accepted();
    receiver.refuse(false);
    wait_until(0, async || {
        shop.operator().execute_query("{ webhook { backlog } }", json!({})).await["backlog"].number()
    })
    .await;
    shop.restart().await;

    wait_until("BAD_REQUEST", async || service.send(EVENTS, json!({ "after": old_cursor })).await.code().to_owned())
        .await;
    assert_eq!(read_on(&service, &mut cursor).await.len(), 2);
    assert_eq!(shop.feed().await.len(), 2);
}

const INSERT_EVENTS: &str = r"INSERT INTO events (lot_id, occurred_at, count, body) SELECT 0, now(), 1, E'test {}\n{}'";

#[tokio::test]
async fn an_old_snapshot_does_not_make_the_sequencer_rescan_numbered_rows() {
    let shop = Shop::open().await;
    let _dump = shop.execute_sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM shop").await;
    let mut sql = shop.execute_sql(&format!("{INSERT_EVENTS} FROM generate_series(1, 20000)")).await;
    shop.wait_until_sql("SELECT last_sequence = 20000 FROM feed").await;
    let mut count_entries_read = async || -> i64 {
        let count = "SELECT (sum(idx_tup_read) + (SELECT seq_tup_read FROM pg_stat_user_tables WHERE relname = 'events'))::bigint
                     FROM pg_stat_user_indexes WHERE relname = 'events'";
        sqlx::query_scalar(count).fetch_one(&mut sql).await.unwrap()
    };

    // Backends report their statistics once a second.
    wait_until(true, async || {
        let before = count_entries_read().await;
        for _ in 0..20 {
            shop.execute_sql(INSERT_EVENTS).await;
            sleep_ms(100).await;
        }
        (1..20_000).contains(&(count_entries_read().await - before))
    })
    .await;
}

/// Commits one event row after a row with a higher id has been numbered. Returns the length of the feed.
async fn count_events_after_late_commit(shop: &Shop, wait: impl AsyncFnOnce()) -> usize {
    let mut late_writer = shop.execute_sql(&format!("BEGIN; {INSERT_EVENTS}")).await;
    shop.execute_sql(INSERT_EVENTS).await;
    shop.wait_until_sql("SELECT last_sequence = 1 FROM feed").await;
    wait().await;
    sqlx::raw_sql("COMMIT").execute(&mut late_writer).await.unwrap();
    shop.feed().await.len()
}

#[tokio::test]
async fn the_low_water_mark_never_passes_a_row_that_has_yet_to_commit() {
    let shop = Shop::open().await;

    assert_eq!(count_events_after_late_commit(&shop, async || sleep_ms(1_500).await).await, 2);
}

/// The control: an empty `pg_locks` hides the writers that the mark waits for.
#[tokio::test]
async fn without_waiting_for_writers_the_low_water_mark_loses_a_late_row() {
    let mut shop = Shop::prepare().await;
    shop.execute_sql("CREATE VIEW public.pg_locks AS SELECT * FROM pg_catalog.pg_locks WHERE false").await;
    let mut url = reqwest::Url::parse(&shop.get_database_url()).unwrap();
    url.query_pairs_mut().append_pair("options[search_path]", "public,pg_catalog");
    shop.set("DATABASE_URL", url.as_str());
    shop.add_node().await;
    let wait = async || shop.wait_until_sql("SELECT low_water_mark > 0 FROM feed").await;

    assert_eq!(count_events_after_late_commit(&shop, wait).await, 1);
}
