//! Ranges that are restricted by shoppers' attributes, and flagged shoppers.

use crate::support::*;

#[tokio::test]
async fn only_eligible_shoppers_order_join_and_get_the_flash_price_until_early_access_ends() {
    let mut shop = Shop::open().await;
    let sale = Sale::of(3).hold_seconds(7200).set_up(&shop).await;
    let create_member = |id, age| shop.create_shopper_with(id, json!({ "tier": "gold", "age": age }));
    let (operator, service) = (shop.operator(), shop.service());
    let (ann, minor, bob, early) =
        (create_member("ann", 30), create_member("cat", 17), shop.shopper("bob"), shop.shopper("eve"));
    let earlier_hold = early.buy_with_key(&sale.good, 1, "key").await.accepted();
    let conditions = json!([
        { "attribute": "tier", "operator": "ONE_OF", "values": ["gold", "platinum"] },
        { "attribute": "age", "operator": "GE", "values": ["18"] },
    ]);
    let input = json!({ "conditions": conditions, "earlyAccessMinutes": 90 });

    for _ in 0..2 {
        let range =
            operator.run_control("rangeEligibilitySet", &sale.range, json!({ "input": input })).await.accepted();
        assert_eq!(range["restrictedUntil"].instant(), at(TODAY, "11:30:00"));
    }

    let read_eligible = async |client: &Client| {
        client.read("promotionGood", &sale.good, "range { shopperEligible }").await["range"]["shopperEligible"].clone()
    };
    for excluded in [&bob, &minor] {
        let rejection = excluded.buy(&sale.good, 1).await;
        assert_eq!(rejection.problems(), ["NOT_ELIGIBLE input.promotionGoodId"]);
        assert!(rejection["userErrors"][0]["message"].text().contains("2031-11-11T03:30:00Z"), "{rejection}");
        assert_eq!(excluded.price_of("sku-0-0").await, "100.00 NOT_ELIGIBLE");
        assert_eq!(read_eligible(excluded).await, false);
    }
    assert_eq!([read_eligible(&ann).await, read_eligible(&shop.visitor()).await], [json!(true), Value::Null]);
    assert_eq!(shop.visitor().price_of("sku-0-0").await, "100.00 NOT_ELIGIBLE");
    assert_eq!(early.buy_with_key(&sale.good, 1, "key").await.accepted(), earlier_hold);
    assert_eq!([early.price_of("sku-0-0").await, ann.price_of("sku-0-0").await], [SALE_PRICE; 2]);
    ann.buy(&sale.good, 1).await.accepted();

    let attributes = json!({ "tier": "platinum", "age": 40 });
    let for_dan = with(order_input(&sale.good, 1, "key"), json!({ "shopperId": "dan" }));
    let with_attributes = with(for_dan.clone(), json!({ "attributes": attributes }));
    let (query, variables) = order_place(with(with_attributes.clone(), json!({ "shopperId": null })));
    assert_eq!(bob.send(&query, variables).await.code(), "FORBIDDEN");
    let quote_arguments =
        [("lines", "[CartLineInput!]!", json!([line("sku-0-0", 1)])), ("attributes", "JSON", attributes)];
    assert_eq!(service.query("cartQuote", &quote_arguments, "total").await["total"], SALE_PRICE);
    assert_eq!(service.place(for_dan).await.outcome(), "NOT_ELIGIBLE");
    service.place(with_attributes).await.accepted();

    assert_eq!(bob.buy(&sale.good, 1).await.outcome(), "NOT_ELIGIBLE");
    assert_eq!(bob.join_waitlist(&sale.good).await.outcome(), "NOT_ELIGIBLE");
    assert_eq!(create_member("fay", 50).join_waitlist(&sale.good).await.accepted(), 1);

    let selection = "range { eligibility { earlyAccessMinutes conditions { attribute operator values } } }";
    assert_eq!(operator.read("promotionGood", &sale.good, selection).await["range"]["eligibility"], input);
    let (query, variables) = operation("query", "promotionGood", &[("id", "ID!", json!(sale.good))], selection);
    assert_eq!(bob.send(&query, variables).await.code(), "FORBIDDEN");
    let expected = json!({ "old": { "eligibility": null }, "new": { "eligibility": input } });
    assert_eq!(shop.list_audit_details("range.eligibility_changed").await, [expected]);
    assert_eq!(shop.await_events("range.eligibility_changed", 1).await[0]["eligibility"], input);

    shop.travel_to(at(TODAY, "11:30:00")).await;
    assert_eq!(bob.join_waitlist(&sale.good).await.accepted(), 2);
}

