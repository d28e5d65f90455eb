//! What is measured. A scenario is a file here with a `run` function, and a line in `SCENARIOS`.

mod availability;
mod beside_a_shop;
mod board;
mod board_shapes;
mod conditions;
mod controls;
mod draws;
mod import;
mod isolation;
mod journey;
mod locked_lot;
mod old_snapshot;
mod opening;
mod orders;
mod overload;
mod quote;
mod raffle;
mod requests;
mod sold_out;
mod stampede;
mod steps;
mod stored;
mod subscribers;
mod tokens;
mod waitlist;

use std::fmt;
use std::path::PathBuf;

use anyhow::Result;
use futures_util::future::LocalBoxFuture;

use crate::{
    Bench,
    baseline::{self, Baseline},
    process::Process,
    rounds::Comparison,
    shop::{Sale, Shop},
    stack::Stores,
};

/// Gives the figures as Markdown.
type Run = fn(&Bench) -> LocalBoxFuture<'_, Result<String>>;

pub const SCENARIOS: &[(&str, Run)] = &[
    ("journey", |bench| table(journey::run(bench))),
    ("requests", |bench| Box::pin(requests::run(bench))),
    ("isolation", |bench| Box::pin(isolation::run(bench))),
    ("orders", |bench| charted(bench, orders::run(bench))),
    ("sold-out", |bench| charted(bench, sold_out::run(bench))),
    ("board", |bench| charted(bench, board::run(bench))),
    ("alone", |bench| table(orders::alone(bench))),
    ("many-goods", |bench| table(conditions::compare_many_goods(bench))),
    ("carts", |bench| table(conditions::compare_carts(bench))),
    ("nodes", |bench| table(conditions::compare_nodes(bench))),
    ("distance", |bench| table(conditions::compare_distance(bench))),
    ("history", |bench| table(conditions::compare_history(bench))),
    ("sales-series", |bench| table(conditions::compare_sales_series(bench))),
    ("locked-lot", |bench| Box::pin(locked_lot::run(bench))),
    ("waitlist", |bench| Box::pin(waitlist::run(bench))),
    ("old-snapshot", |bench| Box::pin(old_snapshot::run(bench))),
    ("beside-a-shop", |bench| table(beside_a_shop::run(bench))),
    ("steps", |bench| table(steps::run(bench))),
    ("stampede", |bench| table(stampede::run(bench))),
    ("overload", |bench| table(overload::run(bench))),
    ("opening", |bench| table(opening::run(bench))),
    ("quote", |bench| table(quote::run(bench))),
    ("board-shapes", |bench| Box::pin(board_shapes::run(bench))),
    ("tokens", |bench| Box::pin(tokens::run(bench))),
    ("subscribers", |bench| Box::pin(subscribers::run(bench))),
    ("stored", |bench| Box::pin(stored::run(bench))),
    ("controls", |bench| Box::pin(controls::run(bench, &[1_000, 100_000]))),
    ("controls-million", |bench| Box::pin(controls::run(bench, &[1_000_000]))),
    ("import", |bench| table(import::run(bench))),
    ("import-memory", |bench| table(import::run_large_csv(bench))),
    ("raffle-entries", |bench| table(raffle::compare_entries(bench))),
    ("raffle-draw", |bench| Box::pin(raffle::measure_draw(bench))),
    ("draws", |bench| table(draws::run(bench))),
    ("availability", |bench| Box::pin(availability::run(bench, 100, 5_000))),
    ("availability-more-sellers", |bench| Box::pin(availability::run(bench, 1_000, 5_000))),
    ("availability-more-skus", |bench| Box::pin(availability::run(bench, 100, 50_000))),
];

fn table<'a>(comparison: impl Future<Output = Result<Comparison>> + 'a) -> LocalBoxFuture<'a, Result<String>> {
    Box::pin(async { Ok(comparison.await?.to_string()) })
}

/// A table that is also a panel of the chart.
fn charted<'a>(
    bench: &'a Bench,
    comparison: impl Future<Output = Result<Comparison>> + 'a,
) -> LocalBoxFuture<'a, Result<String>> {
    Box::pin(async {
        let comparison = comparison.await?;
        let table = comparison.to_string();
        bench.charted.borrow_mut().push(comparison);
        Ok(table)
    })
}

/// A server that can run a sale.
enum Design {
    Doorbuster,
    OtherBinary(PathBuf),
    Usual(Baseline),
}

impl Design {
    /// Starts the server with `sale` open. Returns it and the goods' ids.
    async fn open(&self, stores: &Stores, sale: Sale) -> Result<(Process, Vec<String>)> {
        let shop = match self {
            Self::Doorbuster => Shop::start(stores, &[]).await?,
            Self::OtherBinary(binary) => Shop::start_binary(binary, stores, &[]).await?,
            Self::Usual(baseline) => {
                let good_ids = (1..=sale.goods).map(|id| id.to_string()).collect();
                return Ok((baseline::start(*baseline, stores, sale).await?, good_ids));
            }
        };
        let good_ids = shop.open(sale).await?;
        Ok((shop.process, good_ids))
    }
}

impl fmt::Display for Design {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Doorbuster => "Doorbuster",
            Self::OtherBinary(_) => "Other binary",
            Self::Usual(baseline) => baseline.name(),
        })
    }
}
