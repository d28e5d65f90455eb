//! Doorbuster in a team's existing infrastructure: roles, rollbacks, receivers, collectors and diagnostics.

mod compatibility;
mod doctor;
mod express;
mod privileges;
mod spans;

use crate::support::*;

/// Runs `doorbuster doctor`. Returns whether it succeeded, and its standard output.
async fn run_doctor(shop: &Shop) -> (bool, String) {
    let output = tokio::process::Command::from(shop.command(&["doctor"])).output().await.unwrap();
    (output.status.success(), String::from_utf8(output.stdout).unwrap())
}

/// Returns the message of the finding, after asserting its severity and that it contains `expected_text`.
#[track_caller]
fn assert_finding<'a>(report: &'a str, severity: &str, check: &str, expected_text: &str) -> &'a str {
    let message = report.lines().find_map(|line| {
        let rest = line.strip_prefix(severity)?.trim_start().strip_prefix(check)?.strip_prefix(' ')?;
        rest.contains(expected_text).then(|| rest.trim())
    });
    message.unwrap_or_else(|| panic!("expected {severity} {check} with {expected_text:?} in:\n{report}"))
}
