//! Postgres: connection pools, transactions, migrations and monitoring.
//!
//! Nothing here creates session state, so a transaction pooler can stand between a node and Postgres. Locks and
//! settings are transaction-scoped.

mod batch;
pub mod clock;
mod connection;
mod copy;
mod heartbeat;
pub mod literal;
mod lock;
mod migration;
mod monitor;
mod object_names;
mod pool;
mod primary;
mod privileges;
mod rows;
mod schema;
mod settings;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use sqlx::{AssertSqlSafe, Connection, PgPool, Postgres};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tracing::Instrument;

pub use self::batch::{BatchConnection, BatchConnections, run_script};
use self::connection::Connector;
pub(super) use self::connection::parse_url;
pub use self::connection::{connect_as_job, connect_once};
pub use self::copy::{BinaryCopy, allocate_ids};
use self::heartbeat::Heartbeat;
use self::lock::LOCK_RETRY_TIMEOUT;
pub use self::lock::{Lock, retry_on_lock_timeout};
pub use self::migration::{check_encoding, migrate};
use self::monitor::Monitor;
use self::pool::PoolFactory;
pub use self::pool::{CONNECTION_LIMIT_QUERY, PoolSizes};
use self::primary::Primary;
pub use self::privileges::ObjectPrivileges;
pub use self::rows::{column, distinct, keyed, text_array};
pub use self::schema::SchemaState;
use self::settings::Settings;
use super::config::StoreConfig;
use super::error::{Error, Result};
use super::{shards, trace};

pub type Transaction<'a> = sqlx::Transaction<'a, Postgres>;

/// Which mutations may use the last connection of the mutation pool.
#[derive(Clone, Copy, PartialEq)]
pub enum Priority {
    High,
    Normal,
}

/// Each workload has its own pool, so that none can starve another.
pub struct Database {
    pub reads: PgPool,
    /// Order and draw batches.
    pub writers: PgPool,
    /// Short background steps and the job queue.
    pub jobs: PgPool,
    /// Imports, uploads and downloads.
    pub bulk: PgPool,
    mutations: PgPool,
    /// One permit fewer than `mutations` has connections.
    mutation_permits: Semaphore,
    pub primary: Primary,
    pub heartbeat: Arc<Heartbeat>,
    pub monitor: Monitor,
    /// Whether Citus has distributed the tables of a purchase over several servers.
    pub sharded: bool,
}

impl Database {
    /// Migrates the database and opens the pools. The connections of `writers` are driven by `writer_runtime`.
    pub async fn connect(config: &StoreConfig, writer_runtime: &Handle) -> anyhow::Result<Self> {
        let (connector, mut connection) = Connector::detect(&config.database).await?;
        migration::run_migrations(&connector, &mut connection, None).await?;
        let sharded = shards::are_in_use(&mut connection).await?;
        let sizes = PoolSizes::calculate(&mut connection, config.database_connections).await?;
        connection.close().await?;

        let (primary, heartbeat) = (Primary::default(), Arc::new(Heartbeat::default()));
        let monitor = Monitor::start(connector.clone(), primary.clone(), heartbeat.clone()).await?;
        let factory = PoolFactory { connector, primary: primary.clone() };
        let writers = {
            let _runtime = writer_runtime.enter();
            factory.create_pool(Settings::WRITERS, sizes.writers)
        };
        Ok(Self {
            reads: factory.create_pool(Settings::READS, sizes.reads),
            writers,
            jobs: factory.create_pool(Settings::JOBS, sizes.jobs),
            bulk: factory.create_pool(Settings::BULK, sizes.bulk),
            mutations: factory.create_pool(Settings::MUTATIONS, sizes.mutations),
            mutation_permits: Semaphore::new(sizes.mutations.max as usize - 1),
            primary,
            heartbeat,
            monitor,
            sharded,
        })
    }

    /// Calls `attempt` with a new transaction, and again after each lock timeout.
    ///
    /// Only the first attempt of a `Priority::High` mutation runs without a permit. One connection is therefore never
    /// taken by mutations that wait for a lock, however many there are.
    pub async fn run_mutation<T, Attempt>(
        &self,
        priority: Priority,
        attempt: impl Fn(Transaction<'static>) -> Attempt,
    ) -> Result<T>
    where
        Attempt: Future<Output = Result<T>>,
    {
        let needs_permit = AtomicBool::new(priority == Priority::Normal);
        let attempts = retry_on_lock_timeout(|| async {
            let _permit = match needs_permit.swap(true, Ordering::Relaxed) {
                true => Some(timeout(LOCK_RETRY_TIMEOUT, self.mutation_permits.acquire()).await.map_err(|_| {
                    Error::unavailable(format!("no mutation connection was free for {LOCK_RETRY_TIMEOUT:?}"))
                })?),
                false => None,
            };
            attempt(self.begin_with_settings(&self.mutations, Settings::MUTATIONS).await?).await
        });
        self.primary.cancel_on_failover(attempts).instrument(trace::create_transaction_span()).await
    }

    /// Begins a short background transaction. It must not wait for anything slow outside Postgres.
    pub async fn begin_job(&self) -> Result<Transaction<'static>> {
        self.begin_with_settings(&self.jobs, Settings::JOBS).await
    }

    /// Begins a transaction that may run, idle or wait for a lock for minutes.
    pub async fn begin_bulk(&self) -> Result<Transaction<'static>> {
        self.begin_with_settings(&self.bulk, Settings::BULK).await
    }

    pub(super) fn create_batch_connections(&self) -> BatchConnections {
        let preamble = self.build_transaction_preamble();
        let settings = if self.sharded { format!("{};{preamble}", shards::BATCH_SETTINGS) } else { preamble };
        BatchConnections::new(self.writers.clone(), &settings)
    }

    /// A statement for the start of every transaction that writes. It makes the commit durable whatever the server's
    /// `synchronous_commit`, keeping a stricter value, and lets other nodes end the transaction if this node freezes.
    pub fn build_transaction_preamble(&self) -> String {
        format!(
            "SELECT {}, CASE current_setting('synchronous_commit')
                 WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END",
            self.heartbeat.build_transaction_tag()
        )
    }

    /// Uses READ COMMITTED because each lock is followed by a read that must see the previous holder's writes.
    async fn begin_with_settings(&self, pool: &PgPool, settings: Settings) -> Result<Transaction<'static>> {
        let begin = format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; {} {} {}",
            settings.to_set_local_statements(),
            if self.sharded { shards::TRANSACTION_SETTINGS } else { "" },
            self.build_transaction_preamble()
        );
        Ok(pool.begin_with(AssertSqlSafe(begin)).await?)
    }
}
