//! Which shoppers may order a range's goods.

use async_graphql::{InputObject, SimpleObject};
use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use crate::audience::{AudienceOperator, check_attribute_name};
use crate::platform::caller::Attributes;
use crate::platform::clock::Time;
use crate::platform::error::{Code, Problems, Result};

pub const MAX_CONDITIONS: usize = 10;
/// Each good in a node's lot cache has a copy of its range's conditions.
const MAX_VALUE_BYTES: usize = 2_000;

/// Restricts a range to the shoppers whose attributes meet conditions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, SimpleObject, InputObject)]
#[graphql(name = "RangeEligibility", input_name = "RangeEligibilityInput")]
#[serde(rename_all = "camelCase")]
pub struct Eligibility {
    /// 1 to 10 conditions, all of which must hold. Their values have at most 2,000 bytes in total.
    conditions: Vec<AudienceCondition>,
    /// Restricts only this many minutes from the range's start. Without it, the whole range is restricted.
    early_access_minutes: Option<i32>,
}

/// A condition on one of a shopper's attributes. A shopper who lacks the attribute does not meet it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, SimpleObject, InputObject)]
#[graphql(input_name = "AudienceConditionInput")]
struct AudienceCondition {
    /// The attribute's name in the token's `attributes`, such as `tier`.
    attribute: String,
    /// How the attribute is compared.
    operator: AudienceOperator,
    /// The values to compare with, as strings: "30", "true", "gold". One value, or up to 100 for `ONE_OF`.
    values: Vec<String>,
}

impl Eligibility {
    pub fn is_met_by(&self, attributes: Option<&Attributes>) -> bool {
        self.conditions.iter().all(|AudienceCondition { attribute, operator, values }| {
            let value = attributes.and_then(|attributes| attributes.get(attribute));
            value.is_some_and(|value| operator.matches(value, values))
        })
    }

    /// Returns when the restriction ends, for a range with these times.
    pub fn get_end(&self, starts_at: Time, ends_at: Time) -> Time {
        self.early_access_minutes.map_or(ends_at, |minutes| ends_at.min(starts_at + TimeDelta::minutes(minutes.into())))
    }

    /// Validates it as the `input` argument, for a range that lasts `range_duration`.
    pub fn validate(&self, range_duration: TimeDelta) -> Result<()> {
        let (mut errors, count) = (Problems::default(), self.conditions.len());
        let byte_count: usize = self.conditions.iter().flat_map(|condition| &condition.values).map(String::len).sum();
        if !(1..=MAX_CONDITIONS).contains(&count) {
            let message = format!(
                "`conditions` takes 1 to {MAX_CONDITIONS} items, not {count}. To lift the restriction, omit `input`."
            );
            errors.add(Code::Invalid, "input.conditions", message);
        } else if byte_count > MAX_VALUE_BYTES {
            let message = format!("The conditions' values have {byte_count} bytes; the maximum is {MAX_VALUE_BYTES}.");
            errors.add(Code::Invalid, "input.conditions", message);
        }
        for (index, condition) in self.conditions.iter().enumerate().take(MAX_CONDITIONS) {
            let path = format!("input.conditions.{index}");
            errors.check(format!("{path}.attribute"), check_attribute_name(&condition.attribute));
            errors.check(format!("{path}.values"), condition.operator.check_values(&condition.values));
        }
        let range_minutes = range_duration.num_minutes();
        if let Some(minutes) = self.early_access_minutes
            && !(1..range_minutes).contains(&minutes.into())
        {
            let message = format!(
                "earlyAccessMinutes is {minutes}, but must be at least 1 and less than the range's {range_minutes} \
                 minutes. Omit it to restrict the whole range."
            );
            errors.add(Code::Invalid, "input.earlyAccessMinutes", message);
        }
        errors.finish()
    }
}
