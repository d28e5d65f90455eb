//! Queries and locks for activities and ranges. No function here returns a deleted activity.

use sqlx::{PgConnection, PgExecutor};

use super::model::{Activity, ActivityId, ActivityStatus, Range, RangeId};
use crate::platform::clock::{Day, Time};
use crate::platform::database::{column, keyed};
use crate::platform::error::{self, Error, Result};
use crate::platform::page::Page;
use crate::platform::time_zone::TimeZone;

const MAX_LISTED_CHANNELS: i64 = 1_000;

/// The sort key of [`list`]: `starts_at` and `id`.
pub type ActivityKey = (Time, ActivityId);

/// Includes drafts.
pub async fn list_by_ids(executor: impl PgExecutor<'_>, ids: &[ActivityId]) -> Result<Vec<Activity>> {
    Ok(sqlx::query_as("SELECT * FROM activities WHERE id = ANY($1) AND NOT deleted")
        .bind(ids)
        .fetch_all(executor)
        .await?)
}

/// Every change to an activity, its ranges or its applications holds this lock.
pub async fn lock_all(connection: &mut PgConnection, ids: &[ActivityId]) -> Result<Vec<Activity>> {
    Ok(sqlx::query_as("SELECT * FROM activities WHERE id = ANY($1) AND NOT deleted ORDER BY id FOR NO KEY UPDATE")
        .bind(ids)
        .fetch_all(connection)
        .await?)
}

/// `field` names the argument that held the id.
pub async fn lock(connection: &mut PgConnection, id: ActivityId, field: &str) -> Result<Activity> {
    lock_all(connection, &[id]).await?.pop().ok_or_else(|| not_found(field))
}

pub fn not_found(field: &str) -> Error {
    error::not_found(field, "activity")
}

/// Returns the released activities that cover a part of each channel's day, in the order of their starts, each with
/// the index of its key.
pub async fn list_released_on(
    executor: impl PgExecutor<'_>,
    keys: &[(String, Day)],
    zone: &TimeZone,
) -> Result<Vec<(i32, Activity)>> {
    // An activity in short form covers only its own day, even if the shop's time zone has changed since.
    let rows = sqlx::query(
        "SELECT (input.ordinal - 1)::integer AS key, v.*
         FROM unnest($1::text[], $2::date[], $3::timestamptz[], $4::timestamptz[])
              WITH ORDINALITY input (channel, day, starts_at, ends_at, ordinal)
         JOIN activities v ON v.channel = input.channel AND v.ends_at > input.starts_at - interval '48 hours'
         WHERE v.released AND NOT v.deleted
           AND (v.day = input.day OR NOT v.is_short_form AND v.starts_at < input.ends_at AND v.ends_at > input.starts_at)
         ORDER BY v.starts_at",
    )
    .bind(column(keys, |(channel, _)| channel))
    .bind(column(keys, |(_, day)| *day))
    .bind(column(keys, |(_, day)| day.at(0, zone)))
    .bind(column(keys, |(_, day)| day.at(24, zone)));
    keyed(rows.fetch_all(executor).await?)
}

/// Selects the running activity, else the next one, else the last. `activities` are one key's from
/// [`list_released_on`]. With `requested_day`, those that start on that day take precedence.
pub fn select_board(activities: &[Activity], requested_day: Option<Day>, now: Time) -> Option<&Activity> {
    let mut candidates = activities.iter().filter(|activity| requested_day.is_none_or(|day| activity.day == day));
    candidates.find(|activity| now < activity.ends_at).or(activities.last())
}

/// Returns at most `limit` of `ranges`, in their order. Ranges that have ended are dropped first, then the latest ones.
pub fn select_current_ranges(mut ranges: Vec<Range>, limit: usize, now: Time) -> Vec<Range> {
    let mut excess_count = ranges.len().saturating_sub(limit);
    ranges.retain(|range| {
        let is_dropped = excess_count > 0 && range.ends_at <= now;
        excess_count -= usize::from(is_dropped);
        !is_dropped
    });
    ranges.truncate(limit);
    ranges
}

pub struct Filter {
    pub with_drafts: bool,
    pub status: Option<ActivityStatus>,
    pub channel: Option<String>,
    pub from: Option<Day>,
    pub to: Option<Day>,
    pub search: Option<String>,
}

/// The latest start first.
pub async fn list(
    executor: impl PgExecutor<'_>,
    filter: &Filter,
    page: &Page<ActivityKey>,
    zone: &TimeZone,
    now: Time,
) -> Result<Vec<Activity>> {
    let is_released = filter.status.map(|status| status != ActivityStatus::Editing);
    let is_over = filter.status.filter(|_| is_released == Some(true)).map(|status| status == ActivityStatus::Over);
    let (after_starts_at, after_id) = page.after.unzip();
    Ok(sqlx::query_as(
        "SELECT * FROM activities
         WHERE NOT deleted AND (released OR $1)
           AND released = coalesce($2, released)
           AND ($3::boolean IS NULL OR (ends_at <= $4) = $3)
           AND (day >= coalesce($5::date, '-infinity') OR NOT is_short_form AND ends_at > $6)
           AND day <= coalesce($7::date, 'infinity')
           AND strpos(lower(name), lower(coalesce($8, ''))) > 0
           AND channel = coalesce($9, channel)
           AND (starts_at, id) < (coalesce($10::timestamptz, 'infinity'), coalesce($11::bigint, 0))
         ORDER BY starts_at DESC, id DESC LIMIT $12",
    )
    .bind(filter.with_drafts)
    .bind(is_released)
    .bind(is_over)
    .bind(now)
    .bind(filter.from)
    .bind(filter.from.map(|day| day.at(0, zone)))
    .bind(filter.to)
    .bind(&filter.search)
    .bind(filter.channel.as_deref().map(str::trim))
    .bind(after_starts_at)
    .bind(after_id)
    .bind(page.limit())
    .fetch_all(executor)
    .await?)
}

/// In alphabetical order.
pub async fn list_channels(executor: impl PgExecutor<'_>, with_drafts: bool) -> Result<Vec<String>> {
    let channels = sqlx::query_scalar(
        "SELECT DISTINCT channel FROM activities WHERE NOT deleted AND (released OR $1) ORDER BY channel LIMIT $2",
    );
    Ok(channels.bind(with_drafts).bind(MAX_LISTED_CHANNELS).fetch_all(executor).await?)
}

pub async fn list_ranges_by_ids(executor: impl PgExecutor<'_>, ids: &[RangeId]) -> Result<Vec<Range>> {
    Ok(sqlx::query_as("SELECT * FROM ranges WHERE id = ANY($1)").bind(ids).fetch_all(executor).await?)
}

/// Returns the ranges of these activities, in the order of their starts.
pub async fn list_ranges(executor: impl PgExecutor<'_>, activity_ids: &[ActivityId]) -> Result<Vec<Range>> {
    Ok(sqlx::query_as("SELECT * FROM ranges WHERE activity_id = ANY($1) ORDER BY starts_at, hour, id")
        .bind(activity_ids)
        .fetch_all(executor)
        .await?)
}
