//! Offers from a spreadsheet or an edit. Each creates, changes or approves one application, and is evaluated
//! separately, so that the valid offers can be applied without the invalid ones.

use foldhash::{HashMap, HashSet};
use rust_decimal::Decimal;
use serde_json::json;
use sqlx::PgConnection;

use super::audit::{DecisionEvent, record_decisions};
use super::limit::ProductLimits;
use super::model::ApplicationStatus::{Approved, Pending, Rejected};
use super::model::{ApplicationId, ApplicationStatus, ApprovedApplication};
use super::store::{self, ApplicationRow, ExistingApplication};
use super::validation::{self, ApplicationField, ApplicationValues, ApplicationViolation, CatalogSku, RequestedValues};
use crate::activity::{Activity, ActivityId, Range, RangeId, RangeSelector, overlap};
use crate::catalog::SkuId;
use crate::event::audit;
use crate::platform::caller::{Caller, Role};
use crate::platform::clock::Time;
use crate::platform::database::column;
use crate::platform::error::{Code, Result, RuleViolation};
use crate::platform::money::Currency;
use crate::platform::shop::Shop;

/// The characters that separate the tags in a cell.
pub const TAG_SEPARATORS: [char; 7] = [',', ';', '|', '\n', '，', '；', '、'];

/// A field that is `None` keeps the application's current value.
pub struct Offer {
    pub sku_id: SkuId,
    pub range_id: Option<RangeId>,
    pub price: Option<Decimal>,
    pub quantity: Option<i32>,
    pub limit: Option<i32>,
    pub tags: Option<Vec<String>>,
    pub action: OfferAction,
}

#[derive(Clone, Copy, PartialEq)]
pub enum OfferAction {
    /// Make the application pending.
    Nominate,
    /// Change a pending application, whoever submitted it.
    Edit,
    /// Put the SKU on sale. `status` is the Status cell of an export's row.
    Schedule { status: Option<ApplicationStatus> },
    /// Verify that the SKU has no pending or approved application, as a `withdrawn` or `rejected` row states.
    /// `is_superseded` if the file has another row for the SKU that is not closed, as after a second application.
    VerifyClosed { is_superseded: bool },
}

pub enum OfferOutcome {
    Rejected(Vec<ApplicationViolation>),
    /// A verified closed application, or a seller's pending one that the offer does not explicitly approve.
    Skipped,
    Unchanged,
    Changed(Box<ApplicationChange>),
}

pub struct ApplicationChange {
    pub sku: CatalogSku,
    pub existing: Option<ExistingApplication>,
    pub status: ApplicationStatus,
    pub values: ApplicationValues,
    /// A new application without a limit takes its product's.
    inherits_limit: bool,
}

struct OfferEvaluator<'a> {
    actor: &'a Caller,
    activity: &'a Activity,
    ranges: &'a [Range],
    withdrawn_skus: HashSet<SkuId>,
    currency: Currency,
    now: Time,
}

/// Returns an outcome per offer, and writes nothing. `offers` must include all of the file's offers for their
/// products, and change each SKU at most once.
pub async fn evaluate_offers(
    connection: &mut PgConnection,
    shop: &Shop,
    actor: &Caller,
    activity: &Activity,
    ranges: &[Range],
    offers: Vec<Offer>,
) -> Result<Vec<OfferOutcome>> {
    let mut skus = validation::load_catalog_skus(connection, column(&offers, |offer| &offer.sku_id)).await?;
    // Another seller's SKU gets the same outcome as one that does not exist.
    skus.retain(|_, sku| actor.covers(sku.seller_id.as_ref()));
    let applications = store::load_existing_applications(connection, activity.id, skus.values()).await?;
    let by_sku: HashMap<_, _> = applications.iter().map(|application| (&application.sku_id, application)).collect();
    let possibly_withdrawn = offers.iter().filter(|offer| match offer.action {
        OfferAction::Schedule { status: Some(_) } => !by_sku.contains_key(&offer.sku_id),
        action => action == OfferAction::VerifyClosed { is_superseded: true },
    });
    let withdrawn_skus =
        load_withdrawn_skus(connection, activity.id, column(possibly_withdrawn, |offer| &offer.sku_id)).await?;

    let evaluator =
        OfferEvaluator { actor, activity, ranges, withdrawn_skus, currency: shop.currency, now: shop.now() };
    let evaluate = |offer: Offer| {
        let existing = by_sku.get(&offer.sku_id).copied();
        let outcome = if let OfferAction::VerifyClosed { is_superseded } = offer.action {
            // A superseded row describes an earlier application, if the SKU has a withdrawn one.
            verify_closed(existing.filter(|_| !(is_superseded && evaluator.withdrawn_skus.contains(&offer.sku_id))))
        } else {
            evaluator.evaluate(&offer, skus.remove(&offer.sku_id), existing)
        };
        outcome.unwrap_or_else(|violation| OfferOutcome::Rejected(vec![violation]))
    };
    let mut outcomes: Vec<_> = offers.into_iter().map(evaluate).collect();
    reject_overlaps(connection, &mut outcomes, ranges, evaluator.now).await?;
    resolve_limits(&mut outcomes, &applications);
    Ok(outcomes)
}

