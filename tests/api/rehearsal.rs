//! `doorbuster rehearse`.

use std::process::Command;

use crate::support::*;

/// Whether it succeeded, and all that it printed with single spaces between the words.
fn outcome(command: &mut Command) -> (bool, String) {
    let output = command.output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.success(), printed.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn rehearse(shop: &Shop, arguments: &[&str]) -> (bool, String) {
    outcome(shop.command(&["rehearse", "--url", &shop.node().url(""), "--connections", "20"]).args(arguments))
}

#[tokio::test]
async fn a_rehearsal_sells_out_a_good_of_its_own_and_leaves_the_others() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).set_up(&shop).await;

    let (succeeded, report) = rehearse(&shop, &["--shoppers", "300", "--units", "120"]);

    assert!(succeeded && report.contains("120 ordered 180 refused: SOLD_OUT Latency: p50"), "{report}");
    assert!(report.contains("Stock check passed: of 120 units, 120 are held"), "{report}");
    assert_eq!(shop.operator().orders(json!({})).await.len(), 120);
    assert_eq!(shop.operator().good(&sale.good).await["remaining"], 5);

    let (succeeded, report) = rehearse(&shop, &["--shoppers", "3", "--units", "2", "--channel", "load"]);
    assert!(succeeded && report.contains("2 ordered 1 refused: SOLD_OUT"), "{report}");
    assert_eq!(shop.visitor().execute_query("{ channels }", json!({})).await, json!(["default", "load"]));
}

#[tokio::test]
async fn the_shoppers_wait_for_a_named_good_to_open() {
    let mut shop = Shop::open().await;
    let sale = Sale::of(5).hours(14, 16).set_up(&shop).await;
    let arguments = ["--shoppers", "30", "--good", &sale.good];

    let (succeeded, rejection) = rehearse(&shop, &arguments);
    assert!(!succeeded && rejection.contains("the good opens at"), "{rejection}");

    shop.travel_to(at(TODAY, "13:59:56")).await;
    let (succeeded, report) = rehearse(&shop, &arguments);
    assert!(succeeded && report.contains("5 ordered 25 refused: SOLD_OUT Latency"), "{report}");
}

#[tokio::test]
async fn a_database_that_may_hold_real_orders_is_refused_and_left_alone() {
    let mut shop = Shop::prepare().await;
    shop.unset("DOORBUSTER_CLOCK_OFFSET");
    shop.add_node().await;

    let (succeeded, rejection) = rehearse(&shop, &["--shoppers", "10"]);

    assert!(!succeeded && rejection.contains("DOORBUSTER_CLOCK_OFFSET"), "{rejection}");
    assert!(shop.operator().activities(None).await.items().is_empty());
    assert!(shop.operator().execute_query("{ skus { nodes { id } } }", json!({})).await.items().is_empty());
}

#[tokio::test]
async fn a_lost_order_or_a_failed_request_fails_the_rehearsal() {
    let shop = Shop::open().await;
    let sale = Sale::of(50).set_up(&shop).await;
    let arguments = ["--shoppers", "10", "--good", &sale.good];

    let (succeeded, report) = rehearse(&shop, &[&arguments[..], &["--service-token", "not.a.token"]].concat());
    assert!(!succeeded && report.contains("10 failed: UNAUTHENTICATED"), "{report}");

    shop.shopper("ann").buy(&sale.good, 1).await.accepted();
    sqlx::query("DELETE FROM orders").execute(&mut shop.sql().await).await.unwrap();
    let (succeeded, report) = rehearse(&shop, &arguments);
    assert!(!succeeded && report.contains("orders hold 10 units, but the counters say 11"), "{report}");
}

#[test]
fn dev_takes_a_rehearsal_with_the_tokens_that_it_printed() {
    let directory = tempfile::tempdir().unwrap();
    let dev = Dev::start(directory.path(), TODAY, &[]);

    let (succeeded, report) = outcome(
        Command::new(env!("CARGO_BIN_EXE_doorbuster"))
            .args(["rehearse", "--shoppers", "40", "--units", "30", "--url", &dev.printed["API"]])
            .args(["--token", &dev.printed["operator"], "--service-token", &dev.printed["service"]]),
    );

    assert!(succeeded && report.contains("30 ordered 10 refused: SOLD_OUT"), "{report}");
}
