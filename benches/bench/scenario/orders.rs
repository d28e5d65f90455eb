//! Everybody orders the same good, and there is enough for all.

use std::time::Duration;

use anyhow::Result;

use super::Design::{self, Doorbuster, OtherBinary, Usual};
use crate::{
    Bench,
    baseline::{BARE_RESPONSE, Baseline, DRAIN_GRACE},
    load::{self, Plan},
    rounds::{self, Comparison, Measurement},
    shop::Sale,
    shoppers,
};

pub async fn run(bench: &Bench) -> Result<Comparison> {
    let designs = [
        Doorbuster,
        Usual(Baseline::RowLock),
        Usual(Baseline::SkipLocked),
        Usual(Baseline::RedisGate),
        Usual(Baseline::BareHttp),
    ];
    measure(bench, "Orders on one hot good", designs, bench.plan).await
}

pub async fn alone(bench: &Bench) -> Result<Comparison> {
    let designs = [Doorbuster, Usual(Baseline::RowLock)];
    measure(bench, "Orders from one client alone", designs, Plan { connections: 1, ..bench.plan }).await
}

async fn measure(
    bench: &Bench,
    title: &'static str,
    designs: impl IntoIterator<Item = Design>,
    plan: Plan,
) -> Result<Comparison> {
    let designs: Vec<Design> = designs.into_iter().chain(bench.other_binary.clone().map(OtherBinary)).collect();
    let shopper_count = bench.shoppers.tokens.len();
    let sale = Sale { goods: 1, units_each: shopper_count };
    rounds::compare(bench, title, &designs, async |design, stores| {
        let (server, good_ids) = design.open(stores, sale).await?;
        let orders = bench.shoppers.orders(&good_ids[0]);
        if let Usual(Baseline::BareHttp) = design {
            let is_bare = |response: &[u8]| response == BARE_RESPONSE.as_bytes();
            let stats = load::run(server.address, &orders, plan, is_bare).await?;
            return Ok(Measurement::of(stats, &server));
        }

        let once_each = plan.at_most(shopper_count);
        let stats = load::run(server.address, &orders, once_each, shoppers::is_order).await?;
        let grace = match design {
            Usual(Baseline::RedisGate) => DRAIN_GRACE,
            _ => Duration::ZERO,
        };
        stores.ensure_orders(stats.response_count, grace).await?;
        Ok(Measurement::of(stats, &server))
    })
    .await
}
