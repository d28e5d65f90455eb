//! GraphQL over HTTP: POST for any operation, GET for queries and subscriptions.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_graphql::parser::types::OperationType;
use axum::http::header::{ACCEPT_ENCODING, AUTHORIZATION, CONNECTION};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, Request, StatusCode};
use axum::response::Response;
use bytes::Bytes;
use hyper::body::Incoming;

use super::connection::Connection;
use super::http_stream::SubscriptionRequest;
use super::parameters::Parameters;
use super::{body, http_stream};
use crate::platform::request_id;
use crate::server::Node;
use crate::server::authentication::Verified;
use crate::server::encoding::{self, Reply, bad_request, private};
use crate::server::response_cache::Lookup;

pub async fn serve_request(node: &Arc<Node>, connection: &Arc<Connection>, request: Request<Incoming>) -> Response {
    let started_at = Instant::now();
    let (mut head, body) = request.into_parts();
    let needs_event_stream = http_stream::accepts_only_event_stream(&head.headers);
    if needs_event_stream {
        head.headers.remove(ACCEPT_ENCODING);
    }
    let mut memory = node.capacity.http_bytes.empty_permit();
    let raw = match head.method {
        Method::POST => body::read_body(&head.headers, body, &mut memory).await,
        // The `?` distinguishes these cache keys from those of bodies.
        Method::GET | Method::HEAD => Ok(Bytes::from(["?", head.uri.query().unwrap_or_default()].concat())),
        _ => Err(bad_request(StatusCode::METHOD_NOT_ALLOWED, "Send the request with POST, or a query with GET.")),
    };
    let is_body_unread = raw.is_err();
    let reply = match raw {
        Ok(raw) => handle_request(node, connection, &head, &raw).await.unwrap_or_else(|rejection| rejection),
        Err(rejection) => rejection,
    };
    if let Some(latency) = &node.latency {
        latency.observe(matches!(reply, Reply::Public(_)), started_at.elapsed());
    }
    let mut response = if needs_event_stream {
        http_stream::respond_with_event_stream(node, &head, reply)
    } else {
        encoding::respond(node, &head.method, &head.headers, reply)
    };
    if is_body_unread {
        // The rest of the body precedes any next request, so the client must not reuse the connection.
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    tracing::debug!(
        request_id = %request_id::current(),
        status = response.status().as_u16(),
        seconds = started_at.elapsed().as_secs_f64(),
        "answered"
    );
    response
}

/// `raw` is the body, or the query string after a `?`.
async fn handle_request(
    node: &Arc<Node>,
    connection: &Arc<Connection>,
    head: &Parts,
    raw: &[u8],
) -> Result<Reply, Reply> {
    let mut identity = node.verifier.verify(head.headers.get(AUTHORIZATION).map(HeaderValue::as_bytes)).await?;
    let caller = identity.as_mut().and_then(|verified| verified.caller.take());
    let arrival = node.app.platform.invalidator.get_version();
    let lookup = Lookup {
        node,
        request_bytes: raw,
        arrival,
        accepts_gzip: encoding::accepts_gzip(&head.headers),
        caller: &caller,
    };
    // This precedes the check for a trusted document. Only requests of shoppers and anonymous callers are indexed by
    // their bytes, so an indexed request has passed that check.
    let is_cache_usable = match lookup.respond_by_request_bytes().await {
        Some(Ok(reply)) => return Ok(reply),
        Some(Err(_)) => false,
        None => true,
    };

    let parameters = match raw {
        [b'?', query_string @ ..] => Parameters::parse_query_string(query_string),
        body => serde_json::from_slice(body).map_err(|error| error.to_string()),
    };
    let parameters = parameters
        .map_err(|cause| bad_request(StatusCode::BAD_REQUEST, format!("The request is malformed: {cause:.200}.")))?;
    let validated = parameters.validate_request(&node.validator, caller.as_deref()).await?;
    match validated.kind {
        OperationType::Query if is_cache_usable => Box::pin(lookup.respond_by_operation(validated)).await,
        OperationType::Mutation if head.method != Method::POST => {
            Err(bad_request(StatusCode::METHOD_NOT_ALLOWED, "Send mutations with POST."))
        }
        OperationType::Query | OperationType::Mutation => {
            let _permit = node.capacity.admit_operation(&validated, caller.as_deref()).await?;
            Ok(private(&node.executor.execute(validated, caller).await))
        }
        OperationType::Subscription => {
            let token_lifetime = identity.as_ref().map_or(Duration::MAX, Verified::get_remaining_lifetime);
            let request = SubscriptionRequest { validated, caller, token_lifetime, byte_count: raw.len() };
            Box::pin(http_stream::start_subscription(node, connection, &head.headers, request)).await
        }
    }
}
