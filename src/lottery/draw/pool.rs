//! The prizes and stock of a locked strategy. No I/O.

use std::sync::Arc;

use super::award::{Award, AwardEvent};
use super::types::Draw;
use crate::lottery::odds::{PrizesOut, RandomValues, WeightedSampler};
use crate::lottery::strategy::{Prize, PrizeId, Stock};
use crate::platform::error::{Error, Result};

/// A strategy's prizes, indexed by `PrizeId::index`.
pub(super) type Prizes = Arc<[Arc<Prize>]>;

pub(super) struct PrizePool {
    pub loaded_stock: Stock,
    pub stock: Stock,
    prizes: Prizes,
    /// For unflagged and for flagged shoppers. Valid until a prize runs out or returns to stock.
    samplers: [Option<(WeightedSampler, PrizesOut)>; 2],
}

/// The result of [`PrizePool::modify_award`].
pub(super) struct AwardChange<T> {
    pub result: T,
    pub changed: bool,
    /// The change to the prize's remaining units.
    pub added_units: i32,
    pub events: Vec<AwardEvent>,
}

impl PrizePool {
    /// Fails unless `stock` has one counter per prize.
    pub fn new(stock: Stock, prizes: Prizes) -> Result<Self> {
        let lengths = [prizes.len(), stock.remaining.len(), stock.codes_given.len()];
        if lengths != [prizes.len(); 3] {
            let message = format!("strategy {}: prizes, remaining and codes_given have lengths {lengths:?}", stock.id);
            return Err(Error::internal(message));
        }
        Ok(Self { loaded_stock: stock.clone(), stock, prizes, samplers: [None, None] })
    }

    /// Returns the prize that `draw` won, and fails if the strategy does not have it.
    pub fn get_prize(&self, draw: &Draw) -> Result<&Arc<Prize>> {
        draw.prize_id().and_then(|id| self.prizes.get(id.index())).ok_or_else(|| {
            Error::internal(format!("draw {}: the strategy has no prize_number {:?}", draw.id, draw.prize_number))
        })
    }

    /// Returns the prize that `random` selects, and the prizes that were out for this shopper.
    pub fn sample_prize(&mut self, random: RandomValues, is_flagged: bool) -> (Option<PrizeId>, PrizesOut) {
        let (sampler, prizes_out) = self.samplers[usize::from(is_flagged)].get_or_insert_with(|| {
            let mut prizes_out = PrizesOut::default();
            let weights = self.prizes.iter().zip(&self.stock.remaining).map(|(prize, &remaining)| {
                let is_out = prize.millionths > 0 && (remaining == 0 || prize.excluded_for.applies_to(is_flagged));
                if is_out {
                    prizes_out.insert(prize.id.index());
                }
                (prize.millionths, is_out)
            });
            (WeightedSampler::new(self.stock.mode, weights), prizes_out)
        });
        (sampler.sample_prize(random).map(|index| PrizeId::from_index(self.stock.id, index)), prizes_out.clone())
    }

    /// Applies `modify` to the award of `draw`, and fails if that leaves a counter of its prize out of range.
    pub fn modify_award<T>(
        &mut self,
        draw: &mut Draw,
        is_winner_flagged: bool,
        modify: impl FnOnce(&mut Award<'_>) -> T,
    ) -> Result<AwardChange<T>> {
        let &Prize { id, kind, quantity, code_count, .. } = &**self.get_prize(draw)?;
        let (remaining, codes_given) = (&mut self.stock.remaining[id.index()], &mut self.stock.codes_given[id.index()]);
        let old_remaining = *remaining;
        let mut award =
            Award { draw, kind, remaining, codes_given, is_winner_flagged, events: Vec::new(), changed: false };
        let result = modify(&mut award);
        let (remaining, codes_given) = (*award.remaining, *award.codes_given);
        if !(0..=quantity).contains(&remaining) || codes_given > code_count {
            return Err(Error::internal(format!(
                "prize {id}: remaining={remaining} of quantity={quantity}, codes_given={codes_given} of {code_count}"
            )));
        }
        if (old_remaining == 0) != (remaining == 0) {
            self.samplers = [None, None];
        }
        Ok(AwardChange { result, changed: award.changed, added_units: remaining - old_remaining, events: award.events })
    }
}
