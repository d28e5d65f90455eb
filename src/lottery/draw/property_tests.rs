//! Seeded state-machine tests: random batches run through `DrawBatchState` and through a plain model.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chrono::TimeDelta;
use foldhash::HashMap;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::account::{Account, AccountKey};
use super::pool::PrizePool;
use super::request::{AwardUpdate, Request, Response};
use super::state::DrawBatchState;
use super::types::{AwardStatus, Draw, DrawId};
use crate::lottery::odds::{MILLION, OddsMode};
use crate::lottery::proof::Seed;
use crate::lottery::strategy::{Prize, PrizeExclusion, PrizeId, PrizeKind, Stock, StrategyId};
use crate::lottery::{Lottery, LotteryId, LotteryStatus};
use crate::platform::caller::ShopperId;
use crate::platform::clock::Time;
use crate::platform::error::{Code, Error, Result};

const STRATEGY_ID: StrategyId = StrategyId(1);
const LOTTERY_ID: LotteryId = LotteryId(1);
const HOLD_SECONDS: i64 = 10;
const END_SECOND: i64 = 60;
/// Kind, millionths, quantity and exclusion of each prize.
const PRIZES: [(PrizeKind, i32, i32, PrizeExclusion); 3] = [
    (PrizeKind::RedeemCode, 300_000, 2, PrizeExclusion::Nobody),
    (PrizeKind::Coupon, 250_000, 3, PrizeExclusion::Flagged),
    (PrizeKind::Text, 200_000, 1, PrizeExclusion::Nobody),
];

#[derive(Clone, Copy, Debug)]
struct Settings {
    mode: OddsMode,
    total_draws: i32,
    free_draws: i32,
    seed_byte: u8,
}

impl Settings {
    fn get_seed(self) -> Seed {
        Seed::from_hex(&hex::encode([self.seed_byte; 32])).unwrap()
    }
}

#[derive(Clone, Copy, Debug)]
enum Operation {
    Draw { shopper: u8, key: u8 },
    Grant { shopper: u8, key: u8, count: i32 },
    Revoke { shopper: u8, key: u8 },
    Acknowledge { number: i32 },
}

#[derive(Clone, Debug)]
struct Batch {
    elapsed_seconds: i64,
    flagged_shopper: Option<u8>,
    /// Whether the background task processes the due awards before the operations.
    processes_due_awards: bool,
    operations: Vec<Operation>,
}

fn generate_settings() -> impl Strategy<Value = Settings> {
    (prop_oneof![Just(OddsMode::Single), Just(OddsMode::Overall)], 1..16, 0..2, any::<u8>())
        .prop_map(|(mode, total_draws, free_draws, seed_byte)| Settings { mode, total_draws, free_draws, seed_byte })
}

fn generate_batch() -> impl Strategy<Value = Batch> {
    let operation = prop_oneof![
        5 => (0..2u8, 0..12u8).prop_map(|(shopper, key)| Operation::Draw { shopper, key }),
        3 => (0..2u8, 0..6u8, 1..3).prop_map(|(shopper, key, count)| Operation::Grant { shopper, key, count }),
        2 => (0..2u8, 0..6u8).prop_map(|(shopper, key)| Operation::Revoke { shopper, key }),
        1 => (1..10).prop_map(|number| Operation::Acknowledge { number }),
    ];
    (0..8i64, prop::option::weighted(0.3, 0..2u8), any::<bool>(), prop::collection::vec(operation, 1..8)).prop_map(
        |(elapsed_seconds, flagged_shopper, processes_due_awards, operations)| Batch {
            elapsed_seconds,
            flagged_shopper,
            processes_due_awards,
            operations,
        },
    )
}

/// What a test compares of one draw.
#[derive(Clone, Debug, PartialEq)]
struct ModelDraw {
    shopper: u8,
    key: u8,
    earned: bool,
    refunded: bool,
    prize_index: Option<usize>,
    status: Option<AwardStatus>,
    held_until: Option<i64>,
}

struct ModelGrant {
    shopper: u8,
    key: u8,
    count: i32,
    granted_at: i64,
    revoked: bool,
}

