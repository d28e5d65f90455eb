//! The steps that updating and removing a good share.

use serde_json::{Value, json};
use sqlx::PgConnection;

use crate::activity;
use crate::application::ApplicationId;
use crate::catalog::SkuId;
use crate::listing;
use crate::platform::clock::Time;
use crate::platform::error::{Code, Error, Result};
use crate::pricing;
use crate::promotion::events::Snapshot;
use crate::promotion::live::StockLevel;
use crate::promotion::lot::{self, GoodKey};
use crate::promotion::{self, GoodId, PromotionGood};

#[derive(Default)]
pub struct GoodChange {
    pub cancelled_hold_count: usize,
    /// The caller publishes these after its commit.
    pub levels: Vec<StockLevel>,
}

/// Locks the good's activity and lot, and returns the good as it is under those locks.
pub(super) async fn lock_good(connection: &mut PgConnection, id: GoodId) -> Result<(GoodKey, PromotionGood)> {
    let not_found = || Error::from(Code::NotFound.at("id", format!("There is no promotion good with id {id}.")));
    let key = lot::find_good_key(&mut *connection, id).await?.ok_or_else(not_found)?;
    activity::lock_all(connection, &[key.activity_id]).await?;
    lot::lock_for_change(connection, &[key.lot_id]).await?;
    Ok((key, promotion::by_ids(connection, &[id]).await?.pop().ok_or_else(not_found)?))
}

pub(super) fn check_not_ended(good: &PromotionGood, now: Time) -> Result<()> {
    match good.released && now >= good.ends_at {
        true => Err(Code::Ended.at("id", format!("Promotion good {} ended at {}.", good.id, good.ends_at)).into()),
        false => Ok(()),
    }
}

/// Returns the fields that every `promotion_good.*` event has.
pub(super) fn build_payload(good: &PromotionGood) -> Value {
    json!(Snapshot::from(good))
}

/// Updates search indexes and tag counts after a change to the good's application.
pub(super) async fn record_listing_change(connection: &mut PgConnection, id: GoodId) -> Result<()> {
    listing::record_change(connection, &[ApplicationId(id.0)]).await
}

/// Invalidates and announces the prices of `sku_ids`, which are in key order. No lot may be locked after it.
pub(super) async fn refresh_prices(connection: &mut PgConnection, sku_ids: &[SkuId], now: Time) -> Result<()> {
    pricing::invalidate(connection, sku_ids).await?;
    pricing::announce(connection, sku_ids, now).await
}
