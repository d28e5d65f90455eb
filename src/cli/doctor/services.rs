//! Checks of Redis, the identity provider and the webhook's receiver.

use anyhow::{Context, bail};

use super::finding::{CheckResult, Severity};
use crate::event::webhook::Receiver;
use crate::platform::config::{TokenConfig, WebhookConfig};
use crate::platform::redis;
use crate::server::authentication;

pub async fn check_redis(url: &str) -> CheckResult {
    redis::check_connection(url).await?;
    Ok((Severity::Ok, "Redis accepts the credentials, writes and messages".into()))
}

pub async fn check_identity_provider(config: &TokenConfig) -> CheckResult {
    match authentication::count_provider_keys(config).await? {
        None => Ok((Severity::Ok, "tokens are verified with DOORBUSTER_JWT_SECRET".into())),
        Some(0) => bail!("DOORBUSTER_JWKS_URL lists no usable signing key; use the provider's jwks_uri"),
        Some(key_count) => Ok((Severity::Ok, format!("DOORBUSTER_JWKS_URL responds (signing_key_count={key_count})"))),
    }
}

pub async fn check_webhook(config: &WebhookConfig) -> CheckResult {
    let Some(receiver) = Receiver::new(config)? else {
        return Ok((Severity::Ok, "DOORBUSTER_WEBHOOK_URL is not set; events are available from the feed".into()));
    };
    receiver.check_connection().await.context("cannot reach the host of DOORBUSTER_WEBHOOK_URL")?;
    Ok((Severity::Ok, "the host of DOORBUSTER_WEBHOOK_URL responds".into()))
}
