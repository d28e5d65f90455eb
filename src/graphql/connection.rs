//! Relay connections, paged forward by key. The library's own connection type cannot be given a description.

use std::borrow::Cow;

use async_graphql::connection::{Edge, EmptyFields, PageInfo};
use async_graphql::{Object, OutputType, TypeName};
use serde::Serialize;

use crate::platform::error::Result;
use crate::platform::page::{Page, cursor};

pub struct Connection<T: OutputType> {
    edges: Vec<Edge<String, T, EmptyFields>>,
    has_previous_page: bool,
    has_next_page: bool,
}

impl<T: OutputType> TypeName for Connection<T> {
    fn type_name() -> Cow<'static, str> {
        format!("{}Connection", T::type_name()).into()
    }
}

/// One page of a list. To get the next page, pass `pageInfo.endCursor` as `after`.
#[Object(name_type)]
impl<T: OutputType> Connection<T> {
    /// Whether there is a next page, and its cursor.
    async fn page_info(&self) -> PageInfo {
        PageInfo {
            has_previous_page: self.has_previous_page,
            has_next_page: self.has_next_page,
            start_cursor: self.edges.first().map(|edge| edge.cursor.clone()),
            end_cursor: self.edges.last().map(|edge| edge.cursor.clone()),
        }
    }

    /// The page's items, each with its cursor.
    async fn edges(&self) -> &[Edge<String, T, EmptyFields>] {
        &self.edges
    }

    /// The page's items.
    async fn nodes(&self) -> Vec<&T> {
        self.edges.iter().map(|edge| &edge.node).collect()
    }
}

/// `rows` were read with `page.limit()`.
pub fn connection<T: OutputType, Key: Serialize>(
    page: &Page<Key>,
    rows: Vec<T>,
    key: impl Fn(&T) -> Key,
) -> Result<Connection<T>> {
    build_connection(page, rows.into_iter().map(|row| (key(&row), row)))
}

/// As [`connection`], for rows that come with their keys.
pub fn build_connection<T: OutputType, Key: Serialize>(
    page: &Page<Key>,
    rows: impl ExactSizeIterator<Item = (Key, T)>,
) -> Result<Connection<T>> {
    let has_next_page = rows.len() > page.size;
    let edges = rows.take(page.size).map(|(key, row)| Ok(Edge::new(cursor(&key)?, row)));
    Ok(Connection { edges: edges.collect::<Result<_>>()?, has_previous_page: page.after.is_some(), has_next_page })
}
