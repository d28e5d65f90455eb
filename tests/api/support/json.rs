//! Reading answers. Each method fails the test, showing the value, if the shape is not the expected one.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde_json::Value;

pub trait Json {
    fn text(&self) -> &str;
    fn number(&self) -> i64;
    fn instant(&self) -> DateTime<Utc>;
    /// The `id` field.
    fn id(&self) -> String;
    /// The elements of a list, or the nodes of a connection.
    fn items(&self) -> &[Value];
    fn ids(&self) -> Vec<String>;
    /// What a mutation's payload holds beside its `userErrors`, which must be empty.
    fn accepted(&self) -> Value;
    /// The code of a payload's only user error, or `"OK"` if it has none.
    fn outcome(&self) -> String;
    /// A payload's user errors, sorted, each as code and path: `"INVALID input.3.price"`.
    fn problems(&self) -> Vec<String>;
}

impl Json for Value {
    #[track_caller]
    fn text(&self) -> &str {
        let Some(text) = self.as_str() else { panic!("not text: {self}") };
        text
    }

    #[track_caller]
    fn number(&self) -> i64 {
        let Some(number) = self.as_i64() else { panic!("not a whole number: {self}") };
        number
    }

    #[track_caller]
    fn instant(&self) -> DateTime<Utc> {
        super::instant(self.text())
    }

    #[track_caller]
    fn id(&self) -> String {
        assert!(self["id"].is_string(), "no id: {self}");
        self["id"].text().to_owned()
    }

    #[track_caller]
    fn items(&self) -> &[Value] {
        let Some(items) = self.get("nodes").unwrap_or(self).as_array() else { panic!("not a list: {self}") };
        items
    }

    #[track_caller]
    fn ids(&self) -> Vec<String> {
        self.items().iter().map(Json::id).collect()
    }

    #[track_caller]
    fn accepted(&self) -> Value {
        assert!(self["userErrors"].items().is_empty(), "refused: {self}");
        let mut fields = self.as_object().into_iter().flatten();
        fields.find(|(name, _)| *name != "userErrors").map(|(_, value)| value.clone()).unwrap_or_default()
    }

    #[track_caller]
    fn outcome(&self) -> String {
        match self["userErrors"].items() {
            [] => "OK".to_owned(),
            [error] => error["code"].text().to_owned(),
            _ => panic!("more than one refusal: {self}"),
        }
    }

    #[track_caller]
    fn problems(&self) -> Vec<String> {
        let describe = |error: &Value| {
            assert!(!error["message"].text().is_empty(), "no message: {error}");
            let path: Vec<&str> = error["field"].as_array().into_iter().flatten().map(Json::text).collect();
            format!("{} {}", error["code"].text(), path.join("."))
        };
        let mut problems: Vec<String> = self["userErrors"].items().iter().map(describe).collect();
        problems.sort();
        problems
    }
}

/// How often each [`Json::outcome`] occurs among payloads.
pub fn count_outcomes<'a>(payloads: impl IntoIterator<Item = &'a Value>) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for payload in payloads {
        *counts.entry(payload.outcome()).or_default() += 1;
    }
    counts
}

/// The expected side of a [`count_outcomes`].
pub fn counts<const N: usize>(outcomes: [(&str, usize); N]) -> BTreeMap<String, usize> {
    outcomes.into_iter().map(|(outcome, count)| (outcome.to_owned(), count)).collect()
}

pub fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.into_iter().collect();
    items.sort();
    items
}
