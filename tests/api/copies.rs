//! Copies of a database on the same Redis, and restores from a backup.

use std::collections::{HashMap, HashSet};
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use fred::prelude::*;
use tempfile::NamedTempFile;

use crate::support::{Client, Value, *};

const SKU: &str = "sku-0-0";

fn create_dump(database_url: &str) -> NamedTempFile {
    let dump = NamedTempFile::new().unwrap();
    let status = Command::new("pg_dump").args(["--format=custom", database_url, "--file"]).arg(dump.path()).status();
    assert!(status.unwrap().success());
    dump
}

/// Replaces the tables of the database, if it has any.
fn restore_dump(dump: &NamedTempFile, database_url: &str) {
    let arguments = ["--clean", "--if-exists", "--single-transaction", "--dbname", database_url];
    assert!(Command::new("pg_restore").args(arguments).arg(dump.path()).status().unwrap().success());
}

async fn get_key_prefix(shop: &Shop) -> Value {
    shop.operator().execute_query("{ availabilityLists { keyPrefix } }", json!({})).await
}

/// A shop whose address of Postgres stays the same when the server's port changes.
async fn open_on(server: &PostgresServer) -> (Shop, Proxy) {
    let mut shop = Shop::prepare_on(Topology::Single).await;
    let proxy = Proxy::to(&server.get_url()).await;
    shop.set("DATABASE_URL", &proxy.url_for(&server.get_url()));
    shop.add_node().await;
    (shop, proxy)
}

/// Starts a staging node on `copy_url`, in the same Redis database as `production` or in another.
async fn assert_copy_is_isolated(production: &Shop, sale: &Sale, copy_url: &str, redis_database: u8) {
    let production_prefix = get_key_prefix(production).await;
    let mut staging = Shop::prepare_on(Topology::Single).await;
    let mut redis_url = reqwest::Url::parse(&production.redis.url()).unwrap();
    redis_url.set_path(&redis_database.to_string());
    staging.set("REDIS_URL", redis_url.as_str());
    staging.set("DATABASE_URL", copy_url);
    staging.add_node().await;
    let mut subscription = production.visitor().watch_stock(&sale.range).await;
    assert_eq!(subscription.next().await["goods"][0]["remaining"], 5);

    run_concurrently(3, async |index| staging.shopper(&format!("tester-{index}")).buy(&sale.good, 1).await.accepted())
        .await;
    let cheap = rule("0.01", 1, at(TODAY, "00:00:00"), at(TOMORROW, "00:00:00"));
    staging.service().set_price_rules("sku-1-0", json!([cheap])).await.accepted();
    staging.operator().pause_good(&sale.goods[1]).await.accepted();

    for _ in 0..20 {
        assert!(staging.visitor().price_of("sku-1-0").await.starts_with("0.01"));
        assert_eq!(production.visitor().price_of("sku-1-0").await, SALE_PRICE);
        sleep_ms(25).await;
    }
    production.shopper("ann").buy(&sale.good, 1).await.accepted();
    let goods = subscription.next().await["goods"].clone();
    assert_eq!((goods.items().len(), goods[0]["remaining"].number()), (1, 4), "{goods}");
    assert_ne!(get_key_prefix(&staging).await, production_prefix);
    let redis = &production.redis.servers[0];
    wait_until(2, async || tell(redis, &["PUBSUB", "CHANNELS", "*:stock"]).await.lines().count()).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn no_kind_of_copy_shares_keys_or_channels_with_its_source() {
    let mut server = PostgresServer::start(&[("fsync", "off")]);
    let (production, proxy) = open_on(&server).await;
    let sale = Sale::of(5).products(2).set_up(&production).await;
    let original_prefix = get_key_prefix(&production).await;

    production.node().kill();
    let physical_copy = server.start_copy(false);
    proxy.move_to(&server.get_url());
    let mut admin = server.connect().await.unwrap();
    for statement in ["CREATE DATABASE cloned TEMPLATE postgres", "CREATE DATABASE loaded"] {
        sqlx::raw_sql(statement).execute(&mut admin).await.unwrap();
    }
    restore_dump(&create_dump(&server.get_url()), &server.postgres.url_of("loaded"));
    let [cloned, loaded] = ["cloned", "loaded"].map(|name| proxy.url_for(&server.postgres.url_of(name)));

    for (copy_url, redis_database) in [(cloned, 0), (loaded, 1), (physical_copy.get_url(), 0)] {
        production.restart().await;
        assert_copy_is_isolated(&production, &sale, &copy_url, redis_database).await;
        assert_eq!(get_key_prefix(&production).await, original_prefix, "a restart changed the source's prefix");
        let orders = production
            .service()
            .execute_query("{ orders(first: 9, status: RESERVED) { nodes { id } } }", json!({}))
            .await;
        production.service().cancel(&orders.ids()[0]).await.accepted();
    }
}

#[tokio::test]
async fn postgres_overrides_a_cached_price_with_a_higher_version() {
    let shop = Shop::open().await;
    Sale::of(1).day(TOMORROW).set_up(&shop).await;
    let (visitor, redis) = (shop.visitor(), shop.lists().await.redis);
    let key = wait_for_key(&shop, ":prices").await;
    wait_until(true, async || {
        shop.operator().price_of(SKU).await;
        redis.hexists::<bool, _, _>(&key, SKU).await.unwrap()
    })
    .await;
    let mut cached: HashMap<String, String> = redis.hgetall(&key).await.unwrap();
    cached.insert(String::new(), i64::MAX.to_string());

    let cheaper = rule("90", 1, at(TODAY, "00:00:00"), at(TOMORROW, "00:00:00"));
    shop.service().set_price_rules(SKU, json!([cheaper])).await.accepted();

    for _ in 0..20 {
        redis.hset::<(), _, _>(&key, cached.clone()).await.unwrap();
        assert_eq!(visitor.price_of(SKU).await, "90.00");
        sleep_ms(25).await;
    }
}

async fn wait_for_key(shop: &Shop, suffix: &str) -> String {
    let find = async || shop.redis.tell_masters(&["KEYS", &format!("*{suffix}")]).await.trim().to_owned();
    wait_until(false, async || find().await.is_empty()).await;
    find().await
}

#[tokio::test]
async fn postgres_overrides_live_stock_with_a_higher_version() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).set_up(&shop).await;
    let mut subscription = shop.visitor().watch_stock(&sale.range).await;
    shop.shopper("ann").buy(&sale.good, 1).await.accepted();
    wait_until(4, async || subscription.next().await["goods"][0]["remaining"].number()).await;

    shop.execute_sql("UPDATE goods SET quantity = 3, remaining = 2, version = 0").await;

    wait_until(2, async || subscription.next().await["goods"][0]["remaining"].number()).await;
}

