//! Operators' controls as methods of a caller. Each returns its payload, accepted or not.

use serde_json::{Value, json};

use super::{Client, Json, Shop, USER_ERRORS, operation, token};

const GOOD_CHANGE: &str = "cancelledHoldCount promotionGood { price limitPerShopper tags position removed status }";

/// Returns a `RangeEligibilityInput` that admits the shoppers whose `tier` is "gold".
pub fn build_gold_eligibility() -> Value {
    json!({ "conditions": [{ "attribute": "tier", "operator": "EQ", "values": ["gold"] }] })
}

/// Returns the document and the variables of a mutation on `id`. `arguments` is an object of its other arguments.
pub fn build_control(field: &str, id: &str, arguments: Value) -> (String, Value) {
    let (input_type, selection) = match field {
        "activityPause" | "activityResume" => ("", "activity { paused }"),
        "promotionGoodUpdate" | "promotionGoodRemove" => ("PromotionGoodUpdateInput!", GOOD_CHANGE),
        _ => ("RangeEligibilityInput", "range { paused restrictedUntil }"),
    };
    let types = [
        ("input", input_type),
        ("reason", "String"),
        ("cancelHolds", "Boolean!"),
        ("endNow", "Boolean!"),
        ("endsAt", "DateTime"),
    ];
    let given = types.into_iter().filter_map(|(name, kind)| Some((name, kind, arguments.get(name)?.clone())));
    let arguments: Vec<_> = [("id", "ID!", json!(id))].into_iter().chain(given).collect();
    operation("mutation", field, &arguments, &format!("{selection} {USER_ERRORS}"))
}

impl Client {
    /// Takes the arguments of [`build_control`].
    pub async fn run_control(&self, field: &str, id: &str, arguments: Value) -> Value {
        let (query, variables) = build_control(field, id, arguments);
        self.execute_query(&query, variables).await
    }

    pub async fn flag_shopper(&self, shopper: &str, flagged: bool) {
        let arguments = [("shopperIds", "[ID!]!", json!([shopper])), ("flagged", "Boolean!", json!(flagged))];
        self.mutate("shoppersFlag", &arguments, "count").await.accepted();
    }
}

impl Shop {
    pub fn create_shopper_with(&self, id: &str, attributes: Value) -> Client {
        self.bearer_of(token(json!({ "sub": id, "role": "shopper", "attributes": attributes })))
    }

    /// Returns the details of the audit entries with this action, the oldest first.
    pub async fn list_audit_details(&self, action: &str) -> Vec<Value> {
        let trail =
            self.operator().query("auditTrail", &[("first", "Int", json!(100))], "nodes { action detail }").await;
        trail
            .items()
            .iter()
            .rev()
            .filter(|entry| entry["action"] == action)
            .map(|entry| entry["detail"].clone())
            .collect()
    }
}
