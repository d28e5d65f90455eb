//! What `doorbuster serve` needs in order to start, and how it stops.

use crate::support::*;

async fn assert_refuses_to_start(shop: &mut Shop, naming: &str) {
    let Err(complaint) = shop.try_add_node().await else { panic!("it started despite {naming}") };
    assert!(complaint.contains(naming), "the complaint does not name {naming}: {complaint}");
}

#[tokio::test]
async fn a_missing_setting_is_named() {
    let mut shop = Shop::prepare().await;

    for name in ["DATABASE_URL", "REDIS_URL", "DOORBUSTER_TIME_ZONE", "DOORBUSTER_CURRENCY", "DOORBUSTER_JWT_SECRET"] {
        let value = shop.unset(name);
        assert_refuses_to_start(&mut shop, name).await;
        shop.set(name, &value);
    }
}

#[tokio::test]
async fn a_setting_that_makes_no_sense_is_named() {
    let mut shop = Shop::prepare().await;

    for (name, nonsense) in [
        ("DATABASE_URL", "nonsense"),
        ("REDIS_URL", "nonsense"),
        ("DOORBUSTER_TIME_ZONE", "Mars/Olympus"),
        ("DOORBUSTER_CURRENCY", "yuan"),
        ("DOORBUSTER_CLOCK_OFFSET", "NaN"),
        ("DOORBUSTER_CLOCK_OFFSET", "1e30"),
        ("DOORBUSTER_LISTEN", "nowhere"),
    ] {
        let value = shop.unset(name);
        shop.set(name, nonsense);
        assert_refuses_to_start(&mut shop, name).await;
        shop.set(name, &value);
    }
}

#[tokio::test]
async fn a_short_secret_is_refused_and_not_printed() {
    let mut shop = Shop::prepare().await;
    let short = "s".repeat(31);

    shop.set("DOORBUSTER_JWT_SECRET", &short);
    let complaint = shop.try_add_node().await.err().unwrap();
    assert!(complaint.contains("32") && !complaint.contains(&short), "{complaint}");

    shop.set("DOORBUSTER_JWT_SECRET", &"s".repeat(32));
    shop.add_node().await;
}

#[tokio::test]
async fn another_currency_than_the_stored_one_is_refused() {
    let mut shop = Shop::open().await;

    shop.set("DOORBUSTER_CURRENCY", "EUR");

    assert_refuses_to_start(&mut shop, "CNY").await;
}

#[tokio::test]
async fn a_database_first_started_on_the_real_clock_refuses_an_offset() {
    let mut shop = Shop::prepare().await;
    let offset = shop.unset("DOORBUSTER_CLOCK_OFFSET");
    shop.add_node().await;
    let now = shop.visitor().execute_query("{ shop { now } }", json!({})).await["now"].instant();
    assert!((chrono::Utc::now() - now).num_seconds().abs() < 60, "{now}");

    shop.set("DOORBUSTER_CLOCK_OFFSET", &offset);

    assert_refuses_to_start(&mut shop, "DOORBUSTER_CLOCK_OFFSET").await;
}

#[tokio::test]
async fn nodes_that_start_together_on_an_empty_database_all_come_up() {
    let mut shop = Shop::prepare().await;
    let empty = "DROP SCHEMA public, doorbuster_jobs CASCADE; CREATE SCHEMA public";
    sqlx::raw_sql(empty).execute(&mut shop.sql().await).await.unwrap();

    for node in shop.add_nodes::<3>().await {
        assert_eq!(shop.visitor().via(&node).get("/readyz").await.status, 200);
    }
}

#[tokio::test]
async fn sigterm_stops_a_node_in_good_order_although_a_subscription_is_open() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).set_up(&shop).await;
    let mut socket = shop.visitor().watch_stock(&sale.range).await;
    socket.next().await;

    assert!(shop.node().stop().await.success());
}

#[tokio::test]
async fn the_token_command_signs_tokens_that_the_server_accepts() {
    let shop = Shop::open().await;
    let activity = shop.invite_applications().await;

    let output = shop.command(&["token", "--role", "seller", "--sub", "sam", "--seller-id", "acme"]).output().unwrap();

    assert!(output.status.success(), "{output:?}");
    let seller = shop.bearer_of(String::from_utf8(output.stdout).unwrap().trim().to_owned());
    seller.apply(&activity, json!([application_input("toaster")])).await.accepted();
}

#[tokio::test]
async fn a_database_that_is_not_utf8_is_refused_at_the_start() {
    let mut shop = Shop::prepare().await;
    shop.execute_sql("CREATE DATABASE doorbuster_test_latin1 ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0").await;
    let mut url = reqwest::Url::parse(&shop.get_database_url()).unwrap();
    url.set_path("doorbuster_test_latin1");
    shop.set("DATABASE_URL", url.as_str());

    let log = shop.try_add_node().await.err().expect("the node started");

    assert!(log.contains("LATIN1") && log.contains("UTF8"), "{log}");
}
