//! Approves, rejects, withdraws and reopens applications, all or nothing. `campaign` turns the approved ones into goods.

use std::collections::HashMap;

use async_graphql::InputType;
use serde::Serialize;
use serde_json::{Value, json};
use sqlx::PgConnection;

use super::model::{Application, ApplicationId, ApplicationStatus};
use super::{read, validation};
use crate::activity::{self, Activity, ActivityId, RangeId};
use crate::catalog::{SellerId, SkuId};
use crate::event::{Outbox, audit};
use crate::platform::caller::{Caller, Role};
use crate::platform::clock::Time;
use crate::platform::database::{Lock, column, distinct};
use crate::platform::error::{Code, Problems, Result, RuleViolation, valid};
use crate::platform::money::Money;
use crate::platform::shop::Shop;
use crate::platform::text;

/// Applications under their activities' locks, each with its index in the list of ids.
pub(super) struct LockedApplications {
    pub applications: Vec<Application>,
    pub id_indexes: Vec<usize>,
    pub activities: Vec<Activity>,
    pub problems: Problems,
    pub now: Time,
}

pub async fn approve(
    connection: &mut PgConnection,
    shop: &Shop,
    actor: &Caller,
    ids: &[ApplicationId],
) -> Result<Vec<Application>> {
    Lock::Catalog.take_shared(connection).await?;
    let mut pending = lock_pending(connection, shop, actor, ids).await?;
    let skus =
        validation::load_catalog_skus(connection, column(&pending.applications, |application| &application.sku_id))
            .await?;
    let range_ids = distinct(pending.applications.iter().filter_map(|application| application.range_id));
    let ranges = activity::list_ranges_by_ids(&mut *connection, &range_ids).await?;

    for (application, index) in pending.applications.iter().zip(&pending.id_indexes) {
        let range = ranges.iter().find(|range| Some(range.id) == application.range_id);
        if range.is_none() {
            pending.problems.add(
                Code::Invalid,
                format_args!("ids.{index}"),
                "The application has no range yet. Set its rangeId with applicationsUpdate first.",
            );
        }
        let violations = skus.get(&application.sku_id).map(|sku| {
            validation::find_violations(sku, range, Some(application.price), application.quantity, pending.now)
        });
        for RuleViolation { code, message, .. } in violations.unwrap_or_default() {
            pending.problems.add(code, format_args!("ids.{index}"), message);
        }
    }
    set_status(connection, actor, pending, ApplicationStatus::Approved, None).await
}

pub async fn reject(
    connection: &mut PgConnection,
    shop: &Shop,
    actor: &Caller,
    ids: &[ApplicationId],
    reason: &str,
) -> Result<Vec<Application>> {
    let reason = valid("reason", text::reason(reason))?;
    let pending = lock_pending(connection, shop, actor, ids).await?;
    set_status(connection, actor, pending, ApplicationStatus::Rejected, Some(reason)).await
}

pub async fn withdraw(
    connection: &mut PgConnection,
    shop: &Shop,
    actor: &Caller,
    ids: &[ApplicationId],
) -> Result<Vec<Application>> {
    let pending = lock_pending(connection, shop, actor, ids).await?;
    set_status(connection, actor, pending, ApplicationStatus::Withdrawn, None).await
}

/// Makes rejected applications pending. One whose product has another limit by now takes that limit.
pub async fn reopen(
    connection: &mut PgConnection,
    shop: &Shop,
    actor: &Caller,
    ids: &[ApplicationId],
) -> Result<Vec<Application>> {
    let mut locked =
        lock_applications(connection, shop, actor, ids, ApplicationStatus::Rejected, format_id_path).await?;
    let limits: Vec<(ApplicationId, i32)> = sqlx::query_as(
        "WITH product_limits AS MATERIALIZED (
             SELECT a.id, (
                 SELECT limit_per_shopper FROM applications sibling
                 WHERE (sibling.activity_id, sibling.product_id) = (a.activity_id, a.product_id)
                   AND sibling.status <> 'withdrawn' AND (sibling.status <> 'rejected' OR sibling.id = ANY($1))
                 ORDER BY sibling.status = 'rejected', sibling.id LIMIT 1
             ) AS limit_per_shopper
             FROM applications a WHERE a.id = ANY($1)
         )
         UPDATE applications a SET limit_per_shopper = p.limit_per_shopper
         FROM product_limits p WHERE a.id = p.id AND a.limit_per_shopper <> p.limit_per_shopper
         RETURNING a.id, a.limit_per_shopper",
    )
    .bind(column(&locked.applications, |application| application.id))
    .fetch_all(&mut *connection)
    .await?;
    let limits = HashMap::<_, _>::from_iter(limits);
    for application in &mut locked.applications {
        application.limit_per_shopper = limits.get(&application.id).copied().unwrap_or(application.limit_per_shopper);
    }
    set_status(connection, actor, locked, ApplicationStatus::Pending, None).await
}

/// Fails unless each of `ids` has the revision at the same index of `revisions`. Call it before committing an approval.
pub fn check_revisions(applications: &[Application], ids: &[ApplicationId], revisions: &[i32]) -> Result<()> {
    if revisions.len() != ids.len() {
        let message =
            format!("`revisions` has {} items and `ids` has {}. Give one for each id.", revisions.len(), ids.len());
        return Err(Code::Invalid.at("revisions", message).into());
    }
    let stored: HashMap<_, _> = applications.iter().map(|application| (application.id, application.revision)).collect();
    let mut problems = Problems::default();
    for (index, (id, reviewed)) in ids.iter().zip(revisions).enumerate() {
        if let Some(revision) = stored.get(id).filter(|revision| *revision != reviewed) {
            let message = format!("Application {id} is at revision {revision}, not {reviewed}. Review it again.");
            problems.add(Code::WrongStatus, format_args!("revisions.{index}"), message);
        }
    }
    problems.finish()
}

