//! A real PgBouncer in transaction mode.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::fs::chown;
use std::process::Command;

use doorbuster::local::Process;
use nix::sys::signal::Signal;
use nix::unistd::{User, geteuid};
use reqwest::Url;
use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Executor};
use tempfile::TempDir;

use super::wait_until;

pub struct PgBouncer {
    /// The URL of the same database through this PgBouncer.
    pub url: String,
    _process: Process,
    _directory: TempDir,
}

impl PgBouncer {
    /// It rotates through fewer server connections than a node opens, so any session state reaches another client.
    pub async fn start(database_url: &str) -> Self {
        let mut url = Url::parse(database_url).unwrap();
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let config = format!(
            "[databases]\n* = host={} port={}\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
             server_tls_sslmode = disable\nauth_type = plain\nauth_file = users\nmax_client_conn = 500\nserver_login_retry = 1\n\
             pool_mode = transaction\nmax_prepared_statements = 200\ndefault_pool_size = 10\nserver_round_robin = 1\n",
            url.host_str().unwrap(),
            url.port().unwrap_or(5432)
        );
        fs::write(path.join("config.ini"), config).unwrap();
        fs::write(path.join("users"), format!("{:?} {:?}\n", url.username(), url.password().unwrap_or(""))).unwrap();
        let mut command = Command::new(find_program());
        command.arg("config.ini").current_dir(path).stderr(File::create(path.join("log")).unwrap());
        // PgBouncer refuses to run as root.
        if geteuid().is_root() {
            let user = User::from_name("nobody").unwrap().expect("there is no user `nobody`");
            chown(path, Some(user.uid.as_raw()), None).unwrap();
            command.args(["--user", &user.name]);
        }
        let process = Process::spawn(&mut command, Signal::SIGKILL).unwrap();
        wait_until(Ok(()), async || {
            let log = fs::read_to_string(path.join("log")).unwrap();
            if log.contains("process up") { Ok(()) } else { Err(log) }
        })
        .await;
        url.set_host(Some("127.0.0.1")).unwrap();
        url.set_port(Some(port)).unwrap();
        url.set_query(None);
        Self { url: url.into(), _process: process, _directory: directory }
    }

    /// After Postgres has crashed, PgBouncer rejects every query until it has logged in again.
    pub async fn wait_until_serving(&self) {
        let options = self.url.parse::<PgConnectOptions>().unwrap().extra_float_digits(None);
        let run_query = async || options.connect().await?.execute("SELECT 1").await.map(drop);
        wait_until(Ok(()), async || run_query().await.map_err(|error| error.to_string())).await;
    }
}

/// Searches the paths of `need_pgbouncer` in scripts/setup.sh.
fn find_program() -> String {
    let unpacked = format!("{}/.cache/doorbuster/pgbouncer/pgbouncer", std::env::var("HOME").unwrap_or_default());
    let programs = [unpacked, "pgbouncer".into(), "/usr/sbin/pgbouncer".into()];
    let found = programs.into_iter().find(|program| Command::new(program).arg("--version").output().is_ok());
    found.expect("PgBouncer is missing: run scripts/test")
}
