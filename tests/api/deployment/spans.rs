//! Spans, W3C trace context and OTLP export.

use std::sync::Arc;

use axum::body::Bytes;
use axum::http::StatusCode;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::trace::v1::Span;
use parking_lot::Mutex;
use prost::Message;

use crate::support::*;

const TRACE_ID: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const UNSAMPLED_TRACE_ID: &str = "0af7651916cd43dd8448eb211c80319c";
const PARENT_SPAN_ID: &str = "00f067aa0ba902b7";

#[derive(Clone, Default)]
struct Collector(Arc<Mutex<Vec<ExportTraceServiceRequest>>>);

impl Collector {
    /// Returns the collector and its URL.
    async fn start() -> (Self, String) {
        let collector = Self::default();
        let requests = collector.0.clone();
        let receive = async move |body: Bytes| {
            requests.lock().push(ExportTraceServiceRequest::decode(body).unwrap());
            StatusCode::OK
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let routes = axum::Router::new().route("/v1/traces", axum::routing::post(receive));
        tokio::spawn(axum::serve(listener, routes).into_future());
        (collector, url)
    }

    fn find_span(&self, predicate: impl Fn(&Span) -> bool) -> Option<Span> {
        let requests = self.0.lock();
        let resources = requests.iter().flat_map(|request| &request.resource_spans);
        let mut spans = resources.flat_map(|resource| &resource.scope_spans).flat_map(|scope| &scope.spans);
        spans.find(|span| predicate(span)).cloned()
    }

    async fn wait_for_child(&self, parent_span_id: &[u8], name: &str) -> Span {
        let is_child = |span: &Span| span.parent_span_id == parent_span_id && span.name == name;
        wait_until((name, true), async || (name, self.find_span(is_child).is_some())).await;
        self.find_span(is_child).unwrap()
    }
}

async fn place_order(shop: &Shop, good: &str, shopper: &str, traceparent: &str) {
    let mutation = "mutation($good: ID!) {
        orderPlace(input: { promotionGoodId: $good, idempotencyKey: \"private-key\" }) { order { id } userErrors { code } }
    }";
    let request = shop.shopper(shopper).post(mutation, json!({ "good": good })).header("traceparent", traceparent);
    assert!(Reply::to(request).await.field()["order"]["id"].is_string());
}

#[tokio::test]
async fn an_order_continues_the_callers_trace_and_a_delivery_propagates_its_own() {
    let (collector, url) = Collector::start().await;
    let mut shop = Shop::prepare().await;
    let receiver = Receiver::of(&mut shop).await;
    shop.set("DOORBUSTER_OTLP_ENDPOINT", &url);
    shop.set("OTEL_BSP_SCHEDULE_DELAY", "50");
    shop.add_node().await;
    let sale = Sale::of(5).set_up(&shop).await;

    place_order(&shop, &sale.good, "ann", &format!("00-{UNSAMPLED_TRACE_ID}-{PARENT_SPAN_ID}-00")).await;
    place_order(&shop, &sale.good, "bob", "malformed").await;
    place_order(&shop, &sale.good, "private-shopper", &format!("00-{TRACE_ID}-{PARENT_SPAN_ID}-01")).await;

    let request = collector.wait_for_child(&hex::decode(PARENT_SPAN_ID).unwrap(), "POST /graphql").await;
    let execution = collector.wait_for_child(&request.span_id, "graphql.execute").await;
    let batch_wait = collector.wait_for_child(&execution.span_id, "batch.wait").await;
    assert_eq!(hex::encode(batch_wait.trace_id), TRACE_ID);
    assert!(format!("{request:?}").contains("IntValue(200)"), "{request:?}");
    assert!(format!("{execution:?}").contains("orderPlace"), "{execution:?}");
    collector.wait_for_child(&[], "batch.run").await;
    assert!(collector.find_span(|span| span.name == "postgres.transaction").is_some());
    assert_eq!(collector.find_span(|span| hex::encode(&span.trace_id) == UNSAMPLED_TRACE_ID), None);
    let exported = format!("{:?}", collector.0.lock());
    assert!(exported.contains("\"doorbuster\"") && !exported.contains("private-") && !exported.contains("eyJ"));

    let span = collector.wait_for_child(&[], "webhook.deliver").await;
    let traceparent = format!("00-{}-{}-01", hex::encode(span.trace_id), hex::encode(span.span_id));
    wait_until(true, async || {
        receiver.deliveries().iter().any(|delivery| delivery.headers["traceparent"] == traceparent)
    })
    .await;
}

#[tokio::test]
async fn export_needs_its_setting_and_a_failing_collector_stops_no_order() {
    let (collector, url) = Collector::start().await;
    let mut shop = Shop::prepare().await;
    let receiver = Receiver::of(&mut shop).await;
    let traceparent = format!("00-{TRACE_ID}-{PARENT_SPAN_ID}-01");
    shop.set("OTEL_EXPORTER_OTLP_ENDPOINT", &url);
    shop.set("OTEL_BSP_SCHEDULE_DELAY", "50");
    shop.set("RUST_LOG", "doorbuster=debug");
    let node = shop.add_node().await;
    let sale = Sale::of(5).set_up(&shop).await;

    place_order(&shop, &sale.good, "ann", &traceparent).await;
    wait_until(false, async || receiver.deliveries().is_empty()).await;
    node.stop().await;
    assert!(node.log().contains(TRACE_ID), "the debug log has the caller's trace id");
    assert!(collector.0.lock().is_empty());
    assert!(!receiver.deliveries()[0].headers.contains_key("traceparent"));

    shop.set("DOORBUSTER_OTLP_ENDPOINT", "collector:4318");
    assert!(shop.try_add_node().await.err().unwrap().contains("DOORBUSTER_OTLP_ENDPOINT must be"));
    shop.set("DOORBUSTER_OTLP_ENDPOINT", &format!("{url}/wrong-path"));
    shop.restart().await;
    place_order(&shop, &sale.good, "bob", &traceparent).await;
    wait_until(true, async || node.log().contains("cannot export spans")).await;
    assert!(node.stop().await.success());
}
