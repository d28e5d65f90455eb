//! The rows that a batch has locked and loaded, and the decisions on them. No I/O.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use foldhash::{HashMap, HashSet};

use super::account::{Account, AccountKey, Grant};
use super::award::{Award, AwardEvent};
use super::pool::PrizePool;
use super::request::{AwardUpdate, Request, Response};
use super::types::{Draw, DrawId, NO_LOTTERY};
use crate::lottery::audience::AudienceTree;
use crate::lottery::odds::RandomValues;
use crate::lottery::strategy::StrategyId;
use crate::lottery::{Lottery, LotteryId, LotteryStatus};
use crate::platform::caller::{Attributes, ShopperId};
use crate::platform::clock::Time;
use crate::platform::error::{Code, Error, Result, not_found};

pub(super) const LOTTERY_FIELD: &str = "input.lotteryId";

/// An index into `DrawBatchState::draws`.
type DrawIndex = usize;

#[derive(Default)]
pub(super) struct DrawBatchState {
    pub now: Time,
    pub pools: HashMap<StrategyId, PrizePool>,
    pub lotteries: HashMap<LotteryId, Lottery>,
    pub trees: Vec<AudienceTree>,
    pub flagged_shoppers: HashSet<ShopperId>,
    pub accounts: HashMap<AccountKey, Account>,
    /// The `loaded_draw_count` stored draws, then the draws that this batch made.
    pub draws: Vec<Draw>,
    loaded_draw_count: usize,
    loaded_draw_indexes: HashMap<DrawId, DrawIndex>,
    account_draw_indexes: HashMap<AccountKey, Vec<DrawIndex>>,
    changed_draw_indexes: BTreeSet<DrawIndex>,
    pub changed_lottery_ids: BTreeSet<LotteryId>,
    /// Each grant as it was created or revoked, in that order.
    pub grant_changes: Vec<(AccountKey, Grant)>,
    pub award_events: Vec<(DrawIndex, AwardEvent)>,
    /// The approved and unfinished lotteries of the locked strategies, each with its stored `draw_count`.
    pub active_lotteries: Vec<(StrategyId, LotteryId, i32)>,
    pub stock_changes: Vec<StockChange>,
}

/// A unit that an award took or returned, as one lottery's `prizeChanges` records it.
pub(super) struct StockChange {
    pub lottery_id: LotteryId,
    pub after_draw: i32,
    pub draw_index: DrawIndex,
    pub units: i32,
}

/// The right to make one draw.
struct DrawPermit {
    number: i32,
    random: RandomValues,
    /// Set for an earned draw.
    hold: Option<TimeDelta>,
}

/// Rejects a draw unless `lottery` is running at `now`.
pub(super) fn require_running(lottery: &Lottery, now: Time) -> Result<()> {
    match lottery.status_at(now) {
        LotteryStatus::Running => Ok(()),
        LotteryStatus::Closed => Err(Code::Ended.at(LOTTERY_FIELD, "The lottery is closed.").into()),
        _ => Err(Code::NotStarted.at(LOTTERY_FIELD, "The lottery is not running yet.").into()),
    }
}

impl DrawBatchState {
    pub fn new(now: Time) -> Self {
        Self { now, ..Self::default() }
    }

    /// Adds a stored draw, unless it is already loaded. Call it only before `apply_requests`.
    pub fn insert_loaded_draw(&mut self, draw: Draw) {
        if *self.loaded_draw_indexes.entry(draw.id).or_insert(self.draws.len()) == self.draws.len() {
            self.loaded_draw_count = self.push_draw(draw) + 1;
        }
    }

    pub fn get_new_draws(&self) -> &[Draw] {
        &self.draws[self.loaded_draw_count..]
    }

    pub fn list_changed_draws(&self) -> impl Iterator<Item = &Draw> {
        self.changed_draw_indexes.range(..self.loaded_draw_count).map(|&index| &self.draws[index])
    }

    pub fn has_changes(&self) -> bool {
        !self.get_new_draws().is_empty() || !self.changed_draw_indexes.is_empty() || !self.grant_changes.is_empty()
    }

