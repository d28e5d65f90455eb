//! The library's full validation, without running anything. It offers that only to extensions, and
//! an extension slows every field, so this is a schema of its own.

use std::sync::{Arc, OnceLock};

use anyhow::Context;
use async_graphql::extensions::{Extension, ExtensionContext, ExtensionFactory, NextValidation};
use async_graphql::parser::types::ExecutableDocument;
use async_graphql::registry::Registry;
use async_graphql::{Request, SchemaEnv, ServerError, ValidationResult};
use async_trait::async_trait;
use futures_util::FutureExt;

use crate::graphql::{self, Schema};
use crate::server::errors::validation_error;

pub struct StrictValidator {
    schema: Schema,
    pub environment: SchemaEnv,
}

#[derive(Clone, Default)]
struct StopAfterValidation {
    environment: Arc<OnceLock<SchemaEnv>>,
}

impl ExtensionFactory for StopAfterValidation {
    fn create(&self) -> Arc<dyn Extension> {
        Arc::new(self.clone())
    }
}

#[async_trait]
impl Extension for StopAfterValidation {
    async fn validation(
        &self,
        context: &ExtensionContext<'_>,
        next: NextValidation<'_>,
    ) -> Result<ValidationResult, Vec<ServerError>> {
        self.environment.get_or_init(|| context.schema_env.clone());
        next.run(context).await.and(Err(Vec::new()))
    }
}

impl StrictValidator {
    pub async fn new() -> anyhow::Result<Self> {
        let extension = StopAfterValidation::default();
        let schema = graphql::builder().extension(extension.clone()).finish();
        schema.execute("{ __typename }").await;
        let environment = extension.environment.get().context("the schema did not validate")?.clone();
        Ok(Self { schema, environment })
    }

    pub fn registry(&self) -> &Registry {
        &self.environment.registry
    }

    pub fn validate(&self, document: ExecutableDocument) -> Result<(), Vec<ServerError>> {
        let mut request = Request::new(String::new());
        request.set_parsed_query(document);
        match self.schema.execute(request).now_or_never() {
            Some(response) if response.errors.is_empty() => Ok(()),
            Some(response) => Err(response.errors),
            None => Err(vec![validation_error("The query could not be validated.")]),
        }
    }
}
