//! Reads draws and awards for the API.

use sqlx::{PgExecutor, PgPool};

use super::types::{AwardStatus, Draw, DrawId};
use crate::lottery::odds::PrizesOut;
use crate::lottery::proof::DrawRecord;
use crate::lottery::strategy::{PrizeId, StrategyId};
use crate::lottery::{Lottery, LotteryId};
use crate::platform::caller::ShopperId;
use crate::platform::clock::Time;
use crate::platform::error::Result;
use crate::platform::page::Page;

pub async fn get_draw(executor: impl PgExecutor<'_>, id: DrawId) -> Result<Option<Draw>> {
    Ok(sqlx::query_as("SELECT * FROM draws WHERE strategy_id = $1 AND lottery_id = $2 AND number = $3")
        .bind(id.strategy_id)
        .bind(id.lottery_id)
        .bind(id.number)
        .fetch_optional(executor)
        .await?)
}

/// Newest first.
pub async fn list_draws(
    executor: impl PgExecutor<'_>,
    lottery: &Lottery,
    shopper_id: Option<&ShopperId>,
    page: &Page<i32>,
) -> Result<Vec<Draw>> {
    Ok(sqlx::query_as(
        "SELECT * FROM draws
         WHERE strategy_id = $1 AND lottery_id = $2
           AND ($3::text IS NULL OR shopper_id = $3) AND ($4::integer IS NULL OR number < $4)
         ORDER BY number DESC LIMIT $5",
    )
    .bind(lottery.strategy_id)
    .bind(lottery.id)
    .bind(shopper_id)
    .bind(page.after)
    .bind(page.limit())
    .fetch_all(executor)
    .await?)
}

/// Oldest first, each with its lottery. An unfinished lottery has none, since they would reveal its stock.
pub async fn list_records(pool: &PgPool, ids: Vec<LotteryId>, page: Page<i32>) -> Result<Vec<(LotteryId, DrawRecord)>> {
    let rows: Vec<(LotteryId, StrategyId, i32, Option<i32>, PrizesOut)> = sqlx::query_as(
        "SELECT l.id, l.strategy_id, d.* FROM lotteries l
         CROSS JOIN LATERAL (
             SELECT number, prize_number, prizes_out FROM draws
             WHERE strategy_id = l.strategy_id AND lottery_id = l.id AND number > $2
             ORDER BY number LIMIT $3
         ) d
         WHERE l.id = ANY($1) AND l.finished
         ORDER BY d.number",
    )
    .bind(ids)
    .bind(page.after.unwrap_or(0))
    .bind(page.limit())
    .fetch_all(pool)
    .await?;
    let records = rows.into_iter().map(|(lottery_id, strategy_id, number, prize_number, out)| {
        let prize_id = prize_number.map(|number| PrizeId { strategy_id, number });
        let prizes_out = out.list_indexes().map(|index| PrizeId::from_index(strategy_id, index)).collect();
        (lottery_id, DrawRecord { number, prize_id, prizes_out })
    });
    Ok(records.collect())
}

pub struct AwardFilter {
    pub lottery_id: Option<LotteryId>,
    pub shopper_id: Option<ShopperId>,
    pub status: Option<AwardStatus>,
    pub won_before: Option<Time>,
}

/// The draws that won: lottery by lottery, and newest first within each.
pub async fn list_awards(
    executor: impl PgExecutor<'_>,
    filter: &AwardFilter,
    page: &Page<DrawId>,
) -> Result<Vec<Draw>> {
    // Beside `lottery_id =`, Postgres does not start an index scan at a comparison of rows.
    Ok(sqlx::query_as(
        "SELECT * FROM draws
         WHERE award_status IS NOT NULL
           AND ($1::bigint IS NULL OR lottery_id = $1 AND strategy_id = (SELECT strategy_id FROM lotteries WHERE id = $1))
           AND ($2::text IS NULL OR shopper_id = $2)
           AND ($3::award_status IS NULL OR award_status = $3)
           AND ($4::timestamptz IS NULL OR created_at < $4)
           AND ($5::bigint IS NULL OR (strategy_id, lottery_id, number) < ($5, $6, $7) AND ($1 IS NULL OR number < $7))
         ORDER BY strategy_id DESC, lottery_id DESC, number DESC LIMIT $8",
    )
    .bind(filter.lottery_id)
    .bind(&filter.shopper_id)
    .bind(filter.status)
    .bind(filter.won_before)
    .bind(page.after.map(|id| id.strategy_id))
    .bind(page.after.map(|id| id.lottery_id))
    .bind(page.after.map(|id| id.number))
    .bind(page.limit())
    .fetch_all(executor)
    .await?)
}

/// Returns up to 1,000 awards whose `due_at` has passed, except the held awards of flagged shoppers.
pub(super) async fn list_due_awards(
    executor: impl PgExecutor<'_>,
    now: Time,
    excluded_strategy_ids: &[StrategyId],
) -> Result<Vec<DrawId>> {
    Ok(sqlx::query_as(
        "SELECT strategy_id, lottery_id, number FROM draws d
         WHERE award_status IN ('held', 'pending') AND due_at <= $1 AND strategy_id <> ALL($2)
           AND NOT EXISTS (SELECT FROM flagged_shoppers f WHERE f.shopper_id = d.shopper_id AND d.award_status = 'held')
         ORDER BY due_at LIMIT 1000",
    )
    .bind(now)
    .bind(excluded_strategy_ids)
    .fetch_all(executor)
    .await?)
}
