//! Queries for applications, their counts and their sellers.

use sqlx::PgExecutor;

use super::model::{Application, ApplicationCounts, ApplicationId, ApplicationStatus};
use crate::activity::{ActivityId, RangeId};
use crate::catalog::{Seller, SellerId, SkuId};
use crate::platform::database::keyed;
use crate::platform::error::Result;
use crate::platform::page::Page;

pub async fn by_ids(executor: impl PgExecutor<'_>, ids: &[ApplicationId]) -> Result<Vec<Application>> {
    Ok(sqlx::query_as("SELECT * FROM applications WHERE id = ANY($1)").bind(ids).fetch_all(executor).await?)
}

pub struct Filter {
    pub activity_id: ActivityId,
    pub status: Option<ApplicationStatus>,
    pub seller_id: Option<SellerId>,
    pub range_id: Option<RangeId>,
    pub sku_id: Option<SkuId>,
    /// A case-insensitive substring of the name.
    pub search: Option<String>,
    pub min_discount_percent: Option<i32>,
}

/// The oldest first.
pub async fn list(
    executor: impl PgExecutor<'_>,
    filter: &Filter,
    page: &Page<ApplicationId>,
) -> Result<Vec<Application>> {
    macro_rules! matching {
        () => {
            "SELECT * FROM applications a
             WHERE activity_id = $1 AND id > coalesce($6, 0)
               AND ($2::application_status IS NULL OR status = $2)
               AND ($3::text IS NULL OR seller_id = $3)
               AND ($4::bigint IS NULL OR range_id = $4)
               AND ($5::text IS NULL OR sku_id = $5)
               AND ($8::text IS NULL OR strpos(lower(name), lower($8)) > 0)
               AND ($9::integer IS NULL OR (original_price - price) * 100 >= original_price * $9) "
        };
    }
    // A SKU's application is found through its product, unless it was withdrawn.
    let of_sku = concat!(
        matching!(),
        "AND (status = 'withdrawn'
              OR status <> 'withdrawn' AND product_id = (SELECT product_id FROM skus WHERE id = $5))
         ORDER BY id LIMIT $7"
    );
    // Each status is read apart and merged. With `=`, the planner could walk all applications by id.
    // A range's approved applications lie between its first and its last good.
    let by_status = concat!(
        "SELECT page.* FROM unnest(enum_range(NULL::application_status)) listed_status CROSS JOIN LATERAL (",
        matching!(),
        "AND status BETWEEN listed_status AND listed_status
             AND id >= CASE WHEN $4 IS NULL OR listed_status <> 'approved' THEN 0 ELSE
                 (SELECT id FROM goods WHERE range_id BETWEEN $4 AND $4 ORDER BY range_id, id LIMIT 1) END
             AND id <= CASE WHEN $4 IS NULL OR listed_status <> 'approved' THEN 9223372036854775807 ELSE
                 (SELECT id FROM goods WHERE range_id BETWEEN $4 AND $4 ORDER BY range_id DESC, id DESC LIMIT 1) END
             ORDER BY status, id LIMIT $7
         ) page
         WHERE listed_status = coalesce($2, listed_status)
         ORDER BY page.id LIMIT $7"
    );
    Ok(sqlx::query_as(if filter.sku_id.is_some() { of_sku } else { by_status })
        .bind(filter.activity_id)
        .bind(filter.status)
        .bind(&filter.seller_id)
        .bind(filter.range_id)
        .bind(&filter.sku_id)
        .bind(page.after)
        .bind(page.limit())
        .bind(&filter.search)
        .bind(filter.min_discount_percent)
        .fetch_all(executor)
        .await?)
}

pub async fn counts(executor: impl PgExecutor<'_>, ids: &[ActivityId]) -> Result<Vec<(ActivityId, ApplicationCounts)>> {
    keyed(
        sqlx::query(
            "SELECT activity_id AS key,
                count(*) FILTER (WHERE status = 'pending')::integer AS pending,
                count(*) FILTER (WHERE status = 'approved')::integer AS approved,
                count(*) FILTER (WHERE status = 'rejected')::integer AS rejected,
                count(*) FILTER (WHERE status = 'withdrawn')::integer AS withdrawn
         FROM applications WHERE activity_id = ANY($1) GROUP BY activity_id",
        )
        .bind(ids)
        .fetch_all(executor)
        .await?,
    )
}

/// A page of each activity's sellers with an approved application.
pub async fn approved_sellers(
    executor: impl PgExecutor<'_>,
    ids: &[ActivityId],
    page: &Page<SellerId>,
) -> Result<Vec<(ActivityId, Seller)>> {
    // Hops from one seller to the next in the index, however many applications each has.
    keyed(
        sqlx::query(
            "WITH RECURSIVE hop (key, seller_id, position) AS (
             SELECT key, coalesce($2, '') COLLATE \"C\", 0 FROM unnest($1::bigint[]) key
             UNION ALL
             SELECT key, next.seller_id, position + 1
             FROM hop
             CROSS JOIN LATERAL (
                 SELECT seller_id FROM applications
                 WHERE activity_id = key AND seller_id > hop.seller_id AND status = 'approved'
                 ORDER BY seller_id LIMIT 1
             ) next
             WHERE position < $3
         )
         SELECT key, s.* FROM hop JOIN sellers s ON s.id = hop.seller_id WHERE position > 0 ORDER BY s.id",
        )
        .bind(ids)
        .bind(&page.after)
        .bind(page.limit())
        .fetch_all(executor)
        .await?,
    )
}
