//! The requests of a shopping app, each from shoppers who have orders and waitlist entries, beside the Redis board
//! and plain orders. One node serves every row, in interleaved rounds.

mod documents;

use std::fmt::Write;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use self::documents::{Mode, ROWS, Row};
use crate::{
    Bench,
    baseline::{self, Baseline},
    load::{self, LoadStats, Plan},
    process::Process,
    report::median,
    shop::{self, Sale},
    storefront::{self, BOARD_SIZE, SALE, SHOPPER_COUNT, Storefront},
};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const UPSERT_INTERVAL: Duration = Duration::from_millis(50);

pub async fn run(bench: &Bench) -> Result<String> {
    let rows = select_rows(&bench.only);
    let keys: Vec<_> = ROWS.iter().map(|row| row.key).collect();
    ensure!(!rows.is_empty(), "--only {:?} matches none of {keys:?}", bench.only);
    let stores = bench.stack.empty_stores().await?;
    let mut runner = Runner {
        bench,
        storefront: Storefront::start(bench, &stores).await?,
        redis_board: baseline::start(Baseline::RedisBoard, &stores, Sale { goods: BOARD_SIZE, ..SALE }).await?,
        measurement_count: 0,
    };
    let mut results: Vec<(&Row, Vec<LoadStats>)> = rows.into_iter().map(|row| (row, Vec::new())).collect();
    for round in 0..bench.rounds {
        for index in (0..results.len()).cycle().skip(round).take(results.len()) {
            let (row, tallies) = &mut results[index];
            let stats = runner.measure(row).await.context(row.key)?;
            eprintln!("Requests, round {}, {}: {:.0} a second", round + 1, row.key, stats.per_second);
            tallies.push(stats);
        }
    }
    format_table(&results)
}

/// Returns the rows whose key contains one of the comma-separated `patterns`, and the rows that they are compared with.
fn select_rows(patterns: &str) -> Vec<&'static Row> {
    let matching = ROWS.iter().filter(|row| patterns.split(',').any(|pattern| row.key.contains(pattern)));
    let keys: Vec<_> = matching.flat_map(|row| [row.key, row.reference.map_or(row.key, |(key, _)| key)]).collect();
    ROWS.iter().filter(|row| keys.contains(&row.key)).collect()
}

struct Runner<'a> {
    bench: &'a Bench,
    storefront: Storefront,
    redis_board: Process,
    measurement_count: usize,
}

impl Runner<'_> {
    async fn measure(&mut self, row: &Row) -> Result<LoadStats> {
        self.measurement_count += 1;
        let requests = self.build_requests(row);
        let plan: Plan = match row.mode {
            Mode::Order | Mode::UniqueQuery | Mode::UniqueDocument => self.bench.plan.at_most(requests.len()),
            _ => self.bench.plan,
        };
        let server = if row.mode == Mode::BaselineQuery { &self.redis_board } else { &self.storefront.shop.process };
        let load = load::run(server.address, &requests, plan, |body| match row.mode {
            Mode::CompressedQuery => body.starts_with(&GZIP_MAGIC),
            _ => storefront::is_success(body, row.expected_text),
        });
        tokio::select! {
            stats = load => stats,
            Err(error) = self.upsert_products(), if row.mode == Mode::QueryDuringUpserts => Err(error),
        }
    }

    fn build_requests(&self, row: &Row) -> Vec<Vec<u8>> {
        let shoppers = &self.bench.shoppers;
        match row.mode {
            Mode::Order => {
                // Other shoppers and another good each time, so that the history stays the same and no limit is reached.
                let good_id = self.storefront.get_good_id(SALE.goods - self.measurement_count);
                shoppers.with_own_keys(row.query, [json!({ "promotionGoodId": good_id })]).split_off(SHOPPER_COUNT)
            }
            Mode::UniqueQuery => (shoppers.tokens.iter().enumerate())
                .map(|(index, token)| {
                    let extensions = json!({ "trace": [self.measurement_count, index] });
                    load::post(token, &json!({ "query": row.query, "extensions": extensions }).to_string())
                })
                .collect(),
            Mode::UniqueDocument => (shoppers.tokens.iter().enumerate())
                .map(|(index, token)| {
                    let query = format!("{} # {} {index}", row.query, self.measurement_count);
                    storefront::build_request(token, &query, json!({}))
                })
                .collect(),
            Mode::CompressedQuery => (shoppers.tokens[..SHOPPER_COUNT].iter())
                .map(|token| {
                    let headers = format!("authorization: Bearer {token}\r\naccept-encoding: gzip\r\n");
                    load::post_with(&headers, &json!({ "query": row.query }).to_string())
                })
                .collect(),
            _ => (shoppers.tokens[..SHOPPER_COUNT].iter().enumerate())
                .map(|(index, token)| storefront::build_request(token, row.query, self.build_variables(row, index)))
                .collect(),
        }
    }

    /// Returns a shopper's values of the variables that `row.query` declares.
    fn build_variables(&self, row: &Row, shopper_index: usize) -> Value {
        let good_number = 1 + shopper_index % SALE.goods;
        let variables = [
            ("goodId", self.storefront.get_good_id(good_number).into()),
            ("skuId", format!("sku-{good_number}").into()),
            ("rangeId", self.storefront.range_id.as_str().into()),
            ("lines", storefront::build_cart_lines(shopper_index, good_number)),
        ];
        variables.into_iter().filter(|(name, _)| row.query.contains(&format!("${name}:"))).collect()
    }

    /// Runs until it fails or is dropped.
    async fn upsert_products(&self) -> Result<()> {
        let mut interval = tokio::time::interval(UPSERT_INTERVAL);
        for stock in 1.. {
            interval.tick().await;
            let product = shop::build_product_input(SALE.goods + 1 + stock % 10, stock);
            self.storefront.shop.operator.upsert_products(json!([product])).await?;
        }
        Ok(())
    }
}

fn format_table(results: &[(&Row, Vec<LoadStats>)]) -> Result<String> {
    let get_rate = |key: &str| {
        let (_, tallies) = results.iter().find(|(row, _)| row.key == key)?;
        median(tallies.iter().map(|stats| stats.per_second))
    };
    let mut table = String::from(
        "### The requests of a shopping app\n\n\
         | Key | Request | A second | p99 | Ratio | Target |\n|---|---|--:|--:|--:|--:|\n",
    );
    for (Row { key, description, reference, .. }, tallies) in results {
        let rate = get_rate(key).unwrap_or_default();
        let latencies = tallies.iter().filter_map(|stats| stats.get_percentile(99));
        let p99 = median(latencies.map(|latency| latency.as_secs_f64() * 1e3)).unwrap_or_default();
        let ratio = reference.and_then(|(key, _)| Some(format!("{:.2}x `{key}`", rate / get_rate(key)?)));
        let target = reference.and_then(|(_, target)| Some(format!("{}x", target?)));
        let [ratio, target] = [ratio, target].map(Option::unwrap_or_default);
        writeln!(table, "| `{key}` | {description} | {rate:.0} | {p99:.1} ms | {ratio} | {target} |")?;
    }
    Ok(table)
}
