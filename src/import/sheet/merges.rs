//! Gives each row the values that merged ranges display in it.

use std::cmp::Reverse;

use calamine::Dimensions;

use super::row::SheetRow;
use crate::import::cell::Cell;

#[derive(Default)]
pub struct MergedRanges {
    /// The ranges that start below the current row, with the next one last.
    upcoming: Vec<Dimensions>,
    /// The ranges that cover the current row, each with its value and whether that is struck through.
    active: Vec<(Dimensions, Cell, bool)>,
}

impl MergedRanges {
    pub fn new(mut ranges: Vec<Dimensions>) -> Self {
        ranges.sort_by_key(|range| Reverse(range.start.0));
        Self { upcoming: ranges, active: Vec::new() }
    }

    /// Call with each row in order. A value applies to every row that its range covers. A range over several
    /// `header_columns` is ambiguous, so its cells in all but the first are marked.
    pub fn fill_row(&mut self, row: &mut SheetRow, header_columns: &[u32]) {
        let row_index = row.number - 1;
        while let Some(range) = self.upcoming.pop_if(|range| range.start.0 <= row_index) {
            let first_cell = row.cells.iter().find(|(column, _)| range.start == (row_index, *column));
            self.active.push((
                range,
                first_cell.map(|(_, cell)| cell.clone()).unwrap_or_default(),
                row.struck_columns.contains(&range.start.1),
            ));
        }
        self.active.retain(|(range, ..)| range.end.0 >= row_index);
        for (range, value, is_struck) in &self.active {
            let covered = range.start.1..=range.end.1;
            // A merged range can hide older values in the cells that it covers.
            row.cells.retain(|(column, _)| !covered.contains(column));
            if !value.is_empty() {
                row.cells.push((range.start.1, value.clone()));
                row.struck_columns.extend(is_struck.then_some(range.start.1));
                let others =
                    header_columns.iter().filter(|column| covered.contains(column) && **column != range.start.1);
                row.cells.extend(others.map(|column| (*column, Cell::MergedHorizontally)));
            }
        }
    }
}
