//! Finds orders across shoppers, for operators, the service, sellers and exports.
//!
//! An index on orders by time or seller would slow every purchase. A search first narrows the lots that can match, and
//! then scans those lots by the primary key.

use std::ops::RangeInclusive;

use async_graphql::InputObject;
use serde::{Deserialize, Serialize};
use sqlx::{AssertSqlSafe, PgConnection, PgPool};

use super::model::{Order, OrderStatus};
use super::read::OrderKey;
use crate::activity::{ActivityId, RangeId};
use crate::platform::caller::{Caller, SellerId, ShopperId};
use crate::platform::clock::Time;
use crate::platform::error::{Code, Problems, Result};
use crate::platform::page::Page;
use crate::promotion::{GoodId, LotId};

/// A filter that matches more goods or lots than this scans a range of lots instead of listing them.
const MAX_LISTED_LOTS: usize = 5_000;

/// Conditions that an order must all meet.
#[derive(Clone, Debug, Default, PartialEq, InputObject, Serialize, Deserialize)]
pub struct OrderFilter {
    /// Only orders for this good.
    pub promotion_good_id: Option<GoodId>,
    /// Only orders with this status.
    pub status: Option<OrderStatus>,
    /// Only this shopper's orders.
    pub shopper_id: Option<ShopperId>,
    /// Only orders in this activity.
    pub activity_id: Option<ActivityId>,
    /// Only orders in this range.
    pub range_id: Option<RangeId>,
    /// Only orders for this seller's goods. A seller always gets its own.
    pub seller_id: Option<SellerId>,
    /// Only orders placed at or after this time.
    pub created_from: Option<Time>,
    /// Only orders placed before this time.
    pub created_before: Option<Time>,
    /// Only orders paid for at or after this time.
    pub confirmed_from: Option<Time>,
    /// Only orders paid for before this time.
    pub confirmed_before: Option<Time>,
}

impl OrderFilter {
    /// Limits a shopper's filter to their orders, and a seller's to the orders for its goods.
    pub fn restrict_to_caller(self, caller: &Caller) -> Self {
        let shopper_id = caller.shopper_id().or(self.shopper_id);
        Self { shopper_id, seller_id: caller.seller_id.clone().or(self.seller_id), ..self }
    }

    /// Whether it has no condition but the shopper, the good and the status.
    pub fn is_basic(&self) -> bool {
        let Self { promotion_good_id, status, .. } = *self;
        *self == Self { promotion_good_id, status, shopper_id: self.shopper_id.clone(), ..Self::default() }
    }

    /// `path_prefix` precedes each field's name in the path of an error.
    pub fn validate(&self, path_prefix: &str) -> Result<()> {
        let mut problems = Problems::default();
        for (name, from, before) in [
            ("created", self.created_from, self.created_before),
            ("confirmed", self.confirmed_from, self.confirmed_before),
        ] {
            if let Some((from, before)) = from.zip(before).filter(|(from, before)| from >= before) {
                let message = format!("`{name}Before` is {before}, but must be later than `{name}From`, {from}.");
                problems.add(Code::Invalid, format_args!("{path_prefix}{name}Before"), message);
            }
        }
        problems.finish()
    }
}

/// A filter, with the activities and lots that can hold a matching order.
pub struct OrderSearch {
    filter: OrderFilter,
    activity_ids: Option<Vec<ActivityId>>,
    lot_ids: Option<Vec<LotId>>,
    lot_id_bounds: RangeInclusive<i64>,
}

impl OrderSearch {
    pub async fn prepare(pool: &PgPool, filter: OrderFilter) -> Result<Self> {
        let connection = &mut *pool.acquire().await?;
        let activity_ids = list_activities(connection, &filter).await?;
        let mut search = Self { filter, activity_ids, lot_ids: None, lot_id_bounds: 0..=i64::MAX };
        if search.filter.shopper_id.is_none() {
            search.lot_ids = search.list_lots(connection).await?;
            if search.lot_ids.is_none() && search.activity_ids.is_some() {
                search.lot_id_bounds = search.find_lot_bounds(connection).await?;
            }
        }
        Ok(search)
    }

