//! Pausing and resuming a whole activity or range.

use crate::support::*;

#[tokio::test]
async fn a_pause_of_an_activity_or_a_range_applies_to_orders_reads_and_prices_on_every_node() {
    let mut shop = Shop::open().await;
    let other_node = shop.add_node().await;
    let sale = Sale::of(50).products(2).set_up(&shop).await;
    let (operator, visitor) = (shop.operator(), shop.visitor().via(&other_node));
    let buy = async |shopper: &str| shop.shopper(shopper).via(&other_node).buy_with_key(&sale.good, 1, "key").await;
    let read_state = async || {
        let good =
            visitor.read("promotionGood", &sale.good, "status paused range { paused activity { paused } }").await;
        let (range, price) = (&good["range"], visitor.price_of("sku-0-0").await);
        json!([good["status"], good["paused"], range["paused"], range["activity"]["paused"], price])
    };
    let mut socket = visitor.socket().await;
    socket
        .start(
            "subscription($id: ID!) { slotStock(rangeId: $id) { goods { id paused } } }",
            json!({ "id": sale.range }),
        )
        .await;
    let mut wait_for_live_pause = async |expected: bool| {
        let idle_good = json!({ "id": sale.goods[1], "paused": expected });
        while !socket.next().await["goods"].items().contains(&idle_good) {}
    };
    wait_for_live_pause(false).await;
    let hold = buy("ann").await.accepted();
    assert_eq!(read_state().await, json!(["ON_SALE", false, false, false, SALE_PRICE]));
    wait_until([LIST_PRICE, SALE_PRICE], async || shop.announced_prices("sku-1-0").await).await;

    for _ in 0..2 {
        let paused = operator.run_control("activityPause", &sale.activity, json!({ "reason": "Wrong prices" })).await;
        assert_eq!(paused.accepted(), json!({ "paused": true }));
    }
    assert_eq!(buy("bob").await.outcome(), "PAUSED");
    assert_eq!(buy("ann").await.accepted(), hold);
    shop.service().confirm(&hold.id()).await.accepted();
    assert_eq!(read_state().await, json!(["PAUSED", true, false, true, "100.00 PAUSED"]));
    wait_for_live_pause(true).await;
    wait_until([LIST_PRICE, SALE_PRICE, LIST_PRICE], async || shop.announced_prices("sku-1-0").await).await;

    operator.run_control("rangePause", &sale.range, json!({})).await.accepted();
    operator.run_control("activityResume", &sale.activity, json!({})).await.accepted();
    assert_eq!(buy("bob").await.outcome(), "PAUSED");
    assert_eq!(read_state().await, json!(["PAUSED", true, true, false, "100.00 PAUSED"]));

    operator.pause_good(&sale.good).await.accepted();
    operator.run_control("rangeResume", &sale.range, json!({})).await.accepted();
    assert_eq!(buy("bob").await.outcome(), "PAUSED");
    operator.resume_good(&sale.good).await.accepted();
    buy("bob").await.accepted();
    assert_eq!(read_state().await, json!(["ON_SALE", false, false, false, SALE_PRICE]));
    wait_for_live_pause(false).await;
    wait_until([LIST_PRICE, SALE_PRICE, LIST_PRICE, SALE_PRICE], async || shop.announced_prices("sku-1-0").await).await;

    let expected = json!({ "activityId": sale.activity, "reason": "Wrong prices" });
    assert_eq!(shop.events_of("activity.paused").await, [expected]);
    let expected = json!({ "activityId": sale.activity, "rangeId": sale.range, "reason": null });
    assert_eq!(shop.events_of("range.resumed").await, [expected]);
    let expected = json!({ "old": { "paused": false }, "new": { "paused": true }, "reason": "Wrong prices" });
    assert_eq!(shop.list_audit_details("activity.paused").await, [expected]);
    let expected = [json!({ "old": { "paused": true }, "new": { "paused": false } })];
    assert_eq!(shop.list_audit_details("range.resumed").await, expected);
    assert_eq!(shop.list_audit_details("promotion_good.resumed").await, expected);
    shop.assert_counters_agree();
}

#[tokio::test]
async fn a_unit_that_is_released_during_a_pause_goes_to_the_waitlist_after_the_resume() {
    let shop = Shop::open().await;
    let sale = Sale::of(1).set_up(&shop).await;
    let (operator, bob) = (shop.operator(), shop.shopper("bob"));
    let hold = shop.shopper("ann").buy(&sale.good, 1).await.accepted().id();
    bob.join_waitlist(&sale.good).await.accepted();

    // An import holds the activity's row for as long as it runs.
    let import = shop.execute_sql("BEGIN; SELECT FROM activities FOR NO KEY UPDATE").await;
    operator.run_control("activityPause", &sale.activity, json!({})).await.accepted();
    drop(import);
    assert_eq!(shop.shopper("cat").join_waitlist(&sale.good).await.outcome(), "PAUSED");
    shop.shopper("ann").cancel(&hold).await.accepted();
    assert!(bob.orders(json!({})).await.is_empty());
    operator.run_control("activityResume", &sale.activity, json!({})).await.accepted();

    wait_until(1, async || bob.orders(json!({})).await.len()).await;
    shop.wait_until_sql("SELECT NOT EXISTS (SELECT FROM pause_changes)").await;
    shop.assert_counters_agree();
}

#[tokio::test]
async fn a_range_that_was_paused_throughout_sets_no_lowest_price_and_cannot_be_resumed_after_its_end() {
    let mut shop = Shop::open().await;
    let sale = Sale::of(3).hours(11, 12).set_up(&shop).await;
    let operator = shop.operator();
    let blank_reason = operator.run_control("rangePause", &sale.range, json!({ "reason": " " })).await;
    assert_eq!(blank_reason.problems(), ["INVALID reason"]);
    for field in ["rangePause", "activityPause"] {
        assert_eq!(operator.run_control(field, "999", json!({})).await.problems(), ["NOT_FOUND id"]);
    }
    operator.run_control("rangePause", &sale.range, json!({})).await.accepted();

    shop.travel_to(at(TOMORROW, "09:00:00")).await;

    assert_eq!(operator.run_control("rangeResume", &sale.range, json!({})).await.problems(), ["ENDED id"]);
    assert_eq!(operator.run_control("activityPause", &sale.activity, json!({})).await.problems(), ["ENDED id"]);
    let later_sale = Sale::of(3).day(TOMORROW).set_up(&shop).await;
    let later_good = shop.visitor().read("promotionGood", &later_sale.good, "lowestPrice30Days").await;
    assert_eq!(later_good["lowestPrice30Days"], LIST_PRICE);
}
