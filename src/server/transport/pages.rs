//! The settings and routes of the two web pages: the console and the playground.

use std::path::PathBuf;

use anyhow::{Context, Result};
use axum::Router;

use super::{console, graphiql};
use crate::platform::caller::Role;

#[derive(clap::Args)]
pub struct Pages {
    /// A node_modules directory with the console's libraries, to serve them from instead of a CDN
    #[arg(long, env = "DOORBUSTER_CONSOLE_ASSETS", value_name = "DIRECTORY")]
    console_assets: Option<PathBuf>,

    /// A node_modules directory with the playground's libraries, to serve them from instead of a CDN
    #[arg(long, env = "DOORBUSTER_GRAPHIQL_ASSETS", value_name = "DIRECTORY")]
    graphiql_assets: Option<PathBuf>,
}

impl Pages {
    /// Whoever can open the playground gets `playground_tokens`, so only a demo passes any.
    pub fn build_routes(&self, playground_tokens: &[(Role, String)]) -> Result<Router> {
        let console = console::build_routes(self.console_assets.as_deref())
            .context("DOORBUSTER_CONSOLE_ASSETS must name the node_modules that `npm ci` creates in console/")?;
        let playground = graphiql::build_routes(self.graphiql_assets.as_deref(), playground_tokens)
            .context("DOORBUSTER_GRAPHIQL_ASSETS must name the node_modules that `npm ci` creates in playground/")?;
        Ok(console.merge(playground))
    }
}
