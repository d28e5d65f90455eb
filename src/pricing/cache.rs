//! SKUs' pricing, cached in one Redis hash together with the version at which they hold.
//!
//! A change stores which SKUs it makes stale. Passing that on deletes them from the hash, and moves
//! the version in both Redis and Postgres. A node uses the hash only while it has just seen that
//! nothing stale is waiting, and only if the hash has exactly the version that it saw. Versions are
//! random, so a hash that is older than Postgres, or from a history that a restore has lost, is never used.

use std::sync::Arc;
use std::time::Instant;

use fred::prelude::*;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use super::{SkuPricing, load_sku_pricing};
use crate::catalog::SkuId;
use crate::platform::Platform;
use crate::platform::clock::Time;
use crate::platform::error::Result;
use crate::platform::invalidation::CACHE_TTL;
use crate::promotion::live::LiveStock;
use crate::promotion::{self, PromotionGood};

/// No SKU has an empty id.
const VERSION_FIELD: &str = "";
/// Past this many stale SKUs the hash is dropped whole.
pub const MAX_INVALIDATED: usize = 5_000;

/// A fill that read Postgres before a change must not land after that change has been passed on.
const FILL: &str = "
    if redis.call('HGET', KEYS[1], '') == ARGV[1] then redis.call('HSET', KEYS[1], unpack(ARGV, 2)) end";

/// Takes the version that the hash must have to be kept, the new version, and the stale SKUs. The expiry removes
/// the hashes of earlier database instances.
const ADVANCE: &str = "
    if redis.call('HGET', KEYS[1], '') ~= ARGV[1] then redis.call('UNLINK', KEYS[1])
    elseif #ARGV > 2 then redis.call('HDEL', KEYS[1], unpack(ARGV, 3)) end
    redis.call('HSET', KEYS[1], '', ARGV[2])
    redis.call('EXPIRE', KEYS[1], 86400)";

/// What a quote needs of a SKU.
#[derive(Clone, Serialize, Deserialize)]
pub struct Cached {
    pub pricing: SkuPricing,
    /// The goods of `pricing.flashes`.
    pub goods: Vec<PromotionGood>,
}

impl Cached {
    pub fn good_at(&self, at: Time) -> Option<&PromotionGood> {
        let flash = self.pricing.find_flash(at)?;
        self.goods.iter().find(|good| good.id == flash.good_id)
    }
}

pub struct PriceCache {
    platform: Arc<Platform>,
    live: Arc<LiveStock>,
    /// When Postgres was last asked, and its version if nothing stale was waiting.
    seen: Mutex<(Instant, Option<i64>)>,
}

pub async fn invalidate(connection: &mut PgConnection, ids: &[SkuId]) -> Result<()> {
    if !ids.is_empty() {
        let ids = (ids.len() <= MAX_INVALIDATED).then_some(ids);
        sqlx::query("INSERT INTO stale_prices VALUES ($1)").bind(ids).execute(connection).await?;
    }
    Ok(())
}

pub async fn invalidate_all(connection: &mut PgConnection) -> Result<()> {
    sqlx::query("INSERT INTO stale_prices VALUES (NULL)").execute(connection).await?;
    Ok(())
}

impl PriceCache {
    pub fn new(platform: Arc<Platform>, live: Arc<LiveStock>) -> Self {
        Self { platform, live, seen: Mutex::new((Instant::now(), None)) }
    }

    fn get_key(&self) -> String {
        self.platform.redis.key("prices")
    }

    /// Those of `ids` that exist, with the stock of the goods that run at `now` up to date.
    pub async fn get(&self, ids: &[SkuId], now: Time) -> Result<Vec<Cached>> {
        let (version, stored) = self.read(ids).await.unzip();
        let mut stored = stored.unwrap_or_default().into_iter();
        let (mut found, mut missing) = (Vec::new(), Vec::new());
        for id in ids {
            match stored.next().flatten().and_then(|json| serde_json::from_str::<Cached>(&json).ok()) {
                Some(cached) => found.push(cached),
                None => missing.push(id.clone()),
            }
        }
        // Stock is not worth an invalidation, since every node hears of it anyway.
        for Cached { pricing, goods } in &mut found {
            let running =
                pricing.find_flash(now).and_then(|flash| goods.iter_mut().find(|good| good.id == flash.good_id));
            if let Some(good) = running
                && let Some(level) = self.live.get_level(good.range_id, good.id).await?
            {
                good.catch_up(level);
            }
        }
        if !missing.is_empty() {
            let loaded = self.load(&missing, now).await?;
            if let Some(version) = version {
                self.fill(version, &loaded).await?;
            }
            found.extend(loaded);
        }
        Ok(found)
    }

