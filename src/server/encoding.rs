//! Stage 7, encoding: builds the HTTP response, with its status, cache headers and compression.

use std::io::Write;
use std::sync::{Arc, OnceLock};

use async_graphql::ServerError;
use axum::body::Body;
use axum::http::header::{
    ACCEPT, ACCEPT_ENCODING, ALLOW, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, ETAG, IF_NONE_MATCH, RETRY_AFTER,
    VARY,
};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use axum::response::Response;
use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};

use super::Node;
use super::admission::Permit;
use super::errors::{RequestError, has_error_code, server_error};
use crate::platform::clock::Time;
use crate::platform::error::Error;

const GRAPHQL_JSON: &str = "application/graphql-response+json";
/// Anything smaller fits in one packet anyway.
const COMPRESS_PUBLIC_FROM: usize = 1 << 10;
/// Higher, because the work serves one request only.
pub const COMPRESS_PRIVATE_FROM: usize = 4 << 10;
/// The kernel takes a smaller answer at once, however slow its reader.
const LARGE_RESPONSE_BYTES: usize = 64 << 10;

/// What goes back, before content negotiation.
pub enum Reply {
    Public(Arc<CachedResponse>),
    Private(Bytes),
    /// For a client that accepts gzip.
    PrivateGzip(Bytes),
    /// It ran, and met an outage or a rate limit.
    RetryLater(Bytes),
    /// A well-formed HTTP request whose GraphQL could not run.
    Invalid(Vec<ServerError>),
    Rejected(StatusCode, Error),
    /// A subscription's response, with its own headers.
    Stream(Box<Response>),
}

/// A response that is the same for every caller.
pub struct CachedResponse {
    body: Bytes,
    /// By the business clock.
    until: Time,
    /// Each is computed for the first request that needs it.
    tag: OnceLock<String>,
    gzipped: OnceLock<Bytes>,
}

impl CachedResponse {
    pub fn new(body: Bytes, until: Time) -> Self {
        Self { body, until, tag: OnceLock::new(), gzipped: OnceLock::new() }
    }

    pub fn get_body(&self) -> Bytes {
        self.body.clone()
    }
}

impl From<Error> for Reply {
    fn from(error: Error) -> Self {
        Self::Rejected(status_of(&error), error)
    }
}

impl From<RequestError> for Reply {
    fn from(error: RequestError) -> Self {
        match error {
            RequestError::Malformed(message) => bad_request(StatusCode::BAD_REQUEST, message),
            // Apollo's link disables persisted queries after a 400.
            RequestError::PersistedQueryNotFound => Self::Private(errors(error.into_errors())),
            RequestError::Invalid(errors) => Self::Invalid(errors),
        }
    }
}

