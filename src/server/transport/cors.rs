//! CORS: the origins whose pages may read responses. Tokens are not cookies, so credentials are never allowed.

use axum::http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
    ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE, ACCESS_CONTROL_REQUEST_HEADERS, ORIGIN, VARY,
};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};

pub enum Cors {
    Disabled,
    AnyOrigin,
    ListedOrigins(Vec<String>),
}

/// The CORS headers of one response.
pub struct Grant {
    origin: Option<HeaderValue>,
    depends_on_origin: bool,
}

impl Cors {
    pub fn new(origins: &[String]) -> Self {
        let origins: Vec<String> = origins.iter().filter(|origin| !origin.is_empty()).cloned().collect();
        if origins.is_empty() {
            Self::Disabled
        } else if origins.iter().any(|origin| origin == "*") {
            Self::AnyOrigin
        } else {
            Self::ListedOrigins(origins)
        }
    }

    pub fn get_grant(&self, request: &HeaderMap) -> Option<Grant> {
        match self {
            Self::Disabled => None,
            Self::AnyOrigin => Some(Grant { origin: Some(HeaderValue::from_static("*")), depends_on_origin: false }),
            Self::ListedOrigins(origins) => {
                let origin = request.get(ORIGIN).filter(|origin| origins.iter().any(|allowed| allowed == *origin));
                Some(Grant { origin: origin.cloned(), depends_on_origin: true })
            }
        }
    }

    /// A browser rejects this response unless a `Grant` adds the origin.
    pub fn respond_to_preflight(request: &HeaderMap) -> Response {
        // Client libraries add headers of their own, and only the token grants rights.
        let requested_headers = request.get(ACCESS_CONTROL_REQUEST_HEADERS).cloned();
        let fixed = [(ACCESS_CONTROL_ALLOW_METHODS, "GET, POST"), (ACCESS_CONTROL_MAX_AGE, "7200")];
        (StatusCode::NO_CONTENT, fixed, requested_headers.map(|names| [(ACCESS_CONTROL_ALLOW_HEADERS, names)]), ())
            .into_response()
    }
}

impl Grant {
    pub fn add_headers(self, response: &mut HeaderMap) {
        if self.depends_on_origin {
            response.append(VARY, HeaderValue::from_static("Origin"));
        }
        if let Some(origin) = self.origin {
            response.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin);
            let exposed = HeaderValue::from_static("Content-Disposition, ETag, Retry-After, X-Request-Id");
            response.insert(ACCESS_CONTROL_EXPOSE_HEADERS, exposed);
        }
    }
}
