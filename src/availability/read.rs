//! Answers about availability. A list comes from Redis only while that is known to be current;
//! everything else is decided on the spot.

use std::collections::HashMap;

use async_graphql::SimpleObject;
use sqlx::{PgConnection, PgPool};

use super::facts::{self, Items, MAX_SKUS, Store};
use super::refresh::State;
use super::rules::{self, Kind, Reason, Verdict};
use super::union::Union;
use super::{Owner, lists};
use crate::activity::RangeId;
use crate::catalog::{SellerId, SkuId};
use crate::listing::{self, GoodCursor, GoodQuery, ListedGood, SearchIndexCache};
use crate::platform::Platform;
use crate::platform::database::{column, distinct};
use crate::platform::error::Result;
use crate::platform::page::Page;

/// Whether one SKU is on each of a seller's lists. For operators, the service and that seller.
#[derive(SimpleObject)]
pub struct Availability {
    /// The requested SKU.
    sku_id: SkuId,
    /// Whether it can be bought for the seller from a supplier.
    procurable: bool,
    /// Whether it can be sent to the seller.
    replenishable: bool,
    /// Whether the seller can sell it now.
    sellable: bool,
    /// One message for each rule that excludes the SKU, naming the affected lists.
    reasons: Vec<String>,
    /// The machine-readable code of each of `reasons`, in the same order.
    reason_codes: Vec<Reason>,
}

/// The lists in Redis, for services that read them directly. For operators and the service.
#[derive(SimpleObject)]
pub struct AvailabilityLists {
    /// The prefix of every key. It is stable across restarts and failovers, and differs in a copy of the database.
    key_prefix: String,
    /// Whether Redis is reachable and has the `built` marker.
    built: bool,
    /// The number of changes not yet written to the lists. Counting stops at about 100,000.
    pending_changes: i64,
}

pub async fn status(platform: &Platform) -> Result<AvailabilityLists> {
    let state = State::read(&platform.database.reads).await?;
    Ok(AvailabilityLists {
        key_prefix: lists::key_prefix(&platform.redis),
        built: lists::probe(&platform.redis).await.is_some_and(|found| state.is_built(&found)),
        pending_changes: state.backlog,
    })
}

/// A response for each of `ids`, in their order.
pub async fn explain(pool: &PgPool, seller_id: &SellerId, ids: &[SkuId]) -> Result<Vec<Availability>> {
    let mut connection = pool.acquire().await?;
    let stores = facts::stores(&mut connection, std::slice::from_ref(seller_id)).await?;
    let items = Items::load(&mut connection, &stores, ids).await?;
    Ok(column(ids, |id| {
        let (mut verdict, mut reasons, mut reason_codes) = (Verdict::default(), Vec::new(), Vec::new());
        let mut found = |reason: Reason, subject: &SkuId| {
            verdict.add(reason);
            reasons.push(reason.explain(&format!("{} {subject}", if subject == id { "SKU" } else { "component" })));
            reason_codes.push(reason);
        };
        match (stores.first(), items.get(id)) {
            (Some(store), Some(item)) => rules::reasons(store, item, &items, found),
            (None, _) => found(Reason::UnknownSeller, id),
            (_, None) => found(Reason::UnknownSku, id),
        }
        let [procurable, replenishable, sellable] = Kind::ALL.map(|kind| verdict.allows(kind));
        Availability { sku_id: id.clone(), procurable, replenishable, sellable, reasons, reason_codes }
    }))
}

/// A page of a list, in the order of the ids, with at least one more id if another page follows.
pub async fn list(platform: &Platform, owner: Owner<'_>, kind: Kind, page: &Page<SkuId>) -> Result<Vec<SkuId>> {
    if let Some(token) = token_if_current(&platform.database.reads, owner).await?
        && let Some(ids) = lists::read(&platform.redis, token, owner, kind, page).await
    {
        return Ok(ids);
    }
    let mut connection = platform.database.reads.acquire().await?;
    let mut ids = decide_list(&mut connection, owner, kind, page).await?;
    ids.truncate(page.size + 1);
    Ok(ids)
}

