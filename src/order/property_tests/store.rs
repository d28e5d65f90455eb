//! An in-memory stand-in for the tables, on which the decision functions run as they do in a batch.

use std::sync::Arc;

use chrono::TimeDelta;
use serde_json::json;

use crate::activity::{ActivityId, RangeId};
use crate::catalog::SkuId;
use crate::order::allocation::plan;
use crate::order::model::Order;
use crate::order::rejection::Rejection;
use crate::order::request::{Action, Request, Response};
use crate::order::state::{Change, Good, OrderBatchState, WaitlistEntry};
use crate::platform::clock::Time;
use crate::platform::money::Money;
use crate::promotion::lot::{GoodKey, Lot, RowId};
use crate::promotion::{GoodId, GoodSettings, LotId, Phase, Stock};

/// One product with two SKUs, in two consecutive activities: good `index` has SKU `index % 2` and lot `index / 2`.
pub const GOOD_COUNT: usize = 4;
pub const APPROVED_QUANTITY: i32 = 5;
pub const INITIAL_STOCK: i32 = 6;
pub const LIMIT_PER_SHOPPER: i32 = 3;
pub const MAX_ABANDONED_HOLDS: u32 = 3;
pub const RANGE_SECONDS: i64 = 100;
const HOLD_SECONDS: i32 = 25;

pub fn get_good_key(index: usize) -> GoodKey {
    let lot = index as i64 / 2 + 1;
    GoodKey { id: GoodId(index as i64), lot_id: LotId(lot), activity_id: ActivityId(lot) }
}

fn parse_money(amount: &str) -> Money {
    serde_json::from_value(json!(amount)).unwrap()
}

fn build_good(index: usize) -> Good {
    let GoodKey { id, lot_id, .. } = get_good_key(index);
    let starts_at = Time::UNIX_EPOCH + TimeDelta::seconds(RANGE_SECONDS * (lot_id.0 - 1));
    let stock = Stock {
        lot_id,
        id,
        row_id: RowId::default(),
        range_id: RangeId(lot_id.0),
        sku_id: SkuId((index % 2).to_string()),
        price: parse_money("9.90"),
        limit_per_shopper: LIMIT_PER_SHOPPER,
        version: 1,
        phase: Phase::Open,
        paused: false,
        remaining: APPROVED_QUANTITY,
        reserved: 0,
        sold: 0,
        short: 0,
        reopens_at: None,
        last_order: 0,
        sold_since_sync: 0,
        sync_number: 0,
        is_overcommitted: false,
        is_deallocated: false,
        reallocate_at: Some(Time::UNIX_EPOCH),
        waiting: 0,
        last_ticket: 0,
        head_ticket: 0,
        served_tickets: 0,
        placed_orders: 0,
        paid_orders: 0,
        written_off: 0,
        revenue: parse_money("0.00"),
        sold_out_at: None,
        closed_at: None,
    };
    let settings = GoodSettings {
        seller_id: None,
        reveal_at: Time::UNIX_EPOCH,
        starts_at,
        ends_at: starts_at + TimeDelta::seconds(RANGE_SECONDS),
        hold_seconds: HOLD_SECONDS,
        is_public: true,
        is_deleted: false,
        is_discontinued: false,
        sku_stock: INITIAL_STOCK,
        awaits_draw: false,
        is_range_paused: false,
        restriction: Default::default(),
    };
    let prices =
        json!({ "catalog_price": "100.00", "listing": { "listed": true, "discontinued": false }, "rules": [] });
    Good { stock, settings: Arc::new(settings), prices: Some(Arc::new(serde_json::from_value(prices).unwrap())) }
}

pub struct Store {
    pub now: Time,
    pub goods: Vec<Good>,
    pub orders: Vec<Order>,
    pub waitlist: Vec<WaitlistEntry>,
    /// Every change so far. An order's index is its index in `orders`.
    pub changes: Vec<Change>,
    lots: Vec<Lot>,
}