/// Rejects the changes that would put a SKU on sale in two ranges at once.
async fn reject_overlaps(
    connection: &mut PgConnection,
    outcomes: &mut [OfferOutcome],
    ranges: &[Range],
    now: Time,
) -> Result<()> {
    let (indexes, offers): (Vec<usize>, Vec<_>) = (outcomes.iter().enumerate())
        .filter_map(|(index, outcome)| Some((index, outcome.as_change()?.get_sale_key())))
        .unzip();
    for (offer_index, message) in overlap::find_overlaps(connection, &offers, ranges, now).await? {
        let violation = RuleViolation::new(Code::DuplicateSku, ApplicationField::SkuId, message);
        outcomes[indexes[offer_index]] = OfferOutcome::Rejected(vec![violation]);
    }
    Ok(())
}

/// A file may be older than the application, so a closed row never closes one.
fn verify_closed(existing: Option<&ExistingApplication>) -> Result<OfferOutcome, ApplicationViolation> {
    let message = match existing {
        Some(ExistingApplication { sku_id, status: Pending, .. }) => format!(
            "SKU {sku_id} has a pending application, and an import does not withdraw or reject one. \
             Use applicationsWithdraw or applicationsReject, or delete the row."
        ),
        Some(ExistingApplication { sku_id, status: Approved, .. }) => format!(
            "SKU {sku_id} is approved, and an import does not take a good off sale. \
             Pause it with promotionGoodPause, and delete the row."
        ),
        _ => return Ok(OfferOutcome::Skipped),
    };
    Err(RuleViolation::new(Code::WrongStatus, ApplicationField::Status, message))
}

