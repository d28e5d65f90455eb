//! The error messages that all cell parsers share.

use crate::import::cell::Cell;
use crate::import::normalize::{make_excerpt, trim};

/// The error is the rest of a sentence whose subject is the cell's value: "is a date, not an id."
pub type ParseResult<T> = Result<T, String>;

const FORMULA_ERRORS: &[&str] = &[
    "#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!", "#NV",
    "#WERT!", "#BEZUG!",
];

/// Explains why `cell` is not the `expected` kind of value.
pub fn describe_type_mismatch(cell: &Cell, expected: &str) -> String {
    match cell {
        Cell::Error(_) => format!("is a formula's error, not {expected}."),
        Cell::NotCalculated => {
            "holds a formula that was never calculated. Open the file in a spreadsheet program, recalculate and save it."
                .to_owned()
        }
        Cell::MergedHorizontally => "is merged with a cell to its left. Unmerge them.".to_owned(),
        Cell::UnreadableFormat(code) => format!(
            "has a number format that cannot be read ({}). Format the cell as General and save the file as xlsx.",
            make_excerpt(code)
        ),
        Cell::Percentage(_) => format!("is a percentage, not {expected}."),
        Cell::Date(_) | Cell::Time(_) => format!(
            "is a date or a time, not {expected}; the spreadsheet may have converted it. Change the cell's format and type it again."
        ),
        Cell::Formatted(number, _) => format!(
            "is not {expected}. It is how the cell's number format displays {}; correct the format or the value.",
            Cell::Number(*number)
        ),
        Cell::Empty | Cell::Text(_) | Cell::Number(_) => format!("is not {expected}."),
    }
}

/// Returns `text` trimmed, unless it is a formula's error that was saved as text.
pub fn reject_formula_error<'a>(text: &'a str, expected: &str) -> ParseResult<&'a str> {
    let text = trim(text);
    if text.starts_with('#') && FORMULA_ERRORS.contains(&text) {
        return Err(describe_type_mismatch(&Cell::Error(text.to_owned()), expected));
    }
    Ok(text)
}
