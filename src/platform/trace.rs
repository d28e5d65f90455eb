//! Tracing spans, and W3C trace context. A disabled span costs one comparison, and allocates nothing.
//!
//! No span records a URL, a header, a document or a variable, since each can hold a credential or personal data.

use std::collections::HashMap;

use async_graphql::Positioned;
use async_graphql::parser::types::{Field, OperationType};
use axum::http::{HeaderMap, Method, StatusCode};
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::TraceContextExt;
use opentelemetry::{Context, TraceId};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tracing::field::{Empty, display};
use tracing::{Span, debug_span};
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::request_id;

/// The log filter's directive that enables the spans. They are all in this module.
pub const FILTER_DIRECTIVE: &str = concat!(module_path!(), "=debug");
const MAX_ROOT_FIELDS: usize = 10;

/// Continues the trace that `headers` name, or starts one if they have no valid `traceparent`.
pub fn create_request_span(method: &Method, route: &str, headers: &HeaderMap) -> Span {
    let span = debug_span!(
        parent: None,
        "http.request",
        otel.name = format!("{:.16} {route}", method.as_str()),
        otel.kind = "server",
        otel.status_code = Empty,
        http.request.method = format!("{:.16}", method.as_str()),
        http.route = route,
        http.response.status_code = Empty,
        request_id = %request_id::current(),
        trace_id = Empty,
    );
    if !span.is_disabled() {
        continue_trace(&span, headers);
    }
    span
}

#[cold]
fn continue_trace(span: &Span, headers: &HeaderMap) {
    let propagator = TraceContextPropagator::new();
    let fields: HashMap<String, String> =
        propagator.fields().filter_map(|name| Some((name.into(), headers.get(name)?.to_str().ok()?.into()))).collect();
    let parent = propagator.extract_with_context(&Context::new(), &fields);
    // Without an exporter the span has no context of its own, and log lines get the caller's trace id.
    let context = if span.set_parent(parent.clone()).is_ok() { span.context() } else { parent };
    let trace_id = context.span().span_context().trace_id();
    if trace_id != TraceId::INVALID {
        span.record("trace_id", display(trace_id));
    }
}

pub fn record_server_status(span: &Span, status: StatusCode) {
    record_status(span, Some(status), status.is_server_error());
}

/// `status` is `None` if there was no response.
pub fn record_client_status(span: &Span, status: Option<StatusCode>) {
    record_status(span, status, !status.is_some_and(|status| status.is_success()));
}

fn record_status(span: &Span, status: Option<StatusCode>, is_error: bool) {
    if span.is_disabled() {
        return;
    }
    span.record("http.response.status_code", status.map(|status| i64::from(status.as_u16())));
    if is_error {
        span.record("otel.status_code", "ERROR");
    }
}

pub fn create_execution_span<'a>(
    kind: OperationType,
    root_fields: impl Iterator<Item = &'a Positioned<Field>>,
) -> Span {
    debug_span!(
        "graphql.execute",
        graphql.operation.type = %kind,
        root_fields = Vec::from_iter(root_fields.take(MAX_ROOT_FIELDS).map(|field| field.node.name.node.as_str())).join(","),
    )
}

/// From a request's submission to its batch's commit.
pub fn create_batch_wait_span(work: &'static str, key: i64) -> Span {
    debug_span!("batch.wait", work, key)
}

/// A batch serves many requests, so it is a trace of its own.
pub fn create_batch_span(work: &'static str, request_count: usize) -> Span {
    debug_span!(parent: None, "batch.run", work, request_count = request_count as i64)
}

pub fn create_transaction_span() -> Span {
    debug_span!("postgres.transaction", otel.kind = "client", db.system.name = "postgresql")
}

pub fn create_webhook_span(event_count: i64, body_bytes: usize) -> Span {
    debug_span!(
        "webhook.deliver",
        otel.kind = "client",
        otel.status_code = Empty,
        http.request.body.size = body_bytes as i64,
        http.response.status_code = Empty,
        event_count,
    )
}

/// Returns the headers that make `span` the parent of the peer's span. There are none unless spans are exported.
pub fn create_context_headers(span: &Span) -> HeaderMap {
    let mut fields = HashMap::<String, String>::new();
    if !span.is_disabled() {
        TraceContextPropagator::new().inject_context(&span.context(), &mut fields);
    }
    fields.retain(|_, value| !value.is_empty());
    HeaderMap::try_from(&fields).unwrap_or_default()
}
