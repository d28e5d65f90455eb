//! Which work runs in the background, and when. Stored jobs run on one node each. The loops run on every node, and are
//! safe to run concurrently.

mod import;
mod timed;

use std::sync::Arc;
use std::time::Duration;

use chrono::TimeDelta;
use graphile_worker::{TaskHandler, WorkerContext};
use tokio::task::JoinHandle;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use self::timed::{Retention, Timeline};
use crate::app::App;
use crate::availability;
use crate::control;
use crate::event::{sequencer, webhook};
use crate::lottery;
use crate::platform::config::Config;
use crate::platform::error::{Error, Result};
use crate::platform::jobs;
use crate::platform::task::spawn_supervised;
use crate::raffle;

const EXPIRY_INTERVAL: Duration = Duration::from_millis(200);
const CACHE_REFRESH_INTERVAL: Duration = Duration::from_millis(100);
const EVENT_INTERVAL: Duration = Duration::from_millis(100);
const LOW_WATER_MARK_INTERVAL: Duration = Duration::from_millis(500);
const LOTTERY_INTERVAL: Duration = Duration::from_millis(250);
const RAFFLE_INTERVAL: Duration = Duration::from_millis(250);
const RAFFLE_POLL_INTERVAL: Duration = Duration::from_secs(1);
const SEARCH_INDEX_INTERVAL: Duration = Duration::from_secs(2);
const SALES_INTERVAL: Duration = Duration::from_secs(1);
const JOB_POLL_INTERVAL: Duration = Duration::from_millis(250);
const RETRY_DELAY: Duration = Duration::from_secs(1);

/// How a job's handler reaches the node.
#[derive(Clone)]
struct Node(Arc<App>);

impl Node {
    /// An error makes the queue run the job again.
    async fn run<Job>(context: &WorkerContext, job: impl FnOnce(Arc<App>) -> Job) -> Result<(), String>
    where
        Job: Future<Output = Result<()>>,
    {
        let Self(app) = context.get_ext().ok_or("the worker has no Node extension")?;
        let database = &app.platform.database;
        let _job_locks = database.heartbeat.hold_job_locks(context.worker_id());
        database.primary.cancel_on_failover(job(app.clone())).await.map_err(Error::detail)
    }
}

impl std::fmt::Debug for Node {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Node")
    }
}

/// The returned task ends after `stopping` is cancelled and the running jobs have finished.
pub async fn start(app: Arc<App>, config: &Config, stopping: CancellationToken) -> anyhow::Result<JoinHandle<()>> {
    spawn_loop("expire_holds", EXPIRY_INTERVAL, &app, |app| async move { app.orders.expire_holds().await });
    spawn_loop("reallocate_stock", EXPIRY_INTERVAL, &app, |app| async move { app.orders.reallocate_due_stock().await });
    spawn_loop("process_pause_changes", EXPIRY_INTERVAL, &app, |app| async move {
        control::process_pause_change(&app.platform).await
    });
    spawn_loop("process_due_awards", LOTTERY_INTERVAL, &app, |app| async move { app.draws.process_due_awards().await });
    spawn_loop("process_due_lotteries", LOTTERY_INTERVAL, &app, |app| async move {
        lottery::process_due_lotteries(&app.platform).await
    });
    spawn_loop(
        "advance_raffles",
        RAFFLE_INTERVAL,
        &app,
        |app| async move { raffle::advance_raffles(&app.platform).await },
    );
    spawn_loop("settle_raffles", RAFFLE_POLL_INTERVAL, &app, |app| async move {
        raffle::settle_raffles(&app.platform).await.map(|()| false)
    });
    spawn_loop("fetch_beacon_rounds", RAFFLE_POLL_INTERVAL, &app, |app| async move {
        match &app.beacon {
            Some(beacon) => beacon.fetch_due_rounds(&app.platform).await.map(|()| false),
            None => Ok(false),
        }
    });

    let sync_interval = TimeDelta::seconds(config.availability_sync_seconds.into());
    spawn_loop("refresh_availability", CACHE_REFRESH_INTERVAL, &app, move |app| async move {
        availability::refresh::step(&app.platform, sync_interval).await
    });
    spawn_loop("refresh_prices", CACHE_REFRESH_INTERVAL, &app, |app| async move {
        app.prices.refresh().await.map(|()| false)
    });
    spawn_loop("prewarm_search_indexes", SEARCH_INDEX_INTERVAL, &app, |app| async move {
        app.search_indexes.prewarm(&app.platform.database.jobs, app.platform.shop.now()).await.map(|()| false)
    });
    spawn_loop("assign_sequences", EVENT_INTERVAL, &app, |app| async move {
        sequencer::assign_sequences(&app.platform.database).await
    });
    spawn_loop("record_sales", SALES_INTERVAL, &app, |app| async move {
        app.sales.record_sales(&app.platform.database).await
    });
    spawn_loop("advance_low_water_mark", LOW_WATER_MARK_INTERVAL, &app, |app| async move {
        sequencer::advance_low_water_mark(&app.platform.database).await.map(|()| false)
    });
    spawn_loop("deliver_events", EVENT_INTERVAL, &app, |app| async move {
        match &app.receiver {
            Some(receiver) => webhook::deliver_events(&app.platform.database, receiver).await,
            None => Ok(false),
        }
    });
    start_job_queue(app, stopping).await
}

async fn start_job_queue(app: Arc<App>, stopping: CancellationToken) -> anyhow::Result<JoinHandle<()>> {
    let pool = &app.platform.database.jobs;
    // The timeline may have been scheduled under another DOORBUSTER_CLOCK_OFFSET.
    jobs::wake_timeline(&mut *pool.acquire().await?).await?;
    jobs::enqueue(&mut *pool.acquire().await?, Retention::IDENTIFIER, Retention).await?;

    let queue = jobs::configure_queue(pool)
        .add_extension(Node(app.clone()))
        .define_job::<Timeline>()
        .define_job::<Retention>()
        // The timeline schedules itself; the cron entry replaces a run that an outage has postponed.
        .with_cron("* * * * * timeline\n17 * * * * retention")?
        .define_job::<crate::import::ImportJob>()
        .concurrency(4)
        .poll_interval(JOB_POLL_INTERVAL)
        .shutdown_signal(stopping.clone().cancelled_owned())
        .init()
        .await?;
    let queue = Arc::new(queue);
    Ok(spawn_supervised("run_jobs", move || {
        let (queue, stopping) = (queue.clone(), stopping.clone());
        async move {
            while let Err(error) = queue.run().await {
                tracing::warn!(%error, "the job queue stopped; restarting it");
                if stopping.run_until_cancelled(sleep(RETRY_DELAY)).await.is_none() {
                    return;
                }
            }
        }
    }))
}

/// Runs `step` until the process ends: again at once if it returns `true`, otherwise after `interval`.
fn spawn_loop<Step>(
    name: &'static str,
    interval: Duration,
    app: &Arc<App>,
    step: impl Fn(Arc<App>) -> Step + Copy + Send + 'static,
) where
    Step: Future<Output = Result<bool>> + Send,
{
    let app = app.clone();
    spawn_supervised(name, move || {
        let app = app.clone();
        async move {
            loop {
                match app.platform.database.primary.cancel_on_failover(step(app.clone())).await {
                    Ok(true) => {}
                    Ok(false) => sleep(interval).await,
                    Err(error) => {
                        let delay = if error.is_lock_timeout() { interval } else { RETRY_DELAY };
                        tracing::warn!(task = name, cause = error.detail(), "a background step failed; retrying");
                        sleep(delay).await;
                    }
                }
            }
        }
    });
}
