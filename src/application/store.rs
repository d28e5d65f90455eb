//! Loads an activity's existing applications and writes applications, for mutations and imports alike.

use sqlx::{FromRow, PgConnection};

use super::model::{ApplicationId, ApplicationStatus};
use super::validation::{ApplicationValues, CatalogSku};
use crate::activity::ActivityId;
use crate::catalog::{ProductId, SellerId, SkuId};
use crate::platform::clock::Time;
use crate::platform::database::{BinaryCopy, allocate_ids, column, distinct, text_array};
use crate::platform::error::{Code, Result};
use crate::platform::money::Money;

/// An application that has not been withdrawn.
#[derive(Clone, FromRow)]
pub struct ExistingApplication {
    pub id: ApplicationId,
    pub sku_id: SkuId,
    pub product_id: ProductId,
    pub seller_id: Option<SellerId>,
    pub status: ApplicationStatus,
    pub by_seller: bool,
    pub original_price: Money,
    #[sqlx(flatten)]
    pub values: ApplicationValues,
}

/// Loads the applications of every SKU of the products of `skus`, since a product's SKUs share a limit.
pub async fn load_existing_applications(
    connection: &mut PgConnection,
    activity_id: ActivityId,
    skus: impl Iterator<Item = &CatalogSku>,
) -> Result<Vec<ExistingApplication>> {
    let products = distinct(skus.map(|sku| &sku.product_id));
    // The activity is hidden from the planner, which takes one that it has not seen for empty, and
    // would read all of it for each product.
    Ok(sqlx::query_as(
        "SELECT id, sku_id, product_id, seller_id, status, by_seller, original_price,
                range_id, price, quantity, limit_per_shopper, tags
         FROM unnest($1::bigint[], $2::text[]) requested (activity_id, product_id)
         JOIN applications USING (activity_id, product_id)
         WHERE status <> 'withdrawn'",
    )
    .bind(vec![activity_id; products.len()])
    .bind(products)
    .fetch_all(connection)
    .await?)
}

pub struct ApplicationRow<'a> {
    pub sku: &'a CatalogSku,
    pub values: &'a ApplicationValues,
    pub status: ApplicationStatus,
}

/// The returned ids ascend in the order of `rows`.
pub async fn insert_applications(
    connection: &mut PgConnection,
    activity_id: ActivityId,
    by_seller: bool,
    rows: &[ApplicationRow<'_>],
    now: Time,
) -> Result<Vec<ApplicationId>> {
    #[rustfmt::skip]
    const COLUMNS: &[&str] = &[
        "id", "activity_id", "by_seller", "created_at", "status",
        "sku_id", "product_id", "seller_id", "original_price",
        "name", "image_url", "specs",
        "range_id", "price", "quantity", "limit_per_shopper", "tags",
    ];
    if rows.is_empty() {
        return Ok(Vec::new());
    }
    let ids = allocate_ids(connection, "applications_id_seq", rows.len()).await?;
    let mut copy = BinaryCopy::start(connection, "applications", COLUMNS).await?;
    for (id, ApplicationRow { sku, values, status }) in ids.iter().zip(rows) {
        copy.start_row().await?;
        copy.push(id)?.push(activity_id)?.push(by_seller)?.push(now)?.push(status)?;
        copy.push(&sku.sku_id)?.push(&sku.product_id)?.push(&sku.seller_id)?.push(sku.price)?;
        copy.push(&sku.name)?.push(&sku.image_url)?.push_json(&sku.specs_json)?;
        copy.push(values.range_id)?
            .push(values.price)?
            .push(values.quantity)?
            .push(values.limit_per_shopper)?
            .push(&values.tags)?;
    }
    copy.finish().await?;
    Ok(ids.into_iter().map(ApplicationId).collect())
}

/// `by_seller` marks the applications as their seller's, which a schedule import approves only explicitly.
pub async fn update_applications(
    connection: &mut PgConnection,
    by_seller: bool,
    changes: &[(ApplicationId, ApplicationRow<'_>)],
) -> Result<()> {
    if changes.is_empty() {
        return Ok(());
    }
    // Materialized, since Citus refuses the tags' cast once it is merged into the `SET` list.
    sqlx::query(
        "WITH e AS MATERIALIZED (
             SELECT *, literal::text[] AS tags
             FROM unnest($1::bigint[], $2::application_status[], $3::bigint[], $4::numeric[], $5::integer[],
                         $6::integer[], $7::text[]) n (id, status, range_id, price, quantity, limit_per_shopper, literal)
         )
         UPDATE applications a
         SET (status, range_id, price, quantity, limit_per_shopper, tags)
           = (e.status, e.range_id, e.price, e.quantity, e.limit_per_shopper, e.tags),
             by_seller = a.by_seller OR $8,
             revision = a.revision + ((a.range_id, a.price, a.quantity, a.limit_per_shopper, a.tags)
                 IS DISTINCT FROM (e.range_id, e.price, e.quantity, e.limit_per_shopper, e.tags))::integer
         FROM e
         WHERE a.id = e.id",
    )
    .bind(column(changes, |(id, _)| *id))
    .bind(column(changes, |(_, row)| row.status))
    .bind(column(changes, |(_, row)| row.values.range_id))
    .bind(column(changes, |(_, row)| row.values.price))
    .bind(column(changes, |(_, row)| row.values.quantity))
    .bind(column(changes, |(_, row)| row.values.limit_per_shopper))
    .bind(column(changes, |(_, row)| text_array(&row.values.tags)))
    .bind(by_seller)
    .execute(connection)
    .await?;
    Ok(())
}

/// Rejects an update that dropped a range with pending or approved applications, and detaches the others.
pub async fn leave_dropped_ranges(connection: &mut PgConnection, id: ActivityId) -> Result<()> {
    let has_active: Option<bool> = sqlx::query_scalar(
        "WITH detached AS (
             UPDATE applications SET range_id = NULL
             WHERE activity_id = $1 AND range_id NOT IN (SELECT id FROM ranges WHERE activity_id = $1)
             RETURNING status
         )
         SELECT bool_or(status IN ('pending', 'approved')) FROM detached",
    )
    .bind(id)
    .fetch_one(connection)
    .await?;
    if has_active == Some(true) {
        let message = "A range that has pending or approved applications cannot be dropped. Keep it in `ranges`, with its `id` if its name and start change.";
        return Err(Code::Invalid.at("input.ranges", message).into());
    }
    Ok(())
}
