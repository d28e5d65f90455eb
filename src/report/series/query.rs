//! Reads the sales of an activity, range, seller or good per interval.

use async_graphql::SimpleObject;
use sqlx::{AssertSqlSafe, FromRow, PgPool};

use crate::activity::{self, Activity};
use crate::platform::clock::Time;
use crate::platform::error::{Error, Result};
use crate::platform::money::Money;
use crate::platform::scalars::Long;
use crate::platform::shop::Shop;
use crate::report::sales::Filter;

/// The minutes of one day.
pub const MAX_POINTS: usize = 1_440;
const MAX_INTERVAL_SECONDS: i32 = 86_400;

/// The sales of one interval. Each order, payment and refund counts in the interval in which it happened.
#[derive(FromRow, SimpleObject)]
pub struct SalesPoint {
    /// The start of the interval: a multiple of `intervalSeconds` since 1970-01-01T00:00:00Z.
    starts_at: Time,
    /// The number of orders placed.
    orders: Long,
    /// The number of orders paid for.
    paid_orders: Long,
    /// The units paid for, less the units refunded. It can be negative.
    units: Long,
    /// The price of the units paid for, less that of the units refunded. It can be negative.
    revenue: Money,
    /// The order lines that a rule of the sale rejected, as with `SOLD_OUT` or `LIMIT_REACHED`. Other nodes report
    /// theirs about a second late.
    rejections: Long,
}

/// The times of a series as the caller gave them.
pub struct SeriesWindow {
    pub from: Option<Time>,
    pub before: Option<Time>,
    pub interval_seconds: i32,
}

impl SeriesWindow {
    /// Returns the Unix times at which the first interval starts and the last one ends. The default period is from
    /// `default_start` to `default_end`, and `now` ends one that has only a `from`.
    fn resolve_bounds(&self, default_start: i64, default_end: i64, now: i64) -> Result<(i64, i64)> {
        let interval = i64::from(self.interval_seconds);
        let max_length = interval * MAX_POINTS as i64;
        let round_down = |seconds: i64| seconds.div_euclid(interval) * interval;
        let start = self.from.map(|from| round_down(from.timestamp()));
        let end =
            self.before.map(|before| round_down((before.timestamp_micros() - 1).div_euclid(1_000_000)) + interval);
        if let Some((from, before)) = self.from.zip(self.before).filter(|(from, before)| from >= before) {
            return Err(Error::BadRequest(format!("`before` is {before}, but must be later than `from`, {from}.")));
        }
        match (start, end) {
            (Some(start), Some(end)) if end - start > max_length => Err(Error::BadRequest(format!(
                "`from` and `before` span {} intervals of {interval} s, and the limit is {MAX_POINTS}. \
                 Shorten the period, or raise `intervalSeconds`.",
                (end - start) / interval
            ))),
            (Some(start), end) => Ok((start, end.unwrap_or((round_down(now) + interval).min(start + max_length)))),
            (None, end) => {
                let end = end.unwrap_or(round_down(now.min(default_end - 1)) + interval);
                Ok((round_down(default_start).max(end - max_length), end))
            }
        }
    }

    fn validate_interval(&self, is_stored_by_minute: bool) -> Result<()> {
        let seconds = self.interval_seconds;
        let rule = if !(1..=MAX_INTERVAL_SECONDS).contains(&seconds) {
            format!("from 1 to {MAX_INTERVAL_SECONDS}")
        } else if is_stored_by_minute && seconds % 60 != 0 {
            "a multiple of 60 for one good or seller".into()
        } else {
            return Ok(());
        };
        Err(Error::BadRequest(format!("`intervalSeconds` is {seconds}, but must be {rule}.")))
    }
}

/// Returns a point for every interval of the window, oldest first.
pub async fn load_series(
    pool: &PgPool,
    shop: &Shop,
    activity: &Activity,
    filter: &Filter,
    window: &SeriesWindow,
) -> Result<Vec<SalesPoint>> {
    let is_by_good = filter.good_id.is_some() || filter.seller_id.is_some();
    window.validate_interval(is_by_good)?;
    let mut ranges = activity::list_ranges(pool, &[activity.id]).await?;
    ranges.retain(|range| filter.range_id.is_none_or(|id| id == range.id));
    let starts_at = ranges.iter().map(|range| range.starts_at).min();
    let Some((starts_at, ends_at)) = starts_at.zip(ranges.iter().map(|range| range.ends_at).max()) else {
        return Ok(Vec::new());
    };
    let last_payment_time = ends_at.timestamp() + i64::from(activity.hold_seconds);
    let (start, end) = window.resolve_bounds(starts_at.timestamp(), last_payment_time, shop.now().timestamp())?;

    let source = if is_by_good {
        "good_sales_by_minute s JOIN applications a ON a.id = s.good_id
         WHERE a.activity_id = $6 AND a.range_id = ANY($5)
           AND ($7::text IS NULL OR a.seller_id = $7) AND ($8::bigint IS NULL OR a.id = $8)"
    } else {
        "range_sales_by_second s WHERE s.range_id = ANY($5)"
    };
    let statement = format!(
        "SELECT starts_at, coalesce(orders, 0) AS orders, coalesce(paid_orders, 0) AS paid_orders,
                coalesce(units, 0) AS units, coalesce(revenue, 0) + $4 AS revenue, coalesce(rejections, 0) AS rejections
         FROM (SELECT to_timestamp(generate_series($1, $2 - 1, $3)) AS starts_at) point
         LEFT JOIN (
             SELECT date_bin($3 * interval '1 second', s.starts_at, 'epoch') AS starts_at,
                    sum(orders)::bigint AS orders, sum(paid_orders)::bigint AS paid_orders, sum(units)::bigint AS units,
                    sum(revenue) AS revenue, sum(rejections)::bigint AS rejections
             FROM {source} AND s.starts_at >= to_timestamp($1) AND s.starts_at < to_timestamp($2)
             GROUP BY 1
         ) sales USING (starts_at)
         ORDER BY starts_at"
    );
    Ok(sqlx::query_as(AssertSqlSafe(statement))
        .bind(start)
        .bind(end)
        .bind(i64::from(window.interval_seconds))
        .bind(shop.currency.sum([]))
        .bind(Vec::from_iter(ranges.iter().map(|range| range.id)))
        .bind(activity.id)
        .bind(&filter.seller_id)
        .bind(filter.good_id)
        .fetch_all(pool)
        .await?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bounds_cover_whole_intervals_and_at_most_the_maximum_point_count() {
        let resolve = |from: Option<i64>, before: Option<i64>, now| {
            let [from, before] = [from, before].map(|seconds| seconds.and_then(Time::from_timestamp_secs));
            SeriesWindow { from, before, interval_seconds: 60 }.resolve_bounds(600, 180_000, now).ok()
        };

        assert_eq!(resolve(None, None, 725), Some((600, 780)));
        assert_eq!(resolve(None, None, 900_000), Some((93_600, 180_000)));
        assert_eq!(resolve(Some(61), Some(181), 0), Some((60, 240)));
        assert_eq!(resolve(Some(60), Some(180), 0), Some((60, 180)));
        assert_eq!(resolve(Some(0), None, 900_000), Some((0, 86_400)));
        assert_eq!(resolve(None, Some(720), 900_000), Some((600, 720)));
        assert_eq!(resolve(Some(0), Some(86_401), 0), None);
        assert_eq!(resolve(Some(60), Some(60), 0), None);
    }
}
