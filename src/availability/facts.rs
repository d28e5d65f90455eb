//! Reads what the rules decide on. Every statement goes by key, so that its cost follows the size
//! of the question and not that of the tables.

use foldhash::HashMap;
use sqlx::{FromRow, PgConnection};

use super::GroupId;
use crate::catalog::{SellerId, SellerType, SkuId, Storage, Supply};
use crate::platform::database::{column, distinct};
use crate::platform::error::Result;

/// The most pairs of a seller and a SKU that are in memory at once.
const MAX_PAIRS: usize = 100_000;
pub const MAX_SKUS: usize = 1_000;

/// How many SKUs to take at a time for so many sellers.
pub fn page_size(sellers: usize) -> usize {
    (MAX_PAIRS / sellers.max(1)).clamp(1, MAX_SKUS)
}

/// A seller, as the rules see it.
#[derive(FromRow)]
pub struct Store {
    pub id: SellerId,
    pub seller_type: SellerType,
    pub storage: Vec<Storage>,
    /// Its active groups, and those of them that accept trials.
    pub group_ids: Vec<GroupId>,
    trial_group_ids: Vec<GroupId>,
}

impl Store {
    pub fn assorts(&self, item: &Item) -> bool {
        item.is_in_any(&self.group_ids)
    }

    pub fn takes_on_trial(&self, item: &Item) -> bool {
        item.is_in_any(&self.trial_group_ids)
    }
}

/// Leaves out ids that name nothing.
pub async fn stores(connection: &mut PgConnection, ids: &[SellerId]) -> Result<Vec<Store>> {
    Ok(sqlx::query_as(
        "SELECT s.id, s.type AS seller_type, s.storage, groups.*
         FROM sellers s
         CROSS JOIN LATERAL (
             SELECT coalesce(array_agg(g.id), '{}') AS group_ids,
                    coalesce(array_agg(g.id) FILTER (WHERE g.accepts_trials), '{}') AS trial_group_ids
             FROM group_members m JOIN seller_groups g ON g.id = m.group_id
             WHERE m.seller_id = s.id AND g.active
         ) groups
         WHERE s.id = ANY($1)",
    )
    .bind(ids)
    .fetch_all(connection)
    .await?)
}

/// A SKU, as the rules see it.
#[derive(FromRow)]
pub struct Item {
    pub id: SkuId,
    pub self_operated: bool,
    pub discontinued: bool,
    #[sqlx(flatten)]
    pub supply: Supply,
    /// In order; only groups of the stores that it was loaded for.
    group_ids: Vec<GroupId>,
    #[sqlx(skip)]
    stock: HashMap<SellerId, i32>,
}

impl Item {
    fn is_in_any(&self, group_ids: &[GroupId]) -> bool {
        group_ids.iter().any(|id| self.group_ids.binary_search(id).is_ok())
    }

    pub fn stock_at(&self, store: &Store) -> i32 {
        self.stock.get(&store.id).copied().unwrap_or(0)
    }
}

/// Some SKUs and their components.
#[derive(Default)]
pub struct Items(HashMap<SkuId, Item>);

impl Items {
    /// All that it takes to decide each of `ids` for each of `stores`.
    pub async fn load(connection: &mut PgConnection, stores: &[Store], ids: &[SkuId]) -> Result<Self> {
        let mut items = Self::without_stock(connection, stores, ids).await?;
        let pairs: Vec<_> = ids.iter().flat_map(|id| stores.iter().map(move |store| (store, id))).collect();
        items.read_stock(connection, &pairs).await?;
        Ok(items)
    }

    /// The same for every seller, which is cheaper than naming them all.
    pub async fn load_for_everyone(connection: &mut PgConnection, ids: &[SkuId]) -> Result<Self> {
        let mut items = Self::with_parts(connection, None, ids).await?;
        items.read_all_stock(connection).await?;
        Ok(items)
    }

    pub async fn without_stock(connection: &mut PgConnection, stores: &[Store], ids: &[SkuId]) -> Result<Self> {
        Self::with_parts(connection, Some(&distinct(stores.iter().flat_map(|store| &store.group_ids))), ids).await
    }

    async fn with_parts(connection: &mut PgConnection, group_ids: Option<&[&GroupId]>, ids: &[SkuId]) -> Result<Self> {
        let mut items = Self::default();
        items.read(connection, group_ids, ids).await?;
        let parts = items.0.values().flat_map(|item| &item.supply.components).map(|part| &part.sku_id);
        let missing = distinct(parts.filter(|id| !items.0.contains_key(id)).cloned());
        if !missing.is_empty() {
            items.read(connection, group_ids, &missing).await?;
        }
        Ok(items)
    }

