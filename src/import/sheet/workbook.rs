//! Reads the rows of xlsx, xlsb, xls and ods files as they are displayed: calamine's values under the sheet's layout.

use std::io::Cursor;
use std::ops::ControlFlow;

use calamine::{
    Data, DataRef, Dimensions, ExcelDateTime, Ods, OdsError, Reader, SheetType, SheetVisible, Sheets, Xls, XlsError,
    Xlsb, Xlsx, XlsxError,
};
use chrono::{NaiveTime, Timelike};
use foldhash::HashSet;

use super::archive::{Archive, XmlFeatures};
use super::error::FileError;
use super::layout::{CellStyle, Position, SheetLayout, WorkbookLayout};
use super::row::{RowVisitor, SheetRow};
use super::{ods, xls, xlsb, xlsx};
use crate::import::cell::{Cell, SECONDS_PER_DAY};

const ZIP_SIGNATURE: &[u8] = b"PK\x03\x04";
const OLE_SIGNATURE: &[u8] = b"\xD0\xCF\x11\xE0";

pub struct Workbook<'a> {
    sheets: Sheets<Cursor<&'a [u8]>>,
    features: XmlFeatures,
    layout: WorkbookLayout,
}

pub struct Worksheet {
    pub name: String,
    pub layout: SheetLayout,
}

impl<'a> Workbook<'a> {
    /// Returns `None` if the file is not in a workbook's container.
    pub fn open(file: &'a [u8]) -> Result<Option<Self>, FileError> {
        let cursor = Cursor::new(file);
        let mut features = XmlFeatures::default();
        let (sheets, layout) = if file.starts_with(ZIP_SIGNATURE) {
            let mut archive = Archive::open(file)?;
            features = archive.features;
            if archive.has_entry(|name| name == "content.xml") {
                (Sheets::Ods(Ods::new(cursor)?), ods::read_layout(&mut archive))
            } else if archive.has_entry(|name| name.ends_with("workbook.bin")) {
                (Sheets::Xlsb(Xlsb::new(cursor).map_err(FileError::damaged)?), xlsb::read_layout(&mut archive))
            } else {
                let workbook = Xlsx::new(cursor).map_err(FileError::from);
                let workbook = workbook.map_err(|error| identify_other_archive(&archive).unwrap_or(error))?;
                if workbook.sheets_metadata().is_empty() {
                    return Err(identify_other_archive(&archive).unwrap_or(FileError::damaged("it has no sheets")));
                }
                (Sheets::Xlsx(workbook), xlsx::read_layout(&mut archive))
            }
        } else if file.starts_with(OLE_SIGNATURE) {
            // An encrypted xlsx is wrapped in the container that xls uses.
            if let Err(XlsxError::Password) = Xlsx::new(cursor.clone()) {
                return Err(FileError::password_protected());
            }
            (Sheets::Xls(Xls::new(cursor)?), xls::read_layout(file))
        } else {
            return Ok(None);
        };
        Ok(Some(Self { sheets, features, layout: layout.map_err(FileError::damaged)? }))
    }

    /// Returns the worksheets that are displayed when the file is opened.
    pub fn take_visible_sheets(&mut self) -> Vec<Worksheet> {
        let layouts =
            std::mem::take(&mut self.layout.sheets).into_iter().chain(std::iter::repeat_with(SheetLayout::default));
        (self.sheets.sheets_metadata().iter().zip(layouts))
            .filter(|(sheet, _)| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible)
            .map(|(sheet, layout)| Worksheet { name: sheet.name.clone(), layout })
            .collect()
    }

    pub fn read_merges(&mut self, sheet: &Worksheet) -> Result<Vec<Dimensions>, FileError> {
        match &mut self.sheets {
            Sheets::Xlsx(_) if !self.features.has_merges => Ok(Vec::new()),
            Sheets::Xlsx(workbook) => Ok(workbook.merge_cells_by_sheet_name(&sheet.name)?),
            Sheets::Xlsb(workbook) => workbook.merge_cells_by_sheet_name(&sheet.name).map_err(FileError::damaged),
            Sheets::Xls(workbook) => Ok(workbook.merge_cells_by_sheet_name(&sheet.name)?),
            Sheets::Ods(_) => Ok(sheet.layout.merges.clone()),
        }
    }

