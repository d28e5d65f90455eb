//! Writes a table as xlsx or CSV, row by row, in a form that imports again as it is.

use std::fs::File;
use std::io::{BufWriter, Seek, Write};

use anyhow::Result;
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook, Worksheet};
use serde::{Deserialize, Serialize};

use super::cell::{Cell, SECONDS_PER_DAY};
use super::value::escape_text;

/// Excel's limit on a cell.
const MAX_CELL_CHARACTERS: usize = 32_767;

/// The file format of a download.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, async_graphql::Enum, clap::ValueEnum)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ExportFormat {
    /// An Excel workbook.
    #[default]
    Xlsx,
    /// Comma-separated UTF-8. Text that a spreadsheet would run or convert has an apostrophe in front.
    Csv,
}

impl ExportFormat {
    pub fn get_extension(self) -> &'static str {
        match self {
            Self::Xlsx => "xlsx",
            Self::Csv => "csv",
        }
    }

    pub fn get_media_type(self) -> &'static str {
        match self {
            Self::Xlsx => "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
            Self::Csv => "text/csv; charset=utf-8",
        }
    }
}

pub struct Title {
    pub text: String,
    /// The whole column is formatted as text, so that an id typed into it later keeps its zeros.
    pub is_text: bool,
}

pub enum Field {
    Cell(Cell),
    /// With the currency's decimals.
    Amount(Decimal),
    /// Struck through in xlsx.
    StruckText(String),
}

impl Field {
    pub fn from_text(text: impl ToString) -> Self {
        Self::Cell(Cell::Text(text.to_string()))
    }
}

/// Returns a temporary file, ready to be read. Memory does not grow with the rows.
pub fn write_table(format: ExportFormat, titles: &[Title], rows: impl Iterator<Item = Vec<Field>>) -> Result<File> {
    let mut file = tempfile::tempfile()?;
    match format {
        ExportFormat::Xlsx => write_xlsx(&file, titles, rows)?,
        ExportFormat::Csv => write_csv(&file, Some(titles), rows)?,
    }
    file.rewind()?;
    Ok(file)
}

/// Without `titles`, it continues a file that an earlier call started.
pub fn write_csv(
    mut output: impl Write,
    titles: Option<&[Title]>,
    rows: impl Iterator<Item = Vec<Field>>,
) -> Result<()> {
    if titles.is_some() {
        // Without a byte-order mark, Excel reads UTF-8 in the system's legacy encoding.
        output.write_all("\u{feff}".as_bytes())?;
    }
    // Quoted, a semicolon in a name cannot start a new cell where that is the list separator.
    let mut csv = csv::WriterBuilder::new()
        .terminator(csv::Terminator::CRLF)
        .quote_style(csv::QuoteStyle::NonNumeric)
        .from_writer(output);
    if let Some(titles) = titles {
        csv.write_record(titles.iter().map(|title| escape_text(&title.text).into_owned()))?;
    }
    for row in rows {
        csv.write_record(row.into_iter().map(|field| match field {
            Field::Cell(Cell::Text(text)) | Field::StruckText(text) => escape_text(&text).into_owned(),
            Field::Cell(cell) => cell.to_string(),
            // Exactly three decimals could be taken for a group of thousands.
            Field::Amount(amount) if amount.scale() == 3 => format!("{amount}0"),
            Field::Amount(amount) => amount.to_string(),
        }))?;
    }
    Ok(csv.flush()?)
}

fn write_xlsx(file: &File, titles: &[Title], rows: impl Iterator<Item = Vec<Field>>) -> Result<()> {
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet_with_constant_memory()?;
    let formats = Formats::new();
    for (column, title) in (0..).zip(titles) {
        sheet.set_column_width(column, if title.is_text { 24 } else { 14 })?;
        if title.is_text {
            sheet.set_column_format(column, &formats.text)?;
        }
        sheet.write_string_with_format(0, column, &title.text, &formats.title)?;
    }
    sheet.set_freeze_panes(1, 0)?;
    for (row, fields) in (1..).zip(rows) {
        for (column, field) in (0..).zip(fields) {
            write_field(sheet, (row, column), field, &formats)?;
        }
    }
    let mut output = BufWriter::new(file);
    workbook.save_to_writer(&mut output)?;
    Ok(output.flush()?)
}

/// An invalid cell is written so that a second import rejects it again unless it is corrected.
fn write_field(sheet: &mut Worksheet, (row, column): (u32, u16), field: Field, formats: &Formats) -> Result<()> {
    let is_struck = matches!(field, Field::StruckText(_));
    let mut write_number = |value: f64, format| sheet.write_number_with_format(row, column, value, format).map(drop);
    let text = match field {
        Field::Cell(Cell::Empty) => return Ok(()),
        Field::Cell(Cell::Number(value)) => return Ok(write_number(value, &formats.general)?),
        Field::Cell(Cell::Percentage(value)) => return Ok(write_number(value, &formats.percentage)?),
        Field::Cell(Cell::Time(seconds)) => {
            return Ok(write_number(f64::from(seconds) / SECONDS_PER_DAY, &formats.time)?);
        }
        Field::Cell(Cell::Date(text)) => match ExcelDateTime::parse_from_str(&text) {
            Ok(date) => return Ok(write_number(date.to_excel(), &formats.date)?),
            Err(_) => text,
        },
        // A numeric cell holds 15 digits.
        Field::Amount(amount) => match (amount.to_f64(), formats.amounts.get(amount.scale() as usize)) {
            (Some(value), Some(format)) if amount.mantissa() < 10i128.pow(15) => {
                return Ok(write_number(value, format)?);
            }
            _ => amount.to_string(),
        },
        Field::Cell(formatted @ Cell::Formatted(..)) => formatted.to_string(),
        Field::Cell(Cell::NotCalculated | Cell::MergedHorizontally | Cell::UnreadableFormat(_)) => "#N/A".to_owned(),
        Field::Cell(Cell::Text(text) | Cell::Error(text)) | Field::StruckText(text) => text,
    };
    let text = &text[..text.floor_char_boundary(MAX_CELL_CHARACTERS)];
    if is_struck {
        sheet.write_string_with_format(row, column, text, &formats.struck)?;
    } else {
        sheet.write_string(row, column, text)?;
    }
    Ok(())
}

struct Formats {
    title: Format,
    text: Format,
    general: Format,
    struck: Format,
    percentage: Format,
    time: Format,
    date: Format,
    /// By number of decimals.
    amounts: [Format; 5],
}

impl Formats {
    fn new() -> Self {
        let parse_format = |code: &str| Format::new().set_num_format(code);
        Self {
            title: Format::new().set_bold(),
            text: parse_format("@"),
            general: Format::new(),
            struck: Format::new().set_font_strikethrough(),
            percentage: parse_format("0.00%"),
            time: parse_format("[h]:mm"),
            date: parse_format("yyyy-mm-dd hh:mm"),
            amounts: ["0", "0.0", "0.00", "0.000", "0.0000"].map(parse_format),
        }
    }
}
