//! Replays the feed. Stock and limits must hold after every event, not only at the end.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use super::report::CheckReport;
use crate::faults::sale::{APPROVED_QUANTITY, INITIAL_STOCK, LIMIT_PER_SHOPPER, SYNC_EVENT};
use crate::faults::snapshot::Snapshot;
use crate::support::*;

/// An event may be stored some seconds after its time was read, by a node that was frozen in between.
const ALLOWED_CLOCK_ERROR_SECONDS: RangeInclusive<f64> = -20.0..=1.0;

#[derive(Debug, Default)]
pub struct OrderEvents<'a> {
    /// The statuses that the order entered, in order.
    pub statuses: Vec<&'a str>,
    pub refunded_quantity: i64,
    /// Its SKU's `sync_count` when it was confirmed.
    confirmed_at_sync: Option<usize>,
}

/// What counts against a SKU's stock, over all activities.
struct SkuUsage {
    synced_stock: i64,
    sync_count: usize,
    held: i64,
    confirmed_since_sync: i64,
}

struct Replay<'a> {
    snapshot: &'a Snapshot,
    free_units: HashMap<&'a str, i64>,
    skus: HashMap<&'a str, SkuUsage>,
    /// By shopper id and lot id.
    shopper_units: HashMap<(&'a str, i64), i64>,
    orders: HashMap<&'a str, OrderEvents<'a>>,
}

/// Returns each order's events, by order id.
pub fn replay_feed<'a>(snapshot: &'a Snapshot, report: &mut CheckReport) -> HashMap<&'a str, OrderEvents<'a>> {
    let unused = || SkuUsage { synced_stock: INITIAL_STOCK, sync_count: 0, held: 0, confirmed_since_sync: 0 };
    let mut replay = Replay {
        snapshot,
        free_units: snapshot.goods.iter().map(|good| (good.id.as_str(), APPROVED_QUANTITY)).collect(),
        skus: snapshot.goods.iter().map(|good| (good.sku_id.as_str(), unused())).collect(),
        shopper_units: HashMap::new(),
        orders: HashMap::new(),
    };
    report.add_count("events", snapshot.feed.len());
    for (expected_sequence, event) in (1..).zip(&snapshot.feed) {
        let sequence = event["sequence"].to_string();
        report.require(sequence.trim_matches('"') == expected_sequence.to_string(), || format!("gap before {event}"));
        let data = &event["data"];
        match event["type"].text() {
            "promotion_good.adjusted" => {
                *replay.free_units.entry(data["promotionGoodId"].text()).or_default() += data["by"].number();
            }
            SYNC_EVENT => {
                let sku = replay.skus.get_mut(data["skuId"].text()).unwrap();
                (sku.synced_stock, sku.confirmed_since_sync) = (data["stock"].number(), 0);
                sku.sync_count += 1;
                report.add_count("stock syncs", 1);
            }
            event_type if event_type.starts_with("order.") => replay.apply_order_event(event, report),
            _ => {}
        }
    }
    for good in &snapshot.goods {
        let free_units = replay.free_units[good.id.as_str()];
        report.require(free_units == good.remaining, || format!("the events leave {free_units} units of {good:?}"));
    }
    replay.orders
}

impl<'a> Replay<'a> {
    fn apply_order_event(&mut self, event: &'a Value, report: &mut CheckReport) {
        let (event_type, data) = (event["type"].text(), &event["data"]);
        let (good, quantity) = (self.snapshot.get_good(data["promotionGoodId"].text()), data["quantity"].number());
        let order = self.orders.entry(data["orderId"].text()).or_default();
        let sku = self.skus.get_mut(good.sku_id.as_str()).unwrap();
        let taken_units = match event_type {
            "order.reserved" => {
                report.add_count(
                    if good.ends_at_midnight() { "holds before midnight" } else { "holds after midnight" },
                    1,
                );
                sku.held += quantity;
                quantity
            }
            "order.cancelled" | "order.expired" => {
                sku.held -= quantity;
                -quantity
            }
            "order.confirmed" => {
                let is_late = order.statuses.last() == Some(&"EXPIRED");
                sku.held -= if is_late { 0 } else { quantity };
                sku.confirmed_since_sync += quantity;
                order.confirmed_at_sync = Some(sku.sync_count);
                if is_late { quantity } else { 0 }
            }
            _ => {
                let refunded = data["refundQuantity"].number();
                let restocked = if data["restocked"] == true { refunded } else { 0 };
                order.refunded_quantity += refunded;
                sku.confirmed_since_sync -= if order.confirmed_at_sync == Some(sku.sync_count) { restocked } else { 0 };
                -restocked
            }
        };
        match event_type {
            "order.partially_refunded" => report.add_count("partial refunds", 1),
            _ => order.statuses.push(data["status"].text()),
        }

        let free_units = self.free_units.entry(&good.id).or_default();
        let shopper_units = self.shopper_units.entry((data["shopperId"].text(), good.lot_id)).or_default();
        (*free_units, *shopper_units) = (*free_units - taken_units, *shopper_units + taken_units);
        report.require(*free_units >= 0, || format!("good oversold by {event}"));
        report.require(*shopper_units <= LIMIT_PER_SHOPPER, || format!("shopper's limit exceeded by {event}"));
        // A sync may lower the stock below what is held, but then nothing more may be sold or offered.
        let SkuUsage { synced_stock, held, confirmed_since_sync, .. } = *sku;
        report.require(taken_units <= 0 || *free_units + held + confirmed_since_sync <= synced_stock, || {
            format!(
                "SKU oversold: free={free_units} held={held} confirmed_since_sync={confirmed_since_sync} \
                 synced_stock={synced_stock} after {event}"
            )
        });
    }
}

/// A node that went by its host's skewed clock would expire holds early or late.
pub fn check_event_times(snapshot: &Snapshot, report: &mut CheckReport) {
    for error in &snapshot.clock_errors {
        report.require(ALLOWED_CLOCK_ERROR_SECONDS.contains(error), || {
            format!("an order event's time is {error:+.1} s from Postgres's clock")
        });
    }
}
