//! Connection pools: their sizes, their health checks and the release of idle connections.

use std::time::{Duration, Instant};

use sqlx::postgres::PgPoolOptions;
use sqlx::{Connection, PgConnection, PgPool};
use tokio::time::sleep;

use super::connection::Connector;
use super::primary::Primary;
use super::settings::Settings;
use crate::platform::task::spawn_supervised;

const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(5);
/// A connection is pinged on release, so one in constant use needs no second ping when it is acquired.
const PING_AFTER_IDLE: Duration = Duration::from_millis(50);
const IDLE_SAMPLE_INTERVAL: Duration = Duration::from_millis(100);
const IDLE_SAMPLE_COUNT: u32 = 50;

/// With default settings, this many nodes fit in the server's `max_connections`.
const SUPPORTED_NODE_COUNT: u32 = 8;
/// `superuser_reserved_connections`, and one for an administrator.
const SPARE_CONNECTIONS: u32 = 4;
const WRITER_CONNECTIONS: u32 = 4;
const MONITOR_CONNECTIONS: u32 = 1;

/// Selects the tightest of the server's, the role's and the database's limits, and the connections that count against it.
pub const CONNECTION_LIMIT_QUERY: &str = "
    SELECT limits.*
    FROM pg_roles r, pg_database d,
    LATERAL (
        SELECT count(*) AS of_server,
               count(*) FILTER (WHERE usesysid = r.oid) AS of_role,
               count(*) FILTER (WHERE datid = d.oid) AS of_database
        FROM pg_stat_get_activity(NULL)
        WHERE datid IS NOT NULL AND usesysid IS NOT NULL AND leader_pid IS NULL
    ) counts,
    LATERAL (VALUES
        ('max_connections', current_setting('max_connections')::integer - CASE WHEN rolsuper THEN 0
            ELSE current_setting('superuser_reserved_connections')::integer END, of_server),
        ('CONNECTION LIMIT of the role', CASE WHEN NOT rolsuper THEN rolconnlimit END, of_role),
        ('CONNECTION LIMIT of the database', CASE WHEN NOT rolsuper THEN datconnlimit END, of_database)
    ) limits (limit_name, connection_limit, connection_count)
    WHERE rolname = session_user AND datname = current_database() AND connection_limit >= 0
    ORDER BY connection_limit - connection_count LIMIT 1";

#[derive(Clone, Copy)]
pub struct PoolSize {
    /// Opened at start-up and kept, so that no other client can take them.
    min: u32,
    pub max: u32,
}

pub struct PoolSizes {
    pub reads: PoolSize,
    pub mutations: PoolSize,
    pub writers: PoolSize,
    pub jobs: PoolSize,
    /// Not part of a node's share: it is empty except during an import or a download.
    pub bulk: PoolSize,
}

impl PoolSizes {
    pub async fn calculate(connection: &mut PgConnection, read_connections: Option<u32>) -> sqlx::Result<Self> {
        let max_connections: i32 =
            sqlx::query_scalar("SELECT current_setting('max_connections')::integer").fetch_one(connection).await?;
        Ok(Self::new(max_connections.unsigned_abs(), read_connections))
    }

    /// The most that a node opens, without `bulk`.
    pub fn count_max_connections(&self) -> u32 {
        self.reads.max + self.mutations.max + self.writers.max + self.jobs.max + MONITOR_CONNECTIONS
    }

    fn new(max_connections: u32, read_connections: Option<u32>) -> Self {
        let node_share = max_connections.saturating_sub(SPARE_CONNECTIONS) / SUPPORTED_NODE_COUNT;
        let available = node_share.saturating_sub(WRITER_CONNECTIONS + MONITOR_CONNECTIONS);
        let reads = read_connections.unwrap_or((available / 2).clamp(3, 10));
        let half_of_reads = (reads / 2).clamp(2, 4);
        Self {
            reads: PoolSize { min: 1, max: reads },
            mutations: PoolSize { min: 1, max: half_of_reads },
            writers: PoolSize { min: 2, max: WRITER_CONNECTIONS },
            jobs: PoolSize { min: 2, max: half_of_reads },
            bulk: PoolSize { min: 0, max: 6 },
        }
    }
}

pub(super) struct PoolFactory {
    pub connector: Connector,
    pub primary: Primary,
}

impl PoolFactory {
    pub fn create_pool(&self, settings: Settings, size: PoolSize) -> PgPool {
        let (on_acquire, on_release) = (self.primary.clone(), self.primary.clone());
        let pool = PgPoolOptions::new()
            .min_connections(size.min)
            .max_connections(size.max)
            .acquire_timeout(ACQUIRE_TIMEOUT)
            // Both would also close the reserved connections.
            .idle_timeout(None)
            .max_lifetime(None)
            .after_connect(|connection, _| Box::pin(reject_read_only_server(connection)))
            .test_before_acquire(false)
            .before_acquire(move |connection, times| {
                Box::pin(check_connection(on_acquire.clone(), connection, times.age, times.idle_for >= PING_AFTER_IDLE))
            })
            .after_release(move |connection, times| {
                Box::pin(check_connection(on_release.clone(), connection, times.age, true))
            })
            .connect_lazy_with(self.connector.build_options(settings));
        let trimmed = pool.clone();
        spawn_supervised("close_idle_connections", move || close_idle_connections(trimmed.clone(), size.min));
        pool
    }
}

/// A connection to a standby would stay usable, and fail every write, after the address has moved to the primary.
async fn reject_read_only_server(connection: &mut PgConnection) -> sqlx::Result<()> {
    match sqlx::query_scalar("SELECT current_setting('transaction_read_only')::boolean").fetch_one(connection).await? {
        true => Err(sqlx::Error::Configuration("Postgres at DATABASE_URL is read-only".into())),
        false => Ok(()),
    }
}

/// Fails for a connection that predates a failover. sqlx's own ping to a dead host would block until TCP times out.
async fn check_connection(
    primary: Primary,
    connection: &mut PgConnection,
    age: Duration,
    should_ping: bool,
) -> sqlx::Result<bool> {
    let check = primary.cancel_on_failover_since(Instant::now() - age, async {
        if should_ping {
            connection.ping().await?;
        }
        Ok(true)
    });
    check.await.map_err(|error| sqlx::Error::Io(std::io::Error::other(anyhow::Error::from(error))))
}

/// Closes as many connections as were idle throughout a sampling window. A pool rotates through its connections, so
/// under light load none of them is idle for long.
async fn close_idle_connections(pool: PgPool, min_size: u32) {
    loop {
        let mut surplus = usize::MAX;
        for _ in 0..IDLE_SAMPLE_COUNT {
            sleep(IDLE_SAMPLE_INTERVAL).await;
            surplus = surplus.min(pool.num_idle());
        }
        for _ in 0..surplus.min(pool.size().saturating_sub(min_size) as usize) {
            if let Some(connection) = pool.try_acquire() {
                let _ = connection.close().await;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn eight_default_nodes_fit_in_any_max_connections_from_100() {
        for max_connections in 100..1_000 {
            let node_total = PoolSizes::new(max_connections, None).count_max_connections();

            assert!(8 * node_total + SPARE_CONNECTIONS <= max_connections, "{node_total} of {max_connections}");
        }
    }
}
