//! The public recipe of a raffle: entry ids, the list's hash and the ranking. The draw and `verify` share it. No I/O.
//!
//! Every hash is SHA-256 over lines of text, so that `sha256sum` can check it.

use std::fmt;

use chrono::TimeDelta;
use hex::FromHex;
use sha2::{Digest, Sha256};

use crate::activity::RangeId;
use crate::platform::beacon::BeaconChain;
use crate::platform::caller::ShopperId;
use crate::platform::clock::Time;
use crate::promotion::GoodId;

/// The time between the close and the earliest round, in which the list's hash is published and can be noted.
const BEACON_DELAY: TimeDelta = TimeDelta::seconds(30);

pub type Salt = [u8; 16];

/// A hash of a secret salt and a shopper's id. It names no shopper, and cannot be given to two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, sqlx::Type)]
#[sqlx(transparent, no_pg_array)]
pub struct EntryId(pub [u8; 16]);

impl EntryId {
    pub fn new(salt: &Salt, shopper_id: &ShopperId) -> Self {
        let hasher = Sha256::new().chain_update(to_hex(salt)).chain_update(b"\n");
        Self(truncate_digest(hasher.chain_update(&shopper_id.0).chain_update(b"\n")))
    }
}

impl fmt::Display for EntryId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(str::from_utf8(&to_hex(&self.0)).map_err(|_| fmt::Error)?)
    }
}

/// Text that is not 32 hexadecimal digits gives an id that no entry has.
impl From<String> for EntryId {
    fn from(text: String) -> Self {
        Self(FromHex::from_hex(text).unwrap_or_default())
    }
}

crate::graphql_id!(EntryId);

fn to_hex(bytes: &[u8; 16]) -> [u8; 32] {
    let mut digits = [0; 32];
    // It fails only for an output of another length.
    let _ = hex::encode_to_slice(bytes, &mut digits);
    digits
}

pub(super) fn truncate_digest(hasher: Sha256) -> [u8; 16] {
    let digest = hasher.finalize();
    std::array::from_fn(|index| digest[index])
}

pub fn select_round(chain: &BeaconChain, entries_close_at: Time) -> u64 {
    chain.get_first_round_from(entries_close_at + BEACON_DELAY)
}

pub fn hash_seed(range_id: RangeId, seed: &[u8; 32]) -> String {
    hex::encode(Sha256::digest(format!("{range_id}\n{}\n", hex::encode(seed))))
}

#[derive(Default)]
pub struct ListHasher(Sha256);

impl ListHasher {
    pub fn add_entry(&mut self, id: EntryId, good_id: GoodId) {
        self.0.update(to_hex(&id.0));
        self.0.update(format!(" {good_id}\n"));
    }

    pub fn finish(self) -> String {
        hex::encode(self.0.finalize())
    }
}

/// Sorts by good, and then by rank.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct SortKey {
    pub good_id: GoodId,
    digest: u128,
    /// Identifies the entry to the caller, and ascends in the list's order.
    pub number: i32,
}

pub struct Ranker {
    prefix: Sha256,
    keys: Vec<SortKey>,
}

impl Ranker {
    pub fn new(range_id: RangeId, entry_list_hash: &str, randomness: &[u8; 32], entry_count: usize) -> Self {
        let prefix = Sha256::new_with_prefix(format!("{range_id}\n{entry_list_hash}\n{}\n", hex::encode(randomness)));
        Self { prefix, keys: Vec::with_capacity(entry_count) }
    }

    pub fn add_entry(&mut self, number: i32, id: EntryId, good_id: GoodId) {
        let digest = truncate_digest(self.prefix.clone().chain_update(to_hex(&id.0)).chain_update(b"\n"));
        self.keys.push(SortKey { good_id, digest: u128::from_be_bytes(digest), number });
    }

    pub fn finish(mut self) -> Ranking {
        self.keys.sort_unstable();
        Ranking(self.keys)
    }
}

pub struct Ranking(Vec<SortKey>);

impl Ranking {
    /// Returns the entries of each good, from rank 1 on.
    pub fn list_goods(&self) -> impl Iterator<Item = &[SortKey]> {
        self.0.chunk_by(|left, right| left.good_id == right.good_id)
    }

    /// Returns the rank of each number below `number_count`, or 0 if no entry has it.
    pub fn list_ranks(&self, number_count: usize) -> Vec<i32> {
        let mut ranks = vec![0; number_count];
        for (rank, key) in self.list_goods().flat_map(|keys| (1..).zip(keys)) {
            ranks[key.number as usize] = rank;
        }
        ranks
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// Returns the list's hash, and the rank of each of `ids`, which are entries for good 5 of range 7.
    fn rank_entries(ids: &[EntryId], randomness: &[u8; 32]) -> (String, Vec<i32>) {
        let mut hasher = ListHasher::default();
        ids.iter().for_each(|id| hasher.add_entry(*id, GoodId(5)));
        let hash = hasher.finish();
        let mut ranker = Ranker::new(RangeId(7), &hash, randomness, ids.len());
        (0..).zip(ids).for_each(|(number, id)| ranker.add_entry(number, *id, GoodId(5)));
        (hash, ranker.finish().list_ranks(ids.len()))
    }

    /// The expected values come from Python's `hashlib`, by the recipe in docs/raffles.md.
    #[test]
    fn ids_hashes_and_ranks_are_the_documented_ones() {
        let ids = ["ann", "bob", "cat", "dan", "eve"].map(|name| EntryId::new(&[2; 16], &ShopperId(name.into())));

        let (hash, ranks) = rank_entries(&ids, &[1; 32]);

        assert_eq!(ids[0].to_string(), "215bc68c575aab10b7ec2a98425f32d1");
        assert_eq!(hash, "82cd4ce9542b0a0d975c134bfdd7028b835d81e0dfba0b220748fff975992436");
        assert_eq!(ranks, [5, 2, 1, 4, 3]);
        assert_eq!(hash_seed(RangeId(7), &[1; 32]), "fb8a0705998100a404af7c2dacfdd09fe86d3c61dd643b13e6ba2012bd6810c3");
    }

    #[test]
    fn every_position_in_the_list_gets_every_rank_equally_often() {
        const ENTRY_COUNT: usize = 8;
        const DRAW_COUNT: usize = 2_000;
        let mut random = StdRng::seed_from_u64(16);
        let ids: [EntryId; ENTRY_COUNT] = std::array::from_fn(|index| EntryId([index as u8; 16]));
        let mut counts = [[0.0; ENTRY_COUNT]; ENTRY_COUNT];

        for _ in 0..DRAW_COUNT {
            for (index, rank) in rank_entries(&ids, &random.random()).1.into_iter().enumerate() {
                counts[index][rank as usize - 1] += 1.0;
            }
        }

        let expected = (DRAW_COUNT / ENTRY_COUNT) as f64;
        let statistic: f64 =
            counts.as_flattened().iter().map(|count: &f64| (count - expected).powi(2) / expected).sum();
        // For permutations it is 8/7 of a chi-squared variable with 49 degrees of freedom, whose 99.9th percentile is 85.4.
        assert!(statistic < 85.4 * 8.0 / 7.0, "statistic={statistic} counts={counts:?}");
    }
}
