//! The line for a sold-out good.

use futures_util::future::join_all;

use crate::support::*;

/// Ann holds the only unit; returns her order's id.
async fn sold_out(plan: SalePlan) -> (Shop, Sale, String) {
    let shop = Shop::open().await;
    let sale = plan.set_up(&shop).await;
    let order = shop.shopper("ann").buy(&sale.good, 1).await.accepted().id();
    (shop, sale, order)
}

async fn statuses(shopper: &Client) -> Vec<String> {
    shopper.orders(json!({})).await.iter().map(|order| order["status"].text().to_owned()).collect()
}

async fn position(shopper: &Client, good: &str) -> Value {
    shopper.read("promotionGood", good, "waitlistPosition").await["waitlistPosition"].clone()
}

#[tokio::test]
async fn a_unit_that_comes_back_goes_to_the_first_in_line_as_an_ordinary_hold() {
    let (shop, sale, order) = sold_out(Sale::of(1)).await;
    let [bob, cat, dan] = ["bob", "cat", "dan"].map(|name| shop.shopper(name));
    for (shopper, place) in [(&bob, 1), (&cat, 2), (&dan, 3), (&cat, 2)] {
        assert_eq!(shopper.join_waitlist(&sale.good).await.accepted(), place);
    }
    assert_eq!(bob.leave_waitlist(&sale.good).await.accepted(), Value::Null);
    bob.leave_waitlist(&sale.good).await.accepted();

    shop.service().cancel(&order).await.accepted();

    assert!(statuses(&bob).await.is_empty());
    assert_eq!(statuses(&cat).await, ["RESERVED"]);
    assert_eq!([position(&cat, &sale.good).await, position(&dan, &sale.good).await], [Value::Null, json!(1)]);
    let reserved = shop.events_of("order.reserved").await.pop().unwrap();
    assert_eq!([&reserved["shopperId"], &reserved["fromWaitlist"]], [&json!("cat"), &json!(true)]);
    shop.service().confirm(reserved["orderId"].text()).await.accepted();
    shop.assert_counters_agree();
}

#[tokio::test]
async fn a_crowd_on_two_nodes_cannot_take_units_from_those_who_wait() {
    let (mut shop, sale, _) = sold_out(Sale::of(1)).await;
    let nodes = [shop.node().clone(), shop.add_node().await];
    let shopper = |name: &str, number: usize| shop.shopper(&format!("{name}-{number}")).via(&nodes[number % 2]);
    let joins = join_all(
        (0..40).map(async |number| shopper("waiter", number).join_waitlist(&sale.good).await.accepted().number()),
    )
    .await;
    assert_eq!(sorted(joins.clone()), (1..=40).collect::<Vec<_>>());

    let rush = join_all((0..20).map(async |number| {
        for _ in 0..15 {
            assert_eq!(shopper("rival", number).buy(&sale.good, 1).await.outcome(), "SOLD_OUT");
            sleep_ms(30).await;
        }
    }));
    let operator = shop.operator();
    tokio::join!(rush, operator.adjust(&sale.good, 25, "more"));

    let holders = shop.service().orders(json!({})).await.into_iter().map(|order| order["shopperId"].text().to_owned());
    let first_in_line = (0..40).filter(|&number| joins[number] <= 25).map(|number| format!("waiter-{number}"));
    assert_eq!(sorted(holders), sorted(first_in_line.chain(["ann".to_owned()])));
    shop.assert_counters_agree();
}

#[tokio::test]
async fn a_lapsed_hold_passes_down_the_line_and_a_late_payment_does_not_jump_it() {
    let (mut shop, sale, order) = sold_out(Sale::of(1)).await;
    shop.shopper("bob").join_waitlist(&sale.good).await.accepted();
    shop.shopper("cat").join_waitlist(&sale.good).await.accepted();

    shop.travel_to(at(TODAY, "10:50:00")).await;
    assert_eq!(shop.service().confirm(&order).await.outcome(), "ORDER_EXPIRED");
    assert_eq!(statuses(&shop.shopper("bob")).await, ["RESERVED"]);
    shop.travel_to(at(TODAY, "11:10:00")).await;

    wait_until(["RESERVED"], async || statuses(&shop.shopper("cat")).await).await;
    shop.assert_counters_agree();
}

