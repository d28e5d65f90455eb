//! Stage 2, authentication: verifies the host's JWTs, signed with a shared secret or by an identity provider.

mod claims;
mod jwks;
mod signature;

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::ensure;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use serde_json::Value;

use self::claims::ClaimReader;
pub use self::claims::Claims;
use self::jwks::Jwks;
use self::signature::{build_validation, convert_jwt_error, reject_token};
use crate::platform::caller::Caller;
use crate::platform::config::TokenConfig;
use crate::platform::error::Result;

const MIN_SECRET_BYTES: usize = 32;
const MAX_TOKEN_BYTES: usize = 16 << 10;
const CACHE_BYTES: u64 = 32 << 20;

pub struct Verifier {
    secret: Option<(DecodingKey, Validation)>,
    jwks: Option<Arc<Jwks>>,
    claim_reader: ClaimReader,
    /// Verifying a public-key signature costs more than placing an order. Each entry has the version of the key set
    /// that verified it, so withdrawing a key invalidates its tokens.
    verified_tokens: Cache<String, (Verified, u64), ByLength>,
}

#[derive(Clone)]
pub struct Verified {
    /// `None` for a provider's anonymous key.
    pub caller: Option<Arc<Caller>>,
    expires_at: u64,
}

impl Verified {
    pub fn get_remaining_lifetime(&self) -> Duration {
        Duration::from_secs(self.expires_at).saturating_sub(UNIX_EPOCH.elapsed().unwrap_or_default())
    }
}

#[derive(Clone)]
struct ByLength;

impl Weighter<String, (Verified, u64)> for ByLength {
    fn weight(&self, token: &String, _: &(Verified, u64)) -> u64 {
        token.len() as u64 + 256
    }
}

pub fn sign(secret: &str, claims: &Claims) -> anyhow::Result<String> {
    check_secret(secret)?;
    Ok(jsonwebtoken::encode(&Header::default(), claims, &EncodingKey::from_secret(secret.as_bytes())?)?)
}

/// Validates the token settings, and counts the signing keys at the JWKS URL if there is one.
pub async fn count_provider_keys(config: &TokenConfig) -> anyhow::Result<Option<usize>> {
    config.jwt_secret.as_deref().map(check_secret).transpose()?;
    let Some(url) = config.jwks_url.clone() else { return Ok(None) };
    Jwks::new(url, config.clone())?.count_signing_keys().await.map(Some)
}

fn check_secret(secret: &str) -> anyhow::Result<()> {
    ensure!(secret.len() >= MIN_SECRET_BYTES, "DOORBUSTER_JWT_SECRET must be {MIN_SECRET_BYTES} bytes or more");
    Ok(())
}

/// Returns `None` if the header is empty or only `Bearer`, which is what clients send while signed out.
fn parse_bearer_token(authorization: &[u8]) -> Result<Option<&str>> {
    let create_error = || reject_token("the Authorization value must be `Bearer <token>`, in 16 KB at most");
    let header = std::str::from_utf8(authorization).map_err(|_| create_error())?.trim();
    let (scheme, token) = header.split_once(' ').unwrap_or((header, ""));
    if header.is_empty() || scheme.eq_ignore_ascii_case("bearer") && token.len() <= MAX_TOKEN_BYTES {
        Ok(Some(token.trim_start()).filter(|token| !token.is_empty()))
    } else {
        Err(create_error())
    }
}

impl Verifier {
    pub fn new(config: &TokenConfig) -> anyhow::Result<Self> {
        config.jwt_secret.as_deref().map(check_secret).transpose()?;
        let secret =
            config.jwt_secret.as_ref().map(|secret| DecodingKey::from_secret(secret.as_bytes())).transpose()?;
        Ok(Self {
            secret: secret.map(|key| (key, build_validation(config, Algorithm::HS256))),
            jwks: config.jwks_url.clone().map(|url| Jwks::start(url, config.clone())).transpose()?,
            claim_reader: ClaimReader::new(config),
            verified_tokens: Cache::with_weighter(30_000, CACHE_BYTES, ByLength),
        })
    }

    pub async fn authenticate(&self, authorization: Option<&[u8]>) -> Result<Option<Arc<Caller>>> {
        Ok(self.verify(authorization).await?.and_then(|verified| verified.caller))
    }

    /// Returns `None` if there is no token. A token that fails verification is an error, never an anonymous caller.
    pub async fn verify(&self, authorization: Option<&[u8]>) -> Result<Option<Verified>> {
        let Some(token) = authorization.map(parse_bearer_token).transpose()?.flatten() else { return Ok(None) };
        let verified = match &self.jwks {
            Some(jwks) => match self.verified_tokens.get(token) {
                Some((verified, version)) if version == jwks.get_version() => verified,
                _ => Box::pin(self.verify_uncached(token, jwks)).await?,
            },
            None => self.verify_with_secret(token)?,
        };
        if verified.get_remaining_lifetime().is_zero() {
            return Err(reject_token("it has expired"));
        }
        Ok(Some(verified))
    }

    async fn verify_uncached(&self, token: &str, jwks: &Jwks) -> Result<Verified> {
        let header = jsonwebtoken::decode_header(token).map_err(convert_jwt_error)?;
        if header.alg == Algorithm::HS256 {
            return self.verify_with_secret(token);
        }
        let (claims, version) = jwks.decode_claims(token, &header).await?;
        let verified = self.read_claims(&claims)?;
        self.verified_tokens.insert(token.into(), (verified.clone(), version));
        Ok(verified)
    }

    fn verify_with_secret(&self, token: &str) -> Result<Verified> {
        let (key, validation) =
            self.secret.as_ref().ok_or_else(|| reject_token("it uses HS256, and DOORBUSTER_JWT_SECRET is not set"))?;
        self.read_claims(&jsonwebtoken::decode(token, key, validation).map_err(convert_jwt_error)?.claims)
    }

    fn read_claims(&self, claims: &Value) -> Result<Verified> {
        let caller = self.claim_reader.check_audience(claims).and_then(|()| self.claim_reader.read_caller(claims));
        let caller = caller.map_err(|cause| reject_token(&cause))?.map(Arc::new);
        Ok(Verified { caller, expires_at: claims["exp"].as_f64().unwrap_or(0.0) as u64 })
    }
}
