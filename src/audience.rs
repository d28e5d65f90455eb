//! Comparisons of a shopper's attributes with fixed values. Audience trees and range eligibility both use them.

use std::borrow::Cow;
use std::cmp::Ordering;

use async_graphql::Enum;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::platform::text;

const MAX_VALUES: usize = 100;

/// A comparison operator. Numbers are compared by value, and strings and booleans exactly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum AudienceOperator {
    /// The attribute equals the value.
    Eq,
    /// The attribute is present, and differs from the value.
    Ne,
    /// The attribute is a number, or text that spells one, and is less than the value.
    Lt,
    /// The attribute is numeric, and at most the value.
    Le,
    /// The attribute is numeric, and greater than the value.
    Gt,
    /// The attribute is numeric, and at least the value.
    Ge,
    /// The attribute equals one of the values.
    OneOf,
}

impl AudienceOperator {
    /// Returns whether `attribute` compares with `values` as this operator requires. Null, lists and objects never do.
    pub fn matches(self, attribute: &Value, values: &[String]) -> bool {
        let text = match attribute {
            Value::String(text) => Cow::Borrowed(text.as_str()),
            Value::Number(_) | Value::Bool(_) => Cow::Owned(attribute.to_string()),
            _ => return false,
        };
        let compare = |value: &String| Some(parse_number(&text)?.cmp(&parse_number(value)?));
        let equals =
            |value: &String| *value == text || attribute.is_number() && compare(value).is_some_and(Ordering::is_eq);
        let has_ordering = |predicate: fn(Ordering) -> bool| values.first().and_then(compare).is_some_and(predicate);
        match self {
            Self::Eq | Self::OneOf => values.iter().any(equals),
            Self::Ne => !values.iter().any(equals),
            Self::Lt => has_ordering(Ordering::is_lt),
            Self::Le => has_ordering(Ordering::is_le),
            Self::Gt => has_ordering(Ordering::is_gt),
            Self::Ge => has_ordering(Ordering::is_ge),
        }
    }

    /// Checks that this operator can compare an attribute with `values`.
    pub fn check_values(self, values: &[String]) -> Result<(), String> {
        let max_count = if self == Self::OneOf { MAX_VALUES } else { 1 };
        if !(1..=max_count).contains(&values.len()) {
            return Err(format!("`values` takes one value, or up to {MAX_VALUES} for ONE_OF, not {}.", values.len()));
        }
        let is_numeric = matches!(self, Self::Lt | Self::Le | Self::Gt | Self::Ge);
        values.iter().try_for_each(|value| {
            text::check("A value", value, 0..=255)?;
            match is_numeric && parse_number(value).is_none() {
                true => Err(format!("LT, LE, GT and GE compare with a number, and {value:?} is not one.")),
                false => Ok(()),
            }
        })
    }
}

pub fn check_attribute_name(name: &str) -> Result<(), String> {
    text::check("An attribute's name", name, 1..=100)
}

fn parse_number(text: &str) -> Option<Decimal> {
    text.parse().or_else(|_| Decimal::from_scientific(text)).ok()
}
