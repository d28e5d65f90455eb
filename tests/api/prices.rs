//! Which price is in force, and the lowest of the last 30 days.

use chrono::TimeDelta;
use fred::prelude::{Builder, ClientLike, Config, HashesInterface};

use crate::support::*;

const SKU: &str = "sku-0-0";

fn all_day(price: &str, weight: i64) -> Value {
    rule(price, weight, at(TODAY, "00:00:00"), at(TOMORROW, "00:00:00"))
}

async fn reprice(shop: &Shop, price: &str) {
    let product = json!({ "id": "product-0", "name": "P", "skus": [with(sku_input(SKU), json!({ "price": price }))] });
    shop.service().upsert_products(json!([product])).await.accepted();
}

async fn lowest(shop: &Shop, good: &str) -> Value {
    shop.service().read("promotionGood", good, "lowestPrice30Days").await["lowestPrice30Days"].clone()
}

#[tokio::test]
async fn the_heaviest_rule_wins_and_on_a_tie_the_cheaper() {
    let shop = Shop::open().await;
    shop.fill_catalogue().await;
    let later = rule("1.00", 99, at(TODAY, "18:00:00"), at(TODAY, "19:00:00"));
    let rules = json!([all_day("50", 10), all_day("80", 20), all_day("70", 20), later]);

    assert_eq!(shop.service().set_price_rules("lamp", rules).await.accepted(), 4);

    assert_eq!(shop.visitor().price_of("lamp").await, "70.00");
    let lamp = shop.visitor().read("sku", "lamp", "price currentPrice priceRules { weight }").await;
    assert_eq!(lamp, json!({ "price": LIST_PRICE, "currentPrice": "70.00", "priceRules": null }));
    assert_eq!(shop.seller("zenith").read("sku", "lamp", "priceRules { weight }").await["priceRules"].items().len(), 4);
    shop.service().set_price_rules("lamp", json!([])).await.accepted();
    assert_eq!(shop.visitor().price_of("lamp").await, LIST_PRICE);
    assert_eq!(shop.announced_prices("lamp").await, [LIST_PRICE, "70.00", LIST_PRICE]);
}

#[tokio::test]
async fn every_bad_rule_is_named_and_none_is_set() {
    let shop = Shop::open().await;
    shop.fill_catalogue().await;
    let backwards = rule("5", 1, at(TODAY, "12:00:00"), at(TODAY, "12:00:00"));
    let rules = json!([all_day("5", 1), all_day("5", 0), all_day("5", 100), all_day("5.001", 1), backwards]);

    let refused = shop.service().set_price_rules("lamp", rules).await;

    let expected =
        ["INVALID input.1.weight", "INVALID input.2.weight", "INVALID input.3.price", "INVALID input.4.endsAt"];
    assert_eq!(refused.problems(), expected);
    assert_eq!(shop.service().set_price_rules("nothing", json!([])).await.problems(), ["NOT_FOUND skuId"]);
    assert_eq!(shop.visitor().price_of("lamp").await, LIST_PRICE);
}

#[tokio::test]
async fn a_good_that_is_paused_or_sold_out_sets_no_price() {
    let shop = Shop::open().await;
    let sale = Sale::of(1).set_up(&shop).await;
    shop.await_events("promotion_good.started", 1).await;
    shop.service().set_price_rules(SKU, json!([all_day("60", 99)])).await.accepted();
    assert_eq!(shop.visitor().price_of(SKU).await, SALE_PRICE);

    shop.operator().pause_good(&sale.good).await.accepted();
    assert_eq!(shop.visitor().price_of(SKU).await, "60.00 PAUSED");
    shop.operator().resume_good(&sale.good).await.accepted();
    let order = shop.shopper("ann").buy(&sale.good, 1).await.accepted().id();
    assert_eq!(shop.visitor().price_of(SKU).await, "60.00 SOLD_OUT");
    shop.service().cancel(&order).await.accepted();

    let expected = [LIST_PRICE, SALE_PRICE, "60.00", SALE_PRICE, "60.00", SALE_PRICE];
    assert_eq!(shop.announced_prices(SKU).await, expected);
}

#[tokio::test]
async fn with_caches_warm_and_jobs_stopped_quote_board_and_order_agree_around_a_start_and_an_end() {
    let mut shop = Shop::open().await;
    let sale = Sale::of(10_000).hours(11, 12).set_up(&shop).await;
    // The timeline's lock, held from outside, stops every node's timed work.
    let mut stopper = shop.sql().await;
    sqlx::query("SELECT pg_advisory_lock(x'646f6f72'::integer, 20)").execute(&mut stopper).await.unwrap();
    let board = "{ board { ranges { promotionGoods { nodes { sku { currentPrice } } } } } }";
    let mut shoppers = 0..;

    for (edge, before, after) in [("11:00:00", LIST_PRICE, SALE_PRICE), ("12:00:00", SALE_PRICE, LIST_PRICE)] {
        let edge = at(TODAY, edge);
        shop.travel_to(edge - TimeDelta::seconds(4)).await;
        let mut seen = (0, 0);
        while seen.1 < 3 {
            let asked_at = shop.now();
            let quoted = shop.visitor().price_of(SKU).await;
            let shown = shop.visitor().execute_query(board, json!({})).await;
            let order = shop.shopper(&shoppers.next().unwrap().to_string()).buy(&sale.good, 1).await;
            let shown = shown["ranges"][0]["promotionGoods"]["nodes"][0]["sku"]["currentPrice"].text();
            let prices = [&quoted, shown, order["order"]["unitPrice"].as_str().unwrap_or(LIST_PRICE)];
            if shop.now() < edge {
                assert_eq!(prices, [before; 3]);
                seen.0 += 1;
            } else if asked_at >= edge {
                assert_eq!(prices, [after; 3]);
                seen.1 += 1;
            }
        }
        assert!(seen.0 > 0, "the server started too late to warm anything");
    }
    assert!(shop.events_of("promotion_good.started").await.is_empty(), "a job ran");
}

