//! Ranges: their fields, and the mutations that add and reschedule one.

use std::collections::HashMap;
use std::sync::Arc;

use async_graphql::{ComplexObject, Context, Object, SimpleObject};

use super::connection::Connection;
use super::context::get_request;
use super::listing::{load_good_page, load_tag_counts};
use super::loader::{Load, Sharing, by_key, grouped};
use super::range_control::{ShopperEligible, load_range_controls};
use super::roles::OPERATOR;
use super::slot::Slot;
use super::{Nullable, nullable, split};
use crate::activity::{self, Activity, ActivityId, Range, RangeChange, RangeId, RangeInput};
use crate::app::App;
use crate::campaign;
use crate::catalog::SellerId;
use crate::listing::{GoodQuery, GoodSort, TagCount};
use crate::platform::clock::Time;
use crate::platform::error::{Result, UserError};
use crate::platform::invalidation::KeySet;
use crate::platform::page::Page;
use crate::promotion::{self, Eligibility, PromotionGood};
use crate::raffle::Raffle;

#[derive(Default)]
pub struct RangeQuery;

#[Object]
impl RangeQuery {
    /// A range. One of a draft is null except to operators.
    async fn range(&self, context: &Context<'_>, #[graphql(desc = "The range's id.")] id: RangeId) -> Nullable<Range> {
        let request = get_request(context);
        nullable(async {
            let Some(range) = request.load::<Range>(id).await? else { return Ok(None) };
            Ok(request.can_view_activity(range.activity_id).await?.then_some(range))
        })
        .await
    }
}

/// The result of a change to a range.
#[derive(SimpleObject)]
pub(super) struct RangePayload {
    /// Null if the change was rejected.
    range: Option<Range>,
    /// Why the change was rejected.
    user_errors: Vec<UserError>,
}

impl RangePayload {
    pub(super) fn new(result: Result<Range>) -> Result<Self> {
        split(result).map(|(range, user_errors)| Self { range, user_errors })
    }
}

#[derive(Default)]
pub struct RangeMutation;

#[Object]
impl RangeMutation {
    /// Adds a range to an activity that is not over, also while it runs. If the range ends after the activity, the
    /// activity is extended. For operators.
    async fn range_add(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The activity's id.")] activity_id: ActivityId,
        #[graphql(desc = "The new range, which must end in the future.")] input: RangeInput,
    ) -> Result<RangePayload> {
        let request = get_request(context);
        let (actor, shop) = (request.require(OPERATOR)?, request.shop());
        RangePayload::new(transact!(request, |transaction| {
            campaign::add_range(transaction, shop, actor, activity_id, &input).await
        }))
    }

    /// Moves a range that has not started, or extends, shortens or ends a running one. Every node applies the change
    /// before the response. If the range ends after its activity, the activity is extended. For operators.
    async fn range_reschedule(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The range's id.")] id: RangeId,
        #[graphql(desc = "The new start, on a whole minute. Unchanged by default.")] starts_at: Option<Time>,
        #[graphql(desc = "The new end, on a whole minute. Unchanged by default.")] ends_at: Option<Time>,
        #[graphql(desc = "Ends a running range permanently. Its holds can still be paid.", default = false)]
        end_now: bool,
    ) -> Result<RangePayload> {
        let request = get_request(context);
        let (actor, shop) = (request.require(OPERATOR)?, request.shop());
        let change = RangeChange { starts_at, ends_at, end_now };
        RangePayload::new(transact!(request, |transaction| {
            campaign::reschedule_range(transaction, shop, actor, id, change).await
        }))
    }
}

#[ComplexObject]
impl Range {
    /// Null unless it is a raffle.
    async fn raffle(&self, context: &Context<'_>) -> Nullable<Arc<Raffle>> {
        self.entries_close_at?;
        nullable(get_request(context).load_shared(self.id)).await
    }