impl OfferEvaluator<'_> {
    fn evaluate(
        &self,
        offer: &Offer,
        sku: Option<CatalogSku>,
        existing: Option<&ExistingApplication>,
    ) -> Result<OfferOutcome, ApplicationViolation> {
        let Offer { sku_id, action, .. } = offer;
        let reject = |code, message: String| Err(RuleViolation::new(code, ApplicationField::SkuId, message));
        let sku = sku.ok_or_else(|| ApplicationViolation::unknown_sku(sku_id))?;
        let is_seller = self.actor.role == Role::Seller;
        if is_seller && sku.blocks_seller {
            return Err(ApplicationViolation::blocked_seller(sku_id));
        } else if existing.is_some_and(|existing| !self.actor.covers(existing.seller_id.as_ref())) {
            return reject(Code::DuplicateSku, format!("SKU {sku_id} has an application from its former seller."));
        }
        match (existing.map(|existing| (existing.status, existing.by_seller)), action) {
            (Some((Rejected, _)), _) => return Err(ApplicationViolation::already_rejected(sku_id)),
            (Some((_, true)), OfferAction::Nominate) if !is_seller => {
                let message = format!("SKU {sku_id} already has an application from its seller in this activity.");
                return reject(Code::DuplicateSku, message);
            }
            (Some((Pending, true)), OfferAction::Schedule { status }) if *status != Some(Approved) => {
                return Ok(OfferOutcome::Skipped);
            }
            (None, OfferAction::Schedule { status: Some(_) }) if self.withdrawn_skus.contains(sku_id) => {
                let message =
                    format!("SKU {sku_id} has been withdrawn. Delete the row, or clear its status to enter it again.");
                return reject(Code::WrongStatus, message);
            }
            _ => {}
        }

        let current = existing.map(|existing| &existing.values);
        let current_range =
            self.ranges.iter().find(|range| Some(range.id) == current.and_then(|values| values.range_id));
        let price = offer.price.or(current.map(|values| values.price.amount()));
        let (Some(price), Some(quantity)) = (price, offer.quantity.or(current.map(|values| values.quantity))) else {
            let message = format!("SKU {sku_id} is not nominated, so its row needs a price and a quantity.");
            return reject(Code::NotFound, message);
        };
        let limit = offer.limit.or(current.map(|values| values.limit_per_shopper));
        let current_tags = current.map(|values| &values.tags);
        let tags = offer.tags.as_ref().filter(|tags| current_tags.is_none_or(|current| !is_export_of(tags, current)));
        let requested = RequestedValues {
            range: offer.range_id.or(current_range.map(|range| range.id)).map(RangeSelector::Id),
            price,
            quantity,
            limit: limit.unwrap_or(1),
            tags: tags.or(current_tags).map_or(&[], Vec::as_slice),
        };
        let status = if matches!(action, OfferAction::Schedule { .. }) { Approved } else { Pending };
        if let Some(existing) = existing {
            let is_approved = existing.status == Approved;
            let has_started = self.activity.released && current_range.is_some_and(|range| self.now >= range.starts_at);
            let leaves_open_raffle = self.activity.released
                && current_range.is_some_and(|range| {
                    range.entries_open_at.is_some_and(|opens_at| self.now >= opens_at)
                        && offer.range_id.is_some_and(|id| id != range.id)
                });
            if (is_approved || status == Pending) && requested.matches(&existing.values) {
                return Ok(OfferOutcome::Unchanged);
            } else if is_approved && status == Pending {
                let message = format!("SKU {sku_id} is approved with other values. Only a schedule can correct it.");
                return reject(Code::WrongStatus, message);
            } else if is_approved && has_started {
                let message = format!("The range of SKU {sku_id} has started, so its row can change nothing.");
                return reject(Code::ActivityStarted, message);
            } else if is_approved && leaves_open_raffle {
                let message = format!("SKU {sku_id} is in a raffle whose entries have opened. Keep its range.");
                return reject(Code::WrongStatus, message);
            } else if price > existing.original_price.amount() {
                let message =
                    format!("The price {price} is above SKU {sku_id}'s original price, {}.", existing.original_price);
                return Err(RuleViolation::new(Code::Invalid, ApplicationField::Price, message));
            }
        }
        Ok(match requested.validate(&sku, self.ranges, self.currency, self.now) {
            Ok(values) => OfferOutcome::Changed(Box::new(ApplicationChange {
                sku,
                existing: existing.cloned(),
                status,
                values,
                inherits_limit: limit.is_none(),
            })),
            Err(violations) => OfferOutcome::Rejected(violations),
        })
    }
}

/// Whether `parsed_tags` are `stored_tags` after an export and an import, which split a tag that contains a separator.
fn is_export_of(parsed_tags: &[String], stored_tags: &[String]) -> bool {
    let pieces = stored_tags.iter().flat_map(|tag| tag.split(TAG_SEPARATORS)).map(str::trim);
    pieces.filter(|piece| !piece.is_empty()).eq(parsed_tags.iter().map(String::as_str))
}

impl ApplicationChange {
    /// Returns the SKU, and the range in which the change puts it on sale, if it does.
    pub fn get_sale_key(&self) -> (&SkuId, Option<RangeId>) {
        (&self.sku.sku_id, self.values.range_id.filter(|_| self.status == Approved))
    }

    fn sets_limit(&self) -> bool {
        let current_limit = self.existing.as_ref().map(|existing| existing.values.limit_per_shopper);
        !self.inherits_limit && current_limit != Some(self.values.limit_per_shopper)
    }

    pub(super) fn to_row(&self) -> ApplicationRow<'_> {
        ApplicationRow { sku: &self.sku, values: &self.values, status: self.status }
    }
}

impl OfferOutcome {
    fn as_change(&self) -> Option<&ApplicationChange> {
        if let Self::Changed(change) = self { Some(change) } else { None }
    }
}

