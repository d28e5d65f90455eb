//! Spreadsheets over plain HTTP: `POST /imports` and the download links.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::{Body, HttpBody};
use axum::extract::{Path, State};
use axum::http::header::{
    AUTHORIZATION, CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, TryStreamExt};
use http_body_util::{BodyExt, Limited};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_util::io::ReaderStream;

use crate::export::OrderExport;
use crate::graphql::RequestContext;
use crate::import::download::Download;
use crate::import::{ExportFormat, MAX_FILE_BYTES, MAX_SELLER_FILE_BYTES, Upload};
use crate::platform::caller::{Caller, Role};
use crate::platform::commit;
use crate::platform::error::Error;
use crate::server::Node;
use crate::server::encoding::{self, Reply, bad_request};

const UPLOAD_TIMEOUT: Duration = Duration::from_mins(5);
const LINGER: Duration = Duration::from_secs(5);
const CHUNK_BYTES: usize = 64 << 10;

/// Each upload is held in memory until it is stored.
static OPERATOR_UPLOADS: Semaphore = Semaphore::const_new(2);
/// Separate, so that sellers' slow uploads cannot delay an operator's.
static SELLER_UPLOADS: Semaphore = Semaphore::const_new(8);

#[derive(Deserialize)]
#[serde(untagged)]
enum LinkTarget {
    File(Download),
    Orders(Box<OrderExport>),
}

/// Returns the permits for `actor`'s uploads, and their maximum size in bytes.
fn get_upload_limits(actor: &Caller) -> (&'static Semaphore, usize) {
    match actor.role {
        Role::Seller => (&SELLER_UPLOADS, MAX_SELLER_FILE_BYTES),
        _ => (&OPERATOR_UPLOADS, MAX_FILE_BYTES),
    }
}

fn reject_oversized_file(max_bytes: usize) -> Reply {
    let message =
        format!("The file is larger than {} MB, or was cut off. Split it into smaller files.", max_bytes >> 20);
    bad_request(StatusCode::PAYLOAD_TOO_LARGE, message)
}

pub async fn upload(State(node): State<Arc<Node>>, head: Parts, body: Body) -> Response {
    store_upload(&node, &head, body)
        .await
        .unwrap_or_else(|rejection| encoding::respond(&node, &head.method, &head.headers, rejection))
}

pub async fn download(State(node): State<Arc<Node>>, Path(token): Path<String>, head: Parts) -> Response {
    build_download_response(&node, &token)
        .await
        .unwrap_or_else(|error| encoding::respond(&node, &head.method, &head.headers, error.into()))
}

async fn store_upload(node: &Node, head: &Parts, body: Body) -> Result<Response, Reply> {
    let (actor, upload) = match validate_upload(node, head, body.size_hint().lower()).await {
        Ok(validated) => validated,
        Err(rejection) => {
            // A client that is still sending would see a broken connection rather than the reason.
            tokio::spawn(timeout(LINGER, body.into_data_stream().all(async |chunk| chunk.is_ok())));
            return Err(rejection);
        }
    };
    let (permits, max_bytes) = get_upload_limits(&actor);
    let receive = async {
        let permit = permits.acquire().await.map_err(Error::internal)?;
        Ok::<_, Reply>((
            permit,
            Limited::new(body, max_bytes).collect().await.map_err(|_| reject_oversized_file(max_bytes))?.aggregate(),
        ))
    };
    let reject_timeout = |_| {
        bad_request(
            StatusCode::REQUEST_TIMEOUT,
            format!("The upload did not finish within {UPLOAD_TIMEOUT:?}. Split the file."),
        )
    };
    let (_permit, file) = timeout(UPLOAD_TIMEOUT, receive).await.map_err(reject_timeout)??;

    let platform = &node.app.platform;
    let storing = async {
        let mut transaction = platform.database.begin_bulk().await?;
        let id = upload.store(&mut transaction, &actor, file, platform.shop.now()).await?;
        commit::durably(transaction.commit()).await.map(|()| id)
    };
    let id = platform.database.primary.cancel_on_failover(storing).await?;
    Ok((StatusCode::ACCEPTED, Json(json!({ "id": id }))).into_response())
}

async fn validate_upload(node: &Node, head: &Parts, declared_bytes: u64) -> Result<(Caller, Upload), Reply> {
    let caller = node.verifier.authenticate(head.headers.get(AUTHORIZATION).map(HeaderValue::as_bytes)).await?;
    let actor = RequestContext::new(node.app.clone(), caller).require(&[Role::Operator, Role::Seller])?.clone();
    let (_, max_bytes) = get_upload_limits(&actor);
    if declared_bytes > max_bytes as u64 {
        return Err(reject_oversized_file(max_bytes));
    }
    if head.headers.get(CONTENT_TYPE).is_some_and(|value| value.as_bytes().starts_with(b"multipart/")) {
        let message = "Send the file itself as the body, not a form: curl --data-binary @file.";
        return Err(bad_request(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
    }
    let upload = Upload::from_query(head.uri.query().unwrap_or_default())?;
    upload
        .validate(&mut *node.app.reads().acquire().await.map_err(Error::from)?, &actor, node.app.platform.shop.now())
        .await?;
    Ok((actor, upload))
}

async fn build_download_response(node: &Node, token: &str) -> Result<Response, Error> {
    let platform = &node.app.platform;
    let (format, file_name, length, body) = match node.app.links.verify_token(token)? {
        LinkTarget::File(download) => {
            let file = tokio::fs::File::from_std(download.write_file(&platform.database.bulk).await?);
            let length = file.metadata().await.map_err(Error::internal)?.len();
            let body = Body::from_stream(ReaderStream::with_capacity(file, CHUNK_BYTES));
            (download.get_format(), download.get_file_name(), Some([(CONTENT_LENGTH, length)]), body)
        }
        LinkTarget::Orders(export) => {
            // The error closes the connection without the final chunk, so the client cannot take the file as complete.
            let chunks = export.open_stream(platform.clone()).await?.map_err(|error| {
                let cause = error.detail();
                tracing::warn!(cause, "an order export failed after its response had started");
                std::io::Error::other(cause)
            });
            (ExportFormat::Csv, "orders.csv".to_owned(), None, Body::from_stream(chunks))
        }
    };
    let headers = [
        (CONTENT_TYPE, format.get_media_type().to_owned()),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"{file_name}\"")),
        (CACHE_CONTROL, "private, no-store".to_owned()),
        (X_CONTENT_TYPE_OPTIONS, "nosniff".to_owned()),
    ];
    Ok((headers, length, body).into_response())
}
