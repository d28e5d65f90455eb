//! Placing an order: stock, limits, the clock and idempotency keys.

use chrono::{DateTime, TimeDelta, Utc};
use futures_util::future::join_all;
use reqwest::Method;

use crate::support::*;

#[tokio::test]
async fn an_order_holds_its_units_at_the_sale_price() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).limit(3).hold_seconds(600).set_up(&shop).await;
    let (ann, asked_at) = (shop.shopper("ann"), shop.now());

    let order = ann.buy(&sale.good, 3).await.accepted();

    assert_eq!(order["status"], "RESERVED");
    assert_eq!(order["shopperId"], "ann");
    assert_eq!(order["promotionGood"].id(), sale.good);
    assert_eq!(order["quantity"], 3);
    assert_eq!((order["unitPrice"].text(), order["total"].text()), ("9.90", "29.70"));
    let created_at = order["createdAt"].instant();
    assert!((asked_at - TimeDelta::milliseconds(2)..=shop.now()).contains(&created_at), "{created_at}");
    assert_eq!(order["expiresAt"].instant() - created_at, TimeDelta::seconds(600));
    assert_eq!(ann.order(&order.id()).await, order);
    assert_eq!(ann.stock(&sale.good).await, [2, 3, 0]);
}

#[tokio::test]
async fn an_order_is_filled_whole_or_not_at_all() {
    let shop = Shop::open().await;
    let sale = Sale::of(3).limit(3).set_up(&shop).await;
    shop.shopper("ann").buy(&sale.good, 2).await.accepted();
    let bob = shop.shopper("bob");

    assert_eq!(bob.buy(&sale.good, 2).await.outcome(), "SOLD_OUT");
    assert_eq!(bob.buy(&sale.good, i32::MAX.into()).await.outcome(), "SOLD_OUT");
    assert_eq!(bob.buy(&sale.good, 1).await.outcome(), "OK");
    assert_eq!(bob.buy(&sale.good, 1).await.outcome(), "SOLD_OUT");
    assert_eq!(bob.stock(&sale.good).await, [0, 3, 0]);
}

#[tokio::test]
async fn bad_input_is_named_and_fails_nobody_elses_order() {
    let shop = Shop::open().await;
    let sale = Sale::of(50).limit(50).set_up(&shop).await;
    let ann = shop.shopper("ann");
    let (longest, too_long) = ("茶".repeat(100), "茶".repeat(101));
    let cases = [
        (1, "fine", None),
        (0, "key", Some("INVALID input.quantity")),
        (-1, "key", Some("INVALID input.quantity")),
        (1, "", Some("INVALID input.idempotencyKey")),
        (1, "a\u{0}b", Some("INVALID input.idempotencyKey")),
        (1, &too_long, Some("INVALID input.idempotencyKey")),
        (1, &longest, None),
    ];

    let responses = join_all(cases.map(|(quantity, key, _)| ann.buy_with_key(&sale.good, quantity, key))).await;

    for (response, (_, key, problem)) in responses.iter().zip(cases) {
        assert_eq!(response.problems(), Vec::from_iter(problem), "{key}");
    }
    assert_eq!(ann.stock(&sale.good).await, [48, 2, 0]);
}

#[tokio::test]
async fn the_limit_counts_reserved_and_confirmed_units_over_all_skus_of_a_product() {
    let shop = Shop::open().await;
    let sale = Sale::of(10).limit(3).products(2).skus_per_product(2).set_up(&shop).await;
    let [red, blue, other_product, _] = &sale.goods[..] else { unreachable!() };
    let ann = shop.shopper("ann");
    let paid = ann.buy(red, 1).await.accepted().id();
    shop.service().confirm(&paid).await.accepted();
    ann.buy(blue, 1).await.accepted();

    assert_eq!(ann.buy(blue, 2).await.outcome(), "LIMIT_REACHED");
    assert_eq!(ann.buy(blue, 1).await.outcome(), "OK");
    assert_eq!(ann.buy(red, 1).await.outcome(), "LIMIT_REACHED");
    assert_eq!(ann.buy(other_product, 3).await.outcome(), "OK");
    assert_eq!(shop.shopper("bob").buy(red, 3).await.outcome(), "OK");
}

#[tokio::test]
async fn the_limit_spans_the_ranges_of_an_activity_and_not_other_activities() {
    let mut shop = Shop::open().await;
    shop.fill_catalogue().await;
    let today = shop.operator().announce_activity(activity_input(TODAY)).await.accepted().id();
    let tomorrow = shop.operator().announce_activity(activity_input(TOMORROW)).await.accepted().id();
    let afternoon = with(application_input("kettle-blue"), json!({ "hour": 14 }));
    let kettles = shop.put_on_sale(&today, json!([application_input("kettle-red"), afternoon])).await;
    let next_day = shop.put_on_sale(&tomorrow, json!([application_input("kettle-red")])).await;
    let ann = shop.shopper("ann");
    shop.service().confirm(&ann.buy(&kettles[0], 1).await.accepted().id()).await.accepted();

    shop.travel_to(at(TODAY, "14:00:00")).await;
    assert_eq!(ann.buy(&kettles[1], 1).await.outcome(), "LIMIT_REACHED");
    shop.travel_to(at(TOMORROW, "10:00:00")).await;
    assert_eq!(ann.buy(&next_day[0], 1).await.outcome(), "OK");
}

