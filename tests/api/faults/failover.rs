//! Failing over to a Postgres standby.

use std::time::{Duration, Instant};

use rand::SeedableRng;
use rand::rngs::StdRng;

use super::checker::CheckReport;
use super::databases::{Databases, Replication};
use super::run::{Run, RunOptions};
use crate::lottery::{draw_request, lottery_input, prize};
use crate::support::*;

/// A write that goes through no batch.
fn build_seller_upsert() -> (String, Value) {
    let sellers = [("input", "[SellerInput!]!", json!([{ "id": "acme", "name": "Acme" }]))];
    operation("mutation", "sellersUpsert", &sellers, "count")
}

/// The standby is disconnected shortly before the primary crashes, so the primary has commits that it lacks.
async fn fail_over_under_load(replication: Replication) -> CheckReport {
    let options = RunOptions { replication, use_pooler: false, time_until_midnight: Duration::from_secs(3) };
    let mut run = Run::start(&mut StdRng::seed_from_u64(2), options).await;
    sleep_ms(1_500).await;
    run.databases.get_replication_proxy().disconnect();
    if replication == Replication::Asynchronous {
        // On a slow machine a fixed delay may pass without any order.
        let mut sql = run.databases.connect().await;
        let mut count_orders = async || -> i64 {
            let count = sqlx::query_scalar("SELECT count(idempotency_key) FROM orders");
            count.fetch_one(&mut sql).await.unwrap()
        };
        let replicated_count = count_orders().await;
        wait_until(true, async || count_orders().await > replicated_count + 2).await;
    }
    sleep_ms(500).await;
    run.databases.fail_over().await;
    let promoted_at = Instant::now();
    run.cluster.wait_until_serving().await;
    println!("Every node served again {:.1?} after the promotion", promoted_at.elapsed());
    sleep_ms(1_000).await;
    run.stop_and_check().await
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_failover_to_a_synchronous_standby_loses_no_acknowledged_write() {
    let report = fail_over_under_load(Replication::Synchronous).await;

    println!("Checked: {:#?}", report.counts);
    report.assert_no_violations();
}

/// The control: it shows that the checker can fail.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_failover_to_an_asynchronous_standby_loses_acknowledged_orders() {
    let report = fail_over_under_load(Replication::Asynchronous).await;

    assert!(report.violations.iter().any(|violation| violation.starts_with("lost: Place")), "{:?}", report.counts);
}

/// Postgres completes a commit whose wait for the standby is cancelled with success and a warning, and from then on
/// shows its rows, which a failover would lose.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_commit_whose_replication_wait_is_cancelled_is_not_acknowledged() {
    let mut shop = Shop::prepare().await;
    let databases = Databases::start(&mut shop, Replication::Synchronous).await;
    shop.add_node().await;
    let sale = Sale::of(5).set_up(&shop).await;
    let lottery = shop.operator().launch(lottery_input(&[prize("Mug", "1", 5)])).await;
    let writes = [
        (shop.shopper("ann"), order_place(order_input(&sale.good, 1, "key"))),
        (shop.shopper("ann"), draw_request(json!({ "lotteryId": lottery, "idempotencyKey": "key" }))),
        (shop.service(), build_seller_upsert()),
    ];
    let send_all = async |expected: &str| {
        for (client, (query, variables)) in &writes {
            assert_eq!(client.send(query, variables.clone()).await.code(), expected, "{query}");
        }
    };
    let mut sql = databases.connect().await;
    let cancel_waits = async {
        loop {
            let cancel = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
            sqlx::query(cancel).execute(&mut sql).await.unwrap();
            sleep_ms(10).await;
        }
    };

    databases.get_replication_proxy().disconnect();
    let first_attempts_and_retries = async {
        send_all("UNAVAILABLE").await;
        send_all("UNAVAILABLE").await;
    };
    tokio::select! { () = first_attempts_and_retries => {}, () = cancel_waits => {} }

    databases.get_replication_proxy().reconnect();
    send_all("OK").await;
    assert_eq!(shop.visitor().stock(&sale.good).await, [4, 1, 0]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_commit_whose_replication_wait_times_out_is_not_acknowledged() {
    let mut shop = Shop::prepare().await;
    let databases = Databases::start(&mut shop, Replication::Synchronous).await;
    shop.add_node().await;
    let sale = Sale::of(5).set_up(&shop).await;
    let (ann, (query, variables)) = (shop.shopper("ann"), order_place(order_input(&sale.good, 1, "key")));

    databases.get_replication_proxy().disconnect();
    let (service, (upsert, seller)) = (shop.service(), build_seller_upsert());
    let (order, seller) = tokio::join!(ann.send(&query, variables.clone()), service.send(&upsert, seller));
    assert_eq!([order.code(), seller.code()], ["UNAVAILABLE"; 2]);

    databases.get_replication_proxy().reconnect();
    assert_eq!(ann.execute_query(&query, variables).await.outcome(), "OK");
    assert_eq!(ann.stock(&sale.good).await, [4, 1, 0]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn writes_fail_and_release_their_connections_when_the_primary_crashes_silently() {
    let mut shop = Shop::prepare().await;
    let mut databases = Databases::start(&mut shop, Replication::None).await;
    shop.add_node().await;
    let mut blocker = databases.connect().await;
    sqlx::raw_sql("BEGIN; LOCK sellers").execute(&mut blocker).await.unwrap();
    let (service, (query, variables)) = (shop.service(), build_seller_upsert());
    let write = async |_| service.send(&query, variables.clone()).await.code().to_owned();

    let (outcomes, ()) = tokio::join!(run_concurrently(4, write), async {
        sleep_ms(1_500).await;
        databases.crash_primary_silently();
        databases.restart_primary();
    });

    assert_eq!(outcomes, ["UNAVAILABLE"; 4]);
    assert_eq!(write(0).await, "OK");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn background_tasks_resume_when_the_primary_crashes_silently_during_a_statement() {
    let mut shop = Shop::prepare().await;
    let mut databases = Databases::start(&mut shop, Replication::None).await;
    shop.add_node().await;
    let sale = Sale::of(5).hold_seconds(1).set_up(&shop).await;
    let mut socket = shop.visitor().watch_stock(&sale.range).await;
    socket.next().await;
    let mut blocker = databases.connect().await;
    sqlx::raw_sql("BEGIN; LOCK lots, goods, events").execute(&mut blocker).await.unwrap();
    sleep_ms(1_500).await;

    databases.crash_primary_silently();
    databases.restart_primary();

    // Nothing publishes this change, so only polling finds it.
    let change = "UPDATE goods SET quantity = 4, remaining = 4, version = version + 1";
    sqlx::query(change).execute(&mut databases.connect().await).await.unwrap();
    assert_eq!(socket.next().await["goods"][0]["remaining"], 4);
    shop.shopper("ann").buy(&sale.good, 1).await.accepted();
    shop.await_events("order.expired", 1).await;
}
