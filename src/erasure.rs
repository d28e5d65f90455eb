//! Erases a shopper's personal data.
//!
//! Orders, draws and events stay, so that counters, reports and lottery verification are unaffected. They are assigned
//! to a random pseudonym, and lose the values that the shopper supplied. A new table with a shopper's data needs a
//! statement here: the erasure test scans every column.

use async_graphql::SimpleObject;
use serde_json::{Map, Value, json};
use sqlx::PgConnection;

use crate::event::redaction::EventMatches;
use crate::event::{Outbox, audit};
use crate::lottery::strategy::StrategyId;
use crate::order::{self, Buyer, OrderService};
use crate::platform::Platform;
use crate::platform::caller::{Caller, ShopperId};
use crate::platform::clock::Time;
use crate::platform::database::Lock;
use crate::platform::error::{Error, Result, valid};
use crate::platform::text;
use crate::promotion::{LotId, lot};
use crate::raffle;

/// A shopper who is still active can add rows under further locks while a pass runs.
const MAX_PASS_COUNT: usize = 10;
const ERASED_VALUE: &str = "erased";

/// In these statements `$1` is the shopper, `$2` the pseudonym, `$3` all activities and `$4` the locked lots.
const ERASE_ORDERS: &str = "
    UPDATE orders SET shopper_id = $2, idempotency_key = CASE WHEN idempotency_key IS NOT NULL THEN 'erased-' || number::text END
    WHERE activity_id = ANY($3) AND shopper_id = $1 AND lot_id = ANY($4)";
/// `$5` holds the locked strategies. A pending award has no recipient left, so its delivery is not requested again.
const ERASE_DRAWS: &str = "
    UPDATE draws
    SET shopper_id = $2, idempotency_key = 'erased-' || number, address = NULL, reference = NULL,
        due_at = CASE WHEN award_status <> 'pending' THEN due_at END
    WHERE shopper_id = $1 AND strategy_id = ANY($5)";
const ERASE_OTHER_ROWS: &[&str] = &[
    "UPDATE waitlist SET shopper_id = $2 WHERE shopper_id = $1 AND lot_id = ANY($4)",
    // A refund finds its order's grant by `source`, so only the service's keys are replaced.
    "UPDATE draw_grants
     SET shopper_id = $2, source = CASE WHEN source LIKE 'key:%' THEN 'key:' || gen_random_uuid() ELSE source END
     WHERE shopper_id = $1 AND strategy_id = ANY($5)",
    // The flag keeps the pseudonym's held awards from being released.
    "UPDATE flagged_shoppers SET shopper_id = $2 WHERE shopper_id = $1",
    "UPDATE audit_entries SET subject_ids = array_replace(subject_ids, $1, $2)
     WHERE subject_type = 'shopper' AND subject_ids @> ARRAY[$1]",
    "UPDATE audit_entries SET actor_id = $2 WHERE actor_id = $1 AND actor_role = 'shopper'",
];

/// What `shopperErase` changed.
#[derive(SimpleObject)]
pub struct ShopperErasure {
    /// The random id that now stands for the shopper. Nothing stored links it to their id.
    pseudonym: ShopperId,
    /// The number of orders that were assigned to the pseudonym.
    orders: i32,
    /// The number of draws that were assigned to it.
    draws: i32,
    /// The number of stored events that were rewritten.
    events: i32,
}

/// The rows whose locks protect a shopper's rows.
struct LockSet {
    lot_ids: Vec<LotId>,
    strategy_ids: Vec<StrategyId>,
}

/// An erasure whose slow part, which needs no lock, is done.
pub struct PreparedErasure {
    shopper_id: ShopperId,
    events: EventMatches,
}

impl PreparedErasure {
    /// Removes the shopper from their waitlists, and finds their events.
    pub async fn prepare(platform: &Platform, orders: &OrderService, shopper_id: ShopperId) -> Result<Self> {
        valid("shopperId", text::check_id(&shopper_id.0))?;
        let database = &platform.database;
        for (_, (good_id, _)) in order::load_waitlist_positions(database, std::slice::from_ref(&shopper_id)).await? {
            let buyer = Buyer { shopper_id: shopper_id.clone(), attributes: None, can_view_unrevealed: true };
            match orders.leave_waitlist(good_id, buyer).await {
                // The good is no longer on sale, so its entry is only assigned to the pseudonym.
                Ok(()) | Err(Error::Refused(_)) => {}
                Err(error) => return Err(error),
            }
        }
        let find_events = EventMatches::find(&database.bulk, "shopperId", json!(shopper_id));
        Ok(Self { events: database.primary.cancel_on_failover(find_events).await?, shopper_id })
    }

