//! Checks of the schema and the stored state against this binary and its settings.

use std::collections::BTreeSet;

use anyhow::Context;
use chrono::{Datelike, Utc};
use sqlx::PgConnection;

use super::finding::{CheckResult, Finding, Severity};
use crate::event::webhook;
use crate::platform::config::{Config, StoreConfig};
use crate::platform::database::{ObjectPrivileges, SchemaState};
use crate::platform::shop::Shop;
use crate::platform::time_zone::TimeZone;

pub async fn check_data(connection: &mut PgConnection, config: &Config) -> Vec<Finding> {
    let state = match SchemaState::load(connection).await.context("cannot use the schema") {
        Ok(state) => state,
        Err(error) => return vec![Finding::new("schema", Err(error))],
    };
    let is_migrated = state.pending.is_empty();
    let mut findings = vec![
        Finding::new("schema", Ok(assess_schema(&state))),
        Finding::new("privileges", check_privileges(connection, &state).await),
        Finding::new("time_zone", check_time_zone(connection, &config.store.time_zone, is_migrated).await),
    ];
    if is_migrated {
        findings.push(Finding::new("shop", check_shop(connection, &config.store).await));
    }
    if is_migrated && config.webhook.webhook_url.is_some() {
        findings.push(Finding::new("webhook_backlog", check_webhook_backlog(connection).await));
    }
    findings
}

fn assess_schema(SchemaState { applied, pending, newer_versions }: &SchemaState) -> (Severity, String) {
    if !pending.is_empty() {
        let versions: Vec<_> = pending.iter().map(|migration| migration.version).collect();
        (Severity::Warning, format!("migrations {versions:?} are pending; run `doorbuster migrate`"))
    } else if !newer_versions.is_empty() {
        let message = format!("a later release applied migrations {newer_versions:?}, which are declared compatible");
        (Severity::Warning, message)
    } else {
        (Severity::Ok, format!("all {} migrations are applied", applied.len()))
    }
}

async fn check_privileges(connection: &mut PgConnection, state: &SchemaState) -> CheckResult {
    let mut objects = ObjectPrivileges::list(connection, &state.applied, None).await?;
    objects.retain(|object| !object.other_roles.is_empty());
    let Some(example) = objects.first() else {
        return Ok((Severity::Ok, "no other role has a privilege on Doorbuster's objects".into()));
    };
    let roles = BTreeSet::from_iter(objects.iter().flat_map(|object| &object.other_roles));
    anyhow::bail!(
        "the roles {roles:?} have privileges on {} of Doorbuster's objects, such as {}; \
         run `doorbuster migrate` as their owner to revoke them",
        objects.len(),
        example.name
    )
}

async fn check_time_zone(connection: &mut PgConnection, zone: &TimeZone, is_migrated: bool) -> CheckResult {
    let Some(release) = zone.release() else {
        return Ok((
            Severity::Warning,
            "TZDIR does not state its IANA release; add tzdata.zi or +VERSION to it".into(),
        ));
    };
    let mut stored_release: Option<String> = None;
    if is_migrated {
        stored_release = sqlx::query_scalar("SELECT max(zone_release) FROM activities").fetch_one(connection).await?;
    }
    let message = format!("{zone} uses IANA release {release}");
    // A release is a year and a letter, so releases sort as text.
    let previous_year = (Utc::now().year() - 1).to_string();
    Ok(if let Some(stored) = stored_release.filter(|stored| stored.as_str() > release) {
        (Severity::Warning, format!("{message}, but another node has used {stored}; update this host's tzdata"))
    } else if release < previous_year.as_str() {
        (Severity::Warning, format!("{message}, which is over a year old; update this host's tzdata"))
    } else {
        (Severity::Ok, message)
    })
}

async fn check_shop(connection: &mut PgConnection, config: &StoreConfig) -> CheckResult {
    Ok(match Shop::check_stored_settings(connection, config).await? {
        true => (
            Severity::Warning,
            "this is a rehearsal database (DOORBUSTER_CLOCK_OFFSET); use another for real sales".into(),
        ),
        false => (Severity::Ok, format!("prices are in {}", config.currency.code)),
    })
}

async fn check_webhook_backlog(connection: &mut PgConnection) -> CheckResult {
    let status = webhook::get_status(connection).await?;
    let message = format!("{} events await delivery", status.backlog.0);
    Ok(match status.last_error {
        Some(cause) => (Severity::Error, format!("{message} after {} failed attempts: {cause}", status.failures)),
        None => (Severity::Ok, message),
    })
}
