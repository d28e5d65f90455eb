//! Takes requests for units: checks them, rejects what it can from memory, and queues the rest.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use futures_util::future::join_all;
use parking_lot::Mutex;
use quick_cache::sync::Cache;

use super::allocation::{self, Adjustment};
use super::batch::{MAX_SERVED_ENTRIES, OrderBatchHandler};
use super::input::{InputForm, describe_rejections};
use super::lot_cache::LotCache;
use super::model::{Order, OrderId};
use super::payments::PaymentListener;
use super::rejection::Rejection;
use super::rejection_cache::RejectionCache;
use super::request::{Action, LineRejections, OrderLine, OrderTransition, Purchase, Request, Response};
use super::waitlist;
use crate::activity::ActivityId;
use crate::catalog::SkuId;
use crate::platform::batcher::Batcher;
use crate::platform::caller::{Attributes, Caller, Role, ShopperId};
use crate::platform::clock::Time;
use crate::platform::database::{Priority, Transaction, retry_on_lock_timeout};
use crate::platform::error::{Error, Result, valid};
use crate::platform::{Platform, text};
use crate::pricing;
use crate::promotion::live::LiveStock;
use crate::promotion::lot::{self, GoodKey};
use crate::promotion::{GoodId, LotId};

const MAX_CACHED_GOOD_KEYS: usize = 200_000;
const MAX_REMEMBERED_ALLOCATIONS: usize = 10_000;
const LOTS_PER_SWEEP: usize = 2_000;
const MAX_PENDING_SWEEPS: usize = 20_000;
/// A sweep that takes longer, because its lot is locked, goes on without holding up the next ones.
const SWEEP_WAIT: Duration = Duration::from_millis(200);
const MAX_SWEEPS_AFTER_ADJUSTMENT: i32 = 8;

/// The shopper whom a request is for.
pub struct Buyer {
    pub shopper_id: ShopperId,
    /// What a range's eligibility is checked against.
    pub attributes: Option<Arc<Attributes>>,
    /// Whether the caller may know of goods before they are revealed.
    pub can_view_unrevealed: bool,
}

pub struct OrderService {
    handler: Arc<OrderBatchHandler>,
    batcher: Arc<Batcher<OrderBatchHandler>>,
    good_keys: Cache<GoodId, GoodKey>,
    /// Lets all the requests that find one allocation due share one run of it.
    allocations: Cache<(GoodId, Time), ()>,
    pending_sweeps: Arc<Mutex<HashSet<LotId>>>,
}

/// Shoppers' and the host's requests.
impl OrderService {
    pub fn start(
        platform: Arc<Platform>,
        live: Arc<LiveStock>,
        listener: Arc<dyn PaymentListener>,
        max_abandoned_holds: u32,
    ) -> Self {
        let (lots, rejections) = (LotCache::new(platform.clone()), RejectionCache::new(platform.clone()));
        let handler = Arc::new(OrderBatchHandler { platform, live, lots, rejections, listener, max_abandoned_holds });
        Self {
            batcher: Arc::new(Batcher::start(handler.clone(), &handler.platform)),
            handler,
            good_keys: Cache::new(MAX_CACHED_GOOD_KEYS),
            allocations: Cache::new(MAX_REMEMBERED_ALLOCATIONS),
            pending_sweeps: Arc::default(),
        }
    }

    pub fn get_max_abandoned_holds(&self) -> u32 {
        self.handler.max_abandoned_holds
    }

    /// Holds a quantity of each good, for all `lines` or for none. Returns their orders in the same order.
    pub async fn place_orders(
        &self,
        buyer: Buyer,
        idempotency_key: String,
        lines: &[(GoodId, i32)],
        form: InputForm,
    ) -> Result<Vec<Order>> {
        let Buyer { shopper_id, attributes, can_view_unrevealed } = buyer;
        form.check_purchase(&shopper_id, &idempotency_key, lines)?;
        let reject = |rejections| form.describe_purchase_rejections(reveal_goods(rejections, can_view_unrevealed));

        let find_cached = |(index, &(good_id, quantity))| {
            Some((
                index,
                self.handler.rejections.find_rejection(good_id, &shopper_id, attributes.as_deref(), quantity)?,
            ))
        };
        if let Some(rejections) = lines.iter().enumerate().map(find_cached).collect() {
            return Err(reject(rejections));
        }
        let mut order_lines = Vec::with_capacity(lines.len());
        for &(good_id, quantity) in lines {
            order_lines.push(OrderLine { good: self.find_good_key(good_id).await?, quantity });
        }
        let purchase = Purchase { shopper_id, attributes, idempotency_key, lines: order_lines };
        self.submit(Action::Place(purchase)).await?.map_err(reject)?.into_orders()
    }

