//! Operators' controls over a whole activity or range, and the fields that show them.

use std::collections::HashMap;
use std::sync::Arc;

use async_graphql::{Context, Object};

use super::activity::ActivityPayload;
use super::context::{RequestContext, get_request};
use super::loader::{Load, Sharing, by_key};
use super::range::RangePayload;
use super::roles::OPERATOR;
use super::slot::SlotField;
use crate::activity::{ActivityId, RangeId};
use crate::app::App;
use crate::control::{self, Operation};
use crate::platform::caller::Role;
use crate::platform::error::Result;
use crate::platform::invalidation::KeySet;
use crate::promotion::{self, Eligibility, RangeControls};

async fn set_activity_paused(
    request: &RequestContext,
    id: ActivityId,
    is_paused: bool,
    reason: Option<&str>,
) -> Result<ActivityPayload> {
    let actor = request.require(OPERATOR)?;
    let result = transact!(request, |transaction| {
        control::set_activity_paused(transaction, Operation::new(request.shop(), actor, reason)?, id, is_paused).await
    });
    request.app.live.publish_pause_change().await;
    ActivityPayload::new(result)
}

async fn set_range_paused(
    request: &RequestContext,
    id: RangeId,
    is_paused: bool,
    reason: Option<&str>,
) -> Result<RangePayload> {
    let actor = request.require(OPERATOR)?;
    let result = transact!(request, |transaction| {
        control::set_range_paused(transaction, Operation::new(request.shop(), actor, reason)?, id, is_paused).await
    });
    request.app.live.publish_pause_change().await;
    RangePayload::new(result)
}

#[derive(Default)]
pub struct RangeControlMutation;

#[Object]
impl RangeControlMutation {
    /// Stops the sale of all of an activity's goods. After the response no node places a hold; existing holds can still
    /// be paid for. For operators.
    async fn activity_pause(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The activity's id.")] id: ActivityId,
        #[graphql(desc = "1 to 500 characters, for the event and the audit trail.")] reason: Option<String>,
    ) -> Result<ActivityPayload> {
        Box::pin(set_activity_paused(get_request(context), id, true, reason.as_deref())).await
    }

    /// Ends an activity's pause. Ranges and goods that were paused individually stay paused. For operators.
    async fn activity_resume(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The activity's id.")] id: ActivityId,
        #[graphql(desc = "1 to 500 characters, for the event and the audit trail.")] reason: Option<String>,
    ) -> Result<ActivityPayload> {
        Box::pin(set_activity_paused(get_request(context), id, false, reason.as_deref())).await
    }

    /// Stops the sale of all of a range's goods. After the response no node places a hold; existing holds can still be
    /// paid for. For operators.
    async fn range_pause(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The range's id.")] id: RangeId,
        #[graphql(desc = "1 to 500 characters, for the event and the audit trail.")] reason: Option<String>,
    ) -> Result<RangePayload> {
        Box::pin(set_range_paused(get_request(context), id, true, reason.as_deref())).await
    }

    /// Ends a range's pause. A pause of its activity, or of one of its goods, still applies. For operators.
    async fn range_resume(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The range's id.")] id: RangeId,
        #[graphql(desc = "1 to 500 characters, for the event and the audit trail.")] reason: Option<String>,
    ) -> Result<RangePayload> {
        Box::pin(set_range_paused(get_request(context), id, false, reason.as_deref())).await
    }

    /// Restricts a range, before or while it runs, to the shoppers whose attributes meet conditions. Others get
    /// `NOT_ELIGIBLE` for orders and waitlists. Existing holds and waitlist entries stay. For operators.
    async fn range_eligibility_set(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The range's id.")] id: RangeId,
        #[graphql(desc = "Replaces the current restriction. Null lifts it.")] input: Option<Eligibility>,
        #[graphql(desc = "1 to 500 characters, for the event and the audit trail.")] reason: Option<String>,
    ) -> Result<RangePayload> {
        let request = get_request(context);
        let actor = request.require(OPERATOR)?;
        let result = transact!(request, |transaction| {
            let operation = Operation::new(request.shop(), actor, reason.as_deref())?;
            control::set_eligibility(transaction, operation, id, input.as_ref()).await
        });
        RangePayload::new(result)
    }
}

/// A range that has just been dropped from its activity has no controls.
pub async fn load_range_controls(request: &RequestContext, id: RangeId) -> Result<Arc<RangeControls>> {
    Ok(request.load_shared(id).await?.unwrap_or_else(|| Arc::new(RangeControls::new(id))))
}

pub async fn is_activity_paused(request: &RequestContext, id: ActivityId) -> Result<bool> {
    Ok(request.load_shared::<ActivityPause>(id).await?.is_some())
}

/// `Range.shopperEligible`.
#[derive(Clone)]
pub struct ShopperEligible(pub Arc<RangeControls>);

impl SlotField for ShopperEligible {
    type Output = bool;

    async fn resolve_all(request: &RequestContext, fields: &[Self]) -> Result<Vec<Option<bool>>> {
        let shopper = request.caller().filter(|caller| caller.role == Role::Shopper);
        let is_eligible = |field: &Self| {
            let attributes = shopper?.attributes.as_deref();
            Some(field.0.restriction.get_eligibility().is_none_or(|eligibility| eligibility.is_met_by(attributes)))
        };
        Ok(fields.iter().map(is_eligible).collect())
    }
}

impl Load for RangeControls {
    type Key = RangeId;

    const SHARING: Sharing = Sharing::Snapshot;

    async fn load(app: &App, ids: &[RangeId]) -> Result<HashMap<RangeId, Self>> {
        Ok(by_key(promotion::load_range_controls(app.reads(), ids).await?, |controls| controls.range_id))
    }

    fn get_cache_keys(_: &RangeId, _: Option<&Self>) -> KeySet {
        KeySet::EMPTY
    }
}

/// Exists for an activity that is paused.
#[derive(Clone)]
struct ActivityPause;

impl Load for ActivityPause {
    type Key = ActivityId;

    const SHARING: Sharing = Sharing::Snapshot;

    async fn load(app: &App, ids: &[ActivityId]) -> Result<HashMap<ActivityId, Self>> {
        Ok(promotion::list_paused_activities(app.reads(), ids).await?.into_iter().map(|id| (id, Self)).collect())
    }

    fn get_cache_keys(_: &ActivityId, _: Option<&Self>) -> KeySet {
        KeySet::EMPTY
    }
}
