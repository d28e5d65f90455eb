//! A client for subscriptions over HTTP, which exposes the bytes on the wire.

use reqwest::RequestBuilder;
use serde_json::Value;

use super::with_timeout;

pub const EVENT_STREAM: &str = "text/event-stream";
pub const MULTIPART: &str = r#"multipart/mixed;subscriptionSpec="1.0", application/json"#;

pub struct HttpStream {
    pub response: reqwest::Response,
    buffer: Vec<u8>,
    is_multipart: bool,
}

impl HttpStream {
    pub async fn open(request: RequestBuilder, accept: &str) -> Self {
        let response = with_timeout("the response's headers", request.header("accept", accept).send()).await.unwrap();
        Self { response, buffer: Vec::new(), is_multipart: accept == MULTIPART }
    }

    /// Returns the next event or part without its delimiter, and `None` at the end of the body.
    pub async fn read_block(&mut self) -> Option<String> {
        let delimiter: &[u8] = if self.is_multipart { b"\r\n--graphql" } else { b"\n\n" };
        let mut search_start = 0;
        loop {
            if let Some(offset) = memchr::memmem::find(&self.buffer[search_start..], delimiter) {
                let rest = self.buffer.split_off(search_start + offset + delimiter.len());
                self.buffer.truncate(search_start + offset);
                return Some(String::from_utf8(std::mem::replace(&mut self.buffer, rest)).unwrap());
            }
            search_start = self.buffer.len().saturating_sub(delimiter.len());
            match with_timeout("a chunk", self.response.chunk()).await.unwrap() {
                Some(chunk) => self.buffer.extend_from_slice(&chunk),
                None if self.buffer.is_empty() => return None,
                None => return Some(String::from_utf8(std::mem::take(&mut self.buffer)).unwrap()),
            }
        }
    }

    /// Skips heartbeats. A part is returned without its header.
    pub async fn read_message(&mut self) -> Option<String> {
        loop {
            let block = self.read_block().await?;
            let message = block.strip_prefix("\r\nContent-Type: application/json\r\n\r\n").unwrap_or(&block);
            if !["", ":", "{}"].contains(&message) {
                return Some(message.into());
            }
        }
    }

    /// Returns the GraphQL response in the next message.
    pub async fn read_response(&mut self) -> Value {
        let message = self.read_message().await.expect("the stream has ended");
        if self.is_multipart {
            serde_json::from_str::<Value>(&message).expect(&message)["payload"].take()
        } else {
            serde_json::from_str(message.strip_prefix("event: next\ndata: ").expect(&message)).unwrap()
        }
    }

    pub async fn assert_completed(mut self) {
        let expected = if self.is_multipart { "--\r\n" } else { "event: complete\ndata:" };
        assert_eq!(self.read_message().await.as_deref(), Some(expected));
        assert_eq!(self.read_message().await, None);
    }

    /// Asserts that the stream ends in a way that makes clients retry, and returns the error's code.
    pub async fn read_interruption_code(mut self) -> Value {
        let message = self.read_message().await.expect("the stream has ended");
        let json = if self.is_multipart { &message } else { message.strip_prefix(": ").expect(&message) };
        let message: Value = serde_json::from_str(json).unwrap();
        assert_eq!(message.get("payload"), Some(&Value::Null));
        assert_eq!(self.read_message().await.as_deref(), self.is_multipart.then_some("--\r\n"));
        message["errors"][0]["extensions"]["code"].clone()
    }
}
