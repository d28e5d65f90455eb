//! A whole installation for one test: a database, a Redis, a business clock and any number of nodes.

use std::collections::BTreeMap;
use std::process::Command;

use chrono::{DateTime, TimeDelta, Utc};
use futures_util::future::try_join_all;
use serde_json::json;
use sqlx::{Connection, PgConnection};
use tempfile::TempDir;

use super::database::Database;
use super::{
    Client, JWT_SECRET, Node, OPENING_TIME, PgBouncer, Proxy, Redis, TIME_ZONE, TODAY, Topology, at, token, wait_until,
};

pub struct Shop {
    pub redis: Redis,
    nodes: Vec<Node>,
    database: Database,
    pgbouncer: Option<PgBouncer>,
    settings: BTreeMap<String, String>,
    clock_offset: TimeDelta,
    http: reqwest::Client,
    directory: TempDir,
}

/// Starting, stopping and settings.
impl Shop {
    /// An empty shop with one node, at [`OPENING_TIME`] of [`TODAY`].
    pub async fn open() -> Self {
        Self::open_with(&[]).await
    }

    pub async fn open_with(settings: &[(&str, &str)]) -> Self {
        let mut shop = Self::prepare().await;
        for (name, value) in settings {
            shop.set(name, value);
        }
        shop.add_node().await;
        shop
    }

    /// Everything but a node: the database has its tables, and no row.
    pub async fn prepare() -> Self {
        Self::prepare_on(Topology::from_env()).await
    }

    pub async fn prepare_on(redis: Topology) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let mut shop = Self {
            redis: Redis::start(directory.path(), redis).await,
            nodes: Vec::new(),
            database: Database::create().await,
            pgbouncer: None,
            settings: BTreeMap::new(),
            clock_offset: TimeDelta::zero(),
            http: reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap(),
            directory,
        };
        shop.set("DATABASE_URL", &shop.database.url());
        if std::env::var_os("TEST_PGBOUNCER").is_some() {
            shop.start_pgbouncer().await;
        }
        shop.set("REDIS_URL", &shop.redis.url());
        shop.set("DOORBUSTER_TIME_ZONE", TIME_ZONE);
        shop.set("DOORBUSTER_CURRENCY", "CNY");
        shop.set("DOORBUSTER_JWT_SECRET", JWT_SECRET);
        shop.set("DOORBUSTER_LISTEN", "127.0.0.1:0");
        shop.set("DOORBUSTER_DRAIN_SECONDS", "0");
        // Many stories have one shopper try hundreds of times.
        shop.set("DOORBUSTER_ATTEMPT_BURST", "1000000");
        shop.set_clock(at(TODAY, OPENING_TIME));
        shop
    }

    /// Changes a setting for every process that starts from now on.
    pub fn set(&mut self, name: &str, value: &str) {
        self.settings.insert(name.to_owned(), value.to_owned());
    }

    /// Removes a setting and returns the value that it had.
    pub fn unset(&mut self, name: &str) -> String {
        self.settings.remove(name).expect(name)
    }

    /// The `doorbuster` command with this shop's settings, and none of the developer's own.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_doorbuster"));
        let is_setting = |name: &str| {
            ["DOORBUSTER_", "OTEL_", "DATABASE_URL", "REDIS_URL"].iter().any(|prefix| name.starts_with(prefix))
        };
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_setting)) {
            command.env_remove(name);
        }
        command.args(arguments).envs(&self.settings).current_dir(self.directory.path());
        command
    }

    pub async fn add_node(&mut self) -> Node {
        let [node] = self.add_nodes().await;
        node
    }

    /// Starts the nodes at the same time.
    pub async fn add_nodes<const N: usize>(&mut self) -> [Node; N] {
        let nodes = std::array::from_fn(|_| self.new_node());
        self.nodes.extend(nodes.clone());
        self.start(&nodes).await;
        nodes
    }

    /// The error is what a server that refuses to start has printed.
    pub async fn try_add_node(&mut self) -> Result<Node, String> {
        let node = self.new_node();
        node.start(self.command(&["serve"])).await?;
        self.nodes.push(node.clone());
        Ok(node)
    }

    /// The first node, which clients talk to unless they are sent [`Client::via`] another.
    pub fn node(&self) -> &Node {
        &self.nodes[0]
    }

    /// Kills every node and starts it again with the present settings.
    pub async fn restart(&self) {
        self.nodes.iter().for_each(Node::kill);
        self.start(&self.nodes).await;
    }

    /// Starts nodes with the present settings, after killing those that still run.
    pub async fn start(&self, nodes: &[Node]) {
        let starts = nodes.iter().map(|node| node.start(self.command(&["serve"])));
        if let Err(log) = try_join_all(starts).await {
            panic!("the server did not start:\n{log}");
        }
    }

    fn new_node(&self) -> Node {
        Node::new(self.directory.path().join(format!("{}.log", rand::random::<u64>())))
    }
}

/// The business clock, which keeps running from wherever it is set.
impl Shop {
    pub fn now(&self) -> DateTime<Utc> {
        Utc::now() + self.clock_offset
    }

