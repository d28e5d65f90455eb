//! Errors that reject a whole file.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

/// Why a file cannot be imported, and the remedy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileError(pub String);

impl FileError {
    pub fn damaged(cause: impl Display) -> Self {
        let cause: String = cause.to_string().chars().filter(|c| !c.is_control()).take(200).collect();
        Self(format!("The file is damaged or is not a spreadsheet ({cause}). Save it again as xlsx or CSV."))
    }

    pub fn password_protected() -> Self {
        Self("The file is password-protected. Save a copy without the password.".to_owned())
    }

    pub fn wrong_format(format: &str, remedy: &str) -> Self {
        Self(format!("The file is {format}, not xlsx, xls, ods or CSV. {remedy}"))
    }
}