#[tokio::test]
async fn a_restore_replaces_the_availability_lists_and_prices_of_the_lost_history() {
    let shop = Shop::open().await;
    let (service, operator) = (shop.service(), shop.operator());
    Sale::of(1).day(TOMORROW).set_up(&shop).await;
    service.upsert_sellers(json!([store_input("north")])).await.accepted();
    service.upsert_products(json!([single("tea", json!({}))])).await.accepted();
    operator.upsert_groups(json!([group_input("all", &["north"])])).await.accepted();
    operator.lists_settled().await;
    let backup = create_dump(&shop.get_database_url());
    operator.assort("all", json!(["tea"]), json!([])).await.accepted();
    let cheaper = rule("90", 1, at(TODAY, "00:00:00"), at(TOMORROW, "00:00:00"));
    service.set_price_rules(SKU, json!([cheaper])).await.accepted();
    let lists = shop.lists().await;
    wait_until(["tea"], async || lists.members("PROCURABLE", "north").await).await;
    assert_eq!(service.price_of(SKU).await, "90.00");

    shop.node().kill();
    restore_dump(&backup, &shop.get_database_url());
    shop.restart().await;

    assert_eq!(service.price_of(SKU).await, LIST_PRICE);
    assert_eq!(operator.available("PROCURABLE", "north", 10).await, [""; 0]);
    wait_until([""; 0], async || lists.members("PROCURABLE", "north").await).await;
}

async fn add_product(service: &Client, id: &str, sku_count: usize) {
    let skus: Vec<String> = (0..sku_count).map(|index| format!("{id}-{index}")).collect();
    let input = json!([product_input(id, &skus)]);
    let (query, variables) = operation("mutation", "productsUpsert", &[("input", "[ProductInput!]!", input)], "count");
    wait_until("OK", async || service.send(&query, variables.clone()).await.code().to_owned()).await;
}

async fn get_end_cursor(shop: &Shop) -> Value {
    shop.service().execute_query(EVENTS, json!({})).await["pageInfo"]["endCursor"].clone()
}

/// The backup has 2 events. 2 more are delivered and then lost in `restore`, after which 6 new ones follow.
async fn assert_restore_is_detected(shop: &Shop, receiver: &Receiver, restore: impl AsyncFnOnce()) {
    let (service, surviving_cursor) = (shop.service(), get_end_cursor(shop).await);
    add_product(&service, "lost", 1).await;
    let (old_events, lost_cursor) = (shop.feed().await, get_end_cursor(shop).await);
    wait_until(old_events.clone(), async || receiver.events()).await;

    restore().await;
    add_product(&service, "new", 3).await;

    let events = shop.feed().await;
    assert_eq!((events.len(), &events[..2]), (8, &old_events[..2]));
    let ids: HashSet<_> = events.iter().chain(&old_events).map(Json::id).collect();
    assert_eq!(ids.len(), 10, "an id was reused");
    let rejection = service.send(EVENTS, json!({ "after": lost_cursor })).await;
    assert!(rejection.code() == "BAD_REQUEST" && rejection.message().contains("restore"), "{}", rejection.body);
    assert_eq!(service.execute_query(EVENTS, json!({ "after": surviving_cursor })).await.items(), &events[2..]);
    let replay =
        shop.operator().mutate("webhookReplay", &[("after", "String", lost_cursor)], "webhook { backlog }").await;
    assert_eq!(replay.outcome(), "INVALID");
    wait_until(ids, async || {
        receiver.deliveries().iter().flat_map(Delivery::events).map(|event| event.id()).collect::<HashSet<_>>()
    })
    .await;
}

