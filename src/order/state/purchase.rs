//! Places holds.

use chrono::TimeDelta;

use super::{Change, OrderBatchState, OrderChange, OrderIndex, collect_lines};
use crate::order::model::{Order, OrderId, OrderStatus};
use crate::order::rejection::Rejection;
use crate::order::request::{LineRejections, OrderLine, Purchase};
use crate::platform::caller::ShopperId;
use crate::promotion::GoodId;

impl OrderBatchState {
    /// Holds units for every line or for none. No two lines have the same good.
    pub(super) fn place_orders(
        &mut self,
        purchase: &Purchase,
        reallocated: &[GoodId],
    ) -> Result<Vec<Order>, LineRejections> {
        let Purchase { shopper_id, attributes, idempotency_key, lines } = purchase;
        let find_stored_order = |line: &OrderLine| {
            self.list_shopper_orders(shopper_id, line.good.lot_id)
                .find(|order| order.good_id == line.good.id && order.idempotency_key.as_ref() == Some(idempotency_key))
        };
        if lines.iter().any(|line| find_stored_order(line).is_some()) {
            return collect_lines(lines.iter().map(|line| match find_stored_order(line) {
                Some(order) if order.quantity == line.quantity => Ok(order.clone()),
                Some(order) => {
                    Err(Rejection::KeyUsedWithOtherQuantity { stored: order.quantity, requested: line.quantity })
                }
                None => Err(Rejection::KeyUsedWithOtherInput),
            }));
        }

        // Lines of one lot share the shopper's allowance.
        let mut accepted_lines: Vec<&OrderLine> = Vec::new();
        collect_lines(lines.iter().map(|line| {
            let good = self.get_good(line.good.id)?;
            self.check_allocation(good, reallocated)?;
            let mut history = self.get_history(shopper_id, line.good.lot_id);
            let siblings = accepted_lines.iter().filter(|accepted| accepted.good.lot_id == line.good.lot_id);
            history.held += siblings.map(|sibling| i64::from(sibling.quantity)).sum::<i64>();
            let sale = self.get_shopper_sale_state(good, shopper_id, attributes.as_deref());
            sale.find_rejection(history, line.quantity, self.max_abandoned_holds, self.now).map_or(Ok(()), Err)?;
            accepted_lines.extend((lines.len() > 1).then_some(line));
            Ok(())
        }))?;

        let place = |line: &OrderLine| {
            let index = self.place_hold(line.good.id, shopper_id, line.quantity, Some(idempotency_key.clone()))?;
            Some(self.orders[index].clone())
        };
        Ok(lines.iter().filter_map(place).collect())
    }

    /// Returns `None`, and fails the batch, if the good's lot or prices were not loaded.
    pub(super) fn place_hold(
        &mut self,
        good_id: GoodId,
        shopper_id: &ShopperId,
        quantity: i32,
        idempotency_key: Option<String>,
    ) -> Option<OrderIndex> {
        let now = self.now;
        let loaded = self.goods.get_mut(&good_id).and_then(|good| {
            Some((self.lots.get_mut(&good.stock.lot_id)?, good.get_unit_price(now)?, &good.settings, &mut good.stock))
        });
        let Some((lot, unit_price, settings, stock)) = loaded else {
            self.violation.get_or_insert_with(|| format!("good {good_id} was not loaded with its lot and prices"));
            return None;
        };
        let expires_at = now + TimeDelta::seconds(settings.hold_seconds.into());
        lot.last_order += 1;
        lot.next_expiry.get_or_insert(expires_at);
        stock.last_order = lot.last_order;
        stock.placed_orders += 1;
        stock.remaining -= quantity;
        stock.reserved += quantity;
        let order = Order {
            id: OrderId { lot_id: lot.id, number: lot.last_order },
            status: OrderStatus::Reserved,
            shopper_id: shopper_id.clone(),
            good_id,
            quantity,
            refunded_quantity: 0,
            unit_price,
            created_at: now,
            expires_at,
            confirmed_at: None,
            released_at: None,
            payment_reference: None,
            idempotency_key,
            restocked_quantity: 0,
            payment_refused: false,
            is_cancelled_by_service: false,
            sync_number: None,
            payment_log: None,
        };
        let index = self.push_order(order);
        self.new_orders.push(index);
        self.changes.push(Change::Order(index, OrderChange::Reserved));
        Some(index)
    }
}
