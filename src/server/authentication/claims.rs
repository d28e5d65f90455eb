//! Converts a verified token's claims to a `Caller`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::platform::caller::{Attributes, Caller, Role, SellerId};
use crate::platform::config::TokenConfig;
use crate::platform::text;

/// The claims of a token that Doorbuster signs, under their default names.
#[derive(Serialize)]
pub struct Claims {
    pub sub: String,
    /// In seconds since the Unix epoch, by the system clock.
    pub exp: u64,
    pub role: Role,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seller_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attributes: Option<Attributes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub iss: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub aud: Option<String>,
}

impl Claims {
    pub fn new(subject: impl Into<String>, role: Role, seller_id: Option<String>, lifetime_seconds: u64) -> Self {
        let exp = jsonwebtoken::get_current_timestamp().saturating_add(lifetime_seconds);
        Self { sub: subject.into(), exp, role, seller_id, attributes: None, iss: None, aud: None }
    }
}

pub struct ClaimReader {
    config: TokenConfig,
}

impl ClaimReader {
    pub fn new(config: &TokenConfig) -> Self {
        Self { config: config.clone() }
    }

    /// Checks that the audience claim, or an item of it, is the configured audience or one of its comma-separated parts.
    pub fn check_audience(&self, claims: &Value) -> Result<(), String> {
        let (Some(expected), name) = (&self.config.jwt_audience, &self.config.jwt_audience_claim) else {
            return Ok(());
        };
        let is_accepted = |audience: &str| {
            audience == expected || !audience.is_empty() && expected.split(',').any(|part| part.trim() == audience)
        };
        match find_claim(claims, name) {
            Some(actual) if as_list(actual).iter().filter_map(Value::as_str).any(is_accepted) => Ok(()),
            Some(actual) => Err(format!("its claim `{name}` is {:.200}, not {expected:?}", actual.to_string())),
            None => Err(format!(
                "it has no claim `{name}`; if another claim holds the audience, set DOORBUSTER_JWT_AUDIENCE_CLAIM"
            )),
        }
    }

    /// Returns `None` for a token with neither a subject nor a known role, such as a provider's anonymous key.
    pub fn read_caller(&self, claims: &Value) -> Result<Option<Caller>, String> {
        let config = &self.config;
        let role_names = find_claim(claims, &config.jwt_role_claim).map(as_list).unwrap_or_default();
        let roles = role_names.iter().map(|name| Role::deserialize(name).ok());
        if find_claim(claims, &config.jwt_subject_claim).is_none() && roles.clone().all(|role| role.is_none()) {
            return Ok(None);
        }
        // An unknown role is a shopper.
        let roles = roles.map(|role| role.unwrap_or(Role::Shopper));
        let has_role =
            |role| roles.clone().any(|other| other == role) || role_names.is_empty() && role == Role::Shopper;
        let attributes = find_claim(claims, &config.jwt_attributes_claim).and_then(Value::as_object);
        let attributes = attributes.cloned().map(Arc::new);

        // Other kinds of value are ignored, since a provider may use the claim's default name for something else.
        let has_identity = find_claim(claims, &config.jwt_identity_claim)
            .is_some_and(|claim| claim.is_number() || claim.as_str().is_some_and(|text| !text.is_empty()));

        let (mut caller, mut seller_error) = (None, None);
        for role in [Role::Shopper, Role::Seller, Role::Service, Role::Operator] {
            if !has_role(role) {
                continue;
            }
            match (role == Role::Seller).then(|| read_id(claims, &config.jwt_seller_claim)).transpose() {
                Ok(seller_id) => {
                    caller = Some(Caller {
                        subject: read_id(claims, &config.jwt_subject_claim)?,
                        role,
                        seller_id: seller_id.map(SellerId),
                        attributes: attributes.clone(),
                        identity: (role == Role::Shopper && has_identity)
                            .then(|| read_id(claims, &config.jwt_identity_claim))
                            .transpose()?,
                        next_role: caller.map(Box::new),
                    });
                }
                Err(error) => seller_error = Some(error),
            }
        }
        // A seller role without an id grants nothing, and must not remove the rights of the token's other roles.
        match (caller, seller_error) {
            (None, Some(error)) => Err(error),
            (caller, _) => Ok(caller),
        }
    }
}

/// `name` is a top-level name, or a JSON pointer. A null claim counts as absent.
fn find_claim<'a>(claims: &'a Value, name: &str) -> Option<&'a Value> {
    let claim = if name.starts_with('/') { claims.pointer(name) } else { claims.get(name) };
    claim.filter(|claim| !claim.is_null())
}

fn as_list(claim: &Value) -> &[Value] {
    claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice)
}

fn read_id(claims: &Value, name: &str) -> Result<String, String> {
    let id = match find_claim(claims, name) {
        Some(Value::String(id)) => Some(id.clone()),
        Some(Value::Number(id)) if !id.is_f64() => Some(id.to_string()),
        _ => None,
    };
    id.filter(|id| text::check_id(id).is_ok())
        .ok_or_else(|| format!("its claim `{name}` must be an integer or a string of 1 to {} characters", text::MAX_ID))
}