/// Nothing while a change that may bear on the owner's lists waits, so a writer reads what it wrote.
async fn token_if_current(pool: &PgPool, owner: Owner<'_>) -> Result<Option<String>> {
    let token = sqlx::query_scalar(
        "SELECT token FROM list_token
         WHERE token IS NOT NULL
           AND ($1::text IS NULL OR EXISTS (SELECT FROM sellers WHERE id = $1 AND has_lists))
           AND NOT EXISTS (SELECT FROM availability_syncs WHERE finished_at IS NULL AND rebuilds)
           AND NOT EXISTS (SELECT FROM stale_stocks WHERE $1 IS NULL OR seller_id = $1)
           AND NOT EXISTS (SELECT FROM stale_lists WHERE $1 IS NULL OR seller_ids IS NULL OR $1 = ANY(seller_ids))",
    );
    let seller_id = if let Owner::Seller(id) = owner { Some(id) } else { None };
    Ok(token.bind(seller_id).fetch_optional(pool).await?)
}

async fn decide_list(
    connection: &mut PgConnection,
    owner: Owner<'_>,
    kind: Kind,
    page: &Page<SkuId>,
) -> Result<Vec<SkuId>> {
    let stores = match owner {
        Owner::Seller(id) => facts::stores(connection, std::slice::from_ref(id)).await?,
        Owner::Type(_) => Vec::new(),
    };
    let (mut found, mut after, mut size) = (Vec::new(), page.after.clone(), 2 * (page.size + 1));
    while found.len() <= page.size {
        let mut candidates;
        if let Owner::Type(seller_type) = owner {
            candidates = facts::assorted(connection, after.as_ref(), size).await?;
            let mut union = Union::new(seller_type, &candidates);
            union.complete(connection, &[kind]).await?;
            found.extend(union.answers(kind).filter(|(_, is_on)| *is_on).map(|(id, _)| id.clone()));
        } else {
            let group_ids = stores.first().map_or(&[][..], |store| &store.group_ids);
            candidates = facts::assorted_in(connection, group_ids, after.as_ref(), size).await?;
            found.extend(allowed(connection, &stores, kind, &candidates).await?);
        }
        if candidates.len() < size {
            break;
        }
        (after, size) = (candidates.pop(), MAX_SKUS);
    }
    Ok(found)
}

/// Those of `ids` that one of `stores` has on its list.
async fn allowed(connection: &mut PgConnection, stores: &[Store], kind: Kind, ids: &[SkuId]) -> Result<Vec<SkuId>> {
    let items = Items::load(connection, stores, ids).await?;
    let is_on = |item| stores.iter().any(|store| Verdict::of(store, item, &items).allows(kind));
    Ok(ids.iter().filter(|id| items.get(id).is_some_and(is_on)).cloned().collect())
}

/// As `listing::list_goods`, with only the goods that the seller can sell.
pub async fn list_sellable_goods(
    platform: &Platform,
    indexes: &SearchIndexCache,
    seller_id: &SellerId,
    range_ids: Vec<RangeId>,
    query: &GoodQuery,
    page: &Page<GoodCursor>,
) -> Result<Vec<ListedGood>> {
    let pool = &platform.database.reads;
    let stores = facts::stores(&mut *pool.acquire().await?, std::slice::from_ref(seller_id)).await?;
    if stores.iter().all(|store| store.group_ids.is_empty()) {
        return Ok(Vec::new());
    }
    let mut pages: HashMap<RangeId, Vec<ListedGood>> = HashMap::new();
    // All ranges together at first; then, one by one, those that have not filled their page.
    let mut scans = vec![(range_ids, Page { size: 2 * page.size, after: page.after })];
    while let Some((range_ids, scan)) = scans.pop() {
        let goods = listing::list_goods(platform, indexes, &range_ids, query, &scan).await?;
        let sku_ids = distinct(column(&goods, |listed| listed.good.sku_id.clone()));
        let sellable_ids = allowed(&mut *pool.acquire().await?, &stores, Kind::Sellable, &sku_ids).await?;
        for goods in goods.chunk_by(|a, b| a.good.range_id == b.good.range_id) {
            let range_id = goods[0].good.range_id;
            let sellable_goods = pages.entry(range_id).or_default();
            let is_sellable = |listed: &&ListedGood| sellable_ids.binary_search(&listed.good.sku_id).is_ok();
            sellable_goods.extend(goods.iter().filter(is_sellable).cloned());
            if goods.len() > scan.size && sellable_goods.len() <= page.size {
                scans.push((vec![range_id], Page { size: MAX_SKUS, after: goods.last().map(|last| last.cursor) }));
            }
        }
    }
    Ok(pages.into_values().flat_map(|goods| goods.into_iter().take(page.size + 1)).collect())
}