/// The rules of docs/lotteries.md over two lists. It keeps no counters, and recounts for every decision.
struct Model {
    settings: Settings,
    now: i64,
    flagged_shopper: Option<u8>,
    draws: Vec<ModelDraw>,
    grants: Vec<ModelGrant>,
}

impl Model {
    /// Returns the draw's number, or the shopper's draws left.
    fn apply_operation(&mut self, operation: Operation) -> Result<i32, Code> {
        match operation {
            Operation::Draw { shopper, key } => self.make_draw(shopper, key),
            Operation::Grant { shopper, key, count } => {
                match self.grants.iter().find(|grant| (grant.shopper, grant.key) == (shopper, key)) {
                    Some(grant) if grant.count != count => return Err(Code::IdempotencyConflict),
                    Some(_) => {}
                    None if self.now >= END_SECOND => return Err(Code::Ended),
                    None => self.grants.push(ModelGrant { shopper, key, count, granted_at: self.now, revoked: false }),
                }
                Ok(self.count_draws_left(shopper))
            }
            Operation::Revoke { shopper, key } => {
                let grant = self.grants.iter_mut().find(|grant| (grant.shopper, grant.key) == (shopper, key));
                if !std::mem::replace(&mut grant.ok_or(Code::NotFound)?.revoked, true) {
                    self.keep_paid_draws(shopper);
                }
                Ok(self.count_draws_left(shopper))
            }
            Operation::Acknowledge { number } => {
                let index = number as usize - 1;
                self.draws.get(index).and_then(|draw| draw.prize_index).ok_or(Code::NotFound)?;
                self.release_if_due(index);
                if matches!(self.draws[index].status, Some(AwardStatus::Held | AwardStatus::Revoked)) {
                    return Err(Code::WrongStatus);
                }
                self.draws[index].status = Some(AwardStatus::Delivered);
                Ok(number)
            }
        }
    }

    fn make_draw(&mut self, shopper: u8, key: u8) -> Result<i32, Code> {
        if let Some(index) = self.draws.iter().position(|draw| (draw.shopper, draw.key) == (shopper, key)) {
            return Ok(index as i32 + 1);
        } else if self.now >= END_SECOND {
            return Err(Code::Ended);
        } else if self.count_draws(|draw| !draw.refunded) == self.settings.total_draws {
            return Err(Code::SoldOut);
        } else if self.count_draws_left(shopper) == 0 {
            return Err(Code::LimitReached);
        }
        let number = self.draws.len() as i32 + 1;
        let earned = self.count_draws(|draw| draw.shopper == shopper && !draw.earned) == self.settings.free_draws;
        let prize_index = self.select_prize(shopper, number);
        let held_until = prize_index.filter(|_| earned).map(|_| self.now + HOLD_SECONDS);
        let status = prize_index.map(|index| if earned { AwardStatus::Held } else { get_released_status(index) });
        self.draws.push(ModelDraw { shopper, key, earned, refunded: false, prize_index, status, held_until });
        Ok(number)
    }

    /// Follows the verification recipe with a linear scan.
    fn select_prize(&self, shopper: u8, number: i32) -> Option<usize> {
        let random = self.settings.get_seed().derive_random_values(number);
        let is_excluded = |index: usize| PRIZES[index].3 == PrizeExclusion::Flagged && self.is_flagged(shopper);
        let is_out = |index: usize| self.count_remaining(index) == 0 || is_excluded(index);
        let weight = |index: usize| PRIZES[index].1 as u128;
        if random.win % MILLION as u128 >= (0..PRIZES.len()).map(weight).sum() {
            return None;
        }
        let candidates = (0..PRIZES.len()).filter(|&index| self.settings.mode == OddsMode::Single || !is_out(index));
        let (value, mut end) = (random.which.checked_rem(candidates.clone().map(weight).sum())?, 0);
        let selected = candidates.into_iter().find(|&index| {
            end += weight(index);
            value < end
        });
        selected.filter(|&index| !is_out(index))
    }

