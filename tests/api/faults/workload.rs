//! The clients of a run. Shoppers order, retry, cancel, join waitlists and draw; the host confirms, refunds and syncs
//! stock; an operator adds units.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use tokio_util::sync::CancellationToken;

use super::cluster::{Cluster, NODE_COUNT};
use super::history::{Line, Request, Response};
use super::sale::{INITIAL_STOCK, MidnightSale, PRODUCT_COUNT, SKUS_PER_PRODUCT};
use crate::support::*;

/// All workers share these shoppers, so that they race for one shopper's limit. Each second has new ones.
const SHOPPERS_PER_SECOND: u32 = 60;
const MAX_DEFERRED_REQUESTS: usize = 100;

static NEXT_SYNC_REVISION: AtomicU32 = AtomicU32::new(1);

pub struct Worker {
    cluster: Arc<Cluster>,
    sale: Arc<MidnightSale>,
    random: StdRng,
    started_at: Instant,
    /// Requests to send much later: retries of completed requests, and late payments.
    deferred_requests: Vec<Request>,
    stop: CancellationToken,
}

impl Worker {
    pub fn new(cluster: Arc<Cluster>, sale: Arc<MidnightSale>, seed: u64, stop: CancellationToken) -> Self {
        let (random, started_at) = (StdRng::seed_from_u64(seed), Instant::now());
        Self { cluster, sale, random, started_at, deferred_requests: Vec::new(), stop }
    }

    pub async fn run(mut self) {
        while !self.stop.is_cancelled() {
            match self.random.random_range(0..100) {
                0..45 => self.place_orders(1).await,
                45..65 => self.place_orders(2).await,
                65..70 => self.place_orders(3).await,
                70..80 => {
                    let shopper_id = self.choose_shopper();
                    self.make_draw(shopper_id).await;
                }
                _ => self.send_deferred_request().await,
            }
        }
    }

    async fn place_orders(&mut self, line_count: usize) {
        // Distinct products in random order, so that concurrent carts name the same lots in opposite order.
        let mut products: Vec<usize> = (0..PRODUCT_COUNT).collect();
        products.shuffle(&mut self.random);
        let (running, other) = self.sale.get_sales();
        let good_ids = if self.random.random_bool(0.95) { &running.goods } else { &other.goods };
        let build_line = |&product: &usize| {
            // The first SKU of a product is in most demand, and so keeps selling out.
            let sku = usize::from(self.random.random_bool(0.3));
            let quantity = 1 + i64::from(self.random.random_bool(0.4));
            Line { good_id: good_ids[product * SKUS_PER_PRODUCT + sku].clone(), quantity }
        };
        let lines: Vec<Line> = products[..line_count].iter().map(build_line).collect();
        let (shopper_id, good_id) = (self.choose_shopper(), lines[0].good_id.clone());
        let request = Request::Place { shopper_id: shopper_id.clone(), lines, key: self.generate_key() };
        let response = self.send_and_defer(request).await;
        if response.get_accepted().is_some() {
            self.complete_orders(shopper_id, response.list_orders()).await;
        } else if line_count == 1 && response.has_error_code("SOLD_OUT") {
            // Stock is added only where it has run out, so that it stays scarce however fast the machine is.
            match self.random.random_range(0..100) {
                0..15 => self.join_waitlist(good_id).await,
                15..22 => self.add_units(good_id).await,
                22..32 => self.sync_stock(products[0]).await,
                _ => {}
            }
        }
    }

    async fn complete_orders(&mut self, shopper_id: String, orders: &[Value]) {
        let order_ids: Vec<String> = orders.iter().map(Json::id).collect();
        let confirm = Request::Confirm { order_ids: order_ids.clone(), reference: self.generate_key() };
        let cancel = Request::Cancel { shopper_id: shopper_id.clone(), order_ids: order_ids.clone() };
        let response = match self.random.random_range(0..100) {
            0..45 => self.send_and_defer(confirm).await,
            45..70 => return drop(self.send_and_defer(cancel).await),
            70..83 => self.send_concurrently(&confirm, &cancel).await,
            83..90 => {
                let reversed = order_ids.into_iter().rev().collect();
                let second_payment = Request::Confirm { order_ids: reversed, reference: self.generate_key() };
                self.send_concurrently(&confirm, &second_payment).await
            }
            90..95 => return self.defer_request(confirm),
            _ => return,
        };
        if response.get_accepted().is_none() {
            return;
        }
        for _ in 0..self.random.random_range(0..=2) {
            self.make_draw(shopper_id.clone()).await;
        }
        for order in orders {
            if order["quantity"] == 2 && self.random.random_bool(0.7) {
                self.refund_order(order.id(), Some(1)).await;
            }
            // Most units come back, so that the sale never ends.
            if self.random.random_bool(0.85) {
                self.refund_order(order.id(), None).await;
            }
        }
    }

