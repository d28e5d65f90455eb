//! Redis, which may be dead, hung, empty or out of date: every call can return `None`.

mod diagnosis;

use std::sync::Arc;
use std::time::{Duration, Instant};

use fred::clients::SubscriberClient;
use fred::prelude::*;
use parking_lot::{Mutex, RwLock};
use tokio::sync::broadcast::error::RecvError;

pub use self::diagnosis::check_connection;
use super::namespace::{Namespace, PRESENCE_INTERVAL, PRESENCE_TOPIC};
use super::task::spawn_supervised;

const COMMAND_TIMEOUT: Duration = Duration::from_millis(500);
/// How long no command is sent after a failure, so that callers do not each wait for the timeout.
const RETRY_DELAY: Duration = Duration::from_secs(1);

pub struct Redis {
    client: Client,
    subscriber: SubscriberClient,
    namespace: Arc<RwLock<Namespace>>,
    failed_at: Mutex<Option<Instant>>,
}

impl Redis {
    pub async fn connect(url: &str, namespace: Namespace) -> anyhow::Result<Self> {
        let mut config = diagnosis::parse_url(url)?;
        config.fail_fast = false;
        let mut builder = Builder::from_config(config);
        builder
            .set_policy(ReconnectPolicy::new_exponential(0, 50, 1_000, 2))
            .with_performance_config(|config| {
                config.default_command_timeout = COMMAND_TIMEOUT;
                config.broadcast_channel_capacity = 1_024;
            })
            .with_connection_config(|config| {
                config.connection_timeout = Duration::from_secs(2);
                config.internal_command_timeout = Duration::from_secs(2);
                // A second attempt could apply a command twice, or long after its caller gave up.
                config.max_command_attempts = 1;
                config.max_command_buffer_len = 10_000;
                config.unresponsive.max_timeout = Some(Duration::from_secs(3));
                config.tcp.nodelay = Some(true);
            });
        let (client, subscriber) = (builder.build()?, builder.build_subscriber_client()?);
        tokio::spawn(diagnosis::log_connection_errors(&client));
        client.connect();
        subscriber.connect();
        if tokio::time::timeout(COMMAND_TIMEOUT, client.wait_for_connect()).await.is_err() {
            tracing::info!("starting without a connection to Redis after {COMMAND_TIMEOUT:?}");
        }
        Ok(Self { client, subscriber, namespace: Arc::new(RwLock::new(namespace)), failed_at: Mutex::default() })
    }

    pub(super) fn set_namespace(&self, namespace: Namespace) {
        *self.namespace.write() = namespace;
    }

    /// The name of a key or channel of this database instance. It changes with a failover, so do not cache it.
    pub fn key(&self, name: &str) -> String {
        self.namespace.read().format_instance_key(name)
    }

    /// The name of a key that other services read. It survives a failover, so its value must be validated.
    pub fn public_key(&self, name: &str) -> String {
        self.namespace.read().format_public_key(name)
    }

    pub(super) async fn publish_instance(&self, instance: String) {
        self.call(|client| client.publish::<(), _, _>(self.public_key(PRESENCE_TOPIC), instance)).await;
    }

    /// Returns whether nodes of another database instance are running under this shop id.
    pub(super) async fn detect_other_instance(&self) -> bool {
        let (channel, own_instance) = (self.public_key(PRESENCE_TOPIC), self.namespace.read().instance.clone());
        let mut messages = self.subscriber.message_rx();
        let listen = async {
            self.subscriber.subscribe(&channel).await.ok()?;
            while messages.recv().await.ok()?.value.as_bytes() == Some(own_instance.as_bytes()) {}
            Some(())
        };
        let is_detected = matches!(tokio::time::timeout(4 * PRESENCE_INTERVAL, listen).await, Ok(Some(())));
        let _ = self.subscriber.unsubscribe(channel).await;
        is_detected
    }

    pub fn is_up(&self) -> bool {
        self.client.is_connected() && self.failed_at.lock().is_none_or(|at| at.elapsed() > RETRY_DELAY)
    }

    /// Runs `command`, unless Redis is known to be down.
    pub async fn call<'a, T, F>(&'a self, command: impl FnOnce(&'a Client) -> F) -> Option<T>
    where
        F: Future<Output = FredResult<T>>,
    {
        if !self.is_up() {
            return None;
        }
        let error = match command(&self.client).await {
            Ok(response) => return Some(response),
            Err(error) => error,
        };
        if self.is_up() {
            tracing::warn!(%error, "Redis failed; continuing without it");
        }
        *self.failed_at.lock() = Some(Instant::now());
        None
    }

    /// Best effort: subscribers need a fallback for lost messages.
    pub async fn publish(&self, topic: &str, message: String) {
        self.call(|client| client.publish::<(), _, _>(self.key(topic), message)).await;
    }

    /// Calls `on_message` with the messages on `topic` that arrive, including this node's own.
    pub fn listen(&self, topic: &'static str, on_message: impl Fn(&[u8]) + Send + Sync + 'static) {
        let subscription = Arc::new(Subscription {
            client: self.subscriber.clone(),
            namespace: self.namespace.clone(),
            topic,
            on_message: Box::new(on_message),
        });
        spawn_supervised("receive_redis_messages", move || {
            let subscription = subscription.clone();
            async move {
                tokio::join!(subscription.receive_messages(), subscription.resubscribe());
            }
        });
    }
}

type MessageHandler = Box<dyn Fn(&[u8]) + Send + Sync>;

struct Subscription {
    client: SubscriberClient,
    namespace: Arc<RwLock<Namespace>>,
    topic: &'static str,
    on_message: MessageHandler,
}

impl Subscription {
    fn get_channel(&self) -> String {
        self.namespace.read().format_instance_key(self.topic)
    }

    async fn receive_messages(&self) {
        let mut messages = self.client.message_rx();
        loop {
            match messages.recv().await {
                Ok(message) if *message.channel == *self.get_channel() => {
                    (self.on_message)(message.value.as_bytes().unwrap_or_default());
                }
                Ok(_) | Err(RecvError::Lagged(_)) => {}
                Err(RecvError::Closed) => return,
            }
        }
    }

    /// Subscribing is idempotent. Repeating it restores the subscription after a reconnect or a change of namespace,
    /// and is the traffic by which the client detects a hung server.
    async fn resubscribe(&self) {
        let mut channel = self.get_channel();
        loop {
            let previous = std::mem::replace(&mut channel, self.get_channel());
            if previous != channel {
                let _ = self.client.unsubscribe(previous).await;
            }
            let is_subscribed = self.client.is_connected() && self.client.subscribe(&channel).await.is_ok();
            tokio::time::sleep(if is_subscribed { RETRY_DELAY } else { RETRY_DELAY / 10 }).await;
        }
    }
}
