//! Reads a GraphQL request's body, within its limits of size, time and memory.

use std::time::Duration;

use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use bytes::Bytes;
use futures_util::FutureExt;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};

use crate::server::admission::{Permit, SMALL_BYTES};
use crate::server::encoding::{Reply, bad_request};
use crate::server::validation::{self, MAX_BODY_BYTES};

const BODY_TIMEOUT: Duration = Duration::from_secs(10);

/// `memory` grows with the bytes received, and not with `Content-Length`, which a client can inflate at no cost.
pub async fn read_body(headers: &HeaderMap, mut body: Incoming, memory: &mut Permit) -> Result<Bytes, Reply> {
    // Any other type could be posted by a form on another site.
    let media_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    if !media_type.is_some_and(|media_type| media_type.trim().eq_ignore_ascii_case("application/json")) {
        return Err(bad_request(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "Send the request with `Content-Type: application/json`.",
        ));
    }
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(reject_too_large());
    }
    // Nearly every body arrives with its head, and needs neither a timer nor a copy.
    let mut bytes = read_chunk(&mut body).now_or_never().transpose()?.flatten().unwrap_or_default();
    if !body.is_end_stream() || bytes.len() > SMALL_BYTES {
        let rest = Box::pin(tokio::time::timeout(BODY_TIMEOUT, read_rest(bytes.into(), body, memory)));
        bytes = rest
            .await
            .map_err(|_| bad_request(StatusCode::REQUEST_TIMEOUT, "The body did not arrive within 10 s."))??;
    }
    validation::check_json(&bytes).map_err(|message| bad_request(StatusCode::PAYLOAD_TOO_LARGE, message))?;
    match bytes.trim_ascii_start().first() {
        Some(b'{') => Ok(bytes),
        Some(b'[') => {
            Err(bad_request(StatusCode::BAD_REQUEST, "Batches are not supported. Send one operation per request."))
        }
        _ => Err(bad_request(StatusCode::BAD_REQUEST, "The body must be a JSON object with a `query`.")),
    }
}

async fn read_rest(mut bytes: Vec<u8>, mut body: Incoming, memory: &mut Permit) -> Result<Bytes, Reply> {
    loop {
        if bytes.len() > MAX_BODY_BYTES {
            return Err(reject_too_large());
        } else if bytes.len() > SMALL_BYTES {
            memory.raise_to(bytes.len())?;
        }
        match read_chunk(&mut body).await? {
            Some(part) => bytes.extend_from_slice(&part),
            None => return Ok(bytes.into()),
        }
    }
}

async fn read_chunk(body: &mut Incoming) -> Result<Option<Bytes>, Reply> {
    let frame = body.frame().await.transpose().map_err(|_| reject_too_large())?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

fn reject_too_large() -> Reply {
    bad_request(
        StatusCode::PAYLOAD_TOO_LARGE,
        format!("The body is truncated, or larger than {MAX_BODY_BYTES} bytes. Send the data in several requests."),
    )
}
