//! Takes a good out of its range, and gives its free units to the SKU's other goods.
//!
//! A good that was never on sale is deleted, and its application withdrawn, so that the SKU can be entered again. Any
//! other good ends at once and stays stored, since orders, reports and later lowest prices refer to it.

use serde_json::json;
use sqlx::PgConnection;

use super::good::{GoodChange, build_payload, check_not_ended, lock_good, record_listing_change, refresh_prices};
use super::operation::Operation;
use crate::activity;
use crate::event::Outbox;
use crate::order::{self, allocation};
use crate::platform::clock::Time;
use crate::platform::database::distinct;
use crate::platform::error::{Code, Result};
use crate::pricing;
use crate::promotion::events::Snapshot;
use crate::promotion::{self, GoodId, PromotionGood};

const ACTION: &str = "promotion_good.removed";

/// Without `must_cancel_holds`, the good's holds can still be paid for.
pub async fn remove_good(
    connection: &mut PgConnection,
    operation: Operation<'_>,
    id: GoodId,
    must_cancel_holds: bool,
) -> Result<GoodChange> {
    let (key, good) = lock_good(connection, id).await?;
    let now = operation.shop.now();
    // Before the good is deleted, since it is what hides them.
    let mut sku_ids = pricing::with_hidden_siblings(connection, vec![good.sku_id.clone()]).await?;
    let was_on_sale = good.released && now >= good.starts_at;
    if !good.removed {
        check_not_ended(&good, now)?;
        if good.released && !was_on_sale {
            check_entries_not_open(connection, &good, now).await?;
        }
        operation.emit_events(connection, ACTION, vec![build_payload(&good)]).await?;
        for statement in [
            "DELETE FROM waitlist WHERE lot_id = $1 AND good_id = $2",
            "DELETE FROM waitlist_departures WHERE lot_id = $1 AND good_id = $2",
        ] {
            sqlx::query(statement).bind(key.lot_id).bind(id).execute(&mut *connection).await?;
        }
        if was_on_sale {
            end_good(connection, &good, now).await?
        } else {
            delete_good(connection, &good).await?
        }
        record_listing_change(connection, id).await?;
    }

    let mut change = GoodChange::default();
    if must_cancel_holds && was_on_sale {
        change.cancelled_hold_count = order::cancel_holds(connection, key, &[], now).await?;
    }
    if good.removed && change.cancelled_hold_count == 0 {
        return Ok(change);
    }
    let old = json!({ "removed": good.removed, "price": good.price, "tags": good.tags, "position": good.position });
    let new = json!({ "removed": true, "cancelledHoldCount": change.cancelled_hold_count });
    operation.record_change(connection, ACTION, id, old, new).await?;

    let stock_changes = allocation::reallocate(connection, operation.shop, std::slice::from_ref(&good.sku_id)).await?;
    change.levels = [stock_changes.levels, promotion::live::load_levels(&mut *connection, &[id]).await?].concat();
    sku_ids.extend(stock_changes.repriced_skus);
    refresh_prices(connection, &distinct(sku_ids), now).await?;
    Ok(change)
}

/// Deleting a raffle's good would discard its entries, and let the SKU be entered again as a good without entrants.
async fn check_entries_not_open(connection: &mut PgConnection, good: &PromotionGood, now: Time) -> Result<()> {
    let range = activity::list_ranges_by_ids(connection, &[good.range_id]).await?.pop();
    match range.and_then(|range| range.entries_open_at) {
        Some(opens_at) if now >= opens_at => {
            let message = format!(
                "Promotion good {} is in a raffle whose entries opened at {opens_at}, so it cannot be removed before its \
                 range starts. Pause it now, and remove it after the start.",
                good.id
            );
            Err(Code::WrongStatus.at("id", message).into())
        }
        _ => Ok(()),
    }
}

async fn delete_good(connection: &mut PgConnection, good: &PromotionGood) -> Result<()> {
    let delete = sqlx::query("DELETE FROM goods WHERE lot_id = $1 AND id = $2");
    delete.bind(good.lot_id).bind(good.id).execute(&mut *connection).await?;
    sqlx::query("UPDATE applications SET status = 'withdrawn' WHERE id = $1").bind(good.id).execute(connection).await?;
    Ok(())
}

/// The good is also paused, which is how live stock subscribers learn that it has stopped selling. Without its tags it
/// leaves the tag counts. If it has holds, the batch that closes the last of them settles it.
async fn end_good(connection: &mut PgConnection, good: &PromotionGood, now: Time) -> Result<()> {
    sqlx::query(
        "UPDATE goods
         SET removed_at = $3, paused = true, waiting = 0, version = version + 1,
             closed_at = CASE WHEN remaining > 0 AND NOT paused THEN $3 ELSE closed_at END,
             phase = CASE reserved WHEN 0 THEN 'settled'::good_phase ELSE 'ended' END
         WHERE lot_id = $1 AND id = $2",
    )
    .bind(good.lot_id)
    .bind(good.id)
    .bind(now)
    .execute(&mut *connection)
    .await?;
    let clear_listing = sqlx::query("UPDATE applications SET tags = '{}', position = NULL WHERE id = $1");
    clear_listing.bind(good.id).execute(&mut *connection).await?;
    let mut outbox = Outbox::new(now);
    if good.reserved == 0 {
        outbox.add("promotion_good.settled", &Snapshot::from(good).settled())?;
    }
    outbox.store(connection).await
}
