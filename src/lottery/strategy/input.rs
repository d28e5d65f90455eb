//! A strategy as an operator enters it, and the prizes that follow from it. No I/O.

use std::collections::HashSet;

use async_graphql::InputObject;

use super::{Prize, PrizeExclusion, PrizeId, PrizeKind, Stock};
use crate::lottery::checked_name;
use crate::lottery::odds::{self, MILLION, OddsMode};
use crate::platform::error::{Code, Problems, Result};
use crate::platform::money::Exact;
use crate::platform::text;

const MAX_PRIZES: usize = 1_000;
/// Retired prizes keep their indexes, which every batch reads.
const MAX_LIFETIME_PRIZES: usize = 5_000;

/// A complete strategy definition.
#[derive(InputObject)]
pub struct StrategyInput {
    /// 1 to 100 characters.
    pub(super) name: String,
    /// How the probability of a prize that is out of stock or excluded is reassigned.
    pub(super) mode: OddsMode,
    /// 1 to 1,000. Their probabilities add up to 1 at most; the rest is "no prize".
    prizes: Vec<PrizeInput>,
}

/// A prize to create or update.
#[derive(InputObject)]
struct PrizeInput {
    /// In `strategyUpdate`, the prize to change. Without it the prize is new.
    id: Option<PrizeId>,
    /// 1 to 100 characters.
    name: String,
    /// How it is delivered. It never changes.
    kind: PrizeKind,
    /// From 0 to 1, with up to 6 decimals: "0.05".
    probability: Exact,
    /// The total number of units, including those already won.
    quantity: i32,
    /// Up to 1,000 characters for its winners: a `TEXT` prize's text, or which coupon the host is to issue.
    content: Option<String>,
    /// Added to a `REDEEM_CODE` prize's pool, which needs `quantity` codes. 1 to 255 characters each, and
    /// unique over all strategies.
    codes: Option<Vec<String>>,
}

/// A strategy's prizes and stock after a change, in index order.
pub(super) struct Plan<'a> {
    pub prizes: Vec<Prize>,
    pub remaining: Vec<i32>,
    pub new_codes: Vec<NewCode<'a>>,
}

pub(super) struct NewCode<'a> {
    pub prize_number: i32,
    pub number: i32,
    pub code: &'a str,
    /// Where it stands in the input: the prize's index, and its own.
    pub indexes: (usize, usize),
}

