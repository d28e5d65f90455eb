//! What a resolver can reach. The context records what is read, so cacheability follows from the resolvers' code and
//! no list of cacheable fields exists.

use std::any::Any;
use std::sync::Arc;

use async_graphql::{Context, Value};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use sqlx::PgPool;

use super::loader::{self, Load, RequestLoaders, Sharing, Snapshot};
use super::roles::BUYERS;
use crate::activity::{Activity, ActivityId};
use crate::app::App;
use crate::platform::Platform;
use crate::platform::caller::{Caller, Role, ShopperId};
use crate::platform::clock::Time;
use crate::platform::database::{Priority, Transaction};
use crate::platform::error::{Code, Error, Result};
use crate::platform::invalidation::{KeySet, Validity};
use crate::platform::shop::Shop;

/// One operation's view of the node.
pub struct RequestContext {
    pub app: Arc<App>,
    caller: Option<Arc<Caller>>,
    /// Present while a response template is being built.
    cache_record: Mutex<Option<CacheRecord>>,
    /// What the current transaction has changed, if that is not `KeySet::All`.
    changed_keys: Mutex<Option<KeySet>>,
    loaders: RequestLoaders,
}

/// For whom and for how long a result may be cached, and the slots that it contains.
pub struct CacheRecord {
    pub scope: CacheScope,
    /// By the business clock.
    pub valid_until: Time,
    pub validity: Validity,
    pub slot_groups: Vec<Box<dyn SlotGroup>>,
}

/// The callers for whom a result is the same, from the most to the fewest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CacheScope {
    Public,
    /// Shoppers, and callers without a token.
    NonStaff,
    Private,
}

/// All occurrences of one `SlotField` in a result.
pub trait SlotGroup: Any + Send + Sync {
    fn resolve_slots<'a>(&'a self, request: &'a RequestContext) -> BoxFuture<'a, Result<Vec<Value>>>;
}

pub fn get_request<'a>(context: &Context<'a>) -> &'a RequestContext {
    context.data_unchecked::<Arc<RequestContext>>()
}

impl RequestContext {
    pub fn new(app: Arc<App>, caller: Option<Arc<Caller>>) -> Self {
        Self {
            app,
            caller,
            cache_record: Mutex::default(),
            changed_keys: Mutex::default(),
            loaders: RequestLoaders::default(),
        }
    }

    /// From now on, records what resolvers read, and resolves slots to placeholders.
    pub fn start_recording(&self) {
        let validity = Validity::new(self.app.platform.invalidator.get_version());
        let record =
            CacheRecord { scope: CacheScope::Public, valid_until: Time::MAX_UTC, validity, slot_groups: Vec::new() };
        *self.cache_record.lock() = Some(record);
    }

    pub fn take_cache_record(&self) -> Option<CacheRecord> {
        self.cache_record.lock().take()
    }

    /// Returns `None`, without calling `update`, if nothing is being recorded.
    pub(super) fn update_cache_record<T>(&self, update: impl FnOnce(&mut CacheRecord) -> T) -> Option<T> {
        self.cache_record.lock().as_mut().map(update)
    }

    fn restrict_scope(&self, scope: CacheScope) {
        self.update_cache_record(|record| record.scope = record.scope.max(scope));
    }

    fn expire_at(&self, time: Time) {
        self.update_cache_record(|record| record.valid_until = record.valid_until.min(time));
    }

    pub fn shop(&self) -> &Shop {
        &self.app.platform.shop
    }

    /// For reading the stores directly, which makes the result depend on every write.
    pub fn get_stores(&self) -> &Platform {
        self.update_cache_record(|record| record.validity.keys = KeySet::All);
        &self.app.platform
    }

    pub fn reads(&self) -> &PgPool {
        &self.get_stores().database.reads
    }

