//! Preflight, sales reports and `doorbuster check`.

use crate::support::*;

const FIGURES: &str = "goods soldOutGoods quantity unitsReserved unitsSold revenue orders paidOrders conversion";

#[tokio::test]
async fn preflight_lists_what_would_go_wrong_and_nothing_else() {
    let shop = Shop::open().await;
    let activity = shop.invite_applications().await;
    let priced = |sku, price| with(application_input(sku), json!({ "price": price }));
    let offers = json!([
        priced("kettle-red", "10.00"),
        priced("kettle-blue", "9.99"),
        priced("toaster", "50"),
        priced("lamp", "50")
    ]);
    shop.put_on_sale(&activity, offers).await;
    shop.operator().apply(&activity, json!([application_input("voucher")])).await.accepted();
    let service = shop.service();
    service
        .set_price_rules("toaster", json!([rule("50", 1, at(TODAY, "12:00:00"), at(TODAY, "13:00:00"))]))
        .await
        .accepted();
    service
        .set_price_rules("lamp", json!([rule("45", 1, at(TOMORROW, "12:00:00"), at(TOMORROW, "13:00:00"))]))
        .await
        .accepted();
    let short =
        with(product_input("lamp", &["lamp"]), json!({ "skus": [with(sku_input("lamp"), json!({ "stock": 4 }))] }));
    service.upsert_products(json!([short])).await.accepted();
    let selection = "preflight { code message promotionGood { sku { id } } }";

    let findings = shop.operator().read("activity", &activity, selection).await;

    let found = findings["preflight"].items().iter();
    let found: Vec<_> =
        found.map(|finding| (finding["code"].text(), finding["promotionGood"]["sku"]["id"].as_str())).collect();
    let expected = [
        ("EMPTY_RANGE", None),
        ("PENDING_APPLICATIONS", None),
        ("DEEP_CUT", Some("kettle-blue")),
        ("STOCK_SHORT", Some("lamp")),
        ("SCHEDULED_PRICE_LOWER", Some("lamp")),
        ("NO_PRICE_CUT", Some("toaster")),
    ];
    assert_eq!(found, expected);
    let (query, variables) = operation("query", "activity", &[("id", "ID!", json!(activity))], selection);
    assert_eq!(shop.seller("acme").send(&query, variables).await.code(), "FORBIDDEN");
}

async fn list_findings(shop: &Shop, activity: &str) -> Vec<String> {
    let findings = shop.operator().read("activity", activity, "preflight { code promotionGood { sku { id } } }").await;
    let format_finding = |finding: &Value| {
        format!("{} {}", finding["code"].text(), finding["promotionGood"]["sku"]["id"].as_str().unwrap_or("-"))
    };
    findings["preflight"].items().iter().map(format_finding).collect()
}

#[tokio::test]
async fn preflight_finds_earlier_flash_prices_catalog_changes_and_prices_without_a_discount() {
    let shop = Shop::open().await;
    let activity = shop.invite_applications().await;
    let build_application = |sku, price| with(application_input(sku), json!({ "price": price }));
    let today = shop.operator().announce_activity(activity_input(TODAY)).await.accepted().id();
    shop.put_on_sale(&today, json!([build_application("kettle-red", "50"), build_application("kettle-blue", "51")]))
        .await;
    let applications = ["kettle-red", "kettle-blue", "toaster", "lamp"].map(|sku| build_application(sku, "50"));
    shop.put_on_sale(&activity, json!(applications)).await;
    shop.put_on_sale(&activity, json!([build_application("voucher", LIST_PRICE)])).await;
    shop.update_sku("toaster", json!({ "price": "40" })).await;
    shop.update_sku("lamp", json!({ "discontinued": true })).await;

    let expected = [
        "EMPTY_RANGE -",
        "DISCONTINUED lamp",
        "CATALOG_PRICE_LOWER toaster",
        "CATALOG_PRICE_LOWER voucher",
        "NO_PRICE_CUT kettle-red",
        "NO_PRICE_CUT toaster",
        "NO_PRICE_CUT voucher",
    ];
    assert_eq!(list_findings(&shop, &activity).await, expected);
}

#[tokio::test]
async fn a_long_preflight_keeps_the_most_severe_findings() {
    let shop = Shop::open().await;
    let activity = shop.invite_applications().await;
    let skus: Vec<String> = (0..600).map(|index| format!("bulk-{index}")).collect();
    shop.service().upsert_products(json!([product_input("bulk", &skus)])).await.accepted();
    let without_discount = skus.iter().map(|sku| with(application_input(sku), json!({ "price": LIST_PRICE })));
    shop.put_on_sale(&activity, without_discount.collect()).await;
    shop.put_on_sale(&activity, json!([application_input("lamp")])).await;

    let findings = shop.operator().read("activity", &activity, "preflight { code message }").await;

    let findings = findings["preflight"].items();
    assert_eq!((findings.len(), findings[1]["code"].text()), (1_001, "DEEP_CUT"));
    assert_eq!(findings[1_000], json!({ "code": "MORE", "message": "202 more findings are not listed." }));
}

