//! Dataloaders. Implement `Load` to add one; its `SHARING` selects one of the three kinds.

mod batch;
mod per_request;
mod snapshot;
mod source;

pub use self::batch::load_batched;
pub use self::per_request::RequestLoaders;
pub use self::snapshot::{Snapshot, get_snapshot, load_snapshot};
pub use self::source::{Load, Sharing, by_key, grouped, lists};
