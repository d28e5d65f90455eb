//! The activity and range records.

use async_graphql::{Enum, SimpleObject};
use sqlx::FromRow;

use crate::platform::clock::{Day, Time};
use crate::platform::error::{Error, Result};
use crate::platform::time_zone::TimeZone;

crate::serial_id!(ActivityId);
crate::serial_id!(RangeId);

/// A flash sale of up to 90 days, which consists of ranges.
#[derive(Clone, Debug, FromRow, SimpleObject)]
#[graphql(complex)]
pub struct Activity {
    /// The activity's id.
    pub id: ActivityId,
    /// Unique among activities.
    pub name: String,
    /// Activities of one channel never overlap. Different channels run at the same time.
    pub channel: String,
    /// The day on which it starts, in `timeZone`.
    pub day: Day,
    /// The IANA time zone of its day and hours: the shop's when the activity was created.
    pub time_zone: String,
    /// The first instant of the activity. For one that was given a `day`, the start of that day.
    pub starts_at: Time,
    /// The first instant after the activity. It moves when a range is extended beyond it.
    pub ends_at: Time,
    /// Until then only operators, the service and a good's seller can read its goods.
    pub reveal_at: Time,
    /// Sellers may apply until then. If null, only operators enter goods.
    pub apply_deadline: Option<Time>,
    /// The terms, as plain text.
    pub rules: Option<String>,
    /// How long an order holds its units while it waits for payment.
    pub hold_seconds: i32,
    /// Whether a product's other SKUs are off the shelf while one of them is on sale.
    pub hides_other_skus: bool,
    #[graphql(skip)]
    pub released: bool,
    /// Whether the activity is one day, and every range was given in hours.
    #[graphql(skip)]
    pub is_short_form: bool,
}

/// The status of an activity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum)]
pub enum ActivityStatus {
    /// A draft, which only operators see. It remains a draft after its `endsAt`.
    Editing,
    /// Public, and upcoming or running.
    Released,
    /// Public, and its `endsAt` has passed.
    Over,
}

impl Activity {
    pub fn get_status(&self, now: Time) -> ActivityStatus {
        if !self.released {
            ActivityStatus::Editing
        } else if now < self.ends_at {
            ActivityStatus::Released
        } else {
            ActivityStatus::Over
        }
    }

    pub fn has_begun(&self, now: Time) -> bool {
        self.released && now >= self.starts_at
    }

    pub fn accepts_applications(&self, now: Time) -> bool {
        self.released && self.apply_deadline.is_some_and(|deadline| now < deadline)
    }

    pub fn load_time_zone(&self) -> Result<TimeZone> {
        self.time_zone.parse().map_err(Error::internal)
    }
}

/// A time slot of an activity.
#[derive(Clone, Debug, FromRow, SimpleObject)]
#[graphql(complex)]
pub struct Range {
    /// The range's id.
    pub id: RangeId,
    #[graphql(skip)]
    pub activity_id: ActivityId,
    /// Unique within the activity. Null if the range was given no name.
    pub name: Option<String>,
    /// The hour of `startsAt` in the activity's time zone, 0 to 23.
    pub hour: i32,
    #[graphql(skip)]
    pub minute: i32,
    /// The hour of `endsAt` in the activity's time zone, rounded up: 1 to 24. It can be on a later day than `hour`.
    pub end_hour: i32,
    /// When its goods go on sale, inclusive.
    pub starts_at: Time,
    /// When its goods stop being on sale, exclusive.
    pub ends_at: Time,
    /// Both are set for a raffle.
    #[graphql(skip)]
    pub entries_open_at: Option<Time>,
    #[graphql(skip)]
    pub entries_close_at: Option<Time>,
}

impl Range {
    /// Identifies the range in a message, after the word "range".
    pub fn format_label(&self) -> String {
        match &self.name {
            Some(name) => format!("\"{name}\""),
            None => format!("{} (from {:02}:{:02})", self.id, self.hour, self.minute),
        }
    }
}
