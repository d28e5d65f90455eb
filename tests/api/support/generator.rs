//! Random operations that fit the schema, with values from the edges of each type.

use std::collections::HashMap;

use async_graphql::{Name, Value as Input};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;

const MAX_PREFERRED_DEPTH: usize = 5;

const SCHEMA: &str = "
    { __schema { types {
        name enumValues { name } inputFields { name type { ...Type } }
        fields { name type { ...Type } args { name type { ...Type } } }
    } } }
    fragment Type on __Type { kind name ofType { kind name ofType { kind name ofType { kind name } } } }";

pub struct DocumentGenerator {
    types: HashMap<String, Value>,
    scalars: Value,
    random: StdRng,
    variables: Vec<(String, Input)>,
    fragments: Vec<String>,
    /// Names of fields that are selected more often, and to a greater depth, than the others.
    preferred_fields: &'static [&'static str],
}

/// For each scalar, typical values and then boundary or invalid ones.
fn list_scalar_values(known_ids: Vec<&str>) -> Value {
    json!({
        "ID": [known_ids, ["", "0", "-1", "9223372036854775807", "9223372036854775808", "1-2147483647", "a\0", "'", 7]],
        "String": [["a", "b", "c", "Kettle"], ["", " ", "\0", "%_\\", "\"{,}", "\n{", "𝔘".repeat(255), "x".repeat(5_000)]],
        "Int": [[1, 2, 10, 14], [0, -1, 24, 101, i32::MAX, i32::MIN, 1_i64 << 31, 1.5]],
        "Long": [[1, 5], [0, -1, i64::MAX, i64::MIN, u64::MAX]],
        "Float": [[0.5], [0, -1, 1e308]],
        "Boolean": [[true, false], [0]],
        "Decimal": [["0.1", "1", "9.90"], ["0", "-1", "1e9", "0.0000000000000000000000000001", "9".repeat(28), "NaN", 9.9]],
        "Date": [[TODAY, TOMORROW, "2031-12-24"], ["0000-01-01", "9999-12-31", "+262142-12-31", "-262143-01-01", "2031-02-30"]],
        "DateTime": [
            ["2031-11-10T00:00:00Z", "2031-11-11T18:00:00Z", "2031-12-23T00:00:00Z"],
            ["0000-01-01T00:00:00+23:59", "9999-12-31T23:59:60Z", "+262142-12-31T23:59:59Z", "-262143-01-01T00:00:00Z"],
        ],
        "JSON": [[{ "age": 30 }, "a", 1], [[], { "a": "\0" }, [[[[1e308]]]], null]],
    })
}

fn format_type(value_type: &Value) -> String {
    match value_type["kind"].text() {
        "NON_NULL" => format!("{}!", format_type(&value_type["ofType"])),
        "LIST" => format!("[{}]", format_type(&value_type["ofType"])),
        _ => value_type["name"].text().to_owned(),
    }
}

impl DocumentGenerator {
    pub async fn for_schema_of(visitor: &Client, seed: u64) -> Self {
        let schema = visitor.execute_query(SCHEMA, json!({})).await;
        let board = "{ board { ranges { promotionGoods { nodes { id sku { id product { id } } seller { id } } } } } }";
        let board = visitor.execute_query(board, json!({})).await;
        let goods = board["ranges"][0]["promotionGoods"].items().iter();
        let ids = goods.flat_map(|good| [good, &good["sku"], &good["sku"]["product"], &good["seller"]]);
        let ids = ids.filter_map(|object| object["id"].as_str()).chain(["1", "1", "1", "2", "3", "1-1", "1-2", "2-1"]);
        Self {
            types: schema["types"].items().iter().map(|each| (each["name"].text().into(), each.clone())).collect(),
            scalars: list_scalar_values(ids.collect()),
            random: StdRng::seed_from_u64(seed),
            variables: Vec::new(),
            fragments: Vec::new(),
            preferred_fields: &[],
        }
    }

    pub fn generate_operation(&mut self) -> (String, Value) {
        let (kind, root) = *[("query", "Query"), ("mutation", "Mutation")].choose(&mut self.random).unwrap();
        self.preferred_fields = &[];
        let selection = self.generate_selection(root, 0);
        self.finish_document(kind, &selection)
    }