    fn keep_paid_draws(&mut self, shopper: u8) {
        let payment_times = self.list_payment_times(shopper);
        let earned = (0..self.draws.len()).filter(|&i| self.draws[i].shopper == shopper && self.draws[i].earned);
        for (position, index) in earned.collect::<Vec<_>>().into_iter().enumerate() {
            let is_held = self.is_held(index);
            let draw = &mut self.draws[index];
            draw.refunded |= position >= payment_times.len();
            if is_held && draw.refunded {
                (draw.status, draw.held_until) = (Some(AwardStatus::Revoked), None);
            } else if is_held {
                draw.held_until = draw.held_until.max(Some(payment_times[position] + HOLD_SECONDS));
            }
        }
    }

    fn release_if_due(&mut self, index: usize) {
        if self.draws[index].status == Some(AwardStatus::Held) && !self.is_held(index) {
            let draw = &mut self.draws[index];
            (draw.status, draw.held_until) = (draw.prize_index.map(get_released_status), None);
        }
    }

    fn is_held(&self, index: usize) -> bool {
        let draw = &self.draws[index];
        draw.held_until.is_some_and(|until| self.now < until || self.is_flagged(draw.shopper))
    }

    fn is_flagged(&self, shopper: u8) -> bool {
        self.flagged_shopper == Some(shopper)
    }

    /// One entry per draw that the shopper has been granted and not refunded.
    fn list_payment_times(&self, shopper: u8) -> Vec<i64> {
        let grants = self.grants.iter().filter(|grant| grant.shopper == shopper && !grant.revoked);
        grants.flat_map(|grant| vec![grant.granted_at; grant.count as usize]).collect()
    }

    fn count_draws_left(&self, shopper: u8) -> i32 {
        let count_made = |earned: bool| self.count_draws(|draw| (draw.shopper, draw.earned) == (shopper, earned));
        let earned_left = self.list_payment_times(shopper).len() as i32 - count_made(true);
        self.settings.free_draws - count_made(false) + earned_left.max(0)
    }

    fn count_remaining(&self, index: usize) -> i32 {
        let takes_prize =
            |draw: &ModelDraw| draw.prize_index == Some(index) && draw.status != Some(AwardStatus::Revoked);
        PRIZES[index].2 - self.count_draws(takes_prize)
    }

    fn count_draws(&self, predicate: impl Fn(&ModelDraw) -> bool) -> i32 {
        self.draws.iter().filter(|draw| predicate(draw)).count() as i32
    }
}

fn get_released_status(prize_index: usize) -> AwardStatus {
    if PRIZES[prize_index].0 == PrizeKind::Coupon { AwardStatus::Pending } else { AwardStatus::Delivered }
}

/// Stands in for Postgres. It stores only what a batch marks as changed, as the write script does.
struct Store {
    stock: Stock,
    lottery: Lottery,
    accounts: HashMap<AccountKey, Account>,
    draws: BTreeMap<i32, Draw>,
}

impl Store {
    fn new(settings: Settings) -> Self {
        let (remaining, codes_given) = (PRIZES.map(|prize| prize.2).into(), vec![0; PRIZES.len()]);
        let stock = Stock { id: STRATEGY_ID, mode: settings.mode, version: 0, direct_draws: 0, remaining, codes_given };
        let lottery = Lottery {
            id: LOTTERY_ID,
            name: String::new(),
            strategy_id: STRATEGY_ID,
            stored_status: LotteryStatus::Running,
            refusal_reason: None,
            starts_at: to_time(0),
            ends_at: to_time(END_SECOND),
            total_draws: settings.total_draws,
            draws_per_shopper: settings.free_draws,
            draw_count: 0,
            refunded_draw_count: 0,
            hold_seconds: Some(HOLD_SECONDS as i32),
            earned_by_orders: true,
            earning_activity_id: None,
            audience_tree_id: None,
            secret_seed: Some(settings.get_seed()),
            seed_hash: Some(String::new()),
            finished: false,
        };
        Self { stock, lottery, accounts: HashMap::default(), draws: BTreeMap::new() }
    }

