//! What would go wrong if an activity ran as it stands.
//!
//! SQL selects the goods that can have a finding, without joining every good to its SKU. Only those are loaded with their
//! price history and checked.

use async_graphql::SimpleObject;
use foldhash::HashSet;
use rust_decimal::Decimal;
use sqlx::{AssertSqlSafe, FromRow, PgConnection};

use crate::activity::{self, Activity, Range, overlap};
use crate::catalog::SkuId;
use crate::platform::clock::Time;
use crate::platform::database::column;
use crate::platform::error::Result;
use crate::platform::money::Money;
use crate::platform::shards;
use crate::pricing::{self, LOOK_BACK, SkuPricing, Window};
use crate::promotion::GoodId;

const MAX_FINDINGS: usize = 1_000;
const GOODS_PER_STATEMENT: usize = 2_000;

/// A likely mistake in an activity's setup.
#[derive(Clone, SimpleObject)]
#[graphql(complex)]
pub struct Finding {
    /// One of NOT_RELEASED, SKIPPED_RANGE, SKU_OVERLAP, EMPTY_RANGE, PENDING_APPLICATIONS, DEEP_CUT, DISCONTINUED,
    /// STOCK_SHORT, SCHEDULED_PRICE_LOWER, CATALOG_PRICE_LOWER, NO_PRICE_CUT, STOCK_UNCHECKED, and MORE when the list is
    /// truncated at 1,000.
    code: &'static str,
    /// A description of the problem, with the values involved.
    message: String,
    #[graphql(skip)]
    pub good_id: Option<GoodId>,
}

/// The most severe first, so that truncating a long list never drops a likely typo.
const CODES: [&str; 12] = [
    "NOT_RELEASED",
    "SKIPPED_RANGE",
    "SKU_OVERLAP",
    "EMPTY_RANGE",
    "PENDING_APPLICATIONS",
    "DEEP_CUT",
    "DISCONTINUED",
    "STOCK_SHORT",
    "SCHEDULED_PRICE_LOWER",
    "CATALOG_PRICE_LOWER",
    "NO_PRICE_CUT",
    "STOCK_UNCHECKED",
];

fn get_rank(code: &str) -> usize {
    CODES.iter().position(|known| *known == code).unwrap_or(CODES.len())
}

/// Together these select every good for which `check_good` can find something, each with the most severe code that its
/// reason can lead to. `$1` is the activity, `$2` its ranges that have not ended, `$3` the ranges of other
/// activities in the 30 days before, and `$4` the start of those days.
const CANDIDATE_QUERIES: [&str; 4] = [
    // The index `applications_to_review` has this condition.
    "SELECT id, CASE WHEN price < original_price THEN 'DEEP_CUT' ELSE 'CATALOG_PRICE_LOWER' END
     FROM applications
     WHERE activity_id = $1 AND range_id = ANY($2)
       AND status = 'approved' AND (price * 10 < original_price OR price = original_price)",
    // The allocation of a SKU's stock marks every good that the stock does not cover.
    "SELECT id, CASE WHEN short > 0 OR is_overcommitted THEN 'STOCK_SHORT' ELSE 'STOCK_UNCHECKED' END
     FROM goods
     WHERE range_id = ANY($2) AND (short > 0 OR is_overcommitted OR reallocate_at = 'epoch')",
    // A SKU without any price rule has kept its price since the application, and was never discontinued.
    "SELECT DISTINCT g.id, CASE WHEN s.discontinued THEN 'DISCONTINUED' ELSE 'SCHEDULED_PRICE_LOWER' END
     FROM price_rules p
     JOIN goods g ON g.sku_id = p.sku_id
     JOIN skus s ON s.id = p.sku_id
     WHERE g.range_id = ANY($2) AND (s.discontinued OR s.price <= g.price OR p.price <= g.price AND p.ends_at > $4)",
    "SELECT DISTINCT g.id, 'NO_PRICE_CUT'
     FROM goods g
     JOIN (SELECT sku_id, price, former_prices FROM goods WHERE range_id = ANY($3) /* fence */) earlier
         ON earlier.sku_id = g.sku_id
     WHERE g.range_id = ANY($2) AND (earlier.price <= g.price OR earlier.former_prices IS NOT NULL)",
];

