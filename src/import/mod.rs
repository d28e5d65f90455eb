//! Spreadsheets: imports as stored jobs, and exports, templates and problems as downloads.
//!
//! A file passes through `subprocess` and `sheet` (bytes to rows of displayed cells), `row_parser` and `value` (cells
//! to values), then `catalog` or `offers`, which pass the values to the rules that the mutations use.

mod catalog;
mod catalog_rows;
mod cell;
mod column;
mod currency;
mod dialect;
pub mod download;
mod grouping;
mod header;
mod importer;
mod job;
pub mod link;
mod normalize;
mod offer_rows;
mod offers;
mod options;
mod range_cell;
mod record;
mod report;
mod row_parser;
mod sheet;
pub mod subprocess;
mod table;
mod upload;
mod value;
mod writer;

pub use self::column::ImportKind;
pub use self::header::ImportColumn;
pub use self::job::run_import;
pub use self::options::HiddenRows;
pub use self::record::{Import, ImportId, ImportJob, JOB_NAME, RowCounts, find_import, list_imports, prune_imports};
pub use self::report::{ImportChange, ImportProblem, list_changes, list_problems};
pub use self::upload::{MAX_FILE_BYTES, MAX_SELLER_FILE_BYTES, Upload};
pub use self::writer::{ExportFormat, Field, Title, write_csv};
