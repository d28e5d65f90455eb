//! The demo's activities: a daily sale in the default channel, and a sale of three days in the channel `app`.

use anyhow::{Context, Result};
use chrono::{NaiveTime, TimeDelta};
use serde_json::{Value, json};

use crate::activity::DEFAULT_CHANNEL;
use crate::cli::client::Client;

struct DemoSale {
    title: &'static str,
    channel: &'static str,
    /// In the order of their starts. The first one lasts for the whole activity.
    ranges: &'static [DemoRange],
}

struct DemoRange {
    name: &'static str,
    /// From the midnight at which the activity starts.
    start_minute: i64,
    end_minute: i64,
    /// SKU, price, quantity and limit per shopper.
    offers: &'static [(&'static str, &'static str, i32, i32)],
}

const SALES: [DemoSale; 2] = [
    DemoSale {
        title: "Demo sale",
        channel: DEFAULT_CHANNEL,
        ranges: &[
            DemoRange {
                name: "All day",
                start_minute: 0,
                end_minute: 24 * 60,
                offers: &[
                    ("headphones-black", "99.00", 500, 20),
                    ("grinder-black", "39.90", 50, 2),
                    ("lamp-black", "9.90", 3, 1),
                ],
            },
            DemoRange {
                name: "Lunch deal",
                start_minute: 12 * 60 + 30,
                end_minute: 12 * 60 + 50,
                offers: &[("skillet-black", "19.00", 40, 1)],
            },
            DemoRange {
                name: "Evening",
                start_minute: 20 * 60,
                end_minute: 24 * 60,
                offers: &[("projector-black", "149.00", 25, 1)],
            },
        ],
    },
    DemoSale {
        title: "App sale",
        channel: "app",
        ranges: &[
            DemoRange {
                name: "72 hours",
                start_minute: 0,
                end_minute: 72 * 60,
                offers: &[("keyboard-black", "69.00", 300, 2)],
            },
            DemoRange {
                name: "Night owls",
                start_minute: 23 * 60,
                end_minute: 25 * 60,
                offers: &[("backpack-black", "35.00", 60, 1)],
            },
        ],
    },
];

/// Makes sure that each of the demo's channels has goods on sale. An error in one channel does not affect the other.
pub async fn ensure_running(operator: &Client) -> Result<()> {
    let mut result = Ok(());
    for sale in &SALES {
        result = result.and(ensure_sale(operator, sale).await);
    }
    result
}

async fn ensure_sale(operator: &Client, sale: &DemoSale) -> Result<()> {
    let main_range = sale.ranges.first().context("the demo sale has no range")?;
    match operator.find_running_range(sale.channel).await? {
        Some(range) if range.has_goods => Ok(()),
        Some(range) => {
            let offers = build_offers(main_range, &range.range_id).collect();
            operator.put_on_sale(&range.activity_id, offers).await.map(drop)
        }
        None => create_sale(operator, sale, main_range.end_minute).await,
    }
}

/// The demo shop's time zone is UTC.
async fn create_sale(operator: &Client, sale: &DemoSale, end_minute: i64) -> Result<()> {
    let now = operator.shop_time().await?;
    let today = now.date_naive();
    let get_time = |minute| today.and_time(NaiveTime::MIN).and_utc() + TimeDelta::minutes(minute);
    // A range that ends within a minute could end before its goods are approved.
    let is_open = |range: &&DemoRange| range.end_minute == end_minute || now < get_time(range.end_minute - 1);
    let ranges: Vec<_> = sale.ranges.iter().filter(is_open).collect();
    let range_inputs = ranges.iter().map(|range| {
        json!({ "name": range.name, "startsAt": get_time(range.start_minute), "endsAt": get_time(range.end_minute) })
    });
    let activity = json!({
        "name": format!("{} of {today}", sale.title),
        "channel": sale.channel,
        "startsAt": get_time(0),
        "endsAt": get_time(end_minute),
        "ranges": Value::from_iter(range_inputs),
    });
    let activity_id = operator.release_activity(activity).await?;
    let range_ids = operator.list_range_ids(&activity_id).await?;
    let offers = ranges.iter().zip(&range_ids).flat_map(|(range, id)| build_offers(range, id)).collect();
    operator.put_on_sale(&activity_id, offers).await.map(drop)
}

fn build_offers(range: &DemoRange, range_id: &str) -> impl Iterator<Item = Value> {
    range.offers.iter().map(move |(sku_id, price, quantity, limit)| {
        json!({ "skuId": sku_id, "rangeId": range_id, "price": price, "quantity": quantity, "limitPerShopper": limit })
    })
}
