//! Replays a drawn raffle: the list's hash, the randomness, and every rank.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use foldhash::{HashMap, HashSet};
use hex::FromHex;
use serde::Deserialize;
use serde_json::json;

use super::pages::visit_nodes;
use crate::activity::RangeId;
use crate::cli::client::Client;
use crate::platform::beacon::{self, BeaconChain};
use crate::platform::clock::Time;
use crate::promotion::GoodId;
use crate::raffle::RaffleSource;
use crate::raffle::proof::{self, EntryId, ListHasher, Ranker};

const PROOF_QUERY: &str = "query($id: ID!) {
    raffle(rangeId: $id) {
        source entriesCloseAt entryCount entryListHash frozenAt drawnAt seedHash seed beacon { publicKey round signature }
    }
}";
const RECORDS_QUERY: &str = "query($id: ID!, $after: String) {
    raffle(rangeId: $id) {
        page: records(first: 100, after: $after) {
            nodes { entryId promotionGoodId rank hasHold } pageInfo { hasNextPage endCursor }
        }
    }
}";

const STOCK_QUERY: &str = "query($id: ID!) { promotionGood(id: $id) { reserved sold } }";

#[derive(Args)]
#[command(next_help_heading = "Raffles")]
pub struct RaffleOptions {
    /// An entry id that must be in the list; its rank is printed
    #[arg(long, value_name = "ID", requires = "raffle")]
    entry: Option<String>,

    /// The `entryListHash` that you noted before the draw; without it, the one that the server shows now
    #[arg(long, value_name = "HEX", requires = "raffle")]
    entry_list_hash: Option<String>,

    /// The drand chain that you trust: PUBLIC_KEY:GENESIS_TIME:PERIOD [default: quicknet]
    #[arg(long, value_name = "CHAIN", requires = "raffle")]
    beacon_chain: Option<BeaconChain>,

