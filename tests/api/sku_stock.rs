//! A SKU's stock, shared by its goods over all activities.

use crate::support::*;

struct AdjacentSales {
    shop: Shop,
    /// Today from 22 to 24 o'clock.
    first_good: String,
    /// Tomorrow from 0 to 2 o'clock.
    second_good: String,
    second_activity: String,
}

/// Both goods are approved with 10 units, and the SKU has 10. The clock is at 23:50.
async fn set_up_adjacent_sales() -> AdjacentSales {
    let mut shop = Shop::open().await;
    let first = Sale::of(10).limit(10).hours(22, 24).set_up(&shop).await;
    shop.sync_first_sku(json!({ "stock": 10 })).await;
    let input = with(activity_input(TOMORROW), json!({ "ranges": [{ "hour": 0, "endHour": 2 }] }));
    let second_activity = shop.operator().announce_activity(input).await.accepted().id();
    let application = with(application_input("sku-0-0"), json!({ "hour": 0, "quantity": 10, "limitPerShopper": 10 }));
    let second_good = shop.put_on_sale(&second_activity, json!([application])).await.remove(0);
    shop.travel_to(at(TODAY, "23:50:00")).await;
    AdjacentSales { shop, first_good: first.good, second_good, second_activity }
}

async fn wait_for_stock(shop: &Shop, good: &str, expected: [i64; 3]) {
    wait_until(expected, async || shop.visitor().stock(good).await).await;
}

#[tokio::test]
async fn units_held_in_one_activity_are_not_sold_again_in_the_next() {
    let AdjacentSales { mut shop, first_good, second_good, second_activity } = set_up_adjacent_sales().await;
    let order = shop.shopper("ann").buy(&first_good, 10).await.accepted().id();
    shop.travel_to(at(TOMORROW, "00:00:01")).await;

    assert_eq!(shop.shopper("bob").buy(&second_good, 1).await.outcome(), "SOLD_OUT");
    shop.service().confirm(&order).await.accepted();
    assert_eq!(shop.shopper("bob").buy(&second_good, 1).await.outcome(), "SOLD_OUT");

    let preflight = shop.operator().read("activity", &second_activity, "preflight { code message }").await;
    let finding = preflight["preflight"].items().iter().find(|finding| finding["code"] == "STOCK_SHORT").unwrap();
    assert!(finding["message"].text().contains("0 of the 10 promised units"), "{finding}");
    shop.assert_counters_agree();
}

#[tokio::test]
async fn a_later_good_starts_with_the_uncommitted_units_and_gains_those_that_are_released() {
    let AdjacentSales { mut shop, first_good, second_good, .. } = set_up_adjacent_sales().await;
    let (ann, service) = (shop.shopper("ann"), shop.service());
    let [cancelled, paid, expiring] = [1, 2, 3].map(|quantity| ann.buy(&first_good, quantity));
    let (cancelled, paid) = (cancelled.await.accepted().id(), paid.await.accepted().id());
    expiring.await.accepted();
    service.confirm(&paid).await.accepted();
    shop.travel_to(at(TODAY, "23:59:58")).await;
    shop.sleep_until(at(TOMORROW, "00:00:00.005")).await;

    // No background task has had time to move the units.
    shop.shopper("bob").buy(&second_good, 4).await.accepted();
    assert_eq!(shop.shopper("cat").join_waitlist(&second_good).await.accepted(), 1);
    service.cancel(&cancelled).await.accepted();
    wait_until(1, async || shop.shopper("cat").orders(json!({})).await.len()).await;
    shop.travel_to(at(TOMORROW, "00:06:00")).await;
    wait_for_stock(&shop, &second_good, [3, 5, 0]).await;
    service.refund(&paid, true).await.accepted();
    wait_for_stock(&shop, &second_good, [5, 5, 0]).await;

    shop.sync_first_sku(json!({ "stock": 500 })).await;
    assert_eq!(shop.visitor().stock(&second_good).await, [5, 5, 0], "a good never exceeds its approved quantity");
    let count_adjusted_units = async || -> i64 {
        let events = shop.events_of("promotion_good.adjusted").await;
        events.iter().filter(|event| event["promotionGoodId"] == second_good).map(|event| event["by"].number()).sum()
    };
    wait_until(0, count_adjusted_units).await;
    shop.assert_counters_agree();
}

#[tokio::test]
async fn a_top_up_takes_units_from_later_goods_but_never_exceeds_the_stock() {
    let AdjacentSales { shop, first_good, second_good, .. } = set_up_adjacent_sales().await;
    let operator = shop.operator();

    operator.adjust(&first_good, -4, "fewer").await.accepted();
    assert_eq!(operator.stock(&second_good).await, [4, 0, 0]);
    assert_eq!(operator.adjust(&first_good, 5, "too many").await.problems(), ["INVALID by"]);
    operator.adjust(&first_good, 3, "more").await.accepted();

    assert_eq!([operator.stock(&first_good).await, operator.stock(&second_good).await], [[9, 0, 0], [1, 0, 0]]);
    shop.assert_counters_agree();
}

