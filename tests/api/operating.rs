//! Deploying and watching nodes: draining, metrics and logs.

use std::cell::Cell;

use futures_util::future::join_all;

use crate::support::*;

/// The lines of `/metrics`, from the address that the node has logged.
async fn metrics(node: &Node) -> Vec<String> {
    let url = node.log().split_whitespace().rfind(|word| word.ends_with("/metrics")).unwrap().to_owned();
    let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    Reply::to(http.get(url)).await.body.text().lines().map(String::from).collect()
}

#[tokio::test]
async fn after_sigterm_a_node_is_unready_but_serves_on_then_closes_its_sockets_cleanly() {
    let shop = Shop::open_with(&[("DOORBUSTER_DRAIN_SECONDS", "3")]).await;
    let sale = Sale::of(5).set_up(&shop).await;
    let mut socket = shop.visitor().socket().await;

    let meanwhile = async {
        wait_until(503, async || shop.visitor().get("/readyz").await.status).await;
        shop.shopper("ann").buy(&sale.good, 1).await.accepted();
        socket.read().await
    };
    let (exit, closed) = tokio::join!(shop.node().stop(), meanwhile);

    assert!(exit.success());
    assert_eq!(closed, Err(1012));
}

#[tokio::test]
async fn orders_under_way_at_sigterm_are_committed_and_answered_on_both_transports() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).set_up(&shop).await;
    let (mut socket, (query, variables)) =
        (shop.shopper("bob").socket().await, order_place(order_input(&sale.good, 1, "key")));
    let mut blocker = shop.sql().await;
    sqlx::raw_sql("BEGIN; UPDATE lots SET version = version + 1").execute(&mut blocker).await.unwrap();

    let stopping = async {
        shop.await_writer().await;
        // For the other order to arrive too.
        sleep_ms(500).await;
        let release = async {
            sleep_ms(500).await;
            drop(blocker);
        };
        tokio::join!(shop.node().stop(), release).0
    };
    let ann = shop.shopper("ann");
    let (order, over_socket, exit) = tokio::join!(ann.buy(&sale.good, 1), socket.send(&query, variables), stopping);

    assert_eq!(over_socket.code(), "OK");
    assert_eq!(order.accepted()["status"], "RESERVED");
    assert!(exit.success());
}

#[tokio::test]
async fn a_rolling_restart_under_load_fails_no_retried_order() {
    let mut shop = Shop::prepare().await;
    let nodes: [Node; 2] = shop.add_nodes().await;
    let sale = Sale::of(SKU_STOCK).set_up(&shop).await;
    let (placed, retried, done) = (Cell::new(0), Cell::new(0), Cell::new(false));
    // A stopped node's port may be somebody else's, so the balancer sends nothing there.
    let away = Cell::new(None);
    let keep_buying = async |caller: usize| {
        for turn in (0..).take_while(|_| !done.get()) {
            let shopper = shop.shopper(&format!("shopper-{caller}-{turn}"));
            let (query, variables) = order_place(order_input(&sale.good, 1, "key"));
            let first = if away.get() == Some(caller % 2) { 1 - caller % 2 } else { caller % 2 };
            let reply = match Reply::try_to(shopper.via(&nodes[first]).post(&query, variables.clone())).await {
                Ok(reply) => reply,
                Err(_) => {
                    retried.update(|count| count + 1);
                    shopper.via(&nodes[1 - first]).send(&query, variables).await
                }
            };
            reply.field().accepted();
            placed.update(|count| count + 1);
            sleep_ms(40).await;
        }
    };
    let restart = async {
        for (index, node) in nodes.iter().enumerate() {
            let before = placed.get();
            wait_until(true, async || placed.get() > before + 100).await;
            assert!(node.stop().await.success());
            away.set(Some(index));
            shop.start(std::slice::from_ref(node)).await;
            away.set(None);
        }
        done.set(true);
    };

    tokio::join!(join_all((0..12).map(keep_buying)), restart);

    println!("{} orders, {} of them retried", placed.get(), retried.get());
    wait_until([SKU_STOCK - placed.get(), placed.get(), 0], async || shop.visitor().stock(&sale.good).await).await;
    assert!(shop.check().0);
}

