//! What makes draws verifiable: the seed, the hash that commits to it, and the replay.

use std::fmt::Write;

use async_graphql::{InputType, SimpleObject};
use aws_lc_rs::hmac;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sqlx::types::Json;
use sqlx::{FromRow, PgConnection, PgExecutor};

use super::LotteryId;
use super::odds::{self, MILLION, OddsMode, RandomValues, WeightedSampler};
use super::strategy::{Prize, PrizeId};
use crate::platform::database::keyed;
use crate::platform::error::Result;
use crate::platform::money::Exact;

/// Has no `Debug`, so that it cannot slip into a log.
#[derive(Clone, Copy, sqlx::Type)]
#[sqlx(transparent)]
pub struct Seed([u8; 32]);

impl Seed {
    pub fn random() -> Self {
        Self(rand::random())
    }

    pub fn from_hex(text: &str) -> Option<Self> {
        hex::FromHex::from_hex(text).ok().map(Self)
    }

    pub fn to_hex(self) -> String {
        hex::encode(self.0)
    }

    /// Over lines of text, so that `sha256sum` can check it.
    pub fn hash(self, lottery_id: LotteryId, odds: &Odds) -> String {
        let mut text = format!("{lottery_id}\n{}\n{}\n", self.to_hex(), odds.mode.to_value());
        for prize in &odds.prizes {
            let _ = writeln!(text, "{} {}", prize.prize_id, prize.probability.0);
        }
        hex::encode(Sha256::digest(text))
    }

    /// The two halves of HMAC-SHA-256 over the draw's number in decimal digits.
    pub fn derive_random_values(self, number: i32) -> RandomValues {
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &self.0), number.to_string().as_bytes());
        let (halves, _) = tag.as_ref().as_chunks();
        RandomValues { win: u128::from_be_bytes(halves[0]), which: u128::from_be_bytes(halves[1]) }
    }
}

/// The odds that a lottery was approved with, which its `seedHash` commits to. Public.
#[derive(Clone, FromRow, Deserialize, SimpleObject)]
pub struct Odds {
    /// How the probability of a prize that is out is reassigned.
    mode: OddsMode,
    /// In the order in which a draw assigns intervals to them.
    #[sqlx(json)]
    prizes: Vec<PrizeOdds>,
}

/// One prize's probability.
#[derive(Clone, Serialize, Deserialize, SimpleObject)]
#[serde(rename_all = "camelCase")]
struct PrizeOdds {
    /// The prize's id.
    prize_id: PrizeId,
    /// From 0 to 1.
    probability: Exact,
}

impl Odds {
    pub(super) fn of(mode: OddsMode, prizes: &[Prize]) -> Self {
        let prizes = (prizes.iter().filter(|prize| !prize.retired))
            .map(|prize| PrizeOdds { prize_id: prize.id, probability: odds::probability(prize.millionths) });
        Self { mode, prizes: prizes.collect() }
    }

    pub(super) async fn store(&self, connection: &mut PgConnection, lottery_id: LotteryId) -> Result<()> {
        sqlx::query("INSERT INTO lottery_odds (lottery_id, mode, prizes) VALUES ($1, $2, $3)")
            .bind(lottery_id)
            .bind(self.mode)
            .bind(Json(&self.prizes))
            .execute(connection)
            .await?;
        Ok(())
    }
}

pub async fn odds_of(executor: impl PgExecutor<'_>, ids: &[LotteryId]) -> Result<Vec<(LotteryId, Odds)>> {
    let read = sqlx::query("SELECT lottery_id AS key, mode, prizes FROM lottery_odds WHERE lottery_id = ANY($1)");
    keyed(read.bind(ids).fetch_all(executor).await?)
}

/// The data needed to verify a draw, without its shopper. Public once the lottery has finished.
#[derive(Clone, Deserialize, SimpleObject)]
#[serde(rename_all = "camelCase")]
pub struct DrawRecord {
    /// From 1, without gaps.
    pub number: i32,
    /// What it won; null for no prize.
    pub prize_id: Option<PrizeId>,
    /// The prizes that were out of stock, or excluded for its shopper.
    pub prizes_out: Vec<PrizeId>,
}

