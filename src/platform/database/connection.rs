//! Opens connections, directly or through a pooler.

use anyhow::Context;
use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Connection, PgConnection};

use super::settings::Settings;
use crate::platform::config::DatabaseConfig;

/// The SQLSTATEs with which poolers reject a startup parameter: protocol_violation and feature_not_supported.
const UNSUPPORTED_PARAMETER_STATES: [&str; 2] = ["08P01", "0A000"];
const CONNECT_ERROR: &str = "cannot connect to Postgres at DATABASE_URL";

/// Transactions apply their settings with SET LOCAL. Statements outside a transaction get theirs from startup
/// parameters, which a pooler rejects or ignores, but never applies to another client.
#[derive(Clone)]
pub(super) struct Connector {
    options: PgConnectOptions,
    /// Whether the peer does not apply startup parameters.
    pub is_pooler: bool,
    /// Whether the server's `synchronous_commit` is `off`.
    commits_asynchronously: bool,
}

impl Connector {
    /// Finds out what the peer supports, and returns the connection that it used, with `Settings::MIGRATIONS`.
    pub async fn detect(config: &DatabaseConfig) -> anyhow::Result<(Self, PgConnection)> {
        let mut connector = Self { options: parse_url(config)?, is_pooler: false, commits_asynchronously: false };
        let mut connection = match connector.build_options(Settings::MIGRATIONS).connect().await {
            Err(sqlx::Error::Database(error))
                if error.code().is_some_and(|state| UNSUPPORTED_PARAMETER_STATES.contains(&&*state)) =>
            {
                connector.options.connect().await
            }
            result => result,
        }
        .context(CONNECT_ERROR)?;
        (connector.is_pooler, connector.commits_asynchronously) = sqlx::query_as(
            "SELECT source <> 'client', current_setting('synchronous_commit') = 'off'
             FROM pg_settings WHERE name = 'plan_cache_mode'",
        )
        .fetch_one(&mut connection)
        .await?;
        Ok((connector, connection))
    }

    pub fn build_options(&self, settings: Settings) -> PgConnectOptions {
        let options = self.options.clone().application_name(settings.application_name);
        if self.is_pooler {
            return options;
        }
        let synchronous_commit = self.commits_asynchronously.then_some(("synchronous_commit", "on"));
        options.options(settings.to_parameters().into_iter().chain(synchronous_commit))
    }
}

/// Opens a connection outside the pools, with the server's default settings.
pub async fn connect_once(config: &DatabaseConfig) -> anyhow::Result<PgConnection> {
    parse_url(config)?.connect().await.context(CONNECT_ERROR)
}

/// Opens a connection outside the pools, with the same settings as one of the `jobs` pool.
pub async fn connect_as_job(config: &DatabaseConfig) -> anyhow::Result<PgConnection> {
    let (connector, connection) = Connector::detect(config).await?;
    connection.close().await?;
    connector.build_options(Settings::JOBS).connect().await.context(CONNECT_ERROR)
}

pub(in crate::platform) fn parse_url(config: &DatabaseConfig) -> anyhow::Result<PgConnectOptions> {
    let options: PgConnectOptions = config.database_url.parse().context("DATABASE_URL is not a Postgres URL")?;
    // PgBouncer rejects `extra_float_digits`, whose default is exact since Postgres 12.
    Ok(options.extra_float_digits(None).disable_statement_logging())
}
