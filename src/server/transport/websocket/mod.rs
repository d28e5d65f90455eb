//! GraphQL over WebSocket, in the protocols graphql-transport-ws and the older graphql-ws.
//!
//! async-graphql's implementation serializes every response for every socket, and polls a socket's operations only
//! while its client reads. Here one task reads a socket's messages, and each operation is a task that writes bytes.

mod operation;
mod protocol;
mod session;
mod writer;

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::header::{SEC_WEBSOCKET_PROTOCOL, UPGRADE};
use axum::http::{HeaderMap, HeaderValue, Request, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use hyper::body::Incoming;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

use self::protocol::Protocol;
use self::session::Session;
use self::writer::Writer;
use super::connection::Connection;
use crate::server::Node;
use crate::server::validation::MAX_BODY_BYTES;

/// For the client's close frame. Closing a TCP connection with unread bytes could discard ours.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);
/// The default is 128 KB for each socket, and a sale has thousands.
const READ_BUFFER_BYTES: usize = 2_048;

/// Any other `Upgrade`, such as `h2c`, is ignored, and the request is served over HTTP/1.1.
pub fn is_upgrade_requested(headers: &HeaderMap) -> bool {
    headers.get(UPGRADE).is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

pub fn upgrade_connection(node: Arc<Node>, connection: Arc<Connection>, request: Request<Incoming>) -> Response {
    let Some(protocol) = Protocol::negotiate(request.headers()) else {
        return (StatusCode::BAD_REQUEST, "Sec-WebSocket-Protocol must be graphql-transport-ws or graphql-ws.\n")
            .into_response();
    };
    let mut response = match create_response_with_body(&request, Body::empty) {
        Ok(response) => response,
        Err(error) => return (StatusCode::BAD_REQUEST, format!("{error}\n")).into_response(),
    };
    response.headers_mut().insert(SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(protocol.get_name()));
    let upgrade = hyper::upgrade::on(request);
    node.shared_threads.clone().spawn(async move {
        if let Ok(stream) = upgrade.await {
            serve_connection(node, connection, stream, protocol).await;
        }
    });
    response
}

async fn serve_connection(node: Arc<Node>, connection: Arc<Connection>, stream: Upgraded, protocol: Protocol) {
    connection.enter_websocket_phase();
    let config = WebSocketConfig::default()
        .max_message_size(Some(MAX_BODY_BYTES))
        .max_frame_size(Some(MAX_BODY_BYTES))
        .read_buffer_size(READ_BUFFER_BYTES)
        .write_buffer_size(0);
    let socket = Box::pin(WebSocketStream::from_raw_socket(TokioIo::new(stream), Role::Server, Some(config)));
    let (sink, mut messages) = socket.await.split();
    let writer = Arc::new(Writer::new(sink, node.capacity.socket_bytes));
    let close_reason = Session::new(node, connection, writer.clone(), protocol).run(&mut messages).await;
    let close_handshake = async {
        writer.send_close(close_reason).await;
        while let Some(Ok(_)) = messages.next().await {}
    };
    let _ = Box::pin(timeout(CLOSE_TIMEOUT, close_handshake)).await;
}
