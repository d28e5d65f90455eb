//! Raffles and their entries.

mod entry;
mod raffles;

use async_graphql::MergedObject;

pub(super) use self::entry::load_own_entry;
pub use self::raffles::RaffleQuery;
pub(super) use self::raffles::load_good_entry_count;

#[derive(Default, MergedObject)]
pub struct RaffleMutation(raffles::BeaconMutation, entry::EntryMutation);