    /// Returns a response or a rejection for each request. A broken invariant fails the whole batch instead.
    pub fn apply_requests<'a>(
        &mut self,
        requests: impl IntoIterator<Item = &'a Request>,
    ) -> Result<Vec<Result<Response>>> {
        let results = requests.into_iter().map(|request| match self.apply_request(request) {
            Err(error @ Error::Internal(_)) => Err(error),
            result => Ok(result),
        });
        results.collect()
    }

    fn apply_request(&mut self, request: &Request) -> Result<Response> {
        Ok(match request {
            Request::Draw { account, idempotency_key, attributes } => {
                Response::Draw(self.find_or_make_draw(account, idempotency_key, attributes.as_deref())?)
            }
            Request::UpdateAward { id, update, owner } => {
                Response::Draw(self.update_award(*id, update, owner.as_ref())?)
            }
            Request::ProcessDueAward(id) => {
                let index =
                    self.find_award(*id).ok_or_else(|| Error::internal(format!("due award {id} is missing")))?;
                self.modify_award(index, |award, now| award.process_due(now))?;
                Response::Done
            }
            Request::Grant { account, source, count } => {
                Response::DrawsLeft(self.grant_draws(account, source, *count)?)
            }
            Request::Revoke { account, source, refunded_at } => {
                Response::DrawsLeft(self.revoke_grant(account, source, *refunded_at)?)
            }
        })
    }

    fn find_or_make_draw(
        &mut self,
        key: &AccountKey,
        idempotency_key: &str,
        attributes: Option<&Attributes>,
    ) -> Result<Draw> {
        let existing = self.list_account_draws(key).find(|&index| self.draws[index].idempotency_key == idempotency_key);
        let index = match existing {
            Some(index) => index,
            None if key.lottery_id == NO_LOTTERY => {
                let permit = self.take_direct_permit(key.strategy_id)?;
                self.make_draw(key, idempotency_key, permit)?
            }
            None => {
                let permit = self.take_lottery_permit(key, attributes)?;
                self.make_draw(key, idempotency_key, permit)?
            }
        };
        let mut draw = self.draws[index].clone();
        if draw.prize_number.is_some() {
            draw.response_prize = Some(get_pool(&mut self.pools, key.strategy_id)?.get_prize(&draw)?.clone());
        }
        Ok(draw)
    }

    /// Direct draws are not verifiable, so they need no seed.
    fn take_direct_permit(&mut self, strategy_id: StrategyId) -> Result<DrawPermit> {
        const FIELD: &str = "input.strategyId";
        let stock = &mut self.pools.get_mut(&strategy_id).ok_or_else(|| not_found(FIELD, "strategy"))?.stock;
        let sold_out = || Code::SoldOut.at(FIELD, "The strategy has no draws left.");
        stock.direct_draws = stock.direct_draws.checked_add(1).ok_or_else(sold_out)?;
        let random = RandomValues { win: rand::random(), which: rand::random() };
        Ok(DrawPermit { number: stock.direct_draws, random, hold: None })
    }

    /// Takes one of the lottery's draws and one of the shopper's, or neither.
    fn take_lottery_permit(&mut self, key: &AccountKey, attributes: Option<&Attributes>) -> Result<DrawPermit> {
        let reject = |code: Code, message| Err(code.at(LOTTERY_FIELD, message).into());
        let lottery = get_lottery(&mut self.lotteries, key.lottery_id)?;
        require_running(lottery, self.now)?;
        let missing = |name| Error::internal(format!("running lottery {} has no {name}", key.lottery_id));
        let seed = lottery.secret_seed.ok_or_else(|| missing("seed"))?;
        if let Some(tree_id) = lottery.audience_tree_id {
            let tree = self.trees.iter().find(|tree| tree.id == tree_id).ok_or_else(|| missing("audience tree"))?;
            if tree.leads_to(attributes) != Some(lottery.id) {
                return reject(Code::NotEligible, "This lottery is for other shoppers. `lotteryFor` finds yours.");
            }
        }
        let Some(number) = lottery.draw_count.checked_add(1).filter(|_| lottery.count_remaining_draws() > 0) else {
            return reject(Code::SoldOut, "The lottery has no draws left.");
        };
        let account = self.accounts.entry(key.clone()).or_default();
        if account.count_draws_left(lottery) == 0 {
            return reject(Code::LimitReached, "The shopper has no draws left in this lottery.");
        }
        let is_earned = account.draw_count >= lottery.draws_per_shopper.into();
        let hold = is_earned.then(|| get_hold_duration(lottery)).transpose()?;
        account.draw_count += 1;
        lottery.draw_count = number;
        self.changed_lottery_ids.insert(lottery.id);
        Ok(DrawPermit { number, random: seed.derive_random_values(number), hold })
    }

    fn make_draw(&mut self, key: &AccountKey, idempotency_key: &str, permit: DrawPermit) -> Result<DrawIndex> {
        let AccountKey { strategy_id, lottery_id, shopper_id } = key.clone();
        let is_flagged = self.flagged_shoppers.contains(&shopper_id);
        let (prize_id, prizes_out) = get_pool(&mut self.pools, strategy_id)?.sample_prize(permit.random, is_flagged);
        let index = self.push_draw(Draw {
            id: DrawId { strategy_id, lottery_id, number: permit.number },
            shopper_id,
            created_at: self.now,
            earned: permit.hold.is_some(),
            refunded: false,
            idempotency_key: idempotency_key.into(),
            prizes_out,
            prize_number: prize_id.map(|id| id.number),
            award_status: None,
            code_number: None,
            delivery_attempts: 0,
            due_at: None,
            address: None,
            reference: None,
            response_prize: None,
        });
        if prize_id.is_some() {
            self.modify_award(index, |award, now| award.take_prize(permit.hold, now))?;
        }
        Ok(index)
    }

    fn update_award(&mut self, id: DrawId, update: &AwardUpdate, owner: Option<&ShopperId>) -> Result<Draw> {
        let is_visible = |&index: &DrawIndex| owner.is_none_or(|owner| *owner == self.draws[index].shopper_id);
        let index = self.find_award(id).filter(is_visible).ok_or_else(|| not_found("id", "award"))?;
        self.modify_award(index, |award, now| award.apply_update(update, now))??;
        Ok(self.draws[index].clone())
    }

    /// Returns the number of draws that the shopper then has left.
    fn grant_draws(&mut self, key: &AccountKey, source: &str, count: i32) -> Result<i32> {
        let lottery = get_lottery(&mut self.lotteries, key.lottery_id)?;
        let account = self.accounts.entry(key.clone()).or_default();
        match account.find_grant(source) {
            Some(existing) if existing.count == count => {}
            Some(existing) => {
                let message =
                    format!("This idempotencyKey was used with count {}; this request has {count}.", existing.count);
                return Err(Code::IdempotencyConflict.at("input.idempotencyKey", message).into());
            }
            None if lottery.hold_seconds.is_none() => {
                let message = "The lottery has no `earning`, so it takes no grants.";
                return Err(Code::Invalid.at(LOTTERY_FIELD, message).into());
            }
            None if lottery.status_at(self.now) == LotteryStatus::Closed => {
                return Err(Code::Ended.at(LOTTERY_FIELD, "The lottery is closed.").into());
            }
            None => {
                let grant = Grant { source: source.into(), granted_at: self.now, count, revoked: false };
                self.grant_changes.push((key.clone(), grant.clone()));
                account.grants.push(grant);
            }
        }
        Ok(account.count_draws_left(lottery))
    }

    /// Returns the number of draws that the shopper then has left.
    fn revoke_grant(&mut self, key: &AccountKey, source: &str, refunded_at: Time) -> Result<i32> {
        let lottery = get_lottery(&mut self.lotteries, key.lottery_id)?;
        let account = self.accounts.entry(key.clone()).or_default();
        let grant = account.find_grant(source).ok_or_else(|| not_found("input.idempotencyKey", "grant"))?;
        if std::mem::replace(&mut grant.revoked, true) {
            return Ok(account.count_draws_left(lottery));
        }
        self.grant_changes.push((key.clone(), grant.clone()));
        let (account, hold) = (account.clone(), get_hold_duration(lottery)?);
        let draws_left = account.count_draws_left(lottery);
        self.refund_unpaid_draws(key, &account, hold, refunded_at)?;
        Ok(draws_left)
    }

    /// With k draws granted, keeps the first k earned draws of `account` and refunds the rest. Which grant was revoked
    /// does not matter, so a shopper cannot choose the draws to keep after seeing their results.
    fn refund_unpaid_draws(
        &mut self,
        key: &AccountKey,
        account: &Account,
        hold: TimeDelta,
        refunded_at: Time,
    ) -> Result<()> {
        let mut earned: Vec<DrawIndex> = self.list_account_draws(key).filter(|&i| self.draws[i].earned).collect();
        earned.sort_unstable_by_key(|&index| self.draws[index].id.number);
        let mut paying_grants = account.list_paying_grants();
        for index in earned {
            let paying_grant = paying_grants.next().filter(|_| !self.draws[index].refunded);
            if paying_grant.is_none() && !std::mem::replace(&mut self.draws[index].refunded, true) {
                self.changed_draw_indexes.insert(index);
                get_lottery(&mut self.lotteries, key.lottery_id)?.refunded_draw_count += 1;
                self.changed_lottery_ids.insert(key.lottery_id);
            }
            if self.draws[index].prize_number.is_some() {
                self.modify_award(index, |award, _| match paying_grant {
                    // A newer order may pay for the draw now, and the hold must outlast that order's refund period.
                    Some(grant) => award.extend_hold(refunded_at, grant.granted_at + hold),
                    None => award.revoke_prize(refunded_at),
                })?;
            }
        }
        Ok(())
    }

    fn modify_award<T>(&mut self, index: DrawIndex, modify: impl FnOnce(&mut Award<'_>, Time) -> T) -> Result<T> {
        let (draw, now) = (&mut self.draws[index], self.now);
        let is_flagged = self.flagged_shoppers.contains(&draw.shopper_id);
        let pool = get_pool(&mut self.pools, draw.id.strategy_id)?;
        let change = pool.modify_award(draw, is_flagged, |award| modify(award, now))?;
        if change.changed && index < self.loaded_draw_count {
            self.changed_draw_indexes.insert(index);
        }
        self.award_events.extend(change.events.into_iter().map(|event| (index, event)));
        if change.added_units != 0 {
            self.record_stock_change(index, change.added_units);
        }
        Ok(change.result)
    }

    /// A lottery's own wins are left out, since its records contain them.
    fn record_stock_change(&mut self, draw_index: DrawIndex, units: i32) {
        let draw_id = self.draws[draw_index].id;
        for &(strategy_id, lottery_id, stored_draw_count) in &self.active_lotteries {
            if strategy_id == draw_id.strategy_id && (lottery_id != draw_id.lottery_id || units > 0) {
                let after_draw = self.lotteries.get(&lottery_id).map_or(stored_draw_count, |locked| locked.draw_count);
                self.stock_changes.push(StockChange { lottery_id, after_draw, draw_index, units });
            }
        }
    }

    /// Returns the stored draw `id`, if it won a prize.
    fn find_award(&self, id: DrawId) -> Option<DrawIndex> {
        self.loaded_draw_indexes.get(&id).copied().filter(|&index| self.draws[index].prize_number.is_some())
    }

    fn list_account_draws(&self, key: &AccountKey) -> impl Iterator<Item = DrawIndex> {
        self.account_draw_indexes.get(key).into_iter().flatten().copied()
    }

    fn push_draw(&mut self, draw: Draw) -> DrawIndex {
        self.account_draw_indexes.entry(draw.account_key()).or_default().push(self.draws.len());
        self.draws.push(draw);
        self.draws.len() - 1
    }
}

fn get_pool(pools: &mut HashMap<StrategyId, PrizePool>, id: StrategyId) -> Result<&mut PrizePool> {
    pools.get_mut(&id).ok_or_else(|| Error::internal(format!("strategy {id} is not locked by the batch")))
}

/// Requests name only approved lotteries, which are never deleted.
fn get_lottery(lotteries: &mut HashMap<LotteryId, Lottery>, id: LotteryId) -> Result<&mut Lottery> {
    lotteries.get_mut(&id).ok_or_else(|| Error::internal(format!("lottery {id} is not locked by the batch")))
}

fn get_hold_duration(lottery: &Lottery) -> Result<TimeDelta> {
    let missing = || Error::internal(format!("lottery {} has grants but no hold_seconds", lottery.id));
    Ok(TimeDelta::seconds(lottery.hold_seconds.ok_or_else(missing)?.into()))
}
