//! Replays a finished lottery: its draws from the seed, and the prizes that were out from the stock changes.

use anyhow::{Context, Result, anyhow, ensure};
use async_graphql::InputType;
use serde::Deserialize;
use serde_json::json;

use super::pages::visit_nodes;
use crate::cli::client::Client;
use crate::lottery::LotteryId;
use crate::lottery::proof::{DrawRecord, Odds, Replay, ReplayCounts, Seed};
use crate::lottery::stock_replay::StockReplay;
use crate::lottery::strategy::{PrizeChange, PrizeChangeKind, PrizeExclusion};
use crate::platform::clock::Time;

const PROOF_QUERY: &str = "query($id: ID!) {
    lottery(id: $id) { endsAt drawCount seedHash seed odds { mode prizes { prizeId probability } } }
}";
const RECORDS_QUERY: &str = "query($id: ID!, $after: String) {
    lottery(id: $id) {
        page: records(first: 100, after: $after) { nodes { number prizeId prizesOut } pageInfo { hasNextPage endCursor } }
    }
}";
const CHANGES_QUERY: &str = "query($id: ID!, $after: String) {
    lottery(id: $id) {
        page: prizeChanges(first: 100, after: $after) {
            nodes { afterDraw prizeId kind units excludedFor drawLotteryId drawNumber }
            pageInfo { hasNextPage endCursor }
        }
    }
}";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Proof {
    ends_at: Time,
    draw_count: i32,
    seed_hash: String,
    seed: Option<String>,
    odds: Odds,
}

pub async fn verify_lottery(server: &Client, id: &str, seed_hash: Option<String>, skips_stock: bool) -> Result<()> {
    let proof = server.call(PROOF_QUERY, json!({ "id": id })).await?;
    ensure!(!proof.is_null(), "the server has no approved lottery {id}");
    let proof: Proof = serde_json::from_value(proof)?;
    let ends_at = proof.ends_at;
    let seed =
        proof.seed.with_context(|| format!("lottery {id} has not finished; its seed is secret until {ends_at}"))?;
    let seed = Seed::from_hex(&seed).context("the seed is not 32 bytes in hex")?;
    let (lottery_id, seed_hash) = (LotteryId::from(id.to_owned()), seed_hash.unwrap_or(proof.seed_hash));

    let to_error = |cause: String| anyhow!("lottery {id} does NOT verify: {cause}");
    let mut replay = Replay::start(lottery_id, seed, &proof.odds, &seed_hash).map_err(to_error)?;
    let mut changes: Vec<PrizeChange> = Vec::new();
    if !skips_stock {
        let collect_change = |change| {
            changes.push(change);
            Ok(())
        };
        visit_nodes(server, CHANGES_QUERY, id, collect_change).await?;
    }
    let statements = describe_changes(&changes);
    let mut stock = StockReplay::new(lottery_id, replay.list_winnable_prizes(), changes);
    let check_record = |mut record: DrawRecord| {
        record.prizes_out.sort_unstable();
        replay.check_record(&record).map_err(to_error)?;
        if skips_stock { Ok(()) } else { stock.check_record(&record).map_err(to_error) }
    };
    visit_nodes(server, RECORDS_QUERY, id, check_record).await?;

    let ReplayCounts { draws, wins, with_prizes_out } = replay.counts;
    if draws != proof.draw_count {
        return Err(to_error(format!("it counts {} draws, but records {draws}", proof.draw_count)));
    }
    println!("Lottery {id} verifies: all {draws} draws follow from the seed behind {seed_hash}.");
    println!("{wins} won a prize; {with_prizes_out} were made while some prize was out.");
    if skips_stock {
        println!("NOT checked: whether those prizes were out.");
    } else {
        println!("Each prize that was out follows from the wins and from these statements of the shop:");
        statements.iter().for_each(|statement| println!("  {statement}"));
        println!("  {} draws had fewer prizes because their shopper was flagged", stock.flagged_draw_count);
    }
    Ok(())
}

/// Returns a line for each opening stock and each operator's change, and one for all the units won elsewhere.
fn describe_changes(changes: &[PrizeChange]) -> Vec<String> {
    let describe_change = |&PrizeChange { after_draw, prize_id, kind, units, excluded_for, .. }: &PrizeChange| {
        let exclusion = excluded_for.unwrap_or(PrizeExclusion::Nobody).to_value();
        let description = match kind {
            PrizeChangeKind::Opening => format!("had {units} units, and was excluded for {exclusion}"),
            PrizeChangeKind::Adjusted => format!("had its quantity changed by {units:+}"),
            PrizeChangeKind::Excluded => format!("was excluded for {exclusion}"),
            PrizeChangeKind::Returned | PrizeChangeKind::WonElsewhere => return None,
        };
        Some(format!("after draw {after_draw}, prize {prize_id} {description}"))
    };
    let shared_count = changes.iter().filter(|change| change.kind == PrizeChangeKind::WonElsewhere).count();
    let shared = format!("{shared_count} units were won outside this lottery");
    changes.iter().filter_map(describe_change).chain([shared]).collect()
}
