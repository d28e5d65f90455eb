//! `DOORBUSTER_TRUSTED_DOCUMENTS`: the manifests of all that shoppers and anonymous callers may run.

use std::fs;

use reqwest::Method;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::support::*;

const TRUSTED: &str = "query Currency { shop { currency } }";
const UNTRUSTED: &str = "query Zone { shop { timeZone } }";

/// The files last as long as the returned directory.
fn set_manifests(shop: &mut Shop, manifests: &[Value]) -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    let paths = manifests.iter().enumerate().map(|(index, manifest)| {
        let path = directory.path().join(format!("manifest-{index}.json"));
        fs::write(&path, manifest.to_string()).unwrap();
        path.display().to_string()
    });
    shop.set("DOORBUSTER_TRUSTED_DOCUMENTS", &paths.collect::<Vec<_>>().join(","));
    directory
}

fn hash_document(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

fn build_persisted_query(text: &str) -> Value {
    json!({ "extensions": { "persistedQuery": { "version": 1, "sha256Hash": hash_document(text) } } })
}

/// Sends `parameters` by POST, by GET, for an event stream, and on a WebSocket.
async fn assert_code_on_every_transport(client: &Client, parameters: &Value, expected_code: &str) {
    let post = || client.request(Method::POST, "/graphql").json(parameters);
    let pairs = parameters.as_object().unwrap().iter().filter(|(_, value)| !value.is_null());
    let pairs = pairs.map(|(name, value)| (name, value.as_str().map_or_else(|| value.to_string(), String::from)));
    let path = format!("/graphql?{}", serde_urlencoded::to_string(pairs.collect::<Vec<_>>()).unwrap());
    let mut socket = client.socket().await;
    socket.write(json!({ "type": "subscribe", "id": "1", "payload": parameters })).await;

    let responses = [
        Reply::to(post()).await.body,
        client.get(&path).await.body,
        HttpStream::open(post(), EVENT_STREAM).await.read_response().await,
        socket.result_of("1").await.body,
    ];
    for (index, body) in responses.into_iter().enumerate() {
        let reply = Reply { status: 200, headers: Default::default(), body };
        assert_eq!(reply.code(), expected_code, "transport {index}: {parameters}");
    }
}

#[tokio::test]
async fn shoppers_and_anonymous_callers_run_only_the_manifests_on_every_transport() {
    let mut shop = Shop::prepare().await;
    let older_manifest =
        json!({ "operations": [{ "id": "older", "name": "Now", "body": "query Now { shop { now } }" }] });
    let _manifests = set_manifests(&mut shop, &[json!({ "currency": TRUSTED }), older_manifest]);
    shop.add_node().await;
    let untrusted_with_hash = with(build_persisted_query(UNTRUSTED), json!({ "query": UNTRUSTED }));

    for client in [shop.visitor(), shop.shopper("ann")] {
        for parameters in [
            json!({ "query": TRUSTED }),
            json!({ "documentId": "currency", "query": null }),
            json!({ "documentId": "older" }),
            json!({ "documentId": format!("sha256:{}", hash_document(TRUSTED)) }),
            build_persisted_query(TRUSTED),
        ] {
            assert_code_on_every_transport(&client, &parameters, "OK").await;
        }
        for parameters in [
            json!({ "query": UNTRUSTED }),
            json!({ "query": UNTRUSTED, "documentId": "currency" }),
            json!({ "query": format!("{TRUSTED} {UNTRUSTED}"), "operationName": "Zone" }),
            json!({ "query": "{ __schema { queryType { name } } }" }),
            untrusted_with_hash.clone(),
            build_persisted_query(UNTRUSTED),
        ] {
            // Staff may run it, which fills the caches of documents, persisted queries and responses.
            assert_code_on_every_transport(&shop.seller("acme"), &parameters, "OK").await;
            assert_code_on_every_transport(&client, &parameters, "FORBIDDEN").await;
            // A cached response lasts 250 ms, so this pair is sent back to back.
            let post = |client: &Client| Reply::to(client.request(Method::POST, "/graphql").json(&parameters));
            assert_eq!([post(&shop.operator()).await.code(), post(&client).await.code()], ["OK", "FORBIDDEN"]);
        }
        let subscription = json!({ "query": "subscription { myOrders { id } }" });
        for parameters in [subscription, json!({ "documentId": "unknown" })] {
            assert_code_on_every_transport(&client, &parameters, "FORBIDDEN").await;
        }
    }
    let reply = Reply::to(shop.operator().request(Method::POST, "/graphql").json(&json!({ "documentId": "x" }))).await;
    assert!(reply.status == 400 && reply.message().contains(r#"documentId "x""#), "{reply:?}");
}

#[tokio::test]
async fn a_node_does_not_start_with_an_unusable_manifest() {
    let mut shop = Shop::prepare().await;

    for (manifests, expected_text) in [
        (vec![json!({ "typo": "{ shop { curency } }" })], r#"the document "typo" is invalid"#),
        (vec![json!({ "a": TRUSTED }), json!({ "a": UNTRUSTED })], r#"the id "a" names two different documents"#),
        (vec![json!([TRUSTED])], "expected an object that maps ids to documents"),
    ] {
        let _manifests = set_manifests(&mut shop, &manifests);
        let log = shop.try_add_node().await.err().unwrap();
        assert!(log.contains(expected_text) && log.contains(".json in DOORBUSTER_TRUSTED_DOCUMENTS"), "{log}");
    }
    // The last manifest has been deleted.
    assert!(shop.try_add_node().await.err().unwrap().contains("No such file"));
}

#[tokio::test]
async fn apollo_client_signs_in_buys_and_subscribes_with_a_persisted_query_manifest() {
    let mut shop = Shop::prepare().await;
    let manifest_path = format!("{PLAYGROUND}/checks/apollo-manifest.json");
    shop.set("DOORBUSTER_TRUSTED_DOCUMENTS", &manifest_path);
    shop.add_node().await;
    let sale = Sale::of(5).set_up(&shop).await;

    let arguments = [&shop.node().url("/graphql"), &token(json!({ "sub": "ann" })), &sale.range, &sale.good];
    run_command(&mut build_script_command("apollo-trusted.ts", &arguments.map(String::as_str)));

    assert_eq!(shop.operator().stock(&sale.good).await, [4, 1, 0]);
}

#[tokio::test]
async fn relay_compiles_against_the_schema_and_keeps_objects_with_equal_ids_apart() {
    let project = tempfile::tempdir().unwrap();
    for (source, name) in [
        ("checks/relay/relay.config.json", "relay.config.json"),
        ("checks/relay/operations.ts", "operations.ts"),
        ("../schema.graphql", "schema.graphql"),
    ] {
        fs::copy(format!("{PLAYGROUND}/{source}"), project.path().join(name)).unwrap();
    }
    let manifest_path = project.path().join("trusted-documents.json");
    fs::write(&manifest_path, "{}").unwrap();
    let compiler = format!("{PLAYGROUND}/node_modules/.bin/relay-compiler");
    run_command(std::process::Command::new(compiler).arg("--noWatchman").current_dir(&project));
    let shop = Shop::open_with(&[("DOORBUSTER_TRUSTED_DOCUMENTS", manifest_path.to_str().unwrap())]).await;
    let sale = Sale::of(5).products(2).set_up(&shop).await;
    assert_eq!([&sale.activity, &sale.range], [&sale.good; 2]);

    let (url, token) = (shop.node().url("/graphql"), token(json!({ "sub": "ann" })));
    run_command(build_script_command("relay/shop.ts", &[&url, &token]).arg(project.path()));

    assert_eq!(shop.operator().stock(&sale.good).await, [4, 1, 0]);
}
