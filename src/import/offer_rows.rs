//! Classifies and indexes the rows of nominations and schedules. Indexing runs while the file is still being read.

use foldhash::{HashMap, HashSet};
use sqlx::PgConnection;

use super::cell::{Cell, Row, RowState};
use super::column::{Column, ImportKind};
use super::grouping::RowGroups;
use super::table::Table;
use super::value;
use crate::application::ApplicationStatus;
use crate::catalog;
use crate::platform::database::column;
use crate::platform::error::Result;

const LOOKUP_ROWS: usize = 20_000;

#[derive(Clone, Copy, PartialEq)]
pub enum RowRole {
    Offer,
    /// A schedule's row without a range, in a file with a Status column: an export lists more than goes on sale.
    Unscheduled,
    /// Its status is `rejected` or `withdrawn`.
    Closed,
    Totals,
}

pub fn classify_row(table: &Table, kind: ImportKind, row: &Row) -> RowRole {
    let is_totals = match table.get_cell(row, Column::SkuId) {
        Cell::Empty | Cell::MergedHorizontally => row.cells.iter().any(value::is_totals_label),
        sku => value::is_totals_label(sku) && table.find_stored_id(Column::SkuId, sku).is_none(),
    };
    if is_totals {
        return RowRole::Totals;
    } else if table.header.find_index(Column::Status).is_none() {
        return RowRole::Offer;
    }
    let status_cell = table.get_cell(row, Column::Status);
    let status = if status_cell.is_empty() { Ok(ApplicationStatus::Pending) } else { value::parse_status(status_cell) };
    let lacks_range = kind == ImportKind::Schedule && table.get_cell(row, Column::Hour).is_empty();
    match status {
        Ok(ApplicationStatus::Rejected | ApplicationStatus::Withdrawn) => RowRole::Closed,
        // An approved row without its range is an offer with a problem: skipping it would leave the good on sale.
        Ok(ApplicationStatus::Pending) if lacks_range => RowRole::Unscheduled,
        _ => RowRole::Offer,
    }
}

/// What validating a row needs to know about the rest of the file.
pub struct OfferIndex {
    pub duplicate_rows: HashMap<usize, usize>,
    /// The closed rows whose SKU also has a row that is not closed.
    pub superseded_rows: HashSet<usize>,
    pub chunks: Vec<Vec<usize>>,
}

#[derive(Default)]
pub struct OfferIndexBuilder {
    row_count: usize,
    by_sku: RowGroups,
    by_product: RowGroups,
    closed_rows: Vec<(usize, String)>,
    unscheduled_skus: HashSet<String>,
    /// The rows whose SKU was not in the catalog when it was looked up.
    unknown_skus: Vec<(usize, String)>,
}

impl OfferIndexBuilder {
    /// Indexes the rows that were appended to `table` since the last call.
    pub async fn add_rows(&mut self, connection: &mut PgConnection, table: &Table, kind: ImportKind) -> Result<()> {
        let mut offered_skus = Vec::new();
        for index in self.row_count..table.count_rows() {
            let row = table.decode_row(index)?;
            let Some(sku_id) = table.find_id(&row, Column::SkuId).filter(|_| row.state == RowState::Normal) else {
                continue;
            };
            match classify_row(table, kind, &row) {
                RowRole::Offer => {
                    self.by_sku.assign_row(index, &sku_id);
                    offered_skus.push((index, sku_id));
                }
                RowRole::Unscheduled => self.unscheduled_skus.extend([sku_id]),
                RowRole::Closed => self.closed_rows.push((index, sku_id)),
                RowRole::Totals => {}
            }
        }
        self.row_count = table.count_rows();
        self.group_by_product(connection, &offered_skus).await
    }

    /// Call this under the catalog lock. A SKU never changes its product, so only the unknown ones are looked up again.
    pub async fn finish(mut self, connection: &mut PgConnection) -> Result<OfferIndex> {
        for skus in std::mem::take(&mut self.unknown_skus).chunks(LOOKUP_ROWS) {
            self.group_by_product(connection, skus).await?;
        }
        self.closed_rows
            .retain(|(_, sku_id)| self.by_sku.contains_key(sku_id) || self.unscheduled_skus.contains(sku_id));
        Ok(OfferIndex {
            superseded_rows: self.closed_rows.into_iter().map(|(index, _)| index).collect(),
            duplicate_rows: self.by_sku.find_duplicate_rows(),
            chunks: self.by_product.split_into_chunks(self.row_count),
        })
    }

    async fn group_by_product(&mut self, connection: &mut PgConnection, skus: &[(usize, String)]) -> Result<()> {
        if skus.is_empty() {
            return Ok(());
        }
        let product_ids = catalog::products_of_skus(connection, &column(skus, |(_, sku_id)| sku_id.as_str())).await?;
        for (sku @ (index, _), product_id) in skus.iter().zip(product_ids) {
            match product_id {
                Some(product_id) => self.by_product.assign_row(*index, &product_id),
                None => self.unknown_skus.push(sku.clone()),
            }
        }
        Ok(())
    }
}
