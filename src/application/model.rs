//! The application record and its statuses.

use async_graphql::{Enum, SimpleObject};
use sqlx::FromRow;

use crate::activity::{ActivityId, RangeId};
use crate::catalog::{ProductId, SellerId, SkuId, Spec};
use crate::platform::clock::Time;
use crate::platform::money::Money;

crate::serial_id!(ApplicationId);

/// An offer to sell one SKU in an activity. Operators can read all applications, and a seller its own.
#[derive(Clone, Debug, FromRow, SimpleObject)]
#[graphql(complex)]
pub struct Application {
    /// Its id.
    pub id: ApplicationId,
    /// Its status.
    pub status: ApplicationStatus,
    /// Why it was rejected.
    pub reject_reason: Option<String>,
    #[graphql(skip)]
    pub activity_id: ActivityId,
    #[graphql(skip)]
    pub range_id: Option<RangeId>,
    #[graphql(skip)]
    pub sku_id: SkuId,
    #[graphql(skip)]
    pub product_id: ProductId,
    #[graphql(skip)]
    pub seller_id: Option<SellerId>,
    /// 1 at submission, and incremented by each change to its values. See `applicationsApprove(revisions:)`.
    pub revision: i32,
    /// Whether its seller submitted or edited it, rather than only operators.
    pub by_seller: bool,
    /// The product's name when it was submitted.
    pub name: String,
    /// The SKU's specs when it was submitted.
    #[sqlx(json)]
    pub specs: Vec<Spec>,
    /// The flash price.
    pub price: Money,
    /// The catalogue price when it was submitted.
    pub original_price: Money,
    /// The number of units offered.
    pub quantity: i32,
    /// The maximum number of units that a shopper may buy, over all SKUs of the product.
    pub limit_per_shopper: i32,
    /// Labels for the storefront.
    pub tags: Vec<String>,
    /// When it was submitted.
    pub created_at: Time,
}

/// The values of an approved application that its promotion good is created from.
pub struct ApprovedApplication<'a> {
    pub id: ApplicationId,
    pub activity_id: ActivityId,
    pub range_id: Option<RangeId>,
    pub product_id: &'a ProductId,
    pub sku_id: &'a SkuId,
    pub seller_id: Option<&'a SellerId>,
    pub original_price: Money,
    pub price: Money,
    pub quantity: i32,
    pub limit_per_shopper: i32,
}

impl<'a> From<&'a Application> for ApprovedApplication<'a> {
    fn from(application: &'a Application) -> Self {
        let Application { id, activity_id, range_id, price, quantity, limit_per_shopper, .. } = *application;
        let Application { product_id, sku_id, .. } = application;
        let (seller_id, original_price) = (application.seller_id.as_ref(), application.original_price);
        Self {
            id,
            activity_id,
            range_id,
            product_id,
            sku_id,
            seller_id,
            original_price,
            price,
            quantity,
            limit_per_shopper,
        }
    }
}

/// The status of an application.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum, sqlx::Type)]
#[sqlx(type_name = "application_status", rename_all = "lowercase")]
pub enum ApplicationStatus {
    /// Waiting for an operator's approval.
    Pending,
    /// It has become a promotion good.
    Approved,
    /// Rejected. Its SKU cannot be submitted to this activity again, but an operator can reopen it.
    Rejected,
    /// Withdrawn. Its SKU can be submitted again.
    Withdrawn,
}

/// How many of an activity's applications have each status.
#[derive(Clone, Debug, Default, FromRow, SimpleObject)]
pub struct ApplicationCounts {
    /// Waiting for an operator's approval.
    pub pending: i32,
    /// Approved, with a promotion good each.
    pub approved: i32,
    /// Rejected.
    pub rejected: i32,
    /// Withdrawn.
    pub withdrawn: i32,
}
