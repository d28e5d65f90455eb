//! From two random values to a prize, in whole millionths. No I/O.

use async_graphql::Enum;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::platform::database::literal::Literal;
use crate::platform::money::Exact;

pub const MILLION: i32 = 1_000_000;

/// How the probability of a prize that is out of stock or excluded is reassigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum, Serialize, Deserialize, sqlx::Type)]
#[serde(rename_all = "UPPERCASE")]
#[sqlx(type_name = "odds_mode", rename_all = "lowercase")]
pub enum OddsMode {
    /// It is added to "no prize", and the other prizes' odds are unchanged.
    Single,
    /// It is divided proportionally among the remaining prizes, so the overall probability of winning is unchanged.
    Overall,
}

/// `probability` in millionths, or why it is none. Nothing is ever rounded.
pub fn millionths(Exact(probability): Exact) -> Result<i32, String> {
    let mut scaled = probability.normalize();
    if !(Decimal::ZERO..=Decimal::ONE).contains(&scaled) {
        Err(format!("A probability goes from 0 to 1, not {probability}."))
    } else if scaled.scale() > 6 {
        Err(format!("A probability has 6 decimals at most: {probability}."))
    } else {
        scaled.rescale(6);
        Ok(scaled.mantissa() as i32)
    }
}

pub fn probability(millionths: i32) -> Exact {
    Exact(Decimal::new(millionths.into(), 6).normalize())
}

/// A draw's two random values.
#[derive(Clone, Copy, Debug)]
pub struct RandomValues {
    pub win: u128,
    pub which: u128,
}

/// The odds while one set of prizes is out. Prizes are known by their index in the strategy.
pub struct WeightedSampler {
    /// `RandomValues::win` wins below this, out of a million.
    win_threshold: u32,
    /// They cover `RandomValues::which` from 0 up to `total_weight`, in the prizes' order.
    intervals: Vec<Interval>,
    total_weight: u32,
    /// The first interval of each of as many equal buckets of `total_weight` as there are intervals. A search from
    /// there takes two steps on average, however many prizes there are.
    guide_table: Vec<usize>,
}

struct Interval {
    end: u32,
    prize: Option<usize>,
}

impl WeightedSampler {
    /// Takes each prize's millionths, and whether it is out.
    pub fn new(mode: OddsMode, prizes: impl IntoIterator<Item = (i32, bool)>) -> Self {
        let (mut win_threshold, mut total_weight, mut intervals) = (0, 0, Vec::new());
        for (index, (millionths, out)) in prizes.into_iter().enumerate() {
            win_threshold += millionths.unsigned_abs();
            if millionths > 0 && !(out && mode == OddsMode::Overall) {
                total_weight += millionths.unsigned_abs();
                intervals.push(Interval { end: total_weight, prize: (!out).then_some(index) });
            }
        }
        let mut sampler = Self { win_threshold, intervals, total_weight, guide_table: Vec::new() };
        for interval in 0..sampler.intervals.len() {
            let bucket_count = sampler.get_bucket(sampler.intervals[interval].end - 1) + 1;
            sampler.guide_table.resize(bucket_count, interval);
        }
        sampler
    }

    fn get_bucket(&self, value: u32) -> usize {
        (u64::from(value) * self.intervals.len() as u64 / u64::from(self.total_weight)) as usize
    }

    pub fn sample_prize(&self, random: RandomValues) -> Option<usize> {
        if random.win % MILLION as u128 >= self.win_threshold.into() {
            return None;
        }
        let value = random.which.checked_rem(self.total_weight.into())? as u32;
        self.intervals[self.guide_table[self.get_bucket(value)]..].iter().find(|interval| value < interval.end)?.prize
    }
}

/// Which prizes were out for a draw: a bit for each index, and no bytes while all are in.
#[derive(Clone, Debug, Default, sqlx::Type)]
#[sqlx(transparent)]
pub struct PrizesOut(Vec<u8>);

impl PrizesOut {
    pub fn insert(&mut self, index: usize) {
        self.0.resize(self.0.len().max(index / 8 + 1), 0);
        self.0[index / 8] |= 1 << (index % 8);
    }

