//! A node that freezes loses its locks, jobs and leases to the other nodes.

use std::time::Instant;

use reqwest::Method;

use crate::support::*;

const IS_STALLED: &str =
    "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep')";

/// Makes the first statement that fires `trigger_event` sleep, so that its transaction keeps its locks.
async fn stall_next(shop: &Shop, trigger_event: &str) {
    shop.execute_sql(&format!(
        "CREATE SEQUENCE calls;
         CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql
             AS $$ BEGIN PERFORM pg_sleep(60) WHERE nextval('calls') = 1; RETURN NULL; END $$;
         CREATE TRIGGER stall AFTER {trigger_event} FOR EACH ROW EXECUTE FUNCTION stall()"
    ))
    .await;
}

/// Adds a second node, which must leave the first alone while it is live, and then freezes the first.
async fn freeze_stalled_node(shop: &mut Shop) -> (Node, Instant) {
    shop.wait_until_sql(IS_STALLED).await;
    let survivor = shop.add_node().await;
    sleep_ms(4_000).await;
    shop.wait_until_sql(IS_STALLED).await;
    shop.node().freeze();
    (survivor, Instant::now())
}

fn upsert_seller(id: &str) -> (String, Value) {
    operation("mutation", "sellersUpsert", &[("input", "[SellerInput!]!", json!([{ "id": id, "name": id }]))], "count")
}

#[tokio::test]
async fn the_feed_continues_without_a_node_that_froze_holding_its_row() {
    let mut shop = Shop::open().await;
    stall_next(&shop, "UPDATE OF last_sequence ON feed").await;
    shop.fill_catalogue().await;

    let (survivor, frozen_at) = freeze_stalled_node(&mut shop).await;

    let events = shop.service().via(&survivor).execute_query(EVENTS, json!({})).await;
    println!("The feed continued after {:.1?}", frozen_at.elapsed());
    assert_eq!(events.items().len(), 10);
    shop.node().resume();
    wait_until(events, async || shop.service().send(EVENTS, json!({})).await.body["data"]["events"].clone()).await;
}

#[tokio::test]
async fn the_catalog_is_unlocked_when_its_holder_freezes() {
    let mut shop = Shop::open().await;
    stall_next(&shop, "INSERT ON sellers").await;
    let (query, variables) = upsert_seller("first");
    tokio::spawn(shop.service().post(&query, variables).send());

    let (survivor, frozen_at) = freeze_stalled_node(&mut shop).await;

    let (query, variables) = upsert_seller("second");
    assert_eq!(shop.service().via(&survivor).send(&query, variables).await.code(), "OK");
    println!("The catalog was unlocked after {:.1?}", frozen_at.elapsed());
}

#[tokio::test]
async fn the_timeline_continues_without_a_node_that_froze_in_a_step() {
    let mut shop = Shop::open().await;
    stall_next(&shop, "UPDATE OF started_through ON ranges").await;
    Sale::of(5).hours(11, 12).set_up(&shop).await;
    shop.travel_to(at(TODAY, "11:00:01")).await;

    let (_, frozen_at) = freeze_stalled_node(&mut shop).await;

    shop.wait_until_sql("SELECT bool_or(started_through > 0) FROM ranges").await;
    println!("The timeline continued after {:.1?}", frozen_at.elapsed());
}

#[tokio::test]
async fn another_node_finishes_the_import_of_a_node_that_froze() {
    let mut shop = Shop::open().await;
    stall_next(&shop, "INSERT ON sku_announcements").await;
    let file = "Product ID,Product name,SKU ID,Price,Stock\npan,Pan,pan-1,99,10";
    assert_eq!(Reply::to(shop.operator().request(Method::POST, "/imports?kind=CATALOG").body(file)).await.status, 202);

    let (_, frozen_at) = freeze_stalled_node(&mut shop).await;

    shop.wait_until_sql("SELECT status = 'succeeded' AND attempts = 2 FROM imports").await;
    println!("The import finished after {:.1?}", frozen_at.elapsed());
}

#[tokio::test]
async fn another_node_delivers_the_webhook_when_the_delivering_node_freezes() {
    let mut shop = Shop::prepare().await;
    let unresponsive = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    shop.set("DOORBUSTER_WEBHOOK_URL", &format!("http://{}/", unresponsive.local_addr().unwrap()));
    shop.set("DOORBUSTER_WEBHOOK_SECRET", WEBHOOK_SECRET);
    shop.add_node().await;
    shop.fill_catalogue().await;
    let _delivery = with_timeout("a delivery", unresponsive.accept()).await.unwrap();
    let receiver = Receiver::of(&mut shop).await;
    shop.add_node().await;
    sleep_ms(4_000).await;
    assert!(receiver.deliveries().is_empty(), "two nodes delivered at the same time");

    shop.node().freeze();
    let frozen_at = Instant::now();

    wait_until(10, async || receiver.events().len()).await;
    println!("The webhook continued after {:.1?}", frozen_at.elapsed());
}
