//! Subscriptions over HTTP: graphql-sse and Apollo's multipart protocol.

use chrono::Utc;
use reqwest::Method;

use crate::operating::get_metric;
use crate::support::*;

const MY_ORDERS: &str = "subscription { myOrders { id status } }";
const CURRENCY_QUERY: &str = "{ shop { currency } }";

async fn subscribe_to_stock(client: &Client, query: &str, sale: &Sale, accept: &str) -> HttpStream {
    HttpStream::open(client.post(query, json!({ "range": sale.range })), accept).await
}

async fn read_remaining(stream: &mut HttpStream) -> i64 {
    stream.read_response().await["data"]["slotStock"]["goods"][0]["remaining"].number()
}

#[tokio::test]
async fn streams_share_the_serialized_events_and_the_budget_of_sockets() {
    let shop = Shop::open_with(&[("DOORBUSTER_METRICS_LISTEN", "127.0.0.1:0")]).await;
    let sale = Sale::of(20).limit(20).set_up(&shop).await;
    let visitor = shop.visitor();
    // A browser's EventSource can only send GET.
    let parameters = [("query", SLOT_STOCK.to_owned()), ("variables", json!({ "range": sale.range }).to_string())];
    let path = format!("/graphql?{}", serde_urlencoded::to_string(parameters).unwrap());
    let mut events = HttpStream::open(visitor.request(Method::GET, &path), EVENT_STREAM).await;
    let mut parts = subscribe_to_stock(&visitor, SLOT_STOCK, &sale, MULTIPART).await;
    let mut socket = visitor.watch_stock(&sale.range).await;
    socket.next().await;
    for (stream, expected_type) in [(&mut events, EVENT_STREAM), (&mut parts, r#"multipart/mixed;boundary="graphql""#)]
    {
        let headers = stream.response.headers();
        assert!(headers["content-type"].to_str().unwrap().starts_with(expected_type), "{headers:?}");
        assert_eq!(headers["cache-control"], "private, no-store, no-transform");
        assert_eq!(read_remaining(stream).await, 20);
    }
    let count_subscriptions =
        async || get_metric(shop.node(), r#"doorbuster_budget_used{budget="subscriptions"}"#).await;
    assert_eq!(count_subscriptions().await, Some(3.0));

    // `at` has microseconds, so separate serializations differ. A new subscriber's first changes may be its own.
    wait_until(true, async || {
        shop.shopper("ann").buy(&sale.good, 1).await.accepted();
        let expected = json!({ "data": { "slotStock": socket.next().await } });
        let actual = [events.read_response().await, parts.read_response().await];
        actual.iter().all(|response| *response == expected)
    })
    .await;

    // An idle stream gets a heartbeat every 10 s.
    assert_eq!(events.read_block().await.unwrap(), ":");
    assert_eq!(parts.read_block().await.unwrap(), "\r\nContent-Type: application/json\r\n\r\n{}");
    drop((events, parts));
    wait_until(Some(1.0), count_subscriptions).await;
}

#[tokio::test]
async fn single_results_and_rejections_complete_the_stream() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).products(30).set_up(&shop).await;
    let (visitor, ann) = (shop.visitor(), shop.shopper("ann"));
    let (mutation, variables) = order_place(order_input(&sale.good, 1, "key"));
    // Large enough for gzip, and with a slot, so that the response cache would splice a compressed body.
    let board = "{ shop { now } board { ranges { promotionGoods(first: 30) { nodes {
        id name price originalPrice quantity remaining reserved sold limitPerShopper status sku { id } } } } } }";

    for (request, accept, expected_code) in [
        (visitor.post(CURRENCY_QUERY, json!({})), EVENT_STREAM, Value::Null),
        (visitor.post(board, json!({})).header("accept-encoding", "gzip"), EVENT_STREAM, Value::Null),
        (ann.post(&mutation, variables), EVENT_STREAM, Value::Null),
        (visitor.post("subscription { unknown }", json!({})), EVENT_STREAM, json!("BAD_REQUEST")),
        (visitor.post(MY_ORDERS, json!({})), EVENT_STREAM, json!("UNAUTHENTICATED")),
        (shop.operator().post(MY_ORDERS, json!({})), MULTIPART, json!("FORBIDDEN")),
    ] {
        let mut stream = HttpStream::open(request, accept).await;
        assert_eq!(stream.response.status(), 200);
        assert!(stream.response.headers()["content-type"].as_bytes().starts_with(&accept.as_bytes()[..15]));
        let response = stream.read_response().await;
        assert_eq!(response["errors"][0]["extensions"]["code"], expected_code, "{response}");
        assert_eq!(response["data"].is_object(), expected_code.is_null(), "{response}");
        stream.assert_completed().await;
    }
    assert_eq!(visitor.stock(&sale.good).await, [4, 1, 0]);

    // urql accepts every format on every request, and expects JSON for a query.
    let send = |client: &Client, query, accept| Reply::to(client.post(query, json!({})).header("accept", accept));
    let every_format = "application/graphql-response+json, application/json, text/event-stream, multipart/mixed";
    assert_eq!(send(&visitor, CURRENCY_QUERY, every_format).await.field()["currency"], "CNY");
    assert_eq!(send(&shop.bearer_of("garbage".into()), MY_ORDERS, EVENT_STREAM).await.status, 401);
    for accept in ["application/json", "multipart/mixed;deferSpec=20220824", "text/event-stream;q=0"] {
        assert!(send(&ann, MY_ORDERS, accept).await.message().contains("Accept: text/event-stream"), "{accept}");
    }
}

