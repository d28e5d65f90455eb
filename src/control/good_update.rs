//! Changes a good's price, limit, tags or position, before or during its range.

use async_graphql::{InputObject, MaybeUndefined};
use serde::Serialize;
use serde_json::json;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::good::{GoodChange, build_payload, check_not_ended, lock_good, record_listing_change, refresh_prices};
use super::operation::Operation;
use crate::application::validate_tags;
use crate::listing::check_position;
use crate::platform::clock::Time;
use crate::platform::database::distinct;
use crate::platform::error::{Code, Problems, Result};
use crate::platform::money::{Currency, Exact, Money};
use crate::pricing::FormerPrice;
use crate::promotion::{self, GoodId, PromotionGood};
use crate::{order, pricing};

const ACTION: &str = "promotion_good.updated";
/// Former prices are stored in the good's row, which every locking batch reads.
const MAX_PRICE_CHANGES: i32 = 100;

/// New values for a promotion good. An omitted field keeps its value.
#[derive(InputObject)]
#[graphql(name = "PromotionGoodUpdateInput")]
pub struct GoodUpdateInput {
    /// The flash price, at most the catalog price at the time of the application. It can change 100 times during the range.
    price: Option<Exact>,
    /// At least 1. It applies to all SKUs of the product in the activity. Existing orders stay valid above it.
    limit_per_shopper: Option<i32>,
    /// Up to 10 tags, which replace the current ones.
    tags: Option<Vec<String>>,
    /// 0 or more, for `promotionGoods(sort: POSITION)`. Null removes the position.
    position: MaybeUndefined<i32>,
}

/// The values that an update can change.
#[derive(PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
struct GoodValues {
    price: Money,
    limit_per_shopper: i32,
    tags: Vec<String>,
    position: Option<i32>,
}

impl From<&PromotionGood> for GoodValues {
    fn from(good: &PromotionGood) -> Self {
        let PromotionGood { price, limit_per_shopper, position, .. } = *good;
        Self { price, limit_per_shopper, tags: good.tags.clone(), position }
    }
}

impl GoodUpdateInput {
    /// Returns the good's values after the update.
    fn validate(&self, good: &PromotionGood, currency: Currency, must_cancel_holds: bool) -> Result<GoodValues> {
        let (mut errors, mut values) = (Problems::default(), GoodValues::from(good));
        if let Some(price) = self.price.and_then(|Exact(price)| errors.check("input.price", currency.price(price))) {
            if price > good.original_price {
                let message = format!(
                    "The price {price} is above SKU {}'s catalog price at the time of the application, {}.",
                    good.sku_id, good.original_price
                );
                errors.add(Code::Invalid, "input.price", message);
            }
            values.price = price;
        }
        if must_cancel_holds && self.price.is_none() {
            let message = "cancelHolds cancels the holds at any price other than input.price, which is missing.";
            errors.add(Code::Invalid, "cancelHolds", message);
        }
        if let Some(limit) = self.limit_per_shopper {
            if limit < 1 {
                let message = format!("limitPerShopper must be at least 1, not {limit}.");
                errors.add(Code::Invalid, "input.limitPerShopper", message);
            }
            values.limit_per_shopper = limit;
        }
        if let Some(tags) = self.tags.as_ref().and_then(|tags| errors.check("input.tags", validate_tags(tags))) {
            values.tags = tags;
        }
        self.position.update_to(&mut values.position);
        errors.check("input.position", check_position(values.position));
        errors.finish().map(|()| values)
    }
}

