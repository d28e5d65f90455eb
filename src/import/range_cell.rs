//! Converts between a cell and the range that it names, by the range's name or start time.

use chrono::{SecondsFormat, TimeDelta};
use foldhash::HashMap;

use super::cell::Cell;
use super::normalize::fold_keyword;
use super::value::{self, ParseResult, StartTime};
use crate::activity::{Activity, Range, RangeId, RangeSelector};
use crate::platform::database::column;
use crate::platform::error::Result;
use crate::platform::time_zone::TimeZone;

/// The longest day, with a clock change.
const MAX_DAY_LENGTH: TimeDelta = TimeDelta::hours(25);
const MAX_LISTED_RANGES: usize = 5;

/// The ranges of one activity.
pub struct RangeCells {
    pub ranges: Vec<Range>,
    zone: TimeZone,
    ids_by_name: HashMap<String, RangeId>,
    /// By `fold_keyword` of the name. `None` if several names have that key.
    ids_by_folded_name: HashMap<String, Option<RangeId>>,
    /// The cell that names each range in an export.
    cells: HashMap<RangeId, Cell>,
}

impl RangeCells {
    pub fn new(activity: &Activity, ranges: Vec<Range>) -> Result<Self> {
        let (mut ids_by_name, mut ids_by_folded_name) = (HashMap::default(), HashMap::default());
        for (name, id) in ranges.iter().filter_map(|range| Some((range.name.as_ref()?, range.id))) {
            ids_by_name.insert(name.clone(), id);
            ids_by_folded_name.entry(fold_keyword(name)).and_modify(|known| *known = None).or_insert(Some(id));
        }
        let zone = activity.load_time_zone()?;
        let mut index = Self { ranges, zone, ids_by_name, ids_by_folded_name, cells: HashMap::default() };
        let is_single_day = activity.ends_at - activity.starts_at <= MAX_DAY_LENGTH;
        index.cells = index.ranges.iter().map(|range| (range.id, index.format_cell(range, is_single_day))).collect();
        Ok(index)
    }

    /// A name takes precedence over a time.
    pub fn parse_cell(&self, cell: &Cell) -> ParseResult<RangeId> {
        self.find_range(cell).map_err(|predicate| {
            let examples =
                column(self.ranges.iter().take(MAX_LISTED_RANGES), |range| self.get_cell(range.id).to_string());
            let ellipsis = if self.ranges.len() > MAX_LISTED_RANGES { ", …" } else { "" };
            format!("{predicate} The ranges are: {}{ellipsis}.", examples.join(", "))
        })
    }

    pub fn get_cell(&self, id: RangeId) -> Cell {
        self.cells.get(&id).cloned().unwrap_or_default()
    }

    fn find_range(&self, cell: &Cell) -> ParseResult<RangeId> {
        if !self.ids_by_name.is_empty()
            && let Ok(name) = value::parse_text(cell)
            && let Some(id) =
                self.ids_by_name.get(&name).copied().or_else(|| *self.ids_by_folded_name.get(&fold_keyword(&name))?)
        {
            return Ok(id);
        }
        let selector = match value::parse_start_time(cell)? {
            StartTime::TimeOfDay { hour, minute } => RangeSelector::TimeOfDay { hour, minute },
            StartTime::Local(time) => RangeSelector::Instant(self.zone.to_instant(time)),
            StartTime::Instant(time) => RangeSelector::Instant(time),
        };
        selector.find_range(&self.ranges).map(|range| range.id)
    }

    /// Returns the shortest cell that is parsed as `range`.
    fn format_cell(&self, range: &Range, is_single_day: bool) -> Cell {
        let time_of_day = match range.minute {
            0 => Cell::Number(range.hour.into()),
            minute => Cell::Text(format!("{:02}:{minute:02}", range.hour)),
        };
        let local_time = Cell::Text(self.zone.to_local(range.starts_at).format("%Y-%m-%d %H:%M").to_string());
        let instant = Cell::Text(range.starts_at.to_rfc3339_opts(SecondsFormat::Secs, true));
        let candidates = [range.name.clone().map(Cell::Text), is_single_day.then_some(time_of_day), Some(local_time)];
        candidates.into_iter().flatten().find(|cell| self.find_range(cell) == Ok(range.id)).unwrap_or(instant)
    }
}
