//! Scalar fields that depend on the caller or the exact time, and still leave the rest of a response cacheable.
//!
//! While a template is being built, such a field resolves to a placeholder. Each request then resolves the template's
//! slots through `SlotField::resolve_all`, which is also what plain execution calls.

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

use async_graphql::parser::types::Field;
use async_graphql::registry::Registry;
use async_graphql::{ContextSelectionSet, OutputType, Positioned, ScalarType, ServerResult, Value};
use futures_util::future::BoxFuture;

use super::context::{RequestContext, SlotGroup};
use crate::platform::error::Result;

/// One occurrence of a field, holding the public data that resolving it needs.
pub trait SlotField: Clone + Send + Sync + 'static {
    type Output: OutputType + ScalarType;

    /// Returns one value for each of `fields`, in their order. `None` is null.
    fn resolve_all(
        request: &RequestContext,
        fields: &[Self],
    ) -> impl Future<Output = Result<Vec<Option<Self::Output>>>> + Send;
}

/// What a resolver returns for a `SlotField`. Wrap it in `Some` if the field is nullable.
pub struct Slot<F>(pub F);

impl<F: SlotField> OutputType for Slot<F> {
    fn type_name() -> Cow<'static, str> {
        <F::Output as OutputType>::type_name()
    }

    fn create_type_info(registry: &mut Registry) -> String {
        <F::Output as OutputType>::create_type_info(registry)
    }

    async fn resolve(&self, context: &ContextSelectionSet<'_>, field: &Positioned<Field>) -> ServerResult<Value> {
        let request = context.data_unchecked::<Arc<RequestContext>>();
        if let Some(placeholder) =
            request.update_cache_record(|record| add_slot(&mut record.slot_groups, self.0.clone()))
        {
            return Ok(placeholder);
        }
        match resolve_values(request, std::slice::from_ref(&self.0)).await {
            Ok(mut values) => Ok(values.pop().unwrap_or_default()),
            Err(error) => Box::pin(Err::<bool, _>(error).resolve(context, field)).await,
        }
    }
}

impl<F: SlotField> SlotGroup for Vec<F> {
    fn resolve_slots<'a>(&'a self, request: &'a RequestContext) -> BoxFuture<'a, Result<Vec<Value>>> {
        resolve_values(request, self)
    }
}

fn resolve_values<'a, F: SlotField>(request: &'a RequestContext, fields: &'a [F]) -> BoxFuture<'a, Result<Vec<Value>>> {
    Box::pin(async move {
        let outputs = F::resolve_all(request, fields).await?;
        Ok(outputs.iter().map(|output| output.as_ref().map_or(Value::Null, ScalarType::to_value)).collect())
    })
}

/// Appends `field` to the group of its type, and returns its placeholder.
fn add_slot<F: SlotField>(groups: &mut Vec<Box<dyn SlotGroup>>, field: F) -> Value {
    for (group_index, group) in groups.iter_mut().enumerate() {
        if let Some(fields) = (&mut **group as &mut dyn Any).downcast_mut::<Vec<F>>() {
            fields.push(field);
            return Placeholder { group_index, slot_index: fields.len() - 1 }.to_value();
        }
    }
    groups.push(Box::new(vec![field]));
    Placeholder { group_index: groups.len() - 1, slot_index: 0 }.to_value()
}

/// Stands for a slot in a response. It is encoded as a binary value, which no type of the schema produces.
#[derive(Clone, Copy)]
pub struct Placeholder {
    pub group_index: usize,
    pub slot_index: usize,
}

impl Placeholder {
    fn to_value(self) -> Value {
        Value::Binary([self.group_index, self.slot_index].map(usize::to_ne_bytes).concat().into())
    }

    pub fn from_value(value: &Value) -> Option<Self> {
        let Value::Binary(bytes) = value else { return None };
        let (&[group_index, slot_index], []) = bytes.as_chunks() else { return None };
        Some(Self { group_index: usize::from_ne_bytes(group_index), slot_index: usize::from_ne_bytes(slot_index) })
    }
}
