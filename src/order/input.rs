//! Checks a mutation's input before it is queued, and attributes rejections to its fields.

use super::model::{OrderId, Refund};
use super::rejection::Rejection;
use super::request::{LineRejections, OrderTransition};
use crate::platform::caller::ShopperId;
use crate::platform::error::{Code, Error, Problems, Result};
use crate::platform::text;
use crate::promotion::GoodId;

pub const MAX_CART_LINES: usize = 50;

/// Whether a mutation takes one line or a list. Only the paths of its errors differ.
#[derive(Clone, Copy, PartialEq)]
pub enum InputForm {
    Single,
    List,
}

impl InputForm {
    fn get_line_path(self, index: usize, field: &str) -> String {
        match self {
            Self::Single => format!("input.{field}"),
            Self::List => format!("input.lines.{index}.{field}"),
        }
    }

    fn get_id_path(self, index: usize) -> String {
        match self {
            Self::Single => "id".into(),
            Self::List => format!("ids.{index}"),
        }
    }

    pub(super) fn check_purchase(self, shopper_id: &ShopperId, key: &str, lines: &[(GoodId, i32)]) -> Result<()> {
        let mut errors = text::validate_attempt(shopper_id, key);
        if errors.check("input.lines", check_line_count(lines.len())).is_some() {
            for (index, (good_id, quantity)) in lines.iter().enumerate() {
                if *quantity < 1 {
                    let message = format!("The quantity is {quantity}. Order at least one unit.");
                    errors.add(Code::Invalid, self.get_line_path(index, "quantity"), message);
                }
                // Text that is no id reads as 0, and is not found.
                if let Some(first) = lines[..index].iter().position(|line| line.0 == *good_id && good_id.0 != 0) {
                    let message = format!("Promotion good {good_id} is already in line {first}. Merge the two lines.");
                    errors.add(Code::Invalid, self.get_line_path(index, "promotionGoodId"), message);
                }
            }
        }
        errors.finish()
    }

    pub(super) fn check_transition(self, ids: &[OrderId], transition: &OrderTransition) -> Result<()> {
        let mut errors = Problems::default();
        if errors.check("ids", check_line_count(ids.len())).is_some() {
            for (index, id) in ids.iter().enumerate().filter(|(index, id)| id.number != 0 && ids[..*index].contains(id))
            {
                errors.add(Code::Invalid, self.get_id_path(index), format!("Order {id} is listed twice."));
            }
        }
        match transition {
            OrderTransition::Confirm { payment_reference: Some(reference) } => {
                errors.check("paymentReference", text::check("A payment reference", reference, 0..=255));
            }
            OrderTransition::Refund(Refund { idempotency_key, quantity, .. }) => {
                if let Some(quantity) = quantity.filter(|quantity| *quantity < 1) {
                    errors.add(
                        Code::Invalid,
                        "quantity",
                        format!("The quantity is {quantity}. Refund at least one unit."),
                    );
                }
                match idempotency_key {
                    Some(key) => drop(errors.check("idempotencyKey", text::check_idempotency_key(key))),
                    None if quantity.is_some() => errors.add(
                        Code::Invalid,
                        "idempotencyKey",
                        "A refund with a quantity needs an idempotencyKey, so that a retry refunds nothing again.",
                    ),
                    None => {}
                }
            }
            _ => {}
        }
        errors.finish()
    }

    pub(super) fn describe_purchase_rejections(self, rejections: LineRejections) -> Error {
        describe_rejections(rejections, |index, rejection| match rejection.get_code() {
            Code::IdempotencyConflict if self == Self::Single => "input.idempotencyKey".into(),
            _ => self.get_line_path(index, "promotionGoodId"),
        })
    }

    pub(super) fn describe_transition_rejections(self, rejections: LineRejections) -> Error {
        describe_rejections(rejections, |index, rejection| match rejection {
            Rejection::KeyUsedWithOtherInput => "idempotencyKey".into(),
            Rejection::RefundTooLarge { .. } => "quantity".into(),
            _ => self.get_id_path(index),
        })
    }
}

pub fn describe_rejections(rejections: LineRejections, get_path: impl Fn(usize, Rejection) -> String) -> Error {
    let describe = |(index, rejection): (usize, Rejection)| {
        rejection.get_code().at(get_path(index, rejection), rejection.get_message())
    };
    Error::Refused(rejections.into_iter().map(describe).collect())
}

fn check_line_count(count: usize) -> Result<(), String> {
    match count {
        1..=MAX_CART_LINES => Ok(()),
        _ => Err(format!("A request takes 1 to {MAX_CART_LINES} lines, not {count}.")),
    }
}
