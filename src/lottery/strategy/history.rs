//! Records, for each approved and unfinished lottery, the changes to its prizes' stock and exclusions. Callers hold the
//! strategy's lock, so no draw runs meanwhile. Draw batches record their own changes in `draw/write.rs`.

use async_graphql::{Enum, SimpleObject};
use serde::Deserialize;
use sqlx::{FromRow, PgConnection, PgPool};

use super::{PrizeExclusion, PrizeId, StrategyId};
use crate::lottery::LotteryId;
use crate::platform::database::keyed;
use crate::platform::error::Result;
use crate::platform::page::Page;

/// Why a prize's stock or exclusion changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum, Deserialize, sqlx::Type)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[sqlx(type_name = "prize_change_kind", rename_all = "snake_case")]
pub enum PrizeChangeKind {
    /// The stock and the exclusion at the lottery's approval.
    Opening,
    /// An operator changed the prize's quantity.
    Adjusted,
    /// An operator changed the prize's exclusion.
    Excluded,
    /// A refund revoked an award, and its unit returned to stock.
    Returned,
    /// Another lottery of the strategy, or `strategyDraw`, awarded a unit.
    WonElsewhere,
}

/// A change to a prize's stock or exclusion, other than a win in this lottery. Public once the lottery has finished.
#[derive(Clone, FromRow, Deserialize, SimpleObject)]
#[serde(rename_all = "camelCase")]
pub struct PrizeChange {
    #[graphql(skip)]
    #[serde(skip)]
    pub id: i64,
    /// The number of draws that the lottery had made before the change.
    pub after_draw: i32,
    /// The prize that changed.
    #[sqlx(flatten)]
    pub prize_id: PrizeId,
    /// The cause.
    pub kind: PrizeChangeKind,
    /// The units added to the prize's stock; negative for units removed.
    pub units: i32,
    /// For `OPENING` and `EXCLUDED`, who cannot win the prize from now on.
    pub excluded_for: Option<PrizeExclusion>,
    /// For `RETURNED` and `WON_ELSEWHERE`, the lottery of the draw. Null for `strategyDraw`.
    pub draw_lottery_id: Option<LotteryId>,
    /// For `RETURNED` and `WON_ELSEWHERE`, the number of the draw.
    pub draw_number: Option<i32>,
}

pub async fn record_opening(connection: &mut PgConnection, lottery_id: LotteryId, id: StrategyId) -> Result<()> {
    sqlx::query(
        "INSERT INTO prize_changes (lottery_id, after_draw, prize_number, kind, units, excluded_for)
         SELECT $1, 0, p.number, 'opening', s.remaining[p.number], p.excluded_for
         FROM strategies s JOIN prizes p ON p.strategy_id = s.id
         WHERE s.id = $2 AND NOT p.retired ORDER BY p.number",
    )
    .bind(lottery_id)
    .bind(id)
    .execute(connection)
    .await?;
    Ok(())
}

/// Records the differences between two values of `Stock::remaining`.
pub(super) async fn record_adjustments(
    connection: &mut PgConnection,
    id: StrategyId,
    old_remaining: &[i32],
    new_remaining: &[i32],
) -> Result<()> {
    sqlx::query(
        "INSERT INTO prize_changes (lottery_id, after_draw, prize_number, kind, units)
         SELECT l.id, l.draw_count, stock.number, 'adjusted', stock.new_units - stock.old_units
         FROM lotteries l, unnest($2::integer[], $3::integer[]) WITH ORDINALITY stock (old_units, new_units, number)
         WHERE l.strategy_id = $1 AND l.seed IS NOT NULL AND NOT l.finished AND stock.new_units <> stock.old_units",
    )
    .bind(id)
    .bind(old_remaining)
    .bind(new_remaining)
    .execute(connection)
    .await?;
    Ok(())
}

pub(super) async fn record_exclusion(
    connection: &mut PgConnection,
    id: PrizeId,
    excluded_for: PrizeExclusion,
) -> Result<()> {
    sqlx::query(
        "INSERT INTO prize_changes (lottery_id, after_draw, prize_number, kind, excluded_for)
         SELECT id, draw_count, $2, 'excluded', $3 FROM lotteries
         WHERE strategy_id = $1 AND seed IS NOT NULL AND NOT finished",
    )
    .bind(id.strategy_id)
    .bind(id.number)
    .bind(excluded_for)
    .execute(connection)
    .await?;
    Ok(())
}

/// Oldest first, each with its lottery. An unfinished lottery has none, since they would reveal its stock.
pub async fn list_changes(
    pool: &PgPool,
    ids: Vec<LotteryId>,
    page: Page<i64>,
) -> Result<Vec<(LotteryId, PrizeChange)>> {
    let changes = sqlx::query(
        "SELECT l.id AS key, l.strategy_id, c.* FROM lotteries l
         CROSS JOIN LATERAL (
             SELECT id, after_draw, prize_number AS number, kind, units, excluded_for,
                    nullif(draw_lottery_id, 0) AS draw_lottery_id, draw_number
             FROM prize_changes WHERE lottery_id = l.id AND id > $2 ORDER BY id LIMIT $3
         ) c
         WHERE l.id = ANY($1) AND l.finished
         ORDER BY c.id",
    );
    keyed(changes.bind(ids).bind(page.after.unwrap_or(0)).bind(page.limit()).fetch_all(pool).await?)
}
