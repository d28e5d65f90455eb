//! PgBouncer in transaction mode. `TEST_PGBOUNCER=1` runs every other test through it too.

use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;

use crate::support::*;

#[tokio::test]
async fn nodes_migrate_sell_and_run_jobs_through_pgbouncer_and_leave_no_session_state() {
    let mut shop = Shop::prepare().await;
    shop.execute_sql("DROP SCHEMA public, doorbuster_jobs CASCADE; CREATE SCHEMA public").await;
    let pgbouncer = PgBouncer::start(&shop.get_database_url()).await;
    shop.set("DATABASE_URL", &pgbouncer.url);
    let nodes = shop.add_nodes::<3>().await;
    shop.add_node().await;
    let sale = Sale::of(10).set_up(&shop).await;

    let orders = run_concurrently(30, async |index| {
        shop.shopper(&format!("shopper-{index}")).via(&nodes[index % 3]).buy(&sale.good, 1).await
    });

    assert_eq!(count_outcomes(&orders.await), counts([("OK", 10), ("SOLD_OUT", 20)]));
    shop.await_events("promotion_good.started", 1).await;
    shop.assert_counters_agree();
    let options: PgConnectOptions = pgbouncer.url.parse().unwrap();
    let mut client = options.extra_float_digits(None).connect().await.unwrap();
    for _ in 0..30 {
        let session_state = sqlx::query_scalar(
            "SELECT name FROM pg_settings
             WHERE source = 'session' AND name NOT IN ('application_name', 'client_encoding', 'DateStyle', 'TimeZone')
             UNION ALL SELECT 'LISTEN ' || pg_listening_channels()
             UNION ALL SELECT 'advisory lock' FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'advisory'",
        );
        let session_state: Vec<String> = session_state.fetch_all(&mut client).await.unwrap();
        assert_eq!(session_state, [""; 0]);
    }
}

/// Postgres crashes right after the last write, so each kind of write takes a turn as the last.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn acknowledged_writes_survive_a_crash_although_the_server_commits_asynchronously() {
    let mut server =
        PostgresServer::start(&[("synchronous_commit", "off"), ("wal_writer_delay", "10s"), ("fsync", "off")]);
    let mut shop = Shop::prepare().await;
    let proxy = Proxy::to(&server.get_url()).await;
    shop.set("DATABASE_URL", &proxy.url_for(&server.get_url()));
    shop.start_pgbouncer().await;
    shop.add_node().await;
    let sale = Sale::of(50).set_up(&shop).await;
    let mut count_after_crash = async |query: &'static str| -> i64 {
        shop.node().kill();
        server.postgres.crash();
        server.restart();
        proxy.move_to(&server.get_url());
        shop.wait_for_pgbouncer().await;
        shop.restart().await;
        sqlx::query_scalar(query).fetch_one(&mut server.connect().await.unwrap()).await.unwrap()
    };

    for index in 0..40 {
        shop.shopper(&format!("shopper-{index}")).buy(&sale.good, 1).await.accepted();
    }
    assert_eq!(count_after_crash("SELECT count(*) FROM orders").await, 40);

    shop.add_sellers(&["last"]).await;
    assert_eq!(count_after_crash("SELECT count(*) FROM sellers WHERE id = 'last'").await, 1);
}
