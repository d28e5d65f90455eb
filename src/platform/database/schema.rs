//! Compares the migrations that a database has applied with those of this binary.

use anyhow::ensure;
use sqlx::PgConnection;
use sqlx::migrate::{Migrate, Migration, Migrator};

pub(super) const MIGRATIONS_TABLE: &str = "_sqlx_migrations";

static MIGRATOR: Migrator = sqlx::migrate!();

pub struct SchemaState {
    pub applied: Vec<&'static Migration>,
    pub pending: Vec<&'static Migration>,
    /// The applied migrations of a later release.
    pub newer_versions: Vec<i64>,
}

impl SchemaState {
    /// Fails if this binary cannot run on the schema, even after its pending migrations. Writes nothing.
    pub async fn load(connection: &mut PgConnection) -> anyhow::Result<Self> {
        let stored = match has_table(connection, MIGRATIONS_TABLE).await? {
            true => connection.list_applied_migrations(MIGRATIONS_TABLE).await?,
            false => Vec::new(),
        };
        let (mut applied, mut pending) = (Vec::new(), Vec::new());
        for migration in MIGRATOR.iter() {
            match stored.iter().find(|stored| stored.version == migration.version) {
                None => pending.push(migration),
                Some(stored) => {
                    ensure!(
                        stored.checksum == migration.checksum,
                        "migration {} in {MIGRATIONS_TABLE} has a different checksum than this binary's: \
                         another program or a modified build migrated this database",
                        migration.version
                    );
                    applied.push(migration);
                }
            }
        }
        let newer_versions: Vec<_> =
            stored.iter().map(|stored| stored.version).filter(|version| !MIGRATOR.version_exists(*version)).collect();
        if !newer_versions.is_empty() {
            check_compatibility(connection, &newer_versions).await?;
        }
        Ok(Self { applied, pending, newer_versions })
    }
}

async fn check_compatibility(connection: &mut PgConnection, newer_versions: &[i64]) -> anyhow::Result<()> {
    let node_version = MIGRATOR.iter().map(|migration| migration.version).max().unwrap_or_default();
    let mut compatible_versions: Vec<i64> = Vec::new();
    if has_table(connection, "compatible_migrations").await? {
        let query = sqlx::query_scalar("SELECT version FROM compatible_migrations WHERE oldest_node_version <= $1");
        compatible_versions = query.bind(node_version).fetch_all(connection).await?;
    }
    let incompatible: Vec<_> = newer_versions.iter().filter(|version| !compatible_versions.contains(version)).collect();
    ensure!(
        incompatible.is_empty(),
        "the database has migrations {incompatible:?}, which are not declared compatible with this binary, whose last \
         migration is {node_version}: run the release that applied them, or restore a backup from before the upgrade"
    );
    Ok(())
}

/// Ignores the later schemas of `search_path`, in which the host may have a table of the same name.
pub(super) async fn has_table(connection: &mut PgConnection, name: &str) -> sqlx::Result<bool> {
    sqlx::query_scalar("SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = $1)")
        .bind(name)
        .fetch_one(connection)
        .await
}
