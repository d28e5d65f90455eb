//! `doorbuster import` and `doorbuster export`: an operator's client for a running server.

pub mod export;
pub mod import;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use reqwest::Method;
use serde_json::Value;

use super::client::Client;
use crate::import::link;

/// A file to be written. An export that somebody has been editing is replaced only with `--force`.
struct Destination(PathBuf);

impl Destination {
    fn new(path: PathBuf, force: bool) -> Result<Self> {
        ensure!(force || !path.exists(), "{} exists; pass --force to replace it", path.display());
        Ok(Self(path))
    }

    /// Fetches the link from the configured server URL: behind a proxy, a server may not know its public address.
    async fn save_download(&self, client: &Client, url: &Value) -> Result<()> {
        let (_, token) = url.as_str().and_then(|url| url.rsplit_once(link::PATH)).context("the server gave no link")?;
        let request = client.request(Method::GET, &format!("{}{token}", link::PATH));
        let content = client.send(request).await?.bytes().await?;
        let directory = self.0.parent().filter(|directory| directory != &Path::new("")).unwrap_or(Path::new("."));
        let write = || -> Result<()> {
            let mut file = tempfile::NamedTempFile::new_in(directory)?;
            file.write_all(&content)?;
            Ok(file.persist(&self.0).map(drop)?)
        };
        write().with_context(|| format!("cannot write {}", self.0.display()))?;
        println!("Wrote {}.", self.0.display());
        Ok(())
    }
}
