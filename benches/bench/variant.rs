//! The designs of a scenario that compares Doorbuster with itself: a condition, and the executable that runs in it.

use std::fmt;
use std::path::PathBuf;

use anyhow::Result;

use crate::{Bench, shop::Shop, stack::Stores};

pub struct Variant<Condition> {
    name: String,
    pub condition: Condition,
    /// `None` for the executable that was built with the benchmark.
    binary: Option<PathBuf>,
}

impl<Condition: Copy> Variant<Condition> {
    pub fn new((name, condition): (impl ToString, Condition)) -> Self {
        Self { name: name.to_string(), condition, binary: None }
    }

    /// Returns a variant per named condition, and then the first condition with `--other-binary`, if that is set.
    pub fn list(bench: &Bench, conditions: impl IntoIterator<Item = (impl ToString, Condition)>) -> Vec<Self> {
        let mut variants: Vec<Self> = conditions.into_iter().map(Self::new).collect();
        if let (Some(binary), Some(first)) = (&bench.other_binary, variants.first()) {
            let name = format!("Other binary: {}", first.name);
            variants.push(Self { name, condition: first.condition, binary: Some(binary.clone()) });
        }
        variants
    }

    pub async fn start_node(&self, stores: &Stores) -> Result<Shop> {
        match &self.binary {
            Some(binary) => Shop::start_binary(binary, stores, &[]).await,
            None => Shop::start(stores, &[]).await,
        }
    }
}

impl<Condition> fmt::Display for Variant<Condition> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}