    /// Returns up to `page.limit()` orders, lot by lot and newest first within each. With `is_newest_first` or a
    /// shopper, it sorts all matching orders by time instead.
    pub async fn load_page(&self, pool: &PgPool, page: &Page<OrderKey>, is_newest_first: bool) -> Result<Vec<Order>> {
        const BY_LOT: &str = "o.lot_id DESC, o.number DESC";
        if is_newest_first || self.filter.shopper_id.is_some() {
            let condition = "($14::timestamptz IS NULL OR (o.created_at, o.lot_id, o.number) < ($14, $15, $16))";
            let sort_key = format!("o.created_at DESC, {BY_LOT}");
            return self.load_orders(&mut *pool.acquire().await?, condition, &sort_key, page.after, page.limit()).await;
        }
        // A sale outgrows its statistics, and a plan that sorts would then read every match again for each page.
        let mut transaction = pool.begin_with("BEGIN; SET LOCAL enable_sort = off").await?;
        // Beside a list of lots, Postgres does not start an index scan at a comparison of rows.
        let conditions = match page.after {
            Some(_) => &["o.lot_id = $15 AND o.number < $16", "o.lot_id < $15"][..],
            None => &["true"],
        };
        let mut orders = Vec::new();
        for condition in conditions {
            let limit = page.limit() - orders.len() as i64;
            if limit > 0 {
                orders.extend(self.load_orders(&mut transaction, condition, BY_LOT, page.after, limit).await?);
            }
        }
        transaction.commit().await?;
        Ok(orders)
    }

    async fn load_orders(
        &self,
        connection: &mut PgConnection,
        page_condition: &str,
        sort_key: &str,
        after: Option<OrderKey>,
        limit: i64,
    ) -> Result<Vec<Order>> {
        let filter = &self.filter;
        // Postgres removes the join unless a condition reads `a`.
        let statement = format!(
            "SELECT o.* FROM orders o LEFT JOIN applications a ON a.id = o.good_id
             WHERE ($1::bigint IS NULL OR o.good_id = $1)
               AND ($2::order_status IS NULL OR o.status = $2)
               AND ($3::text IS NULL OR o.shopper_id = $3)
               AND ($4::bigint[] IS NULL OR o.activity_id = ANY($4))
               AND ($5::bigint IS NULL OR a.range_id = $5)
               AND ($6::text IS NULL OR a.seller_id = $6)
               AND ($7::timestamptz IS NULL OR o.created_at >= $7)
               AND ($8::timestamptz IS NULL OR o.created_at < $8)
               AND ($9::timestamptz IS NULL OR o.confirmed_at >= $9)
               AND ($10::timestamptz IS NULL OR o.confirmed_at < $10)
               AND CASE WHEN $11::bigint[] IS NULL THEN o.lot_id BETWEEN $12 AND $13 ELSE o.lot_id = ANY($11) END
               AND {page_condition}
             ORDER BY {sort_key} LIMIT $17"
        );
        Ok(sqlx::query_as(AssertSqlSafe(statement))
            .bind(filter.promotion_good_id)
            .bind(filter.status)
            .bind(&filter.shopper_id)
            .bind(&self.activity_ids)
            .bind(filter.range_id)
            .bind(&filter.seller_id)
            .bind(filter.created_from)
            .bind(filter.created_before)
            .bind(filter.confirmed_from)
            .bind(filter.confirmed_before)
            .bind(&self.lot_ids)
            .bind(self.lot_id_bounds.start())
            .bind(self.lot_id_bounds.end())
            .bind(after.map(|(created_at, _)| created_at))
            .bind(after.map(|(_, id)| id.lot_id))
            .bind(after.map(|(_, id)| id.number))
            .bind(limit)
            .fetch_all(connection)
            .await?)
    }