#[tokio::test]
async fn refusals_come_in_a_fixed_order() {
    let mut shop = Shop::open().await;
    let sale = Sale::of(2).hours(11, 12).set_up(&shop).await;
    let ann = shop.shopper("ann");
    let beyond_stock_and_limit = async || ann.buy(&sale.good, 3).await.outcome();

    for unknown in ["999999", "no-such-good", ""] {
        assert_eq!(ann.buy(unknown, 3).await.outcome(), "NOT_FOUND");
    }
    assert_eq!(beyond_stock_and_limit().await, "NOT_STARTED");
    shop.travel_to(at(TODAY, "11:00:00")).await;
    assert_eq!(beyond_stock_and_limit().await, "SOLD_OUT");
    assert_eq!(ann.buy(&sale.good, 2).await.outcome(), "LIMIT_REACHED");
    shop.travel_to(at(TODAY, "12:00:00")).await;
    assert_eq!(beyond_stock_and_limit().await, "ENDED");
}

/// Orders without a break across `edge`. Only a request that is under way at that instant may get either answer.
async fn assert_response_changes_at(shop: &mut Shop, good: &str, edge: DateTime<Utc>, before: &str, after: &str) {
    let ann = shop.shopper("ann");
    shop.travel_to(edge - TimeDelta::milliseconds(1500)).await;
    loop {
        let sent = shop.now();
        let outcome = ann.buy(good, 1).await.outcome();
        if shop.now() < edge {
            assert_eq!(outcome, before, "sent at {sent}");
        } else if sent >= edge {
            return assert_eq!(outcome, after, "sent at {sent}");
        }
    }
}

#[tokio::test]
async fn a_range_opens_and_closes_by_the_clock() {
    let mut shop = Shop::open().await;
    let sale = Sale::of(SKU_STOCK).limit(SKU_STOCK).hours(11, 12).set_up(&shop).await;
    let (opens, closes) = (at(TODAY, "11:00:00"), at(TODAY, "12:00:00"));

    assert_response_changes_at(&mut shop, &sale.good, opens, "NOT_STARTED", "OK").await;
    assert_response_changes_at(&mut shop, &sale.good, closes, "OK", "ENDED").await;

    for order in shop.operator().orders(json!({})).await {
        assert!((opens..closes).contains(&order["createdAt"].instant()), "{order}");
    }
}

#[tokio::test]
async fn a_retry_returns_the_order_after_a_sell_out_a_restart_and_the_end_of_the_range() {
    let mut shop = Shop::open().await;
    let sale = Sale::of(1).hold_seconds(86_400).set_up(&shop).await;
    let ann = shop.shopper("ann");
    let retry = async || ann.buy_with_key(&sale.good, 1, "key").await.accepted();
    let order = retry().await;

    // Several times, because a node needs a moment before it refuses from memory.
    for _ in 0..10 {
        assert_eq!(shop.shopper("bob").buy(&sale.good, 1).await.outcome(), "SOLD_OUT");
        assert_eq!(retry().await, order);
    }
    shop.restart().await;
    assert_eq!(retry().await, order);
    shop.travel_to(at(TOMORROW, "01:00:00")).await;
    assert_eq!(shop.shopper("bob").buy(&sale.good, 1).await.outcome(), "ENDED");
    assert_eq!(retry().await, order);
}

#[tokio::test]
async fn a_retry_returns_the_order_in_its_present_state() {
    let shop = Shop::open().await;
    let sale = Sale::of(1).set_up(&shop).await;
    let ann = shop.shopper("ann");
    let order = ann.buy_with_key(&sale.good, 1, "key").await.accepted().id();
    let cancelled = ann.cancel(&order).await.accepted();

    // Someone else takes the unit, so the retry comes from a shopper who holds nothing of a sold-out good.
    wait_until("OK", async || shop.shopper("bob").buy(&sale.good, 1).await.outcome()).await;

    for _ in 0..10 {
        assert_eq!(ann.buy_with_key(&sale.good, 1, "key").await.accepted(), cancelled);
    }
}

#[tokio::test]
async fn the_same_key_with_other_input_never_makes_an_order() {
    let shop = Shop::open().await;
    let sale = Sale::of(3).limit(3).set_up(&shop).await;
    let ann = shop.shopper("ann");
    ann.buy_with_key(&sale.good, 1, "key").await.accepted();

    assert_eq!(ann.buy_with_key(&sale.good, 2, "key").await.outcome(), "IDEMPOTENCY_CONFLICT");
    shop.shopper("bob").buy(&sale.good, 2).await.accepted();
    assert_eq!(ann.buy_with_key(&sale.good, 2, "key").await.outcome(), "IDEMPOTENCY_CONFLICT");
    assert_eq!(ann.orders(json!({})).await.len(), 1);
}

