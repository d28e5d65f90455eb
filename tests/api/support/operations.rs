//! The flash sale's operations as methods of a caller. A mutation returns its payload, refused or not.

use serde_json::{Value, json};

use super::{Client, Json, Socket};

pub const USER_ERRORS: &str = "userErrors { code message field }";
const ACTIVITY: &str = "id name day applyDeadline rules holdSeconds status ranges { id hour startsAt endsAt }";
const APPLICATION: &str = "id status rejectReason price originalPrice quantity limitPerShopper \
    sku { id } seller { id } range { id hour } promotionGood { id }";
const GOOD: &str = "id name imageUrl price originalPrice limitPerShopper quantity remaining reserved sold \
    sku { id specs { name value } } range { id startsAt endsAt }";
const ORDER: &str = "id status shopperId quantity unitPrice total createdAt expiresAt promotionGood { id }";
pub const PAGE_INFO: &str = "pageInfo { hasNextPage endCursor }";
pub const SLOT_STOCK: &str = "subscription($range: ID!, $goods: [ID!]) {
    slotStock(rangeId: $range, promotionGoodIds: $goods) { at goods { id remaining } }
}";

/// Name, GraphQL type and value.
pub type Argument<'a> = (&'a str, &'a str, Value);

/// The text and the variables of an operation with one root field.
pub fn operation(kind: &str, field: &str, arguments: &[Argument], selection: &str) -> (String, Value) {
    let declared: Vec<String> = arguments.iter().map(|(name, kind, _)| format!("${name}: {kind}")).collect();
    let passed: Vec<String> = arguments.iter().map(|(name, ..)| format!("{name}: ${name}")).collect();
    let variables = arguments.iter().map(|(name, _, value)| (*name, value.clone())).collect();
    (format!("{kind}({}) {{ {field}({}) {{ {selection} }} }}", declared.join(", "), passed.join(", ")), variables)
}

/// The text and the variables of `orderPlace`.
pub fn order_place(input: Value) -> (String, Value) {
    let selection = format!("order {{ {ORDER} }} {USER_ERRORS}");
    operation("mutation", "orderPlace", &[("input", "OrderPlaceInput!", input)], &selection)
}

pub fn order_input(good: &str, quantity: i64, key: &str) -> Value {
    json!({ "promotionGoodId": good, "quantity": quantity, "idempotencyKey": key })
}

fn id(id: &str) -> Argument<'static> {
    ("id", "ID!", json!(id))
}

fn ids(ids: &[String]) -> Argument<'static> {
    ("ids", "[ID!]!", json!(ids))
}

