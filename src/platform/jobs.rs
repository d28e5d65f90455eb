//! Stored jobs: a job is a row, written in the transaction that requires it.

use graphile_worker::WorkerOptions;
use serde::Serialize;
use sqlx::types::Json;
use sqlx::{PgConnection, PgPool};

use super::clock::Time;
use super::error::Result;

/// The queue polls, since LISTEN is session state. `database::heartbeat` recovers the jobs of dead nodes.
pub fn configure_queue(pool: &PgPool) -> WorkerOptions {
    let options = WorkerOptions::default().pg_pool(pool.clone()).schema("doorbuster_jobs");
    options.use_notification_delivery(false).listen_os_shutdown_signals(false)
}

/// The job that emits the events of due starts, ends and price changes, and then schedules its next run.
pub const TIMELINE: &str = "timeline";

/// For a change that may have moved a start, an end or a price change earlier.
pub async fn wake_timeline(connection: &mut PgConnection) -> Result<()> {
    enqueue(connection, TIMELINE, ()).await
}

/// Schedules the job `name`, replacing its scheduled run. `at` is by Postgres's clock, without the rehearsal offset.
pub async fn schedule_job(connection: &mut PgConnection, name: &str, at: Time) -> Result<()> {
    sqlx::query("SELECT FROM doorbuster_jobs.add_job($1, 'null', run_at => $2, job_key => $1)")
        .bind(name)
        .bind(at)
        .execute(connection)
        .await?;
    Ok(())
}

/// Runs the job that `worker` registers as `name` on one node, after this transaction commits.
pub async fn enqueue(connection: &mut PgConnection, name: &str, payload: impl Serialize) -> Result<()> {
    add_job(connection, name, payload, None).await
}

/// The same, but jobs of this name run one at a time, in the order of their arrival.
pub async fn enqueue_in_turn(connection: &mut PgConnection, name: &str, payload: impl Serialize) -> Result<()> {
    add_job(connection, name, payload, Some(name)).await
}

async fn add_job(
    connection: &mut PgConnection,
    name: &str,
    payload: impl Serialize,
    queue: Option<&str>,
) -> Result<()> {
    sqlx::query("SELECT FROM doorbuster_jobs.add_job($1, $2::json, queue_name => $3)")
        .bind(name)
        .bind(Json(payload))
        .bind(queue)
        .execute(connection)
        .await?;
    Ok(())
}
