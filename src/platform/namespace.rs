//! The prefixes that separate this database's Redis keys and channels from those of its copies.

use std::time::Duration;

use sqlx::FromRow;

use super::commit;
use super::config::DatabaseConfig;
use super::database::{self, Database, retry_on_lock_timeout};
use super::error::Result;

const MAX_ADDRESSES: usize = 32;

/// The one topic under the shop id. Each node publishes its database instance there, as proof that it is running.
pub(super) const PRESENCE_TOPIC: &str = "instances";
pub(super) const PRESENCE_INTERVAL: Duration = Duration::from_millis(500);

pub struct Namespace {
    /// For keys that other services read. It survives restarts and failovers, and is replaced in a copy.
    shop_id: String,
    /// For all other keys and for channels. No two running databases share it, and a restore changes it.
    pub(super) instance: String,
}

impl Namespace {
    pub(super) fn format_public_key(&self, name: &str) -> String {
        format!("doorbuster:{}:{name}", self.shop_id)
    }

    pub(super) fn format_instance_key(&self, name: &str) -> String {
        format!("doorbuster:{}:{}:{name}", self.shop_id, self.instance)
    }
}

/// Where nodes last found the database, and where it is now.
#[derive(FromRow)]
struct Location {
    /// The cluster's system identifier and the database's name.
    origin: Option<String>,
    current_origin: String,
    instance: Option<String>,
    current_instance: String,
    /// The hosts and ports by which nodes have reached it, oldest first.
    addresses: Vec<String>,
}

impl Location {
    /// A dump or a template gives a copy another origin. A physical copy keeps the origin, and differs from a restart
    /// or a failover only in that its first node reaches it at a new `address`, or finds its source still running.
    fn is_copy(&self, address: &String, is_source_running: bool) -> bool {
        self.origin.as_ref().is_some_and(|origin| {
            *origin != self.current_origin
                || self.instance.as_ref() != Some(&self.current_instance)
                    && (is_source_running || !self.addresses.contains(address))
        })
    }
}

pub(super) fn get_address(config: &DatabaseConfig) -> anyhow::Result<String> {
    let options = database::parse_url(config)?;
    let host = options.get_socket().map_or(options.get_host().into(), |path| path.to_string_lossy());
    Ok(format!("{host}:{}", options.get_port()))
}

/// Returns the namespace by the stored shop id, and whether nodes last found another database instance.
pub(super) async fn load_unregistered(database: &Database) -> Result<(Namespace, bool)> {
    let (shop_id, instance, has_changed) =
        sqlx::query_as("SELECT id::text, database_instance(), (instance <> database_instance()) IS TRUE FROM shop")
            .fetch_one(&database.jobs)
            .await?;
    Ok((Namespace { shop_id, instance }, has_changed))
}

/// Records the database's location, after giving it a new shop id if it is a copy.
pub(super) async fn register(database: &Database, address: &String, is_source_running: bool) -> Result<Namespace> {
    retry_on_lock_timeout(|| async {
        let mut transaction = database.begin_job().await?;
        let location: Location = sqlx::query_as(
            "SELECT origin, instance, addresses, database_instance() AS current_instance,
                    (pg_control_system()).system_identifier || '/' || current_database() AS current_origin
             FROM shop FOR NO KEY UPDATE",
        )
        .fetch_one(&mut *transaction)
        .await?;
        let is_copy = location.is_copy(address, is_source_running);
        let mut addresses = location.addresses;
        addresses.retain(|known| !is_copy && known != address);
        addresses.push(address.clone());
        let shop_id: String = sqlx::query_scalar(
            "UPDATE shop
             SET id = CASE WHEN $1 THEN gen_random_uuid() ELSE id END, origin = $2, instance = $3, addresses = $4
             RETURNING id::text",
        )
        .bind(is_copy)
        .bind(location.current_origin)
        .bind(&location.current_instance)
        .bind(&addresses[addresses.len().saturating_sub(MAX_ADDRESSES)..])
        .fetch_one(&mut *transaction)
        .await?;
        commit::durably(transaction.commit()).await?;
        if is_copy {
            tracing::warn!(shop_id, "this database is a copy, so its Redis keys have a new prefix");
        }
        Ok(Namespace { shop_id, instance: location.current_instance })
    })
    .await
}
