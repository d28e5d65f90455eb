//! Stage 6, execution: runs a validated request against the schema, for every transport.

mod direct;
mod workers;

use std::sync::Arc;

use async_graphql::parser::types::{DocumentOperations, ExecutableDocument, Field, OperationType};
use async_graphql::{Positioned, Request, Response, SchemaEnv, ServerError, ValidationMode, Value};
use bytes::Bytes;
use futures_util::stream::{BoxStream, StreamExt};
use tracing::Instrument;

use self::direct::DirectExecutor;
use self::workers::WorkerThreads;
use super::encoding::json;
use super::errors::{add_error_codes, has_error_code, server_error};
use super::validation::{CostClass, ValidatedRequest};
use crate::app::App;
use crate::graphql::{self, EventEncoder, RequestContext, Schema};
use crate::platform::caller::Caller;
use crate::platform::error::Error;
use crate::platform::trace;

const QUERY_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(30);

pub enum SubscriptionEvent {
    /// A serialized response.
    Response(Bytes),
    /// The subscription could not start, and repeating it would fail again.
    Rejected(Vec<ServerError>),
    /// It could not start, or has lost an event. The client must subscribe again to get the current state.
    Unavailable(Vec<ServerError>),
}

pub struct QueryExecutor {
    app: Arc<App>,
    schema: Schema,
    direct: DirectExecutor,
    workers: WorkerThreads,
}

impl QueryExecutor {
    /// Lives as long as the process, so that worker threads can borrow it.
    pub async fn leak(app: Arc<App>, environment: SchemaEnv) -> anyhow::Result<&'static Self> {
        Ok(Box::leak(Box::new(Self {
            app,
            direct: DirectExecutor::new(environment).await?,
            schema: graphql::builder().validation_mode(ValidationMode::Fast).finish(),
            workers: WorkerThreads::start()?,
        })))
    }

    /// Plain execution of a query or a mutation.
    pub async fn execute(&'static self, validated: ValidatedRequest, caller: Option<Arc<Caller>>) -> Response {
        let span = trace::create_execution_span(validated.kind, validated.iter_root_fields());
        match validated.get_total_cost().get_class() {
            CostClass::Trivial | CostClass::Small => self.execute_inline(validated, caller).instrument(span).await,
            class => {
                self.workers
                    .run_execution(class, Box::pin(self.execute_inline(validated, caller).instrument(span)))
                    .await
            }
        }
    }

    async fn execute_inline(&self, validated: ValidatedRequest, caller: Option<Arc<Caller>>) -> Response {
        let context = Arc::new(RequestContext::new(self.app.clone(), caller));
        if validated.kind == OperationType::Mutation {
            add_response_error_codes(self.direct.execute_operation(validated, context).await)
        } else if validated.iter_root_fields().any(is_introspection) {
            Box::pin(run_query(self.schema.execute(build_request(validated, context)))).await
        } else {
            Box::pin(run_query(self.direct.execute_operation(validated, context))).await
        }
    }

    /// Executes a query as if its root field at `field_index` were its only one.
    /// `class` is that of all the root fields that the request executes.
    pub async fn execute_root_field(
        &'static self,
        validated: &ValidatedRequest,
        field_index: usize,
        context: Arc<RequestContext>,
        class: CostClass,
    ) -> Response {
        if class <= CostClass::Small {
            return self.execute_root_field_inline(validated, field_index, context).await;
        }
        let validated = validated.clone();
        let execution = Box::pin(async move { self.execute_root_field_inline(&validated, field_index, context).await });
        self.workers.run_execution(class, execution).await
    }

    async fn execute_root_field_inline(
        &self,
        validated: &ValidatedRequest,
        field_index: usize,
        context: Arc<RequestContext>,
    ) -> Response {
        if let Some(field) = validated.iter_root_fields().nth(field_index).filter(|field| !is_introspection(field)) {
            return run_query(self.direct.execute_root_field(validated, field, context)).await;
        }
        let mut validated = validated.clone();
        let fields = &mut Arc::make_mut(&mut validated.operation).node.selection_set.node.items;
        *fields = fields.drain(..).skip(field_index).take(1).collect();
        Box::pin(run_query(self.schema.execute(build_request(validated, context)))).await
    }

    pub fn subscribe(
        &self,
        validated: ValidatedRequest,
        caller: Option<Arc<Caller>>,
    ) -> BoxStream<'static, SubscriptionEvent> {
        let context = Arc::new(RequestContext::new(self.app.clone(), caller));
        let encoder = Arc::new(EventEncoder::new(validated.get_total_cost().value_count));
        let responses = self.schema.execute_stream(build_request(validated, context).data(encoder.clone()));
        let events = responses.map(add_response_error_codes).enumerate().map(move |(index, response)| {
            let payload = encoder.finish_event(|| json(&response));
            if has_error_code(&response.errors, &["UNAVAILABLE"]) {
                SubscriptionEvent::Unavailable(response.errors)
            } else if index == 0 && response.data == Value::Null {
                SubscriptionEvent::Rejected(response.errors)
            } else {
                SubscriptionEvent::Response(payload)
            }
        });
        events.boxed()
    }
}

/// Only `Schema::execute` can resolve these.
fn is_introspection(field: &Positioned<Field>) -> bool {
    field.node.name.node.starts_with("__")
}

async fn run_query(query: impl Future<Output = Response>) -> Response {
    let on_timeout = |_| {
        let error = Error::unavailable(format!("a query timed out after {QUERY_TIMEOUT:?}"));
        Response::from_errors(vec![server_error(error)])
    };
    tokio::time::timeout(QUERY_TIMEOUT, query).await.map_or_else(on_timeout, add_response_error_codes)
}

fn add_response_error_codes(mut response: Response) -> Response {
    response.errors = add_error_codes(response.errors);
    response
}

fn build_request(validated: ValidatedRequest, context: Arc<RequestContext>) -> Request {
    let operations = DocumentOperations::Single(Arc::unwrap_or_clone(validated.operation));
    let mut request = Request::new(String::new()).variables(validated.variables).data(context);
    request.set_parsed_query(ExecutableDocument { operations, fragments: Default::default() });
    request
}
