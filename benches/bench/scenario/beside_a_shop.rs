//! Orders on one hot good while a webhook takes every event and another good's waitlist turns over.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use axum::http::StatusCode;
use doorbuster::cli::client::{Client, id_of};
use doorbuster::platform::threads;
use serde_json::json;

use crate::{
    Bench, load,
    rounds::{self, Comparison, Measurement},
    shop::{Sale, Shop},
    shoppers,
};

const BESIDE: &str = "With a webhook and a waitlist";
const WAITLIST_TURN_EVERY: Duration = Duration::from_millis(50);
/// A webhook that keeps up has taken the last event this soon after the last order.
const MAX_LAG: Duration = Duration::from_secs(1);

pub async fn run(bench: &Bench) -> Result<Comparison> {
    rounds::compare(bench, "Orders beside a shop", &[BESIDE, "Without"], async |&design, stores| {
        let (url, reserved) = start_receiver().await?;
        let webhook = [("DOORBUSTER_WEBHOOK_URL", url.as_str()), ("DOORBUSTER_WEBHOOK_SECRET", "whsec_b25seSBldmVyIHNpZ25zIHRoZSBiZW5jaG1hcms=")];
        let shop = Shop::start(stores, if design == BESIDE { &webhook } else { &[] }).await?;
        let units = bench.shoppers.tokens.len();
        let goods = shop.open(Sale { goods: 2, units_each: units }).await?;
        let orders = bench.shoppers.orders(&goods[0]);
        let service = Client::new(shop.process.address, shoppers::token("host", "service")?)?;
        let last_unit = "mutation($id: ID!, $by: Int!) {
            promotionGoodAdjust(id: $id, by: $by, reason: \"Leave one\", idempotencyKey: \"1\") { userErrors { message } }
        }";
        shop.operator.call(last_unit, json!({ "id": goods[1], "by": 1 - units as i64 })).await?;

        let stats = tokio::select! {
            stats = load::run(shop.process.address, &orders, bench.plan.at_most(units), shoppers::is_order) => stats?,
            Err(error) = turn_waitlist(&service, &goods[1]), if design == BESIDE => return Err(error),
        };
        let ended = Instant::now();
        while design == BESIDE && reserved.load(Ordering::Relaxed) < stats.response_count {
            ensure!(ended.elapsed() < MAX_LAG, "the webhook has {reserved:?} of {} orders", stats.response_count);
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        eprintln!("{design}: done {:.0?} after the last order", ended.elapsed());
        Ok(Measurement::of(stats, &shop.process))
    })
    .await
}

/// Counts the hot good's orders and no more, since a real receiver has a machine of its own. It has its own thread,
/// because on the load generator's each delivery would wait behind the responses to hundreds of orders.
async fn start_receiver() -> Result<(String, Arc<AtomicUsize>)> {
    let reserved = Arc::new(AtomicUsize::new(0));
    let count = reserved.clone();
    let receive = async move |body: axum::body::Bytes| {
        count.fetch_add(memchr::memmem::find_iter(&body, br#""shopperId":"shopper-"#).count(), Ordering::Relaxed);
        StatusCode::NO_CONTENT
    };
    let thread = threads::start("receiver")?;
    let listener = thread.spawn(tokio::net::TcpListener::bind("127.0.0.1:0")).await??;
    let url = format!("http://{}/", listener.local_addr()?);
    thread.spawn(axum::serve(listener, axum::Router::new().route("/", axum::routing::post(receive))).into_future());
    Ok((url, reserved))
}

/// One shopper after another joins the line, and gets the unit that the one before gives up.
async fn turn_waitlist(service: &Client, good: &str) -> Result<()> {
    let place = "mutation($good: ID!) {
        orderPlace(input: { promotionGoodId: $good, idempotencyKey: \"1\", shopperId: \"0\" }) { userErrors { message } }
    }";
    let join = "mutation($good: ID!, $shopper: ID!) { waitlistJoin(promotionGoodId: $good, shopperId: $shopper) { userErrors { message } } }";
    let held = "query($shopper: ID!) { orders(shopperId: $shopper) { nodes { id } } }";
    let cancel = "mutation($id: ID!) { orderCancel(id: $id) { userErrors { message } } }";
    service.call(place, json!({ "good": good })).await?;
    let mut turns = tokio::time::interval(WAITLIST_TURN_EVERY);
    for holder in 0..10_000 {
        turns.tick().await;
        service.call(join, json!({ "good": good, "shopper": holder + 1 })).await?;
        let order = id_of(&service.call(held, json!({ "shopper": holder })).await?["nodes"][0])?;
        service.call(cancel, json!({ "id": order })).await?;
    }
    Ok(())
}
