//! Raffles: ranges whose units go to entrants in a verifiable random order.
//!
//! `schedule` commits a raffle to its source of randomness, and `entry` takes entries until the close. `draw` then
//! freezes the list, ranks it by `proof`, and appends the entrants to their goods' waitlists, from which order batches
//! grant the holds. `settle` announces the entries that no unit can reach.
//!
//! A raffle's row is locked before any lot.

mod beacon;
mod draw;
mod entry;
mod model;
pub mod proof;
mod ranking;
mod read;
mod schedule;
mod settle;

pub use self::beacon::{BeaconClient, submit_signature};
pub use self::draw::advance_raffles;
pub use self::entry::{EntryAction, EntryRequest, EntryService, erase_shopper};
pub use self::model::{
    Raffle, RaffleEntry, RaffleEntryStatus, RaffleSource, RaffleStatus, convert_rejection, create_not_a_raffle_error,
};
pub use self::read::{list_entries, list_good_entry_counts, list_raffles, list_ranked_entries, list_shopper_entries};
pub use self::schedule::sync_activity;
pub use self::settle::{is_exhausted, settle_raffles};
