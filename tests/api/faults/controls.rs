//! Races each control against orders on two nodes: without faults, with Redis hung, and while connections are cut.
//!
//! Two things must hold. An order that is sent after a control's response sees its effect. And in the feed, every hold
//! agrees with the controls' events that precede it.

use std::cell::Cell;
use std::collections::HashMap;

use futures_util::future::join_all;

use super::history::Response;
use crate::support::*;

/// Each node alone sells one product, which it can then decide from its cache. Both sell the third, under its lock.
const WORKERS: [(usize, usize); 4] = [(0, 0), (1, 1), (0, 2), (1, 2)];
pub(super) const PRODUCT_COUNT: usize = 3;
pub(super) const FAULTS: [Fault; 3] = [Fault::None, Fault::RedisHung, Fault::ConnectionsCut];
/// Bounds the orders of a run, however long a control takes.
const MAX_RACING_ORDERS: usize = 8;
/// More than a node needs to return to its cache after a conflict.
const WARM_UP_ORDERS: usize = 6;
pub(super) const QUANTITY: i64 = 2;
const NEW_PRICE: &str = "49.00";
/// With `CONTROL_RACE_WITHOUT_GUARD=1` the cached path skips its check of the controls, and the test must fail.
const REMOVE_GUARD: &str = "
    CREATE OR REPLACE FUNCTION check_sale_controls(activity_ids bigint[], versions bigint[], shopper_ids text[])
    RETURNS boolean LANGUAGE sql AS 'SELECT true'";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fault {
    None,
    RedisHung,
    /// The nodes' Postgres connections are terminated as each control is sent.
    ConnectionsCut,
}

impl Fault {
    /// The faults run in the order of `FAULTS`.
    pub fn set_redis_state(self, shop: &mut Shop) {
        match self {
            Self::None => {}
            Self::RedisHung => shop.redis.hang(),
            Self::ConnectionsCut => shop.redis.resume(),
        }
    }
}

pub(super) struct Race<'a> {
    pub shop: &'a Shop,
    pub nodes: &'a [Node; 2],
    /// One of each product.
    pub good_ids: Vec<&'a str>,
    pub fault: Fault,
}

fn generate_id() -> String {
    format!("{:016x}", rand::random::<u64>())
}

fn build_price_change() -> Value {
    json!({ "input": { "price": NEW_PRICE }, "cancelHolds": true })
}

/// Retries until the outcome is known.
async fn send_until_known(client: &Client, (query, variables): (String, Value)) -> Response {
    let attempts = async {
        loop {
            match Response::from_reply(&client.send(&query, variables.clone()).await) {
                Response::Unknown => sleep_ms(50).await,
                response => return response,
            }
        }
    };
    with_timeout("a response with a known outcome", attempts).await
}

impl Race<'_> {
    /// Returns the unit price of the order, or the code of its rejection.
    async fn place_order(&self, (node_index, product): (usize, usize), shopper_id: &str) -> String {
        let client = self.shop.shopper(shopper_id).via(&self.nodes[node_index]);
        match send_until_known(&client, order_place(order_input(self.good_ids[product], QUANTITY, "key"))).await {
            Response::Accepted(order) => order["unitPrice"].text().to_owned(),
            Response::Rejected(codes) => codes.concat(),
            response => panic!("order of shopper {shopper_id}: {response:?}"),
        }
    }

    /// Sends `operations` while the workers order. Then each worker orders as `shopper_id`, and must get `expected`.
    pub async fn run_as(&self, shopper_id: Option<&str>, operations: Vec<(String, Value)>, expected: &str) {
        let (description, is_done) = (operations[0].0.clone(), Cell::new(false));
        let apply_controls = async {
            let operator = self.shop.operator().via(&self.nodes[0]);
            for operation in operations {
                let response = send_until_known(&operator, operation).await;
                assert!(response.get_accepted().is_some(), "{description}: {response:?}");
            }
            is_done.set(true);
            let check_worker =
                async |worker| self.place_order(worker, &shopper_id.map_or_else(generate_id, String::from)).await;
            assert_eq!(join_all(WORKERS.map(check_worker)).await, [expected; WORKERS.len()], "after {description}");
        };
        let run_worker = async |worker| {
            for _ in (0..MAX_RACING_ORDERS).take_while(|_| !is_done.get()) {
                self.place_order(worker, &generate_id()).await;
            }
        };
        let inject_fault = async {
            if self.fault == Fault::ConnectionsCut {
                let terminate = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                                 WHERE datname = current_database() AND application_name IN ('doorbuster', 'doorbuster-writer')";
                self.shop.execute_sql(terminate).await;
            }
        };
        tokio::join!(join_all(WORKERS.map(run_worker)), apply_controls, inject_fault);
    }

    async fn run_controls(&self, field: &str, ids: &[&str], arguments: Value, expected: &str) {
        self.run_as(None, ids.iter().map(|id| build_control(field, id, arguments.clone())).collect(), expected).await;
    }

    pub async fn warm_up_caches(&self) {
        for _ in 0..WARM_UP_ORDERS {
            join_all(WORKERS.map(async |worker| self.place_order(worker, &generate_id()).await)).await;
        }
    }

    async fn race_flag(&self) {
        let shopper_id = generate_id();
        let arguments = [("shopperIds", "[ID!]!", json!([shopper_id]))];
        let flag = operation("mutation", "shoppersFlag", &arguments, &format!("count {USER_ERRORS}"));
        self.run_as(Some(&shopper_id), vec![flag], "NOT_ELIGIBLE").await;
    }

    /// Exactly one of an operator's cancellation and the payment succeeds.
    async fn race_cancellation(&self) {
        let hold = order_place(order_input(self.good_ids[2], QUANTITY, "key"));
        let hold = send_until_known(&self.shop.shopper(&generate_id()), hold).await.get_accepted().unwrap().id();
        let build_transition = |field| {
            operation("mutation", field, &[("id", "ID!", json!(hold))], &format!("order {{ id }} {USER_ERRORS}"))
        };
        let (operator, service) = (self.shop.operator(), self.shop.service().via(&self.nodes[1]));
        let (cancellation, payment, ()) = tokio::join!(
            send_until_known(&operator, build_transition("orderCancel")),
            send_until_known(&service, build_transition("orderConfirm")),
            self.warm_up_caches(),
        );
        assert_ne!(
            cancellation.get_accepted().is_some(),
            payment.get_accepted().is_some(),
            "{cancellation:?} {payment:?}"
        );
    }

    async fn race_all_controls(&self, sale: &Sale) {
        let (activity, range, goods) = ([sale.activity.as_str()], [sale.range.as_str()], &self.good_ids);
        self.race_cancellation().await;
        self.run_controls("activityPause", &activity, json!({}), "PAUSED").await;
        self.run_controls("activityResume", &activity, json!({}), SALE_PRICE).await;
        self.race_flag().await;
        self.run_controls("rangePause", &range, json!({}), "PAUSED").await;
        self.run_controls("rangeResume", &range, json!({}), SALE_PRICE).await;
        self.run_controls("rangeEligibilitySet", &range, json!({ "input": build_gold_eligibility() }), "NOT_ELIGIBLE")
            .await;
        self.run_controls("rangeEligibilitySet", &range, json!({}), SALE_PRICE).await;
        self.run_controls("promotionGoodUpdate", goods, build_price_change(), NEW_PRICE).await;
        self.warm_up_caches().await;
        for (limit, expected) in [(QUANTITY - 1, "LIMIT_REACHED"), (QUANTITY, NEW_PRICE)] {
            self.run_controls("promotionGoodUpdate", goods, json!({ "input": { "limitPerShopper": limit } }), expected)
                .await;
        }
        self.warm_up_caches().await;
        self.run_controls("promotionGoodRemove", goods, json!({}), "ENDED").await;
    }
}

