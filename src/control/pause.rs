//! Pauses and resumes an activity or a range. A good sells only while neither it, its range nor its activity is paused.

use std::fmt::Display;

use serde_json::{Value, json};
use sqlx::PgConnection;

use super::activity_lock::{block_batches, lock_activity, lock_range};
use super::operation::Operation;
use super::pause_changes::enqueue_ranges;
use crate::activity::{Activity, ActivityId, Range, RangeId};
use crate::platform::error::{Code, Result};
use crate::pricing;

pub async fn set_activity_paused(
    connection: &mut PgConnection,
    operation: Operation<'_>,
    id: ActivityId,
    is_paused: bool,
) -> Result<Activity> {
    let activity = lock_activity(connection, id).await?;
    let activity = activity.ok_or_else(|| Code::NotFound.at("id", format!("There is no activity with id {id}.")))?;
    let now = operation.shop.now();
    if activity.released && now >= activity.ends_at {
        return Err(Code::Ended.at("id", format!("Activity {id} ended at {}.", activity.ends_at)).into());
    }
    let update = sqlx::query(
        "UPDATE activity_controls SET paused_at = $2 WHERE activity_id = $1 AND (paused_at IS NULL) <> ($2 IS NULL)",
    );
    if update.bind(id).bind(is_paused.then_some(now)).execute(&mut *connection).await?.rows_affected() > 0 {
        let action = if is_paused { "activity.paused" } else { "activity.resumed" };
        let change = PauseChange { action, is_paused, activity_id: id, range_id: None };
        change.record(connection, operation, id, json!({ "activityId": id })).await?;
    }
    Ok(activity)
}

pub async fn set_range_paused(
    connection: &mut PgConnection,
    operation: Operation<'_>,
    id: RangeId,
    is_paused: bool,
) -> Result<Range> {
    let now = operation.shop.now();
    let range = lock_range(connection, id, now).await?;
    let update = sqlx::query("UPDATE ranges SET paused_at = $2 WHERE id = $1 AND (paused_at IS NULL) <> ($2 IS NULL)");
    if update.bind(id).bind(is_paused.then_some(now)).execute(&mut *connection).await?.rows_affected() > 0 {
        let action = if is_paused { "range.paused" } else { "range.resumed" };
        let change = PauseChange { action, is_paused, activity_id: range.activity_id, range_id: Some(id) };
        change.record(connection, operation, id, json!({ "activityId": range.activity_id, "rangeId": id })).await?;
    }
    Ok(range)
}

struct PauseChange {
    /// The event's type and the audit entry's action.
    action: &'static str,
    is_paused: bool,
    activity_id: ActivityId,
    range_id: Option<RangeId>,
}

impl PauseChange {
    async fn record(
        self,
        connection: &mut PgConnection,
        operation: Operation<'_>,
        subject: impl Display + Send + Sync,
        payload: Value,
    ) -> Result<()> {
        let Self { action, is_paused, activity_id, range_id } = self;
        let (old, new) = (json!({ "paused": !is_paused }), json!({ "paused": is_paused }));
        operation.record_change(connection, action, subject, old, new).await?;
        pricing::invalidate_all(connection).await?;
        enqueue_ranges(connection, activity_id, range_id, operation.shop.now()).await?;
        block_batches(connection, activity_id).await?;
        operation.emit_events(connection, action, vec![payload]).await
    }
}
