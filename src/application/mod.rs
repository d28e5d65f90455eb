//! Sellers' offers of a SKU for a range, and their audit.

mod audit;
mod edit;
mod limit;
mod model;
pub mod offer;
mod read;
mod store;
mod submit;
mod validation;

pub use self::audit::{approve, check_revisions, reject, reopen, withdraw};
pub use self::edit::{ApplicationUpdateInput, update};
pub use self::model::{Application, ApplicationCounts, ApplicationId, ApplicationStatus, ApprovedApplication};
pub use self::read::{Filter, approved_sellers, by_ids, counts, list};
pub use self::store::leave_dropped_ranges;
pub use self::submit::{ApplicationInput, check_open_to_sellers, submit};
pub use self::validation::{ApplicationField, ApplicationValues, ApplicationViolation, validate_tags};
