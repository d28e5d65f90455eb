//! Serves one query from a template, building the template if there is no valid one.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use async_graphql::Value;
use futures_util::future::try_join_all;

use super::store::{Entry, MAX_REQUEST_BYTES, OperationKey};
use super::template::{RootField, SlotSource, Template};
use crate::graphql::RequestContext;
use crate::platform::caller::Caller;
use crate::platform::error::{Error, Result};
use crate::platform::invalidation::CacheVersion;
use crate::server::Node;
use crate::server::admission::{OperationPermit, Work};
use crate::server::encoding::{Reply, private};
use crate::server::validation::{Cost, CostClass, ValidatedRequest};

/// Filling the slots of a larger template is work that needs admission.
const SMALL_TEMPLATE_BYTES: usize = 128 << 10;
/// Rendering this much of a template takes about the memory of resolving one value.
const TEMPLATE_BYTES_PER_VALUE: usize = 256;

pub struct Lookup<'a> {
    pub node: &'a Node,
    /// The body, or the query string after a `?`.
    pub request_bytes: &'a [u8],
    pub arrival: CacheVersion,
    pub accepts_gzip: bool,
    pub caller: &'a Option<Arc<Caller>>,
}

/// A slot has failed. Only plain execution can report the error and propagate its null.
pub struct SlotError;

/// Returns whether `template` can be rendered without the validated request and without admission.
fn is_cheap_to_render(template: &Template) -> bool {
    template.sources.is_empty()
        || template.estimate_memory_bytes() <= SMALL_TEMPLATE_BYTES && !template.has_private_root_field()
}

/// Returns the cost of the root fields that `template` leaves to each request.
fn get_private_cost(template: &Template, validated: &ValidatedRequest) -> Cost {
    let costs = template.sources.iter().filter_map(|source| match source {
        SlotSource::PrivateRootField(index) => validated.root_costs.get(*index).copied(),
        SlotSource::Fields(_) => None,
    });
    costs.sum()
}

