//! `lowestPrice30Days` counts only prices that a shopper could have paid.

use crate::support::*;

const SKUS: [&str; 5] = ["kettle-red", "kettle-blue", "toaster", "lamp", "voucher"];

/// Approves each of [`SKUS`] for 14:00 on `day`, and returns the goods.
async fn approve_all(shop: &Shop, day: &str, price: &str) -> Vec<String> {
    let activity = shop.operator().announce_activity(activity_input(day)).await.accepted().id();
    let applications = SKUS.map(|sku| with(application_input(sku), json!({ "hour": 14, "price": price })));
    shop.put_on_sale(&activity, json!(applications)).await
}

async fn get_lowest_prices(shop: &Shop, goods: &[String]) -> Vec<String> {
    let mut prices = Vec::new();
    for good in goods {
        let good = shop.visitor().read("promotionGood", good, "lowestPrice30Days").await;
        prices.push(good["lowestPrice30Days"].text().to_owned());
    }
    prices
}

#[tokio::test]
async fn a_flash_price_that_was_never_for_sale_does_not_count() {
    let mut shop = Shop::open().await;
    shop.fill_catalogue().await;
    let mistakes = approve_all(&shop, TODAY, "1.00").await;
    shop.operator().pause_good(&mistakes[0]).await.accepted();
    shop.update_sku("toaster", json!({ "stock": 0 })).await;
    shop.update_sku("lamp", json!({ "discontinued": true })).await;
    shop.operator().pause_good(&mistakes[4]).await.accepted();
    shop.travel_to(at(TODAY, "15:00:00")).await;
    shop.operator().resume_good(&mistakes[4]).await.accepted();

    shop.travel_to(at(TOMORROW, "09:00:00")).await;
    shop.update_sku("toaster", json!({})).await;
    shop.update_sku("lamp", json!({ "discontinued": false })).await;
    let goods = approve_all(&shop, TOMORROW, "50.00").await;

    assert_eq!(get_lowest_prices(&shop, &goods).await, [LIST_PRICE, "1.00", LIST_PRICE, LIST_PRICE, "1.00"]);
}

#[tokio::test]
async fn a_flash_price_counts_if_its_sale_was_stopped_only_after_the_start() {
    let mut shop = Shop::open().await;
    shop.fill_catalogue().await;
    shop.travel_to(at(TODAY, "15:00:00")).await;
    let earlier = approve_all(&shop, TODAY, "1.00").await;
    shop.operator().pause_good(&earlier[0]).await.accepted();
    shop.operator().adjust(&earlier[1], -5, "recount").await.accepted();
    shop.update_sku("toaster", json!({ "stock": 0 })).await;
    shop.update_sku("lamp", json!({ "discontinued": true })).await;
    run_concurrently(5, async |index| shop.shopper(&index.to_string()).buy(&earlier[4], 1).await.accepted()).await;

    shop.travel_to(at(TOMORROW, "09:00:00")).await;
    shop.update_sku("toaster", json!({})).await;
    shop.update_sku("lamp", json!({ "discontinued": false })).await;
    let goods = approve_all(&shop, TOMORROW, "50.00").await;

    assert_eq!(get_lowest_prices(&shop, &goods).await, ["1.00"; 5]);
}

#[tokio::test]
async fn a_catalog_price_counts_only_while_the_sku_is_on_the_shelf() {
    let shop = Shop::open().await;
    shop.fill_catalogue().await;
    let goods = approve_all(&shop, TOMORROW, "0.50").await;

    shop.update_sku("toaster", json!({ "price": "1.00", "listed": false })).await;
    shop.update_sku("lamp", json!({ "price": "1.00", "discontinued": true })).await;
    shop.update_sku("voucher", json!({ "price": "1.00" })).await;
    shop.update_sku("toaster", json!({ "listed": true })).await;
    shop.update_sku("lamp", json!({ "discontinued": false })).await;
    shop.update_sku("voucher", json!({ "listed": false })).await;

    assert_eq!(get_lowest_prices(&shop, &goods[2..]).await, [LIST_PRICE, LIST_PRICE, "1.00"]);
}

#[tokio::test]
async fn drafts_deleted_activities_and_unrevealed_goods_do_not_count() {
    let mut shop = Shop::open().await;
    shop.fill_catalogue().await;
    let operator = shop.operator();
    let approve = async |activity: &str, price: &str| {
        shop.put_on_sale(activity, json!([with(application_input("lamp"), json!({ "price": price }))])).await
    };
    approve(&operator.draft_activity(activity_input(TODAY)).await.accepted().id(), "1").await;
    let deleted = operator.announce_activity(activity_input(TOMORROW)).await.accepted().id();
    approve(&deleted, "2").await;
    operator.delete_activity(&deleted).await.accepted();
    approve(&operator.announce_activity(activity_input("2031-11-20")).await.accepted().id(), "3").await;
    let revealed_early = with(activity_input("2031-11-25"), json!({ "revealAt": shop.now() }));
    let goods = approve(&operator.announce_activity(revealed_early).await.accepted().id(), "50").await;

    assert_eq!(get_lowest_prices(&shop, &goods).await, [LIST_PRICE]);
    shop.travel_to(at("2031-11-19", "00:00:00")).await;
    assert_eq!(get_lowest_prices(&shop, &goods).await, ["3.00"]);
}
