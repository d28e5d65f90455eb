//! Each seller's own stock of a SKU, as the host counts it.

use std::collections::HashSet;

use async_graphql::{InputObject, SimpleObject};
use sqlx::{FromRow, PgConnection, PgExecutor};

use super::known::Known;
use crate::catalog::{SellerId, SkuId};
use crate::platform::clock::Time;
use crate::platform::database::column;
use crate::platform::error::{Code, Problems, Result};
use crate::platform::page::Page;

/// A count of one SKU at one seller. A count older than the stored one, by `asOf`, is ignored.
#[derive(Clone, Debug, InputObject)]
pub struct SellerStockInput {
    /// A stored seller.
    pub seller_id: SellerId,
    /// A stored SKU; once for each seller in a call.
    pub sku_id: SkuId,
    /// The units on hand; not negative.
    pub stock: i32,
    /// When they were counted; now by default.
    pub as_of: Option<Time>,
}

/// The latest count of one SKU at one seller. For operators and the service.
#[derive(Clone, Debug, FromRow, SimpleObject)]
pub struct SellerStock {
    /// The seller.
    pub seller_id: SellerId,
    /// The SKU.
    pub sku_id: SkuId,
    /// The units on hand.
    pub stock: i32,
    /// When they were counted.
    pub as_of: Time,
}

pub async fn set(connection: &mut PgConnection, input: &[SellerStockInput], now: Time) -> Result<()> {
    check(connection, input, now).await?;
    // In key order, so that two calls cannot deadlock.
    sqlx::query(
        "WITH taken AS (
             INSERT INTO seller_stocks (sku_id, seller_id, stock, as_of)
             SELECT * FROM unnest($1::text[], $2::text[], $3::integer[], $4::timestamptz[]) ORDER BY 1, 2
             ON CONFLICT (sku_id, seller_id) DO UPDATE SET stock = excluded.stock, as_of = excluded.as_of
             WHERE excluded.as_of >= seller_stocks.as_of
             RETURNING seller_id, sku_id
         )
         INSERT INTO stale_stocks (seller_id, sku_id) SELECT * FROM taken",
    )
    .bind(column(input, |count| &count.sku_id))
    .bind(column(input, |count| &count.seller_id))
    .bind(column(input, |count| count.stock))
    .bind(column(input, |count| count.as_of.unwrap_or(now)))
    .execute(connection)
    .await?;
    Ok(())
}

/// A count dated further ahead would have every true one ignored until then.
const MAX_CLOCK_SKEW: chrono::TimeDelta = chrono::TimeDelta::minutes(5);

async fn check(connection: &mut PgConnection, input: &[SellerStockInput], now: Time) -> Result<()> {
    let (seller_ids, sku_ids) = input.iter().map(|count| (&count.seller_id, &count.sku_id)).unzip();
    let known = Known::load(connection, seller_ids, sku_ids).await?;
    let (mut problems, mut seen) = (Problems::default(), HashSet::new());
    for (index, SellerStockInput { seller_id, sku_id, stock, as_of }) in input.iter().enumerate() {
        known.check_seller(seller_id, format_args!("input.{index}.sellerId"), &mut problems);
        known.check_sku(sku_id, format_args!("input.{index}.skuId"), &mut problems);
        if !seen.insert((seller_id, sku_id)) {
            let message = format!("SKU {sku_id} is listed twice for seller {seller_id}.");
            problems.add(Code::Invalid, format_args!("input.{index}.skuId"), message);
        }
        if let Some(as_of) = as_of.filter(|as_of| *as_of > now + MAX_CLOCK_SKEW) {
            problems.add(
                Code::Invalid,
                format_args!("input.{index}.asOf"),
                format!("{as_of} lies in the future. Check its time zone."),
            );
        }
        if *stock < 0 {
            problems.add(
                Code::Invalid,
                format_args!("input.{index}.stock"),
                format!("Stock cannot be negative: {stock}."),
            );
        }
    }
    problems.finish()
}

/// By seller, then by SKU.
pub async fn list(
    executor: impl PgExecutor<'_>,
    seller_id: Option<&SellerId>,
    sku_id: Option<&SkuId>,
    page: &Page<(SellerId, SkuId)>,
) -> Result<Vec<SellerStock>> {
    let (after_seller, after_sku) = page.after.clone().unzip();
    Ok(sqlx::query_as(
        "SELECT * FROM seller_stocks
         WHERE ($1::text IS NULL OR seller_id = $1) AND ($2::text IS NULL OR sku_id = $2)
           AND ($3::text IS NULL OR CASE WHEN $1 IS NULL THEN (seller_id, sku_id) > ($3, $4) ELSE sku_id > $4 END)
         ORDER BY seller_id, sku_id LIMIT $5",
    )
    .bind(seller_id)
    .bind(sku_id)
    .bind(after_seller)
    .bind(after_sku)
    .bind(page.limit())
    .fetch_all(executor)
    .await?)
}
