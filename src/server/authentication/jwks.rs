//! Verifies tokens against an identity provider's public keys, and refreshes the keys as it rotates them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, Header};
use parking_lot::RwLock;
use reqwest::Url;
use serde::Deserialize;
use serde_json::Value;

use super::signature::{build_validation, convert_jwt_error, reject_token};
use crate::platform::config::TokenConfig;
use crate::platform::error::{Error, Result};
use crate::platform::task::spawn_supervised;

const REFRESH_INTERVAL: Duration = Duration::from_mins(5);
/// Limits the fetches that tokens with unknown keys can cause.
const MIN_FETCH_INTERVAL: Duration = Duration::from_secs(1);
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Jwks {
    url: Url,
    config: TokenConfig,
    client: reqwest::Client,
    key_set: RwLock<Arc<KeySet>>,
    /// Held during a fetch. The start time of the last one, and whether it succeeded.
    last_fetch: tokio::sync::Mutex<Option<(Instant, bool)>>,
}

#[derive(Default)]
struct KeySet {
    keys: Vec<Jwk>,
    version: u64,
}

impl Jwks {
    pub fn new(url: Url, config: TokenConfig) -> anyhow::Result<Self> {
        let is_loopback = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        ensure!(
            url.scheme() == "https" || is_loopback,
            "DOORBUSTER_JWKS_URL has the scheme {}; use https, so that the keys cannot be replaced in transit",
            url.scheme()
        );
        let client = reqwest::Client::builder().timeout(FETCH_TIMEOUT).https_only(!is_loopback).build()?;
        Ok(Self { url, config, client, key_set: RwLock::default(), last_fetch: Default::default() })
    }

    /// Also spawns the task that refreshes the keys.
    pub fn start(url: Url, config: TokenConfig) -> anyhow::Result<Arc<Self>> {
        let jwks = Arc::new(Self::new(url, config)?);
        let shared_jwks = jwks.clone();
        spawn_supervised("refresh_jwks", move || {
            let jwks = shared_jwks.clone();
            async move {
                loop {
                    jwks.refresh_keys(Instant::now()).await;
                    tokio::time::sleep(REFRESH_INTERVAL).await;
                }
            }
        });
        Ok(jwks)
    }

    pub fn get_version(&self) -> u64 {
        self.key_set.read().version
    }

    /// Returns the token's claims, and the version of the key set that verified it.
    pub async fn decode_claims(&self, token: &str, header: &Header) -> Result<(Value, u64)> {
        // A public key must never serve as an HMAC secret.
        if header.alg.family() == AlgorithmFamily::Hmac {
            return Err(reject_token("its signature does not match"));
        }
        if let Some(result) = self.try_known_keys(token, header) {
            return result;
        }
        let is_reachable = self.refresh_keys(Instant::now()).await;
        self.try_known_keys(token, header).unwrap_or_else(|| match is_reachable {
            true => Err(reject_token("no key at DOORBUSTER_JWKS_URL matches it")),
            false => Err(Error::Unavailable("the identity provider's keys cannot be fetched".into())),
        })
    }

    /// Tries every key that matches `header`. Returns `None` if a key that is not known yet may have signed the token.
    fn try_known_keys(&self, token: &str, header: &Header) -> Option<Result<(Value, u64)>> {
        let key_set = self.key_set.read().clone();
        let validation = build_validation(&self.config, header.alg);
        let mut signature_error = None;
        for key in key_set.keys.iter().filter_map(|jwk| convert_if_matching(jwk, header)) {
            match jsonwebtoken::decode(token, &key, &validation) {
                Ok(token) => return Some(Ok((token.claims, key_set.version))),
                Err(error) if matches!(error.kind(), ErrorKind::InvalidSignature) => signature_error = Some(error),
                Err(error) => return Some(Err(convert_jwt_error(error))),
            }
        }
        signature_error.filter(|_| header.kid.is_some()).map(|error| Err(convert_jwt_error(error)))
    }

    /// Ensures that a fetch has started since `requested_at`, and returns whether it succeeded. A failure keeps the
    /// known keys, so that a provider's outage does not stop a sale.
    async fn refresh_keys(&self, requested_at: Instant) -> bool {
        let mut last_fetch = self.last_fetch.lock().await;
        match *last_fetch {
            Some((started_at, has_succeeded)) if started_at >= requested_at => return has_succeeded,
            Some((started_at, _)) => tokio::time::sleep_until((started_at + MIN_FETCH_INTERVAL).into()).await,
            None => {}
        }
        // Recorded first, since a client that disconnects cancels this future.
        let (_, has_succeeded) = last_fetch.insert((Instant::now(), false));
        match self.fetch_keys().await {
            Ok(keys) => {
                *has_succeeded = true;
                let mut key_set = self.key_set.write();
                if key_set.keys != keys {
                    *key_set = Arc::new(KeySet { keys, version: key_set.version + 1 });
                }
            }
            Err(error) => tracing::warn!(error = %error.without_url(), "cannot fetch the identity provider's keys"),
        }
        *has_succeeded
    }

    /// Fetches the keys, and counts those that can verify a token.
    pub async fn count_signing_keys(&self) -> anyhow::Result<usize> {
        let keys = self.fetch_keys().await.map_err(reqwest::Error::without_url);
        Ok(keys.context("cannot fetch DOORBUSTER_JWKS_URL")?.iter().filter_map(convert_signing_key).count())
    }

    async fn fetch_keys(&self) -> reqwest::Result<Vec<Jwk>> {
        #[derive(Deserialize)]
        struct Document {
            keys: Vec<Value>,
        }
        let document: Document = self.client.get(self.url.clone()).send().await?.error_for_status()?.json().await?;
        // A key of an unsupported type must not invalidate the others.
        Ok(document.keys.into_iter().filter_map(|key| serde_json::from_value(key).ok()).collect())
    }
}

/// Returns `jwk` as a decoding key if its id, algorithm, type and use permit it to verify a token with `header`.
fn convert_if_matching(jwk: &Jwk, header: &Header) -> Option<DecodingKey> {
    let algorithm = jwk.common.key_algorithm.map(|algorithm| algorithm.to_string().parse::<Algorithm>().ok());
    let is_matching = (header.kid.is_none() || jwk.common.key_id == header.kid)
        && algorithm.is_none_or(|algorithm| algorithm == Some(header.alg));
    is_matching.then(|| convert_signing_key(jwk))?.filter(|key| key.family() == header.alg.family())
}

/// Returns `None` for an encryption key and for a symmetric key, which is no secret once it is published.
fn convert_signing_key(jwk: &Jwk) -> Option<DecodingKey> {
    let key = DecodingKey::from_jwk(jwk).ok()?;
    (jwk.common.public_key_use != Some(PublicKeyUse::Encryption) && key.family() != AlgorithmFamily::Hmac)
        .then_some(key)
}
