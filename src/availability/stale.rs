//! Notes of what the lists do not show yet. Each is written in the transaction of its change, and says
//! only where to look again: so notes can be handled late, twice and in any order.

use sqlx::{FromRow, PgConnection};

use super::facts::MAX_SKUS;
use crate::catalog::{self, SellerId, Sku, SkuId, Upserted};
use crate::platform::database::{column, distinct};
use crate::platform::error::Result;

const STOCKS_AT_ONCE: i64 = 10_000;
const NOTES_AT_ONCE: i64 = 200;
/// Notes about whole sellers are handled together up to this many sellers.
const MAX_JOINED_SELLERS: usize = 100;

/// The caller holds the catalogue's lock, so no assortment is changing meanwhile.
pub async fn note_upsert(connection: &mut PgConnection, upserted: &Upserted) -> Result<()> {
    // A new SKU is in no assortment yet.
    let matters = |(before, after): &&(Option<Sku>, Sku)| {
        before.as_ref().is_some_and(|before| before.discontinued != after.discontinued || before.supply != after.supply)
    };
    let changed = column(upserted.skus.iter().filter(matters), |(_, sku)| &sku.id);
    if changed.is_empty() && upserted.handed_over.is_empty() {
        return Ok(());
    }
    let ids: Vec<SkuId> = sqlx::query_scalar(
        "SELECT id FROM (SELECT unnest($1::text[]) UNION ALL SELECT id FROM skus WHERE product_id = ANY($2)) sku (id)
         WHERE EXISTS (SELECT FROM assortments)",
    )
    .bind(changed)
    .bind(&upserted.handed_over)
    .fetch_all(&mut *connection)
    .await?;
    note_skus(connection, None, ids).await
}

/// These SKUs and the bundles that hold them, for some sellers or for all.
pub(super) async fn note_skus(
    connection: &mut PgConnection,
    seller_ids: Option<&[SellerId]>,
    mut ids: Vec<SkuId>,
) -> Result<()> {
    let bundles = catalog::bundles_with(&mut *connection, &column(&ids, |id| id)).await?;
    ids.extend(bundles.into_iter().map(|(_, bundle)| bundle));
    for ids in distinct(ids).chunks(MAX_SKUS) {
        insert(connection, seller_ids, Some(ids), None).await?;
    }
    Ok(())
}

/// Everything about these sellers. The caller holds the catalogue's lock.
pub async fn note_sellers(connection: &mut PgConnection, ids: &[SellerId]) -> Result<()> {
    sqlx::query(
        "INSERT INTO stale_lists (seller_ids)
         SELECT array_agg(id) FROM sellers WHERE id = ANY($1) AND has_lists HAVING count(*) > 0",
    )
    .bind(ids)
    .execute(connection)
    .await?;
    Ok(())
}

pub(super) async fn insert(
    connection: &mut PgConnection,
    seller_ids: Option<&[SellerId]>,
    sku_ids: Option<&[SkuId]>,
    after: Option<&SkuId>,
) -> Result<()> {
    sqlx::query("INSERT INTO stale_lists (seller_ids, sku_ids, after) VALUES ($1, $2, $3)")
        .bind(seller_ids)
        .bind(sku_ids)
        .bind(after)
        .execute(connection)
        .await?;
    Ok(())
}

/// One or more notes. An absent list means all.
#[derive(FromRow)]
pub(super) struct Note {
    pub ids: Vec<i64>,
    pub seller_ids: Option<Vec<SellerId>>,
    pub sku_ids: Option<Vec<SkuId>>,
    pub after: Option<SkuId>,
}

impl Note {
    /// Takes in `other` if one pass can serve both, so that a run of small changes costs like one.
    fn absorb(&mut self, other: &Self) -> bool {
        fn join<T: Clone + Ord>(own: &mut Vec<T>, others: &[T], limit: usize) -> bool {
            let fits = own.len() + others.len() <= limit;
            if fits {
                *own = distinct(own.iter().chain(others).cloned());
            }
            fits
        }
        let same_sellers = self.seller_ids == other.seller_ids;
        let joined = match (&mut self.sku_ids, &other.sku_ids, &mut self.seller_ids, &other.seller_ids) {
            (Some(own), Some(others), ..) => same_sellers && join(own, others, MAX_SKUS),
            (None, None, Some(own), Some(others)) => self.after == other.after && join(own, others, MAX_JOINED_SELLERS),
            _ => false,
        };
        if joined {
            self.ids.extend(&other.ids);
        }
        joined
    }
}

/// The smallest first, so that a large change delays no small one.
pub(super) async fn next_notes(connection: &mut PgConnection) -> Result<Vec<Note>> {
    let rows: Vec<Note> = sqlx::query_as(
        "SELECT ARRAY[id] AS ids, seller_ids, sku_ids, after FROM stale_lists
         ORDER BY cardinality(sku_ids), cardinality(seller_ids), id LIMIT $1",
    )
    .bind(NOTES_AT_ONCE)
    .fetch_all(connection)
    .await?;
    let mut notes: Vec<Note> = Vec::new();
    for row in rows {
        if !notes.iter_mut().any(|note| note.absorb(&row)) {
            notes.push(row);
        }
    }
    Ok(notes)
}

pub(super) async fn delete(connection: &mut PgConnection, ids: &[i64]) -> Result<()> {
    sqlx::query("DELETE FROM stale_lists WHERE id = ANY($1)").bind(ids).execute(connection).await?;
    Ok(())
}

/// Takes the oldest notes of stock, and adds the bundles that their SKUs are part of. In order.
pub(super) async fn take_stocks(connection: &mut PgConnection) -> Result<Vec<(SellerId, SkuId)>> {
    let mut pairs: Vec<(SellerId, SkuId)> = sqlx::query_as(
        "DELETE FROM stale_stocks WHERE id = ANY(ARRAY(SELECT id FROM stale_stocks ORDER BY id LIMIT $1))
         RETURNING seller_id, sku_id",
    )
    .bind(STOCKS_AT_ONCE)
    .fetch_all(&mut *connection)
    .await?;
    if pairs.is_empty() {
        return Ok(pairs);
    }
    let bundles = distinct(catalog::bundles_with(connection, &distinct(column(&pairs, |(_, id)| id))).await?);
    for (seller_id, sku_id) in pairs.clone() {
        let from_first = &bundles[bundles.partition_point(|(part, _)| *part < sku_id)..];
        let holders = from_first.iter().take_while(|(part, _)| *part == sku_id);
        pairs.extend(holders.map(|(_, bundle)| (seller_id.clone(), bundle.clone())));
    }
    Ok(distinct(pairs))
}

/// For when a rebuild is going to look at everything anyway.
pub(super) async fn delete_all(connection: &mut PgConnection) -> Result<()> {
    sqlx::query("WITH stocks AS (DELETE FROM stale_stocks) DELETE FROM stale_lists").execute(connection).await?;
    Ok(())
}
