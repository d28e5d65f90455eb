//! Stage 3, validation: a document is parsed and validated once and cached by its text. Each request then has only
//! its variables and its cost checked.

mod collect;
mod cost;
mod document;
mod measure;
pub mod persisted;
mod scan;
mod strict;
mod trusted;
mod values;

use std::path::PathBuf;
use std::sync::Arc;

use async_graphql::parser::types::{Field, OperationType};
use async_graphql::{Positioned, SchemaEnv, ServerError, Variables};
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use tokio::sync::Semaphore;

pub use self::cost::{Cost, CostClass};
use self::document::{Definition, DocumentValidator, ValidatedDocument};
use self::persisted::DocumentStore;
pub use self::scan::{MAX_BODY_BYTES, check_json};
use self::trusted::TrustedDocuments;
use super::errors::{add_error_codes, server_error};
use crate::platform::error::Error;

const CACHE_BYTES: u64 = 32 << 20;
/// Larger documents hold data rather than variables, and come only once.
const MAX_CACHED_BYTES: usize = 16 << 10;

pub struct Validator {
    pub document_store: DocumentStore,
    document_validator: Arc<DocumentValidator>,
    /// One at a time: each takes many times its text in memory, and goes on if its client hangs up.
    large_parses: Arc<Semaphore>,
    documents: Cache<String, Arc<ValidatedDocument>, ByParsedSize>,
}

#[derive(Clone)]
struct ByParsedSize;

impl Weighter<String, Arc<ValidatedDocument>> for ByParsedSize {
    fn weight(&self, text: &String, validated: &Arc<ValidatedDocument>) -> u64 {
        (text.len() + validated.bytes) as u64
    }
}

/// A request that has passed every check, and has yet to run.
#[derive(Clone)]
pub struct ValidatedRequest {
    /// Unique on this node for one operation of one cached document.
    pub operation_id: u64,
    pub operation: Definition,
    pub variables: Variables,
    pub kind: OperationType,
    /// In the order of `iter_root_fields`.
    pub root_costs: Vec<Cost>,
}

impl ValidatedRequest {
    pub fn iter_root_fields(&self) -> impl Iterator<Item = &Positioned<Field>> {
        collect::iter_fields(&self.operation.node.selection_set.node)
    }

    pub fn get_total_cost(&self) -> Cost {
        self.root_costs.iter().copied().sum()
    }

    pub fn is_contended(&self) -> bool {
        document::count_contended_fields(&self.operation.node.selection_set.node) > 0
    }
}

impl Validator {
    pub async fn new(manifest_paths: &[PathBuf]) -> anyhow::Result<Self> {
        let document_validator = Arc::new(DocumentValidator::new().await?);
        Ok(Self {
            document_store: DocumentStore::new(TrustedDocuments::load_manifests(manifest_paths, &document_validator)?),
            document_validator,
            large_parses: Arc::new(Semaphore::new(1)),
            documents: Cache::with_weighter(1_000, CACHE_BYTES, ByParsedSize),
        })
    }

    pub fn get_schema_environment(&self) -> SchemaEnv {
        self.document_validator.get_schema_environment()
    }

    pub async fn validate_request(
        &self,
        query: &str,
        operation_name: Option<&str>,
        mut variables: Variables,
    ) -> Result<ValidatedRequest, Vec<ServerError>> {
        let validated = match self.documents.get(query) {
            Some(validated) => validated,
            None => Box::pin(self.check(query)).await.map_err(add_error_codes)?,
        };
        let (operation_id, operation, root_costs) = self
            .document_validator
            .select_operation(&validated, operation_name, &mut variables)
            .map_err(|error| add_error_codes(vec![error]))?;
        // Events pass no admission queue.
        if operation.node.ty == OperationType::Subscription && root_costs.iter().any(|cost| cost.search_count > 0) {
            let message = "A subscription cannot filter or sort promotionGoods or activities. Use a query.";
            return Err(add_error_codes(vec![server_error(Error::BadRequest(message.into()))]));
        }
        Ok(ValidatedRequest { operation_id, kind: operation.node.ty, operation, variables, root_costs })
    }

    async fn check(&self, query: &str) -> Result<Arc<ValidatedDocument>, Vec<ServerError>> {
        if query.len() > MAX_CACHED_BYTES {
            // Parsing it would hold up every other request on this thread.
            let permit = self.large_parses.clone().acquire_owned().await;
            let (document_validator, query) = (self.document_validator.clone(), query.to_owned());
            let validated = tokio::task::spawn_blocking(move || {
                let _permit = permit;
                document_validator.check(&query)
            })
            .await;
            return validated.map_err(|panic| vec![server_error(Error::internal(panic))])?.map(Arc::new);
        }
        let validated = Arc::new(self.document_validator.check(query)?);
        self.documents.insert(query.into(), validated.clone());
        Ok(validated)
    }
}
