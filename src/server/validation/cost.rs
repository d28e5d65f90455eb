//! An operation's cost: the most values that it can resolve, with every page and list full, and its searches.
//! The library's formulas fail on a variable that is left out, and overlook large arguments.

use std::cell::Cell;
use std::iter::Sum;

use async_graphql::parser::types::{Field, OperationDefinition, OperationType, SelectionSet};
use async_graphql::registry::{MetaTypeName, Registry};
use async_graphql::{Name, Positioned, ServerError, Variables};
use async_graphql_value::{ConstValue, Value};

use super::{collect, values};
use crate::graphql::{get_max_list_length, has_item_per_input, is_search_argument, is_separate_read};
use crate::platform::page::{DEFAULT_PAGE, MAX_PAGE};
use crate::server::errors::validation_error;

const MAX_COMPLEXITY: usize = 200_000;
const MAX_SEPARATE_READS: usize = 30;
/// A root field may be a statement of its own, where a nested one shares a batch.
const ROOT_FIELD_VALUES: usize = 200;
/// So many root fields have no surcharge, so that ordinary operations are trivial.
const FREE_ROOT_FIELD_COUNT: usize = 3;
/// Arguments are copied for every field that takes them.
const ARGUMENT_BYTES_PER_VALUE: usize = 64;
/// For a list that has an item per input item: the assumed size of an input item, and the items beyond those.
const INPUT_ITEM_BYTES: usize = 16;
const EXTRA_ITEM_COUNT: usize = 4;

/// An upper bound on the work of an operation or of a root field.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    pub value_count: usize,
    /// Public lists with a filter or a sort order, for which Postgres may read many rows to return few.
    pub search_count: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum CostClass {
    /// Such as an order, or a page of orders.
    Trivial,
    Small,
    /// Such as a board, since an activity can have 24 ranges.
    Medium,
    Large,
}

impl Cost {
    pub fn get_class(self) -> CostClass {
        match self.value_count {
            0..=200 => CostClass::Trivial,
            201..=2_000 => CostClass::Small,
            2_001..=50_000 => CostClass::Medium,
            _ => CostClass::Large,
        }
    }
}

impl Sum for Cost {
    fn sum<Costs: Iterator<Item = Self>>(costs: Costs) -> Self {
        costs.fold(Self::default(), |total, cost| Self {
            value_count: total.value_count.saturating_add(cost.value_count),
            search_count: total.search_count + cost.search_count,
        })
    }
}

/// An operation's cost as a function of its variables.
pub struct CostModel(Vec<RootField>);

struct RootField {
    response_key: Name,
    surcharge: usize,
    search_count: usize,
    node: FieldNode,
}

#[derive(Default)]
struct FieldNode {
    literal_bytes: usize,
    /// The indexes of the variables in its arguments.
    variable_indexes: Vec<usize>,
    item_count: ItemCount,
    children: Vec<FieldNode>,
}

/// How often a field's children are resolved.
#[derive(Default)]
enum ItemCount {
    #[default]
    One,
    Fixed(usize),
    PageSizeVariable(Name),
    /// The `first` argument of a list outside a connection, and the list's length without it.
    LengthVariable(Name, usize),
    /// In proportion to the parent's arguments, up to `max`.
    PerInputItem {
        max: usize,
    },
}

impl CostModel {
    /// `fields` have been collected, with everything that variables could include. Their arguments are checked on the way.
    pub fn new(
        registry: &Registry,
        operation: &OperationDefinition,
        fields: &SelectionSet,
    ) -> Result<Self, ServerError> {
        let root_type = match operation.ty {
            OperationType::Query => Some(&registry.query_type),
            OperationType::Mutation => registry.mutation_type.as_ref(),
            OperationType::Subscription => registry.subscription_type.as_ref(),
        };
        let builder = Builder { registry, operation, separate_read_count: Cell::new(0), search_count: Cell::new(0) };
        let root_fields = collect::iter_fields(fields).enumerate().map(|(index, field)| {
            let node = builder.build_node(root_type.map_or("", String::as_str), field)?;
            let is_free = index < FREE_ROOT_FIELD_COUNT || field.node.name.node.starts_with("__");
            Ok(RootField {
                response_key: field.node.response_key().node.clone(),
                surcharge: if is_free { 0 } else { ROOT_FIELD_VALUES - 1 },
                search_count: builder.search_count.take(),
                node,
            })
        });
        let root_fields = root_fields.collect::<Result<_, ServerError>>()?;
        if builder.separate_read_count.get() > MAX_SEPARATE_READS {
            return Err(validation_error(format!(
                "The query is too complex: it has more than {MAX_SEPARATE_READS} connections, quotes and reports."
            )));
        }
        Ok(Self(root_fields))
    }

