//! Who may upload and download, and the errors of bad requests.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use super::files::read_lines;
use super::*;

const FILE: &str = "SKU ID,Hour,Price,Quantity\na,10,9.90,5";

#[tokio::test]
async fn only_operators_upload_a_schedule() {
    let fixture = ImportFixture::with_skus(&["a"]).await;
    let shop = &fixture.shop;
    let query = format!("kind=SCHEDULE&activityId={}", fixture.activity);
    let callers = [
        (shop.visitor(), 401, "UNAUTHENTICATED"),
        (shop.shopper("ann"), 403, "FORBIDDEN"),
        (shop.seller("acme"), 403, "FORBIDDEN"),
        (shop.service(), 403, "FORBIDDEN"),
    ];
    for (caller, status, code) in callers {
        let reply = post_import(&caller, &query, FILE).await;
        assert_eq!((reply.status, reply.code()), (status, code));
    }
}

#[tokio::test]
async fn a_bad_upload_is_rejected_with_its_cause_and_stores_nothing() {
    let fixture = ImportFixture::with_skus(&["a"]).await;
    let (operator, activity) = (fixture.shop.operator(), &fixture.activity);
    for (query, status, fragment) in [
        (format!("activityId={activity}"), 400, "kind"),
        ("kind=SCHEDULE".to_owned(), 400, "activityId"),
        (format!("kind=CATALOG&activityId={activity}"), 400, "activityId"),
        // A misspelt dry run must not become a real one.
        (format!("kind=SCHEDULE&activityId={activity}&dryrun=true"), 400, "dryrun"),
        ("kind=CATALOG&column=Cost".to_owned(), 400, "HEADER=FIELD"),
        ("kind=CATALOG&column=When=hour".to_owned(), 400, "product_id, product_name, sku_id, price, stock"),
        ("kind=CATALOG&column=A=price&column=B=price".to_owned(), 400, "twice"),
        ("kind=CATALOG&column=A=price&ignoreColumn=A".to_owned(), 400, "both"),
        ("kind=CATALOG&ignoreColumn=%00".to_owned(), 400, "NUL"),
        ("kind=CATALOG&encoding=latin-99".to_owned(), 400, "latin-99"),
        ("kind=CATALOG&hiddenRows=true".to_owned(), 400, "INCLUDE"),
        ("kind=SCHEDULE&activityId=999999".to_owned(), 404, "activity"),
    ] {
        let reply = post_import(&operator, &query, FILE).await;
        assert!(reply.status == status && reply.message().contains(fragment), "{query}: {reply:?}");
    }
    let form = operator
        .request(Method::POST, "/imports?kind=CATALOG")
        .header("content-type", "multipart/form-data; boundary=x");
    assert_eq!(Reply::to(form.body(FILE)).await.status, 415);
    assert!(operator.execute_query("{ imports { nodes { id } } }", json!({})).await.items().is_empty());
    assert_eq!(operator.read("import", "999999", "id").await, Value::Null);
    assert_eq!(
        operator.mutate("activityExport", &[("id", "ID!", json!("999999"))], "url").await.outcome(),
        "NOT_FOUND"
    );
}

#[tokio::test]
async fn a_link_works_on_any_node_for_ten_minutes_and_cannot_be_altered() {
    let mut fixture = ImportFixture::with_skus(&["a"]).await;
    let other = fixture.shop.add_node().await;
    let url = fixture.create_export_url("CSV").await;
    let (address, token) = url.rsplit_once('/').unwrap();
    let download = fetch(&other.url(&format!("/downloads/{token}"))).await;
    assert_eq!(download.status(), 200);
    assert!(download.headers()["content-disposition"].to_str().unwrap().starts_with("attachment"));

    let [header, claims, signature] = token.split('.').collect::<Vec<_>>()[..] else { panic!("{token}") };
    let claims: Value = serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(claims).unwrap()).unwrap();
    let now = chrono::Utc::now().timestamp();
    assert!((now + 570..=now + 600).contains(&claims["exp"].number()));
    let prolonged = BASE64_URL_SAFE_NO_PAD.encode(with(claims.clone(), json!({ "exp": now + 9_999 })).to_string());
    assert_eq!(fetch(&format!("{address}/{header}.{prolonged}.{signature}")).await.status(), 403);

    let key: String =
        sqlx::query_scalar("SELECT key FROM download_key").fetch_one(&mut fixture.shop.sql().await).await.unwrap();
    for (expiry, status) in [(now + 60, 200), (now - 2, 403)] {
        let token = token_signed_with(&key, with(claims.clone(), json!({ "exp": expiry })));
        assert_eq!(fetch(&format!("{address}/{token}")).await.status(), status);
    }
}

#[tokio::test]
async fn templates_name_the_columns_and_import_as_they_are() {
    let fixture = ImportFixture::with_skus(&[]).await;
    for (kind, header) in [
        ("CATALOG", "Product ID|Product name|SKU ID|Price|Stock|Seller ID|Seller name|Image URL"),
        ("NOMINATIONS", "SKU ID|Price|Quantity|Limit|Tags|Hour"),
        ("SCHEDULE", "SKU ID|Hour|Price|Quantity|Limit|Tags"),
    ] {
        let url =
            fixture.shop.operator().execute_query(&format!("{{ importTemplateUrl(kind: {kind}) }}"), json!({})).await;
        let template = download(url.text()).await;
        assert_eq!(read_lines(&template), [header]);
        assert_outcome(&fixture.import(kind, "", template).await, "SUCCEEDED", [0; 4]);
    }
}
