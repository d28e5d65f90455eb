//! Sort orders, their SQL keys, and cursors.

use async_graphql::Enum;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::platform::error::{Error, Result};
use crate::promotion::GoodId;

/// A sort order for promotion goods. Ties are in application order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Enum, Serialize, Deserialize)]
#[graphql(name = "PromotionGoodSort")]
pub enum GoodSort {
    /// The lowest `price` first.
    PriceAsc,
    /// The highest `price` first.
    PriceDesc,
    /// The largest discount first, as a share of `originalPrice`.
    DiscountDesc,
    /// The most units `sold` first. A good that sells while a client pages can move to a page that was read already.
    SoldDesc,
    /// The lowest `position` first, and goods without one last.
    Position,
}

/// With `PRICE_CAP`, gives the ordinary price that `OrdinaryPrices::get_displayed_prices` applies at `$10`. A test
/// compares the resulting order with the displayed prices.
///
/// The cap is null, which `least` ignores, once the range has ended, and for a SKU that has no rule in force and never
/// cost more than now: its price is at least the good's original price. So most goods need no join to their SKU.
const PRICE_CAP_JOINS: &str = "
    LEFT JOIN (
        SELECT DISTINCT ON (p.sku_id) p.sku_id, CASE p.weight WHEN 0 THEN s.price ELSE p.price END AS price
        FROM price_rules p JOIN skus s ON s.id = p.sku_id
        WHERE CASE p.weight WHEN 0 THEN p.price > s.price ELSE p.starts_at <= $10 AND p.ends_at > greatest($10, $11) END
          AND p.sku_id IN (SELECT sku_id FROM goods WHERE range_id = $1 AND ($9::bigint[] IS NULL OR id = ANY($9)))
        ORDER BY p.sku_id, p.weight DESC, p.price
    ) cap ON cap.sku_id = g.sku_id";
const PRICE_CAP: &str = "CASE WHEN $10 < $12 THEN cap.price END";

impl GoodSort {
    /// Returns an expression that ascends in this order, and the joins that it needs beside `g` and `a`.
    pub(super) fn format_key(self) -> (String, &'static str) {
        let price = format!("least(g.price, {PRICE_CAP})");
        match self {
            Self::PriceAsc => (price, PRICE_CAP_JOINS),
            Self::PriceDesc => (format!("-{price}"), PRICE_CAP_JOINS),
            Self::DiscountDesc => {
                // The expression of `goods.price_ratio`, on the capped prices.
                let ratio = format!("coalesce({price} * 1e12 / nullif(least(g.original_price, {PRICE_CAP}), 0), 1e12)");
                (format!("CASE WHEN cap.price IS NULL THEN g.price_ratio ELSE {ratio}::bigint END"), PRICE_CAP_JOINS)
            }
            Self::SoldDesc => ("-g.sold".into(), ""),
            Self::Position => ("a.position".into(), ""),
        }
    }
}

/// The last good of a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub enum GoodCursor {
    Unsorted(GoodId),
    /// The key is `None` for a good without a position.
    Sorted(GoodSort, Option<Decimal>, GoodId),
}

impl GoodCursor {
    /// Returns the sort key and the id, or an error if the cursor belongs to another order.
    pub fn unpack(self, sort: Option<GoodSort>) -> Result<(Option<Decimal>, GoodId)> {
        match self {
            Self::Unsorted(id) if sort.is_none() => Ok((None, id)),
            Self::Sorted(cursor_sort, key, id) if sort == Some(cursor_sort) => Ok((key, id)),
            _ => Err(Error::BadRequest("`after` is a cursor of another `sort`. Start again without it.".into())),
        }
    }
}
