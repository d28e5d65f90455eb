//! Builds the input that repeats an activity at another time.

use async_graphql::InputObject;
use chrono::{DurationRound, TimeDelta};

use super::input::{ActivityInput, RangeInput};
use super::model::{Activity, Range};
use super::raffle_input::RaffleInput;
use super::schedule::{DEFAULT_REVEAL_LEAD_TIME, check_whole_minute};
use crate::platform::clock::{Day, Time};
use crate::platform::error::{Code, Result};
use crate::platform::time_zone::TimeZone;

pub const MAX_COPIES: usize = 90;
/// Leaves space for a date and a time within the 50 characters of a name.
const MAX_NAME_PREFIX_LENGTH: usize = 33;

/// One copy of an activity. Give either `day` or `startsAt`.
#[derive(Clone, Debug, InputObject)]
pub struct ActivityCopyInput {
    /// The day on which the copy starts. Every time of day stays the same, also across a clock change.
    pub day: Option<Day>,
    /// The instant at which the copy starts, on a whole minute. Every duration stays the same.
    pub starts_at: Option<Time>,
    /// By default, the original's name followed by the copy's start.
    pub name: Option<String>,
    /// By default, the original's channel.
    pub channel: Option<String>,
}

impl ActivityCopyInput {
    /// Returns the input of the copy, with its ranges in the order of `ranges`. `zone` is the shop's.
    pub fn build_input(&self, source: &Activity, ranges: &[Range], zone: &TimeZone) -> Result<ActivityInput> {
        let source_zone = source.load_time_zone()?;
        let (offset, suffix) = match (self.day, self.starts_at) {
            (Some(day), None) => (day.0 - source.day.0, day.to_string()),
            (None, Some(starts_at)) => {
                if let Err((_, message)) = check_whole_minute("startsAt", starts_at) {
                    return Err(Code::Invalid.at("input.startsAt", message).into());
                }
                (starts_at - source.starts_at, zone.to_local(starts_at).format("%Y-%m-%d %H:%M").to_string())
            }
            _ => return Err(Code::Invalid.at("input.day", "Give exactly one of day and startsAt.").into()),
        };
        let shift = |time: Time| match self.day {
            Some(_) => zone.to_instant(source_zone.to_local(time) + offset),
            None => time + offset,
        };
        let day = self.day.filter(|_| source.is_short_form);
        let copy_range = |range: &Range| {
            // A range that an operator ended with `endNow` does not end on a whole minute.
            let ends_at = range.ends_at.duration_round_up(TimeDelta::minutes(1)).unwrap_or(range.ends_at);
            RangeInput {
                id: None,
                name: range.name.clone(),
                starts_at: day.is_none().then(|| shift(range.starts_at)),
                ends_at: day.is_none().then(|| shift(ends_at)),
                hour: day.map(|_| range.hour),
                end_hour: day.map(|_| range.end_hour),
                raffle: RaffleInput::from_range(range).map(|raffle| RaffleInput {
                    entries_open_at: shift(raffle.entries_open_at),
                    entries_close_at: shift(raffle.entries_close_at),
                }),
            }
        };
        let name_prefix: String = source.name.chars().take(MAX_NAME_PREFIX_LENGTH).collect();
        // The epoch marks an activity from before `revealAt` existed.
        let has_default_reveal =
            [source.starts_at - DEFAULT_REVEAL_LEAD_TIME, Time::UNIX_EPOCH].contains(&source.reveal_at);
        Ok(ActivityInput {
            name: self.name.clone().unwrap_or_else(|| format!("{} {suffix}", name_prefix.trim_end())),
            channel: self.channel.as_ref().unwrap_or(&source.channel).clone(),
            day,
            starts_at: day.is_none().then(|| shift(source.starts_at)),
            ends_at: day.is_none().then(|| shift(source.ends_at)),
            apply_deadline: source.apply_deadline.map(shift),
            reveal_at: (!has_default_reveal).then(|| shift(source.reveal_at)),
            rules: source.rules.clone(),
            hold_seconds: source.hold_seconds,
            hides_other_skus: source.hides_other_skus,
            ranges: ranges.iter().map(copy_range).collect(),
        })
    }
}
