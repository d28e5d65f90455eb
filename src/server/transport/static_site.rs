//! Serves a web page whose own files are embedded in the binary, and whose third-party libraries are pinned by version
//! and hash. The libraries come from a CDN, or from a local `node_modules`.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderName, header};
use axum::routing::{MethodRouter, get};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use include_dir::{Dir, File};
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha384};

const CDN_URL: &str = "https://cdn.jsdelivr.net/npm";
const INDEX_FILE: &str = "index.html";

pub struct StaticSite {
    /// The first path segment of every route.
    pub name: &'static str,
    pub files: Dir<'static>,
    /// Pins each library's version. The CDN serves the files that npm installs, so browser tests cover both sources.
    pub package_json: &'static str,
    /// A list of [`Library`].
    pub libraries_json: &'static str,
}

pub struct BuiltSite {
    /// Every file except the page itself, which the caller serves with its own headers.
    pub routes: Router,
    /// `index.html`, with the libraries' tags in place of `<!-- libraries -->`.
    pub html: String,
    /// The Content-Security-Policy sources that the page's scripts need.
    pub script_sources: Vec<String>,
    /// The Content-Security-Policy sources that the page's style sheets need.
    pub style_sources: Vec<String>,
}

/// A prebuilt file of an npm package.
#[derive(Deserialize)]
struct Library {
    package: String,
    file: String,
    /// The Subresource Integrity hash, which browsers check for either source.
    integrity: String,
    /// For an ES module, the name by which it is imported.
    specifier: Option<String>,
}

impl StaticSite {
    pub fn build(&'static self, node_modules: Option<&Path>) -> Result<BuiltSite> {
        let mut routes = Router::new();
        for file in list_files(&self.files) {
            let path = file.path().to_string_lossy();
            if path != INDEX_FILE && !path.ends_with(".d.ts") {
                routes = routes.route(&format!("/{}/{path}", self.name), serve_file(&path, file.contents()));
            }
        }

        let (mut script_sources, mut style_sources) = (vec!["'self'".to_owned()], vec!["'self'".to_owned()]);
        let mut tags = String::new();
        let mut import_map = Value::Null;
        for library in serde_json::from_str::<Vec<Library>>(self.libraries_json)? {
            let Library { package, file, integrity, specifier } = &library;
            let is_style_sheet = file.ends_with(".css");
            let url = if let Some(directory) = node_modules {
                let path = format!("/{}/{package}/{file}", self.name);
                routes = routes.route(&path, serve_file(file, library.read_verified(directory)?));
                // Relative, so that the page also works under a proxy's path prefix.
                format!(".{path}")
            } else {
                let url = format!("{CDN_URL}/{package}@{}/{file}", self.get_pinned_version(package)?);
                if is_style_sheet { &mut style_sources } else { &mut script_sources }.push(url.clone());
                url
            };
            let attributes = format!(r#"integrity="{integrity}" crossorigin="anonymous""#);
            if let Some(specifier) = specifier {
                import_map["imports"][specifier] = json!(url);
                import_map["integrity"][&url] = json!(integrity);
                // The preload also enforces the hash in browsers that ignore an import map's `integrity`.
                tags += &format!(r#"<link rel="modulepreload" href="{url}" {attributes} />"#);
            } else if is_style_sheet {
                tags += &format!(r#"<link rel="stylesheet" href="{url}" {attributes} />"#);
            } else {
                tags += &format!(r#"<script defer src="{url}" {attributes}></script>"#);
            }
        }
        if !import_map.is_null() {
            let import_map = import_map.to_string();
            script_sources.push(format!("'{}'", compute_integrity(import_map.as_bytes())));
            tags.insert_str(0, &format!(r#"<script type="importmap">{import_map}</script>"#));
        }

        let template = self.files.get_file(INDEX_FILE).and_then(File::contents_utf8);
        let html = template.context("index.html is not embedded")?.replace("<!-- libraries -->", &tags);
        Ok(BuiltSite { routes, html, script_sources, style_sources })
    }

    fn get_pinned_version(&self, package: &str) -> Result<String> {
        let manifest: Value = serde_json::from_str(self.package_json)?;
        let version = manifest["dependencies"][package].as_str();
        Ok(version.with_context(|| format!("{package} is not among the dependencies in package.json"))?.into())
    }
}

impl Library {
    /// Fails at start-up on a file that the browser would reject.
    fn read_verified(&self, node_modules: &Path) -> Result<Vec<u8>> {
        let path = node_modules.join(&self.package).join(&self.file);
        let content = std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let (actual, expected) = (compute_integrity(&content), &self.integrity);
        ensure!(actual == *expected, "{} has the hash {actual}; libraries.json pins {expected}", path.display());
        Ok(content)
    }
}

fn compute_integrity(content: &[u8]) -> String {
    format!("sha384-{}", BASE64_STANDARD.encode(Sha384::digest(content)))
}

fn list_files(directory: &'static Dir<'static>) -> Vec<&'static File<'static>> {
    directory.files().chain(directory.dirs().flat_map(list_files)).collect()
}

pub fn serve_file(file_name: &str, content: impl Into<Bytes>) -> MethodRouter {
    get((get_headers(file_name), content.into()))
}

pub fn get_headers(file_name: &str) -> [(HeaderName, &'static str); 5] {
    let content_type = match file_name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("js" | "mjs") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "application/json",
    };
    [
        (header::CONTENT_TYPE, content_type),
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::X_FRAME_OPTIONS, "DENY"),
    ]
}
