//! Writes activities and ranges, and keeps the activities of a channel from overlapping.

use sqlx::PgConnection;

use super::input::ActivityInput;
use super::model::{Activity, ActivityId, Range, RangeId};
use super::read::list_ranges;
use super::schedule::{RangePlan, RangeTimes, Schedule};
use crate::platform::clock::{Day, Time};
use crate::platform::database::{Lock, allocate_ids, column};
use crate::platform::error::{Code, Error, Result};
use crate::platform::time_zone::TimeZone;

/// Validates `input`, and inserts it or replaces the activity `id`.
pub(super) async fn store_activity(
    connection: &mut PgConnection,
    id: Option<ActivityId>,
    input: &ActivityInput,
    zone: &TimeZone,
    now: Time,
) -> Result<Activity> {
    let stored_ranges = list_ranges(&mut *connection, id.as_slice()).await?;
    let Schedule { bounds, reveal_at, is_short_form, ranges } = input.resolve(&stored_ranges, zone, now)?;
    Lock::Channels.take(connection).await?;
    let statement = match id {
        None => {
            "INSERT INTO activities (name, channel, day, time_zone, starts_at, ends_at, apply_deadline, rules,
                                     hold_seconds, hides_other_skus, reveal_at, zone_release, is_short_form)
             SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13 WHERE $14::bigint IS NULL
             RETURNING *"
        }
        Some(_) => {
            "UPDATE activities
             SET (name, channel, day, time_zone, starts_at, ends_at, apply_deadline, rules,
                  hold_seconds, hides_other_skus, reveal_at, zone_release, is_short_form)
               = ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)
             WHERE id = $14
             RETURNING *"
        }
    };
    let activity: Activity = sqlx::query_as(statement)
        .bind(input.name.trim())
        .bind(input.channel.trim())
        .bind(bounds.day.unwrap_or_else(|| Day::of(bounds.starts_at, zone)))
        .bind(zone.name())
        .bind(bounds.starts_at)
        .bind(bounds.ends_at)
        .bind(input.apply_deadline)
        .bind(&input.rules)
        .bind(input.hold_seconds)
        .bind(input.hides_other_skus)
        .bind(reveal_at)
        .bind(zone.release())
        .bind(is_short_form)
        .bind(id)
        .fetch_one(&mut *connection)
        .await
        // Citus names the index only in the message.
        .map_err(|error| match error.as_database_error().filter(|error| error.is_unique_violation()) {
            Some(violation) if violation.message().contains("activity_name") => {
                let message = format!("Another activity has the name \"{}\". Choose another.", input.name.trim());
                Code::NameTaken.at("input.name", message).into()
            }
            _ => Error::from(error),
        })?;
    let field = if input.day.is_some() { "input.day" } else { "input.startsAt" };
    check_channel(connection, &activity, activity.starts_at, activity.ends_at, field).await?;

    let range_ids = column(&store_ranges(connection, activity.id, &ranges).await?, |range| range.id);
    let delete = sqlx::query("DELETE FROM ranges WHERE activity_id = $1 AND id <> ALL($2)");
    delete.bind(activity.id).bind(range_ids).execute(connection).await?;
    Ok(activity)
}

/// Verifies that the activity can last until `ends_at`, and keeps other activities out of that time until the commit.
pub async fn reserve_channel(
    connection: &mut PgConnection,
    activity: &Activity,
    ends_at: Time,
    field: &str,
) -> Result<()> {
    if ends_at <= activity.ends_at {
        return Ok(());
    }
    Lock::Channels.take(connection).await?;
    check_channel(connection, activity, activity.ends_at, ends_at, field).await
}

/// The caller holds `Lock::Channels`.
async fn check_channel(
    connection: &mut PgConnection,
    activity: &Activity,
    starts_at: Time,
    ends_at: Time,
    field: &str,
) -> Result<()> {
    let overlapping: Option<Activity> = sqlx::query_as(
        "SELECT * FROM activities
         WHERE channel = $1 AND ends_at > $2 AND starts_at < $3 AND id <> $4 AND NOT deleted
         ORDER BY ends_at LIMIT 1",
    )
    .bind(&activity.channel)
    .bind(starts_at)
    .bind(ends_at)
    .bind(activity.id)
    .fetch_optional(connection)
    .await?;
    let Some(other) = overlapping else { return Ok(()) };
    let message = format!(
        "{starts_at} to {ends_at} overlaps activity \"{}\" ({} to {}) in channel \"{}\". \
         Choose another time or channel, or change that activity.",
        other.name, other.starts_at, other.ends_at, other.channel
    );
    Err(Code::DayTaken.at(field, message).into())
}

/// Inserts the plans without an id, and updates the others. New ids ascend in the order of `plans`.
pub(super) async fn store_ranges(
    connection: &mut PgConnection,
    activity_id: ActivityId,
    plans: &[RangePlan<'_>],
) -> Result<Vec<Range>> {
    let new_count = plans.iter().filter(|plan| plan.id.is_none()).count();
    let mut new_ids = allocate_ids(connection, "ranges_id_seq", new_count).await?.into_iter().map(RangeId);
    let ids = column(plans, |plan| plan.id.or_else(|| new_ids.next()));
    Ok(sqlx::query_as(
        "INSERT INTO ranges (activity_id, id, name, starts_at, ends_at, hour, minute, end_hour,
                             entries_open_at, entries_close_at) OVERRIDING SYSTEM VALUE
         SELECT $1, * FROM unnest($2::bigint[], $3::text[], $4::timestamptz[], $5::timestamptz[],
                                  $6::integer[], $7::integer[], $8::integer[], $9::timestamptz[], $10::timestamptz[])
         ON CONFLICT (id) DO UPDATE
         SET name = excluded.name, starts_at = excluded.starts_at, ends_at = excluded.ends_at,
             hour = excluded.hour, minute = excluded.minute, end_hour = excluded.end_hour,
             entries_open_at = excluded.entries_open_at, entries_close_at = excluded.entries_close_at
         RETURNING *",
    )
    .bind(activity_id)
    .bind(ids)
    .bind(column(plans, |plan| plan.input.get_name()))
    .bind(column(plans, |plan| plan.times.starts_at))
    .bind(column(plans, |plan| plan.times.ends_at))
    .bind(column(plans, |plan| plan.times.hour))
    .bind(column(plans, |plan| plan.times.minute))
    .bind(column(plans, |plan| plan.times.end_hour))
    .bind(column(plans, |plan| plan.input.raffle.map(|raffle| raffle.entries_open_at)))
    .bind(column(plans, |plan| plan.input.raffle.map(|raffle| raffle.entries_close_at)))
    .fetch_all(connection)
    .await?)
}

pub(super) async fn update_range_times(connection: &mut PgConnection, id: RangeId, times: RangeTimes) -> Result<Range> {
    Ok(sqlx::query_as(
        "UPDATE ranges SET (starts_at, ends_at, hour, minute, end_hour) = ($2, $3, $4, $5, $6) WHERE id = $1 RETURNING *",
    )
    .bind(id)
    .bind(times.starts_at)
    .bind(times.ends_at)
    .bind(times.hour)
    .bind(times.minute)
    .bind(times.end_hour)
    .fetch_one(connection)
    .await?)
}
