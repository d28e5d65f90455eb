//! SQL literals, for scripts: several statements that travel in one round trip and therefore take no parameters.
//!
//! `str`'s implementation is the only one that writes text chosen by a user.

use std::fmt::Write;

use chrono::SecondsFormat;

use crate::platform::clock::Time;
use crate::platform::money::Money;

/// A value that can be an element of an array literal.
pub trait Literal {
    /// The Postgres type of one element.
    const TYPE_NAME: &'static str;
    /// Whether an element is a string constant in `ARRAY[…]`. Other elements go unquoted into `'{…}'`, which Postgres
    /// parses faster, and must contain no quote, backslash, comma or brace.
    const IS_QUOTED: bool = false;

    fn write_element(&self, sql: &mut String);
}

impl Literal for str {
    const TYPE_NAME: &'static str = "text";
    const IS_QUOTED: bool = true;

    /// An escape string constant means the same for every value of `standard_conforming_strings`. A NUL character makes
    /// Postgres reject the whole message.
    fn write_element(&self, sql: &mut String) {
        sql.push_str("E'");
        let mut start = 0;
        for index in memchr::memchr2_iter(b'\'', b'\\', self.as_bytes()) {
            // Both slices contain the character, which doubles it.
            sql.push_str(&self[start..=index]);
            start = index;
        }
        sql.push_str(&self[start..]);
        sql.push('\'');
    }
}

macro_rules! implement_by_display {
    ($($rust_type:ty => $type_name:literal),*) => {$(
        impl Literal for $rust_type {
            const TYPE_NAME: &'static str = $type_name;

            fn write_element(&self, sql: &mut String) {
                let _ = write!(sql, "{self}");
            }
        }
    )*};
}

implement_by_display!(i32 => "integer", i64 => "bigint", bool => "boolean", Money => "numeric");

impl Literal for Time {
    const TYPE_NAME: &'static str = "timestamptz";

    fn write_element(&self, sql: &mut String) {
        sql.push_str(&self.to_rfc3339_opts(SecondsFormat::Micros, true));
    }
}

/// Postgres parses a `uuid` faster than a `bytea`, which `uuid_send` converts it to.
impl Literal for [u8; 16] {
    const TYPE_NAME: &'static str = "uuid";

    fn write_element(&self, sql: &mut String) {
        let _ = write!(sql, "{:032x}", u128::from_be_bytes(*self));
    }
}

macro_rules! implement_by_delegation {
    ($([$($generics:tt)*] $outer:ty => $inner:ty),*) => {$(
        impl<$($generics)*> Literal for $outer {
            const TYPE_NAME: &'static str = <$inner>::TYPE_NAME;
            const IS_QUOTED: bool = <$inner>::IS_QUOTED;

            fn write_element(&self, sql: &mut String) {
                <$inner>::write_element(self, sql);
            }
        }
    )*};
}

implement_by_delegation!([] String => str, [T: Literal + ?Sized] &T => T);

impl<T: Literal> Literal for Option<T> {
    const TYPE_NAME: &'static str = T::TYPE_NAME;
    const IS_QUOTED: bool = T::IS_QUOTED;

    fn write_element(&self, sql: &mut String) {
        match self {
            Some(value) => value.write_element(sql),
            None => sql.push_str("NULL"),
        }
    }
}

/// Returns `values` as a typed array expression.
pub fn format_array<T: Literal>(values: impl IntoIterator<Item = T>) -> String {
    let mut sql = String::from(if T::IS_QUOTED { "ARRAY[" } else { "'{" });
    for (index, value) in values.into_iter().enumerate() {
        if index > 0 {
            sql.push(',');
        }
        value.write_element(&mut sql);
    }
    sql.extend([if T::IS_QUOTED { "]::" } else { "}'::" }, T::TYPE_NAME, "[]"]);
    sql
}

pub fn format_time(time: Option<Time>) -> String {
    time.map_or("NULL".into(), |time| format!("'{}'", time.to_rfc3339_opts(SecondsFormat::Micros, true)))
}

/// Rows as one array per field. Each array is added with its name, so no statement depends on their order.
pub struct Columns<'a, Row> {
    rows: &'a [Row],
    names: Vec<&'static str>,
    arrays: Vec<String>,
}

impl<'a, Row> Columns<'a, Row> {
    pub fn new(rows: &'a [Row]) -> Self {
        Self { rows, names: Vec::new(), arrays: Vec::new() }
    }

    pub fn with<T: Literal>(mut self, name: &'static str, get_field: impl FnMut(&'a Row) -> T) -> Self {
        self.names.push(name);
        self.arrays.push(format_array(self.rows.iter().map(get_field)));
        self
    }

    /// Returns a `FROM` item named `input`.
    pub fn to_table(&self) -> String {
        format!("unnest({}) input ({})", self.arrays.join(","), self.names.join(","))
    }

    /// Appends the arrays to a function call as named arguments, each after a comma.
    pub fn write_arguments(&self, name_prefix: &str, sql: &mut String) {
        for (name, array) in self.names.iter().zip(&self.arrays) {
            sql.extend([",", name_prefix, name, "=>", array]);
        }
    }
}
