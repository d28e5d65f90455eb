//! The transitions of an order with their times, derived from its row.

use super::history_entry::{OrderHistoryEntry, OrderHistoryEntryType};
use super::model::{Order, OrderStatus};
use super::state::OrderChange;
use crate::platform::clock::Time;

/// Further refunds are listed as one entry without a time.
const MAX_LOGGED_ENTRIES: usize = 96;
/// The logged entries, and the four that are derived from columns.
pub const MAX_HISTORY_ENTRIES: usize = MAX_LOGGED_ENTRIES + 4;

impl Order {
    /// Returns the order's transitions, oldest first.
    pub fn list_history(&self) -> Vec<OrderHistoryEntry> {
        use OrderHistoryEntryType::{Cancelled, Confirmed, Expired, Refunded, Reserved};
        let build_entry = |entry_type, at| OrderHistoryEntry { entry_type, at, quantity: self.quantity };
        let mut entries = vec![build_entry(Reserved, Some(self.created_at))];
        match self.status {
            OrderStatus::Reserved => return entries,
            OrderStatus::Cancelled => entries.push(build_entry(Cancelled, self.released_at)),
            OrderStatus::Expired => entries.push(build_entry(Expired, self.released_at.or(Some(self.expires_at)))),
            OrderStatus::Confirmed | OrderStatus::Refunded => {
                entries.extend(self.released_at.map(|at| build_entry(Expired, Some(at))));
                entries.push(build_entry(Confirmed, self.confirmed_at));
            }
        }
        let logged_entries = self.payment_log.as_ref().map_or(&[][..], |log| &log.history);
        let logged_refunds = logged_entries.iter().filter(|entry| entry.entry_type == Refunded);
        let quantity = self.refunded_quantity - logged_refunds.map(|entry| entry.quantity).sum::<i32>();
        entries.extend((quantity > 0).then_some(OrderHistoryEntry { entry_type: Refunded, at: None, quantity }));
        entries.extend_from_slice(logged_entries);
        entries
    }

    /// Stores the time of a change that happens at `now`.
    pub(super) fn record_change(&mut self, change: &OrderChange, now: Time) {
        let (entry_type, quantity) = match *change {
            OrderChange::Reserved => return,
            OrderChange::Confirmed => return self.confirmed_at = Some(now),
            OrderChange::Cancelled | OrderChange::Expired => return self.released_at = Some(now.min(self.expires_at)),
            OrderChange::Refunded { quantity, .. } => (OrderHistoryEntryType::Refunded, quantity),
            OrderChange::PaymentRejected { .. } => (OrderHistoryEntryType::PaymentRejected, self.quantity),
        };
        let history = &mut self.get_payment_log_mut().history;
        history.extend((history.len() < MAX_LOGGED_ENTRIES).then_some(OrderHistoryEntry {
            entry_type,
            at: Some(now),
            quantity,
        }));
    }
}
