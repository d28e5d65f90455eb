//! Changes that span features, each in its caller's transaction. Locks are taken in this order:
//! the catalog, activities, channels, new goods, lots, SKUs' announcements.

mod activities;
mod catalogue;
mod copy;
mod goods;
mod reschedule;
pub mod timeline;

pub use self::activities::{apply_zone_data, create_activity, delete_activity, release_activity, update_activity};
pub use self::catalogue::{CatalogueChange, upsert_products, upsert_sellers};
pub use self::copy::{Copies, CopyOptions, copy_activity};
pub use self::goods::{apply_offers, approve, correct_goods};
pub use self::reschedule::{add_range, reschedule_range};
