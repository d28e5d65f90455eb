//! Reads a socket's messages: authenticates the client, starts and cancels operations, and decides when to close.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::SplitStream;
use parking_lot::Mutex;
use tokio::sync::{Notify, RwLock, Semaphore, SetOnce, oneshot};
use tokio::time::{Instant, sleep, timeout};
use tokio_tungstenite::tungstenite::Message;

use super::operation::{Cancellation, Operation};
use super::protocol::{self, ClientMessage, CloseReason, Protocol};
use super::writer::{Socket, Writer};
use crate::platform::error::Error;
use crate::server::admission::{Permit, SMALL_BYTES};
use crate::server::authentication::Verified;
use crate::server::errors::server_error;
use crate::server::transport::connection::{Connection, SUBSCRIBER_TIMEOUT};
use crate::server::transport::parameters::Parameters;
use crate::server::{Node, validation};

const INIT_TIMEOUT: Duration = Duration::from_secs(10);
const PING_INTERVAL: Duration = Duration::from_secs(20);
/// Clients of the legacy subprotocol disconnect after 30 s without a keep-alive message.
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(10);
const CONTROL_FRAME_HEADER_BYTES: usize = 6;
const MAX_OPERATIONS: usize = 100;
/// Finished and cancelled operations keep their tasks while they wait to write. At this many, reading pauses.
const MAX_TASKS: usize = 2 * MAX_OPERATIONS;

pub struct Session {
    node: Arc<Node>,
    connection: Arc<Connection>,
    writer: Arc<Writer>,
    protocol: Protocol,
    /// Set by `connection_init`; `None` without a token.
    identity: SetOnce<Option<Verified>>,
    /// By operation id. Dropping a sender cancels its operation.
    operations: Mutex<HashMap<String, oneshot::Sender<Infallible>>>,
    task_permits: Arc<Semaphore>,
    /// Unanswered queries and mutations hold it shared; an orderly close takes it exclusively.
    drain_lock: Arc<RwLock<()>>,
    reconnect_request: Arc<Notify>,
    last_read_at: Mutex<Instant>,
}

impl Session {
    pub fn new(node: Arc<Node>, connection: Arc<Connection>, writer: Arc<Writer>, protocol: Protocol) -> Self {
        Self {
            node,
            connection,
            writer,
            protocol,
            identity: SetOnce::new(),
            operations: Mutex::default(),
            task_permits: Arc::new(Semaphore::new(MAX_TASKS)),
            drain_lock: Arc::default(),
            reconnect_request: Arc::default(),
            last_read_at: Mutex::new(Instant::now()),
        }
    }

    /// Returns when the socket must be closed, and cancels its operations.
    pub async fn run(self, messages: &mut SplitStream<Socket>) -> CloseReason {
        tokio::select! {
            Err(reason) = self.read_messages(messages) => reason,
            reason = self.writer.wait_until_closed() => reason,
            reason = self.wait_for_token_expiry() => reason,
            reason = self.wait_for_idle_timeout() => reason,
            reason = self.wait_for_orderly_close() => reason,
            Err(reason) = self.send_keep_alives() => reason,
        }
    }

    async fn read_messages(&self, messages: &mut SplitStream<Socket>) -> Result<Infallible, CloseReason> {
        while let Some(Ok(message)) = messages.next().await {
            *self.last_read_at.lock() = Instant::now();
            match message {
                Message::Text(_) | Message::Binary(_) => {
                    self.connection.release_read_bytes(usize::MAX);
                    Box::pin(self.handle_message(&message.into_data())).await?;
                }
                // These can come between the fragments of a message, which then stays buffered.
                Message::Ping(payload) | Message::Pong(payload) => {
                    self.connection.release_read_bytes(CONTROL_FRAME_HEADER_BYTES + payload.len());
                }
                Message::Close(_) | Message::Frame(_) => {}
            }
        }
        Err(CloseReason::NORMAL)
    }

    async fn handle_message(&self, json: &[u8]) -> Result<(), CloseReason> {
        validation::check_json(json).map_err(|_| CloseReason::TOO_MANY_VALUES)?;
        match self.protocol.parse_message(json)? {
            ClientMessage::ConnectionInit { payload } => self.authenticate_client(payload).await,
            ClientMessage::Subscribe { id, payload } | ClientMessage::Start { id, payload } => {
                self.start_operation(id, Box::new(payload.into_owned()), json.len()).await
            }
            ClientMessage::Complete { id } | ClientMessage::Stop { id } => self.cancel_operation(&id).await,
            ClientMessage::Ping => self.writer.send_text(protocol::PONG.as_bytes()).await,
            ClientMessage::Pong => Ok(()),
            ClientMessage::ConnectionTerminate => Err(CloseReason::NORMAL),
        }
    }

