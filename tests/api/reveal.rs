//! `revealAt`: who can read an activity's goods before they are public.

use chrono::{DateTime, TimeDelta, Utc};
use reqwest::Method;

use crate::support::*;

const IN_TWO_WEEKS: &str = "2031-11-25";
const BOARD: &str = r#"{ board(day: "2031-11-25") { ranges { promotionGoods { nodes { id } } } } }"#;

async fn create_hidden_sale(shop: &Shop) -> Sale {
    Sale::of(5).products(2).day(IN_TWO_WEEKS).set_up(shop).await
}

async fn set_reveal_time(shop: &Shop, sale: &Sale, reveal_at: DateTime<Utc>) -> Value {
    let changes = json!({ "revealAt": reveal_at, "ranges": [{ "hour": 10, "endHour": 12 }] });
    shop.operator().update_activity(&sale.activity, with(activity_input(IN_TWO_WEEKS), changes)).await
}

async fn list_goods(client: &Client, arguments: &str) -> Vec<String> {
    let query = BOARD.replace("promotionGoods", &format!("promotionGoods(first: 10 {arguments})"));
    client.execute_query(&query, json!({})).await["ranges"][0]["promotionGoods"].ids()
}

#[tokio::test]
async fn before_the_reveal_only_the_host_and_a_goods_seller_can_read_it() {
    let shop = Shop::open().await;
    let sale = create_hidden_sale(&shop).await;
    // The host reads first, so that a shared cache would pass its response on.
    let cases = [
        (shop.operator(), &sale.goods[..]),
        (shop.service(), &sale.goods[..]),
        (shop.seller("seller-1"), &sale.goods[1..]),
        (shop.seller("another-seller"), &[]),
        (shop.shopper("ann"), &[]),
        (shop.visitor(), &[]),
    ];

    for (client, expected) in cases {
        assert_eq!(list_goods(&client, "").await, expected);
        let can_view_first = expected.contains(&sale.good);
        for filter in [r#"sellerId: "seller-0""#, r#"search: "product-0""#] {
            assert_eq!(list_goods(&client, filter).await.len(), usize::from(can_view_first), "{filter}");
        }
        for good in &sale.goods {
            assert_eq!(client.good(good).await.is_object(), expected.contains(good));
        }
        let activity = client.read("activity", &sale.activity, "sellers { nodes { id } }").await;
        assert_eq!(activity["sellers"].items().len(), if can_view_first { 2 } else { 0 });
        assert_eq!(client.watch_stock(&sale.range).await.next().await["goods"].ids(), expected);
    }
}

