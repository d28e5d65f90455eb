//! Activities (sales of up to 90 days, in channels) and their ranges (time slots).

mod copy;
mod edit;
mod input;
mod model;
pub mod overlap;
mod raffle_input;
mod read;
mod reschedule;
mod schedule;
mod selector;
mod store;
pub mod zone_update;

pub use self::copy::{ActivityCopyInput, MAX_COPIES};
pub use self::edit::{create, delete, release, update};
pub use self::input::{ActivityInput, DEFAULT_CHANNEL, MAX_RANGES, RangeInput, parse_channel};
pub use self::model::{Activity, ActivityId, ActivityStatus, Range, RangeId};
pub use self::read::{
    ActivityKey, Filter, list, list_by_ids, list_channels, list_ranges, list_ranges_by_ids, list_released_on, lock,
    lock_all, not_found, select_board, select_current_ranges,
};
pub use self::reschedule::{MAX_CLOCK_LEAD, RangeChange, add_range, reschedule_range};
pub use self::selector::RangeSelector;
pub use self::store::reserve_channel;
