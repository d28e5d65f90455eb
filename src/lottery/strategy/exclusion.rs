//! Takes prizes out, for everybody or for the shoppers whom risk control flags.

use serde_json::json;
use sqlx::{PgConnection, PgExecutor};

use super::{Prize, PrizeExclusion, PrizeId};
use crate::event::audit;
use crate::platform::caller::{Caller, ShopperId};
use crate::platform::error::{Problems, Result, not_found};
use crate::platform::page::Page;
use crate::platform::shop::Shop;
use crate::platform::text;

pub async fn exclude(
    connection: &mut PgConnection,
    shop: &Shop,
    actor: &Caller,
    id: PrizeId,
    whom: PrizeExclusion,
) -> Result<Prize> {
    // Also takes the strategy's lock, so that no later draw goes by the old prizes.
    sqlx::query("UPDATE strategies SET version = version + 1 WHERE id = $1")
        .bind(id.strategy_id)
        .execute(&mut *connection)
        .await?;
    let prize = sqlx::query_as(
        "UPDATE prizes SET excluded_for = $3 WHERE strategy_id = $1 AND number = $2 AND NOT retired RETURNING *",
    )
    .bind(id.strategy_id)
    .bind(id.number)
    .bind(whom)
    .fetch_optional(&mut *connection)
    .await?
    .ok_or_else(|| not_found("id", "prize"))?;
    super::history::record_exclusion(connection, id, whom).await?;
    audit::record(connection, actor, shop.now(), "prize.excluded", &[id], json!({ "for": whom })).await?;
    Ok(prize)
}

pub async fn flag(
    connection: &mut PgConnection,
    shop: &Shop,
    actor: &Caller,
    ids: &[ShopperId],
    flagged: bool,
) -> Result<()> {
    let mut problems = Problems::default();
    for (index, id) in ids.iter().enumerate() {
        problems.check(format!("shopperIds.{index}"), text::check_id(&id.0));
    }
    problems.finish()?;
    let (action, sql) = if flagged {
        ("shopper.flagged", "INSERT INTO flagged_shoppers SELECT unnest($1::text[]) ORDER BY 1 ON CONFLICT DO NOTHING")
    } else {
        ("shopper.unflagged", "DELETE FROM flagged_shoppers WHERE shopper_id = ANY($1)")
    };
    sqlx::query(sql).bind(ids).execute(&mut *connection).await?;
    audit::record(connection, actor, shop.now(), action, ids, json!(null)).await
}

pub async fn list_flagged(executor: impl PgExecutor<'_>, page: &Page<ShopperId>) -> Result<Vec<ShopperId>> {
    Ok(sqlx::query_scalar(
        "SELECT shopper_id FROM flagged_shoppers WHERE shopper_id > coalesce($1, '') ORDER BY 1 LIMIT $2",
    )
    .bind(&page.after)
    .bind(page.limit())
    .fetch_all(executor)
    .await?)
}