#[tokio::test]
async fn a_report_by_seller_starts_with_the_platforms_own_goods_and_pages_past_them() {
    let shop = Shop::open().await;
    let activity = shop.invite_applications().await;
    let skus = ["lamp", "kettle-red", "voucher", "toaster"];
    shop.put_on_sale(&activity, json!(skus.map(application_input))).await;
    let query = format!(
        "query($id: ID!, $after: String) {{
            reports(activityId: $id, by: SELLER, first: 1, after: $after) {{ nodes {{ seller {{ id }} goods }} {PAGE_INFO} }}
        }}"
    );

    let lines = shop.operator().all_pages(&query, json!({ "id": activity }), "").await;

    let lines: Vec<_> = lines.iter().map(|line| (line["seller"]["id"].as_str(), line["goods"].number())).collect();
    assert_eq!(lines, [(None, 1), (Some("acme"), 2), (Some("zenith"), 1)]);
}

/// Of `seller-0`'s 4 units 2 are paid for, 1 is refunded without restock and 1 is held, after one
/// cancelled order. `seller-1` has one order that was refunded with restock.
async fn shop_after_some_sales() -> (Shop, Sale) {
    let shop = Shop::open().await;
    let sale = Sale::of(4).limit(2).products(2).set_up(&shop).await;
    let service = shop.service();
    let order = async |name, good: usize, units| shop.shopper(name).buy(&sale.goods[good], units).await.accepted().id();
    service.cancel(&order("ann", 0, 1).await).await.accepted();
    service.confirm(&order("bob", 0, 2).await).await.accepted();
    for (name, good, restock) in [("cat", 0, false), ("dan", 1, true)] {
        let paid = service.confirm(&order(name, good, 1).await).await.accepted().id();
        service.refund(&paid, restock).await.accepted();
    }
    order("eve", 0, 1).await;
    (shop, sale)
}

#[tokio::test]
async fn reports_give_units_revenue_conversion_and_the_time_to_sell_out() {
    let (shop, sale) = shop_after_some_sales().await;
    let activity = ("activityId", "ID!", json!(sale.activity));
    let lines = async |caller: Client, by: &str| {
        let query = format!(
            "query($activityId: ID!, $after: String) {{ reports(activityId: $activityId, by: {by}, first: 1, after: $after) {{
                nodes {{ range {{ id }} seller {{ id }} promotionGood {{ id }} revenue secondsToSellOut }} {PAGE_INFO} }} }}"
        );
        json!(caller.all_pages(&query, json!({ "activityId": sale.activity }), "").await)
    };

    let whole = shop.operator().query("report", std::slice::from_ref(&activity), FIGURES).await;

    let expected = json!({
        "goods": 2, "soldOutGoods": 1, "quantity": 8, "unitsReserved": 1, "unitsSold": 2,
        "revenue": "19.80", "orders": 5, "paidOrders": 3, "conversion": 0.6,
    });
    assert_eq!(whole, expected);
    let by_good = lines(shop.operator(), "GOOD").await;
    assert_eq!(
        [&by_good[0]["promotionGood"]["id"], &by_good[1]["promotionGood"]["id"]],
        [&sale.goods[0], &sale.goods[1]].map(String::as_str)
    );
    assert!(
        (0.0..60.0).contains(&by_good[0]["secondsToSellOut"].as_f64().unwrap())
            && by_good[1]["secondsToSellOut"].is_null()
    );
    let by_seller = lines(shop.operator(), "SELLER").await;
    assert_eq!(
        [&by_seller[0]["revenue"], &by_seller[1]["revenue"], &by_seller[1]["seller"]["id"]],
        ["19.80", "0.00", "seller-1"]
    );
    assert_eq!(lines(shop.operator(), "RANGE").await[0]["range"]["id"], sale.range);

    let seller = shop.seller("seller-1");
    assert_eq!(lines(seller.clone(), "SELLER").await, json!([by_seller[1]]));
    let prying = [activity, ("sellerId", "ID", json!("seller-0"))];
    assert_eq!(seller.query("report", &prying, "revenue orders").await, json!({ "revenue": "0.00", "orders": 1 }));
}

#[tokio::test]
async fn check_passes_a_sound_database_and_names_each_kind_of_damage() {
    let (shop, _) = shop_after_some_sales().await;
    shop.assert_counters_agree();
    shop.node().kill();
    let damages = [
        ("UPDATE goods SET remaining = remaining + 1, quantity = quantity + 1", "quantity is 5, but should be 4"),
        ("UPDATE orders SET status = 'cancelled' WHERE shopper_id = 'bob'", "sold is 3, but should be 1"),
        ("DELETE FROM orders WHERE shopper_id = 'ann'", "4 orders were numbered, but 3 are stored"),
        ("UPDATE lots SET next_expiry = NULL", "would never expire"),
        ("UPDATE orders SET quantity = 3 WHERE shopper_id = 'eve'", "over the limit of 2"),
    ];

    for (damage, complaint) in damages {
        assert!(!shop.check().1.contains(complaint));
        sqlx::query(damage).execute(&mut shop.sql().await).await.unwrap();
        let (agree, printed) = shop.check();
        assert!(!agree && printed.contains(complaint), "after {damage}: {printed}");
    }
}
