//! Operators' controls over a sale that may be running. Each runs in its caller's transaction, emits an event, and is
//! audited with the old and the new values. A call that would change nothing records nothing.

mod activity_lock;
mod eligibility;
mod good;
mod good_removal;
mod good_update;
mod operation;
mod pause;
mod pause_changes;

pub use self::eligibility::set_eligibility;
pub use self::good::GoodChange;
pub use self::good_removal::remove_good;
pub use self::good_update::{GoodUpdateInput, update_good};
pub use self::operation::Operation;
pub use self::pause::{set_activity_paused, set_range_paused};
pub use self::pause_changes::process_pause_change;
