//! The stored jobs that the clock calls for.

use graphile_worker::{IntoTaskHandlerResult, TaskHandler, WorkerContext};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::Node;
use crate::campaign::timeline;
use crate::event::feed;
use crate::import;
use crate::platform::database::retry_on_lock_timeout;
use crate::platform::jobs;

/// Keeps concurrent timeline jobs from each holding a connection while they wait for `Lock::Timeline`.
static TIMELINE_MUTEX: Mutex<()> = Mutex::const_new(());

/// Like the job below it takes no payload, which cron sends as null.
#[derive(Serialize, Deserialize)]
pub struct Timeline;

impl TaskHandler for Timeline {
    const IDENTIFIER: &'static str = jobs::TIMELINE;

    async fn run(self, context: WorkerContext) -> impl IntoTaskHandlerResult {
        Node::run(&context, async |app| {
            let _guard = TIMELINE_MUTEX.lock().await;
            while retry_on_lock_timeout(|| timeline::advance(&app.platform)).await? {}
            Ok(())
        })
        .await
    }
}

/// Deletes the events and imports that are past their time.
#[derive(Serialize, Deserialize)]
pub struct Retention;

impl TaskHandler for Retention {
    const IDENTIFIER: &'static str = "retention";

    async fn run(self, context: WorkerContext) -> impl IntoTaskHandlerResult {
        Node::run(&context, async |app| {
            let (database, now) = (&app.platform.database, app.platform.shop.now());
            while retry_on_lock_timeout(|| feed::prune_events(database, now, app.receiver.is_some())).await? {}
            import::prune_imports(&database.jobs, now).await
        })
        .await
    }
}