/// For an error that ends the whole request.
fn status_of(error: &Error) -> StatusCode {
    match error {
        Error::Refused(_) => StatusCode::NOT_FOUND,
        Error::Unauthenticated(_) => StatusCode::UNAUTHORIZED,
        Error::Forbidden(_) => StatusCode::FORBIDDEN,
        Error::BadRequest(_) => StatusCode::BAD_REQUEST,
        Error::RateLimited(_) => StatusCode::TOO_MANY_REQUESTS,
        Error::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        Error::Internal(_) => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

pub fn bad_request(status: StatusCode, message: impl Into<String>) -> Reply {
    Reply::Rejected(status, Error::BadRequest(message.into()))
}

pub fn private(response: &async_graphql::Response) -> Reply {
    let body = json(response);
    if is_retryable(&response.errors) { Reply::RetryLater(body) } else { Reply::Private(body) }
}

pub fn is_retryable(errors: &[ServerError]) -> bool {
    has_error_code(errors, &["UNAVAILABLE", "RATE_LIMITED"])
}

pub fn json(value: &impl serde::Serialize) -> Bytes {
    let mut body = Vec::with_capacity(256);
    // Values and errors always serialize, and memory takes every write.
    let _ = serde_json::to_writer(&mut body, value);
    body.into()
}

pub fn errors(errors: Vec<ServerError>) -> Bytes {
    json(&serde_json::json!({ "errors": errors }))
}

pub fn respond(node: &Node, method: &Method, request: &HeaderMap, reply: Reply) -> Response {
    let modern = text(request, &ACCEPT).contains(GRAPHQL_JSON);
    let mut headers = HeaderMap::with_capacity(6);
    let mut set = |name, value| headers.insert(name, HeaderValue::from_static(value));
    set(
        CONTENT_TYPE,
        if modern { "application/graphql-response+json; charset=utf-8" } else { "application/json; charset=utf-8" },
    );
    set(CACHE_CONTROL, if matches!(reply, Reply::Public(_)) { "public, no-cache" } else { "private, no-store" });
    match reply {
        Reply::RetryLater(_) | Reply::Rejected(_, Error::Unavailable(_) | Error::RateLimited(_)) => {
            set(RETRY_AFTER, "1")
        }
        Reply::Rejected(StatusCode::METHOD_NOT_ALLOWED, _) if method == Method::GET => set(ALLOW, "POST"),
        Reply::Rejected(StatusCode::METHOD_NOT_ALLOWED, _) => set(ALLOW, "GET, POST"),
        _ => None,
    };

    let (status, body) = match reply {
        Reply::Public(answer) if method != Method::POST && add_cache_headers(node, &answer, request, &mut headers) => {
            (StatusCode::NOT_MODIFIED, Bytes::new())
        }
        Reply::Public(answer) if answer.body.len() >= COMPRESS_PUBLIC_FROM && accepts_gzip(request) => {
            headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
            (StatusCode::OK, answer.gzipped.get_or_init(|| gzip(&answer.body, Compression::default())).clone())
        }
        Reply::Public(answer) => (StatusCode::OK, answer.body.clone()),
        Reply::Private(body) if body.len() >= COMPRESS_PRIVATE_FROM && accepts_gzip(request) => {
            headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
            (StatusCode::OK, gzip(&body, Compression::fast()))
        }
        Reply::PrivateGzip(body) => {
            headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
            (StatusCode::OK, body)
        }
        Reply::Private(body) | Reply::RetryLater(body) => (StatusCode::OK, body),
        // Clients that only know `application/json` take any other status for a proxy's.
        Reply::Invalid(invalid) => (if modern { StatusCode::BAD_REQUEST } else { StatusCode::OK }, errors(invalid)),
        Reply::Rejected(status, error) => (status, errors(vec![server_error(error)])),
        Reply::Stream(response) => return *response,
    };
    let body = match (body.len() > LARGE_RESPONSE_BYTES).then(|| node.capacity.http_bytes.try_acquire(body.len())) {
        None => body,
        Some(Ok(memory)) => attach_permit(body, memory),
        // Not a 503, which would say that it has not run.
        Some(Err(error)) => {
            return respond(node, method, request, Reply::RetryLater(errors(vec![server_error(error)])));
        }
    };
    let mut response = Response::new(Body::from(body));
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    response
}

/// Returns `body`, which then holds `memory` until it has been written and dropped.
pub fn attach_permit(body: Bytes, memory: Permit) -> Bytes {
    Bytes::from_owner(Unsent { body, _memory: memory })
}

struct Unsent {
    body: Bytes,
    _memory: Permit,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.body
    }
}

/// Adds what a cache needs, and tells whether the client has this answer already.
fn add_cache_headers(node: &Node, answer: &CachedResponse, request: &HeaderMap, response: &mut HeaderMap) -> bool {
    // A second less, since caches count in whole seconds and the answer has yet to reach them.
    let seconds = ((answer.until - node.app.platform.shop.now()).num_seconds() - 1).min(node.cdn_seconds.into());
    if seconds > 0
        && let Ok(control) = HeaderValue::try_from(format!("public, max-age=0, s-maxage={seconds}"))
    {
        response.insert(CACHE_CONTROL, control);
    }
    response.insert(VARY, HeaderValue::from_static("Accept, Accept-Encoding"));

    // From the content, so that every node gives the same one. Weak, since it stands for both encodings.
    let tag = answer.tag.get_or_init(|| format!("W/\"{}\"", hex::encode(&Sha256::digest(&answer.body)[..16])));
    response.extend(HeaderValue::from_str(tag).map(|tag| (ETAG, tag)));
    let is_ours = |known: &str| known == "*" || known.trim_start_matches("W/") == tag.trim_start_matches("W/");
    text(request, &IF_NONE_MATCH).split(',').map(str::trim).any(is_ours)
}

pub fn accepts_gzip(request: &HeaderMap) -> bool {
    text(request, &ACCEPT_ENCODING).split(',').any(|coding| {
        let (name, weight) = coding.split_once(';').unwrap_or((coding, ""));
        let is_refused = weight.split_once('=').is_some_and(|(_, weight)| weight.trim().parse() == Ok(0.0));
        name.trim().eq_ignore_ascii_case("gzip") && !is_refused
    })
}

fn gzip(body: &[u8], level: Compression) -> Bytes {
    let mut encoder = GzEncoder::new(Vec::new(), level);
    // Memory takes every write.
    encoder.write_all(body).and_then(|()| encoder.finish()).unwrap_or_default().into()
}

fn text<'a>(headers: &'a HeaderMap, name: &HeaderName) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
