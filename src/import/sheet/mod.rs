//! Converts a file's bytes to a header and rows of displayed cells. It knows column names, not their values' rules.

mod archive;
mod binary;
mod delimited;
mod error;
mod finder;
mod header_match;
mod layout;
mod merges;
mod number_format;
mod ods;
mod row;
mod unmapped;
mod workbook;
mod xls;
mod xlsb;
mod xlsx;
mod xml;

pub use self::error::FileError;
pub use self::finder::{TableEvent, read_table};
pub use self::header_match::ReadRequest;