    /// Returns the first and the last lot that can match.
    async fn find_lot_bounds(&self, connection: &mut PgConnection) -> Result<RangeInclusive<i64>> {
        let by_activity = "SELECT coalesce(min(id), 0), coalesce(max(id), 0) FROM lots WHERE activity_id = ANY($1)";
        let mut bounds: (i64, i64) =
            sqlx::query_as(by_activity).bind(&self.activity_ids).fetch_one(&mut *connection).await?;
        if self.filter.seller_id.is_some() || self.filter.range_id.is_some() {
            let by_good = sqlx::query_as(
                "SELECT coalesce(min(lot_id), 0), coalesce(max(lot_id), 0) FROM goods
                 WHERE lot_id BETWEEN $1 AND $2
                   AND ($3::text IS NULL OR seller_id = $3) AND ($4::bigint IS NULL OR range_id = $4)",
            );
            let by_good = by_good.bind(bounds.0).bind(bounds.1).bind(&self.filter.seller_id).bind(self.filter.range_id);
            bounds = by_good.fetch_one(connection).await?;
        }
        Ok(bounds.0..=bounds.1)
    }

    /// Returns `None` if the filter does not limit the lots to `MAX_LISTED_LOTS`.
    async fn list_lots(&self, connection: &mut PgConnection) -> Result<Option<Vec<LotId>>> {
        let candidates = match &self.filter {
            OrderFilter { promotion_good_id: Some(_), .. } => "SELECT $1",
            OrderFilter { seller_id: Some(_), .. } => {
                "SELECT id FROM applications WHERE activity_id = ANY($2) AND seller_id = $3 LIMIT $5"
            }
            OrderFilter { range_id: Some(_), .. } => {
                "SELECT id FROM goods WHERE range_id BETWEEN $4 AND $4 ORDER BY range_id, id LIMIT $5"
            }
            _ if self.activity_ids.is_none() => return Ok(None),
            _ => "SELECT id FROM lots WHERE activity_id = ANY($2) AND last_order > 0 LIMIT $5",
        };
        let ids: Vec<i64> = sqlx::query_scalar(candidates)
            .bind(self.filter.promotion_good_id)
            .bind(&self.activity_ids)
            .bind(&self.filter.seller_id)
            .bind(self.filter.range_id)
            .bind(MAX_LISTED_LOTS as i64 + 1)
            .fetch_all(&mut *connection)
            .await?;
        let OrderFilter { promotion_good_id, seller_id, range_id, .. } = &self.filter;
        if ids.len() > MAX_LISTED_LOTS {
            Ok(None)
        } else if promotion_good_id.is_some() || seller_id.is_some() || range_id.is_some() {
            let lots = sqlx::query_scalar("SELECT DISTINCT lot_id FROM goods WHERE id = ANY($1)");
            Ok(Some(lots.bind(ids).fetch_all(connection).await?))
        } else {
            Ok(Some(ids.into_iter().map(LotId).collect()))
        }
    }
}

/// Returns the activities that can hold a matching order, or `None` if no index needs them.
async fn list_activities(connection: &mut PgConnection, filter: &OrderFilter) -> Result<Option<Vec<ActivityId>>> {
    if filter.is_basic() && filter.shopper_id.is_none() {
        return Ok(None);
    }
    // An order is placed during its activity and paid for within a day. The second day allows for rescheduling.
    let activity_ids = sqlx::query_scalar(
        "SELECT id FROM activities
         WHERE id = coalesce($1, id)
           AND ($2::bigint IS NULL OR id = (SELECT activity_id FROM ranges WHERE id = $2))
           AND ends_at + interval '2 days' > greatest($3, $4, '-infinity')
           AND starts_at - interval '2 days' < least($5, $6, 'infinity')",
    )
    .bind(filter.activity_id)
    .bind(filter.range_id)
    .bind(filter.created_from)
    .bind(filter.confirmed_from)
    .bind(filter.created_before)
    .bind(filter.confirmed_before);
    Ok(Some(activity_ids.fetch_all(connection).await?))
}
