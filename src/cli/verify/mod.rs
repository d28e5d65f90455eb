//! `doorbuster verify`: replays a finished lottery or a drawn raffle from public data.

mod lottery;
mod pages;
mod raffle;

use anyhow::Result;
use clap::Args;

use super::client::Client;

#[derive(Args)]
pub struct Arguments {
    /// The lottery's id
    #[arg(required_unless_present = "raffle")]
    lottery: Option<String>,

    /// Verify the raffle of this range instead of a lottery
    #[arg(long, value_name = "RANGE_ID", conflicts_with_all = ["lottery", "skip_stock_check"])]
    raffle: Option<String>,

    /// The server's address; no token is sent
    #[arg(long, env = "DOORBUSTER_URL", default_value = "http://127.0.0.1:8000")]
    url: reqwest::Url,

    /// The `seedHash` that you noted before the draws; without it, the one that the server shows now
    #[arg(long, value_name = "HEX")]
    seed_hash: Option<String>,

    /// Trust the prizes that each draw records as out; for lotteries that ran before stock changes were published
    #[arg(long)]
    skip_stock_check: bool,

    #[command(flatten)]
    raffle_options: raffle::RaffleOptions,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let Arguments { lottery, raffle, url, seed_hash, skip_stock_check, raffle_options } = arguments;
    let server = Client::at(&url, None)?;
    match raffle {
        Some(range_id) => raffle::verify_raffle(&server, &range_id, seed_hash, raffle_options).await,
        None => lottery::verify_lottery(&server, &lottery.unwrap_or_default(), seed_hash, skip_stock_check).await,
    }
}
