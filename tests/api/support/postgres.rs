//! A Postgres server of a test's own, for settings, crashes and physical copies.

use std::process::Command;

use doorbuster::local::Postgres;
use sqlx::{Connection, PgConnection};
use tempfile::TempDir;

type Settings = &'static [(&'static str, &'static str)];

pub struct PostgresServer {
    pub postgres: Postgres,
    settings: Settings,
    directory: TempDir,
}

impl PostgresServer {
    /// Its database has the tables, and no row.
    pub fn start(settings: Settings) -> Self {
        let server = Self::start_in(tempfile::tempdir().unwrap(), settings);
        let mut migrate = Command::new(env!("CARGO_BIN_EXE_doorbuster"));
        assert!(migrate.arg("migrate").env("DATABASE_URL", server.get_url()).status().unwrap().success());
        server
    }

    fn start_in(directory: TempDir, settings: Settings) -> Self {
        Self { postgres: Postgres::start_with(directory.path(), settings).unwrap(), settings, directory }
    }

    pub fn get_url(&self) -> String {
        self.postgres.url()
    }

    pub async fn connect(&self) -> sqlx::Result<PgConnection> {
        PgConnection::connect(&self.get_url()).await
    }

    /// Stops the server unless it has crashed, and starts it on a new port.
    pub fn restart(&mut self) {
        self.postgres.stop();
        self.postgres = Postgres::start_with(self.directory.path(), self.settings).unwrap();
    }

    /// Starts a second server on a copy of the data directory. This one restarts on a new port.
    pub fn start_copy(&mut self, is_standby: bool) -> Self {
        self.postgres.stop();
        let directory = tempfile::tempdir().unwrap();
        let copy =
            Command::new("cp").arg("-pR").arg(self.directory.path().join("postgres")).arg(directory.path()).status();
        assert!(copy.unwrap().success());
        if is_standby {
            std::fs::write(directory.path().join("postgres/data/standby.signal"), "").unwrap();
        }
        self.restart();
        Self::start_in(directory, self.settings)
    }
}