    async fn read(
        &mut self,
        connection: &mut PgConnection,
        group_ids: Option<&[&GroupId]>,
        ids: &[SkuId],
    ) -> Result<()> {
        let items: Vec<Item> = sqlx::query_as(
            "SELECT s.id, s.discontinued, s.trial, s.storage, s.has_supplier, s.blocked_seller_ids, s.components,
                    (SELECT seller_id IS NULL FROM products WHERE id = s.product_id) AS self_operated,
                    ARRAY(
                        SELECT group_id FROM assortments
                        WHERE sku_id = s.id AND ($2::text[] IS NULL OR group_id = ANY($2)) ORDER BY group_id
                    ) AS group_ids
             FROM skus s
             WHERE s.id = ANY($1)",
        )
        .bind(ids)
        .bind(group_ids)
        .fetch_all(connection)
        .await?;
        self.0.extend(items.into_iter().map(|item| (item.id.clone(), item)));
        Ok(())
    }

    /// The counts that deciding these pairs takes.
    pub async fn read_stock(&mut self, connection: &mut PgConnection, pairs: &[(&Store, &SkuId)]) -> Result<()> {
        let mut requested = Vec::new();
        for (store, id) in pairs {
            if let Some(item) = self.get(id).filter(|item| store.assorts(item)) {
                requested.push((&item.id, &store.id));
                requested.extend(item.supply.components.iter().map(|part| (&part.sku_id, &store.id)));
            }
        }
        let counts: Vec<(SkuId, SellerId, i32)> = sqlx::query_as(
            "SELECT found.*
             FROM unnest($1::text[], $2::text[]) requested (sku_id, seller_id)
             CROSS JOIN LATERAL (
                 SELECT sku_id, seller_id, stock FROM seller_stocks
                 WHERE sku_id = requested.sku_id AND seller_id = requested.seller_id AND stock > 0 LIMIT 1
             ) found",
        )
        .bind(column(&requested, |(sku_id, _)| *sku_id))
        .bind(column(&requested, |(_, seller_id)| *seller_id))
        .fetch_all(connection)
        .await?;
        for (sku_id, seller_id, stock) in counts {
            self.0.entry(sku_id).and_modify(|item| item.stock.extend([(seller_id, stock)]));
        }
        Ok(())
    }

    async fn read_all_stock(&mut self, connection: &mut PgConnection) -> Result<()> {
        let counts: Vec<(SkuId, Vec<SellerId>, Vec<i32>)> = sqlx::query_as(
            "SELECT requested, found.*
             FROM unnest($1::text[]) requested
             CROSS JOIN LATERAL (
                 SELECT array_agg(seller_id) AS seller_ids, array_agg(stock) FROM seller_stocks
                 WHERE sku_id = requested AND stock > 0
             ) found
             WHERE seller_ids IS NOT NULL",
        )
        .bind(distinct(self.0.keys()))
        .fetch_all(connection)
        .await?;
        for (sku_id, seller_ids, stocks) in counts {
            self.0.entry(sku_id).and_modify(|item| item.stock.extend(seller_ids.into_iter().zip(stocks)));
        }
        Ok(())
    }

    pub fn get(&self, id: &SkuId) -> Option<&Item> {
        self.0.get(id)
    }

    /// A bundle's components, each with its units in one bundle.
    pub fn parts_of<'a>(&'a self, bundle: &'a Item) -> impl Iterator<Item = (&'a Item, i32)> {
        bundle.supply.components.iter().filter_map(|part| Some((self.get(&part.sku_id)?, part.quantity)))
    }
}

/// The next SKUs that are in any assortment, however many groups have each.
pub async fn assorted(connection: &mut PgConnection, after: Option<&SkuId>, limit: usize) -> Result<Vec<SkuId>> {
    Ok(sqlx::query_scalar(
        "WITH RECURSIVE hop (sku_id, position) AS (
             SELECT coalesce($1, '') COLLATE \"C\", 0
             UNION ALL
             SELECT next.sku_id, position + 1
             FROM hop
             CROSS JOIN LATERAL (SELECT sku_id FROM assortments WHERE sku_id > hop.sku_id ORDER BY sku_id LIMIT 1) next
             WHERE position < $2
         )
         SELECT sku_id FROM hop WHERE position > 0 ORDER BY position",
    )
    .bind(after)
    .bind(limit as i64)
    .fetch_all(connection)
    .await?)
}

/// The next SKUs that are in the assortment of one of these groups.
pub async fn assorted_in(
    connection: &mut PgConnection,
    group_ids: &[GroupId],
    after: Option<&SkuId>,
    limit: usize,
) -> Result<Vec<SkuId>> {
    Ok(sqlx::query_scalar(
        "SELECT DISTINCT next.sku_id
         FROM unnest($1::text[]) requested
         CROSS JOIN LATERAL (
             SELECT sku_id FROM assortments
             WHERE group_id = requested AND sku_id > coalesce($2, '') ORDER BY sku_id LIMIT $3
         ) next
         ORDER BY next.sku_id LIMIT $3",
    )
    .bind(group_ids)
    .bind(after)
    .bind(limit as i64)
    .fetch_all(connection)
    .await?)
}
