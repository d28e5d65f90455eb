//! The subprotocols' negotiation, messages and close codes.

use async_graphql::ServerError;
use axum::http::HeaderMap;
use axum::http::header::SEC_WEBSOCKET_PROTOCOL;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::server::transport::parameters::Parameters;

pub const CONNECTION_ACK: &str = r#"{"type":"connection_ack"}"#;
pub const PONG: &str = r#"{"type":"pong"}"#;
/// Only in the legacy subprotocol.
pub const KEEP_ALIVE: &str = r#"{"type":"ka"}"#;
/// Ends the message that `format_result_prefix` starts.
pub const RESULT_SUFFIX: &str = "}";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    /// `graphql-transport-ws`, of the library graphql-ws.
    Current,
    /// `graphql-ws`, of the library subscriptions-transport-ws.
    Legacy,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ClientMessage<'a> {
    ConnectionInit {
        #[serde(default)]
        payload: Value,
    },
    Subscribe {
        id: String,
        #[serde(borrow)]
        payload: Parameters<'a>,
    },
    Complete {
        id: String,
    },
    Ping,
    Pong,
    Start {
        id: String,
        #[serde(borrow)]
        payload: Parameters<'a>,
    },
    Stop {
        id: String,
    },
    ConnectionTerminate,
}

/// A close frame's code and text. By default graphql-ws reconnects after 1001, 1012, 1013, 4403 and 4408.
#[derive(Clone, Copy, Debug)]
pub struct CloseReason(pub u16, pub &'static str);

impl CloseReason {
    pub const NORMAL: Self = Self(1000, "");
    pub const UNRESPONSIVE: Self = Self(1001, "The client answered no ping, or read no message, for 60 s");
    pub const TOO_MANY_VALUES: Self = Self(1009, "The message holds too many values");
    pub const RESTARTING: Self = Self(1012, "The server is restarting; connect again");
    pub const KEYS_UNAVAILABLE: Self = Self(1013, "UNAVAILABLE: the token cannot be checked now");
    pub const SEND_BUDGET_EXHAUSTED: Self = Self(1013, "UNAVAILABLE: the node holds too many unread messages");
    pub const SUBSCRIPTION_UNAVAILABLE: Self = Self(1013, "UNAVAILABLE: a subscription failed; connect again");
    pub const MALFORMED_MESSAGE: Self = Self(4400, "The message is not JSON, or not a message of the subprotocol");
    pub const NOT_INITIALIZED: Self = Self(4401, "Unauthorized: send connection_init before any operation");
    pub const INVALID_TOKEN: Self = Self(4403, "UNAUTHENTICATED: the token is invalid or has expired");
    pub const EXPIRED_TOKEN: Self = Self(4403, "UNAUTHENTICATED: the token has expired; connect with a new one");
    pub const INIT_TIMEOUT: Self = Self(4408, "Connection initialisation timeout");
    pub const DUPLICATE_ID: Self = Self(4409, "Subscriber for this id already exists");
    pub const REPEATED_INIT: Self = Self(4429, "Too many initialisation requests");
}

impl Protocol {
    /// Returns the first supported subprotocol that the client offers.
    pub fn negotiate(headers: &HeaderMap) -> Option<Self> {
        let offers = headers.get_all(SEC_WEBSOCKET_PROTOCOL).iter().filter_map(|value| value.to_str().ok());
        offers.flat_map(|offer| offer.split(',')).find_map(|name| {
            [Self::Current, Self::Legacy].into_iter().find(|known| name.trim().eq_ignore_ascii_case(known.get_name()))
        })
    }

    pub fn get_name(self) -> &'static str {
        match self {
            Self::Current => "graphql-transport-ws",
            Self::Legacy => "graphql-ws",
        }
    }

    pub fn parse_message(self, json: &[u8]) -> Result<ClientMessage<'_>, CloseReason> {
        use ClientMessage::{ConnectionTerminate, Start, Stop};
        match serde_json::from_slice(json) {
            Ok(Start { .. } | Stop { .. } | ConnectionTerminate) if self == Self::Current => {
                Err(CloseReason::MALFORMED_MESSAGE)
            }
            result => result.map_err(|_| CloseReason::MALFORMED_MESSAGE),
        }
    }

    /// Returns the text that precedes each serialized response of the operation `id`.
    pub fn format_result_prefix(self, id: &str) -> String {
        let message_type = match self {
            Self::Current => "next",
            Self::Legacy => "data",
        };
        format!(r#"{{"type":"{message_type}","id":{},"payload":"#, Value::from(id))
    }
}

pub fn format_complete(id: &str) -> String {
    json!({ "type": "complete", "id": id }).to_string()
}

/// Only in the current subprotocol. No `complete` follows it.
pub fn format_error(id: &str, errors: &[ServerError]) -> String {
    json!({ "type": "error", "id": id, "payload": errors }).to_string()
}

/// Only in the legacy subprotocol, whose clients do not expose close codes.
pub fn format_connection_error(error: &ServerError) -> String {
    json!({ "type": "connection_error", "payload": error }).to_string()
}

/// Returns the `Authorization` entry of a `connection_init` payload, or of its `headers` object.
pub fn find_authorization(payload: &Value) -> Option<&str> {
    let entries = [payload, &payload["headers"]].into_iter().filter_map(Value::as_object).flatten();
    entries.filter(|(name, _)| name.eq_ignore_ascii_case("authorization")).find_map(|(_, value)| value.as_str())
}
