//! Who changed what, and when.

use std::fmt::Display;

use async_graphql::{ID, SimpleObject};
use serde_json::{Value, json};
use sqlx::{FromRow, PgConnection, PgExecutor};

use crate::platform::caller::Caller;
use crate::platform::clock::Time;
use crate::platform::error::Result;
use crate::platform::page::Page;

const MAX_SUBJECTS_IN_ENTRY: usize = 1_000;

crate::serial_id!(EntryId);

/// One change in the audit trail. For operators.
#[derive(FromRow, SimpleObject)]
#[graphql(name = "AuditEntry", complex)]
pub struct Entry {
    /// Its id.
    pub id: EntryId,
    /// When the change was made.
    pub at: Time,
    /// The `sub` of the token that made it.
    #[sqlx(try_from = "String")]
    pub actor_id: ID,
    /// That token's role.
    pub actor_role: String,
    /// The type of the subjects and the action, such as `application.approved`.
    pub action: String,
    /// The ids of the changed objects, up to 1,000.
    pub subject_ids: Vec<String>,
    #[graphql(skip)]
    pub detail: Value,
}

pub struct Filter {
    pub subject_type: Option<String>,
    pub subject_id: Option<String>,
    pub actor_id: Option<String>,
}

/// The newest first.
pub async fn list(executor: impl PgExecutor<'_>, filter: &Filter, page: &Page<EntryId>) -> Result<Vec<Entry>> {
    // `+ 0` keeps the planner from walking the whole trail in order, in the hope of meeting a subject early.
    Ok(sqlx::query_as(
        "SELECT * FROM audit_entries
         WHERE ($1::text IS NULL OR subject_type = $1)
           AND ($2::text IS NULL OR subject_ids @> ARRAY[$2])
           AND ($3::text IS NULL OR actor_id = $3)
           AND ($4::bigint IS NULL OR id < $4)
         ORDER BY CASE WHEN $2 IS NULL THEN id ELSE id + 0 END DESC LIMIT $5",
    )
    .bind(&filter.subject_type)
    .bind(&filter.subject_id)
    .bind(&filter.actor_id)
    .bind(page.after)
    .bind(page.limit())
    .fetch_all(executor)
    .await?)
}

/// `action` is the subjects' type, a dot and what was done to them: `application.approved`.
pub async fn record(
    connection: &mut PgConnection,
    actor: &Caller,
    at: Time,
    action: &str,
    subjects: &[impl Display + Sync],
    detail: Value,
) -> Result<()> {
    for subjects in subjects.chunks(MAX_SUBJECTS_IN_ENTRY) {
        let subject_ids: Vec<String> = subjects.iter().map(ToString::to_string).collect();
        sqlx::query(
            "INSERT INTO audit_entries (at, actor_id, actor_role, action, subject_type, subject_ids, detail)
             VALUES ($1, $2, $3, $4, split_part($4, '.', 1), $5, $6)",
        )
        .bind(at)
        .bind(&actor.subject)
        .bind(actor.role.to_string())
        .bind(action)
        .bind(subject_ids)
        .bind(&detail)
        .execute(&mut *connection)
        .await?;
    }
    Ok(())
}

/// The values of a subject before and after a change, as JSON objects with the API's field names.
pub struct Change<'a> {
    pub old: Value,
    pub new: Value,
    pub reason: Option<&'a str>,
}

impl Change<'_> {
    /// Returns `{ old, new, reason }`, without the fields whose value is the same in both, and without an absent reason.
    pub fn into_detail(self) -> Value {
        let Self { mut old, mut new, reason } = self;
        if let (Value::Object(old), Value::Object(new)) = (&mut old, &mut new) {
            old.retain(|name, value| {
                let is_unchanged = new.get(name) == Some(value);
                if is_unchanged {
                    new.remove(name);
                }
                !is_unchanged
            });
        }
        let mut detail = json!({ "old": old, "new": new });
        if let Some(reason) = reason {
            detail["reason"] = reason.into();
        }
        detail
    }
}

/// Records a change to one subject, with its old and new values as the entry's detail.
pub async fn record_change(
    connection: &mut PgConnection,
    actor: &Caller,
    at: Time,
    action: &str,
    subject: impl Display + Send + Sync,
    change: Change<'_>,
) -> Result<()> {
    record(connection, actor, at, action, &[subject], change.into_detail()).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_detail_has_only_the_fields_that_changed() {
        let (old, new) = (json!({ "price": "1.00", "tags": [] }), json!({ "price": "10.00", "tags": [] }));

        assert_eq!(
            Change { old, new, reason: Some("typo") }.into_detail(),
            json!({ "old": { "price": "1.00" }, "new": { "price": "10.00" }, "reason": "typo" })
        );
    }
}
