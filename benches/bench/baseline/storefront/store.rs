//! The baseline's data in Redis and Postgres.

use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use chrono::{DateTime, TimeDelta, Utc};
use fred::prelude::{Client, HashesInterface, KeysInterface, LuaInterface, SetsInterface, SortedSetsInterface};
use futures_util::future::try_join_all;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use sqlx::{PgPool, postgres::PgPoolOptions};

use crate::{
    baseline::{
        api::Purchase,
        gate::{self, Gate, good_key},
    },
    shop::{self, Sale},
    shoppers,
    stack::Stores,
    storefront::{self, BOARD_SIZE, SHOPPER_COUNT, SOLD_OUT_COUNT},
};

const BOARD_KEY: &str = "board";
/// A hash from an order's id to its shopper's.
const OWNERS_KEY: &str = "owners";
/// The same staleness of stock as Doorbuster permits.
const BOARD_REFRESH_INTERVAL: Duration = Duration::from_millis(250);
const HOLD_DURATION: TimeDelta = TimeDelta::minutes(15);
const PAYMENT_CONNECTION_COUNT: u32 = 16;

#[derive(Serialize, Deserialize)]
pub struct Good {
    pub id: i64,
    pub name: String,
    pub image_url: String,
    pub price: Decimal,
    pub original_price: Decimal,
    pub remaining: i64,
}

/// What a good's page shows besides the board's fields.
#[derive(Serialize, Deserialize)]
pub struct GoodDetails {
    pub seller: (String, String),
    pub starts_at: DateTime<Utc>,
    pub ends_at: DateTime<Utc>,
}

#[derive(Serialize, Deserialize)]
pub struct StoredOrder {
    pub good_id: i64,
    pub quantity: i32,
    pub expires_at_millis: i64,
    pub is_paid: bool,
}

impl StoredOrder {
    fn new(good_id: i64, quantity: i32) -> Self {
        Self { good_id, quantity, expires_at_millis: (Utc::now() + HOLD_DURATION).timestamp_millis(), is_paid: false }
    }
}

pub struct Store {
    /// One connection, on which fred pipelines the concurrent calls.
    redis: Client,
    database: PgPool,
    place_script: String,
    confirm_script: String,
    positions_script: String,
}

impl Store {
    /// Creates the goods and the shoppers' history of `crate::storefront`.
    pub async fn open(stores: &Stores, sale: Sale) -> Result<Self> {
        // Creates the stock and the tables, and starts the task that stores queued orders.
        Gate::open(stores, sale).await?;
        let redis = stores.redis().await?;
        let options = PgPoolOptions::new().max_connections(PAYMENT_CONNECTION_COUNT).test_before_acquire(false);
        let database = options.connect(&stores.database_url).await?;
        let payments = "CREATE TABLE payments (order_id bigint PRIMARY KEY, good_id bigint, quantity int)";
        sqlx::raw_sql(payments).execute(&database).await?;
        let place_source = concat!(
            "local function pass_gate()\n",
            include_str!("../gate.lua"),
            "end\n",
            include_str!("place_order.lua")
        );
        let store = Self {
            place_script: redis.script_load(place_source).await?,
            confirm_script: redis.script_load(include_str!("confirm_order.lua")).await?,
            positions_script: redis.script_load(include_str!("waitlist_positions.lua")).await?,
            redis,
            database,
        };
        try_join_all((1..=sale.goods).map(|number| store.create_good(number))).await?;
        for shopper_index in 0..SHOPPER_COUNT {
            store.create_history(shopper_index).await?;
        }
        stores.ensure_orders(store.redis.hlen(OWNERS_KEY).await?, crate::baseline::DRAIN_GRACE).await?;
        store.refresh_board().await?;
        Ok(store)
    }

    async fn create_good(&self, number: usize) -> Result<()> {
        let good = Good {
            id: number.try_into()?,
            name: shop::good_name(number),
            image_url: shop::image_url(number),
            price: shop::PRICE.parse()?,
            original_price: shop::ORIGINAL_PRICE.parse()?,
            remaining: 0,
        };
        let (starts_at, seller) = (Utc::now(), storefront::get_seller(number));
        let details = GoodDetails { seller, starts_at, ends_at: starts_at + TimeDelta::days(1) };
        let mut fields = vec![("good", serde_json::to_string(&good)?), ("details", serde_json::to_string(&details)?)];
        fields.extend((number <= SOLD_OUT_COUNT).then(|| ("remaining", "0".into())));
        Ok(self.redis.hset(good_key(good.id), fields).await?)
    }

