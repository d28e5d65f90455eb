//! `doorbuster dev --crowd`: simulated shoppers who order from every running sale, through the public API.

use std::f64::consts::TAU;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use chrono::{DurationRound, TimeDelta};
use futures_util::future::join_all;
use parking_lot::Mutex;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::demo::SELLER_ID;
use crate::cli::client::{Client, id_of, instant, items};

/// The crowd has a sale of its own, with enough stock to last, on this channel.
const CHANNEL: &str = "crowd";
const SALE_DURATION: TimeDelta = TimeDelta::hours(1);
const REFRESH_INTERVAL: Duration = Duration::from_secs(5);

/// Each session is one shopper at a time, so this bounds the requests in flight.
const SESSION_COUNT: usize = 32;
const MEAN_THINK_SECONDS: f64 = 1.5;
const TRAFFIC_PERIOD_SECONDS: f64 = 75.0;
const PAYMENT_PROBABILITY: f64 = 0.85;

/// Id, name, catalog price, flash price and quantity. The small quantities sell out, which causes rejections.
const PRODUCTS: [(&str, &str, &str, &str, u32); 8] = [
    ("espresso", "Espresso machine", "449.00", "249.00", 25),
    ("vacuum", "Robot vacuum", "329.00", "199.00", 400),
    ("television", "55-inch OLED TV", "1299.00", "799.00", 3),
    ("fryer", "Air fryer", "129.00", "69.00", 1_500),
    ("speaker", "Portable speaker", "79.00", "39.00", 4_000),
    ("blanket", "Wool blanket", "59.00", "35.00", 6_000),
    ("bottle", "Insulated bottle", "29.00", "14.50", 15_000),
    ("candle", "Scented candle", "19.00", "9.90", 30_000),
];

#[derive(Clone)]
struct Good {
    id: String,
    /// The good's relative share of the orders.
    weight: f64,
}

pub async fn run(operator: &Client, service: &Client) -> ! {
    let goods = Mutex::new(Vec::new());
    let sessions = join_all((0..SESSION_COUNT).map(|_| run_session(service, &goods)));
    tokio::join!(sessions, refresh_goods(operator, &goods)).1
}

async fn refresh_goods(operator: &Client, goods: &Mutex<Vec<Good>>) -> ! {
    let mut last_error = None;
    loop {
        let sale_result = ensure_sale(operator).await;
        let list_result = list_running_goods(operator).await.map(|running_goods| *goods.lock() = running_goods);
        let error = sale_result.and(list_result).err().map(|error| format!("{error:#}"));
        if let Some(error) = error.as_ref().filter(|_| error != last_error) {
            tracing::warn!("cannot prepare the simulated crowd's sale: {error}");
        }
        last_error = error;
        sleep(REFRESH_INTERVAL).await;
    }
}

/// Creates the crowd's sale unless its channel has a running activity.
async fn ensure_sale(operator: &Client) -> Result<()> {
    let now = operator.shop_time().await?;
    let board = "query($channel: String!) { board(channel: $channel) { endsAt } }";
    let board = operator.call(board, json!({ "channel": CHANNEL })).await?;
    if instant(&board["endsAt"]).is_ok_and(|ends_at| now < ends_at) {
        return Ok(());
    }

    let products = PRODUCTS.iter().map(|(id, name, price, ..)| {
        let sku = json!({ "id": format!("crowd-{id}"), "price": price, "stock": 1_000_000 });
        json!({ "id": format!("crowd-{id}"), "name": name, "sellerId": SELLER_ID, "skus": [sku] })
    });
    operator.upsert_products(products.collect()).await?;

    let starts_at = now.duration_trunc(TimeDelta::minutes(1))?;
    let activity = json!({
        "name": format!("Doorbusters, {}", starts_at.format("%b %-d %Y at %H:%M")),
        "channel": CHANNEL,
        "startsAt": starts_at,
        "endsAt": starts_at + SALE_DURATION,
        "holdSeconds": 60,
        "ranges": [{ "name": "Rush hour", "startsAt": starts_at }],
    });
    let activity_id = operator.release_activity(activity).await?;
    let ranges = "query($id: ID!) { activity(id: $id) { ranges { id } } }";
    let range_id = id_of(&operator.call(ranges, json!({ "id": activity_id })).await?["ranges"][0])?;
    let applications = PRODUCTS.iter().map(|(id, _, _, price, quantity)| {
        json!({ "skuId": format!("crowd-{id}"), "rangeId": range_id, "price": price, "quantity": quantity })
    });
    operator.put_on_sale(&activity_id, applications.collect()).await.map(drop)
}

/// The first 100 goods of each running range.
async fn list_running_goods(operator: &Client) -> Result<Vec<Good>> {
    let now = operator.shop_time().await?;
    let is_running = |range: &&Value| {
        instant(&range["startsAt"]).is_ok_and(|starts_at| starts_at <= now)
            && instant(&range["endsAt"]).is_ok_and(|ends_at| now < ends_at)
    };
    let activities = "query($today: Date) {
        activities(status: RELEASED, from: $today, to: $today, first: 100) { nodes { ranges { id startsAt endsAt } } }
    }";
    let activities = operator.call(activities, json!({ "today": now.date_naive() })).await?;
    let mut goods = Vec::new();
    for range in items(&activities["nodes"]).flat_map(|activity| items(&activity["ranges"])).filter(is_running) {
        let query = "query($id: ID!) { range(id: $id) { promotionGoods(first: 100) { nodes { id quantity } } } }";
        let range = operator.call(query, json!({ "id": range["id"] })).await?;
        for good in items(&range["promotionGoods"]["nodes"]) {
            let quantity = good["quantity"].as_f64().context("a good has no quantity")?;
            goods.push(Good { id: id_of(good)?, weight: quantity.sqrt() + 1.0 });
        }
    }
    Ok(goods)
}

async fn run_session(service: &Client, goods: &Mutex<Vec<Good>>) -> ! {
    let started_at = Instant::now();
    loop {
        // The rate rises and falls, so that the charts show more than a level line.
        let traffic = 1.0 + 0.5 * (started_at.elapsed().as_secs_f64() * TAU / TRAFFIC_PERIOD_SECONDS).sin();
        sleep(Duration::from_secs_f64(rand::random_range(0.0..2.0 * MEAN_THINK_SECONDS) / traffic)).await;
        let good = goods.lock().choose_weighted(&mut rand::rng(), |good| good.weight).cloned();
        if let Ok(good) = good
            && let Err(error) = simulate_purchase(service, &good.id).await
        {
            tracing::debug!("a simulated purchase of good {} failed: {error:#}", good.id);
        }
    }
}

/// A rejection is an ordinary outcome, so `userErrors` is not selected. An unpaid hold is left to expire.
async fn simulate_purchase(service: &Client, good_id: &str) -> Result<()> {
    let shopper_id = format!("crowd-{:08x}", rand::random::<u32>());
    let input = json!({ "promotionGoodId": good_id, "shopperId": shopper_id, "idempotencyKey": "crowd" });
    let place = "mutation($input: OrderPlaceInput!) { orderPlace(input: $input) { order { id } } }";
    let payload = service.call(place, json!({ "input": input })).await?;
    if let Some(order_id) = payload["order"]["id"].as_str()
        && rand::random_bool(PAYMENT_PROBABILITY)
    {
        let confirm = "mutation($id: ID!) { orderConfirm(id: $id) { order { id } } }";
        service.call(confirm, json!({ "id": order_id })).await?;
    }
    Ok(())
}