#[tokio::test]
async fn a_key_belongs_to_one_shopper_and_one_good() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).limit(2).skus_per_product(2).set_up(&shop).await;

    for (shopper, good) in [("ann", 0), ("bob", 0), ("ann", 1)] {
        shop.shopper(shopper).buy_with_key(&sale.goods[good], 1, "key").await.accepted();
    }

    assert_eq!(shop.operator().orders(json!({})).await.len(), 3);
}

#[tokio::test]
async fn a_refusal_does_not_use_a_key_up() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).set_up(&shop).await;
    let ann = shop.shopper("ann");

    assert_eq!(ann.buy_with_key(&sale.good, 6, "key").await.outcome(), "SOLD_OUT");
    assert_eq!(ann.buy_with_key(&sale.good, 2, "key").await.outcome(), "LIMIT_REACHED");
    assert_eq!(ann.buy_with_key(&sale.good, 1, "key").await.outcome(), "OK");
}

#[tokio::test]
async fn only_the_service_orders_on_a_shoppers_behalf() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).set_up(&shop).await;
    let for_ann = with(order_input(&sale.good, 1, "key"), json!({ "shopperId": "ann" }));
    let (query, variables) = order_place(for_ann.clone());

    assert_eq!(shop.shopper("bob").send(&query, variables).await.code(), "FORBIDDEN");
    assert_eq!(shop.service().buy(&sale.good, 1).await.problems(), ["INVALID input.shopperId"]);
    let order = shop.service().place(for_ann).await.accepted();

    assert_eq!(order["shopperId"], "ann");
    assert_eq!(shop.shopper("ann").buy_with_key(&sale.good, 1, "key").await.accepted(), order);
    assert_eq!(shop.shopper("ann").buy(&sale.good, 1).await.outcome(), "LIMIT_REACHED");
}

#[tokio::test]
async fn aliases_and_batches_place_nothing() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).limit(5).set_up(&shop).await;
    let ann = shop.shopper("ann");
    let mut socket = ann.socket().await;
    let place = |key| {
        format!(
            r#"orderPlace(input: {{ promotionGoodId: "{}", idempotencyKey: "{key}" }}) {{ order {{ id }} }}"#,
            sale.good
        )
    };
    let (first, second) = (place("a"), place("b"));

    for query in [
        format!("mutation {{ a: {first} b: {second} }}"),
        format!("mutation {{ a: {first} ... on Mutation {{ b: {second} }} }}"),
        format!("mutation {{ a: {first} ...more }} fragment more on Mutation {{ b: {second} }}"),
    ] {
        assert_eq!(ann.send(&query, json!({})).await.code(), "BAD_REQUEST", "{query}");
        assert_eq!(socket.send(&query, json!({})).await.code(), "BAD_REQUEST", "{query}");
    }
    // One response key cannot carry two different orders either.
    let clash = format!("mutation {{ {first} {second} }}");
    assert_eq!(ann.send(&clash, json!({})).await.code(), "BAD_REQUEST");
    let batch = [first, second].map(|field| json!({ "query": format!("mutation {{ {field} }}") }));
    assert_eq!(Reply::to(ann.request(Method::POST, "/graphql").json(&batch)).await.code(), "BAD_REQUEST");

    assert_eq!(ann.orders(json!({})).await.len(), 0);
}

#[tokio::test]
async fn orders_are_listed_by_good_and_status() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).products(2).set_up(&shop).await;
    let buy = async |shopper, good: usize| shop.shopper(shopper).buy(&sale.goods[good], 1).await.accepted().id();
    let (paid, held, elsewhere) = (buy("ann", 0).await, buy("bob", 0).await, buy("ann", 1).await);
    shop.service().confirm(&paid).await.accepted();
    let listed = async |who: Client, filter| sorted(who.orders(filter).await.iter().map(Json::id));

    assert_eq!(listed(shop.operator(), json!({ "good": sale.good })).await, sorted([&*paid, &*held]));
    assert_eq!(listed(shop.service(), json!({ "status": "RESERVED" })).await, sorted([&*held, &*elsewhere]));
    assert_eq!(listed(shop.operator(), json!({ "good": sale.good, "status": "CONFIRMED" })).await, [&*paid]);
    assert_eq!(listed(shop.shopper("ann"), json!({})).await, sorted([&*paid, &*elsewhere]));
    assert_eq!(listed(shop.shopper("ann"), json!({ "good": sale.good })).await, [&*paid]);
    assert_eq!(listed(shop.operator(), json!({ "good": "no-such-good" })).await, [""; 0]);
}
