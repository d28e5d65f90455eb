//! What every feature stands on: settings, connections, time, money, errors. Knows no feature.

pub mod batcher;
pub mod beacon;
pub mod caller;
pub mod cause;
pub mod clock;
pub mod commit;
pub mod config;
pub mod database;
pub mod error;
pub mod id;
pub mod invalidation;
pub mod jobs;
pub mod metrics;
pub mod money;
pub mod namespace;
pub mod page;
pub mod rate_limiter;
pub mod redis;
pub mod request_id;
pub mod scalars;
pub mod shards;
pub mod shop;
pub mod task;
pub mod text;
pub mod threads;
pub mod time_zone;
pub mod trace;
pub mod type_map;

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::runtime::Handle;

use self::config::StoreConfig;
use self::database::{BatchConnections, Database, Transaction};
use self::error::Result;
use self::invalidation::CacheInvalidator;
use self::redis::Redis;
use self::shop::Shop;

const REGISTER_RETRY_DELAY: Duration = Duration::from_millis(250);

/// A node's connections, and the shop that they serve.
pub struct Platform {
    pub shop: Shop,
    pub database: Database,
    pub redis: Redis,
    pub invalidator: CacheInvalidator,
    batch_connections: BatchConnections,
    /// The thread on which batches run. Among the requests' tasks a batch would wait for its turn after each round
    /// trip, with its locks held.
    writing: Handle,
}

impl Platform {
    /// Connects and migrates. Redis may be down.
    pub async fn connect(config: &StoreConfig) -> anyhow::Result<Arc<Self>> {
        let writing = threads::start("writers")?;
        let database = Database::connect(config, &writing).await?;
        let shop = Shop::register(&database, config).await?;
        let (address, registered_at) = (namespace::get_address(&config.database)?, Instant::now());
        let (unregistered, has_instance_changed) = namespace::load_unregistered(&database).await?;
        let redis = Redis::connect(&config.redis_url, unregistered).await?;
        let is_source_running = has_instance_changed && redis.detect_other_instance().await;
        redis.set_namespace(namespace::register(&database, &address, is_source_running).await?);
        let (invalidator, acknowledgements) =
            CacheInvalidator::listen(&redis, database.heartbeat.live_node_count.clone());
        let batch_connections = database.create_batch_connections();
        let platform = Arc::new(Self { shop, database, redis, invalidator, batch_connections, writing });
        let present = platform.clone();
        task::spawn_supervised("publish_presence", move || publish_presence(present.clone()));
        let updated = platform.clone();
        task::spawn_supervised("update_namespace", move || {
            update_namespace(updated.clone(), address.clone(), registered_at)
        });
        let (publisher, acknowledgements) = (platform.clone(), Arc::new(acknowledgements));
        task::spawn_supervised("acknowledge_invalidations", move || {
            let (publisher, acknowledgements) = (publisher.clone(), acknowledgements.clone());
            async move { acknowledgements.publish_all(&publisher.redis).await }
        });
        Ok(platform)
    }

    /// Commits a change to what the public sees, and invalidates everything that was cached before it.
    pub async fn commit(&self, transaction: Transaction<'_>) -> Result<()> {
        let outcome = self.commit_without_invalidation(transaction).await;
        // A commit whose reply was lost may have happened.
        self.invalidator.invalidate_cache(&self.redis).await;
        outcome
    }

    pub async fn commit_without_invalidation(&self, mut transaction: Transaction<'_>) -> Result<()> {
        // A retry may find its work done and write nothing. A row lock makes its commit wait for the standby too.
        sqlx::query("SELECT FROM shop FOR KEY SHARE").execute(&mut *transaction).await?;
        commit::durably(transaction.commit()).await
    }
}

/// The instance is read anew each time, so that nothing vouches for a server that has failed.
async fn publish_presence(platform: Arc<Platform>) {
    let Platform { database, redis, .. } = &*platform;
    loop {
        let query = sqlx::query_scalar("SELECT database_instance()");
        let read = async { Ok(query.fetch_one(&database.jobs).await?) };
        if let Ok(instance) = database.primary.cancel_on_failover(read).await {
            redis.publish_instance(instance).await;
        }
        tokio::time::sleep(namespace::PRESENCE_INTERVAL).await;
    }
}

/// Switches Redis to the new namespace after each change of the database instance since `registered_at`.
async fn update_namespace(platform: Arc<Platform>, address: String, mut registered_at: Instant) {
    let Platform { database, redis, .. } = &*platform;
    loop {
        database.primary.wait_for_failover(registered_at).await;
        let started_at = Instant::now();
        match database.primary.cancel_on_failover(namespace::register(database, &address, false)).await {
            Ok(namespace) => {
                redis.set_namespace(namespace);
                registered_at = started_at;
            }
            Err(error) => {
                tracing::warn!(cause = error.detail(), "cannot register the new database instance; retrying");
                tokio::time::sleep(REGISTER_RETRY_DELAY).await;
            }
        }
    }
}
