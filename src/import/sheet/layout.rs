//! What determines how a sheet looks, beyond the cell values that calamine reads.

use std::ops::Range;

use calamine::Dimensions;
use foldhash::{HashMap, HashSet};

use super::number_format::NumberFormat;

/// A zero-based row and column.
pub type Position = (u32, u32);

#[derive(Default)]
pub struct CellStyle {
    pub number_format: NumberFormat,
    pub is_struck: bool,
}

impl CellStyle {
    pub fn is_default(&self) -> bool {
        !self.is_struck && matches!(self.number_format, NumberFormat::General)
    }
}

#[derive(Default)]
pub struct WorkbookLayout {
    pub styles: Vec<CellStyle>,
    /// In the order of the workbook's sheets.
    pub sheets: Vec<SheetLayout>,
}

#[derive(Default)]
pub struct SheetLayout {
    /// Filled only for ods; calamine reads the merged ranges of the other formats.
    pub merges: Vec<Dimensions>,
    /// Indexes into [`WorkbookLayout::styles`]. Empty for xlsx, where calamine gives the index with the cell.
    pub style_indexes: HashMap<Position, u32>,
    /// Cells with a struck-through run of text.
    pub partly_struck_cells: HashSet<Position>,
    /// Ranges of zero-based rows, in ascending order.
    pub hidden_rows: Vec<Range<u32>>,
    /// Whether a conditional format can strike cells through.
    pub has_conditional_strikethrough: bool,
}

impl SheetLayout {
    pub fn hide_row(&mut self, row: u32) {
        self.hidden_rows.push(row..row.saturating_add(1));
    }

    pub fn is_row_hidden(&self, row: u32) -> bool {
        let index = self.hidden_rows.partition_point(|rows| rows.end <= row);
        self.hidden_rows.get(index).is_some_and(|rows| rows.contains(&row))
    }

    /// Records a cell's style, unless it has no effect.
    pub fn set_style(&mut self, position: Position, style_index: u32, styles: &[CellStyle]) {
        if styles.get(style_index as usize).is_some_and(|style| !style.is_default()) {
            self.style_indexes.insert(position, style_index);
        }
    }
}