    /// Applies `transition` to all the orders or to none. A shopper finds only their own orders.
    pub async fn transition_orders(
        &self,
        ids: Vec<OrderId>,
        transition: OrderTransition,
        caller: &Caller,
        form: InputForm,
    ) -> Result<Vec<Order>> {
        form.check_transition(&ids, &transition)?;
        let (owner, operator) =
            (caller.shopper_id(), (caller.role == Role::Operator).then(|| Box::new(caller.clone())));
        let response = self.submit(Action::Transition { ids, transition, owner, operator }).await?;
        response.map_err(|rejections| form.describe_transition_rejections(rejections))?.into_orders()
    }

    /// Returns the shopper's position, unless they have been served meanwhile.
    pub async fn join_waitlist(&self, good_id: GoodId, buyer: Buyer) -> Result<Option<i32>> {
        let to_action = |good, shopper_id| Action::JoinWaitlist(good, shopper_id, buyer.attributes.clone());
        match self.submit_waitlist_action(good_id, &buyer, to_action).await? {
            (_, Response::Position(Some(position))) => Ok(Some(position)),
            _ => {
                let entries = waitlist::load_positions(&self.handler.platform.database, &[buyer.shopper_id]).await?;
                Ok(entries.into_iter().find_map(|(_, (id, position))| (id == good_id).then_some(position)))
            }
        }
    }

    pub async fn leave_waitlist(&self, good_id: GoodId, buyer: Buyer) -> Result<()> {
        self.submit_waitlist_action(good_id, &buyer, Action::LeaveWaitlist).await.map(drop)
    }

    async fn submit_waitlist_action(
        &self,
        good_id: GoodId,
        buyer: &Buyer,
        to_action: impl FnOnce(GoodKey, ShopperId) -> Action,
    ) -> Result<(GoodKey, Response)> {
        valid("shopperId", text::check_id(&buyer.shopper_id.0))?;
        let good = self.find_good_key(good_id).await?;
        let response = self.submit(to_action(good, buyer.shopper_id.clone())).await?.map_err(|rejections| {
            describe_rejections(reveal_goods(rejections, buyer.can_view_unrevealed), |_, _| "promotionGoodId".into())
        })?;
        Ok((good, response))
    }

    /// Runs `action` in a batch, after any allocation of stock that it finds due.
    async fn submit(&self, action: Action) -> Result<Result<Response, LineRejections>> {
        let key = action.list_lots().map(|lot_id| lot_id.0).max().unwrap_or_default();
        let (action, mut reallocated_goods) = (Arc::new(action), Vec::new());
        loop {
            let request = Request { action: action.clone(), reallocated_goods: reallocated_goods.clone() };
            // A full queue must not keep an operator from pausing or cancelling.
            let is_essential =
                matches!(*action, Action::SetPaused { .. } | Action::Transition { operator: Some(_), .. });
            let rejections = match self.batcher.submit_with_priority(key, request, is_essential).await? {
                Response::Rejected(rejections) => rejections,
                response => return Ok(Ok(response)),
            };
            let reallocated_count = reallocated_goods.len();
            for (_, rejection) in &rejections {
                if let Rejection::AllocationDue { good_id, due_at } = *rejection {
                    // Boxed, since every purchase would otherwise carry this rare step's large future.
                    Box::pin(self.allocations.get_or_insert_async(&(good_id, due_at), self.reallocate_good(good_id)))
                        .await?;
                    reallocated_goods.push(good_id);
                }
            }
            if reallocated_goods.len() == reallocated_count {
                return Ok(Err(rejections));
            }
        }
    }

    /// An unknown good gets lot 0, in which its batch does not find it.
    async fn find_good_key(&self, id: GoodId) -> Result<GoodKey> {
        if let Some(key) = self.good_keys.get(&id) {
            return Ok(key);
        }
        let load = async {
            let key = lot::find_good_key(&self.handler.platform.database.reads, id).await;
            key.map_err(Some)?.ok_or(None)
        };
        match Box::pin(self.good_keys.get_or_insert_async(&id, load)).await {
            Ok(key) => Ok(key),
            Err(None) => Ok(GoodKey { id, lot_id: LotId(0), activity_id: ActivityId(0) }),
            Err(Some(error)) => Err(error),
        }
    }
}

/// Operators' controls, and background work.
impl OrderService {
    /// Queues with the purchases, so once it returns no node acts as before.
    pub async fn set_paused(&self, actor: &Caller, good_id: GoodId, is_paused: bool) -> Result<()> {
        let good = self.find_good_key(good_id).await?;
        let response = self.submit(Action::SetPaused { good, is_paused, actor: Box::new(actor.clone()) }).await?;
        response.map_err(|rejections| describe_rejections(rejections, |_, _| "id".into()))?;
        let platform = &self.handler.platform;
        platform.invalidator.invalidate_cache(&platform.redis).await;
        Ok(())
    }

