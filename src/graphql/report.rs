//! Sales reports, and the findings of a preflight.

use async_graphql::{ComplexObject, Context, Object};

use super::connection::{Connection, connection};
use super::context::get_request;
use super::roles::APPLICANTS;
use super::{Nullable, RequestContext, nullable};
use crate::activity::{Activity, ActivityId, Range, RangeId};
use crate::catalog::{Seller, SellerId};
use crate::platform::clock::Time;
use crate::platform::error::Result;
use crate::platform::page::Page;
use crate::promotion::{GoodId, PromotionGood};
use crate::report::preflight::Finding;
use crate::report::sales::{self, Filter, LineKey, ReportGrouping, SalesReport};
use crate::report::series::{self, SalesPoint, SeriesWindow};

#[derive(Default)]
pub struct ReportQuery;

#[Object]
impl ReportQuery {
    /// Sales totals for an activity, optionally filtered. For operators; a seller gets its own.
    async fn report(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The activity's id.")] activity_id: ActivityId,
        #[graphql(desc = "Only this range's goods.")] range_id: Option<RangeId>,
        #[graphql(desc = "Only this seller's goods. A seller always gets its own.")] seller_id: Option<SellerId>,
        #[graphql(desc = "Only this good.")] promotion_good_id: Option<GoodId>,
    ) -> Nullable<SalesReport> {
        let filter = Filter { activity_id, range_id, seller_id, good_id: promotion_good_id };
        nullable(async { Ok(load_lines(get_request(context), filter, None, &Page::new(None, None)?).await?.pop()) })
            .await
    }

    /// An activity's sales by range, seller or good. For operators; a seller gets its own.
    async fn reports(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The activity's id.")] activity_id: ActivityId,
        #[graphql(desc = "What to group the rows by.")] by: ReportGrouping,
        #[graphql(desc = "Only this range's goods.")] range_id: Option<RangeId>,
        #[graphql(desc = "Only this seller's goods. A seller always gets its own.")] seller_id: Option<SellerId>,
        #[graphql(desc = "The page size: 20 by default, 100 at most.")] first: Option<i32>,
        #[graphql(desc = "The `endCursor` of the previous page.")] after: Option<String>,
    ) -> Result<Connection<SalesReport>> {
        let filter = Filter { activity_id, range_id, seller_id, good_id: None };
        let page = Page::new(first, after)?;
        connection(&page, load_lines(get_request(context), filter, Some(by), &page).await?, SalesReport::get_key)
    }

    /// An activity's sales per interval, oldest first: one point for each interval, 1,440 at most. It includes every
    /// committed order. Empty for an unknown activity or range. For operators; a seller gets its own sales.
    async fn sales_series(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The activity's id.")] activity_id: ActivityId,
        #[graphql(desc = "Only this range's goods.")] range_id: Option<RangeId>,
        #[graphql(desc = "Only this good.")] promotion_good_id: Option<GoodId>,
        #[graphql(desc = "Only this seller's goods. A seller always gets its own.")] seller_id: Option<SellerId>,
        #[graphql(
            desc = "A time in the first interval. By default the first range's start, or 1,440 intervals before the end."
        )]
        from: Option<Time>,
        #[graphql(
            desc = "The end, rounded up to an interval. By default now; without `from`, at most the last hold's expiry."
        )]
        before: Option<Time>,
        #[graphql(
            desc = "The length of an interval: 1 to 86,400. A multiple of 60 for one good or seller.",
            default = 60
        )]
        interval_seconds: i32,
    ) -> Result<Vec<SalesPoint>> {
        let request = get_request(context);
        let seller_id = request.require(APPLICANTS)?.seller_id.clone().or(seller_id);
        let filter = Filter { activity_id, range_id, seller_id, good_id: promotion_good_id };
        let activity = request.load::<Activity>(activity_id).await?;
        let Some(activity) = activity.filter(|activity| request.can_view(activity.released)) else {
            return Ok(Vec::new());
        };
        let database = &request.get_stores().database;
        Box::pin(database.primary.cancel_on_failover(request.app.sales.catch_up(database))).await?;
        let window = SeriesWindow { from, before, interval_seconds };
        series::load_series(&database.reads, request.shop(), &activity, &filter, &window).await
    }
}

async fn load_lines(
    request: &RequestContext,
    mut filter: Filter,
    by: Option<ReportGrouping>,
    page: &Page<LineKey>,
) -> Result<Vec<SalesReport>> {
    filter.seller_id = request.require(APPLICANTS)?.seller_id.clone().or(filter.seller_id);
    if !request.can_view_activity(filter.activity_id).await? {
        return Ok(Vec::new());
    }
    sales::load_lines(request.reads(), request.shop(), &filter, by, page).await
}

#[ComplexObject]
impl SalesReport {
    /// The row's range, in a report by range.
    async fn range(&self, context: &Context<'_>) -> Nullable<Range> {
        nullable(get_request(context).load_optional(self.range_id)).await
    }

    /// The row's seller, in a report by seller.
    async fn seller(&self, context: &Context<'_>) -> Nullable<Seller> {
        nullable(get_request(context).load_optional(self.seller_id.clone())).await
    }

    /// The row's good, in a report by good.
    async fn promotion_good(&self, context: &Context<'_>) -> Nullable<PromotionGood> {
        nullable(get_request(context).load_optional(self.good_id)).await
    }
}

#[ComplexObject]
impl Finding {
    /// The good that it is about, if any.
    async fn promotion_good(&self, context: &Context<'_>) -> Nullable<PromotionGood> {
        nullable(get_request(context).load_optional(self.good_id)).await
    }
}
