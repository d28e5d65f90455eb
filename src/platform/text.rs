//! Checks on text that is going to be stored. Each returns why the text is refused.

use std::ops::RangeInclusive;

use super::caller::ShopperId;
use super::error::Problems;

pub const MAX_ID: usize = 255;

/// `what` opens the message: "A name".
pub fn check(what: &str, text: &str, characters: RangeInclusive<usize>) -> Result<(), String> {
    let length = text.chars().count();
    if !characters.contains(&length) {
        let (min, max) = characters.into_inner();
        Err(format!("{what} takes {min} to {max} characters, not {length}."))
    } else if text.contains('\0') {
        Err(format!("{what} cannot contain the NUL character."))
    } else {
        Ok(())
    }
}

pub fn trimmed<'a>(what: &str, text: &'a str, characters: RangeInclusive<usize>) -> Result<&'a str, String> {
    let text = text.trim();
    check(what, text, characters).map(|()| text)
}

pub fn check_id(id: &str) -> Result<(), String> {
    check("An id", id, 1..=MAX_ID)
}

pub fn is_valid_id(id: &str) -> bool {
    check_id(id).is_ok()
}

/// The ids that can be looked up: Postgres rejects text that contains NUL, which names nothing anyway.
pub fn storable<'a, Id: From<String>>(ids: impl IntoIterator<Item = &'a String>) -> Vec<Id> {
    ids.into_iter().filter(|id| !id.contains('\0')).map(|id| id.clone().into()).collect()
}

pub fn check_idempotency_key(key: &str) -> Result<(), String> {
    check("An idempotency key", key, 1..=100)
}

/// Validates the two inputs that identify an order or a draw.
pub fn validate_attempt(shopper_id: &ShopperId, idempotency_key: &str) -> Problems {
    let mut errors = Problems::default();
    errors.check("input.idempotencyKey", check_idempotency_key(idempotency_key));
    errors.check("input.shopperId", check_id(&shopper_id.0));
    errors
}

pub fn reason(text: &str) -> Result<&str, String> {
    trimmed("A reason", text, 1..=500)
}
