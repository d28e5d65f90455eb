//! Matches each order's transitions with the confirmations, cancellations and refunds that were requested.

use std::collections::HashMap;

use super::feed::OrderEvents;
use super::report::CheckReport;
use super::requests::{may_have_committed, was_accepted};
use crate::faults::history::{Attempt, History, Request};
use crate::faults::snapshot::{Order, Snapshot};
use crate::support::*;

/// The requests that name one order, each with its attempts.
type OrderRequests<'a> = Vec<(&'a Request, &'a [Attempt])>;

pub fn check_transitions(
    history: &History,
    snapshot: &Snapshot,
    events: &HashMap<&str, OrderEvents>,
    report: &mut CheckReport,
) {
    report.add_count("orders", snapshot.orders.len());
    report.require(events.len() == snapshot.orders.len(), || "the events and the rows name different orders".into());
    let get_statuses = |id: &str| events.get(id).map_or(&[][..], |events| &events.statuses);
    let mut requests_by_order: HashMap<&String, OrderRequests> = HashMap::new();
    for (request, attempts) in history {
        for order in attempts.iter().flat_map(|attempt| attempt.response.list_orders()) {
            let statuses = get_statuses(order["id"].text());
            report.require(statuses.contains(&order["status"].text()), || {
                format!("lost: {request:?} returned {order}, but the order's statuses were {statuses:?}")
            });
        }
        let (order_ids, atomic_status) = match request {
            Request::Confirm { order_ids, .. } => (&order_ids[..], "CONFIRMED"),
            Request::Cancel { order_ids, .. } => (&order_ids[..], "CANCELLED"),
            Request::Refund { order_id, .. } => (std::slice::from_ref(order_id), "REFUNDED"),
            _ => continue,
        };
        let changed_count = order_ids.iter().filter(|id| get_statuses(id).contains(&atomic_status)).count();
        report.require(changed_count == 0 || changed_count == order_ids.len(), || {
            format!("not all or none: {changed_count} orders of {request:?} were {atomic_status}")
        });
        if attempts.iter().any(|attempt| attempt.response.has_error_code("ORDER_EXPIRED")) {
            report.add_count("payments too late", 1);
            report.require(changed_count == 0, || format!("{request:?} was too late, but its orders are confirmed"));
        }
        order_ids.iter().for_each(|id| requests_by_order.entry(id).or_default().push((request, attempts)));
    }
    for order in &snapshot.orders {
        let requests = requests_by_order.remove(&order.id).unwrap_or_default();
        let no_events = OrderEvents::default();
        check_order(order, events.get(order.id.as_str()).unwrap_or(&no_events), &requests, report);
    }
}

fn check_order(order: &Order, events: &OrderEvents, requests: &OrderRequests, report: &mut CheckReport) {
    let (mut may_be_confirmed, mut may_be_cancelled, mut min_refunded, mut max_refunded) = (false, false, 0, 0);
    for &(request, attempts) in requests {
        match request {
            Request::Confirm { reference, .. } => {
                let is_stored = order.payment_reference.as_ref() == Some(reference);
                let was_duplicate = attempts.iter().any(|attempt| attempt.response.has_error_code("ALREADY_PAID"));
                report.add_count("duplicate payments", was_duplicate.into());
                report.require(if is_stored { !was_duplicate } else { !was_accepted(attempts) }, || {
                    format!("lost: the responses to {request:?} contradict the payment of {order:?}")
                });
                may_be_confirmed |= is_stored && may_have_committed(attempts);
            }
            Request::Cancel { .. } => may_be_cancelled |= may_have_committed(attempts),
            Request::Refund { quantity, .. } => {
                let quantity = quantity.unwrap_or(order.quantity);
                min_refunded += if was_accepted(attempts) { quantity } else { 0 };
                max_refunded += if may_have_committed(attempts) { quantity } else { 0 };
            }
            _ => {}
        }
    }
    let is_wholly_refunded = order.refunded_quantity == order.quantity;
    let (name, is_justified) = match events.statuses[..] {
        ["RESERVED", "EXPIRED"] => ("expired orders", true),
        ["RESERVED", "CANCELLED"] => ("cancelled orders", may_be_cancelled),
        ["RESERVED", "CONFIRMED"] | ["RESERVED", "EXPIRED", "CONFIRMED"] => {
            ("confirmed orders", may_be_confirmed && !is_wholly_refunded)
        }
        ["RESERVED", "CONFIRMED", "REFUNDED"] | ["RESERVED", "EXPIRED", "CONFIRMED", "REFUNDED"] => {
            ("refunded orders", may_be_confirmed && is_wholly_refunded)
        }
        _ => ("orders with illegal transitions", false),
    };
    report.add_count(name, 1);
    report.require(is_justified && events.statuses.last() == Some(&order.status.as_str()), || {
        format!("no request justifies the statuses {:?} of {order:?}", events.statuses)
    });
    let expected = min_refunded.min(order.quantity)..=max_refunded.min(order.quantity);
    report.require(
        expected.contains(&order.refunded_quantity) && events.refunded_quantity == order.refunded_quantity,
        || {
            format!(
                "{expected:?} units were refunded by requests and {} by events: {order:?}",
                events.refunded_quantity
            )
        },
    );
}