#[tokio::test]
async fn deleting_an_earlier_activity_passes_its_units_on() {
    let shop = Shop::open().await;
    let first = Sale::of(10).day(TOMORROW).set_up(&shop).await;
    shop.sync_first_sku(json!({ "stock": 12 })).await;
    let (operator, application) = (shop.operator(), with(application_input("sku-0-0"), json!({ "quantity": 10 })));
    let second = operator.announce_activity(activity_input("2031-11-13")).await.accepted().id();
    let second_good = shop.put_on_sale(&second, json!([application])).await.remove(0);
    assert_eq!(operator.stock(&second_good).await, [2, 0, 0]);

    operator.delete_activity(&first.activity).await.accepted();

    assert_eq!(operator.stock(&second_good).await, [10, 0, 0]);
    shop.assert_counters_agree();
}

#[tokio::test]
async fn a_sync_that_lowers_the_stock_takes_back_free_units_and_those_released_later() {
    let shop = Shop::open().await;
    let sale = Sale::of(10).limit(5).set_up(&shop).await;
    let ann = shop.shopper("ann");
    let (first, second) = (ann.buy(&sale.good, 2).await.accepted().id(), ann.buy(&sale.good, 2).await.accepted().id());

    shop.sync_first_sku(json!({ "stock": 5 })).await;
    assert_eq!(ann.stock(&sale.good).await, [1, 4, 0]);
    assert_eq!(shop.shopper("bob").buy(&sale.good, 2).await.outcome(), "SOLD_OUT");
    shop.sync_first_sku(json!({ "stock": 3 })).await;
    shop.assert_counters_agree();
    ann.cancel(&first).await.accepted();

    wait_for_stock(&shop, &sale.good, [1, 2, 0]).await;
    shop.service().confirm(&second).await.accepted();
    shop.assert_counters_agree();
}

#[tokio::test]
async fn units_that_were_sold_before_a_sync_are_restocked_only_when_the_stock_has_them() {
    let shop = Shop::open().await;
    let sale = Sale::of(2).limit(2).set_up(&shop).await;
    let order = shop.shopper("ann").buy(&sale.good, 2).await.accepted().id();
    shop.service().confirm(&order).await.accepted();
    shop.sync_first_sku(json!({ "stock": 0 })).await;

    shop.service().refund(&order, true).await.accepted();
    wait_for_stock(&shop, &sale.good, [0, 0, 0]).await;
    shop.sync_first_sku(json!({ "stock": 2 })).await;

    assert_eq!(shop.visitor().stock(&sale.good).await, [2, 0, 0]);
    shop.assert_counters_agree();
}

#[tokio::test]
async fn a_sync_of_the_same_number_is_a_new_stock_count() {
    let AdjacentSales { mut shop, first_good, second_good, .. } = set_up_adjacent_sales().await;
    let order = shop.shopper("ann").buy(&first_good, 10).await.accepted().id();
    shop.service().confirm(&order).await.accepted();
    shop.travel_to(at(TOMORROW, "00:30:00")).await;
    assert_eq!(shop.visitor().stock(&second_good).await, [0, 0, 0]);

    shop.sync_first_sku(json!({ "stock": 10 })).await;

    assert_eq!(shop.visitor().stock(&second_good).await, [10, 0, 0]);
    shop.assert_counters_agree();
}

#[tokio::test]
async fn check_reports_a_sku_whose_goods_exceed_its_stock() {
    let AdjacentSales { shop, .. } = set_up_adjacent_sales().await;
    shop.node().kill();
    let oversell = "UPDATE goods SET quantity = 10, remaining = 10, short = 0";
    sqlx::query(oversell).execute(&mut shop.sql().await).await.unwrap();

    let (is_consistent, output) = shop.check();

    assert!(!is_consistent && output.contains("SKU sku-0-0: 20 units are on sale"), "{output}");
}

#[tokio::test]
async fn every_read_shows_that_a_discontinued_good_cannot_be_bought() {
    let shop = Shop::open().await;
    let sale = Sale::of(10).set_up(&shop).await;
    let (ann, visitor) = (shop.shopper("ann"), shop.visitor());
    let order = ann.buy(&sale.good, 1).await.accepted().id();
    let mut subscription = visitor.watch_stock(&sale.range).await;
    assert_eq!(subscription.next().await["goods"][0]["remaining"], 9);

    shop.sync_first_sku(json!({ "discontinued": true })).await;

    assert_eq!(visitor.stock(&sale.good).await, [0, 1, 0]);
    assert_eq!(subscription.next().await["goods"][0]["remaining"], 0);
    assert_eq!(visitor.read("promotionGood", &sale.good, "status").await["status"], "ENDED");
    let in_stock =
        visitor.read("activity", &sale.activity, "ranges { promotionGoods(inStock: true) { nodes { id } } }").await;
    assert_eq!(in_stock["ranges"][0]["promotionGoods"]["nodes"], json!([]));
    assert_eq!(shop.shopper("bob").buy(&sale.good, 1).await.outcome(), "ENDED");
    ann.cancel(&order).await.accepted();
    wait_for_stock(&shop, &sale.good, [0, 0, 0]).await;

    shop.sync_first_sku(json!({ "discontinued": false })).await;
    assert_eq!(visitor.stock(&sale.good).await, [10, 0, 0]);
    shop.assert_counters_agree();
}

