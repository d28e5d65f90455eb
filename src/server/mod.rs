//! The server. A request passes its stages in this order: `transport`, `authentication`, `validation`, `admission`,
//! `response_cache`, `execution`, `encoding`.

mod admission;
pub mod authentication;
mod encoding;
mod errors;
mod execution;
mod response_cache;
mod transport;
mod validation;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use tokio::runtime::Handle;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use self::admission::Capacity;
use self::authentication::Verifier;
use self::execution::QueryExecutor;
use self::response_cache::ResponseCache;
use self::transport::cors::Cors;
pub use self::transport::pages::Pages;
use self::transport::routes::Routes;
use self::transport::{listener, metrics};
use self::validation::Validator;
use crate::app::App;
use crate::platform::config::Config;
use crate::platform::metrics::Latency;
use crate::worker;

const DRAIN_TIMEOUT: Duration = Duration::from_secs(20);

/// What the handlers share.
pub struct Node {
    pub app: Arc<App>,
    pub verifier: Verifier,
    validator: Validator,
    executor: &'static QueryExecutor,
    response_cache: ResponseCache,
    capacity: &'static Capacity,
    cdn_seconds: u32,
    /// Only measured if somebody can read it.
    latency: Option<Latency>,
    /// From the signal on; `stopping` follows when load balancers have had time to notice.
    draining: AtomicBool,
    stopping: CancellationToken,
    /// Subscribers run here and not on the HTTP threads, so that no order waits behind an event's fan-out.
    shared_threads: Handle,
}

pub struct Server {
    address: SocketAddr,
    node: Arc<Node>,
    running: tokio::task::JoinHandle<()>,
    drain_delay: Duration,
    terminate: Signal,
    interrupt: Signal,
}

impl Server {
    /// Migrates, then serves and runs jobs.
    pub async fn start(config: Config, extra_routes: Router) -> anyhow::Result<Self> {
        let verifier = Verifier::new(&config.tokens)?;
        let validator = Validator::new(&config.http.trusted_documents).await?;
        let listener = listener::listen(config.listen)?;
        let metrics_listener = config.http.metrics_listen.map(listener::listen).transpose()?;
        let address = listener.local_addr()?;
        let app = App::start(&config, address).await?;
        let stopping = CancellationToken::new();
        let jobs = worker::start(app.clone(), &config, stopping.clone()).await?;
        let node = Arc::new(Node {
            verifier,
            executor: QueryExecutor::leak(app.clone(), validator.get_schema_environment()).await?,
            validator,
            response_cache: ResponseCache::default(),
            capacity: Capacity::leak(&config.limits, listener::get_connection_limit(config.limits.max_connections)?),
            cdn_seconds: config.http.cdn_seconds,
            latency: metrics_listener.is_some().then(Latency::default),
            draining: AtomicBool::new(false),
            stopping,
            shared_threads: Handle::current(),
            app,
        });
        if let Some(listener) = metrics_listener {
            tracing::info!("metrics are at http://{}/metrics", listener.local_addr()?);
            metrics::start(listener, node.app.clone());
        }
        let routes = Routes::new(node.clone(), Cors::new(&config.http.cors_origins), extra_routes);
        let idle_timeout = Duration::from_secs(config.http.idle_timeout_seconds.into());
        let serving = listener::serve_connections(listener, listener::start_threads()?, routes, idle_timeout);
        Ok(Self {
            address,
            node,
            running: tokio::spawn(async { drop(tokio::join!(serving, jobs)) }),
            drain_delay: Duration::from_secs(config.http.drain_seconds.into()),
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        })
    }

    pub fn get_app(&self) -> &App {
        &self.node.app
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// On SIGTERM, fails `/readyz` and serves on for a while. Then, or on SIGINT, takes no new
    /// connections and finishes the work in hand.
    pub async fn run_until_signal(mut self) -> anyhow::Result<()> {
        let delay = tokio::select! {
            _ = self.terminate.recv() => self.drain_delay,
            _ = self.interrupt.recv() => Duration::ZERO,
        };
        self.node.draining.store(true, Ordering::Relaxed);
        if !delay.is_zero() {
            tracing::info!(seconds = delay.as_secs(), "no longer ready; serving on until load balancers have noticed");
            let _ = timeout(delay, self.interrupt.recv()).await;
        }
        self.node.stopping.cancel();
        if timeout(DRAIN_TIMEOUT, self.running).await.is_err() {
            tracing::warn!("stopping with work still in hand");
        }
        Ok(())
    }
}
