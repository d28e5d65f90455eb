//! Limits on a parsed document with its fragments expanded. The walk stops at the first limit, so
//! fragments that double at every step cost no more than any other.

use async_graphql::parser::types::{Directive, ExecutableDocument, Selection, SelectionSet};
use async_graphql::{Name, Positioned, ServerError};
use async_graphql_value::Value;

use super::scan::MAX_BODY_BYTES;
use crate::server::errors::validation_error;

const MAX_FIELDS: usize = 1_000;
const MAX_DEPTH: usize = 20;
/// Fragments inside fragments and fields; the library's own limit.
const MAX_NESTING: usize = 32;
/// Spreads, arguments, directives and variables, which validation compares with one another.
const MAX_OTHER_PARTS: usize = 3_000;
const BYTES_PER_PART: usize = 400;
const BYTES_PER_VALUE: usize = 100;

struct Walk<'a> {
    document: &'a ExecutableDocument,
    spread: std::collections::HashSet<&'a Name>,
    fields: usize,
    other_parts: usize,
    values: usize,
    text_bytes: usize,
}

/// Gives roughly the memory that the document takes once expanded.
pub fn check(document: &ExecutableDocument) -> Result<usize, ServerError> {
    let mut walk = Walk { document, spread: Default::default(), fields: 0, other_parts: 0, values: 0, text_bytes: 0 };
    for (_, operation) in document.operations.iter() {
        walk.parts(operation.node.variable_definitions.len())?;
        for variable in &operation.node.variable_definitions {
            walk.directives(&variable.node.directives)?;
            variable
                .node
                .default_value
                .iter()
                .try_for_each(|default| walk.value(&default.node.clone().into_value()))?;
        }
        walk.directives(&operation.node.directives)?;
        walk.selections(&operation.node.selection_set.node, 1, 0)?;
    }
    if let Some(name) = document.fragments.keys().find(|name| !walk.spread.contains(name)) {
        return Err(validation_error(format!("Fragment \"{name}\" is never used.")));
    }
    Ok(2 * ((walk.fields + walk.other_parts) * BYTES_PER_PART + walk.values * BYTES_PER_VALUE + walk.text_bytes))
}

impl<'a> Walk<'a> {
    fn selections(&mut self, set: &'a SelectionSet, depth: usize, nesting: usize) -> Result<(), ServerError> {
        if depth > MAX_DEPTH && !set.items.is_empty() {
            return Err(validation_error(format!("The query's fields nest deeper than {MAX_DEPTH}.")));
        }
        if nesting > MAX_NESTING {
            return Err(validation_error(format!(
                "The query's fragments nest deeper than {MAX_NESTING}, or spread themselves."
            )));
        }
        for selection in &set.items {
            self.directives(selection.node.directives())?;
            match &selection.node {
                Selection::Field(field) => {
                    self.fields += 1;
                    if self.fields > MAX_FIELDS {
                        return Err(validation_error(format!(
                            "The query has more than {MAX_FIELDS} fields, with its fragments expanded."
                        )));
                    }
                    self.arguments(&field.node.arguments)?;
                    self.selections(&field.node.selection_set.node, depth + 1, nesting + 1)?;
                }
                Selection::InlineFragment(fragment) => {
                    self.parts(1)?;
                    self.selections(&fragment.node.selection_set.node, depth, nesting + 1)?;
                }
                Selection::FragmentSpread(spread) => {
                    let name = &spread.node.fragment_name.node;
                    let fragment = self.document.fragments.get(name);
                    let fragment = fragment
                        .ok_or_else(|| ServerError::new(format!("Unknown fragment \"{name}\"."), Some(spread.pos)))?;
                    self.spread.insert(name);
                    self.parts(1)?;
                    self.directives(&fragment.node.directives)?;
                    self.selections(&fragment.node.selection_set.node, depth, nesting + 1)?;
                }
            }
        }
        Ok(())
    }

    fn directives(&mut self, directives: &[Positioned<Directive>]) -> Result<(), ServerError> {
        self.parts(directives.len())?;
        directives.iter().try_for_each(|directive| self.arguments(&directive.node.arguments))
    }

    fn arguments(&mut self, arguments: &[(Positioned<Name>, Positioned<Value>)]) -> Result<(), ServerError> {
        self.parts(arguments.len())?;
        arguments.iter().try_for_each(|(_, value)| self.value(&value.node))
    }

    fn value(&mut self, value: &Value) -> Result<(), ServerError> {
        self.values += 1;
        if self.values * 16 + self.text_bytes > MAX_BODY_BYTES {
            return Err(validation_error("The query's arguments are too large, with its fragments expanded."));
        }
        match value {
            Value::Variable(_) => self.parts(1)?,
            Value::String(text) => self.text_bytes += text.len(),
            Value::List(items) => items.iter().try_for_each(|item| self.value(item))?,
            Value::Object(fields) => fields.values().try_for_each(|field| self.value(field))?,
            _ => {}
        }
        Ok(())
    }

    fn parts(&mut self, count: usize) -> Result<(), ServerError> {
        self.other_parts += count;
        if self.other_parts > MAX_OTHER_PARTS {
            let message = format!(
                "The query has more than {MAX_OTHER_PARTS} spreads, arguments, directives and variables, with its fragments expanded."
            );
            return Err(validation_error(message));
        }
        Ok(())
    }
}
