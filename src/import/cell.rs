//! Cells and rows as a spreadsheet program displays them, independent of the file format.
//!
//! `import_problems.cells` stores rows in postcard, which encodes by position: add variants and fields only at the end.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::normalize::{contains_digit, trim};

pub const SECONDS_PER_DAY: f64 = 86_400.0;
/// A numeric cell holds 15 significant digits.
pub const NUMERIC_PRECISION_LIMIT: f64 = 1e15;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Cell {
    #[default]
    Empty,
    Text(String),
    /// A number that is displayed as it is stored.
    Number(f64),
    /// A number that is displayed times 100: 0.5 is `50%`.
    Percentage(f64),
    /// A stored number, and the text that its number format displays: `USD 9.90`, `KT-0017`.
    Formatted(f64, String),
    /// A time of day or a duration, in seconds.
    Time(u32),
    /// A date in ISO 8601, with its time if it has one.
    Date(String),
    /// A formula error such as `#N/A`.
    Error(String),
    /// A formula saved without its result.
    NotCalculated,
    /// Covered by a merged range that starts in a column further left.
    MergedHorizontally,
    /// A number whose format, given here, cannot be rendered.
    UnreadableFormat(String),
}

impl Cell {
    pub fn from_text(text: impl Into<String>) -> Self {
        let text = text.into();
        if trim(&text).is_empty() { Self::Empty } else { Self::Text(text) }
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Empty)
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty | Self::NotCalculated | Self::MergedHorizontally | Self::UnreadableFormat(_) => Ok(()),
            Self::Text(text) | Self::Date(text) | Self::Error(text) => out.write_str(text),
            Self::Number(number) if number.abs() >= NUMERIC_PRECISION_LIMIT => {
                write!(out, "{:E}", round_to_cell_precision(*number))
            }
            Self::Number(number) => write!(out, "{}", round_to_cell_precision(*number)),
            Self::Formatted(_, text) if contains_digit(text) => out.write_str(text),
            Self::Formatted(number, text) => write!(out, "{} {text}", round_to_cell_precision(*number)),
            Self::Percentage(number) => write!(out, "{}%", round_to_cell_precision(number * 100.0)),
            Self::Time(seconds) => write!(out, "{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60),
        }
    }
}

/// Rounds to the 15 significant digits that spreadsheet programs keep: 19.900000000000002 is 19.9.
pub fn round_to_cell_precision(number: f64) -> f64 {
    if number.abs() < 1e12 && (number * 100.0).round() / 100.0 == number {
        return number;
    }
    format!("{number:.14e}").parse().unwrap_or(number)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    /// The row number that a spreadsheet program displays.
    pub number: u32,
    /// One cell per title of the header.
    pub cells: Vec<Cell>,
    pub state: RowState,
}

/// Whether a row as a whole can be imported.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum RowState {
    Normal,
    /// The CSV record has more fields than the header, so its values may be in the wrong columns.
    TooManyFields,
    /// A quoted CSV field contains what look like other rows.
    SpansRows {
        line_count: u32,
    },
    /// Hidden or filtered out.
    Hidden,
    StruckThrough,
    /// A short CSV record has a quoted field of only delimiters, as two ditto marks in one row produce.
    SpansFields,
}

impl RowState {
    pub fn is_removed_from_view(self) -> bool {
        matches!(self, Self::Hidden | Self::StruckThrough)
    }

    /// Whether the cells may not be those that the author meant for these columns.
    pub fn is_malformed(self) -> bool {
        matches!(self, Self::TooManyFields | Self::SpansRows { .. } | Self::SpansFields)
    }
}