    /// The hash's version and its values for `ids`, if it can be believed.
    async fn read(&self, ids: &[SkuId]) -> Option<(i64, Vec<Option<String>>)> {
        let (seen_at, known) = *self.seen.lock();
        let known = known.filter(|_| seen_at.elapsed() < CACHE_TTL)?;
        let fields: Vec<&str> = ids.iter().map(|id| id.0.as_str()).chain([VERSION_FIELD]).collect();
        let mut values: Vec<Option<String>> =
            self.platform.redis.call(|redis| redis.hmget(self.get_key(), fields)).await?;
        let version = values.pop()??.parse().ok().filter(|version| *version == known)?;
        Some((version, values))
    }

    async fn load(&self, ids: &[SkuId], now: Time) -> Result<Vec<Cached>> {
        let mut connection = self.platform.database.reads.acquire().await?;
        // With a margin for nodes whose clocks are behind.
        let pricing = load_sku_pricing(&mut connection, ids, now - chrono::TimeDelta::minutes(1)).await?;
        let good_ids: Vec<_> =
            pricing.values().flat_map(|pricing| &pricing.flashes).map(|flash| flash.good_id).collect();
        let mut goods = promotion::by_ids(&mut *connection, &good_ids).await?;
        let with_goods = |pricing: SkuPricing| Cached {
            goods: goods.extract_if(.., |good| good.sku_id == pricing.sku_id).collect(),
            pricing,
        };
        Ok(pricing.into_values().map(with_goods).collect())
    }

    async fn fill(&self, version: i64, loaded: &[Cached]) -> Result<()> {
        let mut arguments = vec![version.to_string()];
        for cached in loaded {
            arguments.extend([cached.pricing.sku_id.0.clone(), serde_json::to_string(cached)?]);
        }
        if !loaded.is_empty() {
            self.platform.redis.call(|redis| redis.eval::<(), _, _, _>(FILL, self.get_key(), arguments)).await;
        }
        Ok(())
    }

    /// Passes on what is stale, and renews this node's trust. Every node calls it several times a
    /// second, and after each of its own writes.
    pub async fn refresh(&self) -> Result<()> {
        let asked_at = Instant::now();
        let version = self.settle().await;
        let mut seen = self.seen.lock();
        if seen.0 <= asked_at {
            *seen = (asked_at, version.as_ref().ok().copied());
        }
        version.map(drop)
    }

    /// The version that covers every change committed before the call.
    async fn settle(&self) -> Result<i64> {
        let Platform { database, redis, .. } = &*self.platform;
        let (version, stale): (i64, bool) =
            sqlx::query_as("SELECT version, EXISTS (SELECT FROM stale_prices) FROM price_cache")
                .fetch_one(&database.jobs)
                .await?;
        let cached = redis.call(|redis| redis.hget::<Option<String>, _, _>(self.get_key(), VERSION_FIELD)).await;
        if !stale && cached.is_none_or(|cached| cached == Some(version.to_string())) {
            return Ok(version);
        }

        let mut transaction = database.begin_job().await?;
        let old: i64 =
            sqlx::query_scalar("SELECT version FROM price_cache FOR UPDATE").fetch_one(&mut *transaction).await?;
        let stale: Vec<Option<Vec<String>>> =
            sqlx::query_scalar("DELETE FROM stale_prices RETURNING sku_ids").fetch_all(&mut *transaction).await?;
        // Another node may have seen to it meanwhile, and two must not keep answering each other.
        if stale.is_empty()
            && redis.call(|redis| redis.hget(self.get_key(), VERSION_FIELD)).await == Some(Some(old.to_string()))
        {
            return Ok(old);
        }
        let new: i64 = rand::random();
        sqlx::query("UPDATE price_cache SET version = $1").bind(new).execute(&mut *transaction).await?;
        let stale = stale
            .into_iter()
            .collect::<Option<Vec<_>>>()
            .map(|lists| lists.concat())
            .filter(|ids| ids.len() <= MAX_INVALIDATED);
        let kept_at = if stale.is_some() { old.to_string() } else { "never".into() };
        let arguments = [vec![kept_at, new.to_string()], stale.unwrap_or_default()].concat();
        // If Redis misses this, its version differs, and the hash is dropped once it is back.
        redis.call(|redis| redis.eval::<(), _, _, _>(ADVANCE, self.get_key(), arguments)).await;
        transaction.commit().await?;
        Ok(new)
    }
}