#[tokio::test]
async fn after_a_restore_from_a_dump_no_event_id_is_reused_and_a_lost_cursor_is_refused() {
    let mut shop = Shop::prepare().await;
    let receiver = Receiver::of(&mut shop).await;
    shop.add_node().await;
    add_product(&shop.service(), "kept", 1).await;
    assert_eq!(shop.feed().await.len(), 2);
    let backup = create_dump(&shop.get_database_url());

    assert_restore_is_detected(&shop, &receiver, async || {
        shop.node().kill();
        restore_dump(&backup, &shop.get_database_url());
        shop.restart().await;
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn after_a_physical_restore_under_a_running_node_no_event_id_is_reused_and_a_lost_cursor_is_refused() {
    let mut server = PostgresServer::start(&[("fsync", "off")]);
    let (mut shop, proxy) = open_on(&server).await;
    let receiver = Receiver::of(&mut shop).await;
    add_product(&shop.service(), "kept", 1).await;
    assert_eq!(shop.feed().await.len(), 2);
    let backup = server.start_copy(false);
    proxy.move_to(&server.get_url());
    shop.restart().await;
    let redis = &shop.redis.servers[0];
    let list_channels = async || tell(redis, &["PUBSUB", "CHANNELS", "*:stock"]).await;
    let (old_prefix, old_channels) = (get_key_prefix(&shop).await, list_channels().await);

    assert_restore_is_detected(&shop, &receiver, async || {
        proxy.disconnect();
        proxy.move_to(&backup.get_url());
        wait_until(200, async || shop.visitor().get("/readyz").await.status).await;
    })
    .await;

    wait_until((1, true), async || {
        let channels = list_channels().await;
        (channels.lines().count(), channels != old_channels)
    })
    .await;
    assert_eq!(get_key_prefix(&shop).await, old_prefix);
}

#[tokio::test]
async fn events_numbered_before_the_first_epoch_keep_their_numeric_ids_and_cursors() {
    let shop = Shop::open().await;
    let service = shop.service();
    add_product(&service, "old", 1).await;
    assert_eq!(shop.feed().await.len(), 2);
    shop.execute_sql("DELETE FROM feed_epochs").await;

    add_product(&service, "new", 1).await;

    let read_after =
        async |sequence: &str| service.send(EVENTS, json!({ "after": URL_SAFE_NO_PAD.encode(sequence) })).await;
    let ids = read_after("1").await.field().ids();
    assert!(ids.len() == 3 && ids[0] == "2" && ids[1] != "3", "{ids:?}");
    assert_eq!(read_after("3").await.code(), "BAD_REQUEST");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_physical_copy_at_the_address_of_its_running_source_gets_its_own_prefix() {
    let mut server = PostgresServer::start(&[("fsync", "off")]);
    let (mut production, proxy) = open_on(&server).await;
    let original_prefix = get_key_prefix(&production).await;
    let copy = server.start_copy(false);
    proxy.move_to(&server.get_url());
    // With only reserved connections, production stays on its server when the proxy sends new ones to the copy.
    production.set("DOORBUSTER_DATABASE_CONNECTIONS", "1");
    production.restart().await;
    assert_eq!(get_key_prefix(&production).await, original_prefix);
    let mut staging = Shop::prepare_on(Topology::Single).await;
    staging.set("REDIS_URL", &production.redis.url());
    staging.set("DATABASE_URL", &proxy.url_for(&copy.get_url()));

    proxy.move_to(&copy.get_url());
    staging.add_node().await;

    assert_ne!(get_key_prefix(&staging).await, original_prefix);
    assert_eq!(get_key_prefix(&production).await, original_prefix);
}

#[tokio::test]
async fn the_built_marker_expires_unless_a_node_renews_it() {
    let shop = Shop::open().await;
    shop.operator().lists_settled().await;
    let marker = format!("{}built", get_key_prefix(&shop).await["keyPrefix"].text());
    let redis = shop.lists().await.redis;
    let is_renewed = async || (100..=300).contains(&redis.ttl::<i64, _>(&marker).await.unwrap());
    assert!(is_renewed().await);

    redis.expire::<(), _>(&marker, 50, None).await.unwrap();

    wait_until(true, is_renewed).await;
}

#[tokio::test]
async fn an_event_that_was_not_yet_numbered_in_the_backup_keeps_its_id() {
    let shop = Shop::open().await;
    let sequencer_lock = shop.execute_sql("BEGIN; SELECT FROM feed FOR UPDATE").await;
    add_product(&shop.service(), "kept", 1).await;
    let backup = create_dump(&shop.get_database_url());
    drop(sequencer_lock);
    let events = shop.feed().await;

    shop.node().kill();
    restore_dump(&backup, &shop.get_database_url());
    shop.restart().await;

    assert_eq!((events.len(), shop.feed().await), (2, events));
}
