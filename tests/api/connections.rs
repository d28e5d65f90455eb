//! Postgres connections: how many a node takes, and that no workload takes another's.

use std::time::Instant;

use futures_util::future::join_all;
use sqlx::{Connection, PgConnection};

use crate::support::*;

const AUDIT_TRAIL: &str = "{ auditTrail { nodes { id } } }";
const IS_WAITING_FOR_LOCK: &str =
    "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock')";

async fn count_node_connections(sql: &mut PgConnection) -> i64 {
    let count = "SELECT count(*) FROM pg_stat_activity WHERE application_name LIKE 'doorbuster%'";
    sqlx::query_scalar(count).fetch_one(sql).await.unwrap()
}

async fn get_ready_status(shop: &Shop, node: &Node) -> u16 {
    shop.visitor().via(node).get("/readyz").await.status
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn eight_default_nodes_sell_in_100_connections_and_release_the_idle_ones() {
    let server = PostgresServer::start(&[("max_connections", "100"), ("fsync", "off")]);
    let mut shop = Shop::prepare().await;
    shop.set("DATABASE_URL", &server.get_url());
    let nodes = shop.add_nodes::<8>().await;
    let sale = Sale::of(100).products(8).set_up(&shop).await;
    let (mut sql, mut blocker) = (server.connect().await.unwrap(), server.connect().await.unwrap());

    // The lock makes every node open its whole read pool.
    sqlx::raw_sql("BEGIN; LOCK audit_entries").execute(&mut blocker).await.unwrap();
    let reads = run_concurrently(8 * 12, async |index| {
        shop.operator().via(&nodes[index % 8]).send(AUDIT_TRAIL, json!({})).await
    });
    tokio::join!(reads, async {
        sleep_ms(2_000).await;
        blocker.close().await.unwrap();
    });
    let orders = run_concurrently(8 * 8, async |index| {
        shop.shopper(&format!("shopper-{index}")).via(&nodes[index % 8]).buy(&sale.goods[index / 8], 1).await
    });

    assert_eq!(count_outcomes(&orders.await), counts([("OK", 64)]));
    assert_eq!(join_all(nodes.iter().map(|node| get_ready_status(&shop, node))).await, [200; 8]);
    wait_until(8 * 7, async || count_node_connections(&mut sql).await).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn exhausted_connections_are_logged_and_fail_readiness_while_orders_use_the_reserved_ones() {
    let server = PostgresServer::start(&[("max_connections", "25"), ("fsync", "off")]);
    let mut shop = Shop::prepare().await;
    shop.set("DATABASE_URL", &server.get_url());
    let node = shop.add_node().await;
    let sale = Sale::of(5).set_up(&shop).await;

    let mut other_clients = Vec::new();
    wait_until(503, async || {
        while let Ok(connection) = server.connect().await {
            other_clients.push(connection);
        }
        get_ready_status(&shop, &node).await
    })
    .await;

    wait_until(true, async || node.log().contains("max_connections allows 25")).await;
    shop.shopper("ann").buy(&sale.good, 1).await.accepted();
    shop.operator().pause_good(&sale.good).await.accepted();
    drop(other_clients);
    wait_until(200, async || get_ready_status(&shop, &node).await).await;
}

#[tokio::test]
async fn the_readiness_probe_does_not_wait_for_the_read_pool() {
    let shop = Shop::open_with(&[("DOORBUSTER_DATABASE_CONNECTIONS", "1")]).await;
    let _blocker = shop.execute_sql("BEGIN; LOCK audit_entries").await;
    tokio::spawn(shop.operator().post(AUDIT_TRAIL, json!({})).send());
    shop.wait_until_sql(IS_WAITING_FOR_LOCK).await;

    assert_eq!(get_ready_status(&shop, shop.node()).await, 200);
}

#[tokio::test]
async fn operators_get_through_while_host_upserts_wait_for_the_catalog_lock() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).set_up(&shop).await;
    // The lock that a catalog import holds.
    let import = shop.execute_sql("BEGIN; SELECT pg_advisory_xact_lock(x'646f6f72'::integer, 2)").await;
    let upserts = run_concurrently(12, async |index| {
        let id = format!("product-{index}-of-host");
        shop.service().upsert_products(json!([product_input(&id, &[&id])])).await
    });

    let (upserts, ()) = tokio::join!(upserts, async {
        shop.wait_until_sql(IS_WAITING_FOR_LOCK).await;
        sleep_ms(500).await;
        let operator = shop.operator();
        operator.pause_good(&sale.good).await.accepted();
        operator.announce_activity(activity_input(TOMORROW)).await.accepted();
        import.close().await.unwrap();
    });

    assert_eq!(count_outcomes(&upserts), counts([("OK", 12)]));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn writes_recover_when_the_address_moves_from_a_standby_to_the_primary() {
    let mut primary = PostgresServer::start(&[("fsync", "off")]);
    let mut shop = Shop::prepare().await;
    let proxy = Proxy::to(&primary.get_url()).await;
    shop.set("DATABASE_URL", &proxy.url_for(&primary.get_url()));
    let node = shop.add_node().await;
    let sale = Sale::of(50).set_up(&shop).await;
    let sellers = [("input", "[SellerInput!]!", json!([{ "id": "acme", "name": "Acme" }]))];
    let (query, variables) = operation("mutation", "sellersUpsert", &sellers, "count");
    let write = async |_| shop.operator().send(&query, variables.clone()).await.code().to_owned();

    proxy.disconnect();
    let standby = primary.start_copy(true);
    proxy.move_to(&standby.get_url());
    assert_eq!(run_concurrently(4, write).await, ["UNAVAILABLE"; 4]);
    assert_eq!(get_ready_status(&shop, &node).await, 503);
    // Connections to the standby stay open.
    proxy.move_to(&primary.get_url());
    let moved_at = Instant::now();

    wait_until(200, async || get_ready_status(&shop, &node).await).await;
    for index in 0..8 {
        assert_eq!(write(index).await, "OK");
        shop.shopper(&format!("shopper-{index}")).buy(&sale.good, 1).await.accepted();
    }
    println!("16 writes had succeeded {:.1?} after the address moved", moved_at.elapsed());
}