#[tokio::test]
async fn token_expiry_and_shutdown_interrupt_a_stream_without_completing_it() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).set_up(&shop).await;
    let ann = shop.shopper("ann");
    let order = ann.buy(&sale.good, 1).await.accepted();
    let mut open_streams = Vec::new();

    for accept in [EVENT_STREAM, MULTIPART] {
        let mut stream = HttpStream::open(ann.post(MY_ORDERS, json!({})), accept).await;
        assert_eq!(stream.read_response().await["data"]["myOrders"]["id"], order["id"]);
        open_streams.push(stream);

        // On a slow machine the token can expire before the request arrives.
        let expiring_stream = loop {
            let bob = shop.bearer_of(token(json!({ "sub": "bob", "exp": Utc::now().timestamp() + 2 })));
            let stream = HttpStream::open(bob.post(MY_ORDERS, json!({})), accept).await;
            if stream.response.status() != 401 {
                break stream;
            }
        };
        assert_eq!(expiring_stream.read_interruption_code().await, "UNAUTHENTICATED");
    }

    assert!(shop.node().stop().await.success());
    for stream in open_streams {
        assert_eq!(stream.read_interruption_code().await, "UNAVAILABLE");
    }
}

#[tokio::test]
async fn a_slow_reader_skips_values_and_delays_no_other_subscriber() {
    const PURCHASE_COUNT: i64 = 8;
    let shop = Shop::open_with(&[("DOORBUSTER_METRICS_LISTEN", "127.0.0.1:0")]).await;
    let sale = Sale::of(PURCHASE_COUNT).limit(PURCHASE_COUNT).products(4).skus_per_product(100).set_up(&shop).await;
    let get_unsent_bytes = async || get_metric(shop.node(), r#"doorbuster_budget_used{budget="socket_bytes"}"#).await;
    // Long aliases make the first event 10 MB, which is more than the kernel's buffers hold.
    let aliases: String = (0..190).map(|index| format!("{index:x>120}: id ")).collect();
    let padded_query = SLOT_STOCK.replace("remaining", &format!("remaining {aliases}"));
    let mut slow_stream = subscribe_to_stock(&shop.visitor(), &padded_query, &sale, EVENT_STREAM).await;
    wait_until(true, async || get_unsent_bytes().await > Some(9e6)).await;
    let mut fast_stream = subscribe_to_stock(&shop.visitor(), SLOT_STOCK, &sale, EVENT_STREAM).await;

    for remaining in (0..PURCHASE_COUNT).rev() {
        shop.shopper("ann").buy(&sale.good, 1).await.accepted();
        wait_until(remaining, async || read_remaining(&mut fast_stream).await).await;
    }

    let mut values = Vec::new();
    while values.last() != Some(&0) {
        values.push(read_remaining(&mut slow_stream).await);
    }
    assert!(values.len() <= 4, "values were queued for the slow reader: {values:?}");
    drop(slow_stream);
    wait_until(Some(0.0), get_unsent_bytes).await;
}
