//! A raffle and an entry, as rows and as GraphQL objects.

use async_graphql::{Enum, SimpleObject};
use serde::{Deserialize, Serialize};
use sqlx::FromRow;

use super::proof::{self, EntryId, Salt};
use crate::activity::{ActivityId, RangeId};
use crate::order::Rejection;
use crate::platform::beacon::{self, BeaconChain, BeaconSignature};
use crate::platform::caller::ShopperId;
use crate::platform::clock::Time;
use crate::platform::error::{Code, Error, Result};
use crate::promotion::GoodId;

/// The last step that has committed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, sqlx::Type)]
#[sqlx(type_name = "raffle_phase", rename_all = "lowercase")]
pub(super) enum Phase {
    Open,
    /// The entry list is frozen.
    Closed,
    /// The ranking is stored.
    Drawn,
    /// Every entrant has been appended to a waitlist.
    Queued,
    /// The waitlists' allocation was scheduled after the range's start.
    Started,
    /// Every good's `raffle.entries_lost` event has been emitted.
    Finished,
}

/// A range whose units go to entrants in a random order that anybody can verify. Public once its activity is released.
// No `Debug`, so that the seed cannot reach a log.
#[derive(Clone, FromRow, SimpleObject)]
#[graphql(complex)]
pub struct Raffle {
    #[graphql(skip)]
    pub range_id: RangeId,
    #[graphql(skip)]
    pub activity_id: ActivityId,
    /// The first instant at which it takes entries.
    pub entries_open_at: Time,
    /// The first instant at which it takes no entries and no withdrawals.
    pub entries_close_at: Time,
    /// The number of entries, without the withdrawn ones, up to 250 ms ago.
    pub entry_count: i32,
    /// The SHA-256 of `records`, in hex. Null until the list is frozen, just after `entriesCloseAt`.
    pub entry_list_hash: Option<String>,
    /// When the list was frozen.
    pub frozen_at: Option<Time>,
    /// When the entries were ranked.
    pub drawn_at: Option<Time>,
    /// Its activity is released.
    #[graphql(skip)]
    pub is_committed: bool,
    #[graphql(skip)]
    pub beacon_signature: Option<BeaconSignature>,
    #[graphql(skip)]
    pub is_deleted: bool,
    #[graphql(skip)]
    pub ends_at: Time,
    #[graphql(skip)]
    pub(super) starts_at: Time,
    #[graphql(skip)]
    pub(super) phase: Phase,
    #[graphql(skip)]
    pub(super) last_entry: i32,
    #[graphql(skip)]
    pub(super) queued_page_count: i32,
    #[graphql(skip)]
    beacon_chain: Option<String>,
    #[graphql(skip)]
    #[sqlx(rename = "seed")]
    secret_seed: Option<[u8; 32]>,
}

/// The select list and tables of a [`Raffle`], whose own row is `f`.
pub(super) const SELECT_RAFFLES: &str = "SELECT f.*, r.starts_at, r.ends_at, v.deleted AS is_deleted
    FROM raffles f JOIN ranges r ON r.id = f.range_id JOIN activities v ON v.id = f.activity_id";

/// The status of a raffle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum)]
pub enum RaffleStatus {
    /// It takes no entries yet.
    Upcoming,
    /// It takes entries and withdrawals.
    Open,
    /// Entries have closed, and it waits for its randomness.
    Closed,
    /// Every entry has its rank.
    Drawn,
    /// Its range ended before its randomness arrived, so nobody won.
    Cancelled,
}

/// The source of a raffle's randomness. It is chosen at the activity's release, and never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum RaffleSource {
    /// A drand round that is published after entries close.
    Drand,
    /// A secret seed whose hash is published at the release.
    CommittedSeed,
}

impl RaffleSource {
    pub fn describe_guarantee(self) -> &'static str {
        match self {
            Self::Drand => {
                "The ranking follows from the entry list and from a drand round that was published after entries \
                 closed. If the list was fixed before that round, nobody could predict or choose the ranking, the shop \
                 included. An entryListHash noted before the round proves that it was."
            }
            Self::CommittedSeed => {
                "The ranking follows from the entry list and from a seed that was fixed before entries opened, so no \
                 shopper could predict it. The shop knew the seed, and could have steered the ranking by adding \
                 entries of its own."
            }
        }
    }
}

