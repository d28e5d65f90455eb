//! A SKU's price without a flash sale, which is also the most that a flash sale may charge.

use std::cmp::Reverse;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, PgExecutor, Row};

use crate::catalog::SkuId;
use crate::platform::clock::Time;
use crate::platform::error::Result;
use crate::platform::money::Money;
use crate::promotion::PromotionGood;

/// A half-open interval of time.
#[derive(Clone, Copy, Debug, PartialEq, FromRow, Serialize, Deserialize)]
pub struct Window {
    pub starts_at: Time,
    pub ends_at: Time,
}

impl Window {
    pub fn contains(self, at: Time) -> bool {
        self.starts_at <= at && at < self.ends_at
    }

    /// Returns the instants that both windows contain, if there are any.
    pub fn intersect(self, other: Self) -> Option<Self> {
        let (starts_at, ends_at) = (self.starts_at.max(other.starts_at), self.ends_at.min(other.ends_at));
        (starts_at < ends_at).then_some(Self { starts_at, ends_at })
    }
}

/// The catalog's flags that decide whether a SKU can be bought.
#[derive(Clone, Copy, Debug, PartialEq, FromRow, Serialize, Deserialize)]
pub(super) struct Listing {
    pub listed: bool,
    pub discontinued: bool,
}

/// A scheduled price, or with weight 0 a former state of the SKU in the catalog.
#[derive(Clone, Debug, PartialEq, FromRow, Serialize, Deserialize)]
pub(super) struct Rule {
    pub price: Money,
    pub weight: i32,
    #[sqlx(flatten)]
    pub window: Window,
    pub set_at: Time,
    /// Meaningful only with weight 0.
    #[sqlx(flatten)]
    pub listing: Listing,
}

/// A SKU's catalog price and price rules. Rules carry their windows, so the value stays valid as time passes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OrdinaryPrices {
    catalog_price: Money,
    pub(super) listing: Listing,
    pub(super) rules: Vec<Rule>,
}

/// The values of `PromotionGood.price` and `PromotionGood.originalPrice`.
#[derive(Clone, Copy, Debug)]
pub struct DisplayedPrices {
    pub price: Money,
    pub original_price: Money,
}

impl OrdinaryPrices {
    /// Returns the price at `at` without a flash sale.
    pub fn get_price(&self, at: Time) -> Money {
        self.select_price(|rule| rule.window.contains(at) && rule.set_at <= at)
    }

    /// Returns what a good that was approved at `flash_price` costs at `at`.
    pub fn cap_price(&self, flash_price: Money, at: Time) -> Money {
        flash_price.min(self.get_price(at))
    }

    /// Caps both prices of `good`, so that it shows no discount that does not exist. A good that has ended keeps its
    /// approved prices. An upcoming one is capped only by rules that apply already, since future rules are private.
    pub fn get_displayed_prices(&self, good: &PromotionGood, now: Time) -> DisplayedPrices {
        let cap = |price: Money| {
            if now >= good.ends_at {
                price
            } else if now >= good.starts_at {
                self.cap_price(price, now)
            } else {
                price.min(self.select_price(|rule| rule.window.contains(now) && rule.window.contains(good.starts_at)))
            }
        };
        DisplayedPrices { price: cap(good.price), original_price: cap(good.original_price) }
    }

    /// Returns the lowest price during `window`, and whether a scheduled rule sets it.
    pub fn find_lowest_price(&self, window: Window) -> (Money, bool) {
        let boundaries = self.get_boundaries().filter(|at| window.contains(*at));
        let price = boundaries.map(|at| self.get_price(at)).fold(self.get_price(window.starts_at), Money::min);
        let sets_price =
            |rule: &Rule| rule.weight > 0 && rule.price == price && rule.window.intersect(window).is_some();
        (price, self.rules.iter().any(sets_price))
    }

    /// Returns the instants at which a rule starts or stops to apply.
    pub(super) fn get_boundaries(&self) -> impl Iterator<Item = Time> {
        self.rules.iter().flat_map(|rule| [rule.window.starts_at, rule.window.ends_at, rule.set_at])
    }

    /// Returns the price of the matching rule with the highest weight; on a tie, the lower price.
    pub(super) fn select_price(&self, predicate: impl Fn(&Rule) -> bool) -> Money {
        let rules = self.rules.iter().filter(|rule| predicate(rule));
        rules.max_by_key(|rule| (rule.weight, Reverse(rule.price))).map_or(self.catalog_price, |rule| rule.price)
    }

    /// Returns the flags that the SKU had at `at`.
    pub(super) fn get_listing(&self, at: Time) -> Listing {
        let former_state = self.rules.iter().find(|rule| rule.weight == 0 && rule.window.contains(at));
        former_state.map_or(self.listing, |rule| rule.listing)
    }
}

/// Loads the prices of those SKUs that exist, valid for any instant from `since` on.
pub async fn load_ordinary_prices(
    executor: impl PgExecutor<'_>,
    sku_ids: &[SkuId],
    since: Time,
) -> Result<HashMap<SkuId, OrdinaryPrices>> {
    let rows = sqlx::query(
        "SELECT s.id, s.price AS catalog_price, s.listed AS is_listed, s.discontinued AS is_discontinued,
                p.price, p.weight, p.starts_at, p.ends_at, p.set_at, p.listed, p.discontinued
         FROM skus s
         LEFT JOIN price_rules p ON p.sku_id = s.id AND p.sku_id = ANY($1) AND p.ends_at > $2
         WHERE s.id = ANY($1)",
    )
    .bind(sku_ids)
    .bind(since)
    .fetch_all(executor)
    .await?;
    let mut prices: HashMap<SkuId, OrdinaryPrices> = HashMap::default();
    for row in &rows {
        let listing = Listing { listed: row.try_get("is_listed")?, discontinued: row.try_get("is_discontinued")? };
        let without_rules = OrdinaryPrices { catalog_price: row.try_get("catalog_price")?, listing, rules: Vec::new() };
        let sku = prices.entry(row.try_get("id")?).or_insert(without_rules);
        if row.try_get::<Option<i32>, _>("weight")?.is_some() {
            sku.rules.push(Rule::from_row(row)?);
        }
    }
    Ok(prices)
}