/// Gives each change its product's limit, or rejects it. Row order carries no priority, so offers whose limits
/// conflict are all rejected.
fn resolve_limits(outcomes: &mut [OfferOutcome], applications: &[ExistingApplication]) {
    let get_changes = || outcomes.iter().filter_map(OfferOutcome::as_change);
    let replaced_ids: HashSet<_> = get_changes()
        .filter(|change| change.sets_limit())
        .filter_map(|change| Some(change.existing.as_ref()?.id))
        .collect();
    let mut limits =
        ProductLimits::new(applications.iter().filter(|application| !replaced_ids.contains(&application.id)));
    let mut requests = Vec::new();
    for change in get_changes() {
        let (product_id, limit) = (&change.sku.product_id, change.values.limit_per_shopper);
        requests.push(if change.sets_limit() { limits.request_limit(product_id, limit) } else { Ok(()) });
    }
    let results: Vec<_> = (get_changes().zip(requests))
        .map(|(change, request)| request.and_then(|()| limits.get_final_limit(&change.sku.product_id)))
        .collect();

    for (outcome, result) in outcomes.iter_mut().filter(|outcome| outcome.as_change().is_some()).zip(results) {
        match (outcome, result) {
            (OfferOutcome::Changed(change), Ok(Some(limit))) => change.values.limit_per_shopper = limit,
            (outcome, Err(violation)) => *outcome = OfferOutcome::Rejected(vec![violation]),
            _ => {}
        }
    }
}

async fn load_withdrawn_skus(
    connection: &mut PgConnection,
    activity_id: ActivityId,
    sku_ids: Vec<&SkuId>,
) -> Result<HashSet<SkuId>> {
    if sku_ids.is_empty() {
        return Ok(HashSet::default());
    }
    let withdrawn: Vec<SkuId> = sqlx::query_scalar(
        "SELECT sku_id FROM applications WHERE activity_id = $1 AND status = 'withdrawn' AND sku_id = ANY($2)",
    )
    .bind(activity_id)
    .bind(sku_ids)
    .fetch_all(connection)
    .await?;
    Ok(withdrawn.into_iter().collect())
}

/// The applications whose goods the caller must create or correct.
pub struct AppliedChanges<'a> {
    pub approved: Vec<ApprovedApplication<'a>>,
    pub corrected: Vec<ApplicationId>,
}

/// The caller has held the catalog lock and the activity's lock since before `changes` were evaluated.
pub async fn apply_changes<'a>(
    connection: &mut PgConnection,
    actor: &Caller,
    activity_id: ActivityId,
    changes: &'a [ApplicationChange],
    now: Time,
) -> Result<AppliedChanges<'a>> {
    let inserts: Vec<_> = changes.iter().filter(|change| change.existing.is_none()).collect();
    let updates: Vec<_> = changes.iter().filter_map(|change| Some((change.existing.as_ref()?, change))).collect();
    let rows = column(&inserts, |change| change.to_row());
    let by_seller = actor.role == Role::Seller;
    let inserted_ids = store::insert_applications(connection, activity_id, by_seller, &rows, now).await?;
    store::update_applications(
        connection,
        by_seller,
        &column(&updates, |(existing, change)| (existing.id, change.to_row())),
    )
    .await?;

    let changed = updates.iter().filter(|(existing, change)| existing.values != change.values);
    let changed_ids = column(changed, |(existing, _)| existing.id);
    let detail = json!({ "activityId": activity_id });
    audit::record(connection, actor, now, "application.submitted", &inserted_ids, detail.clone()).await?;
    audit::record(connection, actor, now, "application.changed", &changed_ids, detail).await?;

    let (corrected, pending): (Vec<_>, Vec<_>) =
        updates.into_iter().partition(|(existing, _)| existing.status == Approved);
    let inserted =
        inserted_ids.into_iter().zip(inserts).map(|(id, change)| (id, change.sku.seller_id.as_ref(), change));
    let pending = pending.into_iter().map(|(existing, change)| (existing.id, existing.seller_id.as_ref(), change));
    let approvals = inserted.chain(pending).filter(|(.., change)| change.status == Approved);
    let (mut events, mut approved) = (Vec::new(), Vec::new());
    for (id, seller_id, ApplicationChange { sku, existing, values, .. }) in approvals {
        let CatalogSku { sku_id, product_id, .. } = sku;
        let ApplicationValues { range_id, price, quantity, limit_per_shopper, .. } = *values;
        events.push(DecisionEvent { application_id: id, activity_id, range_id, sku_id, seller_id, price, quantity });
        approved.push(ApprovedApplication {
            id,
            activity_id,
            range_id,
            product_id,
            sku_id,
            seller_id,
            original_price: existing.as_ref().map_or(sku.price, |existing| existing.original_price),
            price,
            quantity,
            limit_per_shopper,
        });
    }
    record_decisions(connection, actor, now, Approved, None, &events).await?;
    Ok(AppliedChanges { approved, corrected: column(&corrected, |(existing, _)| existing.id) })
}