#[derive(FromRow)]
struct Good {
    id: GoodId,
    sku_id: SkuId,
    price: Money,
    original_price: Money,
    /// The units that the sale has yet to sell, `short` included.
    promised: i32,
    stock: i32,
    /// How many of them the stock does not cover, after its sales and the SKU's earlier goods.
    short: i32,
    awaits_allocation: bool,
    #[sqlx(flatten)]
    window: Window,
}

pub async fn list_findings(connection: &mut PgConnection, activity: &Activity, now: Time) -> Result<Vec<Finding>> {
    let ranges = activity::list_ranges(&mut *connection, &[activity.id]).await?;
    let mut findings = check_activity(connection, activity, &ranges, now).await?;
    let candidates = list_candidates(connection, activity, &ranges, now).await?;
    let mut is_complete = true;
    for chunk in candidates.chunks(GOODS_PER_STATEMENT) {
        if findings.get(MAX_FINDINGS).is_some_and(|first_omitted| get_rank(first_omitted.code) <= chunk[0].0) {
            is_complete = false;
            break;
        }
        let goods = load_goods(connection, &column(chunk, |(_, id)| *id)).await?;
        let sku_ids = column(&goods, |good| good.sku_id.clone());
        let skus = pricing::load_sku_pricing(connection, &sku_ids, (activity.starts_at - LOOK_BACK).min(now)).await?;
        findings.extend(goods.iter().filter_map(|good| Some(check_good(good, skus.get(&good.sku_id)?, now))).flatten());
        findings.sort_by_key(|finding| (get_rank(finding.code), finding.good_id));
    }
    if let Some(omitted_count @ 1..) = findings.len().checked_sub(MAX_FINDINGS) {
        findings.truncate(MAX_FINDINGS);
        let qualifier = if is_complete { "" } else { "At least " };
        let message = format!("{qualifier}{omitted_count} more findings are not listed.");
        findings.push(Finding { code: "MORE", message, good_id: None });
    }
    Ok(findings)
}

/// Returns each candidate once, with the rank of its most severe possible finding, in the order of those ranks.
async fn list_candidates(
    connection: &mut PgConnection,
    activity: &Activity,
    ranges: &[Range],
    now: Time,
) -> Result<Vec<(usize, GoodId)>> {
    let range_ids: Vec<_> = ranges.iter().filter(|range| range.ends_at > now).map(|range| range.id).collect();
    let since = activity.starts_at - LOOK_BACK;
    let earlier_range_ids: Vec<i64> =
        sqlx::query_scalar("SELECT id FROM ranges WHERE activity_id <> $1 AND ends_at > $2 AND starts_at < $3")
            .bind(activity.id)
            .bind(since)
            .bind(activity.ends_at)
            .fetch_all(&mut *connection)
            .await?;
    let mut candidates = Vec::new();
    // `OFFSET 0` has Citus compute a subquery first, which it must, since the goods of one SKU are on different shards.
    let fence = if shards::are_in_use(connection).await? { "OFFSET 0" } else { "" };
    for query in CANDIDATE_QUERIES {
        let query = sqlx::query_as(AssertSqlSafe(query.replace("/* fence */", fence)))
            .bind(activity.id)
            .bind(&range_ids)
            .bind(&earlier_range_ids)
            .bind(since);
        let rows: Vec<(GoodId, String)> = query.fetch_all(&mut *connection).await?;
        candidates.extend(rows.into_iter().map(|(id, code)| (get_rank(&code), id)));
    }
    candidates.sort_unstable();
    let mut seen_ids = HashSet::default();
    candidates.retain(|(_, id)| seen_ids.insert(*id));
    Ok(candidates)
}

async fn load_goods(connection: &mut PgConnection, ids: &[GoodId]) -> Result<Vec<Good>> {
    let goods = sqlx::query_as(
        "SELECT g.id, g.sku_id, g.price, a.original_price, g.remaining + g.reserved + g.short AS promised, s.stock,
                g.short, g.reallocate_at IS NOT DISTINCT FROM 'epoch' AS awaits_allocation, r.starts_at, r.ends_at
         FROM goods g
         JOIN applications a ON a.id = g.id
         JOIN ranges r ON r.id = g.range_id
         JOIN skus s ON s.id = g.sku_id
         WHERE g.id = ANY($1) AND g.removed_at IS NULL",
    );
    Ok(goods.bind(ids).fetch_all(connection).await?)
}

