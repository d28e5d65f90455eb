//! Scans, parses, measures and validates a document, rejecting input that could abort or stall the library.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use async_graphql::parser::types::{
    DocumentOperations, ExecutableDocument, OperationDefinition, OperationType, SelectionSet,
};
use async_graphql::{Name, Positioned, SchemaEnv, ServerError, Variables};

use super::collect::{self, Fragments};
use super::cost::{Cost, CostModel};
use super::strict::StrictValidator;
use super::{measure, scan, values};
use crate::graphql::ONE_PER_REQUEST;
use crate::server::errors::validation_error;

/// An operation. Those that pass validation have no fragments or directives left in them.
pub type Definition = Arc<Positioned<OperationDefinition>>;

pub struct DocumentValidator {
    strict: StrictValidator,
}

/// A valid document.
pub struct ValidatedDocument {
    operations: Vec<Operation>,
    fragments: Fragments,
    /// Roughly the memory that it takes.
    pub bytes: usize,
}

struct Operation {
    id: u64,
    name: Option<Name>,
    definition: Definition,
    variable_types: Vec<String>,
    /// Whether `definition` has its fields collected already; if not, that depends on variables.
    collected: bool,
    cost: CostModel,
}

/// How many of an operation's collected fields are in `ONE_PER_REQUEST`.
pub fn count_contended_fields(roots: &SelectionSet) -> usize {
    collect::iter_fields(roots).filter(|field| ONE_PER_REQUEST.contains(&field.node.name.node.as_str())).count()
}

impl DocumentValidator {
    pub async fn new() -> anyhow::Result<Self> {
        Ok(Self { strict: StrictValidator::new().await? })
    }

    pub fn check(&self, query: &str) -> Result<ValidatedDocument, Vec<ServerError>> {
        let one = |error| vec![error];
        scan::check(query).map_err(one)?;
        let document = async_graphql::parser::parse_query(query).map_err(|error| one(error.into()))?;
        let bytes = measure::check(&document).map_err(one)?;
        for (_, operation) in document.operations.iter() {
            values::check_definitions(self.strict.registry(), &operation.node).map_err(one)?;
        }
        self.strict.validate(document.clone())?;

        let ExecutableDocument { operations, fragments } = document;
        let operations: Vec<_> = match operations {
            DocumentOperations::Single(definition) => vec![(None, definition)],
            DocumentOperations::Multiple(named) => {
                named.into_iter().map(|(name, definition)| (Some(name), definition)).collect()
            }
        };
        let operations: Result<_, _> =
            operations.into_iter().map(|(name, definition)| self.prepare(name, definition, &fragments)).collect();
        Ok(ValidatedDocument { operations: operations.map_err(one)?, fragments, bytes })
    }

    fn prepare(
        &self,
        name: Option<Name>,
        mut definition: Positioned<OperationDefinition>,
        fragments: &Fragments,
    ) -> Result<Operation, ServerError> {
        // Everything that variables could include.
        let (all_fields, conditional) = collect::collect_fields(&definition.node.selection_set, fragments, None)?;
        if count_contended_fields(&all_fields.node) > 1 {
            return Err(validation_error(format!(
                "A request holds one {} at most. Send each on its own.",
                ONE_PER_REQUEST.join(" or ")
            )));
        }
        if definition.node.ty == OperationType::Subscription && collect::iter_fields(&all_fields.node).count() != 1 {
            return Err(validation_error("A subscription selects exactly one field."));
        }
        let cost = CostModel::new(self.strict.registry(), &definition.node, &all_fields.node)?;
        if !conditional {
            definition.node.selection_set = all_fields;
        }
        let variable_types = definition
            .node
            .variable_definitions
            .iter()
            .map(|variable| variable.node.var_type.node.to_string())
            .collect();
        static NEXT_OPERATION_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_OPERATION_ID.fetch_add(1, Ordering::Relaxed);
        Ok(Operation { id, name, definition: Arc::new(definition), variable_types, collected: !conditional, cost })
    }

    pub fn get_schema_environment(&self) -> SchemaEnv {
        self.strict.environment.clone()
    }

    /// Returns the operation that a request selects, between its id and its root fields' costs.
    /// Its variables are checked, and get their defaults.
    pub fn select_operation(
        &self,
        validated: &ValidatedDocument,
        name: Option<&str>,
        variables: &mut Variables,
    ) -> Result<(u64, Definition, Vec<Cost>), ServerError> {
        let operation = match (name, validated.operations.as_slice()) {
            (None | Some(""), [only]) => only,
            (None | Some(""), _) => {
                return Err(validation_error("The document has several operations. Choose one with `operationName`."));
            }
            (Some(name), operations) => operations
                .iter()
                .find(|operation| operation.name.as_deref() == Some(name))
                .ok_or_else(|| validation_error("The document has no operation with that `operationName`."))?,
        };
        let definition = &operation.definition;
        let sizes =
            values::check_variables(self.strict.registry(), &definition.node, &operation.variable_types, variables)?;
        let definition = if operation.collected {
            definition.clone()
        } else {
            let mut collected = Positioned::clone(definition);
            collected.node.selection_set =
                collect::collect_fields(&definition.node.selection_set, &validated.fragments, Some(variables))?.0;
            Arc::new(collected)
        };
        let root_costs = operation.cost.evaluate(&definition.node.selection_set.node, variables, &sizes)?;
        Ok((operation.id, definition, root_costs))
    }
}
