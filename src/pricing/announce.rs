//! Tells the host when a SKU's price or shelf changes. Whatever may have changed either calls
//! `announce`, which compares what is in force with what was last said.

use foldhash::HashMap;
use serde::Serialize;
use sqlx::{FromRow, PgConnection};

use super::load_sku_pricing;
use crate::catalog::SkuId;
use crate::event::Outbox;
use crate::platform::clock::Time;
use crate::platform::database::{column, distinct};
use crate::platform::error::Result;
use crate::platform::jobs;
use crate::platform::money::Money;
use crate::promotion::GoodId;

const SKUS_IN_STEP: usize = 5_000;

#[derive(FromRow)]
struct Announcement {
    sku_id: SkuId,
    price: Money,
    on_shelf: bool,
    at: Time,
    next_change_at: Option<Time>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PriceChanged<'a> {
    sku_id: &'a SkuId,
    price: Money,
    previous_price: Option<Money>,
    promotion_good_id: Option<GoodId>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Shelved<'a> {
    sku_id: &'a SkuId,
}

/// Call it after the change, with `ids` in key order. Only a lottery's locks may be taken after its own.
pub async fn announce(connection: &mut PgConnection, ids: &[SkuId], at: Time) -> Result<()> {
    let mut brought_forward = false;
    for ids in ids.chunks(SKUS_IN_STEP) {
        // Of two changes at once, the second to get the lock reads what both made of the SKU.
        let said: Vec<Announcement> =
            sqlx::query_as("SELECT * FROM sku_announcements WHERE sku_id = ANY($1) ORDER BY sku_id FOR UPDATE")
                .bind(ids)
                .fetch_all(&mut *connection)
                .await?;
        let said: HashMap<_, _> = said.iter().map(|said| (&said.sku_id, said)).collect();
        let skus = load_sku_pricing(connection, ids, at).await?;

        let (mut prices, mut shelves, mut news) = (Outbox::new(at), Outbox::new(at), Vec::new());
        for pricing in ids.iter().filter_map(|id| skus.get(id)) {
            let sku_id = &pricing.sku_id;
            let said = said.get(sku_id);
            // Catching up after downtime never goes back behind what has been said.
            let at = said.map_or(at, |said| said.at.max(at));
            let (price, on_shelf, next_change_at) = (
                pricing.get_price(at),
                pricing.is_on_shelf(at),
                pricing.get_boundaries().filter(|edge| *edge > at).min(),
            );
            let previous_price = said.map(|said| said.price);
            if previous_price != Some(price) {
                let promotion_good_id = pricing.find_effective_flash(at).map(|flash| flash.good_id);
                prices.add("sku.price_changed", &PriceChanged { sku_id, price, previous_price, promotion_good_id })?;
            }
            if said.is_none_or(|said| said.on_shelf != on_shelf) {
                shelves.add(if on_shelf { "sku.shelved" } else { "sku.unshelved" }, &Shelved { sku_id })?;
            }
            let known_change = said.and_then(|said| said.next_change_at);
            brought_forward |= next_change_at.is_some_and(|next| known_change.is_none_or(|known| next < known));
            if said.is_none_or(|said| (said.price, said.on_shelf, known_change) != (price, on_shelf, next_change_at)) {
                news.push(Announcement { sku_id: sku_id.clone(), price, on_shelf, at, next_change_at });
            }
        }
        store(connection, &news).await?;
        prices.store(connection).await?;
        shelves.store(connection).await?;
    }
    if brought_forward {
        jobs::wake_timeline(connection).await?;
    }
    Ok(())
}

async fn store(connection: &mut PgConnection, news: &[Announcement]) -> Result<()> {
    sqlx::query(
        "INSERT INTO sku_announcements (sku_id, price, on_shelf, at, next_change_at)
         SELECT * FROM unnest($1::text[], $2::numeric[], $3::boolean[], $4::timestamptz[], $5::timestamptz[])
         ON CONFLICT (sku_id) DO UPDATE
         SET price = excluded.price, on_shelf = excluded.on_shelf, at = excluded.at, next_change_at = excluded.next_change_at",
    )
    .bind(column(news, |news| &news.sku_id))
    .bind(column(news, |news| news.price))
    .bind(column(news, |news| news.on_shelf))
    .bind(column(news, |news| news.at))
    .bind(column(news, |news| news.next_change_at))
    .execute(connection)
    .await?;
    Ok(())
}

/// When the clock next changes any SKU that has been announced.
pub async fn next_due(connection: &mut PgConnection) -> Result<Option<Time>> {
    Ok(sqlx::query_scalar("SELECT min(next_change_at) FROM sku_announcements").fetch_one(connection).await?)
}

/// Some of the SKUs that change at `at`, in key order.
pub async fn due_skus(connection: &mut PgConnection, at: Time, limit: i64) -> Result<Vec<SkuId>> {
    let due = sqlx::query_scalar("SELECT sku_id FROM sku_announcements WHERE next_change_at = $1 LIMIT $2");
    Ok(distinct(due.bind(at).bind(limit).fetch_all(connection).await?))
}
