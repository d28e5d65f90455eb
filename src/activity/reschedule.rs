//! Adds, moves, extends and ends one range, also while its activity runs. `campaign` applies the change to its goods.

use chrono::TimeDelta;
use serde_json::{Value, json};
use sqlx::PgConnection;

use super::input::{MAX_RANGES, RangeInput};
use super::model::{Activity, ActivityStatus, Range};
use super::read::list_ranges;
use super::schedule::{
    Bounds, FieldError, MAX_DURATION, RangeKeys, RangeTimes, check_range_window, check_whole_minute,
};
use super::store::{reserve_channel, store_ranges, update_range_times};
use crate::event::Outbox;
use crate::event::audit::{self, Change};
use crate::platform::caller::Caller;
use crate::platform::clock::Time;
use crate::platform::error::{Code, Error, Result};
use crate::platform::time_zone::TimeZone;

/// More than `write_order_batch` lets the time of an order be ahead of Postgres's clock.
pub const MAX_CLOCK_LEAD: TimeDelta = TimeDelta::milliseconds(60);

/// The arguments of `rangeReschedule`. `None` keeps the stored value.
#[derive(Clone, Copy)]
pub struct RangeChange {
    pub starts_at: Option<Time>,
    pub ends_at: Option<Time>,
    pub end_now: bool,
}

impl RangeChange {
    /// Returns the new times of `range`, or `None` if it has them already. `ranges` are all those of `activity`.
    pub fn resolve(
        &self,
        activity: &Activity,
        ranges: &[Range],
        range: &Range,
        zone: &TimeZone,
        now: Time,
    ) -> Result<Option<RangeTimes>> {
        let reject = |code: Code, field, message: String| Err(code.at(field, message).into());
        if self.end_now == (self.starts_at.is_some() || self.ends_at.is_some()) {
            return reject(Code::Invalid, "endNow", "Give either endNow: true, or startsAt, endsAt or both.".into());
        }
        let (starts_at, ends_at) = (self.starts_at.unwrap_or(range.starts_at), self.ends_at.unwrap_or(range.ends_at));
        let has_begun = activity.released && now + MAX_CLOCK_LEAD >= range.starts_at;
        let has_ended = activity.released && now >= range.ends_at;
        let label = range.format_label();

        let is_unchanged =
            if self.end_now { has_ended } else { (starts_at, ends_at) == (range.starts_at, range.ends_at) };
        if is_unchanged {
            return Ok(None);
        } else if has_ended {
            let message = format!("Range {label} ended at {}. Add another with rangeAdd.", range.ends_at);
            return reject(Code::Ended, "id", message);
        } else if has_begun && starts_at != range.starts_at {
            let message = format!("Range {label} started at {}, so startsAt cannot be {starts_at}.", range.starts_at);
            return reject(Code::ActivityStarted, "startsAt", message + " Omit startsAt.");
        } else if self.end_now && !has_begun {
            let message = format!("Range {label} has not started, so it cannot end now. Move it, or use rangePause.");
            return reject(Code::NotStarted, "endNow", message);
        }

        let ends_at = if has_begun && (self.end_now || is_current_minute(ends_at, now)) {
            now.max(starts_at + TimeDelta::microseconds(1))
        } else {
            check_new_window(activity, range, starts_at, ends_at, zone, now).map_err(convert_error(""))?;
            ends_at
        };
        let times = RangeTimes::from_instants(starts_at, ends_at, zone);
        if starts_at == range.starts_at {
            return Ok(Some(RangeTimes { hour: range.hour, minute: range.minute, ..times }));
        }
        let mut keys = RangeKeys::from_ranges(ranges.iter().filter(|other| other.id != range.id));
        keys.insert(range.name.as_deref(), starts_at, times.hour).map_err(convert_error(""))?;
        Ok(Some(times))
    }
}

/// Times are given to the minute, and the minute can change before a request arrives, so a time in the current or the
/// previous minute means `now`.
fn is_current_minute(time: Time, now: Time) -> bool {
    time <= now && now - time < TimeDelta::minutes(2)
}

fn check_new_window(
    activity: &Activity,
    range: &Range,
    starts_at: Time,
    ends_at: Time,
    zone: &TimeZone,
    now: Time,
) -> Result<(), FieldError> {
    check_whole_minute("startsAt", starts_at)?;
    check_whole_minute("endsAt", ends_at)?;
    if activity.released && starts_at != range.starts_at && starts_at < now && !is_current_minute(starts_at, now) {
        return Err(("startsAt", format!("startsAt {starts_at} has passed. Give the current minute or a later one.")));
    }
    if let Some(closes_at) = range.entries_close_at.filter(|closes_at| starts_at <= *closes_at) {
        let cause = format!("startsAt {starts_at} is not after the raffle's entriesCloseAt, {closes_at}");
        return Err(("startsAt", format!("{cause}. Give a later time.")));
    }
    check_range_window(starts_at, ends_at, &get_bounds(activity, zone))?;
    check_sells_in_future(activity, starts_at, ends_at, ["startsAt", "endsAt"], now)
}