    /// Returns the cost of each of `selected_fields`, which are the root fields that `variables` include.
    /// Fails if their sum exceeds `MAX_COMPLEXITY`.
    pub fn evaluate(
        &self,
        selected_fields: &SelectionSet,
        variables: &Variables,
        variable_sizes: &[usize],
    ) -> Result<Vec<Cost>, ServerError> {
        let evaluate_root = |(index, field): (usize, &Positioned<Field>)| {
            let is_match = |root: &&RootField| root.response_key == field.node.response_key().node;
            let root = self.0.get(index).filter(is_match).or_else(|| self.0.iter().find(is_match));
            root.map_or_default(|root| Cost {
                value_count: root.node.count_values(variables, variable_sizes, 0).saturating_add(root.surcharge),
                search_count: root.search_count,
            })
        };
        let costs: Vec<_> = collect::iter_fields(selected_fields).enumerate().map(evaluate_root).collect();
        match costs.iter().copied().sum::<Cost>().value_count {
            ..=MAX_COMPLEXITY => Ok(costs),
            complexity => Err(validation_error(format!(
                "The query is too complex: it could resolve {complexity} values, and the limit is {MAX_COMPLEXITY}. Ask for smaller pages or fewer fields."
            ))),
        }
    }
}

impl FieldNode {
    fn count_values(&self, variables: &Variables, variable_sizes: &[usize], parent_argument_bytes: usize) -> usize {
        let item_count = match &self.item_count {
            ItemCount::One => 1,
            ItemCount::Fixed(count) => *count,
            ItemCount::PageSizeVariable(name) => match variables.get(name) {
                Some(ConstValue::Number(first)) => clamp_page_size(first.as_i64()),
                _ => clamp_page_size(None),
            },
            ItemCount::LengthVariable(name, default) => match variables.get(name) {
                Some(ConstValue::Number(first)) => clamp_list_length(first.as_u64()),
                _ => *default,
            },
            ItemCount::PerInputItem { max } => (EXTRA_ITEM_COUNT + parent_argument_bytes / INPUT_ITEM_BYTES).min(*max),
        };
        let variable_bytes: usize = self.variable_indexes.iter().filter_map(|&index| variable_sizes.get(index)).sum();
        let argument_bytes = self.literal_bytes + variable_bytes;
        let children = self.children.iter().map(|child| child.count_values(variables, variable_sizes, argument_bytes));
        let values_per_item = children.fold(0, usize::saturating_add);
        item_count.saturating_mul(values_per_item).saturating_add(1 + argument_bytes / ARGUMENT_BYTES_PER_VALUE)
    }
}

/// A size out of range is rejected by its field, with a better message.
fn clamp_page_size(first: Option<i64>) -> usize {
    first.unwrap_or(DEFAULT_PAGE.into()).clamp(1, MAX_PAGE.into()) as usize
}

fn clamp_list_length(first: Option<u64>) -> usize {
    first.map_or(1, |first| usize::try_from(first).unwrap_or(usize::MAX).max(1))
}

struct Builder<'a> {
    registry: &'a Registry,
    operation: &'a OperationDefinition,
    separate_read_count: Cell<usize>,
    /// Within the current root field.
    search_count: Cell<usize>,
}

impl Builder<'_> {
    fn build_node(&self, parent_type: &str, field: &Positioned<Field>) -> Result<FieldNode, ServerError> {
        let (field, mut node) = (&field.node, FieldNode::default());
        let name = field.name.node.as_str();
        let Some(meta) = self.registry.types.get(parent_type).and_then(|parent| parent.field_by_name(name)) else {
            return Ok(node);
        };
        for (argument, value) in &field.arguments {
            if let Some(definition) = meta.args.get(argument.node.as_str()) {
                node.literal_bytes += values::check_argument(
                    self.registry,
                    self.operation,
                    (&definition.name, &definition.ty),
                    &value.node,
                    &mut node.variable_indexes,
                )
                .map_err(|message| ServerError::new(message, Some(argument.pos)))?;
            }
        }
        let type_name = MetaTypeName::concrete_typename(&meta.ty);
        let is_search = field.arguments.iter().any(|(argument, _)| is_search_argument(type_name, &argument.node));
        self.search_count.update(|count| count + usize::from(is_search));
        self.separate_read_count.update(|count| count + usize::from(is_separate_read(type_name)));
        if type_name.ends_with("Connection") {
            node.item_count = match field.get_argument("first").map(|first| &first.node) {
                Some(Value::Variable(name)) => ItemCount::PageSizeVariable(name.clone()),
                Some(Value::Number(first)) => ItemCount::Fixed(clamp_page_size(first.as_i64())),
                _ => ItemCount::Fixed(clamp_page_size(None)),
            };
        } else if meta.ty.starts_with('[') && !parent_type.ends_with("Connection") {
            node.item_count = if parent_type.starts_with("__") {
                ItemCount::Fixed(estimate_introspection_list_length(name))
            } else if has_item_per_input(name) {
                ItemCount::PerInputItem { max: get_max_list_length(name) }
            } else {
                match field.get_argument("first").map(|first| &first.node) {
                    Some(Value::Variable(variable)) => {
                        ItemCount::LengthVariable(variable.clone(), get_max_list_length(name))
                    }
                    Some(Value::Number(first)) => ItemCount::Fixed(clamp_list_length(first.as_u64())),
                    _ => ItemCount::Fixed(get_max_list_length(name)),
                }
            };
        }
        let children = collect::iter_fields(&field.selection_set.node).map(|child| self.build_node(type_name, child));
        node.children = children.collect::<Result<_, _>>()?;
        Ok(node)
    }
}

/// Low enough for the query that tools send, high enough to stop one that follows cycles.
fn estimate_introspection_list_length(field: &str) -> usize {
    match field {
        "types" => 100,
        "fields" => 8,
        _ => 2,
    }
}
