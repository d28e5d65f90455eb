//! The rules on price, quantity and time that an application must satisfy on submission, and again on approval.

use std::fmt;

use foldhash::HashMap;
use rust_decimal::Decimal;
use sqlx::{FromRow, PgConnection};

use crate::activity::{Range, RangeId, RangeSelector};
use crate::catalog::{ProductId, SellerId, SkuId};
use crate::platform::clock::Time;
use crate::platform::error::{Code, Result, RuleViolation};
use crate::platform::money::{Currency, Money};
use crate::platform::text;

const MAX_TAGS: usize = 10;

/// The current catalog data of a SKU and its product.
#[derive(FromRow)]
pub struct CatalogSku {
    pub sku_id: SkuId,
    pub product_id: ProductId,
    pub seller_id: Option<SellerId>,
    pub price: Money,
    pub stock: i32,
    pub discontinued: bool,
    pub name: String,
    pub image_url: Option<String>,
    pub specs_json: String,
    /// Whether its own seller is among its blocked sellers.
    pub blocks_seller: bool,
}

/// The caller holds the catalog lock in shared mode, so the result stays valid until it commits.
pub async fn load_catalog_skus(connection: &mut PgConnection, ids: Vec<&SkuId>) -> Result<HashMap<SkuId, CatalogSku>> {
    let skus: Vec<CatalogSku> = sqlx::query_as(
        "SELECT s.id AS sku_id, s.product_id, p.seller_id, s.price, s.stock, s.discontinued,
                p.name, p.image_url, s.specs::text AS specs_json,
                coalesce(p.seller_id = ANY(s.blocked_seller_ids), false) AS blocks_seller
         FROM skus s JOIN products p ON p.id = s.product_id
         WHERE s.id = ANY($1)",
    )
    .bind(ids)
    .fetch_all(connection)
    .await?;
    Ok(skus.into_iter().map(|sku| (sku.sku_id.clone(), sku)).collect())
}

/// A field of an application. `Display` gives its GraphQL name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ApplicationField {
    SkuId,
    RangeId,
    Hour,
    Price,
    Quantity,
    LimitPerShopper,
    Tags,
    Status,
}

impl fmt::Display for ApplicationField {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::SkuId => "skuId",
            Self::RangeId => "rangeId",
            Self::Hour => "hour",
            Self::Price => "price",
            Self::Quantity => "quantity",
            Self::LimitPerShopper => "limitPerShopper",
            Self::Tags => "tags",
            Self::Status => "status",
        })
    }
}

pub type ApplicationViolation = RuleViolation<ApplicationField>;

impl ApplicationViolation {
    pub(super) fn unknown_sku(sku_id: &SkuId) -> Self {
        Self::new(Code::NotFound, ApplicationField::SkuId, format!("There is no SKU {sku_id} for you to enter."))
    }

    pub(super) fn blocked_seller(sku_id: &SkuId) -> Self {
        Self::new(Code::Invalid, ApplicationField::SkuId, format!("You are blocked from selling SKU {sku_id}."))
    }

    pub(super) fn already_rejected(sku_id: &SkuId) -> Self {
        let message =
            format!("SKU {sku_id} was rejected from this activity. Only an operator can reopen its application.");
        Self::new(Code::AlreadyRejected, ApplicationField::SkuId, message)
    }
}

/// The validated values of an application.
#[derive(Clone, PartialEq, FromRow)]
pub struct ApplicationValues {
    pub range_id: Option<RangeId>,
    pub price: Money,
    pub quantity: i32,
    pub limit_per_shopper: i32,
    pub tags: Vec<String>,
}

/// The values of an application before validation.
pub struct RequestedValues<'a> {
    pub range: Option<RangeSelector>,
    pub price: Decimal,
    pub quantity: i32,
    pub limit: i32,
    pub tags: &'a [String],
}

