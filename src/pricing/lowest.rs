//! The lowest price of the 30 days before a range starts, which EU shops must show beside a discount.

use std::collections::HashMap;

use chrono::TimeDelta;
use sqlx::PgConnection;

use super::ordinary::Window;
use super::sku_pricing::{FlashOffer, SkuPricing, load_sku_pricing};
use crate::catalog::SkuId;
use crate::platform::clock::Time;
use crate::platform::database::distinct;
use crate::platform::error::Result;
use crate::platform::money::Money;

pub const LOOK_BACK: TimeDelta = TimeDelta::days(30);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LowestPriceKey {
    pub sku_id: SkuId,
    /// The start of the range.
    pub starts_at: Time,
    /// Whether future price rules and unrevealed goods count.
    pub includes_private: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct LowestPrice {
    pub price: Money,
    /// The next instant at which time alone can change `price`.
    pub expires_at: Option<Time>,
}

pub async fn load_lowest_prices(
    connection: &mut PgConnection,
    keys: &[LowestPriceKey],
    now: Time,
) -> Result<HashMap<LowestPriceKey, LowestPrice>> {
    let since = keys.iter().map(|key| key.starts_at - LOOK_BACK).fold(now, Time::min);
    let skus = load_sku_pricing(connection, &distinct(keys.iter().map(|key| key.sku_id.clone())), since).await?;
    let calculate_entry = |key: &LowestPriceKey| {
        let sku = skus.get(&key.sku_id)?;
        let price = sku.find_lowest_price(key.starts_at, (!key.includes_private).then_some(now));
        let changes = sku.get_boundaries().chain(sku.flashes.iter().map(|flash| flash.reveal_at));
        Some((key.clone(), LowestPrice { price, expires_at: changes.filter(|at| *at > now).min() }))
    };
    Ok(keys.iter().filter_map(calculate_entry).collect())
}

impl SkuPricing {
    /// Returns the lowest price that a shopper could pay in the 30 days before `starts_at`, or the ordinary price if the
    /// SKU was never for sale then. With `public_at`, only the rules and goods that are public at that instant count.
    pub fn find_lowest_price(&self, starts_at: Time, public_at: Option<Time>) -> Money {
        let period = Window { starts_at: starts_at - LOOK_BACK, ends_at: starts_at };
        let known_until = public_at.map_or(starts_at, |at| at.min(starts_at));
        let boundaries = self.get_boundaries().chain(self.ordinary.get_boundaries());
        let ordinary_prices = boundaries
            .filter(|at| period.contains(*at) && *at <= known_until)
            .chain([period.starts_at.min(known_until)])
            .filter(|at| self.is_on_shelf_with(self.ordinary.get_listing(*at), *at))
            // A backdated rule can lower the result, but never hides a price that did apply.
            .flat_map(|at| [self.ordinary.get_price(at), self.ordinary.select_price(|rule| rule.window.contains(at))]);
        let flash_prices = (self.flashes.iter())
            .filter(|flash| public_at.is_none_or(|at| flash.reveal_at <= at))
            .flat_map(|flash| self.list_flash_prices(flash, period));
        ordinary_prices.chain(flash_prices).min().unwrap_or_else(|| self.ordinary.get_price(known_until))
    }

    /// Returns the prices at which `flash` could be ordered at some instant of `period`.
    fn list_flash_prices(&self, flash: &FlashOffer, period: Window) -> impl Iterator<Item = Money> {
        let former_prices = flash.former_prices.iter().flat_map(|prices| prices.iter());
        let prices = former_prices.map(|former| (former.price, former.until)).chain([(flash.price, period.ends_at)]);
        let mut starts_at = period.starts_at;
        prices.filter_map(move |(price, ends_at)| {
            let window = Window { starts_at: std::mem::replace(&mut starts_at, ends_at), ends_at };
            self.was_for_sale(flash, window.intersect(period)?).then_some(price)
        })
    }

    /// Whether `flash` could be ordered at some instant of `period`. For the future, its present state is assumed.
    fn was_for_sale(&self, flash: &FlashOffer, period: Window) -> bool {
        let open_until = if flash.sets_price { Some(flash.window.ends_at) } else { flash.closed_at };
        let open_until = open_until.map(|until| flash.range_paused_at.map_or(until, |paused_at| paused_at.min(until)));
        let open =
            open_until.and_then(|ends_at| flash.window.intersect(Window { starts_at: flash.created_at, ends_at }));
        open.and_then(|open| open.intersect(period)).is_some_and(|open| {
            let boundaries = self.ordinary.get_boundaries().filter(|at| open.contains(*at));
            boundaries.chain([open.starts_at]).any(|at| !self.ordinary.get_listing(at).discontinued)
        })
    }
}