/// Checks every hold against the controls that precede it in the feed, and that no hold at the old price is left.
fn check_feed(feed: &[Value]) {
    let (mut is_activity_paused, mut is_range_paused, mut is_restricted) = (false, false, false);
    // The price and the limit of each good that was updated; a limit of 0 for one that was removed.
    let mut updated_goods: HashMap<&str, (&str, i64)> = HashMap::new();
    let mut open_holds: HashMap<&str, &str> = HashMap::new();
    for event in feed {
        let data = &event["data"];
        let good_id = data["promotionGoodId"].as_str().unwrap_or_default();
        match event["type"].text() {
            event_type @ ("activity.paused" | "activity.resumed") => {
                is_activity_paused = event_type.ends_with("paused")
            }
            event_type @ ("range.paused" | "range.resumed") => is_range_paused = event_type.ends_with("paused"),
            "range.eligibility_changed" => is_restricted = !data["eligibility"].is_null(),
            "promotion_good.updated" => {
                updated_goods.insert(good_id, (data["price"].text(), data["limitPerShopper"].number()));
            }
            "promotion_good.removed" => drop(updated_goods.insert(good_id, (NEW_PRICE, 0))),
            "order.reserved" => {
                let (price, limit) = updated_goods.get(good_id).copied().unwrap_or((SALE_PRICE, QUANTITY));
                assert_eq!([is_activity_paused, is_range_paused, is_restricted], [false; 3], "{event}");
                assert!(data["unitPrice"] == price && QUANTITY <= limit, "price={price} limit={limit}: {event}");
                open_holds.insert(data["orderId"].text(), price);
            }
            "order.cancelled" | "order.confirmed" => drop(open_holds.remove(data["orderId"].text())),
            _ => {}
        }
    }
    assert!(!open_holds.is_empty() && open_holds.values().all(|price| *price == NEW_PRICE), "{open_holds:?}");
}

#[tokio::test]
async fn no_order_escapes_a_control() {
    let mut shop = Shop::prepare().await;
    let nodes: [Node; 2] = shop.add_nodes().await;
    let plan = Sale::of(SKU_STOCK).products(PRODUCT_COUNT).skus_per_product(FAULTS.len());
    let sale = plan.limit(QUANTITY).hold_seconds(3600).set_up(&shop).await;
    if setting("CONTROL_RACE_WITHOUT_GUARD", 0) == 1 {
        shop.execute_sql(REMOVE_GUARD).await;
    }
    let list_good_ids = |round| sale.goods.iter().skip(round).step_by(FAULTS.len()).map(String::as_str).collect();

    for (round, fault) in FAULTS.into_iter().enumerate() {
        fault.set_redis_state(&mut shop);
        Box::pin(Race { shop: &shop, nodes: &nodes, good_ids: list_good_ids(round), fault }.race_all_controls(&sale))
            .await;
    }

    shop.wait_until_sql("SELECT NOT EXISTS (SELECT FROM events WHERE sequence IS NULL)").await;
    check_feed(&shop.feed().await);
    shop.assert_counters_agree();
}
