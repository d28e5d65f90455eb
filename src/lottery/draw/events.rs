//! The payloads of the `draws.*` and `award.*` events.

use serde::Serialize;

use super::account::{AccountKey, GrantSource};
use super::award::AwardEvent;
use super::state::DrawBatchState;
use super::types::{Address, DrawId};
use crate::event::Outbox;
use crate::lottery::LotteryId;
use crate::lottery::strategy::{PrizeId, PrizeKind};
use crate::platform::caller::ShopperId;
use crate::platform::clock::Time;
use crate::platform::error::{Error, Result};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct GrantPayload<'a> {
    lottery_id: LotteryId,
    shopper_id: &'a ShopperId,
    count: i32,
    order_id: Option<&'a str>,
    idempotency_key: Option<&'a str>,
}

/// Never contains a redeem code, which only its winner may read.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AwardPayload<'a> {
    award_id: DrawId,
    lottery_id: Option<LotteryId>,
    shopper_id: &'a ShopperId,
    prize_id: PrizeId,
    kind: PrizeKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    held_until: Option<Time>,
    #[serde(flatten)]
    delivery: Option<DeliveryPayload<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct DeliveryPayload<'a> {
    prize_name: &'a str,
    content: Option<&'a str>,
    address: Option<&'a Address>,
    attempt: i32,
}

/// Returns the events of a batch, with the strategy's id as their shard key.
pub(super) fn build_outbox(state: &DrawBatchState) -> Result<Outbox> {
    let mut outbox = Outbox::new(state.now);
    for (AccountKey { strategy_id, lottery_id, shopper_id }, grant) in &state.grant_changes {
        let payload = GrantPayload {
            lottery_id: *lottery_id,
            shopper_id,
            count: grant.count,
            order_id: GrantSource::Order.parse_source(&grant.source),
            idempotency_key: GrantSource::Service.parse_source(&grant.source),
        };
        outbox.add_to_lot(strategy_id.0, if grant.revoked { "draws.revoked" } else { "draws.granted" }, &payload)?;
    }
    let mut award_events = state.award_events.clone();
    // The sort is stable, so each strategy's events keep their order and share one row.
    award_events.sort_by_key(|&(index, _)| state.draws[index].id.strategy_id);
    for (index, event) in award_events {
        let draw = &state.draws[index];
        let pool = state.pools.get(&draw.id.strategy_id);
        let prize =
            pool.ok_or_else(|| Error::internal(format!("draw {} has no strategy", draw.id)))?.get_prize(draw)?;
        let (event_type, held_until, attempt) = match event {
            AwardEvent::Held { until } => ("award.held", Some(until), None),
            AwardEvent::Pending => ("award.pending", None, None),
            AwardEvent::Delivered => ("award.delivered", None, None),
            AwardEvent::Revoked => ("award.revoked", None, None),
            AwardEvent::DeliveryRequested { attempt } => ("award.requested", None, Some(attempt)),
        };
        let payload = AwardPayload {
            award_id: draw.id,
            lottery_id: draw.id.lottery_id(),
            shopper_id: &draw.shopper_id,
            prize_id: prize.id,
            kind: prize.kind,
            held_until,
            delivery: attempt.map(|attempt| DeliveryPayload {
                prize_name: &prize.name,
                content: prize.content.as_deref(),
                address: draw.address.as_ref().map(|address| &*address.0),
                attempt,
            }),
        };
        outbox.add_to_lot(draw.id.strategy_id.0, event_type, &payload)?;
    }
    Ok(outbox)
}
