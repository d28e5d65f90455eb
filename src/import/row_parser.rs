//! Parses one row's values and collects every problem.

use foldhash::HashMap;

use super::cell::{Cell, Row, RowState};
use super::column::Column;
use super::normalize::make_excerpt;
use super::table::Table;
use super::value::ParseResult;
use crate::catalog::SkuId;
use crate::platform::error::{Code, Result};

const HIDDEN_ROW_REMEDY: &str = "Pass --hidden-rows skip to leave such rows out, or --hidden-rows include to import \
    them (over HTTP: hiddenRows=SKIP or INCLUDE).";

pub struct Problem {
    /// `None` for a problem of the whole row.
    pub column: Option<Column>,
    pub code: Code,
    pub message: String,
}

impl Problem {
    pub fn new(column: Column, code: Code, message: impl Into<String>) -> Self {
        Self { column: Some(column), code, message: message.into() }
    }

    /// Returns the problem of a row that cannot be parsed as it is.
    pub fn from_row_state(state: RowState) -> Option<Self> {
        let message = match state {
            RowState::Normal => return None,
            RowState::TooManyFields => "The row has more fields than the header, so its values may be in the wrong \
                columns. Put quotes around any value that holds the separator, such as \"9,90\"."
                .to_owned(),
            RowState::SpansRows { line_count } => format!(
                "A quotation mark (\") in this row is closed only {} further down, so {line_count} lines that look \
                 like rows are read as one. Remove the marks, or write each as \"\" inside a quoted value.",
                if line_count == 2 { "one line".to_owned() } else { format!("{} lines", line_count - 1) }
            ),
            RowState::SpansFields => {
                "Two quotation marks (\") in this row enclose a separator, so its later values may be in \
                the wrong columns. Replace ditto marks with the values that they stand for."
                    .to_owned()
            }
            RowState::Hidden => format!("The row is hidden or filtered out. {HIDDEN_ROW_REMEDY}"),
            RowState::StruckThrough => format!("The row is struck through. {HIDDEN_ROW_REMEDY}"),
        };
        Some(Self { column: None, code: Code::Invalid, message })
    }
}

pub struct RowParser<'a> {
    table: &'a Table,
    row: &'a Row,
    pub problems: Vec<Problem>,
}

impl<'a> RowParser<'a> {
    pub fn new(table: &'a Table, row: &'a Row) -> Self {
        Self { table, row, problems: Vec::new() }
    }

    /// Returns `None` for an empty cell, and after adding a problem.
    pub fn parse_optional<T>(&mut self, column: Column, parse: impl FnOnce(&Cell) -> ParseResult<T>) -> Option<T> {
        let cell = self.table.get_cell(self.row, column);
        if cell.is_empty() {
            return None;
        }
        let report = |predicate| {
            let value = make_excerpt(&cell.to_string());
            let subject = if value.is_empty() { "The cell".to_owned() } else { format!("\"{value}\"") };
            self.problems.push(Problem::new(column, Code::Invalid, format!("{subject} {predicate}")));
        };
        parse(cell).map_err(report).ok()
    }

    pub fn parse_cell<T>(
        &mut self,
        column: Column,
        is_required: bool,
        parse: impl FnOnce(&Cell) -> ParseResult<T>,
    ) -> Option<T> {
        if is_required && self.table.get_cell(self.row, column).is_empty() {
            let hint =
                if column == Column::SkuId { " If it is a totals row, label it Total or delete it." } else { "" };
            let message = format!("The cell is empty, and this row needs its {}.{hint}", column.get_title());
            self.problems.push(Problem::new(column, Code::Invalid, message));
        }
        self.parse_optional(column, parse)
    }

    pub fn parse_id(&mut self, column: Column, is_required: bool) -> Option<String> {
        let table = self.table;
        self.parse_cell(column, is_required, |cell| table.parse_id(column, cell))
    }

    /// Parses the SKU of the row at `index`, which must not be a key of `duplicate_rows`.
    pub fn parse_sku_id(&mut self, index: usize, duplicate_rows: &HashMap<usize, usize>) -> Result<Option<SkuId>> {
        let id = self.parse_id(Column::SkuId, true);
        if let (Some(id), Some(other_index)) = (&id, duplicate_rows.get(&index)) {
            let other_number = self.table.decode_row(*other_index)?.number;
            let message = format!("SKU {id} is also in row {other_number}. Keep one of them.");
            self.problems.push(Problem::new(Column::SkuId, Code::DuplicateSku, message));
        }
        Ok(id.map(SkuId))
    }

    /// `value` is built from the required cells, so it is `Some` unless there is a problem.
    pub fn finish<T>(self, value: Option<T>) -> Result<T, Vec<Problem>> {
        value.filter(|_| self.problems.is_empty()).ok_or(self.problems)
    }
}