    async fn refund_order(&mut self, order_id: String, quantity: Option<i64>) {
        let (restock, key) = (self.random.random_bool(0.95), self.generate_key());
        self.send_and_defer(Request::Refund { order_id, quantity, restock, key }).await;
    }

    /// Joins as a new shopper, whose entry no purchase limit can remove.
    async fn join_waitlist(&mut self, good_id: String) {
        let shopper_id = format!("waiter-{}", self.generate_key());
        let join = Request::JoinWaitlist { shopper_id: shopper_id.clone(), good_id: good_id.clone() };
        if self.send_with_retries(&join).await.get_accepted().is_some() && self.random.random_bool(0.6) {
            self.send_with_retries(&Request::LeaveWaitlist { shopper_id, good_id }).await;
        }
    }

    async fn make_draw(&mut self, shopper_id: String) {
        let request = Request::Draw { shopper_id, lottery_id: self.sale.lottery_id.clone(), key: self.generate_key() };
        self.send_and_defer(request).await;
    }

    async fn add_units(&mut self, good_id: String) {
        let request = Request::Adjust { good_id, units: self.random.random_range(1..=3), key: self.generate_key() };
        self.send_and_defer(request).await;
    }

    /// Raises or lowers the stock. It is sent once, since a repeated sync updates no row and so records no event.
    async fn sync_stock(&mut self, product: usize) {
        let stock = self.random.random_range(1..=2 * INITIAL_STOCK);
        let revision = NEXT_SYNC_REVISION.fetch_add(1, Ordering::Relaxed);
        let node_index = self.random.random_range(0..NODE_COUNT);
        self.cluster.send_attempt(&Request::SyncStock { product, stock, revision }, node_index).await;
    }

    async fn send_deferred_request(&mut self) {
        if let Some(request) = self.deferred_requests.choose(&mut self.random).cloned() {
            self.send_with_retries(&request).await;
        }
    }

    async fn send_and_defer(&mut self, request: Request) -> Response {
        let response = self.send_with_retries(&request).await;
        self.defer_request(request);
        response
    }

    /// Sends some requests to two nodes at once. Retries most unknown outcomes on the next node, and abandons the rest.
    async fn send_with_retries(&mut self, request: &Request) -> Response {
        let (mut node_index, must_retry) = (self.random.random_range(0..NODE_COUNT), self.random.random_bool(0.8));
        let mut response = match self.random.random_bool(0.1) {
            true => self.send_concurrently(request, request).await,
            false => self.cluster.send_attempt(request, node_index).await,
        };
        while response == Response::Unknown {
            sleep_ms(50).await;
            if !must_retry || self.stop.is_cancelled() {
                break;
            }
            node_index += 1;
            response = self.cluster.send_attempt(request, node_index).await;
        }
        response
    }

    /// Sends to two different nodes, and returns the response to `first`.
    async fn send_concurrently(&mut self, first: &Request, second: &Request) -> Response {
        let node_index = self.random.random_range(0..NODE_COUNT);
        tokio::join!(self.cluster.send_attempt(first, node_index), self.cluster.send_attempt(second, node_index + 1)).0
    }

    fn defer_request(&mut self, request: Request) {
        if self.deferred_requests.len() == MAX_DEFERRED_REQUESTS {
            self.deferred_requests.swap_remove(self.random.random_range(0..MAX_DEFERRED_REQUESTS));
        }
        self.deferred_requests.push(request);
    }

    fn choose_shopper(&mut self) -> String {
        let second = self.started_at.elapsed().as_secs();
        format!("shopper-{second}-{}", self.random.random_range(0..SHOPPERS_PER_SECOND))
    }

    fn generate_key(&mut self) -> String {
        format!("{:016x}", self.random.random::<u64>())
    }
}
