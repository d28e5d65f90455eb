//! The demo shop's raffle. It has a channel of its own and repeats, so that a draw is never far away.

use anyhow::Result;
use chrono::{DurationRound, TimeDelta};
use serde_json::json;

use crate::cli::client::{Client, instant};

const CHANNEL: &str = "raffle";
const ENTRY_DURATION: TimeDelta = TimeDelta::minutes(10);
const SALE_DURATION: TimeDelta = TimeDelta::minutes(3);
const DRAW_DURATION: TimeDelta = TimeDelta::seconds(5);
const SIZES: [u8; 2] = [41, 42];

/// Starts a raffle, unless the channel has an activity that has not ended.
pub async fn ensure_running(operator: &Client) -> Result<()> {
    let now = operator.shop_time().await?;
    let query = "query($channel: String) { activities(channel: $channel, first: 1) { nodes { endsAt } } }";
    let latest = operator.call(query, json!({ "channel": CHANNEL })).await?;
    if instant(&latest["nodes"][0]["endsAt"]).is_ok_and(|ends_at| now < ends_at) {
        return Ok(());
    }
    let get_sku_id = |size| format!("sneakers-{size}");
    let skus = SIZES.map(|size| {
        let specs = json!([{ "name": "Size", "value": size.to_string() }]);
        json!({ "id": get_sku_id(size), "price": "180.00", "stock": 100, "specs": specs })
    });
    operator.upsert_products(json!([{ "id": "sneakers", "name": "Limited sneakers", "skus": skus }])).await?;

    let opens_at = now.duration_trunc(TimeDelta::minutes(1))?;
    let starts_at = opens_at + ENTRY_DURATION;
    let raffle = json!({ "entriesOpenAt": opens_at, "entriesCloseAt": starts_at - DRAW_DURATION });
    let activity = json!({
        "name": format!("Demo raffle of {}", opens_at.format("%Y-%m-%d %H:%M UTC")),
        "channel": CHANNEL,
        "startsAt": opens_at,
        "endsAt": starts_at + SALE_DURATION,
        "holdSeconds": 60,
        "ranges": [{ "name": "Sneaker raffle", "startsAt": starts_at, "raffle": raffle }],
    });
    let activity_id = operator.release_activity(activity).await?;
    let range_id = operator.list_range_ids(&activity_id).await?.pop();
    let offers =
        SIZES.map(|size| json!({ "skuId": get_sku_id(size), "rangeId": range_id, "price": "120.00", "quantity": 3 }));
    operator.put_on_sale(&activity_id, json!(offers)).await.map(drop)
}