    fn load_state(&self, now: i64, flagged_shopper: Option<u8>) -> Result<DrawBatchState> {
        let prizes = PRIZES.iter().enumerate().map(|(index, &(kind, millionths, quantity, excluded_for))| {
            let (id, name) = (PrizeId::from_index(STRATEGY_ID, index), String::new());
            let (content, code_count, retired) = (None, quantity, false);
            Arc::new(Prize { id, name, kind, millionths, quantity, content, code_count, excluded_for, retired })
        });
        let mut state = DrawBatchState::new(to_time(now));
        state.pools.insert(STRATEGY_ID, PrizePool::new(self.stock.clone(), prizes.collect())?);
        state.lotteries.insert(LOTTERY_ID, self.lottery.clone());
        state.flagged_shoppers.extend(flagged_shopper.map(|shopper| to_account_key(shopper).shopper_id));
        state.accounts.clone_from(&self.accounts);
        // In reverse, since the statement that loads draws does not order them by number.
        self.draws.values().rev().for_each(|draw| state.insert_loaded_draw(draw.clone()));
        Ok(state)
    }

    fn store_changes(&mut self, state: &DrawBatchState) {
        self.stock = state.pools[&STRATEGY_ID].stock.clone();
        if state.changed_lottery_ids.contains(&LOTTERY_ID) {
            self.lottery = state.lotteries[&LOTTERY_ID].clone();
        }
        for draw in state.get_new_draws().iter().chain(state.list_changed_draws()) {
            if self.draws.insert(draw.id.number, draw.clone()).is_none() {
                self.accounts.entry(draw.account_key()).or_default().draw_count += 1;
            }
        }
        for (key, grant) in &state.grant_changes {
            let account = self.accounts.entry(key.clone()).or_default();
            match account.find_grant(&grant.source) {
                Some(stored) => stored.revoked = grant.revoked,
                None => account.grants.push(grant.clone()),
            }
        }
    }

    fn run_batch(&mut self, model: &Model, requests: &[Request]) -> (Vec<Result<i32, Code>>, bool) {
        let mut state = self.load_state(model.now, model.flagged_shopper).unwrap();
        let results = state.apply_requests(requests).unwrap();
        self.store_changes(&state);
        let results = results.into_iter().map(|result| match result {
            Ok(Response::Draw(draw)) => Ok(draw.id.number),
            Ok(Response::DrawsLeft(count)) => Ok(count),
            Ok(Response::Done) => Ok(0),
            Err(Error::Refused(errors)) => Err(errors[0].code),
            Err(error) => panic!("{error:?}"),
        });
        (results.collect(), state.has_changes())
    }
}

fn to_time(seconds: i64) -> Time {
    Time::UNIX_EPOCH + TimeDelta::seconds(seconds)
}

fn to_account_key(shopper: u8) -> AccountKey {
    AccountKey { strategy_id: STRATEGY_ID, lottery_id: LOTTERY_ID, shopper_id: ShopperId(shopper.to_string()) }
}

fn to_request(operation: Operation, now: i64) -> Request {
    match operation {
        Operation::Draw { shopper, key } => {
            Request::Draw { account: to_account_key(shopper), idempotency_key: key.to_string(), attributes: None }
        }
        Operation::Grant { shopper, key, count } => {
            Request::Grant { account: to_account_key(shopper), source: key.to_string(), count }
        }
        Operation::Revoke { shopper, key } => {
            Request::Revoke { account: to_account_key(shopper), source: key.to_string(), refunded_at: to_time(now) }
        }
        Operation::Acknowledge { number } => {
            let id = DrawId { strategy_id: STRATEGY_ID, lottery_id: LOTTERY_ID, number };
            Request::UpdateAward { id, update: AwardUpdate::Acknowledge { reference: None }, owner: None }
        }
    }
}

