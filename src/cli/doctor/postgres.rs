//! Checks of the Postgres server. They need no table, and no privilege beyond CONNECT.

use anyhow::{bail, ensure};
use chrono::{DateTime, Utc};
use sqlx::{AssertSqlSafe, PgConnection};

use super::finding::{CheckResult, Finding, Severity};
use crate::platform::config::StoreConfig;
use crate::platform::database::{self, CONNECTION_LIMIT_QUERY, PoolSizes, clock::MAX_CLOCK_SKEW};

const MIN_MAJOR_VERSION: u32 = 15;

pub async fn check_server(connection: &mut PgConnection, config: &StoreConfig) -> Vec<Finding> {
    vec![
        Finding::new("postgres", check_session(connection).await),
        Finding::new("durability", check_durability(connection).await),
        Finding::new("standby", check_standby(connection).await),
        Finding::new("connections", check_connections(connection, config).await),
        Finding::new("clock", check_clock(connection).await),
    ]
}

async fn get_setting(connection: &mut PgConnection, name: &str) -> sqlx::Result<String> {
    sqlx::query_scalar("SELECT current_setting($1)").bind(name).fetch_one(connection).await
}

async fn check_session(connection: &mut PgConnection) -> CheckResult {
    let version = get_setting(connection, "server_version_num").await?.parse::<u32>()? / 10_000;
    ensure!(version >= MIN_MAJOR_VERSION, "the server is Postgres {version}; upgrade to {MIN_MAJOR_VERSION} or later");
    database::check_encoding(connection).await?;
    // A direct connection sets the timeout with a startup parameter, which a pooler does not apply.
    if get_setting(connection, "statement_timeout").await? == "0" {
        let message = "DATABASE_URL is a pooler and statement_timeout is 0, so queries have no timeout in Postgres; \
                       set the role's defaults as docs/scaling.md describes";
        return Ok((Severity::Warning, message.into()));
    }
    Ok((Severity::Ok, format!("connected to Postgres {version}")))
}

/// `synchronous_commit = off` is no finding, because Doorbuster's transactions override it.
async fn check_durability(connection: &mut PgConnection) -> CheckResult {
    ensure!(
        get_setting(connection, "fsync").await? == "on",
        "fsync is off, so a power failure can lose acknowledged orders; set fsync = on"
    );
    Ok(match get_setting(connection, "full_page_writes").await?.as_str() {
        "on" => (Severity::Ok, "fsync and full_page_writes are on".into()),
        _ => (
            Severity::Warning,
            "full_page_writes is off, so a crash can corrupt data; turn it on unless the storage writes pages atomically"
                .into(),
        ),
    })
}

async fn check_standby(connection: &mut PgConnection) -> CheckResult {
    ensure!(
        get_setting(connection, "transaction_read_only").await? == "off",
        "the server is a standby or has default_transaction_read_only set; point DATABASE_URL at the primary"
    );
    let standby_names = get_setting(connection, "synchronous_standby_names").await?;
    let synchronous_commit = get_setting(connection, "synchronous_commit").await?;
    // Every role can see the rows of pg_stat_replication, but not their states.
    let standby_count = sqlx::query_scalar(
        "SELECT count(*) FROM pg_stat_replication r
         WHERE NOT EXISTS (SELECT FROM pg_replication_slots WHERE active_pid = r.pid AND slot_type = 'logical')",
    );
    assess_replication(standby_count.fetch_one(connection).await?, &standby_names, &synchronous_commit)
}

fn assess_replication(standby_count: i64, standby_names: &str, synchronous_commit: &str) -> CheckResult {
    const RISK: &str = "so a failover can lose acknowledged orders";
    Ok(match (standby_count, standby_names, synchronous_commit) {
        (0, "", _) => {
            (Severity::Ok, "the server is a primary with no standby; a failover needs a synchronous one".into())
        }
        (_, "", _) => (
            Severity::Warning,
            format!(
                "replication is asynchronous (standby_count={standby_count}), {RISK}; set synchronous_standby_names"
            ),
        ),
        (_, _, "local") => (Severity::Warning, format!("synchronous_commit is local, {RISK}; set it to on")),
        (0, ..) => bail!(
            "synchronous_standby_names is {standby_names:?} but no standby is connected, so commits block; start one"
        ),
        _ => (Severity::Ok, format!("commits wait for {standby_names:?} (standby_count={standby_count})")),
    })
}

async fn check_connections(connection: &mut PgConnection, config: &StoreConfig) -> CheckResult {
    let per_node =
        i64::from(PoolSizes::calculate(connection, config.database_connections).await?.count_max_connections());
    let (limit_name, limit, other_count, node_count): (String, i32, i64, i64) = sqlx::query_as(AssertSqlSafe(format!(
        "SELECT limit_name, connection_limit, connection_count - own_count, node_count
         FROM ({CONNECTION_LIMIT_QUERY}) limits, (
             SELECT count(*) AS own_count, count(*) FILTER (WHERE application_name = 'doorbuster-monitor') AS node_count
             FROM pg_stat_activity
             WHERE datname = current_database() AND usename = session_user AND application_name LIKE 'doorbuster%'
         ) own"
    )))
    .fetch_one(connection)
    .await?;
    let node_capacity = (i64::from(limit) - other_count).max(0) / per_node;
    let usage = format!(
        "{limit_name} allows {limit} connections, other clients use {other_count} and a node uses up to {per_node} \
         (node_capacity={node_capacity}, running_nodes={node_count})"
    );
    // A rolling deployment runs one additional node.
    Ok(match node_capacity > node_count {
        true => (Severity::Ok, usage),
        false => (
            Severity::Warning,
            format!("{usage}; to add a node, raise that limit, lower DOORBUSTER_DATABASE_CONNECTIONS or use PgBouncer"),
        ),
    })
}

async fn check_clock(connection: &mut PgConnection) -> CheckResult {
    let sent_at = Utc::now();
    let server_time: DateTime<Utc> = sqlx::query_scalar("SELECT clock_timestamp()").fetch_one(connection).await?;
    // The smallest skew that the round trip allows, so that latency is never reported as skew.
    let skew = server_time.max(sent_at).min(Utc::now()) - server_time;
    let direction = if skew.as_seconds_f64() < 0.0 { "behind" } else { "ahead of" };
    let message = format!("this host's clock is {:.1} s {direction} Postgres's", skew.as_seconds_f64().abs());
    Ok(match skew.abs() > MAX_CLOCK_SKEW {
        true => {
            (Severity::Warning, format!("{message}, which affects token expiry and webhook signatures; enable NTP"))
        }
        false => (Severity::Ok, message),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replication_passes_only_if_a_failover_loses_nothing_and_commits_can_finish() {
        for (standby_count, standby_names, synchronous_commit, expected) in [
            (0, "", "on", "ok "),
            (1, "", "on", "warning "),
            (1, "*", "local", "warning "),
            (0, "*", "on", "error "),
            (1, "*", "remote_apply", "ok "),
        ] {
            let finding = Finding::new("standby", assess_replication(standby_count, standby_names, synchronous_commit));
            assert!(finding.to_string().starts_with(expected), "{finding}");
        }
    }
}
