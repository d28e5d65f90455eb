//! Crowds on two server processes that share one database.

use chrono::TimeDelta;
use futures_util::future::join_all;

use crate::support::*;

struct Cluster {
    shop: Shop,
    nodes: [Node; 2],
}

impl Cluster {
    async fn open() -> Self {
        let mut shop = Shop::prepare().await;
        let nodes = shop.add_nodes().await;
        Self { shop, nodes }
    }

    /// Even numbers go to one node and odd ones to the other.
    fn shopper(&self, name: usize, node: usize) -> Client {
        self.shop.shopper(&format!("shopper-{name}")).via(&self.nodes[node % 2])
    }

    async fn stored_orders(&self) -> Vec<Value> {
        self.shop.operator().orders(json!({})).await
    }
}

fn orders_in(responses: &[Value]) -> impl Iterator<Item = &Value> {
    responses.iter().map(|response| &response["order"]).filter(|order| !order.is_null())
}

#[tokio::test]
async fn six_hundred_shoppers_for_fifty_units_get_fifty_orders_and_every_winners_retry_returns_theirs() {
    let cluster = Cluster::open().await;
    let sale = Sale::of(50).set_up(&cluster.shop).await;

    let responses =
        run_concurrently(600, async |n| cluster.shopper(n, n).buy_with_key(&sale.good, 1, "key").await).await;

    assert_eq!(count_outcomes(&responses), counts([("OK", 50), ("SOLD_OUT", 550)]));
    assert_eq!(sorted(cluster.stored_orders().await.iter().map(Json::id)), sorted(orders_in(&responses).map(Json::id)));
    assert_eq!(cluster.shop.visitor().stock(&sale.good).await, [0, 50, 0]);

    let on_the_other_node =
        run_concurrently(600, async |n| cluster.shopper(n, n + 1).buy_with_key(&sale.good, 1, "key").await).await;
    assert_eq!(on_the_other_node, responses);
}

#[tokio::test]
async fn the_last_unit_of_each_good_goes_to_one_of_two_nodes() {
    let cluster = Cluster::open().await;
    let sale = Sale::of(1).products(30).set_up(&cluster.shop).await;

    for good in &sale.goods {
        let buy = async |n, node| cluster.shopper(n, node).buy_with_key(good, 1, "key").await;
        let responses = run_concurrently(2, async |n| buy(n, n).await).await;

        assert_eq!(count_outcomes(&responses), counts([("OK", 1), ("SOLD_OUT", 1)]));
        // The loser's node has just learnt that the good is sold out, and must still know the winner.
        assert_eq!(run_concurrently(2, async |n| buy(n, n + 1).await).await, responses);
    }
}

#[tokio::test]
async fn orders_of_mixed_sizes_sell_every_unit_and_no_more() {
    let cluster = Cluster::open().await;
    let sale = Sale::of(101).limit(3).set_up(&cluster.shop).await;

    let responses =
        run_concurrently(330, async |n| cluster.shopper(n, n).buy(&sale.good, 3 - n as i64 % 3).await).await;

    assert_eq!(orders_in(&responses).map(|order| order["quantity"].number()).sum::<i64>(), 101);
    assert_eq!(cluster.shop.visitor().stock(&sale.good).await, [0, 101, 0]);
}

#[tokio::test]
async fn a_shopper_racing_on_two_skus_of_a_product_stays_within_the_limit() {
    let cluster = Cluster::open().await;
    let sale = Sale::of(500).limit(2).skus_per_product(2).set_up(&cluster.shop).await;

    for shopper in 0..25 {
        let responses =
            run_concurrently(8, async |n| cluster.shopper(shopper, n).buy(&sale.goods[n % 2], 1).await).await;

        assert_eq!(count_outcomes(&responses), counts([("OK", 2), ("LIMIT_REACHED", 6)]));
    }
    assert_eq!(cluster.stored_orders().await.len(), 50);
}

#[tokio::test]
async fn one_key_sent_many_times_at_once_makes_one_order() {
    let cluster = Cluster::open().await;
    let sale = Sale::of(500).limit(10).set_up(&cluster.shop).await;

    for shopper in 0..25 {
        let responses = run_concurrently(8, async |n| {
            cluster.shopper(shopper, n).buy_with_key(&sale.good, 1, "key").await.accepted()
        })
        .await;

        assert!(responses.iter().all(|order| *order == responses[0]), "{responses:?}");
    }
    assert_eq!(cluster.shop.visitor().stock(&sale.good).await, [475, 25, 0]);
}

