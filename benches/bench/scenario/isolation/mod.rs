//! Orders on one hot good of 100,000, while expensive or numerous reads run on the same node. Meanwhile the host confirms
//! payments, a load balancer probes on new connections, and a visitor loads the board.

mod workload;

use std::cell::Cell;
use std::fmt::Write;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use doorbuster::cli::client::{Client, id_of};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use self::workload::{Workload, WorkloadResult};
use super::board::BOARD;
use crate::{
    Bench,
    load::{self, Connection},
    report::median,
    shop::{Sale, Shop},
    shoppers,
    stack::Stores,
    storefront,
};

const SALE: Sale = Sale { goods: 100_000, units_each: 1_000_000 };
const CHECK_INTERVAL: Duration = Duration::from_millis(50);
const READINESS_PROBE: &[u8] = b"GET /readyz HTTP/1.1\r\nhost: localhost\r\n\r\n";
const CONFIRM: &str = "mutation($id: ID!) { orderConfirm(id: $id) { order { status } userErrors { code } } }";

struct Measurement {
    orders_per_second: f64,
    /// Of a confirm, a probe and the board.
    slowest_checks: [Duration; 3],
    reads: WorkloadResult,
    peak_memory: u64,
}

pub async fn run(bench: &Bench) -> Result<String> {
    let stores = bench.stack.empty_stores().await?;
    let shop = Shop::start(&stores, &[]).await?;
    let good_ids = shop.open(SALE).await?;
    let range_id = id_of(&shop.operator.call("{ board { ranges { id } } }", json!({})).await?["ranges"][0])?;
    drop(shop);
    sqlx::raw_sql("VACUUM ANALYZE").execute(&mut stores.database().await?).await?;

    let is_selected = |key: &str| key == "quiet" || bench.only.split(',').any(|pattern| key.contains(pattern));
    let workloads = workload::build_workloads(bench, &range_id, &good_ids)?.into_iter();
    let mut results: Vec<_> = workloads
        .filter(|workload| is_selected(workload.key))
        .map(|workload| (Arc::new(workload), Vec::new()))
        .collect();
    // Each measurement sells other goods, so that no shopper reaches a limit.
    let mut unused_goods = good_ids.as_chunks::<2>().0.iter();
    for round in 0..bench.rounds {
        for (workload, measurements) in &mut results {
            let goods = unused_goods.next().context("no good is left")?;
            let measurement = measure(bench, &stores, workload.clone(), goods).await.context(workload.key)?;
            eprintln!(
                "Isolation, round {}, {}: {:.0} a second",
                round + 1,
                workload.key,
                measurement.orders_per_second
            );
            measurements.push(measurement);
        }
    }
    format_table(&results)
}

/// On a new node, so that the peak memory is this workload's.
async fn measure(
    bench: &Bench,
    stores: &Stores,
    workload: Arc<Workload>,
    [hot_good_id, paid_good_id]: &[String; 2],
) -> Result<Measurement> {
    let shop = Shop::start(stores, &[]).await?;
    let (address, orders) = (shop.process.address, bench.shoppers.orders(hot_good_id));
    let checker = Checker { address, good_id: paid_good_id, slowest: Default::default() };
    // As on a node that has been serving, the board is in the cache when the reads begin.
    Connection::open(address).await?.send_request(&build_board_request()).await?;
    let stop = CancellationToken::new();
    let stop_guard = stop.clone().drop_guard();
    // On a thread of its own, so that reading large responses delays no order's timing.
    let reads = tokio::task::spawn_blocking(move || {
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(workload.run(address, stop))
    });
    let stats = tokio::select! {
        stats = load::run(address, &orders, bench.plan.at_most(orders.len()), shoppers::is_order) => stats?,
        Err(error) = checker.run_checks() => return Err(error),
    };
    drop(stop_guard);
    Ok(Measurement {
        orders_per_second: stats.per_second,
        slowest_checks: checker.slowest.map(Cell::into_inner),
        reads: reads.await??,
        peak_memory: shop.process.peak_memory().unwrap_or_default(),
    })
}

fn build_board_request() -> Vec<u8> {
    load::post_without_token(&json!({ "query": BOARD }).to_string())
}

