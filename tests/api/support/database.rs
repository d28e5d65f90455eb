//! One throwaway Postgres for the test process, and a new database in it for each test.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use doorbuster::local::Postgres;
use parking_lot::Mutex;
use reqwest::Url;
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tokio::sync::OnceCell;

use super::servers::{Servers, in_database};

pub const PREFIX: &str = "doorbuster_test_";

/// Statics are never dropped, so a shell removes the data once this process and then Postgres have ended.
const CLEAN_UP: &str =
    r#"read -r _; for _ in $(seq 30); do [ -e "$1/postgres/data/postmaster.pid" ] && sleep 1; done; rm -rf "$1""#;

/// Tests kill processes, never the machine, so nothing needs to reach the disk. Many run at once on a large machine.
const SETTINGS: [(&str, &str); 2] = [("fsync", "off"), ("max_connections", "2000")];

static SERVER: LazyLock<(Postgres, Child)> = LazyLock::new(|| {
    let directory = tempfile::tempdir().unwrap().keep();
    let mut cleaner = Command::new("/bin/sh");
    cleaner.args(["-c", CLEAN_UP, "clean-up"]).arg(&directory).process_group(0);
    let cleaner = cleaner.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    (Postgres::start_with(&directory, &SETTINGS).unwrap(), cleaner)
});
static SERVERS: OnceCell<Servers> = OnceCell::const_new();
static CREATED: AtomicU32 = AtomicU32::new(0);
/// Databases of finished tests. `Drop` cannot wait for a statement, so the next test removes them.
static FINISHED: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub struct Database {
    name: String,
    url: Url,
}

impl Database {
    pub async fn create() -> Self {
        let Servers { urls, template } = SERVERS.get_or_init(servers).await;
        let name = format!("{PREFIX}{}", CREATED.fetch_add(1, Ordering::Relaxed));
        let finished = std::mem::take(&mut *FINISHED.lock());
        for url in urls {
            let removals = finished.iter().map(|old| format!("DROP DATABASE {old} WITH (FORCE)"));
            run_on(url, removals.chain([format!("CREATE DATABASE {name} TEMPLATE {template}")])).await;
        }
        Self { url: in_database(&urls[0], &name), name }
    }

    pub fn url(&self) -> String {
        self.url.to_string()
    }
}

async fn servers() -> Servers {
    Servers::take_over(&std::env::var("TEST_DATABASE_URL").unwrap_or_else(|_| SERVER.0.url())).await
}

pub async fn run_on(database: &Url, statements: impl IntoIterator<Item = String>) {
    let mut admin = PgConnection::connect(database.as_str()).await.unwrap();
    for statement in statements {
        sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut admin).await.unwrap();
    }
    admin.close().await.unwrap();
}

impl Drop for Database {
    fn drop(&mut self) {
        FINISHED.lock().push(std::mem::take(&mut self.name));
    }
}
