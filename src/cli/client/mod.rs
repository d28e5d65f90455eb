//! A client for the public GraphQL API.

mod sale;

use std::{net::SocketAddr, time::Duration};

use anyhow::{Context, Result, bail};
use chrono::{DateTime, Utc};
use reqwest::{Method, RequestBuilder, Response, Url};
use serde::Deserialize;
use serde_json::{Value, json};

pub use self::sale::RunningRange;

/// Long enough for the largest upload or export.
const TIMEOUT: Duration = Duration::from_mins(10);

/// Calls a server with one caller's token, or with none.
pub struct Client {
    http: reqwest::Client,
    origin: String,
    token: Option<String>,
}

impl Client {
    /// For a server on this machine.
    pub fn new(server: SocketAddr, token: String) -> Result<Self> {
        let http = reqwest::Client::builder().no_proxy().timeout(Duration::from_mins(1));
        Ok(Self { http: http.build()?, origin: format!("http://{server}"), token: Some(token) })
    }

    /// For a server anywhere. `url` may be that of its GraphQL endpoint.
    pub fn at(url: &Url, token: impl Into<Option<String>>) -> Result<Self> {
        let mut http = reqwest::Client::builder().timeout(TIMEOUT);
        if matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
            http = http.no_proxy();
        }
        let origin = url.as_str().trim_end_matches('/').trim_end_matches("/graphql").to_owned();
        Ok(Self { http: http.build()?, origin, token: token.into() })
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.request_as(self.token.as_deref(), method, path)
    }

    /// Another caller's request, over the same connections.
    pub fn request_as(&self, token: Option<&str>, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.origin));
        match token {
            Some(token) => request.bearer_auth(token),
            None => request,
        }
    }

    /// Any status but success fails, with the server's reason.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let response = request.send().await.map_err(reqwest::Error::without_url);
        let response = response.with_context(|| format!("cannot reach a server at {}", self.origin))?;
        let status = response.status();
        if !status.is_success() {
            let body: Value = response.json().await.unwrap_or_default();
            bail!("the server responded with {status}. {}", body["errors"][0]["message"].as_str().unwrap_or_default());
        }
        Ok(response)
    }

    /// The value of the document's one top-level field. An error or a user error fails the call.
    pub async fn call(&self, query: &str, variables: Value) -> Result<Value> {
        let request = self.request(Method::POST, "/graphql").json(&json!({ "query": query, "variables": variables }));
        let mut body: Value = self.send(request).await?.json().await?;
        if let Some(error) = body["errors"].get(0) {
            bail!("the server refused a request: {}", error["message"]);
        }
        let (field, value) = (body.get_mut("data").and_then(Value::as_object_mut))
            .and_then(|data| data.iter_mut().next())
            .context("the response has no data")?;
        if let Some(user_error) = value["userErrors"].get(0) {
            bail!("{field} was refused: {user_error}");
        }
        Ok(value.take())
    }
}

/// The items of a list in a response; none for null.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn id_of(object: &Value) -> Result<String> {
    let id = object["id"].as_str();
    Ok(id.with_context(|| format!("{object} has no id"))?.into())
}

pub fn instant(value: &Value) -> Result<DateTime<Utc>> {
    Ok(DateTime::deserialize(value)?)
}
