//! The rows that a batch of entries has loaded, and the changes that it has decided on. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use sha2::{Digest, Sha256};
use sqlx::FromRow;

use crate::activity::RangeId;
use crate::order::Rejection;
use crate::platform::caller::ShopperId;
use crate::platform::clock::Time;
use crate::platform::error::{Code, Result};
use crate::promotion::{GoodId, LotId, PromotionGood};
use crate::raffle::model::{Raffle, RaffleEntry, convert_rejection, create_not_a_raffle_error};
use crate::raffle::proof::{EntryId, Salt, truncate_digest};

/// Ranking takes 36 bytes of memory per entry.
const MAX_ENTRIES: i32 = 5_000_000;

/// A hash of an identity claim together with the raffle and the product, so that it links no two entries.
pub(super) type IdentityHash = [u8; 16];

pub enum EntryAction<'a> {
    Enter { identity: Option<&'a str> },
    Withdraw,
}

pub struct EntryRequest {
    pub(super) range_id: RangeId,
    pub(super) lot_id: LotId,
    pub(super) shopper_id: ShopperId,
    pub(super) identity_hash: Option<IdentityHash>,
    good_id: GoodId,
    is_withdrawal: bool,
    /// For a new entry. Computed here, since all batches share one thread.
    credentials: (Salt, EntryId),
}

impl EntryRequest {
    pub fn new(good: &PromotionGood, shopper_id: ShopperId, action: EntryAction<'_>) -> Self {
        let &PromotionGood { range_id, lot_id, id: good_id, .. } = good;
        let (identity, is_withdrawal) = match action {
            EntryAction::Enter { identity } => (identity, false),
            EntryAction::Withdraw => (None, true),
        };
        let hash_identity =
            |identity| truncate_digest(Sha256::new_with_prefix(format!("{range_id} {lot_id} {identity}")));
        let salt: Salt = rand::random();
        let credentials = (salt, EntryId::new(&salt, &shopper_id));
        Self {
            range_id,
            lot_id,
            shopper_id,
            identity_hash: identity.map(hash_identity),
            good_id,
            is_withdrawal,
            credentials,
        }
    }
}

/// A row of `raffle_entries`.
#[derive(FromRow)]
pub(super) struct EntryRow {
    pub range_id: RangeId,
    pub lot_id: LotId,
    pub good_id: Option<GoodId>,
    pub number: i32,
    pub id: EntryId,
    pub salt: Option<Salt>,
    pub identity_hash: Option<IdentityHash>,
    pub shopper_id: ShopperId,
}

#[derive(Default)]
pub(super) struct EntryBatchState {
    pub now: Time,
    pub raffles: HashMap<RangeId, Raffle>,
    pub flagged_shoppers: HashSet<ShopperId>,
    pub used_identities: HashSet<IdentityHash>,
    /// The `loaded_count` stored entries, then the entries that this batch made.
    entries: Vec<EntryRow>,
    loaded_count: usize,
    indexes: HashMap<(RangeId, LotId, ShopperId), usize>,
    updated_indexes: BTreeSet<usize>,
    /// The change in each good's number of entries.
    pub count_changes: BTreeMap<(RangeId, GoodId), i32>,
}

impl EntryBatchState {
    /// Call it only before [`Self::apply_request`].
    pub fn insert_loaded_entry(&mut self, entry: EntryRow) {
        let key = (entry.range_id, entry.lot_id, entry.shopper_id.clone());
        if *self.indexes.entry(key).or_insert(self.entries.len()) == self.entries.len() {
            self.entries.push(entry);
            self.loaded_count += 1;
        }
    }

    pub fn get_new_entries(&self) -> &[EntryRow] {
        &self.entries[self.loaded_count..]
    }

    pub fn list_updated_entries(&self) -> Vec<&EntryRow> {
        self.updated_indexes.iter().map(|&index| &self.entries[index]).collect()
    }

    pub fn apply_request(&mut self, request: &EntryRequest) -> Result<Option<RaffleEntry>> {
        let &EntryRequest { range_id, lot_id, good_id, ref shopper_id, credentials: (salt, id), .. } = request;
        let reject = |code: Code, message: String| Err(code.at("promotionGoodId", message).into());
        let raffle = self.raffles.get_mut(&range_id).ok_or_else(|| create_not_a_raffle_error(good_id))?;
        raffle.require_open(self.now)?;
        let key = (range_id, lot_id, shopper_id.clone());
        let index = self.indexes.get(&key).copied();
        if request.is_withdrawal {
            index.into_iter().for_each(|index| self.update_entry(index, None, None));
            return Ok(None);
        }
        if self.flagged_shoppers.contains(shopper_id) {
            return Err(convert_rejection(Rejection::Flagged));
        }
        let own_identity = index.and_then(|index| self.entries[index].identity_hash);
        // A token without the claim does not release the identity for a second account.
        let identity_hash = request.identity_hash.or(own_identity);
        if identity_hash != own_identity && identity_hash.is_some_and(|hash| self.used_identities.contains(&hash)) {
            let message =
                "Another account with the same identity has entered for this product. Withdraw that entry first.";
            return reject(Code::LimitReached, message.into());
        }
        let activity_id = raffle.activity_id;
        let index = match index {
            Some(index) => index,
            None if raffle.last_entry >= MAX_ENTRIES => {
                return reject(Code::SoldOut, format!("The raffle has reached its limit of {MAX_ENTRIES} entries."));
            }
            None => {
                raffle.last_entry += 1;
                let (number, salt, shopper_id) = (raffle.last_entry, Some(salt), shopper_id.clone());
                self.indexes.insert(key, self.entries.len());
                self.entries.push(EntryRow {
                    range_id,
                    lot_id,
                    good_id: None,
                    number,
                    id,
                    salt,
                    identity_hash: None,
                    shopper_id,
                });
                self.entries.len() - 1
            }
        };
        self.update_entry(index, Some(good_id), identity_hash);
        let (EntryRow { id, salt, number, .. }, shopper_id) = (&self.entries[index], shopper_id.clone());
        let (id, salt, number) = (*id, *salt, *number);
        Ok(Some(RaffleEntry {
            id,
            shopper_id,
            rank: None,
            salt,
            number,
            range_id,
            activity_id,
            good_id,
            is_queued: false,
        }))
    }

    fn update_entry(&mut self, index: usize, good_id: Option<GoodId>, identity_hash: Option<IdentityHash>) {
        let entry = &mut self.entries[index];
        if (entry.good_id, entry.identity_hash) == (good_id, identity_hash) {
            return;
        }
        if let Some(released) = std::mem::replace(&mut entry.identity_hash, identity_hash) {
            self.used_identities.remove(&released);
        }
        self.used_identities.extend(identity_hash);
        for (good_id, change) in [(std::mem::replace(&mut entry.good_id, good_id), -1), (good_id, 1)] {
            if let Some(good_id) = good_id {
                *self.count_changes.entry((entry.range_id, good_id)).or_default() += change;
                self.raffles.entry(entry.range_id).and_modify(|raffle| raffle.entry_count += change);
            }
        }
        if index < self.loaded_count {
            self.updated_indexes.insert(index);
        }
    }
}
