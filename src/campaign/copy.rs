//! `activityCopy`: repeats an activity, and optionally its goods, at other times.

use foldhash::HashMap;
use serde_json::json;
use sqlx::{FromRow, PgConnection};

use super::activities::create_activity;
use super::goods::{allocate_stock, apply_offers};
use crate::activity::{self, Activity, ActivityCopyInput, ActivityId, MAX_COPIES, Range, RangeId};
use crate::application::offer::{self, Offer, OfferAction, OfferOutcome};
use crate::catalog::SkuId;
use crate::event::audit;
use crate::platform::caller::Caller;
use crate::platform::database::{Lock, column};
use crate::platform::error::{Code, Error, Result, UserError};
use crate::platform::money::Money;
use crate::platform::shop::Shop;

/// Over all copies of one call.
const MAX_COPIED_OFFERS: usize = 100_000;
const OFFERS_PER_CHUNK: usize = 5_000;
const MAX_REPORTED_OFFERS: usize = 1_000;

#[derive(Clone, Copy)]
pub struct CopyOptions {
    pub with_offers: bool,
    pub skip_invalid_offers: bool,
    pub release: bool,
}

#[derive(Default)]
pub struct Copies {
    pub activities: Vec<Activity>,
    /// The rules that the offers which were left out violate.
    pub skipped_offers: Vec<UserError>,
}

/// The present terms of a good, with its approved quantity.
#[derive(FromRow)]
struct SourceOffer {
    sku_id: SkuId,
    range_id: RangeId,
    price: Money,
    quantity: i32,
    limit_per_shopper: i32,
    tags: Vec<String>,
}

pub async fn copy_activity(
    connection: &mut PgConnection,
    shop: &Shop,
    actor: &Caller,
    id: ActivityId,
    input: &[ActivityCopyInput],
    options: CopyOptions,
) -> Result<Copies> {
    if !(1..=MAX_COPIES).contains(&input.len()) {
        let message = format!("One call makes 1 to {MAX_COPIES} copies, not {}.", input.len());
        return Err(Code::Invalid.at("input", message).into());
    }
    if options.with_offers {
        Lock::Catalog.take_shared(connection).await?;
    }
    let source = activity::lock(connection, id, "id").await?;
    let source_ranges = activity::list_ranges(&mut *connection, &[id]).await?;
    let offers = if options.with_offers { load_offers(connection, id, input.len()).await? } else { Vec::new() };

    let mut copies = Copies::default();
    for (index, copy) in input.iter().enumerate() {
        let create = async {
            let input = copy.build_input(&source, &source_ranges, &shop.time_zone)?;
            create_activity(connection, shop, actor, &input, options.release).await
        };
        copies.activities.push(create.await.map_err(|error| relocate_errors(error, index, copy))?);
    }
    for copy in &copies.activities {
        copy_eligibility(connection, &source_ranges, copy.id).await?;
    }
    for (index, copy) in copies.activities.iter().enumerate().filter(|_| !offers.is_empty()) {
        let violations = copy_offers(connection, shop, actor, &source_ranges, &offers, copy).await?;
        let capacity = MAX_REPORTED_OFFERS - copies.skipped_offers.len();
        let errors = violations.into_iter().map(|(code, message)| code.at(format_args!("input.{index}"), message));
        copies.skipped_offers.extend(errors.take(capacity));
        if !options.skip_invalid_offers && !copies.skipped_offers.is_empty() {
            return Err(Error::Refused(copies.skipped_offers));
        }
        copy_positions(connection, id, copy.id).await?;
    }
    allocate_stock(connection, shop).await?;
    let detail = json!({ "copyIds": column(&copies.activities, |copy| copy.id), "withOffers": options.with_offers });
    audit::record(connection, actor, shop.now(), "activity.copied", &[id], detail).await?;
    Ok(copies)
}

/// Converts the paths of user errors from those of an `ActivityInput` to those of `copy`, which is at `index`.
fn relocate_errors(error: Error, index: usize, copy: &ActivityCopyInput) -> Error {
    let Error::Refused(errors) = error else { return error };
    let relocate = |UserError { code, message, field }| {
        let field = match field.as_ref().and_then(|path| path.get(1)).map(String::as_str) {
            Some(field @ ("name" | "channel")) => field,
            _ if copy.day.is_some() => "day",
            _ => "startsAt",
        };
        code.at(format_args!("input.{index}.{field}"), message)
    };
    Error::Refused(errors.into_iter().map(relocate).collect())
}

