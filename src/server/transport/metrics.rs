//! `/metrics`, on an address of its own so that the public cannot reach it.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::routing::get;
use tokio::net::TcpListener;

use crate::app::App;
use crate::event::webhook;
use crate::platform::metrics::{self, Stores};

/// The other figures matter most while Postgres is away.
const POSTGRES_TIMEOUT: Duration = Duration::from_secs(1);

pub fn start(listener: TcpListener, app: Arc<App>) {
    tokio::spawn(axum::serve(listener, Router::new().route("/metrics", get(scrape)).with_state(app)).into_future());
}

async fn scrape(State(app): State<Arc<App>>) -> String {
    let status = tokio::time::timeout(POSTGRES_TIMEOUT, webhook::get_status(&app.platform.database.jobs)).await;
    let backlog = status.ok().and_then(Result::ok).map(|status| status.backlog.0);
    metrics::render(Stores {
        postgres_up: backlog.is_some(),
        redis_up: app.platform.redis.is_up(),
        webhook_backlog: backlog.filter(|_| app.receiver.is_some()),
    })
}
