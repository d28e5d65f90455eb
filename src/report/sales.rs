//! Sales figures, from the goods' counters: their cost does not grow with the number of orders.

use async_graphql::{Enum, SimpleObject};
use sqlx::{AssertSqlSafe, FromRow, PgPool};

use crate::activity::{ActivityId, RangeId};
use crate::application;
use crate::catalog::SellerId;
use crate::platform::clock::Time;
use crate::platform::error::Result;
use crate::platform::money::Money;
use crate::platform::page::Page;
use crate::platform::scalars::Long;
use crate::platform::shop::Shop;
use crate::promotion::GoodId;

/// A report on sellers with more goods than this scans the activity's goods, instead of joining those of each application.
const MAX_JOINED_GOODS: i64 = 50_000;

/// What each line of a report is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum)]
pub enum ReportGrouping {
    /// A range.
    Range,
    /// A seller. The host shop's own goods are in a row with a null seller.
    Seller,
    /// A promotion good.
    Good,
}

/// Sales figures for a set of promotion goods.
#[derive(FromRow, SimpleObject)]
#[graphql(complex)]
pub struct SalesReport {
    #[graphql(skip)]
    pub range_id: Option<RangeId>,
    #[graphql(skip)]
    pub seller_id: Option<SellerId>,
    #[graphql(skip)]
    pub good_id: Option<GoodId>,
    /// How many goods it covers.
    goods: i32,
    /// How many of them have sold out at some time.
    sold_out_goods: i32,
    /// The units in the sale.
    quantity: Long,
    /// The units held for orders that wait for payment.
    units_reserved: Long,
    /// The units paid for, and not refunded.
    units_sold: Long,
    /// What those units were sold for.
    revenue: Money,
    /// The holds that were made.
    orders: Long,
    /// The holds that were paid for, those refunded later included.
    paid_orders: Long,
    /// `paidOrders` divided by `orders`; null without orders.
    conversion: Option<f64>,
    /// The seconds from a good's start until it first sold out; for several goods, the maximum. Null until all have
    /// sold out.
    seconds_to_sell_out: Option<f64>,
}

/// A line's sort key: a seller's id, or a range's or a good's.
pub type LineKey = (String, i64);

impl SalesReport {
    pub fn get_key(&self) -> LineKey {
        let serial = self.good_id.map(|id| id.0).or(self.range_id.map(|id| id.0));
        (self.seller_id.clone().map(|id| id.0).unwrap_or_default(), serial.unwrap_or(0))
    }
}

pub struct Filter {
    pub activity_id: ActivityId,
    pub range_id: Option<RangeId>,
    pub seller_id: Option<SellerId>,
    pub good_id: Option<GoodId>,
}

/// Without a grouping, returns one line for all goods that match the filter.
pub async fn load_lines(
    pool: &PgPool,
    shop: &Shop,
    filter: &Filter,
    grouping: Option<ReportGrouping>,
    page: &Page<LineKey>,
) -> Result<Vec<SalesReport>> {
    let (range_ids, opening_times): (Vec<RangeId>, Vec<Time>) = sqlx::query_as(
        "SELECT coalesce(array_agg(r.id), '{}'), coalesce(array_agg(greatest(r.starts_at, v.released_at)), '{}')
         FROM ranges r JOIN activities v ON v.id = r.activity_id
         WHERE v.id = $1 AND r.id = coalesce($2, r.id)",
    )
    .bind(filter.activity_id)
    .bind(filter.range_id)
    .fetch_one(pool)
    .await?;
    let last_seller_id = match grouping {
        Some(ReportGrouping::Seller) => find_last_seller(pool, filter, page).await?,
        _ => None,
    };

    let (after_seller_id, after_id) = page.after.clone().unzip();
    let is_by_seller = grouping == Some(ReportGrouping::Seller);
    let joins_applications = match grouping {
        Some(ReportGrouping::Good) => true,
        _ if filter.seller_id.is_none() && !is_by_seller => false,
        _ => {
            filter.good_id.is_none()
                && has_few_goods(pool, filter, after_seller_id.as_ref(), last_seller_id.as_ref()).await?
        }
    };
    let mut lines = Vec::new();
    for statement in format_statements(grouping, page.after.is_none(), joins_applications) {
        let query = sqlx::query_as(AssertSqlSafe(statement))
            .bind(filter.activity_id)
            .bind(&range_ids)
            .bind(&filter.seller_id)
            .bind(filter.good_id)
            .bind(&after_seller_id)
            .bind(after_id)
            .bind(last_seller_id.is_none().then(|| page.limit()))
            .bind(shop.currency.sum([]))
            .bind(&opening_times)
            .bind(&last_seller_id);
        lines.extend(query.fetch_all(pool).await?);
    }
    Ok(lines)
}

/// Returns the last seller that a page by seller can reach, if that is known without reading goods. With this bound
/// in place of a `LIMIT`, the planner can join the page's goods in bulk rather than look them up one by one.
async fn find_last_seller(pool: &PgPool, filter: &Filter, page: &Page<LineKey>) -> Result<Option<SellerId>> {
    if filter.range_id.is_some() || filter.seller_id.is_some() {
        return Ok(None);
    }
    let seller_page = Page { size: page.size, after: page.after.clone().map(|(id, _)| SellerId(id)) };
    let sellers = application::approved_sellers(pool, &[filter.activity_id], &seller_page).await?;
    Ok(sellers.into_iter().map(|(_, seller)| seller.id).max())
}

