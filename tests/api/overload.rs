//! Too many requests, too many connections, and clients that take their time.

use std::time::Duration;

use futures_util::future::join_all;
use sqlx::Connection;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::*;

const HARMLESS: &str = "{ shop { currency } }";
const HEAD: &str = "POST /graphql HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n";

async fn attempt(client: &Client, input: Value) -> Reply {
    let (query, variables) = order_place(input);
    client.send(&query, variables).await
}

/// What the server says until it hangs up.
async fn answer_to_unfinished(node: &Node, beginning: &str) -> String {
    let mut stream = TcpStream::connect(node.address()).await.unwrap();
    stream.write_all(beginning.as_bytes()).await.unwrap();
    let mut response = String::new();
    with_timeout("the server to hang up", stream.read_to_string(&mut response)).await.unwrap();
    response
}

#[tokio::test]
async fn past_its_room_a_node_refuses_orders_at_once_and_still_serves_boards_and_payments() {
    let shop = Shop::open_with(&[("DOORBUSTER_MAX_IN_FLIGHT", "3")]).await;
    let sale = Sale::of(50).products(2).set_up(&shop).await;
    let unpaid = shop.shopper("ann").buy(&sale.goods[1], 1).await.accepted().id();
    let blocker = shop.lock_lot(&sale.good).await;

    let refused = std::cell::Cell::new(0);
    let buy = async |number| {
        let (shopper, input) = (format!("shopper-{number}"), order_input(&sale.good, 1, "key"));
        let reply = match number % 2 {
            0 => attempt(&shop.shopper(&shopper), input).await,
            _ => attempt(&shop.service(), with(input, json!({ "shopperId": shopper }))).await,
        };
        refused.update(|count| count + usize::from(reply.status == 503));
        reply
    };
    let meanwhile = async {
        wait_until(27, async || refused.get()).await;
        assert_eq!(shop.visitor().board(None).await.id(), sale.activity);
        shop.service().confirm(&unpaid).await.accepted();
        blocker.close().await.unwrap();
    };
    let (replies, ()) = tokio::join!(run_concurrently(30, buy), meanwhile);

    for reply in replies.iter().filter(|reply| reply.status == 503) {
        assert_eq!((reply.code(), reply.header("retry-after")), ("UNAVAILABLE", "1"));
    }
    assert_eq!(shop.visitor().stock(&sale.good).await, [47, 3, 0]);
}

#[tokio::test]
async fn a_connection_that_ignores_retry_after_gets_one_refusal_a_second() {
    let shop = Shop::open_with(&[("DOORBUSTER_MAX_IN_FLIGHT", "1")]).await;
    let sale = Sale::of(50).set_up(&shop).await;
    let (mut blocker, ann, bob) = (shop.sql().await, shop.shopper("ann"), shop.shopper("bob"));
    sqlx::raw_sql("BEGIN; UPDATE lots SET version = version + 1").execute(&mut blocker).await.unwrap();

    let impatient = async {
        shop.await_writer().await;
        let began = std::time::Instant::now();
        for _ in 0..2 {
            assert_eq!(attempt(&bob, order_input(&sale.good, 1, "key")).await.status, 503);
        }
        assert!(began.elapsed() >= Duration::from_secs(1));
        blocker.close().await.unwrap();
    };

    tokio::join!(ann.buy(&sale.good, 1), impatient).0.accepted();
}

#[tokio::test]
async fn past_its_connections_a_node_says_so_and_still_answers_probes() {
    let shop = Shop::open_with(&[("DOORBUSTER_MAX_CONNECTIONS", "4")]).await;
    let visitor = shop.visitor();
    let sockets = join_all((0..4).map(|_| visitor.socket())).await;

    let reply = visitor.send(HARMLESS, json!({})).await;
    assert_eq!((reply.status, reply.code(), reply.header("retry-after")), (503, "UNAVAILABLE", "1"));
    assert_eq!(visitor.get("/readyz").await.status, 200);

    drop(sockets);
    wait_until(200, async || visitor.send(HARMLESS, json!({})).await.status).await;
}

