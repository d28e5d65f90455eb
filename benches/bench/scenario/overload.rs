//! Ten times the connections that a node serves well, all ordering one good.

use std::cell::Cell;
use std::time::Duration;

use anyhow::{Result, ensure};
use doorbuster::cli::load::generate_load;

use crate::{
    Bench,
    load::{Connection, Plan},
    rounds::{self, Comparison, Measurement},
    shop::{Sale, Shop},
    shoppers,
};

const WELL: &str = "1,024 connections";
const PATIENT: &str = "10,240, which wait for `Retry-After`";
const IMPATIENT: &str = "10,240, which retry at once";
const RETRY_AFTER: Duration = Duration::from_secs(1);

pub async fn run(bench: &Bench) -> Result<Comparison> {
    rounds::compare(bench, "Orders under overload", &[WELL, PATIENT, IMPATIENT], async |&design, stores| {
        let shop = Shop::start(stores, &[]).await?;
        let goods = shop.open(Sale { goods: 1, units_each: bench.shoppers.tokens.len() }).await?;
        let orders = bench.shoppers.orders(&goods[0]);
        let plan =
            Plan { connections: if design == WELL { 1_024 } else { 10_240 }, ..bench.plan.at_most(orders.len()) };
        let mut connections = Connection::open_all(shop.process.address, plan.connections).await?;

        // The tally would also count the time in which the last of the refused come back.
        let began = std::time::Instant::now() + plan.warm_up;
        let (in_time, shed) = (Cell::new(0_u32), Cell::new(0_u32));
        let stats = generate_load(&mut connections, plan, async |connection, number| {
            loop {
                let (status, response) = connection.send_request(&orders[number]).await?;
                if status != 503 {
                    ensure!(shoppers::is_order(response), "unexpected answer: {}", String::from_utf8_lossy(response));
                    in_time.update(|count| {
                        count + u32::from((Duration::from_nanos(1)..plan.time).contains(&began.elapsed()))
                    });
                    return Ok(());
                }
                shed.update(|count| count + 1);
                if design == PATIENT {
                    tokio::time::sleep(RETRY_AFTER).await;
                }
            }
        })
        .await?;
        eprintln!("{} requests were shed", shed.get());
        stores.ensure_orders(stats.response_count, Duration::ZERO).await?;
        let per_second = f64::from(in_time.get()) / plan.time.as_secs_f64();
        Ok(Measurement { per_second, ..Measurement::of(stats, &shop.process) })
    })
    .await
}
