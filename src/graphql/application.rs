//! Applications and their audit.

use async_graphql::{ComplexObject, Context, Object, SimpleObject};

use super::connection::{Connection, connection};
use super::context::get_request;
use super::roles::{APPLICANTS, OPERATOR};
use super::{Nullable, nullable, pricing, split, within_bulk_limit};
use crate::activity::{Activity, ActivityId, Range, RangeId};
use crate::application::{
    self, Application, ApplicationId, ApplicationInput, ApplicationStatus, ApplicationUpdateInput,
};
use crate::campaign;
use crate::catalog::{Seller, SellerId, Sku, SkuId};
use crate::platform::error::{Result, UserError};
use crate::platform::money::Money;
use crate::platform::page::Page;
use crate::pricing::LowestPriceKey;
use crate::promotion::{GoodId, PromotionGood};

#[derive(Default)]
pub struct ApplicationQuery;

#[Object]
impl ApplicationQuery {
    /// An activity's applications, the oldest first. For operators; a seller gets its own.
    async fn applications(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The activity's id.")] activity_id: ActivityId,
        #[graphql(desc = "Only those with this status.")] status: Option<ApplicationStatus>,
        #[graphql(desc = "Only this seller's. A seller always gets its own.")] seller_id: Option<SellerId>,
        #[graphql(desc = "Only those for this range.")] range_id: Option<RangeId>,
        #[graphql(desc = "Only those for this SKU.")] sku_id: Option<SkuId>,
        #[graphql(desc = "Only those whose name contains this text, in any case.")] search: Option<String>,
        #[graphql(desc = "Only those whose `price` is at least this many percent below `originalPrice`.")]
        min_discount_percent: Option<i32>,
        #[graphql(desc = "The page size: 20 by default, 100 at most.")] first: Option<i32>,
        #[graphql(desc = "The `endCursor` of the previous page.")] after: Option<String>,
    ) -> Result<Connection<Application>> {
        let request = get_request(context);
        let seller_id = request.require(APPLICANTS)?.seller_id.clone().or(seller_id);
        let filter =
            application::Filter { activity_id, status, seller_id, range_id, sku_id, search, min_discount_percent };
        let page = Page::new(first, after)?;
        let is_visible = request.can_view_activity(activity_id).await?;
        let applications =
            if is_visible { application::list(request.reads(), &filter, &page).await? } else { Vec::new() };
        connection(&page, applications, |application| application.id)
    }
}

/// The result of a change to applications, all or nothing.
#[derive(SimpleObject)]
struct ApplicationsPayload {
    /// In the order of the request; empty if it was rejected.
    applications: Vec<Application>,
    /// One error for each invalid item.
    user_errors: Vec<UserError>,
}

fn build_payload(outcome: Result<Vec<Application>>) -> Result<ApplicationsPayload> {
    split(outcome).map(|(applications, user_errors)| ApplicationsPayload {
        applications: applications.unwrap_or_default(),
        user_errors,
    })
}

#[derive(Default)]
pub struct ApplicationMutation;

#[Object]
impl ApplicationMutation {
    /// Submits applications. A seller can submit its own SKUs until the deadline, and an operator any SKU
    /// until its range ends.
    async fn applications_submit(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The activity's id.")] activity_id: ActivityId,
        #[graphql(desc = "Up to 1,000, over any of its ranges.")] input: Vec<ApplicationInput>,
    ) -> Result<ApplicationsPayload> {
        let request = get_request(context);
        let actor = request.require(APPLICANTS)?;
        build_payload(transact!(request, |transaction| {
            within_bulk_limit("input", &input)?;
            application::submit(transaction, request.shop(), actor, activity_id, &input).await
        }))
    }

    /// Changes pending applications. For their seller until the activity's deadline, and for operators.
    async fn applications_update(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Up to 1,000, of any activities.")] input: Vec<ApplicationUpdateInput>,
    ) -> Result<ApplicationsPayload> {
        let request = get_request(context);
        let actor = request.require(APPLICANTS)?;
        build_payload(transact!(request, |transaction| {
            within_bulk_limit("input", &input)?;
            application::update(transaction, request.shop(), actor, &input).await
        }))
    }

