//! Signed deliveries of events.

use std::process::Command;
use std::time::Duration;

use crate::support::*;

async fn open_shop_with_receiver() -> (Shop, Receiver) {
    let mut shop = Shop::prepare().await;
    let receiver = Receiver::of(&mut shop).await;
    shop.add_node().await;
    (shop, receiver)
}

async fn get_status(shop: &Shop) -> Value {
    shop.operator().execute_query("{ webhook { backlog deliveredThrough failures lastError } }", json!({})).await
}

/// Whether the `standardwebhooks` package from npm takes a delivery.
fn verifies_with_npm_package(secret: &str, delivery: &Delivery, body: &str) -> bool {
    let verify = "const [secret, headers, body] = process.argv.slice(1);
        const { Webhook } = require('standardwebhooks');
        try { new Webhook(secret).verify(body, JSON.parse(headers)); console.log('genuine'); } catch { console.log('forged'); }";
    let headers: Value =
        delivery.headers.iter().map(|(name, value)| (name.as_str(), value.to_str().unwrap())).collect();
    let mut node = Command::new("node");
    node.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/playground"));
    let output =
        node.args(["--input-type=commonjs", "-e", verify, secret, &headers.to_string(), body]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout == b"genuine\n"
}

#[tokio::test]
async fn deliveries_verify_with_the_standardwebhooks_package_under_both_secrets_of_a_rotation() {
    let next_secret = "whsec_dGhlIG5leHQgd2ViaG9vayBzZWNyZXQsIGZvciB0ZXN0cw==";
    let mut shop = Shop::prepare().await;
    let receiver = Receiver::of(&mut shop).await;
    shop.set("DOORBUSTER_WEBHOOK_SECRET", &format!("{next_secret},{WEBHOOK_SECRET}"));
    shop.add_node().await;

    shop.service().upsert_products(json!([product_input("茶壶", &["茶壶-红"])])).await.accepted();

    wait_until(shop.feed().await, async || receiver.events()).await;
    let delivery = &receiver.deliveries()[0];
    assert!(verifies_with_npm_package(WEBHOOK_SECRET, delivery, &delivery.body));
    assert!(verifies_with_npm_package(next_secret, delivery, &delivery.body));
    assert!(!verifies_with_npm_package(WEBHOOK_SECRET, delivery, &delivery.body.replace("100.00", "1.00")));
}

#[tokio::test]
async fn two_nodes_deliver_every_event_once_in_order_and_500_at_most_at_a_time() {
    let mut shop = Shop::prepare().await;
    let receiver = Receiver::of(&mut shop).await;
    shop.set("DOORBUSTER_WEBHOOK_MAX_BYTES", "1000000");
    shop.add_nodes::<2>().await;
    let skus: Vec<String> = (0..2_600).map(|number| format!("sku-{number}")).collect();

    shop.service().upsert_products(json!([product_input("many", &skus)])).await.accepted();

    wait_until(5_200, async || get_status(&shop).await["deliveredThrough"].number()).await;
    let deliveries: Vec<_> = receiver.deliveries().iter().map(Delivery::events).collect();
    assert_eq!(deliveries.iter().map(Vec::len).max(), Some(500));
    assert!(deliveries.concat().iter().map(|event| event["sequence"].number()).eq(1..=5_200));
}

#[tokio::test]
async fn a_refused_delivery_is_retried_after_a_backoff_and_operators_see_the_backlog() {
    let (shop, receiver) = open_shop_with_receiver().await;
    receiver.refuse(true);
    let sale = Sale::of(5).set_up(&shop).await;
    shop.await_events("promotion_good.started", 1).await;
    shop.shopper("ann").buy(&sale.good, 1).await.accepted();

    wait_until(true, async || get_status(&shop).await["failures"].number() >= 2).await;

    let (attempts, feed) = (receiver.deliveries(), shop.feed().await);
    assert!(attempts[1].at - attempts[0].at >= Duration::from_millis(400));
    let stuck = get_status(&shop).await;
    assert_eq!(stuck["backlog"], feed.len());
    assert!(stuck["lastError"].text().contains("503"), "{stuck}");
    receiver.refuse(false);
    wait_until(json!({ "backlog": 0, "deliveredThrough": feed.len(), "failures": 0, "lastError": null }), async || {
        get_status(&shop).await
    })
    .await;
    assert_eq!(receiver.events(), feed);
}

#[tokio::test]
async fn retry_after_postpones_the_next_attempt_until_an_operator_replays() {
    let mut shop = Shop::prepare().await;
    let receiver = Receiver::of(&mut shop).await;
    shop.set("DOORBUSTER_WEBHOOK_CONCURRENCY", "8");
    shop.set("DOORBUSTER_WEBHOOK_MAX_BYTES", "1000");
    shop.add_node().await;
    receiver.refuse(true);
    receiver.set_retry_after("1800");
    let started_at = chrono::Utc::now();
    let skus: Vec<String> = (0..100).map(|number| format!("sku-{number}")).collect();

    shop.service().upsert_products(json!([product_input("many", &skus)])).await.accepted();

    wait_until(1, async || get_status(&shop).await["failures"].number()).await;
    let status = shop.operator().execute_query("{ webhook { nextAttemptAt } }", json!({})).await;
    let failed_at = status["nextAttemptAt"].instant() - Duration::from_secs(1_800);
    assert!((started_at..chrono::Utc::now()).contains(&failed_at), "{status}");
    receiver.refuse(false);
    shop.operator()
        .mutate("webhookReplay", &[("afterSequence", "Long", json!(0))], "webhook { backlog }")
        .await
        .accepted();
    wait_until(200, async || get_status(&shop).await["deliveredThrough"].number()).await;
    assert_eq!(receiver.events(), shop.feed().await);
    assert!(receiver.deliveries().iter().all(|delivery| delivery.body.len() <= 1_000));
}

#[tokio::test]
async fn an_operator_replays_from_a_cursor_but_cannot_skip_ahead() {
    let (shop, receiver) = open_shop_with_receiver().await;
    shop.fill_catalogue().await;
    wait_until(10, async || get_status(&shop).await["deliveredThrough"].number()).await;
    let page = shop.service().execute_query("{ events(first: 7) { pageInfo { endCursor } } }", json!({})).await;
    let replay = async |argument| shop.operator().mutate("webhookReplay", &[argument], "webhook { backlog }").await;
    let before = receiver.deliveries().len();

    assert_eq!(replay(("after", "String", page["pageInfo"]["endCursor"].clone())).await.accepted()["backlog"], 3);

    wait_until(before + 1, async || receiver.deliveries().len()).await;
    assert_eq!(receiver.deliveries()[before].events(), shop.feed().await[7..]);
    assert_eq!(replay(("afterSequence", "Long", json!(11))).await.outcome(), "INVALID");
    receiver.refuse(true);
    replay(("afterSequence", "Long", json!(2))).await.accepted();
    assert_eq!(replay(("afterSequence", "Long", json!(9))).await.accepted()["backlog"], 8);
}

#[tokio::test]
async fn a_webhook_without_a_sound_secret_is_refused_at_the_start() {
    let mut shop = Shop::prepare().await;
    Receiver::of(&mut shop).await;

    for secret in ["whsec_c2hvcnQ=", "no prefix"] {
        shop.set("DOORBUSTER_WEBHOOK_SECRET", secret);
        let log = shop.try_add_node().await.err().unwrap();
        assert!(log.contains("DOORBUSTER_WEBHOOK_SECRET") && !log.contains(secret), "{log}");
    }
    shop.unset("DOORBUSTER_WEBHOOK_SECRET");
    assert!(shop.try_add_node().await.err().unwrap().contains("WEBHOOK_SECRET"));
}
