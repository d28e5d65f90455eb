//! Updating and removing a good, and cancelling an order as an operator.

use crate::raffle::RaffleSale;
use crate::support::*;

async fn update_good(shop: &Shop, good: &str, input: Value, must_cancel_holds: bool) -> Value {
    shop.operator()
        .run_control("promotionGoodUpdate", good, json!({ "input": input, "cancelHolds": must_cancel_holds }))
        .await
}

async fn list_good_ids(shop: &Shop, sale: &Sale, arguments: &str) -> Vec<String> {
    let selection = format!("ranges {{ promotionGoods({arguments}) {{ nodes {{ id }} }} }}");
    shop.visitor().read("activity", &sale.activity, &selection).await["ranges"][0]["promotionGoods"].ids()
}

#[tokio::test]
async fn a_new_price_applies_to_new_orders_and_holds_keep_theirs_unless_they_are_cancelled() {
    let mut shop = Shop::open_with(&[("DOORBUSTER_MAX_LAPSED_HOLDS", "1")]).await;
    let other_node = shop.add_node().await;
    let sale = Sale::of(3).set_up(&shop).await;
    let buy = async |shopper: &str| shop.shopper(shopper).via(&other_node).buy(&sale.good, 1).await.accepted();
    let (paid, unpaid) = (buy("ann").await.id(), buy("bob").await.id());
    wait_until([LIST_PRICE, SALE_PRICE], async || shop.announced_prices("sku-0-0").await).await;

    let updated = update_good(&shop, &sale.good, json!({ "price": "49" }), false).await;
    assert_eq!((&updated["promotionGood"]["price"], &updated["cancelledHoldCount"]), (&json!("49.00"), &json!(0)));
    assert_eq!(shop.visitor().via(&other_node).price_of("sku-0-0").await, "49.00");
    assert_eq!(shop.shopper("bob").price_of("sku-0-0").await, SALE_PRICE);
    assert_eq!(shop.service().confirm(&paid).await.accepted()["unitPrice"], SALE_PRICE);
    wait_until([LIST_PRICE, SALE_PRICE, "49.00"], async || shop.announced_prices("sku-0-0").await).await;
    let new_hold = buy("cat").await;
    assert_eq!(new_hold["unitPrice"], "49.00");
    shop.shopper("dan").join_waitlist(&sale.good).await.accepted();

    for expected_count in [1, 0] {
        assert_eq!(
            update_good(&shop, &sale.good, json!({ "price": "49" }), true).await["cancelledHoldCount"],
            expected_count
        );
    }
    for (order, expected) in [(&paid, "CONFIRMED"), (&unpaid, "CANCELLED"), (&new_hold.id(), "RESERVED")] {
        assert_eq!(shop.service().order_status(order).await, expected);
    }
    let list_prices = async || {
        shop.shopper("dan").orders(json!({})).await.iter().map(|order| order["unitPrice"].clone()).collect::<Vec<_>>()
    };
    wait_until(["49.00"], list_prices).await;
    // The cancellation is not an abandoned hold of the shopper's.
    shop.shopper("bob").join_waitlist(&sale.good).await.accepted();
    let expected = [
        json!({ "old": { "price": SALE_PRICE }, "new": { "price": "49.00" } }),
        json!({ "old": {}, "new": { "cancelledHoldCount": 1 } }),
    ];
    assert_eq!(shop.list_audit_details("promotion_good.updated").await, expected);
    assert_eq!(shop.await_events("promotion_good.updated", 1).await[0]["price"], "49.00");
    shop.assert_counters_agree();
}

#[tokio::test]
async fn an_updated_price_is_capped_and_counts_as_a_lowest_price_only_if_it_was_on_sale() {
    let mut shop = Shop::open().await;
    let sale = Sale::of(1).products(4).hours(11, 12).set_up(&shop).await;
    update_good(&shop, &sale.goods[1], json!({ "price": "50" }), false).await.accepted();
    shop.travel_to(at(TODAY, "11:05:00")).await;

    update_good(&shop, &sale.goods[0], json!({ "price": "90" }), false).await.accepted();
    shop.sync_first_sku(json!({ "price": "80.00" })).await;
    assert_eq!(shop.shopper("ann").buy(&sale.goods[0], 1).await.accepted()["unitPrice"], "80.00");
    assert_eq!(update_good(&shop, &sale.goods[0], json!({ "price": "95" }), true).await["cancelledHoldCount"], 0);
    update_good(&shop, &sale.goods[2], json!({ "price": "5" }), false).await.accepted();
    shop.service().confirm(&shop.shopper("ann").buy(&sale.goods[3], 1).await.accepted().id()).await.accepted();
    update_good(&shop, &sale.goods[3], json!({ "price": "5" }), false).await.accepted();

    shop.travel_to(at(TOMORROW, "09:00:00")).await;
    assert_eq!(update_good(&shop, &sale.good, json!({ "price": "5" }), false).await.problems(), ["ENDED id"]);
    let mut lowest_prices = Vec::new();
    for good in Sale::of(1).products(4).day(TOMORROW).set_up(&shop).await.goods {
        lowest_prices
            .push(shop.visitor().read("promotionGood", &good, "lowestPrice30Days").await["lowestPrice30Days"].clone());
    }
    assert_eq!(lowest_prices, [SALE_PRICE, "50.00", "5.00", SALE_PRICE]);
}

