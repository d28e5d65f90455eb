//! `doorbuster rehearse`: simulated shoppers against a staging server, through the public API.

mod shoppers;
mod stock;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Args, value_parser};
use serde_json::json;

use self::shoppers::SimulatedShoppers;
use super::client::{Client, instant};
use super::load::Plan;
use super::remote::Remote;
use crate::activity::DEFAULT_CHANNEL;

const MAX_START_DELAY: Duration = Duration::from_mins(10);

#[derive(Args)]
#[command(
    after_help = "The server's database must be one for rehearsals: that of `doorbuster dev`, or one that was first \
    started with DOORBUSTER_CLOCK_OFFSET (0 will do). The orders stay in it.\n\n\
    Against `doorbuster dev`, with the tokens that it printed:\n  \
    doorbuster rehearse --token OPERATOR_TOKEN --service-token SERVICE_TOKEN"
)]
pub struct Arguments {
    /// The number of shoppers; each orders one unit
    #[arg(long, default_value_t = 10_000, value_parser = value_parser!(u32).range(1..=1_000_000))]
    shoppers: u32,

    /// The stock of the good that the rehearsal adds to the running range
    #[arg(long, default_value_t = 1_000, value_parser = value_parser!(u32).range(1..=1_000_000))]
    units: u32,

    /// Order this promotion good instead. If it opens within ten minutes, the shoppers wait for that instant
    #[arg(long, value_name = "ID", conflicts_with = "units")]
    good: Option<String>,

    /// The channel to add the good to. If it has no activity today, the rehearsal creates one
    #[arg(long, default_value = DEFAULT_CHANNEL, conflicts_with = "good")]
    channel: String,

    /// How many requests are in flight
    #[arg(long, default_value_t = 200, value_parser = value_parser!(u16).range(1..=10_000))]
    connections: u16,

    /// Stop after this long, even if shoppers are left
    #[arg(long, default_value_t = 300, value_parser = value_parser!(u64).range(1..=3_600))]
    seconds: u64,

    #[command(flatten)]
    server: Remote,

    /// A service token, to order on the shoppers' behalf. Without it, --jwt-secret signs a token for each shopper
    #[arg(long, env = "DOORBUSTER_SERVICE_TOKEN", hide_env_values = true)]
    service_token: Option<String>,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let operator = arguments.server.client()?;
    ensure!(
        operator.call("{ shop { rehearsal } }", json!({})).await?["rehearsal"] == true,
        "this server's database may hold real orders, so nothing was sent. \
         Rehearse on one that was first started with DOORBUSTER_CLOCK_OFFSET (0 will do), or on `doorbuster dev`"
    );
    let name = format!("rehearsal-{:08x}", rand::random::<u32>());
    let shoppers = SimulatedShoppers::new(&name, arguments.shoppers, &arguments.server, arguments.service_token)?;
    let good_id = match arguments.good {
        Some(id) => id,
        None => add_good(&operator, &name, &arguments.channel, arguments.units)
            .await
            .context("cannot add a good; name one with --good")?,
    };
    // Finds a wrong id or token before any order is sent.
    stock::read_stock(&operator, &good_id).await?;
    wait_for_opening(&operator, &good_id).await?;

    let plan = Plan {
        connections: arguments.connections.into(),
        warm_up: Duration::ZERO,
        time: Duration::from_secs(arguments.seconds),
        count: arguments.shoppers as usize,
    };
    let report = shoppers.place_orders(&operator, &good_id, plan).await?;
    println!("Promotion good {good_id}\n{report}");
    let stock = stock::read_stock(&operator, &good_id).await?;
    let violations = stock.find_violations(&report.order_ids);
    ensure!(violations.is_empty(), "the stock check failed: {}", violations.join("; "));
    println!("Stock check passed: {stock}. Every acknowledged order is stored.");
    ensure!(report.count_failures() == 0, "{} requests failed", report.count_failures());
    Ok(())
}

async fn add_good(operator: &Client, name: &str, channel: &str, units: u32) -> Result<String> {
    if operator.find_running_range(channel).await?.is_none() {
        let today = operator.get_today().await?;
        operator
            .release_activity(json!({ "name": name, "channel": channel, "day": today, "ranges": [{ "hour": 0 }] }))
            .await?;
    }
    let range = operator.find_running_range(channel).await?.context("the rehearsal's activity has ended")?;
    let sku = json!({ "id": name, "price": "20", "stock": units });
    operator.upsert_products(json!([{ "id": name, "name": name, "skus": [sku] }])).await?;
    let offer = json!([{ "skuId": name, "rangeId": range.range_id, "price": "10", "quantity": units }]);
    operator.put_on_sale(&range.activity_id, offer).await?.pop().context("the approval made no good")
}

async fn wait_for_opening(operator: &Client, good_id: &str) -> Result<()> {
    let range = "query($id: ID!) { promotionGood(id: $id) { range { startsAt endsAt } } }";
    let range = &operator.call(range, json!({ "id": good_id })).await?["range"];
    let (start, end) = (instant(&range["startsAt"])?, instant(&range["endsAt"])?);
    let now = operator.shop_time().await?;
    ensure!(now < end, "the good's range ended at {end}, by the shop's clock");
    if let Ok(wait) = (start - now).to_std() {
        ensure!(
            wait <= MAX_START_DELAY,
            "the good opens at {start}; DOORBUSTER_CLOCK_OFFSET moves the server's clock there"
        );
        eprintln!("The good opens in {} s.", wait.as_secs());
        tokio::time::sleep(wait).await;
    }
    Ok(())
}
