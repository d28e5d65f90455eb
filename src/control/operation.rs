//! What every control has in common: who calls it and why, its event and its audit entry.

use std::fmt::Display;

use serde_json::Value;
use sqlx::PgConnection;

use crate::event::{Outbox, audit};
use crate::platform::caller::Caller;
use crate::platform::error::{Result, valid};
use crate::platform::shop::Shop;
use crate::platform::text;

/// One call of a control.
#[derive(Clone, Copy)]
pub struct Operation<'a> {
    pub(super) shop: &'a Shop,
    actor: &'a Caller,
    reason: Option<&'a str>,
}

impl<'a> Operation<'a> {
    pub fn new(shop: &'a Shop, actor: &'a Caller, reason: Option<&'a str>) -> Result<Self> {
        Ok(Self { shop, actor, reason: valid("reason", reason.map(text::reason).transpose())? })
    }

    /// Stores one event for each of `payloads`, which are JSON objects, with the call's `reason` added.
    pub(super) async fn emit_events(
        self,
        connection: &mut PgConnection,
        event_type: &str,
        payloads: Vec<Value>,
    ) -> Result<()> {
        let mut outbox = Outbox::new(self.shop.now());
        for mut payload in payloads {
            payload["reason"] = self.reason.into();
            outbox.add(event_type, &payload)?;
        }
        outbox.store(connection).await
    }

    pub(super) async fn record_change(
        self,
        connection: &mut PgConnection,
        action: &str,
        subject: impl Display + Send + Sync,
        old: Value,
        new: Value,
    ) -> Result<()> {
        let change = audit::Change { old, new, reason: self.reason };
        audit::record_change(connection, self.actor, self.shop.now(), action, subject, change).await
    }
}
