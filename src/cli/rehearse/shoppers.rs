//! The simulated shoppers of a rehearsal, and the results of their orders.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result};
use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::cli::client::Client;
use crate::cli::load::{self, LoadStats, Plan};
use crate::cli::remote::Remote;
use crate::platform::caller::Role;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
const ORDER_PLACE: &str = "mutation Rehearse($input: OrderPlaceInput!) { \
    orderPlace(input: $input) { order { id } userErrors { code } } }";

pub struct SimulatedShoppers<'a> {
    name: &'a str,
    tokens: Tokens,
}

enum Tokens {
    /// Signed before the timing starts.
    PerShopper(Vec<String>),
    Service(String),
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Ordered,
    /// With the code of a user error, which is an expected result.
    Rejected(String),
    Failed(String),
}

pub struct LoadReport {
    pub order_ids: Vec<String>,
    outcomes: BTreeMap<Outcome, u64>,
    plan: Plan,
    statistics: LoadStats,
}

impl<'a> SimulatedShoppers<'a> {
    pub fn new(name: &'a str, count: u32, server: &Remote, service_token: Option<String>) -> Result<Self> {
        let sign = |number| {
            (server.sign(&format!("{name}-{number}"), Role::Shopper))
                .context("the shoppers need tokens: give --jwt-secret or --service-token")?
        };
        let tokens = match service_token {
            Some(token) => Tokens::Service(token),
            None => Tokens::PerShopper((0..count).map(sign).collect::<Result<_>>()?),
        };
        Ok(Self { name, tokens })
    }

    pub async fn place_orders(&self, server: &Client, good_id: &str, plan: Plan) -> Result<LoadReport> {
        let style = ProgressStyle::with_template("{wide_bar} {human_pos} of {human_len} shoppers, {elapsed}")?;
        let bar = ProgressBar::new(plan.count as u64).with_style(style);
        let (order_ids, outcomes) = (Mutex::new(Vec::new()), Mutex::new(BTreeMap::new()));
        // The client keeps the sockets in its pool, so a connection here is only a limit on concurrent requests.
        let statistics = load::generate_load(&mut vec![(); plan.connections], plan, async |(), number| {
            let (outcome, order_id) = send_order(self.build_order_request(server, good_id, number)).await;
            order_ids.lock().extend(order_id);
            *outcomes.lock().entry(outcome).or_default() += 1;
            bar.inc(1);
            Ok(())
        })
        .await?;
        bar.finish_and_clear();
        Ok(LoadReport { order_ids: order_ids.into_inner(), outcomes: outcomes.into_inner(), plan, statistics })
    }

    fn build_order_request(&self, server: &Client, good_id: &str, number: usize) -> RequestBuilder {
        let (token, shopper_id) = match &self.tokens {
            Tokens::PerShopper(tokens) => (&tokens[number], None),
            Tokens::Service(token) => (token, Some(format!("{}-{number}", self.name))),
        };
        let input = json!({ "promotionGoodId": good_id, "idempotencyKey": self.name, "shopperId": shopper_id });
        let body = json!({ "query": ORDER_PLACE, "variables": { "input": input } });
        server.request_as(Some(token), Method::POST, "/graphql").json(&body).timeout(REQUEST_TIMEOUT)
    }
}

/// Returns the outcome, and the id of the order if one was placed.
async fn send_order(request: RequestBuilder) -> (Outcome, Option<String>) {
    let response = match request.send().await {
        Ok(response) => response,
        Err(error) if error.is_timeout() => return (Outcome::Failed("timeout".into()), None),
        Err(_) => return (Outcome::Failed("no connection".into()), None),
    };
    let status = response.status();
    let body: Value = response.json().await.unwrap_or_default();
    let get_text = |path| body.pointer(path).and_then(Value::as_str).map(str::to_owned);
    match (get_text("/data/orderPlace/order/id"), get_text("/data/orderPlace/userErrors/0/code")) {
        (Some(id), _) => (Outcome::Ordered, Some(id)),
        (None, Some(code)) => (Outcome::Rejected(code), None),
        (None, None) => {
            (Outcome::Failed(get_text("/errors/0/extensions/code").unwrap_or(format!("HTTP {status}"))), None)
        }
    }
}

impl LoadReport {
    pub fn count_failures(&self) -> u64 {
        self.outcomes.iter().filter(|(outcome, _)| matches!(outcome, Outcome::Failed(_))).map(|(_, count)| count).sum()
    }
}

impl fmt::Display for LoadReport {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (request_count, per_second) = (self.statistics.response_count, self.statistics.per_second);
        writeln!(
            out,
            "{} of {} shoppers in {:.2} s over {} connections: {} a second\n",
            HumanCount(request_count as u64),
            HumanCount(self.plan.count as u64),
            request_count as f64 / per_second,
            self.plan.connections,
            HumanCount(per_second as u64),
        )?;
        for (outcome, count) in &self.outcomes {
            let label = match outcome {
                Outcome::Ordered => "ordered".to_owned(),
                Outcome::Rejected(code) => format!("refused: {code}"),
                Outcome::Failed(cause) => format!("failed: {cause}"),
            };
            writeln!(out, "{:>11}  {label}", HumanCount(*count).to_string())?;
        }
        let [p50, p90, p99, slowest] =
            [50, 90, 99, 100].map(|percent| self.statistics.get_percentile(percent).unwrap_or_default());
        write!(out, "\nLatency: p50 {p50:.1?}, p90 {p90:.1?}, p99 {p99:.1?}, slowest {slowest:.1?}")
    }
}
