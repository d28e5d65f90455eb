//! Several orders in one request: all or none.

use crate::support::*;

#[tokio::test]
async fn a_cart_holds_every_line_and_a_retry_returns_the_same_orders() {
    let mut shop = Shop::open().await;
    let other_node = shop.add_node().await;
    let sale = Sale::of(2).limit(2).products(3).set_up(&shop).await;
    let (ann, lines) = (shop.shopper("ann"), [(&*sale.goods[2], 2), (&*sale.goods[0], 1)]);

    let orders = ann.place_cart(&lines, "cart").await.accepted();

    let placed: Vec<_> =
        orders.items().iter().map(|order| (order["promotionGood"]["id"].text(), order["quantity"].number())).collect();
    assert_eq!(placed, lines);
    assert_eq!(ann.via(&other_node).place_cart(&lines, "cart").await.accepted(), orders);
    let changed = ann.place_cart(&[(&sale.goods[2], 1), lines[1], (&sale.goods[1], 1)], "cart").await;
    let expected =
        ["IDEMPOTENCY_CONFLICT input.lines.0.promotionGoodId", "IDEMPOTENCY_CONFLICT input.lines.2.promotionGoodId"];
    assert_eq!(changed.problems(), expected);
    assert_eq!(ann.orders(json!({})).await.len(), 2);
    shop.assert_counters_agree();
}

#[tokio::test]
async fn a_rejected_cart_names_each_failing_line_and_holds_nothing() {
    let shop = Shop::open().await;
    let sale = Sale::of(3).limit(4).products(3).skus_per_product(2).set_up(&shop).await;
    let (ann, goods) = (shop.shopper("ann"), &sale.goods);
    shop.operator().pause_good(&goods[4]).await.accepted();

    let lines = [(&*goods[0], 3), (&goods[1], 2), (&goods[2], 4), (&goods[3], 1), (&goods[4], 1), ("999", 1)];
    let rejected = ann.place_cart(&lines, "cart").await;

    let expected = [
        "LIMIT_REACHED input.lines.1.promotionGoodId",
        "NOT_FOUND input.lines.5.promotionGoodId",
        "PAUSED input.lines.4.promotionGoodId",
        "SOLD_OUT input.lines.2.promotionGoodId",
    ];
    assert_eq!((rejected.problems(), &rejected["orders"]), (expected.map(String::from).to_vec(), &json!([])));
    assert!(ann.orders(json!({})).await.is_empty());
    assert_eq!(ann.place_cart(&[lines[0], lines[3]], "cart").await.accepted().items().len(), 2);
}

#[tokio::test]
async fn a_cart_has_one_to_fifty_distinct_lines() {
    let shop = Shop::open().await;
    let sale = Sale::of(1).products(51).set_up(&shop).await;
    let (ann, lines) = (shop.shopper("ann"), sale.goods.iter().map(|good| (&**good, 1)).collect::<Vec<_>>());

    assert_eq!(ann.place_cart(&[], "cart").await.problems(), ["INVALID input.lines"]);
    assert_eq!(ann.place_cart(&lines, "cart").await.problems(), ["INVALID input.lines"]);
    let invalid = ann.place_cart(&[lines[0], lines[0], (lines[1].0, 0)], "cart").await;
    assert_eq!(invalid.problems(), ["INVALID input.lines.1.promotionGoodId", "INVALID input.lines.2.quantity"]);

    let orders = ann.place_cart(&lines[..50], "cart").await.accepted().ids();
    assert_eq!(ann.cancel_orders(&[orders[0].clone(), orders[0].clone()]).await.problems(), ["INVALID ids.1"]);
    assert_eq!(shop.service().confirm_orders(&orders, "payment").await.accepted().ids(), orders);
    shop.assert_counters_agree();
}

#[tokio::test]
async fn confirming_and_cancelling_apply_to_all_orders_or_to_none() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).products(4).set_up(&shop).await;
    let (ann, service) = (shop.shopper("ann"), shop.service());
    let orders =
        ann.place_cart(&sale.goods.iter().map(|good| (&**good, 1)).collect::<Vec<_>>(), "cart").await.accepted().ids();
    ann.cancel(&orders[2]).await.accepted();
    service.confirm_payment(&orders[3], "earlier").await.accepted();

    assert_eq!(
        service.confirm_orders(&orders, "payment").await.problems(),
        ["ALREADY_PAID ids.3", "ORDER_EXPIRED ids.2"]
    );
    assert_eq!(ann.cancel_orders(&orders).await.problems(), ["WRONG_STATUS ids.3"]);
    assert_eq!(shop.shopper("bob").cancel_orders(&orders[..1]).await.problems(), ["NOT_FOUND ids.0"]);
    assert_eq!([ann.order_status(&orders[0]).await, ann.order_status(&orders[1]).await], ["RESERVED"; 2]);

    let cancelled = ann.cancel_orders(&orders[..3]).await.accepted();
    assert!(cancelled.items().iter().all(|order| order["status"] == "CANCELLED"), "{cancelled}");
    assert_eq!(ann.cancel_orders(&orders[..3]).await.accepted(), cancelled);
    shop.assert_counters_agree();
}

#[tokio::test]
async fn late_payments_in_one_request_share_the_free_units() {
    let mut shop = Shop::open().await;
    let sale = Sale::of(2).set_up(&shop).await;
    let orders = run_concurrently(2, async |number| {
        shop.shopper(&format!("late-{number}")).buy(&sale.good, 1).await.accepted().id()
    })
    .await;
    shop.travel_to(at(TODAY, "11:00:00")).await;
    wait_until("OK", async || shop.shopper("ann").buy(&sale.good, 1).await.outcome()).await;

    assert_eq!(shop.service().confirm_orders(&orders, "payment").await.problems(), ["ORDER_EXPIRED ids.1"]);

    assert_eq!(shop.service().order_status(&orders[0]).await, "EXPIRED");
    shop.assert_counters_agree();
}

#[tokio::test]
async fn carts_in_opposite_lot_order_on_two_nodes_are_never_split() {
    let mut shop = Shop::prepare().await;
    let nodes: [Node; 2] = shop.add_nodes().await;
    let sale = Sale::of(60).products(3).set_up(&shop).await;

    let payloads = run_concurrently(200, async |number| {
        let mut lines: Vec<_> = sale.goods.iter().map(|good| (&**good, 1)).collect();
        if number % 4 < 2 {
            lines.reverse();
        }
        shop.shopper(&format!("shopper-{number}")).via(&nodes[number % 2]).place_cart(&lines, "cart").await
    })
    .await;

    let count_with = |order_count, error_count| {
        let sizes =
            payloads.iter().map(|payload| (payload["orders"].items().len(), payload["userErrors"].items().len()));
        sizes.filter(|sizes| *sizes == (order_count, error_count)).count()
    };
    assert_eq!((count_with(3, 0), count_with(0, 3)), (60, 140));
    assert_eq!(shop.operator().orders(json!({})).await.len(), 180);
    shop.assert_counters_agree();
}
