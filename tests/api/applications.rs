//! Sellers apply and operators audit.

use crate::support::*;

fn application_with(sku: &str, changes: Value) -> Value {
    with(application_input(sku), changes)
}

/// Pending applications of `acme`.
async fn pending(shop: &Shop, activity: &str, skus: &[&str]) -> Vec<String> {
    let input = skus.iter().copied().map(application_input).collect();
    shop.seller("acme").apply(activity, input).await.accepted().ids()
}

async fn ids_with_status(shop: &Shop, activity: &str, status: &str) -> Vec<String> {
    sorted(shop.operator().applications(activity, Some(status)).await.ids())
}

#[tokio::test]
async fn an_approved_application_becomes_a_promotion_good() {
    let shop = Shop::open().await;
    let activity = shop.invite_applications().await;
    let input = json!([application_with("toaster", json!({ "hour": 14, "limitPerShopper": 2 }))]);

    let entered = shop.seller("acme").apply(&activity, input).await.accepted();
    assert_eq!(entered[0]["status"], "PENDING");
    assert_eq!(entered[0]["seller"]["id"], "acme");
    assert_eq!(entered[0]["promotionGood"], Value::Null);

    let approved = shop.operator().approve(&entered.ids()).await.accepted();
    assert_eq!(approved[0]["status"], "APPROVED");
    let good = shop.visitor().good(&approved[0]["promotionGood"].id()).await;
    assert_eq!(good["name"], "The toaster");
    assert_eq!((good["price"].text(), good["originalPrice"].text()), (SALE_PRICE, LIST_PRICE));
    assert_eq!(good["limitPerShopper"], 2);
    assert_eq!(good["range"]["startsAt"].instant(), at(TOMORROW, "14:00:00"));
    assert_eq!(shop.visitor().stock(&good.id()).await, [5, 0, 0]);
}

#[tokio::test]
async fn sellers_apply_until_the_deadline_and_operators_until_the_range_ends() {
    let mut shop = Shop::open().await;
    shop.fill_catalogue().await;
    let (acme, operator) = (shop.seller("acme"), shop.operator());
    let input = with(open_activity_input(), json!({ "ranges": [{ "hour": 10, "endHour": 12 }] }));
    let activity = operator.announce_activity(input).await.accepted().id();
    let enter = async |who: &Client, sku| who.apply(&activity, json!([application_input(sku)])).await.outcome();

    shop.travel_to(at(TODAY, "19:58:00")).await;
    assert_eq!(enter(&acme, "kettle-red").await, "OK");
    shop.travel_to(at(TODAY, DEADLINE)).await;
    assert_eq!(enter(&acme, "toaster").await, "APPLICATIONS_CLOSED");
    shop.travel_to(at(TOMORROW, "11:58:00")).await;
    assert_eq!(enter(&operator, "toaster").await, "OK");
    shop.travel_to(at(TOMORROW, "12:00:00")).await;
    assert_eq!(enter(&operator, "lamp").await, "APPLICATIONS_CLOSED");
}

#[tokio::test]
async fn without_a_deadline_only_operators_enter_goods() {
    let shop = Shop::open().await;
    shop.fill_catalogue().await;
    let activity = shop.operator().announce_activity(activity_input(TOMORROW)).await.accepted().id();

    let by_seller = shop.seller("acme").apply(&activity, json!([application_input("toaster")])).await;
    let any_sku = json!([application_input("toaster"), application_input("voucher")]);
    let by_operator = shop.operator().apply(&activity, any_sku).await.accepted();

    assert_eq!(by_seller.outcome(), "APPLICATIONS_CLOSED");
    assert_eq!(by_operator[0]["seller"]["id"], "acme");
    assert_eq!(by_operator[1]["seller"], Value::Null);
}