/// With `must_cancel_holds`, also cancels the holds at any other price. A retry therefore spares the holds that were
/// placed since the first attempt.
pub async fn update_good(
    connection: &mut PgConnection,
    operation: Operation<'_>,
    id: GoodId,
    input: &GoodUpdateInput,
    must_cancel_holds: bool,
) -> Result<GoodChange> {
    let (key, good) = lock_good(connection, id).await?;
    let now = operation.shop.now();
    check_not_ended(&good, now)?;
    let (old, new) = (GoodValues::from(&good), input.validate(&good, operation.shop.currency, must_cancel_holds)?);

    let mut changed_ids = vec![id];
    if new.price != old.price {
        store_price(connection, &good, new.price, now).await?;
    }
    if new.limit_per_shopper != old.limit_per_shopper {
        changed_ids = store_limit(connection, &good, new.limit_per_shopper).await?;
    }
    let changed_goods = if new == old {
        Vec::new()
    } else {
        let update = sqlx::query("UPDATE applications SET price = $2, tags = $3, position = $4 WHERE id = $1");
        update.bind(id).bind(new.price).bind(&new.tags).bind(new.position).execute(&mut *connection).await?;
        promotion::by_ids(&mut *connection, &changed_ids).await?
    };
    if new.tags != old.tags {
        record_listing_change(connection, id).await?;
    }
    let to_payload = |good: &PromotionGood| {
        let mut payload = build_payload(good);
        payload["limitPerShopper"] = good.limit_per_shopper.into();
        payload["tags"] = good.tags.clone().into();
        payload["position"] = good.position.into();
        payload
    };
    operation.emit_events(connection, ACTION, changed_goods.iter().map(to_payload).collect()).await?;

    let mut change = GoodChange::default();
    if must_cancel_holds {
        let ordinary = pricing::load_ordinary_prices(&mut *connection, std::slice::from_ref(&good.sku_id), now).await?;
        let capped_price = ordinary.get(&good.sku_id).map_or(new.price, |prices| prices.cap_price(new.price, now));
        change.cancelled_hold_count = order::cancel_holds(connection, key, &[new.price, capped_price], now).await?;
        change.levels = promotion::live::load_levels(&mut *connection, &[id]).await?;
    }
    if new != old || change.cancelled_hold_count > 0 {
        let (old, mut new) = (json!(old), json!(new));
        if must_cancel_holds {
            new["cancelledHoldCount"] = change.cancelled_hold_count.into();
        }
        operation.record_change(connection, ACTION, id, old, new).await?;
        let sku_ids = distinct(changed_goods.iter().chain([&good]).map(|good| good.sku_id.clone()));
        refresh_prices(connection, &sku_ids, now).await?;
    }
    Ok(change)
}

/// A price that applied during the range is kept, for the `lowestPrice30Days` of later goods.
async fn store_price(connection: &mut PgConnection, good: &PromotionGood, price: Money, now: Time) -> Result<()> {
    let former =
        (good.released && now > good.starts_at).then_some(Json([FormerPrice { price: good.price, until: now }]));
    let change_count: i32 = sqlx::query_scalar(
        "UPDATE goods SET price = $3, former_prices = coalesce(former_prices || $4, former_prices, $4)
         WHERE lot_id = $1 AND id = $2
         RETURNING coalesce(jsonb_array_length(former_prices), 0)",
    )
    .bind(good.lot_id)
    .bind(good.id)
    .bind(price)
    .bind(former)
    .fetch_one(connection)
    .await?;
    if change_count > MAX_PRICE_CHANGES {
        let message = format!(
            "The price of promotion good {} has changed {MAX_PRICE_CHANGES} times, which is the limit.",
            good.id
        );
        return Err(Code::Invalid.at("input.price", message).into());
    }
    Ok(())
}

/// Sets the limit of all the product's goods and applications in the activity, and returns the goods' ids.
async fn store_limit(connection: &mut PgConnection, good: &PromotionGood, limit: i32) -> Result<Vec<GoodId>> {
    sqlx::query(
        "UPDATE applications SET limit_per_shopper = $3
         WHERE activity_id = $1 AND product_id = (SELECT product_id FROM applications WHERE id = $2)
           AND status <> 'withdrawn'",
    )
    .bind(good.activity_id)
    .bind(good.id)
    .bind(limit)
    .execute(&mut *connection)
    .await?;
    let update = sqlx::query_scalar(
        "UPDATE goods SET limit_per_shopper = $2, highest_former_limit = greatest(highest_former_limit, limit_per_shopper)
         WHERE lot_id = $1 RETURNING id",
    );
    Ok(update.bind(good.lot_id).bind(limit).fetch_all(connection).await?)
}
