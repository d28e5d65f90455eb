//! Reports why a connection to Redis fails. The client reconnects in the background, and returns no error to callers.

use anyhow::{Context, anyhow};
use fred::prelude::*;
use tokio::sync::broadcast::error::RecvError;

/// No node reads or subscribes to this name.
const PROBE_KEY: &str = "doorbuster:doctor";

pub(super) fn parse_url(url: &str) -> anyhow::Result<Config> {
    Config::from_url(url).context("REDIS_URL must be a redis://, rediss://, redis-cluster:// or redis-sentinel:// URL")
}

/// Logs each new cause of a failed connection, and the recovery. Call it before `client` connects.
pub(super) fn log_connection_errors(client: &Client) -> impl Future<Output = ()> + use<> {
    let (mut errors, mut connections, config) = (client.error_rx(), client.reconnect_rx(), client.client_config());
    async move {
        let mut logged_message = None;
        loop {
            tokio::select! {
                biased;
                error = errors.recv() => match error {
                    Ok((error, _)) => {
                        let message = describe_error(&error, &config);
                        if logged_message.as_ref() != Some(&message) {
                            tracing::warn!("{message}; continuing without it");
                            logged_message = Some(message);
                        }
                    }
                    Err(RecvError::Lagged(_)) => {}
                    Err(RecvError::Closed) => return,
                },
                connection = connections.recv() => match connection {
                    Err(RecvError::Closed) => return,
                    _ if logged_message.take().is_some() => tracing::info!("connected to Redis"),
                    _ => {}
                },
            }
        }
    }
}

/// Connects once, and runs a write and a publication that have no effect. A replica or an ACL rejects them.
pub async fn check_connection(url: &str) -> anyhow::Result<()> {
    let config = parse_url(url)?;
    let client = Builder::from_config(config.clone()).build()?;
    let probe = async {
        client.init().await?;
        client.del::<(), _>(PROBE_KEY).await?;
        client.publish::<(), _, _>(PROBE_KEY, "").await
    };
    let result = probe.await;
    if client.is_connected() {
        let _ = client.quit().await;
    }
    result.map_err(|error| anyhow!(describe_error(&error, &config)))
}

fn describe_error(error: &Error, config: &Config) -> String {
    let mut details = error.details().trim_end_matches('.').to_owned();
    // A server that does not know AUTH repeats its arguments.
    if let Some(password) = &config.password {
        details = details.replace(&format!("'{password}'"), "'…'");
    }
    match error.kind() {
        ErrorKind::Auth => format!("Redis rejected the user name or password in REDIS_URL: {details}"),
        ErrorKind::Timeout => format!("Redis is not responding at REDIS_URL: {details}"),
        _ => format!("cannot use Redis at REDIS_URL: {details}"),
    }
}
