//! Redis Cluster and Sentinel. `TEST_REDIS` runs every other test on them too.

use doorbuster::local;

use crate::support::*;

const SKU: &str = "sku-0-0";

async fn two_nodes_on(topology: Topology) -> (Shop, Sale, Node) {
    let mut shop = Shop::prepare_on(topology).await;
    let [_, other] = shop.add_nodes().await;
    let sale = Sale::of(5).set_up(&shop).await;
    (shop, sale, other)
}

/// An order on one node shows in the live stock of the other, and so does a pause in its prices.
async fn nodes_agree(shop: &Shop, sale: &Sale, other: &Node, remaining: i64) {
    let visitor = shop.visitor().via(other);
    let mut socket = visitor.watch_stock(&sale.range).await;
    shop.shopper(&format!("shopper-{remaining}")).buy(&sale.good, 1).await.accepted();
    wait_until(remaining, async || socket.next().await["goods"][0]["remaining"].number()).await;
    shop.operator().pause_good(&sale.good).await.accepted();
    wait_until(format!("{LIST_PRICE} PAUSED"), async || visitor.price_of(SKU).await).await;
    shop.operator().resume_good(&sale.good).await.accepted();
    wait_until(SALE_PRICE, async || visitor.price_of(SKU).await).await;
}

/// Waits until the nodes use these servers for everything: both listen for stock, and all that was there is rebuilt.
async fn nodes_use(shop: &Shop, servers: &[local::Redis]) {
    let channel = shop.get_redis_key("stock").await;
    for server in servers {
        tell(server, &["FLUSHALL"]).await;
    }
    wait_until((2, true, true), async || {
        let (mut listeners, mut keys) = (0, String::new());
        for server in servers {
            let count = tell(server, &["PUBSUB", "NUMSUB", &channel]).await;
            listeners += count.lines().last().unwrap().parse::<i32>().unwrap();
            keys += &tell(server, &["KEYS", "*"]).await;
        }
        (listeners, keys.contains(":prices"), keys.contains("{availability}"))
    })
    .await;
}

#[tokio::test]
async fn a_cluster_may_lose_any_master_and_is_used_again_when_it_is_back() {
    let (mut shop, sale, other) = two_nodes_on(Topology::Cluster).await;
    nodes_use(&shop, &shop.redis.servers).await;

    for master in 0..3 {
        shop.redis.servers[master].kill();
        nodes_agree(&shop, &sale, &other, 4 - master as i64).await;

        shop.redis.servers[master].restart().unwrap();
        nodes_use(&shop, &shop.redis.servers).await;
    }
}

#[tokio::test]
async fn nodes_follow_a_sentinel_failover_to_the_new_master() {
    let (mut shop, sale, other) = two_nodes_on(Topology::Sentinel).await;
    nodes_use(&shop, &shop.redis.servers[..1]).await;

    shop.redis.servers[0].kill();
    nodes_agree(&shop, &sale, &other, 4).await;

    wait_until(true, async || tell(&shop.redis.servers[1], &["ROLE"]).await.starts_with("master")).await;
    nodes_use(&shop, &shop.redis.servers[1..]).await;
    nodes_agree(&shop, &sale, &other, 3).await;
}
