//! The cause of a server-side error, with its chain of sources.

use std::borrow::Cow;
use std::error::Error;
use std::fmt::{self, Write};
use std::sync::Arc;

pub type BoxError = Box<dyn Error + Send + Sync>;

/// Shared, because every request of a failed batch gets a clone of the batch's error.
#[derive(Clone)]
pub struct Cause(Arc<dyn Error + Send + Sync>);

impl Cause {
    pub fn new(error: impl Into<BoxError>) -> Self {
        Self(Arc::from(error.into()))
    }

    /// The outermost error first.
    fn iter_chain(&self) -> impl Iterator<Item = &(dyn Error + 'static)> {
        std::iter::successors(Some(&*self.0 as &(dyn Error + 'static)), |&error| error.source())
    }

    /// The SQLSTATE, if the cause or one of its sources is an error from Postgres.
    pub fn get_sql_state(&self) -> Option<Cow<'_, str>> {
        self.iter_chain().find_map(|error| error.downcast_ref::<sqlx::Error>()?.as_database_error()?.code())
    }

    /// Joins the messages of the chain, omitting a source that an outer message already includes.
    pub fn format_chain(&self) -> String {
        let mut text = self.to_string();
        for message in self.iter_chain().skip(1).map(ToString::to_string) {
            if !text.contains(&message) {
                text.extend([": ", &message]);
            }
        }
        if let Some(state) = self.get_sql_state() {
            let _ = write!(text, " (SQLSTATE {state})");
        }
        text
    }
}

impl From<String> for Cause {
    fn from(message: String) -> Self {
        Self::new(message)
    }
}

impl From<&str> for Cause {
    fn from(message: &str) -> Self {
        Self::new(message)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, formatter)
    }
}

impl fmt::Debug for Cause {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.format_chain(), formatter)
    }
}

impl Error for Cause {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.0.source()
    }
}

#[cfg(test)]
mod tests {
    use std::io;

    use crate::platform::error::Error;

    #[test]
    fn an_error_keeps_its_sources_in_the_log_and_through_anyhow() {
        let source = io::Error::new(io::ErrorKind::StorageFull, "the disk is full");
        let error = Error::internal(anyhow::Error::new(source).context("cannot write the report"));

        assert_eq!(error.clone().detail(), "cannot write the report: the disk is full");
        let converted = anyhow::Error::from(error);
        assert_eq!(converted.root_cause().downcast_ref().map(io::Error::kind), Some(io::ErrorKind::StorageFull));
    }

    #[test]
    fn a_source_that_the_message_includes_is_not_repeated() {
        let error = Error::from(sqlx::Error::Io(io::Error::other("connection reset")));

        assert_eq!(error.code(), "UNAVAILABLE");
        assert_eq!(error.detail().matches("connection reset").count(), 1);
    }
}
