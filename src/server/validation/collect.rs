//! GraphQL's field collection: expands fragments, applies `@skip` and `@include`, and merges fields
//! with one response key. Left to the library, a mutation written twice would run twice.
//!
//! The schema has no interfaces or unions, so a valid fragment always applies.

use std::collections::HashMap;

use async_graphql::parser::types::{Directive, Field, FragmentDefinition, Selection, SelectionSet};
use async_graphql::{Name, Positioned, ServerError, Variables};
use async_graphql_value::{ConstValue, Value};
use indexmap::IndexMap;

pub type Fragments = HashMap<Name, Positioned<FragmentDefinition>>;

struct Collector<'a> {
    fragments: &'a Fragments,
    variables: Option<&'a Variables>,
    conditional: bool,
}

/// Without `variables`, whatever depends on one is included. Also tells whether anything does.
pub fn collect_fields(
    set: &Positioned<SelectionSet>,
    fragments: &Fragments,
    variables: Option<&Variables>,
) -> Result<(Positioned<SelectionSet>, bool), ServerError> {
    let mut collector = Collector { fragments, variables, conditional: false };
    let merged = collector.merge(vec![&set.node])?;
    Ok((Positioned::new(merged, set.pos), collector.conditional))
}

/// The fields of a set that has been collected.
pub fn iter_fields(set: &SelectionSet) -> impl Iterator<Item = &Positioned<Field>> {
    set.items.iter().filter_map(|selection| match &selection.node {
        Selection::Field(field) => Some(field),
        _ => None,
    })
}

impl<'a> Collector<'a> {
    fn merge(&mut self, sets: Vec<&'a SelectionSet>) -> Result<SelectionSet, ServerError> {
        let mut groups = IndexMap::new();
        sets.into_iter().for_each(|set| self.group_fields(set, &mut groups));
        let mut items = Vec::with_capacity(groups.len());
        for (key, fields) in groups {
            let Positioned { node: first, pos } = fields[0];
            if let Some(other) = fields[1..].iter().find(|other| !is_same_field(first, &other.node)) {
                let message =
                    format!("\"{key}\" names two fields, or one with different arguments. Give each an alias.");
                return Err(ServerError::new(message, Some(other.pos)));
            }
            let children = self.merge(fields.iter().map(|field| &field.node.selection_set.node).collect())?;
            let field = Field {
                alias: first.alias.clone(),
                name: first.name.clone(),
                arguments: first.arguments.clone(),
                directives: Vec::new(),
                selection_set: Positioned::new(children, first.selection_set.pos),
            };
            items.push(Positioned::new(Selection::Field(Positioned::new(field, *pos)), *pos));
        }
        Ok(SelectionSet { items })
    }

    fn group_fields(&mut self, set: &'a SelectionSet, groups: &mut IndexMap<&'a Name, Vec<&'a Positioned<Field>>>) {
        for selection in &set.items {
            if !selection.node.directives().iter().all(|directive| self.is_included(&directive.node)) {
                continue;
            }
            match &selection.node {
                Selection::Field(field) => groups.entry(&field.node.response_key().node).or_default().push(field),
                Selection::InlineFragment(fragment) => self.group_fields(&fragment.node.selection_set.node, groups),
                Selection::FragmentSpread(spread) => {
                    if let Some(fragment) = self.fragments.get(&spread.node.fragment_name.node) {
                        self.group_fields(&fragment.node.selection_set.node, groups);
                    }
                }
            }
        }
    }

    fn is_included(&mut self, directive: &Directive) -> bool {
        let expected = directive.name.node == "include";
        match directive.get_argument("if").map(|condition| &condition.node) {
            Some(Value::Boolean(condition)) => *condition == expected,
            Some(Value::Variable(name)) => {
                self.conditional = true;
                self.variables
                    .is_none_or(|variables| (variables.get(name) == Some(&ConstValue::Boolean(true))) == expected)
            }
            _ => true,
        }
    }
}

fn is_same_field(first: &Field, other: &Field) -> bool {
    first.name.node == other.name.node
        && first.arguments.len() == other.arguments.len()
        && first.arguments.iter().all(|(name, value)| other.get_argument(&name.node) == Some(value))
}
