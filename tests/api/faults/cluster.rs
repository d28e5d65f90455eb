//! The nodes as clients reach them: through a load balancer that knows which are healthy, and that records the history.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::RwLock;

use super::history::{Attempt, History, Request, Response};
use crate::support::*;

pub const NODE_COUNT: usize = 3;
/// Longer than all of a node's own timeouts in sequence.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(40);

pub struct Cluster {
    pub nodes: [Node; NODE_COUNT],
    /// Another process may reuse the port of a killed node, so nothing is sent to an unhealthy one.
    pub healthy: RwLock<[bool; NODE_COUNT]>,
    pub history: Mutex<History>,
    visitor: Client,
    accepted_counts: [AtomicU64; NODE_COUNT],
}

impl Cluster {
    pub fn new(shop: &Shop, nodes: [Node; NODE_COUNT]) -> Self {
        let (healthy, visitor) = (RwLock::new([true; NODE_COUNT]), shop.visitor());
        Self { nodes, healthy, history: Mutex::default(), visitor, accepted_counts: Default::default() }
    }

    pub fn create_client(&self, node_index: usize, claims: Value) -> Client {
        self.visitor.via(&self.nodes[node_index]).bearing(token(claims))
    }

    /// Returns the index of the first healthy node from `preferred_index` on.
    pub async fn select_node(&self, preferred_index: usize) -> usize {
        let healthy = self.healthy.read().await;
        (preferred_index..).map(|index| index % NODE_COUNT).find(|&index| healthy[index]).unwrap()
    }

    pub async fn send_attempt(&self, request: &Request, preferred_index: usize) -> Response {
        let node_index = self.select_node(preferred_index).await;
        let (query, variables) = request.to_operation();
        let post = self.create_client(node_index, request.get_claims()).post(&query, variables);
        let sent_at = Instant::now();
        let response = match Reply::whenever_to(post.timeout(REQUEST_TIMEOUT)).await {
            Ok(reply) => Response::from_reply(&reply),
            Err(error) if error.is_timeout() => Response::Invalid(format!("no response in {REQUEST_TIMEOUT:?}")),
            Err(_) => Response::Unknown,
        };
        self.accepted_counts[node_index].fetch_add(response.get_accepted().is_some().into(), Ordering::Relaxed);
        let attempt = Attempt { sent_at, completed_at: Instant::now(), response: response.clone() };
        self.history.lock().entry(request.clone()).or_default().push(attempt);
        response
    }

    /// Waits until every healthy node has accepted several more writes.
    pub async fn wait_until_serving(&self) {
        let get_count = |index: usize| self.accepted_counts[index].load(Ordering::Relaxed);
        let (before, healthy) = (std::array::from_fn::<_, NODE_COUNT, _>(get_count), *self.healthy.read().await);
        let is_serving = |index: usize| !healthy[index] || get_count(index) > before[index] + 3;
        wait_until([true; NODE_COUNT], async || std::array::from_fn::<_, NODE_COUNT, _>(is_serving)).await;
    }
}
