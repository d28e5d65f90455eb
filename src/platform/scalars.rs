//! GraphQL scalars that belong to no one feature.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, sqlx::Type)]
#[sqlx(transparent)]
pub struct Long(pub i64);

async_graphql::scalar!(Long, "Long", "A whole number that may not fit in 32 bits, sent as a JSON number.");

/// Any JSON value.
pub type Json = async_graphql::Json<serde_json::Value>;
