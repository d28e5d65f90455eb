//! Brings goods that have not started in line with their corrected applications.

use serde_json::json;
use sqlx::PgConnection;

use super::create::find_shared_skus;
use super::{GoodId, LotId, lot};
use crate::activity::RangeId;
use crate::application::ApplicationId;
use crate::catalog::SkuId;
use crate::event::Outbox;
use crate::platform::database::column;
use crate::platform::error::{Error, Result};
use crate::platform::invalidation::CACHE_TTL;
use crate::platform::money::Money;
use crate::platform::shop::Shop;

const GOODS_AT_A_TIME: usize = 10_000;

/// Fails as `Unavailable` if a range has started since the correction was decided: decide it again.
pub async fn correct(connection: &mut PgConnection, shop: &Shop, ids: &[ApplicationId]) -> Result<()> {
    let goods: Vec<(LotId, ApplicationId, SkuId)> =
        sqlx::query_as("SELECT lot_id, id, sku_id FROM goods WHERE id = ANY($1) ORDER BY id")
            .bind(ids)
            .fetch_all(&mut *connection)
            .await?;
    lot::lock_for_change(connection, &column(&goods, |(lot_id, ..)| *lot_id)).await?;
    let now = shop.now();
    for goods in goods.chunks(GOODS_AT_A_TIME) {
        let ids = column(goods, |(_, id, _)| *id);
        let shared_skus = find_shared_skus(connection, &column(goods, |(_, id, sku_id)| (*id, sku_id))).await?;
        let corrected: Vec<(GoodId, SkuId, RangeId, Money, i32, i32)> = sqlx::query_as(
            "UPDATE goods g
             SET range_id = a.range_id, price = a.price, limit_per_shopper = a.limit_per_shopper,
                 quantity = a.quantity, remaining = a.quantity, short = 0, version = g.version + 1,
                 reopens_at = CASE g.remaining WHEN 0 THEN $3 ELSE g.reopens_at END,
                 reallocate_at = CASE WHEN g.sku_id = ANY($4) THEN 'epoch'::timestamptz END
             FROM goods old
             JOIN applications a ON a.id = old.id
             JOIN ranges r ON r.id = old.range_id
             JOIN activities v ON v.id = r.activity_id
             WHERE old.id = ANY($1) AND (g.lot_id, g.id) = (old.lot_id, old.id)
               AND (r.starts_at > $2 OR NOT v.released) AND old.last_order = 0
             RETURNING g.id, g.sku_id, g.range_id, g.price, g.quantity - old.quantity, g.quantity",
        )
        .bind(&ids)
        .bind(now)
        .bind(now + CACHE_TTL)
        .bind(Vec::from_iter(shared_skus))
        .fetch_all(&mut *connection)
        .await?;
        if corrected.len() != ids.len() {
            return Err(Error::Unavailable("a range started while its goods were being corrected".into()));
        }
        let mut outbox = Outbox::new(now);
        for (id, sku_id, range_id, price, by, quantity) in corrected {
            let data = json!({
                "promotionGoodId": id, "skuId": sku_id, "by": by, "quantity": quantity,
                "rangeId": range_id, "price": price, "reason": "A schedule corrected it.",
            });
            outbox.add("promotion_good.adjusted", &data)?;
        }
        outbox.store(connection).await?;
    }
    Ok(())
}