    /// The time, for deciding which day, range or status applies. Those change only on the minute
    /// in any time zone, so the result is valid until the next one.
    pub fn now(&self) -> Time {
        let now = self.shop().now();
        self.expire_at(Time::from_timestamp_secs((now.timestamp().div_euclid(60) + 1) * 60).unwrap_or(now));
        now
    }

    /// The time, for a decision that changes only at `boundaries`: the result is valid until the next one.
    pub fn now_among(&self, boundaries: &[Time]) -> Time {
        let now = self.shop().now();
        if let Some(&next_boundary) = boundaries.iter().filter(|&&boundary| boundary > now).min() {
            self.expire_at(next_boundary);
        }
        now
    }

    /// The time, for a decision whose boundaries are unknown. Makes the result private.
    pub fn exact_now(&self) -> Time {
        self.restrict_scope(CacheScope::Private);
        self.shop().now()
    }

    /// Returns the caller in its lowest role, which is `Shopper` if the token has that role. Makes the result private.
    /// To check rights, use `require` or `has_role`.
    pub fn caller(&self) -> Option<&Caller> {
        self.restrict_scope(CacheScope::Private);
        self.caller.as_deref()?.iter_roles().last()
    }

    /// Returns the caller in its highest role, unless that is `Shopper`. The result stays cacheable for shoppers and
    /// visitors.
    pub fn get_staff_caller(&self) -> Option<&Caller> {
        let staff = self.caller.as_deref().filter(|caller| caller.is_staff());
        self.restrict_scope(if staff.is_some() { CacheScope::Private } else { CacheScope::NonStaff });
        staff
    }

    pub fn has_role(&self, role: Role) -> bool {
        let caller = if role == Role::Shopper { self.caller() } else { self.get_staff_caller() };
        caller.is_some_and(|caller| caller.find_role(&[role]).is_some())
    }

    /// Returns the caller in its highest role among `roles`. Makes the result private.
    pub fn require(&self, roles: &[Role]) -> Result<&Caller> {
        self.restrict_scope(CacheScope::Private);
        let caller = self.caller.as_deref().ok_or_else(|| {
            Error::Unauthenticated("This needs a token with a subject. Send `Authorization: Bearer <token>`.".into())
        })?;
        caller.find_role(roles).ok_or_else(|| {
            let required: Vec<_> = roles.iter().map(Role::to_string).collect();
            let actual: Vec<_> = caller.iter_roles().map(|caller| caller.role.to_string()).collect();
            let (required, actual) = (required.join(" or "), actual.join(" and "));
            Error::Forbidden(format!("This needs the role {required}; the token's is {actual}."))
        })
    }

    /// The shopper who is calling, or the one whom the service names in `field`.
    pub fn shopper(&self, named: Option<ShopperId>, field: &str) -> Result<ShopperId> {
        let caller = self.require(BUYERS)?;
        match named {
            Some(named) if caller.role == Role::Service || named.0 == caller.subject => Ok(named),
            Some(_) => Err(Error::Forbidden("Only the service acts for another shopper.".into())),
            None => caller
                .iter_roles()
                .find_map(Caller::shopper_id)
                .ok_or_else(|| Code::Invalid.at(field, "The service must name the shopper that it acts for.").into()),
        }
    }

    /// The same, for an order, a draw or a place in a line: it counts against the shopper's attempts.
    pub fn attempting_shopper(&self, named: Option<ShopperId>, field: &str) -> Result<ShopperId> {
        let shopper_id = self.shopper(named, field)?;
        self.app.rate_limiter.check_limit(&shopper_id).map(|()| shopper_id)
    }

    /// Asks who is calling only for a draft, so that what is released stays cacheable.
    pub fn can_view(&self, released: bool) -> bool {
        released || self.has_role(Role::Operator)
    }

    pub async fn can_view_activity(&self, id: ActivityId) -> Result<bool> {
        Ok(self.load_shared::<Activity>(id).await?.is_some_and(|activity| self.can_view(activity.released)))
    }