#[tokio::test]
async fn a_seller_applies_only_with_their_own_skus() {
    let shop = Shop::open().await;
    let activity = shop.invite_applications().await;

    let input = ["toaster", "lamp", "voucher", "unknown"].map(application_input);
    let response = shop.seller("acme").apply(&activity, json!(input)).await;

    assert_eq!(response.problems(), [1, 2, 3].map(|index| format!("NOT_FOUND input.{index}.skuId")));
}

#[tokio::test]
async fn every_bad_item_is_named_and_nothing_is_entered() {
    let shop = Shop::open().await;
    let activity = shop.invite_applications().await;
    let changes = [
        json!({}),
        json!({ "price": "-0.01" }),
        json!({ "price": "100.01" }),
        json!({ "price": "9.999" }),
        json!({ "quantity": 0 }),
        json!({ "quantity": SKU_STOCK + 1 }),
        json!({ "limitPerShopper": 0 }),
        json!({ "hour": 11 }),
    ];
    let skus: Vec<String> = (0..changes.len()).map(|n| format!("sku-{n}")).collect();
    shop.service().upsert_products(skus.iter().map(|sku| product_input(sku, &[sku])).collect()).await.accepted();

    let input = skus.iter().zip(changes).map(|(sku, changes)| application_with(sku, changes));
    let response = shop.operator().apply(&activity, input.collect()).await;

    let fields = ["1.price", "2.price", "3.price", "4.quantity", "5.quantity", "6.limitPerShopper", "7.hour"];
    assert_eq!(response.problems(), fields.map(|field| format!("INVALID input.{field}")));
    assert_eq!(shop.operator().applications(&activity, None).await["nodes"], json!([]));
}

#[tokio::test]
async fn price_and_quantity_may_reach_their_bounds() {
    let shop = Shop::open().await;
    let activity = shop.invite_applications().await;
    let input = json!([
        application_with("kettle-red", json!({ "price": "0", "quantity": 1 })),
        application_with("toaster", json!({ "price": LIST_PRICE, "quantity": SKU_STOCK })),
    ]);

    assert_eq!(shop.put_on_sale(&activity, input).await.len(), 2);
}

#[tokio::test]
async fn a_call_enters_or_audits_a_thousand_and_no_more() {
    let shop = Shop::open().await;
    let activity = shop.invite_applications().await;
    let operator = shop.operator();
    let skus: Vec<String> = (0..1001).map(|n| format!("sku-{n}")).collect();
    for (index, skus) in skus.chunks(100).enumerate() {
        operator.upsert_products(json!([product_input(&format!("product-{index}"), skus)])).await.accepted();
    }
    let over_both_ranges = skus.iter().zip([10, 14].iter().cycle());
    let input: Vec<Value> =
        over_both_ranges.map(|(sku, hour)| application_with(sku, json!({ "hour": hour }))).collect();

    assert_eq!(operator.apply(&activity, json!(input)).await.problems(), ["INVALID input"]);
    let mut ids = operator.apply(&activity, json!(input[..1000])).await.accepted().ids();
    ids.extend(operator.apply(&activity, json!(input[1000..])).await.accepted().ids());

    assert_eq!(operator.approve(&ids).await.problems(), ["INVALID ids"]);
    assert_eq!(operator.approve(&ids[..1000]).await.accepted().items().len(), 1000);
}

#[tokio::test]
async fn a_sku_stands_once_in_an_activity() {
    let shop = Shop::open().await;
    let activity = shop.invite_applications().await;
    let acme = shop.seller("acme");
    let later = application_with("toaster", json!({ "hour": 14 }));

    let twice = acme.apply(&activity, json!([application_input("toaster"), later])).await;
    assert_eq!(twice.problems(), ["DUPLICATE_SKU input.1.skuId"]);

    let ids = pending(&shop, &activity, &["toaster"]).await;
    assert_eq!(acme.apply(&activity, json!([later])).await.outcome(), "DUPLICATE_SKU");
    shop.operator().approve(&ids).await.accepted();
    assert_eq!(acme.apply(&activity, json!([later])).await.outcome(), "DUPLICATE_SKU");

    let another_day = with(open_activity_input(), activity_input("2031-11-20"));
    let another = shop.operator().announce_activity(another_day).await.accepted().id();
    acme.apply(&another, json!([later])).await.accepted();
}

