//! One group commit: load, decide, write, commit, and only then publish.
//!
//! Purchases by new shoppers, on lots that only this node is changing, are decided from the lot cache and take one round
//! trip. Any other batch locks and loads in one round trip, and writes and commits in another.

use std::sync::Arc;

use sqlx::PgConnection;

use super::load::{self, LoadedBatch};
use super::lot_cache::LotCache;
use super::payments::{PaymentListener, Payments};
use super::rejection_cache::RejectionCache;
use super::request::{Request, Response};
use super::state::{AuditedChange, OrderBatchState};
use super::write::{self, Guard};
use crate::event::audit;
use crate::platform::Platform;
use crate::platform::batcher::{BatchHandler, Outcome};
use crate::platform::clock::Time;
use crate::platform::database::{BatchConnection, column, run_script};
use crate::platform::error::Result;
use crate::platform::invalidation::CacheVersion;
use crate::pricing;
use crate::promotion::live::LiveStock;

/// How many waitlist entries one batch serves. The next sweep goes on with the rest.
pub const MAX_SERVED_ENTRIES: i32 = 2_048;

pub struct OrderBatchHandler {
    pub platform: Arc<Platform>,
    pub live: Arc<LiveStock>,
    pub lots: LotCache,
    pub rejections: RejectionCache,
    pub listener: Arc<dyn PaymentListener>,
    pub max_abandoned_holds: u32,
}

impl BatchHandler for OrderBatchHandler {
    type Request = Request;
    type Response = Response;
    const NAME: &'static str = "order";

    fn get_weight(request: &Request) -> usize {
        request.action.list_lots().count()
    }

    async fn run_batch(
        &self,
        connection: &mut BatchConnection,
        requests: &[Request],
        wait_key: Option<i64>,
    ) -> Result<Vec<Outcome<Response>>> {
        let result = match self.run_from_cache(connection, requests).await {
            Ok(Some(outcomes)) => Ok(outcomes),
            Ok(None) => self.run_under_locks(connection, requests, wait_key).await,
            Err(error) => Err(error),
        };
        result.inspect_err(|_| self.lots.invalidate(requests.iter().flat_map(|request| request.action.list_lots())))
    }
}

impl OrderBatchHandler {
    /// Returns `None`, having written nothing, if the cache does not suffice or turns out to be stale.
    async fn run_from_cache(
        &self,
        connection: &mut BatchConnection,
        requests: &[Request],
    ) -> Result<Option<Vec<Outcome<Response>>>> {
        if self.platform.database.sharded {
            return Ok(None);
        }
        let cache_version = self.platform.invalidator.get_version();
        let Some((mut state, server_started_at)) = self.lots.build_state(requests, self.max_abandoned_holds) else {
            return Ok(None);
        };
        let outcomes = requests.iter().map(|request| Outcome::Completed(state.apply(request))).collect();
        state.finish()?;
        if !write::list_repriced_skus(&state).is_empty() {
            return Ok(None);
        }
        let guard = Guard { time: self.platform.shop.clock.real(state.now), server_started_at };
        let rows = connection.commit_statement(&write::format_script(&state, Some(guard), false)?).await?;
        if !write::apply_result(&mut state, &rows)? {
            return Ok(None);
        }
        self.publish(&state, server_started_at, cache_version);
        Ok(Some(outcomes))
    }

    async fn run_under_locks(
        &self,
        connection: &mut BatchConnection,
        requests: &[Request],
        wait_key: Option<i64>,
    ) -> Result<Vec<Outcome<Response>>> {
        let cache_version = self.platform.invalidator.get_version();
        let LoadedBatch { mut state, server_started_at, blocked_lots } = load::load_batch_state(
            connection,
            &self.platform,
            &self.lots,
            requests,
            wait_key,
            self.max_abandoned_holds,
        )
        .await?;
        let decide = |request: &Request| match request.action.list_lots().find(|id| blocked_lots.contains(id)) {
            Some(lot_id) => Outcome::Blocked(lot_id.0),
            None => Outcome::Completed(state.apply(request)),
        };
        let outcomes: Vec<_> = requests.iter().map(decide).collect();
        allocate_to_waitlists(connection.get_connection(), &mut state).await?;
        state.finish()?;

        let requires_commit = |outcome: &Outcome<Response>| match outcome {
            Outcome::Completed(response) => response.requires_durable_commit(),
            Outcome::Blocked(_) => false,
        };
        if state.has_changes() {
            self.write_and_commit(connection, &mut state).await?;
        } else if outcomes.iter().any(requires_commit) {
            connection.commit_with("").await?;
        } else {
            connection.roll_back().await?;
        }
        self.lots.invalidate(blocked_lots);
        self.publish(&state, server_started_at, cache_version);
        Ok(outcomes)
    }

    async fn write_and_commit(&self, connection: &mut BatchConnection, state: &mut OrderBatchState) -> Result<()> {
        let script = write::format_script(state, None, self.platform.database.sharded)?;
        let audited_changes = std::mem::take(&mut state.audited_changes);
        let (repriced_skus, payments) = (write::list_repriced_skus(state), Payments::collect(state));
        let results = if repriced_skus.is_empty() && payments.is_none() && audited_changes.is_empty() {
            connection.commit_with(&script).await?
        } else {
            let transaction = connection.get_connection();
            let results = run_script(transaction, script).await?;
            for AuditedChange { actor, action, subject_id, old, new } in audited_changes {
                let change = audit::Change { old, new, reason: None };
                audit::record_change(transaction, &actor, state.now, action, subject_id, change).await?;
            }
            pricing::announce(transaction, &repriced_skus, state.now).await?;
            if let Some(payments) = payments {
                self.listener.on_payment(transaction, payments).await?;
            }
            connection.commit_with("").await?;
            results
        };
        write::apply_result(state, results.first().map_or(&[], Vec::as_slice)).map(drop)
    }

    fn publish(&self, state: &OrderBatchState, server_started_at: Time, cache_version: CacheVersion) {
        let levels: Vec<_> = state.list_changed_goods().map(|(_, good)| good.stock.to_level()).collect();
        self.live.publish_stock(&levels);
        self.lots.store(state, server_started_at);
        self.rejections.update_snapshots(state, &self.lots, cache_version);
    }
}

/// Gives free units to the shoppers who wait for them, after the batch's requests have released theirs.
async fn allocate_to_waitlists(connection: &mut PgConnection, state: &mut OrderBatchState) -> Result<()> {
    let mut budget = MAX_SERVED_ENTRIES;
    loop {
        let good_ids = state.list_goods_to_allocate();
        let stocks = column(good_ids.iter().filter_map(|id| state.goods.get(id)), |good| &good.stock);
        if stocks.is_empty() {
            return Ok(());
        }
        if budget <= 0 {
            column(stocks, |stock| stock.lot_id).into_iter().for_each(|lot_id| state.schedule_sweep(lot_id));
            return Ok(());
        }
        // A few more than there are units, since a shopper may have reached their limit meanwhile.
        let share = (budget / stocks.len() as i32).max(1);
        let counts = column(stocks, |stock| (stock.id, stock.remaining.saturating_add(4).min(share)));
        let fronts = load::load_waitlist_fronts(connection, state, &counts).await?;
        for ((good_id, count), front) in counts.into_iter().zip(fronts) {
            budget -= count.max(32);
            let is_complete = front.len() < count as usize;
            state.allocate_to_waitlist(good_id, front, is_complete);
        }
    }
}
