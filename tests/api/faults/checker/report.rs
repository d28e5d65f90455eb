//! The checker's result.

use std::collections::BTreeMap;

#[derive(Default)]
pub struct CheckReport {
    pub violations: Vec<String>,
    /// How many cases of each kind were checked.
    pub counts: BTreeMap<&'static str, usize>,
}

impl CheckReport {
    pub fn require(&mut self, condition: bool, describe_violation: impl FnOnce() -> String) {
        self.violations.extend((!condition).then(describe_violation));
    }

    pub(super) fn add_count(&mut self, name: &'static str, count: usize) {
        *self.counts.entry(name).or_default() += count;
    }

    #[track_caller]
    pub fn assert_no_violations(&self) {
        let first: Vec<_> = self.violations.iter().take(10).collect();
        assert!(first.is_empty(), "{} violations, starting with {first:#?}", self.violations.len());
    }
}