impl StrategyInput {
    /// `before` are the prizes that it has so far, `frozen` tells that their odds must stay, and `root`
    /// is the path of this input.
    pub(super) fn plan(&self, stock: &Stock, before: &[Prize], frozen: bool, root: &str) -> Result<Plan<'_>> {
        if !(1..=MAX_PRIZES).contains(&self.prizes.len()) {
            let message = format!("A strategy has 1 to {MAX_PRIZES} prizes, not {}.", self.prizes.len());
            return Err(Code::Invalid.at(format!("{root}.prizes"), message).into());
        }
        let mut problems = Problems::default();
        problems.check(format!("{root}.name"), checked_name(&self.name));
        let retired = before.iter().map(|prize| Prize { retired: true, millionths: 0, ..prize.clone() });
        let mut plan = Plan { prizes: retired.collect(), remaining: stock.remaining.clone(), new_codes: Vec::new() };
        let (mut total, mut codes) = (0, HashSet::new());
        for (index, input) in self.prizes.iter().enumerate() {
            let field = |name: &str| format!("{root}.prizes.{index}.{name}");
            let prize_index = match input.id {
                None => plan.add(PrizeId::from_index(stock.id, plan.prizes.len()), input.kind),
                Some(id) if before.get(id.index()).is_none_or(|prize| prize.id != id || prize.retired) => {
                    problems.add(Code::NotFound, field("id"), "The strategy has no such prize.");
                    continue;
                }
                Some(id) if !plan.prizes[id.index()].retired => {
                    problems.add(Code::Invalid, field("id"), "This prize is listed twice.");
                    continue;
                }
                Some(id) => id.index(),
            };
            let prize = &mut plan.prizes[prize_index];
            for (own_index, code) in input.codes.iter().flatten().enumerate() {
                let checked = match codes.insert(code) {
                    true => text::check("A code", code, 1..=255),
                    false => Err("This code is listed twice.".into()),
                };
                problems.check(format_args!("{root}.prizes.{index}.codes.{own_index}"), checked);
                prize.code_count += 1;
                let (prize_number, number) = (prize.id.number, prize.code_count);
                plan.new_codes.push(NewCode { prize_number, number, code, indexes: (index, own_index) });
            }
            input.apply(prize, &mut plan.remaining[prize_index], field, &mut problems);
            if total <= MILLION && total + prize.millionths > MILLION {
                problems.add(Code::Invalid, field("probability"), "With this one, the odds add up to more than 1.");
            }
            total += prize.millionths;
            if frozen && let Some(changed) = frozen_change(before.get(prize_index), prize) {
                problems.add(Code::WrongStatus, field(changed), FROZEN);
            }
        }
        if frozen && self.mode != stock.mode {
            problems.add(Code::WrongStatus, format!("{root}.mode"), FROZEN);
        }
        if frozen && before.iter().zip(&plan.prizes).any(|(before, after)| before.retired != after.retired) {
            problems.add(Code::WrongStatus, format!("{root}.prizes"), FROZEN);
        }
        if plan.prizes.len() > MAX_LIFETIME_PRIZES {
            let message =
                format!("A strategy has {MAX_LIFETIME_PRIZES} prizes at most in its lifetime. Create a new one.");
            problems.add(Code::Invalid, format!("{root}.prizes"), message);
        }
        problems.finish().map(|()| plan)
    }
}

const FROZEN: &str = "An approved lottery uses this strategy. Until it ends, list every prize by its `id`, \
    and change only quantities, contents and codes.";

/// The field in which `after` differs from what an approved lottery has promised.
fn frozen_change(before: Option<&Prize>, after: &Prize) -> Option<&'static str> {
    match before {
        None => Some("id"),
        Some(before) if before.millionths != after.millionths => Some("probability"),
        Some(before) if before.name != after.name => Some("name"),
        Some(_) => None,
    }
}

impl Plan<'_> {
    fn add(&mut self, id: PrizeId, kind: PrizeKind) -> usize {
        self.remaining.push(0);
        self.prizes.push(Prize {
            id,
            name: String::new(),
            kind,
            millionths: 0,
            quantity: 0,
            content: None,
            code_count: 0,
            excluded_for: PrizeExclusion::Nobody,
            retired: false,
        });
        id.index()
    }
}

impl PrizeInput {
    /// `prize` already counts the new codes.
    fn apply(&self, prize: &mut Prize, remaining: &mut i32, field: impl Fn(&str) -> String, problems: &mut Problems) {
        prize.retired = false;
        prize.name = problems.check(field("name"), checked_name(&self.name)).unwrap_or_default().into();
        prize.millionths = problems.check(field("probability"), odds::millionths(self.probability)).unwrap_or(0);
        prize.content.clone_from(&self.content);
        problems.check(field("content"), text::check("Content", self.content.as_deref().unwrap_or(""), 0..=1_000));
        let mut refuse = |name, message: String| problems.add(Code::Invalid, field(name), message);
        if self.kind != prize.kind {
            refuse("kind", "A prize's kind never changes. Add a new prize instead.".into());
        }
        let won = prize.quantity - *remaining;
        if self.quantity < won {
            refuse("quantity", format!("The quantity must be {won} or more, counting those already won."));
        } else {
            (prize.quantity, *remaining) = (self.quantity, self.quantity - won);
        }
        if prize.kind == PrizeKind::RedeemCode && prize.code_count < self.quantity {
            refuse("codes", format!("{} prizes need as many codes, not {}.", self.quantity, prize.code_count));
        } else if prize.kind != PrizeKind::RedeemCode && prize.code_count > 0 {
            refuse("codes", "Only a REDEEM_CODE prize takes codes.".into());
        }
    }
}
