//! Signed-in shoppers load the storefront: today's board with 50 goods.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::Design::{Doorbuster, Usual};
use crate::{
    Bench,
    baseline::Baseline,
    load::{self, Connection},
    rounds::{self, Comparison, Measurement},
    shop::Sale,
};

pub const BOARD: &str = "query Board { board { name ranges { hour promotionGoods(first: 50) { \
    nodes { id name imageUrl price originalPrice remaining } } } } }";

pub async fn run(bench: &Bench) -> Result<Comparison> {
    compare(bench, "A board of 50 goods", &bench.shoppers.asking(&json!({ "query": BOARD }))).await
}

/// `requests` must all have the same answer.
pub async fn compare(bench: &Bench, title: &'static str, requests: &[Vec<u8>]) -> Result<Comparison> {
    let designs = [Doorbuster, Usual(Baseline::RedisBoard)];
    let sale = Sale { goods: 50, units_each: 100 };
    rounds::compare(bench, title, &designs, async |design, stores| {
        let (server, _) = design.open(stores, sale).await?;
        let mut connection = Connection::open(server.address).await?;
        let (_, first) = connection.send_request(&requests[0]).await?;
        let board: Value = serde_json::from_slice(first)?;
        let goods = &board["data"]["board"]["ranges"][0]["promotionGoods"]["nodes"];
        let is_full = goods.as_array().map(Vec::len) == Some(sale.goods);
        ensure!(is_full, "the board lacks goods: {board}");

        let stats = load::run(server.address, requests, bench.plan, |next| next == first).await?;
        Ok(Measurement::of(stats, &server))
    })
    .await
}
