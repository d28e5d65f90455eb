//! Response templates, snapshots and cross-request batching: what they share, and what they must never share.

use std::io::Read;
use std::time::Instant;

use futures_util::future::join_all;

use crate::support::*;

const SKU: &str = "sku-0-0";
const PERSONAL_BOARD: &str = "{ shop { now } board { ranges { promotionGoods { nodes {
    id price waitlistPosition shopperAllowance } } } } orders { nodes { shopperId } } }";

async fn open_shop_behind_proxy() -> (Shop, Proxy) {
    let mut shop = Shop::prepare().await;
    let proxy = shop.proxy_database().await;
    shop.add_node().await;
    (shop, proxy)
}

/// Returns how many cache lifetimes have begun since `started_at`.
fn count_lifetimes(started_at: Instant) -> usize {
    started_at.elapsed().as_millis() as usize / 250 + 2
}

#[tokio::test]
async fn concurrent_shoppers_read_their_own_writes_on_another_node() {
    let mut shop = Shop::open().await;
    let other_node = shop.add_node().await;
    let sale = Sale::of(1).products(2).limit(5).set_up(&shop).await;
    shop.shopper("first").buy(&sale.good, 1).await.accepted();
    shop.operator().adjust(&sale.goods[1], 1_000, "restock").await.accepted();

    let positions = run_concurrently(24, async |index| {
        let shopper_id = format!("shopper-{index}");
        let writer = shop.shopper(&shopper_id);
        let read_own_values = async || {
            let data = writer.via(&other_node).send(PERSONAL_BOARD, json!({})).await.data().clone();
            let goods = &data["board"]["ranges"][0]["promotionGoods"]["nodes"];
            json!([goods[0]["waitlistPosition"], goods[1]["shopperAllowance"], data["orders"]["nodes"]])
        };
        assert_eq!(read_own_values().await, json!([null, 5, []]));
        let position = writer.join_waitlist(&sale.good).await.accepted();
        assert_eq!(read_own_values().await, json!([position, 5, []]));
        let quantity = index as i64 % 5 + 1;
        writer.buy(&sale.goods[1], quantity).await.accepted();
        assert_eq!(read_own_values().await, json!([position, 5 - quantity, [{ "shopperId": shopper_id }]]));
        position.number()
    })
    .await;

    assert_eq!(sorted(positions), Vec::from_iter(1..=24));
}

#[tokio::test]
async fn personal_boards_share_the_statements_of_their_public_part() {
    let (shop, proxy) = open_shop_behind_proxy().await;
    Sale::of(5).products(3).set_up(&shop).await;
    let shoppers: Vec<_> = (0..100).map(|index| shop.shopper(&format!("shopper-{index}"))).collect();

    let started_at = Instant::now();
    let requests = shoppers.iter().map(async |shopper| shopper.send(PERSONAL_BOARD, json!({})).await.data().clone());
    let statements = proxy.statements_during(join_all(requests)).await;

    let count_statements = |text: &str| statements.iter().filter(|statement| statement.contains(text)).count();
    assert!((1..=count_lifetimes(started_at)).contains(&count_statements("JOIN applications")), "{statements:#?}");
    assert!((1..shoppers.len()).contains(&count_statements("FROM waitlist w")), "{statements:#?}");
}

#[tokio::test]
async fn an_upsert_invalidates_its_own_product_on_every_node_and_no_other() {
    let (mut shop, proxy) = open_shop_behind_proxy().await;
    let other_node = shop.add_node().await;
    let sale = Sale::of(5).set_up(&shop).await;
    let visitor = shop.visitor().via(&other_node);
    let read_page =
        async || visitor.read("promotionGood", &sale.good, "price seller { name } sku { product { name } }").await;

    // The second read needs no statement, unless the first one's lifetime happens to end between them.
    let read_name = async || visitor.read("promotionGood", &sale.good, "name").await;
    wait_until(0, async || {
        read_name().await;
        shop.service().upsert_products(json!([product_input("lamp", &["lamp"])])).await.accepted();
        proxy.statements_during(read_name()).await.len()
    })
    .await;

    read_page().await;
    for price in ["9.00", "8.00", "7.00", "6.00", "5.00"] {
        let skus = json!([with(sku_input(SKU), json!({ "price": price }))]);
        shop.service().upsert_products(json!([{ "id": "product-0", "name": price, "skus": skus }])).await.accepted();
        let page = read_page().await;
        assert_eq!([&page["price"], &page["sku"]["product"]["name"]], [price; 2]);

        shop.service().upsert_sellers(json!([{ "id": "seller-0", "name": price }])).await.accepted();
        assert_eq!(read_page().await["seller"]["name"], price);
    }
}

