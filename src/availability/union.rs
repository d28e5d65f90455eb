//! Whether any seller of a type has a SKU on a list. The search ends at the first seller that settles it.

use sqlx::PgConnection;

use super::facts::{self, Items};
use super::rules::{Kind, Verdict};
use crate::catalog::{SellerId, SellerType, SkuId};
use crate::platform::database::column;
use crate::platform::error::Result;

/// How many sellers each round of the search looks at.
const ROUNDS: [usize; 3] = [4, 64, i32::MAX as usize];

pub struct Union<'a> {
    pub seller_type: SellerType,
    ids: &'a [SkuId],
    /// By SKU and kind. What no seller has settled is a no, once all have been asked.
    settled: Vec<[Option<bool>; 3]>,
}

impl<'a> Union<'a> {
    pub fn new(seller_type: SellerType, ids: &'a [SkuId]) -> Self {
        Self { seller_type, ids, settled: vec![[None; 3]; ids.len()] }
    }

    /// Takes in the verdict of one seller of the type on the SKU at `index`.
    pub fn note(&mut self, index: usize, verdict: Verdict) {
        for (settled, kind) in self.settled[index].iter_mut().zip(Kind::ALL) {
            *settled = settled.or_else(|| verdict.for_any_seller(kind));
        }
    }

    pub fn answers(&self, kind: Kind) -> impl Iterator<Item = (&'a SkuId, bool)> {
        self.ids.iter().zip(self.settled.iter().map(move |settled| settled[kind as usize] == Some(true)))
    }

    /// Asks other sellers about whatever the noted verdicts leave open.
    pub async fn complete(&mut self, connection: &mut PgConnection, kinds: &[Kind]) -> Result<()> {
        for limit in ROUNDS {
            let is_open = |index: &usize| kinds.iter().any(|&kind| self.settled[*index][kind as usize].is_none());
            let open: Vec<usize> = (0..self.ids.len()).filter(is_open).collect();
            if open.is_empty() {
                break;
            }
            let seller_ids = self.candidates(connection, &open, limit).await?;
            let stores = facts::stores(connection, &seller_ids).await?;
            for indexes in open.chunks(facts::page_size(stores.len())).filter(|_| !stores.is_empty()) {
                let ids = column(indexes, |&index| self.ids[index].clone());
                let items = Items::load(connection, &stores, &ids).await?;
                for (&index, item) in indexes.iter().zip(&ids).filter_map(|(index, id)| Some((index, items.get(id)?))) {
                    stores.iter().for_each(|store| self.note(index, Verdict::of(store, item, &items)));
                }
            }
            if seller_ids.len() < limit {
                break;
            }
        }
        Ok(())
    }

    /// Sellers of the type in an active group that has one of the SKUs; one may come twice.
    async fn candidates(&self, connection: &mut PgConnection, open: &[usize], limit: usize) -> Result<Vec<SellerId>> {
        Ok(sqlx::query_scalar(
            "SELECT member.seller_id
             FROM seller_groups g
             CROSS JOIN LATERAL (
                 SELECT seller_id FROM group_members
                 WHERE group_id = g.id AND (SELECT type FROM sellers WHERE id = seller_id) = $1 LIMIT $3
             ) member
             WHERE g.active AND EXISTS (SELECT FROM assortments WHERE group_id = g.id AND sku_id = ANY($2) OFFSET 0)
             LIMIT $3",
        )
        .bind(self.seller_type)
        .bind(column(open, |&index| &self.ids[index]))
        .bind(limit as i64)
        .fetch_all(connection)
        .await?)
    }
}
