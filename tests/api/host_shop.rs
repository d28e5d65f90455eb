//! A host shop through a whole day. It knows only what its webhook is told, and must always end up
//! with the prices, shelves and stock that the API shows.

use std::collections::BTreeMap;

use crate::support::*;

const SKUS: [&str; 5] = ["kettle-red", "kettle-blue", "toaster", "lamp", "voucher"];

#[derive(Debug, Default, PartialEq)]
struct Books {
    prices: BTreeMap<String, String>,
    shelves: BTreeMap<String, bool>,
    /// Remaining, reserved and sold, by good.
    stock: BTreeMap<String, [i64; 3]>,
}

fn books_from(events: &[Value]) -> Books {
    let mut books = Books::default();
    let mut statuses = BTreeMap::new();
    for event in events {
        let (kind, data) = (event["type"].text(), &event["data"]);
        let field = |name: &str| data[name].text().to_owned();
        match kind {
            "sku.price_changed" => books.prices.extend([(field("skuId"), field("price"))]),
            "sku.shelved" | "sku.unshelved" => books.shelves.extend([(field("skuId"), kind == "sku.shelved")]),
            "application.approved" => {
                books.stock.extend([(field("promotionGoodId"), [data["quantity"].number(), 0, 0])])
            }
            "promotion_good.adjusted" => {
                books.stock.get_mut(&field("promotionGoodId")).unwrap()[0] += data["by"].number()
            }
            "promotion_good.settled" => assert_eq!(data["unsold"], books.stock[&field("promotionGoodId")][0]),
            _ if kind.starts_with("order.") => {
                let counter = match kind {
                    "order.reserved" => 1,
                    "order.confirmed" => 2,
                    "order.refunded" if data["restocked"] == false => 2,
                    _ => 0,
                };
                let stock = books.stock.get_mut(&field("promotionGoodId")).unwrap();
                stock[statuses.insert(field("orderId"), counter).unwrap_or(0)] -= data["quantity"].number();
                stock[counter] += data["quantity"].number();
            }
            _ => {}
        }
    }
    books
}

async fn books_in_api(shop: &Shop, goods: &[String]) -> Books {
    let mut books = Books::default();
    for sku in SKUS {
        let shown = shop.service().read("sku", sku, "currentPrice onShelf").await;
        books.prices.insert(sku.into(), shown["currentPrice"].text().into());
        books.shelves.insert(sku.into(), shown["onShelf"] == true);
    }
    for good in goods {
        books.stock.insert(good.clone(), shop.visitor().stock(good).await);
    }
    books
}

/// Also checks the prices in force, in the order of `SKUS`, with a `-` before a SKU that is off the shelf.
async fn assert_in_step(shop: &Shop, receiver: &Receiver, goods: &[String], expected: [&str; 5]) {
    sleep_ms(300).await;
    let shown = books_in_api(shop, goods).await;
    let storefront = SKUS.map(|sku| format!("{}{}", if shown.shelves[sku] { "" } else { "-" }, shown.prices[sku]));
    assert_eq!(storefront, expected);
    wait_until(shown, async || books_from(&receiver.events())).await;
}

/// As a checkout would: quotes the cart, orders at the flash price, and pays what was quoted.
async fn check_out(shop: &Shop, name: &str, sku: &str, units: i64) -> String {
    let shopper = shop.shopper(name);
    let quote = shopper.quote(json!([line(sku, units)])).await;
    let order = shopper.buy(&quote["lines"][0]["promotionGood"].id(), units).await.accepted();
    assert_eq!([&order["total"], &shopper.quote(json!([line(sku, units)])).await["total"]], [&quote["total"]; 2]);
    shop.service().confirm(&order.id()).await.accepted().id()
}

