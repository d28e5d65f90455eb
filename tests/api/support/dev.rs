//! `doorbuster dev`, with its demo shop.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use chrono::{DateTime, Utc};
use doorbuster::local::Process;
use nix::sys::signal::Signal;

use super::{Client, Node, instant};

/// The npm project that has the playground's libraries, and the clients and the browser driver of the tests.
pub const PLAYGROUND: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/playground");

/// A running `doorbuster dev`, and the `name value` lines that it greeted with.
pub struct Dev {
    pub process: Process,
    pub printed: HashMap<String, String>,
}

impl Dev {
    /// Starts at noon UTC of `day`, so that no test meets midnight.
    pub fn start(directory: &Path, day: &str, arguments: &[&str]) -> Self {
        let noon: DateTime<Utc> = instant(&format!("{day}T12:00:00Z"));
        let offset = (noon - Utc::now()).num_seconds();
        let mut command = Command::new(env!("CARGO_BIN_EXE_doorbuster"));
        command
            .args(["dev", "--listen", "127.0.0.1:0"])
            .args(arguments)
            .current_dir(directory)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("DOORBUSTER_CLOCK_OFFSET", offset.to_string())
            // The developer's own database is none of the demo's business.
            .env("DATABASE_URL", "not a database")
            .stdout(Stdio::piped());
        let mut process = Process::spawn(&mut command, Signal::SIGTERM).unwrap();
        let mut printed = HashMap::new();
        for line in BufReader::new(process.take_stdout().unwrap()).lines() {
            match line.unwrap().split_whitespace().collect::<Vec<_>>()[..] {
                ["Ctrl-C", ..] => return Self { process, printed },
                [name, value] => drop(printed.insert(name.to_owned(), value.to_owned())),
                _ => {}
            }
        }
        panic!("`doorbuster dev` ended before it was ready");
    }

    pub fn address(&self) -> &str {
        self.printed["playground"].split('/').nth(2).unwrap()
    }

    /// The command line's own client.
    pub fn client(&self, role: &str) -> doorbuster::cli::client::Client {
        doorbuster::cli::client::Client::new(self.address().parse().unwrap(), self.printed[role].clone()).unwrap()
    }

    /// The harness's client; without a token for a role that has none.
    pub fn caller(&self, role: &str) -> Client {
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        Client::new(http, Node::at(self.address()), self.printed.get(role).cloned())
    }
}
