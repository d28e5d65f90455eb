//! Recalculates the instants of activities in short form after the time zone data has changed.

use serde_json::json;
use sqlx::{FromRow, PgConnection};

use super::model::{Activity, ActivityId, Range};
use super::read::list_ranges;
use super::schedule::{DEFAULT_REVEAL_LEAD_TIME, RangeTimes};
use super::store::update_range_times;
use crate::event::audit;
use crate::platform::caller::{Caller, Role};
use crate::platform::clock::Time;
use crate::platform::database::column;
use crate::platform::error::Result;
use crate::platform::time_zone::TimeZone;

#[derive(FromRow)]
struct StoredActivity {
    #[sqlx(flatten)]
    activity: Activity,
    zone_release: Option<String>,
}

/// An activity whose stored instants differ from those that `zone` gives.
pub struct OutdatedActivity {
    pub activity: Activity,
    ranges: Vec<Range>,
    zone: TimeZone,
}

/// Returns the outdated activities that can still be changed, or with `id` only that one. An activity that was
/// calculated with a later release is skipped, so that a node with old data does not undo an update.
pub async fn find_outdated(
    connection: &mut PgConnection,
    id: Option<ActivityId>,
    now: Time,
) -> Result<Vec<OutdatedActivity>> {
    let stored: Vec<StoredActivity> = sqlx::query_as(
        "SELECT * FROM activities
         WHERE is_short_form AND NOT deleted AND ends_at > $1 AND (starts_at > $1 OR NOT released) AND id = coalesce($2, id)
         ORDER BY time_zone, id",
    )
    .bind(now)
    .bind(id)
    .fetch_all(&mut *connection)
    .await?;
    let mut all_ranges = list_ranges(connection, &column(&stored, |stored| stored.activity.id)).await?;

    let mut outdated = Vec::new();
    for same_zone in stored.chunk_by(|a, b| a.activity.time_zone == b.activity.time_zone) {
        // Another node's later release may have zones that this one lacks.
        let Ok(zone) = same_zone[0].activity.time_zone.parse::<TimeZone>() else { continue };
        for StoredActivity { activity, zone_release } in same_zone {
            let ranges: Vec<_> = all_ranges.extract_if(.., |range| range.activity_id == activity.id).collect();
            let day_bounds = [(0, activity.starts_at), (24, activity.ends_at)];
            let range_bounds =
                ranges.iter().flat_map(|range| [(range.hour, range.starts_at), (range.end_hour, range.ends_at)]);
            let differs = range_bounds.chain(day_bounds).any(|(hour, at)| activity.day.at(hour, &zone) != at);
            if differs && zone.release().is_none_or(|release| Some(release) >= zone_release.as_deref()) {
                outdated.push(OutdatedActivity { activity: activity.clone(), ranges, zone: zone.clone() });
            }
        }
    }
    Ok(outdated)
}

/// Stores the new instants. The caller holds the locks of the activity and its lots. A default `revealAt` moves with
/// the day; another one, and the deadline, move only as far as they must to stay valid.
pub async fn recalculate_instants(connection: &mut PgConnection, outdated: &OutdatedActivity, now: Time) -> Result<()> {
    let OutdatedActivity { activity, ranges, zone } = outdated;
    let starts_at = activity.day.at(0, zone);
    let reveal_at = if activity.reveal_at == activity.starts_at - DEFAULT_REVEAL_LEAD_TIME {
        starts_at - DEFAULT_REVEAL_LEAD_TIME
    } else {
        ranges.iter().map(|range| activity.day.at(range.hour, zone)).fold(activity.reveal_at, Time::min)
    };
    sqlx::query(
        "UPDATE activities
         SET starts_at = $2, ends_at = $3, reveal_at = $4, zone_release = $5,
             apply_deadline = CASE WHEN apply_deadline >= $2 THEN $2 - interval '1 second' ELSE apply_deadline END
         WHERE id = $1",
    )
    .bind(activity.id)
    .bind(starts_at)
    .bind(activity.day.at(24, zone))
    .bind(reveal_at)
    .bind(zone.release())
    .execute(&mut *connection)
    .await?;
    for range in ranges {
        let times = RangeTimes::from_hours(activity.day, range.hour, range.end_hour, zone);
        update_range_times(connection, range.id, times).await?;
    }

    let actor = Caller::new("doorbuster", Role::Service);
    let detail = json!({ "timeZone": zone.name(), "zoneRelease": zone.release(), "startsAt": starts_at });
    audit::record(connection, &actor, now, "activity.rescheduled", &[activity.id], detail).await
}