#[tokio::test]
async fn an_unrevealed_good_affects_no_sku_quote_or_cache_lifetime() {
    let mut shop = Shop::open_with(&[("DOORBUSTER_CDN_SECONDS", "3600")]).await;
    shop.fill_catalogue().await;
    shop.update_sku("lamp", json!({ "listed": false })).await;
    let input = with(activity_input(TOMORROW), json!({ "revealAt": at(TOMORROW, "10:00:00"), "hidesOtherSkus": true }));
    let activity = shop.operator().announce_activity(input).await.accepted().id();
    shop.put_on_sale(&activity, json!([application_input("lamp"), application_input("kettle-red")])).await;

    shop.travel_to(at(TOMORROW, "09:30:00")).await;

    let visitor = shop.visitor();
    assert_eq!(visitor.board(None).await["ranges"][0]["promotionGoods"]["nodes"], json!([]));
    assert_eq!(visitor.sku("lamp").await, Value::Null);
    let lines = json!([line("lamp", 1), line("kettle-red", 1), line("kettle-blue", 1)]);
    assert_eq!(visitor.quoted(lines).await, ["NOT_FOUND", LIST_PRICE, LIST_PRICE]);
    let reply = send_get(&visitor, r#"{ sku(id: "kettle-red") { currentPrice } }"#).await;
    assert!(get_cdn_seconds(&reply) < 60, "s-maxage counts down to the start");
}

#[tokio::test]
async fn mutations_treat_an_unrevealed_good_as_one_that_does_not_exist() {
    let shop = Shop::open().await;
    let sale = create_hidden_sale(&shop).await;
    let shopper = shop.shopper("ann");
    let try_mutations = async |good: &str| {
        // The second order meets the rejection cache.
        let orders = [shopper.buy(good, 1).await, shopper.buy(good, 1).await].map(|payload| payload.outcome());
        (orders, shopper.join_waitlist(good).await.outcome(), shopper.leave_waitlist(good).await.outcome())
    };

    assert_eq!(try_mutations(&sale.good).await, try_mutations("999").await);
    set_reveal_time(&shop, &sale, shop.now()).await.accepted();
    wait_until("NOT_STARTED", async || shopper.buy(&sale.good, 1).await.outcome()).await;
}

#[tokio::test]
async fn a_stores_public_list_leaves_out_unlisted_skus_until_their_sale_starts() {
    let mut shop = Shop::open().await;
    shop.fill_catalogue().await;
    let (service, all_skus) = (shop.service(), ["kettle-blue", "kettle-red", "lamp", "toaster", "voucher"]);
    service.upsert_sellers(json!([store_input("north")])).await.accepted();
    service.upsert_groups(json!([group_input("chain", &["north"])])).await.accepted();
    service.assort("chain", json!(all_skus), json!([])).await.accepted();
    service.set_stocks(json!([count_input("north", "voucher", 1)])).await.accepted();
    shop.update_sku("lamp", json!({ "listed": false })).await;
    shop.update_sku("toaster", json!({ "listed": false })).await;
    let activity = shop.operator().announce_activity(activity_input(IN_TWO_WEEKS)).await.accepted().id();
    shop.put_on_sale(&activity, json!([application_input("lamp")])).await;

    for page_size in [1, 100] {
        for client in [shop.service(), shop.seller("north")] {
            assert_eq!(client.available("SELLABLE", "north", page_size).await, all_skus);
        }
        let public_skus = shop.visitor().available("SELLABLE", "north", page_size).await;
        assert_eq!(public_skus, ["kettle-blue", "kettle-red", "voucher"]);
    }
    shop.travel_to(at(IN_TWO_WEEKS, "10:00:00")).await;
    assert_eq!(shop.visitor().available("SELLABLE", "north", 1).await[2..], ["lamp", "voucher"]);
}

async fn send_get(client: &Client, query: &str) -> Reply {
    let path = format!("/graphql?{}", serde_urlencoded::to_string([("query", query)]).unwrap());
    Reply::to(client.request(Method::GET, &path)).await
}

fn get_cdn_seconds(reply: &Reply) -> i64 {
    reply.header("cache-control").split_once("s-maxage=").map_or(0, |(_, seconds)| seconds.parse().unwrap())
}

#[tokio::test]
async fn goods_are_revealed_24_hours_before_the_day_by_default() {
    let mut shop = Shop::open().await;
    let sale = create_hidden_sale(&shop).await;
    let reveal_at = at("2031-11-24", "00:00:00");

    shop.travel_to(reveal_at - TimeDelta::minutes(1)).await;
    assert_eq!(send_get(&shop.visitor(), BOARD).await.header("cache-control"), "private, no-store");
    assert_eq!(shop.visitor().read("activity", &sale.activity, "revealAt").await["revealAt"].instant(), reveal_at);
    shop.travel_to(reveal_at).await;

    assert_eq!(list_goods(&shop.visitor(), "").await, sale.goods);
    assert!(send_get(&shop.visitor(), BOARD).await.header("cache-control").starts_with("public"));
}

#[tokio::test]
async fn warm_caches_and_open_subscriptions_change_at_the_reveal() {
    let shop = Shop::open().await;
    let sale = create_hidden_sale(&shop).await;
    let visitor = shop.visitor();
    let mut subscription = visitor.watch_stock(&sale.range).await;
    assert_eq!(subscription.next().await["goods"], json!([]));
    let reveal_at = shop.now() + TimeDelta::seconds(2);
    set_reveal_time(&shop, &sale, reveal_at).await.accepted();

    loop {
        let sent_at = shop.now();
        let (listed, good) = (list_goods(&visitor, "").await, visitor.good(&sale.good).await);
        if sent_at >= reveal_at {
            assert!(listed == sale.goods && good.is_object(), "{listed:?} {good}");
            break;
        }
        assert!(shop.now() >= reveal_at || listed.is_empty() && good.is_null(), "{listed:?} {good}");
        sleep_ms(20).await;
    }

    let message = subscription.next().await;
    assert_eq!(message["goods"].ids(), sale.goods);
    assert!(message["at"].instant() >= reveal_at);
}

#[tokio::test]
async fn postponing_the_reveal_hides_the_goods_again() {
    let shop = Shop::open().await;
    let sale = create_hidden_sale(&shop).await;
    set_reveal_time(&shop, &sale, shop.now()).await.accepted();
    let mut subscription = shop.visitor().watch_stock(&sale.range).await;
    assert_eq!(subscription.next().await["goods"].ids(), sale.goods);
    assert_eq!(list_goods(&shop.visitor(), "").await, sale.goods);

    set_reveal_time(&shop, &sale, at(TOMORROW, "00:00:00")).await.accepted();
    shop.operator().pause_good(&sale.good).await.accepted();

    assert_eq!(subscription.next().await["goods"], json!([]));
    assert_eq!(list_goods(&shop.visitor(), "").await, [""; 0]);
    assert_eq!(shop.visitor().good(&sale.good).await, Value::Null);
}

#[tokio::test]
async fn a_reveal_after_the_first_range_starts_is_invalid() {
    let shop = Shop::open().await;
    let sale = create_hidden_sale(&shop).await;

    let too_late = set_reveal_time(&shop, &sale, at(IN_TWO_WEEKS, "10:00:01")).await;

    assert_eq!(too_late.problems(), ["INVALID input.revealAt"]);
    set_reveal_time(&shop, &sale, at(IN_TWO_WEEKS, "10:00:00")).await.accepted();
}
