//! Posts the feed to the host, at least once. The webhook is only a cursor on the feed, so an unavailable
//! receiver slows no purchase and loses no event.

mod body_limit;
mod delivery;
mod receiver;
mod round;

use std::time::Duration;

use async_graphql::SimpleObject;
use serde_json::json;
use sqlx::{FromRow, PgConnection, PgExecutor};

pub use self::receiver::Receiver;
use self::round::{RoundResult, run_round};
use super::audit;
use super::feed::{self, Position};
use crate::platform::caller::Caller;
use crate::platform::clock::Time;
use crate::platform::database::{Database, retry_on_lock_timeout};
use crate::platform::error::{Code, Error, Result, UserError};
use crate::platform::scalars::Long;

const MAX_BACKOFF_SECONDS: f64 = 60.0;

/// The state of webhook delivery. For operators.
#[derive(FromRow, SimpleObject)]
#[graphql(name = "Webhook")]
pub struct Status {
    /// The number of events that await delivery.
    pub backlog: Long,
    /// The `sequence` up to which the receiver has accepted every event.
    delivered_through: Long,
    /// When the receiver last accepted a delivery.
    delivered_at: Option<Time>,
    /// The number of failed attempts since `deliveredAt`.
    pub failures: i32,
    /// The cause of the last failed attempt. Null after a successful one.
    pub last_error: Option<String>,
    /// When the next attempt is due, by the backoff or the receiver's `Retry-After`.
    next_attempt_at: Option<Time>,
    #[graphql(skip)]
    replays: i32,
    #[graphql(skip)]
    is_due: bool,
}

pub async fn get_status(executor: impl PgExecutor<'_>) -> Result<Status> {
    Ok(sqlx::query_as(
        "SELECT last_sequence - greatest(delivered_through, pruned_through) AS backlog,
                greatest(delivered_through, pruned_through) AS delivered_through,
                delivered_at, failures, last_error, next_attempt_at, replays,
                last_sequence > greatest(delivered_through, pruned_through)
                    AND coalesce(next_attempt_at <= now(), true) AS is_due
         FROM webhook, feed",
    )
    .fetch_one(executor)
    .await?)
}

/// Sends a round of events, unless another live node holds the lease. Returns whether more may be waiting.
///
/// No transaction or connection is held while the receiver responds.
pub async fn deliver_events(database: &Database, receiver: &Receiver) -> Result<bool> {
    let (pool, node_id) = (&database.jobs, database.heartbeat.node_id);
    if !get_status(pool).await?.is_due || !try_acquire_lease(database).await? {
        return Ok(false);
    }
    let status = get_status(pool).await?;
    let mut has_more = false;
    if status.is_due {
        let round = run_round(pool, receiver, status.delivered_through.0).await?;
        if let Some(failure) = &round.failure {
            tracing::warn!(cause = failure.cause, backlog = status.backlog.0, "a webhook delivery failed");
        }
        has_more = round.has_more;
        retry_on_lock_timeout(|| store_round(database, &status, &round)).await?;
    }
    sqlx::query("UPDATE webhook SET leased_by = NULL WHERE leased_by = $1").bind(node_id).execute(pool).await?;
    Ok(has_more)
}

async fn try_acquire_lease(database: &Database) -> Result<bool> {
    let acquire = sqlx::query(
        "UPDATE webhook SET leased_by = $1
         WHERE leased_by = $1 OR NOT EXISTS (SELECT FROM nodes WHERE id = leased_by)",
    );
    Ok(acquire.bind(database.heartbeat.node_id).execute(&database.jobs).await?.rows_affected() > 0)
}

/// Changes nothing if a replay or another node has moved the cursor since `status` was read.
async fn store_round(database: &Database, status: &Status, round: &RoundResult) -> Result<()> {
    let failure = round.failure.as_ref();
    let failures = if round.delivered_through.is_some() { 0 } else { status.failures } + i32::from(failure.is_some());
    sqlx::query(
        "UPDATE webhook
         SET delivered_through = coalesce($1, delivered_through),
             delivered_at = CASE WHEN $1 IS NULL THEN delivered_at ELSE now() END,
             failures = $2, last_error = $3, next_attempt_at = now() + $4
         WHERE replays = $5 AND leased_by = $6",
    )
    .bind(round.delivered_through)
    .bind(failures)
    .bind(failure.map(|failure| &failure.cause))
    .bind(failure.map(|failure| calculate_backoff(failures).max(failure.retry_after.unwrap_or_default())))
    .bind(status.replays)
    .bind(database.heartbeat.node_id)
    .execute(&database.jobs)
    .await?;
    Ok(())
}

/// Doubles from one second, less a random share of up to half.
fn calculate_backoff(failures: i32) -> Duration {
    let seconds = 2_f64.powi(failures - 1).min(MAX_BACKOFF_SECONDS) * rand::random_range(0.5..1.0);
    Duration::from_millis((seconds * 1e3) as u64)
}

/// Rewinds the cursor to `position` and ends the backoff. It never skips an undelivered event.
pub async fn replay_events(
    connection: &mut PgConnection,
    receiver: Option<&Receiver>,
    actor: &Caller,
    now: Time,
    position: Position,
) -> Result<Status> {
    if receiver.is_none() {
        let message = "No webhook is configured. Set DOORBUSTER_WEBHOOK_URL, or read `events`.".into();
        return Err(UserError { code: Code::WrongStatus, message, field: None }.into());
    }
    sqlx::query("SELECT FROM webhook FOR UPDATE").execute(&mut *connection).await?;
    let after = match feed::resolve_position(connection, position).await {
        Err(Error::BadRequest(message)) => return Err(Code::Invalid.at("after", message).into()),
        result => result?,
    };
    sqlx::query("UPDATE webhook SET delivered_through = least(delivered_through, $1), replays = replays + 1, next_attempt_at = NULL")
        .bind(after)
        .execute(&mut *connection)
        .await?;
    audit::record(connection, actor, now, "webhook.replayed", &["webhook"], json!({ "afterSequence": after })).await?;
    get_status(connection).await
}
