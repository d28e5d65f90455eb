//! Probes Postgres for failovers, readiness and the time, and sends the node's heartbeat. It has a thread and a
//! connection of its own, so that no load delays it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, ensure};
use chrono::{DateTime, Utc};
use sqlx::{AssertSqlSafe, ConnectOptions, FromRow, PgConnection};
use tokio::sync::{Mutex, Notify, watch};
use tokio::time::{sleep, timeout};

use super::clock::{self, MAX_CLOCK_SKEW, Measurement};
use super::connection::Connector;
use super::heartbeat::{self, Heartbeat, NODE_TIMEOUT};
use super::pool::CONNECTION_LIMIT_QUERY;
use super::primary::Primary;
use super::settings::Settings;
use crate::platform::task::spawn_supervised;
use crate::platform::{metrics, threads};

const PROBE_INTERVAL: Duration = Duration::from_millis(500);
/// Limits the probes that requests to `/readyz` can cause.
const MIN_PROBE_INTERVAL: Duration = Duration::from_millis(50);
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
const STARTUP_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Monitor {
    readiness: watch::Receiver<Readiness>,
    probe_request: Arc<Notify>,
}

struct Readiness {
    probed_at: Instant,
    /// Why the node is not ready, for a public response.
    failure: Option<&'static str>,
}

const UNAVAILABLE: &str = "Postgres is unreachable or read-only";
const EXHAUSTED: &str = "Postgres has no free connection";

impl Monitor {
    /// Returns after the first probe, so that the clock is already Postgres's.
    pub(super) async fn start(
        connector: Connector,
        primary: Primary,
        heartbeat: Arc<Heartbeat>,
    ) -> anyhow::Result<Self> {
        let (sender, readiness) = watch::channel(Readiness { probed_at: Instant::now(), failure: None });
        let probe_request = Arc::new(Notify::new());
        let mut prober = Prober {
            connector,
            primary,
            heartbeat,
            readiness: sender,
            probe_request: probe_request.clone(),
            connection: None,
            instance: None,
            connected_since: None,
            is_clock_skewed: false,
        };
        let startup = threads::start("monitor")?.spawn(async move {
            timeout(STARTUP_TIMEOUT, prober.probe()).await?.context("cannot probe Postgres at DATABASE_URL")?;
            let prober = Arc::new(Mutex::new(prober));
            spawn_supervised("monitor_postgres", move || {
                let prober = prober.clone();
                async move { prober.lock().await.run().await }
            });
            anyhow::Ok(())
        });
        startup.await??;
        Ok(Self { readiness, probe_request })
    }

    /// Returns the result of a probe that starts after this call. The error says why the node is not ready.
    pub async fn check_readiness(&self) -> Result<(), &'static str> {
        let (requested_at, mut readiness) = (Instant::now(), self.readiness.clone());
        self.probe_request.notify_one();
        match timeout(PROBE_TIMEOUT, readiness.wait_for(|readiness| readiness.probed_at >= requested_at)).await {
            Ok(Ok(readiness)) => readiness.failure.map_or(Ok(()), Err),
            _ => Err(UNAVAILABLE),
        }
    }
}

#[derive(FromRow)]
struct ServerStatus {
    time: DateTime<Utc>,
    instance: String,
    is_read_only: bool,
    limit_name: String,
    connection_limit: i32,
    connection_count: i64,
}

impl ServerStatus {
    async fn load(connection: &mut PgConnection) -> sqlx::Result<Self> {
        sqlx::query_as(AssertSqlSafe(format!(
            "SELECT clock_timestamp() AS time, database_instance() AS instance,
                    current_setting('transaction_read_only')::boolean AS is_read_only, limits.*
             FROM ({CONNECTION_LIMIT_QUERY}) limits"
        )))
        .fetch_one(connection)
        .await
    }
}

