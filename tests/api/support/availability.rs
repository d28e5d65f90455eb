//! Availability's operations, and its lists as another service reads them from Redis.

use fred::prelude::{Builder, ClientLike, Config, KeysInterface, SortedSetsInterface};
use fred::types::CustomCommand;
use serde_json::{Value, json};

use super::{Client, Json, PAGE_INFO, Shop, wait_until, with};

pub const KINDS: [&str; 3] = ["PROCURABLE", "REPLENISHABLE", "SELLABLE"];
pub const SELLER_TYPES: [&str; 2] = ["SELF_OPERATED", "MARKETPLACE"];
pub const SYNC: &str = "id cause groupType startedAt finishedAt skusDone skusTotal added removed";

pub fn store_input(id: &str) -> Value {
    json!({ "id": id, "name": format!("Store {id}"), "type": "SELF_OPERATED" })
}

pub fn group_input(id: &str, sellers: &[&str]) -> Value {
    json!({ "id": id, "name": format!("Group {id}"), "type": "SELF_OPERATED", "active": true, "sellerIds": sellers })
}

/// A product of the platform's own with one SKU of the same id, which has these `fields`.
pub fn single(id: &str, fields: Value) -> Value {
    json!({ "id": id, "name": format!("The {id}"), "skus": [with(super::sku_input(id), fields)] })
}

pub fn count_input(seller: &str, sku: &str, stock: i64) -> Value {
    json!({ "sellerId": seller, "skuId": sku, "stock": stock })
}

/// Wherever a list's `owner` is asked for, it is a seller's id or one of [`SELLER_TYPES`].
impl Client {
    pub async fn upsert_groups(&self, input: Value) -> Value {
        self.mutate("sellerGroupsUpsert", &[("input", "[SellerGroupInput!]!", input)], "count").await
    }

    pub async fn assort(&self, group: &str, add: Value, remove: Value) -> Value {
        let arguments = [("groupId", "ID!", json!(group)), ("add", "[ID!]", add), ("remove", "[ID!]", remove)];
        self.mutate("assortmentUpdate", &arguments, "count").await
    }

    pub async fn set_stocks(&self, input: Value) -> Value {
        self.mutate("sellerStocksSet", &[("input", "[SellerStockInput!]!", input)], "count").await
    }

    pub async fn available(&self, kind: &str, owner: &str, page_size: usize) -> Vec<String> {
        let query = format!(
            "query($kind: AvailabilityKind!, $seller: ID, $type: SellerType, $after: String) {{
                availableSkus(kind: $kind, sellerId: $seller, sellerType: $type, first: {page_size}, after: $after) {{
                    nodes {{ id }} {PAGE_INFO}
                }}
            }}"
        );
        let whose = if SELLER_TYPES.contains(&owner) { "type" } else { "seller" };
        json!(self.all_pages(&query, json!({ "kind": kind, whose: owner }), "").await).ids()
    }

    pub async fn availability(&self, seller: &str, skus: Value) -> Value {
        let arguments = [("sellerId", "ID!", json!(seller)), ("skuIds", "[ID!]!", skus)];
        self.query("availability", &arguments, "skuId procurable replenishable sellable reasons reasonCodes").await
    }

    pub async fn start_sync(&self, group_type: Option<&str>) -> String {
        let arguments = [("groupType", "SellerType", json!(group_type))];
        self.mutate("availabilitySyncStart", &arguments, "sync { id }").await.accepted().id()
    }

    pub async fn finished_sync(&self, sync: &str) -> Value {
        let read = async || self.read("availabilitySync", sync, SYNC).await;
        wait_until(true, async || read().await["finishedAt"].is_string()).await;
        read().await
    }

    pub async fn sync(&self, group_type: Option<&str>) -> Value {
        self.finished_sync(&self.start_sync(group_type).await).await
    }

    /// Waits until the lists are built and show every change.
    pub async fn lists_settled(&self) {
        let status = async || self.execute_query("{ availabilityLists { built pendingChanges } }", json!({})).await;
        wait_until(json!({ "built": true, "pendingChanges": 0 }), status).await;
    }
}

pub struct Lists {
    pub redis: fred::prelude::Client,
    prefix: String,
}

impl Shop {
    /// A new connection, which does not outlive a restart of Redis.
    pub async fn lists(&self) -> Lists {
        self.redis.serves().await;
        let redis = Builder::from_config(Config::from_url(&self.redis.url()).unwrap()).build().unwrap();
        redis.init().await.unwrap();
        let status = self.operator().execute_query("{ availabilityLists { keyPrefix } }", json!({})).await;
        Lists { redis, prefix: status["keyPrefix"].text().to_owned() }
    }
}

impl Lists {
    pub fn key(&self, kind: &str, owner: &str) -> String {
        let whose = if SELLER_TYPES.contains(&owner) { "type" } else { "seller" };
        format!("{}{}:{whose}:{owner}", self.prefix, kind.to_lowercase())
    }

    pub async fn members(&self, kind: &str, owner: &str) -> Vec<String> {
        self.redis.zrangebylex(self.key(kind, owner), "-", "+", None).await.unwrap()
    }

    pub async fn are_marked_built(&self) -> bool {
        self.redis.exists(format!("{}built", self.prefix)).await.unwrap()
    }

    /// A command without arguments, for the server that holds the lists.
    pub async fn tell_server(&self, command: &'static str) -> String {
        let slot = fred::util::redis_keyslot(self.prefix.as_bytes());
        self.redis.custom(CustomCommand::new(command, slot, false), Vec::<String>::new()).await.unwrap()
    }
}
