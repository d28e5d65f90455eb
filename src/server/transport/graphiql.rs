//! The playground at `/graphiql`: GraphiQL, opened on tabs that walk through a sale.
//! Its page and tabs are in `playground/`.

use std::path::Path;

use anyhow::Result;
use axum::Router;
use include_dir::include_dir;
use serde_json::{Value, json};

use super::static_site::{StaticSite, serve_file};
use crate::platform::caller::Role;

macro_rules! playground_file {
    ($($path:literal),+) => {
        include_str!(concat!("../../../playground/", $($path),+))
    };
}

/// In order, each with the role whose token it needs. A tab's title is its operation's name.
const TABS: &[(Option<Role>, &str)] = &[
    (Some(Role::Operator), playground_file!("tabs/announce.graphql")),
    (Some(Role::Seller), playground_file!("tabs/apply.graphql")),
    (Some(Role::Operator), playground_file!("tabs/audit.graphql")),
    (None, playground_file!("tabs/board.graphql")),
    (None, playground_file!("tabs/watch.graphql")),
    (Some(Role::Shopper), playground_file!("tabs/buy.graphql")),
    (Some(Role::Service), playground_file!("tabs/confirm.graphql")),
    (Some(Role::Shopper), playground_file!("tabs/raffle.graphql")),
    (Some(Role::Shopper), playground_file!("tabs/enter.graphql")),
    (None, playground_file!("tabs/prizes.graphql")),
    (Some(Role::Shopper), playground_file!("tabs/draw.graphql")),
    (Some(Role::Operator), playground_file!("tabs/stores.graphql")),
];

static SITE: StaticSite = StaticSite {
    name: "graphiql",
    files: include_dir!("$CARGO_MANIFEST_DIR/playground/page"),
    package_json: playground_file!("package.json"),
    libraries_json: playground_file!("libraries.json"),
};

/// Whoever can open the page gets `tokens`, so only a demo passes any.
pub fn build_routes(node_modules: Option<&Path>, tokens: &[(Role, String)]) -> Result<Router> {
    let site = SITE.build(node_modules)?;
    Ok((site.routes)
        .route("/graphiql", serve_file("index.html", site.html))
        .route("/graphiql/tabs.json", serve_file("tabs.json", serialize_tabs(tokens))))
}

/// Fetched as JSON rather than written into the page, so that no text can become markup.
fn serialize_tabs(tokens: &[(Role, String)]) -> String {
    let tabs = TABS.iter().map(|(required_role, query)| {
        let token = tokens.iter().find(|(role, _)| Some(role) == required_role.as_ref());
        json!({ "query": query, "token": token.map(|(_, token)| token) })
    });
    tabs.collect::<Value>().to_string()
}
