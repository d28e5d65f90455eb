//! Keeps the goods of a SKU, over all activities, within its stock. `plan` holds the rule; this file locks every lot of
//! the SKU, loads its goods, and writes the result.
//!
//! A batch changes one lot at a time and never raises what its goods claim of the stock. Whatever can raise a claim, or
//! lower the stock, comes through here.

pub(super) mod plan;

use foldhash::HashSet;
use serde_json::json;
use sqlx::{PgConnection, PgExecutor};

use super::input::describe_rejections;
use super::load::{self, SELECT_CLOCK, SELECT_STOCKS, decode_rows};
use super::rejection::Rejection;
use super::state::OrderBatchState;
use super::write;
use crate::activity::{ActivityId, RangeId};
use crate::catalog::SkuId;
use crate::event::audit;
use crate::platform::caller::Caller;
use crate::platform::clock::Time;
use crate::platform::database::literal::format_array;
use crate::platform::database::{distinct, run_script};
use crate::platform::error::{Code, Problems, Result};
use crate::platform::shop::Shop;
use crate::platform::{shards, text};
use crate::promotion::live::StockLevel;
use crate::promotion::lot::{self, GoodKey};
use crate::promotion::{GoodId, LotId, Stock};

const SKUS_PER_WRITE: usize = 2_000;
const MAX_INLINE_GOODS: usize = 1_000;
const SYNC_REASON: &str = "The SKU's stock changed.";
const ALLOCATION_REASON: &str = "The SKU's stock is shared with other promotion goods.";

/// The goods `g` that an allocation concerns.
macro_rules! claims_stock {
    () => {
        "(g.phase <> 'settled' OR g.sold_since_sync > 0 OR g.reallocate_at IS NOT NULL)"
    };
}

/// What the caller passes on: prices to `pricing::announce` before its commit, and levels to subscribers after it.
#[derive(Default)]
pub struct StockChanges {
    pub repriced_skus: Vec<SkuId>,
    pub levels: Vec<StockLevel>,
    /// Free units that waitlist entries are about to get.
    pub units_for_waitlists: i32,
}

/// An operator's change to a good's quantity.
pub struct Adjustment {
    pub by: i32,
    pub reason: String,
    pub idempotency_key: String,
}

impl Adjustment {
    pub(super) fn check(self) -> Result<Self> {
        let mut errors = Problems::default();
        if self.by == 0 {
            errors.add(
                Code::Invalid,
                "by",
                "`by` is 0. A positive number adds units, and a negative one takes some back.",
            );
        }
        let reason = errors.check("reason", text::reason(&self.reason)).unwrap_or_default().into();
        errors.check("idempotencyKey", text::check_idempotency_key(&self.idempotency_key));
        errors.finish().map(|()| Self { reason, ..self })
    }
}

/// Applies a catalog upsert to the SKUs' goods. It has changed the stock, price or discontinuation of `changed_skus`,
/// and confirmed the stock of `unchanged_skus`.
pub async fn sync_stock(
    connection: &mut PgConnection,
    shop: &Shop,
    changed_skus: &[SkuId],
    unchanged_skus: &[SkuId],
) -> Result<StockChanges> {
    let sold_from: Vec<SkuId> =
        sqlx::query_scalar("SELECT DISTINCT sku_id FROM goods WHERE sku_id = ANY($1) AND sold_since_sync > 0")
            .bind(unchanged_skus)
            .fetch_all(&mut *connection)
            .await?;
    allocate(connection, shop, &distinct(changed_skus.iter().cloned().chain(sold_from)), true).await
}

/// Allocates the stock of the goods that were just created, corrected or scheduled, unless there are so many that
/// their SKUs' running goods would stay locked for long. The background task takes those a part at a time.
pub async fn allocate_pending(connection: &mut PgConnection, shop: &Shop) -> Result<StockChanges> {
    let sku_ids: Vec<SkuId> = sqlx::query_scalar("SELECT sku_id FROM goods WHERE reallocate_at = 'epoch' LIMIT $1 + 1")
        .bind(MAX_INLINE_GOODS as i64)
        .fetch_all(&mut *connection)
        .await?;
    reallocate(connection, shop, if sku_ids.len() > MAX_INLINE_GOODS { &[] } else { &sku_ids }).await
}

pub async fn reallocate(connection: &mut PgConnection, shop: &Shop, sku_ids: &[SkuId]) -> Result<StockChanges> {
    allocate(connection, shop, &distinct(sku_ids.iter().cloned()), false).await
}

