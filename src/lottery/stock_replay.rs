//! Recomputes, from a finished lottery's prize changes and wins, which prizes were out for each draw. No I/O.

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;

use super::LotteryId;
use super::proof::DrawRecord;
use super::strategy::{PrizeChange, PrizeChangeKind, PrizeExclusion, PrizeId};

pub struct StockReplay {
    lottery_id: LotteryId,
    pending_changes: VecDeque<PrizeChange>,
    /// The prizes with a probability above 0. The value is `None` until the prize's `OPENING`.
    prizes: BTreeMap<PrizeId, Option<PrizeState>>,
    /// The prize of each winning draw whose unit has not been returned.
    wins: HashMap<i32, PrizeId>,
    /// The draws whose prizes were out only for flagged shoppers.
    pub flagged_draw_count: i32,
}

#[derive(Clone, Copy)]
struct PrizeState {
    remaining: i64,
    excluded_for: PrizeExclusion,
}

impl StockReplay {
    pub fn new(lottery_id: LotteryId, prize_ids: impl Iterator<Item = PrizeId>, changes: Vec<PrizeChange>) -> Self {
        Self {
            lottery_id,
            pending_changes: changes.into(),
            prizes: prize_ids.map(|id| (id, None)).collect(),
            wins: HashMap::default(),
            flagged_draw_count: 0,
        }
    }

    /// Checks the next record, whose `prizes_out` is sorted.
    pub fn check_record(&mut self, DrawRecord { number, prize_id, prizes_out }: &DrawRecord) -> Result<(), String> {
        while let Some(change) = self.pending_changes.pop_front_if(|change| change.after_draw < *number) {
            self.apply_change(&change)?;
        }
        let list_prizes_out = |is_flagged: bool| {
            let is_out = move |state: &PrizeState| state.remaining == 0 || state.excluded_for.applies_to(is_flagged);
            self.prizes.iter().filter(move |(_, state)| state.as_ref().is_some_and(is_out)).map(|(id, _)| id)
        };
        if !list_prizes_out(false).eq(prizes_out) {
            if !list_prizes_out(true).eq(prizes_out) {
                let format_ids = |ids: Vec<&PrizeId>| Vec::from_iter(ids.iter().map(ToString::to_string)).join(", ");
                return Err(format!(
                    "draw {number} records the prizes [{}] as out, but the published stock changes and exclusions give [{}]",
                    format_ids(prizes_out.iter().collect()),
                    format_ids(list_prizes_out(false).collect()),
                ));
            }
            self.flagged_draw_count += 1;
        }
        if let Some(prize_id) = *prize_id {
            self.wins.insert(*number, prize_id);
            if let Some(Some(state)) = self.prizes.get_mut(&prize_id) {
                state.remaining -= 1;
            }
        }
        Ok(())
    }

    fn apply_change(&mut self, change: &PrizeChange) -> Result<(), String> {
        use PrizeChangeKind::{Adjusted, Excluded, Opening, Returned, WonElsewhere};
        let PrizeChange { after_draw, prize_id, kind, units, excluded_for, .. } = *change;
        let Some(state) = self.prizes.get_mut(&prize_id) else { return Ok(()) };
        let is_own_draw = change.draw_lottery_id == Some(self.lottery_id);
        let is_valid = match kind {
            Opening => state.is_none(),
            Adjusted => excluded_for.is_none(),
            Excluded => units == 0,
            WonElsewhere => units == -1 && excluded_for.is_none() && !is_own_draw,
            Returned => {
                let won_prize_id = change.draw_number.filter(|_| is_own_draw).and_then(|draw| self.wins.remove(&draw));
                units == 1 && excluded_for.is_none() && (!is_own_draw || won_prize_id == Some(prize_id))
            }
        };
        if kind == Opening {
            *state = Some(PrizeState { remaining: 0, excluded_for: PrizeExclusion::Nobody });
        }
        match state {
            Some(state) if is_valid && state.remaining + i64::from(units) >= 0 => {
                state.remaining += i64::from(units);
                state.excluded_for = excluded_for.unwrap_or(state.excluded_for);
                Ok(())
            }
            _ => Err(format!(
                "the change to prize {prize_id} after draw {after_draw} (kind={kind:?}, units={units}) contradicts \
                 the earlier changes and draws"
            )),
        }
    }
}