    async fn create_history(&self, shopper_index: usize) -> Result<()> {
        let shopper = &shoppers::get_shopper_id(shopper_index);
        let orders = storefront::get_ordered_goods(shopper_index)
            .map(|number| self.place_order(Purchase { good_id: number as i64, shopper, key: "history", quantity: 1 }));
        let good_id = storefront::get_waitlisted_good(shopper_index).to_string();
        let join = async {
            let entry = (shopper_index as f64, shopper);
            tokio::try_join!(
                self.redis.zadd::<(), _, _>(format!("waitlist:{good_id}"), None, None, false, false, entry),
                self.redis.sadd::<(), _, _>(format!("waiting:{shopper}"), &good_id),
            )?;
            Ok(())
        };
        tokio::try_join!(try_join_all(orders), join).map(drop)
    }

    pub async fn refresh_board_periodically(&self) -> Result<()> {
        loop {
            tokio::time::sleep(BOARD_REFRESH_INTERVAL).await;
            self.refresh_board().await?;
        }
    }

    async fn refresh_board(&self) -> Result<()> {
        let goods = try_join_all((1..=BOARD_SIZE as i64).map(|id| self.get_good(id))).await?;
        Ok(self.redis.set(BOARD_KEY, serde_json::to_string(&goods)?, None, None, false).await?)
    }

    pub async fn get_board(&self) -> Result<Vec<Good>> {
        Ok(serde_json::from_slice(&self.redis.get::<Bytes, _>(BOARD_KEY).await?)?)
    }

    pub async fn get_good(&self, id: i64) -> Result<Good> {
        let (json, remaining): (Bytes, i64) = self.redis.hmget(good_key(id), vec!["good", "remaining"]).await?;
        Ok(Good { remaining, ..serde_json::from_slice(&json)? })
    }

    pub async fn get_good_details(&self, id: i64) -> Result<GoodDetails> {
        Ok(serde_json::from_slice(&self.redis.hget::<Bytes, _, _>(good_key(id), "details").await?)?)
    }

    /// Returns pairs of a good's id and the shopper's position on its waitlist.
    pub async fn get_waitlist_positions(&self, shopper: &str) -> Result<Vec<(i64, i64)>> {
        let values: Vec<i64> =
            self.redis.evalsha(&self.positions_script, format!("waiting:{shopper}"), shopper).await?;
        Ok(values.as_chunks().0.iter().map(|&[good_id, position]| (good_id, position)).collect())
    }

    /// Returns a shopper's orders with their ids, newest first.
    pub async fn get_orders(&self, shopper: &str) -> Result<Vec<(i64, StoredOrder)>> {
        let fields: std::collections::HashMap<i64, Bytes> = self.redis.hgetall(format!("orders:{shopper}")).await?;
        let orders = fields.into_iter().map(|(id, json)| Ok((id, serde_json::from_slice(&json)?)));
        let mut orders: Vec<(i64, StoredOrder)> = orders.collect::<Result<_>>()?;
        orders.sort_by_key(|(_, order)| std::cmp::Reverse(order.expires_at_millis));
        Ok(orders)
    }

    /// Returns the order with its id, or with the gate's negative rejection code.
    pub async fn place_order(&self, purchase: Purchase<'_>) -> Result<(i64, StoredOrder)> {
        let Purchase { good_id, shopper, key, quantity } = purchase;
        let order = StoredOrder::new(good_id, quantity);
        let keys = (good_key(good_id), gate::QUEUE, format!("orders:{shopper}"), OWNERS_KEY);
        let queued_order = serde_json::to_string(&(good_id, shopper, key, quantity))?;
        let arguments = (shopper, quantity, queued_order, serde_json::to_string(&order)?);
        Ok((self.redis.evalsha(&self.place_script, keys, arguments).await?, order))
    }

    /// Returns once the payment is committed in Postgres.
    pub async fn confirm_order(&self, id: i64) -> Result<StoredOrder> {
        let arguments = (id, Utc::now().timestamp_millis());
        let json: Option<Bytes> = self.redis.evalsha(&self.confirm_script, OWNERS_KEY, arguments).await?;
        let json = json.with_context(|| format!("order {id} is unknown or has expired"))?;
        let order: StoredOrder = serde_json::from_slice(&json)?;
        let insert = sqlx::query("INSERT INTO payments VALUES ($1, $2, $3) ON CONFLICT DO NOTHING");
        insert.bind(id).bind(order.good_id).bind(order.quantity).execute(&self.database).await?;
        Ok(order)
    }
}