/// Schedules an allocation for the SKUs of an activity that was released, moved or deleted, if any good of theirs is short.
/// `range_id` limits it to one range.
pub async fn schedule_for_ranges(
    connection: &mut PgConnection,
    activity_id: ActivityId,
    range_id: Option<RangeId>,
) -> Result<()> {
    let goods: Vec<(LotId, GoodId)> = sqlx::query_as(
        "SELECT g.lot_id, g.id FROM ranges r JOIN goods g ON g.range_id = r.id
         WHERE r.activity_id = $1 AND r.id = coalesce($2, r.id) AND g.sku_id IN (
             SELECT sku_id FROM goods WHERE short > 0 AND phase = 'open')",
    )
    .bind(activity_id)
    .bind(range_id)
    .fetch_all(&mut *connection)
    .await?;
    let (lot_ids, good_ids): (Vec<_>, Vec<_>) = goods.into_iter().unzip();
    lot::lock_for_change(connection, &lot_ids).await?;
    sqlx::query("UPDATE goods SET reallocate_at = 'epoch' WHERE id = ANY($1)")
        .bind(good_ids)
        .execute(connection)
        .await?;
    Ok(())
}

pub(super) async fn list_due_skus(executor: impl PgExecutor<'_>, now: Time) -> Result<Vec<SkuId>> {
    let due =
        sqlx::query_scalar("SELECT sku_id FROM goods WHERE reallocate_at <= $1 ORDER BY reallocate_at DESC LIMIT 500");
    Ok(due.bind(now).fetch_all(executor).await?)
}

pub(super) async fn find_sku(executor: impl PgExecutor<'_>, good_id: GoodId) -> Result<Option<SkuId>> {
    Ok(sqlx::query_scalar("SELECT sku_id FROM goods WHERE id = $1").bind(good_id).fetch_optional(executor).await?)
}

/// Applies `adjustment` once per idempotency key.
pub(super) async fn adjust_quantity(
    connection: &mut PgConnection,
    shop: &Shop,
    actor: &Caller,
    good: GoodKey,
    adjustment: &Adjustment,
) -> Result<StockChanges> {
    let Adjustment { by, reason, idempotency_key } = adjustment;
    let reject = |rejection: Rejection| {
        let field = match rejection.get_code() {
            Code::Invalid => "by",
            Code::IdempotencyConflict => "idempotencyKey",
            _ => "id",
        };
        describe_rejections(vec![(0, rejection)], |_, _| field.into())
    };
    let sku_ids = [find_sku(&mut *connection, good.id).await?.ok_or_else(|| reject(Rejection::GoodNotFound))?];
    let mut allocation = Allocation::lock_lots(connection, &sku_ids).await?;
    let mut state = allocation.load_state(connection, shop, &sku_ids).await?;

    let earlier: Option<(i32, String)> = sqlx::query_as(
        "SELECT units, reason FROM adjustments WHERE lot_id = $1 AND good_id = $2 AND idempotency_key = $3",
    )
    .bind(good.lot_id)
    .bind(good.id)
    .bind(idempotency_key)
    .fetch_optional(&mut *connection)
    .await?;
    match earlier {
        Some(earlier) if (earlier.0, &earlier.1) == (*by, reason) => return Ok(allocation.changes),
        Some(_) => return Err(reject(Rejection::KeyUsedWithOtherInput)),
        // It is settled.
        None if !state.goods.contains_key(&good.id) => return Err(reject(Rejection::Ended)),
        None => {}
    }

    let good_ids = plan::group_goods_by_sku(&state).concat();
    plan::allocate_sku(&mut state, &good_ids, ALLOCATION_REASON);
    let forfeited_units = plan::adjust_quantity(&mut state, &good_ids, good.id, *by, reason).map_err(reject)?;
    plan::allocate_sku(&mut state, &good_ids, ALLOCATION_REASON);
    sqlx::query(
        "INSERT INTO adjustments (lot_id, good_id, idempotency_key, units, forfeited_units, reason)
         VALUES ($1, $2, $3, $4, $5, $6)",
    )
    .bind(good.lot_id)
    .bind(good.id)
    .bind(idempotency_key)
    .bind(by)
    .bind(forfeited_units)
    .bind(reason)
    .execute(&mut *connection)
    .await?;
    let detail = json!({ "by": by, "reason": reason });
    audit::record(connection, actor, state.now, "promotion_good.adjusted", &[good.id], detail).await?;
    allocation.write_state(connection, state).await?;
    Ok(allocation.changes)
}

