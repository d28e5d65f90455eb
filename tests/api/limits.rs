//! No request can abort or stall the process, on either transport.

use reqwest::Method;

use crate::support::*;

const HARMLESS: &str = "{ shop { currency } }";
const MEGABYTE: usize = 1024 * 1024;

/// Also checks that the server lives on, and that the same socket stays of use.
async fn assert_code_on_both_transports(shop: &Shop, query: &str, variables: Value, expected: &str) {
    let client = shop.operator();
    let mut socket = client.socket().await;
    let beginning: String = query.chars().take(80).collect();

    assert_eq!(client.send(query, variables.clone()).await.code(), expected, "over HTTP: {beginning}");
    assert_eq!(socket.send(query, variables).await.code(), expected, "on a socket: {beginning}");
    assert_eq!(socket.send(HARMLESS, json!({})).await.code(), "OK");
}

async fn assert_refused(shop: &Shop, query: &str) {
    assert_code_on_both_transports(shop, query, json!({}), "BAD_REQUEST").await;
}

async fn assert_responds(shop: &Shop, query: &str) {
    assert_code_on_both_transports(shop, query, json!({}), "OK").await;
}

fn nested(open: &str, inner: &str, close: &str, depth: usize) -> String {
    format!("{}{inner}{}", open.repeat(depth), close.repeat(depth))
}

/// `f0` spreads `f1` as often as `times`, and so on, down to one field.
fn fragment_chain(length: usize, times: usize) -> String {
    let link = |n| format!("fragment f{n} on Query {{ {} }} ", format!("...f{} ", n + 1).repeat(times));
    format!("{} fragment f{length} on Query {{ __typename }}", (0..length).map(link).collect::<String>())
}

/// Each turn is three levels deep and multiplies the goods by `first`.
fn goods_of_goods(turns: usize, first: &str) -> String {
    let turn = format!("promotionGoods(first: {first}) {{ nodes {{ range {{ ");
    format!("{{ board {{ ranges {{ {} }} }} }}", nested(&turn, "id", " } } }", turns))
}