#[tokio::test]
async fn limits_apply_on_joining_and_again_at_ones_turn() {
    let (shop, sale, order) = sold_out(Sale::of(1).skus_per_product(2)).await;
    let [bob, cat] = ["bob", "cat"].map(|name| shop.shopper(name));
    assert_eq!(shop.shopper("ann").join_waitlist(&sale.good).await.outcome(), "LIMIT_REACHED");
    assert_eq!(bob.join_waitlist(&sale.goods[1]).await.outcome(), "WRONG_STATUS");
    bob.join_waitlist(&sale.good).await.accepted();
    cat.join_waitlist(&sale.good).await.accepted();
    bob.buy(&sale.goods[1], 1).await.accepted();

    shop.service().cancel(&order).await.accepted();

    assert_eq!([statuses(&bob).await, statuses(&cat).await], [["RESERVED"]; 2]);
    assert_eq!(position(&bob, &sale.good).await, Value::Null);
    shop.assert_counters_agree();
}

#[tokio::test]
async fn the_line_waits_out_a_pause_and_ends_with_the_range() {
    let (mut shop, sale, order) = sold_out(Sale::of(1).hold_seconds(7_200)).await;
    let [bob, cat] = ["bob", "cat"].map(|name| shop.shopper(name));
    bob.join_waitlist(&sale.good).await.accepted();
    cat.join_waitlist(&sale.good).await.accepted();

    shop.operator().pause_good(&sale.good).await.accepted();
    shop.service().cancel(&order).await.accepted();
    assert!(statuses(&bob).await.is_empty());
    shop.operator().resume_good(&sale.good).await.accepted();
    let held = bob.orders(json!({})).await[0].id();
    shop.travel_to(at(TODAY, "12:00:00")).await;
    bob.cancel(&held).await.accepted();

    assert!(statuses(&cat).await.is_empty());
    wait_until(Value::Null, async || position(&cat, &sale.good).await).await;
    assert_eq!(cat.join_waitlist(&sale.good).await.outcome(), "ENDED");
    shop.assert_counters_agree();
}

#[tokio::test]
async fn positions_follow_joins_departures_and_allocations() {
    let (shop, sale, _) = sold_out(Sale::of(1)).await;
    let get_shopper = |number: &usize| shop.shopper(&format!("shopper-{number}"));
    let mut expected: Vec<usize> = Vec::new();

    for round in 0..3 {
        for number in round * 10..round * 10 + 16 {
            if !expected.contains(&number) && get_shopper(&number).orders(json!({})).await.is_empty() {
                expected.push(number);
                assert_eq!(get_shopper(&number).join_waitlist(&sale.good).await.accepted(), expected.len());
            }
        }
        for number in expected.extract_if(.., |number| *number % 4 == round).collect::<Vec<_>>() {
            get_shopper(&number).leave_waitlist(&sale.good).await.accepted();
        }
        shop.operator().adjust(&sale.good, 3, &round.to_string()).await.accepted();
        for number in expected.drain(..3) {
            assert_eq!(statuses(&get_shopper(&number)).await, ["RESERVED"]);
        }

        let positions = join_all(expected.iter().map(async |number| position(&get_shopper(number), &sale.good).await));
        assert_eq!(positions.await, (1..=expected.len()).collect::<Vec<_>>());
    }
    shop.assert_counters_agree();
}

#[tokio::test]
async fn a_quote_does_not_offer_units_that_belong_to_the_waitlist() {
    let (shop, sale, _) = sold_out(Sale::of(1)).await;
    shop.shopper("bob").join_waitlist(&sale.good).await.accepted();
    // The state between a large top-up and the batch that hands its units out.
    let free_unit = "UPDATE goods SET quantity = 2, remaining = 1, version = version + 1";
    sqlx::query(free_unit).execute(&mut shop.sql().await).await.unwrap();
    shop.restart().await;
    let cat = shop.shopper("cat");

    assert_eq!(cat.quoted(json!([line("sku-0-0", 1)])).await, ["100.00 SOLD_OUT"]);
    assert_eq!(cat.buy(&sale.good, 1).await.outcome(), "SOLD_OUT");
}