#[tokio::test]
async fn a_host_shop_stays_in_step_from_events_alone_through_downtime_and_refused_deliveries() {
    let mut shop = Shop::prepare().await;
    let receiver = Receiver::of(&mut shop).await;
    shop.add_nodes::<2>().await;
    let (service, operator) = (shop.service(), shop.operator());
    let sync = async |product: &str, sku: &str, changes| {
        let product = json!({ "id": product, "name": product, "skus": [with(sku_input(sku), changes)] });
        service.upsert_products(json!([product])).await.accepted();
    };

    // The morning: catalogue, scheduled prices, and a sale with three ranges.
    shop.fill_catalogue().await;
    sync("lamp", "lamp", json!({ "listed": false })).await;
    service
        .set_price_rules("toaster", json!([rule("80", 5, at(TODAY, "11:30:00"), at(TODAY, "19:00:00"))]))
        .await
        .accepted();
    let ranges = json!([{ "hour": 11, "endHour": 13 }, { "hour": 14, "endHour": 15 }, { "hour": 17, "endHour": 20 }]);
    let day = with(activity_input(TODAY), json!({ "hidesOtherSkus": true, "ranges": ranges }));
    let activity = operator.announce_activity(day).await.accepted().id();
    let offer = |sku, hour| with(application_input(sku), json!({ "hour": hour, "limitPerShopper": 3 }));
    let goods = shop
        .put_on_sale(
            &activity,
            json!([offer("kettle-red", 11), offer("toaster", 11), offer("voucher", 14), offer("lamp", 17)]),
        )
        .await;
    sync("toaster", "toaster", json!({ "stock": 3 })).await;
    assert_in_step(&shop, &receiver, &goods, ["100.00", "100.00", "100.00", "-100.00", "100.00"]).await;

    // The first range: sales, a sell-out, a waitlist, a refund.
    shop.travel_to(at(TODAY, "11:45:00")).await;
    let refunded = check_out(&shop, "ann", "kettle-red", 2).await;
    check_out(&shop, "bob", "toaster", 2).await;
    shop.shopper("cat").buy(&goods[1], 1).await.accepted();
    shop.shopper("dan").join_waitlist(&goods[1]).await.accepted();
    service.refund(&refunded, false).await.accepted();
    assert_in_step(&shop, &receiver, &goods, ["9.90", "-100.00", "80.00", "-100.00", "100.00"]).await;

    // The receiver is down while a hold passes to the waitlist and operators step in.
    receiver.refuse(true);
    shop.travel_to(at(TODAY, "12:50:00")).await;
    shop.await_events("order.expired", 1).await;
    operator.adjust(&goods[0], 4, "more").await.accepted();
    operator.pause_good(&goods[0]).await.accepted();
    sync("kettle", "kettle-red", json!({ "price": "95" })).await;
    wait_until(true, async || receiver.deliveries().iter().filter(|delivery| !delivery.taken).count() >= 2).await;
    receiver.refuse(false);
    assert_in_step(&shop, &receiver, &goods, ["95.00", "-100.00", "80.00", "-100.00", "100.00"]).await;

    // Every server is down across the first range's end, all of the second, and the start of the third.
    shop.travel_to(at(TODAY, "17:30:00")).await;
    shop.await_events("order.expired", 2).await;
    let restocked = check_out(&shop, "eve", "lamp", 3).await;
    service.refund(&restocked, true).await.accepted();
    assert_in_step(&shop, &receiver, &goods, ["95.00", "100.00", "80.00", "9.90", "100.00"]).await;
    assert_eq!(shop.announced_prices("voucher").await, ["100.00", "9.90", "100.00"]);

    shop.travel_to(at(TOMORROW, "00:00:00")).await;
    assert_in_step(&shop, &receiver, &goods, ["95.00", "100.00", "100.00", "-100.00", "100.00"]).await;
    shop.await_events("promotion_good.settled", 4).await;
    wait_until(shop.feed().await, async || receiver.events()).await;
    assert_eq!(
        goods.iter().map(|good| books_from(&receiver.events()).stock[good]).collect::<Vec<_>>(),
        [[7, 0, 2], [1, 0, 2], [5, 0, 0], [5, 0, 0]]
    );
    shop.assert_counters_agree();
}