#[tokio::test]
async fn a_limit_applies_to_the_whole_product_and_tags_and_positions_to_lists() {
    let shop = Shop::open().await;
    let sale = Sale::of(9).skus_per_product(2).limit(3).set_up(&shop).await;
    let [first, second] = [&sale.goods[0], &sale.goods[1]];
    shop.shopper("ann").buy(first, 3).await.accepted();
    assert!(list_good_ids(&shop, &sale, r#"tag: "hot""#).await.is_empty());
    let invalid = json!({ "price": "100.01", "limitPerShopper": 0, "tags": [" "], "position": -1 });
    assert_eq!(
        update_good(&shop, second, invalid, false).await.problems(),
        ["INVALID input.limitPerShopper", "INVALID input.position", "INVALID input.price", "INVALID input.tags"]
    );
    assert_eq!(
        update_good(&shop, second, json!({ "limitPerShopper": 1 }), true).await.problems(),
        ["INVALID cancelHolds"]
    );
    assert_eq!(update_good(&shop, "999", json!({}), false).await.problems(), ["NOT_FOUND id"]);

    let values = json!({ "limitPerShopper": 1, "tags": ["hot"], "position": 0 });
    update_good(&shop, second, values.clone(), false).await.accepted();

    assert_eq!(shop.shopper("bob").buy(first, 2).await.outcome(), "LIMIT_REACHED");
    assert_eq!(shop.shopper("bob").quoted(json!([line("sku-0-0", 2)])).await, ["100.00 LIMIT_REACHED"]);
    let applications = shop.operator().applications(&sale.activity, None).await;
    assert!(applications.items().iter().all(|application| application["limitPerShopper"] == 1), "{applications}");
    assert_eq!(list_good_ids(&shop, &sale, r#"tag: "hot""#).await, [second.as_str()]);
    assert_eq!(list_good_ids(&shop, &sale, "sort: POSITION").await, [second.as_str(), first]);
    let old_values = json!({ "limitPerShopper": 3, "tags": [], "position": null });
    assert_eq!(shop.list_audit_details("promotion_good.updated").await, [json!({ "old": old_values, "new": values })]);
    shop.await_events("promotion_good.updated", 2).await;
    let good = &update_good(&shop, second, json!({ "position": null }), false).await["promotionGood"];
    assert_eq!((&good["position"], &good["tags"]), (&Value::Null, &json!(["hot"])));
    shop.assert_counters_agree();
}

#[tokio::test]
async fn a_good_that_is_removed_during_its_range_ends_and_frees_its_units_but_keeps_its_orders() {
    let mut shop = Shop::open().await;
    let sale = Sale::of(3).products(2).set_up(&shop).await;
    let later_sale = Sale::of(3).day(TOMORROW).set_up(&shop).await;
    shop.sync_first_sku(json!({ "stock": 3 })).await;
    let (operator, service) = (shop.operator(), shop.service());
    let buy = async |shopper: &str| shop.shopper(shopper).buy(&sale.good, 1).await;
    let holds = [buy("ann").await.accepted().id(), buy("bob").await.accepted().id()];
    update_good(&shop, &sale.good, json!({ "tags": ["hot"] }), false).await.accepted();
    assert_eq!(operator.stock(&later_sale.good).await, [0, 0, 0]);

    let removed = operator.run_control("promotionGoodRemove", &sale.good, json!({ "reason": "Recalled" })).await;

    assert_eq!(
        (&removed["promotionGood"]["removed"], &removed["promotionGood"]["status"]),
        (&json!(true), &json!("ENDED"))
    );
    assert_eq!(buy("cat").await.outcome(), "ENDED");
    assert_eq!(shop.visitor().price_of("sku-0-0").await, LIST_PRICE);
    for arguments in ["first: 9", "sort: PRICE_ASC", r#"search: "product""#] {
        assert_eq!(list_good_ids(&shop, &sale, arguments).await, sale.goods[1..]);
    }
    assert_eq!(
        shop.visitor().read("activity", &sale.activity, "ranges { tags { name } }").await["ranges"][0]["tags"],
        json!([])
    );
    assert_eq!(operator.stock(&later_sale.good).await, [1, 0, 0]);
    assert_eq!(operator.resume_good(&sale.good).await.outcome(), "ENDED");
    assert_eq!(service.confirm(&holds[0]).await.accepted()["promotionGood"].id(), sale.good);

    for expected_count in [1, 0] {
        let removed = operator.run_control("promotionGoodRemove", &sale.good, json!({ "cancelHolds": true })).await;
        assert_eq!(removed["cancelledHoldCount"], expected_count);
    }
    assert_eq!(service.order_status(&holds[1]).await, "CANCELLED");
    assert_eq!(operator.stock(&later_sale.good).await, [2, 0, 0]);
    let report = operator.query("report", &[("activityId", "ID!", json!(sale.activity))], "revenue").await;
    assert_eq!(report["revenue"], SALE_PRICE);
    assert_eq!(shop.list_audit_details("promotion_good.removed").await[0]["reason"], "Recalled");

    shop.travel_to(at(TODAY, "12:00:00")).await;
    assert_eq!(shop.await_events("promotion_good.ended", 1).await[0]["promotionGoodId"], sale.goods[1]);
    shop.await_events("promotion_good.settled", 2).await;
    assert_eq!(shop.events_of("promotion_good.removed").await.len(), 1);
    let later_good = operator.read("promotionGood", &later_sale.good, "lowestPrice30Days").await;
    assert_eq!(later_good["lowestPrice30Days"], SALE_PRICE);
    shop.assert_counters_agree();
}

#[tokio::test]
async fn a_good_that_is_removed_before_its_range_is_deleted_and_its_sku_can_be_entered_again() {
    let shop = Shop::open().await;
    let sale = Sale::of(3).hours(14, 15).set_up(&shop).await;
    let operator = shop.operator();
    assert_eq!(shop.shopper("ann").buy(&sale.good, 1).await.outcome(), "NOT_STARTED");

    let removed = operator.run_control("promotionGoodRemove", &sale.good, json!({})).await;

    assert_eq!(removed, json!({ "cancelledHoldCount": 0, "promotionGood": null, "userErrors": [] }));
    assert_eq!(shop.shopper("ann").buy(&sale.good, 1).await.outcome(), "NOT_FOUND");
    assert_eq!(operator.applications(&sale.activity, Some("WITHDRAWN")).await.ids(), [sale.good.as_str()]);
    assert_eq!(shop.await_events("promotion_good.removed", 1).await[0]["promotionGoodId"], sale.good);
    let application = with(application_input("sku-0-0"), json!({ "hour": 14, "limitPerShopper": 2 }));
    let goods = shop.put_on_sale(&sale.activity, json!([application])).await;
    assert_eq!(list_good_ids(&shop, &sale, r#"search: "product""#).await, goods);
    shop.assert_counters_agree();
}

#[tokio::test]
async fn a_raffles_good_cannot_be_deleted_once_its_entries_have_opened() {
    let shop = Shop::open().await;
    let sale = RaffleSale::set_up(&shop, 1).await;

    let removal = shop.operator().run_control("promotionGoodRemove", &sale.hat, json!({})).await;

    assert_eq!(removal.problems(), ["WRONG_STATUS id"]);
    assert_eq!(shop.operator().good(&sale.hat).await.id(), sale.hat);
}

#[tokio::test]
async fn an_operators_cancellation_is_audited_once_and_is_not_an_abandoned_hold() {
    let shop = Shop::open_with(&[("DOORBUSTER_MAX_LAPSED_HOLDS", "1")]).await;
    let sale = Sale::of(3).set_up(&shop).await;
    let (operator, ann) = (shop.operator(), shop.shopper("ann"));
    let hold = ann.buy(&sale.good, 1).await.accepted().id();

    for _ in 0..2 {
        assert_eq!(operator.cancel(&hold).await.accepted()["status"], "CANCELLED");
    }

    let expected = json!({ "old": { "status": "RESERVED" }, "new": { "status": "CANCELLED" } });
    assert_eq!(shop.list_audit_details("order.cancelled").await, [expected]);
    shop.await_events("order.cancelled", 1).await;
    let paid = shop.service().confirm(&ann.buy(&sale.good, 1).await.accepted().id()).await.accepted().id();
    assert_eq!(operator.cancel_orders(&[paid]).await.problems(), ["WRONG_STATUS ids.0"]);
}
