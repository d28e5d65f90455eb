//! A private Redis or Valkey server, which fault tests can kill, hang and bring back.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use nix::sys::signal::Signal;

use super::data_directory::DataDirectory;
use super::process::Process;
use super::programs;

const CONFIG_FILE: &str = "redis.conf";
const READY: [&str; 2] = ["Ready to accept connections", "Sentinel ID is"];

pub struct Redis {
    server: Process,
    directory: DataDirectory,
    port: u16,
    password: String,
    arguments: Vec<String>,
}

impl Redis {
    /// Starts a server on the data in `dir/redis`. It saves its data there when it stops in good order.
    pub fn start(dir: &Path) -> Result<Self> {
        let directory = DataDirectory::open(&dir.join("redis"))?;
        let password = directory.password()?;
        Self::start_in(directory, password, Vec::new())
    }

    /// One of several servers that share a password, with arguments such as `--sentinel`.
    pub fn start_with(dir: &Path, password: &str, arguments: &[&str]) -> Result<Self> {
        let arguments = arguments.iter().map(|argument| argument.to_string()).collect();
        Self::start_in(DataDirectory::open(&dir.join("redis"))?, password.into(), arguments)
    }

    fn start_in(directory: DataDirectory, password: String, arguments: Vec<String>) -> Result<Self> {
        // In a file, because every user can read a command line.
        let config = format!("bind 127.0.0.1\nrequirepass {password}\nmasterauth {password}\nsave 3600 1\n");
        directory.create_private(CONFIG_FILE)?.write_all(config.as_bytes())?;
        let (server, port) = directory.on_free_port(|port| launch(&directory, port, &arguments))?;
        Ok(Self { server, directory, port, password, arguments })
    }

    pub fn url(&self) -> String {
        format!("redis://:{}@127.0.0.1:{}", self.password, self.port)
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn pid(&self) -> u32 {
        self.server.id()
    }

    /// Ends the server as a crash would: what it had not saved is lost.
    pub fn kill(&mut self) {
        self.server.stop_with(Signal::SIGKILL);
    }

    /// Freezes the server: connections stay open and nothing answers.
    pub fn hang(&mut self) {
        self.server.signal(Signal::SIGSTOP);
    }

    pub fn resume(&mut self) {
        self.server.signal(Signal::SIGCONT);
    }

    /// Kills the server if it still runs, and starts it on the same port with the data that it last saved.
    pub fn restart(&mut self) -> Result<()> {
        self.kill();
        self.server = launch(&self.directory, self.port, &self.arguments)?;
        Ok(())
    }
}

fn launch(directory: &DataDirectory, port: u16, arguments: &[String]) -> Result<Process> {
    let mut command = directory.command(&programs::redis_server()?)?;
    command.arg(directory.path.join(CONFIG_FILE)).args(["--port", &port.to_string()]).current_dir(&directory.path);
    command.args(arguments);
    directory.launch(command, Signal::SIGTERM, |_| READY.iter().any(|line| directory.log().contains(line)))
}
