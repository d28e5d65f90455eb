//! Background tasks that are restarted when they panic.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::task::JoinHandle;

use super::metrics;

const RESTART_DELAY: Duration = Duration::from_secs(1);

/// Spawns the future that `create_task` returns, and a new one after each panic, until one completes.
pub fn spawn_supervised<Task>(name: &'static str, create_task: impl Fn() -> Task + Send + 'static) -> JoinHandle<()>
where
    Task: Future<Output = ()> + Send,
{
    let restart_count = metrics::TASK_RESTARTS.with_label_values(&[name]);
    tokio::spawn(async move {
        loop {
            let task = create_task();
            let Err(payload) = AssertUnwindSafe(task).catch_unwind().await else { return };
            let cause = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
            tracing::error!(task = name, cause, "a background task panicked; restarting it in {RESTART_DELAY:?}");
            restart_count.inc();
            tokio::time::sleep(RESTART_DELAY).await;
        }
    })
}
