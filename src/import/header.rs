//! A table's header: its titles, and which of them the import reads.

use async_graphql::SimpleObject;
use serde::{Deserialize, Serialize};

use super::column::Column;
use super::dialect::Dialect;

/// Stored as JSON in `imports.header`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    /// Every title of the file, as written, from left to right.
    pub titles: Vec<String>,
    /// The columns that the import reads, each with its index in `titles` and in every row's cells.
    #[serde(rename = "known")]
    pub columns: Vec<(Column, usize)>,
    pub dialect: Dialect,
    /// The name of the encoding that a text file was decoded with.
    pub encoding: Option<String>,
}

/// A column of an imported file.
#[derive(SimpleObject)]
pub struct ImportColumn {
    /// The header as the file has it.
    pub header: String,
    /// The field that the column maps to, such as `price`, as named in the upload's `column` parameter; null if it is
    /// ignored.
    pub field: Option<String>,
}

impl Header {
    pub fn find_index(&self, column: Column) -> Option<usize> {
        self.columns.iter().find(|(candidate, _)| *candidate == column).map(|(_, index)| *index)
    }

    pub fn find_column(&self, index: usize) -> Option<Column> {
        self.columns.iter().find(|(_, candidate)| *candidate == index).map(|(column, _)| *column)
    }

    /// Returns the column's title in the file, or its standard title if the file lacks the column.
    pub fn get_title(&self, column: Column) -> &str {
        self.find_index(column).map_or(column.get_title(), |index| &self.titles[index])
    }

    pub fn describe_columns(&self) -> impl Iterator<Item = ImportColumn> {
        self.titles.iter().enumerate().map(|(index, title)| ImportColumn {
            header: title.clone(),
            field: self.find_column(index).map(Column::get_option_name),
        })
    }
}
