//! The fields of the `promotion_good.*` events.

use serde::Serialize;
use sqlx::{FromRow, PgConnection};

use super::{GoodId, PromotionGood, Stock};
use crate::activity::{ActivityId, RangeId};
use crate::catalog::SkuId;
use crate::platform::error::Result;
use crate::platform::money::Money;

/// The fields of every event about a good, except `promotion_good.adjusted`.
#[derive(FromRow, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    #[serde(rename = "promotionGoodId")]
    pub id: GoodId,
    pub sku_id: SkuId,
    pub range_id: RangeId,
    pub price: Money,
    pub quantity: i32,
    pub remaining: i32,
    pub reserved: i32,
    pub sold: i32,
}

impl From<&Stock> for Snapshot {
    fn from(good: &Stock) -> Self {
        let Stock { id, range_id, price, remaining, reserved, sold, .. } = *good;
        Self {
            id,
            sku_id: good.sku_id.clone(),
            range_id,
            price,
            quantity: good.get_quantity(),
            remaining,
            reserved,
            sold,
        }
    }
}

impl From<&PromotionGood> for Snapshot {
    fn from(good: &PromotionGood) -> Self {
        let PromotionGood { id, range_id, price, quantity, remaining, reserved, sold, .. } = *good;
        Self { id, sku_id: good.sku_id.clone(), range_id, price, quantity, remaining, reserved, sold }
    }
}

#[derive(Serialize)]
pub struct Settled<'a> {
    #[serde(flatten)]
    good: &'a Snapshot,
    unsold: i32,
}

impl Snapshot {
    pub async fn of_activity(connection: &mut PgConnection, id: ActivityId) -> Result<Vec<Self>> {
        let goods = sqlx::query_as(
            "SELECT g.* FROM ranges r JOIN goods g ON g.range_id = r.id WHERE r.activity_id = $1 ORDER BY g.id",
        );
        Ok(goods.bind(id).fetch_all(connection).await?)
    }

    pub fn settled(&self) -> Settled<'_> {
        Settled { good: self, unsold: self.remaining }
    }
}
