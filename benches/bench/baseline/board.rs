//! The usual storefront cache: the board is one JSON value in Redis, which the resolver reads.

use anyhow::Result;
use async_graphql::{EmptyMutation, EmptySubscription, ID, Object, Schema, SimpleObject};
use axum::Router;
use fred::prelude::{Client, KeysInterface};
use serde::{Deserialize, Serialize};

use super::api;
use crate::{
    shop::{self, Sale},
    stack::Stores,
};

const KEY: &str = "board";

pub async fn routes(stores: &Stores, sale: Sale) -> Result<Router> {
    let goods = (1..=sale.goods).map(|number| PromotionGood {
        id: number.into(),
        name: shop::good_name(number),
        image_url: shop::image_url(number),
        price: shop::PRICE.into(),
        original_price: shop::ORIGINAL_PRICE.into(),
        remaining: sale.units_each,
    });
    let board = Activity { name: shop::ACTIVITY_NAME.into(), ranges: vec![Range { hour: 0, goods: goods.collect() }] };
    let redis = stores.redis().await?;
    let json = serde_json::to_string(&board)?;
    redis.set::<(), _, _>(KEY, json, None, None, false).await?;
    api::routes(Schema::new(Query(redis), EmptyMutation, EmptySubscription))
}

struct Query(Client);

#[Object]
impl Query {
    async fn board(&self) -> async_graphql::Result<Activity> {
        let json: bytes::Bytes = self.0.get(KEY).await?;
        Ok(serde_json::from_slice(&json)?)
    }
}

#[derive(Serialize, Deserialize, SimpleObject)]
struct Activity {
    name: String,
    ranges: Vec<Range>,
}

#[derive(Serialize, Deserialize)]
struct Range {
    hour: u8,
    goods: Vec<PromotionGood>,
}

#[Object]
impl Range {
    async fn hour(&self) -> u8 {
        self.hour
    }

    async fn promotion_goods(&self, first: usize) -> PromotionGoodConnection<'_> {
        PromotionGoodConnection { nodes: &self.goods[..first.min(self.goods.len())] }
    }
}

#[derive(SimpleObject)]
struct PromotionGoodConnection<'a> {
    nodes: &'a [PromotionGood],
}

#[derive(Serialize, Deserialize, SimpleObject)]
struct PromotionGood {
    id: ID,
    name: String,
    image_url: String,
    price: String,
    original_price: String,
    remaining: usize,
}
