//! Compares the history with the stored rows and events. An acknowledged write must be stored exactly once, a stored
//! write must have been requested, and an unknown outcome may go either way.

mod feed;
mod lottery;
mod orders;
mod report;
mod requests;

pub use self::report::CheckReport;
use super::history::History;
use super::snapshot::Snapshot;

pub fn check_run(history: &History, snapshot: &Snapshot) -> CheckReport {
    let mut report = CheckReport::default();
    let order_events = feed::replay_feed(snapshot, &mut report);
    feed::check_event_times(snapshot, &mut report);
    requests::check_retries(history, &mut report);
    requests::check_stored_writes(history, snapshot, &mut report);
    requests::check_waitlist(history, snapshot, &mut report);
    orders::check_transitions(history, snapshot, &order_events, &mut report);
    lottery::check_draws(snapshot, &mut report);
    report
}
