//! Every list, report and bulk write, in a shop with a thousand rows a table and in one with a million.

use std::fmt::Write;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use doorbuster::cli::client::{Client, id_of, items};
use doorbuster::platform::page;
use serde_json::{Value, json};
use sqlx::AssertSqlSafe;

use crate::{Bench, report::median, shop::Shop, shoppers, stack::Stack};

/// A line is a label and a query. `#half` is half the number of rows, `#day` is the day of activity 1, and `<key>` is the
/// cursor of that sort key.
const READS: &str = include_str!("reads.txt");
const SAMPLE_COUNT: usize = 21;
/// A read that is slow is sampled less often.
const READ_TIME_BUDGET: Duration = Duration::from_secs(1);
const BULK_SIZE: usize = 1000;

struct FilledShop {
    shop: Shop,
    service: Client,
    seller: Client,
    first_day: String,
    row_count: usize,
    /// Milliseconds, by label, in the order of the table.
    timings: Vec<(&'static str, Vec<f64>)>,
}

pub async fn run(bench: &Bench) -> Result<String> {
    let second_stack = Stack::start()?;
    let mut shops =
        [FilledShop::start(&bench.stack, 1000).await?, FilledShop::start(&second_stack, bench.stored_row_count).await?];
    for (label, query) in READS.lines().filter_map(|line| line.split_once(" | ")) {
        eprintln!("Stored rows, {label}");
        let started = Instant::now();
        for sample in (0..SAMPLE_COUNT).take_while(|_| started.elapsed() < READ_TIME_BUDGET) {
            for shop in &mut shops {
                shop.time_read(label, query, sample).await?;
            }
        }
    }
    for round in 0..bench.rounds {
        for shop in &mut shops {
            shop.time_writes(round).await?;
        }
    }
    let mut notes = String::new();
    for shop in &mut shops {
        writeln!(notes, "\n{}", shop.time_export().await?)?;
        // These come last, since they leave work for the background. A timeout is a result too.
        if let Err(error) = shop.time_schedule_changes().await {
            writeln!(notes, "\nFailed: {error:#}")?;
        }
    }

    let mut table =
        String::from("### Stored rows\n\n| Request | A thousand | A million | Ratio |\n|---|--:|--:|--:|\n");
    let [small, large] = shops.map(|shop| shop.timings);
    for ((label, small), (_, large)) in small.into_iter().zip(large) {
        let [small, large] = [small, large].map(|timings| median(timings).unwrap_or_default());
        writeln!(table, "| {label} | {small:.2} ms | {large:.2} ms | {:.1}x |", large / small)?;
    }
    Ok(table + &notes)
}

impl FilledShop {
    async fn start(stack: &Stack, row_count: usize) -> Result<Self> {
        let stores = stack.empty_stores().await?;
        let shop = Shop::start(&stores, &[]).await?;
        let mut database = stores.database().await?;
        let fill = format!("SET bench.rows = {row_count}; {}", include_str!("fill.sql"));
        for statement in [&fill, "VACUUM ANALYZE", "CHECKPOINT"] {
            sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut database).await?;
        }
        let started = Instant::now();
        let lists = "{ availabilityLists { built pendingChanges } }";
        while shop.operator.call(lists, json!({})).await? != json!({ "built": true, "pendingChanges": 0 }) {
            ensure!(started.elapsed() < Duration::from_secs(300), "the availability lists were not built");
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        let service = Client::new(shop.process.address, shoppers::token("host", "service")?)?;
        let seller = Client::new(shop.process.address, shoppers::create_seller_token("seller-rare")?)?;
        let first_day =
            sqlx::query_scalar("SELECT day::text FROM activities WHERE id = 1").fetch_one(&mut database).await?;
        Ok(Self { shop, service, seller, first_day, row_count, timings: Vec::new() })
    }

