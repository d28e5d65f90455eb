//! The guarantees under faults: nothing is oversold, and no acknowledged order or draw is lost.
//!
//! In a `run`, the `workload` sends requests for a `sale` through the `cluster`, which records the `history`, while
//! `observers` follow live stock and the feed. The `checker` then compares the history with a `snapshot` of the database.
//! `controls` and `rescheduling` are separate runs, since pauses and price changes would invalidate that checker's rules.

mod checker;
mod cluster;
mod controls;
mod databases;
mod failover;
mod fault_injection;
mod history;
mod observers;
mod raffle;
mod rescheduling;
mod run;
mod sale;
mod snapshot;
mod workload;
