//! Runs one operation of a socket and writes its responses.

use std::convert::Infallible;
use std::sync::Arc;

use async_graphql::parser::types::OperationType;
use async_graphql::{Response, ServerError};
use bytes::{Buf, Bytes};
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use tokio::sync::{Notify, OwnedRwLockReadGuard, oneshot};

use super::protocol::{self, CloseReason, Protocol};
use super::writer::Writer;
use crate::platform::caller::Caller;
use crate::server::Node;
use crate::server::admission::OperationPermit;
use crate::server::encoding::json;
use crate::server::errors::server_error;
use crate::server::execution::SubscriptionEvent;
use crate::server::transport::parameters::Parameters;

/// Completes when the session drops its sender. The session counts an operation as running until this is dropped.
pub type Cancellation = oneshot::Receiver<Infallible>;

pub struct Operation {
    pub id: String,
    pub protocol: Protocol,
    pub result_prefix: String,
    pub writer: Arc<Writer>,
    /// Makes the session close the socket. Clients retry after a close, but never after an `error` message.
    pub reconnect_request: Arc<Notify>,
}

enum Output {
    Response(Bytes),
    Events(BoxStream<'static, SubscriptionEvent>, OperationPermit),
    Rejected(Vec<ServerError>),
    SubscriptionUnavailable,
}

impl Operation {
    /// `drain_guard` delays closing the socket until a query or mutation has been answered.
    pub async fn run(
        self,
        node: Arc<Node>,
        caller: Option<Arc<Caller>>,
        parameters: Box<Parameters<'static>>,
        drain_guard: OwnedRwLockReadGuard<()>,
        mut cancellation: Cancellation,
    ) -> Result<(), CloseReason> {
        let output = tokio::select! {
            output = Box::pin(start_operation(&node, caller, parameters)) => output,
            _ = &mut cancellation => return Ok(()),
        };
        match output {
            Output::Response(response) => {
                drop(cancellation);
                self.send_result(&response).await?;
                self.send_complete().await
            }
            Output::Events(events, _permit) => {
                drop(drain_guard);
                self.send_events(events, cancellation).await
            }
            Output::Rejected(errors) => {
                drop(cancellation);
                Box::pin(self.send_rejection(errors)).await
            }
            Output::SubscriptionUnavailable => self.request_reconnect(),
        }
    }

    async fn send_events(
        &self,
        mut events: BoxStream<'static, SubscriptionEvent>,
        mut cancellation: Cancellation,
    ) -> Result<(), CloseReason> {
        loop {
            let event = tokio::select! {
                biased;
                _ = &mut cancellation => return Ok(()),
                event = events.next() => event,
            };
            match event {
                Some(SubscriptionEvent::Response(response)) => self.send_result(&response).await?,
                Some(SubscriptionEvent::Unavailable(_)) => return self.request_reconnect(),
                Some(SubscriptionEvent::Rejected(errors)) => {
                    drop(cancellation);
                    return Box::pin(self.send_rejection(errors)).await;
                }
                None => {
                    drop(cancellation);
                    return self.send_complete().await;
                }
            }
        }
    }

    fn request_reconnect(&self) -> Result<(), CloseReason> {
        self.reconnect_request.notify_one();
        Ok(())
    }

    /// Ends an operation that has failed before its first result.
    pub async fn send_rejection(&self, errors: Vec<ServerError>) -> Result<(), CloseReason> {
        match self.protocol {
            Protocol::Current => self.writer.send_text(protocol::format_error(&self.id, &errors).as_bytes()).await,
            // The legacy `error` message holds only one error, and does not end the operation in Flutter's client.
            Protocol::Legacy => {
                self.send_result(&json(&Response::from_errors(errors))).await?;
                self.send_complete().await
            }
        }
    }

    async fn send_result(&self, response: &[u8]) -> Result<(), CloseReason> {
        let message = Buf::chain(self.result_prefix.as_bytes(), response).chain(protocol::RESULT_SUFFIX.as_bytes());
        self.writer.send_text(message).await
    }

    async fn send_complete(&self) -> Result<(), CloseReason> {
        self.writer.send_text(protocol::format_complete(&self.id).as_bytes()).await
    }
}

async fn start_operation(node: &Node, caller: Option<Arc<Caller>>, parameters: Box<Parameters<'static>>) -> Output {
    let validated = match parameters.validate_request(&node.validator, caller.as_deref()).await {
        Ok(validated) => validated,
        Err(error) => return Output::Rejected(error.into_errors()),
    };
    let admission = node.capacity.admit_operation(&validated, caller.as_deref()).await;
    match (admission, validated.kind) {
        (Ok(permit), OperationType::Subscription) => Output::Events(node.executor.subscribe(validated, caller), permit),
        (Ok(_permit), _) => Output::Response(json(&node.executor.execute(validated, caller).await)),
        (Err(_), OperationType::Subscription) => Output::SubscriptionUnavailable,
        (Err(error), _) => Output::Rejected(vec![server_error(error)]),
    }
}
