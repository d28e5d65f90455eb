//! Spreadsheets: imports, exports and templates.

mod catalog;
mod columns;
mod encodings;
mod files;
mod formats;
mod hidden_rows;
mod ids;
mod jobs;
mod libreoffice;
mod limits;
mod number_formats;
mod problems;
mod ranges;
mod routes;
mod rules;
mod sellers;
mod workflow;
mod xlsb;

use std::time::{Duration, Instant};

use reqwest::Method;

use crate::support::*;

const IMPORT: &str = "id kind status rowsRead rowsApplied rowsInvalid rowsSkipped rowsCreated rowsUpdated rowsUnchanged \
    encoding ignoredColumns problemsUrl problems(first: 100) { nodes { row column code message } }";

/// A shop with SKUs that cost 2,000.00, and tomorrow's activity with ranges at 10 and 14.
struct ImportFixture {
    shop: Shop,
    activity: String,
}

impl ImportFixture {
    async fn with_skus(skus: &[&str]) -> Self {
        Self::with_currency("CNY", skus).await
    }

    async fn with_currency(currency: &str, skus: &[&str]) -> Self {
        let shop = Shop::open_with(&[("DOORBUSTER_CURRENCY", currency)]).await;
        let activity = shop.invite_applications().await;
        let product = |sku: &&str| {
            json!({ "id": format!("product-{sku}"), "name": format!("The {sku}"),
                    "skus": [{ "id": sku, "price": "2000.00", "stock": SKU_STOCK }] })
        };
        if !skus.is_empty() {
            shop.service().upsert_products(skus.iter().map(product).collect()).await.accepted();
        }
        Self { shop, activity }
    }

    async fn nominate(&self, file: impl Into<Vec<u8>>) -> Value {
        self.import("NOMINATIONS", "", file).await
    }

    async fn schedule(&self, file: impl Into<Vec<u8>>) -> Value {
        self.import("SCHEDULE", "", file).await
    }

    async fn import(&self, kind: &str, options: &str, file: impl Into<Vec<u8>>) -> Value {
        let id = self.upload(kind, options, file).await;
        wait_for_import(&self.shop, &id).await
    }

    async fn upload(&self, kind: &str, options: &str, file: impl Into<Vec<u8>>) -> String {
        let activity = if kind == "CATALOG" { String::new() } else { format!("&activityId={}", self.activity) };
        let reply = post_import(&self.shop.operator(), &format!("kind={kind}{activity}{options}"), file).await;
        assert_eq!(reply.status, 202, "{}", reply.body);
        reply.body.id()
    }

    /// Starts again with an empty activity.
    async fn reset(&mut self) {
        let operator = self.shop.operator();
        operator.delete_activity(&self.activity).await.accepted();
        self.activity = operator.announce_activity(open_activity_input()).await.accepted().id();
    }

    async fn create_export_url(&self, format: &str) -> String {
        let arguments = [("id", "ID!", json!(self.activity)), ("format", "ExportFormat!", json!(format))];
        self.shop.operator().mutate("activityExport", &arguments, "url").await.accepted().text().to_owned()
    }

    async fn export(&self, format: &str) -> Vec<u8> {
        download(&self.create_export_url(format).await).await
    }

    /// Each application as `SKU STATUS hour price quantity limit tags`, sorted. An approved one is read from its good.
    async fn list_applications(&self) -> Vec<String> {
        let terms = "range { hour } price quantity limitPerShopper tags";
        let selection = format!("nodes {{ sku {{ id }} status {terms} promotionGood {{ {terms} }} }}");
        let arguments = [("activityId", "ID!", json!(self.activity)), ("first", "Int", json!(100))];
        let applications = self.shop.operator().query("applications", &arguments, &selection).await;
        let describe = |application: &Value| {
            let good = &application["promotionGood"];
            assert_eq!(good.is_object(), application["status"] == "APPROVED", "{application}");
            let terms = if good.is_object() { good } else { application };
            let tags: Vec<_> = terms["tags"].items().iter().map(Json::text).collect();
            let line = format!(
                "{} {} {} {} {} {} {}",
                application["sku"]["id"].text(),
                application["status"].text(),
                terms["range"]["hour"],
                terms["price"].text(),
                terms["quantity"],
                terms["limitPerShopper"],
                tags.join("+")
            );
            line.trim_end().to_owned()
        };
        let mut entries: Vec<_> = applications.items().iter().map(describe).collect();
        entries.sort();
        entries
    }

    async fn find_good(&self, sku: &str) -> String {
        let approved = self.shop.operator().applications(&self.activity, Some("APPROVED")).await;
        approved.items().iter().find(|application| application["sku"]["id"] == sku).unwrap()["promotionGood"].id()
    }
}

pub async fn post_import(client: &Client, query: &str, file: impl Into<Vec<u8>>) -> Reply {
    Reply::to(client.request(Method::POST, &format!("/imports?{query}")).body(file.into())).await
}

/// Waits longer than other tests do: an unoptimised build reads large files slowly.
async fn wait_for_import(shop: &Shop, id: &str) -> Value {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        let import = shop.operator().read("import", id, IMPORT).await;
        if import["status"] == "SUCCEEDED" || import["status"] == "FAILED" {
            return import;
        }
        assert!(Instant::now() < deadline, "still not finished: {import}");
        sleep_ms(20).await;
    }
}

/// Without a token.
async fn fetch(url: &str) -> reqwest::Response {
    let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    with_timeout("a download", http.get(url).send()).await.unwrap()
}

async fn download(url: &str) -> Vec<u8> {
    fetch(url).await.error_for_status().unwrap().bytes().await.unwrap().into()
}

/// The status, then rows read, applied, invalid and skipped.
#[track_caller]
fn assert_outcome(import: &Value, status: &str, counts: [i64; 4]) {
    let actual = ["rowsRead", "rowsApplied", "rowsInvalid", "rowsSkipped"].map(|name| import[name].number());
    assert_eq!((import["status"].text(), actual), (status, counts), "{import}");
}

/// Rows created, updated and unchanged.
fn get_effect_counts(import: &Value) -> [i64; 3] {
    ["rowsCreated", "rowsUpdated", "rowsUnchanged"].map(|name| import[name].number())
}

/// Each problem as `row column CODE`, and a part of its message.
#[track_caller]
fn assert_problems(import: &Value, expected: &[(&str, &str)]) {
    let problems = import["problems"].items();
    let get_location = |problem: &Value| {
        format!("{} {} {}", problem["row"], problem["column"].as_str().unwrap_or("-"), problem["code"].text())
    };
    let locations: Vec<_> = problems.iter().map(get_location).collect();
    assert_eq!(locations, expected.iter().map(|(location, _)| *location).collect::<Vec<_>>(), "{import}");
    for (problem, (_, fragment)) in problems.iter().zip(expected) {
        assert!(problem["message"].text().contains(fragment), "no {fragment:?} in {problem}");
    }
}

#[track_caller]
fn assert_file_rejected(import: &Value, fragment: &str) {
    assert_eq!((import["status"].text(), import["rowsApplied"].number()), ("FAILED", 0), "{import}");
    assert_problems(import, &[("null - INVALID", fragment)]);
}