    pub async fn adjust_quantity(&self, actor: &Caller, good_id: GoodId, adjustment: Adjustment) -> Result<()> {
        let (platform, adjustment) = (&self.handler.platform, adjustment.check()?);
        let good = self.find_good_key(good_id).await?;
        let adjustment = &adjustment;
        let adjust = |mut transaction: Transaction<'static>| async move {
            let changes =
                allocation::adjust_quantity(&mut transaction, &platform.shop, actor, good, adjustment).await?;
            pricing::announce(&mut transaction, &changes.repriced_skus, platform.shop.now()).await?;
            platform.commit(transaction).await.map(|()| changes)
        };
        let changes = platform.database.run_mutation(Priority::High, adjust).await?;
        self.handler.live.publish_stock(&changes.levels);
        // The new units go to the waitlist first. The background sweep does what these leave undone.
        let sweep_count = changes.units_for_waitlists.min(MAX_SERVED_ENTRIES * MAX_SWEEPS_AFTER_ADJUSTMENT);
        for _ in (0..sweep_count).step_by(MAX_SERVED_ENTRIES as usize) {
            if self.submit(Action::Sweep(good.lot_id)).await.is_err() {
                break;
            }
        }
        Ok(())
    }

    /// Expires a batch of overdue holds on the lots that have some. Returns whether there were any.
    pub async fn expire_holds(&self) -> Result<bool> {
        let platform = &self.handler.platform;
        let pending: Vec<LotId> = self.pending_sweeps.lock().iter().copied().collect();
        let limit = LOTS_PER_SWEEP.min(MAX_PENDING_SWEEPS.saturating_sub(pending.len()));
        let lot_ids = lot::list_due_for_expiry(&platform.database.jobs, platform.shop.now(), &pending, limit).await?;
        self.pending_sweeps.lock().extend(&lot_ids);
        let sweeps = lot_ids.iter().map(|&lot_id| {
            let (batcher, pending) = (self.batcher.clone(), self.pending_sweeps.clone());
            tokio::spawn(async move {
                let request = Request { action: Arc::new(Action::Sweep(lot_id)), reallocated_goods: Vec::new() };
                let result = batcher.submit_with_priority(lot_id.0, request, true).await;
                pending.lock().remove(&lot_id);
                result
            })
        });
        let results = tokio::time::timeout(SWEEP_WAIT, join_all(sweeps)).await.unwrap_or_default();
        match results.into_iter().flatten().partition::<Vec<_>, _>(Result::is_ok) {
            (succeeded, mut failed) if succeeded.is_empty() => failed.pop().transpose().map(|_| !lot_ids.is_empty()),
            _ => Ok(true),
        }
    }

    /// Allocates the stock of some SKUs for which that is due. Returns whether there were any.
    pub async fn reallocate_due_stock(&self) -> Result<bool> {
        let platform = &self.handler.platform;
        let sku_ids = allocation::list_due_skus(&platform.database.jobs, platform.shop.now()).await?;
        // A part with a locked lot is split, until only that lot's SKU is left for the next call.
        let (mut parts, mut has_changes) = (vec![sku_ids.as_slice()], false);
        while let Some(part) = parts.pop().filter(|part| !part.is_empty()) {
            match self.reallocate_skus(part).await {
                Err(error) if error.is_lock_timeout() && part.len() > 1 => {
                    parts.extend(<[_; 2]>::from(part.split_at(part.len() / 2)));
                }
                Err(error) if error.is_lock_timeout() => {}
                result => has_changes |= result?,
            }
        }
        Ok(has_changes)
    }

    async fn reallocate_good(&self, good_id: GoodId) -> Result<()> {
        let sku_id = allocation::find_sku(&self.handler.platform.database.reads, good_id).await?;
        let reallocate = retry_on_lock_timeout(|| self.reallocate_skus(sku_id.as_slice()));
        self.handler.platform.database.primary.cancel_on_failover(reallocate).await.map(drop)
    }

    /// Returns whether any good changed.
    async fn reallocate_skus(&self, sku_ids: &[SkuId]) -> Result<bool> {
        let platform = &self.handler.platform;
        let mut transaction = platform.database.begin_job().await?;
        sqlx::query("SET LOCAL lock_timeout = '100ms'").execute(&mut *transaction).await?;
        let changes = allocation::reallocate(&mut transaction, &platform.shop, sku_ids).await?;
        pricing::announce(&mut transaction, &changes.repriced_skus, platform.shop.now()).await?;
        transaction.commit().await?;
        self.handler.live.publish_stock(&changes.levels);
        Ok(!changes.levels.is_empty())
    }
}

fn reveal_goods(mut rejections: LineRejections, can_view_unrevealed: bool) -> LineRejections {
    for (_, rejection) in rejections.iter_mut().filter(|_| can_view_unrevealed) {
        if let Rejection::NotRevealed { starts_at } = *rejection {
            *rejection = Rejection::NotStarted { starts_at };
        }
    }
    rejections
}

impl Response {
    fn into_orders(self) -> Result<Vec<Order>> {
        match self {
            Self::Orders(orders) => Ok(orders),
            other => Err(Error::internal(format!("a request for orders got the response {other:?}"))),
        }
    }
}
