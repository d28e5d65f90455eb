//! Errors, classified by the response that the caller gets.

use std::fmt::Display;

use async_graphql::{Enum, ErrorExtensions, SimpleObject};
use serde::{Deserialize, Serialize};

use super::cause::{BoxError, Cause};
use super::request_id;

pub type Result<T, E = Error> = std::result::Result<T, E>;

const LOCK_NOT_AVAILABLE: &str = "55P03";
/// SQLSTATE prefixes: connection, read-only standby, idle timeout, deadlock, resources, lock timeout, shutdown.
const TRANSIENT_STATES: [&str; 7] = ["08", "25006", "25P03", "40", "53", LOCK_NOT_AVAILABLE, "57"];

/// Has no `Display`, so that no `?` can send a cause's text to a client.
#[derive(Clone, Debug)]
pub enum Error {
    /// Expected, and returned as a payload's `userErrors`.
    Refused(Vec<UserError>),
    Unauthenticated(String),
    Forbidden(String),
    BadRequest(String),
    RateLimited(String),
    /// The outcome may be unknown. The cause is only logged.
    Unavailable(Cause),
    /// The cause is only logged.
    Internal(Cause),
}

impl Error {
    /// `cause` is a message, or an error, which keeps its chain of sources.
    pub fn internal(cause: impl Into<BoxError>) -> Self {
        Self::Internal(Cause::new(cause))
    }

    pub fn unavailable(cause: impl Into<BoxError>) -> Self {
        Self::Unavailable(Cause::new(cause))
    }

    /// Whether the transaction was rolled back because it waited too long for a lock.
    pub fn is_lock_timeout(&self) -> bool {
        matches!(self, Self::Unavailable(cause) if cause.get_sql_state().as_deref() == Some(LOCK_NOT_AVAILABLE))
    }

    pub fn code(&self) -> &'static str {
        match self {
            Self::Refused(_) | Self::BadRequest(_) => "BAD_REQUEST",
            Self::Unauthenticated(_) => "UNAUTHENTICATED",
            Self::Forbidden(_) => "FORBIDDEN",
            Self::RateLimited(_) => "RATE_LIMITED",
            Self::Unavailable(_) => "UNAVAILABLE",
            Self::Internal(_) => "INTERNAL",
        }
    }

    /// The message and those of all its sources, for logs and terminals only.
    pub fn detail(self) -> String {
        match self {
            Self::Refused(errors) => errors.into_iter().map(|error| error.message).collect::<Vec<_>>().join(" "),
            Self::Unauthenticated(text) | Self::Forbidden(text) | Self::BadRequest(text) | Self::RateLimited(text) => {
                text
            }
            Self::Unavailable(cause) | Self::Internal(cause) => cause.format_chain(),
        }
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        use sqlx::Error::{Io, PoolClosed, PoolTimedOut, Protocol, Tls, WorkerCrashed};
        let state = error.as_database_error().and_then(|error| error.code()).unwrap_or_default();
        if state == "22021" {
            Self::BadRequest("Text cannot contain the NUL character.".into())
        } else if state == "22008" {
            Self::BadRequest("A date is out of range. Use a year from 1 to 9999.".into())
        } else if TRANSIENT_STATES.iter().any(|prefix| state.starts_with(prefix))
            || matches!(error, Io(_) | Tls(_) | Protocol(_) | PoolTimedOut | PoolClosed | WorkerCrashed)
        {
            Self::unavailable(error)
        } else {
            Self::internal(error)
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::internal(error)
    }
}

impl From<UserError> for Error {
    fn from(error: UserError) -> Self {
        Self::Refused(vec![error])
    }
}

impl From<Error> for anyhow::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Unavailable(cause) | Error::Internal(cause) => Self::new(cause),
            other => Self::msg(other.detail()),
        }
    }
}

impl From<Error> for async_graphql::Error {
    fn from(error: Error) -> Self {
        let code = error.code();
        let public = match error {
            Error::Internal(cause) => {
                let request_id = request_id::current().to_string();
                tracing::error!(request_id, cause = cause.format_chain(), "a request failed");
                Self::new(format!("Internal server error. Include requestId {request_id} when you report it."))
                    .extend_with(|_, extensions| extensions.set("requestId", request_id))
            }
            Error::Unavailable(cause) => {
                tracing::debug!(request_id = %request_id::current(), cause = cause.format_chain(), "a request failed with UNAVAILABLE");
                Self::new("The service is busy or unavailable, and the outcome is unknown. Retry with the same key.")
            }
            other => Self::new(other.detail()),
        };
        public.extend_with(|_, extensions| extensions.set("code", code))
    }
}

