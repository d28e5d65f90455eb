//! The HTTP client for the host's endpoint. Deliveries are signed as Standard Webhooks specifies.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chrono::{DateTime, Utc};
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::redirect::Policy;
use reqwest::{Client, Response, StatusCode, Url};
use tracing::Instrument;

use super::body_limit::BodyLimit;
use super::delivery::Delivery;
use crate::platform::config::WebhookConfig;
use crate::platform::trace;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
const RESPONSE_BODY_TIMEOUT: Duration = Duration::from_millis(50);
const MAX_RETRY_AFTER: Duration = Duration::from_hours(1);
const MIN_SECRET_BYTES: usize = 24;
const USER_AGENT: &str = concat!("Doorbuster/", env!("CARGO_PKG_VERSION"));

pub struct Receiver {
    url: Url,
    keys: Vec<hmac::Key>,
    client: Client,
    pub(super) concurrency: usize,
    pub(super) body_limit: BodyLimit,
}

pub(super) enum DeliveryError {
    /// The body was too large. The events can be sent again immediately, in smaller deliveries.
    LimitReduced,
    Failed(Failure),
}

pub(super) struct Failure {
    pub cause: String,
    pub retry_after: Option<Duration>,
}

impl Receiver {
    pub fn new(config: &WebhookConfig) -> anyhow::Result<Option<Self>> {
        let Some(url) = config.webhook_url.clone() else { return Ok(None) };
        ensure!(["http", "https"].contains(&url.scheme()), "DOORBUSTER_WEBHOOK_URL must be an http or https URL");
        let keys = config.webhook_secret.iter().map(|secret| {
            let bytes = secret.trim().strip_prefix("whsec_").and_then(|encoded| STANDARD.decode(encoded).ok());
            let bytes = bytes.filter(|bytes| bytes.len() >= MIN_SECRET_BYTES);
            let bytes =
                bytes.context("DOORBUSTER_WEBHOOK_SECRET must be whsec_ followed by 24 or more bytes in base64")?;
            Ok(hmac::Key::new(hmac::HMAC_SHA256, &bytes))
        });
        Ok(Some(Self {
            url,
            keys: keys.collect::<anyhow::Result<_>>()?,
            // A redirect would let the receiver send events to another address.
            client: Client::builder()
                .timeout(REQUEST_TIMEOUT)
                .redirect(Policy::none())
                .user_agent(USER_AGENT)
                .build()?,
            concurrency: config.webhook_concurrency.into(),
            body_limit: BodyLimit::new(config.webhook_max_bytes as usize),
        }))
    }

    /// Sends `HEAD /` to the receiver's origin, which tests DNS, the proxy and TLS without an event. Any status passes.
    pub async fn check_connection(&self) -> anyhow::Result<()> {
        self.client.head(self.url.origin().ascii_serialization()).send().await.map_err(reqwest::Error::without_url)?;
        Ok(())
    }

    pub(super) async fn post(&self, delivery: &Delivery) -> Result<(), DeliveryError> {
        let span = trace::create_webhook_span(delivery.count_events(), delivery.body.len());
        let timestamp = Utc::now().timestamp();
        let signatures: Vec<String> = self.keys.iter().map(|key| sign_delivery(key, delivery, timestamp)).collect();
        let request = self
            .client
            .post(self.url.clone())
            .headers(trace::create_context_headers(&span))
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-id", &delivery.id)
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", signatures.join(" "))
            .body(delivery.body.clone());
        let result = request.send().instrument(span.clone()).await;
        trace::record_client_status(&span, result.as_ref().ok().map(Response::status));
        let mut response = result.map_err(|error| {
            // The URL may hold a credential, and operators read this text.
            let cause = format!("{:#}", anyhow::Error::new(error.without_url()));
            DeliveryError::Failed(Failure { cause, retry_after: None })
        })?;
        // The connection is reused only if the body has been read.
        let discard_body = async { while let Ok(Some(_)) = response.chunk().await {} };
        let _ = tokio::time::timeout(RESPONSE_BODY_TIMEOUT, discard_body).await;
        if response.status().is_success() { Ok(()) } else { Err(self.handle_rejection(delivery, &response)) }
    }

    fn handle_rejection(&self, delivery: &Delivery, response: &Response) -> DeliveryError {
        let (status, body_bytes) = (response.status(), delivery.body.len());
        let retry_after =
            response.headers().get(RETRY_AFTER).and_then(|value| parse_retry_after(value.to_str().ok()?, Utc::now()));
        let mut cause = format!("the receiver responded with {status}");
        if status == StatusCode::PAYLOAD_TOO_LARGE && delivery.count_events() == 1 {
            let sequence = delivery.first_sequence;
            cause += &format!(" to a single event (sequence={sequence}, bytes={body_bytes}); raise its body limit");
        } else if status == StatusCode::PAYLOAD_TOO_LARGE {
            let max_bytes = self.body_limit.halve(body_bytes, Instant::now());
            tracing::warn!(body_bytes, max_bytes, "{cause}; lower DOORBUSTER_WEBHOOK_MAX_BYTES to its body limit");
            if retry_after.is_none() {
                return DeliveryError::LimitReduced;
            }
        }
        DeliveryError::Failed(Failure { cause, retry_after })
    }
}

fn sign_delivery(key: &hmac::Key, delivery: &Delivery, timestamp: i64) -> String {
    let mut context = hmac::Context::with_key(key);
    context.update(format!("{}.{timestamp}.", delivery.id).as_bytes());
    context.update(&delivery.body);
    format!("v1,{}", STANDARD.encode(context.sign()))
}

/// `value` is a number of seconds or an HTTP date. Returns `None` for anything else, and for a date in the past.
fn parse_retry_after(value: &str, now: DateTime<Utc>) -> Option<Duration> {
    let delay = match value.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => Duration::from_secs(
            (DateTime::parse_from_rfc2822(value).ok()?.timestamp() - now.timestamp()).try_into().ok()?,
        ),
    };
    Some(delay.min(MAX_RETRY_AFTER))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date_and_at_most_an_hour() {
        let now = "2031-11-11T02:00:00.5Z".parse().unwrap();
        for (value, expected_seconds) in [
            ("120", Some(120)),
            ("99999999999", Some(3_600)),
            ("Tue, 11 Nov 2031 02:05:00 GMT", Some(300)),
            ("Tue, 11 Nov 2031 01:00:00 GMT", None),
            ("-1", None),
            ("soon", None),
        ] {
            assert_eq!(parse_retry_after(value, now), expected_seconds.map(Duration::from_secs), "{value}");
        }
    }
}