impl RequestedValues<'_> {
    pub fn validate(
        &self,
        sku: &CatalogSku,
        ranges: &[Range],
        currency: Currency,
        now: Time,
    ) -> Result<ApplicationValues, Vec<ApplicationViolation>> {
        let Self { range: selector, quantity, limit, .. } = *self;
        let found = selector.map(|selector| selector.find_range(ranges).map_err(|cause| format!("{selector} {cause}")));
        let range = found.clone().and_then(Result::ok);
        let price = currency.price(self.price);
        // Without a range, the application only needs some range that has not ended.
        let deadline = if selector.is_some() { range } else { ranges.iter().max_by_key(|range| range.ends_at) };
        let mut violations = find_violations(sku, deadline, price.clone().ok(), quantity, now);
        let mut report = |field, message| violations.push(RuleViolation::new(Code::Invalid, field, message));
        if let Some(Err(message)) = found {
            report(ApplicationField::RangeId, message);
        }
        if limit < 1 {
            report(ApplicationField::LimitPerShopper, format!("A limit is at least 1, not {limit}."));
        }
        let price = price.map_err(|message| report(ApplicationField::Price, message));
        let tags = validate_tags(self.tags).map_err(|message| report(ApplicationField::Tags, message));
        match (price, tags) {
            (Ok(price), Ok(tags)) if violations.is_empty() => {
                let range_id = range.map(|range| range.id);
                Ok(ApplicationValues { range_id, price, quantity, limit_per_shopper: limit, tags })
            }
            _ => {
                if let Some(RangeSelector::TimeOfDay { .. }) = selector {
                    let range_violations = violations.iter_mut().filter(|rule| rule.path == ApplicationField::RangeId);
                    range_violations.for_each(|rule| rule.path = ApplicationField::Hour);
                }
                Err(violations)
            }
        }
    }

    /// `self.range` must select by id.
    pub fn matches(&self, values: &ApplicationValues) -> bool {
        self.range == values.range_id.map(RangeSelector::Id)
            && (self.price, self.quantity, self.limit)
                == (values.price.amount(), values.quantity, values.limit_per_shopper)
            && self.tags == values.tags
    }
}

/// Returns the tags trimmed and without duplicates.
pub fn validate_tags(input: &[String]) -> Result<Vec<String>, String> {
    if input.len() > MAX_TAGS {
        return Err(format!("A good has {MAX_TAGS} tags at most, not {}.", input.len()));
    }
    let mut tags = Vec::new();
    for tag in input {
        let tag = text::trimmed("A tag", tag, 1..=50)?.to_owned();
        if !tags.contains(&tag) {
            tags.push(tag);
        }
    }
    Ok(tags)
}

/// Checks the rules that depend on the catalog or the clock, and so can change between submission and approval.
pub fn find_violations(
    sku: &CatalogSku,
    range: Option<&Range>,
    price: Option<Money>,
    quantity: i32,
    now: Time,
) -> Vec<ApplicationViolation> {
    let CatalogSku { sku_id, stock, .. } = sku;
    let mut violations = Vec::new();
    let mut report = |code, field, message: String| violations.push(RuleViolation::new(code, field, message));
    if sku.discontinued {
        report(Code::Invalid, ApplicationField::SkuId, format!("SKU {sku_id} is discontinued."));
    }
    if let Some(range) = range.filter(|range| now >= range.ends_at) {
        let message = format!("Range {} ended at {}. Choose a later range.", range.format_label(), range.ends_at);
        report(Code::ApplicationsClosed, ApplicationField::RangeId, message);
    }
    if let Some(price) = price.filter(|price| *price > sku.price) {
        let message = format!("The price {price} is above SKU {sku_id}'s catalogue price, {}.", sku.price);
        report(Code::Invalid, ApplicationField::Price, message);
    }
    if quantity < 1 {
        report(Code::Invalid, ApplicationField::Quantity, format!("A quantity is at least 1, not {quantity}."));
    } else if quantity > *stock {
        let message = format!("The quantity {quantity} is above SKU {sku_id}'s stock, {stock}.");
        report(Code::Invalid, ApplicationField::Quantity, message);
    }
    violations
}