async fn assert_writes_are_visible_on(shop: &Shop, node: &Node) {
    let sale = Sale::of(5).set_up(shop).await;
    for name in ["a", "b", "c", "d", "e", "f"] {
        shop.service().upsert_sellers(json!([{ "id": "seller-0", "name": name }])).await.accepted();
        let good = shop.visitor().via(node).read("promotionGood", &sale.good, "seller { name }").await;
        assert_eq!(good["seller"]["name"], name);
    }
}

#[tokio::test]
async fn a_write_is_visible_on_every_node_without_redis() {
    let mut shop = Shop::open().await;
    let other_node = shop.add_node().await;
    shop.redis.kill();

    assert_writes_are_visible_on(&shop, &other_node).await;
}

#[tokio::test]
async fn a_write_is_visible_on_a_node_that_cannot_reach_redis() {
    let mut shop = Shop::open().await;
    let silent_listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    shop.set("REDIS_URL", &format!("redis://{}", silent_listener.local_addr().unwrap()));
    let other_node = shop.add_node().await;
    // The first node learns of the second with its next heartbeat.
    let mut connection = shop.sql().await;
    let since: chrono::DateTime<chrono::Utc> =
        sqlx::query_scalar("SELECT now()").fetch_one(&mut connection).await.unwrap();
    let count_heartbeats = async || {
        let query = sqlx::query_scalar::<_, i64>("SELECT count(*) FROM nodes WHERE heartbeat_at > $1").bind(since);
        query.fetch_one(&mut connection).await.unwrap()
    };
    wait_until(2, count_heartbeats).await;

    assert_writes_are_visible_on(&shop, &other_node).await;
}

#[tokio::test]
async fn an_id_that_is_too_long_is_never_cached() {
    let (shop, proxy) = open_shop_behind_proxy().await;
    let (visitor, id) = (shop.visitor(), "x".repeat(256));

    for index in 0..10 {
        let selection = format!("alias{index}: id");
        let statements = proxy.statements_during(visitor.read("sku", &id, &selection)).await;
        assert!(statements.iter().any(|statement| statement.contains("FROM skus")), "read {index}: {statements:#?}");
    }
}

#[tokio::test]
async fn an_order_shows_its_own_effect_without_a_query() {
    let (shop, proxy) = open_shop_behind_proxy().await;
    let sale = Sale::of(40).limit(40).set_up(&shop).await;
    let shopper = shop.shopper("ann");

    let started_at = Instant::now();
    let place_orders = async {
        for remaining in (0..40).rev() {
            let input = [("input", "OrderPlaceInput!", order_input(&sale.good, 1, &remaining.to_string()))];
            let order = shopper.mutate("orderPlace", &input, "order { promotionGood { remaining } }").await.accepted();
            assert_eq!(order["promotionGood"]["remaining"], remaining);
        }
    };
    let statements = proxy.statements_during(place_orders).await;

    let read_count = statements.iter().filter(|statement| statement.contains("JOIN applications")).count();
    assert!((1..=count_lifetimes(started_at)).contains(&read_count), "{statements:#?}");
}