#[tokio::test]
async fn a_scheduled_price_starts_and_ends_by_the_clock_and_is_announced() {
    let shop = Shop::open().await;
    shop.fill_catalogue().await;
    let (start, end) = (shop.now() + TimeDelta::seconds(2), shop.now() + TimeDelta::seconds(4));
    shop.service().set_price_rules("lamp", json!([rule("40", 1, start, end)])).await.accepted();
    let prices = async || {
        let shown = shop.visitor().read("sku", "lamp", "currentPrice").await["currentPrice"].text().to_owned();
        [shown, shop.visitor().price_of("lamp").await]
    };

    for (edge, price) in [(start, "40.00"), (end, LIST_PRICE)] {
        shop.sleep_until(edge - TimeDelta::milliseconds(100)).await;
        prices().await;
        shop.sleep_until(edge).await;
        assert_eq!(prices().await, [price; 2]);
    }

    wait_until([LIST_PRICE, "40.00", LIST_PRICE], async || shop.announced_prices("lamp").await).await;
}

#[tokio::test]
async fn a_redis_that_is_dead_hung_or_back_with_old_data_never_gives_an_old_price() {
    let mut shop = Shop::open().await;
    let other = shop.add_node().await;
    Sale::of(1).day(TOMORROW).set_up(&shop).await;
    let visitor = shop.visitor().via(&other);
    let redis = Builder::from_config(Config::from_url(&shop.redis.url()).unwrap()).build().unwrap();
    redis.init().await.unwrap();
    let key = shop.get_redis_key("prices").await;
    wait_until(true, async || {
        visitor.price_of(SKU).await;
        redis.hexists::<bool, _, _>(&key, SKU).await.unwrap()
    })
    .await;
    let old: std::collections::HashMap<String, String> = redis.hgetall(&key).await.unwrap();

    reprice(&shop, "90").await;
    assert_eq!(visitor.price_of(SKU).await, "90.00");
    sleep_ms(300).await;
    redis.hset::<(), _, _>(&key, old).await.unwrap();
    assert_eq!(visitor.price_of(SKU).await, "90.00");

    shop.redis.hang();
    reprice(&shop, "80").await;
    assert_eq!(visitor.price_of(SKU).await, "80.00");
    shop.redis.resume();
    for _ in 0..30 {
        assert_eq!(visitor.price_of(SKU).await, "80.00");
        sleep_ms(50).await;
    }
    shop.redis.kill();
    reprice(&shop, "70").await;
    assert_eq!(visitor.price_of(SKU).await, "70.00");
}

#[tokio::test]
async fn the_lowest_price_counts_what_applied_in_the_30_days_before_the_start() {
    let mut shop = Shop::open().await;
    let sale = Sale::of(5).day("2031-12-11").set_up(&shop).await;
    assert_eq!(lowest(&shop, &sale.good).await, LIST_PRICE);

    // Outweighed for all of its time, so it never applies.
    shop.service().set_price_rules(SKU, json!([all_day("20", 1), all_day("85", 2)])).await.accepted();
    assert_eq!(lowest(&shop, &sale.good).await, "85.00");
    shop.service().set_price_rules(SKU, json!([all_day("99", 99)])).await.accepted();
    assert_eq!(lowest(&shop, &sale.good).await, "85.00", "a rule dated back hid a price that applied");

    shop.travel_to(at(TOMORROW, "09:00:00")).await;
    reprice(&shop, "70").await;
    reprice(&shop, LIST_PRICE).await;
    assert_eq!(lowest(&shop, &sale.good).await, "70.00");

    let earlier = shop.operator().announce_activity(activity_input("2031-11-13")).await.accepted().id();
    let goods = shop.put_on_sale(&earlier, json!([with(application_input(SKU), json!({ "price": "30" }))])).await;
    assert_eq!([lowest(&shop, &goods[0]).await, lowest(&shop, &sale.good).await], ["70.00", "30.00"]);

    let much_later = shop.operator().announce_activity(activity_input("2032-02-01")).await.accepted().id();
    shop.operator().apply(&much_later, json!([application_input(SKU)])).await.accepted();
    let audited = shop
        .operator()
        .query("applications", &[("activityId", "ID!", json!(much_later))], "nodes { lowestPrice30Days }")
        .await;
    assert_eq!(audited.items()[0]["lowestPrice30Days"], LIST_PRICE);
}

#[tokio::test]
async fn the_lowest_price_tells_the_public_nothing_of_a_rule_that_is_still_to_come() {
    let mut shop = Shop::open().await;
    let sale = Sale::of(5).day("2031-12-11").set_up(&shop).await;
    let tomorrow = rule("40", 1, at(TOMORROW, "00:00:00"), at(TOMORROW, "12:00:00"));
    shop.service().set_price_rules(SKU, json!([tomorrow])).await.accepted();

    let activity = [("activityId", "ID!", json!(sale.activity))];
    let audited = shop.operator().query("applications", &activity, "nodes { lowestPrice30Days }").await;
    assert_eq!(audited.items()[0]["lowestPrice30Days"], "40.00");
    assert_eq!(lowest(&shop, &sale.good).await, LIST_PRICE);

    shop.travel_to(at(TOMORROW, "00:00:00")).await;
    assert_eq!(lowest(&shop, &sale.good).await, "40.00");
}
