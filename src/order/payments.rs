//! Lets a feature above this one act on confirms and refunds, in their own transaction.

use futures_util::future::BoxFuture;
use sqlx::PgConnection;

use super::model::Order;
use super::state::{Change, OrderBatchState, OrderChange};
use crate::platform::clock::Time;
use crate::platform::error::Result;

/// The orders that one batch confirmed, and those that it wholly refunded. Each order is in either list once in its life.
pub struct Payments<'a> {
    pub at: Time,
    pub confirmed: Vec<&'a Order>,
    pub refunded: Vec<&'a Order>,
}

pub trait PaymentListener: Send + Sync {
    /// Runs under the orders' locks, after they are written and before their commit. An error undoes the whole batch.
    fn on_payment<'a>(&'a self, connection: &'a mut PgConnection, payments: Payments<'a>) -> BoxFuture<'a, Result<()>>;
}

impl<'a> Payments<'a> {
    /// Returns `None` if the batch has neither.
    pub(super) fn collect(state: &'a OrderBatchState) -> Option<Self> {
        let mut payments = Self { at: state.now, confirmed: Vec::new(), refunded: Vec::new() };
        for change in &state.changes {
            match change {
                Change::Order(index, OrderChange::Confirmed) => payments.confirmed.push(&state.orders[*index]),
                Change::Order(index, OrderChange::Refunded { is_final: true, .. }) => {
                    payments.refunded.push(&state.orders[*index]);
                }
                _ => {}
            }
        }
        (!payments.confirmed.is_empty() || !payments.refunded.is_empty()).then_some(payments)
    }
}
