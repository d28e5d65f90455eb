//! Creates, updates, releases and deletes an activity. `campaign` applies the change to its goods.

use serde_json::{Value, json};
use sqlx::PgConnection;

use super::input::ActivityInput;
use super::model::{Activity, ActivityId};
use super::store::store_activity;
use crate::event::audit;
use crate::platform::caller::Caller;
use crate::platform::clock::Time;
use crate::platform::error::{Code, Result};
use crate::platform::shop::Shop;

pub async fn create(
    connection: &mut PgConnection,
    shop: &Shop,
    actor: &Caller,
    input: &ActivityInput,
) -> Result<Activity> {
    let now = shop.now();
    let activity = store_activity(connection, None, input, &shop.time_zone, now).await?;
    audit::record(connection, actor, now, "activity.created", &[activity.id], json!(input)).await?;
    Ok(activity)
}

/// `locked` comes from [`super::lock`], here and below.
pub async fn update(
    connection: &mut PgConnection,
    actor: &Caller,
    locked: &Activity,
    input: &ActivityInput,
    now: Time,
) -> Result<Activity> {
    check_not_begun(locked, now)?;
    let activity = store_activity(connection, Some(locked.id), input, &locked.load_time_zone()?, now).await?;
    if activity.released {
        // If its start has moved into the past, the ranges before `now` did not run.
        mark_released(connection, activity.id, now).await?;
    }
    audit::record(connection, actor, now, "activity.updated", &[activity.id], json!(input)).await?;
    Ok(activity)
}

pub async fn release(connection: &mut PgConnection, actor: &Caller, locked: Activity, now: Time) -> Result<Activity> {
    if locked.released {
        return Err(Code::WrongStatus.at("id", format!("Activity {} is already released.", locked.id)).into());
    }
    if now >= locked.ends_at {
        let message = format!("The draft's endsAt, {}, has passed. Move it with activityUpdate first.", locked.ends_at);
        return Err(Code::Invalid.at("id", message).into());
    }
    mark_released(connection, locked.id, now).await?;
    audit::record(connection, actor, now, "activity.released", &[locked.id], Value::Null).await?;
    Ok(Activity { released: true, ..locked })
}

pub async fn delete(connection: &mut PgConnection, actor: &Caller, locked: &Activity, now: Time) -> Result<()> {
    check_not_begun(locked, now)?;
    sqlx::query("UPDATE activities SET deleted = true WHERE id = $1").bind(locked.id).execute(&mut *connection).await?;
    audit::record(connection, actor, now, "activity.deleted", &[locked.id], Value::Null).await
}

async fn mark_released(connection: &mut PgConnection, id: ActivityId, now: Time) -> Result<()> {
    sqlx::query("UPDATE activities SET released_at = $2 WHERE id = $1").bind(id).bind(now).execute(connection).await?;
    Ok(())
}

fn check_not_begun(activity: &Activity, now: Time) -> Result<()> {
    if activity.has_begun(now) {
        let message = format!(
            "Activity {} started at {}, so it cannot be updated or deleted. \
             Use rangeReschedule, rangeAdd or activityPause.",
            activity.id, activity.starts_at
        );
        return Err(Code::ActivityStarted.at("id", message).into());
    }
    Ok(())
}
