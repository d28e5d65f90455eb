//! The rule that all SKUs of a product share one per-shopper limit within an activity.

use foldhash::HashMap;

use super::model::ApplicationStatus;
use super::store::ExistingApplication;
use super::validation::{ApplicationField, ApplicationViolation};
use crate::catalog::ProductId;
use crate::platform::error::{Code, RuleViolation};

/// The limit of each product: that of its stored applications, or else the first one requested.
pub struct ProductLimits<'a>(HashMap<&'a ProductId, ProductLimit>);

struct ProductLimit {
    limit: i32,
    is_stored: bool,
    /// The first requested limit that differs from `limit`, unless `limit` is stored.
    conflicting_limit: Option<i32>,
}

impl<'a> ProductLimits<'a> {
    /// `applications` are the stored applications that keep their limit.
    pub fn new(applications: impl IntoIterator<Item = &'a ExistingApplication>) -> Self {
        let active = applications.into_iter().filter(|application| application.status != ApplicationStatus::Rejected);
        let limits = active.map(|application| {
            let limit = application.values.limit_per_shopper;
            (&application.product_id, ProductLimit { limit, is_stored: true, conflicting_limit: None })
        });
        Self(limits.collect())
    }

    /// Requests `limit` for a SKU of the product. Fails if the product already has another limit.
    pub fn request_limit(&mut self, product_id: &'a ProductId, limit: i32) -> Result<(), ApplicationViolation> {
        let current =
            self.0.entry(product_id).or_insert(ProductLimit { limit, is_stored: false, conflicting_limit: None });
        if current.limit == limit {
            return Ok(());
        }
        if !current.is_stored {
            current.conflicting_limit.get_or_insert(limit);
        }
        Err(describe_conflict(product_id, current.limit))
    }

    /// Returns the product's limit after all requests. Fails if they conflict and no stored limit takes precedence.
    pub fn get_final_limit(&self, product_id: &ProductId) -> Result<Option<i32>, ApplicationViolation> {
        match self.0.get(product_id) {
            Some(ProductLimit { conflicting_limit: Some(limit), .. }) => Err(describe_conflict(product_id, *limit)),
            current => Ok(current.map(|current| current.limit)),
        }
    }
}

fn describe_conflict(product_id: &ProductId, other_limit: i32) -> ApplicationViolation {
    let message = format!("Product {product_id} has the limit {other_limit} here. All its SKUs share it.");
    RuleViolation::new(Code::Invalid, ApplicationField::LimitPerShopper, message)
}
