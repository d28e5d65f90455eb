//! GraphQL over HTTP, as one caller.

use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::{Json, Node, with_timeout};

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    pub(super) node: Node,
    pub(super) token: Option<String>,
}

impl Client {
    pub(super) fn new(http: reqwest::Client, node: Node, token: Option<String>) -> Self {
        Self { http, node, token }
    }

    /// The same caller, talking to another node.
    pub fn via(&self, node: &Node) -> Self {
        Self { node: node.clone(), ..self.clone() }
    }

    pub fn bearing(self, token: String) -> Self {
        Self { token: Some(token), ..self }
    }

    /// The value of the only root field of an operation that must not fail.
    pub async fn execute_query(&self, query: &str, variables: Value) -> Value {
        self.send(query, variables).await.field()
    }

    pub async fn send(&self, query: &str, variables: Value) -> Reply {
        Reply::to(self.post(query, variables)).await
    }

    pub fn post(&self, query: &str, variables: Value) -> RequestBuilder {
        self.request(Method::POST, "/graphql").json(&json!({ "query": query, "variables": variables }))
    }

    /// Any request with this caller's token; [`Reply::to`] sends it.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, self.node.url(path));
        match &self.token {
            Some(token) => request.bearer_auth(token),
            None => request,
        }
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::to(self.request(Method::GET, path)).await
    }

    /// Every node of a connection. `query` takes `$after`; `path` leads from its root field to the connection.
    pub async fn all_pages(&self, query: &str, mut variables: Value, path: &str) -> Vec<Value> {
        let mut nodes = Vec::new();
        loop {
            let answer = self.execute_query(query, variables.clone()).await;
            let page = answer.pointer(path).expect(path);
            nodes.extend_from_slice(page.items());
            if page["pageInfo"]["hasNextPage"] != true {
                return nodes;
            }
            variables["after"] = page["pageInfo"]["endCursor"].clone();
        }
    }
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    /// A body that is not JSON is held as a string.
    pub body: Value,
}

impl Reply {
    pub async fn to(request: RequestBuilder) -> Self {
        Self::try_to(request).await.unwrap()
    }

    /// For requests whose connection may break.
    pub async fn try_to(request: RequestBuilder) -> reqwest::Result<Self> {
        with_timeout("an answer", Self::whenever_to(request)).await
    }

    /// For requests with a timeout of their own.
    pub async fn whenever_to(request: RequestBuilder) -> reqwest::Result<Self> {
        let response = request.send().await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await?;
        let body = serde_json::from_str(&text).unwrap_or(Value::String(text));
        Ok(Self { status, headers, body })
    }

    #[track_caller]
    pub fn data(&self) -> &Value {
        assert!(self.body.get("errors").is_none() && self.body["data"].is_object(), "failed: {}", self.body);
        &self.body["data"]
    }

    /// The value of the only root field.
    #[track_caller]
    pub fn field(&self) -> Value {
        let fields = self.data().as_object().unwrap();
        assert_eq!(fields.len(), 1, "not one root field: {}", self.body);
        fields.values().next().unwrap().clone()
    }

    /// `extensions.code` of the first error, or `"OK"` if there is data and no error.
    #[track_caller]
    pub fn code(&self) -> &str {
        match self.body["errors"][0]["extensions"]["code"].as_str() {
            Some(code) => code,
            None => {
                self.data();
                "OK"
            }
        }
    }

    /// The message of the first error.
    #[track_caller]
    pub fn message(&self) -> &str {
        self.body["errors"][0]["message"].text()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}
