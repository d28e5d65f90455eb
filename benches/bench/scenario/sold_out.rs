//! The first shoppers buy every unit, and the rest of the crowd is turned away.

use anyhow::Result;

use super::Design::{Doorbuster, Usual};
use crate::{
    Bench,
    baseline::{Baseline, DRAIN_GRACE},
    load,
    rounds::{self, Comparison, Measurement},
    shop::Sale,
    shoppers,
};

const UNITS: usize = 1000;

pub async fn run(bench: &Bench) -> Result<Comparison> {
    let designs = [Doorbuster, Usual(Baseline::RedisGate)];
    let sale = Sale { goods: 1, units_each: UNITS };
    let title = "Sold-out answers";
    rounds::compare(bench, title, &designs, async |design, stores| {
        let (server, good_ids) = design.open(stores, sale).await?;
        let orders = bench.shoppers.orders(&good_ids[0]);
        let (winners, too_late) = orders.split_at(UNITS);
        let sell_out = bench.plan.exactly(UNITS);
        load::run(server.address, winners, sell_out, shoppers::is_order).await?;

        let stats = load::run(server.address, too_late, bench.plan, shoppers::is_sold_out).await?;
        stores.ensure_orders(UNITS, DRAIN_GRACE).await?;
        Ok(Measurement::of(stats, &server))
    })
    .await
}
