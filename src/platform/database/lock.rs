//! Advisory locks, and retries after a lock timeout.

use std::time::{Duration, Instant};

use sqlx::PgConnection;

use crate::platform::error::Result;

/// Separates our advisory locks from those of other programs on the database.
const LOCK_SPACE: i32 = i32::from_be_bytes(*b"door");

pub(super) const LOCK_RETRY_TIMEOUT: Duration = Duration::from_secs(30);
const LOCK_RETRY_DELAY: Duration = Duration::from_millis(50);

/// Transaction-scoped locks. Nodes of different versions share the numbers.
#[derive(Clone, Copy)]
pub enum Lock {
    Migration = 1,
    /// Exclusive to write the catalog and shared to depend on it, before any row lock.
    Catalog = 2,
    /// Held while an activity takes time in its channel, after that activity's lock.
    Channels = 3,
    /// Held while goods are created or their ranges gain time, after their activities' locks and `Channels`.
    NewGoods = 4,
    /// Held for each step of the timeline job, before any row lock.
    Timeline = 20,
    /// Held while a shopper is erased, before any row lock.
    Erasure = 30,
}

impl Lock {
    pub async fn take(self, connection: &mut PgConnection) -> Result<()> {
        self.execute_lock_function(connection, "SELECT true FROM pg_advisory_xact_lock($1, $2)").await.map(drop)
    }

    pub async fn take_shared(self, connection: &mut PgConnection) -> Result<()> {
        self.execute_lock_function(connection, "SELECT true FROM pg_advisory_xact_lock_shared($1, $2)").await.map(drop)
    }

    pub async fn try_take(self, connection: &mut PgConnection) -> Result<bool> {
        self.execute_lock_function(connection, "SELECT pg_try_advisory_xact_lock($1, $2)").await
    }

    async fn execute_lock_function(self, connection: &mut PgConnection, sql: &'static str) -> Result<bool> {
        Ok(sqlx::query_scalar(sql).bind(LOCK_SPACE).bind(self as i32).fetch_one(connection).await?)
    }
}

/// Repeats `attempt` while it fails with a lock timeout, for up to `LOCK_RETRY_TIMEOUT`. No connection is held between
/// attempts.
pub async fn retry_on_lock_timeout<T, Attempt>(attempt: impl Fn() -> Attempt) -> Result<T>
where
    Attempt: Future<Output = Result<T>>,
{
    let deadline = Instant::now() + LOCK_RETRY_TIMEOUT;
    loop {
        match attempt().await {
            Err(error) if error.is_lock_timeout() && Instant::now() < deadline => {}
            result => return result,
        }
        tokio::time::sleep(LOCK_RETRY_DELAY).await;
    }
}
