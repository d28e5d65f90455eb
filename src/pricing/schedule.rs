//! The host's scheduled prices. Whatever has applied is kept, for the lowest price of 30 days.

use async_graphql::{InputObject, SimpleObject};
use serde::Serialize;
use serde_json::json;
use sqlx::{FromRow, PgConnection, PgExecutor};

use super::{announce, invalidate};
use crate::catalog::{self, Sku, SkuId};
use crate::event::audit;
use crate::platform::caller::Caller;
use crate::platform::clock::Time;
use crate::platform::database::{Lock, column, keyed};
use crate::platform::error::{Code, Problems, Result};
use crate::platform::money::{Exact, Money};
use crate::platform::shop::Shop;
use crate::promotion::lot;

pub const MAX_RULES: usize = 100;

/// A price that the host has scheduled for a SKU.
#[derive(Clone, Debug, FromRow, SimpleObject)]
pub struct PriceRule {
    /// The price.
    price: Money,
    /// Of the valid rules, the one with the highest weight applies; on a tie, the lower price.
    weight: i32,
    /// When it starts to apply, inclusive.
    starts_at: Time,
    /// When it stops applying, exclusive.
    ends_at: Time,
}

/// A price to schedule.
#[derive(Clone, Debug, InputObject, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PriceRuleInput {
    /// With no more decimals than the currency has.
    price: Exact,
    /// 1 to 99. The catalogue price has weight 0, and a promotion good 100.
    weight: i32,
    /// When it starts to apply, inclusive.
    starts_at: Time,
    /// When it stops applying, exclusive.
    ends_at: Time,
}

/// Replaces all of a SKU's scheduled prices.
pub async fn set_rules(
    connection: &mut PgConnection,
    shop: &Shop,
    actor: &Caller,
    sku_id: SkuId,
    input: &[PriceRuleInput],
) -> Result<()> {
    if input.len() > MAX_RULES {
        return Err(Code::Invalid
            .at("input", format!("A SKU has {MAX_RULES} price rules at most, not {}.", input.len()))
            .into());
    }
    let ids = [sku_id];
    let mut problems = Problems::default();
    if catalog::skus(&mut *connection, &ids).await?.is_empty() {
        problems.add(Code::NotFound, "skuId", catalog::no_sku(&ids[0]));
    }
    let mut prices = Vec::new();
    for (index, rule) in input.iter().enumerate() {
        prices.extend(problems.check(format_args!("input.{index}.price"), shop.currency.price(rule.price.0)));
        if !(1..=99).contains(&rule.weight) {
            problems.add(
                Code::Invalid,
                format_args!("input.{index}.weight"),
                format!("A weight goes from 1 to 99, not {}.", rule.weight),
            );
        }
        if rule.ends_at <= rule.starts_at {
            problems.add(Code::Invalid, format_args!("input.{index}.endsAt"), "A rule must end after it starts.");
        }
    }
    problems.finish()?;

    Lock::Catalog.take(connection).await?;
    lot::lock_for_skus(connection, &ids).await?;
    let now = shop.now();
    sqlx::query(
        "WITH never_applied AS (
             DELETE FROM price_rules
             WHERE sku_id = $1 AND NOT retired AND greatest(starts_at, set_at) >= least(ends_at, $2)
         ), applied AS (
             UPDATE price_rules SET retired = true, ends_at = least(ends_at, $2)
             WHERE sku_id = $1 AND NOT retired AND greatest(starts_at, set_at) < least(ends_at, $2)
         )
         INSERT INTO price_rules (sku_id, set_at, retired, price, weight, starts_at, ends_at)
         SELECT $1, $2, false, * FROM unnest($3::numeric[], $4::integer[], $5::timestamptz[], $6::timestamptz[])",
    )
    .bind(&ids[0])
    .bind(now)
    .bind(prices)
    .bind(column(input, |rule| rule.weight))
    .bind(column(input, |rule| rule.starts_at))
    .bind(column(input, |rule| rule.ends_at))
    .execute(&mut *connection)
    .await?;
    audit::record(connection, actor, now, "sku.price_rules_set", &ids, json!(input)).await?;
    invalidate(connection, &ids).await?;
    announce(connection, &ids, now).await
}

/// Stores the price and flags that these SKUs had until `now`, each from the end of the state before.
pub async fn record_former_states(connection: &mut PgConnection, former: &[&Sku], now: Time) -> Result<()> {
    sqlx::query(
        "INSERT INTO price_rules (sku_id, price, listed, discontinued, weight, starts_at, ends_at, set_at, retired)
         SELECT former.*, 0, since, greatest(since, $5), since, true
         FROM unnest($1::text[], $2::numeric[], $3::boolean[], $4::boolean[]) former (sku_id, price, listed, discontinued)
         CROSS JOIN LATERAL (
             SELECT coalesce(max(ends_at), 'epoch') AS since FROM price_rules WHERE sku_id = former.sku_id AND weight = 0
         ) earlier",
    )
    .bind(former.iter().map(|sku| &sku.id).collect::<Vec<_>>())
    .bind(column(former, |sku| sku.price))
    .bind(column(former, |sku| sku.listed))
    .bind(column(former, |sku| sku.discontinued))
    .bind(now)
    .execute(connection)
    .await?;
    Ok(())
}

pub async fn scheduled(executor: impl PgExecutor<'_>, ids: &[SkuId]) -> Result<Vec<(SkuId, PriceRule)>> {
    let rules = sqlx::query(
        "SELECT sku_id AS key, * FROM price_rules WHERE sku_id = ANY($1) AND NOT retired ORDER BY starts_at, weight",
    );
    keyed(rules.bind(ids).fetch_all(executor).await?)
}