impl Lookup<'_> {
    /// Returns `None` unless a request with the same bytes has used a template that is still valid.
    pub async fn respond_by_request_bytes(&self) -> Option<Result<Reply, SlotError>> {
        if self.is_staff() || self.request_bytes.len() > MAX_REQUEST_BYTES {
            return None;
        }
        let template = self.keep_if_valid(self.node.response_cache.get_by_request_bytes(self.request_bytes))?;
        if template.sources.is_empty() {
            return Some(Ok(template.render_reply(&[], self.accepts_gzip)));
        }
        let _queue_entry = self.node.capacity.yield_to_orders().await.ok()?;
        Some(Box::pin(self.render_template(&template, None)).await)
    }

    pub async fn respond_by_operation(&self, validated: ValidatedRequest) -> Result<Reply, Reply> {
        let mut permit = None;
        if self.request_bytes.len() <= MAX_REQUEST_BYTES {
            let template = self.get_or_build_template(&validated, &mut permit).await?;
            if !is_cheap_to_render(&template) {
                let mut cost = get_private_cost(&template, &validated);
                cost.value_count += template.estimate_memory_bytes() / TEMPLATE_BYTES_PER_VALUE;
                self.admit_once(&validated, Work::new(cost), &mut permit).await?;
            }
            if let Ok(reply) = self.render_template(&template, Some(&validated)).await {
                return Ok(reply);
            }
        }
        // The permit may cover only the template's slots.
        drop(permit);
        let _permit = self.node.capacity.admit_operation(&validated, self.caller.as_deref()).await?;
        Ok(private(&Box::pin(self.node.executor.execute(validated, self.caller.clone())).await))
    }

    fn is_staff(&self) -> bool {
        self.caller.as_deref().is_some_and(Caller::is_staff)
    }

    fn create_context(&self) -> RequestContext {
        RequestContext::new(self.node.app.clone(), self.caller.clone())
    }

    fn keep_if_valid(&self, template: Option<Arc<Template>>) -> Option<Arc<Template>> {
        let platform = &self.node.app.platform;
        template.filter(|template| {
            platform.invalidator.is_valid(&template.validity, self.arrival)
                && platform.shop.now() < template.valid_until
        })
    }

    async fn admit_once(
        &self,
        validated: &ValidatedRequest,
        work: Work,
        permit: &mut Option<OperationPermit>,
    ) -> Result<()> {
        if permit.is_none() {
            *permit = Some(self.node.capacity.admit_work(validated, work, self.caller.as_deref()).await?);
        }
        Ok(())
    }

    fn add_alias(&self, template: &Arc<Template>) {
        if !self.is_staff() && is_cheap_to_render(template) {
            self.node.response_cache.add_alias(self.request_bytes, template);
        }
    }

    /// A template that this request builds includes the caller's private root fields. The cached copy never does.
    async fn get_or_build_template(
        &self,
        validated: &ValidatedRequest,
        permit: &mut Option<OperationPermit>,
    ) -> Result<Arc<Template>> {
        let cache = &self.node.response_cache;
        let key = OperationKey::new(validated, self.is_staff());
        let Entry { coalescing, template } = cache.get_or_create_entry(&key);
        let had_small_result =
            template.as_ref().is_some_and(|template| template.estimate_memory_bytes() <= SMALL_TEMPLATE_BYTES);
        let mut template = self.keep_if_valid(template);
        let mut build_guard = None;
        if template.is_none() && !coalescing.is_private.load(Ordering::Relaxed) {
            build_guard = Some(coalescing.build_lock.lock().await);
            build_guard.take_if(|_| coalescing.is_private.load(Ordering::Relaxed));
            template = self.keep_if_valid(cache.get_template(&key));
        }
        if let Some(template) = template {
            self.add_alias(&template);
            return Ok(template);
        }

        // Only now: requests that wait for another's execution are no load.
        self.admit_once(validated, Work { cost: validated.get_total_cost(), had_small_result }, permit).await?;
        let version = self.node.app.platform.invalidator.get_version();
        let field_indexes = 0..validated.iter_root_fields().count();
        let root_fields = try_join_all(field_indexes.map(|index| self.record_root_field(validated, index))).await?;
        let build_template = |is_included: fn(&RootField) -> bool| {
            let keys = validated.iter_root_fields().map(|field| &field.node.response_key().node);
            let included: Vec<_> = root_fields.iter().map(|field| is_included(field).then_some(field)).collect();
            Arc::new(Template::new(keys, &included, version))
        };
        let own_template = build_template(|_| true);
        let private_count = root_fields.iter().filter(|field| field.is_private()).count();
        let shared_template = match private_count {
            0 => Some(own_template.clone()),
            _ if private_count < root_fields.len() => Some(build_template(|field| !field.is_private())),
            _ => None,
        };
        coalescing.is_private.store(shared_template.is_none(), Ordering::Relaxed);
        if let Some(template) = shared_template {
            self.add_alias(&template);
            cache.insert_entry(key, Entry { coalescing: coalescing.clone(), template: Some(template) });
        }
        drop(build_guard);
        Ok(own_template)
    }

    async fn record_root_field(&self, validated: &ValidatedRequest, field_index: usize) -> Result<RootField> {
        let context = Arc::new(self.create_context());
        context.start_recording();
        let class = validated.get_total_cost().get_class();
        let response = self.node.executor.execute_root_field(validated, field_index, context.clone(), class).await;
        let record = context.take_cache_record().ok_or_else(|| Error::internal("a root field has no cache record"))?;
        Ok(RootField::new(response, record))
    }

    async fn render_template(
        &self,
        template: &Template,
        validated: Option<&ValidatedRequest>,
    ) -> Result<Reply, SlotError> {
        if template.sources.is_empty() {
            return Ok(template.render_reply(&[], self.accepts_gzip));
        }
        let context = &self.create_context();
        let values = template.sources.iter().map(|source| async move {
            match source {
                SlotSource::Fields(group) => group.resolve_slots(context).await.map_err(|_| SlotError),
                SlotSource::PrivateRootField(index) => {
                    let validated = validated.ok_or(SlotError)?;
                    let class = get_private_cost(template, validated).get_class();
                    Box::pin(self.resolve_private_field(validated, *index, class)).await
                }
            }
        });
        Ok(template.render_reply(&try_join_all(values).await?, self.accepts_gzip))
    }

    async fn resolve_private_field(
        &self,
        validated: &ValidatedRequest,
        index: usize,
        class: CostClass,
    ) -> Result<Vec<Value>, SlotError> {
        let response =
            self.node.executor.execute_root_field(validated, index, Arc::new(self.create_context()), class).await;
        match response.data {
            Value::Object(data) if response.errors.is_empty() => Ok(data.into_values().collect()),
            _ => Err(SlotError),
        }
    }
}
