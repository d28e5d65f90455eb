//! The `myOrders` subscription.

use crate::support::*;

const MY_ORDERS: &str = "subscription { myOrders { id status paymentReference promotionGood { id } } }";

async fn subscribe(client: Client) -> Socket {
    let mut socket = client.socket().await;
    socket.start(MY_ORDERS, json!({})).await;
    socket
}

/// Asserts that the next messages have these order ids and statuses.
async fn assert_next_changes(socket: &mut Socket, expected: &[(&str, &str)]) {
    for &(id, status) in expected {
        let order = socket.next().await;
        assert_eq!((order["id"].text(), order["status"].text()), (id, status));
    }
}

async fn place_order(shopper: &Client, good: &str) -> String {
    shopper.buy(good, 1).await.accepted().id()
}

#[tokio::test]
async fn it_starts_with_the_open_holds_and_then_reports_each_change_of_the_callers_orders_only() {
    let shop = Shop::open().await;
    let sale = Sale::of(9).limit(9).set_up(&shop).await;
    let (ann, service) = (shop.shopper("ann"), shop.service());
    let mut orders = Vec::new();
    for _ in 0..4 {
        orders.push(place_order(&ann, &sale.good).await);
    }
    service.confirm(&orders[0]).await.accepted();
    ann.cancel(&orders[1]).await.accepted();
    let others_order = place_order(&shop.shopper("bob"), &sale.good).await;

    let mut socket = subscribe(ann.clone()).await;
    assert_next_changes(&mut socket, &[(&orders[2], "RESERVED"), (&orders[3], "RESERVED")]).await;

    service.confirm(&others_order).await.accepted();
    ann.cancel(&orders[2]).await.accepted();
    let order = place_order(&ann, &sale.good).await;
    service.confirm(&order).await.accepted();
    service.refund(&order, true).await.accepted();
    let expected = [(&*orders[2], "CANCELLED"), (&order, "RESERVED"), (&order, "CONFIRMED"), (&order, "REFUNDED")];
    assert_next_changes(&mut socket, &expected).await;
}

#[tokio::test]
async fn a_hold_from_the_waitlist_and_its_expiry_arrive_on_another_node() {
    let mut shop = Shop::open().await;
    let other_node = shop.add_node().await;
    let sale = Sale::of(1).hold_seconds(3).set_up(&shop).await;
    let bob = shop.shopper("bob");
    let mut socket = subscribe(bob.via(&other_node)).await;
    place_order(&shop.shopper("ann"), &sale.good).await;
    bob.mutate("waitlistJoin", &[("promotionGoodId", "ID!", json!(sale.good))], "position").await;

    let hold = socket.next().await;

    assert_eq!((hold["status"].text(), hold["promotionGood"].id()), ("RESERVED", sale.good));
    assert_next_changes(&mut socket, &[(&hold.id(), "EXPIRED")]).await;
}

#[tokio::test]
async fn changes_cross_nodes_while_redis_is_hung_or_dead() {
    let mut shop = Shop::open().await;
    let other_node = shop.add_node().await;
    let sale = Sale::of(5).set_up(&shop).await;
    let ann = shop.shopper("ann");
    let order = place_order(&ann, &sale.good).await;
    let mut socket = subscribe(ann.via(&other_node)).await;
    socket.next().await;

    shop.redis.hang();
    shop.service().confirm(&order).await.accepted();
    assert_next_changes(&mut socket, &[(&order, "CONFIRMED")]).await;

    shop.redis.kill();
    shop.service().refund(&order, true).await.accepted();
    assert_next_changes(&mut socket, &[(&order, "REFUNDED")]).await;
}

#[tokio::test]
async fn changes_made_while_a_node_cannot_reach_postgres_arrive_afterwards_in_order() {
    let mut shop = Shop::open().await;
    let proxy = shop.proxy_database().await;
    let isolated_node = shop.add_node().await;
    let sale = Sale::of(5).limit(5).set_up(&shop).await;
    let ann = shop.shopper("ann");
    let first = place_order(&ann, &sale.good).await;
    let mut socket = subscribe(ann.via(&isolated_node)).await;
    socket.next().await;

    proxy.disconnect();
    ann.cancel(&first).await.accepted();
    let second = place_order(&ann, &sale.good).await;
    let arguments = [("id", "ID!", json!(second)), ("paymentReference", "String", json!("payment-7"))];
    shop.service().mutate("orderConfirm", &arguments, "order { id }").await;
    proxy.reconnect();

    assert_next_changes(&mut socket, &[(&first, "CANCELLED")]).await;
    for (status, reference) in [("RESERVED", Value::Null), ("CONFIRMED", json!("payment-7"))] {
        let order = socket.next().await;
        assert_eq!(
            (order.id(), order["status"].text(), &order["paymentReference"]),
            (second.clone(), status, &reference)
        );
    }
}

#[tokio::test]
async fn a_subscription_that_starts_during_purchases_reports_each_hold_once() {
    const ORDER_COUNT: usize = 30;
    let shop = Shop::open().await;
    let sale = Sale::of(99).limit(99).set_up(&shop).await;
    let ann = shop.shopper("ann");
    let (mut sockets, mut orders) = (Vec::new(), Vec::new());
    for _ in 0..ORDER_COUNT {
        let (socket, order) = tokio::join!(subscribe(ann.clone()), place_order(&ann, &sale.good));
        sockets.push(socket);
        orders.push(order);
    }

    let expected: Vec<_> = orders.iter().map(|id| (id.as_str(), "RESERVED")).collect();
    for socket in &mut sockets {
        assert_next_changes(socket, &expected).await;
    }
    ann.cancel(&orders[0]).await.accepted();
    for socket in &mut sockets {
        assert_next_changes(socket, &[(&orders[0], "CANCELLED")]).await;
    }
}

#[tokio::test]
async fn a_selection_that_could_resolve_over_10_000_values_or_that_searches_is_rejected() {
    let shop = Shop::open().await;
    let goods = "range { promotionGoods(first: 100) { nodes {";
    let query =
        format!("subscription {{ myOrders {{ promotionGood {{ {goods} {goods} id name }} }} }} }} }} }} }} }} }}");

    let reply = shop.shopper("ann").socket().await.send(&query, json!({})).await;

    assert_eq!(reply.code(), "BAD_REQUEST");
    assert!(reply.message().contains("10000"), "{}", reply.message());

    let search = r#"subscription { myOrders { promotionGood { range {
        promotionGoods(search: "kettle", first: 1) { nodes { id } } } } } }"#;
    let reply = shop.shopper("ann").socket().await.send(search, json!({})).await;
    assert!(reply.message().contains("cannot filter or sort"), "{}", reply.message());
}
