//! The result of one check.

use std::fmt;

use crate::platform::cause::Cause;

#[derive(Clone, Copy, PartialEq)]
pub enum Severity {
    Ok,
    Warning,
    /// A node cannot start, a guarantee does not hold, or a configured service does not work.
    Error,
}

/// A severity and its message. A check that returns an error has the severity `Error`.
pub type CheckResult = anyhow::Result<(Severity, String)>;

pub struct Finding {
    pub check: &'static str,
    pub severity: Severity,
    pub message: String,
}

impl Finding {
    pub fn new(check: &'static str, result: CheckResult) -> Self {
        let (severity, message) = result.unwrap_or_else(|error| (Severity::Error, Cause::new(error).format_chain()));
        Self { check, severity, message }
    }

    pub fn log(&self) {
        let Self { check, severity, message } = self;
        match severity {
            Severity::Ok => tracing::info!(check, "{message}"),
            Severity::Warning => tracing::warn!(check, "{message}"),
            Severity::Error => tracing::error!(check, "{message}"),
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let severity = match self.severity {
            Severity::Ok => "ok",
            Severity::Warning => "warning",
            Severity::Error => "error",
        };
        write!(formatter, "{severity:<8} {:<18} {}", self.check, self.message)
    }
}