    async fn authenticate_client(&self, payload: serde_json::Value) -> Result<(), CloseReason> {
        let authorization = protocol::find_authorization(&payload).map(str::as_bytes);
        let identity = match self.node.verifier.verify(authorization).await {
            Ok(identity) => identity,
            Err(Error::Unavailable(_)) => return Err(CloseReason::KEYS_UNAVAILABLE),
            Err(error) => {
                if self.protocol == Protocol::Legacy {
                    self.writer.send_text(protocol::format_connection_error(&server_error(error)).as_bytes()).await?;
                }
                return Err(CloseReason::INVALID_TOKEN);
            }
        };
        self.identity.set(identity).map_err(|_| CloseReason::REPEATED_INIT)?;
        self.writer.send_text(protocol::CONNECTION_ACK.as_bytes()).await?;
        self.send_legacy_keep_alive().await
    }

    async fn start_operation(
        &self,
        id: String,
        parameters: Box<Parameters<'static>>,
        byte_count: usize,
    ) -> Result<(), CloseReason> {
        let identity = self.identity.get().ok_or(CloseReason::NOT_INITIALIZED)?;
        let caller = identity.as_ref().and_then(|verified| verified.caller.clone());
        // In the legacy subprotocol, an operation replaces the one with the same id.
        if self.remove_operation(&id) && self.protocol == Protocol::Current {
            return Err(CloseReason::DUPLICATE_ID);
        }
        let task_permit = self.task_permits.clone().acquire_owned().await;
        // The socket is about to close. A client sends its unanswered operations again after it reconnects.
        let Ok(drain_guard) = self.drain_lock.clone().try_read_owned() else { return Ok(()) };
        let operation = Operation {
            result_prefix: self.protocol.format_result_prefix(&id),
            id,
            protocol: self.protocol,
            writer: self.writer.clone(),
            reconnect_request: self.reconnect_request.clone(),
        };
        match self.register_operation(&operation.id, byte_count) {
            Ok((memory_permit, cancellation)) => {
                let node = self.node.clone();
                tokio::spawn(async move {
                    let _permits = (task_permit, memory_permit);
                    operation.run(node, caller, parameters, drain_guard, cancellation).await
                });
                Ok(())
            }
            Err(error) => operation.send_rejection(vec![server_error(error)]).await,
        }
    }

    fn register_operation(&self, id: &str, byte_count: usize) -> Result<(Permit, Cancellation), Error> {
        let memory_permit = self.node.capacity.socket_bytes.try_acquire(byte_count.saturating_sub(SMALL_BYTES))?;
        let mut operations = self.operations.lock();
        operations.retain(|_, sender| !sender.is_closed());
        if operations.len() >= MAX_OPERATIONS {
            let message = format!("A socket runs {MAX_OPERATIONS} operations at once at most. Complete one first.");
            return Err(Error::RateLimited(message));
        }
        let (sender, cancellation) = oneshot::channel();
        operations.insert(id.into(), sender);
        Ok((memory_permit, cancellation))
    }

    /// Cancels the operation `id`, and returns whether it was running.
    fn remove_operation(&self, id: &str) -> bool {
        self.operations.lock().remove(id).is_some_and(|sender| !sender.is_closed())
    }

    /// The current subprotocol has no reply to `complete`: one would end the next operation that uses the id.
    async fn cancel_operation(&self, id: &str) -> Result<(), CloseReason> {
        if self.remove_operation(id) && self.protocol == Protocol::Legacy {
            self.writer.send_text(protocol::format_complete(id).as_bytes()).await?;
        }
        Ok(())
    }

    async fn wait_for_token_expiry(&self) -> CloseReason {
        let time_left = match timeout(INIT_TIMEOUT, self.identity.wait()).await {
            Ok(identity) => identity.as_ref().map_or(Duration::MAX, Verified::get_remaining_lifetime),
            Err(_) => return CloseReason::INIT_TIMEOUT,
        };
        sleep(time_left).await;
        CloseReason::EXPIRED_TOKEN
    }

    async fn wait_for_idle_timeout(&self) -> CloseReason {
        loop {
            let idle_time = self.last_read_at.lock().elapsed();
            match SUBSCRIBER_TIMEOUT.checked_sub(idle_time) {
                Some(time_left) => sleep(time_left).await,
                None => return CloseReason::UNRESPONSIVE,
            }
        }
    }

    /// Waits for running queries and mutations, since a client would send them again after it reconnects.
    async fn wait_for_orderly_close(&self) -> CloseReason {
        let reason = tokio::select! {
            () = self.node.stopping.cancelled() => CloseReason::RESTARTING,
            () = self.reconnect_request.notified() => CloseReason::SUBSCRIPTION_UNAVAILABLE,
        };
        drop(self.drain_lock.write().await);
        reason
    }

    async fn send_keep_alives(&self) -> Result<Infallible, CloseReason> {
        loop {
            sleep(if self.protocol == Protocol::Legacy { KEEP_ALIVE_INTERVAL } else { PING_INTERVAL }).await;
            self.writer.send_ping().await;
            Box::pin(self.send_legacy_keep_alive()).await?;
        }
    }

    async fn send_legacy_keep_alive(&self) -> Result<(), CloseReason> {
        if self.protocol == Protocol::Legacy && self.identity.initialized() {
            self.writer.send_text(protocol::KEEP_ALIVE.as_bytes()).await?;
        }
        Ok(())
    }
}
