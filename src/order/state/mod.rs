//! The rows that a batch has loaded, and the changes that it has decided on. No I/O.

mod good;
mod purchase;
mod transition;
mod waitlist;

use foldhash::{HashMap, HashSet};
use serde_json::{Value, json};

pub use self::good::Good;
pub use self::waitlist::{WaitlistChanges, WaitlistEntry};
use super::model::{Order, OrderId};
use super::rejection::Rejection;
use super::request::{Action, LineRejections, Request, Response};
use super::rules::{History, SaleState};
use crate::platform::caller::{Attributes, Caller, ShopperId};
use crate::platform::clock::Time;
use crate::platform::error::{Error, Result};
use crate::promotion::lot::Lot;
use crate::promotion::{GoodId, LotId, Phase, Stock};

/// An index into `OrderBatchState::orders`.
pub type OrderIndex = usize;

/// Something that happened in a batch, and becomes an event.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Order(OrderIndex, OrderChange),
    Paused { good_id: GoodId, is_paused: bool },
    Adjusted { good_id: GoodId, by: i32, quantity: i32, reason: String },
}

#[derive(Clone, Debug, PartialEq)]
pub enum OrderChange {
    Reserved,
    Confirmed,
    Cancelled,
    Expired,
    Refunded { quantity: i32, restock: bool, is_final: bool },
    PaymentRejected { reference: String },
}

/// An operator's change, for the audit trail.
pub struct AuditedChange {
    pub actor: Caller,
    pub action: &'static str,
    pub subject_id: String,
    pub old: Value,
    pub new: Value,
}

/// Returns the type of a good's pause event, which is also the audit trail's action.
pub fn get_pause_action(is_paused: bool) -> &'static str {
    if is_paused { "promotion_good.paused" } else { "promotion_good.resumed" }
}

pub struct OrderBatchState {
    pub now: Time,
    pub max_abandoned_holds: u32,
    pub lots: HashMap<LotId, Lot>,
    /// Includes the good of every order that a request can change.
    pub goods: HashMap<GoodId, Good>,
    pub orders: Vec<Order>,
    pub new_orders: Vec<OrderIndex>,
    pub updated_orders: Vec<OrderIndex>,
    pub changes: Vec<Change>,
    pub waitlist: WaitlistChanges,
    pub audited_changes: Vec<AuditedChange>,
    /// Those of the batch's shoppers who are flagged. A batch from the lot cache assumes none, which its write checks.
    pub flagged_shoppers: HashSet<ShopperId>,
    original_lots: HashMap<LotId, Lot>,
    original_stocks: HashMap<GoodId, Stock>,
    stored_orders: HashMap<OrderId, OrderIndex>,
    orders_by_shopper: HashMap<ShopperId, Vec<OrderIndex>>,
    /// The first invariant that was found broken, which fails the batch.
    violation: Option<String>,
}

impl OrderBatchState {
    pub fn new(now: Time, max_abandoned_holds: u32) -> Self {
        Self {
            now,
            max_abandoned_holds,
            lots: HashMap::default(),
            goods: HashMap::default(),
            orders: Vec::new(),
            new_orders: Vec::new(),
            updated_orders: Vec::new(),
            changes: Vec::new(),
            waitlist: WaitlistChanges::default(),
            audited_changes: Vec::new(),
            flagged_shoppers: HashSet::default(),
            original_lots: HashMap::default(),
            original_stocks: HashMap::default(),
            stored_orders: HashMap::default(),
            orders_by_shopper: HashMap::default(),
            violation: None,
        }
    }

    pub fn insert_lot(&mut self, lot: Lot) {
        self.original_lots.insert(lot.id, lot.clone());
        self.lots.insert(lot.id, lot);
    }

    pub fn insert_good(&mut self, good: Good) {
        self.original_stocks.insert(good.stock.id, good.stock.clone());
        self.goods.insert(good.stock.id, good);
    }

    /// Adds stored orders. One that is already present keeps its changes.
    pub fn insert_loaded_orders(&mut self, orders: impl IntoIterator<Item = Order>) {
        for order in orders {
            if *self.stored_orders.entry(order.id).or_insert(self.orders.len()) == self.orders.len() {
                self.push_order(order);
            }
        }
    }

