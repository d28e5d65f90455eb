//! Nominations and schedules: each row is an offer for an activity.

use sqlx::PgConnection;

use super::column::{Column, ImportKind};
use super::importer::{ImportContext, Importer};
use super::normalize::fold_width;
use super::offer_rows::{OfferIndex, OfferIndexBuilder, RowRole, classify_row};
use super::range_cell::RangeCells;
use super::report::{RowResult, RowResults, describe_change};
use super::row_parser::{Problem, RowParser};
use super::value;
use crate::activity::{self, Activity, ActivityId};
use crate::application::offer::{self, ApplicationChange, Offer, OfferAction, OfferOutcome};
use crate::application::{
    self, ApplicationField, ApplicationId, ApplicationStatus, ApplicationValues, ApplicationViolation,
};
use crate::campaign;
use crate::catalog::SkuId;
use crate::platform::database::Lock;
use crate::platform::error::{Code, Result};

pub struct OfferImporter<'a> {
    context: ImportContext<'a>,
    activity: Activity,
    range_cells: RangeCells,
    index: OfferIndex,
}

impl<'a> OfferImporter<'a> {
    /// Takes the locks of a real import, and completes the index.
    pub async fn prepare(
        connection: &mut PgConnection,
        context: ImportContext<'a>,
        id: ActivityId,
        index: OfferIndexBuilder,
    ) -> Result<Self> {
        let activity = if context.import.dry_run {
            activity::list_by_ids(&mut *connection, &[id])
                .await?
                .pop()
                .ok_or_else(|| activity::not_found("activityId"))?
        } else {
            Lock::Catalog.take_shared(connection).await?;
            activity::lock(connection, id, "activityId").await?
        };
        if context.import.seller_id.is_some() {
            // A file that arrived before the deadline counts, however long it was queued.
            application::check_open_to_sellers(&activity, context.import.created_at)?;
        }
        let range_cells = RangeCells::new(&activity, activity::list_ranges(&mut *connection, &[id]).await?)?;

        Ok(Self { context, activity, range_cells, index: index.finish(connection).await? })
    }

    /// Returns the row's offer, or its result if it has none.
    fn parse_row(&self, index: usize) -> Result<Result<Offer, RowResult>> {
        let ImportContext { table, import, .. } = self.context;
        let row = table.decode_row(index)?;
        let role = classify_row(table, import.kind, &row);
        if matches!(role, RowRole::Totals | RowRole::Unscheduled) && !row.state.is_malformed() {
            return Ok(Err(RowResult::Skipped));
        } else if let Some(result) = self.context.find_state_result(&row) {
            return Ok(Err(result));
        }
        let mut parser = RowParser::new(table, &row);
        let sku_id = parser.parse_sku_id(index, &self.index.duplicate_rows)?;
        let offer = if role == RowRole::Closed {
            let action = OfferAction::VerifyClosed { is_superseded: self.index.superseded_rows.contains(&index) };
            sku_id.map(|sku_id| Offer {
                sku_id,
                range_id: None,
                price: None,
                quantity: None,
                limit: None,
                tags: None,
                action,
            })
        } else {
            let is_schedule = import.kind == ImportKind::Schedule;
            let range_id = parser.parse_cell(Column::Hour, is_schedule, |cell| self.range_cells.parse_cell(cell));
            let price = parser.parse_cell(Column::Price, !is_schedule, |cell| table.numbers.parse_price(cell));
            let quantity = parser.parse_cell(Column::Quantity, !is_schedule, |cell| table.numbers.parse_count(cell));
            let limit = parser.parse_optional(Column::Limit, |cell| table.numbers.parse_count(cell));
            let tags = parser.parse_optional(Column::Tags, value::parse_tags);
            let status = parser.parse_optional(Column::Status, value::parse_status);
            let action = if is_schedule { OfferAction::Schedule { status } } else { OfferAction::Nominate };
            sku_id.map(|sku_id| Offer { sku_id, range_id, price, quantity, limit, tags, action })
        };
        Ok(parser.finish(offer).map_err(RowResult::Invalid))
    }

