//! The process's Prometheus metrics. Every label's value is a name in the code, never a client's text.

use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use prometheus::core::Collector;
use prometheus::{
    Gauge, Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, TextEncoder,
};

use super::error::{Error, Result};

pub static ORDERS: LazyLock<Outcomes> = LazyLock::new(|| Outcomes::new("doorbuster_orders_total", "Orders asked for"));
pub static DRAWS: LazyLock<Outcomes> = LazyLock::new(|| Outcomes::new("doorbuster_draws_total", "Draws asked for"));

pub static CLOCK_SKEW: LazyLock<Gauge> = LazyLock::new(|| {
    register(Gauge::new("doorbuster_clock_skew_seconds", "How far this host's clock is ahead of Postgres's"))
});
pub static TASK_RESTARTS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    let options = Opts::new("doorbuster_task_restarts_total", "Restarts of background tasks after a panic");
    register(IntCounterVec::new(options, &["task"]))
});

static BATCH_SIZE: LazyLock<HistogramVec> = LazyLock::new(|| {
    let buckets = (0..=10).map(|power| f64::from(1 << power)).collect();
    let options = HistogramOpts::new("doorbuster_batch_size", "Requests in a group commit").buckets(buckets);
    register(HistogramVec::new(options, &["work"]))
});
static LATENCY: LazyLock<HistogramVec> = LazyLock::new(|| {
    let buckets = vec![0.0001, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0];
    let options = HistogramOpts::new("doorbuster_request_seconds", "From a request's head to its answer");
    register(HistogramVec::new(options.buckets(buckets), &["answer"]))
});
static SHED: LazyLock<IntCounterVec> = LazyLock::new(|| {
    register(IntCounterVec::new(Opts::new("doorbuster_shed_total", "Refusals for lack of room"), &["budget"]))
});
static QUEUE_DEPTH: LazyLock<IntGaugeVec> =
    LazyLock::new(|| gauges("doorbuster_queue_depth", "Requests that wait for a writer", &["work"]));
static BUDGET_USED: LazyLock<IntGaugeVec> =
    LazyLock::new(|| gauges("doorbuster_budget_used", "What the node holds now", &["budget"]));
static BUDGET_LIMIT: LazyLock<IntGaugeVec> =
    LazyLock::new(|| gauges("doorbuster_budget_limit", "The most that it will hold", &["budget"]));
static STORE_UP: LazyLock<IntGaugeVec> =
    LazyLock::new(|| gauges("doorbuster_store_up", "Whether the store answers", &["store"]));
static WEBHOOK_BACKLOG: LazyLock<IntGauge> =
    LazyLock::new(|| register(IntGauge::new("doorbuster_webhook_backlog", "Events that wait for delivery")));

type Reading = Box<dyn Fn() -> usize + Send>;
/// Read at each scrape, so that keeping them costs a request nothing.
static WATCHED: Mutex<Vec<(IntGauge, Reading)>> = Mutex::new(Vec::new());

fn register<Metric: Collector + Clone + 'static>(metric: prometheus::Result<Metric>) -> Metric {
    let registered = metric.and_then(|metric| prometheus::register(Box::new(metric.clone())).map(|()| metric));
    registered.expect("the metrics in this file have valid and distinct names")
}

fn gauges(name: &str, help: &str, labels: &[&str]) -> IntGaugeVec {
    register(IntGaugeVec::new(Opts::new(name, help), labels))
}

/// Counts by outcome: `OK`, or the code of the refusal or error.
pub struct Outcomes {
    all: IntCounterVec,
    ok: IntCounter,
    /// By code, so that counting a rejection needs no label lookup.
    refused: [OnceLock<IntCounter>; 32],
}

impl Outcomes {
    fn new(name: &str, help: &str) -> Self {
        let all = register(IntCounterVec::new(Opts::new(name, help), &["outcome"]));
        Self { ok: all.with_label_values(&["OK"]), all, refused: Default::default() }
    }

    pub fn count<T>(&self, outcome: &Result<T>) {
        match outcome {
            Ok(_) => self.ok.inc(),
            Err(Error::Refused(errors)) if !errors.is_empty() => {
                let code = errors[0].code;
                let look_up = || self.all.with_label_values(&[serde_json::json!(code).as_str().unwrap_or_default()]);
                match self.refused.get(code as usize) {
                    Some(counter) => counter.get_or_init(look_up).inc(),
                    None => look_up().inc(),
                }
            }
            Err(error) => self.all.with_label_values(&[error.code()]).inc(),
        }
    }
}

/// How long GraphQL requests over HTTP take.
pub struct Latency {
    public: Histogram,
    private: Histogram,
}

impl Default for Latency {
    fn default() -> Self {
        Self { public: LATENCY.with_label_values(&["public"]), private: LATENCY.with_label_values(&["private"]) }
    }
}

impl Latency {
    pub fn observe(&self, is_public: bool, taken: Duration) {
        if is_public { &self.public } else { &self.private }.observe(taken.as_secs_f64());
    }
}

pub fn batch(work: &'static str, requests: usize) {
    BATCH_SIZE.with_label_values(&[work]).observe(requests as f64);
}

pub fn shed(budget: &'static str) {
    SHED.with_label_values(&[budget]).inc();
}

pub fn watch_queue(work: &'static str, depth: impl Fn() -> usize + Send + 'static) {
    WATCHED.lock().push((QUEUE_DEPTH.with_label_values(&[work]), Box::new(depth)));
}

pub fn watch_budget(budget: &'static str, limit: usize, used: impl Fn() -> usize + Send + 'static) {
    BUDGET_LIMIT.with_label_values(&[budget]).set(limit as i64);
    // A rate needs the zero before the first refusal.
    SHED.with_label_values(&[budget]);
    WATCHED.lock().push((BUDGET_USED.with_label_values(&[budget]), Box::new(used)));
}

pub struct Stores {
    pub postgres_up: bool,
    pub redis_up: bool,
    /// If there is a webhook, and Postgres told.
    pub webhook_backlog: Option<i64>,
}

/// Prometheus's text format.
pub fn render(stores: Stores) -> String {
    STORE_UP.with_label_values(&["postgres"]).set(stores.postgres_up.into());
    STORE_UP.with_label_values(&["redis"]).set(stores.redis_up.into());
    if let Some(backlog) = stores.webhook_backlog {
        WEBHOOK_BACKLOG.set(backlog);
    }
    LazyLock::force(&ORDERS);
    LazyLock::force(&DRAWS);
    WATCHED.lock().iter().for_each(|(gauge, read)| gauge.set(read() as i64));
    TextEncoder::new().encode_to_string(&prometheus::gather()).unwrap_or_default()
}