    pub fn find_order(&self, id: OrderId) -> Option<&Order> {
        self.stored_orders.get(&id).map(|&index| &self.orders[index])
    }

    /// Decides one request. The orders of its shoppers in its lots must have been loaded.
    pub fn apply(&mut self, request: &Request) -> Response {
        let reallocated = &request.reallocated_goods;
        let to_response = |result: Result<_, _>| result.map_or_else(Response::Rejected, Response::Orders);
        match &*request.action {
            Action::Place(purchase) => to_response(self.place_orders(purchase, reallocated)),
            Action::Transition { ids, transition, owner, operator } => {
                to_response(self.transition_orders(ids, transition, owner.as_ref(), operator.as_deref(), reallocated))
            }
            Action::JoinWaitlist(good, shopper_id, attributes) => {
                let position = self.join_waitlist(good.id, shopper_id, attributes.as_deref(), reallocated);
                Response::from_result(position.map(Response::Position))
            }
            Action::LeaveWaitlist(good, shopper_id) => {
                Response::from_result(self.leave_waitlist(good.id, shopper_id).map(|()| Response::Done))
            }
            Action::SetPaused { good, is_paused, actor } => {
                Response::from_result(self.set_paused(good.id, *is_paused, actor).map(|()| Response::Done))
            }
            Action::Sweep(_) => Response::Done,
        }
    }

    /// Derives what follows from the changes as a whole, and checks the invariants. Call it once, before writing.
    pub fn finish(&mut self) -> Result<()> {
        for (id, good) in &mut self.goods {
            let Some(original) = self.original_stocks.get(id).filter(|original| **original != good.stock) else {
                continue;
            };
            if good.has_sold_out_since(original, self.now) {
                good.stock.sold_out_at.get_or_insert(self.now);
            }
            let stock = &mut good.stock;
            // A good that loses its units in its first allocation was never open.
            let was_open = original.reallocate_at != Some(Time::UNIX_EPOCH) || original.last_order > 0;
            if was_open && original.sets_price() && !stock.sets_price() {
                stock.closed_at = Some(self.now);
            }
            if stock.phase == Phase::Ended && stock.reserved == 0 {
                stock.phase = Phase::Settled;
            }
            stock.version += 1;

            let Stock { remaining, reserved, sold, short, waiting, sold_since_sync, .. } = *stock;
            if [remaining, reserved, sold, short, waiting, sold_since_sync].iter().any(|count| *count < 0) {
                self.violation.get_or_insert_with(|| format!("a counter is negative: {stock:?}"));
            }
            match (self.lots.get_mut(&stock.lot_id), self.original_lots.get(&stock.lot_id)) {
                (Some(lot), Some(original)) => lot.version = original.version + 1,
                _ => drop(self.violation.get_or_insert_with(|| format!("good {id} changed without its lot"))),
            }
        }
        for (id, lot) in &mut self.lots {
            if let Some(original) = self.original_lots.get(id).filter(|original| *original != lot) {
                lot.version = original.version + 1;
            }
        }
        self.violation.take().map_or(Ok(()), |cause| Err(Error::internal(format!("order invariant broken: {cause}"))))
    }

    /// Returns each lot as it was loaded and as it is now.
    pub fn list_lots(&self) -> impl Iterator<Item = (&Lot, &Lot)> {
        self.lots.values().map(|lot| (self.original_lots.get(&lot.id).unwrap_or(lot), lot))
    }

    /// Returns each good that changed, with its row as it was loaded. Valid after [`Self::finish`].
    pub fn list_changed_goods(&self) -> impl Iterator<Item = (&Stock, &Good)> {
        let goods = self.goods.values().filter_map(|good| Some((self.original_stocks.get(&good.stock.id)?, good)));
        goods.filter(|(original, good)| original.version != good.stock.version)
    }

    pub fn has_changes(&self) -> bool {
        !self.updated_orders.is_empty() || self.list_lots().any(|(original, lot)| original.version != lot.version)
    }

