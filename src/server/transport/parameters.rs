//! The parameters of a GraphQL request, which are the same on every transport.

use std::borrow::Cow;

use async_graphql::Variables;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::platform::caller::Caller;
use crate::server::errors::RequestError;
use crate::server::validation::persisted::{DocumentSource, PersistedQuery};
use crate::server::validation::{ValidatedRequest, Validator};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Parameters<'a> {
    #[serde(borrow)]
    query: Option<QueryText<'a>>,
    document_id: Option<String>,
    operation_name: Option<String>,
    #[serde(default)]
    variables: Variables,
    extensions: Option<Extensions>,
}

/// serde does not borrow a `Cow` that is directly inside an `Option`.
#[derive(Deserialize)]
struct QueryText<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Extensions {
    persisted_query: Option<PersistedQuery>,
}

impl Parameters<'_> {
    pub fn parse_query_string(query_string: &[u8]) -> Result<Self, String> {
        let pairs: Vec<(String, String)> =
            serde_urlencoded::from_bytes(query_string).map_err(|error| error.to_string())?;
        let mut parameters = Map::new();
        for (name, text) in pairs {
            let value = match name.as_str() {
                "variables" | "extensions" if text.is_empty() => continue,
                "variables" | "extensions" => {
                    serde_json::from_str(&text).map_err(|error| format!("`{name}` is not JSON: {error}"))?
                }
                _ => text.into(),
            };
            parameters.insert(name, value);
        }
        Self::deserialize(Value::Object(parameters)).map_err(|error| error.to_string())
    }

    pub fn into_owned(self) -> Parameters<'static> {
        let Self { query, document_id, operation_name, variables, extensions } = self;
        let query = query.map(|text| QueryText(text.0.into_owned().into()));
        Parameters { query, document_id, operation_name, variables, extensions }
    }

    /// Resolves the document, checks that `caller` may run it, and validates it with the variables.
    pub async fn validate_request(
        self,
        validator: &Validator,
        caller: Option<&Caller>,
    ) -> Result<ValidatedRequest, RequestError> {
        let query = self.query.as_ref().map_or("", |text| &text.0);
        let persisted_query = self.extensions.as_ref().and_then(|extensions| extensions.persisted_query.as_ref());
        let source = DocumentSource { query, document_id: self.document_id.as_deref(), persisted_query };
        let stored_text = validator.document_store.resolve_document(source, caller)?;
        let query = stored_text.as_deref().unwrap_or(query);
        let validated = validator.validate_request(query, self.operation_name.as_deref(), self.variables).await;
        validated.map_err(RequestError::Invalid)
    }
}
