//! Quotes of 20-line carts, all different, over 1,000 goods on sale.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use sqlx::PgConnection;

use crate::{
    Bench, load,
    rounds::{self, Comparison, Measurement},
    shop::{Sale, Shop},
};

const SALE: Sale = Sale { goods: 1_000, units_each: 100 };
const QUOTE: &str = "query($lines: [CartLineInput!]!) {
    cartQuote(lines: $lines) { total lines { skuId unitPrice total promotionGood { id } notice { code } } } }";
const VISITOR: &str = "Nobody's cart";
const NO_REDIS: &str = "Nobody's cart, without Redis";

pub async fn run(bench: &Bench) -> Result<Comparison> {
    rounds::compare(bench, "Quotes of 20 lines", &[VISITOR, "A shopper's cart", NO_REDIS], async |&design, stores| {
        // A port of our own on which nothing answers.
        let silent = std::net::TcpListener::bind("127.0.0.1:0")?;
        let silent_url = format!("redis://{}", silent.local_addr()?);
        let no_redis = [("REDIS_URL", silent_url.as_str())];
        let shop = Shop::start(stores, if design == NO_REDIS { &no_redis } else { &[] }).await?;
        shop.open(SALE).await?;
        let cart = |(number, token): (usize, &String)| {
            let line = |line: usize| json!({ "skuId": format!("sku-{}", (number + line * 37) % SALE.goods + 1), "quantity": 1 });
            let body = json!({ "query": QUOTE, "variables": { "lines": (0..20).map(line).collect::<Value>() } }).to_string();
            let request = String::from_utf8(load::post(token, &body))?;
            let anonymous = request.replace(&format!("authorization: Bearer {token}\r\n"), "");
            Ok(if design.starts_with(VISITOR) { anonymous } else { request }.into_bytes())
        };
        let carts: Vec<_> = bench.shoppers.tokens.iter().enumerate().take(SALE.goods).map(cart).collect::<Result<_>>()?;
        let at_flash_prices = |response: &[u8]| response.starts_with(br#"{"data":{"cartQuote":{"total":"198.00""#);
        load::run(shop.process.address, &carts, bench.plan.exactly(carts.len()), at_flash_prices).await?;

        let mut database = stores.database().await?;
        let before = last_statement(&mut database).await?;
        let stats = load::run(shop.process.address, &carts, bench.plan, at_flash_prices).await?;
        let used_sql = last_statement(&mut database).await? != before;
        ensure!(used_sql == (design != VISITOR), "requests used SQL: {used_sql}");
        Ok(Measurement::of(stats, &shop.process))
    })
    .await
}

/// When any connection that serves requests last began a statement.
async fn last_statement(database: &mut PgConnection) -> Result<String> {
    let latest = "SELECT max(query_start)::text FROM pg_stat_activity WHERE application_name = 'doorbuster'";
    Ok(sqlx::query_scalar(latest).fetch_one(database).await?)
}