impl Raffle {
    pub fn get_status(&self, now: Time) -> RaffleStatus {
        if self.drawn_at.is_some() {
            RaffleStatus::Drawn
        } else if self.has_ended(now) {
            RaffleStatus::Cancelled
        } else if self.phase != Phase::Open || now >= self.entries_close_at {
            RaffleStatus::Closed
        } else if self.is_committed && now >= self.entries_open_at {
            RaffleStatus::Open
        } else {
            RaffleStatus::Upcoming
        }
    }

    /// Rejects an entry or a withdrawal unless the raffle is open at `now`.
    pub(super) fn require_open(&self, now: Time) -> Result<()> {
        let (code, message) = match self.get_status(now) {
            RaffleStatus::Open => return Ok(()),
            RaffleStatus::Upcoming => {
                (Code::NotStarted, format!("Entries open at {}. Try again then.", self.entries_open_at))
            }
            _ => (Code::Ended, format!("Entries closed at {}, and can no longer change.", self.entries_close_at)),
        };
        Err(code.at("promotionGoodId", message).into())
    }

    pub(super) fn has_ended(&self, now: Time) -> bool {
        self.is_deleted || now >= self.ends_at
    }

    pub fn get_source(&self) -> RaffleSource {
        if self.beacon_chain.is_some() { RaffleSource::Drand } else { RaffleSource::CommittedSeed }
    }

    /// Returns the chain and the round that rank it.
    pub fn get_beacon_round(&self) -> Result<Option<(BeaconChain, u64)>> {
        let Some(chain) = &self.beacon_chain else { return Ok(None) };
        let chain: BeaconChain = chain.parse().map_err(Error::internal)?;
        let round = proof::select_round(&chain, self.entries_close_at);
        Ok(Some((chain, round)))
    }

    pub fn get_seed_hash(&self) -> Option<String> {
        self.secret_seed.filter(|_| self.is_committed).map(|seed| proof::hash_seed(self.range_id, &seed))
    }

    pub fn get_published_seed(&self) -> Option<[u8; 32]> {
        self.secret_seed.filter(|_| self.drawn_at.is_some())
    }

    pub(super) fn get_randomness(&self) -> Option<[u8; 32]> {
        self.secret_seed.or_else(|| self.beacon_signature.as_ref().map(beacon::derive_randomness))
    }
}

pub fn convert_rejection(rejection: Rejection) -> Error {
    rejection.get_code().at("promotionGoodId", rejection.get_message()).into()
}

pub fn create_not_a_raffle_error(good_id: GoodId) -> Error {
    let message = format!("Promotion good {good_id} is not in a raffle. Order it with `orderPlace`.");
    Code::WrongStatus.at("promotionGoodId", message).into()
}

/// One shopper's entry for one product of a raffle. That shopper, operators and the service read it.
#[derive(Clone, FromRow, SimpleObject)]
#[graphql(complex)]
pub struct RaffleEntry {
    /// Its pseudonym in the raffle's public `records`.
    pub id: EntryId,
    /// The `sub` of the shopper's token.
    pub shopper_id: ShopperId,
    /// Its rank among the entries for its good, from 1. Null before the draw.
    pub rank: Option<i32>,
    #[graphql(skip)]
    pub salt: Option<Salt>,
    #[graphql(skip)]
    pub number: i32,
    #[graphql(skip)]
    pub range_id: RangeId,
    #[graphql(skip)]
    pub activity_id: ActivityId,
    #[graphql(skip)]
    pub good_id: GoodId,
    /// Every entrant of the raffle has been appended to a waitlist.
    #[graphql(skip)]
    pub is_queued: bool,
}

/// The status of a raffle entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum)]
pub enum RaffleEntryStatus {
    /// It waits for the draw.
    Entered,
    /// It is ranked, and gets a hold if a unit reaches it.
    Waiting,
    /// It got a hold, which is its `order`.
    Won,
    /// No unit can reach it: all are paid for, the range has ended, or its shopper is no longer on the waitlist.
    Lost,
}

impl RaffleEntry {
    pub fn get_status(&self, has_hold: bool, is_on_waitlist: bool, is_good_exhausted: bool) -> RaffleEntryStatus {
        if has_hold {
            RaffleEntryStatus::Won
        } else if is_good_exhausted || self.is_queued && !is_on_waitlist {
            RaffleEntryStatus::Lost
        } else if self.rank.is_some() {
            RaffleEntryStatus::Waiting
        } else {
            RaffleEntryStatus::Entered
        }
    }
}
