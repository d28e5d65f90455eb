//! Parses the time at which a range starts.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};

use super::error::{ParseResult, describe_type_mismatch, reject_formula_error};
use super::text::unescape_text;
use crate::import::cell::{Cell, round_to_cell_precision};
use crate::import::normalize::{fold_keyword, fold_width, is_all_digits, strip_any_prefix, strip_any_suffix};
use crate::platform::clock::Time;

const EXPECTED: &str = "a range's name, or a start time such as 10, 10:30 or 2031-11-28 10:30";
const SUFFIXES: &[&str] = &["点整", "点场", "点档", "点钟", "点", "时", "场", "分", "시", "h", "uhr", "o'clock"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StartTime {
    TimeOfDay {
        hour: i32,
        minute: i32,
    },
    /// A date and a time in the activity's time zone.
    Local(NaiveDateTime),
    Instant(Time),
}

/// An hour and its minute. The minute is `None` for a time with seconds, and for a fraction such as `10.50`, which
/// could mean 10:50 or 10:30.
type ClockTime = (i32, Option<i32>);

pub fn parse_start_time(cell: &Cell) -> ParseResult<StartTime> {
    let is_whole = |number: f64| round_to_cell_precision(number).fract() == 0.0;
    let parse_displayed = |text: &str| {
        parse_time(&fold_keyword(unescape_text(reject_formula_error(text, "a range")?)))
            .ok_or_else(|| describe_type_mismatch(cell, EXPECTED))
    };
    if let Cell::Text(text) | Cell::Date(text) = cell
        && let Some(start) = parse_date_time(&fold_width(unescape_text(text)))
    {
        return Ok(start);
    }
    let (hour, minute) = match cell {
        Cell::Number(number) => (round_to_cell_precision(*number).floor() as i32, is_whole(*number).then_some(0)),
        Cell::Time(seconds) => ((seconds / 3600) as i32, (seconds % 60 == 0).then_some((seconds / 60 % 60) as i32)),
        Cell::Text(text) => parse_displayed(text)?,
        Cell::Formatted(number, text) => {
            parse_displayed(text).map(|(hour, minute)| (hour, minute.filter(|_| is_whole(*number))))?
        }
        _ => return Err(describe_type_mismatch(cell, EXPECTED)),
    };
    match minute {
        None => Err("is not a whole hour, or an hour and a minute such as 10:30.".to_owned()),
        Some(_) if !(0..24).contains(&hour) => Err("is not an hour from 0 to 23.".to_owned()),
        Some(minute) => Ok(StartTime::TimeOfDay { hour, minute }),
    }
}

/// The year must come first, since `11/12/2031` has two readings. A date without a time means midnight.
fn parse_date_time(text: &str) -> Option<StartTime> {
    if !text.get(..4).is_some_and(is_all_digits) {
        return None;
    } else if let Ok(instant) = DateTime::parse_from_rfc3339(text) {
        return Some(StartTime::Instant(instant.to_utc()));
    }
    let (date, time) = text.split_once(['T', ' ']).unwrap_or((text, "00:00"));
    let date = ["%Y-%m-%d", "%Y/%m/%d"].into_iter().find_map(|format| NaiveDate::parse_from_str(date, format).ok())?;
    let time = ["%H:%M", "%H:%M:%S%.f"].into_iter().find_map(|format| NaiveTime::parse_from_str(time, format).ok())?;
    Some(StartTime::Local(date.and_time(time)))
}

fn parse_time(text: &str) -> Option<ClockTime> {
    let to_afternoon = |(hour, minute): ClockTime| (hour % 12 + 12, minute);
    if let Some(clock) = strip_any_suffix(text, &["am", "a.m."]) {
        parse_clock(clock).filter(|(hour, _)| (1..=12).contains(hour)).map(|(hour, minute)| (hour % 12, minute))
    } else if let Some(clock) = strip_any_suffix(text, &["pm", "p.m."]).or_else(|| strip_any_prefix(text, &["下午"]))
    {
        parse_clock(clock).filter(|(hour, _)| (1..=23).contains(hour)).map(to_afternoon)
    } else if let Some(clock) = strip_any_prefix(text, &["上午", "早上", "凌晨"]) {
        // 上午12点 is ambiguous: noon in speech, midnight in Excel.
        parse_clock(clock).filter(|(hour, _)| *hour < 12)
    } else if let Some(clock) = strip_any_prefix(text, &["晚上", "晚"]) {
        parse_clock(clock).filter(|(hour, _)| matches!(hour, 5..=11 | 17..=23)).map(to_afternoon)
    } else {
        parse_clock(text)
    }
}

fn parse_clock(text: &str) -> Option<ClockTime> {
    let text = strip_any_suffix(text, SUFFIXES).unwrap_or(text);
    let parts: Vec<&str> = text.split([':', '.', ',', 'h', '点', '时']).collect();
    if !parts.iter().all(|part| is_all_digits(part)) {
        return None;
    }
    let is_zero = |part: &&str| part.bytes().all(|digit| digit == b'0');
    let minute = match &parts[1..] {
        rest if rest.iter().all(is_zero) => Some(0),
        [minute, seconds @ ..] if minute.len() == 2 && seconds.iter().all(is_zero) && !text.contains(['.', ',']) => {
            minute.parse().ok().filter(|minute| *minute < 60)
        }
        _ => None,
    };
    Some((parts[0].parse().ok()?, minute))
}
