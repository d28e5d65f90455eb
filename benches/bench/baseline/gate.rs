//! The Redis gate: a Lua script takes the stock and the shopper is answered at once.
//! The orders reach Postgres later, so a crash can lose some that were answered.

use std::time::Duration;

use anyhow::Result;
use fred::prelude::{Client, HashesInterface, ListInterface, LuaInterface};
use sqlx::PgPool;

use super::{
    api::{Purchase, Till},
    postgres,
};
use crate::{shop::Sale, stack::Stores};

pub const QUEUE: &str = "orders";
const ORDERS_A_TRANSACTION: usize = 2000;

/// Its id, then the good, shopper, idempotency key and quantity.
type QueuedOrder = (i64, (i64, String, String, i32));

pub struct Gate {
    /// One connection, on which fred pipelines the concurrent calls.
    redis: Client,
    script: String,
}

impl Gate {
    pub async fn open(stores: &Stores, sale: Sale) -> Result<Self> {
        let redis = stores.redis().await?;
        let units = i64::try_from(sale.units_each)?;
        for good_id in 1..=i64::try_from(sale.goods)? {
            // Each good numbers its orders within a range of its own.
            let last_id = (good_id - 1) * units;
            let fields = [("remaining", units), ("limit", 1), ("last_id", last_id)];
            redis.hset::<(), _, _>(good_key(good_id), fields).await?;
        }
        let database = postgres::create_tables(stores, sale, 1).await?;
        let draining = drain(stores.redis().await?, database);
        tokio::spawn(async {
            if let Err(error) = draining.await {
                eprintln!("the Redis gate stopped storing orders: {error:#}");
            }
        });
        let script = redis.script_load(include_str!("gate.lua")).await?;
        Ok(Self { redis, script })
    }
}

impl Till for Gate {
    async fn place(&self, purchase: Purchase<'_>) -> Result<i64> {
        let Purchase { good_id, shopper, key, quantity } = purchase;
        let order = serde_json::to_string(&(good_id, shopper, key, quantity))?;
        let keys = (good_key(good_id), QUEUE);
        let arguments = (shopper, quantity, order);
        Ok(self.redis.evalsha(&self.script, keys, arguments).await?)
    }
}

pub fn good_key(good_id: i64) -> String {
    format!("good:{good_id}")
}

async fn drain(redis: Client, database: PgPool) -> Result<()> {
    loop {
        // Full transactions are the cheapest, so a short queue gets time to grow.
        if redis.llen::<usize, _>(QUEUE).await? < ORDERS_A_TRANSACTION {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        let queued: Option<Vec<String>> = redis.lpop(QUEUE, Some(ORDERS_A_TRANSACTION)).await?;
        if let Some(queued) = queued {
            store(&database, &queued).await?;
        }
    }
}

async fn store(database: &PgPool, queued: &[String]) -> Result<()> {
    let mut columns: (Vec<_>, (Vec<_>, Vec<_>, Vec<_>, Vec<_>)) = Default::default();
    for order in queued {
        columns.extend([serde_json::from_str::<QueuedOrder>(order)?]);
    }
    let (ids, (good_ids, shoppers, keys, quantities)) = columns;
    sqlx::query(
        "INSERT INTO orders (id, good_id, shopper, idempotency_key, quantity, unit_price)
         SELECT queued.*, goods.price
         FROM unnest($1, $2, $3, $4, $5) AS queued (id, good_id, shopper, key, quantity)
         JOIN goods ON goods.id = queued.good_id",
    )
    .bind(ids)
    .bind(good_ids)
    .bind(shoppers)
    .bind(keys)
    .bind(quantities)
    .execute(database)
    .await?;
    Ok(())
}