#[tokio::test]
async fn cancel_confirm_and_expiry_racing_return_a_unit_once() {
    const UNITS: usize = 60;
    let cluster = Cluster::open().await;
    let shop = &cluster.shop;
    let sale = Sale::of(UNITS as i64).hold_seconds(2).set_up(shop).await;
    let orders = run_concurrently(UNITS, async |n| cluster.shopper(n, n).buy(&sale.good, 1).await.accepted()).await;

    // From shortly before an order expires until after the expiry job has found it.
    let race = async |(n, order): (usize, &Value)| {
        shop.sleep_until(order["expiresAt"].instant() + TimeDelta::milliseconds(n as i64 * 15 - 300)).await;
        let (id, service) = (order.id(), shop.service().via(&cluster.nodes[n % 2]));
        let (shopper, again) = (cluster.shopper(n, n + 1), cluster.shopper(n, n));
        let (confirm, cancel, _) = tokio::join!(service.confirm(&id), shopper.cancel(&id), again.cancel(&id));
        let status = service.order_status(&id).await;
        match confirm.outcome().as_str() {
            "OK" => assert!(status == "CONFIRMED" && cancel["order"]["status"] != "CANCELLED", "{status} {cancel}"),
            "ORDER_EXPIRED" => assert!(status == "CANCELLED" || status == "EXPIRED", "{status}"),
            _ => panic!("{confirm}"),
        }
        status
    };
    let statuses = join_all(orders.iter().enumerate().map(race)).await;

    let sold = statuses.iter().filter(|status| *status == "CONFIRMED").count();
    sleep_ms(600).await;
    assert_eq!(shop.visitor().stock(&sale.good).await, [(UNITS - sold) as i64, 0, sold as i64]);
    let latecomers =
        run_concurrently(UNITS + 1, async |n| cluster.shopper(UNITS + n, n).buy(&sale.good, 1).await).await;
    assert_eq!(orders_in(&latecomers).count(), UNITS - sold);
}

#[tokio::test]
async fn two_nodes_expiring_the_same_holds_return_each_unit_once() {
    let mut cluster = Cluster::open().await;
    let sale = Sale::of(50).products(6).set_up(&cluster.shop).await;
    let paid = cluster.shop.shopper("ann").buy(&sale.good, 1).await.accepted().id();
    cluster.shop.service().confirm(&paid).await.accepted();
    run_concurrently(240, async |n| cluster.shopper(n, n).buy(&sale.goods[n % 6], 1).await.accepted()).await;

    // Just before the first hold runs out, so that both nodes are up when it does.
    let first_expiry = cluster
        .stored_orders()
        .await
        .iter()
        .filter(|order| order["status"] == "RESERVED")
        .map(|order| order["expiresAt"].instant())
        .min()
        .unwrap();
    cluster.shop.travel_to(first_expiry - TimeDelta::seconds(1)).await;

    let operator = cluster.shop.operator();
    wait_until(240, async || operator.orders(json!({ "status": "EXPIRED" })).await.len()).await;
    assert_eq!(operator.stock(&sale.good).await, [49, 0, 1]);
    for good in &sale.goods[1..] {
        assert_eq!(operator.stock(good).await, [50, 0, 0]);
    }
}

#[tokio::test]
async fn no_answered_order_is_lost_when_a_node_is_killed_in_the_rush() {
    let cluster = Cluster::open().await;
    let sale = Sale::of(1000).limit(2).set_up(&cluster.shop).await;
    let (query, variables) = order_place(order_input(&sale.good, 1, "key"));

    let attempts = run_concurrently(400, async |n| {
        let reply = Reply::try_to(cluster.shopper(n, 1).post(&query, variables.clone())).await;
        if n == 100 {
            cluster.nodes[1].kill();
        }
        reply.ok().map(|reply| reply.field().accepted())
    })
    .await;
    let retries =
        run_concurrently(400, async |n| cluster.shopper(n, 0).buy_with_key(&sale.good, 1, "key").await.accepted())
            .await;

    assert!(attempts.contains(&None), "the node was killed too late to matter");
    for (attempt, retry) in attempts.iter().zip(&retries) {
        assert!(attempt.as_ref().is_none_or(|order| order == retry), "{attempt:?} became {retry}");
    }
    assert_eq!(cluster.shop.visitor().stock(&sale.good).await, [600, 400, 0]);
}
