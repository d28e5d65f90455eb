//! Promotion goods: one SKU on sale in one range, and its stock.

mod correct;
mod create;
mod eligibility;
pub mod events;
pub mod live;
pub mod lot;
mod range_controls;
mod recent;
mod stock;

use async_graphql::SimpleObject;
use serde::{Deserialize, Serialize};
use sqlx::{AssertSqlSafe, FromRow, PgExecutor};

pub use self::correct::correct;
pub use self::create::create_goods;
pub use self::eligibility::{Eligibility, MAX_CONDITIONS};
pub use self::lot::LotId;
pub(crate) use self::range_controls::range_paused_at;
pub use self::range_controls::{RangeControls, Restriction, list_paused_activities, load_range_controls};
pub use self::stock::{GoodSettings, Phase, Stock, load_settings};
use crate::activity::{ActivityId, Range, RangeId};
use crate::catalog::{SellerId, SkuId, Spec};
use crate::platform::clock::Time;
use crate::platform::error::Result;
use crate::platform::money::Money;
use crate::platform::page::Page;

crate::serial_id!(GoodId);

/// One SKU on sale in one range. `quantity` always equals `remaining` + `reserved` + `sold`.
#[derive(Clone, Debug, FromRow, Serialize, Deserialize, SimpleObject)]
#[graphql(complex)]
pub struct PromotionGood {
    /// The id, for `orderPlace`.
    pub id: GoodId,
    #[graphql(skip)]
    pub lot_id: LotId,
    #[graphql(skip)]
    pub activity_id: ActivityId,
    #[graphql(skip)]
    pub range_id: RangeId,
    #[graphql(skip)]
    pub sku_id: SkuId,
    #[graphql(skip)]
    pub seller_id: Option<SellerId>,
    /// The product's name at the time of the application.
    pub name: String,
    /// The product's image URL at the time of the application.
    pub image_url: Option<String>,
    /// The SKU's specs at the time of the application.
    #[sqlx(json)]
    pub specs: Vec<Spec>,
    /// Labels for the storefront.
    pub tags: Vec<String>,
    /// The sort key that an operator set for `promotionGoods(sort: POSITION)`.
    pub position: Option<i32>,
    /// As approved. `OrdinaryPrices::get_displayed_prices` caps it, and `original_price` too.
    #[graphql(skip)]
    pub price: Money,
    #[graphql(skip)]
    pub original_price: Money,
    /// The maximum number of units that a shopper may hold or buy, over all SKUs of the product.
    pub limit_per_shopper: i32,
    /// The units in the sale.
    pub quantity: i32,
    /// The number of free units; up to 250 ms old. Subscribe to `slotStock` for updates.
    pub remaining: i32,
    /// The units held for orders that wait for payment.
    pub reserved: i32,
    /// The units paid for.
    pub sold: i32,
    /// The good's own pause.
    #[graphql(skip)]
    pub paused: bool,
    /// Its range or its activity is paused.
    #[graphql(skip)]
    pub is_range_paused: bool,
    /// Its range has an eligibility.
    #[graphql(skip)]
    pub is_restricted: bool,
    /// Whether an operator removed it while its range ran. It is then in no list of goods, and its `status` is `ENDED`.
    pub removed: bool,
    /// The number of shoppers on its waitlist; up to 250 ms old.
    #[graphql(name = "waitlistLength")]
    pub waiting: i32,
    #[graphql(skip)]
    pub released: bool,
    #[graphql(skip)]
    pub reveal_at: Time,
    /// The start of its range.
    #[graphql(skip)]
    pub starts_at: Time,
    /// The end of its range, or the time of its removal.
    #[graphql(skip)]
    pub ends_at: Time,
    #[graphql(skip)]
    pub version: i64,
    /// Its range is a raffle.
    #[graphql(skip)]
    pub is_raffled: bool,
    #[graphql(skip)]
    pub are_entrants_queued: bool,
}

impl PromotionGood {
    /// Takes over counters that are newer than its own.
    pub fn catch_up(&mut self, level: live::StockLevel) {
        if level.version > self.version {
            (self.version, self.paused, self.waiting) = (level.version, level.paused, level.waiting);
            (self.remaining, self.reserved, self.sold) = (level.remaining, level.reserved, level.sold);
            self.quantity = level.remaining + level.reserved + level.sold;
        }
    }
}

