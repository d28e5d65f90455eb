//! Creates the goods of approved applications, and their lots.

use foldhash::{HashMap, HashSet};
use sqlx::PgConnection;

use super::lot::LotId;
use crate::activity::ActivityId;
use crate::application::{ApplicationId, ApprovedApplication};
use crate::catalog::{ProductId, SkuId};
use crate::platform::clock::Time;
use crate::platform::database::{BinaryCopy, Lock, allocate_ids, column, distinct};
use crate::platform::error::Result;

type LotKey<'a> = (ActivityId, &'a ProductId);

/// The caller holds the activities' locks, so no other transaction creates a lot for the same product.
pub async fn create_goods(
    connection: &mut PgConnection,
    approved: &[ApprovedApplication<'_>],
    now: Time,
) -> Result<()> {
    #[rustfmt::skip]
    const COLUMNS: &[&str] = &[
        "lot_id", "id", "range_id", "sku_id",
        "price", "limit_per_shopper", "quantity", "remaining",
        "seller_id", "original_price", "created_at", "reallocate_at",
    ];
    if approved.is_empty() {
        return Ok(());
    }
    // Otherwise two transactions could each create a good for one SKU, and neither see the other.
    Lock::NewGoods.take(connection).await?;
    let lot_keys = distinct(approved.iter().map(|application| (application.activity_id, application.product_id)));
    let lot_ids = find_or_create_lots(connection, &lot_keys).await?;
    let shared_skus =
        find_shared_skus(connection, &column(approved, |application| (application.id, application.sku_id))).await?;

    let mut copy = BinaryCopy::start(connection, "goods", COLUMNS).await?;
    for good in approved {
        copy.start_row().await?;
        copy.push(lot_ids[&(good.activity_id, good.product_id)])?
            .push(good.id)?
            .push(good.range_id)?
            .push(good.sku_id)?;
        copy.push(good.price)?.push(good.limit_per_shopper)?.push(good.quantity)?.push(good.quantity)?;
        copy.push(good.seller_id)?.push(good.original_price)?;
        copy.push(now)?.push(shared_skus.contains(good.sku_id).then_some(Time::UNIX_EPOCH))?;
    }
    copy.finish().await
}

/// Returns an id for each of `keys`, which must be distinct.
async fn find_or_create_lots<'a>(
    connection: &mut PgConnection,
    keys: &[LotKey<'a>],
) -> Result<HashMap<LotKey<'a>, LotId>> {
    let stored: Vec<(i64, LotId)> = sqlx::query_as(
        "SELECT ordinal, id
         FROM unnest($1::bigint[], $2::text[]) WITH ORDINALITY requested (activity_id, product_id, ordinal)
         JOIN lots USING (activity_id, product_id)",
    )
    .bind(column(keys, |(activity_id, _)| *activity_id))
    .bind(column(keys, |(_, product_id)| *product_id))
    .fetch_all(&mut *connection)
    .await?;
    let mut lot_ids: HashMap<_, _> = stored.into_iter().map(|(ordinal, id)| (keys[ordinal as usize - 1], id)).collect();
    let new_keys: Vec<_> = keys.iter().copied().filter(|key| !lot_ids.contains_key(key)).collect();
    let new_ids = allocate_ids(connection, "lots_id_seq", new_keys.len()).await?;

    let mut copy = BinaryCopy::start(connection, "lots", &["id", "activity_id", "product_id"]).await?;
    for (id, key @ (activity_id, product_id)) in new_ids.into_iter().zip(new_keys) {
        copy.start_row().await?;
        copy.push(id)?.push(activity_id)?.push(product_id)?;
        lot_ids.insert(key, LotId(id));
    }
    copy.finish().await?;
    Ok(lot_ids)
}

/// Returns the SKUs of these applications whose stock another application's good claims, or has sold from since the
/// last sync. A good of such a SKU gets the epoch as its `reallocate_at`, and sells nothing until that allocation has run.
pub(super) async fn find_shared_skus(
    connection: &mut PgConnection,
    applications: &[(ApplicationId, &SkuId)],
) -> Result<HashSet<SkuId>> {
    let claimed: Vec<SkuId> = sqlx::query_scalar(
        "SELECT sku_id FROM goods
         WHERE sku_id = ANY($2) AND id <> ALL($1) AND (phase <> 'settled' OR sold_since_sync > 0)",
    )
    .bind(column(applications, |(id, _)| *id))
    .bind(column(applications, |(_, sku_id)| *sku_id))
    .fetch_all(connection)
    .await?;
    let mut seen = HashSet::default();
    let repeated = applications.iter().map(|(_, sku_id)| *sku_id).filter(|sku_id| !seen.insert(*sku_id));
    Ok(repeated.cloned().chain(claimed).collect())
}
