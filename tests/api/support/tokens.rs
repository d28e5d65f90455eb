//! Tokens, signed as a host shop would sign them.

use chrono::Utc;
use jsonwebtoken::{EncodingKey, Header};
use serde_json::{Value, json};

pub const JWT_SECRET: &str = "a secret for tests, longer than 32 bytes";

/// A token with these claims that lasts an hour, unless the claims say otherwise.
pub fn token(claims: Value) -> String {
    token_signed_with(JWT_SECRET, claims)
}

pub fn token_signed_with(secret: &str, mut claims: Value) -> String {
    if claims.get("exp").is_none() {
        claims["exp"] = json!(Utc::now().timestamp() + 3600);
    }
    jsonwebtoken::encode(&Header::default(), &claims, &EncodingKey::from_secret(secret.as_bytes()).unwrap()).unwrap()
}
