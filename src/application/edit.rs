//! Edits pending applications, all or nothing, by the rules that apply to a nomination.

use async_graphql::InputObject;
use foldhash::HashSet;
use serde_json::{Map, Value, json};
use sqlx::PgConnection;

use super::audit::{LockedApplications, lock_applications};
use super::model::{Application, ApplicationId, ApplicationStatus};
use super::offer::{self, ApplicationChange, Offer, OfferAction, OfferOutcome};
use super::submit::check_open_to_sellers;
use super::validation::{ApplicationField, ApplicationValues};
use super::{read, store};
use crate::activity::{self, Range, RangeId, RangeSelector};
use crate::event::audit;
use crate::platform::caller::{Caller, Role};
use crate::platform::clock::Time;
use crate::platform::database::{Lock, column};
use crate::platform::error::{Code, Error, Problems, Result, RuleViolation};
use crate::platform::money::Exact;
use crate::platform::shop::Shop;

/// New values for a pending application. An omitted field keeps its value.
#[derive(InputObject)]
pub struct ApplicationUpdateInput {
    /// The application's id.
    id: ApplicationId,
    /// One of the activity's ranges. It cannot be combined with `hour`.
    range_id: Option<RangeId>,
    /// The short form of `rangeId`: the hour at which exactly one of the activity's ranges starts.
    hour: Option<i32>,
    /// From zero up to the catalogue price, and the application's `originalPrice`.
    price: Option<Exact>,
    /// From 1 up to the SKU's stock.
    quantity: Option<i32>,
    /// At least 1. A product's SKUs share it, so change all of their applications in one call.
    limit_per_shopper: Option<i32>,
    /// Up to 10 labels for the storefront, of 1 to 50 characters each.
    tags: Option<Vec<String>>,
}

impl ApplicationUpdateInput {
    /// The error is about the range's field.
    fn to_offer(&self, application: &Application, ranges: &[Range]) -> Result<Offer, String> {
        let find_range_id = || {
            let selector = RangeSelector::from_input(self.range_id, self.hour)?;
            selector.find_range(ranges).map(|range| range.id).map_err(|cause| format!("{selector} {cause}"))
        };
        Ok(Offer {
            sku_id: application.sku_id.clone(),
            range_id: (self.range_id.is_some() || self.hour.is_some()).then(find_range_id).transpose()?,
            price: self.price.map(|price| price.0),
            quantity: self.quantity,
            limit: self.limit_per_shopper,
            tags: self.tags.clone(),
            action: OfferAction::Edit,
        })
    }

    /// Returns the input field that is responsible for a violation of `field`.
    fn get_error_field(&self, field: ApplicationField) -> String {
        match field {
            ApplicationField::SkuId | ApplicationField::Status => "id".into(),
            ApplicationField::RangeId if self.range_id.is_none() && self.hour.is_some() => "hour".into(),
            field => field.to_string(),
        }
    }
}

/// Returns the applications in the order of `input`.
pub async fn update(
    connection: &mut PgConnection,
    shop: &Shop,
    actor: &Caller,
    input: &[ApplicationUpdateInput],
) -> Result<Vec<Application>> {
    Lock::Catalog.take_shared(connection).await?;
    let ids = column(input, |item| item.id);
    let format_path: fn(usize) -> String = |index| format!("input.{index}.id");
    let LockedApplications { applications, id_indexes, activities, mut problems, now } =
        lock_applications(connection, shop, actor, &ids, ApplicationStatus::Pending, format_path).await?;
    let mut seen_ids = HashSet::default();
    for (index, id) in ids.iter().enumerate().filter(|(_, id)| id.0 != 0 && !seen_ids.insert(**id)) {
        problems.add(Code::Invalid, format_path(index), format!("Application {id} is listed twice. Merge the items."));
    }

    let mut changes = Vec::new();
    for activity in &activities {
        let ranges = activity::list_ranges(&mut *connection, &[activity.id]).await?;
        let (mut offers, mut offer_indexes) = (Vec::new(), Vec::new());
        for (application, &index) in applications.iter().zip(&id_indexes) {
            if application.activity_id != activity.id {
                continue;
            }
            if actor.role == Role::Seller
                && let Err(error) = check_open_to_sellers(activity, now)
            {
                problems.add(Code::ApplicationsClosed, format_path(index), Error::detail(error));
                continue;
            }
            let path = format!("input.{index}.{}", input[index].get_error_field(ApplicationField::RangeId));
            if let Some(offer) = problems.check(path, input[index].to_offer(application, &ranges)) {
                offers.push(offer);
                offer_indexes.push(index);
            }
        }
        let outcomes = offer::evaluate_offers(connection, shop, actor, activity, &ranges, offers).await?;
        for (index, outcome) in offer_indexes.into_iter().zip(outcomes) {
            changes.extend(unpack_outcome(outcome, index, &input[index], &mut problems));
        }
    }
    problems.finish()?;

    store_changes(connection, actor, &changes, now).await?;
    let mut applications = read::by_ids(connection, &ids).await?;
    applications.sort_by_cached_key(|application| ids.iter().position(|id| *id == application.id));
    Ok(applications)
}

fn unpack_outcome(
    outcome: OfferOutcome,
    index: usize,
    item: &ApplicationUpdateInput,
    problems: &mut Problems,
) -> Option<ApplicationChange> {
    match outcome {
        OfferOutcome::Changed(change) => return Some(*change),
        OfferOutcome::Rejected(violations) => {
            for RuleViolation { code, path, message } in violations {
                problems.add(code, format_args!("input.{index}.{}", item.get_error_field(path)), message);
            }
        }
        OfferOutcome::Skipped | OfferOutcome::Unchanged => {}
    }
    None
}

/// The audit entry has the old and new values by application id.
async fn store_changes(
    connection: &mut PgConnection,
    actor: &Caller,
    changes: &[ApplicationChange],
    now: Time,
) -> Result<()> {
    let format_values =
        |ApplicationValues { range_id, price, quantity, limit_per_shopper, tags }: &ApplicationValues| -> Value {
            json!({ "rangeId": range_id, "price": price, "quantity": quantity, "limitPerShopper": limit_per_shopper, "tags": tags })
        };
    let (mut rows, mut old, mut new) = (Vec::new(), Map::new(), Map::new());
    for (existing, change) in changes.iter().filter_map(|change| Some((change.existing.as_ref()?, change))) {
        rows.push((existing.id, change.to_row()));
        old.insert(existing.id.to_string(), format_values(&existing.values));
        new.insert(existing.id.to_string(), format_values(&change.values));
    }
    store::update_applications(connection, actor.role == Role::Seller, &rows).await?;
    let ids = column(&rows, |(id, _)| *id);
    audit::record(connection, actor, now, "application.changed", &ids, json!({ "old": old, "new": new })).await
}
