//! Interleaved rounds: each design in turn, again and again, so that noise meets them all alike.

use std::{fmt::Display, time::Duration};

use anyhow::{Context, Result};

use crate::report::{self, Column};
use crate::{Bench, load::LoadStats, process::Process, stack::Stores};

/// One design in one round.
pub struct Measurement {
    pub per_second: f64,
    pub p50: Option<Duration>,
    pub p99: Option<Duration>,
    pub peak_memory: Option<u64>,
}

impl Measurement {
    /// For work that is timed as a whole.
    pub fn of_work(items: usize, took: Duration, server: &Process) -> Self {
        Self { per_second: items as f64 / took.as_secs_f64(), p50: None, p99: None, peak_memory: server.peak_memory() }
    }

    pub fn of(stats: LoadStats, server: &Process) -> Self {
        Self {
            per_second: stats.per_second,
            p50: stats.get_percentile(50),
            p99: stats.get_percentile(99),
            peak_memory: server.peak_memory(),
        }
    }
}

/// One design in every round.
pub struct Series {
    pub design: String,
    pub measurements: Vec<Measurement>,
}

/// The first design is the one that the others are compared with.
pub struct Comparison {
    pub title: &'static str,
    pub series: Vec<Series>,
}

/// Measures each of `designs` once a round, each time on empty stores.
pub async fn compare<Design: Display>(
    bench: &Bench,
    title: &'static str,
    designs: &[Design],
    measure: impl AsyncFn(&Design, &Stores) -> Result<Measurement>,
) -> Result<Comparison> {
    let describe = |measurement: &Measurement| format!("{:.0} a second", measurement.per_second);
    let results = interleave_rounds(bench, title, designs, measure, describe).await?;
    let series = results.into_iter().map(|(design, measurements)| Series { design, measurements });
    Ok(Comparison { title, series: series.collect() })
}

/// Like `compare`, for scenarios that measure one figure per column. Returns a Markdown table of their medians.
pub async fn compare_figures<Design: Display, const N: usize>(
    bench: &Bench,
    title: &str,
    columns: [Column; N],
    designs: &[Design],
    measure: impl AsyncFn(&Design, &Stores) -> Result<[f64; N]>,
) -> Result<String> {
    let results = interleave_rounds(bench, title, designs, measure, |figures| format!("{figures:.1?}")).await?;
    Ok(report::format_medians(title, columns, &results))
}

/// Returns the name of each design that `--only` selects, with its result in every round.
async fn interleave_rounds<Design: Display, T>(
    bench: &Bench,
    title: &str,
    designs: &[Design],
    measure: impl AsyncFn(&Design, &Stores) -> Result<T>,
    describe: impl Fn(&T) -> String,
) -> Result<Vec<(String, Vec<T>)>> {
    let designs: Vec<_> = designs.iter().filter(|design| design.to_string().contains(&bench.only)).collect();
    let mut results: Vec<_> = designs.iter().map(|design| (design.to_string(), Vec::new())).collect();
    for round in 0..bench.rounds {
        // Each round starts with another design, so that none is always first.
        for index in (0..designs.len()).map(|offset| (offset + round) % designs.len()) {
            let design = designs[index];
            let label = format!("{title}, round {}, {design}", round + 1);
            let stores = bench.stack.empty_stores().await?;
            let result = measure(design, &stores).await.context(label.clone())?;
            eprintln!("{label}: {}", describe(&result));
            results[index].1.push(result);
        }
    }
    Ok(results)
}
