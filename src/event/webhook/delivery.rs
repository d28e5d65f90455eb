//! Groups events into deliveries of bounded size, and serializes them.

use std::fmt::Write;

use bytes::Bytes;

use crate::event::feed::{Event, EventRange};

const MAX_EVENT_COUNT: usize = 500;
const BODY_PREFIX: &str = r#"{"events":["#;
const BODY_SUFFIX: &str = "]}";

pub(super) struct Delivery {
    pub id: String,
    pub body: Bytes,
    pub first_sequence: i64,
    pub last_sequence: i64,
}

impl Delivery {
    /// `events` is not empty, and `json` is their serialized form with commas between.
    fn new(events: &[Event<'_>], json: &str) -> Self {
        let (first, last) = (&events[0], &events[events.len() - 1]);
        Self {
            id: format!("msg_{}_{}", first.format_id(), last.format_id()),
            body: [BODY_PREFIX, json, BODY_SUFFIX].concat().into(),
            first_sequence: first.sequence,
            last_sequence: last.sequence,
        }
    }

    pub fn count_events(&self) -> i64 {
        self.last_sequence - self.first_sequence + 1
    }
}

/// A body exceeds `max_bytes` only if it holds a single event.
pub(super) fn encode_deliveries(range: &EventRange, max_bytes: usize) -> Vec<Delivery> {
    let events: Vec<_> = range.iter().collect();
    let max_json_bytes = max_bytes.saturating_sub(BODY_PREFIX.len() + BODY_SUFFIX.len());
    let (mut deliveries, mut json, mut first_index) = (Vec::new(), String::new(), 0);
    let mut occurred_at = String::new();
    for (index, event) in events.iter().enumerate() {
        if index == 0 || event.occurred_at != events[index - 1].occurred_at {
            occurred_at = event.occurred_at.to_rfc3339();
        }
        let previous_length = json.len();
        if index > 0 {
            json.push(',');
        }
        write_event(&mut json, event, &occurred_at);
        if index > 0 && (json.len() > max_json_bytes || index - first_index == MAX_EVENT_COUNT) {
            deliveries.push(Delivery::new(&events[first_index..index], &json[..previous_length]));
            json.drain(..=previous_length);
            first_index = index;
        }
    }
    if !events.is_empty() {
        deliveries.push(Delivery::new(&events[first_index..], &json));
    }
    deliveries
}

/// The stored data is already JSON, and types are constants, so nothing needs parsing or escaping.
fn write_event(json: &mut String, event: &Event<'_>, occurred_at: &str) {
    let _ = write!(json, r#"{{"id":"{}","sequence":{},"type":""#, event.format_id(), event.sequence);
    json.extend([event.stored.kind, r#"","occurredAt":""#, occurred_at, r#"","data":"#]);
    event.stored.write_data(json);
    json.push('}');
}
