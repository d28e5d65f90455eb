//! Draws, their awards, and the grants that pay for earned draws.
//!
//! `service` validates and queues API requests, and `earning` turns payments into grants. For both, `handler` runs a
//! batch: `load` locks and reads, `state` decides without I/O, and `write` stores the changes and their `events`.

mod account;
mod award;
mod earning;
mod events;
mod handler;
mod load;
mod pool;
#[cfg(test)]
mod property_tests;
mod read;
mod request;
mod service;
mod state;
mod types;
mod write;

pub(crate) use self::account::{Account, AccountKey};
pub(crate) use self::load::load_accounts;
pub(crate) use self::read::{AwardFilter, get_draw, list_awards, list_draws, list_records};
pub(crate) use self::request::{AwardUpdate, DrawAttempt};
pub use self::service::DrawService;
pub(crate) use self::types::{Address, AwardStatus, Draw, DrawId};
