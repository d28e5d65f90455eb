//! Renders a stored value with its cell's number format, for every workbook format.

use std::sync::LazyLock;

use foldhash::HashMap;
use ssfmt::FormatOptions;
use ssfmt::ast::FormatPart;

use crate::import::cell::Cell;
use crate::import::normalize::trim;

/// Lower ids are built in, and a workbook need not define them.
const FIRST_CUSTOM_FORMAT_ID: u32 = 164;

static FORMAT_OPTIONS: LazyLock<FormatOptions> = LazyLock::new(FormatOptions::default);

#[derive(Default)]
pub enum NumberFormat {
    #[default]
    General,
    Percentage,
    /// An Excel format code, parsed for whole numbers and for fractional ones.
    Code(Box<[ssfmt::NumberFormat; 2]>),
    /// The text that the program displayed when it saved the cell.
    Rendered(String),
    /// A format that cannot be rendered, with its code or a description.
    Unreadable(String),
}

impl NumberFormat {
    /// `defined_codes` are the format codes that the workbook defines, by id.
    pub fn from_id(id: u32, defined_codes: &HashMap<u32, String>) -> Self {
        match defined_codes.get(&id).map(String::as_str).or_else(|| ssfmt::format_code_from_id(id)) {
            Some(code) => Self::from_code(code),
            // The accounting formats without a currency symbol.
            None if matches!(id, 41 | 43) => Self::General,
            None if id >= FIRST_CUSTOM_FORMAT_ID => Self::General,
            None => Self::Unreadable(format!("built-in format {id}, which depends on the reader's region")),
        }
    }

    pub fn from_code(code: &str) -> Self {
        if code.is_empty() || code == "@" || code.eq_ignore_ascii_case("General") {
            return Self::General;
        }
        match ["0", "0.##########"].map(|general| ssfmt::NumberFormat::parse(&simplify_code(code, general))) {
            [Ok(whole), _] if whole.is_percentage() => Self::Percentage,
            [Ok(whole), Ok(fractional)] => Self::Code(Box::new([whole, fractional])),
            _ => Self::Unreadable(code.to_owned()),
        }
    }

    /// Returns `cell` as this format displays it.
    pub fn apply(&self, cell: Cell) -> Cell {
        match (self, cell) {
            (Self::Percentage, Cell::Number(number)) => Cell::Percentage(number),
            (Self::Unreadable(code), Cell::Number(_)) => Cell::UnreadableFormat(code.clone()),
            (Self::Rendered(text), Cell::Number(number)) => make_formatted_cell(number, text),
            (Self::Rendered(text), Cell::Text(_)) => Cell::from_text(text),
            (Self::Code(formats), Cell::Text(text)) => Cell::Text(render_text(&formats[0], &text).unwrap_or(text)),
            (Self::Code(formats), Cell::Number(number)) => {
                let format = &formats[usize::from(number.fract() != 0.0)];
                let as_text = format.is_text_format().then(|| render_text(format, &Cell::Number(number).to_string()));
                match as_text.flatten().map_or_else(|| format.try_format(number, &FORMAT_OPTIONS), Ok) {
                    Ok(text) => make_formatted_cell(number, &text),
                    Err(error) => Cell::UnreadableFormat(error.to_string()),
                }
            }
            (_, cell) => cell,
        }
    }
}

fn make_formatted_cell(number: f64, text: &str) -> Cell {
    let (text, plain) = (trim(text), Cell::Number(number));
    if text == plain.to_string() { plain } else { Cell::Formatted(number, text.to_owned()) }
}

/// Applies the format's text section, such as `"KT-"@`. ssfmt does so only if there are four sections.
fn render_text(format: &ssfmt::NumberFormat, text: &str) -> Option<String> {
    let section = format.sections().last().filter(|section| section.has_text_placeholder())?;
    let parts = section.parts.iter().map(|part| match part {
        FormatPart::TextPlaceholder => text,
        FormatPart::Literal(literal) | FormatPart::EscapedLiteral(literal) => literal,
        FormatPart::Locale(locale) => locale.currency.as_deref().unwrap_or_default(),
        _ => "",
    });
    Some(parts.collect())
}

/// Removes padding (`_x`, `*x`) and replaces the keyword `General` with the digit placeholders `general`. ssfmt drops
/// the number from `"KT-"General`, and reads the padding in `0 _D_M` as a date.
fn simplify_code(code: &str, general: &str) -> String {
    const KEYWORD: &str = "General";
    let mut simplified = String::new();
    let mut rest = code;
    while let Some(first) = rest.chars().next() {
        let after_first = &rest[first.len_utf8()..];
        let length_through = |end: char| after_first.find(end).map_or(rest.len(), |index| index + 2);
        let pair_length = first.len_utf8() + after_first.chars().next().map_or(0, char::len_utf8);
        let (length, replacement) = match first {
            '"' => (length_through('"'), None),
            '[' => (length_through(']'), None),
            '\\' => (pair_length, None),
            '_' | '*' => (pair_length, Some("")),
            _ if rest.get(..KEYWORD.len()).is_some_and(|word| word.eq_ignore_ascii_case(KEYWORD)) => {
                (KEYWORD.len(), Some(general))
            }
            _ => (first.len_utf8(), None),
        };
        simplified.push_str(replacement.unwrap_or(&rest[..length]));
        rest = &rest[length..];
    }
    simplified
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_rendered_as_a_spreadsheet_displays_them() {
        for (code, number, expected) in [
            ("\"KT-\"0000", 17.0, "KT-0017"),
            ("\"KT-\"General", 17.0, "KT-17"),
            ("\"KT-\"@", 17.0, "KT-17"),
            ("000\\-000", 123_456.0, "123-456"),
            ("[$$-409]General", 9.5, "$9.5"),
            ("\"General \"General\"折\"", 8.5, "General 8.5折"),
            ("[$USD]\\ 0.00", 9.9, "USD 9.90"),
            ("[>=100]\"CHF \"0;0.00", 120.0, "CHF 120"),
            ("_-* #,##0.00\\ _D_M_-;\\-* #,##0.00\\ _D_M_-", 1299.0, "1,299.00"),
            ("_ \"¥\"* #,##0.00_ ;_ \"¥\"* \\-#,##0.00_ ;_ \"¥\"* \"-\"??_ ;_ @_ ", 9.9, "¥9.90"),
            ("0,", 2000.0, "2"),
            ("0.0%", 0.5, "50%"),
        ] {
            assert_eq!(NumberFormat::from_code(code).apply(Cell::Number(number)).to_string(), expected, "{code}");
        }
    }

    #[test]
    fn text_is_rendered_with_the_text_section() {
        for (code, expected) in [("\"KT-\"@", "KT-17"), ("0.00", "17"), ("0;0;0;_(@_)", "17")] {
            assert_eq!(NumberFormat::from_code(code).apply(Cell::from_text("17")), Cell::from_text(expected), "{code}");
        }
    }

    #[test]
    fn a_format_that_cannot_be_rendered_makes_its_numbers_unreadable() {
        for format in [NumberFormat::from_code("0\"unclosed"), NumberFormat::from_id(67, &HashMap::default())] {
            assert!(matches!(format.apply(Cell::Number(1.0)), Cell::UnreadableFormat(_)));
        }
    }
}
