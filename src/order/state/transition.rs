//! Confirms, cancels, expires and refunds orders, and moves their units.

use serde_json::json;

use super::{AuditedChange, Change, OrderBatchState, OrderChange, OrderIndex, collect_lines};
use crate::order::model::OrderStatus::{Cancelled, Confirmed, Expired, Refunded, Reserved};
use crate::order::model::{Order, OrderId, Refund};
use crate::order::rejection::Rejection;
use crate::order::request::{LineRejections, OrderTransition};
use crate::platform::caller::{Caller, ShopperId};
use crate::promotion::GoodId;

/// Further references are still rejected, but each retry of one emits another event.
const MAX_REJECTED_REFERENCES: usize = 100;
const UNCOVERED_UNITS_REASON: &str = "The SKU's stock does not cover the released units.";

impl OrderBatchState {
    /// Applies `transition` to all the orders or to none. `ids` are distinct.
    pub(super) fn transition_orders(
        &mut self,
        ids: &[OrderId],
        transition: &OrderTransition,
        owner: Option<&ShopperId>,
        operator: Option<&Caller>,
        reallocated: &[GoodId],
    ) -> Result<Vec<Order>, LineRejections> {
        let find_index = |id| {
            let index = self.stored_orders.get(id).copied();
            index.filter(|&index| owner.is_none_or(|owner| *owner == self.orders[index].shopper_id))
        };
        let indexes: Vec<Option<OrderIndex>> = ids.iter().map(find_index).collect();
        let is_payment = matches!(transition, OrderTransition::Confirm { .. });
        for &index in indexes.iter().flatten() {
            let order = &self.orders[index];
            // A discontinued SKU is never sold, not even to a shopper who holds it.
            let is_discontinued = self.get_good(order.good_id).is_ok_and(|good| good.settings.is_discontinued);
            if order.is_overdue(self.now) || is_payment && is_discontinued && order.status == Reserved {
                self.release_hold(index, OrderChange::Expired);
            }
        }

        let mut late_payments = Vec::new();
        let checked = collect_lines(indexes.iter().map(|index| {
            let index = index.ok_or(Rejection::OrderNotFound)?;
            let order = &self.orders[index];
            let must_apply = match transition {
                OrderTransition::Confirm { payment_reference } => {
                    self.check_payment(order, payment_reference.as_ref(), &mut late_payments, reallocated)?
                }
                OrderTransition::Cancel => check_cancellation(order)?,
                OrderTransition::Refund(refund) => check_refund(order, refund)?,
            };
            Ok((index, must_apply))
        }));
        let checked = checked.inspect_err(|rejections| {
            for (line, rejection) in rejections {
                if let (Some(index), OrderTransition::Confirm { payment_reference }) = (indexes[*line], transition) {
                    self.record_rejected_payment(index, *rejection, payment_reference.as_ref());
                }
            }
        })?;

        for &(index, _) in checked.iter().filter(|(_, must_apply)| *must_apply) {
            match transition {
                OrderTransition::Confirm { payment_reference } => self.confirm(index, payment_reference.clone()),
                OrderTransition::Cancel => {
                    self.orders[index].is_cancelled_by_service = owner.is_none();
                    self.release_hold(index, OrderChange::Cancelled);
                    self.audited_changes.extend(operator.map(|operator| AuditedChange {
                        actor: operator.clone(),
                        action: "order.cancelled",
                        subject_id: self.orders[index].id.to_string(),
                        old: json!({ "status": Reserved }),
                        new: json!({ "status": Cancelled }),
                    }));
                }
                OrderTransition::Refund(refund) => self.refund(index, refund),
            }
        }
        Ok(checked.into_iter().map(|(index, _)| self.orders[index].clone()).collect())
    }

