//! Activities and ranges at any minute, channels, copies and rescheduling.

mod channels;
mod copies;
mod rescheduling;
mod times;

use chrono::{DateTime, Utc};

use crate::support::*;

fn get_window(object: &Value) -> [DateTime<Utc>; 2] {
    [object["startsAt"].instant(), object["endsAt"].instant()]
}

/// Releases [`build_channel_input`], and returns the ids of the activity and its range.
async fn release_channel(
    shop: &Shop,
    name: &str,
    starts_at: DateTime<Utc>,
    ends_at: DateTime<Utc>,
) -> (String, String) {
    let activity = shop.operator().announce_activity(build_channel_input(name, starts_at, ends_at)).await.accepted();
    (activity.id(), activity["ranges"][0].id())
}
