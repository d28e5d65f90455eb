//! A sheet's row before the header is known.

use std::ops::ControlFlow;

use super::error::FileError;
use crate::import::cell::Cell;

#[derive(Clone, Debug, Default)]
pub struct SheetRow {
    pub number: u32,
    /// Each cell with its zero-based column.
    pub cells: Vec<(u32, Cell)>,
    pub is_hidden: bool,
    /// The columns of the cells that are struck through.
    pub struck_columns: Vec<u32>,
    /// Whether a CSV field consists of delimiters that quotes enclose.
    pub has_quoted_delimiters: bool,
    /// The source text of a CSV record that spans several lines.
    pub multiline_source: Option<String>,
}

pub type RowVisitor<'a> = &'a mut dyn FnMut(SheetRow) -> Result<ControlFlow<()>, FileError>;
