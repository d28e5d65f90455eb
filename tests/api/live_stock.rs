//! The `slotStock` subscription.

use std::time::Instant;

use crate::support::*;

/// The values that arrive for one good, up to the expected one.
async fn values_until(socket: &mut Socket, good: &str, expected: i64) -> Vec<i64> {
    let mut values = Vec::new();
    while values.last() != Some(&expected) {
        let message = socket.next().await;
        let of_good = message["goods"].items().iter().filter(|each| each["id"] == good);
        values.extend(of_good.map(|each| each["remaining"].number()));
    }
    values
}

fn assert_never_rises(values: &[i64]) {
    assert!(
        values.is_sorted_by(|earlier, later| earlier >= later),
        "an older value came after a newer one: {values:?}"
    );
}

#[tokio::test]
async fn the_present_stock_comes_first_and_then_only_what_changes() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).products(3).set_up(&shop).await;
    let ann = shop.shopper("ann");
    ann.buy(&sale.goods[0], 1).await.accepted();

    let mut socket = shop.visitor().watch_stock(&sale.range).await;
    let first = socket.next().await;
    let stock = first["goods"].items().iter().map(|good| (good.id(), good["remaining"].number()));
    assert_eq!(sorted(stock), sorted(sale.goods.iter().cloned().zip([4, 5, 5])));

    let order = ann.buy(&sale.goods[1], 1).await.accepted().id();
    let second = socket.next().await;
    assert_eq!(second["goods"], json!([{ "id": sale.goods[1], "remaining": 4 }]));
    assert!((first["at"].instant()..=shop.now()).contains(&second["at"].instant()));

    ann.cancel(&order).await.accepted();
    assert_eq!(socket.next().await["goods"], json!([{ "id": sale.goods[1], "remaining": 5 }]));
}

#[tokio::test]
async fn a_later_subscriber_also_starts_from_the_present_stock() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).set_up(&shop).await;
    let mut early = shop.visitor().watch_stock(&sale.range).await;
    shop.shopper("ann").buy(&sale.good, 1).await.accepted();
    values_until(&mut early, &sale.good, 4).await;

    let mut late = shop.visitor().watch_stock(&sale.range).await;

    assert_eq!(values_until(&mut late, &sale.good, 4).await, [4]);
}

#[tokio::test]
async fn a_subscription_can_be_narrowed_to_some_goods() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).products(2).set_up(&shop).await;
    let mut socket = shop.visitor().socket().await;
    socket.start(SLOT_STOCK, json!({ "range": sale.range, "goods": [sale.goods[1]] })).await;
    assert_eq!(socket.next().await["goods"].ids(), sale.goods[1..]);

    for good in &sale.goods {
        shop.shopper("ann").buy(good, 1).await.accepted();
    }

    assert_eq!(socket.next().await["goods"], json!([{ "id": sale.goods[1], "remaining": 4 }]));
}

#[tokio::test]
async fn subscribers_to_the_same_change_each_get_their_own_fields_and_goods() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).products(2).set_up(&shop).await;
    let query = "subscription($range: ID!, $goods: [ID!], $held: Boolean!) {
        slotStock(rangeId: $range, promotionGoodIds: $goods) { goods { ...Units } }
    }
    fragment Units on GoodStock { units: remaining @skip(if: $held) held: reserved @include(if: $held) }";
    let renamed = query.replace("units:", "free:");
    let mut subscribers = Vec::new();
    for (query, good, held, expected) in [
        (query, 0, false, json!({ "units": 4 })),
        (query, 0, false, json!({ "units": 4 })),
        (query, 0, true, json!({ "held": 1 })),
        (&renamed, 0, false, json!({ "free": 4 })),
        (query, 1, false, json!({ "units": 3 })),
    ] {
        let mut socket = shop.visitor().socket().await;
        socket.start(query, json!({ "range": sale.range, "goods": [sale.goods[good]], "held": held })).await;
        socket.next().await;
        subscribers.push((socket, expected));
    }

    let (ann, bob, eve) = (shop.shopper("ann"), shop.shopper("bob"), shop.shopper("eve"));
    tokio::join!(ann.buy(&sale.goods[0], 1), bob.buy(&sale.goods[1], 1), eve.buy(&sale.goods[1], 1));

    for (mut socket, expected) in subscribers {
        let mut goods = socket.next().await["goods"].clone();
        if expected["units"] == 3 && goods[0]["units"] == 4 {
            goods = socket.next().await["goods"].clone();
        }
        assert_eq!(goods, json!([expected]));
    }
}

#[tokio::test]
async fn a_good_approved_later_and_an_expired_hold_both_show() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).hold_seconds(1).set_up(&shop).await;
    let mut socket = shop.visitor().watch_stock(&sale.range).await;
    socket.next().await;

    shop.fill_catalogue().await;
    let added = shop.put_on_sale(&sale.activity, json!([application_input("lamp")])).await.remove(0);
    assert_eq!(values_until(&mut socket, &added, 5).await, [5]);

    shop.shopper("ann").buy(&added, 1).await.accepted();
    assert_eq!(values_until(&mut socket, &added, 5).await, [4, 5]);
}

#[tokio::test]
async fn a_large_range_comes_in_messages_of_up_to_500_goods() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).products(6).skus_per_product(100).set_up(&shop).await;

    let mut socket = shop.visitor().watch_stock(&sale.range).await;
    let (first, second) = (socket.next().await["goods"].ids(), socket.next().await["goods"].ids());

    assert_eq!((first.len(), second.len()), (500, 100));
    assert_eq!(sorted([first, second].concat()), sorted(sale.goods));
}

