//! Validates an activity's input, and converts both of its forms (a day with hours, or instants) to instants.

use std::collections::HashSet;

use chrono::{Datelike, TimeDelta, Timelike};

use super::input::{ActivityInput, MAX_RANGES, RangeInput, parse_channel};
use super::model::{Range, RangeId};
use crate::platform::clock::{Day, Time};
use crate::platform::error::{Code, Error, Problems, Result};
use crate::platform::text;
use crate::platform::time_zone::TimeZone;

pub(super) const MAX_DURATION: TimeDelta = TimeDelta::days(90);
pub(super) const DEFAULT_REVEAL_LEAD_TIME: TimeDelta = TimeDelta::hours(24);

/// The name of an invalid input field, and the message.
pub(super) type FieldError = (&'static str, String);

/// A valid `ActivityInput`.
pub(super) struct Schedule<'a> {
    pub bounds: Bounds,
    pub reveal_at: Time,
    pub is_short_form: bool,
    pub ranges: Vec<RangePlan<'a>>,
}

/// The times of an activity, against which its ranges are resolved.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    /// The day that hours refer to, if the activity is one whole day.
    pub day: Option<Day>,
    pub starts_at: Time,
    pub ends_at: Time,
    /// The latest valid end of a range. It is after `ends_at` if the activity grows with the range.
    pub max_ends_at: Time,
    /// The activity's `reveal_at`, unless that is left to the default.
    pub reveal_at: Option<Time>,
}

/// A valid `RangeInput`.
pub(super) struct RangePlan<'a> {
    /// The stored range that it replaces.
    pub id: Option<RangeId>,
    pub input: &'a RangeInput,
    pub times: RangeTimes,
}

/// The time columns of a range.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RangeTimes {
    pub starts_at: Time,
    pub ends_at: Time,
    pub(super) hour: i32,
    pub(super) minute: i32,
    pub(super) end_hour: i32,
}

impl RangeTimes {
    pub(super) fn from_hours(day: Day, hour: i32, end_hour: i32, zone: &TimeZone) -> Self {
        Self { starts_at: day.at(hour, zone), ends_at: day.at(end_hour, zone), hour, minute: 0, end_hour }
    }

    pub(super) fn from_instants(starts_at: Time, ends_at: Time, zone: &TimeZone) -> Self {
        let (first, last) = (zone.to_local(starts_at), zone.to_local(ends_at - TimeDelta::microseconds(1)));
        let [hour, minute, end_hour] = [first.hour(), first.minute(), last.hour() + 1].map(|value| value as i32);
        Self { starts_at, ends_at, hour, minute, end_hour }
    }
}

/// Also bounds the year, so that no arithmetic on `time` overflows.
///
/// Caches rely on whole minutes: what is running changes only on the minute, or by a write.
pub(super) fn check_whole_minute(field: &'static str, time: Time) -> Result<(), FieldError> {
    if time.second() != 0 || time.nanosecond() != 0 {
        return Err((field, format!("{field} {time} is not on a whole minute. Set its seconds to 0.")));
    } else if !(1..=9999).contains(&time.year()) {
        return Err((field, format!("{field} {time} is out of range. Use a year from 1 to 9999.")));
    }
    Ok(())
}

/// Checks that a range from `starts_at` to `ends_at` is not empty, and lies within `bounds`.
pub(super) fn check_range_window(starts_at: Time, ends_at: Time, bounds: &Bounds) -> Result<(), FieldError> {
    let Bounds { starts_at: min_starts_at, max_ends_at, .. } = *bounds;
    if starts_at < min_starts_at {
        let remedy = "Choose a later time, or start the activity earlier.";
        Err(("startsAt", format!("startsAt {starts_at} is before the activity's start, {min_starts_at}. {remedy}")))
    } else if ends_at <= starts_at {
        Err(("endsAt", format!("endsAt {ends_at} is not after startsAt {starts_at}. Give a later endsAt.")))
    } else if ends_at > max_ends_at {
        Err(("endsAt", format!("endsAt {ends_at} is after {max_ends_at}, the latest end that the activity allows.")))
    } else {
        Ok(())
    }
}

impl ActivityInput {
    /// `stored_ranges` are the activity's ranges before an update.
    pub(super) fn resolve(&self, stored_ranges: &[Range], zone: &TimeZone, now: Time) -> Result<Schedule<'_>> {
        let mut errors = Problems::default();
        errors.check("input.name", text::trimmed("A name", &self.name, 1..=50));
        errors.check("input.channel", parse_channel(&self.channel));
        errors.check("input.rules", text::check("The rules text", self.rules.as_deref().unwrap_or(""), 0..=1_000));
        let mut add_error =
            |field: &str, message: String| errors.add(Code::Invalid, format_args!("input.{field}"), message);