#[tokio::test]
async fn an_ineligible_shopper_is_rejected_from_memory_until_the_restriction_is_lifted() {
    let mut shop = Shop::prepare().await;
    let proxy = shop.proxy_database().await;
    shop.add_node().await;
    let sale = Sale::of(5).set_up(&shop).await;
    let (operator, bob) = (shop.operator(), shop.shopper("bob"));
    let set_eligibility =
        async |input| operator.run_control("rangeEligibilitySet", &sale.range, json!({ "input": input })).await;
    let invalid_condition = json!({ "attribute": "", "operator": "GT", "values": ["many"] });
    assert_eq!(
        set_eligibility(json!({ "conditions": [invalid_condition], "earlyAccessMinutes": 120 })).await.problems(),
        [
            "INVALID input.conditions.0.attribute",
            "INVALID input.conditions.0.values",
            "INVALID input.earlyAccessMinutes"
        ]
    );
    assert_eq!(set_eligibility(json!({ "conditions": [] })).await.problems(), ["INVALID input.conditions"]);
    let range = set_eligibility(build_gold_eligibility()).await.accepted();
    assert_eq!(range["restrictedUntil"].instant(), at(TODAY, "12:00:00"));
    shop.create_shopper_with("ann", json!({ "tier": "gold" })).buy(&sale.good, 1).await.accepted();

    // A request that finds the snapshot expired renews it through a batch.
    wait_until(0, async || {
        let buy = async { assert_eq!(bob.buy(&sale.good, 1).await.outcome(), "NOT_ELIGIBLE") };
        proxy.statements_of_during("doorbuster-writer", buy).await.len()
    })
    .await;

    assert_eq!(set_eligibility(Value::Null).await.accepted()["restrictedUntil"], Value::Null);
    bob.buy(&sale.good, 1).await.accepted();
}

#[tokio::test]
async fn a_flagged_shopper_cannot_order_join_a_waitlist_or_get_a_hold_from_it() {
    let shop = Shop::open().await;
    let sale = Sale::of(2).limit(2).set_up(&shop).await;
    let (service, [ann, bot, waiting_bot, cat]) =
        (shop.service(), ["ann", "bot", "waiting-bot", "cat"].map(|id| shop.shopper(id)));
    let hold = ann.buy_with_key(&sale.good, 1, "key").await.accepted();
    service.flag_shopper("bot", true).await;
    service.flag_shopper("ann", true).await;

    assert_eq!(bot.buy(&sale.good, 1).await.problems(), ["NOT_ELIGIBLE input.promotionGoodId"]);
    assert_eq!(bot.price_of("sku-0-0").await, "100.00 NOT_ELIGIBLE");
    assert_eq!(ann.buy(&sale.good, 1).await.outcome(), "NOT_ELIGIBLE");
    assert_eq!(ann.buy_with_key(&sale.good, 1, "key").await.accepted(), hold);
    service.flag_shopper("ann", false).await;
    ann.buy(&sale.good, 1).await.accepted();

    assert_eq!(bot.join_waitlist(&sale.good).await.outcome(), "NOT_ELIGIBLE");
    waiting_bot.join_waitlist(&sale.good).await.accepted();
    cat.join_waitlist(&sale.good).await.accepted();
    service.flag_shopper("waiting-bot", true).await;
    ann.cancel(&hold.id()).await.accepted();

    assert_eq!([waiting_bot.orders(json!({})).await.len(), cat.orders(json!({})).await.len()], [0, 1]);
    shop.assert_counters_agree();
}

#[tokio::test]
async fn a_copy_of_an_activity_has_its_eligibility_but_neither_its_pause_nor_its_removed_goods() {
    let shop = Shop::open().await;
    let (sale, operator) = (Sale::of(2).products(2).set_up(&shop).await, shop.operator());
    let input = with(build_gold_eligibility(), json!({ "earlyAccessMinutes": 45 }));
    operator.run_control("rangeEligibilitySet", &sale.range, json!({ "input": input })).await.accepted();
    operator.run_control("rangePause", &sale.range, json!({})).await.accepted();
    operator.run_control("promotionGoodRemove", &sale.good, json!({})).await.accepted();

    let copy_input = ("input", "[ActivityCopyInput!]!", json!([{ "day": TOMORROW }]));
    let arguments = [("id", "ID!", json!(sale.activity)), copy_input, ("withOffers", "Boolean!", json!(true))];
    let copy_id = operator.mutate("activityCopy", &arguments, "activities { id }").await.accepted()[0].id();

    let selection = "ranges { paused restrictedUntil promotionGoods { nodes { sku { id } } } }";
    let range = &operator.read("activity", &copy_id, selection).await["ranges"][0];
    assert_eq!(range["restrictedUntil"].instant(), at(TOMORROW, "10:45:00"));
    assert_eq!(
        (&range["paused"], &range["promotionGoods"]["nodes"]),
        (&json!(false), &json!([{ "sku": { "id": "sku-1-0" } }]))
    );
}
