//! Decides pairs of sellers and SKUs, and has the lists and their unions say so.

use std::time::Instant;

use sqlx::PgConnection;

use super::Owner;
use super::facts::{self, Items, Store};
use super::lists::{Span, Writer};
use super::rules::{Kind, Verdict};
use super::union::Union;
use crate::catalog::{SellerId, SellerType, SkuId};
use crate::platform::database::{column, distinct};
use crate::platform::error::Result;

/// A pass over SKUs for some sellers, a page at a time.
pub struct Pass {
    stores: Vec<Store>,
    everyone: bool,
}

/// How far a pass over all SKUs has come in one go.
pub struct Swept {
    pub skus: usize,
    /// `None` when it has reached the end.
    pub stopped_after: Option<SkuId>,
}

impl Pass {
    /// Without ids, for every seller that has lists.
    pub async fn new(connection: &mut PgConnection, seller_ids: Option<Vec<SellerId>>) -> Result<Self> {
        let everyone = seller_ids.is_none();
        let seller_ids = match seller_ids {
            Some(ids) => ids,
            None => sqlx::query_scalar("SELECT id FROM sellers WHERE has_lists").fetch_all(&mut *connection).await?,
        };
        Ok(Self { stores: facts::stores(connection, &seller_ids).await?, everyone })
    }

    /// Goes through `ids` until the deadline, and returns the rest.
    pub async fn visit<'a>(
        &self,
        connection: &mut PgConnection,
        writer: &mut Writer,
        mut ids: &'a [SkuId],
        deadline: Instant,
    ) -> Result<&'a [SkuId]> {
        loop {
            let (page, rest) = ids.split_at(ids.len().min(facts::page_size(self.stores.len())));
            self.write_page(connection, writer, page, None).await?;
            if rest.is_empty() || Instant::now() >= deadline {
                return Ok(rest);
            }
            ids = rest;
        }
    }

    /// Goes through all SKUs from `after` until the deadline. Its pages leave no gap between them, so
    /// what is in no assortment any more is removed too.
    pub async fn sweep(
        &self,
        connection: &mut PgConnection,
        writer: &mut Writer,
        mut after: Option<SkuId>,
        deadline: Instant,
    ) -> Result<Swept> {
        // Redis has nothing to do until the first page is read, so that one is small.
        let full_size = facts::page_size(self.stores.len());
        let (mut size, mut skus) = (full_size.div_ceil(4), 0);
        loop {
            let mut ids = facts::assorted(connection, after.as_ref(), size + 1).await?;
            let through = (ids.len() > size).then(|| ids[size - 1].clone());
            ids.truncate(size);
            let span = Span { after: after.as_ref(), through: through.as_ref() };
            self.write_page(connection, writer, &ids, Some(span)).await?;
            skus += ids.len();
            if through.is_none() || Instant::now() >= deadline {
                return Ok(Swept { skus, stopped_after: through });
            }
            (after, size) = (through, full_size.min(2 * size));
        }
    }

    async fn write_page(
        &self,
        connection: &mut PgConnection,
        writer: &mut Writer,
        ids: &[SkuId],
        span: Option<Span<'_>>,
    ) -> Result<()> {
        let items = if self.everyone {
            Items::load_for_everyone(connection, ids).await?
        } else {
            Items::load(connection, &self.stores, ids).await?
        };
        let page: Vec<_> = ids.iter().enumerate().filter_map(|(index, id)| Some((index, items.get(id)?))).collect();
        // Both unions, since a seller may have changed its type.
        for seller_type in [SellerType::SelfOperated, SellerType::Marketplace] {
            let mut union = Union::new(seller_type, ids);
            for store in &self.stores {
                if store.seller_type != seller_type {
                    continue;
                }
                let verdicts = column(&page, |(index, item)| (*index, Verdict::of(store, item, &items)));
                verdicts.iter().for_each(|&(index, verdict)| union.note(index, verdict));
                for kind in Kind::ALL {
                    let answers = column(&verdicts, |&(index, verdict)| (&ids[index], verdict.allows(kind)));
                    writer.edit(Owner::Seller(&store.id), kind, answers, span).await?;
                }
            }
            if !self.everyone {
                union.complete(connection, &Kind::ALL).await?;
            }
            for kind in Kind::ALL {
                writer.edit(Owner::Type(seller_type), kind, union.answers(kind).collect(), span).await?;
            }
        }
        Ok(())
    }
}

/// Decides single pairs again after their stock has changed, which bears only on what is sellable.
/// `pairs` are in order.
pub async fn restock(connection: &mut PgConnection, writer: &mut Writer, pairs: &[(SellerId, SkuId)]) -> Result<()> {
    let mut stores = facts::stores(connection, &distinct(pairs.iter().map(|(id, _)| id.clone()))).await?;
    // A seller without an active group sells nothing, whatever its stock.
    stores.retain(|store| !store.group_ids.is_empty());
    for seller_type in distinct(column(&stores, |store| store.seller_type)) {
        let mut own = Vec::new();
        for store in stores.iter().filter(|store| store.seller_type == seller_type) {
            let from_first = &pairs[pairs.partition_point(|(id, _)| *id < store.id)..];
            own.extend(from_first.iter().take_while(|(id, _)| *id == store.id).map(|(_, sku_id)| (store, sku_id)));
        }
        let ids = distinct(column(&own, |(_, id)| (*id).clone()));
        let mut items = Items::without_stock(connection, &stores, &ids).await?;
        items.read_stock(connection, &own).await?;

        let mut union = Union::new(seller_type, &ids);
        let by_store: Vec<_> = own.chunk_by(|a, b| a.0.id == b.0.id).collect();
        for pairs in by_store {
            let (store, mut answers) = (pairs[0].0, Vec::new());
            for item in pairs.iter().filter_map(|(_, id)| items.get(id)) {
                let verdict = Verdict::of(store, item, &items);
                union.note(ids.partition_point(|id| *id < item.id), verdict);
                answers.push((&item.id, verdict.allows(Kind::Sellable)));
            }
            writer.edit(Owner::Seller(&store.id), Kind::Sellable, answers, None).await?;
        }
        union.complete(connection, &[Kind::Sellable]).await?;
        writer.edit(Owner::Type(seller_type), Kind::Sellable, union.answers(Kind::Sellable).collect(), None).await?;
    }
    Ok(())
}