        if !(1..=86_400).contains(&self.hold_seconds) {
            add_error("holdSeconds", format!("holdSeconds must be 1 to 86,400, not {}.", self.hold_seconds));
        }
        let has_valid_count = (1..=MAX_RANGES).contains(&self.ranges.len());
        if !has_valid_count {
            add_error("ranges", format!("An activity has 1 to {MAX_RANGES} ranges, not {}.", self.ranges.len()));
        }
        let bounds = self.resolve_bounds(zone, now).map_err(|(field, message)| add_error(field, message));
        let (Ok(bounds), true) = (bounds, has_valid_count) else { return Err(Error::Refused(errors.0)) };

        if let Some(deadline) = self.apply_deadline.filter(|deadline| *deadline >= bounds.starts_at) {
            let message = format!("applyDeadline {deadline} must be before the activity starts, {}.", bounds.starts_at);
            add_error("applyDeadline", message);
        }
        let (mut ranges, mut keys) = (Vec::new(), RangeKeys::default());
        for (index, input) in self.ranges.iter().enumerate() {
            match input.resolve(&bounds, &mut keys, zone) {
                Ok(plan) => ranges.push(plan),
                Err((field, message)) => add_error(&format!("ranges.{index}.{field}"), message),
            }
        }
        // A good that is on sale is therefore always public, and quotes, shelves and events need no check of their own.
        let first_start = ranges.iter().map(|range| range.times.starts_at).min();
        if let Some((reveal_at, starts_at)) = self.reveal_at.zip(first_start).filter(|(reveal, start)| reveal > start) {
            add_error("revealAt", format!("revealAt {reveal_at} is after the start of the first range, {starts_at}."));
        }
        errors.finish()?;

        match_stored_ranges(&mut ranges, stored_ranges)?;
        let entry_openings = self.ranges.iter().filter_map(|range| Some(range.raffle?.entries_open_at));
        let default_reveal_at = entry_openings.fold(bounds.starts_at - DEFAULT_REVEAL_LEAD_TIME, Time::min);
        Ok(Schedule {
            bounds,
            reveal_at: self.reveal_at.unwrap_or(default_reveal_at),
            is_short_form: self.ranges.iter().all(|range| range.hour.is_some()),
            ranges,
        })
    }

    fn resolve_bounds(&self, zone: &TimeZone, now: Time) -> Result<Bounds, FieldError> {
        let (starts_at, ends_at) = match (self.day, self.starts_at, self.ends_at) {
            (Some(day), None, None) if day < Day::of(now, zone) => {
                Err(("day", format!("{day} has passed. Choose today or a later day.")))
            }
            (Some(day), None, None) => Ok((day.at(0, zone), day.at(24, zone))),
            (Some(day), ..) => Err(("day", format!("day {day} cannot be combined with startsAt or endsAt. Omit it."))),
            (None, None, _) => Err(("startsAt", "startsAt is missing. Give startsAt and endsAt, or day.".into())),
            (None, _, None) => Err(("endsAt", "endsAt is missing. Give startsAt and endsAt, or day.".into())),
            (None, Some(starts_at), Some(ends_at)) => {
                check_activity_window(starts_at, ends_at, now).map(|()| (starts_at, ends_at))
            }
        }?;
        Ok(Bounds { day: self.day, starts_at, ends_at, max_ends_at: ends_at, reveal_at: self.reveal_at })
    }
}

fn check_activity_window(starts_at: Time, ends_at: Time, now: Time) -> Result<(), FieldError> {
    check_whole_minute("startsAt", starts_at)?;
    check_whole_minute("endsAt", ends_at)?;
    let cause = if ends_at <= starts_at {
        format!("is not after startsAt {starts_at}. Give a later endsAt")
    } else if ends_at - starts_at > MAX_DURATION {
        format!("is more than {} days after startsAt {starts_at}. Split the activity", MAX_DURATION.num_days())
    } else if ends_at <= now {
        "has passed. Give a time in the future".to_owned()
    } else {
        return Ok(());
    };
    Err(("endsAt", format!("endsAt {ends_at} {cause}.")))
}

impl RangeInput {
    /// `keys` are those of the activity's other ranges, and gain this one's.
    pub(super) fn resolve(
        &self,
        bounds: &Bounds,
        keys: &mut RangeKeys,
        zone: &TimeZone,
    ) -> Result<RangePlan<'_>, FieldError> {
        if let Some(name) = &self.name {
            text::trimmed("A range's name", name, 1..=50).map_err(|message| ("name", message))?;
        }
        let times = match (self.hour, self.end_hour, self.starts_at, self.ends_at) {
            (Some(hour), end_hour, None, None) => resolve_hours(hour, end_hour.unwrap_or(24), bounds, keys, zone)?,
            (None, None, Some(starts_at), ends_at) => {
                let ends_at = ends_at.unwrap_or(bounds.ends_at);
                check_whole_minute("startsAt", starts_at)?;
                check_whole_minute("endsAt", ends_at)?;
                check_range_window(starts_at, ends_at, bounds)?;
                RangeTimes::from_instants(starts_at, ends_at, zone)
            }
            (None, _, None, _) => return Err(("startsAt", "The range has no start. Give startsAt or hour.".into())),
            (hour, ..) => {
                let field = if hour.is_some() { "hour" } else { "endHour" };
                return Err((field, format!("{field} cannot be combined with startsAt or endsAt. Use one form.")));
            }
        };
        self.raffle.map_or(Ok(()), |raffle| raffle.validate(times.starts_at, bounds.reveal_at))?;
        keys.insert(self.get_name(), times.starts_at, times.hour)?;
        Ok(RangePlan { id: self.id, input: self, times })
    }
}