    pub async fn apply(&self, connection: &mut PgConnection, actor: &Caller, now: Time) -> Result<ShopperErasure> {
        Lock::Erasure.take(connection).await?;
        let pseudonym = ShopperId(format!("erased-{:032x}", rand::random::<u128>()));
        let mut erasure = ShopperErasure { pseudonym, orders: 0, draws: 0, events: 0 };
        raffle::erase_shopper(connection, &self.shopper_id, &erasure.pseudonym).await?;
        let activity_ids: Vec<i64> =
            sqlx::query_scalar("SELECT id FROM activities").fetch_all(&mut *connection).await?;
        for pass_index in 0..MAX_PASS_COUNT {
            let locks = self.find_lock_set(connection, &activity_ids).await?;
            if pass_index > 0 && locks.lot_ids.is_empty() && locks.strategy_ids.is_empty() {
                record_erasure(connection, actor, &erasure.pseudonym, now).await?;
                return Ok(erasure);
            }
            self.run_pass(connection, &activity_ids, &locks, &mut erasure).await?;
        }
        Err(Error::Unavailable(format!("the shopper added rows during each of {MAX_PASS_COUNT} erasure passes").into()))
    }

    async fn find_lock_set(&self, connection: &mut PgConnection, activity_ids: &[i64]) -> Result<LockSet> {
        let lot_ids = sqlx::query_scalar(
            "SELECT lot_id FROM orders WHERE activity_id = ANY($2) AND shopper_id = $1
             UNION SELECT lot_id FROM waitlist WHERE shopper_id = $1",
        );
        let strategy_ids = sqlx::query_scalar(
            "SELECT strategy_id FROM draws WHERE shopper_id = $1
             UNION SELECT strategy_id FROM draw_grants WHERE shopper_id = $1",
        );
        Ok(LockSet {
            lot_ids: lot_ids.bind(&self.shopper_id).bind(activity_ids).fetch_all(&mut *connection).await?,
            strategy_ids: strategy_ids.bind(&self.shopper_id).fetch_all(connection).await?,
        })
    }

    async fn run_pass(
        &self,
        connection: &mut PgConnection,
        activity_ids: &[i64],
        locks: &LockSet,
        erasure: &mut ShopperErasure,
    ) -> Result<()> {
        // A batch that has read the shopper's rows would otherwise write their id or address again.
        lot::lock_for_change(connection, &locks.lot_ids).await?;
        sqlx::query("SELECT FROM strategies WHERE id = ANY($1) ORDER BY id FOR NO KEY UPDATE")
            .bind(&locks.strategy_ids)
            .execute(&mut *connection)
            .await?;
        let pseudonym = &erasure.pseudonym;
        let build_query = |statement: &'static str| {
            let query = sqlx::query(statement).bind(&self.shopper_id).bind(pseudonym).bind(activity_ids);
            query.bind(&locks.lot_ids).bind(&locks.strategy_ids)
        };
        erasure.orders += build_query(ERASE_ORDERS).execute(&mut *connection).await?.rows_affected() as i32;
        erasure.draws += build_query(ERASE_DRAWS).execute(&mut *connection).await?.rows_affected() as i32;
        for statement in ERASE_OTHER_ROWS {
            build_query(statement).execute(&mut *connection).await?;
        }
        erasure.events += self.events.rewrite(connection, |fields| redact_event(fields, pseudonym)).await? as i32;
        Ok(())
    }
}

fn redact_event(fields: &mut Map<String, Value>, pseudonym: &ShopperId) {
    let replacements =
        [("shopperId", json!(pseudonym)), ("idempotencyKey", json!(ERASED_VALUE)), ("address", Value::Null)];
    for (name, replacement) in replacements {
        if let Some(value) = fields.get_mut(name).filter(|value| !value.is_null()) {
            *value = replacement;
        }
    }
}

async fn record_erasure(connection: &mut PgConnection, actor: &Caller, pseudonym: &ShopperId, now: Time) -> Result<()> {
    const ACTION: &str = "shopper.erased";
    let mut outbox = Outbox::new(now);
    outbox.add(ACTION, &json!({ "pseudonym": pseudonym }))?;
    outbox.store(connection).await?;
    audit::record(connection, actor, now, ACTION, &[pseudonym], Value::Null).await
}
