//! The designs with one Postgres transaction an order.

use anyhow::Result;
use sqlx::{PgPool, postgres::PgPoolOptions};

use super::api::{Purchase, Till};
use crate::{
    shop::{PRICE, Sale},
    stack::Stores,
};

/// Few connections, since more would only queue for the same lock.
pub async fn row_lock(stores: &Stores, sale: Sale) -> Result<PgPool> {
    open(stores, sale, include_str!("row_lock.sql"), 4).await
}

pub async fn skip_locked(stores: &Stores, sale: Sale) -> Result<PgPool> {
    open(stores, sale, include_str!("skip_locked.sql"), 16).await
}

async fn open(stores: &Stores, sale: Sale, design: &'static str, connections: u32) -> Result<PgPool> {
    let pool = create_tables(stores, sale, connections).await?;
    for script in [design, include_str!("place_order.sql")] {
        sqlx::raw_sql(script).execute(&pool).await?;
    }
    sqlx::query("CALL stock_up($1)").bind(i32::try_from(sale.units_each)?).execute(&pool).await?;
    sqlx::raw_sql("VACUUM ANALYZE stock").execute(&pool).await?;
    Ok(pool)
}

/// Creates the goods and an empty table of orders.
pub async fn create_tables(stores: &Stores, sale: Sale, connections: u32) -> Result<PgPool> {
    let pool = PgPoolOptions::new()
        .max_connections(connections)
        .test_before_acquire(false)
        .connect(&stores.database_url)
        .await?;
    sqlx::raw_sql(include_str!("tables.sql")).execute(&pool).await?;
    sqlx::query("INSERT INTO goods SELECT generate_series(1, $1), $2::numeric, 1")
        .bind(i64::try_from(sale.goods)?)
        .bind(PRICE)
        .execute(&pool)
        .await?;
    Ok(pool)
}

impl Till for PgPool {
    async fn place(&self, purchase: Purchase<'_>) -> Result<i64> {
        let outcome = sqlx::query_scalar("SELECT place_order($1, $2, $3, $4)")
            .bind(purchase.good_id)
            .bind(purchase.shopper)
            .bind(purchase.key)
            .bind(purchase.quantity);
        Ok(outcome.fetch_one(self).await?)
    }
}
