//! What happens when a range starts and ends.

use chrono::TimeDelta;

use crate::support::*;

async fn write_sku(shop: &Shop, product: &str, sku: &str, changes: Value) {
    let product = json!({ "id": product, "name": product, "skus": [with(sku_input(sku), changes)] });
    shop.service().upsert_products(json!([product])).await.accepted();
}

async fn on_shelf(shop: &Shop, skus: [&str; 2]) -> [bool; 2] {
    let read = async |sku| shop.service().read("sku", sku, "onShelf").await["onShelf"] == true;
    [read(skus[0]).await, read(skus[1]).await]
}

/// The events about goods, and about SKUs' prices, after the first `skip`: `"promotion_good.started 11:00"`.
async fn story(shop: &Shop, skip: usize) -> Vec<String> {
    let time = |event: &Value| (event["occurredAt"].instant() + TimeDelta::hours(8)).format("%H:%M").to_string();
    shop.feed().await.iter().skip(skip).map(|event| format!("{} {}", event["type"].text(), time(event))).collect()
}

#[tokio::test]
async fn a_goods_quantity_follows_the_stock_before_and_during_its_range() {
    let mut shop = Shop::open().await;
    let sale = Sale::of(10).hours(11, 12).set_up(&shop).await;

    for (stock, quantity) in [(4, 4), (0, 0), (50, 10), (7, 7)] {
        write_sku(&shop, "product-0", "sku-0-0", json!({ "stock": stock })).await;
        assert_eq!(shop.visitor().stock(&sale.good).await, [quantity, 0, 0]);
    }
    shop.travel_to(at(TODAY, "11:00:00")).await;
    write_sku(&shop, "product-0", "sku-0-0", json!({ "stock": 1 })).await;

    assert_eq!(shop.visitor().stock(&sale.good).await, [1, 0, 0]);
    let adjusted = shop.await_events("promotion_good.adjusted", 5).await;
    assert_eq!(adjusted.iter().map(|data| data["by"].number()).collect::<Vec<_>>(), [-6, -4, 10, -3, -6]);
    shop.assert_counters_agree();
}

#[tokio::test]
async fn a_running_good_shelves_its_sku_and_can_hide_the_others() {
    let mut shop = Shop::open().await;
    shop.fill_catalogue().await;
    write_sku(&shop, "kettle", "kettle-red", json!({ "listed": false })).await;
    let changes = json!({ "hidesOtherSkus": true, "ranges": [{ "hour": 11, "endHour": 12 }] });
    let activity = shop.operator().announce_activity(with(activity_input(TODAY), changes)).await.accepted().id();
    shop.put_on_sale(&activity, json!([with(application_input("kettle-red"), json!({ "hour": 11 }))])).await;
    let kettles = ["kettle-red", "kettle-blue"];
    let cart = json!(kettles.map(|sku| line(sku, 1)));
    let skip = shop.feed().await.len();

    assert_eq!(on_shelf(&shop, kettles).await, [false, true]);
    assert_eq!(shop.visitor().sku("kettle-red").await, Value::Null);
    assert_eq!(shop.visitor().quoted(cart.clone()).await, ["NOT_FOUND", LIST_PRICE]);
    shop.travel_to(at(TODAY, "11:00:00")).await;
    assert_eq!(on_shelf(&shop, kettles).await, [true, false]);
    assert_eq!(shop.visitor().quoted(cart.clone()).await, [SALE_PRICE, "NOT_FOUND"]);
    shop.travel_to(at(TODAY, "12:00:00")).await;
    assert_eq!(on_shelf(&shop, kettles).await, [false, true]);

    let shelving = async || {
        let events =
            shop.feed().await.split_off(skip).into_iter().filter(|event| event["type"].text().ends_with("shelved"));
        events.map(|event| format!("{} {}", event["type"].text(), event["data"]["skuId"].text())).collect::<Vec<_>>()
    };
    let expected =
        ["sku.unshelved kettle-blue", "sku.shelved kettle-red", "sku.shelved kettle-blue", "sku.unshelved kettle-red"];
    wait_until(expected, shelving).await;
}

#[tokio::test]
async fn a_discontinued_sku_is_never_sold() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).set_up(&shop).await;
    let activity = shop.operator().announce_activity(activity_input(TOMORROW)).await.accepted().id();
    let held = shop.shopper("bob").buy(&sale.good, 1).await.accepted().id();

    write_sku(&shop, "product-0", "sku-0-0", json!({ "discontinued": true })).await;

    assert_eq!(shop.shopper("ann").buy(&sale.good, 1).await.outcome(), "ENDED");
    assert_eq!(shop.visitor().price_of("sku-0-0").await, "NOT_FOUND");
    assert_eq!(shop.service().confirm(&held).await.outcome(), "ORDER_EXPIRED");
    assert_eq!(shop.visitor().stock(&sale.good).await, [0, 0, 0]);
    assert_eq!(shop.operator().apply(&activity, json!([application_input("sku-0-0")])).await.outcome(), "INVALID");
    assert_eq!(shop.events_of("sku.unshelved").await, [json!({ "skuId": "sku-0-0" })]);
}

#[tokio::test]
async fn a_range_is_announced_once_when_it_starts_whatever_the_number_of_nodes() {
    let mut shop = Shop::open().await;
    Sale::of(5).products(30).hours(11, 12).set_up(&shop).await;
    shop.add_node().await;
    let start = at(TODAY, "11:00:00");

    shop.travel_to(start - TimeDelta::seconds(3)).await;

    let early = shop.events_of("promotion_good.started").await;
    assert!(early.is_empty() || shop.now() >= start, "announced before its time");
    shop.await_events("promotion_good.started", 30).await;
    assert!(shop.now() < start + TimeDelta::seconds(30), "only the sweep of each minute found it");
    sleep_ms(600).await;
    assert_eq!(shop.events_of("promotion_good.started").await.len(), 30);
}

