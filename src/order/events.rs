//! The events of a batch.

use serde::Serialize;
use serde_json::json;

use super::model::{Order, OrderId, OrderStatus};
use super::state::{Change, Good, OrderBatchState, OrderChange, get_pause_action};
use crate::catalog::{SellerId, SkuId};
use crate::event::Outbox;
use crate::platform::caller::ShopperId;
use crate::platform::clock::Time;
use crate::platform::error::{Error, Result};
use crate::platform::money::Money;
use crate::promotion::events::Snapshot;
use crate::promotion::{GoodId, LotId, Phase};

/// The fields of an order event that consecutive events of a batch tend to share.
#[derive(PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
struct SharedFields<'a> {
    status: OrderStatus,
    promotion_good_id: GoodId,
    sku_id: &'a SkuId,
    seller_id: Option<&'a SellerId>,
    quantity: i32,
    unit_price: Money,
    total: Money,
    created_at: Time,
    expires_at: Time,
    from_waitlist: bool,
    restocked: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    refund_quantity: Option<i32>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct OwnFields<'a> {
    order_id: OrderId,
    shopper_id: &'a ShopperId,
    #[serde(skip_serializing_if = "Option::is_none")]
    payment_reference: Option<&'a String>,
}

pub fn collect_events(state: &OrderBatchState, is_sharded: bool) -> Result<Outbox> {
    // On one server, all lots share a row. Shards show a commit one by one, so there a lot's events stay beside it.
    let get_shard_key = |lot_id: LotId| if is_sharded { lot_id.0 } else { 0 };
    let with_good = |change| {
        let good_id = match change {
            &Change::Order(index, _) => state.orders[index].good_id,
            &Change::Paused { good_id, .. } | &Change::Adjusted { good_id, .. } => good_id,
        };
        let good =
            state.goods.get(&good_id).ok_or_else(|| Error::internal(format!("good {good_id} was not loaded")))?;
        Ok((good, change))
    };
    let mut changes = state.changes.iter().map(with_good).collect::<Result<Vec<(&Good, &Change)>>>()?;
    // Stable, so that each lot's events keep their order, and share runs.
    changes.sort_by_key(|(good, _)| good.stock.lot_id);

    let (mut outbox, mut open_run) = (Outbox::new(state.now), None);
    for (good, change) in changes {
        let stock = &good.stock;
        let (shard_key, previous_run) = (get_shard_key(stock.lot_id), open_run.take());
        match change {
            Change::Order(index, change) => {
                let (event_type, shared, own) = describe_order_change(&state.orders[*index], good, change);
                let run = (event_type, shared);
                if previous_run.as_ref() != Some(&run) {
                    outbox.open_run(shard_key, event_type, &run.1)?;
                }
                outbox.add_to_run(&own)?;
                open_run = Some(run);
            }
            Change::Paused { is_paused, .. } => {
                outbox.add_to_lot(shard_key, get_pause_action(*is_paused), &Snapshot::from(stock))?;
            }
            Change::Adjusted { by, quantity, reason, .. } => {
                let data = json!({
                    "promotionGoodId": stock.id, "skuId": stock.sku_id, "by": by, "quantity": quantity, "reason": reason,
                });
                outbox.add_to_lot(shard_key, "promotion_good.adjusted", &data)?;
            }
        }
    }
    for (original, good) in state.list_changed_goods() {
        let (stock, shard_key) = (&good.stock, get_shard_key(original.lot_id));
        if good.has_sold_out_since(original, state.now) {
            outbox.add_to_lot(shard_key, "promotion_good.sold_out", &Snapshot::from(stock))?;
        }
        if original.phase != stock.phase && stock.phase == Phase::Settled {
            outbox.add_to_lot(shard_key, "promotion_good.settled", &Snapshot::from(stock).settled())?;
        }
    }
    Ok(outbox)
}

fn describe_order_change<'a>(
    order: &'a Order,
    Good { stock, settings, .. }: &'a Good,
    change: &'a OrderChange,
) -> (&'static str, SharedFields<'a>, OwnFields<'a>) {
    let paid_with = order.payment_reference.as_ref();
    let (event_type, status, payment_reference) = match change {
        OrderChange::Reserved => ("order.reserved", OrderStatus::Reserved, None),
        OrderChange::Confirmed => ("order.confirmed", OrderStatus::Confirmed, paid_with),
        OrderChange::Cancelled => ("order.cancelled", OrderStatus::Cancelled, None),
        OrderChange::Expired => ("order.expired", OrderStatus::Expired, None),
        OrderChange::Refunded { is_final: true, .. } => ("order.refunded", OrderStatus::Refunded, paid_with),
        OrderChange::Refunded { .. } => ("order.partially_refunded", OrderStatus::Confirmed, paid_with),
        OrderChange::PaymentRejected { reference } => ("payment.rejected", order.status, Some(reference)),
    };
    let (refund_quantity, restocked) = match *change {
        OrderChange::Refunded { quantity, restock, .. } => (Some(quantity), restock),
        _ => (None, false),
    };
    let shared = SharedFields {
        status,
        promotion_good_id: stock.id,
        sku_id: &stock.sku_id,
        seller_id: settings.seller_id.as_ref(),
        quantity: order.quantity,
        unit_price: order.unit_price,
        total: order.unit_price.times(order.quantity),
        created_at: order.created_at,
        expires_at: order.expires_at,
        from_waitlist: order.idempotency_key.is_none(),
        restocked,
        refund_quantity,
    };
    (event_type, shared, OwnFields { order_id: order.id, shopper_id: &order.shopper_id, payment_reference })
}
