//! Seeded state-machine tests: random requests run against the decision functions, and a plain model, which sees only
//! commands and events, says what must hold after each.

mod store;

use std::sync::Arc;

use chrono::TimeDelta;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use self::store::*;
use super::model::{OrderStatus, Refund};
use super::request::{Action, OrderLine, OrderTransition, Purchase, Response};
use super::state::{Change, OrderChange};
use crate::platform::caller::{Caller, Role, ShopperId};
use crate::promotion::Stock;

#[derive(Clone, Debug)]
enum Command {
    Batch(Vec<ActionPlan>),
    AdvanceClock { seconds: i64 },
    ExpireHolds,
    Reallocate,
    SyncStock([i32; 2]),
    Adjust { good: usize, by: i32 },
}

#[derive(Clone, Debug)]
enum ActionPlan {
    Place {
        shopper: u8,
        key: u8,
        quantities: Vec<i32>,
        first_good: usize,
    },
    /// `orders` count back from the latest order.
    Transition {
        orders: Vec<usize>,
        transition: OrderTransition,
        by_shopper: bool,
    },
    Join {
        shopper: u8,
        good: usize,
    },
    Leave {
        shopper: u8,
        good: usize,
    },
    Pause {
        good: usize,
        is_paused: bool,
    },
}

fn generate_action() -> impl Strategy<Value = ActionPlan> {
    let refund = (0..3u8, proptest::option::of(1..3), any::<bool>()).prop_map(|(key, quantity, restock)| {
        OrderTransition::Refund(Refund { idempotency_key: Some(key.to_string()), quantity, restock })
    });
    let transition = prop_oneof![
        4 => (0..2u8).prop_map(|reference| OrderTransition::Confirm { payment_reference: Some(reference.to_string()) }),
        2 => Just(OrderTransition::Cancel),
        3 => refund,
    ];
    prop_oneof![
        6 => (0..5u8, 0..12u8, prop::collection::vec(1..3, 1..3), 0..GOOD_COUNT)
            .prop_map(|(shopper, key, quantities, first_good)| ActionPlan::Place { shopper, key, quantities, first_good }),
        7 => (prop::collection::btree_set(0..5usize, 1..3), transition, any::<bool>()).prop_map(
            |(orders, transition, by_shopper)| ActionPlan::Transition { orders: Vec::from_iter(orders), transition, by_shopper }
        ),
        3 => (0..8u8, 0..GOOD_COUNT).prop_map(|(shopper, good)| ActionPlan::Join { shopper, good }),
        1 => (0..8u8, 0..GOOD_COUNT).prop_map(|(shopper, good)| ActionPlan::Leave { shopper, good }),
        1 => (0..GOOD_COUNT, prop::bool::weighted(0.2)).prop_map(|(good, is_paused)| ActionPlan::Pause { good, is_paused }),
    ]
}

fn generate_command() -> impl Strategy<Value = Command> {
    prop_oneof![
        12 => prop::collection::vec(generate_action(), 1..4).prop_map(Command::Batch),
        4 => (1..25i64).prop_map(|seconds| Command::AdvanceClock { seconds }),
        2 => Just(Command::ExpireHolds),
        1 => Just(Command::Reallocate),
        1 => [0..9, 0..9].prop_map(Command::SyncStock),
        1 => (0..GOOD_COUNT, prop_oneof![-2..0, 1..4]).prop_map(|(good, by)| Command::Adjust { good, by }),
    ]
}

fn build_action(plan: &ActionPlan, store: &Store) -> Option<Arc<Action>> {
    let to_shopper = |number: &u8| ShopperId(number.to_string());
    Some(Arc::new(match plan {
        ActionPlan::Place { shopper, key, quantities, first_good } => {
            let to_line =
                |(offset, &quantity)| OrderLine { good: get_good_key((first_good + offset) % GOOD_COUNT), quantity };
            let lines = quantities.iter().enumerate().map(to_line).collect();
            Action::Place(Purchase {
                shopper_id: to_shopper(shopper),
                attributes: None,
                idempotency_key: key.to_string(),
                lines,
            })
        }
        ActionPlan::Transition { orders, transition, by_shopper } => {
            let orders: Vec<_> = orders.iter().filter_map(|index| store.orders.iter().nth_back(*index)).collect();
            let is_own_cancellation = *by_shopper && matches!(transition, OrderTransition::Cancel);
            let owner = is_own_cancellation.then_some(orders.first()?.shopper_id.clone());
            Action::Transition {
                ids: orders.iter().map(|order| order.id).collect(),
                transition: transition.clone(),
                owner,
                operator: None,
            }
        }
        ActionPlan::Join { shopper, good } => Action::JoinWaitlist(get_good_key(*good), to_shopper(shopper), None),
        ActionPlan::Leave { shopper, good } => Action::LeaveWaitlist(get_good_key(*good), to_shopper(shopper)),
        ActionPlan::Pause { good, is_paused } => {
            let actor = Caller::new("operator", Role::Operator);
            Action::SetPaused { good: get_good_key(*good), is_paused: *is_paused, actor: Box::new(actor) }
        }
    }))
}

