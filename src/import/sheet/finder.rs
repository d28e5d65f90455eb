//! Finds the one table in a file, below any titles and notes, and emits its header and rows.

use std::ops::ControlFlow;

use encoding_rs::Encoding;

use super::delimited::DelimitedText;
use super::error::FileError;
use super::header_match::{HeaderMatch, ReadRequest, format_column_option, match_header, quote_titles};
use super::merges::MergedRanges;
use super::row::SheetRow;
use super::unmapped::UnmappedColumns;
use super::workbook::Workbook;
use crate::import::cell::{Cell, Row, RowState};
use crate::import::column::Column;
use crate::import::currency::get_top_level_domain;
use crate::import::header::Header;
use crate::import::options::HiddenRows;
use crate::import::value::{self, NumberParser};

const MAX_ROWS: usize = 500_000;
/// How many non-empty rows may precede the header.
const MAX_TITLE_ROWS: usize = 100;

/// The header comes once, before any row. It also precedes an error about the columns.
pub enum TableEvent {
    Header(Header),
    Row(Row),
}

type Emit<'a> = &'a mut dyn FnMut(TableEvent) -> Result<(), FileError>;

pub fn read_table(file: &[u8], request: &ReadRequest, emit: Emit<'_>) -> Result<(), FileError> {
    let mut finder = TableFinder {
        request,
        emit,
        numbers: NumberParser::new(request.currency.parse().map_err(FileError::damaged)?),
        encoding: None,
        table_sheet_name: None,
        best_match: HeaderMatch::default(),
        unmapped_columns: UnmappedColumns::default(),
        row_count: 0,
    };
    if let Some(mut workbook) = Workbook::open(file)? {
        for worksheet in workbook.take_visible_sheets() {
            let mut sheet = SheetState {
                name: &worksheet.name,
                merges: MergedRanges::new(workbook.read_merges(&worksheet)?),
                has_conditional_strikethrough: worksheet.layout.has_conditional_strikethrough,
                ..SheetState::default()
            };
            workbook.visit_rows(&worksheet, &mut |row| finder.visit_row(&mut sheet, row))?;
        }
    } else {
        let encoding = request.options.encoding.as_ref().and_then(|label| Encoding::for_label(label.as_bytes()));
        let text = DelimitedText::decode(file, encoding, &get_top_level_domain(&request.currency))?;
        let delimiter = choose_delimiter(&text, request);
        let mut sheet = SheetState { delimiter: Some(delimiter), ..SheetState::default() };
        finder.encoding = Some(text.encoding);
        text.visit_rows(delimiter, &mut |row| finder.visit_row(&mut sheet, row))?;
    }
    finder.finish()
}

/// Returns the delimiter that gives the most known headers. Titles and decimal commas mislead statistical detection.
fn choose_delimiter(text: &DelimitedText<'_>, request: &ReadRequest) -> u8 {
    let count_known_headers = |delimiter: &u8| {
        let (mut max_count, mut row_count) = (0, 0);
        let mut visit = |row: SheetRow| {
            max_count = max_count.max(match_header(&row, request).header.columns.len());
            row_count += 1;
            Ok(if row_count > MAX_TITLE_ROWS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        };
        // An error recurs when the text is read with the chosen delimiter.
        text.visit_rows(*delimiter, &mut visit).ok();
        max_count
    };
    text.delimiters.iter().copied().rev().max_by_key(count_known_headers).unwrap_or(b',')
}

struct TableFinder<'a> {
    request: &'a ReadRequest,
    emit: Emit<'a>,
    numbers: NumberParser,
    encoding: Option<&'static Encoding>,
    /// The sheet whose rows have been emitted.
    table_sheet_name: Option<String>,
    /// The row that matched the most columns, to report which are missing.
    best_match: HeaderMatch,
    unmapped_columns: UnmappedColumns,
    row_count: usize,
}

#[derive(Default)]
struct SheetState<'a> {
    name: &'a str,
    merges: MergedRanges,
    /// `None` for a workbook.
    delimiter: Option<u8>,
    has_conditional_strikethrough: bool,
    title_row_count: usize,
    /// The last row that was tried as the header, and its width.
    previous_row: Option<(SheetRow, u32)>,
    header_match: Option<HeaderMatch>,
    /// The number of fields in the header's record, including empty ones.
    header_width: u32,
    has_rows: bool,
}

