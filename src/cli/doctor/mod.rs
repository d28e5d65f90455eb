//! `doorbuster doctor`: checks a deployment without changing it. `serve` logs the same findings at start-up.

mod data;
mod finding;
mod postgres;
mod services;

use std::ops::DerefMut;
use std::time::Duration;

use anyhow::{anyhow, ensure};
use sqlx::{PgConnection, PgPool};

use self::finding::{Finding, Severity};
use crate::platform::config::Config;
use crate::platform::database;

const CHECK_TIMEOUT: Duration = Duration::from_secs(15);

/// Fails if any finding is an error.
pub async fn run(config: &Config) -> anyhow::Result<()> {
    let connect = async { Ok(Box::new(database::connect_as_job(&config.store.database).await?)) };
    let findings = collect_findings(config, connect).await;
    findings.iter().for_each(|finding| println!("{finding}"));
    let error_count = findings.iter().filter(|finding| finding.severity == Severity::Error).count();
    ensure!(error_count == 0, "{error_count} of {} checks failed", findings.len());
    Ok(())
}

/// Uses a connection of `pool`, so that a node stays within its share of Postgres's connections.
pub async fn log_findings(config: Config, pool: PgPool) {
    collect_findings(&config, async { Ok(pool.acquire().await?) }).await.iter().for_each(Finding::log);
}

async fn collect_findings<Connection: DerefMut<Target = PgConnection>>(
    config: &Config,
    connect: impl Future<Output = anyhow::Result<Connection>>,
) -> Vec<Finding> {
    let check_database = async {
        let mut connection = connect.await?;
        let mut findings = postgres::check_server(&mut connection, &config.store).await;
        findings.extend(data::check_data(&mut connection, config).await);
        Ok(findings)
    };
    let (database, redis, identity_provider, webhook) = tokio::join!(
        apply_timeout(check_database),
        apply_timeout(services::check_redis(&config.store.redis_url)),
        apply_timeout(services::check_identity_provider(&config.tokens)),
        apply_timeout(services::check_webhook(&config.webhook)),
    );
    let mut findings = database.unwrap_or_else(|error| vec![Finding::new("postgres", Err(error))]);
    findings.extend([
        Finding::new("redis", redis),
        Finding::new("identity_provider", identity_provider),
        Finding::new("webhook", webhook),
    ]);
    findings
}

async fn apply_timeout<T>(check: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let result = tokio::time::timeout(CHECK_TIMEOUT, check).await;
    result.unwrap_or_else(|_| Err(anyhow!("no response in {CHECK_TIMEOUT:?}; check the address and the firewall")))
}
