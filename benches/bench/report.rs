//! Results as Markdown.

use std::{fmt, time::Duration};

use anyhow::Result;
use fred::{prelude::ClientLike, types::InfoKind};

use crate::{
    Bench,
    rounds::{Comparison, Measurement, Series},
};

/// The machine, the servers and the options: what a reader needs beside the figures.
pub async fn conditions(bench: &Bench) -> Result<String> {
    let stores = bench.stack.empty_stores().await?;
    let postgres: String = sqlx::query_scalar("SHOW server_version").fetch_one(&mut stores.database().await?).await?;
    let redis: String = stores.redis().await?.info(Some(InfoKind::Server)).await?;
    let processor = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    Ok(format!(
        "{} cores ({}), Postgres {postgres}, Redis {}. {} connections, {} rounds of {} s.",
        std::thread::available_parallelism()?,
        field(&processor, "model name").unwrap_or(std::env::consts::ARCH),
        field(&redis, "redis_version").unwrap_or("unknown"),
        bench.plan.connections,
        bench.rounds,
        bench.plan.time.as_secs(),
    ))
}

/// The value in a `name: value` line.
fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let mut pairs = text.lines().filter_map(|line| line.split_once(':'));
    pairs.find_map(|(key, value)| (key.trim() == name).then(|| value.trim()))
}

impl fmt::Display for Comparison {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Some(subject) = self.series.first() else {
            return Ok(());
        };
        writeln!(out, "### {}\n", self.title)?;
        writeln!(
            out,
            "| Design | A second | Slowest to fastest round | {} is | p50 | p99 | Peak memory |",
            subject.design
        )?;
        writeln!(out, "|---|--:|--:|--:|--:|--:|--:|")?;
        for series in &self.series {
            let rates = series.sorted(|round| Some(round.per_second));
            let memory = series.sorted(|round| round.peak_memory.map(|bytes| bytes as f64 / 1e6));
            let ratio = subject.rate().zip(series.rate()).map(|(a, b)| a / b);
            writeln!(
                out,
                "| {} | {} | {} to {} | {} | {} | {} | {} |",
                series.design,
                cell(series.rate(), 0, ""),
                cell(rates.first().copied(), 0, ""),
                cell(rates.last().copied(), 0, ""),
                cell(ratio, 2, "x"),
                cell(series.milliseconds(|round| round.p50), 1, " ms"),
                cell(series.milliseconds(|round| round.p99), 1, " ms"),
                cell(memory.last().copied(), 0, " MB"),
            )?;
        }
        Ok(())
    }
}

impl Series {
    pub fn rate(&self) -> Option<f64> {
        median(self.measurements.iter().map(|round| round.per_second))
    }

    fn milliseconds(&self, latency: fn(&Measurement) -> Option<Duration>) -> Option<f64> {
        median(self.measurements.iter().filter_map(latency).map(|latency| latency.as_secs_f64() * 1e3))
    }

    fn sorted(&self, figure: impl Fn(&Measurement) -> Option<f64>) -> Vec<f64> {
        let mut figures: Vec<_> = self.measurements.iter().filter_map(figure).collect();
        figures.sort_by(f64::total_cmp);
        figures
    }
}

/// A column's heading, its number of decimals, and its unit.
pub struct Column(pub &'static str, pub usize, pub &'static str);

/// Formats a row per design, with the median of each column over the rounds.
pub fn format_medians<const N: usize>(
    title: &str,
    columns: [Column; N],
    results: &[(String, Vec<[f64; N]>)],
) -> String {
    let headings = columns.each_ref().map(|column| column.0).join(" | ");
    let mut table = format!("### {title}\n\n| Design | {headings} |\n|---|{}\n", "--:|".repeat(N));
    for (design, rounds) in results {
        let cells = columns.iter().enumerate().map(|(index, &Column(_, decimals, unit))| {
            cell(median(rounds.iter().map(|figures| figures[index])), decimals, unit)
        });
        table += &format!("| {design} | {} |\n", cells.collect::<Vec<_>>().join(" | "));
    }
    table
}

pub fn median(figures: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut sorted: Vec<_> = figures.into_iter().collect();
    sorted.sort_by(f64::total_cmp);
    let upper = sorted.get(sorted.len() / 2)?;
    Some(upper.midpoint(sorted[(sorted.len() - 1) / 2]))
}

fn cell(figure: Option<f64>, decimals: usize, unit: &str) -> String {
    figure.map_or_else(String::new, |figure| format!("{figure:.decimals$}{unit}"))
}
