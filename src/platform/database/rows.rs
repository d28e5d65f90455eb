//! Conversions between Rust collections and a statement's array parameters and result rows.

use sqlx::postgres::PgRow;
use sqlx::{Decode, FromRow, Postgres, Row, Type};

use crate::platform::error::Result;

/// One column of `rows`, to bind as an array for `unnest`.
pub fn column<'a, Row: 'a, T>(rows: impl IntoIterator<Item = &'a Row>, field: impl FnMut(&'a Row) -> T) -> Vec<T> {
    rows.into_iter().map(field).collect()
}

/// Formats a `text[]` literal, since the rows of a two-dimensional array must have equal lengths.
pub fn text_array(items: &[String]) -> String {
    let quoted = column(items, |item| format!("\"{}\"", item.replace('\\', "\\\\").replace('"', "\\\"")));
    format!("{{{}}}", quoted.join(","))
}

/// Sorts `items` and removes duplicates.
pub fn distinct<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.into_iter().collect();
    items.sort_unstable();
    items.dedup();
    items
}

/// Decodes each row, paired with its `key` column, which identifies its parent.
pub fn keyed<Key, T>(rows: Vec<PgRow>) -> Result<Vec<(Key, T)>>
where
    Key: for<'a> Decode<'a, Postgres> + Type<Postgres>,
    T: for<'a> FromRow<'a, PgRow>,
{
    rows.iter().map(|row| Ok((row.try_get("key")?, T::from_row(row)?))).collect()
}
