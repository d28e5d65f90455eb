//! The load generator of `doorbuster rehearse` and of the benchmark: each connection has one request in flight.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;

/// How long the last responses may take after the time is up.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(30);

/// A load ends when it has sent `count` requests or its time is up, whichever comes first.
#[derive(Clone, Copy)]
pub struct Plan {
    pub connections: usize,
    pub warm_up: Duration,
    pub time: Duration,
    /// Requests are used again from the start if there are fewer than this.
    pub count: usize,
}

impl Plan {
    pub fn timed(connections: usize, time: Duration) -> Self {
        Self { connections, warm_up: Duration::from_millis(500), time, count: 20_000_000 }
    }

    pub fn at_most(self, count: usize) -> Self {
        Self { count, ..self }
    }

    /// For set-up, and for work whose size is the point: all `count` requests are timed.
    pub fn exactly(self, count: usize) -> Self {
        Self { warm_up: Duration::ZERO, time: Duration::from_mins(2), count, ..self }
    }
}

pub struct LoadStats {
    /// Warm-up included, to compare with what was stored.
    pub response_count: usize,
    pub per_second: f64,
    /// Of the responses that arrived after the warm-up.
    pub latencies: Vec<Duration>,
}

impl LoadStats {
    /// The latency that `percent` of the responses stayed within.
    pub fn get_percentile(&self, percent: usize) -> Option<Duration> {
        let rank = (self.latencies.len() * percent / 100).min(self.latencies.len().checked_sub(1)?);
        Some(*self.latencies.clone().select_nth_unstable(rank).1)
    }
}

/// Calls `send_request` with a free connection and each request's number, and stops at its first error.
pub async fn generate_load<C>(
    connections: &mut [C],
    plan: Plan,
    send_request: impl AsyncFn(&mut C, usize) -> Result<()>,
) -> Result<LoadStats> {
    let sent = Cell::new(0);
    let timing_starts = Instant::now() + plan.warm_up;
    let timing_ends = timing_starts + plan.time;
    let run_connection = async |connection: &mut C| {
        let mut latencies = Vec::new();
        let mut sent_at = Instant::now();
        while sent_at < timing_ends && sent.get() < plan.count {
            send_request(connection, sent.replace(sent.get() + 1)).await?;
            let received_at = Instant::now();
            if received_at >= timing_starts {
                latencies.push(received_at - sent_at);
            }
            sent_at = received_at;
        }
        anyhow::Ok(latencies)
    };
    // All connections live in one task, where Tokio's fairness budget would only add polls.
    let all_connections = tokio::task::unconstrained(try_join_all(connections.iter_mut().map(run_connection)));
    let latencies = tokio::time::timeout_at((timing_ends + DRAIN_TIMEOUT).into(), all_connections)
        .await
        .context("the server stopped answering")??;
    let elapsed = timing_starts.elapsed();

    let latencies = latencies.concat();
    ensure!(!latencies.is_empty(), "the warm-up used up every request");
    Ok(LoadStats { response_count: sent.get(), per_second: latencies.len() as f64 / elapsed.as_secs_f64(), latencies })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_do_not_depend_on_the_order_of_responses() {
        let latencies = (0..200).rev().map(Duration::from_millis).collect();
        let stats = LoadStats { response_count: 200, per_second: 1.0, latencies };
        let percentiles = [50, 99, 100].map(|percent| stats.get_percentile(percent).map(|latency| latency.as_millis()));
        assert_eq!(percentiles, [Some(100), Some(198), Some(199)]);
        assert_eq!(LoadStats { latencies: Vec::new(), ..stats }.get_percentile(50), None);
    }
}