#[tokio::test]
async fn a_rush_on_two_nodes_shows_in_order_at_most_ten_times_a_second_down_to_the_last_value() {
    let mut shop = Shop::open().await;
    let nodes = [shop.node().clone(), shop.add_node().await];
    let sale = Sale::of(120).limit(120).set_up(&shop).await;
    let started = Instant::now();
    let mut socket = shop.visitor().watch_stock(&sale.range).await;
    socket.next().await;
    let buy_half = async |node| {
        for _ in 0..60 {
            shop.shopper("ann").via(node).buy(&sale.good, 1).await.accepted();
            sleep_ms(10).await;
        }
    };

    let (values, (), ()) =
        tokio::join!(values_until(&mut socket, &sale.good, 0), buy_half(&nodes[0]), buy_half(&nodes[1]));

    assert_never_rises(&values);
    let elapsed = started.elapsed();
    assert!(values.len() as f64 <= elapsed.as_secs_f64() * 10.0 + 1.0, "{values:?} in {elapsed:?}");
}

#[tokio::test]
async fn redis_carries_stock_to_a_node_that_cannot_reach_postgres() {
    let mut shop = Shop::open().await;
    let proxy = shop.proxy_database().await;
    let cut_off = shop.add_node().await;
    let sale = Sale::of(5).set_up(&shop).await;
    let mut socket = shop.visitor().via(&cut_off).watch_stock(&sale.range).await;
    socket.next().await;

    proxy.disconnect();
    shop.shopper("ann").buy(&sale.good, 1).await.accepted();

    assert_eq!(values_until(&mut socket, &sale.good, 4).await, [4]);
}

#[tokio::test]
async fn stock_crosses_nodes_while_redis_is_dead_hung_and_back() {
    let mut shop = Shop::open().await;
    let other_node = shop.add_node().await;
    let sale = Sale::of(6).limit(6).set_up(&shop).await;
    let ann = shop.shopper("ann");
    let mut socket = shop.visitor().via(&other_node).watch_stock(&sale.range).await;
    socket.next().await;
    let mut next_purchase_shows = async |remaining| {
        ann.buy(&sale.good, 1).await.accepted();
        assert_eq!(values_until(&mut socket, &sale.good, remaining).await, [remaining]);
    };

    next_purchase_shows(5).await;
    shop.redis.hang();
    next_purchase_shows(4).await;
    // What was published while it hung arrives late now.
    shop.redis.resume();
    next_purchase_shows(3).await;
    shop.redis.kill();
    next_purchase_shows(2).await;
    shop.redis.restart().unwrap();
    next_purchase_shows(1).await;
    next_purchase_shows(0).await;
}

#[tokio::test]
async fn the_last_value_arrives_although_its_node_died_before_publishing_it() {
    let mut shop = Shop::open().await;
    let doomed = shop.add_node().await;
    let sale = Sale::of(5).set_up(&shop).await;
    let mut socket = shop.visitor().watch_stock(&sale.range).await;
    socket.next().await;

    shop.shopper("ann").via(&doomed).buy(&sale.good, 1).await.accepted();
    doomed.kill();

    assert_eq!(values_until(&mut socket, &sale.good, 4).await, [4]);
}

#[tokio::test]
async fn a_slow_reader_skips_values_and_holds_nobody_up() {
    const PURCHASES: i64 = 12;
    let shop = Shop::open().await;
    let sale = Sale::of(PURCHASES).limit(PURCHASES).products(4).skus_per_product(100).set_up(&shop).await;
    // Long aliases make the first message 10 MB, more than the kernel buffers hold, so the server's write blocks.
    let aliases: String = (0..190).map(|n| format!("{n:x>120}: id ")).collect();
    let padded = SLOT_STOCK.replace("remaining", &format!("remaining {aliases}"));
    let mut slow = shop.visitor().socket().await;
    slow.start(&padded, json!({ "range": sale.range })).await;
    let mut quick = shop.visitor().watch_stock(&sale.range).await;

    for remaining in (0..PURCHASES).rev() {
        shop.shopper("ann").buy(&sale.good, 1).await.accepted();
        values_until(&mut quick, &sale.good, remaining).await;
    }

    let values = values_until(&mut slow, &sale.good, 0).await;
    assert_never_rises(&values);
    assert!(values.len() <= 4, "values were queued for the slow reader: {values:?}");
}

#[tokio::test]
async fn a_change_is_serialized_once_for_subscribers_with_the_same_selection() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).set_up(&shop).await;
    let mut sockets = Vec::new();
    for root_key in ["slotStock", "slotStock", "slotStock", "renamed"] {
        let mut socket = shop.visitor().socket().await;
        let query = SLOT_STOCK.replace("slotStock", &format!("{root_key}: slotStock"));
        socket.send(&query, json!({ "range": sale.range })).await;
        sockets.push((socket, root_key));
    }
    // A subscriber joins the shared messages 100 ms after its first, so the first change may still be its own.
    let mut messages = Vec::new();
    for (shopper, remaining) in [("ann", 4), ("bob", 3)] {
        shop.shopper(shopper).buy(&sale.good, 1).await.accepted();
        messages.clear();
        for (socket, root_key) in &mut sockets {
            let message = socket.result_of("1").await.data()[*root_key].clone();
            assert_eq!(message["goods"], json!([{ "id": sale.good, "remaining": remaining }]));
            messages.push(message);
        }
    }

    // `at` has microseconds, so separate serializations differ.
    assert_eq!([&messages[1], &messages[2]], [&messages[0]; 2]);
    assert_ne!(messages[3]["at"], messages[0]["at"]);
}
