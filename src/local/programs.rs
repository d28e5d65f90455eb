//! Finds the server programs where package managers put them.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

const BREW_ROOTS: [&str; 3] = ["/opt/homebrew", "/usr/local", "/home/linuxbrew/.linuxbrew"];

/// The directory that holds both `initdb` and `postgres`.
pub fn find_postgres_directory() -> Result<PathBuf> {
    let debian = versioned(Path::new("/usr/lib/postgresql"), "");
    let dnf = versioned(Path::new("/usr"), "pgsql-");
    let brew = BREW_ROOTS.iter().flat_map(|root| versioned(&Path::new(root).join("opt"), "postgresql@"));
    list_search_directories()
        .chain(debian)
        .chain(dnf)
        .chain(brew)
        .find(|directory| directory.join("initdb").is_file() && directory.join("postgres").is_file())
        .with_context(|| not_installed("Postgres", "postgresql", "postgresql-server", "postgresql@17"))
}

pub fn redis_server() -> Result<PathBuf> {
    list_search_directories()
        .flat_map(|directory| [directory.join("redis-server"), directory.join("valkey-server")])
        .find(|program| program.is_file())
        .with_context(|| not_installed("Redis", "redis-server", "valkey", "redis"))
}

fn list_search_directories() -> impl Iterator<Item = PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let mut directories: Vec<PathBuf> = env::split_paths(&path).filter(|directory| directory.is_absolute()).collect();
    directories.push("/usr/bin".into());
    directories.extend(BREW_ROOTS.map(|root| Path::new(root).join("bin")));
    directories.into_iter()
}

/// Every `parent/<prefix><version>/bin`, newest first.
fn versioned(parent: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    let mut found: Vec<(u32, PathBuf)> = entries
        .filter_map(|entry| {
            let version = entry.file_name().to_str()?.strip_prefix(prefix)?.parse().ok()?;
            Some((version, entry.path().join("bin")))
        })
        .collect();
    found.sort();
    found.into_iter().rev().map(|(_, directory)| directory).collect()
}

fn not_installed(name: &str, apt: &str, dnf: &str, brew: &str) -> String {
    format!(
        "{name} is not installed: run `sudo apt-get install {apt}`, `sudo dnf install {dnf}` or `brew install {brew}`"
    )
}
