//! How a token's claims map to roles, and which requests are anonymous.

use crate::support::*;

const VIEWER: &str = "{ viewer { subject roles sellerId } }";
const ORDERS: &str = "{ orders { nodes { id } } }";

#[tokio::test]
async fn an_empty_authorization_header_and_a_providers_anonymous_key_are_anonymous() {
    let shop = Shop::open().await;
    let anonymous_key = format!("Bearer {}", token(json!({ "iss": "supabase", "role": "anon" })));
    let service_key = format!("Bearer {}", token(json!({ "iss": "supabase", "role": "service_role" })));

    for authorization in ["", "Bearer", "bearer ", &anonymous_key, &service_key] {
        let send = |query| Reply::to(shop.visitor().post(query, json!({})).header("Authorization", authorization));
        assert_eq!(send(VIEWER).await.field(), Value::Null, "{authorization}");
        assert_eq!(send(ORDERS).await.code(), "UNAUTHENTICATED", "{authorization}");

        let mut socket = shop.visitor().silent_socket().await;
        socket.write(json!({ "type": "connection_init", "payload": { "authorization": authorization } })).await;
        assert_eq!(socket.send(VIEWER, json!({})).await.field(), Value::Null, "{authorization}");
    }
    let without_scheme = shop.visitor().post(VIEWER, json!({})).header("Authorization", token(json!({ "sub": "ann" })));
    assert_eq!(Reply::to(without_scheme).await.status, 401);
}

#[tokio::test]
async fn an_unknown_role_is_a_shopper_and_the_rights_of_several_roles_add_up() {
    let shop = Shop::open().await;
    let sale = Sale::of(10).limit(3).set_up(&shop).await;
    let create_client = |role| shop.bearer_of(token(json!({ "sub": "ann", "role": role, "seller_id": "acme" })));

    for (role, expected_roles) in [
        (json!("authenticated"), json!(["SHOPPER"])),
        (json!("Operator"), json!(["SHOPPER"])),
        (json!(7), json!(["SHOPPER"])),
        (json!([]), json!(["SHOPPER"])),
        (json!(["seller", "customer"]), json!(["SELLER", "SHOPPER"])),
        (json!(["service", "operator", "service"]), json!(["OPERATOR", "SERVICE"])),
    ] {
        assert_eq!(
            create_client(role.clone()).execute_query(VIEWER, json!({})).await["roles"],
            expected_roles,
            "{role}"
        );
    }
    let without_seller_id = shop.bearer_of(token(json!({ "sub": "ann", "role": ["shopper", "seller"] })));
    let expected = json!({ "subject": "ann", "roles": ["SHOPPER"], "sellerId": null });
    assert_eq!(without_seller_id.execute_query(VIEWER, json!({})).await, expected);

    // Each of these buys as a shopper, and also runs a query of its other role.
    let allowance = "query ($id: ID!) { promotionGood(id: $id) { shopperAllowance } }";
    let mut order_ids = Vec::new();
    for (role, query, expected_allowance) in [
        ("seller", "{ skus { nodes { id } } }", 2),
        ("service", "{ sellers { nodes { id } } }", 1),
        ("operator", "{ auditTrail { nodes { id } } }", 0),
    ] {
        let client = create_client(json!(["shopper", role]));
        let order = client.buy(&sale.good, 1).await.accepted();
        assert_eq!(order["shopperId"], "ann");
        order_ids.push(order.id());
        let good = client.execute_query(allowance, json!({ "id": sale.good })).await;
        assert_eq!(good["shopperAllowance"], expected_allowance, "{role}");
        assert_eq!(client.send(query, json!({})).await.code(), "OK", "{role}");
        assert_eq!(create_client(json!("customer")).send(query, json!({})).await.code(), "FORBIDDEN", "{role}");
    }

    // A seller may not read orders, so this token reads them as a shopper: its own only.
    shop.shopper("bob").buy(&sale.good, 1).await.accepted();
    let orders = create_client(json!(["shopper", "seller"])).execute_query(ORDERS, json!({})).await;
    assert_eq!(sorted(orders.ids()), sorted(order_ids));
}