    /// Generates a query with one to three of `root_fields`.
    pub fn generate_query(
        &mut self,
        root_fields: &[&str],
        preferred_fields: &'static [&'static str],
    ) -> (String, Value) {
        self.preferred_fields = preferred_fields;
        let mut selection = String::new();
        let field_count = self.random.random_range(1..=3);
        let mut names: Vec<_> = root_fields.sample(&mut self.random, field_count).collect();
        names.sort();
        names.dedup();
        for name in names {
            let field = self.types["Query"]["fields"].items().iter().find(|field| field["name"] == *name);
            selection += &self.generate_field("Query", &field.unwrap().clone(), 0);
        }
        self.finish_document("query", &format!("{{ {selection} }}"))
    }

    fn finish_document(&mut self, kind: &str, selection: &str) -> (String, Value) {
        let (mut declared, mut variables) = (String::new(), json!({}));
        for (number, (value_type, value)) in self.variables.drain(..).enumerate() {
            declared += &format!("$v{number}: {value_type} ");
            match self.random.random_bool(0.2) {
                true => declared += &format!("= {value} "),
                false => variables[format!("v{number}")] = value.into_json().unwrap(),
            }
        }
        let declared = if declared.is_empty() { declared } else { format!("({declared})") };
        (format!("{kind}{declared} {selection} {}", std::mem::take(&mut self.fragments).concat()), variables)
    }

    fn generate_selection(&mut self, parent_type: &str, depth: usize) -> String {
        let Some(fields) = self.types[parent_type]["fields"].as_array().cloned() else { return String::new() };
        let count = [1, 3, 2, 2].get(depth).copied().unwrap_or(0);
        let mut chosen: Vec<_> = fields.sample(&mut self.random, count).collect();
        for field in fields.iter().filter(|field| self.preferred_fields.contains(&field["name"].text())) {
            if depth < MAX_PREFERRED_DEPTH && !chosen.contains(&field) && self.random.random_bool(0.8) {
                chosen.push(field);
            }
        }
        let parts: String = chosen.into_iter().map(|field| self.generate_field(parent_type, field, depth)).collect();
        format!("{{ __typename {parts} }}")
    }

    fn generate_field(&mut self, parent_type: &str, field: &Value, depth: usize) -> String {
        let mut text = field["name"].text().to_owned();
        let arguments: String =
            self.choose_inputs(&field["args"]).map(|argument| self.generate_argument(argument)).collect();
        if !arguments.is_empty() {
            text += &format!("({arguments})");
        }
        if self.random.random_bool(0.05) {
            let (directive, condition) =
                (["include", "skip"].choose(&mut self.random).unwrap(), self.random.random_bool(0.5));
            text += &format!(" @{directive}(if: {})", self.add_variable("Boolean!".into(), condition.into()));
        }
        text += &self.generate_selection(format_type(&field["type"]).trim_matches(['[', ']', '!']), depth + 1);
        match self.random.random_range(0..30) {
            0 => format!("... on {parent_type} {{ {text} }} "),
            // This alias may conflict with a sibling, and the next never does.
            1 if self.preferred_fields.is_empty() => format!("id: {text} "),
            4..=6 => format!("{}Alias: {text} ", field["name"].text()),
            2 => format!("{text} {text} "),
            3 => {
                self.fragments.push(format!("fragment F{} on {parent_type} {{ {text} }} ", self.fragments.len()));
                format!("...F{} ", self.fragments.len() - 1)
            }
            _ => text + " ",
        }
    }

    /// The required arguments or input fields, and some of the others.
    fn choose_inputs<'a>(&mut self, all: &'a Value) -> impl Iterator<Item = &'a Value> + use<'a> {
        let probability = if self.preferred_fields.is_empty() { 0.3 } else { 0.1 };
        let given = all
            .items()
            .iter()
            .filter(|each| each["type"]["kind"] == "NON_NULL" || self.random.random_bool(probability));
        given.collect::<Vec<_>>().into_iter()
    }

    fn generate_argument(&mut self, argument: &Value) -> String {
        let value = self.generate_value(&argument["type"], 0);
        let written = if self.random.random() {
            value.to_string()
        } else {
            self.add_variable(format_type(&argument["type"]), value)
        };
        format!("{}: {written} ", argument["name"].text())
    }

    fn add_variable(&mut self, value_type: String, value: Input) -> String {
        self.variables.push((value_type, value));
        format!("$v{}", self.variables.len() - 1)
    }

    fn generate_value(&mut self, value_type: &Value, depth: usize) -> Input {
        let named = value_type["name"].as_str().map(|name| self.types[name].clone()).unwrap_or_default();
        match value_type["kind"].text() {
            _ if depth > 8 || self.random.random_bool(0.005) => Input::Null,
            "NON_NULL" => self.generate_value(&value_type["ofType"], depth),
            "LIST" => {
                let length = *[0, 1, 1, 1, 2, 3].choose(&mut self.random).unwrap();
                Input::List((0..length).map(|_| self.generate_value(&value_type["ofType"], depth + 1)).collect())
            }
            "ENUM" => {
                Input::Enum(Name::new(named["enumValues"].items().choose(&mut self.random).unwrap()["name"].text()))
            }
            "INPUT_OBJECT" => Input::Object(
                (self.choose_inputs(&named["inputFields"]))
                    .map(|field| (Name::new(field["name"].text()), self.generate_value(&field["type"], depth + 1)))
                    .collect(),
            ),
            _ => {
                let values = &self.scalars[value_type["name"].text()][usize::from(self.random.random_bool(0.15))];
                Input::from_json(values.items().choose(&mut self.random).unwrap().clone()).unwrap()
            }
        }
    }
}
