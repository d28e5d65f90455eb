//! Runs resolvers on an operation that stays in the document cache.
//!
//! `Schema::execute` takes a copy of the document for every request and walks it twice more. Validation has done all
//! that once, so this enters the library one step later, through the hidden API that its derive macros use. The version
//! is pinned. Measured on `orderPlace` with a stub resolver: 1.9 µs a request, against 3.9 µs for `Schema::execute`.

use std::sync::{Arc, OnceLock};

use anyhow::Context as _;
use async_graphql::extensions::Extensions;
use async_graphql::parser::types::{Field, OperationDefinition, OperationType, Selection, SelectionSet};
use async_graphql::resolver_utils::{ContainerType, resolve_container, resolve_container_serial};
use async_graphql::{
    Context, Data, EmptyMutation, EmptySubscription, Object, Positioned, QueryEnv, QueryEnvInner, Response, Schema,
    SchemaEnv, ServerResult, Value, Variables,
};
use futures_util::future::BoxFuture;

use super::is_introspection;
use crate::graphql::{FrequentMutations, FrequentQueries, Mutation, Query, RequestContext};
use crate::server::validation::ValidatedRequest;

pub struct DirectExecutor {
    schema: SchemaEnv,
    no_extensions: Extensions,
    no_data: Arc<Data>,
}

/// An empty set of extensions can be had only from inside a resolver.
#[derive(Clone, Default)]
struct Probe(Arc<OnceLock<Extensions>>);

#[Object]
impl Probe {
    async fn probe(&self, context: &Context<'_>) -> bool {
        self.0.set(context.query_env.extensions.clone()).is_ok()
    }
}

impl DirectExecutor {
    pub async fn new(schema: SchemaEnv) -> anyhow::Result<Self> {
        let probe = Probe::default();
        Schema::new(probe.clone(), EmptyMutation, EmptySubscription).execute("{ probe }").await;
        let no_extensions = probe.0.get().context("the probe did not run")?.clone();
        Ok(Self { schema, no_extensions, no_data: Arc::default() })
    }

    /// Runs a mutation, or a query without introspection fields.
    pub async fn execute_operation(&self, validated: ValidatedRequest, request: Arc<RequestContext>) -> Response {
        let ValidatedRequest { operation, variables, .. } = validated;
        let (environment, data) = self.create_environment(&operation, variables, request);
        let context = environment.create_context(&self.schema, None, &operation.node.selection_set, Some(&data));
        let result = match (operation.node.ty, operation.node.selection_set.node.items.as_slice()) {
            (OperationType::Mutation, [Positioned { node: Selection::Field(field), .. }])
                if !is_introspection(field) =>
            {
                resolve_root_field::<FrequentMutations, Mutation>(&context.with_field(field)).await
            }
            (OperationType::Mutation, _) => resolve_container_serial(&context, &Mutation::default()).await,
            _ => resolve_container(&context, &Query::default()).await,
        };
        build_response(result, &environment)
    }

    /// Runs one root field of a query, other than an introspection field.
    pub async fn execute_root_field(
        &self,
        validated: &ValidatedRequest,
        field: &Positioned<Field>,
        request: Arc<RequestContext>,
    ) -> Response {
        let (environment, data) = self.create_environment(&validated.operation, validated.variables.clone(), request);
        let context = environment.create_context(&self.schema, None, (), Some(&data));
        build_response(resolve_root_field::<FrequentQueries, Query>(&context.with_field(field)).await, &environment)
    }

    fn create_environment(
        &self,
        operation: &Positioned<OperationDefinition>,
        variables: Variables,
        request: Arc<RequestContext>,
    ) -> (QueryEnv, Data) {
        let signature = OperationDefinition {
            ty: operation.node.ty,
            variable_definitions: operation.node.variable_definitions.clone(),
            directives: Vec::new(),
            selection_set: Positioned::new(SelectionSet::default(), operation.pos),
        };
        let environment = QueryEnv::new(QueryEnvInner {
            extensions: self.no_extensions.clone(),
            variables,
            operation_name: None,
            operation: Positioned::new(signature, operation.pos),
            fragments: Default::default(),
            uploads: Vec::new(),
            session_data: self.no_data.clone(),
            query_data: self.no_data.clone(),
            http_headers: Default::default(),
            introspection_mode: Default::default(),
            errors: Default::default(),
        });
        let mut data = Data::default();
        data.insert(request);
        (environment, data)
    }
}

/// Returns an object with the field of `context`. The future of `Root` is as large as that of its largest resolver, tens
/// of kilobytes, so it is created only for a field that `Frequent` lacks.
async fn resolve_root_field<Frequent, Root>(context: &Context<'_>) -> ServerResult<Value>
where
    Frequent: ContainerType + Default,
    Root: ContainerType + Default,
{
    let value = match Frequent::default().resolve_field(context).await? {
        Some(value) => value,
        None => resolve_boxed::<Root>(context).await?.unwrap_or_default(),
    };
    Ok(Value::Object([(context.item.node.response_key().node.clone(), value)].into()))
}

/// Not inlined, so that the future is not on the caller's stack frame either.
#[inline(never)]
fn resolve_boxed<'a, Root: ContainerType + Default>(
    context: &'a Context<'_>,
) -> BoxFuture<'a, ServerResult<Option<Value>>> {
    Box::pin(async { Root::default().resolve_field(context).await })
}

fn build_response(result: ServerResult<Value>, environment: &QueryEnv) -> Response {
    let mut response = result.map_or_else(|error| Response::from_errors(vec![error]), Response::new);
    if let Ok(mut errors) = environment.errors.lock() {
        response.errors.append(&mut errors);
    }
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_futures_of_frequent_root_fields_stay_small() {
        fn get_future_size<Argument, Future>(_function: impl Fn(Argument) -> Future) -> usize {
            size_of::<Future>()
        }
        let sizes = [
            get_future_size(resolve_root_field::<FrequentQueries, Query>),
            get_future_size(resolve_root_field::<FrequentMutations, Mutation>),
        ];

        assert!(sizes.iter().all(|size| *size <= 4_096), "box the rare steps of a resolver: {sizes:?} bytes");
    }
}
