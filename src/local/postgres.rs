//! A private Postgres server, with its durability settings left on.

use std::fs;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use nix::sys::signal::Signal;
use nix::unistd::{User, geteuid};

use super::data_directory::{DataDirectory, PASSWORD_FILE};
use super::process::Process;
use super::programs;

const SUPERUSER: &str = "doorbuster";
const DATA: &str = "data";
const UNFINISHED_DATA: &str = "data.new";
const FAST_SHUTDOWN: Signal = Signal::SIGINT;
const SETTINGS: [(&str, &str); 4] = [
    ("listen_addresses", "127.0.0.1"),
    ("unix_socket_directories", ""),
    ("logging_collector", "off"),
    ("max_connections", "400"),
];

pub struct Postgres {
    server: Process,
    port: u16,
    password: String,
}

impl Postgres {
    /// Starts a server on the data in `dir/postgres`, which the first start creates.
    pub fn start(dir: &Path) -> Result<Self> {
        Self::start_with(dir, &[])
    }

    /// The same, with further settings such as `("shared_buffers", "512MB")`.
    pub fn start_with(dir: &Path, settings: &[(&str, &str)]) -> Result<Self> {
        let cluster = Cluster {
            programs: programs::find_postgres_directory()?,
            user: unprivileged_user()?,
            directory: DataDirectory::open(&dir.join("postgres"))?,
        };
        if cluster.user.is_some() {
            cluster.directory.allow_passage()?;
        }
        let password = cluster.directory.password()?;
        if !cluster.directory.path.join(DATA).exists() {
            cluster.create()?;
        }
        let (server, port) = cluster.directory.on_free_port(|port| cluster.launch(port, settings))?;
        Ok(Self { server, port, password })
    }

    /// The address of the default database, as a superuser.
    pub fn url(&self) -> String {
        self.url_of("postgres")
    }

    pub fn url_of(&self, database: &str) -> String {
        format!("postgres://{SUPERUSER}:{}@127.0.0.1:{}/{database}", self.password, self.port)
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn pid(&self) -> u32 {
        self.server.id()
    }

    pub fn stop(&mut self) {
        self.server.stop_with(FAST_SHUTDOWN);
    }

    /// Ends every process at once, without writing anything out: the next start has to recover from the log.
    pub fn crash(&mut self) {
        self.server.stop_with(Signal::SIGQUIT);
    }
}

struct Cluster {
    programs: PathBuf,
    /// Who runs Postgres, if we cannot.
    user: Option<User>,
    directory: DataDirectory,
}

impl Cluster {
    /// Builds the data under another name, so that an interrupted first start leaves nothing half made.
    fn create(&self) -> Result<()> {
        let unfinished = self.directory.path.join(UNFINISHED_DATA);
        if unfinished.exists() {
            fs::remove_dir_all(&unfinished)?;
        }
        fs::create_dir(&unfinished)?;
        if let Some(user) = &self.user {
            for path in [&unfinished, &self.directory.path.join(PASSWORD_FILE)] {
                chown(path, Some(user.uid.as_raw()), Some(user.gid.as_raw()))
                    .with_context(|| format!("cannot give {} to the user {}", path.display(), user.name))?;
            }
        }
        let status = self
            .command("initdb", UNFINISHED_DATA)?
            .args(["--username", SUPERUSER, "--encoding=UTF8", "--no-locale"])
            // Only loopback carries the password, and SCRAM costs a debug build a long time per connection.
            .args(["--auth=password", "--pwfile"])
            .arg(self.reachable(PASSWORD_FILE))
            .status()?;
        ensure!(status.success(), "initdb failed:\n{}", self.directory.log());
        Ok(fs::rename(unfinished, self.directory.path.join(DATA))?)
    }

    fn launch(&self, port: u16, settings: &[(&str, &str)]) -> Result<Process> {
        let mut command = self.command("postgres", DATA)?;
        command.args(["-p", &port.to_string()]);
        for (name, value) in SETTINGS.iter().chain(settings) {
            command.args(["-c", &format!("{name}={value}")]);
        }
        self.directory.launch(command, FAST_SHUTDOWN, |server| self.is_ready(server))
    }

    /// As `pg_ctl` tells: the pid file names the server in its first line and its state in the eighth.
    fn is_ready(&self, server: &Process) -> bool {
        let text = fs::read_to_string(self.directory.path.join(DATA).join("postmaster.pid")).unwrap_or_default();
        let line = |index| text.lines().nth(index).map(str::trim);
        line(0) == Some(&server.id().to_string()) && line(7) == Some("ready")
    }

    fn command(&self, program: &str, data: &str) -> Result<Command> {
        let mut command = self.directory.command(&self.programs.join(program))?;
        command.arg("-D").arg(self.reachable(data));
        if let Some(user) = &self.user {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        Ok(command)
    }

    fn reachable(&self, name: &str) -> PathBuf {
        match self.user {
            Some(_) => self.directory.path_through_handle().join(name),
            None => self.directory.path.join(name),
        }
    }
}

/// Postgres refuses to run as root.
fn unprivileged_user() -> Result<Option<User>> {
    if !geteuid().is_root() {
        return Ok(None);
    }
    ["postgres", "nobody"]
        .into_iter()
        .find_map(|name| User::from_name(name).ok().flatten())
        .map(Some)
        .context("Postgres does not run as root, and there is no user `postgres` or `nobody` to run it")
}
