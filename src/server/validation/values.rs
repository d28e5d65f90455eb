//! Checks input against its type. The library's fast mode leaves variables unchecked, and would let
//! a misspelt input field pass in silence.
//!
//! This reads the library's hidden `registry` API. It saves the library's strict validation of every request: 4.0 µs,
//! measured on `orderPlace` with a stub resolver. `cost` needs the registry too, since no public API has field types.

use std::fmt;

use async_graphql::parser::types::{BaseType, OperationDefinition, Type};
use async_graphql::registry::{MetaType, MetaTypeName, Registry};
use async_graphql::{ServerError, Variables};
use async_graphql_value::{ConstValue, Value};

/// What a value weighs besides its text, in the bytes by which cost is computed.
const VALUE_BYTES: usize = 8;

/// A value that does not fit its type. The path is built as the error travels up.
struct TypeMismatch {
    path: Vec<String>,
    problem: String,
}

impl TypeMismatch {
    fn new(problem: String) -> Self {
        Self { path: Vec::new(), problem }
    }

    fn prepend_path(mut self, step: impl fmt::Display) -> Self {
        self.path.insert(0, step.to_string());
        self
    }
}

impl fmt::Display for TypeMismatch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Invalid value for {}: {}.", self.path.join("."), self.problem)
    }
}

fn get_named_type(mut ty: &Type) -> &str {
    loop {
        match &ty.base {
            BaseType::Named(name) => return name,
            BaseType::List(item) => ty = item,
        }
    }
}

/// The library panics on a default value of an unknown type.
pub fn check_definitions(registry: &Registry, operation: &OperationDefinition) -> Result<(), ServerError> {
    for definition in &operation.variable_definitions {
        let name = get_named_type(&definition.node.var_type.node);
        if !registry.types.get(name).is_some_and(MetaType::is_input) {
            return Err(ServerError::new(format!("\"{name}\" is no input type of this schema."), Some(definition.pos)));
        }
    }
    Ok(())
}

/// Fills in defaults, and gives each variable's size in the order of their definitions.
pub fn check_variables(
    registry: &Registry,
    operation: &OperationDefinition,
    types: &[String],
    variables: &mut Variables,
) -> Result<Vec<usize>, ServerError> {
    // Nothing weighs a variable that is not declared, so it must not stay in memory.
    variables
        .retain(|name, _| operation.variable_definitions.iter().any(|definition| definition.node.name.node == *name));
    let sizes = operation.variable_definitions.iter().zip(types).map(|(definition, ty)| {
        let name = &definition.node.name.node;
        if let Some(default) = definition.node.default_value.as_ref().filter(|_| !variables.contains_key(name)) {
            variables.insert(name.clone(), default.node.clone());
        }
        let value = variables.get(name).unwrap_or(&ConstValue::Null);
        check(registry, ty, value).map_err(|mismatch| {
            ServerError::new(mismatch.prepend_path(format_args!("${name}")).to_string(), Some(definition.pos))
        })
    });
    sizes.collect()
}

/// Checks an argument as the document writes it. Gives its size, and adds the indexes of the
/// variables that it uses to `used`.
pub fn check_argument(
    registry: &Registry,
    operation: &OperationDefinition,
    (name, ty): (&str, &str),
    value: &Value,
    used: &mut Vec<usize>,
) -> Result<usize, String> {
    // JSON has no binary values, so one can stand for a variable, and carry its type's name.
    let value = value.clone().into_const_with(|variable| {
        let definitions = &operation.variable_definitions;
        let index = definitions.iter().position(|definition| definition.node.name.node == variable);
        let index = index.ok_or_else(|| format!("Variable ${variable} is not defined."))?;
        used.push(index);
        Ok::<_, String>(ConstValue::Binary(get_named_type(&definitions[index].node.var_type.node).to_owned().into()))
    })?;
    check(registry, ty, &value).map_err(|mismatch| mismatch.prepend_path(name).to_string())
}

fn check(registry: &Registry, ty: &str, value: &ConstValue) -> Result<usize, TypeMismatch> {
    let expected = || TypeMismatch::new(format!("expected {ty}"));
    match (MetaTypeName::create(ty), value) {
        (_, ConstValue::Binary(declared)) => {
            (*declared == MetaTypeName::concrete_typename(ty)).then_some(0).ok_or_else(expected)
        }
        (MetaTypeName::NonNull(_), ConstValue::Null) => {
            Err(TypeMismatch::new(format!("a value of type {ty} is required")))
        }
        (_, ConstValue::Null) => Ok(VALUE_BYTES),
        (MetaTypeName::List(item_type), ConstValue::List(items)) => items
            .iter()
            .enumerate()
            .map(|(index, item)| check(registry, item_type, item).map_err(|mismatch| mismatch.prepend_path(index)))
            .sum(),
        (MetaTypeName::NonNull(inner) | MetaTypeName::List(inner), _) => check(registry, inner, value),
        (MetaTypeName::Named(name), _) => match (registry.types.get(name), value) {
            (Some(MetaType::InputObject { input_fields, .. }), ConstValue::Object(given)) => {
                let mut size = VALUE_BYTES;
                for (field, value) in given {
                    let known = input_fields.get(field.as_str());
                    let known =
                        known.ok_or_else(|| TypeMismatch::new(format!("{name} has no field \"{field:.100}\"")))?;
                    size += check(registry, &known.ty, value).map_err(|mismatch| mismatch.prepend_path(field))?;
                }
                let mut required =
                    input_fields.values().filter(|field| field.ty.ends_with('!') && field.default_value.is_none());
                match required.find(|field| given.keys().all(|name| *name != field.name)) {
                    Some(field) => Err(TypeMismatch::new(format!("the field \"{}\" is required", field.name))),
                    None => Ok(size),
                }
            }
            (Some(MetaType::Enum { enum_values, .. }), _) => {
                let known = match value {
                    ConstValue::Enum(given) => enum_values.contains_key(given.as_str()),
                    ConstValue::String(given) => enum_values.contains_key(given),
                    _ => false,
                };
                let choices = || {
                    TypeMismatch::new(format!(
                        "expected one of {}",
                        enum_values.keys().cloned().collect::<Vec<_>>().join(", ")
                    ))
                };
                known.then_some(VALUE_BYTES).ok_or_else(choices)
            }
            (Some(MetaType::Scalar { is_valid, .. }), _)
                if is_valid.as_ref().is_none_or(|is_valid| is_valid(value)) =>
            {
                Ok(size(value))
            }
            _ => Err(expected()),
        },
    }
}

fn size(value: &ConstValue) -> usize {
    VALUE_BYTES
        + match value {
            ConstValue::String(text) => text.len(),
            ConstValue::List(items) => items.iter().map(size).sum(),
            ConstValue::Object(fields) => fields.iter().map(|(name, field)| name.len() + size(field)).sum(),
            _ => 0,
        }
}