#[tokio::test]
async fn a_rejected_sku_cannot_be_entered_again_and_a_withdrawn_one_can() {
    let shop = Shop::open().await;
    let activity = shop.invite_applications().await;
    let acme = shop.seller("acme");
    let ids = pending(&shop, &activity, &["toaster", "kettle-red"]).await;

    let rejected = shop.operator().reject(&ids[..1], "Too dear").await.accepted();
    let withdrawn = acme.withdraw(&ids[1..]).await.accepted();

    assert_eq!((rejected[0]["status"].text(), rejected[0]["rejectReason"].text()), ("REJECTED", "Too dear"));
    assert_eq!(withdrawn[0]["status"], "WITHDRAWN");
    for who in [&acme, &shop.operator()] {
        assert_eq!(who.apply(&activity, json!([application_input("toaster")])).await.outcome(), "ALREADY_REJECTED");
    }
    acme.apply(&activity, json!([application_input("kettle-red")])).await.accepted();
}

#[tokio::test]
async fn only_pending_applications_are_withdrawn_or_audited_all_or_nothing() {
    let shop = Shop::open().await;
    let activity = shop.invite_applications().await;
    let operator = shop.operator();
    let skus = ["toaster", "kettle-red", "kettle-blue", "lamp"].map(application_input);
    let ids = operator.apply(&activity, json!(skus)).await.accepted().ids();
    operator.approve(&ids[1..2]).await.accepted();
    operator.reject(&ids[2..3], "No").await.accepted();
    operator.withdraw(&ids[3..]).await.accepted();

    let expected = [1, 2, 3].map(|index| format!("WRONG_STATUS ids.{index}"));
    assert_eq!(operator.withdraw(&ids).await.problems(), expected);
    assert_eq!(operator.approve(&ids).await.problems(), expected);
    assert_eq!(operator.reject(&ids, "No").await.problems(), expected);
    assert_eq!(operator.approve(&[ids[0].clone(), "unknown".into()]).await.problems(), ["NOT_FOUND ids.1"]);

    assert_eq!(ids_with_status(&shop, &activity, "PENDING").await, ids[..1]);
}

#[tokio::test]
async fn all_skus_of_a_product_share_one_limit() {
    let shop = Shop::open().await;
    let activity = shop.invite_applications().await;
    let acme = shop.seller("acme");
    let limited = |sku, limit: i64| application_with(sku, json!({ "limitPerShopper": limit }));

    let together = acme.apply(&activity, json!([limited("kettle-red", 2), limited("kettle-blue", 3)])).await;
    assert_eq!(together.problems(), ["INVALID input.1.limitPerShopper"]);

    let red = acme.apply(&activity, json!([limited("kettle-red", 2)])).await.accepted().ids();
    let afterwards = acme.apply(&activity, json!([limited("kettle-blue", 3)])).await;
    assert_eq!(afterwards.problems(), ["INVALID input.0.limitPerShopper"]);

    acme.withdraw(&red).await.accepted();
    acme.apply(&activity, json!([limited("kettle-blue", 3), limited("toaster", 1)])).await.accepted();
}

#[tokio::test]
async fn applications_sent_at_once_keep_a_sku_single_and_a_limit_shared() {
    let shop = Shop::open().await;
    let activity = shop.invite_applications().await;
    let acme = shop.seller("acme");
    let enter = async |sku, limit: i64| {
        acme.apply(&activity, json!([application_with(sku, json!({ "limitPerShopper": limit }))])).await
    };

    for _ in 0..5 {
        let responses =
            tokio::join!(enter("toaster", 1), enter("toaster", 1), enter("kettle-red", 1), enter("kettle-blue", 2));

        assert_eq!(count_outcomes([&responses.0, &responses.1]), counts([("OK", 1), ("DUPLICATE_SKU", 1)]));
        assert_eq!(count_outcomes([&responses.2, &responses.3]), counts([("OK", 1), ("INVALID", 1)]));
        acme.withdraw(&ids_with_status(&shop, &activity, "PENDING").await).await.accepted();
    }
}