    /// Restarts every node with the clock at `instant`.
    pub async fn travel_to(&mut self, instant: DateTime<Utc>) {
        self.set_clock(instant);
        self.restart().await;
    }

    pub async fn sleep_until(&self, instant: DateTime<Utc>) {
        tokio::time::sleep((instant - self.now()).to_std().unwrap_or_default()).await;
    }

    /// Shifts the host's wall clock, with libfaketime, for every process that starts from now on.
    pub fn set_host_clock_skew(&mut self, seconds: i32) {
        let probe = Command::new("faketime").args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"]).output();
        let library = String::from_utf8(probe.expect("faketime is missing: run scripts/test").stdout).unwrap();
        self.set("LD_PRELOAD", library.trim());
        self.set("FAKETIME", &format!("{seconds:+}"));
        self.set("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    }

    /// Sets the clock of every process that starts from now on.
    pub fn set_clock(&mut self, instant: DateTime<Utc>) {
        self.clock_offset = TimeDelta::milliseconds((instant - Utc::now()).num_milliseconds());
        self.set("DOORBUSTER_CLOCK_OFFSET", &format!("{:.3}", self.clock_offset.as_seconds_f64()));
    }
}

/// Callers.
impl Shop {
    pub fn visitor(&self) -> Client {
        Client::new(self.http.clone(), self.node().clone(), None)
    }

    pub fn shopper(&self, id: &str) -> Client {
        self.bearer_of(token(json!({ "sub": id, "role": "shopper" })))
    }

    pub fn seller(&self, id: &str) -> Client {
        self.bearer_of(token(json!({ "sub": format!("clerk-of-{id}"), "role": "seller", "seller_id": id })))
    }

    pub fn operator(&self) -> Client {
        self.bearer_of(token(json!({ "sub": "olga", "role": "operator" })))
    }

    pub fn service(&self) -> Client {
        self.bearer_of(token(json!({ "sub": "host", "role": "service" })))
    }

    pub fn bearer_of(&self, token: String) -> Client {
        Client::new(self.http.clone(), self.node().clone(), Some(token))
    }
}

/// Behind the API.
impl Shop {
    /// A connection of the test's own to the shop's database.
    pub async fn sql(&self) -> PgConnection {
        PgConnection::connect(&self.database.url()).await.unwrap()
    }

    /// Waits until a batch is under way, as it stays while the test holds its lock.
    pub async fn await_writer(&self) {
        let mut sql = self.sql().await;
        let busy = "SELECT FROM pg_stat_activity
                    WHERE datname = current_database() AND application_name = 'doorbuster-writer' AND state = 'active'";
        wait_until(true, async || sqlx::query(busy).fetch_optional(&mut sql).await.unwrap().is_some()).await;
    }

    /// The full name of one of the nodes' internal Redis keys or channels.
    pub async fn get_redis_key(&self, name: &str) -> String {
        let key =
            sqlx::query_scalar("SELECT concat_ws(':', 'doorbuster', id, database_instance(), $1::text) FROM shop");
        key.bind(name).fetch_one(&mut self.sql().await).await.unwrap()
    }

    /// Waits until `query`, which selects one boolean, is true.
    pub async fn wait_until_sql(&self, query: &'static str) {
        let mut sql = self.sql().await;
        let execute = async || (query, sqlx::query_scalar::<_, bool>(query).fetch_one(&mut sql).await.unwrap());
        wait_until((query, true), execute).await;
    }

    /// Runs `statements` on a new connection, and returns it with any transaction that they leave open.
    pub async fn execute_sql(&self, statements: &str) -> PgConnection {
        let mut sql = self.sql().await;
        sqlx::raw_sql(sqlx::AssertSqlSafe(statements.to_owned())).execute(&mut sql).await.unwrap();
        sql
    }

    pub fn get_database_url(&self) -> String {
        self.database.url()
    }

    /// Every process that starts from now on reaches the current `DATABASE_URL` through a new PgBouncer.
    pub async fn start_pgbouncer(&mut self) {
        let pgbouncer = PgBouncer::start(&self.settings["DATABASE_URL"]).await;
        self.set("DATABASE_URL", &pgbouncer.url);
        self.pgbouncer = Some(pgbouncer);
    }

    pub async fn wait_for_pgbouncer(&self) {
        self.pgbouncer.as_ref().expect("no PgBouncer was started").wait_until_serving().await;
    }

    /// Every process that starts from now on reaches Postgres through the proxy.
    pub async fn proxy_database(&mut self) -> Proxy {
        let proxy = Proxy::to(&self.database.url()).await;
        self.set("DATABASE_URL", &proxy.url_for(&self.database.url()));
        proxy
    }
}

impl Drop for Shop {
    fn drop(&mut self) {
        for (index, node) in self.nodes.iter().enumerate() {
            node.kill();
            if std::thread::panicking() {
                eprintln!("--- log of node {index} ---\n{}", node.log());
            }
        }
    }
}
