//! The size limit of a delivery's body, which adapts to the receiver's 413 responses.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// A reduced limit doubles after each such period, so that a temporary 413 does not reduce throughput permanently.
const RECOVERY_INTERVAL: Duration = Duration::from_mins(1);

pub(super) struct BodyLimit {
    max_bytes: usize,
    reduction: Mutex<Option<(usize, Instant)>>,
}

impl BodyLimit {
    pub fn new(max_bytes: usize) -> Self {
        Self { max_bytes, reduction: Mutex::default() }
    }

    pub fn get_bytes(&self, now: Instant) -> usize {
        self.reduction.lock().map_or(self.max_bytes, |(bytes, reduced_at)| {
            let doubling_count = ((now - reduced_at).as_secs() / RECOVERY_INTERVAL.as_secs()) as u32;
            bytes.saturating_mul(2_usize.saturating_pow(doubling_count)).min(self.max_bytes)
        })
    }

    /// Sets the limit to half the size of a rejected body, and returns it.
    pub fn halve(&self, rejected_bytes: usize, now: Instant) -> usize {
        self.reduction.lock().insert((rejected_bytes / 2, now)).0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_halved_limit_doubles_each_minute_up_to_the_maximum() {
        let (limit, now) = (BodyLimit::new(64_000), Instant::now());
        assert_eq!(limit.get_bytes(now), 64_000);

        limit.halve(20_000, now);

        let limits =
            [0, 59, 60, 120, 180, 1_000_000].map(|seconds| limit.get_bytes(now + Duration::from_secs(seconds)));
        assert_eq!(limits, [10_000, 10_000, 20_000, 40_000, 64_000, 64_000]);
    }
}
