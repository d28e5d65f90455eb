//! Routes each request to its handler. `/graphql` is nearly all of the traffic, and skips the router.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::Router;
use axum::extract::State;
use axum::http::header::CACHE_CONTROL;
use axum::http::{HeaderName, HeaderValue, Method, Request, StatusCode};
use axum::response::Response;
use axum::routing::{get, post};
use hyper::body::Incoming;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use tracing::{Instrument, Span};

use super::connection::Connection;
use super::cors::Cors;
use super::{files, http, websocket};
use crate::import::link;
use crate::platform::error::Error;
use crate::platform::{request_id, trace};
use crate::server::Node;
use crate::server::encoding::{self, Reply};

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

pub struct Routes {
    pub node: Arc<Node>,
    cors: Cors,
    router: TowerToHyperService<Router>,
}

impl Routes {
    pub fn new(node: Arc<Node>, cors: Cors, extra_routes: Router) -> Self {
        let router = Router::new()
            .route("/imports", post(files::upload))
            .route(&format!("{}{{token}}", link::PATH), get(files::download))
            .route("/healthz", get("ok\n"))
            .route("/readyz", get(check_readiness))
            .with_state(node.clone())
            .merge(extra_routes);
        Self { node, cors, router: TowerToHyperService::new(router) }
    }

    pub async fn route_request(
        &self,
        connection: &Arc<Connection>,
        request: Request<Incoming>,
    ) -> Result<Response, Infallible> {
        connection.begin_request();
        let id = request_id::begin();
        let path = request.uri().path();
        let is_graphql = path == "/graphql";
        // Not the playground, which hands out tokens under `dev`.
        let is_api = is_graphql || path == "/imports" || path.starts_with(link::PATH);
        let route = if path.starts_with(link::PATH) { link::PATH } else { path };
        let span =
            if is_api { trace::create_request_span(request.method(), route, request.headers()) } else { Span::none() };
        let grant = self.cors.get_grant(request.headers()).filter(|_| is_api);

        // Probes are exempt from the connection limit, since a node at its limit is still live and ready.
        let mut response = if !connection.is_admitted() && !matches!(path, "/healthz" | "/readyz") {
            let rejection = Reply::from(Error::Unavailable("the connection limit is reached".into()));
            encoding::respond(&self.node, request.method(), request.headers(), rejection)
        } else if grant.is_some() && request.method() == Method::OPTIONS {
            Cors::respond_to_preflight(request.headers())
        } else if !is_graphql {
            Box::pin(self.router.call(request)).instrument(span.clone()).await?
        } else if request.method() == Method::GET && websocket::is_upgrade_requested(request.headers()) {
            websocket::upgrade_connection(self.node.clone(), connection.clone(), request)
        } else {
            http::serve_request(&self.node, connection, request).instrument(span.clone()).await
        };

        if response.status() == StatusCode::SERVICE_UNAVAILABLE && is_graphql {
            Box::pin(connection.throttle_rejection()).await;
        }

        trace::record_server_status(&span, response.status());
        let headers = response.headers_mut();
        if let Some(grant) = grant {
            grant.add_headers(headers);
        }
        // A shared cache would serve the id to other requests.
        let is_shared = headers.get(CACHE_CONTROL).is_some_and(|value| value.as_bytes().starts_with(b"public"));
        if !is_shared && let Ok(id) = HeaderValue::from_bytes(&id.digits()) {
            headers.insert(REQUEST_ID, id);
        }
        connection.end_request();
        Ok(response)
    }
}

async fn check_readiness(State(node): State<Arc<Node>>) -> (StatusCode, String) {
    if node.draining.load(Ordering::Relaxed) {
        (StatusCode::SERVICE_UNAVAILABLE, "stopping\n".into())
    } else if let Err(reason) = node.app.platform.database.monitor.check_readiness().await {
        (StatusCode::SERVICE_UNAVAILABLE, format!("{reason}\n"))
    } else {
        (StatusCode::OK, "ready\n".into())
    }
}
