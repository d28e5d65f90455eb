//! Subscriptions over HTTP: one streamed response for each subscription. They use the budgets, the threads and the
//! serialized events of WebSocket subscriptions.

mod format;

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use async_graphql::ServerError;
use axum::body::Body;
use axum::http::header::{CACHE_CONTROL, CONNECTION, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, HeaderValue};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::stream::{BoxStream, FuturesUnordered};
use futures_util::{Stream, StreamExt};
use tokio::time::{Instant, sleep};

use self::format::StreamFormat;
pub use self::format::accepts_only_event_stream;
use super::connection::Connection;
use crate::platform::caller::Caller;
use crate::platform::error::{Error, Result};
use crate::server::Node;
use crate::server::admission::{OperationPermit, Permit, SMALL_BYTES};
use crate::server::encoding::{self, Reply};
use crate::server::errors::server_error;
use crate::server::execution::SubscriptionEvent;
use crate::server::validation::ValidatedRequest;

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(10);
/// graphql-sse does not retry if the end of a stream arrives together with the headers or an event.
const INTERRUPTION_DELAY: Duration = Duration::from_millis(250);
/// Suspends the connection once, so that it moves to the shared threads before its first event is resolved.
const MIGRATION_DELAY: Duration = Duration::from_millis(1);
/// Makes nginx forward each event at once.
const ACCEL_BUFFERING: HeaderName = HeaderName::from_static("x-accel-buffering");

pub struct SubscriptionRequest {
    pub validated: ValidatedRequest,
    pub caller: Option<Arc<Caller>>,
    pub token_lifetime: Duration,
    /// The size of the request, whose variables stay in memory.
    pub byte_count: usize,
}

struct Subscriber {
    node: Arc<Node>,
    connection: Arc<Connection>,
    format: StreamFormat,
    token_lifetime: Duration,
    _permits: (OperationPermit, Permit),
}

pub async fn start_subscription(
    node: &Arc<Node>,
    connection: &Arc<Connection>,
    headers: &HeaderMap,
    request: SubscriptionRequest,
) -> Result<Reply, Reply> {
    let format = StreamFormat::negotiate(headers).ok_or_else(|| {
        let message = "A subscription needs a WebSocket, `Accept: text/event-stream` or \
                       `Accept: multipart/mixed;subscriptionSpec=1.0`.";
        Reply::Invalid(vec![server_error(Error::BadRequest(message.into()))])
    })?;
    let SubscriptionRequest { validated, caller, token_lifetime, byte_count } = request;
    let permits = (
        node.capacity.admit_operation(&validated, caller.as_deref()).await?,
        node.capacity.socket_bytes.try_acquire(byte_count.saturating_sub(SMALL_BYTES))?,
    );
    connection.enter_stream_phase();
    let subscriber =
        Subscriber { node: node.clone(), connection: connection.clone(), format, token_lifetime, _permits: permits };
    let chunks = subscriber.encode_events(node.executor.subscribe(validated, caller));
    let headers = [
        (CONTENT_TYPE, format.get_content_type()),
        (CACHE_CONTROL, "private, no-store, no-transform"),
        (ACCEL_BUFFERING, "no"),
        // The connection has moved to the shared threads, which must not serve its later requests.
        (CONNECTION, "close"),
    ];
    Ok(Reply::Stream(Box::new((headers, Body::from_stream(chunks.map(Ok::<_, Infallible>))).into_response())))
}

/// Sends a single result, or a document's validation errors, as an event stream. `head` has no `Accept-Encoding`.
pub fn respond_with_event_stream(node: &Node, head: &Parts, reply: Reply) -> Response {
    let json = match reply {
        Reply::Public(response) => response.get_body(),
        Reply::Private(body) | Reply::RetryLater(body) => body,
        Reply::Invalid(errors) => encoding::errors(errors),
        other => return encoding::respond(node, &head.method, &head.headers, other),
    };
    let format = StreamFormat::EventStream;
    let reply = Reply::Private(format.encode_last_response(&json));
    let mut response = encoding::respond(node, &head.method, &head.headers, reply);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(format.get_content_type()));
    response
}

impl Subscriber {
    /// hyper stops polling the result while its write buffer is full, so a slow reader skips values.
    fn encode_events(self, mut events: BoxStream<'static, SubscriptionEvent>) -> impl Stream<Item = Bytes> {
        async_stream::stream! {
            let subscriber = self;
            let format = subscriber.format;
            yield format.encode_start();
            sleep(MIGRATION_DELAY).await;
            // The set polls its future only when that has been woken, and not for each event.
            let mut interruption = FuturesUnordered::from_iter([subscriber.wait_for_interruption()]);
            let mut heartbeat = pin!(sleep(HEARTBEAT_INTERVAL));
            let outcome: Result<Bytes, Vec<ServerError>> = loop {
                let chunk = tokio::select! {
                    biased;
                    Some(error) = interruption.next() => break Err(vec![server_error(error)]),
                    event = events.next() => match event {
                        Some(SubscriptionEvent::Response(response)) => Some(format.encode_response(&response)),
                        Some(SubscriptionEvent::Unavailable(errors)) => break Err(errors),
                        Some(SubscriptionEvent::Rejected(errors)) => {
                            break Ok(format.encode_last_response(&encoding::errors(errors)));
                        }
                        None => break Ok(format.encode_completion()),
                    },
                    // A heartbeat that filled the buffer would suspend `events` while it may hold a lock of the encoder.
                    () = &mut heartbeat => (!subscriber.connection.is_stalled()).then(|| format.encode_heartbeat()),
                };
                match chunk.map(|chunk| subscriber.charge_unsent_bytes(chunk)) {
                    Some(Ok(chunk)) => yield chunk,
                    Some(Err(error)) => break Err(vec![server_error(error)]),
                    None => {}
                }
                heartbeat.as_mut().reset(Instant::now() + HEARTBEAT_INTERVAL);
            };
            drop(events);
            yield match outcome {
                Ok(last_chunk) => last_chunk,
                Err(errors) => {
                    heartbeat.as_mut().reset(Instant::now() + INTERRUPTION_DELAY);
                    heartbeat.await;
                    format.encode_interruption(&errors)
                }
            };
        }
    }

    async fn wait_for_interruption(&self) -> Error {
        match self.node.stopping.run_until_cancelled(sleep(self.token_lifetime)).await {
            Some(()) => Error::Unauthenticated("The token has expired. Subscribe again with a new one.".into()),
            None => Error::unavailable("the node is stopping"),
        }
    }

    /// Counts a chunk that the kernel may not accept at once against `socket_bytes`, until it has been written.
    fn charge_unsent_bytes(&self, chunk: Bytes) -> Result<Bytes> {
        if chunk.len() > SMALL_BYTES || self.connection.is_stalled() {
            let permit = self.node.capacity.socket_bytes.try_acquire(chunk.len())?;
            return Ok(encoding::attach_permit(chunk, permit));
        }
        Ok(chunk)
    }
}
