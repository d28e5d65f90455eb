//! Parses prices and counts in any regional notation.

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use super::error::{ParseResult, describe_type_mismatch, reject_formula_error};
use super::numeral::{Numeral, ScientificNumeral};
use crate::import::cell::{Cell, round_to_cell_precision};
use crate::import::currency;
use crate::import::normalize::{fold_width, strip_any_prefix, strip_any_suffix};
use crate::platform::money::Currency;

#[rustfmt::skip]
const COUNT_UNITS: &[&str] = &[
    "件", "个", "個", "台", "臺", "份", "套", "双", "雙", "盒", "箱", "瓶", "包", "只", "개",
    "pcs.", "pcs", "pc", "pieces", "piece", "units", "unit", "Stück", "Stk.", "Stk", "szt.", "szt", "шт.", "шт",
];
/// Suffixes that say that an amount has no decimals: `49.-`, `49,--`, `49:-`, `499/-`.
const WHOLE_AMOUNT_SUFFIXES: &[&str] = &[".--", ",--", ".-", ",-", ":-", "/-"];

#[derive(Clone, Copy, PartialEq)]
enum NumberKind {
    Price,
    Count,
}

/// Parses the numbers of one file. Call [`Self::observe`] with all of them before parsing any.
pub struct NumberParser {
    currency: Currency,
    symbols: Vec<String>,
    has_decimal_points: bool,
    has_decimal_commas: bool,
}

impl NumberParser {
    pub fn new(currency: Currency) -> Self {
        let symbols = currency::list_symbols(currency.code);
        Self { currency, symbols, has_decimal_points: false, has_decimal_commas: false }
    }

    /// Records which decimal mark the cell implies. Only text counts: a numeric cell stores no mark.
    pub fn observe(&mut self, cell: &Cell) {
        let Cell::Text(text) = cell else { return };
        if text.bytes().all(|byte| byte.is_ascii_digit()) {
            return;
        }
        let text = fold_width(text);
        let digits = self.strip_unit(self.strip_unit(&text, NumberKind::Count), NumberKind::Price);
        match ['.', ','].map(|decimal_mark| Numeral::parse(digits, decimal_mark).is_some()) {
            [true, false] => self.has_decimal_points = true,
            [false, true] => self.has_decimal_commas = true,
            _ => {}
        }
    }

    /// Returns the amount exactly as written or stored. The sale's rules decide whether it is a valid price.
    pub fn parse_price(&self, cell: &Cell) -> ParseResult<Decimal> {
        self.parse_number(cell, NumberKind::Price)
    }

    pub fn parse_count(&self, cell: &Cell) -> ParseResult<i32> {
        let number = self.parse_number(cell, NumberKind::Count)?;
        if !number.is_integer() {
            return Err(match cell {
                Cell::Formatted(..) => format!("stores {number}, which is not a whole number."),
                _ => "is not a whole number.".to_owned(),
            });
        }
        number.to_i32().ok_or_else(|| "is too large.".to_owned())
    }

    fn parse_number(&self, cell: &Cell, kind: NumberKind) -> ParseResult<Decimal> {
        let result = match cell {
            Cell::Number(number) => Some(convert_float(*number)),
            Cell::Formatted(number, text) => self.displays_number(text, *number, kind).then(|| convert_float(*number)),
            Cell::Text(text) => self.parse_text(&fold_width(reject_formula_error(text, "a number")?), kind),
            _ => None,
        };
        result.unwrap_or_else(|| {
            Err(match kind {
                NumberKind::Price => describe_type_mismatch(cell, &format!("an amount in {}", self.currency.code)),
                NumberKind::Count => describe_type_mismatch(cell, "a whole number"),
            })
        })
    }

