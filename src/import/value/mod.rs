//! Parses cells into values. An ambiguous cell gives an error that names both readings.

mod error;
#[cfg(test)]
mod fuzz;
mod keyword;
mod number;
mod numeral;
mod start_time;
#[cfg(test)]
mod tests;
mod text;

pub use self::error::ParseResult;
pub use self::keyword::{is_totals_label, parse_status};
pub use self::number::NumberParser;
pub use self::start_time::{StartTime, parse_start_time};
pub use self::text::{escape_text, get_verbatim_id, parse_id, parse_tags, parse_text};
