//! The input of an activity and of a range. `schedule` validates it.

use async_graphql::InputObject;
use serde::Serialize;

use super::model::RangeId;
use super::raffle_input::RaffleInput;
use crate::platform::clock::{Day, Time};
use crate::platform::text;

pub const MAX_RANGES: usize = 1_000;
pub const DEFAULT_CHANNEL: &str = "default";

/// A complete activity: an update replaces every field. Give either `day`, or `startsAt` and `endsAt`.
#[derive(Clone, Debug, InputObject, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ActivityInput {
    /// 1 to 50 characters, unique among activities.
    pub name: String,
    /// 1 to 50 characters. Activities of one channel, drafts included, cannot overlap (`DAY_TAKEN`).
    #[graphql(default_with = "DEFAULT_CHANNEL.to_owned()")]
    pub channel: String,
    /// The short form of `startsAt` and `endsAt`: one whole day in the shop's time zone, today or later.
    pub day: Option<Day>,
    /// The first instant of the activity, on a whole minute.
    pub starts_at: Option<Time>,
    /// The first instant after the activity, on a whole minute: in the future, and at most 90 days after `startsAt`.
    pub ends_at: Option<Time>,
    /// Before the activity starts. If null, only operators enter goods.
    pub apply_deadline: Option<Time>,
    /// When its goods become public, at the start of its first range at the latest. By default, 24 hours before
    /// the activity starts.
    pub reveal_at: Option<Time>,
    /// The terms, up to 1,000 characters.
    pub rules: Option<String>,
    /// How long an order holds its units, 1 to 86,400.
    #[graphql(default = 900)]
    pub hold_seconds: i32,
    /// Takes a product's other SKUs off the shelf while one of them is on sale.
    #[graphql(default = false)]
    pub hides_other_skus: bool,
    /// 1 to 1,000 ranges within the activity. They may overlap.
    pub ranges: Vec<RangeInput>,
}

/// A time slot. Give either `startsAt`, or `hour` if the activity has a `day`.
#[derive(Clone, Debug, InputObject, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RangeInput {
    /// For `activityUpdate`: the stored range that this one replaces, which keeps its id and goods. By default, the
    /// range with the same name, or else with the same `hour` or `startsAt`.
    pub id: Option<RangeId>,
    /// 1 to 50 characters, unique within the activity. Of ranges that start together, only one may lack a name.
    pub name: Option<String>,
    /// The first instant at which its goods sell, on a whole minute.
    pub starts_at: Option<Time>,
    /// The first instant at which they no longer do, on a whole minute. By default, the end of the activity.
    pub ends_at: Option<Time>,
    /// The short form of `startsAt`: 0 to 23, and different for each range.
    pub hour: Option<i32>,
    /// The short form of `endsAt`: after `hour`, and by default 24, the end of the day.
    pub end_hour: Option<i32>,
    /// Makes it a raffle: its units go to entrants in a random order, instead of to the first who order.
    pub raffle: Option<RaffleInput>,
}

impl RangeInput {
    pub(super) fn get_name(&self) -> Option<&str> {
        self.name.as_deref().map(str::trim)
    }
}

/// Returns the channel's name as it is stored.
pub fn parse_channel(channel: &str) -> Result<&str, String> {
    text::trimmed("A channel", channel, 1..=50)
}