    /// The `beacon.round` that you noted before the draw
    #[arg(long, value_name = "ROUND", requires = "raffle")]
    beacon_round: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Proof {
    source: RaffleSource,
    entries_close_at: Time,
    entry_count: usize,
    entry_list_hash: Option<String>,
    frozen_at: Option<Time>,
    drawn_at: Option<Time>,
    seed_hash: Option<String>,
    seed: Option<String>,
    beacon: Option<Beacon>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Beacon {
    public_key: String,
    round: String,
    signature: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    entry_id: EntryId,
    promotion_good_id: GoodId,
    rank: Option<i32>,
    has_hold: bool,
}

pub async fn verify_raffle(server: &Client, id: &str, seed_hash: Option<String>, options: RaffleOptions) -> Result<()> {
    let proof = server.call(PROOF_QUERY, json!({ "id": id })).await?;
    ensure!(!proof.is_null(), "the server has no released raffle with the range id {id}");
    let proof: Proof = serde_json::from_value(proof)?;
    if proof.drawn_at.is_none() {
        match proof.entry_list_hash {
            Some(hash) => {
                bail!("raffle {id} has not been drawn; note its entryListHash, {hash}, for --entry-list-hash")
            }
            None => bail!("raffle {id} has not been drawn; its entries close at {}", proof.entries_close_at),
        }
    }
    let mut records: Vec<Record> = Vec::new();
    let collect_record = |record| {
        records.push(record);
        ensure!(
            records.len() <= proof.entry_count,
            "raffle {id} does NOT verify: it lists more entries than it counts"
        );
        Ok(())
    };
    visit_nodes(server, RECORDS_QUERY, id, collect_record).await?;
    let report = check_raffle(RangeId::from(id.to_owned()), &proof, &records, seed_hash, &options);
    report
        .map_err(|error| anyhow!("raffle {id} does NOT verify: {error:#}"))?
        .iter()
        .for_each(|line| println!("{line}"));
    warn_of_other_buyers(server, &records).await
}

/// Skipping the last entrants of a good leaves no gap in its ranks, and shows only as units that no entry accounts for.
async fn warn_of_other_buyers(server: &Client, records: &[Record]) -> Result<()> {
    let mut counts: BTreeMap<GoodId, (i64, i64)> = BTreeMap::new();
    for record in records {
        let (entry_count, hold_count) = counts.entry(record.promotion_good_id).or_default();
        *entry_count += 1;
        *hold_count += i64::from(record.has_hold);
    }
    for (good_id, (entry_count, hold_count)) in counts {
        if hold_count == entry_count {
            continue;
        }
        let good = server.call(STOCK_QUERY, json!({ "id": good_id })).await?;
        let taken_count = good["reserved"].as_i64().unwrap_or(0) + good["sold"].as_i64().unwrap_or(0);
        if taken_count > hold_count {
            println!(
                "Warning: promotion good {good_id} has {taken_count} units held or sold, but only {hold_count} of its \
                 {entry_count} entries got a hold."
            );
        }
    }
    Ok(())
}

/// Returns the lines of the report.
fn check_raffle(
    id: RangeId,
    proof: &Proof,
    records: &[Record],
    seed_hash: Option<String>,
    options: &RaffleOptions,
) -> Result<Vec<String>> {
    let expected_hash = options.entry_list_hash.as_ref().or(proof.entry_list_hash.as_ref());
    let hash = check_list(records, proof.entry_count, expected_hash.context("it has no entryListHash")?)?;
    let (randomness, source_lines) = match proof.source {
        RaffleSource::Drand => {
            ensure!(seed_hash.is_none(), "--seed-hash is given, but it used a beacon");
            check_beacon(proof, options)?
        }
        RaffleSource::CommittedSeed => {
            let expects_beacon = options.beacon_chain.is_some() || options.beacon_round.is_some();
            ensure!(!expects_beacon, "a beacon is given, but it used a committed seed");
            check_seed(id, proof, seed_hash)?
        }
    };
    check_ranks(Ranker::new(id, &hash, &randomness, records.len()), records)?;

    let mut lines = vec![format!("Raffle {id} verifies: all {} ranks follow from the list {hash}.", records.len())];
    lines.extend(source_lines);
    lines.push(proof.source.describe_guarantee().into());
    lines.push(describe_holds(records));
    if let Some(entry_id) = &options.entry {
        let parsed_id = EntryId::from(entry_id.clone());
        let record = records.iter().find(|record| record.entry_id == parsed_id);
        let record = record.with_context(|| format!("entry {entry_id} is not in the list"))?;
        let (rank, good_id) = (record.rank.unwrap_or_default(), record.promotion_good_id);
        let outcome = if record.has_hold { "got a hold" } else { "got no hold" };
        lines.push(format!("Entry {entry_id} has rank {rank} for promotion good {good_id}, and {outcome}."));
    }
    Ok(lines)
}

/// Returns the list's hash.
fn check_list(records: &[Record], entry_count: usize, expected_hash: &str) -> Result<String> {
    let (mut hasher, mut ids) = (ListHasher::default(), HashSet::default());
    for record in records {
        ensure!(ids.insert(record.entry_id), "entry {} is listed twice", record.entry_id);
        hasher.add_entry(record.entry_id, record.promotion_good_id);
    }
    let hash = hasher.finish();
    ensure!(hash.eq_ignore_ascii_case(expected_hash), "the entries hash to {hash}, not to {expected_hash}");
    ensure!(records.len() == entry_count, "it counts {entry_count} entries, but lists {}", records.len());
    Ok(hash)
}

/// The chain comes from the user, since a server could name a key of its own.
fn check_beacon(proof: &Proof, options: &RaffleOptions) -> Result<([u8; 32], Vec<String>)> {
    let Beacon { public_key, round: named_round, signature } = proof.beacon.as_ref().context("it names no beacon")?;
    let chain = options.beacon_chain.clone().map_or_else(|| "quicknet".parse(), Ok).map_err(anyhow::Error::msg)?;
    ensure!(
        hex::encode(chain.public_key) == *public_key,
        "its beacon has the public key {public_key}; pass --beacon-chain only if you trust that chain"
    );
    let round = proof::select_round(&chain, proof.entries_close_at);
    ensure!(round.to_string() == *named_round, "it names round {named_round}, but entriesCloseAt gives round {round}");
    ensure!(options.beacon_round.is_none_or(|noted| noted == round), "it used round {round}, not --beacon-round");
    let signature = beacon::parse_signature(signature.as_deref().unwrap_or_default()).map_err(anyhow::Error::msg)?;
    ensure!(chain.verify_signature(round, &signature), "the beacon signature is not that of round {round}");

    let round_at = chain.get_round_time(round);
    let mut lines = vec![format!("Source: DRAND, round {round} of {round_at}, whose signature is valid.")];
    if let Some(frozen_at) = proof.frozen_at.filter(|frozen_at| *frozen_at >= round_at) {
        lines.push(format!("Warning: the list's hash was published at {frozen_at}, after that round."));
    }
    Ok((beacon::derive_randomness(&signature), lines))
}

fn check_seed(id: RangeId, proof: &Proof, noted_hash: Option<String>) -> Result<([u8; 32], Vec<String>)> {
    let seed = <[u8; 32]>::from_hex(proof.seed.as_deref().unwrap_or_default()).context("the seed is not 32 bytes")?;
    let expected_hash = noted_hash.as_ref().or(proof.seed_hash.as_ref()).context("it has no seedHash")?;
    let hash = proof::hash_seed(id, &seed);
    ensure!(hash.eq_ignore_ascii_case(expected_hash), "the seed hashes to {hash}, not to {expected_hash}");
    Ok((seed, vec![format!("Source: COMMITTED_SEED, with the hash {hash}.")]))
}

fn check_ranks(mut ranker: Ranker, records: &[Record]) -> Result<()> {
    for (number, record) in (0..).zip(records) {
        ranker.add_entry(number, record.entry_id, record.promotion_good_id);
    }
    for (record, expected) in records.iter().zip(ranker.finish().list_ranks(records.len())) {
        let (entry_id, rank) = (record.entry_id, record.rank.unwrap_or_default());
        ensure!(rank == expected, "entry {entry_id} has rank {rank}, but the randomness gives rank {expected}");
    }
    Ok(())
}

fn describe_holds(records: &[Record]) -> String {
    let mut last_served_ranks: HashMap<GoodId, Option<i32>> = HashMap::default();
    let mut hold_count = 0;
    for record in records.iter().filter(|record| record.has_hold) {
        let last_rank = last_served_ranks.entry(record.promotion_good_id).or_default();
        *last_rank = record.rank.max(*last_rank);
        hold_count += 1;
    }
    let is_skipped = |record: &&Record| {
        !record.has_hold && last_served_ranks.get(&record.promotion_good_id).is_some_and(|last| record.rank < *last)
    };
    match records.iter().filter(is_skipped).count() {
        0 => format!("{hold_count} entries got a hold, and none with a better rank was skipped."),
        skipped_count => format!(
            "{hold_count} entries got a hold. Warning: {skipped_count} with a better rank were skipped, which happens to \
             shoppers who left the waitlist or reached their limit, and to those whom the shop flagged, erased or cancelled."
        ),
    }
}
