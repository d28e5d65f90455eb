//! Webhook deliveries to an Express server.

use serde::Deserialize;

use crate::support::*;

const ORDER_COUNT: usize = 400;
const EXPRESS_LIMIT_BYTES: usize = 100 * 1024;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReceivedRequest {
    path: String,
    status: u16,
    bytes: usize,
    user_agent: String,
    sequences: Vec<usize>,
}

async fn list_requests(origin: &str, path: &str) -> Vec<ReceivedRequest> {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let response = client.get(format!("{origin}/requests")).send().await.unwrap();
    let mut requests: Vec<ReceivedRequest> = response.json().await.unwrap();
    requests.retain(|request| request.path == path);
    requests
}

/// Waits until `path` has received the first `event_count` events, and asserts their order.
async fn wait_for_events(origin: &str, path: &str, event_count: usize) -> Vec<ReceivedRequest> {
    let has_last_event = |request: &ReceivedRequest| request.sequences.contains(&event_count);
    wait_until(true, async || list_requests(origin, path).await.iter().any(has_last_event)).await;
    let requests = list_requests(origin, path).await;
    let sequences = requests.iter().flat_map(|request| request.sequences.iter().copied());
    assert!(sequences.take(event_count).eq(1..=event_count), "{requests:?}");
    requests
}

/// Restarts the node with the webhook at `url`, and with every event undelivered.
async fn redeliver_events(shop: &mut Shop, url: &str) {
    shop.node().stop().await;
    shop.execute_sql("UPDATE webhook SET delivered_through = 0, leased_by = NULL").await;
    shop.set("DOORBUSTER_WEBHOOK_URL", url);
    shop.restart().await;
}

#[tokio::test]
async fn a_backlog_fits_the_default_body_limit_and_larger_deliveries_are_halved() {
    let mut express = BackgroundProcess::spawn(&mut build_script_command("express-receiver.js", &[WEBHOOK_SECRET]));
    let mut shop = Shop::open().await;
    let sale = Sale::of(1_000).set_up(&shop).await;
    run_concurrently(20, async |client_index| {
        for index in 0..ORDER_COUNT / 20 {
            shop.shopper(&format!("shopper-{client_index}-{index}")).buy(&sale.good, 1).await.accepted();
        }
    })
    .await;
    shop.await_events("order.reserved", ORDER_COUNT).await;
    let (origin, event_count) = (express.wait_for_line("http://").await, shop.feed().await.len());
    shop.set("DOORBUSTER_WEBHOOK_SECRET", WEBHOOK_SECRET);

    redeliver_events(&mut shop, &format!("{origin}/capped")).await;
    let requests = wait_for_events(&origin, "/capped", event_count).await;
    assert!(requests.iter().map(|request| request.bytes).sum::<usize>() > EXPRESS_LIMIT_BYTES);
    assert!(requests[0].bytes > 63_000, "a backlog fills a delivery: {requests:?}");
    for request in requests {
        assert!(request.status == 200 && request.bytes <= 64_000, "{request:?}");
        assert_eq!(request.user_agent, concat!("Doorbuster/", env!("CARGO_PKG_VERSION")));
    }

    shop.set("DOORBUSTER_WEBHOOK_MAX_BYTES", "1000000");
    redeliver_events(&mut shop, &format!("{origin}/halved")).await;
    let requests = wait_for_events(&origin, "/halved", event_count).await;
    assert_eq!([requests[0].status, requests[1].status], [413, 200]);
    assert!(requests[1].bytes <= requests[0].bytes / 2, "{requests:?}");

    redeliver_events(&mut shop, &format!("{origin}/tiny-limit")).await;
    let get_status =
        async || shop.operator().execute_query("{ webhook { deliveredThrough lastError } }", json!({})).await;
    wait_until(true, async || get_status().await["lastError"].is_string()).await;
    let status = get_status().await;
    assert!(status["lastError"].text().contains("413 Payload Too Large to a single event (sequence=1,"), "{status}");
    assert_eq!(status["deliveredThrough"], 0, "an event that is too large is not skipped");
}
