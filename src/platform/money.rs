//! Exact amounts. An amount carries its currency's decimals wherever it goes.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use async_graphql::parser::types::Field;
use async_graphql::registry::Registry;
use async_graphql::{
    ContextSelectionSet, InputValueError, InputValueResult, OutputType, Positioned, Scalar, ScalarType, ServerResult,
    Value,
};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use sqlx::encode::IsNull;
use sqlx::error::BoxDynError;
use sqlx::postgres::{PgArgumentBuffer, PgHasArrayType, PgTypeInfo, PgValueFormat, PgValueRef};
use sqlx::{Decode, Encode, Postgres, Type};

/// Leaves room for any price times any quantity, summed over any cart.
const MAX_PRICE: i64 = 1_000_000_000_000;

#[derive(Clone, Copy, Debug)]
pub struct Currency {
    pub code: &'static str,
    pub decimals: u32,
}

impl Currency {
    /// `amount` as a price, or why it is none. Nothing is ever rounded.
    pub fn price(self, amount: Decimal) -> Result<Money, String> {
        if amount < Decimal::ZERO {
            Err(format!("A price cannot be negative: {amount}."))
        } else if amount > MAX_PRICE.into() {
            Err(format!("A price can be {MAX_PRICE} at most: {amount}."))
        } else if amount.normalize().scale() > self.decimals {
            Err(format!("{amount} has more decimals than {} has ({}).", self.code, self.decimals))
        } else {
            Ok(Money::scaled(amount.abs(), self.decimals))
        }
    }

    pub fn sum(self, amounts: impl IntoIterator<Item = Money>) -> Money {
        let sum = amounts.into_iter().fold(Decimal::ZERO, |sum, amount| sum.saturating_add(amount.0));
        Money::scaled(sum, self.decimals)
    }
}

impl FromStr for Currency {
    type Err = &'static str;

    fn from_str(code: &str) -> Result<Self, Self::Err> {
        iso_currency::Currency::from_code(code)
            .and_then(|currency| Some(Self { code: currency.code(), decimals: currency.exponent()?.into() }))
            .ok_or("DOORBUSTER_CURRENCY must be an ISO 4217 code in capitals, such as CNY")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Money(Decimal);

impl Money {
    fn scaled(mut amount: Decimal, decimals: u32) -> Self {
        amount.rescale(decimals);
        Self(amount)
    }

    pub fn times(self, quantity: i32) -> Self {
        Self::scaled(self.0.saturating_mul(quantity.into()), self.0.scale())
    }

    pub fn plus(self, other: Self) -> Self {
        Self::scaled(self.0.saturating_add(other.0), self.0.scale().max(other.0.scale()))
    }

    pub fn amount(self) -> Decimal {
        self.0
    }
}

impl fmt::Display for Money {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl Type<Postgres> for Money {
    fn type_info() -> PgTypeInfo {
        <Decimal as Type<Postgres>>::type_info()
    }
}

impl PgHasArrayType for Money {
    fn array_type_info() -> PgTypeInfo {
        Decimal::array_type_info()
    }
}

// sqlx drops the decimals of zero in both directions, which would turn "0.00" into "0". On the
// wire a numeric opens with four 16-bit words: digit count, weight, sign, decimals.
impl Encode<'_, Postgres> for Money {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        if self.0.is_zero() {
            buffer.extend(u64::from(self.0.scale()).to_be_bytes());
            return Ok(IsNull::No);
        }
        Encode::<Postgres>::encode_by_ref(&self.0, buffer)
    }
}

impl Decode<'_, Postgres> for Money {
    fn decode(value: PgValueRef<'_>) -> Result<Self, BoxDynError> {
        match (value.format(), value.as_bytes()?) {
            (PgValueFormat::Binary, &[0, 0, _, _, 0, 0, 0, decimals]) => {
                Ok(Self::scaled(Decimal::ZERO, decimals.into()))
            }
            _ => Ok(Self(Decode::<Postgres>::decode(value)?)),
        }
    }
}

impl OutputType for Money {
    fn type_name() -> Cow<'static, str> {
        <Exact as OutputType>::type_name()
    }

    fn create_type_info(registry: &mut Registry) -> String {
        <Exact as OutputType>::create_type_info(registry)
    }

    async fn resolve(&self, _: &ContextSelectionSet<'_>, _: &Positioned<Field>) -> ServerResult<Value> {
        Ok(Value::String(self.to_string()))
    }
}

/// A number as a client sent it, before any rule has looked at it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, sqlx::Type)]
#[sqlx(transparent)]
pub struct Exact(pub Decimal);

/// An exact number, sent as a string: "9.90".
#[Scalar(name = "Decimal")]
impl ScalarType for Exact {
    fn parse(value: Value) -> InputValueResult<Self> {
        let number = match &value {
            Value::String(text) if !text.contains('_') => Decimal::from_str_exact(text).ok(),
            // A JSON float has already lost digits.
            Value::Number(number) => number.as_i64().map(Decimal::from),
            _ => None,
        };
        number.map(Self).ok_or_else(|| InputValueError::custom("send an exact number as a string, such as \"9.90\""))
    }

    fn to_value(&self) -> Value {
        Value::String(self.0.to_string())
    }
}