    pub fn list_indexes(&self) -> impl Iterator<Item = usize> {
        (0..self.0.len() * 8).filter(|index| self.0[index / 8] & (1 << (index % 8)) != 0)
    }
}

impl Literal for PrizesOut {
    const TYPE_NAME: &'static str = "bytea";
    const IS_QUOTED: bool = true;

    fn write_element(&self, sql: &mut String) {
        sql.extend([r"E'\\x", &hex::encode(&self.0), "'"]);
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::OddsMode::{Overall, Single};
    use super::*;

    fn build_sampler(mode: OddsMode, odds: &[i32], out: &[usize]) -> WeightedSampler {
        WeightedSampler::new(mode, odds.iter().enumerate().map(|(index, &odds)| (odds, out.contains(&index))))
    }

    /// Goes through every value of `which` under a `win` that wins, and counts each prize's.
    fn count_shares(sampler: &WeightedSampler, prizes: usize) -> Vec<i32> {
        let mut shares = vec![0; prizes];
        (0..sampler.total_weight.into())
            .filter_map(|which| sampler.sample_prize(RandomValues { win: 0, which }))
            .for_each(|won| shares[won] += 1);
        shares
    }

    /// The chance of a prize is `wins / MILLION * share / total_weight`; both factors are counted, not derived.
    #[track_caller]
    fn assert_exact(mode: OddsMode, odds: &[i32], out: &[usize]) {
        let sampler = build_sampler(mode, odds, out);
        let odds_in: Vec<i32> =
            (0..odds.len()).map(|index| if out.contains(&index) { 0 } else { odds[index] }).collect();
        let (total, total_in) = (odds.iter().sum::<i32>(), odds_in.iter().sum::<i32>());
        assert_eq!(count_shares(&sampler, odds.len()), odds_in, "{mode:?} {odds:?} without {out:?}");
        assert_eq!(sampler.total_weight as i32, if mode == Single { total } else { total_in });

        let which = (0..sampler.total_weight.into())
            .find(|&which| sampler.sample_prize(RandomValues { win: 0, which }).is_some())
            .unwrap_or(0);
        let wins =
            (0..MILLION as u128).filter(|&win| sampler.sample_prize(RandomValues { win, which }).is_some()).count();
        assert_eq!(wins as i32, if total_in == 0 { 0 } else { total });
    }

    #[test]
    fn every_random_value_gives_the_stated_odds_whichever_prizes_are_out() {
        let odds = [50_000, 0, 1, 12_345];
        for mode in [Single, Overall] {
            for set in 0..1 << odds.len() {
                let out: Vec<usize> = (0..odds.len()).filter(|index| set & (1 << index) != 0).collect();
                assert_exact(mode, &odds, &out);
            }
        }
    }

    #[test]
    fn odds_of_nothing_and_of_certainty_are_exact() {
        for mode in [Single, Overall] {
            assert_exact(mode, &[0, 0], &[]);
            assert_exact(mode, &[999_999, 1], &[]);
            assert_exact(mode, &[999_999, 1], &[0]);
        }
    }

    #[test]
    fn a_thousand_uneven_prizes_are_exact() {
        let mut random = StdRng::seed_from_u64(6);
        for (mode, largest) in [(Single, 3), (Overall, 3), (Single, 1_000), (Overall, 1_000)] {
            let odds: Vec<i32> = (0..1_000).map(|_| random.random_range(0..largest)).collect();
            let out: Vec<usize> = (0..1_000).filter(|_| random.random_bool(0.3)).collect();
            assert_exact(mode, &odds, &out);
        }
    }

    #[test]
    fn one_in_a_million_wins_on_one_value_and_zero_on_none() {
        let sampler = build_sampler(Single, &[0, 1, 0], &[]);

        let won: Vec<usize> =
            (0..MILLION as u128).filter_map(|win| sampler.sample_prize(RandomValues { win, which: win })).collect();

        assert_eq!(won, [1]);
    }
}
