//! The options of an upload that affect how its file is read.

use serde::{Deserialize, Serialize};

use super::column::Column;

/// What an import does with rows that are hidden, filtered out or struck through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, async_graphql::Enum, clap::ValueEnum)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[graphql(name = "ImportHiddenRows")]
pub enum HiddenRows {
    /// Leave them out, and count them as skipped.
    #[serde(alias = "skip")]
    Skip,
    /// Import them like visible rows.
    #[serde(alias = "include")]
    Include,
}

/// Stored as JSON in `imports.read_options`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ReadOptions {
    /// Titles of the file, each with the column to read it as.
    pub mapped_titles: Vec<(String, Column)>,
    pub ignored_titles: Vec<String>,
    /// `None` makes each such row a problem.
    pub hidden_rows: Option<HiddenRows>,
    /// A label of the WHATWG Encoding Standard. `None` selects detection.
    pub encoding: Option<String>,
}
