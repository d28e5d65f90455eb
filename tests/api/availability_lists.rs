//! The availability lists in Redis: syncs, and a Redis that fails.

use fred::prelude::{KeysInterface, SortedSetsInterface};

use crate::support::*;

/// `north` is in both groups and `south` only in `chain`, which carries tea and rice. `flagships` carries rice and
/// caviar. Both have tea in stock.
async fn chain_in(shop: &Shop) -> (Client, Lists) {
    let host = shop.service();
    host.upsert_sellers(json!([store_input("north"), store_input("south")])).await.accepted();
    host.upsert_products(json!(["caviar", "rice", "tea"].map(|id| single(id, json!({}))))).await.accepted();
    let groups = json!([group_input("chain", &["north", "south"]), group_input("flagships", &["north"])]);
    host.upsert_groups(groups).await.accepted();
    host.assort("chain", json!(["tea", "rice"]), json!([])).await.accepted();
    host.assort("flagships", json!(["rice", "caviar"]), json!([])).await.accepted();
    host.set_stocks(json!([count_input("north", "tea", 1), count_input("south", "tea", 1)])).await.accepted();
    host.lists_settled().await;
    (host, shop.lists().await)
}

/// Redis's own count of the writes that it has taken.
async fn writes(lists: &Lists) -> String {
    let info = lists.tell_server("INFO").await;
    info.lines().find(|line| line.starts_with("rdb_changes_since_last_save")).unwrap().to_owned()
}

#[tokio::test]
async fn a_sync_of_an_unchanged_world_writes_nothing() {
    let shop = Shop::open().await;
    let (host, lists) = chain_in(&shop).await;
    let before = writes(&lists).await;

    for group_type in [None, Some("SELF_OPERATED")] {
        let sync = host.sync(group_type).await;
        assert_eq!(["added", "removed", "skusDone", "skusTotal"].map(|name| sync[name].number()), [0, 0, 3, 3]);
    }
    assert_eq!(writes(&lists).await, before);

    host.set_stocks(json!([count_input("north", "rice", 1)])).await.accepted();
    host.lists_settled().await;
    assert_ne!(writes(&lists).await, before);
}

#[tokio::test]
async fn deactivating_a_group_empties_what_only_it_supplied() {
    let shop = Shop::open().await;
    let (host, lists) = chain_in(&shop).await;
    assert_eq!(lists.members("PROCURABLE", "north").await, ["caviar", "rice", "tea"]);

    let inactive = with(group_input("chain", &["north", "south"]), json!({ "active": false }));
    host.upsert_groups(json!([inactive])).await.accepted();
    host.lists_settled().await;

    assert_eq!(lists.members("PROCURABLE", "north").await, ["caviar", "rice"]);
    assert_eq!(lists.members("PROCURABLE", "SELF_OPERATED").await, ["caviar", "rice"]);
    for kind in KINDS {
        assert!(lists.members(kind, "south").await.is_empty());
    }
    assert!(lists.are_marked_built().await);
}

#[tokio::test]
async fn a_sync_by_group_type_corrects_only_those_groups_sellers() {
    let shop = Shop::open().await;
    let (host, lists) = chain_in(&shop).await;
    let key = lists.key("SELLABLE", "south");
    lists.redis.zrem::<(), _, _>(&key, "tea").await.unwrap();
    lists.redis.zadd::<(), _, _>(&key, None, None, false, false, (0.0, "caviar")).await.unwrap();
    // The list has kept its size, so the API trusts it: which shows that it reads from Redis.
    assert_eq!(host.available("SELLABLE", "south", 10).await, ["caviar"]);

    let (other, own) = (host.sync(Some("MARKETPLACE")).await, host.sync(Some("SELF_OPERATED")).await);

    assert_eq!([&other, &own].map(|sync| [sync["added"].number(), sync["removed"].number()]), [[0, 0], [1, 1]]);
    assert_eq!(lists.members("SELLABLE", "south").await, ["tea"]);
    let history = host.execute_query("{ availabilitySyncs { nodes { cause groupType } } }", json!({})).await;
    assert_eq!(history["nodes"][1], json!({ "cause": "REQUEST", "groupType": "MARKETPLACE" }));
}

#[tokio::test]
async fn a_full_sync_runs_on_its_schedule() {
    let shop = Shop::open_with(&[("DOORBUSTER_AVAILABILITY_SYNC_SECONDS", "1")]).await;
    let (host, lists) = chain_in(&shop).await;

    sqlx::query("UPDATE seller_stocks SET stock = 0").execute(&mut shop.sql().await).await.unwrap();

    wait_until(true, async || lists.members("SELLABLE", "SELF_OPERATED").await.is_empty()).await;
    let latest = host.execute_query("{ availabilitySyncs(first: 1) { nodes { cause } } }", json!({})).await;
    assert_eq!(latest["nodes"][0]["cause"], "SCHEDULE");
}

