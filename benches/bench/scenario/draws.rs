//! Everybody draws once in the same lottery, beside everybody ordering the same good.

use std::fmt;

use anyhow::{Result, ensure};
use chrono::Days;
use serde_json::{Value, json};

use crate::{
    Bench, load,
    rounds::{self, Comparison, Measurement},
    shop::{Sale, Shop},
    shoppers,
    variant::Variant,
};

const DRAW: &str = "mutation Draw($input: DrawInput!) { \
    lotteryDraw(input: $input) { draw { id prize { name } } userErrors { code } } }";

#[derive(Clone, Copy)]
enum Design {
    Orders,
    Draws { prizes: usize },
}

impl fmt::Display for Design {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Orders => out.write_str("Orders"),
            Self::Draws { prizes } => write!(out, "Draws, {prizes} prizes"),
        }
    }
}

pub async fn run(bench: &Bench) -> Result<Comparison> {
    let designs = [Design::Draws { prizes: 5 }, Design::Draws { prizes: 1_000 }, Design::Orders];
    let designs = Variant::list(bench, designs.map(|design| (design.to_string(), design)));
    let shopper_count = bench.shoppers.tokens.len();
    let once_each = bench.plan.at_most(shopper_count);
    rounds::compare(bench, "Draws on one hot lottery", &designs, async |design, stores| {
        let shop = design.start_node(stores).await?;
        let Design::Draws { prizes } = design.condition else {
            let good_ids = shop.open(Sale { goods: 1, units_each: shopper_count }).await?;
            let orders = bench.shoppers.orders(&good_ids[0]);
            let stats = load::run(shop.process.address, &orders, once_each, shoppers::is_order).await?;
            return Ok(Measurement::of(stats, &shop.process));
        };
        let lottery_id = shop.operator.approve_lottery(lottery(&shop, prizes, shopper_count)).await?;
        let draws = bench.shoppers.with_own_keys(DRAW, [json!({ "lotteryId": lottery_id })]);
        let stats = load::run(shop.process.address, &draws, once_each, is_win).await?;
        let stored: i64 =
            sqlx::query_scalar("SELECT count(*) FROM draws").fetch_one(&mut stores.database().await?).await?;
        ensure!(
            stored as usize == stats.response_count,
            "{} draws were answered, but {stored} are stored",
            stats.response_count
        );
        Ok(Measurement::of(stats, &shop.process))
    })
    .await
}

/// Every draw wins, and so takes stock and writes an award and an event. The prizes are equally likely.
fn lottery(shop: &Shop, prizes: usize, shopper_count: usize) -> Value {
    let probability = (1.0 / prizes as f64).to_string();
    let prize = |number| json!({ "name": format!("Prize {number}"), "kind": "TEXT", "probability": probability, "quantity": shopper_count });
    json!({
        "name": "Benchmark lottery",
        "strategy": { "name": "Even odds", "mode": "OVERALL", "prizes": (1..=prizes).map(prize).collect::<Value>() },
        "startsAt": format!("{}T00:00:00Z", shop.today),
        "endsAt": format!("{}T00:00:00Z", shop.today + Days::new(1)),
        "totalDraws": shopper_count,
    })
}

fn is_win(response: &[u8]) -> bool {
    str::from_utf8(response).is_ok_and(|response| response.contains(r#""name":"Prize "#))
}
