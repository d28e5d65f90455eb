//! A flash sale never charges more than the ordinary price.

use chrono::TimeDelta;

use crate::support::*;

/// Approves `lamp` at 80.00, against a catalog price of 100.00. Returns the ids of the activity and the good.
async fn approve_at_80(shop: &Shop, day: &str) -> (String, String) {
    shop.fill_catalogue().await;
    let activity = shop.operator().announce_activity(activity_input(day)).await.accepted().id();
    let application = with(application_input("lamp"), json!({ "price": "80.00", "quantity": 50 }));
    let good = shop.put_on_sale(&activity, json!([application])).await.remove(0);
    (activity, good)
}

/// Returns the good's `price` and `originalPrice`, checked to be the same on the board.
async fn get_displayed_prices(shop: &Shop, activity: &str, good: &str) -> [String; 2] {
    let good = shop.visitor().read("promotionGood", good, "price originalPrice").await;
    let selection = "ranges { promotionGoods { nodes { price originalPrice } } }";
    assert_eq!(
        shop.visitor().read("activity", activity, selection).await["ranges"][0]["promotionGoods"]["nodes"][0],
        good
    );
    ["price", "originalPrice"].map(|field| good[field].text().to_owned())
}

/// Asserts that the board, the SKU, a quote and an order agree.
async fn assert_prices(shop: &Shop, activity: &str, good: &str, expected: [&str; 2]) {
    assert_eq!(get_displayed_prices(shop, activity, good).await, expected);
    assert_eq!(shop.visitor().price_of("lamp").await, expected[0]);
    assert_eq!(shop.visitor().read("sku", "lamp", "currentPrice").await["currentPrice"], expected[0]);
    let new_shopper = shop.shopper(&rand::random::<u64>().to_string());
    assert_eq!(new_shopper.buy(good, 1).await.accepted()["unitPrice"], expected[0]);
}

async fn list_price_findings(shop: &Shop, activity: &str) -> Vec<String> {
    let findings = shop.operator().read("activity", activity, "preflight { code }").await;
    let codes = findings["preflight"].items().iter().map(|finding| finding["code"].text().to_owned());
    codes.filter(|code| code.ends_with("PRICE_LOWER")).collect()
}

#[tokio::test]
async fn a_lower_catalog_price_caps_the_flash_price_and_the_original_price() {
    let shop = Shop::open().await;
    let (activity, good) = approve_at_80(&shop, TODAY).await;
    shop.await_events("promotion_good.started", 1).await;
    assert_prices(&shop, &activity, &good, ["80.00", "100.00"]).await;

    for (catalog_price, expected, findings) in [
        ("60", ["60.00", "60.00"], &["CATALOG_PRICE_LOWER"][..]),
        ("90", ["80.00", "90.00"], &[]),
        ("120", ["80.00", "100.00"], &[]),
    ] {
        shop.update_sku("lamp", json!({ "price": catalog_price })).await;
        assert_prices(&shop, &activity, &good, expected).await;
        assert_eq!(list_price_findings(&shop, &activity).await, findings);
    }

    let events = shop.events_of("sku.price_changed").await;
    let changes = events.iter().filter(|event| event["skuId"] == "lamp");
    let changes: Vec<_> = changes.map(|event| (event["price"].text(), event["promotionGoodId"] == good)).collect();
    assert_eq!(changes, [("100.00", false), ("80.00", true), ("60.00", false), ("80.00", true)]);
}

#[tokio::test]
async fn a_scheduled_price_caps_the_flash_price_for_exactly_its_window() {
    let mut shop = Shop::open().await;
    let (activity, good) = approve_at_80(&shop, TODAY).await;
    let starts_at = shop.now() + TimeDelta::seconds(2);
    let rules = json!([rule("60", 1, starts_at, at(TODAY, "12:00:00"))]);
    shop.service().set_price_rules("lamp", rules).await.accepted();
    assert_eq!(list_price_findings(&shop, &activity).await, ["SCHEDULED_PRICE_LOWER"]);

    shop.sleep_until(starts_at - TimeDelta::milliseconds(100)).await;
    shop.visitor().read("promotionGood", &good, "price originalPrice").await;
    shop.sleep_until(starts_at).await;
    assert_prices(&shop, &activity, &good, ["60.00", "60.00"]).await;

    shop.travel_to(at(TODAY, "12:00:00")).await;
    assert_prices(&shop, &activity, &good, ["80.00", "100.00"]).await;
}

#[tokio::test]
async fn an_upcoming_good_is_capped_only_by_a_public_price_that_lasts_until_its_start() {
    let shop = Shop::open().await;
    let (activity, good) = approve_at_80(&shop, TOMORROW).await;
    let (today, midnight, noon) = (at(TODAY, "00:00:00"), at(TOMORROW, "00:00:00"), at(TOMORROW, "12:00:00"));

    for (starts_at, ends_at, expected) in
        [(today, midnight, ["80.00", "100.00"]), (midnight, noon, ["80.00", "100.00"]), (today, noon, ["60.00"; 2])]
    {
        shop.service().set_price_rules("lamp", json!([rule("60", 1, starts_at, ends_at)])).await.accepted();
        assert_eq!(get_displayed_prices(&shop, &activity, &good).await, expected);
    }
}

#[tokio::test]
async fn a_hold_above_the_ordinary_price_is_not_quoted() {
    let shop = Shop::open().await;
    let (_, good) = approve_at_80(&shop, TODAY).await;
    shop.shopper("ann").buy(&good, 1).await.accepted();

    shop.update_sku("lamp", json!({ "price": "60" })).await;

    assert_eq!(shop.shopper("ann").quote(json!([line("lamp", 1)])).await["total"], "60.00");
}
