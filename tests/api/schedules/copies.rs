//! `activityCopy`.

use super::get_window;
use crate::support::*;

#[tokio::test]
async fn one_call_repeats_a_deal_with_its_offers_on_each_day() {
    let mut shop = Shop::open().await;
    shop.fill_catalogue().await;
    shop.update_sku("voucher", json!({ "stock": 8 })).await;
    let operator = shop.operator();
    let ranges = [
        build_range_input("Late", get_time(0, "10:40"), get_time(0, "11:00")),
        build_range_input("Early", get_time(0, "10:20"), get_time(0, "10:50")),
    ];
    let changes = json!({ "holdSeconds": 600, "ranges": ranges });
    let input = with(build_channel_input("Deal", get_time(0, "10:20"), get_time(0, "11:00")), changes);
    let source = operator.announce_activity(input).await.accepted();
    let ranges = source["ranges"].ids();
    let voucher = with(build_offer("voucher", &ranges[0]), json!({ "limitPerShopper": 2, "tags": ["hot"] }));
    let goods = shop.put_on_sale(&source.id(), json!([voucher, build_offer("lamp", &ranges[1])])).await;
    operator.apply(&source.id(), json!([build_offer("toaster", &ranges[0])])).await.accepted();
    let positions =
        ("input", "[PromotionGoodPositionInput!]!", json!([{ "promotionGoodId": goods[0], "position": 3 }]));
    operator.mutate("promotionGoodPositionsSet", &[positions], "").await.accepted();
    let order = shop.shopper("ann").buy(&goods[0], 2).await.accepted().id();
    shop.service().confirm(&order).await.accepted();

    let input = json!([{ "day": TOMORROW }, { "startsAt": get_time(2, "18:00"), "name": "Finale", "channel": "app" }]);
    let payload = operator.copy_activity(&source.id(), input, &["withOffers", "release"]).await;

    let [daily, finale] = payload["activities"].items() else { panic!("{payload}") };
    let describe = |copy: &Value| ["name", "channel", "status", "holdSeconds"].map(|field| copy[field].clone());
    assert_eq!(json!(describe(daily)), json!(["Deal 2031-11-12", "Deal", "RELEASED", 600]));
    assert_eq!(json!(describe(finale)), json!(["Finale", "app", "RELEASED", 600]));
    assert_eq!(get_window(&daily["ranges"][0]), [get_time(1, "10:20"), get_time(1, "10:50")]);
    assert_eq!(get_window(&finale["ranges"][1]), [get_time(2, "18:20"), get_time(2, "18:40")]);
    assert_eq!(finale["revealAt"].instant(), get_time(1, "18:00"));

    shop.travel_to(get_time(1, "10:20")).await;
    let selection =
        "ranges { name promotionGoods { nodes { sku { id } price quantity limitPerShopper tags position } } }";
    let build_range = |name, sku, limit, tags: Value, position: Value| {
        let good = json!({ "sku": { "id": sku }, "price": SALE_PRICE, "quantity": 5, "limitPerShopper": limit, "tags": tags, "position": position });
        json!({ "name": name, "promotionGoods": { "nodes": [good] } })
    };
    let expected = json!([
        build_range("Early", "voucher", 2, json!(["hot"]), json!(3)),
        build_range("Late", "lamp", 1, json!([]), Value::Null),
    ]);
    wait_until(expected, async || operator.read("activity", &daily.id(), selection).await["ranges"].clone()).await;
    let get_first_good =
        async |copy: &Value| operator.applications(&copy.id(), None).await["nodes"][0]["promotionGood"].id();
    shop.shopper("ann").buy(&get_first_good(daily).await, 2).await.accepted();
    assert_eq!(operator.stock(&get_first_good(finale).await).await, [1, 0, 0], "8 in stock, 2 sold and 5 allocated");
    shop.assert_counters_agree();
}

#[tokio::test]
async fn an_invalid_copy_or_offer_rejects_the_call_unless_offers_may_be_skipped() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).products(2).set_up(&shop).await;
    let operator = shop.operator();
    shop.sync_first_sku(json!({ "stock": 4 })).await;

    for (input, expected) in [
        (json!([]), "INVALID input"),
        (json!([{ "name": "No time" }]), "INVALID input.0.startsAt"),
        (json!([{ "startsAt": "+262142-12-31T23:00:00Z" }]), "INVALID input.0.startsAt"),
        (json!([{ "day": YESTERDAY }]), "INVALID input.0.day"),
        (json!([{ "startsAt": at(TOMORROW, "10:00:01") }]), "INVALID input.0.startsAt"),
        (json!([{ "day": TOMORROW }, { "startsAt": get_time(1, "23:00") }]), "DAY_TAKEN input.1.startsAt"),
        (json!([{ "day": TOMORROW, "name": format!("Sale of {TODAY}") }]), "NAME_TAKEN input.0.name"),
        (json!([{ "day": TOMORROW }]), "INVALID input.0"),
    ] {
        assert_eq!(
            operator.copy_activity(&sale.activity, input.clone(), &["withOffers"]).await.problems(),
            [expected],
            "{input}"
        );
    }
    assert_eq!(operator.activities(None).await.ids(), [&*sale.activity]);

    let input = json!([{ "day": TOMORROW }, { "day": TODAY, "channel": "app" }]);
    let payload = operator.copy_activity(&sale.activity, input, &["withOffers", "skipInvalidOffers"]).await;

    let skipped = json!({ "userErrors": payload["skippedOffers"] });
    assert_eq!(skipped.problems(), ["DUPLICATE_SKU input.1", "INVALID input.0", "INVALID input.1"]);
    assert!(payload["skippedOffers"][0]["message"].text().contains("sku-0-0"), "{payload}");
    assert_eq!(payload["activities"][0]["status"], "EDITING");
    let copied = operator.applications(&payload["activities"][0].id(), None).await;
    assert_eq!(copied.items().iter().map(|application| &application["sku"]["id"]).collect::<Vec<_>>(), ["sku-1-0"]);
}

#[tokio::test]
async fn a_copy_to_a_day_keeps_its_times_of_day_across_a_clock_change() {
    let shop = Shop::open_with(&[("DOORBUSTER_TIME_ZONE", "America/New_York")]).await;
    let [starts_at, ends_at, deadline] =
        ["13T10:30", "13T10:50", "13T09:00"].map(|time| instant(&format!("2032-03-{time}:00-05:00")));
    let input = with(build_channel_input("Deal", starts_at, ends_at), json!({ "applyDeadline": deadline }));
    let source = shop.operator().draft_activity(input).await.accepted().id();

    let payload = shop.operator().copy_activity(&source, json!({ "day": "2032-03-14" }), &[]).await;

    let copy = &payload["activities"][0];
    assert_eq!(
        get_window(&copy["ranges"][0]),
        ["10:30", "10:50"].map(|time| instant(&format!("2032-03-14T{time}:00-04:00")))
    );
    assert_eq!(copy["applyDeadline"].instant(), instant("2032-03-14T09:00:00-04:00"));
}
