//! Commits that are safe to acknowledge.
//!
//! If its wait for a synchronous standby is cancelled, by an administrator or a pooler, Postgres reports success and
//! a warning, although a failover would lose the transaction. sqlx reports warnings only through `tracing`.

use std::cell::Cell;
use std::sync::LazyLock;
use std::time::Duration;

use tracing::instrument::WithSubscriber;
use tracing::{Dispatch, Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::error::{Error, Result};

/// Postgres waits for a synchronous standby without limit.
const COMMIT_TIMEOUT: Duration = Duration::from_secs(15);

tokio::task_local!(static WARNED: Cell<bool>);

static WARNING_DISPATCH: LazyLock<Dispatch> = LazyLock::new(|| {
    let warnings = Targets::new().with_target("sqlx::postgres::notice", Level::WARN);
    Dispatch::new(tracing_subscriber::registry().with(WarningDetector).with(warnings))
});

struct WarningDetector;

impl<S: Subscriber> Layer<S> for WarningDetector {
    fn on_event(&self, _: &Event<'_>, _: Context<'_, S>) {
        let _ = WARNED.try_with(|warned| warned.set(true));
    }
}

/// Any warning makes the outcome unknown, since its text is in the server's language.
pub async fn durably<T>(commit: impl Future<Output = sqlx::Result<T>>) -> Result<()> {
    let checked = async {
        let commit = tokio::time::timeout(COMMIT_TIMEOUT, commit.with_subscriber(WARNING_DISPATCH.clone()));
        commit.await.map_err(|_| Error::unavailable(format!("a commit timed out after {COMMIT_TIMEOUT:?}")))??;
        if WARNED.with(Cell::get) {
            return Err(Error::Unavailable("a commit returned a warning, so the standby may lack it".into()));
        }
        Ok(())
    };
    WARNED.scope(Cell::new(false), checked).await
}
