//! Carries a change to the catalogue on to goods, prices and availability.

use serde_json::Value;
use sqlx::PgConnection;

use crate::availability::stale;
use crate::catalog::{self, ProductInput, SellerInput, Sku, SkuId};
use crate::event::audit;
use crate::order::allocation;
use crate::platform::caller::Caller;
use crate::platform::database::column;
use crate::platform::error::Result;
use crate::platform::shop::Shop;
use crate::{pricing, promotion};

/// A change to more SKUs than this announces those without goods before it locks any lot.
const ANNOUNCEMENT_CHUNK_SKUS: usize = 2_000;

pub async fn upsert_sellers(connection: &mut PgConnection, input: &[SellerInput]) -> Result<()> {
    let refitted = catalog::upsert_sellers(connection, input).await?;
    stale::note_sellers(connection, &refitted).await
}

pub async fn upsert_products(
    connection: &mut PgConnection,
    shop: &Shop,
    actor: &Caller,
    input: &[ProductInput],
) -> Result<()> {
    let mut change = CatalogueChange::default();
    change.write(connection, shop, actor, input).await?;
    change.finish(connection, shop).await
}

/// Products written in any number of parts. The locks that purchases need are taken only at the
/// finish, so that a long import holds them briefly.
#[derive(Default)]
pub struct CatalogueChange {
    /// Stored SKUs whose stock or offer has changed, and those that were written as they are.
    changed: Vec<SkuId>,
    unchanged: Vec<SkuId>,
    offered_anew: Vec<SkuId>,
}

impl CatalogueChange {
    pub async fn write(
        &mut self,
        connection: &mut PgConnection,
        shop: &Shop,
        actor: &Caller,
        input: &[ProductInput],
    ) -> Result<()> {
        let upserted = catalog::upsert_products(connection, shop.currency, input).await?;
        stale::note_upsert(connection, &upserted).await?;
        let offer = |sku: &Sku| (sku.price, sku.listed, sku.discontinued);
        let (mut repriced, mut former_states) = (Vec::new(), Vec::new());
        for (before, after) in &upserted.skus {
            if before.as_ref().map(offer) != Some(offer(after)) {
                self.offered_anew.push(after.id.clone());
                former_states.extend(before);
            }
            match before.as_ref().map(|before| (before.stock, offer(before)) != (after.stock, offer(after))) {
                Some(true) => self.changed.push(after.id.clone()),
                Some(false) => self.unchanged.push(after.id.clone()),
                None => {}
            }
            repriced.extend(before.as_ref().filter(|before| before.price != after.price));
        }
        self.unchanged.extend(upserted.unchanged_skus);
        let now = shop.now();
        pricing::record_former_states(connection, &former_states, now).await?;
        audit::record(connection, actor, now, "sku.repriced", &column(&repriced, |sku| &sku.id), Value::Null).await
    }

    pub async fn finish(mut self, connection: &mut PgConnection, shop: &Shop) -> Result<()> {
        if self.offered_anew.len() > ANNOUNCEMENT_CHUNK_SKUS {
            self.offered_anew = announce_skus_without_goods(connection, shop, &self.offered_anew).await?;
        }
        let stock_changes = allocation::sync_stock(connection, shop, &self.changed, &self.unchanged).await?;
        self.offered_anew.extend(stock_changes.repriced_skus);
        let skus = pricing::with_hidden_siblings(connection, self.offered_anew).await?;
        pricing::invalidate(connection, &skus).await?;
        // Those on sale come last, since a purchase that sells one out waits for its lock.
        let on_sale = promotion::on_sale(&mut *connection, &skus, shop.now()).await?;
        let others: Vec<_> = skus.into_iter().filter(|sku| on_sale.binary_search(sku).is_err()).collect();
        pricing::announce(connection, &others, shop.now()).await?;
        pricing::announce(connection, &on_sale, shop.now()).await
    }
}

/// Announces the SKUs whose product has no unsettled good, and returns the others. No purchase needs those
/// announcements' locks, so taking them before the lots' keeps purchases from waiting through a large import.
async fn announce_skus_without_goods(connection: &mut PgConnection, shop: &Shop, ids: &[SkuId]) -> Result<Vec<SkuId>> {
    let mut remaining = Vec::new();
    for ids in ids.chunks(ANNOUNCEMENT_CHUNK_SKUS) {
        let with_goods: Vec<SkuId> = sqlx::query_scalar(
            "SELECT DISTINCT s.id
             FROM skus s JOIN skus sibling USING (product_id) JOIN goods g ON g.sku_id = sibling.id
             WHERE s.id = ANY($1) AND g.phase <> 'settled'
             ORDER BY s.id",
        )
        .bind(ids)
        .fetch_all(&mut *connection)
        .await?;
        let without_goods: Vec<_> = ids.iter().filter(|id| with_goods.binary_search(id).is_err()).cloned().collect();
        pricing::invalidate(connection, &without_goods).await?;
        pricing::announce(connection, &without_goods, shop.now()).await?;
        remaining.extend(with_goods);
    }
    Ok(remaining)
}
