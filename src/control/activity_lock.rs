//! Changes how all goods of an activity or a range sell, in constant time.
//!
//! Every order batch holds the shared advisory lock of its activities, and reads or checks `activity_controls.version`
//! under it. A control increments that version and takes the lock exclusively, so no batch that was decided under the
//! old settings commits after it, and no lot has to be touched.

use sqlx::PgConnection;

use crate::activity::{self, Activity, ActivityId, Range, RangeId};
use crate::platform::clock::Time;
use crate::platform::error::{Code, Result};

/// Locks the activity's control row, which serializes its controls, and returns the activity.
pub(super) async fn lock_activity(connection: &mut PgConnection, id: ActivityId) -> Result<Option<Activity>> {
    let Some(activity) = activity::list_by_ids(&mut *connection, &[id]).await?.pop() else { return Ok(None) };
    sqlx::query(
        "INSERT INTO activity_controls AS c (activity_id, version) VALUES ($1, 0)
         ON CONFLICT (activity_id) DO UPDATE SET version = c.version",
    )
    .bind(id)
    .execute(connection)
    .await?;
    Ok(Some(activity))
}

/// Locks the control row of the range's activity. Fails if the range is unknown or has ended at `now`.
pub(super) async fn lock_range(connection: &mut PgConnection, id: RangeId, now: Time) -> Result<Range> {
    if let Some(range) = activity::list_ranges_by_ids(&mut *connection, &[id]).await?.pop()
        && let Some(activity) = lock_activity(connection, range.activity_id).await?
    {
        if activity.released && now >= range.ends_at {
            return Err(Code::Ended.at("id", format!("Range {id} ended at {}.", range.ends_at)).into());
        }
        return Ok(range);
    }
    Err(Code::NotFound.at("id", format!("There is no range with id {id}.")).into())
}

/// Waits for the activity's running batches, and blocks new ones until the transaction ends. Call it after every step
/// that can wait for a lock, and before storing the event, which then follows every order that the control did not affect.
pub(super) async fn block_batches(connection: &mut PgConnection, id: ActivityId) -> Result<()> {
    let increment = sqlx::query("UPDATE activity_controls SET version = version + 1 WHERE activity_id = $1");
    increment.bind(id).execute(&mut *connection).await?;
    sqlx::query("SELECT pg_advisory_xact_lock(get_control_lock_key($1))").bind(id).execute(connection).await?;
    Ok(())
}
