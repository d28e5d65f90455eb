//! Inputs and operations for activities and ranges that are given as instants.

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Value, json};

use super::{Client, TODAY, USER_ERRORS, application_input, at, operation, with};

const RANGE: &str = "range { id name startsAt endsAt activity { endsAt } }";

/// `time` is `HH:MM`, `day_offset` days after [`TODAY`].
pub fn get_time(day_offset: i64, time: &str) -> DateTime<Utc> {
    at(TODAY, &format!("{time}:00")) + TimeDelta::days(day_offset)
}

pub fn build_range_input(name: &str, starts_at: DateTime<Utc>, ends_at: DateTime<Utc>) -> Value {
    json!({ "name": name, "startsAt": starts_at, "endsAt": ends_at })
}

/// An activity in a channel of its own name, with one range for its whole duration.
pub fn build_channel_input(name: &str, starts_at: DateTime<Utc>, ends_at: DateTime<Utc>) -> Value {
    let ranges = [build_range_input("Main", starts_at, ends_at)];
    json!({ "name": name, "channel": name, "startsAt": starts_at, "endsAt": ends_at, "ranges": ranges })
}

/// [`application_input`] for the range with this id.
pub fn build_offer(sku: &str, range: &str) -> Value {
    with(application_input(sku), json!({ "hour": null, "rangeId": range }))
}

pub fn build_range_add(activity: &str, input: Value) -> (String, Value) {
    let arguments = [("activityId", "ID!", json!(activity)), ("input", "RangeInput!", input)];
    operation("mutation", "rangeAdd", &arguments, &format!("{RANGE} {USER_ERRORS}"))
}

/// `change` may hold `startsAt`, `endsAt` and `endNow`.
pub fn build_reschedule(range: &str, change: Value) -> (String, Value) {
    let arguments = [
        ("id", "ID!", json!(range)),
        ("startsAt", "DateTime", change["startsAt"].clone()),
        ("endsAt", "DateTime", change["endsAt"].clone()),
        ("endNow", "Boolean!", json!(change["endNow"] == true)),
    ];
    operation("mutation", "rangeReschedule", &arguments, &format!("{RANGE} {USER_ERRORS}"))
}

impl Client {
    pub async fn add_range(&self, activity: &str, input: Value) -> Value {
        let (query, variables) = build_range_add(activity, input);
        self.execute_query(&query, variables).await
    }

    pub async fn reschedule_range(&self, range: &str, change: Value) -> Value {
        let (query, variables) = build_reschedule(range, change);
        self.execute_query(&query, variables).await
    }

    /// `flags` are the names of the Boolean arguments that are true.
    pub async fn copy_activity(&self, activity: &str, input: Value, flags: &[&str]) -> Value {
        let mut arguments = vec![("id", "ID!", json!(activity)), ("input", "[ActivityCopyInput!]!", input)];
        arguments.extend(flags.iter().map(|flag| (*flag, "Boolean!", json!(true))));
        let selection = "activities { id name channel status startsAt endsAt revealAt applyDeadline holdSeconds
            ranges { id name startsAt endsAt } } skippedOffers { code message field }";
        self.mutate("activityCopy", &arguments, selection).await
    }
}