impl Store {
    pub fn new() -> Self {
        let build_lot = |id| Lot {
            id: LotId(id),
            row_id: RowId::default(),
            activity_id: ActivityId(id),
            version: 0,
            settings_version: 0,
            control_version: 0,
            last_order: 0,
            expired_through: 0,
            next_expiry: None,
        };
        Self {
            now: Time::UNIX_EPOCH,
            goods: (0..GOOD_COUNT).map(build_good).collect(),
            orders: Vec::new(),
            waitlist: Vec::new(),
            changes: Vec::new(),
            lots: vec![build_lot(1), build_lot(2)],
        }
    }

    pub fn load_state(&self) -> OrderBatchState {
        let mut state = OrderBatchState::new(self.now, MAX_ABANDONED_HOLDS);
        self.lots.iter().for_each(|lot| state.insert_lot(lot.clone()));
        self.goods.iter().for_each(|good| state.insert_good(good.clone()));
        state.insert_loaded_orders(self.orders.clone());
        state.waitlist.insert_loaded_entries(self.waitlist.clone());
        state
    }

    /// Runs `decide` as one transaction.
    pub fn run_transaction<T>(&mut self, decide: impl FnOnce(&mut OrderBatchState) -> T) -> T {
        let mut state = self.load_state();
        let result = decide(&mut state);
        state.finish().unwrap();

        self.lots = self.lots.iter().map(|lot| state.lots[&lot.id].clone()).collect();
        self.goods = self.goods.iter().map(|good| state.goods[&good.stock.id].clone()).collect();
        self.waitlist.extend(state.waitlist.joined.iter().cloned());
        self.waitlist.retain(|entry| state.waitlist.is_waiting(entry));
        self.changes.extend(state.changes);
        self.orders = state.orders;
        result
    }

    /// Runs the actions as one batch, and again those that had to wait for an allocation.
    pub fn run_batch(&mut self, actions: &[Arc<Action>]) -> Vec<Response> {
        let mut responses = self.apply_actions(actions, &[]);
        let is_deferred = |response: &Response| {
            matches!(response, Response::Rejected(rejections)
                if rejections.iter().any(|(_, rejection)| matches!(rejection, Rejection::AllocationDue { .. })))
        };
        for (action, response) in actions.iter().zip(&mut responses).filter(|(_, response)| is_deferred(response)) {
            self.reallocate();
            let all_goods: Vec<_> = self.goods.iter().map(|good| good.stock.id).collect();
            *response = self.apply_actions(std::slice::from_ref(action), &all_goods).remove(0);
        }
        responses
    }

    fn apply_actions(&mut self, actions: &[Arc<Action>], reallocated_goods: &[GoodId]) -> Vec<Response> {
        let stored_entries = self.waitlist.clone();
        self.run_transaction(|state| {
            let to_request = |action: &Arc<Action>| Request {
                action: action.clone(),
                reallocated_goods: reallocated_goods.to_vec(),
            };
            let responses = actions.iter().map(|action| state.apply(&to_request(action))).collect();
            for good_id in state.list_goods_to_allocate() {
                let entries = stored_entries.iter().filter(|entry| entry.good_id == good_id);
                state.allocate_to_waitlist(good_id, entries.cloned().collect(), true);
            }
            responses
        })
    }

    pub fn expire_holds(&mut self) {
        let ids: Vec<_> = self.orders.iter().map(|order| order.id).collect();
        self.run_transaction(|state| state.expire_overdue_holds(ids));
        self.apply_actions(&[], &[]);
    }

    pub fn reallocate(&mut self) {
        self.run_transaction(|state| {
            plan::group_goods_by_sku(state).iter().for_each(|good_ids| plan::allocate_sku(state, good_ids, "test"));
        });
    }

    /// Syncs both SKUs.
    pub fn sync_stock(&mut self, stocks: [i32; 2]) {
        for (index, good) in self.goods.iter_mut().enumerate() {
            Arc::make_mut(&mut good.settings).sku_stock = stocks[index % 2];
        }
        self.run_transaction(plan::record_sync);
        self.reallocate();
    }

    pub fn adjust_quantity(&mut self, index: usize, by: i32) -> Result<i32, Rejection> {
        self.reallocate();
        let result = self.run_transaction(|state| {
            let good_ids = plan::group_goods_by_sku(state).swap_remove(index % 2);
            plan::adjust_quantity(state, &good_ids, get_good_key(index).id, by, "test")
        });
        self.reallocate();
        result
    }
}