    fn describe_change(&self, change: &ApplicationChange) -> (SkuId, String) {
        let format_values = |values: &ApplicationValues| {
            [
                values.range_id.map(|id| self.range_cells.get_cell(id).to_string()).unwrap_or_default(),
                values.price.to_string(),
                values.quantity.to_string(),
                values.limit_per_shopper.to_string(),
                values.tags.join(", "),
            ]
        };
        let action = match (change.existing.as_ref().map(|existing| existing.status), change.status) {
            (None, ApplicationStatus::Approved) => "enter and approve",
            (None, _) => "nominate",
            (Some(ApplicationStatus::Approved), _) => "correct",
            (Some(_), ApplicationStatus::Approved) => "approve",
            (Some(_), _) => "change",
        };
        let old_values = change.existing.as_ref().map(|existing| format_values(&existing.values));
        let names = [if self.activity.is_short_form { "hour" } else { "range" }, "price", "quantity", "limit", "tags"];
        (change.sku.sku_id.clone(), describe_change(action, names, old_values, format_values(&change.values)))
    }

    fn convert_violations(&self, index: usize, violations: Vec<ApplicationViolation>) -> Result<Vec<Problem>> {
        let table = self.context.table;
        let sku_id = table.find_id(&table.decode_row(index)?, Column::SkuId).unwrap_or_default();
        let convert = |ApplicationViolation { code, path, mut message }| {
            if code == Code::NotFound && fold_width(&sku_id) != sku_id.trim() {
                message += &format!(
                    " Ids are matched exactly, and this one has other characters than {}.",
                    fold_width(&sku_id)
                );
            }
            let column = match path {
                ApplicationField::SkuId => Column::SkuId,
                ApplicationField::RangeId | ApplicationField::Hour => Column::Hour,
                ApplicationField::Price => Column::Price,
                ApplicationField::Quantity => Column::Quantity,
                ApplicationField::LimitPerShopper => Column::Limit,
                ApplicationField::Tags => Column::Tags,
                ApplicationField::Status => Column::Status,
            };
            Problem::new(column, code, message)
        };
        Ok(violations.into_iter().map(convert).collect())
    }
}

impl Importer for OfferImporter<'_> {
    type Plan = Vec<ApplicationChange>;
    /// The applications whose goods must be corrected.
    type Deferred = Vec<ApplicationId>;

    fn get_chunks(&self) -> &[Vec<usize>] {
        &self.index.chunks
    }

    async fn validate_chunk(&self, connection: &mut PgConnection, chunk: &[usize]) -> Result<(RowResults, Self::Plan)> {
        let mut results = Vec::with_capacity(chunk.len());
        let (mut offer_indexes, mut offers) = (Vec::new(), Vec::new());
        for &index in chunk {
            match self.parse_row(index)? {
                Ok(offer) => {
                    offer_indexes.push(index);
                    offers.push(offer);
                }
                Err(result) => results.push((index, result)),
            }
        }

        let outcomes = offer::evaluate_offers(
            connection,
            self.context.shop,
            self.context.actor,
            &self.activity,
            &self.range_cells.ranges,
            offers,
        )
        .await?;
        let mut changes = Vec::with_capacity(outcomes.len());
        for (index, outcome) in offer_indexes.into_iter().zip(outcomes) {
            let result = match outcome {
                OfferOutcome::Rejected(violations) => RowResult::Invalid(self.convert_violations(index, violations)?),
                OfferOutcome::Skipped => RowResult::Skipped,
                OfferOutcome::Unchanged => RowResult::Unchanged,
                OfferOutcome::Changed(change) => {
                    let description = self.context.import.dry_run.then(|| self.describe_change(&change));
                    let make_result = if change.existing.is_some() { RowResult::Updated } else { RowResult::Created };
                    changes.push(*change);
                    make_result(description)
                }
            };
            results.push((index, result));
        }
        Ok((results, changes))
    }

    async fn write_chunk(
        &self,
        connection: &mut PgConnection,
        changes: Self::Plan,
        corrected: &mut Self::Deferred,
    ) -> Result<()> {
        let ImportContext { shop, actor, .. } = self.context;
        corrected.extend(campaign::apply_offers(connection, shop, actor, self.activity.id, &changes).await?);
        Ok(())
    }

    async fn write_deferred(&self, connection: &mut PgConnection, corrected: Self::Deferred) -> Result<()> {
        campaign::correct_goods(connection, self.context.shop, &corrected).await
    }
}
