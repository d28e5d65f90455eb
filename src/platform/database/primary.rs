//! Cancels work when the database instance behind the address changes.
//!
//! A host that dies closes no connection, and sqlx has no TCP keepalive, so a running statement would wait forever.

use std::time::Instant;

use tokio::sync::watch;

use crate::platform::error::{Error, Result};

/// Holds the time at which the monitor first saw the current instance.
#[derive(Clone)]
pub struct Primary(watch::Sender<Instant>);

impl Default for Primary {
    fn default() -> Self {
        Self(watch::Sender::new(Instant::now()))
    }
}

impl Primary {
    pub(super) fn record_failover(&self) {
        self.0.send_replace(Instant::now());
    }

    /// Returns once a restart, a failover or a restore has been detected after `since`.
    pub async fn wait_for_failover(&self, since: Instant) {
        let _ = self.0.subscribe().wait_for(|detected_at| *detected_at > since).await;
    }

    pub async fn cancel_on_failover<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.cancel_on_failover_since(Instant::now(), work).await
    }

    /// For `work` on a connection that was opened or acquired at `since`.
    pub async fn cancel_on_failover_since<T>(
        &self,
        since: Instant,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        tokio::select! {
            biased;
            () = self.wait_for_failover(since) => Err(Error::Unavailable("Postgres has restarted or failed over".into())),
            result = work => result,
        }
    }
}
