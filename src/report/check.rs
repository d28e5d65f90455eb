//! Recomputes every counter from the orders and adjustments. It reads one snapshot and takes no lock,
//! so it is safe during a sale.

use sqlx::PgConnection;

use crate::platform::error::Result;

/// Each gives one line of text per difference.
const CHECKS: &[&str] = &[
    "SELECT format('promotion good %s: %s is %s, but should be %s', g.id, counter, stored, recomputed)
     FROM goods g
     JOIN applications a ON a.id = g.id
     LEFT JOIN (
         SELECT lot_id, good_id, count(*) AS placed, max(number) AS last,
                count(*) FILTER (WHERE status IN ('confirmed', 'refunded')) AS paid,
                sum(quantity) FILTER (WHERE status = 'reserved') AS reserved,
                sum(quantity - restocked_quantity) FILTER (WHERE status IN ('confirmed', 'refunded')) AS sold,
                sum(refunded_quantity - restocked_quantity) AS written_off,
                sum((quantity - refunded_quantity) * unit_price) FILTER (WHERE status = 'confirmed') AS revenue
         FROM orders GROUP BY lot_id, good_id
     ) o ON (o.lot_id, o.good_id) = (g.lot_id, g.id)
     LEFT JOIN (
         SELECT lot_id, good_id, sync_number, sum(quantity - restocked_quantity) AS sold
         FROM orders WHERE sync_number IS NOT NULL GROUP BY lot_id, good_id, sync_number
     ) since_sync ON (since_sync.lot_id, since_sync.good_id, since_sync.sync_number) = (g.lot_id, g.id, g.sync_number)
     LEFT JOIN (SELECT lot_id, good_id, sum(units - forfeited_units) AS units FROM adjustments GROUP BY lot_id, good_id) j
         ON (j.lot_id, j.good_id) = (g.lot_id, g.id)
     LEFT JOIN (SELECT lot_id, good_id, count(*) AS waiting FROM waitlist GROUP BY lot_id, good_id) w
         ON (w.lot_id, w.good_id) = (g.lot_id, g.id)
     CROSS JOIN LATERAL (SELECT a.quantity - g.short + coalesce(j.units, 0) AS quantity) due
     CROSS JOIN LATERAL (VALUES
         ('quantity', g.quantity, due.quantity),
         ('remaining', g.remaining, due.quantity - coalesce(o.reserved, 0) - coalesce(o.sold, 0)),
         ('reserved', g.reserved, o.reserved),
         ('sold', g.sold, o.sold),
         ('sold_since_sync', g.sold_since_sync, since_sync.sold),
         ('revenue', g.revenue, o.revenue),
         ('written_off', g.written_off, o.written_off),
         ('placed_orders', g.placed_orders, o.placed),
         ('paid_orders', g.paid_orders, o.paid),
         ('last_order', g.last_order, o.last),
         ('waiting', g.waiting, w.waiting)
     ) c (counter, stored, maybe_recomputed)
     CROSS JOIN LATERAL (SELECT coalesce(maybe_recomputed, 0) AS recomputed) r
     WHERE stored <> recomputed
     ORDER BY g.id",
    // Holds may exceed a stock that was lowered after they were placed. A good that awaits its first allocation sells nothing.
    "SELECT format('SKU %s: %s units are on sale, %s held and %s sold since its stock was synced at %s',
                   s.id, claims.free, claims.held, claims.sold, s.stock)
     FROM (
         SELECT sku_id, sum(reserved) AS held, sum(sold_since_sync) AS sold, bool_or(is_overcommitted) AS is_overcommitted,
                coalesce(sum(remaining) FILTER (
                    WHERE phase = 'open' AND NOT is_deallocated AND NOT v.deleted AND reallocate_at IS DISTINCT FROM 'epoch'
                ), 0) AS free
         FROM goods g JOIN ranges r ON r.id = g.range_id JOIN activities v ON v.id = r.activity_id
         GROUP BY sku_id
     ) claims
     JOIN skus s ON s.id = claims.sku_id
     WHERE claims.free + claims.held + claims.sold > s.stock AND (claims.free > 0 OR NOT claims.is_overcommitted)
     ORDER BY s.id",
    "SELECT format('product %s in activity %s: %s orders were numbered, but %s are stored', l.product_id, l.activity_id,
                   l.last_order, coalesce(o.stored, 0))
     FROM lots l LEFT JOIN (SELECT lot_id, count(*) AS stored FROM orders GROUP BY lot_id) o ON o.lot_id = l.id
     WHERE l.last_order <> coalesce(o.stored, 0)",
    "SELECT format('order %s-%s: its hold would never expire', o.lot_id, o.number)
     FROM orders o JOIN lots l ON l.id = o.lot_id
     WHERE o.status = 'reserved' AND (o.number <= l.expired_through OR l.next_expiry IS NULL)",
    "SELECT format('shopper %s: has %s units in lot %s, over the limit of %s', o.shopper_id,
                   sum(o.quantity - o.restocked_quantity), o.lot_id, max(greatest(g.limit_per_shopper, g.highest_former_limit)))
     FROM orders o JOIN goods g ON (g.lot_id, g.id) = (o.lot_id, o.good_id)
     WHERE o.status IN ('reserved', 'confirmed', 'refunded')
     GROUP BY o.lot_id, o.shopper_id
     HAVING sum(o.quantity - o.restocked_quantity) > max(greatest(g.limit_per_shopper, g.highest_former_limit))",
    "SELECT format('raffle %s: counts %s entries for %s, but %s are stored', range_id, coalesce(counted, 0),
                   coalesce('promotion good ' || nullif(good_id, 0), 'all goods'), coalesce(stored, 0))
     FROM (SELECT range_id, good_id, entry_count AS counted FROM raffle_goods
           UNION ALL SELECT range_id, 0, entry_count FROM raffles) counters
     FULL JOIN (
         SELECT range_id, coalesce(good_id, 0) AS good_id, count(*) AS stored FROM raffle_entries WHERE good_id IS NOT NULL
         GROUP BY range_id, ROLLUP (raffle_entries.good_id)
     ) entries USING (range_id, good_id)
     WHERE coalesce(counted, 0) <> coalesce(stored, 0)",
    "SELECT format('lottery %s: %s is %s, but should be %s', l.id, counter, stored, coalesce(recomputed, 0))
     FROM lotteries l
     LEFT JOIN (
         SELECT lottery_id, count(*) AS made, count(*) FILTER (WHERE refunded) AS refunded FROM draws GROUP BY lottery_id
     ) d ON d.lottery_id = l.id
     CROSS JOIN LATERAL (VALUES
         ('draw_count', l.draw_count, d.made),
         ('refunded_draw_count', l.refunded_draw_count, d.refunded)
     ) c (counter, stored, recomputed)
     WHERE stored <> coalesce(recomputed, 0)",
    "SELECT format('prize %s-%s: %s is %s, but should be %s', p.strategy_id, p.number, counter, stored, recomputed)
     FROM prizes p
     JOIN strategies s ON s.id = p.strategy_id
     LEFT JOIN (
         SELECT strategy_id, prize_number, count(*) AS won, count(code_number) AS codes
         FROM draws WHERE award_status <> 'revoked' GROUP BY strategy_id, prize_number
     ) d ON (d.strategy_id, d.prize_number) = (p.strategy_id, p.number)
     CROSS JOIN LATERAL (VALUES
         ('remaining', s.remaining[p.number], p.quantity - coalesce(d.won, 0)),
         ('codes_given', s.codes_given[p.number], coalesce(d.codes, 0))
     ) c (counter, stored, recomputed)
     WHERE stored <> recomputed",
    "SELECT format('shopper %s: has %s earned draws in lottery %s, but %s are granted', shopper_id, d.earned, lottery_id,
                   coalesce(g.granted, 0))
     FROM (SELECT shopper_id, lottery_id, count(*) AS earned FROM draws WHERE earned AND NOT refunded GROUP BY 1, 2) d
     LEFT JOIN (SELECT shopper_id, lottery_id, sum(count) AS granted FROM draw_grants WHERE NOT revoked GROUP BY 1, 2) g
         USING (shopper_id, lottery_id)
     WHERE d.earned > coalesce(g.granted, 0)",
];

pub struct Outcome {
    pub goods: i64,
    pub orders: i64,
    pub differences: Vec<String>,
}

pub async fn run(connection: &mut PgConnection) -> Result<Outcome> {
    let mut snapshot =
        sqlx::Connection::begin_with(connection, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
    let (goods, orders) = sqlx::query_as("SELECT (SELECT count(*) FROM goods), (SELECT count(*) FROM orders)")
        .fetch_one(&mut *snapshot)
        .await?;
    let mut differences = Vec::new();
    for check in CHECKS {
        differences.extend(sqlx::query_scalar::<_, String>(*check).fetch_all(&mut *snapshot).await?);
    }
    Ok(Outcome { goods, orders, differences })
}