#[tokio::test]
async fn a_good_approved_during_its_range_starts_at_once() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).set_up(&shop).await;
    shop.fill_catalogue().await;
    shop.await_events("promotion_good.started", 1).await;
    assert_eq!(shop.visitor().price_of("lamp").await, LIST_PRICE);
    let skip = shop.feed().await.len();

    shop.put_on_sale(&sale.activity, json!([application_input("lamp")])).await;

    assert_eq!(shop.visitor().price_of("lamp").await, SALE_PRICE);
    assert_eq!(
        story(&shop, skip).await,
        ["application.approved 10:30", "promotion_good.started 10:30", "sku.price_changed 10:30"]
    );
}

#[tokio::test]
async fn after_downtime_starts_and_ends_are_caught_up_in_order() {
    let mut shop = Shop::open().await;
    Sale::of(5).hours(11, 12).set_up(&shop).await;
    let rules = json!([rule("50", 1, at(TODAY, "11:30:00"), at(TODAY, "13:00:00"))]);
    shop.service().set_price_rules("sku-0-0", rules).await.accepted();
    let skip = shop.feed().await.len();

    shop.travel_to(at(TODAY, "15:00:00")).await;

    let expected = [
        "promotion_good.started 11:00",
        "sku.price_changed 11:00",
        "promotion_good.ended 12:00",
        "promotion_good.settled 12:00",
        "sku.price_changed 12:00",
        "sku.price_changed 13:00",
    ];
    wait_until(expected, async || story(&shop, skip).await).await;
    assert_eq!(shop.announced_prices("sku-0-0").await, [LIST_PRICE, SALE_PRICE, "50.00", LIST_PRICE]);
}

#[tokio::test]
async fn a_good_is_settled_once_when_its_last_hold_closes() {
    let mut shop = Shop::open().await;
    let sale = Sale::of(5).hold_seconds(7_200).set_up(&shop).await;
    let paid = shop.shopper("ann").buy(&sale.good, 1).await.accepted().id();
    shop.shopper("bob").buy(&sale.good, 1).await.accepted();

    shop.travel_to(at(TODAY, "12:00:00")).await;
    shop.await_events("promotion_good.ended", 1).await;
    shop.service().confirm(&paid).await.accepted();
    assert!(shop.events_of("promotion_good.settled").await.is_empty());
    shop.travel_to(at(TODAY, "13:00:00")).await;

    let settled = shop.await_events("promotion_good.settled", 1).await;
    assert_eq!([&settled[0]["unsold"], &settled[0]["sold"]], [4, 1]);
    shop.service().refund(&paid, true).await.accepted();
    assert_eq!(shop.events_of("promotion_good.settled").await, settled);
}

#[tokio::test]
async fn timed_work_moves_and_goes_with_its_activity() {
    let mut shop = Shop::open().await;
    let moved = Sale::of(5).day(TOMORROW).set_up(&shop).await;
    let deleted = shop.operator().announce_activity(activity_input("2031-11-13")).await.accepted().id();
    let removed = shop.put_on_sale(&deleted, json!([application_input("sku-0-0")])).await;
    let two_days_later = with(activity_input("2031-11-14"), json!({ "ranges": [{ "hour": 10 }] }));

    shop.operator().update_activity(&moved.activity, two_days_later).await.accepted();
    shop.operator().delete_activity(&deleted).await.accepted();
    shop.travel_to(at("2031-11-14", "10:30:00")).await;

    assert_eq!(shop.await_events("promotion_good.started", 1).await[0]["promotionGoodId"], moved.good);
    assert_eq!(shop.announced_prices("sku-0-0").await, [LIST_PRICE, SALE_PRICE]);
    let gone = shop.events_of("promotion_good.removed").await;
    assert_eq!((gone.len(), &gone[0]["promotionGoodId"], &gone[0]["quantity"]), (1, &json!(removed[0]), &json!(5)));
}

#[tokio::test]
async fn a_range_that_is_moved_into_the_past_never_ran() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).day(TOMORROW).hours(8, 9).set_up(&shop).await;
    sqlx::query("UPDATE activities SET released_at = '2000-01-01'").execute(&mut shop.sql().await).await.unwrap();
    let today = with(activity_input(TODAY), json!({ "ranges": [{ "hour": 8, "endHour": 9 }] }));

    shop.operator().update_activity(&sale.activity, today).await.accepted();

    shop.await_events("promotion_good.settled", 1).await;
    let later = shop.operator().announce_activity(activity_input(TOMORROW)).await.accepted().id();
    let goods = shop.put_on_sale(&later, json!([application_input("sku-0-0")])).await;
    assert_eq!(
        shop.visitor().read("promotionGood", &goods[0], "lowestPrice30Days").await["lowestPrice30Days"],
        LIST_PRICE
    );
}

#[tokio::test]
async fn the_recurring_jobs_run_as_cron_sends_them() {
    let shop = Shop::open().await;
    let mut database = shop.sql().await;
    let send = "SELECT FROM unnest(ARRAY['timeline', 'retention']) name, doorbuster_jobs.add_job(name, 'null')";

    sqlx::query(send).execute(&mut database).await.unwrap();

    let left = "SELECT count(*) FROM doorbuster_jobs.jobs";
    wait_until(0, async || sqlx::query_scalar::<_, i64>(left).fetch_one(&mut database).await.unwrap()).await;
}