/// The select list and tables of a `PromotionGood`, as `g`, `a`, `r` and `v`.
macro_rules! select_goods {
    () => {
        concat!(
            "SELECT g.id, g.lot_id, g.range_id, g.sku_id, g.price, g.limit_per_shopper, g.paused,
                g.quantity, g.remaining, g.reserved, g.sold, g.waiting, g.version,
                r.entries_close_at IS NOT NULL AS is_raffled, r.are_entrants_queued,
                a.activity_id, a.seller_id, a.name, a.image_url, a.specs, a.tags, a.position, a.original_price,
                v.released, v.reveal_at, r.starts_at, least(r.ends_at, g.removed_at) AS ends_at,
                g.removed_at IS NOT NULL AS removed, r.eligibility IS NOT NULL AS is_restricted, ",
            range_paused_at!(),
            " IS NOT NULL AS is_range_paused
         FROM goods g
         JOIN applications a ON a.id = g.id
         JOIN ranges r ON r.id = g.range_id
         JOIN activities v ON v.id = a.activity_id AND NOT v.deleted "
        )
    };
}

/// Those of `skus` that have a good whose range is running, in key order.
pub async fn on_sale(executor: impl PgExecutor<'_>, skus: &[SkuId], now: Time) -> Result<Vec<SkuId>> {
    Ok(sqlx::query_scalar(
        "SELECT DISTINCT g.sku_id FROM goods g JOIN ranges r ON r.id = g.range_id
         WHERE g.sku_id = ANY($1) AND r.starts_at <= $2 AND r.ends_at > $2
         ORDER BY g.sku_id",
    )
    .bind(skus)
    .bind(now)
    .fetch_all(executor)
    .await?)
}

/// Those of drafts too.
pub async fn by_ids(executor: impl PgExecutor<'_>, ids: &[GoodId]) -> Result<Vec<PromotionGood>> {
    Ok(sqlx::query_as(concat!(select_goods!(), "WHERE g.id = ANY($1)")).bind(ids).fetch_all(executor).await?)
}

pub async fn list_seller_good_ids(
    executor: impl PgExecutor<'_>,
    range: &Range,
    seller_id: &SellerId,
) -> Result<Vec<GoodId>> {
    Ok(sqlx::query_scalar(
        "SELECT id FROM applications
         WHERE activity_id = $1 AND seller_id = $2 AND status = 'approved' AND range_id = $3
         ORDER BY id",
    )
    .bind(range.activity_id)
    .bind(seller_id)
    .bind(range.id)
    .fetch_all(executor)
    .await?)
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Filter {
    pub seller_id: Option<SellerId>,
    pub in_stock: Option<bool>,
    pub tag: Option<String>,
    pub search: Option<String>,
}

/// Conditions on a good `g` and its application `a`, for a `Filter`'s `in_stock` as `$5`, `tag` as `$6` and `search` as `$7`.
pub const FILTER_CONDITIONS: &str = "g.removed_at IS NULL
    AND ($5::boolean IS NULL OR (g.remaining > 0) = $5)
    AND ($6::text IS NULL OR $6 = ANY(a.tags))
    AND ($7::text IS NULL OR strpos(lower(a.name), lower($7)) > 0)";

/// A page of each range's goods, in the order of their applications. `ranges` is not empty.
pub async fn list(
    executor: impl PgExecutor<'_>,
    ranges: &[RangeId],
    filter: &Filter,
    page: &Page<GoodId>,
    sharded: bool,
) -> Result<Vec<PromotionGood>> {
    let page_of = |range: &str| {
        // `BETWEEN` and the longer order hold the planner to one index. With `=` it may walk a whole table by id.
        let walk = match filter.seller_id {
            Some(_) => format!(
                "g.range_id = {range} AND a.activity_id = (SELECT activity_id FROM ranges WHERE id = {range})
                 AND a.seller_id = $4 AND a.status BETWEEN 'approved' AND 'approved' AND a.id > coalesce($2, 0)
                 ORDER BY a.status, a.id"
            ),
            None => {
                format!("g.range_id BETWEEN {range} AND {range} AND g.id > coalesce($2, 0) ORDER BY g.range_id, g.id")
            }
        };
        format!("({} WHERE {FILTER_CONDITIONS} AND {walk} LIMIT $3)", select_goods!())
    };
    // Citus cannot repeat a query with a limit for each row, so there each range has its own.
    let statement = if sharded {
        let pages: Vec<_> = (1..=ranges.len()).map(|index| page_of(&format!("($1::bigint[])[{index}]"))).collect();
        format!("SELECT * FROM ({}) page ORDER BY range_id, id", pages.join(" UNION ALL "))
    } else {
        format!("SELECT page.* FROM unnest($1::bigint[]) requested CROSS JOIN LATERAL {} page", page_of("requested"))
    };
    Ok(sqlx::query_as(AssertSqlSafe(statement))
        .bind(ranges)
        .bind(page.after)
        .bind(page.limit())
        .bind(&filter.seller_id)
        .bind(filter.in_stock)
        .bind(&filter.tag)
        .bind(&filter.search)
        .fetch_all(executor)
        .await?)
}
