//! The steps that set up a sale, for the demo, a rehearsal and the benchmark.

use std::cmp::Reverse;

use anyhow::{Context, Result};
use chrono::{DateTime, NaiveDate, Utc};
use serde_json::{Value, json};

use super::{Client, id_of, instant, items};
use crate::platform::time_zone::TimeZone;

/// A range whose goods sell now.
pub struct RunningRange {
    pub activity_id: String,
    pub range_id: String,
    pub has_goods: bool,
}

impl Client {
    pub async fn upsert_products(&self, products: Value) -> Result<()> {
        self.bulk("productsUpsert", "ProductInput", products).await
    }

    /// A mutation whose one argument is `input`, a list of `item_type`.
    pub async fn bulk(&self, field: &str, item_type: &str, items: Value) -> Result<()> {
        let mutation = format!(
            "mutation($input: [{item_type}!]!) {{ {field}(input: $input) {{ userErrors {{ message field }} }} }}"
        );
        self.call(&mutation, json!({ "input": items })).await.map(drop)
    }

    /// Adds SKUs to a group's assortment.
    pub async fn assort(&self, group_id: &str, sku_ids: Value) -> Result<()> {
        let update = "mutation($id: ID!, $add: [ID!]) {
            assortmentUpdate(groupId: $id, add: $add) { userErrors { message field } }
        }";
        self.call(update, json!({ "id": group_id, "add": sku_ids })).await.map(drop)
    }

    /// Creates and releases an activity, and returns its id.
    pub async fn release_activity(&self, activity: Value) -> Result<String> {
        let create = "mutation($input: ActivityInput!) {
            activityCreate(input: $input, release: true) { activity { id } userErrors { message field } }
        }";
        let created = self.call(create, json!({ "input": activity })).await?;
        id_of(&created["activity"])
    }

    pub async fn shop_time(&self) -> Result<DateTime<Utc>> {
        instant(&self.call("{ shop { now } }", json!({})).await?["now"])
    }

    /// Returns the current day in the shop's time zone.
    pub async fn get_today(&self) -> Result<NaiveDate> {
        let shop = self.call("{ shop { now timeZone } }", json!({})).await?;
        let zone: TimeZone = shop["timeZone"].as_str().unwrap_or_default().parse().map_err(anyhow::Error::msg)?;
        Ok(zone.to_local(instant(&shop["now"])?).date())
    }

    /// Returns the running range of the channel's board that ends last, or `None` if the channel has no board. Fails
    /// if the board has no running range.
    pub async fn find_running_range(&self, channel: &str) -> Result<Option<RunningRange>> {
        let query = "query($channel: String!) {
            board(channel: $channel) { id name ranges { id startsAt endsAt promotionGoods(first: 1) { nodes { id } } } }
        }";
        let board = self.call(query, json!({ "channel": channel })).await?;
        if board.is_null() {
            return Ok(None);
        }
        let now = self.shop_time().await?;
        let running = items(&board["ranges"]).filter_map(|range| {
            let (starts_at, ends_at) = (instant(&range["startsAt"]).ok()?, instant(&range["endsAt"]).ok()?);
            (starts_at..ends_at).contains(&now).then_some((ends_at, range))
        });
        let (_, range) = (running.min_by_key(|(ends_at, _)| Reverse(*ends_at)))
            .with_context(|| format!("activity {} in channel {channel:?} has no running range", board["name"]))?;
        let has_goods = range["promotionGoods"]["nodes"].get(0).is_some();
        Ok(Some(RunningRange { activity_id: id_of(&board)?, range_id: id_of(range)?, has_goods }))
    }

    /// Returns the ids of an activity's first 24 ranges, in the order of their starts.
    pub async fn list_range_ids(&self, activity_id: &str) -> Result<Vec<String>> {
        let query = "query($id: ID!) { activity(id: $id) { ranges { id } } }";
        items(&self.call(query, json!({ "id": activity_id })).await?["ranges"]).map(id_of).collect()
    }

    /// Enters and approves applications, and returns the ids of their promotion goods.
    pub async fn put_on_sale(&self, activity_id: &str, applications: Value) -> Result<Vec<String>> {
        let submit = "mutation($id: ID!, $input: [ApplicationInput!]!) {
            applicationsSubmit(activityId: $id, input: $input) { applications { id } userErrors { message field } }
        }";
        let approve = "mutation($ids: [ID!]!) {
            applicationsApprove(ids: $ids) { applications { promotionGood { id } } userErrors { message field } }
        }";
        let variables = json!({ "id": activity_id, "input": applications });
        let submitted = self.call(submit, variables).await?;
        let ids: Vec<_> = (items(&submitted["applications"]).map(id_of)).collect::<Result<_>>()?;
        let approved = self.call(approve, json!({ "ids": ids })).await?;
        items(&approved["applications"]).map(|application| id_of(&application["promotionGood"])).collect()
    }

    /// Creates, submits and approves a lottery, and returns its id.
    pub async fn approve_lottery(&self, lottery: Value) -> Result<String> {
        let create = "mutation($input: LotteryInput!) {
            lotteryCreate(input: $input) { lottery { id } userErrors { message field } }
        }";
        let step = "mutation($id: ID!, $action: LotteryAction!) {
            lotteryTransition(id: $id, action: $action) { userErrors { message field } }
        }";
        let id = id_of(&self.call(create, json!({ "input": lottery })).await?["lottery"])?;
        for action in ["SUBMIT", "APPROVE"] {
            self.call(step, json!({ "id": id, "action": action })).await?;
        }
        Ok(id)
    }
}
