//! Submits applications to an activity, all or nothing.

use async_graphql::InputObject;
use foldhash::HashMap;
use serde_json::json;
use sqlx::PgConnection;

use super::limit::ProductLimits;
use super::model::{Application, ApplicationStatus};
use super::read;
use super::store::{self, ApplicationRow};
use super::validation::{self, ApplicationField, ApplicationValues, ApplicationViolation, CatalogSku, RequestedValues};
use crate::activity::{self, Activity, ActivityId, Range, RangeId, RangeSelector};
use crate::catalog::SkuId;
use crate::event::audit;
use crate::platform::caller::{Caller, Role};
use crate::platform::clock::Time;
use crate::platform::database::{Lock, column};
use crate::platform::error::{Code, Problems, Result, RuleViolation};
use crate::platform::money::{Currency, Exact};
use crate::platform::shop::Shop;

/// An offer of one SKU.
#[derive(Clone, Debug, InputObject)]
pub struct ApplicationInput {
    /// A SKU in the catalogue; for a seller, one of its own.
    pub sku_id: SkuId,
    /// One of the activity's ranges. Give either `rangeId` or `hour`.
    pub range_id: Option<RangeId>,
    /// The short form of `rangeId`: the hour at which exactly one of the activity's ranges starts.
    pub hour: Option<i32>,
    /// From zero up to the catalogue price.
    pub price: Exact,
    /// From 1 up to the SKU's stock.
    pub quantity: i32,
    /// At least 1, and the same for all of the product's SKUs in the activity.
    #[graphql(default = 1)]
    pub limit_per_shopper: i32,
    /// Up to 10 labels for the storefront, of 1 to 50 characters each.
    pub tags: Option<Vec<String>>,
}

/// Validates each input against the stored applications and the inputs before it.
struct InputValidator<'a> {
    statuses: HashMap<&'a SkuId, ApplicationStatus>,
    limits: ProductLimits<'a>,
    ranges: &'a [Range],
    currency: Currency,
    now: Time,
}

/// Returns the applications in the order of `input`.
pub async fn submit(
    connection: &mut PgConnection,
    shop: &Shop,
    actor: &Caller,
    activity_id: ActivityId,
    input: &[ApplicationInput],
) -> Result<Vec<Application>> {
    Lock::Catalog.take_shared(connection).await?;
    let activity = activity::lock(connection, activity_id, "activityId").await?;
    let now = shop.now();
    let by_seller = actor.role == Role::Seller;
    if by_seller {
        check_open_to_sellers(&activity, now)?;
    }
    let ranges = activity::list_ranges(&mut *connection, &[activity_id]).await?;
    let sku_ids = input.iter().map(|item| &item.sku_id).filter(|id| !id.0.contains('\0')).collect();
    let skus = validation::load_catalog_skus(connection, sku_ids).await?;
    let existing = store::load_existing_applications(connection, activity_id, skus.values()).await?;
    let mut validator = InputValidator {
        statuses: existing.iter().map(|application| (&application.sku_id, application.status)).collect(),
        limits: ProductLimits::new(&existing),
        ranges: &ranges,
        currency: shop.currency,
        now,
    };

    let mut problems = Problems::default();
    let mut validated = Vec::with_capacity(input.len());
    for (index, item) in input.iter().enumerate() {
        let mut report = |RuleViolation { code, path, message }: ApplicationViolation| {
            problems.add(code, format_args!("input.{index}.{path}"), message);
        };
        let Some(sku) = skus.get(&item.sku_id).filter(|sku| actor.covers(sku.seller_id.as_ref())) else {
            report(ApplicationViolation::unknown_sku(&item.sku_id));
            continue;
        };
        if by_seller && sku.blocks_seller {
            report(ApplicationViolation::blocked_seller(&item.sku_id));
        }
        match validator.validate(item, sku) {
            Ok(values) => validated.push((sku, values)),
            Err(violations) => violations.into_iter().for_each(report),
        }
    }
    problems.finish()?;

    let rows = column(&validated, |(sku, values)| ApplicationRow { sku, values, status: ApplicationStatus::Pending });
    let ids = store::insert_applications(connection, activity_id, by_seller, &rows, now).await?;
    audit::record(connection, actor, now, "application.submitted", &ids, json!({ "activityId": activity_id })).await?;
    let mut applications = read::by_ids(connection, &ids).await?;
    applications.sort_by_key(|application| application.id);
    Ok(applications)
}

pub fn check_open_to_sellers(activity: &Activity, now: Time) -> Result<()> {
    if !activity.released {
        Err(activity::not_found("activityId"))
    } else if !activity.accepts_applications(now) {
        let message = match activity.apply_deadline {
            Some(deadline) => {
                format!("Applications to activity {} closed at {deadline}. Ask an operator.", activity.id)
            }
            None => format!("Activity {} has no `applyDeadline`, so only operators can submit to it.", activity.id),
        };
        Err(Code::ApplicationsClosed.at("activityId", message).into())
    } else {
        Ok(())
    }
}

impl<'a> InputValidator<'a> {
    fn validate(
        &mut self,
        input: &ApplicationInput,
        sku: &'a CatalogSku,
    ) -> Result<ApplicationValues, Vec<ApplicationViolation>> {
        let sku_id = &sku.sku_id;
        match self.statuses.insert(sku_id, ApplicationStatus::Pending) {
            Some(ApplicationStatus::Rejected) => return Err(vec![ApplicationViolation::already_rejected(sku_id)]),
            Some(_) => {
                let message = format!(
                    "SKU {sku_id} already has an application in this activity. If it is pending, withdraw it first."
                );
                return Err(vec![RuleViolation::new(Code::DuplicateSku, ApplicationField::SkuId, message)]);
            }
            None => {}
        }

        let (limit, tags) = (input.limit_per_shopper, input.tags.as_deref().unwrap_or_default());
        let range = RangeSelector::from_input(input.range_id, input.hour)
            .map_err(|message| vec![RuleViolation::new(Code::Invalid, ApplicationField::RangeId, message)])?;
        let requested =
            RequestedValues { range: Some(range), price: input.price.0, quantity: input.quantity, limit, tags };
        let values = requested.validate(sku, self.ranges, self.currency, self.now);
        // A limit below 1 is already a violation, and must not become the product's limit.
        match (limit >= 1).then(|| self.limits.request_limit(&sku.product_id, limit)) {
            Some(Err(conflict)) => Err(values.err().into_iter().flatten().chain([conflict]).collect()),
            _ => values,
        }
    }
}
