//! `doorbuster check`: proves the counters against the orders.

use anyhow::ensure;

use crate::platform::config::DatabaseConfig;
use crate::platform::database;
use crate::report::check::{self, Outcome};

/// Neither migrates nor writes, so it also runs on a standby.
pub async fn run(config: &DatabaseConfig) -> anyhow::Result<()> {
    let Outcome { goods, orders, differences } = check::run(&mut database::connect_once(config).await?).await?;
    differences.iter().for_each(|difference| println!("{difference}"));
    ensure!(differences.is_empty(), "{} differences in {goods} goods and {orders} orders", differences.len());
    println!("Every counter agrees: {goods} goods, {orders} orders.");
    Ok(())
}
