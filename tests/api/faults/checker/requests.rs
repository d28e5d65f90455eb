//! Matches requests with the rows that they created.

use std::collections::{BTreeMap, HashMap};

use super::report::CheckReport;
use crate::faults::history::{Attempt, History, Line, Request, Response};
use crate::faults::snapshot::{Order, Snapshot};
use crate::support::*;

pub fn was_accepted(attempts: &[Attempt]) -> bool {
    attempts.iter().any(|attempt| attempt.response.get_accepted().is_some())
}

pub fn may_have_committed(attempts: &[Attempt]) -> bool {
    attempts.iter().any(|attempt| !matches!(attempt.response, Response::Rejected(_)))
}

fn was_requested(history: &History, request: &Request) -> bool {
    history.get(request).is_some_and(|attempts| may_have_committed(attempts))
}

pub fn check_retries(history: &History, report: &mut CheckReport) {
    for (request, attempts) in history {
        report.add_count("requests", attempts.len());
        report.add_count("retries", attempts.len() - 1);
        let accepted = attempts.iter().filter(|attempt| attempt.response.get_accepted().is_some());
        let accepted_at = accepted.map(|attempt| attempt.completed_at).min();
        for Attempt { sent_at, response, .. } in attempts {
            match response {
                Response::Accepted(_) => {}
                Response::Unknown => report.add_count("unknown outcomes", 1),
                Response::Invalid(reply) => report.violations.push(format!("invalid response to {request:?}: {reply}")),
                // A join has no idempotency key: after an allocation, a retry is a new request.
                Response::Rejected(_) if matches!(request, Request::JoinWaitlist { .. }) => {}
                Response::Rejected(codes) => {
                    report.add_count("sold-out responses", response.has_error_code("SOLD_OUT").into());
                    report.require(accepted_at.is_none_or(|accepted_at| *sent_at < accepted_at), || {
                        format!("rejected retry: {request:?} was accepted, and then {codes:?}")
                    });
                }
            }
        }
    }
}

/// Every order, draw and adjustment is stored exactly once, with the values that its responses showed.
pub fn check_stored_writes(history: &History, snapshot: &Snapshot, report: &mut CheckReport) {
    check_placed_orders(history, snapshot, report);
    let draws = snapshot.draws.iter().map(|draw| {
        let (shopper_id, lottery_id, key) = (draw.shopper_id.clone(), draw.lottery_id.clone(), draw.key.clone());
        let fields = [
            ("/number", json!(draw.number)),
            ("/prize/name", json!(draw.prize_name)),
            ("/award/code", json!(draw.code)),
        ];
        (Request::Draw { shopper_id, lottery_id, key }, fields.to_vec())
    });
    let adjustments = snapshot.adjustments.iter().cloned();
    let adjustments = adjustments.map(|(good_id, units, key)| (Request::Adjust { good_id, units, key }, Vec::new()));
    let mut rows = HashMap::new();
    for (request, fields) in draws.chain(adjustments) {
        report.require(was_requested(history, &request), || format!("stored although rejected: {request:?}"));
        report.require(rows.insert(request.clone(), fields).is_none(), || format!("stored twice: {request:?}"));
    }
    for (request, attempts) in history {
        if matches!(request, Request::Draw { .. } | Request::Adjust { .. }) {
            let row = rows.get(request);
            for value in attempts.iter().filter_map(|attempt| attempt.response.get_accepted()) {
                let matches = |(path, stored): &(&str, Value)| value.pointer(path).unwrap_or(&Value::Null) == stored;
                report.require(row.is_some_and(|fields| fields.iter().all(matches)), || {
                    format!("lost: {request:?} returned {value}, but the stored row is {row:?}")
                });
            }
        }
    }
}

/// The orders with one idempotency key are exactly the lines of its request, or there are none.
fn check_placed_orders(history: &History, snapshot: &Snapshot, report: &mut CheckReport) {
    let mut carts: BTreeMap<(&String, &String), Vec<&Order>> = BTreeMap::new();
    for order in &snapshot.orders {
        if let Some(key) = &order.key {
            carts.entry((&order.shopper_id, key)).or_default().push(order);
        }
    }
    for (request, attempts) in history {
        let Request::Place { shopper_id, lines, key } = request else { continue };
        let orders = carts.remove(&(shopper_id, key)).unwrap_or_default();
        let stored_ids = sorted(orders.iter().map(|order| order.id.clone()));
        for returned in attempts.iter().map(|attempt| attempt.response.list_orders()).filter(|list| !list.is_empty()) {
            report.require(sorted(returned.iter().map(Json::id)) == stored_ids, || {
                format!("lost: {request:?} returned {returned:?}, but the stored orders are {stored_ids:?}")
            });
        }
        if orders.is_empty() {
            continue;
        }
        report.require(may_have_committed(attempts), || format!("stored although rejected: {request:?}"));
        let stored_lines = orders.iter().map(|order| Line { good_id: order.good_id.clone(), quantity: order.quantity });
        report.require(sorted(stored_lines) == sorted(lines.clone()), || {
            format!("not all or none: {request:?} is stored as {orders:?}")
        });
        if let [first, second, ..] = &lines[..] {
            let is_ascending = snapshot.get_good(&first.good_id).lot_id < snapshot.get_good(&second.good_id).lot_id;
            let name = if is_ascending { "carts in ascending lot order" } else { "carts in descending lot order" };
            report.add_count(name, 1);
        }
    }
    report.require(carts.is_empty(), || format!("stored although never requested: {carts:?}"));
}

pub fn check_waitlist(history: &History, snapshot: &Snapshot, report: &mut CheckReport) {
    let allocated = snapshot.orders.iter().filter(|order| order.key.is_none());
    let allocated: Vec<_> = allocated.map(|order| (order.shopper_id.clone(), order.good_id.clone())).collect();
    report.add_count("holds from the waitlist", allocated.len());
    let mut entry_counts: HashMap<Request, usize> = HashMap::new();
    for (shopper_id, good_id) in allocated.into_iter().chain(snapshot.waitlist.iter().cloned()) {
        *entry_counts.entry(Request::JoinWaitlist { shopper_id, good_id }).or_default() += 1;
    }
    for join in entry_counts.keys() {
        report.require(was_requested(history, join), || format!("stored although rejected: {join:?}"));
    }
    for (request, attempts) in history.iter().filter(|(_, attempts)| was_accepted(attempts)) {
        match request.clone() {
            Request::JoinWaitlist { shopper_id, good_id } => {
                // A waitlist is dropped when its range ends.
                let may_be_removed = snapshot.get_good(&good_id).ends_at_midnight()
                    || was_requested(history, &Request::LeaveWaitlist { shopper_id, good_id });
                // A retry after an allocation adds another entry.
                let expected = usize::from(!may_be_removed)..=attempts.len();
                let count = entry_counts.get(request).copied().unwrap_or(0);
                report.require(expected.contains(&count), || format!("{count} entries and holds for {request:?}"));
            }
            Request::LeaveWaitlist { shopper_id, good_id } => {
                report.require(!snapshot.waitlist.contains(&(shopper_id, good_id)), || format!("lost: {request:?}"));
            }
            _ => {}
        }
    }
}
