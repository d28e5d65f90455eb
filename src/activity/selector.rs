//! Finds a range of an activity by its id or its start.

use std::fmt;

use super::model::{Range, RangeId};
use crate::platform::clock::Time;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RangeSelector {
    Id(RangeId),
    /// The time of day at which the range starts, in its activity's time zone.
    TimeOfDay {
        hour: i32,
        minute: i32,
    },
    Instant(Time),
}

impl RangeSelector {
    /// Converts the `rangeId` and `hour` fields of an input, which must have exactly one of them.
    pub fn from_input(range_id: Option<RangeId>, hour: Option<i32>) -> Result<Self, String> {
        match (range_id, hour) {
            (Some(id), None) => Ok(Self::Id(id)),
            (None, Some(hour)) => Ok(Self::TimeOfDay { hour, minute: 0 }),
            (None, None) => Err("The range is missing. Give rangeId or hour.".into()),
            (Some(id), Some(hour)) => Err(format!("rangeId {id} cannot be combined with hour {hour}. Omit one.")),
        }
    }

    /// The error is the rest of a sentence whose subject is the selector.
    pub fn find_range(self, ranges: &[Range]) -> Result<&Range, String> {
        let matches = ranges.iter().filter(|range| match self {
            Self::Id(id) => range.id == id,
            Self::TimeOfDay { hour, minute } => (range.hour, range.minute) == (hour, minute),
            Self::Instant(starts_at) => range.starts_at == starts_at,
        });
        let matches: Vec<&Range> = matches.collect();
        let find_unnamed = || matches.iter().copied().find(|range| range.name.is_none());
        let selected = match matches[..] {
            [] if matches!(self, Self::Id(_)) => return Err("is not a range of this activity.".into()),
            [] => return Err("is not the start of a range of this activity.".into()),
            [only] => Some(only),
            // Of ranges that start together, the one without a name has no other way to be selected.
            [first, ..] => find_unnamed().filter(|_| matches.iter().all(|range| range.starts_at == first.starts_at)),
        };
        let remedy = "Give the range's name or its date and time, or in the API its rangeId.";
        selected.ok_or_else(|| format!("is the start of {} ranges. {remedy}", matches.len()))
    }
}

impl fmt::Display for RangeSelector {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => write!(formatter, "rangeId {id}"),
            Self::TimeOfDay { hour, minute: 0 } => write!(formatter, "hour {hour}"),
            Self::TimeOfDay { hour, minute } => write!(formatter, "{hour:02}:{minute:02}"),
            Self::Instant(starts_at) => write!(formatter, "{starts_at}"),
        }
    }
}
