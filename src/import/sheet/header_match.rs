//! Matches a row's titles to the columns of an import.

use serde::{Deserialize, Serialize};

use super::error::FileError;
use super::row::SheetRow;
use crate::import::cell::Cell;
use crate::import::column::{Column, ImportKind};
use crate::import::currency::list_symbols;
use crate::import::dialect::Dialect;
use crate::import::header::Header;
use crate::import::normalize::{fold_keyword, make_excerpt, to_key, trim};
use crate::import::options::ReadOptions;

const MAX_COLUMNS: usize = 1_000;
/// Notes in a title's brackets that do not change its meaning. Neither does the shop's own currency.
const NEUTRAL_NOTES: &[&str] =
    &["required", "optional", "必填", "选填", "可选", "件", "个", "pcs", "units", "点", "时", "h", "0-23", "s"];

/// Everything but the file that reading a table depends on.
#[derive(Serialize, Deserialize)]
pub struct ReadRequest {
    pub kind: ImportKind,
    pub currency: String,
    pub options: ReadOptions,
}

/// The result of reading a row as the header.
#[derive(Default)]
pub struct HeaderMatch {
    pub header: Header,
    /// The sheet's column of each title.
    pub sheet_columns: Vec<u32>,
    pub missing_columns: Vec<Column>,
    /// The indexes of the titles that are neither read nor ruled out by the options.
    pub unmapped_indexes: Vec<usize>,
    /// Why the header cannot be used even if no required column is missing.
    pub error: Option<FileError>,
}

/// A title split into its name and its note: `Price (cents)`.
struct TitleName {
    key: String,
    /// Whether the note may change what the values mean.
    has_note: bool,
}

pub fn match_header(row: &SheetRow, request: &ReadRequest) -> HeaderMatch {
    let ReadRequest { kind, currency, options } = request;
    let mut cells: Vec<_> =
        row.cells.iter().filter(|(_, cell)| !matches!(cell, Cell::Empty | Cell::MergedHorizontally)).collect();
    cells.sort_by_key(|(column, _)| *column);
    let mut errors = Vec::new();
    if cells.len() > MAX_COLUMNS {
        errors.push(format!("The sheet has more than {MAX_COLUMNS} columns."));
        cells.truncate(MAX_COLUMNS);
    }
    let titles: Vec<String> = cells.iter().map(|(_, cell)| make_excerpt(trim(&cell.to_string()))).collect();
    let symbols: Vec<_> = list_symbols(currency).iter().map(|symbol| fold_keyword(symbol)).collect();
    let names: Vec<_> = titles.iter().map(|title| parse_title(title, &symbols)).collect();
    let dialect = Dialect::detect(*kind, &names.iter().map(|name| name.key.as_str()).collect::<Vec<_>>());

    let mut unmapped_indexes: Vec<usize> = (0..titles.len()).collect();
    for title in options.mapped_titles.iter().map(|(title, _)| title).chain(&options.ignored_titles) {
        let indexes = find_title(&titles, title);
        if indexes.is_empty() {
            errors.push(format!(
                "The options name the column \"{title}\", but the headers are {}.",
                quote_titles(&titles)
            ));
        }
        unmapped_indexes.retain(|index| !indexes.contains(index));
    }

    let (mut columns, mut missing_columns) = (Vec::new(), Vec::new());
    for column in kind.list_columns().chain(dialect.get_extra_columns().iter().copied()) {
        let find_keys = |keys: &[&str], has_note: bool| -> Vec<usize> {
            let is_match =
                |index: &usize| names[*index].has_note == has_note && keys.contains(&names[*index].key.as_str());
            unmapped_indexes.iter().copied().filter(is_match).collect()
        };
        let keys = dialect.get_header_keys(column);
        let candidates = [find_keys(keys, false), find_keys(keys, true), find_keys(column.get_fallback_keys(), false)];
        let mapped_title = options.mapped_titles.iter().find(|(_, mapped)| *mapped == column).map(|(title, _)| title);
        let indexes = match mapped_title {
            Some(title) => {
                // The mapping replaces the columns that would otherwise be read.
                unmapped_indexes.retain(|index| !candidates.iter().any(|indexes| indexes.contains(index)));
                find_title(&titles, title)
            }
            None => candidates.into_iter().find(|indexes| !indexes.is_empty()).unwrap_or_default(),
        };
        match indexes[..] {
            [] => missing_columns.extend(kind.get_required_columns().contains(&column).then_some(column)),
            [first, second, ..] => errors.push(format!(
                "Two columns of row {} could be {}: \"{}\" and \"{}\". Rename or delete one, or choose with {} \
                 (over HTTP: column).",
                row.number,
                column.get_title(),
                titles[first],
                titles[second],
                format_column_option(&titles[second], column)
            )),
            [index] if names[index].has_note && mapped_title.is_none() => errors.push(format!(
                "The note in the header \"{}\" may change what its values mean (amounts are in {currency}). {}",
                titles[index],
                describe_mapping_remedy(&titles[index], column)
            )),
            [_] => {}
        }
        columns.extend(indexes.first().map(|index| (column, *index)));
        unmapped_indexes.retain(|index| !indexes.contains(index));
    }
    HeaderMatch {
        header: Header { titles, columns, dialect, encoding: None },
        sheet_columns: cells.iter().map(|(column, _)| *column).collect(),
        missing_columns,
        unmapped_indexes,
        error: errors.into_iter().next().map(FileError),
    }
}

/// Returns the indexes of the titles that equal `title`, ignoring case and whitespace.
fn find_title(titles: &[String], title: &str) -> Vec<usize> {
    let normalize = |title: &str| fold_keyword(title).replace(' ', "");
    let expected = normalize(title);
    (0..titles.len()).filter(|index| normalize(&titles[*index]) == expected).collect()
}

/// `symbols` are those of the shop's currency, as `fold_keyword` writes them.
fn parse_title(title: &str, symbols: &[String]) -> TitleName {
    let title = fold_keyword(title);
    let note_start = title.find(['(', '[', '【', '$', '€', '£', '¥', '₹', '₩', '₽', '₺', '₫', '฿', '%']);
    let (name, note) = title.split_at(note_start.unwrap_or(title.len()));
    let is_neutral =
        |word: &str| word.is_empty() || NEUTRAL_NOTES.contains(&word) || symbols.iter().any(|symbol| symbol == word);
    // `活动价/元` and `Price EUR` have their note without brackets.
    let without_unit = name.trim_end().rsplit_once(['/', ' ', '_']).filter(|(_, unit)| is_neutral(unit));
    TitleName {
        key: to_key(without_unit.map_or(name, |(name, _)| name)),
        has_note: !note.split(['(', ')', '[', ']', '【', '】', ',', '*', ':', ' ']).all(is_neutral),
    }
}

pub fn quote_titles(titles: &[String]) -> String {
    titles.iter().take(30).map(|title| format!("\"{title}\"")).collect::<Vec<_>>().join(", ")
}

pub fn format_column_option(title: &str, column: Column) -> String {
    format!("--column \"{title}={}\"", column.get_option_name())
}

pub fn describe_mapping_remedy(title: &str, column: Column) -> String {
    format!(
        "Read it with {}, or leave it out with --ignore-column \"{title}\" (over HTTP: column, ignoreColumn).",
        format_column_option(title, column)
    )
}
