//! Which Postgres roles can use Doorbuster's objects. Roles belong to a server, so each test has its own.

use doorbuster::local::Postgres;
use reqwest::Url;
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};

use super::{assert_finding, run_doctor};
use crate::support::*;

/// As on Supabase: the host's objects have the same schema and owner as Doorbuster's, and an API role gets everything.
const HOST_SCHEMA: &str = "
    GRANT ALL ON SCHEMA public TO anon;
    ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON SEQUENCES TO anon;
    ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON FUNCTIONS TO anon;
    ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO anon;
    ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO anon;
    CREATE TABLE host_posts (id serial);
    CREATE FUNCTION orders() RETURNS integer RETURN 1";
const HOST_OBJECTS: [&str; 3] = ["host_posts", "host_posts_id_seq", "orders()"];

async fn list_accessible_objects(connection: &mut PgConnection) -> Vec<String> {
    let query = sqlx::query_scalar(
        "SELECT oid::regclass::text FROM pg_class
         WHERE relnamespace::regnamespace::text IN ('public', 'doorbuster_jobs') AND CASE
             WHEN relkind = 'S' THEN has_sequence_privilege('anon', oid, 'USAGE, SELECT, UPDATE')
             WHEN relkind IN ('r', 'p', 'v', 'm') THEN has_table_privilege('anon', oid, 'DELETE, TRUNCATE, TRIGGER')
                 OR has_any_column_privilege('anon', oid, 'SELECT, INSERT, UPDATE, REFERENCES') END
         UNION ALL
         SELECT oid::regprocedure::text FROM pg_proc
         WHERE pronamespace::regnamespace::text IN ('public', 'doorbuster_jobs')
           AND has_function_privilege('anon', oid, 'EXECUTE')
         UNION ALL
         SELECT nspname::text FROM pg_namespace
         WHERE nspname = 'doorbuster_jobs' AND has_schema_privilege('anon', oid, 'USAGE, CREATE')",
    );
    sorted(query.fetch_all(connection).await.unwrap())
}

async fn execute_statements(url: &str, statements: &[&str]) -> PgConnection {
    let mut connection = PgConnection::connect(url).await.unwrap();
    for statement in statements {
        sqlx::raw_sql(AssertSqlSafe(statement.to_string())).execute(&mut connection).await.unwrap();
    }
    connection
}

#[tokio::test]
async fn an_api_role_keeps_the_objects_of_the_host_and_gets_none_of_doorbuster() {
    let directory = tempfile::tempdir().unwrap();
    let postgres = Postgres::start_with(directory.path(), &[("fsync", "off")]).unwrap();
    let mut shop = Shop::prepare().await;

    // A new database, whose migration stops halfway at a table of the host's.
    shop.set("DATABASE_URL", &postgres.url());
    let setup = ["CREATE ROLE anon", "CREATE DATABASE upgraded", HOST_SCHEMA, "CREATE TABLE feed_epochs ()"];
    let mut connection = execute_statements(&postgres.url(), &setup).await;
    assert!(!shop.command(&["migrate"]).output().unwrap().status.success());
    assert_eq!(list_accessible_objects(&mut connection).await, [&["feed_epochs"][..], &HOST_OBJECTS].concat());
    connection.execute("DROP TABLE feed_epochs").await.unwrap();
    run_command(&mut shop.command(&["migrate"]));
    assert_eq!(list_accessible_objects(&mut connection).await, HOST_OBJECTS);

    // A database of version 0.1.0.
    shop.set("DATABASE_URL", &postgres.url_of("upgraded"));
    let mut connection = execute_statements(&postgres.url_of("upgraded"), &[HOST_SCHEMA]).await;
    sqlx::migrate!().run_to(6, &mut connection).await.unwrap();
    assert!(list_accessible_objects(&mut connection).await.contains(&"redeem_codes".to_owned()));
    assert_finding(&run_doctor(&shop).await.1, "error", "privileges", "anon");
    shop.add_node().await.stop().await;
    assert_eq!(list_accessible_objects(&mut connection).await, HOST_OBJECTS);
    assert_finding(&run_doctor(&shop).await.1, "ok", "privileges", "no other role");

    // Privileges that somebody grants later.
    connection.execute("GRANT SELECT (code) ON redeem_codes TO anon; GRANT ALL ON orders TO PUBLIC").await.unwrap();
    assert_finding(&run_doctor(&shop).await.1, "error", "privileges", "on 2 of Doorbuster's objects");
    run_command(&mut shop.command(&["migrate"]));
    assert_eq!(list_accessible_objects(&mut connection).await, HOST_OBJECTS);

    connection.execute("CREATE TABLE host_comments ()").await.unwrap();
    assert_eq!(list_accessible_objects(&mut connection).await[0], "host_comments", "default privileges are unchanged");
}

#[tokio::test]
async fn nodes_run_as_a_role_that_cannot_change_the_schema() {
    let directory = tempfile::tempdir().unwrap();
    let postgres = Postgres::start_with(directory.path(), &[("fsync", "off")]).unwrap();
    let setup = [
        "CREATE ROLE migrator LOGIN PASSWORD 'password'; CREATE ROLE \"shop-nodes\" LOGIN PASSWORD 'password'",
        "CREATE DATABASE shop OWNER migrator",
    ];
    execute_statements(&postgres.url(), &setup).await;
    let [migrator_url, runtime_url] = ["migrator", "shop-nodes"].map(|role| {
        let mut url = Url::parse(&postgres.url_of("shop")).unwrap();
        url.set_username(role).and(url.set_password(Some("password"))).unwrap();
        url.to_string()
    });
    let mut shop = Shop::prepare().await;
    shop.set("DATABASE_URL", &runtime_url);
    let migrate = ["migrate", "--database-url", &migrator_url];

    let log = shop.try_add_node().await.err().unwrap();
    assert!(log.contains("doorbuster migrate --runtime-role"), "{log}");
    let output = shop.command(&migrate).args(["--runtime-role", "typo"]).output().unwrap();
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("\"typo\""), "{output:?}");
    run_command(shop.command(&migrate).args(["--runtime-role", "shop-nodes"]));
    // A later run grants the stored role what it lacks.
    execute_statements(&migrator_url, &["REVOKE ALL ON orders FROM \"shop-nodes\""]).await;
    run_command(&mut shop.command(&migrate));

    let receiver = Receiver::of(&mut shop).await;
    let node = shop.add_node().await;
    let sale = Sale::of(5).set_up(&shop).await;
    let order = shop.shopper("ann").buy(&sale.good, 1).await.accepted().id();
    shop.service().confirm(&order).await.accepted();
    // The job queue emits `promotion_good.ended`.
    shop.travel_to(at(TOMORROW, "01:00:00")).await;
    for kind in ["order.confirmed", "promotion_good.ended"] {
        wait_until(true, async || receiver.events().iter().any(|event| event["type"] == kind)).await;
    }
    shop.assert_counters_agree();
    let (_, report) = run_doctor(&shop).await;
    assert_finding(&report, "ok", "privileges", "no other role");
    assert!(!(report + &node.log()).contains("permission denied"), "{}", node.log());

    let mut connection = PgConnection::connect(&runtime_url).await.unwrap();
    for statement in
        ["DROP TABLE orders", "TRUNCATE orders", "DELETE FROM _sqlx_migrations", "DELETE FROM runtime_role"]
    {
        let error = connection.execute(statement).await.unwrap_err();
        assert_eq!(error.as_database_error().unwrap().code().unwrap(), "42501", "{statement}");
    }
}
