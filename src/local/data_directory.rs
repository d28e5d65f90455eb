//! The directory of one server: its lock, password and log, and starting a program in it.

use std::fs::{self, File, OpenOptions, Permissions, TryLockError};
use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use nix::sys::signal::Signal;

use super::process::{POLL_INTERVAL, Process};

/// Long enough for the server of an owner that was just killed to shut down.
const LOCK_TIMEOUT: Duration = Duration::from_secs(5);
const START_TIMEOUT: Duration = Duration::from_mins(2);
pub const PASSWORD_FILE: &str = "password";
const LOG_FILE: &str = "log";

/// Moves the directory's handle from standard input to descriptor 9, where the program and its children keep it.
const KEEP_HANDLE: &str = r#"exec "$@" 9<&0 </dev/null"#;
const HANDLE_PATH: &str = "/proc/self/fd/9";

pub struct DataDirectory {
    pub path: PathBuf,
    /// Locked. Programs inherit it, so the lock lasts until the last of them has ended.
    handle: File,
}

impl DataDirectory {
    pub fn open(path: &Path) -> Result<Self> {
        let path = std::path::absolute(path)?;
        fs::create_dir_all(&path).with_context(|| format!("cannot create {}", path.display()))?;
        fs::set_permissions(&path, Permissions::from_mode(0o700))
            .with_context(|| format!("{} belongs to another user", path.display()))?;
        let handle = File::open(&path)?;
        let deadline = Instant::now() + LOCK_TIMEOUT;
        loop {
            match handle.try_lock() {
                Ok(()) => return Ok(Self { path, handle }),
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => sleep(POLL_INTERVAL),
                Err(TryLockError::WouldBlock) => {
                    bail!("{} is in use by a running server", path.display())
                }
                Err(TryLockError::Error(error)) => {
                    return Err(error).with_context(|| format!("cannot lock {}", path.display()));
                }
            }
        }
    }

    /// This directory as a program of [`Self::command`] can reach it, even if its user may not enter the folders above.
    pub fn path_through_handle(&self) -> &Path {
        if Path::new("/proc/self/fd").is_dir() { Path::new(HANDLE_PATH) } else { &self.path }
    }

    /// Lets another user reach the files in here that are theirs.
    pub fn allow_passage(&self) -> Result<()> {
        Ok(self.handle.set_permissions(Permissions::from_mode(0o711))?)
    }

    /// Made up on the first start and kept with the data.
    pub fn password(&self) -> Result<String> {
        match fs::read_to_string(self.path.join(PASSWORD_FILE)) {
            Ok(password) if !password.is_empty() => Ok(password),
            _ => {
                let password = format!("{:032x}", rand::random::<u128>());
                self.create_private(PASSWORD_FILE)?.write_all(password.as_bytes())?;
                Ok(password)
            }
        }
    }

    pub fn create_private(&self, name: &str) -> Result<File> {
        let path = self.path.join(name);
        let file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&path);
        file.with_context(|| format!("cannot write {}", path.display()))
    }

    /// A command that holds this directory's lock and writes a new log.
    pub fn command(&self, program: &Path) -> Result<Command> {
        let log = self.create_private(LOG_FILE)?;
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", KEEP_HANDLE, "server"])
            .arg(program)
            .current_dir("/")
            .env("LC_ALL", "C")
            .stdin(self.handle.try_clone()?)
            .stdout(log.try_clone()?)
            .stderr(log);
        Ok(command)
    }

    pub fn log(&self) -> String {
        let bytes = fs::read(self.path.join(LOG_FILE)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Starts a server and waits until it is ready. If it ends instead, the error holds its log.
    pub fn launch(
        &self,
        mut command: Command,
        stop_signal: Signal,
        is_ready: impl Fn(&Process) -> bool,
    ) -> Result<Process> {
        let mut server = Process::spawn(&mut command, stop_signal)?;
        let deadline = Instant::now() + START_TIMEOUT;
        while !is_ready(&server) {
            if server.exit_status().is_some() || Instant::now() > deadline {
                bail!("the server in {} did not start:\n{}", self.path.display(), self.log());
            }
            sleep(POLL_INTERVAL);
        }
        Ok(server)
    }

    /// Calls `launch` with a free port, and with another if something else took that one first.
    pub fn on_free_port(&self, launch: impl Fn(u16) -> Result<Process>) -> Result<(Process, u16)> {
        // Below the ports that the system gives to outgoing connections, so a restart finds its port still free.
        let candidates = std::iter::repeat_with(|| rand::random_range(15_000..32_000_u16)).take(100);
        for port in candidates.filter(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok()) {
            match launch(port) {
                Err(_) if self.log().contains("Address already in use") => {}
                outcome => return outcome.map(|server| (server, port)),
            }
        }
        bail!("found no free port on 127.0.0.1")
    }
}
