//! The business clock, and the shop's calendar.

use std::fmt;

use async_graphql::{InputValueError, InputValueResult, Scalar, ScalarType, Value};
use chrono::{DateTime, NaiveDate, NaiveTime, SubsecRound, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::time_zone::TimeZone;

pub type Time = DateTime<Utc>;

#[derive(Clone, Copy, Debug)]
pub struct Clock {
    pub offset: TimeDelta,
}

impl Clock {
    /// Cut to the microseconds that Postgres keeps, so that a stored time reads back the same.
    pub fn now(self) -> Time {
        (super::database::clock::now() + self.offset).trunc_subsecs(6)
    }

    /// What the real clock shows when the business clock shows `time`.
    pub fn real(self, time: Time) -> Time {
        time - self.offset
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, sqlx::Type)]
#[sqlx(transparent)]
pub struct Day(pub NaiveDate);

impl Day {
    pub fn of(time: Time, zone: &TimeZone) -> Self {
        Self(zone.to_local(time).date())
    }

    /// When `hour` (0 to 24) begins. An hour that a clock change skips begins at the next instant
    /// that exists, and one that it repeats begins the first time.
    pub fn at(self, hour: i32, zone: &TimeZone) -> Time {
        zone.to_instant(self.0.and_time(NaiveTime::MIN) + TimeDelta::hours(hour.into()))
    }
}

impl fmt::Display for Day {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// A calendar day in the shop's time zone: 2031-11-11.
#[Scalar(name = "Date")]
impl ScalarType for Day {
    fn parse(value: Value) -> InputValueResult<Self> {
        let day = match &value {
            Value::String(text) if text.len() == 10 => text.parse().ok(),
            _ => None,
        };
        day.map(Self).ok_or_else(|| InputValueError::custom("write a day as \"2031-11-11\""))
    }

    fn to_value(&self) -> Value {
        Value::String(self.to_string())
    }
}
