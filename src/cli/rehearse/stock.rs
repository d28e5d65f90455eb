//! The stock check after a rehearsal: a good's counters, its stored orders and the responses to the shoppers must agree.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::cli::client::Client;

/// Longer than the server may keep a good's counters in its cache.
const CACHE_AGE: Duration = Duration::from_millis(300);
const MAX_ATTEMPTS: usize = 5;

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
struct Counters {
    quantity: u64,
    remaining: u64,
    reserved: u64,
    sold: u64,
    limit_per_shopper: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Order {
    id: String,
    shopper_id: String,
    status: String,
    quantity: u64,
}

pub struct Stock {
    counters: Counters,
    orders: Vec<Order>,
}

/// The API has no snapshot, so the orders count only if the counters were unchanged while they were read.
pub async fn read_stock(operator: &Client, good_id: &str) -> Result<Stock> {
    let mut before = read_counters(operator, good_id).await?;
    for _ in 0..MAX_ATTEMPTS {
        let orders = list_orders(operator, good_id).await?;
        let after = read_counters(operator, good_id).await?;
        if after == before {
            return Ok(Stock { counters: after, orders });
        }
        before = after;
    }
    bail!("the good's stock keeps changing, so it cannot be checked from here; run `doorbuster check` on the database")
}

async fn read_counters(operator: &Client, good_id: &str) -> Result<Counters> {
    tokio::time::sleep(CACHE_AGE).await;
    let query = "query($id: ID!) { promotionGood(id: $id) { quantity remaining reserved sold limitPerShopper } }";
    let good = operator.call(query, json!({ "id": good_id })).await?;
    Option::deserialize(good)?.with_context(|| format!("there is no promotion good {good_id}"))
}

async fn list_orders(operator: &Client, good_id: &str) -> Result<Vec<Order>> {
    let query = "query($id: ID!, $after: String) { orders(promotionGoodId: $id, first: 100, after: $after) {
        nodes { id shopperId status quantity } pageInfo { hasNextPage endCursor }
    } }";
    let (mut orders, mut after) = (Vec::new(), Value::Null);
    loop {
        let page = operator.call(query, json!({ "id": good_id, "after": after })).await?;
        orders.extend(Vec::<Order>::deserialize(&page["nodes"])?);
        if page["pageInfo"]["hasNextPage"] != true {
            return Ok(orders);
        }
        after = page["pageInfo"]["endCursor"].clone();
    }
}

impl Stock {
    /// `acknowledged_ids` are the ids of the orders in the responses.
    pub fn find_violations(&self, acknowledged_ids: &[String]) -> Vec<String> {
        let Counters { quantity, reserved, sold, limit_per_shopper, .. } = self.counters;
        let mut held: HashMap<&str, u64> = HashMap::new();
        for order in self.orders.iter().filter(|order| matches!(order.status.as_str(), "RESERVED" | "CONFIRMED")) {
            *held.entry(&order.shopper_id).or_default() += order.quantity;
        }
        let (ordered, counted) = (held.values().sum::<u64>(), reserved + sold);
        // A refund without restock stays in `sold`, and the API does not tell which those are.
        let refunds = self.orders.iter().filter(|order| order.status == "REFUNDED");
        let is_consistent = (ordered..=ordered + refunds.map(|order| order.quantity).sum::<u64>()).contains(&counted);
        let over_limit_count = held.values().filter(|units| **units > limit_per_shopper).count();
        // Taking each id out also finds one that two shoppers were given.
        let mut stored: HashSet<&str> = self.orders.iter().map(|order| order.id.as_str()).collect();
        let lost_count = acknowledged_ids.iter().filter(|id| !stored.remove(id.as_str())).count();
        [
            (ordered > quantity).then(|| format!("orders hold {ordered} units of {quantity}")),
            (!is_consistent).then(|| format!("orders hold {ordered} units, but the counters say {counted}")),
            (over_limit_count > 0).then(|| format!("{over_limit_count} shoppers are over the limit")),
            (lost_count > 0).then(|| format!("{lost_count} acknowledged orders are not stored")),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}

impl fmt::Display for Stock {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Counters { quantity, remaining, reserved, sold, .. } = self.counters;
        write!(out, "of {quantity} units, {reserved} are held, {sold} paid for and {remaining} free")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_violated_invariant_is_reported() {
        let order = |id: &str, status: &str| Order {
            id: id.into(),
            shopper_id: "ann".into(),
            status: status.into(),
            quantity: 1,
        };
        let stock = Stock {
            counters: Counters { quantity: 1, remaining: 0, reserved: 1, sold: 0, limit_per_shopper: 1 },
            orders: vec![order("a", "RESERVED"), order("b", "CONFIRMED"), order("c", "EXPIRED")],
        };

        assert_eq!(
            stock.find_violations(&["a", "a", "c", "z"].map(String::from)),
            [
                "orders hold 2 units of 1",
                "orders hold 2 units, but the counters say 1",
                "1 shoppers are over the limit",
                "2 acknowledged orders are not stored",
            ]
        );
    }
}