struct Prober {
    connector: Connector,
    primary: Primary,
    heartbeat: Arc<Heartbeat>,
    readiness: watch::Sender<Readiness>,
    probe_request: Arc<Notify>,
    connection: Option<PgConnection>,
    instance: Option<String>,
    /// The start of the current run of successful probes.
    connected_since: Option<Instant>,
    is_clock_skewed: bool,
}

impl Prober {
    async fn run(&mut self) {
        loop {
            sleep(MIN_PROBE_INTERVAL).await;
            let _ = timeout(PROBE_INTERVAL - MIN_PROBE_INTERVAL, self.probe_request.notified()).await;
            let probed_at = Instant::now();
            let result = timeout(PROBE_TIMEOUT, self.probe()).await;
            let failure = match result.unwrap_or_else(|_| Err(anyhow!("no response in {PROBE_TIMEOUT:?}"))) {
                // A pooler queues clients when the server is full.
                Ok(ServerStatus { limit_name, connection_limit, connection_count, .. }) => {
                    (!self.connector.is_pooler && connection_count >= connection_limit.into()).then(|| {
                        (EXHAUSTED, format!("{connection_count} are open, and {limit_name} allows {connection_limit}"))
                    })
                }
                Err(error) => Some((UNAVAILABLE, format!("{error:#}"))),
            };
            self.publish_readiness(probed_at, failure);
            if let Err(error) = self.recover_from_dead_nodes().await {
                tracing::warn!(%error, "cannot release the locks of dead nodes");
            }
        }
    }

    /// Keeps the connection only after a success: the address may have moved from a dead host or from a standby.
    async fn probe(&mut self) -> anyhow::Result<ServerStatus> {
        let connected_since = self.connected_since.take().unwrap_or_else(Instant::now);
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.connector.build_options(Settings::MONITOR).connect().await?,
        };
        let measurement = Measurement::start();
        let status = ServerStatus::load(&mut connection).await?;
        measurement.finish(status.time);
        self.report_clock_skew();
        if self.instance.replace(status.instance.clone()).is_some_and(|previous| previous != status.instance) {
            tracing::info!(instance = status.instance, "Postgres has restarted or failed over; reconnecting");
            self.primary.record_failover();
        }
        ensure!(!status.is_read_only, "the server is a standby or has default_transaction_read_only set");
        self.heartbeat.record(&mut connection).await?;
        (self.connection, self.connected_since) = (Some(connection), Some(connected_since));
        Ok(status)
    }

    /// After an outage every heartbeat is old, so the other nodes first get time to renew theirs.
    async fn recover_from_dead_nodes(&mut self) -> anyhow::Result<()> {
        if self.connected_since.is_some_and(|since| since.elapsed() >= NODE_TIMEOUT)
            && let Some(mut connection) = self.connection.take()
        {
            let connected_since = self.connected_since.take();
            timeout(PROBE_TIMEOUT, heartbeat::recover_from_dead_nodes(&mut connection)).await??;
            (self.connection, self.connected_since) = (Some(connection), connected_since);
        }
        Ok(())
    }

    /// `failure` is a summary and its cause. Only changes are logged.
    fn publish_readiness(&self, probed_at: Instant, failure: Option<(&'static str, String)>) {
        let (failure, cause) = failure.unzip();
        if self.readiness.send_replace(Readiness { probed_at, failure }).failure != failure {
            match failure {
                Some(summary) => tracing::error!(cause, "not ready: {summary}"),
                None => tracing::info!("ready: Postgres is available again"),
            }
        }
    }

    fn report_clock_skew(&mut self) {
        let skew = clock::get_skew();
        let (skew_seconds, is_skewed) = (skew.as_seconds_f64(), skew.abs() > MAX_CLOCK_SKEW);
        metrics::CLOCK_SKEW.set(skew_seconds);
        if !std::mem::replace(&mut self.is_clock_skewed, is_skewed) && is_skewed {
            tracing::warn!(
                skew_seconds,
                "this host's clock differs from Postgres's; the sale follows Postgres's clock"
            );
        }
    }
}