#[tokio::test]
async fn original_price_name_and_specs_are_kept_as_they_were() {
    let shop = Shop::open().await;
    let activity = shop.invite_applications().await;
    let specs = |colour| json!([{ "name": "colour", "value": colour }]);
    let describe = async |name: &str, price: &str, colour: &'static str| {
        let sku = with(sku_input("toaster"), json!({ "price": price, "specs": specs(colour) }));
        shop.service().upsert_products(json!([{ "id": "toaster", "name": name, "skus": [sku] }])).await.accepted();
    };
    describe("Toaster", "100.00", "red").await;
    let ids = pending(&shop, &activity, &["toaster"]).await;

    describe("Grill", "500.00", "gold").await;
    let approved = shop.operator().approve(&ids).await.accepted();

    assert_eq!(approved[0]["originalPrice"], "100.00");
    let good = shop
        .visitor()
        .read("promotionGood", &approved[0]["promotionGood"].id(), "name originalPrice specs { name value }")
        .await;
    assert_eq!(good, json!({ "name": "Toaster", "originalPrice": "100.00", "specs": specs("red") }));
}

#[tokio::test]
async fn approving_checks_price_and_stock_again() {
    let shop = Shop::open().await;
    let activity = shop.invite_applications().await;
    let ids = pending(&shop, &activity, &["toaster", "kettle-red", "kettle-blue"]).await;
    let skus = [
        with(sku_input("kettle-red"), json!({ "price": "9.89" })),
        with(sku_input("kettle-blue"), json!({ "stock": 4 })),
    ];
    shop.service().upsert_products(json!([{ "id": "kettle", "name": "Kettle", "skus": skus }])).await.accepted();

    let response = shop.operator().approve(&ids).await;

    assert_eq!(response.problems(), ["INVALID ids.1", "INVALID ids.2"]);
    assert_eq!(ids_with_status(&shop, &activity, "PENDING").await, sorted(ids));
    assert_eq!(shop.visitor().board(Some(TOMORROW)).await["ranges"][0]["promotionGoods"]["nodes"], json!([]));
}

#[tokio::test]
async fn rejecting_needs_a_reason_of_up_to_500_characters() {
    let shop = Shop::open().await;
    let activity = shop.invite_applications().await;
    let ids = pending(&shop, &activity, &["toaster"]).await;

    for reason in ["", "a\u{0}b", &"茶".repeat(501)] {
        assert_eq!(shop.operator().reject(&ids, reason).await.problems(), ["INVALID reason"]);
    }

    shop.operator().reject(&ids, &"茶".repeat(500)).await.accepted();
    assert_eq!(shop.seller("acme").applications(&activity, None).await["nodes"][0]["rejectReason"], "茶".repeat(500));
}

#[tokio::test]
async fn one_audit_may_span_activities() {
    let shop = Shop::open().await;
    let first = shop.invite_applications().await;
    let later = with(open_activity_input(), activity_input("2031-11-20"));
    let second = shop.operator().announce_activity(later).await.accepted().id();
    let ids = [pending(&shop, &first, &["toaster"]).await, pending(&shop, &second, &["toaster"]).await].concat();

    shop.operator().approve(&ids).await.accepted();

    assert_eq!(ids_with_status(&shop, &first, "APPROVED").await, ids[..1]);
    assert_eq!(ids_with_status(&shop, &second, "APPROVED").await, ids[1..]);
}

