//! Random worlds and random changes: Redis, the API and a plain model of the rules must agree.

use std::collections::{BTreeMap, BTreeSet};

use rand::prelude::*;
use sqlx::Connection;

use crate::support::*;

const SELLERS: [&str; 6] = ["007", "7", "a:b", "{c}", "d \"e\"", "店"];
const GROUPS: [&str; 3] = ["east", "west", "all"];
const PLAIN_SKUS: [&str; 7] = ["(a", "+", "B", "b\\", "y", "z/1", "茶"];
/// These may have components.
const OTHER_SKUS: [&str; 3] = ["-", "[set", "zz"];
const STORAGES: [&str; 3] = ["AMBIENT", "CHILLED", "FROZEN"];

fn skus() -> impl Iterator<Item = &'static str> {
    PLAIN_SKUS.into_iter().chain(OTHER_SKUS)
}

fn has(list: &Value, item: impl Into<Value>) -> bool {
    list.items().contains(&item.into())
}

/// The last input that was sent for each thing.
#[derive(Default)]
struct World {
    sellers: BTreeMap<&'static str, Value>,
    groups: BTreeMap<&'static str, Value>,
    products: BTreeMap<&'static str, Value>,
    assortments: BTreeSet<(&'static str, &'static str)>,
    stocks: BTreeMap<(&'static str, &'static str), i64>,
}

/// The rules as docs/availability.md gives them.
impl World {
    fn sku(&self, id: &str) -> &Value {
        &self.products[id]["skus"][0]
    }

    fn supplying_groups(&self, seller: &str, sku: &str) -> Vec<&Value> {
        let supplies = |group: &&Value| {
            group["active"] == true
                && has(&group["sellerIds"], seller)
                && self.assortments.contains(&(group["id"].text(), sku))
        };
        self.groups.values().filter(supplies).collect()
    }

    /// Procurable, replenishable, sellable.
    fn lists(&self, seller: &str, sku: &str) -> [bool; 3] {
        let barred = |id| self.sku(id)["discontinued"] == true || has(&self.sku(id)["blockedSellerIds"], seller);
        let own = |id: &str| self.products[id]["sellerId"].is_null();
        let stock = |id| self.stocks.get(&(seller, id)).copied().unwrap_or(0);
        let on_trial = |id| self.supplying_groups(seller, id).iter().any(|group| group["acceptsTrials"] == true);
        let suits = |id| {
            has(&self.sellers[seller]["storage"], self.sku(id)["storage"].text())
                && (self.sku(id)["trial"] == false || on_trial(id) || on_trial(sku))
        };
        if self.supplying_groups(seller, sku).is_empty() || barred(sku) {
            return [false; 3];
        }
        let replenishable = own(sku) && suits(sku);
        let components = self.sku(sku)["components"].items();
        if components.is_empty() {
            return [replenishable && self.sku(sku)["hasSupplier"] == true, replenishable, !own(sku) || stock(sku) > 0];
        }
        let parts = || components.iter().map(|part| (part["skuId"].text(), part["quantity"].number()));
        [
            false,
            replenishable && parts().all(|(id, _)| own(id) && suits(id) && !barred(id)),
            parts().all(|(id, quantity)| stock(id) >= quantity && !barred(id)),
        ]
    }

    fn list(&self, kind: usize, owner: &str) -> Vec<&str> {
        let sellers = || SELLERS.into_iter().filter(|id| *id == owner || self.sellers[id]["type"] == owner);
        self.products.keys().copied().filter(|sku| sellers().any(|seller| self.lists(seller, sku)[kind])).collect()
    }
}

struct Story {
    world: World,
    random: StdRng,
    hosts: [Client; 2],
}

impl Story {
    fn host(&mut self) -> Client {
        self.pick(&self.hosts.clone())
    }

    fn pick<T: Clone>(&mut self, from: &[T]) -> T {
        from.choose(&mut self.random).unwrap().clone()
    }

    fn chance(&mut self, of: f64) -> bool {
        self.random.random_bool(of)
    }