#[tokio::test]
async fn requests_are_coalesced_after_a_failed_response() {
    const SEARCH: &str = r#"{ activities(search: "Sale", status: RELEASED) { nodes { id } } }"#;
    let (shop, proxy) = open_shop_behind_proxy().await;
    Sale::of(5).set_up(&shop).await;
    let (visitor, mut connection) = (shop.visitor(), shop.sql().await);
    sqlx::raw_sql("ALTER TABLE activities RENAME TO renamed").execute(&mut connection).await.unwrap();
    assert_eq!(visitor.send(SEARCH, json!({})).await.code(), "INTERNAL");

    // The lock keeps the first execution running while the other requests arrive.
    sqlx::raw_sql("ALTER TABLE renamed RENAME TO activities").execute(&mut connection).await.unwrap();
    sqlx::raw_sql("BEGIN; LOCK activities").execute(&mut connection).await.unwrap();
    let started_at = Instant::now();
    let unlock = async {
        sleep_ms(200).await;
        sqlx::raw_sql("COMMIT").execute(&mut connection).await.unwrap();
    };
    let requests =
        join_all((0..60).map(async |_| assert_eq!(visitor.execute_query(SEARCH, json!({})).await.items().len(), 1)));
    let statements = proxy.statements_during(async { tokio::join!(requests, unlock) }).await;

    let search_count = statements.iter().filter(|statement| statement.contains("FROM activities")).count();
    assert!((1..=count_lifetimes(started_at)).contains(&search_count), "{statements:#?}");
}

#[tokio::test]
async fn a_failed_slot_nulls_only_its_field() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).set_up(&shop).await;
    let query = format!(r#"{{ promotionGood(id: "{}") {{ remaining position: waitlistPosition }} }}"#, sale.good);
    shop.shopper("ann").execute_query(&query, json!({})).await;

    sqlx::raw_sql("ALTER TABLE waitlist RENAME TO renamed").execute(&mut shop.sql().await).await.unwrap();
    let reply = shop.shopper("ann").send(&query, json!({})).await;

    assert_eq!(reply.body["data"], json!({ "promotionGood": { "remaining": 5, "position": null } }));
    assert_eq!(reply.body["errors"][0]["path"], json!(["promotionGood", "position"]));
    assert_eq!(shop.visitor().send(&query, json!({})).await.code(), "OK");
}

#[tokio::test]
async fn a_key_that_postgres_rejects_fails_no_other_request() {
    let shop = Shop::open().await;
    Sale::of(5).set_up(&shop).await;
    let service = shop.service();

    run_concurrently(40, async |index| {
        let (id, expected_code) =
            if index % 2 == 0 { (format!("{index}\0"), "BAD_REQUEST") } else { (index.to_string(), "OK") };
        for query in
            ["query($id: ID!) { sku(id: $id) { id } }", "query($id: ID) { orders(shopperId: $id) { nodes { id } } }"]
        {
            assert_eq!(service.send(query, json!({ "id": id })).await.code(), expected_code, "{query}");
        }
    })
    .await;
}

#[tokio::test]
async fn a_compressed_personal_board_equals_the_uncompressed_one() {
    const BOARD: &str = "{ board { ranges { promotionGoods(first: 40) { nodes {
        __typename id name imageUrl price originalPrice remaining status waitlistPosition shopperAllowance } } } } }";
    let shop = Shop::open().await;
    let sale = Sale::of(1).products(40).set_up(&shop).await;
    for good in &sale.goods[..2] {
        shop.shopper("ann").buy(good, 1).await.accepted();
        shop.shopper("bob").join_waitlist(good).await.accepted();
    }
    // Lets the snapshots of the set-up expire, so that the public values no longer change.
    sleep_ms(260).await;

    for client in [shop.visitor(), shop.shopper("ann"), shop.shopper("bob")] {
        let response = client.post(BOARD, json!({})).header("accept-encoding", "gzip").send().await.unwrap();
        assert_eq!(response.headers()["content-encoding"], "gzip");
        let (compressed, mut text) = (response.bytes().await.unwrap(), String::new());
        flate2::read::GzDecoder::new(&compressed[..]).read_to_string(&mut text).unwrap();

        assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), client.send(BOARD, json!({})).await.body);
        assert!(compressed.len() < text.len() / 2, "{} of {} bytes", compressed.len(), text.len());
    }
}
