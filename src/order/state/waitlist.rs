//! Waitlist decisions. While a good's waitlist has entries no unit is offered to others, and each batch allocates the
//! units that were released to the entries in front.

use foldhash::HashMap;
use sqlx::FromRow;

use super::OrderBatchState;
use crate::order::rejection::Rejection;
use crate::platform::caller::{Attributes, ShopperId};
use crate::promotion::{GoodId, LotId};

#[derive(Clone, Debug, PartialEq, FromRow)]
pub struct WaitlistEntry {
    pub lot_id: LotId,
    pub good_id: GoodId,
    pub ticket: i32,
    pub shopper_id: ShopperId,
}

#[derive(Default)]
pub struct WaitlistChanges {
    /// The ticket of each shopper whom the batch's requests name, if they are on the waitlist.
    tickets: HashMap<(GoodId, ShopperId), i32>,
    pub joined: Vec<WaitlistEntry>,
    /// Entries that their shoppers gave up. One may also be in `joined`.
    pub departed: Vec<WaitlistEntry>,
}

impl WaitlistChanges {
    pub fn insert_loaded_entries(&mut self, entries: impl IntoIterator<Item = WaitlistEntry>) {
        self.tickets.extend(entries.into_iter().map(|entry| ((entry.good_id, entry.shopper_id), entry.ticket)));
    }

    /// Whether an entry of `joined` has neither departed nor been served.
    pub fn is_waiting(&self, entry: &WaitlistEntry) -> bool {
        self.tickets.get(&(entry.good_id, entry.shopper_id.clone())) == Some(&entry.ticket)
    }
}

impl OrderBatchState {
    /// Returns the position of a shopper who was not on the waitlist yet.
    pub(super) fn join_waitlist(
        &mut self,
        good_id: GoodId,
        shopper_id: &ShopperId,
        attributes: Option<&Attributes>,
        reallocated: &[GoodId],
    ) -> Result<Option<i32>, Rejection> {
        let key = (good_id, shopper_id.clone());
        if self.waitlist.tickets.contains_key(&key) {
            return Ok(None);
        }
        let good = self.get_good(good_id)?;
        self.check_allocation(good, reallocated)?;
        let sale = self.get_shopper_sale_state(good, shopper_id, attributes);
        let history = self.get_history(shopper_id, good.stock.lot_id);
        sale.find_access_rejection(self.now)
            .or(sale.find_flag_rejection())
            .or((sale.remaining > 0 && sale.waitlist_length == 0).then_some(Rejection::NotSoldOut))
            .or(history.find_rejection(sale.limit_per_shopper, 1, self.max_abandoned_holds))
            .map_or(Ok(()), Err)?;

        let stock = &mut self.goods.get_mut(&good_id).ok_or(Rejection::GoodNotFound)?.stock;
        stock.waiting += 1;
        stock.last_ticket += 1;
        let (lot_id, ticket) = (stock.lot_id, stock.last_ticket);
        self.waitlist.tickets.insert(key, ticket);
        self.waitlist.joined.push(WaitlistEntry { lot_id, good_id, ticket, shopper_id: shopper_id.clone() });
        Ok(Some(stock.waiting))
    }

    pub(super) fn leave_waitlist(&mut self, good_id: GoodId, shopper_id: &ShopperId) -> Result<(), Rejection> {
        let good = self.goods.get_mut(&good_id).ok_or(Rejection::GoodNotFound)?;
        if let Some(reason @ (Rejection::GoodNotFound | Rejection::NotRevealed { .. })) =
            good.get_sale_state().find_closed_reason(self.now)
        {
            return Err(reason);
        }
        if let Some(((_, shopper_id), ticket)) = self.waitlist.tickets.remove_entry(&(good_id, shopper_id.clone())) {
            good.stock.waiting -= 1;
            self.waitlist.departed.push(WaitlistEntry { lot_id: good.stock.lot_id, good_id, ticket, shopper_id });
        }
        Ok(())
    }

    /// Returns the goods that have both free units and entries to give them to.
    pub fn list_goods_to_allocate(&self) -> Vec<GoodId> {
        let goods = self.goods.values().filter(|good| {
            good.stock.waiting > 0
                && good.stock.remaining > 0
                && good.get_sale_state().find_closed_reason(self.now).is_none()
        });
        goods.map(|good| good.stock.id).collect()
    }

    /// Gives free units to the waitlist's front, each as an ordinary hold. A shopper who is flagged, or whose limit
    /// no longer allows a unit, loses their entry.
    ///
    /// `stored_entries` are those after the good's `head_ticket`, in order, with their shoppers' orders and flags loaded;
    /// `is_complete` says that no stored entry follows them.
    pub fn allocate_to_waitlist(&mut self, good_id: GoodId, stored_entries: Vec<WaitlistEntry>, is_complete: bool) {
        let is_in_good = |entry: &&WaitlistEntry| entry.good_id == good_id;
        let departed: foldhash::HashSet<i32> =
            self.waitlist.departed.iter().filter(is_in_good).map(|entry| entry.ticket).collect();
        let mut entries = stored_entries;
        if is_complete {
            entries.extend(self.waitlist.joined.iter().filter(is_in_good).cloned());
        }
        for WaitlistEntry { lot_id, ticket, shopper_id, .. } in entries {
            let Some(good) = self.get_required_good(good_id).filter(|good| good.stock.remaining > 0) else { return };
            let stock = &mut good.stock;
            if ticket <= stock.head_ticket {
                continue;
            }
            stock.head_ticket = ticket;
            if departed.contains(&ticket) {
                continue;
            }
            stock.waiting -= 1;
            stock.served_tickets += 1;
            let limit = stock.limit_per_shopper;
            if !self.flagged_shoppers.contains(&shopper_id)
                && self.get_history(&shopper_id, lot_id).find_rejection(limit, 1, self.max_abandoned_holds).is_none()
            {
                self.place_hold(good_id, &shopper_id, 1, None);
            }
            self.waitlist.tickets.remove(&(good_id, shopper_id));
        }
        if is_complete && self.goods.get(&good_id).is_some_and(|good| good.stock.remaining.min(good.stock.waiting) > 0)
        {
            self.violation.get_or_insert_with(|| format!("good {good_id} counts waitlist entries that are not stored"));
        }
    }
}
