//! Checks that draws, prizes and codes add up, and that every earned draw is paid for.

use std::collections::{HashMap, HashSet};

use super::report::CheckReport;
use crate::faults::sale::FREE_DRAWS_PER_SHOPPER;
use crate::faults::snapshot::{Draw, Snapshot};
use crate::support::*;

pub fn check_draws(snapshot: &Snapshot, report: &mut CheckReport) {
    let Snapshot { draws, prizes, feed, .. } = snapshot;
    report.add_count("draws", draws.len());
    report.add_count("refunded draws", draws.iter().filter(|draw| draw.refunded).count());
    let mut paid_order_counts: HashMap<&String, usize> = HashMap::new();
    for order in snapshot.orders.iter().filter(|order| order.status == "CONFIRMED") {
        *paid_order_counts.entry(&order.shopper_id).or_default() += 1;
    }
    let (mut draw_counts, mut codes) = (HashMap::new(), HashSet::new());
    for (expected_number, draw) in (1..).zip(draws) {
        let count: &mut usize = draw_counts.entry(&draw.shopper_id).or_default();
        *count += 1;
        let allowed_count = FREE_DRAWS_PER_SHOPPER + paid_order_counts.get(&draw.shopper_id).unwrap_or(&0);
        report.require(draw.number == expected_number, || format!("gap before {draw:?}"));
        report
            .require(draw.earned == (*count > FREE_DRAWS_PER_SHOPPER), || format!("wrongly earned or free: {draw:?}"));
        report.require(draw.refunded || *count <= allowed_count, || format!("no paid order covers {draw:?}"));
        report.require(draw.award_status.as_deref() == get_expected_status(draw), || format!("wrong status: {draw:?}"));
        report.require(draw.code.as_ref().is_none_or(|code| codes.insert(code)), || format!("code reused: {draw:?}"));
    }
    for prize in prizes {
        let won = draws.iter().filter(|draw| !draw.refunded && draw.prize_name.as_ref() == Some(&prize.name)).count();
        report.require(won as i32 + prize.remaining == prize.quantity, || format!("{won} were won of {prize:?}"));
    }
    for status in ["delivered", "revoked"] {
        let awards = draws.iter().filter(|draw| draw.award_status.as_deref() == Some(status));
        let stored = sorted(awards.map(|draw| draw.shopper_id.as_str()));
        let events = feed.iter().filter(|event| event["type"].text().strip_prefix("award.") == Some(status));
        let emitted = sorted(events.map(|event| event["data"]["shopperId"].text()));
        report.require(stored == emitted, || format!("{} {status} awards have {} events", stored.len(), emitted.len()));
    }
}

/// Holds outlast the run, and every prize is of a kind that needs no acknowledgement.
fn get_expected_status(draw: &Draw) -> Option<&'static str> {
    draw.prize_name.as_ref().map(|_| match (draw.earned, draw.refunded) {
        (false, _) => "delivered",
        (true, false) => "held",
        (true, true) => "revoked",
    })
}
