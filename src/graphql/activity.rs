//! Activities: the board, lists, fields and mutations.

use std::collections::HashMap;

use async_graphql::{ComplexObject, Context, Object, SimpleObject};
use chrono::Datelike;

use super::connection::{Connection, connection};
use super::context::get_request;
use super::loader::{Load, Sharing, by_key, grouped, lists};
use super::range_control::is_activity_paused;
use super::reveal::{GoodAccess, get_good_access};
use super::roles::OPERATOR;
use super::{Nullable, nullable, split};
use crate::activity::{
    self, Activity, ActivityCopyInput, ActivityId, ActivityInput, ActivityStatus, DEFAULT_CHANNEL, MAX_RANGES, Range,
};
use crate::app::App;
use crate::application::{self, ApplicationCounts};
use crate::campaign::{self, Copies, CopyOptions};
use crate::catalog::{Seller, SellerId};
use crate::platform::caller::Role;
use crate::platform::clock::Day;
use crate::platform::error::{Error, Result, UserError};
use crate::platform::invalidation::KeySet;
use crate::platform::page::Page;
use crate::report::preflight::{self, Finding};

/// The default of `Activity.ranges(first:)`: a range for each hour of a day.
pub(super) const DEFAULT_RANGE_COUNT: usize = 24;

#[derive(Default)]
pub struct ActivityQuery;

#[Object]
impl ActivityQuery {
    /// The released activity that a storefront shows: the running one, or else today's next one, or else today's last.
    async fn board(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Selects among the activities that start on this day, or else the one that runs into it.")]
        day: Option<Day>,
        #[graphql(desc = "The channel's name.", default_with = "DEFAULT_CHANNEL.to_owned()")] channel: String,
    ) -> Nullable<Activity> {
        let request = get_request(context);
        let now = request.now();
        nullable(async {
            let channel = activity::parse_channel(&channel).map_err(Error::BadRequest)?.to_owned();
            let key = (channel, day.unwrap_or_else(|| Day::of(now, &request.shop().time_zone)));
            let activities = request.load_shared::<Vec<Activity>>(key).await?;
            Ok(activities.and_then(|activities| activity::select_board(&activities, day, now).cloned()))
        })
        .await
    }

    /// The names of the channels that have an activity, in alphabetical order. Drafts count only for operators.
    async fn channels(&self, context: &Context<'_>) -> Result<Vec<String>> {
        let request = get_request(context);
        activity::list_channels(request.reads(), request.has_role(Role::Operator)).await
    }

    /// An activity. A draft is null except to operators.
    async fn activity(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The activity's id.")] id: ActivityId,
    ) -> Nullable<Activity> {
        let request = get_request(context);
        nullable(async {
            Ok(request.load::<Activity>(id).await?.filter(|activity| request.can_view(activity.released)))
        })
        .await
    }

    /// Activities, the latest start first. Only operators get drafts.
    async fn activities(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Only those with this status.")] status: Option<ActivityStatus>,
        #[graphql(desc = "Only those of this channel.")] channel: Option<String>,
        #[graphql(desc = "Only those that cover this day or a later one.")] from: Option<Day>,
        #[graphql(desc = "Only those that start on this day or earlier.")] to: Option<Day>,
        #[graphql(desc = "Only those with this text in their name.")] search: Option<String>,
        #[graphql(desc = "The page size: 20 by default, 100 at most.")] first: Option<i32>,
        #[graphql(desc = "The `endCursor` of the previous page.")] after: Option<String>,
    ) -> Result<Connection<Activity>> {
        let request = get_request(context);
        let with_drafts = matches!(status, None | Some(ActivityStatus::Editing)) && request.has_role(Role::Operator);
        let filter = activity::Filter { with_drafts, status, channel, from, to, search };
        let page = Page::new(first, after)?;
        let activities =
            activity::list(request.reads(), &filter, &page, &request.shop().time_zone, request.now()).await?;
        connection(&page, activities, |activity| (activity.starts_at, activity.id))
    }
}

/// The result of a change to an activity.
#[derive(SimpleObject)]
pub(super) struct ActivityPayload {
    /// Null if the change was rejected.
    activity: Option<Activity>,
    /// Why the change was rejected.
    user_errors: Vec<UserError>,
}

impl ActivityPayload {
    pub(super) fn new(result: Result<Activity>) -> Result<Self> {
        split(result).map(|(activity, user_errors)| Self { activity, user_errors })
    }
}