    async fn time_request(&mut self, label: &'static str, query: &str, variables: Value) -> Result<Value> {
        let started = Instant::now();
        let client = match label {
            _ if label.starts_with("events") => &self.service,
            _ if label.starts_with("seller:") => &self.seller,
            _ => &self.shop.operator,
        };
        let response = client.call(query, variables).await;
        let response = response.with_context(|| format!("{label}, at {} rows", self.row_count))?;
        let milliseconds = started.elapsed().as_secs_f64() * 1e3;
        match self.timings.iter_mut().find(|(known, _)| *known == label) {
            Some((_, timings)) => timings.push(milliseconds),
            None => self.timings.push((label, vec![milliseconds])),
        }
        Ok(response)
    }

    async fn time_read(&mut self, label: &'static str, query: &str, sample: usize) -> Result<()> {
        let mut query = query.replace("#half", &(self.row_count / 2).to_string()).replace("#day", &self.first_day);
        if let Some((before, (key, after))) = query.split_once('<').and_then(|(a, b)| Some((a, b.split_once('>')?))) {
            query = format!("{before}{:?}{after}", page::cursor(&serde_json::from_str::<Value>(key)?)?);
        }
        // The variable makes each request a new one, which the cache of public responses cannot serve.
        let response = self.time_request(label, &query, json!({ "sample": sample })).await?;
        let has_rows = !query.contains("nodes") || response.to_string().contains(r#""nodes":[{"#);
        ensure!(!response.is_null() && has_rows, "{label} found nothing at {} rows", self.row_count);
        Ok(())
    }

    /// `parameters` declares the variables, and each is passed as the argument of its name.
    async fn time_mutation(&mut self, label: &'static str, parameters: &str, variables: Value) -> Result<Value> {
        let field = label.split(' ').next().unwrap_or(label);
        let names = variables.as_object().into_iter().flatten();
        let arguments: String = names.map(|(name, _)| format!("{name}: ${name} ")).collect();
        let ids = if field.starts_with("applications") { "applications { id }" } else { "" };
        let query = format!("mutation({parameters}) {{ {field}({arguments}) {{ {ids} userErrors {{ message }} }} }}");
        self.time_request(label, &query, variables).await
    }

    async fn time_writes(&mut self, round: usize) -> Result<()> {
        let stored: Vec<_> =
            (1..=self.row_count).step_by(self.row_count / BULK_SIZE).map(|id| id.to_string()).collect();
        let new = |kind: &str| stored.iter().map(|id| format!("{id}-{kind}-{round}")).collect::<Vec<_>>();
        let map_ids = |ids: &[String], item: &dyn Fn(&String) -> Value| ids.iter().map(item).collect::<Value>();

        let seller = |id: &String| json!({ "id": format!("seller-{id}"), "name": format!("Renamed {round}") });
        self.time_mutation(
            "sellersUpsert of 1,000",
            "$input: [SellerInput!]!",
            json!({ "input": map_ids(&stored, &seller) }),
        )
        .await?;
        let product = |id: &String| {
            let sku = json!({ "id": format!("sku-{id}"), "price": format!("{}.00", 20 + round), "stock": 100 });
            json!({ "id": format!("product-{id}"), "name": "Kettle", "skus": [sku] })
        };
        for (label, ids) in [
            ("productsUpsert of 1,000 stored", stored.clone()),
            ("productsUpsert of 1,000 new", new("approved")),
            ("productsUpsert of 1,000 new", new("rejected")),
        ] {
            self.time_mutation(label, "$input: [ProductInput!]!", json!({ "input": map_ids(&ids, &product) })).await?;
        }
        let stock = |id: &String| json!({ "sellerId": "store", "skuId": format!("sku-{id}"), "stock": 10 + round });
        let stocks = json!({ "input": map_ids(&stored, &stock) });
        self.time_mutation("sellerStocksSet of 1,000", "$input: [SellerStockInput!]!", stocks).await?;
        let added = json!({ "groupId": "group-1", "add": map_ids(&new("approved"), &|id| format!("sku-{id}").into()) });
        self.time_mutation("assortmentUpdate of 1,000", "$groupId: ID!, $add: [ID!]", added).await?;

        let offer = |id: &String| json!({ "skuId": format!("sku-{id}"), "hour": 0, "price": "9.90", "quantity": 10 });
        for (kind, label, parameters, mut variables) in [
            ("approved", "applicationsApprove of 1,000", "$ids: [ID!]!", json!({})),
            ("rejected", "applicationsReject of 1,000", "$ids: [ID!]!, $reason: String!", json!({ "reason": "Dear" })),
        ] {
            let offers = json!({ "activityId": 1, "input": map_ids(&new(kind), &offer) });
            let submit = "$activityId: ID!, $input: [ApplicationInput!]!";
            let submitted = self.time_mutation("applicationsSubmit of 1,000", submit, offers).await?;
            variables["ids"] = items(&submitted["applications"]).map(id_of).collect::<Result<_>>()?;
            let ids = json!({ "ids": variables["ids"] });
            let edits: Value = items(&ids["ids"]).map(|id| json!({ "id": id, "quantity": 9 })).collect();
            let update = "$input: [ApplicationUpdateInput!]!";
            self.time_mutation("applicationsUpdate of 1,000", update, json!({ "input": edits })).await?;
            let decided = self.time_mutation(label, parameters, variables).await?;
            ensure!(items(&decided["applications"]).count() == BULK_SIZE, "{label} left some undecided");
            if kind == "rejected" {
                self.time_mutation("applicationsReopen of 1,000", "$ids: [ID!]!", ids).await?;
            }
        }
        let shopper = json!({ "shopperId": format!("shopper-{}", 10 + round) });
        self.time_mutation("shopperErase with 25 orders", "$shopperId: ID!", shopper).await.map(drop)
    }

    async fn time_schedule_changes(&mut self) -> Result<()> {
        for (label, field) in [
            ("rangeAdd", r##"rangeAdd(activityId: 1, input: { name: "Added", startsAt: "#dayT06:30:00Z" })"##),
            (
                "activityCopy with 100 offers",
                r##"activityCopy(id: 2, input: [{ startsAt: "#dayT00:00:00Z", channel: "copy" }], withOffers: true)"##,
            ),
            ("rangeReschedule of 100 goods", r##"rangeReschedule(id: 2, startsAt: "#dayT12:30:00Z")"##),
            ("rangeReschedule of the large range", r##"rangeReschedule(id: 1, endsAt: "#dayT23:30:00Z")"##),
        ] {
            let query =
                format!("mutation {{ {} {{ userErrors {{ message }} }} }}", field.replace("#day", &self.first_day));
            self.time_request(label, &query, json!({})).await?;
        }
        Ok(())
    }

    /// Downloads every order, and describes the size and the growth of the node's peak memory.
    async fn time_export(&mut self) -> Result<String> {
        let payload =
            self.shop.operator.call("mutation { ordersExport { url userErrors { message } } }", json!({})).await?;
        let url = payload["url"].as_str().context("ordersExport returned no url")?;
        let get_peak_megabytes = || self.shop.process.peak_memory().unwrap_or_default() >> 20;
        let (started_at, initial_megabytes) = (Instant::now(), get_peak_megabytes());
        let mut response = reqwest::Client::builder().no_proxy().build()?.get(url).send().await?.error_for_status()?;
        let (mut line_count, mut byte_count) = (0, 0);
        while let Some(chunk) = response.chunk().await? {
            line_count += memchr::memchr_iter(b'\n', &chunk).count();
            byte_count += chunk.len();
        }
        ensure!(line_count == self.row_count + 1, "the export of {} orders has {line_count} lines", self.row_count);
        self.timings.push(("ordersExport of every order", vec![started_at.elapsed().as_secs_f64() * 1e3]));
        Ok(format!(
            "The export of {} orders has {} MB. The node's peak memory was {initial_megabytes} MB before it, and {} MB after.",
            self.row_count,
            byte_count >> 20,
            get_peak_megabytes()
        ))
    }
}