/// `sku_ids` are distinct and in key order.
async fn allocate(
    connection: &mut PgConnection,
    shop: &Shop,
    sku_ids: &[SkuId],
    is_sync: bool,
) -> Result<StockChanges> {
    if sku_ids.is_empty() {
        return Ok(StockChanges::default());
    }
    let mut allocation = Allocation::lock_lots(connection, sku_ids).await?;
    for sku_ids in allocation.skus_with_goods.clone().chunks(SKUS_PER_WRITE) {
        let mut state = allocation.load_state(connection, shop, sku_ids).await?;
        if is_sync {
            plan::record_sync(&mut state);
        }
        for good_ids in plan::group_goods_by_sku(&state) {
            plan::allocate_sku(&mut state, &good_ids, if is_sync { SYNC_REASON } else { ALLOCATION_REASON });
        }
        allocation.write_state(connection, state).await?;
    }
    Ok(allocation.changes)
}

/// One transaction's locks, and what it has changed under them.
struct Allocation {
    /// In key order.
    skus_with_goods: Vec<SkuId>,
    locked_lots: HashSet<LotId>,
    is_sharded: bool,
    changes: StockChanges,
}

impl Allocation {
    async fn lock_lots(connection: &mut PgConnection, sku_ids: &[SkuId]) -> Result<Self> {
        let goods: Vec<(SkuId, LotId)> =
            sqlx::query_as(concat!("SELECT sku_id, lot_id FROM goods g WHERE sku_id = ANY($1) AND ", claims_stock!()))
                .bind(sku_ids)
                .fetch_all(&mut *connection)
                .await?;
        let is_sharded = !goods.is_empty() && shards::are_in_use(connection).await?;
        let (sku_ids, lot_ids): (Vec<_>, Vec<_>) = goods.into_iter().unzip();
        lot::lock_for_change(connection, &lot_ids).await?;
        let (skus_with_goods, locked_lots) = (distinct(sku_ids), lot_ids.into_iter().collect());
        Ok(Self { skus_with_goods, locked_lots, is_sharded, changes: StockChanges::default() })
    }

    /// Also locks any lot in which one of the SKUs has gained a claim since [`Self::lock_lots`].
    async fn load_state(
        &mut self,
        connection: &mut PgConnection,
        shop: &Shop,
        sku_ids: &[SkuId],
    ) -> Result<OrderBatchState> {
        let sku_ids = format_array(sku_ids.iter().map(|id| &id.0));
        let stocks = loop {
            let query = format!("{SELECT_STOCKS} FROM goods g WHERE sku_id = ANY({sku_ids}) AND {}", claims_stock!());
            let stocks: Vec<Stock> = load::run_query(connection, query).await?;
            let unlocked =
                distinct(stocks.iter().map(|stock| stock.lot_id).filter(|id| !self.locked_lots.contains(id)));
            if unlocked.is_empty() {
                break stocks;
            }
            lot::lock_for_change(connection, &unlocked).await?;
            self.locked_lots.extend(unlocked);
        };
        let lot_query = load::format_lot_query(&distinct(stocks.iter().map(|stock| stock.lot_id)));
        let mut results = run_script(connection, format!("{SELECT_CLOCK};{lot_query}")).await?.into_iter();
        let now = load::decode_clock(results.next().unwrap_or_default(), &shop.clock)?.now;
        // An allocation places no holds, so no shopper's limits apply.
        let mut state = OrderBatchState::new(now, 0);
        decode_rows(results.flatten())?.into_iter().for_each(|lot| state.insert_lot(lot));
        load::attach_settings(connection, stocks).await?.into_iter().for_each(|good| state.insert_good(good));
        Ok(state)
    }

    async fn write_state(&mut self, connection: &mut PgConnection, mut state: OrderBatchState) -> Result<()> {
        state.finish()?;
        if state.has_changes() {
            run_script(connection, write::format_script(&state, None, self.is_sharded)?).await?;
        }
        self.changes.repriced_skus.extend(write::list_repriced_skus(&state));
        for (_, good) in state.list_changed_goods() {
            self.changes.levels.push(good.stock.to_level());
            let units = good.stock.remaining.min(good.stock.waiting);
            self.changes.units_for_waitlists = self.changes.units_for_waitlists.saturating_add(units);
        }
        Ok(())
    }
}