/// The result of `activityCopy`.
#[derive(SimpleObject)]
struct ActivityCopyPayload {
    /// The copies, in the order of `input`. Null if the call was rejected.
    activities: Option<Vec<Activity>>,
    /// With `skipInvalidOffers`, why offers were left out: the first 1,000 reasons.
    skipped_offers: Vec<UserError>,
    /// Why the call was rejected.
    user_errors: Vec<UserError>,
}

#[derive(Default)]
pub struct ActivityMutation;

#[Object]
impl ActivityMutation {
    /// Creates an activity. For operators.
    async fn activity_create(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The new activity.")] input: ActivityInput,
        #[graphql(desc = "Releases it at once, instead of leaving a draft.", default = false)] release: bool,
    ) -> Result<ActivityPayload> {
        let request = get_request(context);
        let actor = request.require(OPERATOR)?;
        ActivityPayload::new(transact!(request, |transaction| campaign::create_activity(
            transaction,
            request.shop(),
            actor,
            &input,
            release
        )
        .await))
    }

    /// Replaces an activity that has not started. A range with the same `id`, name or start keeps its id and goods.
    /// For operators.
    async fn activity_update(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The activity's id.")] id: ActivityId,
        #[graphql(desc = "The new values.")] input: ActivityInput,
    ) -> Result<ActivityPayload> {
        let request = get_request(context);
        let actor = request.require(OPERATOR)?;
        ActivityPayload::new(transact!(request, |transaction| campaign::update_activity(
            transaction,
            request.shop(),
            actor,
            id,
            &input
        )
        .await))
    }

    /// Repeats an activity with its ranges at other times: all copies or none. For operators.
    async fn activity_copy(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The original's id. It may be a draft, running or over.")] id: ActivityId,
        #[graphql(desc = "1 to 90 copies.")] input: Vec<ActivityCopyInput>,
        #[graphql(desc = "Approves the original's goods in each copy: 100,000 in total at most.", default = false)]
        with_offers: bool,
        #[graphql(desc = "Leaves out offers that cannot be approved, instead of rejecting the call.", default = false)]
        skip_invalid_offers: bool,
        #[graphql(desc = "Releases the copies at once, instead of leaving drafts.", default = false)] release: bool,
    ) -> Result<ActivityCopyPayload> {
        let request = get_request(context);
        let (actor, shop) = (request.require(OPERATOR)?, request.shop());
        let options = CopyOptions { with_offers, skip_invalid_offers, release };
        let (copies, user_errors) = split(transact!(request, |transaction| {
            campaign::copy_activity(transaction, shop, actor, id, &input, options).await
        }))?;
        let (activities, skipped_offers) =
            copies.map(|Copies { activities, skipped_offers }| (activities, skipped_offers)).unzip();
        Ok(ActivityCopyPayload { activities, skipped_offers: skipped_offers.unwrap_or_default(), user_errors })
    }

    /// Makes a draft public, and opens it to sellers. For operators.
    async fn activity_release(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The draft's id.")] id: ActivityId,
    ) -> Result<ActivityPayload> {
        let request = get_request(context);
        let actor = request.require(OPERATOR)?;
        ActivityPayload::new(transact!(request, |transaction| campaign::release_activity(
            transaction,
            request.shop(),
            actor,
            id
        )
        .await))
    }

    /// Deletes an activity that has not started, which frees its name and its time in the channel. For operators.
    async fn activity_delete(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The activity's id.")] id: ActivityId,
    ) -> Result<ActivityPayload> {
        let request = get_request(context);
        let actor = request.require(OPERATOR)?;
        ActivityPayload::new(transact!(request, |transaction| campaign::delete_activity(
            transaction,
            request.shop(),
            actor,
            id
        )
        .await))
    }
}

#[ComplexObject]
impl Activity {
    /// The status at the time of the request.
    async fn status(&self, context: &Context<'_>) -> ActivityStatus {
        self.get_status(get_request(context).now())
    }

    /// Its time slots, in the order of their starts. If it has more than `first`, those that have ended are left out
    /// first, and then the latest ones.
    async fn ranges(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The maximum number of ranges: 24 by default, 1,000 at most.")] first: Option<i32>,
    ) -> Result<Vec<Range>> {
        let limit = match first {
            None => DEFAULT_RANGE_COUNT,
            Some(first) => usize::try_from(first).ok().filter(|first| *first <= MAX_RANGES).ok_or_else(|| {
                Error::BadRequest(format!("`first` must be 0 to {MAX_RANGES} for `ranges`, not {first}."))
            })?,
        };
        let request = get_request(context);
        let ranges: Vec<Range> = request.load(self.id).await?.unwrap_or_default();
        Ok(if ranges.len() > limit { activity::select_current_ranges(ranges, limit, request.now()) } else { ranges })
    }