#[tokio::test]
async fn a_shopper_has_a_burst_of_50_attempts_and_then_10_a_second() {
    let mut shop = Shop::prepare().await;
    shop.unset("DOORBUSTER_ATTEMPT_BURST");
    shop.add_node().await;
    let sale = Sale::of(5).set_up(&shop).await;
    let (ann, input) = (shop.shopper("ann"), order_input(&sale.good, 1, "key"));

    let began = std::time::Instant::now();
    let replies = run_concurrently(300, async |_| attempt(&ann, input.clone()).await).await;
    let earned = began.elapsed().div_duration_f64(Duration::from_millis(100)) as usize;

    let (served, limited): (Vec<_>, Vec<_>) = replies.iter().partition(|reply| reply.code() == "OK");
    assert!((50..=51 + earned).contains(&served.len()) && !limited.is_empty(), "{} were served", served.len());
    assert!(limited.iter().all(|reply| (reply.code(), reply.header("retry-after")) == ("RATE_LIMITED", "1")));
    assert_eq!(shop.shopper("bob").buy(&sale.good, 1).await.outcome(), "OK");
    wait_until("OK", async || attempt(&ann, input.clone()).await.code().to_owned()).await;
}

#[tokio::test]
async fn attempts_count_for_the_shopper_whoever_sends_them() {
    let mut shop = Shop::prepare().await;
    shop.set("DOORBUSTER_ATTEMPT_BURST", "2");
    shop.set("DOORBUSTER_ATTEMPTS_PER_SECOND", "1");
    shop.add_node().await;
    let sale = Sale::of(50).set_up(&shop).await;
    let service = shop.service();
    let on_behalf = async |shopper: String| {
        let input = with(order_input(&sale.good, 1, "key"), json!({ "shopperId": shopper }));
        attempt(&service, input).await.code().to_owned()
    };

    assert_eq!(run_concurrently(20, async |number| on_behalf(format!("shopper-{number}")).await).await, ["OK"; 20]);
    assert!(run_concurrently(20, async |_| on_behalf("ann".into()).await).await.contains(&"RATE_LIMITED".into()));
}

#[tokio::test]
async fn changes_of_an_awards_address_count_as_attempts() {
    let shop = Shop::open_with(&[("DOORBUSTER_ATTEMPT_BURST", "2"), ("DOORBUSTER_ATTEMPTS_PER_SECOND", "1")]).await;
    let change =
        r#"mutation { awardAddressSet(id: "1-1", address: { name: "Ann", lines: "1 Lane" }) { award { id } } }"#;

    let replies = run_concurrently(20, async |_| shop.shopper("ann").send(change, json!({})).await).await;

    assert!(replies.iter().any(|reply| reply.code() == "RATE_LIMITED"));
}

#[tokio::test]
async fn a_head_or_a_body_that_never_ends_is_given_up_on() {
    let shop = Shop::open().await;
    let half_a_body = format!("{HEAD}content-length: 100\r\n\r\n{{\"query\"");

    let [nothing, head, body] = ["", HEAD, &half_a_body].map(|sent| answer_to_unfinished(shop.node(), sent));
    let (nothing, head, body) = tokio::join!(nothing, head, body);

    assert_eq!([nothing, head], ["", ""]);
    assert!(body.starts_with("HTTP/1.1 408"), "{body}");
}

#[tokio::test]
async fn unfinished_large_bodies_fill_a_budget_of_their_own_and_keep_no_order_out() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).set_up(&shop).await;
    let nearly_all = format!("{HEAD}content-length: 4000000\r\n\r\n{}", " ".repeat(3_999_000));
    let mut streams = Vec::new();
    for _ in 0..40 {
        let mut stream = TcpStream::connect(shop.node().address()).await.unwrap();
        // The node hangs up on those that it has no room for.
        let _ = stream.write_all(nearly_all.as_bytes()).await;
        streams.push(stream);
    }
    let large = async || {
        let request = shop.visitor().post(HARMLESS, json!({ "padding": " ".repeat(4_000_000) }));
        Reply::try_to(request).await.is_ok_and(|reply| reply.status == 200)
    };

    wait_until(false, &large).await;
    assert_eq!(shop.shopper("ann").buy(&sale.good, 1).await.outcome(), "OK");

    drop(streams);
    wait_until(true, &large).await;
}
