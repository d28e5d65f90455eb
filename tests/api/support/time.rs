//! The calendar that tests live in, and waiting for things that happen in the background.

use std::fmt::Debug;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};

pub const TIME_ZONE: &str = "Asia/Shanghai";
pub const YESTERDAY: &str = "2031-11-10";
/// Every shop opens on this day at [`OPENING_TIME`], whatever the real date is.
pub const TODAY: &str = "2031-11-11";
pub const TOMORROW: &str = "2031-11-12";
pub const OPENING_TIME: &str = "10:30:00";

/// How long a test waits for something that must happen. Generous, since only a failing test uses it up.
pub const WAIT_TIMEOUT: Duration = Duration::from_secs(20);

/// A time of day in [`TIME_ZONE`]: `at(TODAY, "14:00:00")`.
pub fn at(day: &str, time: &str) -> DateTime<Utc> {
    instant(&format!("{day}T{time}+08:00"))
}

pub fn instant(rfc3339: &str) -> DateTime<Utc> {
    DateTime::parse_from_rfc3339(rfc3339).expect(rfc3339).to_utc()
}

pub async fn sleep_ms(milliseconds: u64) {
    tokio::time::sleep(Duration::from_millis(milliseconds)).await;
}

/// Reads again and again until the value is the expected one.
#[track_caller]
pub fn wait_until<T, E>(expected: E, mut read: impl AsyncFnMut() -> T) -> impl Future<Output = ()>
where
    T: PartialEq<E> + Debug,
    E: Debug,
{
    let place = std::panic::Location::caller();
    async move {
        let deadline = Instant::now() + WAIT_TIMEOUT;
        loop {
            let value = read().await;
            if value == expected {
                return;
            }
            assert!(Instant::now() < deadline, "{place} waited for {expected:?}, and it is still {value:?}");
            sleep_ms(25).await;
        }
    }
}

/// Fails the test if `work` hangs.
pub async fn with_timeout<T>(what: &str, work: impl Future<Output = T>) -> T {
    tokio::time::timeout(WAIT_TIMEOUT, work).await.unwrap_or_else(|_| panic!("waited in vain for {what}"))
}