/// Checks a finished lottery's records, one after another.
pub struct Replay {
    seed: Seed,
    mode: OddsMode,
    prizes: Vec<(PrizeId, i32)>,
    /// For the prizes that were out for the last record.
    sampler: Option<(Vec<PrizeId>, WeightedSampler)>,
    pub counts: ReplayCounts,
}

#[derive(Default)]
pub struct ReplayCounts {
    pub draws: i32,
    pub wins: i32,
    pub with_prizes_out: i32,
}

impl Replay {
    pub fn start(lottery_id: LotteryId, seed: Seed, odds: &Odds, seed_hash: &str) -> Result<Self, String> {
        let hash = seed.hash(lottery_id, odds);
        if !hash.eq_ignore_ascii_case(seed_hash) {
            return Err(format!("the seed and the odds hash to {hash}, not to {seed_hash}"));
        }
        let prizes = odds.prizes.iter().map(|prize| Ok((prize.prize_id, odds::millionths(prize.probability)?)));
        let prizes: Vec<_> = prizes.collect::<Result<_, String>>()?;
        if prizes.iter().map(|&(_, millionths)| i64::from(millionths)).sum::<i64>() > MILLION.into() {
            return Err("the odds add up to more than 1".into());
        }
        Ok(Self { seed, mode: odds.mode, prizes, sampler: None, counts: ReplayCounts::default() })
    }

    pub fn list_winnable_prizes(&self) -> impl Iterator<Item = PrizeId> {
        self.prizes.iter().filter(|(_, millionths)| *millionths > 0).map(|(id, _)| *id)
    }

    /// Checks the next record, whose `prizes_out` is sorted.
    pub fn check_record(&mut self, record: &DrawRecord) -> Result<(), String> {
        let DrawRecord { number, prize_id, ref prizes_out } = *record;
        if number != self.counts.draws + 1 {
            return Err(format!("draw {} is missing: the next record is draw {number}", self.counts.draws + 1));
        }
        self.counts.draws = number;
        self.counts.wins += i32::from(prize_id.is_some());
        self.counts.with_prizes_out += i32::from(!prizes_out.is_empty());
        self.sampler.take_if(|(out, _)| out != prizes_out);
        let (_, sampler) = self.sampler.get_or_insert_with(|| {
            let prizes = self.prizes.iter().map(|(id, millionths)| (*millionths, prizes_out.binary_search(id).is_ok()));
            let sampler = WeightedSampler::new(self.mode, prizes);
            (prizes_out.clone(), sampler)
        });
        let expected = sampler.sample_prize(self.seed.derive_random_values(number)).map(|index| self.prizes[index].0);
        if expected != prize_id {
            let [recorded, expected] =
                [prize_id, expected].map(|id| id.map_or("no prize".into(), |id| format!("prize {id}")));
            return Err(format!("draw {number} records {recorded}, but the seed gives {expected}"));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected values come from Python's `hashlib` and `hmac`, by the recipe in docs/lotteries.md.
    #[test]
    fn the_hash_and_the_random_values_are_the_documented_ones() {
        let seed = Seed([1; 32]);
        let odds = r#"{"mode": "SINGLE", "prizes": [{"prizeId": "1-1", "probability": "0.25"}]}"#;

        assert_eq!(
            seed.hash(LotteryId(7), &serde_json::from_str(odds).unwrap()),
            "e08493a3529b1416ce942cad3faf8c0dd6667172b2f2d8b4c892ff44dfcec497"
        );
        let RandomValues { win, which } = seed.derive_random_values(12);
        assert_eq!(
            format!("{win:032x}{which:032x}"),
            "5b7887d57d256424a1d2a329d99bbf89b3e3b715f820c887564047a920e7052b"
        );
    }
}