impl TableFinder<'_> {
    fn visit_row(&mut self, sheet: &mut SheetState<'_>, mut row: SheetRow) -> Result<ControlFlow<()>, FileError> {
        sheet.merges.fill_row(&mut row, sheet.header_match.as_ref().map_or(&[][..], |found| &found.sheet_columns));
        let width = row.cells.last().map_or(0, |(column, _)| column + 1);
        row.cells.retain(|(_, cell)| !cell.is_empty());

        // Any row before the first data row can be the header: of two levels, the lower has the column names.
        if !sheet.has_rows {
            let (mut candidate, mut header_width) = (match_header(&row, self.request), width);
            // Saved as CSV, a title that was merged over both levels is only in the upper one.
            if let Some((mut upper, upper_width)) = sheet.previous_row.replace((row.clone(), width))
                && upper.number + 1 == row.number
                && upper.cells.len() > 1
                && !candidate.header.columns.is_empty()
            {
                upper.cells.retain(|(column, _)| !candidate.sheet_columns.contains(column));
                upper.cells.extend(row.cells.iter().cloned());
                let combined = match_header(&SheetRow { number: row.number, ..upper }, self.request);
                if combined.missing_columns.is_empty() {
                    (candidate, header_width) = (combined, width.max(upper_width));
                }
            }
            if candidate.missing_columns.is_empty() {
                self.best_match = HeaderMatch { header: candidate.header.clone(), ..HeaderMatch::default() };
                (sheet.header_match, sheet.header_width) = (Some(candidate), header_width);
                if sheet.count_spanned_rows(&row, &self.numbers).is_some() {
                    return Err(FileError(format!(
                        "A quotation mark (\") in the header, row {}, encloses the rows below it. Remove it.",
                        row.number
                    )));
                }
                return Ok(ControlFlow::Continue(()));
            }
            if sheet.header_match.is_none() {
                let get_rank = |found: &HeaderMatch| (found.header.columns.len(), found.header.titles.len());
                if get_rank(&candidate) > get_rank(&self.best_match) {
                    self.best_match = candidate;
                }
                sheet.title_row_count += 1;
                let is_exhausted = sheet.title_row_count > MAX_TITLE_ROWS;
                return Ok(if is_exhausted { ControlFlow::Break(()) } else { ControlFlow::Continue(()) });
            }
        }
        self.emit_row(sheet, row, width).map(ControlFlow::Continue)
    }

    fn emit_row(&mut self, sheet: &mut SheetState<'_>, row: SheetRow, width: u32) -> Result<(), FileError> {
        let includes_hidden_rows = self.request.options.hidden_rows == Some(HiddenRows::Include);
        let state = match sheet.classify_row(&row, width, &self.numbers) {
            state if state.is_removed_from_view() && includes_hidden_rows => RowState::Normal,
            state => state,
        };
        let Some(found) = &sheet.header_match else { return Ok(()) };
        let mut cells = vec![Cell::Empty; found.sheet_columns.len()];
        for (column, cell) in row.cells {
            if let Ok(index) = found.sheet_columns.binary_search(&column) {
                cells[index] = cell;
            }
        }
        let is_empty = found.header.columns.iter().all(|(_, index)| cells[*index].is_empty());
        if is_empty && !matches!(state, RowState::SpansRows { .. }) {
            return Ok(());
        }
        if !std::mem::replace(&mut sheet.has_rows, true) {
            self.start_table(sheet.name, found)?;
            if sheet.has_conditional_strikethrough && !includes_hidden_rows {
                return Err(FileError(format!(
                    "The sheet \"{}\" has a conditional format that strikes cells through, and an import cannot tell \
                     which. Delete those rows and the format, or import every row with --hidden-rows include \
                     (over HTTP: hiddenRows=INCLUDE).",
                    sheet.name
                )));
            }
        }
        self.row_count += 1;
        if self.row_count > MAX_ROWS {
            return Err(FileError(format!("The file has more than {MAX_ROWS} rows. Split it into smaller files.")));
        }
        if state == RowState::Normal {
            self.unmapped_columns.check_row(&found.header, &cells);
        }
        (self.emit)(TableEvent::Row(Row { number: row.number, cells, state }))
    }

    fn start_table(&mut self, sheet_name: &str, found: &HeaderMatch) -> Result<(), FileError> {
        if let Some(first_name) = self.table_sheet_name.replace(sheet_name.to_owned()) {
            return Err(FileError(format!(
                "The sheets \"{first_name}\" and \"{sheet_name}\" both hold rows to import. \
                 Put them on one sheet, or hide or delete one."
            )));
        }
        self.unmapped_columns = UnmappedColumns::new(found, self.request);
        self.emit_header(found.header.clone())?;
        found.error.clone().map_or(Ok(()), Err)
    }

    fn emit_header(&mut self, header: Header) -> Result<(), FileError> {
        let encoding = self.encoding.map(|encoding| encoding.name().to_owned());
        (self.emit)(TableEvent::Header(Header { encoding, ..header }))
    }

    fn finish(mut self) -> Result<(), FileError> {
        if self.table_sheet_name.is_some() {
            return self.unmapped_columns.finish();
        }
        let HeaderMatch { header, missing_columns, .. } = std::mem::take(&mut self.best_match);
        if header.titles.is_empty() {
            return Err(FileError("The file is empty.".to_owned()));
        }
        let titles = quote_titles(&header.titles);
        self.emit_header(header)?;
        let Some(first_missing) = missing_columns.first() else { return Ok(()) };
        Err(FileError(format!(
            "Missing column: {}. The headers found are {titles}. Rename a header, or map it with {} (over HTTP: column).",
            missing_columns.iter().map(|column| column.get_title()).collect::<Vec<_>>().join(", "),
            format_column_option("HEADER", *first_missing)
        )))
    }
}

