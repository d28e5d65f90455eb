//! The read-only clients of a run: subscribers to live stock, and a reader of the feed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::cluster::{Cluster, NODE_COUNT};
use crate::support::*;

/// Units remaining, by good id.
pub type StockLevels = BTreeMap<String, i64>;

/// Subscribes on one node, and resubscribes only when the subscription has ended.
pub async fn watch_stock(cluster: Arc<Cluster>, node_index: usize, range_id: String, levels: Arc<Mutex<StockLevels>>) {
    loop {
        sleep_ms(100).await;
        let healthy = cluster.healthy.read().await;
        if !healthy[node_index] {
            continue;
        }
        let mut socket = cluster.create_client(node_index, json!({ "sub": "observer" })).watch_stock(&range_id).await;
        drop(healthy);
        loop {
            let Ok(message) = tokio::time::timeout(Duration::from_secs(5), socket.read()).await else { continue };
            let message = message.unwrap_or_default();
            let Some(goods) = message["payload"]["data"]["slotStock"]["goods"].as_array() else { break };
            levels.lock().extend(goods.iter().map(|good| (good.id(), good["remaining"].number())));
        }
    }
}

/// Reads the feed by its cursor, as a host does, from each node in turn.
pub async fn read_feed(cluster: Arc<Cluster>, received: Arc<Mutex<Vec<Value>>>) {
    let mut cursor = Value::Null;
    for preferred_index in (0..NODE_COUNT).cycle() {
        let node_index = cluster.select_node(preferred_index).await;
        let host = cluster.create_client(node_index, json!({ "sub": "host", "role": "service" }));
        let post = host.post(EVENTS, json!({ "after": cursor })).timeout(Duration::from_secs(2));
        let body = Reply::whenever_to(post).await.map(|reply| reply.body).unwrap_or_default();
        let page = &body["data"]["events"];
        if let Some(events) = page["nodes"].as_array().filter(|events| !events.is_empty()) {
            received.lock().extend_from_slice(events);
            cursor = page["pageInfo"]["endCursor"].clone();
        }
        if page["pageInfo"]["hasNextPage"] != true {
            sleep_ms(50).await;
        }
    }
}
