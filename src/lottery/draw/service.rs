//! Validates requests for draws, awards and grants, and queues them by strategy.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use futures_util::future::try_join_all;
use parking_lot::Mutex;
use quick_cache::sync::Cache;
use tokio::task::AbortHandle;

use super::account::{AccountKey, GrantSource};
use super::handler::DrawBatchHandler;
use super::read;
use super::request::{AwardUpdate, DrawAttempt, LockKey, Request, Response};
use super::state::{LOTTERY_FIELD, require_running};
use super::types::{Draw, DrawId, NO_LOTTERY};
use crate::lottery::strategy::StrategyId;
use crate::lottery::{self, LotteryId};
use crate::order::PaymentListener;
use crate::platform::Platform;
use crate::platform::batcher::Batcher;
use crate::platform::caller::ShopperId;
use crate::platform::error::{Code, Error, Result, not_found};
use crate::platform::text::validate_attempt;

const STRATEGY_ID_CACHE_CAPACITY: usize = 10_000;
const MAX_GRANT_COUNT: i32 = 1_000;
/// How long `process_due_awards` waits for one strategy before it goes on with the others.
const DUE_AWARDS_TIMEOUT: Duration = Duration::from_millis(250);

pub struct DrawService {
    handler: Arc<DrawBatchHandler>,
    batcher: Arc<Batcher<DrawBatchHandler>>,
    /// Of approved lotteries, whose strategy never changes.
    strategy_ids: Cache<LotteryId, StrategyId>,
    /// At most one task per strategy, each of which ends with its batch.
    due_award_tasks: Mutex<HashMap<StrategyId, AbortHandle>>,
}

impl DrawService {
    pub(crate) fn start(platform: Arc<Platform>) -> Self {
        let handler = Arc::new(DrawBatchHandler::new(platform));
        let batcher = Arc::new(Batcher::start(handler.clone(), &handler.platform));
        let strategy_ids = Cache::new(STRATEGY_ID_CACHE_CAPACITY);
        Self { handler, batcher, strategy_ids, due_award_tasks: Mutex::default() }
    }

    pub(crate) fn get_payment_listener(&self) -> Arc<dyn PaymentListener> {
        self.handler.clone()
    }

    pub(crate) async fn draw_in_lottery(&self, lottery_id: LotteryId, attempt: DrawAttempt) -> Result<Draw> {
        let DrawAttempt { shopper_id, idempotency_key, attributes } = attempt;
        validate_attempt(&shopper_id, &idempotency_key).finish()?;
        let account = self.get_account_key(lottery_id, shopper_id).await?;
        self.submit_request(Request::Draw { account, idempotency_key, attributes }).await?.into_draw()
    }

    pub(crate) async fn draw_from_strategy(&self, strategy_id: StrategyId, attempt: DrawAttempt) -> Result<Draw> {
        let DrawAttempt { shopper_id, idempotency_key, attributes } = attempt;
        validate_attempt(&shopper_id, &idempotency_key).finish()?;
        let account = AccountKey { strategy_id, lottery_id: NO_LOTTERY, shopper_id };
        self.submit_request(Request::Draw { account, idempotency_key, attributes }).await?.into_draw()
    }

    /// With an `owner`, the award of any other shopper is not found.
    pub(crate) async fn update_award(&self, id: DrawId, update: AwardUpdate, owner: Option<ShopperId>) -> Result<Draw> {
        update.validate()?;
        self.submit_request(Request::UpdateAward { id, update, owner }).await?.into_draw()
    }

    /// Returns the number of draws that the shopper then has left.
    pub(crate) async fn grant_draws(
        &self,
        lottery_id: LotteryId,
        shopper_id: ShopperId,
        idempotency_key: &str,
        count: i32,
    ) -> Result<i32> {
        let mut errors = validate_attempt(&shopper_id, idempotency_key);
        if !(1..=MAX_GRANT_COUNT).contains(&count) {
            errors.add(Code::Invalid, "input.count", format!("A grant has 1 to {MAX_GRANT_COUNT} draws, not {count}."));
        }
        errors.finish()?;
        let account = self.get_account_key(lottery_id, shopper_id).await?;
        let source = GrantSource::Service.format_source(idempotency_key);
        self.submit_request(Request::Grant { account, source, count }).await?.into_draws_left()
    }

