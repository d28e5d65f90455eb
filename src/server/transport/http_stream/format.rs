//! The wire formats of a streamed HTTP response: graphql-sse's distinct connections mode, and Apollo's multipart
//! subscription protocol.

use async_graphql::ServerError;
use axum::http::HeaderMap;
use axum::http::header::ACCEPT;
use bytes::Bytes;
use serde_json::json;

use crate::server::encoding;

const EVENT_STREAM: &str = "text/event-stream";
const PART_HEADER: &[u8] = b"\r\nContent-Type: application/json\r\n\r\n";
/// Sent at the end of each part, since a client processes a part only when it has read the next delimiter.
const PART_DELIMITER: &[u8] = b"\r\n--graphql";

#[derive(Clone, Copy)]
pub enum StreamFormat {
    EventStream,
    Multipart,
}

/// Returns whether the response to a query or mutation must be an event stream, because JSON is not accepted.
pub fn accepts_only_event_stream(headers: &HeaderMap) -> bool {
    headers.get(ACCEPT).is_some_and(|accept| accept == EVENT_STREAM)
}

impl StreamFormat {
    /// Returns the first format in the `Accept` headers.
    pub fn negotiate(headers: &HeaderMap) -> Option<Self> {
        let values = headers.get_all(ACCEPT).iter().filter_map(|value| value.to_str().ok());
        values.flat_map(|value| value.split(',')).find_map(|media_range| {
            let media_range = media_range.to_ascii_lowercase().replace(['"', ' ', '\t'], "");
            let has_parameter = |expected| media_range.split(';').any(|parameter| parameter == expected);
            match media_range.split(';').next()? {
                _ if has_parameter("q=0") => None,
                EVENT_STREAM => Some(Self::EventStream),
                "multipart/mixed" if has_parameter("subscriptionspec=1.0") => Some(Self::Multipart),
                _ => None,
            }
        })
    }

    pub fn get_content_type(self) -> &'static str {
        match self {
            Self::EventStream => "text/event-stream; charset=utf-8",
            Self::Multipart => "multipart/mixed;boundary=\"graphql\";subscriptionSpec=1.0",
        }
    }

    /// Includes a heartbeat, so that a proxy forwards the response's headers before the first event.
    pub fn encode_start(self) -> Bytes {
        match self {
            Self::EventStream => self.encode_heartbeat(),
            Self::Multipart => [PART_DELIMITER, &self.encode_heartbeat()].concat().into(),
        }
    }

    pub fn encode_heartbeat(self) -> Bytes {
        match self {
            Self::EventStream => Bytes::from_static(b":\n\n"),
            Self::Multipart => [PART_HEADER, b"{}", PART_DELIMITER].concat().into(),
        }
    }

    /// `response` is compact JSON, which contains no line break.
    pub fn encode_response(self, response: &[u8]) -> Bytes {
        match self {
            Self::EventStream => [b"event: next\ndata: ".as_slice(), response, b"\n\n"].concat().into(),
            Self::Multipart => [PART_HEADER, b"{\"payload\":", response, b"}", PART_DELIMITER].concat().into(),
        }
    }

    /// Ends an operation that the client must not repeat.
    pub fn encode_completion(self) -> Bytes {
        match self {
            // A browser's `EventSource` ignores an event that has no `data` field.
            Self::EventStream => Bytes::from_static(b"event: complete\ndata:\n\n"),
            Self::Multipart => Bytes::from_static(b"--\r\n"),
        }
    }

    pub fn encode_last_response(self, response: &[u8]) -> Bytes {
        [self.encode_response(response), self.encode_completion()].concat().into()
    }

    /// Ends a subscription that the client should start again. graphql-sse does so after a stream that ends without
    /// `complete`, and Apollo's `RetryLink` after a transport-level error.
    pub fn encode_interruption(self, errors: &[ServerError]) -> Bytes {
        let message = encoding::json(&json!({ "payload": null, "errors": errors }));
        match self {
            Self::EventStream => [b": ".as_slice(), &message, b"\n\n"].concat().into(),
            Self::Multipart => [PART_HEADER, &message, PART_DELIMITER, &self.encode_completion()].concat().into(),
        }
    }
}
