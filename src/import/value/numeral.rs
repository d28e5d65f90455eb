//! The syntax of a written number: sign, digit groups, decimal mark and exponent.

use std::fmt;

use crate::import::normalize::is_all_digits;

/// A number split on the assumption of one decimal mark.
#[derive(Clone)]
pub struct Numeral<'a> {
    is_negative: bool,
    /// The digits before the decimal mark, without group separators.
    pub whole: String,
    is_grouped: bool,
    pub decimal_mark: char,
    pub fraction: &'a str,
}

impl<'a> Numeral<'a> {
    pub fn parse(text: &'a str, decimal_mark: char) -> Option<Self> {
        let is_negative = text.starts_with('-');
        let text = text.strip_prefix('-').unwrap_or(text);
        let (whole, fraction) = match text.split_once(decimal_mark) {
            Some((_, fraction)) if !is_all_digits(fraction) => return None,
            Some(("", fraction)) if decimal_mark == '.' => ("0", fraction),
            Some(parts) => parts,
            None => (text, ""),
        };
        let separator = whole.chars().find(|c| !c.is_ascii_digit());
        let whole = match separator {
            None if !whole.is_empty() => whole.to_owned(),
            Some(separator @ (',' | '.' | ' ' | '\'')) if is_well_grouped(whole, separator) => {
                whole.replace(separator, "")
            }
            _ => return None,
        };
        Some(Self { is_negative, whole, is_grouped: separator.is_some(), decimal_mark, fraction })
    }

    /// Whether the fraction may be a digit group of ten thousands, as sometimes written in China: `1,0000`.
    pub fn has_myriad_fraction(&self) -> bool {
        self.fraction.len() == 4 && self.decimal_mark == ',' && !self.is_grouped && !self.whole.starts_with('0')
    }
}

/// Writes the number with a decimal point and no group separators.
impl fmt::Display for Numeral<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.is_negative { "-" } else { "" };
        let point = if self.fraction.is_empty() { "" } else { "." };
        write!(out, "{sign}{}{point}{}", self.whole, self.fraction)
    }
}

/// Whether the groups have three digits, or two before a last three as in India.
fn is_well_grouped(whole: &str, separator: char) -> bool {
    let groups: Vec<&str> = whole.split(separator).collect();
    let [first, middle @ .., last] = &groups[..] else { return false };
    let has_group_length = |length| first.len() <= length && middle.iter().all(|group| group.len() == length);
    groups.iter().all(|group| is_all_digits(group))
        && !first.starts_with('0')
        && last.len() == 3
        && (has_group_length(3) || (separator == ',' && has_group_length(2)))
}

/// A number such as `1.23457E+17`, `1,5e3` or `1E+17`.
pub struct ScientificNumeral<'a> {
    pub whole: &'a str,
    pub fraction: &'a str,
    pub exponent: i32,
}

impl<'a> ScientificNumeral<'a> {
    /// Requires a decimal mark or a plus sign, since `12E45` is an ordinary code.
    pub fn parse(text: &'a str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once('E').or_else(|| text.split_once('e'))?;
        let (whole, fraction) = match mantissa.split_once(['.', ',']) {
            Some((whole, fraction)) => is_all_digits(fraction).then_some((whole, fraction))?,
            None => exponent.starts_with('+').then_some((mantissa, ""))?,
        };
        is_all_digits(whole).then_some(Self { whole, fraction, exponent: exponent.parse().ok()? })
    }

    /// Whether the mantissa ends before the units digit, so that digits may have been rounded away.
    pub fn omits_digits(&self) -> bool {
        self.exponent > self.fraction.len() as i32
    }

    pub fn to_f64(&self) -> Option<f64> {
        format!("{}.{}0e{}", self.whole, self.fraction, self.exponent).parse().ok()
    }
}