fn to_model_draw(draw: &Draw) -> ModelDraw {
    ModelDraw {
        shopper: draw.shopper_id.0.parse().unwrap(),
        key: draw.idempotency_key.parse().unwrap(),
        earned: draw.earned,
        refunded: draw.refunded,
        prize_index: draw.prize_id().map(PrizeId::index),
        status: draw.award_status,
        held_until: draw.due_at.filter(|_| draw.award_status == Some(AwardStatus::Held)).map(|time| time.timestamp()),
    }
}

fn assert_store_matches(store: &Store, model: &Model) {
    assert_eq!(Vec::from_iter(store.draws.values().map(to_model_draw)), model.draws);
    assert_eq!(store.stock.remaining, Vec::from_iter((0..PRIZES.len()).map(|index| model.count_remaining(index))));
    let standing_count = model.count_draws(|draw| !draw.refunded);
    assert_eq!(store.lottery.count_remaining_draws(), model.settings.total_draws - standing_count);
    let delivered_codes =
        model.count_draws(|draw| draw.prize_index == Some(0) && draw.status == Some(AwardStatus::Delivered));
    let code_numbers = BTreeSet::from_iter(store.draws.values().filter_map(|draw| draw.code_number));
    assert_eq!(code_numbers, BTreeSet::from_iter(1..=delivered_codes), "each code goes to one winner");
    for shopper in 0..2 {
        let earned = model.draws.iter().filter(|draw| draw.shopper == shopper && draw.earned);
        let mut unpaid = earned.skip(model.list_payment_times(shopper).len());
        assert!(unpaid.all(|draw| draw.refunded), "only the first k earned draws of shopper {shopper} stand");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(12),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn batches_match_the_model_and_retries_change_nothing(
        settings in generate_settings(),
        batches in prop::collection::vec(generate_batch(), 1..24),
    ) {
        let mut store = Store::new(settings);
        let mut model = Model { settings, now: 0, flagged_shopper: None, draws: Vec::new(), grants: Vec::new() };
        for batch in batches {
            (model.now, model.flagged_shopper) = (model.now + batch.elapsed_seconds, batch.flagged_shopper);
            if batch.processes_due_awards {
                let awards = store.draws.values().filter(|draw| draw.prize_number.is_some());
                let requests: Vec<Request> = awards.map(|draw| Request::ProcessDueAward(draw.id)).collect();
                store.run_batch(&model, &requests);
                (0..model.draws.len()).for_each(|index| model.release_if_due(index));
            }
            // An award's id is unknown to callers until the batch that made it has committed.
            let stored_count = model.draws.len() as i32;
            let mut operations = batch.operations;
            operations.retain(|operation| !matches!(operation, Operation::Acknowledge { number } if *number > stored_count));
            let mut requests: Vec<Request> = operations.iter().map(|&operation| to_request(operation, model.now)).collect();

            let (results, _) = store.run_batch(&model, &requests);

            let expected: Vec<_> = operations.iter().map(|&operation| model.apply_operation(operation)).collect();
            prop_assert_eq!(&results, &expected);
            assert_store_matches(&store, &model);
            let mut results = results.iter();
            requests.retain(|_| results.next().unwrap().is_ok());
            let (retried, has_changes) = store.run_batch(&model, &requests);
            prop_assert!(retried.iter().all(Result::is_ok) && !has_changes);
        }
    }
}

#[test]
fn counters_that_break_an_invariant_fail_the_batch() {
    let settings = Settings { mode: OddsMode::Overall, total_draws: 20, free_draws: 20, seed_byte: 0 };
    let requests: Vec<Request> = (0..20).map(|key| to_request(Operation::Draw { shopper: 0, key }, 0)).collect();
    let run_batch = |corrupt: fn(&mut Stock)| {
        let mut store = Store::new(settings);
        corrupt(&mut store.stock);
        store.load_state(0, None)?.apply_requests(&requests).map(drop)
    };

    assert!(run_batch(|_| {}).is_ok());
    let corruptions: [fn(&mut Stock); 3] =
        [|stock| stock.remaining.truncate(2), |stock| stock.remaining[1] = 9, |stock| stock.codes_given[0] = 2];
    for corrupt in corruptions {
        assert!(matches!(run_batch(corrupt), Err(Error::Internal(_))));
    }
}