#[tokio::test]
async fn metrics_count_outcomes_and_show_the_stores_on_an_address_of_their_own() {
    let mut shop = Shop::prepare().await;
    let receiver = Receiver::of(&mut shop).await;
    receiver.refuse(true);
    shop.set("DOORBUSTER_METRICS_LISTEN", "127.0.0.1:0");
    let node = shop.add_node().await;
    let sale = Sale::of(2).set_up(&shop).await;
    run_concurrently(5, async |number| shop.shopper(&format!("shopper-{number}")).buy(&sale.good, 1).await).await;
    let has = async |start: &str| metrics(&node).await.iter().any(|line| line.starts_with(start));

    for line in [
        r#"doorbuster_orders_total{outcome="OK"} 2"#,
        r#"doorbuster_orders_total{outcome="SOLD_OUT"} 3"#,
        r#"doorbuster_batch_size_count{work="order"}"#,
        r#"doorbuster_queue_depth{work="order"} 0"#,
        r#"doorbuster_request_seconds_count{answer="private"}"#,
        r#"doorbuster_store_up{store="redis"} 1"#,
        "doorbuster_webhook_backlog ",
    ] {
        assert!(has(line).await, "{line}");
    }
    wait_until(false, async || has("doorbuster_webhook_backlog 0").await).await;
    assert_eq!(shop.visitor().get("/metrics").await.status, 404);

    let series = metrics(&node).await.len();
    for number in 0..20 {
        shop.visitor().send(&format!("query Name{number} {{ field{number} }}"), json!({})).await;
        shop.visitor().get(&format!("/path-{number}")).await;
    }
    assert_eq!(metrics(&node).await.len(), series, "a client has made new series");

    shop.redis.kill();
    wait_until(true, async || has(r#"doorbuster_store_up{store="redis"} 0"#).await).await;
}

#[tokio::test]
async fn json_logs_carry_the_request_id_and_at_no_level_a_token_or_a_password() {
    let shop = Shop::open_with(&[("DOORBUSTER_LOG_FORMAT", "json"), ("RUST_LOG", "trace")]).await;
    let (good, forged) = (token(json!({ "sub": "ann" })), token_signed_with(&"x".repeat(32), json!({ "sub": "ann" })));
    let query = "{ orders { nodes { id } } }";

    let reply = shop.bearer_of(good.clone()).send(query, json!({})).await;
    shop.bearer_of(good.clone()).socket().await.send(query, json!({})).await.data();
    assert_eq!(shop.bearer_of(forged.clone()).send(query, json!({})).await.code(), "UNAUTHENTICATED");
    assert!(shop.bearer_of(forged.clone()).try_socket().await.is_err());
    shop.node().stop().await;

    let log = shop.node().log();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    assert!(lines.iter().any(|line| line["request_id"] == reply.header("x-request-id")));
    let redis: reqwest::Url = shop.redis.url().parse().unwrap();
    let signatures = [&good, &forged].map(|token| token.rsplit('.').next().unwrap());
    for secret in signatures.into_iter().chain([JWT_SECRET, redis.password().unwrap()]) {
        assert!(!log.contains(secret), "{secret} is in the log");
    }
}

pub async fn get_metric(node: &Node, series: &str) -> Option<f64> {
    metrics(node).await.iter().find_map(|line| line.strip_prefix(series)?.trim().parse().ok())
}

#[tokio::test]
async fn a_node_with_a_fast_clock_follows_postgres_and_reports_its_skew() {
    let mut shop = Shop::open().await;
    let sale = Sale::of(1).hold_seconds(25).set_up(&shop).await;
    shop.set("DOORBUSTER_METRICS_LISTEN", "127.0.0.1:0");
    shop.set_host_clock_skew(30);
    let skewed = shop.add_node().await;

    let order = shop.shopper("ann").buy(&sale.good, 1).await.accepted();
    sleep_ms(1_000).await;

    assert_eq!(shop.shopper("bob").via(&skewed).buy(&sale.good, 1).await.outcome(), "SOLD_OUT");
    shop.service().via(&skewed).confirm(&order.id()).await.accepted();
    let reported_time = shop.visitor().via(&skewed).execute_query("{ shop { now } }", json!({})).await["now"].instant();
    assert!((shop.now() - reported_time).num_seconds().abs() < 10, "{reported_time}");
    assert_eq!(get_metric(&skewed, "doorbuster_clock_skew_seconds").await.map(f64::round), Some(30.0));
    let reports_skew = |node: &Node| node.log().contains("clock differs from Postgres's");
    assert_eq!([reports_skew(&skewed), reports_skew(shop.node())], [true, false]);
}

#[tokio::test]
async fn a_background_task_that_panics_is_logged_counted_and_restarted() {
    let mut shop = Shop::prepare().await;
    let receiver = Receiver::of(&mut shop).await;
    shop.set("DOORBUSTER_METRICS_LISTEN", "127.0.0.1:0");
    let node = shop.add_node().await;

    // The delivery loop slices this corrupt body inside a character.
    shop.execute_sql(
        r#"INSERT INTO events (lot_id, occurred_at, count, body) VALUES (0, now(), 1, E'test {"a":1}\n{é')"#,
    )
    .await;
    let restarts = r#"doorbuster_task_restarts_total{task="deliver_events"}"#;
    wait_until(true, async || get_metric(&node, restarts).await > Some(0.0)).await;
    shop.execute_sql(r"UPDATE events SET body = E'test {}\n{}'").await;

    wait_until(1, async || receiver.events().len()).await;
    assert!(node.log().contains("a background task panicked"));
}
