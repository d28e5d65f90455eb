//! A sale on three nodes, with workers and observers that run until it is checked.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rand::RngExt;
use rand::rngs::StdRng;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::checker::{self, CheckReport};
use super::cluster::{Cluster, NODE_COUNT};
use super::databases::{Databases, Replication};
use super::observers::{self, StockLevels};
use super::sale::MidnightSale;
use super::snapshot::Snapshot;
use super::workload::Worker;
use crate::support::*;

const WORKER_COUNT: usize = 24;
/// The node that reaches Postgres through PgBouncer, if the run has one.
const POOLED_NODE_INDEX: usize = 2;

pub struct RunOptions {
    pub replication: Replication,
    pub use_pooler: bool,
    pub time_until_midnight: Duration,
}

pub struct Run {
    workers: JoinSet<()>,
    observers: JoinSet<()>,
    pub shop: Shop,
    pub databases: Databases,
    pooler: Option<PgBouncer>,
    pub cluster: Arc<Cluster>,
    pub sale: Arc<MidnightSale>,
    stop: CancellationToken,
    observed_levels: [Arc<Mutex<StockLevels>>; NODE_COUNT],
    observed_events: Arc<Mutex<Vec<Value>>>,
}

impl Run {
    pub async fn start(random: &mut StdRng, options: RunOptions) -> Self {
        let mut shop = Shop::prepare().await;
        let databases = Databases::start(&mut shop, options.replication).await;
        let pooler = if options.use_pooler { Some(PgBouncer::start(&databases.get_url()).await) } else { None };
        let sale = MidnightSale::set_up(&mut shop, &mut databases.connect().await, options.time_until_midnight).await;
        let (first, second) = (shop.node().clone(), shop.add_node().await);
        shop.start(std::slice::from_ref(&first)).await;
        shop.set("DATABASE_URL", &get_database_url(&databases, pooler.as_ref(), POOLED_NODE_INDEX));
        let nodes = [first, second, shop.add_node().await];
        shop.set("DATABASE_URL", &databases.get_url());
        let (cluster, sale, stop) = (Arc::new(Cluster::new(&shop, nodes)), Arc::new(sale), CancellationToken::new());

        let (mut workers, mut observers) = (JoinSet::new(), JoinSet::new());
        for _ in 0..WORKER_COUNT {
            workers.spawn(Worker::new(cluster.clone(), sale.clone(), random.random(), stop.clone()).run());
        }
        let (observed_levels, observed_events): ([Arc<_>; NODE_COUNT], Arc<_>) = Default::default();
        for (index, levels) in observed_levels.iter().enumerate() {
            let range_id = sale.after_midnight.range.clone();
            observers.spawn(observers::watch_stock(cluster.clone(), index, range_id, Arc::clone(levels)));
        }
        observers.spawn(observers::read_feed(cluster.clone(), Arc::clone(&observed_events)));
        cluster.wait_until_serving().await;
        Self { workers, observers, shop, databases, pooler, cluster, sale, stop, observed_levels, observed_events }
    }

    /// Starts a killed node again, with its host's clock `skew_seconds` ahead.
    pub async fn restart_node(&mut self, index: usize, skew_seconds: i32) {
        self.shop.set("DATABASE_URL", &get_database_url(&self.databases, self.pooler.as_ref(), index));
        self.shop.set_host_clock_skew(skew_seconds);
        if let Some(pooler) = &self.pooler {
            pooler.wait_until_serving().await;
        }
        self.shop.start(&self.cluster.nodes[index..=index]).await;
        self.shop.set("DATABASE_URL", &self.databases.get_url());
        self.shop.set_host_clock_skew(0);
    }

    /// Stops the workers after midnight, lets the last holds expire, and compares every response with what is stored.
    pub async fn stop_and_check(mut self) -> CheckReport {
        tokio::time::sleep_until(self.sale.midnight.into()).await;
        self.stop.cancel();
        // The last stock messages are lost, so the nodes must find those changes by polling.
        self.shop.redis.hang();
        std::mem::take(&mut self.workers).join_all().await;
        for good_id in &self.sale.after_midnight.goods {
            // Otherwise the waitlist would keep getting holds.
            self.shop.operator().pause_good(good_id).await.accepted();
        }
        let mut sql = self.databases.connect().await;
        let pending_work = "SELECT (SELECT count(*) FROM orders WHERE status = 'reserved'),
                                   (SELECT count(*) FROM goods WHERE reallocate_at <= $1),
                                   (SELECT count(*) FROM events WHERE sequence IS NULL)";
        wait_until((0, 0, 0), async || {
            let counts = sqlx::query_as::<_, (i64, i64, i64)>(pending_work).bind(self.shop.now());
            counts.fetch_one(&mut sql).await.unwrap()
        })
        .await;

        let snapshot = Snapshot::load(&self.shop, &mut sql).await;
        let mut report = checker::check_run(&self.cluster.history.lock(), &snapshot);
        let (counters_agree, output) = self.shop.check();
        report.require(counters_agree, || format!("doorbuster check: {output}"));
        if report.violations.is_empty() {
            self.check_observers(&snapshot).await;
        }
        report
    }

    async fn check_observers(&mut self, snapshot: &Snapshot) {
        let watched_goods = snapshot.goods.iter().filter(|good| !good.ends_at_midnight());
        let expected: StockLevels = watched_goods.map(|good| (good.id.clone(), good.remaining)).collect();
        for levels in &self.observed_levels {
            wait_until(expected.clone(), async || levels.lock().clone()).await;
        }
        wait_until(true, async || self.observed_events.lock().len() >= snapshot.feed.len()).await;
        let observed_events = self.observed_events.lock();
        let mismatch = observed_events.iter().zip(&snapshot.feed).find(|(observed, stored)| observed != stored);
        assert_eq!(mismatch, None, "the feed's reader received an event that differs from the stored one");
        assert!(self.observers.try_join_next().is_none(), "an observer task has ended");
    }
}

fn get_database_url(databases: &Databases, pooler: Option<&PgBouncer>, node_index: usize) -> String {
    pooler.filter(|_| node_index == POOLED_NODE_INDEX).map_or_else(|| databases.get_url(), |pooler| pooler.url.clone())
}