    fn some(&mut self, from: impl IntoIterator<Item = &'static str>, chance: f64) -> Vec<&'static str> {
        from.into_iter().filter(|_| self.chance(chance)).collect()
    }

    /// `fresh` if nothing is stored; else one of its fields over `stored`, so that each must have its own effect.
    fn mutated(&mut self, stored: Option<Value>, fresh: Value, fields: &[&str]) -> Value {
        let Some(mut stored) = stored else { return fresh };
        let differing: Vec<_> = fields.iter().filter(|field| stored.pointer(field) != fresh.pointer(field)).collect();
        if let Some(field) = differing.choose(&mut self.random) {
            *stored.pointer_mut(field).unwrap() = fresh.pointer(field).unwrap().clone();
        }
        stored
    }

    async fn change_seller(&mut self, id: &'static str) {
        let fresh =
            json!({ "id": id, "name": id, "type": self.pick(&SELLER_TYPES), "storage": self.some(STORAGES, 0.8) });
        let seller = self.mutated(self.world.sellers.get(id).cloned(), fresh, &["/type", "/storage"]);
        self.host().upsert_sellers(json!([seller])).await.accepted();
        self.world.sellers.insert(id, seller);
    }

    async fn change_group(&mut self, id: &'static str) {
        let fresh = json!({
            "id": id, "name": id, "type": self.pick(&SELLER_TYPES), "active": self.chance(0.85),
            "acceptsTrials": self.chance(0.5), "sellerIds": self.some(SELLERS, 0.5),
        });
        let fields = ["/type", "/active", "/acceptsTrials", "/sellerIds"];
        let group = self.mutated(self.world.groups.get(id).cloned(), fresh, &fields);
        self.host().upsert_groups(json!([group])).await.accepted();
        self.world.groups.insert(id, group);
    }

    async fn change_product(&mut self, id: &'static str) {
        let parts = self.some(PLAIN_SKUS, if OTHER_SKUS.contains(&id) { 0.25 } else { 0.0 });
        let parts: Value = parts.iter().map(|id| json!({ "skuId": id, "quantity": self.pick(&[1, 2]) })).collect();
        let sku = json!({
            "discontinued": self.chance(0.08), "trial": self.chance(0.3), "storage": self.pick(&STORAGES),
            "hasSupplier": self.chance(0.8), "blockedSellerIds": self.some(SELLERS, 0.1), "components": parts,
        });
        let fields: Vec<String> = sku.as_object().unwrap().keys().map(|name| format!("/skus/0/{name}")).collect();
        let fields: Vec<&str> = fields.iter().map(String::as_str).chain(["/sellerId"]).collect();
        let fresh = with(single(id, sku), json!({ "sellerId": self.chance(0.2).then_some(SELLERS[0]) }));
        let product = self.mutated(self.world.products.get(id).cloned(), fresh, &fields);
        self.host().upsert_products(json!([product])).await.accepted();
        self.world.products.insert(id, product);
    }

    async fn change_assortment(&mut self, group: &'static str, share: f64) {
        let (add, remove): (Vec<_>, Vec<_>) = self.some(skus(), share).into_iter().partition(|_| self.chance(0.65));
        self.host().assort(group, json!(add), json!(remove)).await.accepted();
        self.world.assortments.extend(add.iter().map(|sku| (group, *sku)));
        self.world.assortments.retain(|(of, sku)| *of != group || !remove.contains(sku));
    }

    async fn change_stocks(&mut self, share: f64) {
        let mut counts = Vec::new();
        for seller in SELLERS {
            for sku in self.some(skus(), share) {
                let stock = self.pick(&[0, 0, 1, 2, 3]);
                counts.push(count_input(seller, sku, stock));
                self.world.stocks.insert((seller, sku), stock);
            }
        }
        self.host().set_stocks(json!(counts)).await.accepted();
    }

    async fn make_world(&mut self) {
        for id in SELLERS {
            self.change_seller(id).await;
        }
        for id in skus() {
            self.change_product(id).await;
        }
        for id in GROUPS {
            self.change_group(id).await;
            self.change_assortment(id, 1.0).await;
        }
        self.change_stocks(0.8).await;
        // On no list, but they sort among the others, and so split a sync into pages.
        let filler: Vec<String> = (0..1_000).map(|number| format!("m{number}")).collect();
        let host = self.host();
        host.upsert_products(json!([product_input("filler", &filler)])).await.accepted();
        host.upsert_groups(json!([group_input("empty", &[])])).await.accepted();
        host.assort("empty", json!(filler), json!([])).await.accepted();
    }

    async fn change(&mut self, stock_too: bool) {
        let (seller, group, sku) = (self.pick(&SELLERS), self.pick(&GROUPS), self.pick(&skus().collect::<Vec<_>>()));
        match self.random.random_range(0..if stock_too { 8 } else { 6 }) {
            0 => self.change_seller(seller).await,
            1 => self.change_group(group).await,
            2 => self.change_assortment(group, 0.3).await,
            3..6 => self.change_product(sku).await,
            _ => self.change_stocks(0.1).await,
        }
    }

    /// At once, whatever state Redis is in.
    async fn assert_api_agrees(&mut self) {
        let (host, seller, seller_type) = (self.host(), self.pick(&SELLERS), self.pick(&SELLER_TYPES));
        for (index, kind) in KINDS.into_iter().enumerate() {
            for owner in [seller, seller_type] {
                assert_eq!(host.available(kind, owner, 4).await, self.world.list(index, owner), "{kind} of {owner}");
            }
        }
        let responses = host.availability(seller, skus().collect()).await;
        for (index, sku) in skus().enumerate() {
            let response = &responses[index];
            for (kind, expected) in KINDS.map(str::to_lowercase).iter().zip(self.world.lists(seller, sku)) {
                let has_reason = response["reasons"].items().iter().any(|reason| reason.text().contains(kind));
                assert_eq!((&response[kind], has_reason), (&json!(expected), !expected), "{seller}: {response}");
            }
        }
    }

    /// Returns how many members the lists have.
    async fn assert_redis_agrees(&mut self, lists: &Lists) -> usize {
        self.host().lists_settled().await;
        let mut members = 0;
        for (index, kind) in KINDS.into_iter().enumerate() {
            for owner in SELLERS.into_iter().chain(SELLER_TYPES) {
                let expected = self.world.list(index, owner);
                assert_eq!(lists.members(kind, owner).await, expected, "{kind} of {owner} in Redis");
                members += expected.len();
            }
        }
        members
    }

    /// Holds a sync up after it has read its first SKUs and before it reads their stock, and changes the world.
    async fn change_during_sync(&mut self, shop: &Shop) {
        let (mut holder, mut watcher) = (shop.sql().await, shop.sql().await);
        let mut hold = holder.begin().await.unwrap();
        sqlx::query("LOCK seller_stocks").execute(&mut *hold).await.unwrap();
        let sync = self.host().start_sync(None).await;
        let is_held = "SELECT EXISTS (SELECT FROM pg_locks WHERE relation = 'seller_stocks'::regclass AND NOT granted
                       AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))";
        wait_until(true, async || sqlx::query_scalar::<_, bool>(is_held).fetch_one(&mut watcher).await.unwrap()).await;
        for _ in 0..6 {
            self.change(false).await;
        }
        // Long enough for the sync to stop after this page, and go on after the changes.
        sleep_ms(500).await;
        hold.rollback().await.unwrap();
        self.change_stocks(0.2).await;
        self.assert_api_agrees().await;
        self.host().finished_sync(&sync).await;
    }
}

