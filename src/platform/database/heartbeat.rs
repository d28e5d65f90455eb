//! Node liveness. Each node records a heartbeat, and releases what nodes without one still hold: their transactions
//! and so their locks, their stored jobs, and their leases.
//!
//! An idle timeout alone cannot do that: an import idles legitimately, and a frozen node's transactions that queue
//! for one lock would each hold it for a full timeout.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use sqlx::PgConnection;

/// A node whose last heartbeat is older is considered dead.
pub(super) const NODE_TIMEOUT: Duration = Duration::from_secs(3);

/// The first key of the advisory lock that tags a transaction. The second key is the node's id.
const TAG_LOCK_SPACE: i32 = i32::from_be_bytes(*b"node");

pub struct Heartbeat {
    pub node_id: i32,
    /// As of the last heartbeat, including this node.
    pub live_node_count: Arc<AtomicU32>,
    job_worker_id: Mutex<Weak<String>>,
}

impl Default for Heartbeat {
    fn default() -> Self {
        Self {
            node_id: rand::random_range(1..=i32::MAX),
            live_node_count: Arc::default(),
            job_worker_id: Mutex::default(),
        }
    }
}

impl Heartbeat {
    /// Keeps the jobs of `worker_id` locked while the returned guard lives. Without a guard they are unlocked, which
    /// also recovers a job whose result could not be stored.
    pub fn hold_job_locks(&self, worker_id: &str) -> Arc<String> {
        let mut current = self.job_worker_id.lock();
        let guard = current.upgrade().unwrap_or_else(|| Arc::new(worker_id.to_owned()));
        *current = Arc::downgrade(&guard);
        guard
    }

    /// An SQL expression that marks the current transaction as this node's in `pg_locks`.
    pub(super) fn build_transaction_tag(&self) -> String {
        format!("pg_advisory_xact_lock_shared({TAG_LOCK_SPACE}, {})", self.node_id)
    }

    pub(super) async fn record(&self, connection: &mut PgConnection) -> sqlx::Result<()> {
        let job_worker_id = self.job_worker_id.lock().upgrade().map(|id| id.to_string());
        let other_node_count: i32 = sqlx::query_scalar(
            "INSERT INTO nodes (id, heartbeat_at, job_worker_id) VALUES ($1, now(), $2)
             ON CONFLICT (id) DO UPDATE SET heartbeat_at = now(), job_worker_id = $2
             RETURNING (SELECT count(*)::integer FROM nodes WHERE id <> $1 AND heartbeat_at >= now() - $3),
                       set_config('synchronous_commit', 'off', true)",
        )
        .bind(self.node_id)
        .bind(job_worker_id)
        .bind(NODE_TIMEOUT)
        .fetch_one(connection)
        .await?;
        self.live_node_count.store(other_node_count.unsigned_abs() + 1, Ordering::Relaxed);
        Ok(())
    }
}

pub(super) async fn recover_from_dead_nodes(connection: &mut PgConnection) -> sqlx::Result<()> {
    let terminated: Vec<(i32, bool)> = sqlx::query_as(
        "WITH dead AS (DELETE FROM nodes WHERE heartbeat_at < now() - $1 RETURNING id)
         SELECT dead.id, pg_terminate_backend(l.pid)
         FROM dead
         JOIN pg_locks l ON (l.locktype, l.classid, l.objid, l.objsubid) = ('advisory', $2::oid, dead.id::oid, 2)
         JOIN pg_stat_activity a ON a.pid = l.pid AND a.datname = current_database() AND a.usename = session_user
         WHERE EXISTS (SELECT FROM dead)",
    )
    .bind(NODE_TIMEOUT)
    .bind(TAG_LOCK_SPACE)
    .fetch_all(&mut *connection)
    .await?;
    for (node_id, _) in terminated {
        tracing::warn!(node_id, "terminated a transaction of a node that sent no heartbeat for {NODE_TIMEOUT:?}");
    }
    let unlocked = sqlx::query(
        "SELECT doorbuster_jobs.force_unlock_workers(array_agg(locked_by)), set_config('synchronous_commit', 'off', true)
         FROM doorbuster_jobs.jobs
         WHERE locked_at < now() - $1 AND NOT EXISTS (SELECT FROM nodes WHERE job_worker_id = locked_by)
         HAVING count(*) > 0",
    );
    if unlocked.bind(NODE_TIMEOUT).fetch_optional(connection).await?.is_some() {
        tracing::warn!("unlocked stored jobs that no live node was running");
    }
    Ok(())
}
