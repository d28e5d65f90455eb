//! Stage 5, response cache. A query's public part is cached as bytes, with slots for whatever depends on the caller or
//! the exact time. A request then resolves only the slots.

mod gzip;
mod lookup;
mod store;
mod template;

pub use self::lookup::Lookup;
pub use self::store::ResponseCache;
