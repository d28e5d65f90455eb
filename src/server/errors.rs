//! Converts errors to GraphQL errors that carry a code.

use async_graphql::{ServerError, Value};

use crate::platform::error::Error;

const MAX_ERRORS: usize = 100;

/// Why a request's parameters yield no operation to run.
pub enum RequestError {
    /// The parameters identify no document.
    Malformed(String),
    PersistedQueryNotFound,
    /// The document is untrusted, or it or the variables are invalid.
    Invalid(Vec<ServerError>),
}

impl RequestError {
    pub fn into_errors(self) -> Vec<ServerError> {
        match self {
            Self::Malformed(message) => vec![server_error(Error::BadRequest(message))],
            // Clients recognize this message and code, and then send the document's text.
            Self::PersistedQueryNotFound => {
                let mut error = ServerError::new("PersistedQueryNotFound", None);
                error.extensions.get_or_insert_default().set("code", "PERSISTED_QUERY_NOT_FOUND");
                vec![error]
            }
            Self::Invalid(errors) => errors,
        }
    }
}

/// Returns whether the `extensions.code` of any error is in `codes`.
pub fn has_error_code(errors: &[ServerError], codes: &[&str]) -> bool {
    let mut actual_codes = errors.iter().filter_map(|error| error.extensions.as_ref()?.get("code"));
    actual_codes.any(|code| matches!(code, Value::String(code) if codes.contains(&code.as_str())))
}

pub fn server_error(error: Error) -> ServerError {
    let async_graphql::Error { message, extensions, .. } = error.into();
    ServerError { extensions, ..ServerError::new(message, None) }
}

/// The library's own errors have no code, and are all about the request.
pub fn add_error_codes(mut errors: Vec<ServerError>) -> Vec<ServerError> {
    errors.truncate(MAX_ERRORS);
    for error in &mut errors {
        if error.extensions.is_none() {
            error.extensions.get_or_insert_default().set("code", "BAD_REQUEST");
        }
    }
    errors
}

/// Creates a validation error without a source position.
pub fn validation_error(message: impl Into<String>) -> ServerError {
    ServerError::new(message, None)
}
