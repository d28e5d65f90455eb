//! A range's goods as a storefront lists them: searched, sorted, and counted by tag.

mod changes;
mod position;
mod query;
mod search_index;
mod sort;
mod tags;

pub use self::changes::record_change;
pub use self::position::{PositionInput, check_position, set_positions};
pub use self::query::{GoodQuery, ListedGood, list_goods};
pub use self::search_index::SearchIndexCache;
pub use self::sort::{GoodCursor, GoodSort};
pub use self::tags::{MAX_TAG_COUNTS, TagCount, TagCountCache, TagCounts, count_tags};
