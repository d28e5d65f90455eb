//! The benchmark: the release binary beside the usual designs, on throwaway servers.
//! `scripts/bench` runs it; docs/benchmarks.md has the method.

mod baseline;
mod chart;
mod distance;
mod load;
mod process;
mod report;
mod rounds;
mod scenario;
mod shop;
mod shoppers;
mod stack;
mod storefront;
mod variant;

use std::{cell::RefCell, path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use clap::{Parser, builder::PossibleValuesParser, value_parser};

use crate::{load::Plan, rounds::Comparison, scenario::SCENARIOS, shoppers::Shoppers, stack::Stack};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Measures Doorbuster beside the usual designs and prints Markdown tables.
#[derive(Parser)]
#[command(bin_name = "scripts/bench")]
struct Options {
    /// What to measure; everything by default
    #[arg(value_parser = PossibleValuesParser::new(SCENARIOS.iter().map(|(name, _)| name)))]
    scenarios: Vec<String>,
    /// How often each design is measured
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u16).range(1..=50))]
    rounds: u16,
    /// How long one measurement lasts, after its warm-up
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u64).range(1..=60))]
    seconds: u64,
    /// How many requests are in flight
    #[arg(long, default_value_t = 256, value_parser = value_parser!(u16).range(1..=4096))]
    connections: u16,
    /// Measures only the designs whose names hold this text, to profile one; `requests` takes a comma-separated list
    #[arg(long, default_value = "", hide_default_value = true)]
    only: String,
    /// Another doorbuster executable, such as the previous release, as one more design in the order scenarios
    #[arg(long, value_name = "PATH", value_parser = |path: &str| std::fs::canonicalize(path))]
    other_binary: Option<PathBuf>,
    /// How long `locked-lot` holds its lock
    #[arg(long, default_value_t = 13, value_parser = value_parser!(u64).range(1..=60))]
    lock_seconds: u64,
    /// How long `old-snapshot` holds its snapshot
    #[arg(long, default_value_t = 100, value_parser = value_parser!(u64).range(1..=300))]
    snapshot_seconds: u64,
    /// How many entries the long list in `waitlist` has
    #[arg(long, default_value_t = 500_000, value_parser = value_parser!(u32).range(100..=2_000_000))]
    waitlist_length: u32,
    /// How many entries `raffle-draw` ranks; it has a unit for each 100
    #[arg(long, default_value_t = 1_000_000, value_parser = value_parser!(u32).range(100..=5_000_000))]
    raffle_entries: u32,
    /// How many rows the large tables in `stored` have
    #[arg(long, default_value_t = 1_000_000, value_parser = value_parser!(u32).range(1_000..=1_000_000))]
    stored_rows: u32,
    /// Draws orders, sold-out and board into this SVG file
    #[arg(long)]
    chart: Option<PathBuf>,
    /// Passed by `cargo bench`.
    #[arg(long, hide = true)]
    bench: bool,
    /// Makes this process a baseline's server.
    #[arg(long, hide = true)]
    serve_baseline: Option<String>,
}

/// What every scenario works with.
pub struct Bench {
    pub stack: Stack,
    pub shoppers: Shoppers,
    pub plan: Plan,
    pub rounds: usize,
    pub only: String,
    pub other_binary: Option<PathBuf>,
    pub lock_duration: Duration,
    pub snapshot_duration: Duration,
    pub waitlist_length: usize,
    pub raffle_entries: usize,
    pub stored_row_count: usize,
    pub charted: RefCell<Vec<Comparison>>,
}

fn main() -> Result<()> {
    let options = Options::parse();
    if let Some(settings) = &options.serve_baseline {
        return tokio::runtime::Runtime::new()?.block_on(baseline::serve(serde_json::from_str(settings)?));
    }
    // One thread generates the load, which leaves the other cores to the servers.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        tokio::select! {
            outcome = measure(&options) => outcome,
            // Dropping the measurement stops its servers and removes their data.
            _ = tokio::signal::ctrl_c() => anyhow::bail!("interrupted"),
        }
    })
}

async fn measure(options: &Options) -> Result<()> {
    let plan = Plan::timed(options.connections.into(), Duration::from_secs(options.seconds));
    let bench = Bench {
        stack: Stack::start()?,
        shoppers: Shoppers::create_for_plan(&plan)?,
        plan,
        rounds: options.rounds.into(),
        only: options.only.clone(),
        other_binary: options.other_binary.clone(),
        lock_duration: Duration::from_secs(options.lock_seconds),
        snapshot_duration: Duration::from_secs(options.snapshot_seconds),
        waitlist_length: options.waitlist_length as usize,
        raffle_entries: options.raffle_entries as usize,
        stored_row_count: options.stored_rows as usize,
        charted: RefCell::default(),
    };
    let conditions = report::conditions(&bench).await?;
    println!("{conditions}\n");
    for (name, run) in SCENARIOS {
        if options.scenarios.is_empty() || options.scenarios.iter().any(|chosen| chosen == name) {
            println!("{}", run(&bench).await?);
        }
    }
    if let Some(path) = &options.chart {
        let chart = chart::draw(&bench.charted.take(), &conditions)?;
        std::fs::write(path, chart).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}
