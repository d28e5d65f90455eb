//! A SKU's rules, each a price, a window and a weight. They hold for any instant, so nothing has to
//! change, or be dropped from a cache, when a window opens or closes.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use sqlx::{FromRow, PgConnection};

use super::ordinary::{Listing, OrdinaryPrices, Window, load_ordinary_prices};
use crate::catalog::SkuId;
use crate::platform::clock::Time;
use crate::platform::database::{distinct, keyed};
use crate::platform::error::Result;
use crate::platform::money::Money;
use crate::promotion::{GoodId, range_paused_at};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SkuPricing {
    pub sku_id: SkuId,
    pub discontinued: bool,
    pub ordinary: OrdinaryPrices,
    /// Its promotion goods.
    pub flashes: Vec<FlashOffer>,
    /// When a promotion good of another SKU keeps it off the shelf.
    hidden: Vec<Window>,
}

#[derive(Clone, Debug, FromRow, Serialize, Deserialize)]
pub struct FlashOffer {
    pub good_id: GoodId,
    /// As approved, before the cap.
    pub price: Money,
    #[sqlx(flatten)]
    pub window: Window,
    /// It is neither paused nor sold out.
    pub sets_price: bool,
    pub reveal_at: Time,
    pub(super) created_at: Time,
    /// When `sets_price` last became false.
    pub(super) closed_at: Option<Time>,
    /// Since when its range or its activity has been paused, which `sets_price` ignores.
    pub(super) range_paused_at: Option<Time>,
    /// The oldest first.
    pub(super) former_prices: Option<Json<Vec<FormerPrice>>>,
}

/// A price that a good had during its range, until an operator changed it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FormerPrice {
    pub price: Money,
    pub until: Time,
}

impl SkuPricing {
    pub fn get_price(&self, at: Time) -> Money {
        self.find_effective_flash(at).map_or_else(|| self.ordinary.get_price(at), |flash| flash.price)
    }

    pub fn find_flash(&self, at: Time) -> Option<&FlashOffer> {
        self.flashes.iter().find(|flash| flash.window.contains(at))
    }

    /// Returns the goods whose ranges have not ended at `at`, the earliest first.
    pub fn list_current_goods(&self, at: Time) -> Vec<GoodId> {
        let flashes = self.flashes.iter().filter(|flash| at < flash.window.ends_at);
        distinct(flashes.map(|flash| (flash.window.starts_at, flash.good_id))).into_iter().map(|(_, id)| id).collect()
    }

    /// Returns the good that sets the price at `at`: it can be ordered, and the ordinary price does not cap it.
    pub(super) fn find_effective_flash(&self, at: Time) -> Option<&FlashOffer> {
        let flash = self
            .find_flash(at)
            .filter(|flash| flash.sets_price && flash.range_paused_at.is_none() && !self.discontinued);
        flash.filter(|flash| self.ordinary.cap_price(flash.price, at) == flash.price)
    }

    pub fn is_on_shelf(&self, at: Time) -> bool {
        self.is_on_shelf_with(self.ordinary.listing, at)
    }

    pub(super) fn is_on_shelf_with(&self, listing: Listing, at: Time) -> bool {
        let hidden = self.hidden.iter().any(|window| window.contains(at));
        !listing.discontinued && (self.find_flash(at).is_some() || listing.listed && !hidden)
    }

    /// Returns the instants at which the clock alone can change its price or shelf.
    pub fn get_boundaries(&self) -> impl Iterator<Item = Time> {
        let rules = self.ordinary.rules.iter().map(|rule| rule.window);
        let windows = rules.chain(self.flashes.iter().map(|flash| flash.window)).chain(self.hidden.iter().copied());
        windows.flat_map(|window| [window.starts_at, window.ends_at])
    }
}

/// Loads the pricing of those SKUs that exist, valid for any instant from `since` on, in two statements.
pub async fn load_sku_pricing(
    connection: &mut PgConnection,
    ids: &[SkuId],
    since: Time,
) -> Result<HashMap<SkuId, SkuPricing>> {
    let mut pricing = HashMap::default();
    for (sku_id, ordinary) in load_ordinary_prices(&mut *connection, ids, since).await? {
        let discontinued = ordinary.listing.discontinued;
        pricing.insert(
            sku_id.clone(),
            SkuPricing { sku_id, discontinued, ordinary, flashes: Vec::new(), hidden: Vec::new() },
        );
    }

    #[derive(FromRow)]
    struct RelatedGood {
        own: bool,
        #[sqlx(flatten)]
        flash: FlashOffer,
    }
    // A range that was released late did not run before that.
    let goods = sqlx::query(concat!(
        "SELECT related.*, greatest(r.starts_at, v.released_at) AS starts_at, least(r.ends_at, removed_at) AS ends_at,
                v.reveal_at, ",
        range_paused_at!(),
        " AS range_paused_at
         FROM (
             SELECT sku_id AS key, true AS own, id AS good_id, range_id, price, created_at, closed_at,
                    removed_at, former_prices, remaining > 0 AND NOT paused AS sets_price
             FROM goods WHERE sku_id = ANY($1)
             UNION ALL
             SELECT s.id, false, g.id, g.range_id, g.price, g.created_at, g.closed_at, g.removed_at, NULL::jsonb, false
             FROM activities v
             JOIN skus s ON s.id = ANY($1)
             JOIN lots l ON l.activity_id = v.id AND l.product_id = s.product_id
             JOIN goods g ON g.lot_id = l.id AND g.sku_id <> s.id
             JOIN skus sibling ON sibling.id = g.sku_id AND NOT sibling.discontinued
             WHERE v.hides_other_skus AND v.ends_at > $2
         ) related
         JOIN ranges r ON r.id = related.range_id AND r.ends_at > $2
         JOIN activities v ON v.id = r.activity_id AND v.released_at < r.ends_at AND NOT v.deleted",
    ))
    .bind(ids)
    .bind(since)
    .fetch_all(connection)
    .await?;
    for (sku_id, RelatedGood { own, flash }) in keyed::<SkuId, RelatedGood>(goods)? {
        pricing
            .entry(sku_id)
            .and_modify(|pricing| if own { pricing.flashes.push(flash) } else { pricing.hidden.push(flash.window) });
    }
    Ok(pricing)
}

/// `ids` in key order, with the SKUs that their promotion goods take off the shelf.
pub async fn with_hidden_siblings(connection: &mut PgConnection, ids: Vec<SkuId>) -> Result<Vec<SkuId>> {
    let siblings: Vec<SkuId> = sqlx::query_scalar(
        "SELECT DISTINCT s.id
         FROM activities v
         JOIN ranges r ON r.activity_id = v.id
         JOIN goods g ON g.range_id = r.id AND g.sku_id = ANY($1)
         JOIN lots l ON l.id = g.lot_id
         JOIN skus s ON s.product_id = l.product_id
         WHERE v.hides_other_skus AND v.released AND NOT v.deleted AND r.ended_through < 9223372036854775807",
    )
    .bind(&ids)
    .fetch_all(connection)
    .await?;
    Ok(distinct(ids.into_iter().chain(siblings)))
}
