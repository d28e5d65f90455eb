//! GraphQL over HTTP, and the places where the libraries' defaults would be wrong.

use reqwest::Method;

use crate::support::*;

const CREATE: &str = r#"activityCreate(input: { name: "Sale", day: "2031-12-01", ranges: [{ hour: 1 }] })"#;

async fn get(client: &Client, parameters: &[(&str, &str)]) -> Reply {
    client.get(&format!("/graphql?{}", serde_urlencoded::to_string(parameters).unwrap())).await
}

async fn assert_no_activity(shop: &Shop) {
    assert_eq!(shop.operator().activities(None).await["nodes"], json!([]));
}

#[tokio::test]
async fn get_runs_the_named_query_with_its_variables() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).set_up(&shop).await;
    let query = "query Shop { shop { currency } } query Good($id: ID!) { promotionGood(id: $id) { remaining } }";
    let variables = json!({ "id": sale.good }).to_string();
    let run = async |name| {
        get(&shop.visitor(), &[("query", query), ("operationName", name), ("variables", &variables)]).await
    };

    assert_eq!(run("Good").await.field(), json!({ "remaining": 5 }));
    assert_eq!(run("Shop").await.field(), json!({ "currency": "CNY" }));
    assert_eq!(run("Other").await.code(), "BAD_REQUEST");
}

#[tokio::test]
async fn get_never_runs_a_mutation() {
    let shop = Shop::open().await;
    let query = format!("query Read {{ __typename }} mutation Write {{ {CREATE} {{ activity {{ id }} }} }}");

    let reply = get(&shop.operator(), &[("query", &query), ("operationName", "Write")]).await;

    assert_eq!((reply.status, reply.code()), (405, "BAD_REQUEST"));
    assert_no_activity(&shop).await;
}

#[tokio::test]
async fn a_post_must_be_well_formed_json() {
    let shop = Shop::open().await;
    let post = async |content_type: &str, body: &str| {
        Reply::to(
            shop.operator()
                .request(Method::POST, "/graphql")
                .header("content-type", content_type)
                .body(body.to_owned()),
        )
        .await
    };
    let mutation = json!({ "query": format!("mutation {{ {CREATE} {{ activity {{ id }} }} }}") }).to_string();

    // A form on another site can send these three.
    for content_type in ["text/plain", "application/x-www-form-urlencoded", "multipart/form-data; boundary=x"] {
        let reply = post(content_type, &mutation).await;
        assert_eq!((reply.status, reply.code()), (415, "BAD_REQUEST"), "{content_type}");
    }
    for body in ["", "{", "{}", r#"{"query":1}"#, r#"{"query":"{ __typename }","variables":1}"#] {
        let reply = post("application/json", body).await;
        assert_eq!((reply.status, reply.code()), (400, "BAD_REQUEST"), "{body}");
    }
    assert_no_activity(&shop).await;
    assert_eq!(post("application/json; charset=utf-8", &mutation).await.code(), "OK");
}

#[tokio::test]
async fn a_mistake_in_a_query_is_a_bad_request_that_names_it() {
    let shop = Shop::open().await;

    for (query, named) in [
        ("{ shop { colour } }", "colour"),
        ("{ activity { id } }", "id"),
        (r#"{ board(day: "2031-02-30") { id } }"#, "Date"),
        ("query($id: ID!) { activity(id: $id) { id } }", "id"),
        ("{ shop { now }", "expected"),
        (r#"subscription { slotStock(rangeId: "1") { at } }"#, "WebSocket"),
    ] {
        let reply = shop.visitor().send(query, json!({})).await;
        assert_eq!(reply.code(), "BAD_REQUEST", "{query}");
        assert!(reply.message().contains(named), "{query}: {}", reply.message());
    }
}

#[tokio::test]
async fn a_document_that_is_known_already_still_has_its_variables_checked() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).limit(5).set_up(&shop).await;
    let ann = shop.shopper("ann");
    let mut socket = ann.socket().await;
    ann.buy(&sale.good, 1).await.accepted();

    for mistake in [
        json!({ "quantiy": 2 }),
        json!({ "quantity": "2" }),
        json!({ "quantity": 4_294_967_297_i64 }),
        json!({ "quantity": null }),
        json!({ "idempotencyKey": null }),
    ] {
        let (query, variables) = order_place(with(order_input(&sale.good, 1, "key"), mistake.clone()));
        assert_eq!(ann.send(&query, variables.clone()).await.code(), "BAD_REQUEST", "{mistake}");
        assert_eq!(socket.send(&query, variables).await.code(), "BAD_REQUEST", "{mistake}");
    }

    assert_eq!(ann.orders(json!({})).await.len(), 1);
}

#[tokio::test]
async fn a_mutation_field_repeated_under_one_response_key_runs_once() {
    let shop = Shop::open().await;
    let query = format!(
        "mutation {{ {CREATE} {{ activity {{ name }} }} ...again }} fragment again on Mutation {{ {CREATE} {{ {USER_ERRORS} }} }}"
    );

    let payload = shop.operator().execute_query(&query, json!({})).await;

    assert_eq!(payload, json!({ "activity": { "name": "Sale" }, "userErrors": [] }));
}

#[tokio::test]
async fn a_failed_field_nulls_its_parent_and_keys_keep_the_order_of_the_query() {
    let shop = Shop::open().await;
    Sale::of(5).set_up(&shop).await;
    let visitor = shop.visitor();

    let failed =
        visitor.send("{ shop { currency } board { name sellers(after: \"?\") { nodes { id } } } }", json!({})).await;
    let ordered = visitor.post("{ z: board { day } a: shop { currency } }", json!({})).send().await.unwrap();

    assert_eq!(failed.body["data"], json!({ "shop": { "currency": "CNY" }, "board": null }));
    assert_eq!(failed.body["errors"][0]["path"], json!(["board", "sellers"]));
    assert_eq!(ordered.text().await.unwrap(), r#"{"data":{"z":{"day":"2031-11-11"},"a":{"currency":"CNY"}}}"#);
}

#[tokio::test]
async fn the_detail_of_an_internal_error_goes_to_the_log_only() {
    let shop = Shop::open().await;
    sqlx::raw_sql("ALTER TABLE sellers RENAME TO misplaced").execute(&mut shop.sql().await).await.unwrap();

    let upsert = r#"mutation { sellersUpsert(input: [{ id: "acme", name: "Acme" }]) { count } }"#;
    let reply = shop.service().send(upsert, json!({})).await;

    assert_eq!(reply.code(), "INTERNAL");
    assert!(!reply.body.to_string().contains("does not exist"), "{}", reply.body);
    let (request_id, log) = (reply.body["errors"][0]["extensions"]["requestId"].text(), shop.node().log());
    assert!(log.lines().any(|line| line.contains(request_id) && line.contains("does not exist")), "{log}");
}

#[tokio::test]
async fn a_date_that_postgres_cannot_hold_is_a_bad_request() {
    let shop = Shop::open().await;

    let reply = shop.visitor().send(r#"{ board(day: "-9999-1-01") { id } }"#, json!({})).await;

    assert_eq!(reply.code(), "BAD_REQUEST");
}
