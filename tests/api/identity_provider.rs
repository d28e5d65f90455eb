//! Tokens from an identity provider that publishes its keys.

use std::sync::Arc;

use axum::http::StatusCode;
use chrono::Utc;
use parking_lot::Mutex;

use crate::support::signing_key::{Key, encoded};
use crate::support::*;

impl Key {
    fn sign(&self, id: &str, changes: Value) -> String {
        self.token(id, &build_claims(changes))
    }
}

fn build_claims(changes: Value) -> Value {
    with(
        json!({ "sub": "ann", "iss": "https://id.example", "aud": ["other", "doorbuster"], "exp": Utc::now().timestamp() + 600 }),
        changes,
    )
}

/// The published keys, which are `None` during an outage, and the number of fetches.
type Provider = Arc<Mutex<(Option<Value>, usize)>>;

async fn open_shop_with_keys(keys: Value, settings: &[(&str, &str)]) -> (Shop, Provider) {
    let provider = Arc::new(Mutex::new((Some(keys), 0)));
    let served = provider.clone();
    let publish = async move || {
        let (keys, fetches) = &mut *served.lock();
        *fetches += 1;
        keys.clone().map(|keys| axum::Json(json!({ "keys": keys }))).ok_or(StatusCode::BAD_GATEWAY)
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut shop = Shop::prepare().await;
    shop.unset("DOORBUSTER_JWT_SECRET");
    shop.set("DOORBUSTER_JWKS_URL", &format!("http://{}/", listener.local_addr().unwrap()));
    shop.set("DOORBUSTER_JWT_ISSUER", "https://id.example");
    shop.set("DOORBUSTER_JWT_AUDIENCE", "doorbuster");
    settings.iter().for_each(|(name, value)| shop.set(name, value));
    tokio::spawn(axum::serve(listener, axum::Router::new().route("/", axum::routing::get(publish))).into_future());
    shop.add_node().await;
    (shop, provider)
}

async fn get_result_code(shop: &Shop, token: &str, query: &str) -> String {
    shop.bearer_of(token.to_owned()).send(query, json!({})).await.code().to_owned()
}

const ORDERS: &str = "{ orders { nodes { id } } }";

#[tokio::test]
async fn only_tokens_with_a_listed_key_the_issuer_and_the_audience_are_accepted() {
    let (rsa, elliptic) = (Key::rsa(), Key::elliptic());
    let shared = json!({ "kty": "oct", "kid": "shared", "k": encoded(JWT_SECRET) });
    let (shop, _) = open_shop_with_keys(
        json!([{ "kty": "new kind" }, shared, rsa.published_as("r"), elliptic.published_as("e")]),
        &[],
    )
    .await;

    for token in [rsa.sign("r", json!({})), elliptic.sign("e", json!({}))] {
        assert_eq!(get_result_code(&shop, &token, ORDERS).await, "OK");
    }
    let rejected = [
        ("another key", Key::elliptic().sign("e", json!({}))),
        ("a key of another kind", elliptic.sign("r", json!({}))),
        ("another issuer", rsa.sign("r", json!({ "iss": "https://evil.example" }))),
        ("no issuer", rsa.sign("r", json!({ "iss": null }))),
        ("another audience", rsa.sign("r", json!({ "aud": "other" }))),
        ("no audience", rsa.sign("r", json!({ "aud": null }))),
        ("a published secret", token(build_claims(json!({})))),
    ];
    for (fault, token) in rejected {
        assert_eq!(get_result_code(&shop, &token, ORDERS).await, "UNAUTHENTICATED", "{fault}");
    }
}

#[tokio::test]
async fn a_cached_token_still_expires() {
    let key = Key::elliptic();
    let (shop, _) = open_shop_with_keys(json!([key.published_as("k")]), &[]).await;
    let token = key.sign("k", json!({ "exp": Utc::now().timestamp() + 3 }));

    assert_eq!(get_result_code(&shop, &token, ORDERS).await, "OK");

    wait_until("UNAUTHENTICATED", async || get_result_code(&shop, &token, ORDERS).await).await;
}

#[tokio::test]
async fn a_new_key_works_at_once_a_withdrawn_one_stops_and_an_outage_keeps_the_known_ones() {
    let (old, new) = (Key::elliptic(), Key::elliptic());
    let (shop, provider) = open_shop_with_keys(json!([old.published_as("old")]), &[]).await;
    let (old_token, new_token) = (old.sign("old", json!({})), new.sign("new", json!({})));
    assert_eq!(get_result_code(&shop, &old_token, ORDERS).await, "OK");

    provider.lock().0 = None;
    assert_eq!(get_result_code(&shop, &new_token, ORDERS).await, "UNAVAILABLE");
    assert_eq!(get_result_code(&shop, &old.sign("old", json!({ "sub": "bob" })), ORDERS).await, "OK");
    provider.lock().0 = Some(json!([new.published_as("new")]));

    assert_eq!(get_result_code(&shop, &new_token, ORDERS).await, "OK");
    assert_eq!(get_result_code(&shop, &old_token, ORDERS).await, "UNAUTHENTICATED");
    let before = provider.lock().1;
    let unknown_key_tokens: Vec<_> = (0..50).map(|number| new.sign(&number.to_string(), json!({}))).collect();
    futures_util::future::join_all(unknown_key_tokens.iter().map(|token| get_result_code(&shop, token, ORDERS))).await;
    assert!(provider.lock().1 - before < 10, "unknown key ids flood the provider");
}

#[tokio::test]
async fn claims_can_have_other_names_be_nested_and_list_several_roles() {
    let key = Key::elliptic();
    let names = [
        ("DOORBUSTER_JWT_SUBJECT_CLAIM", "uid"),
        ("DOORBUSTER_JWT_ROLE_CLAIM", "/realm_access/roles"),
        ("DOORBUSTER_JWT_SELLER_CLAIM", "https://shop.example/seller"),
    ];
    let (shop, _) = open_shop_with_keys(json!([key.published_as("k")]), &names).await;
    let skus = "{ skus { nodes { id } } }";
    let seller = json!({ "uid": 7, "realm_access": { "roles": ["offline_access", "seller"] } });

    assert_eq!(
        get_result_code(
            &shop,
            &key.sign("k", with(seller.clone(), json!({ "https://shop.example/seller": "acme" }))),
            skus
        )
        .await,
        "OK"
    );
    assert_eq!(
        get_result_code(&shop, &key.sign("k", with(seller, json!({ "seller_id": "acme" }))), skus).await,
        "FORBIDDEN"
    );
    assert_eq!(
        get_result_code(&shop, &key.sign("k", json!({ "uid": 7, "role": "operator" })), skus).await,
        "FORBIDDEN"
    );
    assert_eq!(get_result_code(&shop, &key.sign("k", json!({})), ORDERS).await, "UNAUTHENTICATED");
}

#[tokio::test]
async fn keys_need_https_an_issuer_and_an_audience() {
    let mut shop = Shop::prepare().await;

    shop.set("DOORBUSTER_JWKS_URL", "http://id.invalid/keys");
    assert!(shop.try_add_node().await.err().unwrap().contains("JWT_AUDIENCE"));
    shop.set("DOORBUSTER_JWT_ISSUER", "issuer");
    shop.set("DOORBUSTER_JWT_AUDIENCE", "audience");
    assert!(shop.try_add_node().await.err().unwrap().contains("https"));
}

#[tokio::test]
async fn a_token_without_kid_is_tried_against_every_matching_key_during_a_rotation() {
    let (rsa, old, new, next) = (Key::rsa(), Key::elliptic(), Key::elliptic(), Key::elliptic());
    let keys = json!([rsa.published_as("rsa"), old.published_as("old"), new.published_as("new")]);
    let (shop, provider) = open_shop_with_keys(keys, &[]).await;
    let send_token = async |key: &Key, changes| {
        let token = key.sign_with_header(json!({}), &build_claims(changes));
        shop.bearer_of(token).send(ORDERS, json!({})).await
    };

    for key in [&rsa, &old, &new] {
        assert_eq!(send_token(key, json!({})).await.code(), "OK");
    }
    assert!(send_token(&new, json!({ "exp": 1_000 })).await.message().contains("expired"));
    assert_eq!(send_token(&next, json!({})).await.code(), "UNAUTHENTICATED");

    provider.lock().0 = Some(json!([new.published_as("new"), next.published_as("next")]));
    assert_eq!(send_token(&next, json!({})).await.code(), "OK");
    assert_eq!(send_token(&old, json!({})).await.code(), "UNAUTHENTICATED");
}

#[tokio::test]
async fn the_audience_claim_is_a_setting_as_cognito_and_clerk_need() {
    let key = Key::rsa();
    let settings = [
        ("DOORBUSTER_JWT_AUDIENCE", "mobile, doorbuster"),
        ("DOORBUSTER_JWT_AUDIENCE_CLAIM", "client_id"),
        ("DOORBUSTER_JWT_ROLE_CLAIM", "cognito:groups"),
    ];
    let (shop, _) = open_shop_with_keys(json!([key.published_as("k")]), &settings).await;
    let send_token =
        async |changes| shop.bearer_of(key.sign("k", changes)).send("{ viewer { roles } }", json!({})).await;

    let access_token = json!({ "aud": null, "client_id": "doorbuster", "cognito:groups": ["operator"] });
    assert_eq!(send_token(access_token).await.field()["roles"], json!(["OPERATOR"]));
    assert_eq!(send_token(json!({ "client_id": "mobile" })).await.code(), "OK");
    for (changes, expected_text) in [(json!({ "client_id": "other" }), r#"is "other""#), (json!({}), "no claim")] {
        let reply = send_token(changes).await;
        assert_eq!(reply.status, 401);
        assert!(reply.message().contains("`client_id`") && reply.message().contains(expected_text), "{reply:?}");
    }
}