#[derive(Clone, Copy, Default)]
struct ModelOrder {
    held: i32,
    sold: i32,
    /// The part of `sold` that the SKU's last synced stock includes.
    sold_since_sync: i32,
}

struct Model {
    stocks: [i32; 2],
    /// By SKU, the units that were held at the last sync. They stay valid even if it lowered the stock.
    held_at_sync: [i32; 2],
    quantities: [i32; GOOD_COUNT],
    orders: Vec<ModelOrder>,
    change_count: usize,
}

impl Model {
    fn apply_changes(&mut self, store: &Store) {
        self.orders.resize(store.orders.len(), ModelOrder::default());
        for change in &store.changes[std::mem::replace(&mut self.change_count, store.changes.len())..] {
            match change {
                Change::Adjusted { good_id, by, .. } => self.quantities[good_id.0 as usize] += by,
                Change::Paused { .. } => {}
                Change::Order(index, change) => {
                    let (order, quantity) = (&mut self.orders[*index], store.orders[*index].quantity);
                    match change {
                        OrderChange::Reserved => order.held = quantity,
                        OrderChange::Confirmed => {
                            *order = ModelOrder { held: 0, sold: quantity, sold_since_sync: quantity }
                        }
                        OrderChange::Cancelled | OrderChange::Expired => order.held = 0,
                        OrderChange::Refunded { quantity, restock: true, .. } => {
                            order.sold -= quantity;
                            order.sold_since_sync = order.sold_since_sync.min(order.sold);
                        }
                        OrderChange::Refunded { .. } | OrderChange::PaymentRejected { .. } => {}
                    }
                }
            }
        }
    }

    fn sum_units(
        &self,
        store: &Store,
        includes_good: impl Fn(usize) -> bool,
        get_units: fn(&ModelOrder) -> i32,
    ) -> i32 {
        let orders = store.orders.iter().zip(&self.orders).filter(|(order, _)| includes_good(order.good_id.0 as usize));
        orders.map(|(_, order)| get_units(order)).sum()
    }

    fn count_claimed_units(&self, store: &Store, sku: usize) -> i32 {
        self.sum_units(store, |good| good % 2 == sku, |order| order.held + order.sold_since_sync)
    }

    /// Returns the goods of the SKU that have not ended.
    fn list_open_goods(store: &Store, sku: usize) -> impl Iterator<Item = &Stock> {
        let goods = store.goods.iter().skip(sku).step_by(2);
        goods.filter(|good| store.now < good.settings.ends_at).map(|good| &good.stock)
    }

    fn check_invariants(&self, store: &Store) {
        for (index, stock) in store.goods.iter().map(|good| &good.stock).enumerate() {
            let held = self.sum_units(store, |good| good == index, |order| order.held);
            let sold = self.sum_units(store, |good| good == index, |order| order.sold);
            assert_eq!(
                (stock.remaining, stock.reserved, stock.sold),
                (self.quantities[index] - held - sold, held, sold)
            );
            assert!(stock.remaining >= 0);
            assert_eq!(stock.waiting as usize, store.waitlist.iter().filter(|entry| entry.good_id == stock.id).count());
            let paid =
                store.orders.iter().filter(|order| order.good_id == stock.id && order.status == OrderStatus::Confirmed);
            let paid_units = paid.map(|order| order.quantity - order.refunded_quantity).sum();
            assert_eq!(stock.revenue, stock.price.times(paid_units));
        }
        for sku in 0..2 {
            let claimed = self.count_claimed_units(store, sku);
            let is_checked = |stock: &&Stock| stock.reallocate_at != Some(chrono::DateTime::UNIX_EPOCH);
            let free: i32 = Self::list_open_goods(store, sku).filter(is_checked).map(|stock| stock.remaining).sum();
            assert!(claimed <= self.stocks[sku].max(self.held_at_sync[sku]), "SKU {sku} is oversold");
            assert!(free <= (self.stocks[sku] - claimed).max(0), "SKU {sku} offers {free} beside {claimed} claimed");
        }
        for order in &store.orders {
            let same_account = store
                .orders
                .iter()
                .zip(&self.orders)
                .filter(|(other, _)| (&other.shopper_id, other.id.lot_id) == (&order.shopper_id, order.id.lot_id));
            assert!(same_account.map(|(_, units)| units.held + units.sold).sum::<i32>() <= LIMIT_PER_SHOPPER);
        }
    }