    /// Whether `text`, read as if it were typed, is `number` up to rounding. It is not if the format adds another
    /// currency or unit, scales the number or hides it.
    fn displays_number(&self, text: &str, number: f64, kind: NumberKind) -> bool {
        let text = fold_width(text);
        // The format `#.##` displays 5 as `5.`.
        let digits = self.strip_unit(&text, kind).trim_end_matches(['.', ',']);
        // Accounting formats display zero as a dash or as nothing.
        if kind == NumberKind::Count && number == 0.0 && matches!(digits, "" | "-") {
            return true;
        }
        let is_rounded_number = |numeral: Numeral<'_>| {
            let tolerance = 0.5 * 0.1f64.powi(numeral.fraction.len() as i32) + number.abs() * 1e-14;
            numeral.to_string().parse().is_ok_and(|displayed: f64| (displayed - number).abs() <= tolerance * 1.000_001)
        };
        ['.', ','].into_iter().filter_map(|mark| Numeral::parse(digits, mark)).any(is_rounded_number)
            || ScientificNumeral::parse(digits).is_some()
    }

    /// Returns `None` if `text` is not a number of this kind.
    fn parse_text(&self, text: &str, kind: NumberKind) -> Option<ParseResult<Decimal>> {
        let text = text.strip_prefix('\'').unwrap_or(text);
        let digits = self.strip_unit(text, kind);
        let has_unit = digits.len() < text.len();
        let numeral = match (Numeral::parse(digits, '.'), Numeral::parse(digits, ',')) {
            (None, None) => return parse_scientific(digits),
            (Some(only), None) | (None, Some(only)) if only.has_myriad_fraction() && self.currency.decimals < 4 => {
                Err(format!("could be {}{} or {only}. Write it without a group separator.", only.whole, only.fraction))
            }
            (Some(only), None) | (None, Some(only)) => Ok(only),
            (Some(point), Some(comma)) if point.fraction == comma.fraction => Ok(point),
            (Some(point), Some(comma)) if point.fraction.is_empty() => self.disambiguate(point, comma, kind, has_unit),
            (Some(point), Some(comma)) => self.disambiguate(comma, point, kind, has_unit),
        };
        Some(numeral.and_then(|numeral| parse_decimal(&numeral.to_string())))
    }

    /// Chooses between the two readings of one separator before three digits: `1,200` is `grouped` or `fractional`.
    fn disambiguate<'a>(
        &self,
        grouped: Numeral<'a>,
        fractional: Numeral<'a>,
        kind: NumberKind,
        has_unit: bool,
    ) -> ParseResult<Numeral<'a>> {
        let Currency { code, decimals } = self.currency;
        let separator = fractional.decimal_mark;
        let is_customary_mark = separator == currency::get_customary_decimal_mark(code);
        let allows_fraction = kind == NumberKind::Price && decimals >= 3;
        let (is_grouped, is_fractional) = match (self.has_decimal_points, self.has_decimal_commas) {
            (true, true) => (false, false),
            (false, false) if allows_fraction => (false, separator == '.' || is_customary_mark),
            (false, false) if kind == NumberKind::Count => (fractional.fraction != "000" || !is_customary_mark, false),
            (false, false) if currency::has_whole_prices(code, decimals) => (true, false),
            // Programs write decimal points in every region, so a bare `19.990` may be 19.99.
            (false, false) => (!is_customary_mark && (separator == ',' || has_unit), false),
            (has_decimal_points, _) => {
                let is_decimal_mark = has_decimal_points == (separator == '.');
                (!is_decimal_mark, is_decimal_mark && allows_fraction)
            }
        };
        if is_grouped {
            return Ok(grouped);
        } else if is_fractional {
            return Ok(fractional);
        }
        let alternative = match kind {
            NumberKind::Count => "or a whole number without decimals".to_owned(),
            NumberKind::Price if allows_fraction => format!("or {fractional}0"),
            NumberKind::Price => format!("or an amount with at most {decimals} decimals"),
        };
        Err(format!(
            "could be {grouped} or {fractional}, and the file's other numbers do not settle which. \
             Write {grouped}, {alternative}."
        ))
    }

    /// Removes the shop's currency symbols from a price, or the unit from a count.
    fn strip_unit<'a>(&self, text: &'a str, kind: NumberKind) -> &'a str {
        if text.starts_with(|c: char| c.is_ascii_digit()) && text.ends_with(|c: char| c.is_ascii_digit()) {
            return text;
        } else if kind == NumberKind::Count {
            return strip_any_suffix(text, COUNT_UNITS).unwrap_or(text);
        }
        let strip_symbols = |text: &'a str| {
            let text = strip_any_prefix(text, &self.symbols).unwrap_or(text);
            strip_any_suffix(text, &self.symbols).unwrap_or(text)
        };
        // An amount can have both a code and a symbol: `CNY ¥9.90`.
        let text = strip_symbols(strip_symbols(text));
        strip_any_suffix(text, WHOLE_AMOUNT_SUFFIXES).unwrap_or(text)
    }
}

fn parse_scientific(text: &str) -> Option<ParseResult<Decimal>> {
    let numeral = ScientificNumeral::parse(text)?;
    if numeral.omits_digits() {
        return Some(Err("is in scientific notation, which may have lost digits. Write the number out.".to_owned()));
    }
    numeral.to_f64().map(convert_float)
}

fn convert_float(number: f64) -> ParseResult<Decimal> {
    if number.fract() == 0.0 && number.abs() <= f64::from(i32::MAX) {
        return Ok(Decimal::from(number as i32));
    }
    parse_decimal(&round_to_cell_precision(number).to_string())
}

fn parse_decimal(text: &str) -> ParseResult<Decimal> {
    Decimal::from_str_exact(text).map(|number| number.normalize()).map_err(|_| "has too many digits.".to_owned())
}
