//! A good as a purchase sees it: its row, and the settings that it takes from other tables.

use sqlx::{FromRow, PgConnection};

use super::live::StockLevel;
use super::lot::RowId;
use super::{GoodId, LotId, Restriction, range_paused_at};
use crate::activity::RangeId;
use crate::catalog::{SellerId, SkuId};
use crate::platform::clock::Time;
use crate::platform::database::literal::Literal;
use crate::platform::database::{column, keyed};
use crate::platform::error::Result;
use crate::platform::money::Money;

#[derive(Clone, Copy, Debug, PartialEq, sqlx::Type)]
#[sqlx(type_name = "good_phase", rename_all = "lowercase")]
pub enum Phase {
    Open,
    /// Its `promotion_good.ended` event has been emitted.
    Ended,
    /// Its last hold has closed, and its `promotion_good.settled` event has been emitted.
    Settled,
}

impl Literal for Phase {
    const TYPE_NAME: &'static str = "good_phase";

    fn write_element(&self, sql: &mut String) {
        sql.push_str(match self {
            Self::Open => "open",
            Self::Ended => "ended",
            Self::Settled => "settled",
        });
    }
}

/// A row of `goods`. The migrations describe its columns.
#[derive(Clone, Debug, PartialEq, FromRow)]
pub struct Stock {
    pub lot_id: LotId,
    pub id: GoodId,
    pub row_id: RowId,
    pub range_id: RangeId,
    pub sku_id: SkuId,
    pub price: Money,
    pub limit_per_shopper: i32,
    pub version: i64,
    pub phase: Phase,
    pub paused: bool,

    pub remaining: i32,
    pub reserved: i32,
    pub sold: i32,
    /// Approved units that the SKU's stock does not cover.
    pub short: i32,
    /// Its free units are not offered before this.
    pub reopens_at: Option<Time>,
    /// The number of its latest order.
    pub last_order: i32,

    pub sold_since_sync: i32,
    pub sync_number: i32,
    pub is_overcommitted: bool,
    pub is_deallocated: bool,
    pub reallocate_at: Option<Time>,

    /// The length of its waitlist.
    pub waiting: i32,
    pub last_ticket: i32,
    pub head_ticket: i32,
    pub served_tickets: i32,

    pub placed_orders: i32,
    pub paid_orders: i32,
    /// Units refunded without restock.
    pub written_off: i32,
    pub revenue: Money,
    pub sold_out_at: Option<Time>,
    pub closed_at: Option<Time>,
}

impl Stock {
    pub fn get_quantity(&self) -> i32 {
        self.remaining + self.reserved + self.sold
    }

    pub fn to_level(&self) -> StockLevel {
        let Self { range_id, id, version, remaining, reserved, sold, paused, waiting, .. } = *self;
        StockLevel { range_id, id, version, remaining, reserved, sold, paused, waiting }
    }

    /// Whether its flash price is in force during its range.
    pub fn sets_price(&self) -> bool {
        self.to_level().sets_price()
    }
}

/// Valid for as long as its lot's `get_settings_key` is unchanged, if `is_public`.
#[derive(Clone, Debug, FromRow)]
pub struct GoodSettings {
    pub reveal_at: Time,
    pub starts_at: Time,
    pub ends_at: Time,
    pub hold_seconds: i32,
    /// Its activity is released, and not deleted.
    pub is_public: bool,
    pub is_deleted: bool,
    pub is_discontinued: bool,
    pub sku_stock: i32,
    pub seller_id: Option<SellerId>,
    /// Its range is a raffle whose entrants are not all on the waitlists yet.
    pub awaits_draw: bool,
    /// Its range or its activity is paused.
    pub is_range_paused: bool,
    #[sqlx(flatten)]
    pub restriction: Restriction,
}

/// Call it after locking the goods' lots.
pub async fn load_settings(
    connection: &mut PgConnection,
    goods: &[(LotId, GoodId)],
) -> Result<Vec<(GoodId, GoodSettings)>> {
    let rows = sqlx::query(concat!(
        "SELECT g.id AS key, r.eligibility, ",
        range_paused_at!(),
        " IS NOT NULL AS is_range_paused,
                v.reveal_at, r.starts_at, least(r.ends_at, g.removed_at) AS ends_at, v.hold_seconds, v.deleted AS is_deleted,
                v.released AND NOT v.deleted AS is_public, s.discontinued AS is_discontinued, s.stock AS sku_stock,
                a.seller_id,
                r.entries_close_at IS NOT NULL AND NOT r.are_entrants_queued AS awaits_draw
         FROM unnest($1::bigint[], $2::bigint[]) input (lot_id, id)
         JOIN goods g USING (lot_id, id)
         JOIN ranges r ON r.id = g.range_id
         JOIN activities v ON v.id = r.activity_id
         JOIN skus s ON s.id = g.sku_id
         JOIN applications a ON a.id = g.id
         WHERE on_shards_of($1, g.lot_id)",
    ));
    let rows = rows.bind(column(goods, |(lot_id, _)| *lot_id)).bind(column(goods, |(_, id)| *id));
    keyed(rows.fetch_all(connection).await?)
}
