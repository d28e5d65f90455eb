//! The clients that front ends use. Their scripts are in playground/checks.

use crate::support::*;

#[tokio::test]
async fn the_endpoint_passes_every_must_and_should_of_graphql_over_http() {
    let shop = Shop::open().await;

    let audits: Value =
        serde_json::from_str(&run_command(&mut build_script_command("audit.js", &[&shop.node().url("/graphql")])))
            .unwrap();

    let required: Vec<_> = audits.items().iter().filter(|audit| !audit["name"].text().starts_with("MAY")).collect();
    let failed: Vec<_> = required.iter().filter(|audit| !audit["problem"].is_null()).collect();
    assert!(required.len() > 30 && failed.is_empty(), "of {}: {failed:#?}", required.len());
}

#[tokio::test]
async fn apollo_client_shops_with_persisted_queries() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).set_up(&shop).await;

    run_command(&mut build_script_command(
        "apollo.js",
        &[&shop.node().url("/graphql"), &token(json!({ "sub": "ann" })), &sale.good],
    ));

    assert_eq!(shop.visitor().stock(&sale.good).await, [4, 1, 0]);
}

#[tokio::test]
async fn every_subscription_client_recovers_after_subscribing_while_postgres_is_down() {
    let mut shop = Shop::prepare().await;
    let proxy = shop.proxy_database().await;
    shop.add_node().await;
    let sale = Sale::of(5).set_up(&shop).await;
    proxy.disconnect();

    let arguments = [&shop.node().url("/graphql"), sale.range.as_str()];
    let mut clients = BackgroundProcess::spawn(&mut build_script_command("subscribers.ts", &arguments));
    clients.wait_for_line("started").await;
    clients.wait_for_line("every client: retrying").await;
    proxy.reconnect();

    clients.wait_for_line("every client: remaining 5").await;
    let (query, variables) = order_place(order_input(&sale.good, 1, "key"));
    wait_until("OK", async || shop.shopper("ann").send(&query, variables.clone()).await.code().to_owned()).await;
    clients.wait_for_line("every client: remaining 4").await;
}

#[tokio::test]
async fn graphql_ws_follows_the_stock_across_a_deployment_and_a_crash() {
    let mut shop = Shop::open().await;
    let sale = Sale::of(5).set_up(&shop).await;
    let (watched, other) = (shop.node().clone(), shop.add_node().await);
    shop.set("DOORBUSTER_LISTEN", &watched.address());
    let url = format!("ws://{}/graphql", watched.address());
    let mut watcher = BackgroundProcess::spawn(&mut build_script_command(
        "watch.js",
        &[&url, &token(json!({ "sub": "ann" })), &sale.range],
    ));
    watcher.wait_for_line("5").await;

    for (shopper, crashes, remaining) in [("bob", false, "4"), ("cat", true, "3")] {
        if crashes {
            watched.kill();
        } else {
            assert!(watched.stop().await.success());
        }
        shop.shopper(shopper).via(&other).buy(&sale.good, 1).await.accepted();
        shop.start(std::slice::from_ref(&watched)).await;
        assert_eq!(watcher.wait_for_line(remaining).await, remaining);
    }
    shop.shopper("dan").buy(&sale.good, 1).await.accepted();
    assert_eq!(watcher.wait_for_line("2").await, "2");
}
