//! The 50-good board as different storefronts ask for it, and when no cached response fits.

use std::fmt::Write;

use anyhow::{Context, Result};
use serde_json::json;

use super::board::{self, BOARD};
use crate::{Bench, load};

const STOCK_ONLY: &str = "{ board { ranges { promotionGoods(first: 50) { nodes { id remaining } } } } }";
const GENERATED: &str = "query Storefront($count: Int!, $pictures: Boolean!) { board { __typename title: name \
    ranges { __typename hour promotionGoods(first: $count) { __typename nodes { ...Tile } } } } } \
    fragment Tile on PromotionGood { __typename id name imageUrl @include(if: $pictures) now: price was: originalPrice }";

pub async fn run(bench: &Bench) -> Result<String> {
    let generated = json!({ "query": GENERATED, "variables": { "count": 50, "pictures": true } });
    let unique = bench.shoppers.tokens.iter().enumerate().map(|(number, token)| {
        load::post(token, &json!({ "query": BOARD, "extensions": { "trace": number } }).to_string())
    });
    let shapes = [
        ("Without a token", vec![load::post_without_token(&json!({ "query": BOARD }).to_string())]),
        ("Stock only, with a token", bench.shoppers.asking(&json!({ "query": STOCK_ONLY }))),
        ("Stock only, without", vec![load::post_without_token(&json!({ "query": STOCK_ONLY }).to_string())]),
        ("Fragments, aliases and variables, with a token", bench.shoppers.asking(&generated)),
        ("Uncached: no two requests alike", unique.collect()),
    ];
    let mut table = String::from(
        "### The board in other shapes\n\n| Request | Doorbuster | JSON in Redis | Doorbuster is |\n|---|--:|--:|--:|\n",
    );
    for (shape, requests) in shapes {
        let comparison = board::compare(bench, shape, &requests).await?;
        let rate = |index: usize| comparison.series[index].rate().context("no rounds");
        let (ours, usual) = (rate(0)?, rate(1)?);
        writeln!(table, "| {shape} | {ours:.0} | {usual:.0} | {:.2}x |", ours / usual)?;
    }
    Ok(table)
}
