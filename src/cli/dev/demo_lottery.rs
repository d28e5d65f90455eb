//! The demo shop's lottery, with a prize of each kind.

use anyhow::Result;
use chrono::TimeDelta;
use serde_json::json;

use crate::cli::client::{Client, instant, items};

/// Each lasts a day, after which `doorbuster verify` can replay it. One that the user has closed stays closed.
pub async fn ensure_running(operator: &Client) -> Result<()> {
    const NAME: &str = "Demo lucky wheel";
    let now = operator.shop_time().await?;
    let known = operator.call("{ lotteries(first: 100) { nodes { name endsAt } } }", json!({})).await?;
    let mut demos = items(&known["nodes"]).filter(|lottery| lottery["name"] == NAME);
    if demos.any(|lottery| instant(&lottery["endsAt"]).is_ok_and(|end| now < end)) {
        return Ok(());
    }
    let codes: Vec<String> = (0..100).map(|_| format!("SHIP-{:016X}", rand::random::<u64>())).collect();
    let prizes = json!([
        { "name": "Wireless headphones", "kind": "PHYSICAL", "probability": "0.02", "quantity": 3 },
        { "name": "$5 off", "kind": "COUPON", "probability": "0.1", "quantity": 50, "content": "five-off" },
        { "name": "Free shipping", "kind": "REDEEM_CODE", "probability": "0.2", "quantity": 100, "codes": codes },
        { "name": "A fortune", "kind": "TEXT", "probability": "0.4", "quantity": 1000, "content": "Good things are in stock." },
    ]);
    let lottery = json!({
        "name": NAME,
        "strategy": { "name": NAME, "mode": "OVERALL", "prizes": prizes },
        "startsAt": now,
        "endsAt": now + TimeDelta::days(1),
        "totalDraws": 10_000,
        "drawsPerShopper": 20,
        "earning": { "holdSeconds": 60 },
    });
    operator.approve_lottery(lottery).await.map(drop)
}
