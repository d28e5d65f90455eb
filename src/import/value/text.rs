//! Parses ids, names and tags, and escapes text for CSV.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

use super::error::{ParseResult, describe_type_mismatch, reject_formula_error};
use super::numeral::ScientificNumeral;
use crate::application::offer::TAG_SEPARATORS;
use crate::import::cell::{Cell, NUMERIC_PRECISION_LIMIT, round_to_cell_precision};
use crate::import::normalize::{fold_width, is_all_digits, trim};
use crate::platform::text::check_id;

/// Bounds the work per cell. The limit on an application's tags is lower.
const MAX_PARSED_TAGS: usize = 100;
const RETYPE_ADVICE: &str = "Format the column as text and enter the id again.";

/// Returns the id that the cell displays, without surrounding whitespace and in Unicode NFC.
pub fn parse_id(cell: &Cell) -> ParseResult<String> {
    let id = match cell {
        Cell::Number(number) => format_numeric_id(*number)?,
        Cell::Formatted(number, text) => parse_formatted_id(*number, text)?,
        Cell::Text(text) if ScientificNumeral::parse(trim(text)).is_some_and(|numeral| numeral.exponent >= 0) => {
            return Err(format!(
                "is an id that a spreadsheet turned into scientific notation, losing digits. {RETYPE_ADVICE}"
            ));
        }
        Cell::Text(text) => normalize_text(text, "an id")?,
        _ => return Err(describe_type_mismatch(cell, "an id")),
    };
    check_id(&id).map_err(|rule| format!("is not an id. {rule}"))?;
    Ok(id)
}

/// Returns a text cell's id with every character that the cell holds, as the API would store it.
pub fn get_verbatim_id(cell: &Cell) -> Option<&str> {
    let Cell::Text(text) = cell else { return None };
    Some(unescape_text(text)).filter(|id| check_id(id).is_ok())
}

fn format_numeric_id(number: f64) -> ParseResult<String> {
    if number.abs() >= NUMERIC_PRECISION_LIMIT {
        Err(format!(
            "is a number of more than 15 digits, and the spreadsheet has rounded the rest away. {RETYPE_ADVICE}"
        ))
    } else if round_to_cell_precision(number).fract() != 0.0 {
        Err(format!("is a number with decimals, so the spreadsheet may have changed the id. {RETYPE_ADVICE}"))
    } else {
        Ok(Cell::Number(number).to_string())
    }
}

fn parse_formatted_id(number: f64, displayed: &str) -> ParseResult<String> {
    let stored = format_numeric_id(number)?;
    if ScientificNumeral::parse(displayed).is_some() {
        return Ok(stored);
    }
    let has_only_separators =
        !is_all_digits(displayed) && fold_width(displayed).chars().all(|c| c.is_ascii_digit() || ".,' ".contains(c));
    if has_only_separators || !displayed.replace(|c: char| !c.is_ascii_digit(), "").contains(&stored) {
        return Err(format!(
            "is how the cell's number format displays {stored}, so the id could be either. {RETYPE_ADVICE}"
        ));
    }
    Ok(displayed.to_owned())
}

pub fn parse_text(cell: &Cell) -> ParseResult<String> {
    match cell {
        Cell::Text(text) => normalize_text(text, "text"),
        Cell::Number(_) | Cell::Formatted(..) | Cell::Percentage(_) => Ok(cell.to_string()),
        _ => Err(describe_type_mismatch(cell, "text")),
    }
}

fn normalize_text(text: &str, expected: &str) -> ParseResult<String> {
    let text = trim(unescape_text(reject_formula_error(text, expected)?));
    // macOS may store `é` as two code points, which would create a second tag or id that looks the same.
    Ok(if text.is_ascii() { text.to_owned() } else { text.nfc().collect() })
}

pub fn parse_tags(cell: &Cell) -> ParseResult<Vec<String>> {
    let mut tags = Vec::new();
    for tag in parse_text(cell)?.split(TAG_SEPARATORS).map(trim) {
        if tags.len() == MAX_PARSED_TAGS {
            return Err(format!("holds more than {MAX_PARSED_TAGS} tags."));
        }
        if !tag.is_empty() && !tags.iter().any(|seen| seen == tag) {
            tags.push(tag.to_owned());
        }
    }
    Ok(tags)
}

/// CSV has no cell types. A leading apostrophe keeps a spreadsheet from running text as a formula or converting it to
/// a number or a date. The parsers above remove it again.
pub fn escape_text(text: &str) -> Cow<'_, str> {
    if needs_escaping(text) { Cow::Owned(format!("'{text}")) } else { Cow::Borrowed(text) }
}

fn needs_escaping(text: &str) -> bool {
    // From twelve digits on, Excel displays and saves a number in scientific notation.
    let survives_as_number = is_all_digits(text) && text.len() < 12 && !text.starts_with('0');
    let looks_numeric = text.bytes().any(|byte| byte.is_ascii_digit())
        && text.bytes().all(|byte| byte.is_ascii_digit() || b".,-+/:eE% $()".contains(&byte));
    text.starts_with(['\t', '\r'])
        || text.trim_start().starts_with(['=', '+', '-', '@', '#', '\''])
        || (looks_numeric && !survives_as_number)
}

pub(super) fn unescape_text(text: &str) -> &str {
    let escaped = text.strip_prefix('\'').filter(|rest| needs_escaping(rest) || is_all_digits(rest));
    // Other programs export an id as `="007"` to keep its zeros.
    let quoted = || text.strip_prefix("=\"")?.strip_suffix('"').filter(|inner| !inner.contains('"'));
    escaped.or_else(quoted).unwrap_or(text)
}
