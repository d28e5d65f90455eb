//! Admission by cost. Each test blocks expensive work on a table lock, so that nothing depends on timing.

use std::cell::Cell;
use std::time::{Duration, Instant};

use sqlx::{Connection, PgConnection};

use crate::support::*;

/// On a loaded machine, an admitted query can wait this long and then fail.
const QUEUE_WAIT_TIMEOUT: Duration = Duration::from_secs(10);

/// Blocks every read of `sellers`, which orders and payments never touch, until the connection is closed.
async fn lock_sellers(shop: &Shop) -> PgConnection {
    let mut connection = shop.sql().await;
    sqlx::raw_sql("BEGIN; LOCK TABLE sellers").execute(&mut connection).await.unwrap();
    connection
}

/// Builds a query that reads `sellers` besides `fields`. Each `number` gives another, so that none are coalesced.
fn build_blocking_query(number: usize, fields: &str) -> String {
    format!("{{ board{number}: board {{ sellers(first: 1) {{ nodes {{ name }} }} {fields} }} }}")
}

/// Sends `request_count` queries while `sellers` is locked. Once `expected_rejections` have been rejected, runs
/// `check`, and then releases the lock, after which the others must run.
async fn assert_rejections(
    shop: &Shop,
    [request_count, expected_rejections]: [usize; 2],
    send_query: impl AsyncFn(usize) -> Reply,
    check: impl Future,
) {
    let (lock, rejection_count) = (lock_sellers(shop).await, Cell::new(0));
    let send = async |number| {
        let sent_at = Instant::now();
        let reply = send_query(number).await;
        let is_rejection = reply.status == 503 && sent_at.elapsed() < QUEUE_WAIT_TIMEOUT;
        rejection_count.update(|count| count + usize::from(is_rejection));
        reply
    };
    let release = async {
        wait_until(expected_rejections, async || rejection_count.get()).await;
        check.await;
        lock.close().await.unwrap();
    };

    let (replies, ()) = tokio::join!(run_concurrently(request_count, send), release);

    assert_eq!(rejection_count.get(), expected_rejections);
    assert!(replies.iter().any(|reply| reply.code() == "OK"));
    for reply in replies {
        assert_eq!(reply.code(), if reply.status == 503 { "UNAVAILABLE" } else { "OK" });
    }
}

/// Asserts that an order, its payment, a shopper's query and a probe succeed.
async fn assert_sale_continues(shop: &Shop, sale: &Sale) {
    let ann = shop.shopper("ann");
    let order = ann.buy(&sale.good, 1).await.accepted().id();
    shop.service().confirm(&order).await.accepted();
    assert_eq!(
        ann.execute_query("{ orders { nodes { status } } }", json!({})).await["nodes"][0]["status"],
        "CONFIRMED"
    );
    assert_eq!(shop.visitor().get("/readyz").await.status, 200);
}

#[tokio::test]
async fn large_queries_beyond_the_queue_are_rejected_while_orders_and_boards_go_on() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).set_up(&shop).await;
    // 24 ranges of 100 goods with 80 fields: five such queries fill the queue of 1,000,000 values.
    let aliases: String = (0..80).map(|number| format!("id{number}: id ")).collect();
    let fields = format!("ranges {{ promotionGoods(first: 100) {{ nodes {{ {aliases} }} }} }}");
    let send_query = async |number| shop.visitor().send(&build_blocking_query(number, &fields), json!({})).await;
    let check = async {
        assert_sale_continues(&shop, &sale).await;
        let board = "{ board { ranges { promotionGoods(first: 100) { nodes { id name } } } } }";
        let ranges = shop.visitor().execute_query(board, json!({})).await["ranges"].clone();
        assert_eq!(ranges[0]["promotionGoods"]["nodes"][0].id(), sale.good);
        let mut socket = shop.visitor().socket().await;
        assert_eq!(socket.send(&build_blocking_query(99, &fields), json!({})).await.code(), "UNAVAILABLE");
    };

    assert_rejections(&shop, [12, 7], send_query, check).await;

    assert_eq!(send_query(12).await.code(), "OK");
}

#[tokio::test]
async fn a_cached_board_is_refreshed_while_queries_of_its_cost_fill_their_queue() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).set_up(&shop).await;
    // About 48,000 values each: 83 such queries fill the queue of 4,000,000.
    let aliases: String = (0..18).map(|number| format!("id{number}: id ")).collect();
    let fields = format!("ranges {{ promotionGoods(first: 100) {{ nodes {{ remaining {aliases} }} }} }}");
    let get_remaining = async || {
        let board = shop.visitor().execute_query(&format!("{{ board {{ {fields} }} }}"), json!({})).await;
        board["ranges"][0]["promotionGoods"]["nodes"][0]["remaining"].number()
    };
    assert_eq!(get_remaining().await, 5);
    let send_query = async |number| shop.visitor().send(&build_blocking_query(number, &fields), json!({})).await;
    let check = async {
        shop.shopper("ann").buy(&sale.good, 1).await.accepted();
        wait_until(4, get_remaining).await;
    };

    assert_rejections(&shop, [85, 2], send_query, check).await;
}

#[tokio::test]
async fn queries_of_many_searches_run_one_at_a_time_and_delay_no_single_search() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).set_up(&shop).await;
    let build_searches = |count| {
        let search =
            |number| format!("s{number}: promotionGoods(search: \"{number}\", first: 1) {{ nodes {{ id }} }} ");
        format!("ranges {{ {} }}", (0..count).map(search).collect::<String>())
    };
    let send_query =
        async |number| shop.visitor().send(&build_blocking_query(number, &build_searches(29)), json!({})).await;
    let check = async {
        assert_sale_continues(&shop, &sale).await;
        shop.visitor().execute_query(&format!("{{ board {{ {} }} }}", build_searches(1)), json!({})).await;
    };

    // Ten queries of 29 searches fill the queue of 300.
    assert_rejections(&shop, [14, 4], send_query, check).await;
}

#[tokio::test]
async fn the_services_reads_cannot_get_its_confirms_rejected() {
    let shop = Shop::open_with(&[("DOORBUSTER_MAX_IN_FLIGHT", "1")]).await;
    let sale = Sale::of(5).set_up(&shop).await;
    let send_query = async |number| shop.service().send(&build_blocking_query(number, ""), json!({})).await;

    assert_rejections(&shop, [6, 5], send_query, assert_sale_continues(&shop, &sale)).await;
}