    /// Visits the non-empty rows from the top.
    pub fn visit_rows(&mut self, sheet: &Worksheet, visit: RowVisitor<'_>) -> Result<(), FileError> {
        let mut row = SheetRow::default();
        let mut is_stopped = false;
        self.visit_cells(sheet, &mut |position @ (row_index, column), cell, style| {
            if cell.is_empty() {
                return Ok(ControlFlow::Continue(()));
            }
            let number = row_index.saturating_add(1);
            if number < row.number {
                return Err(FileError::damaged("its rows are out of order"));
            }
            if number > row.number {
                let (cells, is_hidden) = (Vec::with_capacity(row.cells.len()), sheet.layout.is_row_hidden(row_index));
                let previous =
                    std::mem::replace(&mut row, SheetRow { number, cells, is_hidden, ..SheetRow::default() });
                is_stopped = !previous.cells.is_empty() && visit(previous)?.is_break();
            }
            if style.is_some_and(|style| style.is_struck) || sheet.layout.partly_struck_cells.contains(&position) {
                row.struck_columns.push(column);
            }
            row.cells.push((column, if let Some(style) = style { style.number_format.apply(cell) } else { cell }));
            Ok(if is_stopped { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        if is_stopped || row.cells.is_empty() { Ok(()) } else { visit(row).map(drop) }
    }

    /// Visits each cell's stored value and style.
    fn visit_cells(
        &mut self,
        sheet: &Worksheet,
        visit: &mut impl FnMut(Position, Cell, Option<&CellStyle>) -> Result<ControlFlow<()>, FileError>,
    ) -> Result<(), FileError> {
        let uncalculated = self.find_uncalculated_formulas(&sheet.name)?;
        let find_style = |position| self.layout.styles.get(*sheet.layout.style_indexes.get(&position)? as usize);
        match &mut self.sheets {
            Sheets::Xlsx(workbook) => {
                let mut reader = workbook.worksheet_cells_reader(&sheet.name)?;
                let styles: Vec<_> = reader.styles().iter().map(xlsx::convert_style).collect();
                while let Some((cell, style_index)) = reader.next_cell_with_style_id()? {
                    let position = cell.get_position();
                    let value = match uncalculated.contains(&position) {
                        true => Cell::NotCalculated,
                        false => convert_value(cell.get_value().clone().into()),
                    };
                    if visit(position, value, styles.get(style_index))?.is_break() {
                        break;
                    }
                }
            }
            Sheets::Xlsb(workbook) => {
                let mut reader = workbook.worksheet_cells_reader(&sheet.name).map_err(FileError::damaged)?;
                while let Some(cell) = reader.next_cell().map_err(FileError::damaged)? {
                    let (position, value) = (cell.get_position(), convert_value(cell.get_value().clone().into()));
                    if visit(position, value, find_style(position))?.is_break() {
                        break;
                    }
                }
            }
            sheets @ (Sheets::Xls(_) | Sheets::Ods(_)) => {
                let range = sheets.worksheet_range(&sheet.name).map_err(FileError::damaged)?;
                let (top, left) = range.start().unwrap_or_default();
                for (row, column, value) in range.used_cells() {
                    let position = (top + row as u32, left + column as u32);
                    if visit(position, convert_value(value.clone()), find_style(position))?.is_break() {
                        break;
                    }
                }
            }
        }
        Ok(())
    }

    /// A formula without a result would otherwise read as empty, or as a price of 0.
    fn find_uncalculated_formulas(&mut self, sheet_name: &str) -> Result<HashSet<Position>, FileError> {
        let mut positions = HashSet::default();
        if let (Sheets::Xlsx(workbook), true) = (&mut self.sheets, self.features.has_formulas) {
            let mut reader = workbook.worksheet_cells_reader(sheet_name)?;
            while let Some(cell) = reader.next_cell_with_formula_metadata()? {
                let is_placeholder = self.features.recalculates_on_load && cell.value == DataRef::Float(0.0);
                if cell.formula.is_some() && (is_placeholder || cell.value == DataRef::Empty) {
                    positions.insert(cell.pos);
                }
            }
        }
        Ok(positions)
    }
}

/// Names a zip file that is not a workbook.
fn identify_other_archive(archive: &Archive<'_>) -> Option<FileError> {
    let (format, remedy) = if archive.has_entry(|name| name.ends_with(".iwa") || name.ends_with("index.zip")) {
        ("an Apple Numbers file", "Export it as xlsx: in Numbers, choose File > Export To > Excel.")
    } else if archive.has_entry(|name| name.starts_with("word/") || name.starts_with("ppt/")) {
        ("a Word or PowerPoint document", "Copy its table into a spreadsheet and save that as xlsx.")
    } else if !archive.has_entry(|name| name.starts_with("xl/")) {
        ("a zip archive", "Unpack it and import the spreadsheet inside.")
    } else {
        return None;
    };
    Some(FileError::wrong_format(format, remedy))
}

fn convert_value(value: Data) -> Cell {
    match value {
        Data::Empty => Cell::Empty,
        Data::String(text) => Cell::from_text(text),
        Data::Int(number) => Cell::Number(number as f64),
        Data::Float(number) => Cell::Number(number),
        Data::Bool(value) => Cell::from_text(if value { "TRUE" } else { "FALSE" }),
        Data::DateTime(serial) => convert_serial_date(serial),
        Data::DateTimeIso(text) => match text.parse::<NaiveTime>() {
            Ok(time) => Cell::Time(time.num_seconds_from_midnight()),
            Err(_) => Cell::Date(text),
        },
        Data::DurationIso(text) => parse_iso_duration(&text).map_or(Cell::Text(text), Cell::Time),
        Data::Error(error) => Cell::Error(error.to_string()),
    }
}

fn convert_serial_date(serial: ExcelDateTime) -> Cell {
    let days = serial.as_f64();
    if days >= 0.0 && (serial.is_duration() || days < 1.0) {
        return Cell::Time((days * SECONDS_PER_DAY).round() as u32);
    }
    let (year, month, day, hour, minute, second, _) = serial.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    Cell::Date(match (hour, minute, second) {
        (0, 0, 0) => date,
        _ => format!("{date}T{hour:02}:{minute:02}:{second:02}"),
    })
}

/// Returns the seconds of a duration such as `PT10H00M00S`, which is how OpenDocument stores a time.
fn parse_iso_duration(text: &str) -> Option<u32> {
    let (hours, rest) = text.strip_prefix("PT")?.split_once('H')?;
    let (minutes, seconds) = rest.strip_suffix('S')?.split_once('M')?;
    let [hours, minutes, seconds] = [hours, minutes, seconds].map(|part| part.parse::<f64>().ok());
    Some((hours? * 3600.0 + minutes? * 60.0 + seconds?).round() as u32)
}

impl From<XlsxError> for FileError {
    fn from(error: XlsxError) -> Self {
        if matches!(error, XlsxError::Password) { Self::password_protected() } else { Self::damaged(error) }
    }
}

impl From<XlsError> for FileError {
    fn from(error: XlsError) -> Self {
        if matches!(error, XlsError::Password) { Self::password_protected() } else { Self::damaged(error) }
    }
}

impl From<OdsError> for FileError {
    fn from(error: OdsError) -> Self {
        match error {
            OdsError::Password => Self::password_protected(),
            OdsError::CellLimitExceeded { .. } => {
                Self("A sheet spans too many cells. Delete stray cells far from the table.".to_owned())
            }
            error => Self::damaged(error),
        }
    }
}
