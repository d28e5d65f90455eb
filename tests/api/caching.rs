//! What browsers, CDNs and client libraries build on: validators, CORS, persisted queries and compression.

use std::io::Read;

use reqwest::{Method, RequestBuilder};
use sha2::{Digest, Sha256};

use crate::support::*;

const BOARD: &str = "{ board { ranges { promotionGoods { nodes { id name price remaining } } } } }";
const SHOP: &str = "{ shop { currency } }";

fn get(client: &Client, query: &str) -> RequestBuilder {
    client.request(Method::GET, &format!("/graphql?{}", serde_urlencoded::to_string([("query", query)]).unwrap()))
}

#[tokio::test]
async fn a_public_answer_has_the_same_tag_on_every_node_until_it_changes() {
    let mut shop = Shop::open().await;
    let other = shop.add_node().await;
    let sale = Sale::of(5).set_up(&shop).await;
    let first = Reply::to(get(&shop.visitor(), BOARD)).await;
    let again = async || {
        Reply::to(get(&shop.shopper("ann").via(&other), BOARD).header("if-none-match", first.header("etag"))).await
    };

    assert_eq!(first.header("cache-control"), "public, max-age=0, s-maxage=1");
    assert_eq!(again().await.status, 304);

    shop.shopper("ann").buy(&sale.good, 1).await.accepted();
    wait_until(200, async || again().await.status).await;
}

#[tokio::test]
async fn no_cache_may_keep_an_answer_that_depends_on_the_caller_or_the_time() {
    let shop = Shop::open().await;

    for query in ["{ orders { nodes { id } } }", "{ shop { now } }", "{ sellers { nodes { id } } }"] {
        let reply = Reply::to(get(&shop.shopper("ann"), query)).await;
        assert_eq!((reply.header("cache-control"), reply.header("etag")), ("private, no-store", ""), "{query}");
    }
}

#[tokio::test]
async fn a_cdn_may_not_keep_the_board_past_a_start() {
    let mut shop = Shop::open_with(&[("DOORBUSTER_CDN_SECONDS", "3600")]).await;
    Sale::of(5).hours(11, 12).set_up(&shop).await;
    shop.travel_to(at(TODAY, "10:59:30")).await;

    let reply = Reply::to(get(&shop.visitor(), BOARD)).await;

    let seconds: i64 = reply.header("cache-control").rsplit('=').next().unwrap().parse().unwrap();
    assert!((1..30).contains(&seconds), "{seconds}");
}

#[tokio::test]
async fn only_the_listed_sites_may_read_answers_and_by_default_none() {
    let mut shop = Shop::open().await;
    let allowed_for = async |shop: &Shop, method: Method, path: &str, origin: &str| {
        let request = shop.visitor().request(method, path).header("origin", origin);
        let reply = Reply::to(request.header("access-control-request-headers", "authorization")).await;
        reply.header("access-control-allow-origin").to_owned()
    };
    let (ours, theirs, path) = ("https://shop.example", "https://other.example", "/graphql?query=%7B__typename%7D");
    assert_eq!(allowed_for(&shop, Method::GET, path, ours).await, "");

    shop.set("DOORBUSTER_CORS_ORIGINS", "https://app.example, https://Shop.example/");
    shop.restart().await;

    for method in [Method::OPTIONS, Method::GET] {
        assert_eq!(allowed_for(&shop, method.clone(), path, ours).await, ours);
        assert_eq!(allowed_for(&shop, method, path, theirs).await, "");
    }
    assert_eq!(allowed_for(&shop, Method::GET, "/graphiql/tabs.json", ours).await, "");
    let varies = shop.visitor().get(path).await;
    assert!(varies.headers.get_all("vary").iter().any(|name| name == "Origin"));
}

#[tokio::test]
async fn a_hash_stands_only_for_the_text_that_has_it() {
    let shop = Shop::open().await;
    let extensions = json!({ "persistedQuery": { "version": 1, "sha256Hash": hex::encode(Sha256::digest(SHOP)) } });
    let send = async |body: Value| {
        let body = with(body, json!({ "extensions": extensions }));
        Reply::to(shop.visitor().request(Method::POST, "/graphql").json(&body)).await
    };

    assert_eq!(send(json!({ "query": BOARD })).await.code(), "BAD_REQUEST");
    assert_eq!(send(json!({})).await.code(), "PERSISTED_QUERY_NOT_FOUND");
    assert_eq!(send(json!({ "query": SHOP })).await.field()["currency"], "CNY");
    assert_eq!(send(json!({})).await.field()["currency"], "CNY");
}

#[tokio::test]
async fn large_answers_are_compressed_for_clients_that_ask() {
    let shop = Shop::open().await;
    Sale::of(5).products(20).set_up(&shop).await;
    let visitor = shop.visitor();
    let fetch = async |query: &str, accepted: &str| {
        let response = visitor.post(query, json!({})).header("accept-encoding", accepted).send().await.unwrap();
        (response.headers().contains_key("content-encoding"), response.bytes().await.unwrap())
    };
    let private = "{ shop { now } __schema { types { name description } } }";

    for query in [BOARD, private] {
        let ((is_packed, packed), (is_plain_packed, plain)) =
            (fetch(query, "br, gzip").await, fetch(query, "gzip;q=0").await);
        let mut unpacked = Vec::new();
        flate2::read::GzDecoder::new(&packed[..]).read_to_end(&mut unpacked).unwrap();
        assert!(is_packed && !is_plain_packed && packed.len() < plain.len() * 2 / 3, "{query}");
        assert!(unpacked.ends_with(&plain[100..]), "{query}");
    }
    assert!(!fetch(SHOP, "gzip").await.0);
}