/// Sends the requests that must succeed whatever the load.
struct Checker<'a> {
    address: SocketAddr,
    good_id: &'a str,
    slowest: [Cell<Duration>; 3],
}

impl Checker<'_> {
    /// Runs until a check fails.
    async fn run_checks(&self) -> Result<()> {
        let service_token = shoppers::token("host", "service")?;
        let service = Client::new(self.address, service_token.clone())?;
        let build_confirm = async |number: usize| {
            let input =
                json!({ "promotionGoodId": self.good_id, "idempotencyKey": "key", "shopperId": number.to_string() });
            let order_id = id_of(&service.call(shoppers::ORDER_PLACE, json!({ "input": input })).await?["order"])?;
            Ok(storefront::build_request(&service_token, CONFIRM, json!({ "id": order_id })))
        };
        let [confirm_time, probe_time, board_time] = &self.slowest;
        tokio::try_join!(
            self.repeat_check(build_confirm, "CONFIRMED", confirm_time),
            self.repeat_check(async |_| Ok(READINESS_PROBE.to_vec()), "ready", probe_time),
            self.repeat_check(async |_| Ok(build_board_request()), "", board_time),
        )
        .map(drop)
    }

    /// Sends each request on a new connection. With an empty `expected_text`, status 503 is retried and its wait timed.
    async fn repeat_check(
        &self,
        build_request: impl AsyncFn(usize) -> Result<Vec<u8>>,
        expected_text: &str,
        slowest: &Cell<Duration>,
    ) -> Result<()> {
        for number in 0.. {
            let request = build_request(number).await?;
            // Also records a request that is still unanswered when the measurement ends.
            let timer = MaxTimer { started_at: Instant::now(), slowest };
            loop {
                let mut connection = Connection::open(self.address).await?;
                let (status, body) = connection.send_request(&request).await?;
                if status != 503 || !expected_text.is_empty() {
                    let is_success = status == 200 && storefront::is_success(body, expected_text);
                    ensure!(is_success, "a check failed with status {status}: {}", String::from_utf8_lossy(body));
                    break;
                }
                tokio::time::sleep(CHECK_INTERVAL).await;
            }
            drop(timer);
            tokio::time::sleep(CHECK_INTERVAL).await;
        }
        Ok(())
    }
}

/// Raises `slowest` to its own lifetime when it is dropped.
struct MaxTimer<'a> {
    started_at: Instant,
    slowest: &'a Cell<Duration>,
}

impl Drop for MaxTimer<'_> {
    fn drop(&mut self) {
        self.slowest.update(|slowest| slowest.max(self.started_at.elapsed()));
    }
}

fn format_table(results: &[(Arc<Workload>, Vec<Measurement>)]) -> Result<String> {
    let get_rate =
        |rounds: &[Measurement]| median(rounds.iter().map(|round| round.orders_per_second)).unwrap_or_default();
    let quiet_rate = get_rate(&results.first().context("no workload")?.1);
    let mut table = String::from(
        "### Orders during reads\n\n\
         | Key | Reads | Connections | Orders a second | Of the quiet rate | Slowest confirm | Slowest probe | Slowest board \
         | Reads served; refused | Slowest refusal | Peak memory |\n|---|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|\n",
    );
    for (workload, rounds) in results {
        let Workload { key, description, connection_count, .. } = &**workload;
        let rate = get_rate(rounds);
        let get_max_millis =
            |read: &dyn Fn(&Measurement) -> Duration| rounds.iter().map(read).max().unwrap_or_default().as_millis();
        let [confirm, probe, board] = [0, 1, 2].map(|check| get_max_millis(&|round| round.slowest_checks[check]));
        let served: usize = rounds.iter().map(|round| round.reads.served_count.get()).sum();
        let rejected: usize = rounds.iter().map(|round| round.reads.rejected_count.get()).sum();
        writeln!(
            table,
            "| `{key}` | {description} | {connection_count} | {rate:.0} | {:.0}% | {confirm} ms | {probe} ms | {board} ms \
             | {served}; {rejected} | {} ms | {} MB |",
            100.0 * rate / quiet_rate,
            get_max_millis(&|round| round.reads.slowest_rejection.get()),
            rounds.iter().map(|round| round.peak_memory).max().unwrap_or_default() / 1_000_000,
        )?;
    }
    Ok(table)
}
