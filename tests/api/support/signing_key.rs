//! An identity provider's key, for the tests and the benchmark.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::KeySize;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair, RSA_PKCS1_SHA256, RsaKeyPair};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};

pub enum Key {
    Rsa(RsaKeyPair),
    Elliptic(EcdsaKeyPair),
}

pub fn encoded(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

impl Key {
    pub fn rsa() -> Self {
        Self::Rsa(RsaKeyPair::generate(KeySize::Rsa2048).unwrap())
    }

    pub fn elliptic() -> Self {
        Self::Elliptic(EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap())
    }

    pub fn published_as(&self, id: &str) -> Value {
        match self {
            Self::Rsa(pair) => {
                let (modulus, exponent) = (pair.public_key().modulus(), pair.public_key().exponent());
                let (n, e) = (modulus.big_endian_without_leading_zero(), exponent.big_endian_without_leading_zero());
                json!({ "kty": "RSA", "kid": id, "alg": "RS256", "use": "sig", "n": encoded(n), "e": encoded(e) })
            }
            Self::Elliptic(pair) => {
                let (x, y) = pair.public_key().as_ref()[1..].split_at(32);
                json!({ "kty": "EC", "kid": id, "crv": "P-256", "x": encoded(x), "y": encoded(y) })
            }
        }
    }

    pub fn token(&self, id: &str, claims: &Value) -> String {
        self.sign_with_header(json!({ "kid": id }), claims)
    }

    /// Adds `alg` to `header`.
    pub fn sign_with_header(&self, mut header: Value, claims: &Value) -> String {
        header["alg"] = json!(if matches!(self, Self::Rsa(_)) { "RS256" } else { "ES256" });
        let message = format!("{}.{}", encoded(header.to_string()), encoded(claims.to_string()));
        let signature = match self {
            Self::Rsa(pair) => {
                let mut signature = vec![0; pair.public_modulus_len()];
                pair.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message.as_bytes(), &mut signature).unwrap();
                encoded(signature)
            }
            Self::Elliptic(pair) => encoded(pair.sign(&SystemRandom::new(), message.as_bytes()).unwrap()),
        };
        format!("{message}.{signature}")
    }
}
