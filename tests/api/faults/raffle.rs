//! A raffle under faults: no acknowledged entry is lost, and the draw leaves one ranking and no double hold.

use std::cell::Cell;
use std::collections::BTreeSet;

use super::databases::{Databases, Replication};
use crate::raffle::beacon::{LocalBeacon, RelayMode, format_chain};
use crate::raffle::{RaffleSale, STARTS_AT, build_entry_request};
use crate::support::*;

const SHOPPER_COUNT: usize = 300;
const UNIT_COUNT: i64 = 40;

/// Sends the request until its outcome is known, to the nodes in turn.
async fn send_until_known(shopper: &Client, nodes: &[Node; 2], first_index: usize, field: &str, good: &str) -> Value {
    let (query, variables) = build_entry_request(field, good);
    for node in nodes.iter().cycle().skip(first_index % 2).take(600) {
        match Reply::whenever_to(shopper.via(node).post(&query, variables.clone())).await {
            Ok(reply) if reply.code() != "UNAVAILABLE" => return reply.field().accepted(),
            _ => sleep_ms(100).await,
        }
    }
    panic!("{field} got no definite response")
}

/// Makes each later `event` wait for the returned transaction, after its transaction has done all its other work.
async fn block_statement(databases: &Databases, lock_key: i32, event: &str, condition: &str) -> sqlx::PgConnection {
    let mut sql = databases.connect().await;
    let script = format!(
        "CREATE FUNCTION block_{lock_key}() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0
         AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(16, {lock_key}); RETURN NULL; END';
         CREATE TRIGGER block_{lock_key} AFTER {event} FOR EACH ROW WHEN ({condition}) EXECUTE FUNCTION block_{lock_key}();
         SELECT pg_advisory_lock(16, {lock_key})"
    );
    sqlx::raw_sql(sqlx::AssertSqlSafe(script)).execute(&mut sql).await.unwrap();
    sql
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn faults_during_entries_the_close_and_the_draw_leave_one_ranking_and_no_double_hold() {
    let mut shop = Shop::prepare().await;
    let mut databases = Databases::start(&mut shop, Replication::None).await;
    LocalBeacon::start(&mut shop, RelayMode::Correct).await;
    let nodes: [Node; 2] = shop.add_nodes().await;
    let sale = RaffleSale::set_up(&shop, UNIT_COUNT).await;

    // Every shopper enters and then changes the size; every tenth also withdraws.
    let response_count = Cell::new(0);
    let workload = run_concurrently(SHOPPER_COUNT, async |index| {
        let shopper = shop.shopper(&format!("shopper-{index}"));
        let entry = send_until_known(&shopper, &nodes, index, "raffleEnter", &sale.sizes[1]).await;
        response_count.update(|count| count + 1);
        assert_eq!(send_until_known(&shopper, &nodes, index + 1, "raffleEnter", &sale.sizes[0]).await, entry);
        if index % 10 == 0 {
            send_until_known(&shopper, &nodes, index, "raffleWithdraw", &sale.sizes[0]).await;
        }
        (index % 10 != 0).then(|| entry.id())
    });
    databases.proxy.lose_commit_replies(4);
    let crash = async {
        wait_until(true, async || response_count.get() > 0).await;
        databases.crash_primary();
        databases.restart_primary();
    };
    let acknowledged_ids: BTreeSet<String> = tokio::join!(workload, crash).0.into_iter().flatten().collect();

    // Both nodes die in each step, when it has written everything and has not committed.
    let mut blockers = Vec::new();
    for (lock_key, (event, condition)) in (1..).zip([
        ("UPDATE ON raffles", "OLD.phase = 'open' AND NEW.phase = 'closed'"),
        ("UPDATE ON raffles", "OLD.phase = 'closed' AND NEW.phase = 'drawn'"),
        ("UPDATE ON raffles", "NEW.queued_page_count > OLD.queued_page_count"),
        ("INSERT ON orders", "NEW.number = 20"),
    ]) {
        blockers.push((lock_key, block_statement(&databases, lock_key, event, condition).await));
    }
    shop.travel_to(at(TODAY, STARTS_AT)).await;
    for (lock_key, mut blocker) in blockers {
        let is_blocked = "SELECT EXISTS (SELECT FROM pg_locks WHERE classid = 16 AND objid::int = $1 AND NOT granted)";
        let query_blocked = async || {
            sqlx::query_scalar::<_, bool>(is_blocked).bind::<i32>(lock_key).fetch_one(&mut blocker).await.unwrap()
        };
        wait_until(true, query_blocked).await;
        nodes.iter().for_each(Node::kill);
        drop(blocker);
        shop.start(&nodes).await;
    }

    wait_until([0, UNIT_COUNT, 0], async || shop.visitor().stock(&sale.sizes[0]).await).await;
    let results = sale.list_results(&shop, &sale.sizes[0]).await;
    assert_eq!(BTreeSet::from_iter(results.iter().map(Json::id)), acknowledged_ids);
    for (rank, entry) in (1..).zip(&results) {
        let expected_status = if rank <= UNIT_COUNT { "WON" } else { "WAITING" };
        assert_eq!((entry["rank"].number(), entry["status"].text()), (rank, expected_status));
    }
    let reservations = shop.await_events("order.reserved", UNIT_COUNT as usize).await;
    let list_shoppers = |items: &[Value]| Vec::from_iter(items.iter().map(|item| item["shopperId"].clone()));
    assert_eq!(list_shoppers(&reservations), list_shoppers(&results[..UNIT_COUNT as usize]));
    assert_eq!(shop.events_of("raffle.drawn").await.len(), 1);
    let [closed] = shop.events_of("raffle.closed").await.try_into().unwrap();
    let options = ["--beacon-chain", &format_chain(), "--entry-list-hash", closed["entryListHash"].text()];
    let (passed, output) = sale.run_verify(&shop, &options).await;
    assert!(passed && output.contains("40 entries got a hold, and none with a better rank"), "{output}");
    shop.assert_counters_agree();
}