async fn tell_story(seed: u64) {
    eprintln!("seed {seed}");
    let mut shop = Shop::open().await;
    let second_node = shop.add_node().await;
    let hosts = [shop.service(), shop.service().via(&second_node)];
    let mut story = Story { world: World::default(), random: StdRng::seed_from_u64(seed), hosts };
    story.make_world().await;
    let lists = shop.lists().await;
    let mut members = story.assert_redis_agrees(&lists).await;

    for round in 1..=24 {
        match round % 12 {
            4 => story.change_during_sync(&shop).await,
            8 => drop(lists.tell_server("FLUSHALL").await),
            _ => {}
        }
        for _ in 0..story.pick(&[1, 1, 2, 4]) {
            story.change(true).await;
        }
        if round % 2 == 0 {
            story.assert_api_agrees().await;
        }
        members += story.assert_redis_agrees(&lists).await;
    }

    story.assert_api_agrees().await;
    let last = story.host().sync(None).await;
    assert_eq!([&last["added"], &last["removed"]], [0, 0]);
    assert!(members > 500, "this world is too empty to show anything: {members}");
}

/// `DOORBUSTER_TEST_SEED` tells two other stories.
#[tokio::test]
async fn redis_the_api_and_the_model_agree_through_random_changes() {
    let seed = std::env::var("DOORBUSTER_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    tokio::join!(tell_story(2 * seed), tell_story(2 * seed + 1));
}
