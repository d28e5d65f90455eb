//! The Postgres servers that tests make their databases on: the suite's own, or that of `TEST_DATABASE_URL`, which may
//! be a Citus coordinator. A database takes long to set up, so tests copy a template.

use std::process::Command;

use reqwest::Url;
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use super::database::{PREFIX, run_on};

pub struct Servers {
    /// The addresses of their first databases, the coordinator's first.
    pub urls: Vec<Url>,
    pub template: String,
}

impl Servers {
    /// Removes the databases that the last run left.
    pub async fn take_over(url: &str) -> Self {
        let urls = vec![url.parse().expect("no Postgres address")];
        let mut servers = Self { urls, template: format!("{PREFIX}template") };
        let nodes = citus_nodes(url).await;
        for (host, port) in nodes.iter().skip(1) {
            let mut worker = servers.urls[0].clone();
            worker.set_host(Some(host)).unwrap();
            worker.set_port(Some(*port as u16)).unwrap();
            servers.urls.push(worker);
        }
        for url in &servers.urls {
            let left =
                sqlx::query_scalar("SELECT quote_ident(datname) FROM pg_database WHERE starts_with(datname, $1)");
            let left: Vec<String> = left.bind(PREFIX).fetch_all(&mut connect(url.as_str()).await).await.unwrap();
            run_on(url, left.iter().map(|name| format!("DROP DATABASE {name} WITH (FORCE)"))).await;
        }
        servers.make_template(&nodes).await;
        servers
    }

    async fn make_template(&self, nodes: &[(String, i32)]) {
        let name = &self.template;
        let citus = (!nodes.is_empty()).then(|| "CREATE EXTENSION citus".to_owned());
        for url in &self.urls {
            run_on(url, [format!("CREATE DATABASE {name}")]).await;
            run_on(&in_database(url, name), citus.clone()).await;
        }
        let coordinator = in_database(&self.urls[0], name);
        let mut connection = connect(coordinator.as_str()).await;
        for (index, (host, port)) in nodes.iter().enumerate() {
            let function = if index == 0 { "citus_set_coordinator_host" } else { "citus_add_node" };
            let add = sqlx::query(AssertSqlSafe(format!("SELECT {function}($1, $2)")));
            add.bind(host).bind(port).execute(&mut connection).await.unwrap();
        }
        let mut set_up = Command::new(env!("CARGO_BIN_EXE_doorbuster"));
        set_up.arg(if citus.is_some() { "distribute" } else { "migrate" });
        let output = set_up.env("DATABASE_URL", coordinator.as_str()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        // A database can be copied only while nobody is in it, and Citus keeps a daemon there.
        let close = format!("ALTER DATABASE {name} ALLOW_CONNECTIONS false");
        let clear = format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'");
        for url in &self.urls {
            run_on(url, [close.clone(), clear.clone()]).await;
        }
    }
}

pub fn in_database(url: &Url, name: &str) -> Url {
    let mut url = url.clone();
    url.set_path(name);
    url
}

async fn connect(url: &str) -> PgConnection {
    PgConnection::connect(url).await.expect("cannot reach a server of TEST_DATABASE_URL")
}

/// Hosts and ports, the coordinator's first; none without Citus.
async fn citus_nodes(url: &str) -> Vec<(String, i32)> {
    let mut connection = connect(url).await;
    let citus = sqlx::query("SELECT FROM pg_extension WHERE extname = 'citus'").fetch_optional(&mut connection);
    if citus.await.unwrap().is_none() {
        return Vec::new();
    }
    let nodes =
        sqlx::query_as("SELECT nodename, nodeport FROM pg_dist_node WHERE noderole = 'primary' ORDER BY groupid");
    nodes.fetch_all(&mut connection).await.unwrap()
}
