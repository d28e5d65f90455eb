//! Postgres's clock, extrapolated with this process's monotonic clock. The host's wall clock is only the initial
//! estimate, so nodes agree on the time however theirs are set.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Instant;

use chrono::{DateTime, TimeDelta, Utc};

/// A larger difference between the host's clock and Postgres's is reported.
pub const MAX_CLOCK_SKEW: TimeDelta = TimeDelta::seconds(1);

struct Origin {
    instant: Instant,
    /// The estimate of Postgres's clock at `instant`, in microseconds since the Unix epoch.
    timestamp: AtomicI64,
}

static ORIGIN: LazyLock<Origin> =
    LazyLock::new(|| Origin { timestamp: AtomicI64::new(Utc::now().timestamp_micros()), instant: Instant::now() });

impl Origin {
    fn get_elapsed_micros(&self) -> i64 {
        self.instant.elapsed().as_micros() as i64
    }
}

pub fn now() -> DateTime<Utc> {
    let timestamp = ORIGIN.timestamp.load(Ordering::Relaxed) + ORIGIN.get_elapsed_micros();
    DateTime::from_timestamp_micros(timestamp).unwrap_or_default()
}

/// How far the host's wall clock is ahead of Postgres's.
pub(super) fn get_skew() -> TimeDelta {
    Utc::now() - now()
}

/// One round trip that reads Postgres's clock.
pub(super) struct Measurement {
    sent_at_micros: i64,
}

impl Measurement {
    pub fn start() -> Self {
        Self { sent_at_micros: ORIGIN.get_elapsed_micros() }
    }

    /// Postgres read `server_time` during the round trip, which bounds the estimate on both sides. Moving it only as
    /// far as those bounds require keeps a slow round trip from disturbing it.
    pub fn finish(self, server_time: DateTime<Utc>) {
        let server_micros = server_time.timestamp_micros();
        ORIGIN.timestamp.fetch_max(server_micros - ORIGIN.get_elapsed_micros(), Ordering::Relaxed);
        ORIGIN.timestamp.fetch_min(server_micros - self.sent_at_micros, Ordering::Relaxed);
    }
}
