//! Every request of a run, with the response to each attempt.

use std::time::Instant;

use super::sale::build_sync_input;
use crate::lottery::draw_request;
use crate::support::*;

/// `Place`, `Confirm` and `Cancel` use the single-order mutation for one order, and the cart mutation for several.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Request {
    Place {
        shopper_id: String,
        lines: Vec<Line>,
        key: String,
    },
    Confirm {
        order_ids: Vec<String>,
        reference: String,
    },
    Cancel {
        shopper_id: String,
        order_ids: Vec<String>,
    },
    /// Without a `quantity`, refunds all the units that are left.
    Refund {
        order_id: String,
        quantity: Option<i64>,
        restock: bool,
        key: String,
    },
    JoinWaitlist {
        shopper_id: String,
        good_id: String,
    },
    LeaveWaitlist {
        shopper_id: String,
        good_id: String,
    },
    Adjust {
        good_id: String,
        units: i64,
        key: String,
    },
    SyncStock {
        product: usize,
        stock: i64,
        revision: u32,
    },
    Draw {
        shopper_id: String,
        lottery_id: String,
        key: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Line {
    pub good_id: String,
    pub quantity: i64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Response {
    Accepted(Value),
    /// The codes of the user errors.
    Rejected(Vec<String>),
    /// `UNAVAILABLE`, `RATE_LIMITED` or a broken connection: the request may or may not have committed.
    Unknown,
    /// A result that no fault justifies, such as `INTERNAL` or a timeout.
    Invalid(String),
}

#[derive(Debug)]
pub struct Attempt {
    pub sent_at: Instant,
    pub completed_at: Instant,
    pub response: Response,
}

/// The attempts at each request: one, or more with retries.
pub type History = std::collections::HashMap<Request, Vec<Attempt>>;

impl Request {
    pub fn get_claims(&self) -> Value {
        match self {
            Self::Confirm { .. } | Self::Refund { .. } | Self::SyncStock { .. } => {
                json!({ "sub": "host", "role": "service" })
            }
            Self::Adjust { .. } => json!({ "sub": "operator", "role": "operator" }),
            Self::Place { shopper_id, .. }
            | Self::Cancel { shopper_id, .. }
            | Self::JoinWaitlist { shopper_id, .. }
            | Self::LeaveWaitlist { shopper_id, .. }
            | Self::Draw { shopper_id, .. } => json!({ "sub": shopper_id }),
        }
    }

    /// Returns the GraphQL document and its variables.
    pub fn to_operation(&self) -> (String, Value) {
        const ORDER: &str = "order { id status quantity }";
        const ORDERS: &str = "orders { id status quantity }";
        let build_mutation = |field: &str, arguments: &[Argument], selection| {
            operation("mutation", field, arguments, &format!("{selection} {USER_ERRORS}"))
        };
        let id_argument = |name, id: &str| (name, "ID!", json!(id));
        let build_transition = |action: &str, order_ids: &[String], extra: &[Argument]| {
            let (field, ids, selection) = match order_ids {
                [order_id] => (format!("order{action}"), id_argument("id", order_id), ORDER),
                _ => (format!("orders{action}"), ("ids", "[ID!]!", json!(order_ids)), ORDERS),
            };
            build_mutation(&field, &[&[ids], extra].concat(), selection)
        };
        match self {
            Self::Place { lines, key, .. } => match &lines[..] {
                [Line { good_id, quantity }] => {
                    let input = order_input(good_id, *quantity, key);
                    build_mutation("orderPlace", &[("input", "OrderPlaceInput!", input)], ORDER)
                }
                _ => {
                    let to_input = |line: &Line| json!({ "promotionGoodId": line.good_id, "quantity": line.quantity });
                    let input =
                        json!({ "lines": lines.iter().map(to_input).collect::<Value>(), "idempotencyKey": key });
                    build_mutation("ordersPlace", &[("input", "OrdersPlaceInput!", input)], ORDERS)
                }
            },
            Self::Confirm { order_ids, reference } => {
                build_transition("Confirm", order_ids, &[("paymentReference", "String", json!(reference))])
            }
            Self::Cancel { order_ids, .. } => build_transition("Cancel", order_ids, &[]),
            Self::Refund { order_id, quantity, restock, key } => {
                let (quantity, restock) =
                    (("quantity", "Int", json!(quantity)), ("restock", "Boolean!", json!(restock)));
                let arguments =
                    [id_argument("id", order_id), quantity, restock, ("idempotencyKey", "String", json!(key))];
                build_mutation("orderRefund", &arguments, ORDER)
            }
            Self::JoinWaitlist { good_id, .. } => {
                build_mutation("waitlistJoin", &[id_argument("promotionGoodId", good_id)], "position")
            }
            Self::LeaveWaitlist { good_id, .. } => {
                build_mutation("waitlistLeave", &[id_argument("promotionGoodId", good_id)], "position")
            }
            Self::Adjust { good_id, units, key } => {
                let (reason, key) = (("reason", "String!", json!("More")), ("idempotencyKey", "String!", json!(key)));
                let arguments = [id_argument("id", good_id), ("by", "Int!", json!(units)), reason, key];
                build_mutation("promotionGoodAdjust", &arguments, "promotionGood { id }")
            }
            Self::SyncStock { product, stock, revision } => {
                let input = json!([build_sync_input(*product, *stock, *revision)]);
                build_mutation("productsUpsert", &[("input", "[ProductInput!]!", input)], "count")
            }
            Self::Draw { lottery_id, key, .. } => {
                draw_request(json!({ "lotteryId": lottery_id, "idempotencyKey": key }))
            }
        }
    }
}

impl Response {
    pub fn from_reply(reply: &Reply) -> Self {
        match reply.code() {
            "OK" => match reply.field()["userErrors"].items() {
                [] => Self::Accepted(reply.field().accepted()),
                errors => Self::Rejected(errors.iter().map(|error| error["code"].text().to_owned()).collect()),
            },
            "UNAVAILABLE" | "RATE_LIMITED" => Self::Unknown,
            _ => Self::Invalid(reply.body.to_string()),
        }
    }

    pub fn get_accepted(&self) -> Option<&Value> {
        match self {
            Self::Accepted(value) => Some(value),
            _ => None,
        }
    }

    /// Returns the orders of an accepted order or cart mutation, and nothing for any other response.
    pub fn list_orders(&self) -> &[Value] {
        match self.get_accepted() {
            Some(Value::Array(orders)) => orders,
            Some(order) if order["status"].is_string() => std::slice::from_ref(order),
            _ => &[],
        }
    }

    pub fn has_error_code(&self, expected: &str) -> bool {
        matches!(self, Self::Rejected(codes) if codes.iter().any(|code| code == expected))
    }
}
