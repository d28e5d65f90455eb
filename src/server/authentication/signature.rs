//! The validation settings and errors that both kinds of signing key share.

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, Validation};

use crate::platform::config::TokenConfig;
use crate::platform::error::Error;

/// For an issuer whose clock is ahead. `exp` is checked again without leeway.
const NOT_BEFORE_LEEWAY_SECONDS: u64 = 60;

pub fn build_validation(config: &TokenConfig, algorithm: Algorithm) -> Validation {
    let mut validation = Validation::new(algorithm);
    validation.leeway = NOT_BEFORE_LEEWAY_SECONDS;
    validation.validate_nbf = true;
    // `ClaimReader` checks the audience, since the name of its claim is a setting.
    validation.validate_aud = false;
    if let Some(issuer) = &config.jwt_issuer {
        validation.set_issuer(&[issuer]);
        validation.required_spec_claims.insert("iss".into());
    }
    validation
}

pub fn reject_token(cause: &str) -> Error {
    Error::Unauthenticated(format!("The token is rejected: {cause}."))
}

pub fn convert_jwt_error(error: jsonwebtoken::errors::Error) -> Error {
    match error.kind() {
        ErrorKind::ExpiredSignature => reject_token("it has expired"),
        ErrorKind::ImmatureSignature => reject_token("its claim `nbf` is in the future"),
        ErrorKind::InvalidIssuer => reject_token("its claim `iss` differs from DOORBUSTER_JWT_ISSUER"),
        ErrorKind::MissingRequiredClaim(claim) => reject_token(&format!("it has no claim `{claim}`")),
        ErrorKind::InvalidSignature | ErrorKind::InvalidAlgorithm => reject_token("its signature does not match"),
        _ => reject_token("it is not a well-formed JWT"),
    }
}
