//! Postgres servers of a test's own, which write to disk and may crash. Nodes reach them through a proxy, whose
//! address stays the same when the primary changes, as a virtual IP's does.

use sqlx::{AssertSqlSafe, PgConnection};

use crate::support::*;

pub struct Databases {
    pub proxy: Proxy,
    primary: PostgresServer,
    standby: Option<Standby>,
}

struct Standby {
    server: PostgresServer,
    replication_proxy: Proxy,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Replication {
    None,
    Synchronous,
    Asynchronous,
}

impl Databases {
    /// Every process of `shop` that starts from now on uses them.
    pub async fn start(shop: &mut Shop, replication: Replication) -> Self {
        let mut primary = PostgresServer::start(&[]);
        let mut standby = None;
        if replication != Replication::None {
            let server = primary.start_copy(true);
            let replication_proxy = Proxy::to(&primary.get_url()).await;
            alter_setting(&server, "wal_retrieve_retry_interval", "100ms").await;
            alter_setting(&server, "primary_conninfo", &replication_proxy.url_for(&primary.get_url())).await;
            standby = Some(Standby { server, replication_proxy });
        }
        if replication == Replication::Synchronous {
            alter_setting(&primary, "synchronous_standby_names", "*").await;
        }
        let databases = Self { proxy: Proxy::to(&primary.get_url()).await, primary, standby };
        shop.set("DATABASE_URL", &databases.get_url());
        databases
    }

    /// The URL of the current primary through the proxy.
    pub fn get_url(&self) -> String {
        self.proxy.url_for(&self.primary.get_url())
    }

    /// Connects to the current primary directly.
    pub async fn connect(&self) -> PgConnection {
        self.primary.connect().await.unwrap()
    }

    pub fn crash_primary(&mut self) {
        self.proxy.disconnect();
        self.primary.postgres.crash();
    }

    /// Simulates the loss of the primary's machine: no connection is closed.
    pub fn crash_primary_silently(&mut self) {
        self.proxy.fall_silent();
        self.primary.postgres.crash();
    }

    pub fn restart_primary(&mut self) {
        self.primary.restart();
        self.proxy.move_to(&self.primary.get_url());
    }

    /// The proxy through which the standby receives the primary's WAL.
    pub fn get_replication_proxy(&self) -> &Proxy {
        &self.standby.as_ref().unwrap().replication_proxy
    }

    /// Crashes the primary silently, promotes the standby, and moves the address to it.
    pub async fn fail_over(&mut self) {
        self.get_replication_proxy().disconnect();
        self.crash_primary_silently();
        self.primary = self.standby.take().unwrap().server;
        let promote = sqlx::query_scalar::<_, bool>("SELECT pg_promote()");
        assert!(promote.fetch_one(&mut self.connect().await).await.unwrap());
        self.proxy.move_to(&self.primary.get_url());
    }
}

async fn alter_setting(server: &PostgresServer, name: &str, value: &str) {
    let mut sql = server.connect().await.unwrap();
    for statement in [format!("ALTER SYSTEM SET {name} = '{value}'"), "SELECT pg_reload_conf()".to_owned()] {
        sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut sql).await.unwrap();
    }
}
