//! How a SKU's stock is divided among its goods. No I/O.
//!
//! Units on sale or held never exceed the last synced stock less the units sold since that sync. What is left after
//! sales and holds goes to the goods in order of their start, each up to its approved quantity.

use crate::order::rejection::Rejection;
use crate::order::state::{Good, OrderBatchState};
use crate::platform::clock::Time;
use crate::promotion::{GoodId, Phase};

/// Returns the goods of each SKU in `state`, in the order in which they get units.
pub fn group_goods_by_sku(state: &OrderBatchState) -> Vec<Vec<GoodId>> {
    let mut goods: Vec<&Good> = state.goods.values().collect();
    goods.sort_unstable_by_key(|good| {
        (&good.stock.sku_id, !good.settings.is_public, good.settings.starts_at, good.stock.id)
    });
    let skus = goods.chunk_by(|first, second| first.stock.sku_id == second.stock.sku_id);
    skus.map(|goods| goods.iter().map(|good| good.stock.id).collect()).collect()
}

/// The stock that was just synced no longer includes the units sold before it.
pub fn record_sync(state: &mut OrderBatchState) {
    for stock in state.goods.values_mut().map(|good| &mut good.stock).filter(|stock| stock.sold_since_sync > 0) {
        stock.sold_since_sync = 0;
        stock.sync_number += 1;
    }
}

/// Returns the SKU's units that are neither sold nor held; negative if a sync has left holds uncovered.
fn count_unclaimed_units(state: &OrderBatchState, good_ids: &[GoodId]) -> i64 {
    let mut goods = good_ids.iter().filter_map(|id| state.goods.get(id)).peekable();
    let stock = goods.peek().filter(|good| !good.settings.is_discontinued).map_or(0, |good| good.settings.sku_stock);
    let claimed = goods.map(|good| i64::from(good.stock.sold_since_sync) + i64::from(good.stock.reserved));
    i64::from(stock) - claimed.sum::<i64>()
}

/// Sets the free units of one SKU's goods, which are one group of [`group_goods_by_sku`].
pub fn allocate_sku(state: &mut OrderBatchState, good_ids: &[GoodId], reason: &str) {
    let (now, mut unclaimed) = (state.now, count_unclaimed_units(state, good_ids));
    let is_overcommitted = unclaimed < 0;
    // When the first of the earlier goods ends, and may leave units over.
    let mut next_release: Option<Time> = None;
    for &good_id in good_ids {
        let Some(good) = state.goods.get_mut(&good_id) else { continue };
        let was_due = good.get_overdue_allocation(now).is_some();
        good.stock.is_overcommitted = is_overcommitted;
        if good.has_ended(now) {
            good.stock.is_deallocated |= good.stock.phase == Phase::Open;
            good.stock.reallocate_at = None;
            continue;
        }

        let free_units = unclaimed.clamp(0, (good.stock.remaining + good.stock.short).into()) as i32;
        let gained = free_units - good.stock.remaining;
        unclaimed -= i64::from(free_units);
        good.stock.short -= gained;
        if gained > 0 && !was_due {
            good.add_free_units(gained, now);
        } else {
            // No snapshot rejects orders once an allocation is due, so these units can be offered at once.
            good.stock.remaining += gained;
        }

        let reallocate_at = next_release.filter(|_| good.stock.short > 0);
        if good.stock.reallocate_at != reallocate_at {
            good.stock.reallocate_at = None;
            reallocate_at.inspect(|at| good.schedule_allocation(*at, now));
        }
        // A refund can free sold units too.
        if good.settings.is_public && good.stock.remaining + good.stock.reserved + good.stock.sold_since_sync > 0 {
            next_release = next_release.into_iter().chain([good.settings.ends_at]).min();
        }

        let (lot_id, has_waitlist) = (good.stock.lot_id, good.stock.waiting > 0);
        if gained != 0 {
            state.record_adjustment(good_id, gained, reason);
        }
        if gained > 0 && has_waitlist {
            state.schedule_sweep(lot_id);
        }
    }
}

/// Adds `by` units to a running good, ahead of the SKU's later goods, or takes back free ones. Taking units back also
/// gives up the good's shortfall, which would otherwise replace them: that shortfall is returned.
///
/// Call [`allocate_sku`] before and after.
pub fn adjust_quantity(
    state: &mut OrderBatchState,
    good_ids: &[GoodId],
    good_id: GoodId,
    by: i32,
    reason: &str,
) -> Result<i32, Rejection> {
    let now = state.now;
    let up_to_own = good_ids.split_inclusive(|id| *id == good_id).next().unwrap_or_default();
    let ahead = up_to_own.iter().filter_map(|id| state.goods.get(id)).filter(|good| !good.has_ended(now));
    let uncommitted =
        count_unclaimed_units(state, good_ids) - ahead.map(|good| i64::from(good.stock.remaining)).sum::<i64>();

    let good = state.goods.get_mut(&good_id).ok_or(Rejection::GoodNotFound)?;
    match good.get_sale_state().find_closed_reason(now) {
        None | Some(Rejection::Paused | Rejection::Discontinued) => {}
        Some(Rejection::NotRevealed { starts_at }) => return Err(Rejection::NotStarted { starts_at }),
        Some(reason) => return Err(reason),
    }
    let headroom = i32::MAX - good.stock.get_quantity() - good.stock.short;
    let uncommitted = uncommitted.clamp(0, headroom.into());
    let mut forfeited_units = 0;
    if by < -good.stock.remaining {
        return Err(Rejection::TooFewFreeUnits { free: good.stock.remaining, requested: by });
    } else if i64::from(by) > uncommitted {
        return Err(Rejection::BeyondSkuStock { uncommitted, requested: by });
    } else if by > 0 {
        good.add_free_units(by, now);
    } else {
        good.stock.remaining += by;
        forfeited_units = std::mem::take(&mut good.stock.short);
    }
    let (lot_id, has_waitlist) = (good.stock.lot_id, good.stock.waiting > 0);
    state.record_adjustment(good_id, by, reason);
    if by > 0 && has_waitlist {
        state.schedule_sweep(lot_id);
    }
    Ok(forfeited_units)
}