fn format_id_path(index: usize) -> String {
    format!("ids.{index}")
}

async fn lock_pending(
    connection: &mut PgConnection,
    shop: &Shop,
    actor: &Caller,
    ids: &[ApplicationId],
) -> Result<LockedApplications> {
    lock_applications(connection, shop, actor, ids, ApplicationStatus::Pending, format_id_path).await
}

/// Records a problem for each of `ids` that `actor` cannot access or that does not have `expected_status`.
pub(super) async fn lock_applications(
    connection: &mut PgConnection,
    shop: &Shop,
    actor: &Caller,
    ids: &[ApplicationId],
    expected_status: ApplicationStatus,
    format_path: fn(usize) -> String,
) -> Result<LockedApplications> {
    let activity_ids: Vec<ActivityId> =
        sqlx::query_scalar("SELECT DISTINCT activity_id FROM applications WHERE id = ANY($1)")
            .bind(ids)
            .fetch_all(&mut *connection)
            .await?;
    let mut activities = activity::lock_all(connection, &activity_ids).await?;
    activities.retain(|activity| activity.released || actor.role == Role::Operator);
    let mut found: HashMap<_, _> = read::by_ids(connection, ids)
        .await?
        .into_iter()
        .filter(|application| actor.covers(application.seller_id.as_ref()))
        .filter(|application| activities.iter().any(|activity| activity.id == application.activity_id))
        .map(|application| (application.id, Some(application)))
        .collect();

    let (mut applications, mut id_indexes, mut problems) = (Vec::new(), Vec::new(), Problems::default());
    for (index, id) in ids.iter().enumerate() {
        match found.get_mut(id).map(Option::take) {
            None => problems.add(Code::NotFound, format_path(index), "There is no such application."),
            // An id that is given twice is decided once.
            Some(None) => {}
            Some(Some(Application { status, .. })) if status != expected_status => {
                let [status, expected] = [status, expected_status].map(|status| status.to_value());
                let message = format!("Application {id} is {status}, and this needs one that is {expected}.");
                problems.add(Code::WrongStatus, format_path(index), message);
            }
            Some(Some(application)) => {
                applications.push(application);
                id_indexes.push(index);
            }
        }
    }
    Ok(LockedApplications { applications, id_indexes, activities, problems, now: shop.now() })
}

async fn set_status(
    connection: &mut PgConnection,
    actor: &Caller,
    locked: LockedApplications,
    status: ApplicationStatus,
    reason: Option<&str>,
) -> Result<Vec<Application>> {
    let LockedApplications { mut applications, problems, now, .. } = locked;
    problems.finish()?;
    let ids = column(&applications, |application| application.id);
    sqlx::query("UPDATE applications SET status = $2, reject_reason = $3 WHERE id = ANY($1)")
        .bind(&ids)
        .bind(status)
        .bind(reason)
        .execute(&mut *connection)
        .await?;

    for application in &mut applications {
        application.status = status;
        application.reject_reason = reason.map(String::from);
    }
    let decisions = column(&applications, |application| DecisionEvent {
        application_id: application.id,
        activity_id: application.activity_id,
        range_id: application.range_id,
        sku_id: &application.sku_id,
        seller_id: application.seller_id.as_ref(),
        price: application.price,
        quantity: application.quantity,
    });
    record_decisions(connection, actor, now, status, reason, &decisions).await?;
    Ok(applications)
}

/// The fields that the events of all decisions have.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct DecisionEvent<'a> {
    pub application_id: ApplicationId,
    pub activity_id: ActivityId,
    pub range_id: Option<RangeId>,
    pub sku_id: &'a SkuId,
    pub seller_id: Option<&'a SellerId>,
    pub price: Money,
    pub quantity: i32,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct EventPayload<'a> {
    #[serde(flatten)]
    decision: &'a DecisionEvent<'a>,
    promotion_good_id: Option<ApplicationId>,
    reason: Option<&'a str>,
}

/// Writes the events and the audit trail of a decision.
pub(super) async fn record_decisions(
    connection: &mut PgConnection,
    actor: &Caller,
    now: Time,
    status: ApplicationStatus,
    reason: Option<&str>,
    applications: &[DecisionEvent<'_>],
) -> Result<()> {
    let action = match status {
        ApplicationStatus::Approved => "application.approved",
        ApplicationStatus::Rejected => "application.rejected",
        ApplicationStatus::Pending => "application.reopened",
        ApplicationStatus::Withdrawn => "application.withdrawn",
    };
    let mut outbox = Outbox::new(now);
    for decision in applications.iter().filter(|_| status != ApplicationStatus::Withdrawn) {
        let promotion_good_id = (status == ApplicationStatus::Approved).then_some(decision.application_id);
        outbox.add(action, &EventPayload { decision, promotion_good_id, reason })?;
    }
    outbox.store(connection).await?;
    let ids = column(applications, |decision| decision.application_id);
    let detail = reason.map_or(Value::Null, |reason| json!({ "reason": reason }));
    audit::record(connection, actor, now, action, &ids, detail).await
}