fn resolve_hours(
    hour: i32,
    end_hour: i32,
    bounds: &Bounds,
    keys: &mut RangeKeys,
    zone: &TimeZone,
) -> Result<RangeTimes, FieldError> {
    let Some(day) = bounds.day else {
        return Err(("hour", format!("hour {hour} needs an activity of one whole day. Give startsAt instead.")));
    };
    if !(0..=23).contains(&hour) {
        return Err(("hour", format!("hour must be 0 to 23, not {hour}.")));
    } else if !keys.hours.insert(hour) {
        return Err(("hour", format!("Two ranges start at hour {hour}. Give each its own hour.")));
    } else if !(hour + 1..=24).contains(&end_hour) {
        return Err(("endHour", format!("endHour must be {} to 24 for hour {hour}, not {end_hour}.", hour + 1)));
    }
    let times = RangeTimes::from_hours(day, hour, end_hour, zone);
    if times.starts_at >= times.ends_at {
        return Err(("hour", format!("A clock change in {zone} skips all of hours {hour} to {end_hour} on {day}.")));
    }
    Ok(times)
}

/// What identifies the ranges of one activity, so that a spreadsheet can name each of them.
#[derive(Default)]
pub(super) struct RangeKeys {
    /// In lowercase.
    names: HashSet<String>,
    /// The start and the hour of each range without a name. Two hours have one start if a clock change skips the first.
    unnamed_starts: HashSet<(Time, i32)>,
    hours: HashSet<i32>,
}

impl RangeKeys {
    pub fn from_ranges<'a>(ranges: impl IntoIterator<Item = &'a Range>) -> Self {
        let mut keys = Self::default();
        for range in ranges {
            match &range.name {
                Some(name) => keys.names.insert(name.to_lowercase()),
                None => keys.unnamed_starts.insert((range.starts_at, range.hour)),
            };
            keys.hours.extend((range.minute == 0).then_some(range.hour));
        }
        keys
    }

    pub fn insert(&mut self, name: Option<&str>, starts_at: Time, hour: i32) -> Result<(), FieldError> {
        match name {
            Some(name) if !self.names.insert(name.to_lowercase()) => {
                Err(("name", format!("Another range of the activity has the name \"{name}\". Choose another.")))
            }
            None if !self.unnamed_starts.insert((starts_at, hour)) => {
                let remedy = "Choose another time, or name one of the ranges.";
                Err(("startsAt", format!("Another range without a name starts at {starts_at}. {remedy}")))
            }
            _ => Ok(()),
        }
    }
}

/// Sets the id of each plan that replaces a stored range: by its `id`, else by its name, else by its start.
fn match_stored_ranges(plans: &mut [RangePlan], stored_ranges: &[Range]) -> Result<()> {
    let mut unmatched: Vec<&Range> = stored_ranges.iter().collect();
    let mut take_range = |is_match: &dyn Fn(&Range) -> bool| {
        unmatched.iter().position(|range| is_match(range)).map(|index| unmatched.remove(index).id)
    };
    let mut errors = Problems::default();
    for (index, id) in plans.iter().enumerate().filter_map(|(index, plan)| Some((index, plan.id?))) {
        if take_range(&|range| range.id == id).is_none() {
            let message =
                format!("id {id} is not a range of this activity, or is given twice. Omit it for a new range.");
            errors.add(Code::NotFound, format_args!("input.ranges.{index}.id"), message);
        }
    }
    let has_name = |plan: &RangePlan, range: &Range| range.name.as_deref() == plan.input.get_name();
    let has_start = |plan: &RangePlan, range: &Range| match plan.input.hour {
        Some(hour) => (range.hour, range.minute) == (hour, 0),
        None => range.starts_at == plan.times.starts_at,
    };
    for plan in plans.iter_mut().filter(|plan| plan.id.is_none()) {
        plan.id = take_range(&|range| has_name(plan, range) && (range.name.is_some() || has_start(plan, range)));
    }
    for plan in plans.iter_mut().filter(|plan| plan.id.is_none()) {
        plan.id = take_range(&|range| has_start(plan, range));
    }
    errors.finish()
}