/// Checks that a range has time left, and that its goods are revealed by then.
fn check_sells_in_future(
    activity: &Activity,
    starts_at: Time,
    ends_at: Time,
    [start_field, end_field]: [&'static str; 2],
    now: Time,
) -> Result<(), FieldError> {
    let reveal_at = activity.reveal_at;
    if ends_at <= now {
        let remedy = "Give a later time. To end a running range, use rangeReschedule with endNow.";
        Err((end_field, format!("The end of the range, {ends_at}, has passed. {remedy}")))
    } else if reveal_at > starts_at.max(now) {
        let cause = format!("The start of the range, {starts_at}, is before the activity's revealAt, {reveal_at}");
        Err((start_field, format!("{cause}. Give a later time.")))
    } else {
        Ok(())
    }
}

fn get_bounds(activity: &Activity, zone: &TimeZone) -> Bounds {
    let Activity { day, starts_at, ends_at, .. } = *activity;
    let is_whole_day = (starts_at, ends_at) == (day.at(0, zone), day.at(24, zone));
    Bounds {
        day: is_whole_day.then_some(day),
        starts_at,
        ends_at,
        max_ends_at: starts_at + MAX_DURATION,
        reveal_at: Some(activity.reveal_at),
    }
}

fn convert_error(prefix: &'static str) -> impl Fn(FieldError) -> Error {
    move |(field, message)| Code::Invalid.at(format_args!("{prefix}{field}"), message).into()
}

/// Stores `times`, which come from [`RangeChange::resolve`]. The caller has reserved the channel for them, and holds
/// the locks of the activity and of the range's lots.
pub async fn reschedule_range(
    connection: &mut PgConnection,
    actor: &Caller,
    activity: &Activity,
    old: &Range,
    times: RangeTimes,
    now: Time,
) -> Result<Range> {
    let new = update_range_times(connection, old.id, times).await?;
    extend_activity(connection, activity, new.ends_at, false).await?;

    let mut data = build_event_data(&new);
    (data["previousStartsAt"], data["previousEndsAt"]) = (json!(old.starts_at), json!(old.ends_at));
    let to_json = |range: &Range| {
        let activity_ends_at = activity.ends_at.max(range.ends_at);
        json!({ "startsAt": range.starts_at, "endsAt": range.ends_at, "activityEndsAt": activity_ends_at })
    };
    let change = Change { old: to_json(old), new: to_json(&new), reason: None };
    record_change(connection, actor, now, "range.rescheduled", &new, &data, change).await?;
    Ok(new)
}

/// The caller holds the lock of `activity`.
pub async fn add_range(
    connection: &mut PgConnection,
    actor: &Caller,
    activity: &Activity,
    input: &RangeInput,
    now: Time,
) -> Result<Range> {
    let ranges = list_ranges(&mut *connection, &[activity.id]).await?;
    if activity.get_status(now) == ActivityStatus::Over {
        let message = format!("Activity {} ended at {}. Create another activity.", activity.id, activity.ends_at);
        return Err(Code::Ended.at("activityId", message).into());
    } else if ranges.len() >= MAX_RANGES {
        let message =
            format!("Activity {} has {MAX_RANGES} ranges, the maximum. Create another activity.", activity.id);
        return Err(Code::Invalid.at("activityId", message).into());
    } else if let Some(id) = input.id {
        return Err(Code::Invalid.at("input.id", format!("A new range cannot have id {id}. Omit it.")).into());
    }
    let (zone, is_short_form) = (activity.load_time_zone()?, input.hour.is_some());
    let plan = input.resolve(&get_bounds(activity, &zone), &mut RangeKeys::from_ranges(&ranges), &zone);
    let plan = plan.map_err(convert_error("input."))?;
    let RangeTimes { starts_at, ends_at, .. } = plan.times;
    let fields = if is_short_form { ["hour", "endHour"] } else { ["startsAt", "endsAt"] };
    check_sells_in_future(activity, starts_at, ends_at, fields, now).map_err(convert_error("input."))?;
    reserve_channel(connection, activity, ends_at, "input.endsAt").await?;

    let range = store_ranges(connection, activity.id, &[plan]).await?.pop();
    let range = range.ok_or_else(|| Error::internal("the insert into ranges returned no row"))?;
    extend_activity(connection, activity, ends_at, is_short_form).await?;
    let data = build_event_data(&range);
    let change = Change { old: Value::Null, new: data.clone(), reason: None };
    record_change(connection, actor, now, "range.added", &range, &data, change).await?;
    Ok(range)
}

/// Makes `activity` last until at least `ends_at`. `is_short_form` tells whether the changed range was given in hours.
async fn extend_activity(
    connection: &mut PgConnection,
    activity: &Activity,
    ends_at: Time,
    is_short_form: bool,
) -> Result<()> {
    let update = sqlx::query(
        "UPDATE activities SET ends_at = greatest(ends_at, $2), is_short_form = is_short_form AND $3 WHERE id = $1",
    );
    update.bind(activity.id).bind(ends_at).bind(is_short_form).execute(connection).await?;
    Ok(())
}

fn build_event_data(range: &Range) -> Value {
    let Range { id, activity_id, name, starts_at, ends_at, .. } = range;
    json!({ "rangeId": id, "activityId": activity_id, "name": name, "startsAt": starts_at, "endsAt": ends_at })
}

/// Writes the event and the audit entry of `action`.
async fn record_change(
    connection: &mut PgConnection,
    actor: &Caller,
    now: Time,
    action: &str,
    range: &Range,
    event_data: &Value,
    change: Change<'_>,
) -> Result<()> {
    let mut outbox = Outbox::new(now);
    outbox.add(action, event_data)?;
    outbox.store(connection).await?;
    audit::record_change(connection, actor, now, action, range.id, change).await
}