impl Client {
    pub async fn query(&self, field: &str, arguments: &[Argument<'_>], selection: &str) -> Value {
        let (query, variables) = operation("query", field, arguments, selection);
        self.execute_query(&query, variables).await
    }

    /// Selects `userErrors` beside `selection`.
    pub async fn mutate(&self, field: &str, arguments: &[Argument<'_>], selection: &str) -> Value {
        let (query, variables) = operation("mutation", field, arguments, &format!("{selection} {USER_ERRORS}"));
        self.execute_query(&query, variables).await
    }

    /// A root field that takes an id.
    pub async fn read(&self, field: &str, of: &str, selection: &str) -> Value {
        self.query(field, &[id(of)], selection).await
    }
}

/// The catalogue.
impl Client {
    pub async fn upsert_sellers(&self, input: Value) -> Value {
        self.mutate("sellersUpsert", &[("input", "[SellerInput!]!", input)], "count").await
    }

    pub async fn upsert_products(&self, input: Value) -> Value {
        self.mutate("productsUpsert", &[("input", "[ProductInput!]!", input)], "count").await
    }

    pub async fn sku(&self, sku: &str) -> Value {
        self.read("sku", sku, "id price specs { name value } product { id name imageUrl seller { id name } }").await
    }
}

/// Activities.
impl Client {
    pub async fn draft_activity(&self, input: Value) -> Value {
        self.mutate_activity("activityCreate", &[("input", "ActivityInput!", input)]).await
    }

    /// Creates and releases in one step.
    pub async fn announce_activity(&self, input: Value) -> Value {
        let arguments = [("input", "ActivityInput!", input), ("release", "Boolean!", json!(true))];
        self.mutate_activity("activityCreate", &arguments).await
    }

    pub async fn update_activity(&self, activity: &str, input: Value) -> Value {
        self.mutate_activity("activityUpdate", &[id(activity), ("input", "ActivityInput!", input)]).await
    }

    pub async fn release_activity(&self, activity: &str) -> Value {
        self.mutate_activity("activityRelease", &[id(activity)]).await
    }

    pub async fn delete_activity(&self, activity: &str) -> Value {
        self.mutate_activity("activityDelete", &[id(activity)]).await
    }

    pub async fn activity(&self, activity: &str) -> Value {
        self.read("activity", activity, ACTIVITY).await
    }

    /// The first page.
    pub async fn activities(&self, status: Option<&str>) -> Value {
        self.query("activities", &[("status", "ActivityStatus", json!(status))], &format!("nodes {{ {ACTIVITY} }}"))
            .await
    }

    pub async fn board(&self, day: Option<&str>) -> Value {
        let selection = "id name status ranges { id promotionGoods { nodes { id remaining } } }";
        self.query("board", &[("day", "Date", json!(day))], selection).await
    }

    async fn mutate_activity(&self, field: &str, arguments: &[Argument<'_>]) -> Value {
        self.mutate(field, arguments, &format!("activity {{ {ACTIVITY} }}")).await
    }
}

/// Applications and promotion goods.
impl Client {
    pub async fn apply(&self, activity: &str, input: Value) -> Value {
        let arguments = [("activityId", "ID!", json!(activity)), ("input", "[ApplicationInput!]!", input)];
        self.mutate_applications("applicationsSubmit", &arguments).await
    }

    pub async fn withdraw(&self, applications: &[String]) -> Value {
        self.mutate_applications("applicationsWithdraw", &[ids(applications)]).await
    }

    pub async fn approve(&self, applications: &[String]) -> Value {
        self.mutate_applications("applicationsApprove", &[ids(applications)]).await
    }

    pub async fn reject(&self, applications: &[String], reason: &str) -> Value {
        self.mutate_applications("applicationsReject", &[ids(applications), ("reason", "String!", json!(reason))]).await
    }

    /// The first page.
    pub async fn applications(&self, activity: &str, status: Option<&str>) -> Value {
        let arguments = [("activityId", "ID!", json!(activity)), ("status", "ApplicationStatus", json!(status))];
        self.query("applications", &arguments, &format!("nodes {{ {APPLICATION} }}")).await
    }

    pub async fn good(&self, good: &str) -> Value {
        self.read("promotionGood", good, GOOD).await
    }

    /// Remaining, reserved and sold, checked to add up. The response may be 250 ms old.
    pub async fn stock(&self, good: &str) -> [i64; 3] {
        let good = self.read("promotionGood", good, "quantity remaining reserved sold").await;
        let counters = ["remaining", "reserved", "sold"].map(|name| good[name].number());
        assert_eq!(counters.iter().sum::<i64>(), good["quantity"].number(), "units are lost or made up: {good}");
        counters
    }

    /// Subscribes to `slotStock`; [`Socket::next`] gives its messages.
    pub async fn watch_stock(&self, range: &str) -> Socket {
        let mut socket = self.socket().await;
        socket.start(SLOT_STOCK, json!({ "range": range })).await;
        socket
    }

    async fn mutate_applications(&self, field: &str, arguments: &[Argument<'_>]) -> Value {
        self.mutate(field, arguments, &format!("applications {{ {APPLICATION} }}")).await
    }
}

/// Orders.
impl Client {
    pub async fn place(&self, input: Value) -> Value {
        let (query, variables) = order_place(input);
        self.execute_query(&query, variables).await
    }

    pub async fn buy_with_key(&self, good: &str, quantity: i64, key: &str) -> Value {
        self.place(order_input(good, quantity, key)).await
    }

    /// Orders with a key that was never used.
    pub async fn buy(&self, good: &str, quantity: i64) -> Value {
        self.buy_with_key(good, quantity, &rand::random::<u64>().to_string()).await
    }

    pub async fn confirm(&self, order: &str) -> Value {
        self.mutate_order("orderConfirm", &[id(order), ("paymentReference", "String", json!("payment-1"))]).await
    }

    pub async fn cancel(&self, order: &str) -> Value {
        self.mutate_order("orderCancel", &[id(order)]).await
    }

    pub async fn refund(&self, order: &str, restock: bool) -> Value {
        self.mutate_order("orderRefund", &[id(order), ("restock", "Boolean!", json!(restock))]).await
    }

    pub async fn order(&self, order: &str) -> Value {
        self.read("order", order, ORDER).await
    }

    pub async fn order_status(&self, order: &str) -> String {
        self.order(order).await["status"].text().to_owned()
    }

    /// Every page. `filter` may hold `good` and `status`.
    pub async fn orders(&self, filter: Value) -> Vec<Value> {
        let query = format!(
            "query($good: ID, $status: OrderStatus, $after: String) {{
                orders(promotionGoodId: $good, status: $status, first: 100, after: $after) {{
                    nodes {{ {ORDER} }} {PAGE_INFO}
                }}
            }}"
        );
        self.all_pages(&query, filter, "").await
    }

    async fn mutate_order(&self, field: &str, arguments: &[Argument<'_>]) -> Value {
        self.mutate(field, arguments, &format!("order {{ {ORDER} }}")).await
    }
}

/// Carts, payments and partial refunds.
impl Client {
    /// Each line is a good and a quantity.
    pub async fn place_cart(&self, lines: &[(&str, i64)], key: &str) -> Value {
        let lines: Value =
            lines.iter().map(|(good, quantity)| json!({ "promotionGoodId": good, "quantity": quantity })).collect();
        let input = json!({ "lines": lines, "idempotencyKey": key });
        self.mutate_orders("ordersPlace", &[("input", "OrdersPlaceInput!", input)]).await
    }

    pub async fn confirm_orders(&self, orders: &[String], reference: &str) -> Value {
        self.mutate_orders("ordersConfirm", &[ids(orders), ("paymentReference", "String", json!(reference))]).await
    }

    pub async fn cancel_orders(&self, orders: &[String]) -> Value {
        self.mutate_orders("ordersCancel", &[ids(orders)]).await
    }

    pub async fn confirm_payment(&self, order: &str, reference: &str) -> Value {
        let arguments = [id(order), ("paymentReference", "String", json!(reference))];
        self.mutate("orderConfirm", &arguments, "order { status paymentReference }").await
    }

    pub async fn refund_units(&self, order: &str, quantity: i64, restock: bool, key: Option<&str>) -> Value {
        let arguments = [
            id(order),
            ("quantity", "Int", json!(quantity)),
            ("restock", "Boolean!", json!(restock)),
            ("idempotencyKey", "String", json!(key)),
        ];
        self.mutate("orderRefund", &arguments, "order { status refundedQuantity }").await
    }

    async fn mutate_orders(&self, field: &str, arguments: &[Argument<'_>]) -> Value {
        self.mutate(field, arguments, &format!("orders {{ {ORDER} }}")).await
    }
}
