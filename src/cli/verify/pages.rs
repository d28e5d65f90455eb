//! Reads every page of a public connection.

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::cli::client::Client;

/// Passes each node to `visit`, in order. `query` takes `$id` and `$after`, and aliases its connection as `page`.
pub async fn visit_nodes<T: DeserializeOwned>(
    server: &Client,
    query: &str,
    id: &str,
    mut visit: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let mut after = Value::Null;
    loop {
        let mut parent = server.call(query, json!({ "id": id, "after": after })).await?;
        let page = parent.get_mut("page").with_context(|| format!("the server no longer returns id {id}"))?;
        let nodes: Vec<T> = serde_json::from_value(page["nodes"].take())?;
        let is_last_page = nodes.is_empty() || page["pageInfo"]["hasNextPage"] != true;
        nodes.into_iter().try_for_each(&mut visit)?;
        if is_last_page {
            return Ok(());
        }
        after = page["pageInfo"]["endCursor"].take();
    }
}
