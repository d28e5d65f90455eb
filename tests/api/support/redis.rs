//! A test's Redis: one server, or with `TEST_REDIS=cluster` or `TEST_REDIS=sentinel` several.
//! Killing, hanging and restarting it strike every server that holds data.

use std::path::Path;

use doorbuster::local;
use fred::prelude::{Builder, ClientLike, Config};
use fred::types::{ClusterHash, CustomCommand, Value};

use super::wait_until;

const SERVICE: &str = "shop";
const SLOTS: usize = 16_384;

#[derive(Clone, Copy)]
pub enum Topology {
    Single,
    /// Three masters.
    Cluster,
    /// A master, its replica and three sentinels.
    Sentinel,
}

impl Topology {
    pub fn from_env() -> Self {
        match std::env::var("TEST_REDIS").as_deref() {
            Err(_) | Ok("single") => Self::Single,
            Ok("cluster") => Self::Cluster,
            Ok("sentinel") => Self::Sentinel,
            Ok(other) => panic!("TEST_REDIS must be single, cluster or sentinel, not {other}"),
        }
    }
}

pub struct Redis {
    pub servers: Vec<local::Redis>,
    sentinels: Vec<local::Redis>,
    url: String,
}

impl Redis {
    pub async fn start(directory: &Path, topology: Topology) -> Self {
        let password = format!("{:032x}", rand::random::<u128>());
        let start = |name: &str, count: usize, arguments: &[&str]| -> Vec<local::Redis> {
            let one =
                |index| local::Redis::start_with(&directory.join(format!("{name}-{index}")), &password, arguments);
            (0..count).map(|index| one(index).unwrap()).collect()
        };
        let url_of = |scheme: &str, servers: &[local::Redis]| {
            let others: Vec<_> = servers[1..].iter().map(|other| format!("node=127.0.0.1:{}", other.port())).collect();
            format!("{}?{}", servers[0].url().replacen("redis", scheme, 1), others.join("&"))
        };
        match topology {
            Topology::Single => {
                let servers = start("redis", 1, &[]);
                Self { url: servers[0].url(), servers, sentinels: Vec::new() }
            }
            Topology::Cluster => {
                let servers = start("master", 3, &["--cluster-enabled", "yes"]);
                form_cluster(&servers).await;
                Self { url: url_of("redis-cluster", &servers), servers, sentinels: Vec::new() }
            }
            Topology::Sentinel => {
                let servers = start("redis", 2, &["--repl-diskless-sync-delay", "0"]);
                let sentinels = start("sentinel", 3, &["--sentinel"]);
                watch_over(&servers, &sentinels, &password).await;
                let url = format!("{}&sentinelServiceName={SERVICE}", url_of("redis-sentinel", &sentinels));
                Self { url, servers, sentinels }
            }
        }
    }

    pub fn url(&self) -> String {
        self.url.clone()
    }

    pub fn kill(&mut self) {
        self.servers.iter_mut().for_each(local::Redis::kill);
    }

    pub fn hang(&mut self) {
        self.servers.iter_mut().for_each(local::Redis::hang);
    }

    pub fn resume(&mut self) {
        self.servers.iter_mut().for_each(local::Redis::resume);
    }

    /// With the data that it last saved.
    pub fn restart(&mut self) -> anyhow::Result<()> {
        self.kill();
        self.servers.iter_mut().try_for_each(local::Redis::restart)
    }

    /// A cluster's master takes no command for two seconds after it starts.
    pub async fn serves(&self) {
        if self.url.starts_with("redis-cluster") {
            await_cluster(&self.servers).await;
        }
    }

    /// For a command without a key, which a cluster's client would send to one master only.
    pub async fn tell_masters(&self, command: &[&str]) -> String {
        let mut responses = String::new();
        for server in &self.servers {
            if tell(server, &["INFO", "replication"]).await.contains("role:master") {
                responses += &tell(server, command).await;
            }
        }
        responses
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        self.sentinels.iter_mut().for_each(local::Redis::kill);
        self.kill();
    }
}

/// One server's answer as text, a list's with a line for each element.
pub async fn tell(server: &local::Redis, command: &[&str]) -> String {
    let ask = async || {
        let client = Builder::from_config(Config::from_url(&server.url())?).build()?;
        client.init().await?;
        let name = CustomCommand::new(command[0], ClusterHash::FirstKey, false);
        let response = client.custom::<Value, _>(name, command[1..].to_vec()).await;
        let _ = client.quit().await;
        response
    };
    // A sentinel hangs up on the clients of a server that it promotes.
    let response = match ask().await {
        Ok(response) => response,
        Err(_) => ask().await.unwrap(),
    };
    let lines: Vec<_> = response.into_array().iter().filter_map(Value::as_string).collect();
    lines.join("\n")
}

async fn await_text(server: &local::Redis, command: &[&str], text: &str) {
    wait_until(true, async || tell(server, command).await.contains(text)).await;
}

async fn form_cluster(masters: &[local::Redis]) {
    for (index, master) in masters.iter().enumerate() {
        let [first, end] = [index, index + 1].map(|index| SLOTS * index / masters.len());
        tell(master, &["CLUSTER", "ADDSLOTSRANGE", &first.to_string(), &(end - 1).to_string()]).await;
        for other in &masters[..index] {
            tell(master, &["CLUSTER", "MEET", "127.0.0.1", &other.port().to_string()]).await;
        }
    }
    await_cluster(masters).await;
}

async fn await_cluster(masters: &[local::Redis]) {
    for master in masters {
        await_text(master, &["CLUSTER", "INFO"], "cluster_state:ok").await;
    }
}

async fn watch_over(servers: &[local::Redis], sentinels: &[local::Redis], password: &str) {
    let port = servers[0].port().to_string();
    tell(&servers[1], &["REPLICAOF", "127.0.0.1", &port]).await;
    tell(&servers[1], &["CONFIG", "REWRITE"]).await;
    await_text(&servers[1], &["INFO", "replication"], "master_link_status:up").await;
    for sentinel in sentinels {
        tell(sentinel, &["SENTINEL", "MONITOR", SERVICE, "127.0.0.1", &port, "2"]).await;
        for [name, value] in
            [["auth-pass", password], ["down-after-milliseconds", "2000"], ["failover-timeout", "3000"]]
        {
            tell(sentinel, &["SENTINEL", "SET", SERVICE, name, value]).await;
        }
    }
    for sentinel in sentinels {
        await_text(sentinel, &["INFO", "sentinel"], "slaves=1,sentinels=3").await;
    }
}