    /// Cancels the holds among these orders on an operator's behalf, and returns their number. Overdue ones expire.
    pub fn cancel_holds(&mut self, ids: &[OrderId]) -> usize {
        self.expire_overdue_holds(ids.iter().copied());
        let indexes = ids.iter().filter_map(|id| self.stored_orders.get(id).copied());
        let holds: Vec<OrderIndex> = indexes.filter(|&index| self.orders[index].status == Reserved).collect();
        for &index in &holds {
            self.orders[index].is_cancelled_by_service = true;
            self.release_hold(index, OrderChange::Cancelled);
        }
        holds.len()
    }

    /// Expires the overdue holds among these orders.
    pub fn expire_overdue_holds(&mut self, ids: impl IntoIterator<Item = OrderId>) {
        for id in ids {
            if let Some(&index) = self.stored_orders.get(&id).filter(|&&index| self.orders[index].is_overdue(self.now))
            {
                self.release_hold(index, OrderChange::Expired);
            }
        }
    }

    /// Returns whether the payment changes the order. `late_payments` are the request's earlier expired orders, which
    /// need free units and allowance too.
    fn check_payment<'a>(
        &self,
        order: &'a Order,
        reference: Option<&String>,
        late_payments: &mut Vec<&'a Order>,
        reallocated: &[GoodId],
    ) -> Result<bool, Rejection> {
        match order.status {
            Reserved => Ok(true),
            Confirmed | Refunded if reference.is_none() || reference == order.payment_reference.as_ref() => Ok(false),
            Confirmed | Refunded => Err(Rejection::AlreadyPaid),
            Expired if !order.payment_refused => {
                let good = self.get_good(order.good_id)?;
                self.check_allocation(good, reallocated)?;
                let mut sale = good.get_sale_state();
                let mut history = self.get_history(&order.shopper_id, order.id.lot_id);
                for earlier in late_payments.iter().filter(|earlier| earlier.id.lot_id == order.id.lot_id) {
                    sale.remaining -= if earlier.good_id == order.good_id { earlier.quantity } else { 0 };
                    history.held += if earlier.shopper_id == order.shopper_id { earlier.quantity.into() } else { 0 };
                }
                if !sale.accepts_late_payment(history, order.quantity, self.now) {
                    return Err(Rejection::PaymentTooLate);
                }
                late_payments.push(order);
                Ok(true)
            }
            Expired | Cancelled => Err(Rejection::PaymentTooLate),
        }
    }

    /// The host refunds a rejected payment, so the rejection must be final.
    fn record_rejected_payment(&mut self, index: OrderIndex, rejection: Rejection, reference: Option<&String>) {
        let order = &mut self.orders[index];
        match (rejection, reference) {
            (Rejection::PaymentTooLate, _) if order.status == Expired && !order.payment_refused => {
                order.payment_refused = true;
                self.updated_orders.push(index);
            }
            (Rejection::AlreadyPaid, Some(reference)) => {
                let references = &mut order.get_payment_log_mut().rejected_references;
                if !references.contains(reference) {
                    references.extend((references.len() < MAX_REJECTED_REFERENCES).then(|| reference.clone()));
                    self.record_change(index, OrderChange::PaymentRejected { reference: reference.clone() });
                }
            }
            _ => {}
        }
    }

    fn confirm(&mut self, index: OrderIndex, payment_reference: Option<String>) {
        let Order { good_id, quantity, unit_price, status, .. } = self.orders[index];
        let Some(stock) = self.get_required_good(good_id).map(|good| &mut good.stock) else { return };
        *if status == Reserved { &mut stock.reserved } else { &mut stock.remaining } -= quantity;
        stock.sold += quantity;
        stock.sold_since_sync += quantity;
        stock.paid_orders += 1;
        stock.revenue = stock.revenue.plus(unit_price.times(quantity));
        let sync_number = Some(stock.sync_number);
        let order = &mut self.orders[index];
        (order.status, order.payment_reference, order.sync_number) = (Confirmed, payment_reference, sync_number);
        self.record_change(index, OrderChange::Confirmed);
    }

    /// `change` is `Cancelled` or `Expired`.
    fn release_hold(&mut self, index: OrderIndex, change: OrderChange) {
        let Order { good_id, quantity, .. } = self.orders[index];
        let Some(good) = self.get_required_good(good_id) else { return };
        good.stock.reserved -= quantity;
        self.orders[index].status = if change == OrderChange::Cancelled { Cancelled } else { Expired };
        self.record_change(index, change);
        self.release_units(good_id, quantity, true);
    }

    fn refund(&mut self, index: OrderIndex, refund: &Refund) {
        let order = &mut self.orders[index];
        let quantity = refund.quantity.unwrap_or(order.quantity - order.refunded_quantity);
        order.refunded_quantity += quantity;
        order.restocked_quantity += if refund.restock { quantity } else { 0 };
        let is_final = order.refunded_quantity == order.quantity;
        if is_final {
            order.status = Refunded;
        }
        if refund.idempotency_key.is_some() {
            order.get_payment_log_mut().refunds.push(refund.clone());
        }
        let Order { good_id, unit_price, sync_number, .. } = *order;
        self.record_change(index, OrderChange::Refunded { quantity, restock: refund.restock, is_final });

        let Some(stock) = self.get_required_good(good_id).map(|good| &mut good.stock) else { return };
        stock.revenue = stock.revenue.plus(unit_price.times(-quantity));
        if refund.restock {
            // A later sync has taken the units out of the SKU's stock, and only another can put them back.
            let is_in_synced_stock = sync_number == Some(stock.sync_number);
            stock.sold -= quantity;
            stock.sold_since_sync -= if is_in_synced_stock { quantity } else { 0 };
            self.release_units(good_id, quantity, is_in_synced_stock);
        } else {
            stock.written_off += quantity;
        }
    }

    /// Puts units back on sale if the SKU's stock is known to cover them. Otherwise, or if the good has ended, an
    /// allocation decides which good gets them.
    fn release_units(&mut self, good_id: GoodId, units: i32, is_in_synced_stock: bool) {
        let now = self.now;
        let Some(good) = self.get_required_good(good_id) else { return };
        if good.has_ended(now) {
            good.stock.remaining += units;
            good.schedule_allocation(now, now);
        } else if is_in_synced_stock && !good.stock.is_overcommitted {
            good.add_free_units(units, now);
        } else {
            good.stock.short += units;
            good.schedule_allocation(now, now);
            self.record_adjustment(good_id, -units, UNCOVERED_UNITS_REASON);
        }
    }

    fn record_change(&mut self, index: OrderIndex, change: OrderChange) {
        self.orders[index].record_change(&change, self.now);
        self.updated_orders.push(index);
        self.changes.push(Change::Order(index, change));
    }
}

/// Returns whether a cancellation changes the order.
fn check_cancellation(order: &Order) -> Result<bool, Rejection> {
    match order.status {
        Reserved => Ok(true),
        Cancelled => Ok(false),
        status => Err(Rejection::NotCancellable(status)),
    }
}

/// Returns whether `refund` changes the order.
fn check_refund(order: &Order, refund: &Refund) -> Result<bool, Rejection> {
    let mut earlier_refunds = order.payment_log.iter().flat_map(|log| &log.refunds);
    let refundable = order.quantity - order.refunded_quantity;
    match (earlier_refunds.find(|earlier| earlier.idempotency_key == refund.idempotency_key), order.status) {
        (Some(earlier), _) if earlier == refund => Ok(false),
        (Some(_), _) => Err(Rejection::KeyUsedWithOtherInput),
        (None, Confirmed | Refunded) => match refund.quantity {
            Some(requested) if requested > refundable => Err(Rejection::RefundTooLarge { refundable, requested }),
            _ => Ok(refundable > 0),
        },
        (None, status) => Err(Rejection::NotRefundable(status)),
    }
}
