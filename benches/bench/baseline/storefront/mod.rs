//! A whole storefront on Redis and Postgres, built for speed: every read comes from Redis in one or two round trips,
//! an order passes the Redis gate and is stored later, and only a payment waits for Postgres.

mod schema;
mod store;

use std::sync::Arc;

use anyhow::Result;
use async_graphql::{EmptySubscription, Schema};
use axum::Router;

use self::{
    schema::{Mutation, Query},
    store::Store,
};
use super::api;
use crate::{shop::Sale, stack::Stores};

pub async fn build_routes(stores: &Stores, sale: Sale) -> Result<Router> {
    let store = Arc::new(Store::open(stores, sale).await?);
    let refreshed_store = store.clone();
    tokio::spawn(async move {
        if let Err(error) = refreshed_store.refresh_board_periodically().await {
            eprintln!("the storefront baseline stopped refreshing its board: {error:#}");
        }
    });
    api::routes(Schema::new(Query(store.clone()), Mutation(store), EmptySubscription))
}
