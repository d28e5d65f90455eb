//! Throwaway Postgres and Redis servers, emptied before each measurement.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use doorbuster::local::{Postgres, Redis};
use fred::prelude::{Builder, Client, ClientLike, Config};
use serde::{Deserialize, Serialize};
use sqlx::{Connection, PgConnection};
use tempfile::TempDir;

pub struct Stack {
    postgres: Postgres,
    redis: Redis,
    // Last, so that the servers stop before their files go.
    _directory: TempDir,
}

/// Where the server under measurement keeps its data.
#[derive(Clone, Serialize, Deserialize)]
pub struct Stores {
    pub database_url: String,
    pub redis_url: String,
}

impl Stack {
    pub fn start() -> Result<Self> {
        // /tmp is often in memory, where fsync costs nothing.
        let directory = tempfile::tempdir_in("/var/tmp")?;
        Ok(Self {
            postgres: Postgres::start(directory.path())?,
            redis: Redis::start(directory.path())?,
            _directory: directory,
        })
    }

    /// A new database and an empty Redis, so that no design inherits another's rows or vacuuming.
    pub async fn empty_stores(&self) -> Result<Stores> {
        let mut admin = PgConnection::connect(&self.postgres.url()).await?;
        for statement in ["DROP DATABASE IF EXISTS bench WITH (FORCE)", "CREATE DATABASE bench"] {
            sqlx::raw_sql(statement).execute(&mut admin).await?;
        }
        let stores = Stores { database_url: self.postgres.url_of("bench"), redis_url: self.redis.url() };
        let redis = stores.redis().await?;
        redis.flushall::<()>(false).await?;
        redis.quit().await?;
        stores.ensure_durable().await?;
        Ok(stores)
    }
}

impl Stores {
    pub async fn database(&self) -> Result<PgConnection> {
        Ok(PgConnection::connect(&self.database_url).await?)
    }

    pub async fn redis(&self) -> Result<Client> {
        let client = Builder::from_config(Config::from_url(&self.redis_url)?)
            .with_connection_config(|connection| connection.tcp.nodelay = Some(true))
            .build()?;
        client.init().await?;
        Ok(client)
    }

    /// Fails unless Postgres holds exactly the `response_count` orders, at the latest after `grace`.
    pub async fn ensure_orders(&self, response_count: usize, grace: Duration) -> Result<()> {
        let deadline = Instant::now() + grace;
        let mut database = self.database().await?;
        loop {
            let stored: i64 = sqlx::query_scalar("SELECT count(*) FROM orders").fetch_one(&mut database).await?;
            if usize::try_from(stored)? == response_count {
                return Ok(());
            }
            ensure!(Instant::now() < deadline, "{response_count} orders were answered, but {stored} are stored");
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    async fn ensure_durable(&self) -> Result<()> {
        let mut database = self.database().await?;
        for setting in ["fsync", "synchronous_commit", "full_page_writes"] {
            let value: String =
                sqlx::query_scalar("SELECT current_setting($1)").bind(setting).fetch_one(&mut database).await?;
            ensure!(value == "on", "Postgres runs with {setting} = {value}");
        }
        Ok(())
    }
}
