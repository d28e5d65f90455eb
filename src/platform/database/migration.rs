//! Schema migrations. Any number of nodes may run them at the same time. With none pending they need no DDL privilege.

use anyhow::{Context, ensure};
use sqlx::migrate::Migrate;
use sqlx::postgres::PgPoolOptions;
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use super::Transaction;
use super::connection::Connector;
use super::lock::Lock;
use super::privileges::{check_role_exists, restrict_privileges, store_runtime_role};
use super::schema::{MIGRATIONS_TABLE, SchemaState};
use super::settings::Settings;
use crate::platform::config::DatabaseConfig;
use crate::platform::jobs;

const INSUFFICIENT_PRIVILEGE: &str = "42501";

/// `runtime_role` is granted what nodes need, and is stored for later migrations.
pub async fn migrate(config: &DatabaseConfig, runtime_role: Option<&str>) -> anyhow::Result<()> {
    let (connector, mut connection) = Connector::detect(config).await?;
    run_migrations(&connector, &mut connection, runtime_role).await?;
    Ok(connection.close().await?)
}

pub(super) async fn run_migrations(
    connector: &Connector,
    connection: &mut PgConnection,
    runtime_role: Option<&str>,
) -> anyhow::Result<()> {
    check_encoding(connection).await?;
    if let Some(name) = runtime_role {
        check_role_exists(connection, name).await?;
    }
    while apply_next_migration(connection, runtime_role).await.map_err(add_remedy)? {}

    // The job queue serializes its own migrations with row locks.
    let pool = PgPoolOptions::new().max_connections(1).connect_lazy_with(connector.build_options(Settings::MIGRATIONS));
    jobs::configure_queue(&pool).init().await.context("cannot migrate the job queue")?;
    pool.close().await;

    // Covers the job queue's objects, and privileges that were granted since the last migration.
    let (mut transaction, state) = begin_migration(connection).await?;
    if let Some(name) = runtime_role {
        store_runtime_role(&mut transaction, name).await.context("cannot store --runtime-role")?;
    }
    restrict_privileges(&mut transaction, &state.applied, runtime_role).await.context("cannot set privileges")?;
    Ok(transaction.commit().await?)
}

/// In another encoding, one shopper's name could fail a whole batch.
pub async fn check_encoding(connection: &mut PgConnection) -> anyhow::Result<()> {
    let encoding: String =
        sqlx::query_scalar("SELECT current_setting('server_encoding')").fetch_one(connection).await?;
    ensure!(
        encoding == "UTF8",
        "the database's encoding is {encoding}, but UTF8 is required: \
         create it with `CREATE DATABASE name ENCODING 'UTF8' TEMPLATE template0`"
    );
    Ok(())
}

/// Returns whether a migration was pending. Its objects are restricted before its commit makes them visible.
async fn apply_next_migration(connection: &mut PgConnection, runtime_role: Option<&str>) -> anyhow::Result<bool> {
    let (mut transaction, SchemaState { mut applied, pending, .. }) = begin_migration(connection).await?;
    if let Some(&migration) = pending.first() {
        transaction.ensure_migrations_table(MIGRATIONS_TABLE).await?;
        transaction.apply(MIGRATIONS_TABLE, migration).await?;
        applied.push(migration);
        restrict_privileges(&mut transaction, &applied, runtime_role).await?;
    }
    transaction.commit().await?;
    Ok(!pending.is_empty())
}

/// Takes a transaction-scoped lock, since sqlx's own is session-scoped.
async fn begin_migration(connection: &mut PgConnection) -> anyhow::Result<(Transaction<'_>, SchemaState)> {
    let begin = format!("BEGIN ISOLATION LEVEL READ COMMITTED; {}", Settings::MIGRATIONS.to_set_local_statements());
    let mut transaction = connection.begin_with(AssertSqlSafe(begin)).await?;
    if !Lock::Migration.try_take(&mut transaction).await? {
        tracing::info!("waiting for another node to release the migration lock");
        Lock::Migration.take(&mut transaction).await?;
    }
    let state = SchemaState::load(&mut transaction).await?;
    Ok((transaction, state))
}

fn add_remedy(error: anyhow::Error) -> anyhow::Error {
    let state = error.chain().find_map(|cause| cause.downcast_ref::<sqlx::Error>()?.as_database_error()?.code());
    let message = match state.as_deref() {
        Some(INSUFFICIENT_PRIVILEGE) => {
            "the role in DATABASE_URL cannot migrate the database; \
             run `doorbuster migrate --runtime-role ROLE` as the role that owns the tables"
        }
        _ => "cannot migrate the database",
    };
    error.context(message)
}
