//! The read workloads that orders have to withstand.

use std::cell::Cell;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::{TryStreamExt, future::try_join_all};
use serde_json::json;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::{
    Bench,
    load::{self, Connection},
    scenario::subscribers,
    shoppers,
    storefront::build_request,
};

const RETRY_AFTER: Duration = Duration::from_secs(1);
const REQUEST_COUNT: usize = 10_000;
const POLL_QUERY: &str = "query Mine { orders(first: 10) { nodes { id status total expiresAt promotionGood { name } } } \
    board { ranges { promotionGoods(first: 20) { nodes { id waitlistPosition } } } } }";
const SERVICE_QUERY: &str = "query($id: ID!) { orders(shopperId: $id, first: 10) { nodes { id status total } } }";

pub struct Workload {
    /// What `--only` matches.
    pub key: &'static str,
    pub description: &'static str,
    pub connection_count: usize,
    kind: Kind,
}

enum Kind {
    /// Each connection sends its next request `pause` after a response.
    Requests {
        requests: Vec<Vec<u8>>,
        pause: Duration,
    },
    Subscribers {
        range_id: String,
    },
}

#[derive(Default)]
pub struct WorkloadResult {
    /// Responses, or messages.
    pub served_count: Cell<usize>,
    pub rejected_count: Cell<usize>,
    pub slowest_rejection: Cell<Duration>,
}

pub fn build_workloads(bench: &Bench, range_id: &str, good_ids: &[String]) -> Result<Vec<Workload>> {
    // Every request differs, so that the response cache serves none.
    let build_nested = |inner_page_size: usize| {
        let fields: String = (0..18).map(|number| format!("f{number}: name ")).collect();
        let query = format!(
            "query($id: ID!) {{ shop {{ now }} promotionGood(id: $id) {{ range {{ promotionGoods(first: 100) {{ nodes {{ \
             range {{ promotionGoods(first: {inner_page_size}) {{ nodes {{ {fields} }} }} }} }} }} }} }} }}"
        );
        let bodies = good_ids.iter().map(|id| json!({ "query": query, "variables": { "id": id } }));
        bodies.take(REQUEST_COUNT).map(|body| load::post_without_token(&body.to_string())).collect()
    };
    let build_searches = |number: usize| {
        let search =
            |index| format!("s{index}: promotionGoods(search: \"kettle {number}-{index}\") {{ nodes {{ id }} }} ");
        let query = format!("{{ board {{ ranges {{ {} }} }} }}", (0..30).map(search).collect::<String>());
        load::post_without_token(&json!({ "query": query }).to_string())
    };
    let polls = || bench.shoppers.first(REQUEST_COUNT).asking(&json!({ "query": POLL_QUERY }));
    let service_token = shoppers::token("host", "service")?;
    let build_service_read =
        |index| build_request(&service_token, SERVICE_QUERY, json!({ "id": shoppers::get_shopper_id(index) }));
    let without_pause = |requests| Kind::Requests { requests, pause: Duration::ZERO };
    let workloads = [
        ("quiet", "No reads", 0, without_pause(Vec::new())),
        ("large", "Queries of 190,000 values", 100, without_pause(build_nested(100))),
        ("medium", "Queries of 38,000 values", 200, without_pause(build_nested(20))),
        ("searches", "Queries of 30 searches", 10, without_pause((0..1_000).map(build_searches).collect())),
        ("pollers", "Shoppers who poll every 2 s", 2_000, Kind::Requests { requests: polls(), pause: 2 * RETRY_AFTER }),
        ("flood", "Shoppers who poll without a pause", 2_000, without_pause(polls())),
        ("subscribers", "Subscribers to 100,000 goods", 400, Kind::Subscribers { range_id: range_id.into() }),
        (
            "service",
            "Shoppers' reads with the service's token",
            3_000,
            without_pause((0..REQUEST_COUNT).map(build_service_read).collect()),
        ),
    ];
    Ok(workloads
        .map(|(key, description, connection_count, kind)| Workload { key, description, connection_count, kind })
        .into())
}

impl Workload {
    /// Runs until `stop` is cancelled.
    pub async fn run(&self, address: SocketAddr, stop: CancellationToken) -> Result<WorkloadResult> {
        let result = WorkloadResult::default();
        let clients = (0..self.connection_count).map(|index| self.run_client(address, index, &result));
        stop.run_until_cancelled(try_join_all(clients)).await.transpose()?;
        Ok(result)
    }

    async fn run_client(&self, address: SocketAddr, index: usize, result: &WorkloadResult) -> Result<()> {
        match &self.kind {
            Kind::Requests { requests, pause } => {
                sleep(pause.mul_f64(index as f64 / self.connection_count as f64)).await;
                let mut connection = Connection::open(address).await?;
                for request in requests.iter().cycle().skip(index).step_by(self.connection_count) {
                    let is_served = send_request(&mut connection, request, result).await?;
                    let pause = if is_served { *pause } else { RETRY_AFTER };
                    if !pause.is_zero() {
                        sleep(pause).await;
                    }
                }
                Ok(())
            }
            Kind::Subscribers { range_id } => {
                let token = shoppers::token(&shoppers::get_shopper_id(index), "shopper")?;
                let mut socket = subscribers::subscribe(address, &token, range_id).await?;
                loop {
                    socket.try_next().await?.context("the socket closed")?;
                    result.served_count.update(|count| count + 1);
                }
            }
        }
    }
}

/// Returns false if the request was rejected for lack of capacity.
async fn send_request(connection: &mut Connection, request: &[u8], result: &WorkloadResult) -> Result<bool> {
    let sent_at = Instant::now();
    let (status, body) = connection.send_request(request).await?;
    if status == 503 {
        result.rejected_count.update(|count| count + 1);
        result.slowest_rejection.update(|slowest| slowest.max(sent_at.elapsed()));
        return Ok(false);
    }
    ensure!(body.starts_with(br#"{"data":{"#), "unexpected response: {status} {:.300}", String::from_utf8_lossy(body));
    result.served_count.update(|count| count + 1);
    Ok(true)
}