    /// Records that `by` units have been added to the good's quantity, or taken from it.
    pub fn record_adjustment(&mut self, good_id: GoodId, by: i32, reason: &str) {
        if let Some(good) = self.get_required_good(good_id) {
            let quantity = good.stock.get_quantity();
            self.changes.push(Change::Adjusted { good_id, by, quantity, reason: reason.into() });
        }
    }

    /// Has the next sweep include the lot.
    pub fn schedule_sweep(&mut self, lot_id: LotId) {
        self.lots.entry(lot_id).and_modify(|lot| lot.next_expiry = Some(self.now));
    }

    fn set_paused(&mut self, good_id: GoodId, is_paused: bool, actor: &Caller) -> Result<(), Rejection> {
        let good = self.goods.get_mut(&good_id).filter(|good| !good.settings.is_deleted);
        let good = good.ok_or(Rejection::GoodNotFound)?;
        if good.get_sale_state().has_ended(self.now) {
            return Err(Rejection::Ended);
        }
        if good.stock.paused != is_paused {
            good.stock.paused = is_paused;
            self.changes.push(Change::Paused { good_id, is_paused });
            self.audited_changes.push(AuditedChange {
                actor: actor.clone(),
                action: get_pause_action(is_paused),
                subject_id: good_id.to_string(),
                old: json!({ "paused": !is_paused }),
                new: json!({ "paused": is_paused }),
            });
        }
        Ok(())
    }

    /// Returns the state of `good` as it applies to one shopper.
    fn get_shopper_sale_state(
        &self,
        good: &Good,
        shopper_id: &ShopperId,
        attributes: Option<&Attributes>,
    ) -> SaleState {
        SaleState {
            excluded_until: good.settings.restriction.find_exclusion_end(attributes, self.now),
            is_shopper_flagged: self.flagged_shoppers.contains(shopper_id),
            ..good.get_sale_state()
        }
    }

    /// For a good that a request names.
    fn get_good(&self, id: GoodId) -> Result<&Good, Rejection> {
        self.goods.get(&id).ok_or(Rejection::GoodNotFound)
    }

    /// For a good that must have been loaded. Its absence fails the batch.
    fn get_required_good(&mut self, id: GoodId) -> Option<&mut Good> {
        let good = self.goods.get_mut(&id);
        if good.is_none() {
            self.violation.get_or_insert_with(|| format!("good {id} was not loaded"));
        }
        good
    }

    /// Defers a request for units of a running good until its SKU's stock has been allocated, if that is due.
    fn check_allocation(&self, good: &Good, reallocated: &[GoodId]) -> Result<(), Rejection> {
        let good_id = good.stock.id;
        match good.get_overdue_allocation(self.now) {
            Some(due_at)
                if !reallocated.contains(&good_id) && good.get_sale_state().find_closed_reason(self.now).is_none() =>
            {
                Err(Rejection::AllocationDue { good_id, due_at })
            }
            _ => Ok(()),
        }
    }

    fn list_shopper_orders(&self, shopper_id: &ShopperId, lot_id: LotId) -> impl Iterator<Item = &Order> {
        let indexes = self.orders_by_shopper.get(shopper_id).map_or(&[][..], Vec::as_slice);
        indexes.iter().map(|&index| &self.orders[index]).filter(move |order| order.id.lot_id == lot_id)
    }

    fn get_history(&self, shopper_id: &ShopperId, lot_id: LotId) -> History {
        History::from_orders(self.list_shopper_orders(shopper_id, lot_id))
    }

    fn push_order(&mut self, order: Order) -> OrderIndex {
        let index = self.orders.len();
        self.orders_by_shopper.entry(order.shopper_id.clone()).or_default().push(index);
        self.orders.push(order);
        index
    }
}

/// Returns the rejections among `results` with their indexes, or else all the values.
fn collect_lines<T>(results: impl IntoIterator<Item = Result<T, Rejection>>) -> Result<Vec<T>, LineRejections> {
    let (mut values, mut rejections) = (Vec::new(), Vec::new());
    for (index, result) in results.into_iter().enumerate() {
        match result {
            Ok(value) => values.push(value),
            Err(rejection) => rejections.push((index, rejection)),
        }
    }
    if rejections.is_empty() { Ok(values) } else { Err(rejections) }
}
