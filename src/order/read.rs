//! Reads orders for the API.

use sqlx::{AssertSqlSafe, PgExecutor};

use super::by_shopper::format_shopper_join;
use super::model::{Order, OrderId, OrderStatus};
use crate::activity::ActivityId;
use crate::catalog::SkuId;
use crate::platform::caller::ShopperId;
use crate::platform::clock::Time;
use crate::platform::database::{Database, column, distinct, keyed};
use crate::platform::error::Result;
use crate::platform::page::Page;
use crate::promotion::GoodId;

pub type OrderKey = (Time, OrderId);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OrderSelection {
    pub good_id: Option<GoodId>,
    pub status: Option<OrderStatus>,
    pub page: Page<OrderKey>,
}

pub async fn list_by_ids(executor: impl PgExecutor<'_>, ids: &[OrderId]) -> Result<Vec<Order>> {
    Ok(sqlx::query_as(
        "SELECT o.* FROM unnest($1::bigint[], $2::integer[]) requested (lot_id, number)
         JOIN orders o USING (lot_id, number)
         WHERE on_shards_of($1, o.lot_id)",
    )
    .bind(column(ids, |id| id.lot_id))
    .bind(column(ids, |id| id.number))
    .fetch_all(executor)
    .await?)
}

/// Gives a hold that is overdue at `now` the status that the next sweep will store.
fn expire_overdue_holds<Key>(mut orders: Vec<(Key, Order)>, now: Time) -> Vec<(Key, Order)> {
    for (_, order) in orders.iter_mut().filter(|(_, order)| order.is_overdue(now)) {
        order.status = OrderStatus::Expired;
    }
    orders
}

/// Returns the orders that can affect these shoppers' carts, each with its SKU: their open holds, and all their orders
/// in running activities. A hold lasts a day at most, so its activity ended less than 25 hours ago.
/// The same statement returns those of the shoppers who are flagged.
pub async fn list_cart_orders(
    database: &Database,
    shopper_ids: &[ShopperId],
    now: Time,
) -> Result<(Vec<(SkuId, Order)>, Vec<ShopperId>)> {
    let join = format_shopper_join(
        "SELECT (SELECT sku_id FROM goods WHERE lot_id = o.lot_id AND id = o.good_id) AS key, o.*
         FROM orders o
         WHERE activity_id = ANY(ARRAY(
             SELECT id FROM activities WHERE starts_at <= $2 AND ends_at > $2 - interval '25 hours' AND NOT deleted))",
        database.sharded,
    );
    // Each row is an order or a flag.
    let statement = format!(
        "WITH cart AS MATERIALIZED (SELECT found.* FROM unnest($1::text[]) input (shopper_id) {join})
         SELECT cart.*, flagged.shopper_id AS flagged_id
         FROM cart FULL JOIN (SELECT shopper_id FROM flagged_shoppers WHERE shopper_id = ANY($1)) flagged ON false"
    );
    let rows = sqlx::query(AssertSqlSafe(statement)).bind(shopper_ids).bind(now).fetch_all(&database.reads).await?;
    let (mut order_rows, mut flagged_ids) = (Vec::with_capacity(rows.len()), Vec::new());
    for row in rows {
        match sqlx::Row::try_get::<Option<ShopperId>, _>(&row, "flagged_id")? {
            Some(shopper_id) => flagged_ids.push(shopper_id),
            None => order_rows.push(row),
        }
    }
    Ok((expire_overdue_holds(keyed(order_rows)?, now), flagged_ids))
}

/// Returns all orders of each shopper in the activity beside them.
pub async fn list_activity_orders(
    database: &Database,
    keys: &[(ActivityId, ShopperId)],
    now: Time,
) -> Result<Vec<(ActivityId, Order)>> {
    let join = format_shopper_join("SELECT * FROM orders WHERE activity_id = ANY($3)", database.sharded);
    let activity_ids = column(keys, |(activity_id, _)| *activity_id);
    let rows = sqlx::query(AssertSqlSafe(format!(
        "SELECT found.activity_id AS key, found.*
         FROM unnest($1::text[], $2::bigint[]) input (shopper_id, activity_id) {join}
         WHERE found.activity_id = input.activity_id"
    )))
    .bind(column(keys, |(_, shopper_id)| shopper_id))
    .bind(&activity_ids)
    .bind(distinct(activity_ids.iter().copied()));
    Ok(expire_overdue_holds(keyed(rows.fetch_all(&database.reads).await?)?, now))
}

/// Returns a page of each shopper's orders, newest first, in the order of `selections`.
pub async fn list_shopper_orders(
    database: &Database,
    selections: &[(ShopperId, OrderSelection)],
) -> Result<Vec<Vec<Order>>> {
    let join = format_shopper_join(
        "SELECT * FROM orders WHERE activity_id = ANY(ARRAY(SELECT id FROM activities WHERE released AND NOT deleted))",
        database.sharded,
    );
    let rows = sqlx::query(AssertSqlSafe(format!(
        "SELECT * FROM (
             SELECT key, row_limit, found.*, row_number() OVER (
                 PARTITION BY key ORDER BY found.created_at DESC, found.lot_id DESC, found.number DESC) AS rank
             FROM unnest($1::text[], $2::bigint[], $3::order_status[], $4::timestamptz[], $5::bigint[], $6::integer[],
                         $7::bigint[]) WITH ORDINALITY
                  input (shopper_id, good_id, status, after_time, after_lot_id, after_number, row_limit, key)
             {join}
             WHERE (input.good_id IS NULL OR found.good_id = input.good_id)
               AND (input.status IS NULL OR found.status = input.status)
               AND (after_time IS NULL
                    OR (found.created_at, found.lot_id, found.number) < (after_time, after_lot_id, after_number))
         ) ranked
         WHERE rank <= row_limit ORDER BY rank"
    )))
    .bind(column(selections, |(shopper_id, _)| shopper_id))
    .bind(column(selections, |(_, selection)| selection.good_id))
    .bind(column(selections, |(_, selection)| selection.status))
    .bind(column(selections, |(_, selection)| selection.page.after.map(|(time, _)| time)))
    .bind(column(selections, |(_, selection)| selection.page.after.map(|(_, id)| id.lot_id)))
    .bind(column(selections, |(_, selection)| selection.page.after.map(|(_, id)| id.number)))
    .bind(column(selections, |(_, selection)| selection.page.limit()))
    .fetch_all(&database.reads)
    .await?;
    let mut pages = vec![Vec::new(); selections.len()];
    for (selection_number, order) in keyed::<i64, Order>(rows)? {
        pages[selection_number as usize - 1].push(order);
    }
    Ok(pages)
}