#[tokio::test]
async fn two_operators_auditing_at_once_cannot_both_win() {
    let shop = Shop::open().await;
    let activity = shop.invite_applications().await;
    let operator = shop.operator();

    for round in 0..8 {
        let skus = [format!("a{round}"), format!("b{round}")];
        operator.upsert_products(json!([product_input(&format!("p{round}"), &skus)])).await.accepted();
        let input = skus.iter().map(|sku| application_input(sku)).collect();
        let ids = operator.apply(&activity, input).await.accepted().ids();
        let reversed = [ids[1].clone(), ids[0].clone()];

        let (approval, rival, rejection) =
            tokio::join!(operator.approve(&ids), operator.approve(&reversed), operator.reject(&reversed, "No"));

        let refusals = sorted([approval, rival, rejection].map(|response| response.problems()));
        let too_late = vec!["WRONG_STATUS ids.0", "WRONG_STATUS ids.1"];
        assert_eq!(refusals, [vec![], too_late.clone(), too_late]);
    }
    let goods = &operator.board(Some(TOMORROW)).await["ranges"][0]["promotionGoods"];
    assert_eq!(goods.items().len(), ids_with_status(&shop, &activity, "APPROVED").await.len());
}

#[tokio::test]
async fn an_activity_shows_the_sellers_who_have_an_approved_application() {
    let shop = Shop::open().await;
    let activity = shop.invite_applications().await;
    shop.seller("zenith").apply(&activity, json!([application_input("lamp")])).await.accepted();
    shop.put_on_sale(&activity, json!(["toaster", "kettle-red", "voucher"].map(application_input))).await;

    let response = shop.visitor().read("activity", &activity, "sellers { nodes { id name } }").await;

    assert_eq!(response["sellers"]["nodes"], json!([{ "id": "acme", "name": "acme Ltd" }]));
}

#[tokio::test]
async fn applications_and_goods_are_found_by_sku_range_and_seller() {
    let shop = Shop::open().await;
    let (activity, operator) = (shop.invite_applications().await, shop.operator());
    operator.withdraw(&pending(&shop, &activity, &["toaster"]).await).await.accepted();
    let late = |sku| application_with(sku, json!({ "hour": 14 }));
    let offers = json!([late("toaster"), application_input("kettle-red"), late("lamp"), late("kettle-blue")]);
    shop.put_on_sale(&activity, offers).await;
    operator.apply(&activity, json!([late("voucher")])).await.accepted();
    let skus = |page: &Value| page["nodes"].items().iter().map(|node| node["sku"].id()).collect::<Vec<_>>();

    let goods = r#"query($id: ID!) { activity(id: $id) {
        ranges { id promotionGoods(sellerId: "acme") { nodes { sku { id } } } }
    } }"#;
    let ranges = operator.execute_query(goods, json!({ "id": activity })).await["ranges"].clone();
    assert_eq!(skus(&ranges[0]["promotionGoods"]), ["kettle-red"]);
    assert_eq!(skus(&ranges[1]["promotionGoods"]), ["toaster", "kettle-blue"]);

    let (at_10, at_14) = (ranges[0].id(), ranges[1].id());
    for (filter, expected) in [
        (r#"skuId: "toaster""#.into(), &["toaster", "toaster"][..]),
        (r#"skuId: "toaster", status: WITHDRAWN"#.into(), &["toaster"]),
        (r#"skuId: "kettle-red""#.into(), &["kettle-red"]),
        (r#"skuId: "lamp", sellerId: "acme""#.into(), &[]),
        (format!("rangeId: {at_10}"), &["toaster", "kettle-red"]),
        (format!("rangeId: {at_14}"), &["toaster", "lamp", "kettle-blue", "voucher"]),
        (format!(r#"rangeId: {at_14}, sellerId: "acme", status: APPROVED"#), &["toaster", "kettle-blue"]),
    ] {
        let query = format!("{{ applications(activityId: {activity}, {filter}) {{ nodes {{ sku {{ id }} }} }} }}");
        assert_eq!(skus(&operator.execute_query(&query, json!({})).await), expected, "{filter}");
    }
}