#[tokio::test]
async fn concurrent_approvals_for_two_activities_never_share_a_unit() {
    let mut shop = Shop::prepare().await;
    let nodes: [Node; 2] = shop.add_nodes().await;
    let skus: Vec<String> = (0..12).map(|number| format!("sku-{number}")).collect();
    shop.service().upsert_products(json!([product_input("product", &skus)])).await.accepted();
    let mut applications = Vec::new();
    for day in [TOMORROW, "2031-11-13"] {
        let activity = shop.operator().announce_activity(activity_input(day)).await.accepted().id();
        let input = skus.iter().map(|sku| with(application_input(sku), json!({ "quantity": SKU_STOCK })));
        applications.push(shop.operator().apply(&activity, input.collect()).await.accepted().ids());
    }

    for index in 0..skus.len() {
        run_concurrently(2, async |side| {
            shop.operator().via(&nodes[side]).approve(&applications[side][index..=index]).await.accepted()
        })
        .await;
    }

    shop.assert_counters_agree();
    for good in &applications[1] {
        assert_eq!(shop.operator().stock(good).await, [0, 0, 0]);
    }
}

#[tokio::test]
async fn goods_that_were_approved_in_drafts_share_the_stock_once_released() {
    let mut shop = Shop::open().await;
    shop.sync_first_sku(json!({ "stock": 10 })).await;
    let (operator, mut drafts) = (shop.operator(), Vec::new());
    for day in [TOMORROW, "2031-11-13"] {
        let activity = operator.draft_activity(activity_input(day)).await.accepted().id();
        let application = with(application_input("sku-0-0"), json!({ "quantity": 10 }));
        drafts.push((shop.put_on_sale(&activity, json!([application])).await.remove(0), activity));
    }

    operator.release_activity(&drafts[1].1).await.accepted();
    assert_eq!(operator.stock(&drafts[1].0).await, [10, 0, 0]);
    operator.release_activity(&drafts[0].1).await.accepted();
    assert_eq!([operator.stock(&drafts[0].0).await, operator.stock(&drafts[1].0).await], [[10, 0, 0], [0, 0, 0]]);

    shop.travel_to(at("2031-11-13", "09:00:00")).await;
    wait_for_stock(&shop, &drafts[1].0, [10, 0, 0]).await;
}

#[tokio::test]
async fn units_that_are_refunded_to_a_sold_out_good_reach_the_next_one() {
    let AdjacentSales { mut shop, first_good, second_good, .. } = set_up_adjacent_sales().await;
    let order = shop.shopper("ann").buy(&first_good, 10).await.accepted().id();
    shop.service().confirm(&order).await.accepted();
    shop.service().refund_units(&order, 1, true, Some("first")).await.accepted();
    // This allocation leaves the first good with neither free nor held units.
    shop.operator().adjust(&first_good, -1, "fewer").await.accepted();

    shop.service().refund_units(&order, 4, true, Some("second")).await.accepted();
    shop.travel_to(at(TOMORROW, "00:00:01")).await;

    wait_for_stock(&shop, &second_good, [5, 0, 0]).await;
}

#[tokio::test]
async fn a_good_that_never_had_a_unit_does_not_set_the_lowest_price() {
    let mut shop = Shop::open().await;
    let sale = Sale::of(1).set_up(&shop).await;
    shop.sync_first_sku(json!({ "stock": 1 })).await;
    let order = shop.shopper("ann").buy(&sale.good, 1).await.accepted().id();
    shop.service().confirm(&order).await.accepted();
    shop.travel_to(at(TOMORROW, "10:30:00")).await;

    let mut goods = Vec::new();
    for (day, price) in [(TOMORROW, "1.00"), ("2031-11-13", "5.00")] {
        let activity = shop.operator().announce_activity(activity_input(day)).await.accepted().id();
        let application = with(application_input("sku-0-0"), json!({ "quantity": 1, "price": price }));
        goods.extend(shop.put_on_sale(&activity, json!([application])).await);
    }

    let good = shop.visitor().read("promotionGood", &goods[1], "lowestPrice30Days").await;
    assert_eq!(good["lowestPrice30Days"], SALE_PRICE);
}
