//! What happened: events for the host shop, and the audit trail for operators.

pub mod audit;
pub mod feed;
mod outbox;
pub mod redaction;
pub mod sequencer;
pub mod webhook;

pub use outbox::Outbox;