impl SheetState<'_> {
    /// `width` is the number of fields in the row's record, including empty ones.
    fn classify_row(&self, row: &SheetRow, width: u32, numbers: &NumberParser) -> RowState {
        // An unquoted `9,90` shifts every later value, even if the fields past the header's end are empty.
        let has_extra_fields = (self.delimiter == Some(b',') && width > self.header_width)
            || (self.delimiter.is_some() && row.cells.last().is_some_and(|(column, _)| *column >= self.header_width));
        // A struck-through number in a column that is not read is a comparison price, not a deletion.
        let marks_deletion = |(column, cell): &(u32, Cell)| {
            row.struck_columns.contains(column)
                && (matches!(cell, Cell::Text(_)) || self.find_column(*column).is_some())
        };
        if let Some(line_count) = self.count_spanned_rows(row, numbers) {
            RowState::SpansRows { line_count }
        } else if has_extra_fields {
            RowState::TooManyFields
        } else if row.has_quoted_delimiters && width < self.header_width {
            RowState::SpansFields
        } else if row.is_hidden {
            RowState::Hidden
        } else if row.cells.iter().any(marks_deletion) {
            RowState::StruckThrough
        } else {
            RowState::Normal
        }
    }

    fn find_column(&self, sheet_column: u32) -> Option<Column> {
        let found = self.header_match.as_ref()?;
        found.header.find_column(found.sheet_columns.binary_search(&sheet_column).ok()?)
    }

    /// Returns the number of lines in a CSV record if, without its quotes, at least two would be rows of the table.
    fn count_spanned_rows(&self, row: &SheetRow, numbers: &NumberParser) -> Option<u32> {
        let (source, delimiter) = row.multiline_source.as_ref().zip(self.delimiter)?;
        let looks_like_row = |line: &&str| {
            let (mut field_count, mut has_sku, mut has_number) = (0, false, false);
            for field in line.split(char::from(delimiter)) {
                let cell = Cell::from_text(field.trim_matches('"'));
                match self.find_column(field_count) {
                    // Text that ends in the closing quote is the last line of a note, not a SKU.
                    Some(Column::SkuId) => has_sku = !cell.is_empty() && !field.ends_with('"'),
                    Some(Column::Hour) => has_number |= value::parse_start_time(&cell).is_ok(),
                    Some(column) if column.is_amount() => {
                        has_number |= numbers.parse_price(&cell).is_ok() || numbers.parse_count(&cell).is_ok();
                    }
                    _ => {}
                }
                field_count += 1;
            }
            field_count == self.header_width || (has_sku && has_number)
        };
        let lines = source.split(['\r', '\n']).filter(|line| !line.is_empty());
        (lines.clone().filter(looks_like_row).count() >= 2).then(|| lines.count() as u32)
    }
}
