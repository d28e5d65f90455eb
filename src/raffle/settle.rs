//! Announces the goods whose waiting entries no unit can reach.

use foldhash::HashSet;
use serde_json::json;

use super::draw::{find_due_step, set_phase};
use super::model::{Phase, Raffle};
use super::read;
use crate::activity::RangeId;
use crate::event::Outbox;
use crate::platform::Platform;
use crate::platform::clock::Time;
use crate::platform::error::Result;
use crate::promotion::{self, GoodId, PromotionGood};

/// Whether no more units of `good` can go to the entries of raffle `range_id`. A held unit can, since it passes on if
/// it is not paid for.
pub fn is_exhausted(good: &PromotionGood, range_id: RangeId, now: Time) -> bool {
    good.range_id != range_id || now >= good.ends_at || good.sold > 0 && good.remaining + good.reserved == 0
}

pub async fn settle_raffles(platform: &Platform) -> Result<()> {
    let now = platform.shop.now();
    for raffle in read::list_closed_raffles(&platform.database.jobs, now).await? {
        if raffle.phase == Phase::Started || raffle.has_ended(now) && find_due_step(&raffle, now).is_none() {
            settle_goods(platform, &raffle, now).await?;
        }
    }
    Ok(())
}

async fn settle_goods(platform: &Platform, raffle: &Raffle, now: Time) -> Result<()> {
    let (pool, range_id) = (&platform.database.jobs, raffle.range_id);
    let unsettled = sqlx::query_scalar("SELECT good_id FROM raffle_goods WHERE range_id = $1 AND NOT is_settled");
    let mut good_ids: Vec<GoodId> = unsettled.bind(range_id).fetch_all(pool).await?;
    let goods = promotion::by_ids(pool, &good_ids).await?;
    let selling: HashSet<GoodId> =
        goods.iter().filter(|good| !is_exhausted(good, range_id, now)).map(|good| good.id).collect();
    good_ids.retain(|id| !selling.contains(id));
    if good_ids.is_empty() && !selling.is_empty() {
        return Ok(());
    }

    let mut transaction = platform.database.begin_job().await?;
    if read::try_lock_raffle(&mut transaction, range_id).await?.is_none_or(|locked| locked.phase != raffle.phase) {
        return Ok(());
    }
    let settled: Vec<(GoodId, i32)> = sqlx::query_as(
        "UPDATE raffle_goods SET is_settled = true WHERE range_id = $1 AND good_id = ANY($2) AND NOT is_settled
         RETURNING good_id, entry_count",
    )
    .bind(range_id)
    .bind(good_ids)
    .fetch_all(&mut *transaction)
    .await?;
    let mut outbox = Outbox::new(now);
    for (good_id, entry_count) in settled.into_iter().filter(|(_, entry_count)| *entry_count > 0) {
        let data = json!({ "rangeId": range_id, "promotionGoodId": good_id, "entryCount": entry_count });
        outbox.add("raffle.entries_lost", &data)?;
    }
    outbox.store(&mut transaction).await?;
    if selling.is_empty() {
        set_phase(&mut transaction, range_id, Phase::Finished).await?;
    }
    platform.commit_without_invalidation(transaction).await
}
