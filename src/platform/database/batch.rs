//! The connections on which batches run. A batch's transaction sets everything that it relies on and leaves no session
//! state, and its statements travel several to a round trip.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::TryStreamExt;
use parking_lot::Mutex;
use sqlx::pool::PoolConnection;
use sqlx::postgres::PgRow;
use sqlx::{AssertSqlSafe, Either, Executor, PgConnection, PgPool, Postgres};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::platform::commit;
use crate::platform::error::{Error, Result};

/// Per node, for all batchers together.
const MAX_CONNECTIONS: usize = 4;
/// How many of them may wait for a locked row. The others always serve keys that are not locked.
const MAX_WAITING_CONNECTIONS: usize = 2;
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);

/// A batch reads and writes by key, in tables that can grow a thousandfold before Postgres analyzes them, so only index
/// scans are allowed. The idle timeout releases the locks of a node that freezes in a transaction.
const SETTINGS: &str = "
    SET LOCAL statement_timeout = '5s';
    SET LOCAL idle_in_transaction_session_timeout = '3s';
    SET LOCAL client_min_messages = warning;
    SET LOCAL plan_cache_mode = force_custom_plan;
    SET LOCAL jit = off;
    SET LOCAL enable_seqscan = off;
    SET LOCAL enable_bitmapscan = off;
    SET LOCAL enable_sort = off;
    SET LOCAL enable_hashjoin = off;
    SET LOCAL enable_mergejoin = off;";

/// The rows of each statement of a script, in order.
pub type ScriptResults = Vec<Vec<PgRow>>;

/// Keeps connections between batches, since the pool spends a round trip on each one that it takes back.
pub struct BatchConnections {
    pool: PgPool,
    /// The statements that begin a transaction, each ending in a semicolon.
    preamble: Arc<str>,
    idle: Mutex<Vec<IdleConnection>>,
    permits: Arc<Semaphore>,
    wait_permits: Arc<Semaphore>,
}

struct IdleConnection {
    connection: PoolConnection<Postgres>,
    acquired_at: Instant,
    released_at: Instant,
}

pub struct BatchConnection {
    connection: PoolConnection<Postgres>,
    preamble: Arc<str>,
    pub acquired_at: Instant,
    /// Whether it served an earlier batch, and so may have broken since it was last checked.
    pub is_reused: bool,
    _permit: OwnedSemaphorePermit,
}

impl BatchConnections {
    /// `extra_settings` is one or more statements, without a final semicolon, for the start of each transaction.
    pub fn new(pool: PgPool, extra_settings: &str) -> Self {
        Self {
            pool,
            preamble: format!("BEGIN ISOLATION LEVEL READ COMMITTED;{extra_settings};{SETTINGS}").into(),
            idle: Mutex::default(),
            permits: Arc::new(Semaphore::new(MAX_CONNECTIONS)),
            wait_permits: Arc::new(Semaphore::new(MAX_WAITING_CONNECTIONS)),
        }
    }

    pub async fn acquire(&self) -> Result<BatchConnection> {
        let permit = self.permits.clone().acquire_owned().await.map_err(Error::internal)?;
        let idle = self.idle.lock().pop();
        let is_reused = idle.is_some();
        let (connection, acquired_at) = match idle {
            Some(idle) => (idle.connection, idle.acquired_at),
            None => (self.pool.acquire().await?, Instant::now()),
        };
        Ok(BatchConnection { connection, preamble: self.preamble.clone(), acquired_at, is_reused, _permit: permit })
    }

    /// Returns the right to run one batch that waits for a locked row, if the node has any left.
    pub fn try_acquire_wait_permit(&self) -> Option<OwnedSemaphorePermit> {
        self.wait_permits.clone().try_acquire_owned().ok()
    }

    /// `connection` must not be in a transaction.
    pub fn release(&self, connection: BatchConnection) {
        let BatchConnection { connection, acquired_at, _permit, .. } = connection;
        self.idle.lock().push(IdleConnection { connection, acquired_at, released_at: Instant::now() });
    }

    /// Closes a connection whose state is unknown, which ends its transaction, and the idle ones, which lead to the
    /// same server.
    pub fn discard(&self, connection: BatchConnection) {
        drop(connection.connection.detach());
        self.idle.lock().drain(..).for_each(|idle| drop(idle.connection.detach()));
    }

    /// Returns the connections that no batch has used for `IDLE_TIMEOUT` to the pool.
    pub fn return_idle_connections(&self) {
        self.idle.lock().retain(|idle| idle.released_at.elapsed() < IDLE_TIMEOUT);
    }
}

impl BatchConnection {
    /// For prepared statements inside the open transaction.
    pub fn get_connection(&mut self) -> &mut PgConnection {
        &mut self.connection
    }

    /// Begins a transaction and runs `script` in it. With a `wait_key`, a statement waits longer for a lock.
    pub async fn begin_with(&mut self, wait_key: Option<i64>, script: &str) -> Result<ScriptResults> {
        let lock_timeout = if wait_key.is_some() { "500ms" } else { "50ms" };
        let script = format!("{}SET LOCAL lock_timeout = '{lock_timeout}';{script}", self.preamble);
        let mut results = run_script(&mut self.connection, script).await?;
        Ok(results.split_off(self.preamble.matches(';').count() + 1))
    }

    /// Runs `script` in the open transaction and commits durably. A batch that only repeats stored results commits
    /// too: its row locks make it wait for the synchronous standby, which may still lack those results.
    pub async fn commit_with(&mut self, script: &str) -> Result<ScriptResults> {
        let mut results = ScriptResults::new();
        let script = format!("{script};COMMIT");
        commit::durably(async { run_script(&mut self.connection, script).await.map(|rows| results = rows) }).await?;
        Ok(results)
    }

    /// Runs one statement as a transaction of its own, in one round trip. The statement must set
    /// `synchronous_commit` itself.
    pub async fn commit_statement(&mut self, statement: &str) -> Result<Vec<PgRow>> {
        let script = format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED;
             SET LOCAL statement_timeout = '5s';
             SET LOCAL lock_timeout = '50ms';
             SET LOCAL client_min_messages = warning;
             {statement}"
        );
        Ok(self.commit_with(&script).await?.into_iter().flatten().collect())
    }

    /// Ends a transaction that acknowledges nothing, without waiting for the disk.
    pub async fn roll_back(&mut self) -> Result<()> {
        Ok(self.connection.execute("ROLLBACK").await.map(drop)?)
    }
}

/// Runs the statements of `script` in one round trip. Values in it must come from [`super::literal`].
pub async fn run_script(connection: &mut PgConnection, script: String) -> sqlx::Result<ScriptResults> {
    let (mut results, mut rows) = (ScriptResults::new(), Vec::new());
    let mut messages = connection.fetch_many(sqlx::raw_sql(AssertSqlSafe(script)));
    while let Some(message) = messages.try_next().await? {
        match message {
            Either::Left(_) => results.push(std::mem::take(&mut rows)),
            Either::Right(row) => rows.push(row),
        }
    }
    Ok(results)
}
