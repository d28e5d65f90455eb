//! Raffles: fixtures shared by their tests.

pub mod beacon;
mod entries;
mod fairness;
mod holds;
mod proof;
mod schedule;

use crate::support::*;

const ENTRY: &str = "id status rank salt shopperId promotionGood { id } order { id status }";
const RAFFLE: &str = "status source entryCount entryListHash seedHash seed beacon { round roundAt signature }";
/// Times of [`TODAY`]. Entries are open when a shop starts.
const OPENS_AT: &str = "10:00:00";
pub const CLOSES_AT: &str = "12:00:00";
/// After the beacon's round, and before the start.
pub const AFTER_ROUND: &str = "12:05:00";
pub const STARTS_AT: &str = "14:00:00";
const ENDS_AT: &str = "18:00:00";

/// A released raffle of `shoe`, with one good per size, and of `hat`.
pub struct RaffleSale {
    pub activity: String,
    pub range: String,
    pub sizes: [String; 2],
    pub hat: String,
}

fn build_activity_input(day: &str, raffle: Value) -> Value {
    with(activity_input(day), json!({ "ranges": [{ "hour": 14, "endHour": 18, "raffle": raffle }] }))
}

impl RaffleSale {
    /// Each good has `unit_count` units.
    pub async fn set_up(shop: &Shop, unit_count: i64) -> Self {
        let products = json!([product_input("shoe", &["shoe-41", "shoe-42"]), product_input("hat", &["hat"])]);
        shop.service().upsert_products(products).await.accepted();
        let times = json!({ "entriesOpenAt": at(TODAY, OPENS_AT), "entriesCloseAt": at(TODAY, CLOSES_AT) });
        let activity = shop.operator().announce_activity(build_activity_input(TODAY, times)).await.accepted();
        let applications = ["shoe-41", "shoe-42", "hat"]
            .map(|sku| with(application_input(sku), json!({ "hour": 14, "quantity": unit_count })));
        let [small, large, hat] = shop.put_on_sale(&activity.id(), json!(applications)).await.try_into().unwrap();
        Self { activity: activity.id(), range: activity["ranges"][0].id(), sizes: [small, large], hat }
    }

    pub async fn wait_until_drawn(&self, shop: &Shop) {
        wait_until("DRAWN", async || shop.visitor().get_raffle(&self.range).await["status"].clone()).await;
    }

    /// Returns a good's entries in rank order.
    pub async fn list_results(&self, shop: &Shop, good: &str) -> Vec<Value> {
        let query = format!(
            "query($range: ID!, $good: ID, $after: String) {{ raffle(rangeId: $range) {{
                entries(promotionGoodId: $good, first: 100, after: $after) {{ nodes {{ {ENTRY} }} {PAGE_INFO} }}
            }} }}"
        );
        shop.operator().all_pages(&query, json!({ "range": self.range, "good": good }), "/entries").await
    }

    /// Returns whether `doorbuster verify` succeeded, and its output.
    pub async fn run_verify(&self, shop: &Shop, options: &[&str]) -> (bool, String) {
        shop.run_verify(&[&["--raffle", &self.range], options].concat()).await
    }
}

pub fn build_entry_request(field: &str, good: &str) -> (String, Value) {
    let selection = format!("entry {{ id status salt }} {USER_ERRORS}");
    operation("mutation", field, &[("promotionGoodId", "ID!", json!(good))], &selection)
}

impl Client {
    async fn enter_raffle(&self, good: &str) -> Value {
        let (query, variables) = build_entry_request("raffleEnter", good);
        self.execute_query(&query, variables).await
    }

    async fn withdraw_entry(&self, good: &str) -> Value {
        let (query, variables) = build_entry_request("raffleWithdraw", good);
        self.execute_query(&query, variables).await
    }

    async fn get_entry(&self, good: &str) -> Value {
        self.read("promotionGood", good, &format!("raffleEntry {{ {ENTRY} }}")).await["raffleEntry"].clone()
    }

    pub async fn get_raffle(&self, range: &str) -> Value {
        self.query("raffle", &[("rangeId", "ID!", json!(range))], RAFFLE).await
    }

    async fn submit_round(&self, range: &str, signature: &str) -> Value {
        let arguments = [("rangeId", "ID!", json!(range)), ("signature", "String!", json!(signature))];
        self.mutate("raffleBeaconSubmit", &arguments, "raffle { beacon { signature } }").await
    }
}

/// Enters the shoppers `{prefix}-0`, `{prefix}-1` and so on, and returns their entries.
async fn enter_shoppers(shop: &Shop, prefix: &str, count: usize, good: &str) -> Vec<Value> {
    run_concurrently(count, async |index| {
        shop.shopper(&format!("{prefix}-{index}")).enter_raffle(good).await.accepted()
    })
    .await
}