    pub async fn load_shared<T: Load>(&self, key: T::Key) -> Result<Option<Arc<T>>> {
        // Operators and sellers are few, and decide on what they read.
        let skips_snapshots =
            || self.caller.as_ref().is_some_and(|caller| caller.find_role(&[Role::Operator, Role::Seller]).is_some());
        // Whatever can suspend is boxed: every field of an object pays for the largest of its resolvers' futures.
        if T::SHARING == Sharing::Snapshot && T::is_shareable(&key) && !skips_snapshots() {
            let snapshot = match loader::get_snapshot::<T>(&self.app, &key) {
                Some(snapshot) => snapshot,
                None => Box::pin(loader::load_snapshot(&self.app, key)).await?,
            };
            return Ok(self.read_snapshot(&snapshot));
        }
        self.update_cache_record(|record| record.validity.keys = KeySet::All);
        if T::SHARING == Sharing::Batch && T::is_shareable(&key) {
            Box::pin(loader::load_batched(&self.app, key)).await
        } else {
            Box::pin(self.loaders.load(&self.app, key)).await
        }
    }

    fn read_snapshot<T: Load>(&self, snapshot: &Snapshot<T>) -> Option<Arc<T>> {
        self.update_cache_record(|record| {
            if record.scope != CacheScope::Private {
                record.validity.add_dependency(&snapshot.validity);
            }
        });
        snapshot.get_value(&self.app)
    }

    pub async fn load<T: Load>(&self, key: T::Key) -> Result<Option<T>> {
        Ok(self.load_shared(key).await?.map(Arc::unwrap_or_clone))
    }

    /// For a relation that always exists.
    pub async fn load_required_shared<T: Load>(&self, key: T::Key) -> Result<Arc<T>> {
        let value = self.load_shared(key).await?;
        value.ok_or_else(|| Error::internal(format!("a {} is missing", std::any::type_name::<T>())))
    }

    pub async fn load_required<T: Load>(&self, key: T::Key) -> Result<T> {
        self.load_required_shared(key).await.map(Arc::unwrap_or_clone)
    }

    pub async fn load_optional<T: Load>(&self, key: Option<T::Key>) -> Result<Option<T>> {
        match key {
            Some(key) => self.load(key).await,
            None => Ok(None),
        }
    }

    /// After a write, and between a subscription's events.
    pub fn clear_loaders(&self) {
        self.loaders.clear();
    }

    pub fn get_priority(&self) -> Priority {
        if self.has_role(Role::Operator) { Priority::High } else { Priority::Normal }
    }

    /// Limits the invalidation after the current transaction to `keys`. Call it as the last step of the write.
    pub fn set_changed_keys(&self, keys: KeySet) {
        *self.changed_keys.lock() = Some(keys);
    }

    /// Commits a success, and rolls back anything else. The outer error means that no commit was sent.
    pub async fn end_transaction<T>(&self, transaction: Transaction<'_>, result: Result<T>) -> Result<Result<T>> {
        match result {
            Ok(value) => Ok(self.app.platform.commit_without_invalidation(transaction).await.map(|()| value)),
            Err(error) => {
                self.changed_keys.lock().take();
                transaction.rollback().await?;
                Err(error)
            }
        }
    }

    /// Follows every commit, since one whose reply was lost may have happened. It can wait for other nodes, so it runs
    /// after the mutation has released its permit.
    pub async fn invalidate_caches<T>(&self, commit_result: Result<T>) -> Result<T> {
        let changed_keys = self.changed_keys.lock().take().unwrap_or(KeySet::All);
        let App { platform, prices, .. } = &*self.app;
        if commit_result.is_ok() {
            // First, since snapshots are reloaded from the price cache. If this fails, the next refresh does it.
            let _ = platform.database.primary.cancel_on_failover(prices.refresh()).await;
        }
        platform.invalidator.invalidate_keys(&platform.redis, changed_keys).await;
        self.clear_loaders();
        commit_result
    }
}