    /// Unless an allocation is due, no good is short while its SKU has units that nobody claims.
    fn check_stock_is_used(&self, store: &Store) {
        for sku in 0..2 {
            let free: i32 = Self::list_open_goods(store, sku).map(|stock| stock.remaining).sum();
            let is_short = Self::list_open_goods(store, sku).any(|stock| stock.short > 0);
            let mut goods = store.goods.iter().skip(sku).step_by(2);
            let is_due = goods.any(|good| good.get_overdue_allocation(store.now).is_some());
            assert!(is_due || !is_short || free + self.count_claimed_units(store, sku) >= self.stocks[sku]);
        }
    }
}

/// A request that succeeded returns the same orders again and changes nothing. One that failed has left no order changed.
fn check_retry(store: &mut Store, action: &Arc<Action>, response: &Response, change_count_before: usize) {
    match response {
        Response::Orders(orders) => {
            let (stored_orders, change_count) = (store.orders.clone(), store.changes.len());
            assert_eq!(store.run_batch(std::slice::from_ref(action)), [Response::Orders(orders.clone())]);
            assert_eq!((&store.orders, store.changes.len()), (&stored_orders, change_count));
        }
        Response::Rejected(_) => assert!(!store.changes[change_count_before..].iter().any(|change| match change {
            Change::Order(index, OrderChange::Reserved) => store.orders[*index].idempotency_key.is_some(),
            Change::Order(_, change) => !matches!(change, OrderChange::Expired | OrderChange::PaymentRejected { .. }),
            _ => false,
        })),
        _ => {}
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300, rng_seed: RngSeed::Fixed(12), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn stock_is_conserved_limits_hold_and_retries_change_nothing(commands in prop::collection::vec(generate_command(), 1..90)) {
        let mut store = Store::new();
        let mut model = Model {
            stocks: [INITIAL_STOCK; 2],
            held_at_sync: [0; 2],
            quantities: [APPROVED_QUANTITY; GOOD_COUNT],
            orders: Vec::new(),
            change_count: 0,
        };
        for command in &commands {
            match command {
                Command::Batch(plans) => {
                    let actions: Vec<_> = plans.iter().filter_map(|plan| build_action(plan, &store)).collect();
                    let change_count = store.changes.len();
                    if let ([action], [response]) = (&actions[..], &store.run_batch(&actions)[..]) {
                        check_retry(&mut store, action, response, change_count);
                    }
                }
                Command::AdvanceClock { seconds } => store.now += TimeDelta::seconds(*seconds),
                Command::ExpireHolds => store.expire_holds(),
                Command::Reallocate => store.reallocate(),
                Command::SyncStock(stocks) => {
                    model.stocks = *stocks;
                    model.orders.iter_mut().for_each(|order| order.sold_since_sync = 0);
                    model.held_at_sync = [0, 1].map(|sku| model.count_claimed_units(&store, sku));
                    store.sync_stock(*stocks);
                }
                Command::Adjust { good, by } => drop(store.adjust_quantity(*good, *by)),
            }
            model.apply_changes(&store);
            model.check_invariants(&store);
            model.check_stock_is_used(&store);
        }
    }
}

#[test]
fn a_change_to_an_order_whose_good_was_not_loaded_fails_the_batch() {
    let mut store = Store::new();
    let plan = ActionPlan::Place { shopper: 0, key: 0, quantities: vec![1], first_good: 0 };
    store.run_batch(&[build_action(&plan, &store).unwrap()]);
    store.now += TimeDelta::seconds(RANGE_SECONDS);
    let mut state = store.load_state();
    state.goods.clear();

    state.expire_overdue_holds([store.orders[0].id]);

    assert_eq!(state.finish().unwrap_err().detail(), "order invariant broken: good 0 was not loaded");
}
