//! Restricts Doorbuster's tables, sequences and functions to their owner and the runtime role.
//!
//! Default privileges, such as Supabase's, grant every new object to the roles of a public API.

use std::collections::BTreeSet;

use anyhow::ensure;
use sqlx::migrate::Migration;
use sqlx::{AssertSqlSafe, FromRow, PgConnection};

use super::object_names::ObjectNames;
use super::schema::{MIGRATIONS_TABLE, has_table};

const READ_ONLY_TABLES: [&str; 3] = [MIGRATIONS_TABLE, "compatible_migrations", "runtime_role"];

/// All names are quoted by Postgres.
#[derive(FromRow)]
pub struct ObjectPrivileges {
    kind: String,
    pub name: String,
    /// Whether the current role can change the object's privileges.
    is_owned: bool,
    /// The roles that have a privilege, other than the owner and the runtime role.
    pub other_roles: Vec<String>,
    /// `None` if there is none, or if it is the owner.
    runtime_role: Option<String>,
    missing_privileges: Vec<String>,
    /// The job queue enables row security without a policy, which hides all rows from every role but the owner.
    has_row_security: bool,
}

impl ObjectPrivileges {
    /// Lists the objects of the `applied` migrations and of the job queue. `runtime_role` overrides the stored one.
    pub async fn list(
        connection: &mut PgConnection,
        applied: &[&Migration],
        runtime_role: Option<&str>,
    ) -> sqlx::Result<Vec<Self>> {
        let mut runtime_role = runtime_role.map(String::from);
        if runtime_role.is_none() && has_table(connection, "runtime_role").await? {
            runtime_role = sqlx::query_scalar("SELECT name FROM runtime_role").fetch_optional(&mut *connection).await?;
        }
        let mut names = ObjectNames::default();
        names.relations.insert(MIGRATIONS_TABLE.into());
        applied.iter().for_each(|migration| names.apply_script(migration.sql.as_str()));
        sqlx::query_as(include_str!("privileges.sql"))
            .bind(Vec::from_iter(names.relations))
            .bind(Vec::from_iter(names.routines))
            .bind(runtime_role)
            .bind(READ_ONLY_TABLES)
            .fetch_all(connection)
            .await
    }

    /// Empty if the privileges are already correct.
    fn build_statements(&self) -> String {
        let Self { kind, name, other_roles, missing_privileges, .. } = self;
        let mut statements = String::new();
        if !other_roles.is_empty() {
            statements += &format!("REVOKE ALL ON {kind} {name} FROM {} CASCADE;", other_roles.join(", "));
        }
        if let Some(role) = &self.runtime_role {
            if !missing_privileges.is_empty() {
                statements += &format!("GRANT {} ON {kind} {name} TO {role};", missing_privileges.join(", "));
            }
            if self.has_row_security {
                statements += &format!("ALTER TABLE {name} DISABLE ROW LEVEL SECURITY;");
            }
        }
        statements
    }
}

/// Corrects the privileges of the objects that the current role owns. The caller holds the migration lock.
pub(super) async fn restrict_privileges(
    connection: &mut PgConnection,
    applied: &[&Migration],
    runtime_role: Option<&str>,
) -> sqlx::Result<()> {
    let mut objects = ObjectPrivileges::list(connection, applied, runtime_role).await?;
    objects.retain(|object| object.is_owned);
    let statements: String = objects.iter().map(ObjectPrivileges::build_statements).collect();
    if !statements.is_empty() {
        sqlx::raw_sql(AssertSqlSafe(statements)).execute(connection).await?;
    }
    let roles: BTreeSet<_> = objects.iter().flat_map(|object| &object.other_roles).collect();
    // Postgres grants every new function to PUBLIC, which is not worth a line.
    if roles.iter().any(|role| *role != "PUBLIC") {
        tracing::info!(?roles, "revoked other roles' privileges on Doorbuster's objects");
    }
    Ok(())
}

pub(super) async fn check_role_exists(connection: &mut PgConnection, name: &str) -> anyhow::Result<()> {
    let role = sqlx::query("SELECT FROM pg_roles WHERE rolname = $1").bind(name).fetch_optional(connection).await?;
    ensure!(role.is_some(), "--runtime-role is {name:?}, but Postgres has no such role: create it with CREATE ROLE");
    Ok(())
}

pub(super) async fn store_runtime_role(connection: &mut PgConnection, name: &str) -> sqlx::Result<()> {
    let upsert = "INSERT INTO runtime_role (name) VALUES ($1) ON CONFLICT (only_row) DO UPDATE SET name = $1";
    sqlx::query(upsert).bind(name).execute(connection).await.map(drop)
}
