//! The console at `/console`. Its source is in `console/`, and it is a client of the public API only.

use std::path::Path;

use anyhow::Result;
use axum::Router;
use axum::http::header::CONTENT_SECURITY_POLICY;
use axum::response::Redirect;
use axum::routing::get;
use include_dir::include_dir;

use super::static_site::{StaticSite, get_headers};

static SITE: StaticSite = StaticSite {
    name: "console",
    files: include_dir!("$CARGO_MANIFEST_DIR/console/page"),
    package_json: include_str!("../../../console/package.json"),
    libraries_json: include_str!("../../../console/libraries.json"),
};

pub fn build_routes(node_modules: Option<&Path>) -> Result<Router> {
    let site = SITE.build(node_modules)?;
    // Product images can be on any host. With no Trusted Types policy, the browser rejects every string-to-markup API.
    let policy = format!(
        "default-src 'none'; script-src {}; style-src {}; img-src 'self' https: http: data:; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'; trusted-types 'none'",
        site.script_sources.join(" "),
        site.style_sources.join(" "),
    );
    let page = (get_headers("index.html"), [(CONTENT_SECURITY_POLICY, policy)], site.html);
    // The page's URLs are relative, and resolve correctly only without the trailing slash.
    Ok(site.routes.route("/console", get(page)).route("/console/", get(Redirect::permanent("../console"))))
}
