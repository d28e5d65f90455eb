//! Citus: the tables of a purchase are spread over workers by lot, which is one product in one activity.

use anyhow::{Context, ensure};
use sqlx::{Connection, PgConnection};

/// Read beside the goods, so every worker has a copy. Tables named in neither list stay on the coordinator.
const REFERENCE_TABLES: [&str; 6] = ["products", "skus", "activities", "activity_controls", "ranges", "applications"];
/// With the column that holds the lot's id. The rows of one lot are on one worker in all of them.
const DISTRIBUTED_TABLES: [(&str, &str); 7] = [
    ("lots", "id"),
    ("goods", "lot_id"),
    ("orders", "lot_id"),
    ("waitlist", "lot_id"),
    ("waitlist_departures", "lot_id"),
    ("adjustments", "lot_id"),
    ("events", "lot_id"),
];

/// Citus refuses to change a reference table once the transaction has used several shards at the same time.
pub(super) const TRANSACTION_SETTINGS: &str = "SET LOCAL citus.multi_shard_modify_mode = sequential;";

/// For a batch's transaction. Rows are changed under their lot's lock, so batches need no locks on whole shards; and
/// those that take shards one by one take their locks in one order.
pub(super) const BATCH_SETTINGS: &str = "
    SET LOCAL citus.all_modifications_commutative = on;
    SET LOCAL citus.multi_shard_modify_mode = sequential";

const PRUNE_SHARDS: &str = "
    CREATE OR REPLACE FUNCTION on_shards_of(lot_ids bigint[], lot_id bigint) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE AS 'SELECT lot_id = ANY(lot_ids)'";

pub async fn are_in_use(connection: &mut PgConnection) -> sqlx::Result<bool> {
    Ok(has_citus(connection).await?
        && sqlx::query_scalar("SELECT EXISTS (SELECT FROM pg_dist_partition WHERE logicalrelid = 'lots'::regclass)")
            .fetch_one(connection)
            .await?)
}

/// All tables or none, with the rows that they hold. Tells whether there was anything to do.
pub async fn distribute(connection: &mut PgConnection) -> anyhow::Result<bool> {
    ensure!(has_citus(connection).await?, "this database has no Citus: run `CREATE EXTENSION citus` on every server");
    if are_in_use(connection).await? {
        return Ok(false);
    }
    let (coordinator, workers, nodes): (bool, i64, bool) = sqlx::query_as(
        "SELECT EXISTS (SELECT FROM pg_dist_node WHERE groupid = 0),
                (SELECT count(*) FROM citus_get_active_worker_nodes()),
                EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'doorbuster-jobs')",
    )
    .fetch_one(&mut *connection)
    .await?;
    ensure!(coordinator, "Citus does not know its coordinator: run `SELECT citus_set_coordinator_host(…)`");
    ensure!(workers > 0, "Citus has no worker: run `SELECT citus_add_node(…)`");
    ensure!(!nodes, "a node is running on this database: stop every node first");

    let mut transaction = connection.begin().await?;
    sqlx::query(TRANSACTION_SETTINGS).execute(&mut *transaction).await?;
    sqlx::query(PRUNE_SHARDS).execute(&mut *transaction).await?;
    for table in REFERENCE_TABLES {
        let copy = sqlx::query("SELECT create_reference_table($1::regclass)").bind(table);
        copy.execute(&mut *transaction).await.with_context(|| format!("cannot copy {table} to the workers"))?;
    }
    for (table, column) in DISTRIBUTED_TABLES {
        let spread = sqlx::query("SELECT create_distributed_table($1::regclass, $2, colocate_with => $3)");
        let spread = spread.bind(table).bind(column).bind(if table == "lots" { "none" } else { "lots" });
        spread.execute(&mut *transaction).await.with_context(|| format!("cannot distribute {table}"))?;
    }
    transaction.commit().await?;
    Ok(true)
}

async fn has_citus(connection: &mut PgConnection) -> sqlx::Result<bool> {
    sqlx::query_scalar("SELECT EXISTS (SELECT FROM pg_extension WHERE extname = 'citus')").fetch_one(connection).await
}