#[tokio::test]
async fn deep_brackets_are_refused_before_they_overflow_the_parsers_stack() {
    let shop = Shop::open().await;
    let lists = nested("[", "1", "]", 20_000);

    for query in [
        format!("{{ activity(id: {lists}) {{ id }} }}"),
        format!("{{ activity(id: {}) {{ id }} }}", nested("{a:", "1", "}", 20_000)),
        format!("query($a: {}) {HARMLESS}", nested("[", "Int", "]", 20_000)),
        nested("{a", "", "}", 20_000),
        "[".repeat(20_000),
        // Closing brackets, quotes and comments that a careless count would take at their word.
        format!(r#"{{ activity(a: "{}", id: {lists}) {{ id }} }}"#, "]".repeat(20_000)),
        format!(r#"{{ activity(a: "\\", id: {lists}) {{ id }} }}"#),
        format!(r#"{{ activity(a: "", id: {lists}) {{ id }} }}"#),
        format!(r#"{{ activity(a: """ " \""" """, id: {lists}) {{ id }} }}"#),
        format!("{{ activity(a: \"#\", id: {lists}) {{ id }} }}"),
        format!("# \" \r{{ activity(id: {lists}) {{ id }} }}"),
        // An unclosed block string, which the parser reads as an empty string and an opening quote.
        format!(r#"{{ activity(id: [""" " {lists}]) {{ id }} }}"#),
    ] {
        assert_refused(&shop, &query).await;
    }
}

#[tokio::test]
async fn brackets_in_strings_and_comments_do_not_count() {
    let shop = Shop::open().await;
    let brackets = "[{(".repeat(100);

    assert_responds(
        &shop,
        &format!("# {brackets}\n{{ a: sku(id: \"{brackets}\") {{ id }} b: sku(id: \"\"\"{brackets}\"\"\") {{ id }} }}"),
    )
    .await;
}

#[tokio::test]
async fn deeply_nested_variables_are_refused() {
    let shop = Shop::open().await;
    let visitor = shop.visitor();
    let request = format!(r#"{{"query":"{HARMLESS}","variables":{{"a":{}}}}}"#, nested("[", "1", "]", 20_000));

    let reply = Reply::to(
        visitor.request(Method::POST, "/graphql").header("content-type", "application/json").body(request.clone()),
    )
    .await;
    let mut socket = visitor.socket().await;
    socket.write(format!(r#"{{"type":"subscribe","id":"1","payload":{request}}}"#)).await;

    assert_eq!(reply.code(), "BAD_REQUEST");
    assert!(socket.read().await.is_err());
    assert_responds(&shop, HARMLESS).await;
}

#[tokio::test]
async fn fragments_that_multiply_loop_or_chain_are_refused() {
    let shop = Shop::open().await;

    for query in [
        format!("{{ ...f0 }} {}", fragment_chain(40, 2)),
        format!("{{ ...f0 }} {}", fragment_chain(10_000, 1)),
        format!("{HARMLESS} {}", fragment_chain(40, 2)),
        format!("{HARMLESS} {}", fragment_chain(10_000, 1)),
        "{ ...a } fragment a on Query { ...b } fragment b on Query { ...a }".to_owned(),
        format!("{{ ...f0 }} {}", fragment_chain(40, 2).replace("__typename", "...missing")),
    ] {
        assert_refused(&shop, &query).await;
    }
    assert_responds(&shop, &format!("{{ ...f0 }} {}", fragment_chain(5, 2))).await;
}

#[tokio::test]
async fn a_query_has_a_thousand_fields_at_most() {
    let shop = Shop::open().await;
    let fields = |count: usize| {
        format!("{{ shop {{ {} }} }}", (1..count).map(|n| format!("a{n}: currency ")).collect::<String>())
    };

    assert_responds(&shop, &fields(1000)).await;
    assert_refused(&shop, &fields(1001)).await;
}

#[tokio::test]
async fn a_query_is_twenty_levels_deep_at_most() {
    let shop = Shop::open().await;
    // 2 levels to the ranges, 15 in the turns, and the last ones as given.
    let ending_in = |fields| goods_of_goods(5, "1").replace("id", fields);

    assert_responds(&shop, &ending_in("promotionGoods(first: 1) { nodes { id } }")).await;
    assert_refused(&shop, &ending_in("promotionGoods(first: 1) { nodes { sku { id } } }")).await;
}

#[tokio::test]
async fn complexity_counts_page_sizes_also_from_variables() {
    let shop = Shop::open().await;
    let by_variable = format!("query($first: Int) {}", goods_of_goods(3, "$first"));

    assert_responds(&shop, &goods_of_goods(1, "100")).await;
    assert_refused(&shop, &goods_of_goods(3, "100")).await;
    // The cheap request comes first, so the dear one meets a document that has passed its checks once.
    assert_code_on_both_transports(&shop, &by_variable, json!({ "first": 1 }), "OK").await;
    assert_code_on_both_transports(&shop, &by_variable, json!({ "first": 100 }), "BAD_REQUEST").await;
    let huge_pages = format!("query($first: Int) {}", goods_of_goods(5, "$first"));
    assert_code_on_both_transports(&shop, &huge_pages, json!({ "first": i32::MAX }), "BAD_REQUEST").await;
}

#[tokio::test]
async fn introspection_cannot_be_made_to_multiply() {
    let shop = Shop::open().await;
    let of_types = |inner: &str| format!("{{ __schema {{ types {{ {inner} }} }} }}");
    let unwrapped = nested("ofType { kind name ", "", "}", 8);

    assert_responds(
        &shop,
        &of_types(&format!("fields {{ args {{ type {{ {unwrapped} }} }} type {{ {unwrapped} }} }}")),
    )
    .await;
    assert_refused(&shop, &of_types(&nested("fields { type { ofType { ", "name", "} } }", 5))).await;
}

#[tokio::test]
async fn query_text_is_limited_to_one_megabyte() {
    let shop = Shop::open().await;
    let padded = |size: usize| format!("{HARMLESS}{}", " ".repeat(size - HARMLESS.len()));

    assert_responds(&shop, &padded(MEGABYTE)).await;
    assert_refused(&shop, &padded(MEGABYTE + 1)).await;
}

#[tokio::test]
async fn a_body_or_message_is_limited_to_four_megabytes() {
    let shop = Shop::open().await;
    let visitor = shop.visitor();
    let padding = |size| json!({ "padding": "x".repeat(size) });
    assert_code_on_both_transports(&shop, HARMLESS, padding(3 * MEGABYTE), "OK").await;

    let reply = Reply::try_to(visitor.post(HARMLESS, padding(4 * MEGABYTE))).await;
    let mut socket = visitor.socket().await;
    socket.start(HARMLESS, padding(4 * MEGABYTE)).await;

    // The server may hang up before the client has finished sending.
    if let Ok(reply) = reply {
        assert_eq!((reply.status, reply.code()), (413, "BAD_REQUEST"));
    }
    assert!(socket.read().await.is_err());
    assert_responds(&shop, HARMLESS).await;
}

#[tokio::test]
async fn a_body_or_message_is_limited_to_300_000_values() {
    let shop = Shop::open().await;
    let padding = |values| json!({ "padding": vec![0; values] });
    assert_code_on_both_transports(&shop, HARMLESS, padding(299_000), "OK").await;

    let reply = shop.visitor().send(HARMLESS, padding(301_000)).await;
    let mut socket = shop.visitor().socket().await;
    socket.start(HARMLESS, padding(301_000)).await;

    assert_eq!((reply.status, reply.code()), (413, "BAD_REQUEST"));
    assert_eq!(socket.read().await, Err(1009));
}

#[tokio::test]
async fn a_socket_that_never_introduces_itself_is_closed() {
    let shop = Shop::open().await;
    let mut eager = shop.visitor().silent_socket().await;
    let mut silent = shop.visitor().silent_socket().await;
    let mut introduced = shop.visitor().socket().await;

    eager.start(HARMLESS, json!({})).await;

    assert!(eager.read().await.is_err());
    assert_eq!(silent.read().await, Err(4408));
    assert_eq!(introduced.send(HARMLESS, json!({})).await.code(), "OK");
}

#[tokio::test]
async fn a_socket_that_answers_no_ping_for_a_minute_is_closed() {
    let shop = Shop::open().await;
    let (mut deaf, mut attentive) = (shop.visitor().socket().await, shop.visitor().socket().await);

    // The client answers pings only while it reads.
    for _ in 0..13 {
        sleep_ms(5_000).await;
        assert_eq!(attentive.send(HARMLESS, json!({})).await.code(), "OK");
    }

    assert!(matches!(deaf.read().await, Err(1001 | CLOSED_ABNORMALLY)));
}

#[tokio::test]
async fn a_socket_runs_a_hundred_operations_at_once() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).set_up(&shop).await;
    let range = json!({ "range": sale.range });
    let mut socket = shop.visitor().socket().await;

    for _ in 0..100 {
        assert_eq!(socket.send(SLOT_STOCK, range.clone()).await.code(), "OK");
    }
    assert_eq!(socket.send(SLOT_STOCK, range.clone()).await.code(), "RATE_LIMITED");

    socket.write(json!({ "type": "complete", "id": "1" })).await;
    assert_eq!(socket.send(SLOT_STOCK, range).await.code(), "OK");
}

#[tokio::test]
async fn aliases_cannot_multiply_searches() {
    let shop = Shop::open().await;
    let searches = |count| {
        let fields: String = (0..count)
            .map(|n| format!("a{n}: promotionGoods(search: \"{n}\") {{ pageInfo {{ hasNextPage }} }} "))
            .collect();
        format!("{{ board {{ ranges {{ {fields} }} }} }}")
    };

    assert_eq!(shop.visitor().send(&searches(30), json!({})).await.code(), "OK");
    assert_eq!(shop.visitor().send(&searches(31), json!({})).await.code(), "BAD_REQUEST");
}
