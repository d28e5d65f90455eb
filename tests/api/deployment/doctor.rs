//! `doorbuster doctor`, and the causes that a node logs.

use axum::routing::get;
use reqwest::Url;
use sqlx::Executor;

use super::{assert_finding, run_doctor};
use crate::support::signing_key::Key;
use crate::support::*;

/// Serves `/keys` with one key and `/no-keys` with none, and returns the origin.
async fn start_identity_provider() -> String {
    let keys = json!({ "keys": [Key::elliptic().published_as("first")] });
    let routes = axum::Router::new()
        .route("/keys", get(async move || axum::Json(keys.clone())))
        .route("/no-keys", get(async || axum::Json(json!({ "keys": [] }))));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, routes).into_future());
    origin
}

#[tokio::test]
async fn doctor_passes_a_correct_deployment_and_names_each_fault_as_serve_does() {
    let mut server = PostgresServer::start(&[]);
    let mut shop = Shop::prepare().await;
    let (receiver, provider) = (Receiver::of(&mut shop).await, start_identity_provider().await);
    shop.set("DATABASE_URL", &server.get_url());
    shop.set("DOORBUSTER_JWKS_URL", &format!("{provider}/keys"));
    shop.set("DOORBUSTER_JWT_ISSUER", "https://id.example");
    shop.set("DOORBUSTER_JWT_AUDIENCE", "doorbuster");

    let (has_passed, report) = run_doctor(&shop).await;
    assert!(has_passed, "{report}");
    for check in
        ["postgres", "durability", "standby", "connections", "clock", "schema", "privileges", "redis", "webhook"]
    {
        assert_finding(&report, "ok", check, "");
    }
    assert_finding(&report, "ok", "identity_provider", "signing_key_count=1");

    let mut connection = server.connect().await.unwrap();
    connection.execute("ALTER SYSTEM SET fsync = off").await.unwrap();
    connection.execute("UPDATE webhook SET failures = 7, last_error = '503'; SELECT pg_reload_conf()").await.unwrap();
    wait_until("off", async || sqlx::query_scalar::<_, String>("SHOW fsync").fetch_one(&mut connection).await.unwrap())
        .await;
    shop.set("DOORBUSTER_DATABASE_CONNECTIONS", "400");
    shop.set("DOORBUSTER_JWKS_URL", &format!("{provider}/no-keys"));
    shop.set_host_clock_skew(-600);
    let (has_passed, report) = run_doctor(&shop).await;
    assert!(!has_passed);
    assert_finding(&report, "warning", "connections", "node_capacity=0");
    assert_finding(&report, "warning", "clock", "s behind Postgres's");
    let messages = [
        assert_finding(&report, "error", "durability", "fsync is off"),
        assert_finding(&report, "error", "identity_provider", "no usable signing key"),
        assert_finding(&report, "error", "webhook_backlog", "7 failed attempts: 503"),
        assert_finding(&report, "warning", "shop", "rehearsal"),
    ];
    let node = shop.add_node().await;
    wait_until([true; 4], async || messages.map(|message| node.log().contains(message))).await;
    assert_eq!(receiver.deliveries().len(), 0, "no check posts to the webhook");

    node.kill();
    let standby = server.start_copy(true);
    shop.set("DATABASE_URL", &standby.get_url());
    // The mock does not speak TLS.
    shop.set("DOORBUSTER_WEBHOOK_URL", &format!("{}/secret-path", provider.replace("http:", "https:")));
    shop.set("DOORBUSTER_JWKS_URL", &format!("{provider}/secret-path"));
    shop.set("DOORBUSTER_CURRENCY", "EUR");
    let (_, report) = run_doctor(&shop).await;
    assert_finding(&report, "error", "standby", "point DATABASE_URL at the primary");
    assert_finding(&report, "error", "webhook", "cannot reach");
    assert_finding(&report, "error", "identity_provider", "404");
    assert_finding(&report, "error", "shop", "cannot be EUR");
    assert!(!report.contains("secret-path"), "{report}");

    shop.set("DATABASE_URL", &server.postgres.url_of("missing"));
    let (_, report) = run_doctor(&shop).await;
    assert_finding(&report, "error", "postgres", "\"missing\" does not exist");
    assert_finding(&report, "ok", "redis", "");
}

#[tokio::test]
async fn doctor_reports_zone_data_that_is_older_than_another_nodes() {
    let shop = Shop::open().await;
    shop.operator().announce_activity(activity_input(TOMORROW)).await.accepted();

    shop.execute_sql("UPDATE activities SET zone_release = '2999a'").await;

    assert_finding(&run_doctor(&shop).await.1, "warning", "time_zone", "another node has used 2999a");
}

#[tokio::test]
async fn a_wrong_redis_password_is_named_and_the_node_connects_once_it_is_accepted() {
    const WRONG_PASSWORD: &str = "not-the-password";
    const MESSAGE: &str = "Redis rejected the user name or password in REDIS_URL";
    let mut shop = Shop::prepare_on(Topology::Single).await;
    let mut url = Url::parse(&shop.redis.url()).unwrap();

    url.set_password(None).unwrap();
    shop.set("REDIS_URL", url.as_str());
    assert_finding(&run_doctor(&shop).await.1, "error", "redis", &format!("{MESSAGE}: NOAUTH"));
    url.set_password(Some(WRONG_PASSWORD)).unwrap();
    shop.set("REDIS_URL", url.as_str());
    let node = shop.add_node().await;

    let is_logged = |line: &str| line.contains(&format!("{MESSAGE}: WRONGPASS")) && line.contains("continuing without");
    wait_until(true, async || node.log().lines().any(is_logged)).await;
    assert!(!node.log().contains(WRONG_PASSWORD));
    tell(&shop.redis.servers[0], &["CONFIG", "SET", "requirepass", WRONG_PASSWORD]).await;
    wait_until(true, async || node.log().contains("connected to Redis")).await;
}