async fn load_offers(connection: &mut PgConnection, id: ActivityId, copy_count: usize) -> Result<Vec<SourceOffer>> {
    let max_count = MAX_COPIED_OFFERS / copy_count;
    let offers: Vec<SourceOffer> = sqlx::query_as(
        "SELECT g.sku_id, g.range_id, g.price, a.quantity, g.limit_per_shopper, a.tags
         FROM applications a JOIN goods g ON g.id = a.id
         WHERE a.activity_id = $1 AND a.status = 'approved' AND g.removed_at IS NULL
         ORDER BY a.id LIMIT $2",
    )
    .bind(id)
    .bind(max_count as i64 + 1)
    .fetch_all(connection)
    .await?;
    if offers.len() > max_count {
        let message = format!(
            "One call copies at most {MAX_COPIED_OFFERS} offers, and {copy_count} copies of activity {id} have more. \
             Make fewer copies per call, or export the offers and import them."
        );
        return Err(Code::Invalid.at("withOffers", message).into());
    }
    Ok(offers)
}

/// Enters and approves the valid offers in `copy`, and returns the violations of the others.
async fn copy_offers(
    connection: &mut PgConnection,
    shop: &Shop,
    actor: &Caller,
    source_ranges: &[Range],
    offers: &[SourceOffer],
    copy: &Activity,
) -> Result<Vec<(Code, String)>> {
    let mut ranges = activity::list_ranges(&mut *connection, &[copy.id]).await?;
    // The new ids ascend in the order of `source_ranges`.
    ranges.sort_unstable_by_key(|range| range.id);
    let range_ids: HashMap<_, _> = source_ranges.iter().zip(&ranges).map(|(old, new)| (old.id, new.id)).collect();
    Lock::NewGoods.take(connection).await?;

    let mut violations = Vec::new();
    for chunk in offers.chunks(OFFERS_PER_CHUNK) {
        let offers = column(chunk, |offer| Offer {
            sku_id: offer.sku_id.clone(),
            range_id: range_ids.get(&offer.range_id).copied(),
            price: Some(offer.price.amount()),
            quantity: Some(offer.quantity),
            limit: Some(offer.limit_per_shopper),
            tags: Some(offer.tags.clone()),
            action: OfferAction::Schedule { status: None },
        });
        let mut changes = Vec::new();
        for outcome in offer::evaluate_offers(connection, shop, actor, copy, &ranges, offers).await? {
            match outcome {
                OfferOutcome::Changed(change) => changes.push(*change),
                OfferOutcome::Rejected(rules) => {
                    violations.extend(rules.into_iter().map(|rule| (rule.code, rule.message)))
                }
                OfferOutcome::Skipped | OfferOutcome::Unchanged => {}
            }
        }
        apply_offers(connection, shop, actor, copy.id, &changes).await?;
    }
    Ok(violations)
}

/// The ids of the copy's ranges ascend in the order of `source_ranges`.
async fn copy_eligibility(connection: &mut PgConnection, source_ranges: &[Range], copy_id: ActivityId) -> Result<()> {
    let update = sqlx::query(
        "UPDATE ranges r SET eligibility = source.eligibility
         FROM unnest($1::bigint[], ARRAY(SELECT id FROM ranges WHERE activity_id = $2 ORDER BY id)) pair (source_id, id)
         JOIN ranges source ON source.id = pair.source_id AND source.eligibility IS NOT NULL
         WHERE r.id = pair.id",
    );
    update.bind(column(source_ranges, |range| range.id)).bind(copy_id).execute(connection).await?;
    Ok(())
}

async fn copy_positions(connection: &mut PgConnection, source_id: ActivityId, copy_id: ActivityId) -> Result<()> {
    let update = sqlx::query(
        "UPDATE applications a SET position = source.position
         FROM applications source
         WHERE source.activity_id = $1 AND source.status = 'approved' AND source.position IS NOT NULL
           AND (a.activity_id, a.product_id, a.sku_id) = ($2, source.product_id, source.sku_id)
           AND a.status <> 'withdrawn'",
    );
    update.bind(source_id).bind(copy_id).execute(connection).await?;
    Ok(())
}
