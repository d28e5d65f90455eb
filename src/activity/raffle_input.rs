//! The times that make a range a raffle. `raffle::sync_activity` checks them against the clock and earlier entries.

use async_graphql::InputObject;
use chrono::SubsecRound;
use serde::Serialize;

use super::model::Range;
use super::schedule::FieldError;
use crate::platform::clock::Time;

/// When a raffle takes entries. Once they have opened, only `entriesCloseAt` can change, and only before it passes.
#[derive(Clone, Copy, Debug, InputObject, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RaffleInput {
    /// The first instant at which shoppers can enter. Not before the activity's `revealAt`.
    pub entries_open_at: Time,
    /// The first instant at which they cannot: in the future, and before the range starts.
    pub entries_close_at: Time,
}

impl RaffleInput {
    pub(super) fn from_range(range: &Range) -> Option<Self> {
        Some(Self { entries_open_at: range.entries_open_at?, entries_close_at: range.entries_close_at? })
    }

    /// `reveal_at` is `None` if the activity's follows from its raffles.
    pub(super) fn validate(self, starts_at: Time, reveal_at: Option<Time>) -> Result<(), FieldError> {
        // Postgres stores microseconds.
        let [opens_at, closes_at] = [self.entries_open_at, self.entries_close_at].map(|time| time.trunc_subsecs(6));
        if closes_at <= opens_at {
            let message =
                format!("entriesCloseAt {closes_at} is not after entriesOpenAt {opens_at}. Give a later time.");
            Err(("raffle.entriesCloseAt", message))
        } else if closes_at >= starts_at {
            let cause = format!("entriesCloseAt {closes_at} is not before the range's start, {starts_at}");
            Err(("raffle.entriesCloseAt", format!("{cause}. Give an earlier time.")))
        } else if let Some(reveal_at) = reveal_at.filter(|reveal_at| *reveal_at > self.entries_open_at) {
            let cause = format!("entriesOpenAt {opens_at} is before the activity's revealAt, {reveal_at}");
            Err(("raffle.entriesOpenAt", format!("{cause}, so shoppers could not see the goods. Give a later time.")))
        } else {
            Ok(())
        }
    }
}
