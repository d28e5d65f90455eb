//! Operators' controls, and which shoppers may order. `faults::controls` races them against orders.

mod eligibility;
mod good_changes;
mod good_pauses;
mod range_pauses;
