//! The stored rows and the feed after a run.

use chrono::{DateTime, Utc};
use sqlx::{FromRow, PgConnection};

use crate::support::*;

pub struct Snapshot {
    pub goods: Vec<Good>,
    pub orders: Vec<Order>,
    /// Shopper id and good id.
    pub waitlist: Vec<(String, String)>,
    /// Good id, units and idempotency key.
    pub adjustments: Vec<(String, i64, String)>,
    pub prizes: Vec<Prize>,
    pub draws: Vec<Draw>,
    pub feed: Vec<Value>,
    /// For each row of order events, the seconds by which its time is ahead of Postgres's clock when it was stored.
    pub clock_errors: Vec<f64>,
}

#[derive(Debug, FromRow)]
pub struct Good {
    pub id: String,
    pub lot_id: i64,
    pub sku_id: String,
    pub remaining: i64,
    pub ends_at: DateTime<Utc>,
}

impl Good {
    pub fn ends_at_midnight(&self) -> bool {
        self.ends_at == at(TOMORROW, "00:00:00")
    }
}

#[derive(Debug, FromRow)]
pub struct Order {
    pub id: String,
    pub shopper_id: String,
    pub good_id: String,
    pub quantity: i64,
    pub refunded_quantity: i64,
    /// `None` for a hold from the waitlist.
    pub key: Option<String>,
    pub status: String,
    pub payment_reference: Option<String>,
}

#[derive(Debug, FromRow)]
pub struct Prize {
    pub name: String,
    pub quantity: i32,
    pub remaining: i32,
}

#[derive(Debug, FromRow)]
pub struct Draw {
    pub number: i64,
    pub shopper_id: String,
    pub lottery_id: String,
    pub key: String,
    pub earned: bool,
    pub refunded: bool,
    pub prize_name: Option<String>,
    pub award_status: Option<String>,
    pub code: Option<String>,
}

impl Snapshot {
    pub async fn load(shop: &Shop, sql: &mut PgConnection) -> Self {
        const GOODS: &str = "
            SELECT g.id::text, g.lot_id, g.sku_id, g.remaining::bigint, r.ends_at
            FROM goods g JOIN ranges r ON r.id = g.range_id";
        const ORDERS: &str = "
            SELECT lot_id || '-' || number AS id, shopper_id, good_id::text, quantity::bigint, refunded_quantity::bigint,
                   idempotency_key AS key, upper(status::text) AS status, payment_reference
            FROM orders";
        const PRIZES: &str = "
            SELECT p.name, p.quantity, s.remaining[p.number] FROM prizes p JOIN strategies s ON s.id = p.strategy_id";
        const DRAWS: &str = "
            SELECT d.number::bigint, d.shopper_id, d.lottery_id::text, d.idempotency_key AS key, d.earned, d.refunded,
                   p.name AS prize_name, d.award_status::text, c.code
            FROM draws d
            LEFT JOIN prizes p ON p.number = d.prize_number
            LEFT JOIN redeem_codes c ON (c.prize_number, c.number) = (d.prize_number, d.code_number)
            ORDER BY d.number";
        const EVENT_TIMES: &str = "SELECT occurred_at, stored_at FROM events WHERE body LIKE 'order.%'";
        let clock_offset = shop.now() - Utc::now();
        let event_times: Vec<(DateTime<Utc>, DateTime<Utc>)> = load_rows(sql, EVENT_TIMES).await;
        let to_clock_error = |(occurred_at, stored_at): (DateTime<Utc>, DateTime<Utc>)| {
            (occurred_at - stored_at - clock_offset).as_seconds_f64()
        };
        Self {
            goods: load_rows(sql, GOODS).await,
            orders: load_rows(sql, ORDERS).await,
            waitlist: load_rows(sql, "SELECT shopper_id, good_id::text FROM waitlist").await,
            adjustments: load_rows(sql, "SELECT good_id::text, units::bigint, idempotency_key FROM adjustments").await,
            prizes: load_rows(sql, PRIZES).await,
            draws: load_rows(sql, DRAWS).await,
            feed: shop.feed().await,
            clock_errors: event_times.into_iter().map(to_clock_error).collect(),
        }
    }

    pub fn get_good(&self, id: &str) -> &Good {
        self.goods.iter().find(|good| good.id == id).expect(id)
    }
}

async fn load_rows<T>(sql: &mut PgConnection, query: &'static str) -> Vec<T>
where
    T: for<'a> FromRow<'a, sqlx::postgres::PgRow> + Send + Unpin,
{
    sqlx::query_as(query).fetch_all(sql).await.unwrap()
}
