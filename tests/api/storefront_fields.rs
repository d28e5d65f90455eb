//! The fields of a product page: a SKU's good, its status, its waitlist's length and the shopper's allowance.

use crate::support::*;

const SKU: &str = "sku-0-0";

async fn read_good_field(client: &Client, good: &str, field: &str) -> Value {
    client.read("promotionGood", good, field).await[field].clone()
}

#[tokio::test]
async fn status_follows_the_clock_the_stock_and_a_pause() {
    let mut shop = Shop::open().await;
    let sale = Sale::of(1).hours(11, 12).set_up(&shop).await;
    let wait_for_status = async |shop: &Shop, expected: &str| {
        wait_until(expected, async || read_good_field(&shop.visitor(), &sale.good, "status").await).await;
    };
    wait_for_status(&shop, "UPCOMING").await;

    shop.travel_to(at(TODAY, "11:00:00")).await;
    wait_for_status(&shop, "ON_SALE").await;
    shop.operator().pause_good(&sale.good).await.accepted();
    wait_for_status(&shop, "PAUSED").await;
    shop.operator().resume_good(&sale.good).await.accepted();
    let order = shop.shopper("ann").buy(&sale.good, 1).await.accepted();
    wait_for_status(&shop, "ALL_HELD").await;
    shop.service().confirm(&order.id()).await.accepted();
    wait_for_status(&shop, "SOLD_OUT").await;

    shop.travel_to(at(TODAY, "12:00:00")).await;
    wait_for_status(&shop, "ENDED").await;
}

#[tokio::test]
async fn waitlist_length_counts_the_shoppers_who_wait() {
    let shop = Shop::open().await;
    let sale = Sale::of(1).set_up(&shop).await;
    let read_length = async || read_good_field(&shop.visitor(), &sale.good, "waitlistLength").await;
    let order = shop.shopper("ann").buy(&sale.good, 1).await.accepted();
    assert_eq!(read_length().await, 0);

    for shopper_id in ["bob", "cat", "dan"] {
        shop.shopper(shopper_id).join_waitlist(&sale.good).await.accepted();
    }
    wait_until(3, read_length).await;

    shop.shopper("ann").cancel(&order.id()).await.accepted();
    wait_until(2, read_length).await;
}

#[tokio::test]
async fn shopper_allowance_is_the_largest_quantity_that_an_order_accepts() {
    let shop = Shop::open_with(&[("DOORBUSTER_MAX_LAPSED_HOLDS", "2")]).await;
    let sale = Sale::of(10).limit(3).skus_per_product(2).set_up(&shop).await;
    let shopper = shop.shopper("ann");
    let read_allowance = async |client: &Client| read_good_field(client, &sale.good, "shopperAllowance").await;
    assert_eq!(read_allowance(&shopper).await, 3);
    assert_eq!(
        [read_allowance(&shop.visitor()).await, read_allowance(&shop.service()).await],
        [Value::Null, Value::Null]
    );

    let sibling_order = shopper.buy(&sale.goods[1], 2).await.accepted();
    assert_eq!([read_allowance(&shopper).await, read_allowance(&shop.shopper("bob")).await], [1, 3]);
    assert_eq!(shopper.buy(&sale.good, 2).await.outcome(), "LIMIT_REACHED");

    shopper.cancel(&sibling_order.id()).await.accepted();
    assert_eq!(read_allowance(&shopper).await, 3);
    shopper.cancel(&shopper.buy(&sale.good, 3).await.accepted().id()).await.accepted();
    assert_eq!(read_allowance(&shopper).await, 0);
    assert_eq!(shopper.buy(&sale.good, 1).await.outcome(), "LIMIT_REACHED");
}

#[tokio::test]
async fn a_sku_leads_to_its_running_good_or_else_the_next_revealed_one() {
    let mut shop = Shop::open().await;
    let input = with(activity_input(TOMORROW), json!({ "revealAt": at(TOMORROW, "09:00:00") }));
    let sale = Sale::of(5).set_up(&shop).await;
    let next_activity = shop.operator().announce_activity(input).await.accepted().id();
    let next_good = shop.put_on_sale(&next_activity, json!([application_input(SKU)])).await.remove(0);
    let read_good_id =
        async |client: Client| client.read("sku", SKU, "promotionGood { id }").await["promotionGood"]["id"].clone();
    assert_eq!(read_good_id(shop.visitor()).await, sale.good);

    shop.travel_to(at(TODAY, "12:00:00")).await;
    assert_eq!(read_good_id(shop.visitor()).await, Value::Null);
    assert_eq!(read_good_id(shop.service()).await, next_good);
    assert_eq!(read_good_id(shop.shopper("ann")).await, Value::Null);

    shop.travel_to(at(TOMORROW, "09:00:00")).await;
    assert_eq!(read_good_id(shop.visitor()).await, next_good);
}
