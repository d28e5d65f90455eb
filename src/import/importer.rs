//! The interface between an import's job and its kind.

use sqlx::PgConnection;

use super::cell::Row;
use super::options::HiddenRows;
use super::record::Import;
use super::report::{RowResult, RowResults};
use super::row_parser::Problem;
use super::table::Table;
use crate::platform::caller::Caller;
use crate::platform::error::Result;
use crate::platform::shop::Shop;

#[derive(Clone, Copy)]
pub struct ImportContext<'a> {
    pub shop: &'a Shop,
    pub actor: &'a Caller,
    pub import: &'a Import,
    pub table: &'a Table,
}

impl ImportContext<'_> {
    /// Returns the result of a row that is malformed or removed from view, and so is not parsed.
    pub fn find_state_result(&self, row: &Row) -> Option<RowResult> {
        if row.state.is_removed_from_view() && self.import.get_hidden_rows() == Some(HiddenRows::Skip) {
            return Some(RowResult::Skipped);
        }
        Problem::from_row_state(row.state).map(|problem| RowResult::Invalid(vec![problem]))
    }
}

/// A kind of import. The chunks of a file are independent: one can be validated while another is written, with the
/// same result whether or not the earlier chunks were written.
pub trait Importer {
    /// The writes of one chunk.
    type Plan;
    /// Writes that take locks which purchases need. They run last, to hold those locks briefly.
    type Deferred: Default;

    /// The row indexes of each chunk.
    fn get_chunks(&self) -> &[Vec<usize>];

    async fn validate_chunk(&self, connection: &mut PgConnection, chunk: &[usize]) -> Result<(RowResults, Self::Plan)>;

    async fn write_chunk(
        &self,
        connection: &mut PgConnection,
        plan: Self::Plan,
        deferred: &mut Self::Deferred,
    ) -> Result<()>;

    async fn write_deferred(&self, connection: &mut PgConnection, deferred: Self::Deferred) -> Result<()>;
}
