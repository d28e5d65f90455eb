//! Reports on a sale: `preflight` before it; `sales`, `series` and `check` during and after it.

pub mod check;
pub mod preflight;
pub mod sales;
pub mod series;