/// Why a request was rejected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum, Serialize, Deserialize)]
#[graphql(name = "UserErrorCode")]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Code {
    /// A value violates a rule, which the message names.
    Invalid,
    /// The object does not exist, or the caller may not access it.
    NotFound,
    /// The object's status does not allow this operation.
    WrongStatus,
    /// Another activity has this name.
    NameTaken,
    /// Another activity of the channel overlaps this time.
    DayTaken,
    /// The activity is released, and it or the range has started.
    ActivityStarted,
    /// The deadline has passed, or the range has ended.
    ApplicationsClosed,
    /// The SKU already has an application in the activity, or is in another activity's range at the same time.
    DuplicateSku,
    /// The SKU was rejected from the activity.
    AlreadyRejected,
    /// The start time has not been reached. Retry at that time.
    NotStarted,
    /// The end time has passed.
    Ended,
    /// An operator has paused the good, its range or its activity.
    Paused,
    /// The shopper does not meet the range's or the lottery's conditions, or is flagged and so cannot order.
    NotEligible,
    /// Fewer units remain than were requested, or a lottery has no draws left.
    SoldOut,
    /// The request would exceed the shopper's limit.
    LimitReached,
    /// The idempotency key was already used with different input.
    IdempotencyConflict,
    /// The order has expired and can no longer be confirmed. Refund the payment.
    OrderExpired,
    /// The order was already paid for with another `paymentReference`; refund this payment.
    AlreadyPaid,
}

impl Code {
    /// `field` is the path to the cause with dots between its parts: `input.3.price`.
    pub fn at(self, field: impl Display, message: impl Into<String>) -> UserError {
        let field = field.to_string().split('.').map(String::from).collect();
        UserError { code: self, message: message.into(), field: Some(field) }
    }
}

/// An expected rejection that the caller can act on.
#[derive(Clone, Debug, SimpleObject)]
pub struct UserError {
    /// The machine-readable reason.
    pub code: Code,
    /// What went wrong and what to do, in English.
    pub message: String,
    /// The path to the cause: ["input", "3", "price"].
    pub field: Option<Vec<String>>,
}

/// Collects every rejection of a call, so that one response lists them all.
#[derive(Debug, Default)]
pub struct Problems(pub Vec<UserError>);

impl Problems {
    pub fn add(&mut self, code: Code, field: impl Display, message: impl Into<String>) {
        self.0.push(code.at(field, message));
    }

    /// Records a failed check as `INVALID`, and returns the value of a successful one.
    pub fn check<T>(&mut self, field: impl Display, checked: Result<T, String>) -> Option<T> {
        checked.map_err(|message| self.add(Code::Invalid, field, message)).ok()
    }

    pub fn finish(self) -> Result<()> {
        if self.0.is_empty() { Ok(()) } else { Err(Error::Refused(self.0)) }
    }
}

/// A violated rule with a typed path to its cause. A mutation converts it to a [`UserError`], whose `field` is the
/// path's `Display` form; an import matches on the path to find the column.
#[derive(Clone, Debug)]
pub struct RuleViolation<Path> {
    pub code: Code,
    pub path: Path,
    pub message: String,
}

impl<Path> RuleViolation<Path> {
    pub fn new(code: Code, path: Path, message: impl Into<String>) -> Self {
        Self { code, path, message: message.into() }
    }

    /// Converts a failed check to an `INVALID` violation.
    pub fn from_check<T>(path: Path, check: Result<T, String>) -> Option<Self> {
        check.err().map(|message| Self::new(Code::Invalid, path, message))
    }
}

impl<Path: Display> FromIterator<RuleViolation<Path>> for Problems {
    fn from_iter<Violations: IntoIterator<Item = RuleViolation<Path>>>(violations: Violations) -> Self {
        Self(violations.into_iter().map(|violation| violation.code.at(violation.path, violation.message)).collect())
    }
}

pub fn not_found(field: &str, what: &str) -> Error {
    Code::NotFound.at(field, format!("There is no such {what}.")).into()
}

/// Rejects a failed check as `INVALID`.
pub fn valid<T>(field: &str, checked: Result<T, String>) -> Result<T> {
    checked.map_err(|message| Code::Invalid.at(field, message).into())
}
