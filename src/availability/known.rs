//! Which of the ids in an input name something. Sellers and SKUs are never deleted, so it stays true.

use std::collections::HashSet;
use std::fmt::Display;

use sqlx::PgConnection;

use crate::catalog::{self, SellerId, SkuId};
use crate::platform::database::distinct;
use crate::platform::error::{Code, Problems, Result};
use crate::platform::text::storable;

pub struct Known {
    sellers: HashSet<SellerId>,
    skus: HashSet<SkuId>,
}

impl Known {
    pub async fn load(connection: &mut PgConnection, sellers: Vec<&SellerId>, skus: Vec<&SkuId>) -> Result<Self> {
        let seller_ids: Vec<SellerId> = storable(distinct(sellers).into_iter().map(|id| &id.0));
        let sku_ids: Vec<SkuId> = storable(distinct(skus).into_iter().map(|id| &id.0));
        let (sellers, skus): (Vec<SellerId>, Vec<SkuId>) = sqlx::query_as(
            "SELECT ARRAY(SELECT id FROM sellers WHERE id = ANY($1)), ARRAY(SELECT id FROM skus WHERE id = ANY($2))",
        )
        .bind(seller_ids)
        .bind(sku_ids)
        .fetch_one(connection)
        .await?;
        Ok(Self { sellers: HashSet::from_iter(sellers), skus: HashSet::from_iter(skus) })
    }

    pub fn check_seller(&self, id: &SellerId, field: impl Display, problems: &mut Problems) {
        if !self.sellers.contains(id) {
            problems.add(Code::NotFound, field, catalog::no_seller(id));
        }
    }

    pub fn check_sku(&self, id: &SkuId, field: impl Display, problems: &mut Problems) {
        if !self.skus.contains(id) {
            problems.add(Code::NotFound, field, catalog::no_sku(id));
        }
    }
}
