//! Download links: signed, short-lived, and valid on any node without a token.

use std::net::SocketAddr;

use jsonwebtoken::{DecodingKey, EncodingKey, Header, Validation, get_current_timestamp};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sqlx::PgPool;

use crate::platform::error::{Error, Result};

pub const PATH: &str = "/downloads/";
const TTL_SECONDS: u64 = 600;

pub struct Links {
    /// Empty when this node does not know its public address, which makes links relative.
    origin: String,
    encoding_key: EncodingKey,
    decoding_key: DecodingKey,
}

#[derive(Serialize, Deserialize)]
struct Claims<Download> {
    download: Download,
    exp: u64,
}

impl Links {
    pub async fn load(
        pool: &PgPool,
        public_url: Option<&reqwest::Url>,
        listen_address: SocketAddr,
    ) -> anyhow::Result<Self> {
        let key: String = sqlx::query_scalar("SELECT key FROM download_key").fetch_one(pool).await?;
        let origin = match public_url {
            Some(url) => url.as_str().trim_end_matches('/').to_owned(),
            None if listen_address.ip().is_unspecified() => String::new(),
            None => format!("http://{listen_address}"),
        };
        Ok(Self {
            origin,
            encoding_key: EncodingKey::from_secret(key.as_bytes())?,
            decoding_key: DecodingKey::from_secret(key.as_bytes())?,
        })
    }

    pub fn create_url(&self, download: impl Serialize) -> Result<String> {
        let claims = Claims { download, exp: get_current_timestamp() + TTL_SECONDS };
        let token = jsonwebtoken::encode(&Header::default(), &claims, &self.encoding_key).map_err(Error::internal)?;
        Ok(format!("{}{PATH}{token}", self.origin))
    }

    pub fn verify_token<Download: DeserializeOwned>(&self, token: &str) -> Result<Download> {
        let validation = Validation { leeway: 0, ..Validation::default() };
        let token = jsonwebtoken::decode::<Claims<Download>>(token, &self.decoding_key, &validation);
        token
            .map(|token| token.claims.download)
            .map_err(|_| Error::Forbidden("This link has expired or is not valid. Request a new one.".into()))
    }
}