async fn check_activity(
    connection: &mut PgConnection,
    activity: &Activity,
    ranges: &[Range],
    now: Time,
) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    let mut add_finding = |code, message| findings.push(Finding { code, message, good_id: None });
    if !activity.released {
        add_finding("NOT_RELEASED", "The activity is a draft, and sells nothing until it is released.".into());
    }
    // New time zone data can put a stored range inside a skipped hour.
    for Range { hour, .. } in ranges.iter().filter(|range| range.starts_at >= range.ends_at) {
        add_finding("SKIPPED_RANGE", format!("A clock change skips the whole range from hour {hour}."));
    }
    // It can also move a range into the time of another activity, which no mutation allows.
    for message in overlap::list_range_overlaps(connection, ranges, now).await? {
        add_finding("SKU_OVERLAP", message);
    }
    for range in ranges {
        // With `=` and no order, the planner may scan all goods for the first of this range.
        let first_good =
            sqlx::query("SELECT FROM goods WHERE range_id BETWEEN $1 AND $1 ORDER BY range_id, id LIMIT 1");
        if first_good.bind(range.id).fetch_optional(&mut *connection).await?.is_none() {
            add_finding("EMPTY_RANGE", format!("Range {} has no goods.", range.format_label()));
        }
    }
    let pending = sqlx::query_scalar("SELECT count(*) FROM applications WHERE activity_id = $1 AND status = 'pending'");
    let pending_count: i64 = pending.bind(activity.id).fetch_one(connection).await?;
    if pending_count > 0 {
        add_finding("PENDING_APPLICATIONS", format!("Applications waiting for audit: {pending_count}."));
    }
    Ok(findings)
}

fn check_good(good: &Good, sku: &SkuPricing, now: Time) -> Vec<Finding> {
    let Good { sku_id, price, original_price, promised, stock, .. } = good;
    let mut findings = Vec::new();
    let mut add_finding = |code, message| findings.push(Finding { code, message, good_id: Some(good.id) });
    if price.amount() * Decimal::TEN < original_price.amount() {
        let message = format!("SKU {sku_id} is cut by over 90%, from {original_price} to {price}. Is that a typo?");
        add_finding("DEEP_CUT", message);
    }
    if sku.discontinued {
        add_finding("DISCONTINUED", format!("SKU {sku_id} is discontinued, and will not sell."));
    }
    if stock < promised {
        add_finding("STOCK_SHORT", format!("SKU {sku_id} has {stock} in stock, and {promised} are promised."));
    } else if good.short > 0 && !sku.discontinued {
        let available = promised - good.short;
        let cause = format!("SKU {sku_id} has {stock} in stock, but other goods offer, hold or have sold some");
        let message = format!("{cause}: {available} of the {promised} promised units are available to this one.");
        add_finding("STOCK_SHORT", message);
    } else if good.awaits_allocation {
        let message = format!("SKU {sku_id}'s stock is being divided among its goods. Check again in a moment.");
        add_finding("STOCK_UNCHECKED", message);
    }
    let remaining_window = Window { starts_at: good.window.starts_at.max(now), ..good.window };
    let (ordinary_price, is_scheduled) = sku.ordinary.find_lowest_price(remaining_window);
    if ordinary_price <= *price {
        let code = if is_scheduled { "SCHEDULED_PRICE_LOWER" } else { "CATALOG_PRICE_LOWER" };
        let message = format!("SKU {sku_id} costs {ordinary_price} without the flash sale, so {price} is no discount.");
        add_finding(code, message);
    }
    let lowest = sku.find_lowest_price(good.window.starts_at, None);
    if lowest <= *price {
        let message =
            format!("SKU {sku_id} cost as little as {lowest} in the 30 days before, so {price} is no discount.");
        add_finding("NO_PRICE_CUT", message);
    }
    findings
}
