//! A node on a schema that a later release has migrated.

use super::{assert_finding, run_doctor};
use crate::support::*;

const LATER_MIGRATIONS: &str = "
    ALTER TABLE activities ADD later_column text;
    INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
    VALUES (9001, 'later', true, '', 0), (9002, 'latest', true, '', 0)";

#[tokio::test]
async fn a_node_starts_on_a_newer_schema_only_if_every_unknown_migration_is_declared_compatible() {
    let mut shop = Shop::open().await;
    let sale = Sale::of(5).set_up(&shop).await;
    let node_version = sqlx::migrate!().iter().map(|migration| migration.version).max().unwrap();
    shop.execute_sql(LATER_MIGRATIONS).await;

    let log = shop.try_add_node().await.err().unwrap();
    assert!(log.contains("migrations [9001, 9002], which are not declared compatible"), "{log}");
    let declare =
        format!("INSERT INTO compatible_migrations VALUES (9001, {node_version}), (9002, {node_version} + 1)");
    shop.execute_sql(&declare).await;
    let log = shop.try_add_node().await.err().unwrap();
    assert!(log.contains("migrations [9002], which are not declared compatible"), "{log}");
    assert_finding(&run_doctor(&shop).await.1, "error", "schema", "[9002]");

    shop.execute_sql(&format!("UPDATE compatible_migrations SET oldest_node_version = {node_version}")).await;
    let restarted_node = shop.add_node().await;
    shop.shopper("ann").via(&restarted_node).buy(&sale.good, 1).await.accepted();
    shop.shopper("bob").buy(&sale.good, 1).await.accepted();
    assert_finding(&run_doctor(&shop).await.1, "warning", "schema", "[9001, 9002]");

    shop.execute_sql("UPDATE _sqlx_migrations SET checksum = '' WHERE version = 3").await;
    let log = shop.try_add_node().await.err().unwrap();
    assert!(log.contains("migration 3 in _sqlx_migrations has a different checksum"), "{log}");
}