    /// Makes rejected applications pending again. One whose product now has another `limitPerShopper` in the activity
    /// takes that limit. For operators.
    async fn applications_reopen(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Up to 1,000, of any activities.")] ids: Vec<ApplicationId>,
    ) -> Result<ApplicationsPayload> {
        let request = get_request(context);
        let actor = request.require(OPERATOR)?;
        build_payload(transact!(request, |transaction| {
            within_bulk_limit("ids", &ids)?;
            application::reopen(transaction, request.shop(), actor, &ids).await
        }))
    }

    /// Withdraws pending applications. For their seller, and for operators.
    async fn applications_withdraw(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Up to 1,000.")] ids: Vec<ApplicationId>,
    ) -> Result<ApplicationsPayload> {
        let request = get_request(context);
        let actor = request.require(APPLICANTS)?;
        build_payload(transact!(request, |transaction| {
            within_bulk_limit("ids", &ids)?;
            application::withdraw(transaction, request.shop(), actor, &ids).await
        }))
    }

    /// Validates pending applications against the catalogue again, and creates their promotion goods. For operators.
    async fn applications_approve(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Up to 1,000, of any activities.")] ids: Vec<ApplicationId>,
        #[graphql(desc = "The reviewed `revision` of each of `ids`. If one has been edited since, none is approved.")]
        revisions: Option<Vec<i32>>,
    ) -> Result<ApplicationsPayload> {
        let request = get_request(context);
        let actor = request.require(OPERATOR)?;
        build_payload(transact!(request, |transaction| {
            within_bulk_limit("ids", &ids)?;
            let approved = campaign::approve(transaction, request.shop(), actor, &ids).await?;
            if let Some(revisions) = &revisions {
                application::check_revisions(&approved, &ids, revisions)?;
            }
            Ok(approved)
        }))
    }

    /// Rejects pending applications; their SKUs cannot be submitted to the activity again. For operators.
    async fn applications_reject(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Up to 1,000, of any activities.")] ids: Vec<ApplicationId>,
        #[graphql(desc = "1 to 500 characters, shown to the sellers.")] reason: String,
    ) -> Result<ApplicationsPayload> {
        let request = get_request(context);
        let actor = request.require(OPERATOR)?;
        build_payload(transact!(request, |transaction| {
            within_bulk_limit("ids", &ids)?;
            application::reject(transaction, request.shop(), actor, &ids, &reason).await
        }))
    }
}

#[ComplexObject]
impl Application {
    /// Its range; null if none is assigned yet.
    async fn range(&self, context: &Context<'_>) -> Nullable<Range> {
        nullable(get_request(context).load_optional(self.range_id)).await
    }

    /// Null for the host shop's own products.
    async fn seller(&self, context: &Context<'_>) -> Nullable<Seller> {
        nullable(get_request(context).load_optional(self.seller_id.clone())).await
    }

    /// The SKU, with its current catalogue values.
    async fn sku(&self, context: &Context<'_>) -> Result<Sku> {
        get_request(context).load_required(self.sku_id.clone()).await
    }

    /// The lowest price in the 30 days before its range starts, or before its activity starts if it has no range.
    /// Future price rules and unrevealed goods are included.
    #[graphql(name = "lowestPrice30Days")]
    async fn lowest_price(&self, context: &Context<'_>) -> Result<Money> {
        let request = get_request(context);
        let starts_at = match request.load_optional::<Range>(self.range_id).await? {
            Some(range) => range.starts_at,
            None => request.load_required::<Activity>(self.activity_id).await?.starts_at,
        };
        let key = LowestPriceKey { sku_id: self.sku_id.clone(), starts_at, includes_private: true };
        pricing::load_lowest_price(request, key).await
    }

    /// The good that its approval created.
    async fn promotion_good(&self, context: &Context<'_>) -> Nullable<PromotionGood> {
        let id = (self.status == ApplicationStatus::Approved).then_some(GoodId(self.id.0));
        nullable(get_request(context).load_optional(id)).await
    }
}