    /// How many ranges it has.
    async fn range_count(&self, context: &Context<'_>) -> Result<i32> {
        let ranges = get_request(context).load_shared::<Vec<Range>>(self.id).await?;
        Ok(ranges.map_or(0, |ranges| ranges.len() as i32))
    }

    /// The sellers with an approved application, ordered by id. Before `revealAt` it is empty, except for operators and
    /// the service.
    async fn sellers(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The page size: 20 by default, 100 at most.")] first: Option<i32>,
        #[graphql(desc = "The `endCursor` of the previous page.")] after: Option<String>,
    ) -> Result<Connection<Seller>> {
        let page = Page::new(first, after)?;
        let request = get_request(context);
        let is_visible = get_good_access(request, self.released, self.reveal_at) == GoodAccess::All;
        let key = is_visible.then(|| (self.id, page.clone()));
        let sellers: Vec<Seller> = request.load_optional(key).await?.unwrap_or_default();
        connection(&page, sellers, |seller| seller.id.clone())
    }

    /// What would go wrong if it ran unchanged, the most severe first. For operators.
    async fn preflight(&self, context: &Context<'_>) -> Result<Vec<Finding>> {
        let request = get_request(context);
        request.require(OPERATOR)?;
        Box::pin(preflight::list_findings(&mut *request.reads().acquire().await?, self, request.now())).await
    }

    /// Whether `activityPause` has stopped the sale of all its goods.
    async fn paused(&self, context: &Context<'_>) -> Result<bool> {
        is_activity_paused(get_request(context), self.id).await
    }

    /// How many of its applications have each status. For operators.
    async fn application_counts(&self, context: &Context<'_>) -> Nullable<ApplicationCounts> {
        let request = get_request(context);
        nullable(async {
            request.require(OPERATOR)?;
            Ok(Some(request.load(self.id).await?.unwrap_or_default()))
        })
        .await
    }
}

impl Load for Activity {
    type Key = ActivityId;

    const SHARING: Sharing = Sharing::Snapshot;

    async fn load(app: &App, ids: &[ActivityId]) -> Result<HashMap<ActivityId, Self>> {
        Ok(by_key(activity::list_by_ids(app.reads(), ids).await?, |activity| activity.id))
    }

    fn get_cache_keys(_: &Self::Key, _: Option<&Self>) -> KeySet {
        KeySet::EMPTY
    }
}

/// The released activities of a channel on a day.
impl Load for Vec<Activity> {
    type Key = (String, Day);

    const SHARING: Sharing = Sharing::Snapshot;

    async fn load(app: &App, keys: &[Self::Key]) -> Result<HashMap<Self::Key, Self>> {
        let activities = activity::list_released_on(app.reads(), keys, &app.platform.shop.time_zone).await?;
        Ok(grouped(activities.into_iter().map(|(index, activity)| (keys[index as usize].clone(), activity))))
    }

    /// Postgres rejects some dates that `Day` can hold.
    fn is_shareable((_, day): &Self::Key) -> bool {
        (1..=9999).contains(&day.0.year())
    }

    fn get_row_count(&self) -> usize {
        self.len()
    }

    fn get_cache_keys(_: &Self::Key, _: Option<&Self>) -> KeySet {
        KeySet::EMPTY
    }
}

impl Load for Vec<Seller> {
    type Key = (ActivityId, Page<SellerId>);

    const SHARING: Sharing = Sharing::Snapshot;

    async fn load(app: &App, keys: &[Self::Key]) -> Result<HashMap<Self::Key, Self>> {
        lists(keys, |ids, page| async move { application::approved_sellers(app.reads(), &ids, &page).await }).await
    }

    fn is_shareable((_, page): &Self::Key) -> bool {
        page.after.is_none()
    }

    fn get_row_count(&self) -> usize {
        self.len()
    }
}

impl Load for ApplicationCounts {
    type Key = ActivityId;

    async fn load(app: &App, ids: &[ActivityId]) -> Result<HashMap<ActivityId, Self>> {
        Ok(application::counts(app.reads(), ids).await?.into_iter().collect())
    }
}