/// Returns whether the filter's seller, or else the sellers of the page, have at most `MAX_JOINED_GOODS` goods.
async fn has_few_goods(
    pool: &PgPool,
    filter: &Filter,
    after_seller_id: Option<&String>,
    last_seller_id: Option<&SellerId>,
) -> Result<bool> {
    let has_few = sqlx::query_scalar(
        "SELECT count(*) <= $5 FROM (
             (SELECT FROM applications
              WHERE activity_id = $1 AND status = 'approved' AND seller_id > coalesce($3, '')
                AND ($2::text IS NULL OR seller_id = $2) AND ($4::text IS NULL OR seller_id <= $4)
              ORDER BY seller_id LIMIT $5 + 1)
             UNION ALL
             (SELECT FROM applications
              WHERE activity_id = $1 AND status = 'approved' AND seller_id IS NULL AND $2 IS NULL AND $3 IS NULL
              LIMIT $5 + 1)
         ) goods",
    );
    let has_few = has_few.bind(filter.activity_id).bind(&filter.seller_id).bind(after_seller_id).bind(last_seller_id);
    Ok(has_few.bind(MAX_JOINED_GOODS).fetch_one(pool).await?)
}

/// Returns the statements whose rows, in this order, are the page.
fn format_statements(grouping: Option<ReportGrouping>, is_first_page: bool, joins_applications: bool) -> Vec<String> {
    // Only applications have an index by seller. With `=` for the status, the planner may scan them all by id.
    let with_applications = "applications a JOIN goods g ON g.id = a.id
        WHERE a.activity_id = $1 AND a.status BETWEEN 'approved' AND 'approved' AND ($3::text IS NULL OR a.seller_id = $3)";
    let source =
        if joins_applications { with_applications } else { "goods g WHERE ($3::text IS NULL OR g.seller_id = $3)" };
    let format_statement = |key_columns: &str, source: &str, rest: &str| {
        format!(
            "SELECT * FROM (
                 SELECT {key_columns},
                        count(*)::integer AS goods,
                        count(g.sold_out_at)::integer AS sold_out_goods,
                        coalesce(sum(g.quantity), 0) AS quantity,
                        coalesce(sum(g.reserved), 0) AS units_reserved,
                        coalesce(sum(g.sold - g.written_off), 0) AS units_sold,
                        coalesce(sum(g.revenue), 0) + $8 AS revenue,
                        coalesce(sum(g.placed_orders), 0) AS orders,
                        coalesce(sum(g.paid_orders), 0) AS paid_orders,
                        sum(g.paid_orders)::float / nullif(sum(g.placed_orders), 0) AS conversion,
                        CASE WHEN count(g.sold_out_at) = count(*) THEN extract(epoch FROM
                            max(g.sold_out_at - greatest(($9::timestamptz[])[array_position($2, g.range_id)], g.created_at))
                            FILTER (WHERE g.sold_out_at IS NOT NULL))::float
                        END AS seconds_to_sell_out
                 FROM {source} AND g.range_id = ANY($2) AND ($4::bigint IS NULL OR g.id = $4) {rest} LIMIT $7
             ) line (range_id, seller_id, good_id)"
        )
    };
    match grouping {
        None => vec![format_statement("NULL::bigint, NULL::text, NULL::bigint", source, "")],
        Some(ReportGrouping::Range) => {
            let rest = "AND g.range_id > coalesce($6, 0) GROUP BY 1 ORDER BY 1";
            vec![format_statement("g.range_id, NULL::text, NULL::bigint", source, rest)]
        }
        Some(ReportGrouping::Good) => {
            let rest = "AND a.id > coalesce($6, 0) GROUP BY a.status, 3 ORDER BY a.status, 3";
            vec![format_statement("NULL::bigint, NULL::text, g.id", with_applications, rest)]
        }
        Some(ReportGrouping::Seller) if !joins_applications => {
            let rest = "AND (g.seller_id IS NULL AND $5::text IS NULL
                     OR g.seller_id > coalesce($5, '') AND ($10::text IS NULL OR g.seller_id <= $10))
                GROUP BY 2 ORDER BY 2 NULLS FIRST";
            vec![format_statement("NULL::bigint, g.seller_id, NULL::bigint", source, rest)]
        }
        // The line without a seller comes first, and has an index of its own.
        Some(ReportGrouping::Seller) => {
            let own_goods = "AND a.status = 'approved' AND a.seller_id IS NULL GROUP BY 2";
            let sellers = "AND a.seller_id > coalesce($5, '') AND ($10::text IS NULL OR a.seller_id <= $10) GROUP BY 2 ORDER BY 2";
            let parts = is_first_page.then_some(own_goods).into_iter().chain([sellers]);
            parts
                .map(|rest| format_statement("NULL::bigint, a.seller_id, NULL::bigint", with_applications, rest))
                .collect()
        }
    }
}
