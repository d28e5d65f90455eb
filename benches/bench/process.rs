//! A server in a process of its own, which ends when this is dropped.

use std::{
    io::{BufRead, BufReader},
    net::SocketAddr,
    process::{Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result};
use doorbuster::local;
use nix::sys::signal::Signal;

pub struct Process {
    child: local::Process,
    pub address: SocketAddr,
}

impl Process {
    /// Returns once the server has printed its address.
    pub async fn start(command: &mut Command) -> Result<Self> {
        let mut child = local::Process::spawn(command.stdout(Stdio::piped()), Signal::SIGKILL)?;
        let stdout = child.take_stdout().context("no standard output")?;
        let first_line = tokio::task::spawn_blocking(|| BufReader::new(stdout).lines().next());
        let line = tokio::time::timeout(Duration::from_secs(120), first_line)
            .await
            .context("the server did not start in time")??
            .context("the server stopped before it listened")??;
        let address = (line.strip_prefix("listening on http://"))
            .with_context(|| format!("the server printed {line:?}, not its address"))?
            .parse()?;
        Ok(Self { child, address })
    }

    /// The most memory that the process has held so far, in bytes. Only Linux tells.
    pub fn peak_memory(&self) -> Option<u64> {
        peak_memory(self.child.id())
    }

    /// The same for the processes that it has started and that still run.
    pub fn peak_memory_of_children(&self) -> u64 {
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.child.id())).into_iter().flatten().flatten();
        let children: String =
            threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok()).collect();
        children.split_whitespace().filter_map(peak_memory).sum()
    }
}

fn peak_memory(process_id: impl std::fmt::Display) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process_id}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    let kibibytes: u64 = line.trim().strip_suffix(" kB")?.parse().ok()?;
    Some(kibibytes * 1024)
}
