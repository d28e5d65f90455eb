//! The seeded fault test. `scripts/faults` runs it with any seed and for longer.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::cluster::NODE_COUNT;
use super::databases::Replication;
use super::run::{Run, RunOptions};
use crate::support::*;

const CLOCK_SKEW_SECONDS: i32 = 30;
/// Long enough for the other nodes to end a frozen node's transactions.
const MAX_FREEZE_MILLISECONDS: u64 = 5_000;
/// What a run must contain to prove anything.
const REQUIRED_COUNTS: [&str; 15] = [
    "confirmed orders",
    "cancelled orders",
    "expired orders",
    "refunded orders",
    "partial refunds",
    "holds from the waitlist",
    "holds before midnight",
    "holds after midnight",
    "carts in ascending lot order",
    "carts in descending lot order",
    "stock syncs",
    "draws",
    "retries",
    "sold-out responses",
    "unknown outcomes",
];

/// In recovery order: a node needs Postgres to start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    PostgresCrash,
    LostCommitReplies,
    RedisFlush,
    RedisHang,
    RedisKill,
    NodeFreeze,
    NodeKill,
    /// The node restarts with its host's clock ahead or behind, and keeps that clock until its next restart.
    ClockSkew,
}
use Fault::*;

const FAULTS: [Fault; 8] =
    [PostgresCrash, LostCommitReplies, RedisFlush, RedisHang, RedisKill, NodeFreeze, NodeKill, ClockSkew];

impl Fault {
    async fn inject(self, run: &mut Run, node_index: usize) {
        match self {
            PostgresCrash => run.databases.crash_primary(),
            LostCommitReplies => run.databases.proxy.lose_commit_replies(20),
            RedisFlush => drop(run.shop.redis.tell_masters(&["FLUSHALL"]).await),
            RedisHang => run.shop.redis.hang(),
            RedisKill => run.shop.redis.kill(),
            NodeFreeze | NodeKill | ClockSkew => {
                let (mut healthy, node) = (run.cluster.healthy.write().await, &run.cluster.nodes[node_index]);
                healthy[node_index] = false;
                if self == NodeFreeze { node.freeze() } else { node.kill() }
            }
        }
    }

    async fn recover(self, run: &mut Run, node_index: usize, random: &mut StdRng) {
        match self {
            PostgresCrash => run.databases.restart_primary(),
            LostCommitReplies => wait_until(0, async || run.databases.proxy.commit_replies_to_lose()).await,
            RedisFlush => {}
            RedisHang => run.shop.redis.resume(),
            RedisKill => run.shop.redis.restart().unwrap(),
            NodeFreeze => {
                sleep_ms(random.random_range(0..MAX_FREEZE_MILLISECONDS)).await;
                run.cluster.nodes[node_index].resume();
            }
            NodeKill => run.restart_node(node_index, 0).await,
            ClockSkew => run.restart_node(node_index, CLOCK_SKEW_SECONDS * if random.random() { 1 } else { -1 }).await,
        }
        if matches!(self, NodeFreeze | NodeKill | ClockSkew) {
            run.cluster.healthy.write().await[node_index] = true;
        }
    }
}

/// Injects every fault once, one or two at a time. Returns the longest time from a recovery until all nodes served.
async fn run_round(run: &mut Run, random: &mut StdRng) -> Duration {
    // A killed Redis restarts from this snapshot, which is stale by then.
    run.shop.redis.tell_masters(&["SAVE"]).await;
    let (mut remaining, mut slowest_recovery) = (FAULTS.to_vec(), Duration::ZERO);
    remaining.shuffle(random);
    while !remaining.is_empty() {
        let group = sorted(remaining.split_off(remaining.len().saturating_sub(random.random_range(1..=2))));
        // Two faults never target the same node.
        let node_indexes = (random.random_range(0..NODE_COUNT)..).map(|index| index % NODE_COUNT);
        let targets: Vec<(Fault, usize)> = group.into_iter().zip(node_indexes).collect();
        for &(fault, node_index) in &targets {
            fault.inject(run, node_index).await;
        }
        sleep_ms(random.random_range(100..1_200)).await;
        for &(fault, node_index) in &targets {
            fault.recover(run, node_index, random).await;
        }
        let recovered_at = Instant::now();
        run.cluster.wait_until_serving().await;
        slowest_recovery = slowest_recovery.max(recovered_at.elapsed());
        sleep_ms(random.random_range(100..600)).await;
    }
    slowest_recovery
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn every_response_matches_the_stored_state_under_faults() {
    let (seed, seconds) = (setting("FAULTS_SEED", 1), setting("FAULTS_SECONDS", 20));
    println!("Seed {seed}, {seconds} s");
    let mut random = StdRng::seed_from_u64(seed);
    let time_until_midnight = Duration::from_secs(12.max(seconds / 2));
    let options = RunOptions { replication: Replication::None, use_pooler: true, time_until_midnight };
    let mut run = Run::start(&mut random, options).await;
    let end = run.sale.midnight + Duration::from_secs(seconds - seconds / 2);

    let mut recovery_times = vec![run_round(&mut run, &mut random).await];
    while Instant::now() < end {
        recovery_times.push(run_round(&mut run, &mut random).await);
    }
    // On a slow machine the workload may need longer to produce its rarest cases.
    let mut sql = run.databases.connect().await;
    let has_rare_cases = "SELECT bool_or(idempotency_key IS NULL) AND bool_or(refunded_quantity = 1 AND quantity = 2)
                          FROM orders";
    let query_rare_cases =
        async || sqlx::query_scalar::<_, Option<bool>>(has_rare_cases).fetch_one(&mut sql).await.unwrap();
    wait_until(Some(true), query_rare_cases).await;
    let report = run.stop_and_check().await;

    let (round_count, slowest_recovery) = (recovery_times.len(), recovery_times.iter().max().unwrap());
    println!("Faults: {round_count} of each of {FAULTS:?}\nSlowest return to service: {slowest_recovery:.1?}");
    println!("Checked: {:#?}", report.counts);
    report.assert_no_violations();
    let required = BTreeMap::from(REQUIRED_COUNTS.map(|name| (name, report.counts.get(name).copied().unwrap_or(0))));
    assert!(required.values().all(|&count| count > 0), "the run lacks a required case: {required:#?}");
}