    /// The activity that it belongs to; null once that is deleted.
    async fn activity(&self, context: &Context<'_>) -> Nullable<Activity> {
        nullable(get_request(context).load(self.activity_id)).await
    }

    /// Its goods. Before the activity's `revealAt`, operators and the service get all of them, a seller gets its own,
    /// and other callers get none.
    async fn promotion_goods(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Only this seller's.")] seller_id: Option<SellerId>,
        #[graphql(desc = "Only those with free units, or only those without.")] in_stock: Option<bool>,
        #[graphql(desc = "Only those with this tag.")] tag: Option<String>,
        #[graphql(desc = "Only those with this text in their name.")] search: Option<String>,
        #[graphql(desc = "Only those that this seller, the shopper's store, can sell.")] sellable_by: Option<SellerId>,
        #[graphql(desc = "By default, the order of the applications.")] sort: Option<GoodSort>,
        #[graphql(desc = "The page size: 20 by default, 100 at most.")] first: Option<i32>,
        #[graphql(desc = "The `endCursor` of the previous page.")] after: Option<String>,
    ) -> Result<Connection<PromotionGood>> {
        let query = GoodQuery { filter: promotion::Filter { seller_id, in_stock, tag, search }, sort };
        Box::pin(load_good_page(get_request(context), self, query, sellable_by, Page::new(first, after)?)).await
    }

    /// Whether `rangePause` has stopped the sale of its goods. `Activity.paused` stops it too.
    async fn paused(&self, context: &Context<'_>) -> Result<bool> {
        Ok(load_range_controls(get_request(context), self.id).await?.is_paused)
    }

    /// Until when only eligible shoppers can order: the end of early access, or else `endsAt`. Null if it is unrestricted.
    async fn restricted_until(&self, context: &Context<'_>) -> Result<Option<Time>> {
        Ok(load_range_controls(get_request(context), self.id).await?.restriction.get_end())
    }

    /// What `rangeEligibilitySet` has set; null if it is unrestricted. For operators.
    async fn eligibility(&self, context: &Context<'_>) -> Nullable<Eligibility> {
        let request = get_request(context);
        nullable(async {
            request.require(OPERATOR)?;
            Ok(load_range_controls(request, self.id).await?.restriction.get_eligibility().cloned())
        })
        .await
    }

    /// Whether the calling shopper's attributes meet its conditions, and so whether they can order before
    /// `restrictedUntil`. True if it is unrestricted, and null for anybody but a shopper.
    async fn shopper_eligible(&self, context: &Context<'_>) -> Result<Option<Slot<ShopperEligible>>> {
        Ok(Some(Slot(ShopperEligible(load_range_controls(get_request(context), self.id).await?))))
    }

    /// The 100 most frequent tags of the goods that `promotionGoods` gives the caller, the most frequent first.
    async fn tags(&self, context: &Context<'_>) -> Result<Vec<TagCount>> {
        Box::pin(load_tag_counts(get_request(context), self)).await
    }
}

impl Load for Range {
    type Key = RangeId;

    const SHARING: Sharing = Sharing::Snapshot;

    async fn load(app: &App, ids: &[RangeId]) -> Result<HashMap<RangeId, Self>> {
        Ok(by_key(activity::list_ranges_by_ids(app.reads(), ids).await?, |range| range.id))
    }

    fn get_cache_keys(_: &Self::Key, _: Option<&Self>) -> KeySet {
        KeySet::EMPTY
    }
}

impl Load for Vec<Range> {
    type Key = ActivityId;

    const SHARING: Sharing = Sharing::Snapshot;

    async fn load(app: &App, ids: &[ActivityId]) -> Result<HashMap<ActivityId, Self>> {
        Ok(grouped(activity::list_ranges(app.reads(), ids).await?.into_iter().map(|range| (range.activity_id, range))))
    }

    fn get_cache_keys(_: &Self::Key, _: Option<&Self>) -> KeySet {
        KeySet::EMPTY
    }

    fn get_row_count(&self) -> usize {
        self.len()
    }
}