#[tokio::test]
async fn an_evicted_list_is_noticed_and_rebuilt() {
    let shop = Shop::open().await;
    let (host, lists) = chain_in(&shop).await;

    lists.redis.del::<(), _>(lists.key("SELLABLE", "north")).await.unwrap();

    assert_eq!(host.available("SELLABLE", "north", 10).await, ["tea"]);
    wait_until(["tea"], async || lists.members("SELLABLE", "north").await).await;
}

#[tokio::test]
async fn a_redis_that_comes_back_with_old_lists_is_not_believed() {
    let mut shop = Shop::open().await;
    let (host, lists) = chain_in(&shop).await;
    lists.tell_server("SAVE").await;
    host.upsert_groups(json!([group_input("chain", &["north"])])).await.accepted();
    host.assort("flagships", json!([]), json!(["caviar"])).await.accepted();
    host.lists_settled().await;

    shop.redis.kill();
    assert_eq!(host.available("PROCURABLE", "north", 1).await, ["rice", "tea"]);
    // The lock holds the rebuild back until the node has had time to reach the old lists.
    let mut holder = shop.sql().await;
    sqlx::raw_sql("BEGIN; SELECT FROM list_token FOR UPDATE").execute(&mut holder).await.unwrap();
    shop.redis.restart().unwrap();
    let lists = shop.lists().await;
    sleep_ms(1_500).await;

    assert_eq!(lists.members("SELLABLE", "south").await, ["tea"]);
    assert!(host.available("SELLABLE", "south", 10).await.is_empty());
    drop(holder);
    host.lists_settled().await;
    assert!(lists.members("SELLABLE", "south").await.is_empty());
    assert_eq!(lists.members("PROCURABLE", "SELF_OPERATED").await, ["rice", "tea"]);
}

#[tokio::test]
async fn changes_made_while_redis_hangs_are_answered_at_once_and_listed_later() {
    let mut shop = Shop::open().await;
    let (host, lists) = chain_in(&shop).await;

    shop.redis.hang();
    assert_eq!(host.available("SELLABLE", "north", 10).await, ["tea"]);
    host.set_stocks(json!([count_input("north", "tea", 0), count_input("north", "rice", 4)])).await.accepted();
    let (sync, again) = (host.start_sync(None).await, host.start_sync(None).await);
    assert_eq!(host.available("SELLABLE", "north", 10).await, ["rice"]);
    assert_eq!(host.available("SELLABLE", "SELF_OPERATED", 10).await, ["rice", "tea"]);
    let waiting = host.read("availabilitySync", &sync, "startedAt skusDone skusTotal").await;
    assert_eq!((waiting, &again), (json!({ "startedAt": null, "skusDone": 0, "skusTotal": 3 }), &sync));
    shop.redis.resume();

    host.finished_sync(&sync).await;
    assert_eq!(lists.members("SELLABLE", "north").await, ["rice"]);
}

#[tokio::test]
async fn a_long_outage_trades_its_backlog_for_a_rebuild() {
    let mut shop = Shop::open().await;
    let (host, lists) = chain_in(&shop).await;
    lists.tell_server("SAVE").await;
    shop.redis.kill();

    host.set_stocks(json!([count_input("north", "rice", 1)])).await.accepted();
    let more = "INSERT INTO stale_stocks (seller_id, sku_id) SELECT 'south', 'tea' FROM generate_series(1, 100000)";
    sqlx::query(more).execute(&mut shop.sql().await).await.unwrap();

    let status = async || host.execute_query("{ availabilityLists { built pendingChanges } }", json!({})).await;
    wait_until(json!({ "built": false, "pendingChanges": 0 }), status).await;
    shop.redis.restart().unwrap();
    host.lists_settled().await;
    assert_eq!(shop.lists().await.members("SELLABLE", "north").await, ["rice", "tea"]);
}

#[tokio::test]
async fn a_types_list_keeps_a_sku_until_its_last_seller_runs_out() {
    let shop = Shop::open().await;
    let (host, lists) = chain_in(&shop).await;
    let ids: Vec<String> = (100..200).map(|number| number.to_string()).collect();
    let ids: Vec<&str> = ids.iter().map(String::as_str).collect();
    host.upsert_sellers(ids.iter().map(|id| store_input(id)).collect()).await.accepted();
    host.upsert_groups(json!([group_input("chain", &ids)])).await.accepted();
    host.set_stocks(json!([count_input("100", "tea", 1), count_input("199", "tea", 1)])).await.accepted();
    host.lists_settled().await;

    for (seller, left) in [("100", &["tea"][..]), ("199", &[])] {
        host.set_stocks(json!([count_input(seller, "tea", 0)])).await.accepted();
        host.lists_settled().await;
        assert_eq!(lists.members("SELLABLE", "SELF_OPERATED").await, left);
    }
}
