//! What a host shop and its operators call during a sale: prices, events and controls.

use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use super::{Client, Json, Shop, wait_until};

pub const EVENTS: &str = "query($after: String) {
    events(first: 100, after: $after) { nodes { id sequence type occurredAt data } pageInfo { hasNextPage endCursor } }
}";

pub fn rule(price: &str, weight: i64, starts_at: DateTime<Utc>, ends_at: DateTime<Utc>) -> Value {
    json!({ "price": price, "weight": weight, "startsAt": starts_at, "endsAt": ends_at })
}

pub fn line(sku: &str, quantity: i64) -> Value {
    json!({ "skuId": sku, "quantity": quantity })
}

impl Client {
    pub async fn set_price_rules(&self, sku: &str, rules: Value) -> Value {
        self.mutate("priceRulesSet", &[("skuId", "ID!", json!(sku)), ("input", "[PriceRuleInput!]!", rules)], "count")
            .await
    }

    pub async fn quote(&self, lines: Value) -> Value {
        let selection = "total lines { skuId quantity unitPrice total promotionGood { id remaining } notice { code } }";
        self.query("cartQuote", &[("lines", "[CartLineInput!]!", lines)], selection).await
    }

    /// Each line as its unit price and its notice: `"100.00 SOLD_OUT"`.
    pub async fn quoted(&self, lines: Value) -> Vec<String> {
        let describe = |line: &Value| {
            let parts = [&line["unitPrice"], &line["notice"]["code"]];
            parts.iter().filter_map(|part| part.as_str()).collect::<Vec<_>>().join(" ")
        };
        self.quote(lines).await["lines"].items().iter().map(describe).collect()
    }

    pub async fn price_of(&self, sku: &str) -> String {
        self.quoted(json!([line(sku, 1)])).await.remove(0)
    }

    pub async fn pause_good(&self, good: &str) -> Value {
        self.mutate("promotionGoodPause", &[("id", "ID!", json!(good))], "promotionGood { paused }").await
    }

    pub async fn resume_good(&self, good: &str) -> Value {
        self.mutate("promotionGoodResume", &[("id", "ID!", json!(good))], "promotionGood { paused }").await
    }

    pub async fn adjust(&self, good: &str, by: i64, key: &str) -> Value {
        let arguments = [
            ("id", "ID!", json!(good)),
            ("by", "Int!", json!(by)),
            ("reason", "String!", json!("Counted again")),
            ("idempotencyKey", "String!", json!(key)),
        ];
        self.mutate("promotionGoodAdjust", &arguments, "promotionGood { quantity remaining }").await
    }

    pub async fn join_waitlist(&self, good: &str) -> Value {
        self.mutate("waitlistJoin", &[("promotionGoodId", "ID!", json!(good))], "position").await
    }

    pub async fn leave_waitlist(&self, good: &str) -> Value {
        self.mutate("waitlistLeave", &[("promotionGoodId", "ID!", json!(good))], "position").await
    }
}

impl Shop {
    pub async fn feed(&self) -> Vec<Value> {
        self.service().all_pages(EVENTS, json!({}), "").await
    }

    /// The data of the events of one type.
    pub async fn events_of(&self, kind: &str) -> Vec<Value> {
        self.feed().await.into_iter().filter(|event| event["type"] == kind).map(|event| event["data"].clone()).collect()
    }

    pub async fn await_events(&self, kind: &str, count: usize) -> Vec<Value> {
        wait_until(count, async || self.events_of(kind).await.len()).await;
        self.events_of(kind).await
    }

    /// The prices that events have announced for a SKU, in turn.
    pub async fn announced_prices(&self, sku: &str) -> Vec<String> {
        let changes = self.events_of("sku.price_changed").await;
        changes.iter().filter(|data| data["skuId"] == sku).map(|data| data["price"].text().to_owned()).collect()
    }

    /// Whether `doorbuster check` succeeds, and what it prints.
    pub fn check(&self) -> (bool, String) {
        let output = self.command(&["check"]).output().unwrap();
        (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }

    /// Returns whether `doorbuster verify` succeeds, and its output. It gets no settings, so no database and no token.
    pub async fn run_verify(&self, arguments: &[&str]) -> (bool, String) {
        let mut command = self.command(&["verify", "--url", &self.node().url("/graphql")]);
        command.args(arguments).env_clear();
        let output = tokio::process::Command::from(command).output().await.unwrap();
        (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }

    #[track_caller]
    pub fn assert_counters_agree(&self) {
        let (agree, printed) = self.check();
        assert!(agree, "{printed}");
    }
}