    /// Returns the number of draws that the shopper then has left.
    pub(crate) async fn revoke_grant(
        &self,
        lottery_id: LotteryId,
        shopper_id: ShopperId,
        idempotency_key: &str,
    ) -> Result<i32> {
        validate_attempt(&shopper_id, idempotency_key).finish()?;
        let refunded_at = self.handler.platform.shop.now();
        let account = self.get_account_key(lottery_id, shopper_id).await?;
        let source = GrantSource::Service.format_source(idempotency_key);
        self.submit_request(Request::Revoke { account, source, refunded_at }).await?.into_draws_left()
    }

    /// Releases a page of held awards, and repeats overdue delivery requests. Returns whether any were due.
    ///
    /// Each strategy has a task of its own, so a locked strategy does not delay the awards of the others.
    pub(crate) async fn process_due_awards(&self) -> Result<bool> {
        let busy_strategy_ids: Vec<StrategyId> = {
            let mut tasks = self.due_award_tasks.lock();
            tasks.retain(|_, task| !task.is_finished());
            tasks.keys().copied().collect()
        };
        let platform = &self.handler.platform;
        let mut due_ids =
            read::list_due_awards(&platform.database.jobs, platform.shop.now(), &busy_strategy_ids).await?;
        due_ids.sort_by_key(|id| id.strategy_id);
        let mut tasks = Vec::new();
        for ids in due_ids.chunk_by(|a, b| a.strategy_id == b.strategy_id) {
            let task = tokio::spawn(submit_due_awards(self.batcher.clone(), ids.to_vec()));
            self.due_award_tasks.lock().insert(ids[0].strategy_id, task.abort_handle());
            tasks.push(async { task.await.map_err(Error::internal)? });
        }
        if let Ok(result) = tokio::time::timeout(DUE_AWARDS_TIMEOUT, try_join_all(tasks)).await {
            result?;
        }
        Ok(!due_ids.is_empty())
    }

    async fn submit_request(&self, request: Request) -> Result<Response> {
        self.batcher.submit(LockKey::Strategy(request.get_locked_ids().0).to_queue_key(), request).await?
    }

    async fn get_account_key(&self, lottery_id: LotteryId, shopper_id: ShopperId) -> Result<AccountKey> {
        let cache = &self.strategy_ids;
        let strategy_id = match cache.get(&lottery_id) {
            Some(strategy_id) => strategy_id,
            // Boxed, so that the future of every draw does not carry this rare step's large future.
            None => Box::pin(cache.get_or_insert_async(&lottery_id, self.load_strategy_id(lottery_id))).await?,
        };
        Ok(AccountKey { strategy_id, lottery_id, shopper_id })
    }

    /// Rejects a lottery that was never approved: it has no draws to retry, and its strategy may still change.
    async fn load_strategy_id(&self, id: LotteryId) -> Result<StrategyId> {
        let platform = &self.handler.platform;
        let lottery = lottery::by_ids(&platform.database.reads, &[id]).await?.pop();
        let lottery = lottery.ok_or_else(|| not_found(LOTTERY_FIELD, "lottery"))?;
        if !lottery.was_approved() {
            require_running(&lottery, platform.shop.now())?;
        }
        Ok(lottery.strategy_id)
    }
}

/// Waits for queue capacity, so that a burst of draws cannot keep awards from being released.
async fn submit_due_awards(batcher: Arc<Batcher<DrawBatchHandler>>, ids: Vec<DrawId>) -> Result<()> {
    let batcher = &batcher;
    let submit = |id: DrawId| async move {
        batcher.submit_with_priority(id.strategy_id.0, Request::ProcessDueAward(id), true).await?.map(drop)
    };
    try_join_all(ids.into_iter().map(submit)).await.map(drop)
}
