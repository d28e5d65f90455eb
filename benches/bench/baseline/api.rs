//! What the baselines share: the HTTP handler with its token check, and `orderPlace`.

use std::sync::Arc;

use anyhow::{Context as _, Result, bail};
use async_graphql::{
    Context, EmptySubscription, Enum, Executor, ID, InputObject, Object, Request, Schema, SimpleObject,
};
use axum::{
    Router,
    body::Bytes,
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
    routing::post,
};
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde::Deserialize;

use crate::shoppers::JWT_SECRET;

#[derive(Deserialize)]
pub struct Shopper {
    pub sub: String,
    pub role: String,
}

struct Endpoint<Schema> {
    schema: Schema,
    key: DecodingKey,
    validation: Validation,
}

pub fn routes(schema: impl Executor) -> Result<Router> {
    let endpoint = Endpoint {
        schema,
        key: DecodingKey::from_secret(JWT_SECRET.as_bytes())?,
        validation: Validation::new(Algorithm::HS256),
    };
    let router = Router::new().route("/graphql", post(handle));
    Ok(router.with_state(Arc::new(endpoint)))
}

async fn handle<Schema: Executor>(
    State(endpoint): State<Arc<Endpoint<Schema>>>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    match endpoint.answer(&headers, &body).await {
        Ok(json) => ([(header::CONTENT_TYPE, "application/json")], json).into_response(),
        Err(error) => (StatusCode::BAD_REQUEST, error.to_string()).into_response(),
    }
}

impl<Schema: Executor> Endpoint<Schema> {
    async fn answer(&self, headers: &HeaderMap, body: &[u8]) -> Result<Vec<u8>> {
        let mut request: Request = serde_json::from_slice(body)?;
        if let Some(authorization) = headers.get(header::AUTHORIZATION) {
            let token = authorization.as_bytes().strip_prefix(b"Bearer ").context("no token")?;
            request = request.data(jsonwebtoken::decode::<Shopper>(token, &self.key, &self.validation)?.claims);
        }
        let response = self.schema.execute(request).await;
        Ok(serde_json::to_vec(&response)?)
    }
}

/// The part in which the designs differ.
pub trait Till: Send + Sync + 'static {
    /// The order's id, or a rejection's negative code: see `Rejection::from_code`.
    fn place(&self, purchase: Purchase) -> impl Future<Output = Result<i64>> + Send;
}

pub struct Purchase<'a> {
    pub good_id: i64,
    pub shopper: &'a str,
    pub key: &'a str,
    pub quantity: i32,
}

pub fn order_routes(till: impl Till) -> Result<Router> {
    let query = Query { is_open: true };
    routes(Schema::new(query, Mutation(till), EmptySubscription))
}

/// GraphQL requires a query type.
#[derive(SimpleObject)]
struct Query {
    is_open: bool,
}

struct Mutation<T>(T);

#[Object]
impl<T: Till> Mutation<T> {
    async fn order_place(&self, context: &Context<'_>, input: OrderPlaceInput) -> async_graphql::Result<OrderPayload> {
        Ok(match self.0.place(input.to_purchase(context)?).await? {
            id @ 1.. => OrderPayload {
                order: Some(Order { id: id.into(), status: OrderStatus::Reserved }),
                user_errors: Vec::new(),
            },
            code => OrderPayload { order: None, user_errors: vec![UserError { code: Rejection::from_code(code)? }] },
        })
    }
}

#[derive(InputObject)]
pub struct OrderPlaceInput {
    promotion_good_id: ID,
    #[graphql(default = 1, validator(minimum = 1))]
    quantity: i32,
    idempotency_key: String,
}

impl OrderPlaceInput {
    pub fn to_purchase<'a>(&'a self, context: &Context<'a>) -> async_graphql::Result<Purchase<'a>> {
        Ok(Purchase {
            good_id: self.promotion_good_id.parse()?,
            shopper: &context.data::<Shopper>()?.sub,
            key: &self.idempotency_key,
            quantity: self.quantity,
        })
    }
}

#[derive(SimpleObject)]
struct OrderPayload {
    order: Option<Order>,
    user_errors: Vec<UserError>,
}

#[derive(SimpleObject)]
struct Order {
    id: ID,
    status: OrderStatus,
}

#[derive(Clone, Copy, PartialEq, Eq, Enum)]
enum OrderStatus {
    Reserved,
}

#[derive(SimpleObject)]
pub struct UserError {
    pub code: Rejection,
}

#[derive(Clone, Copy, PartialEq, Eq, Enum)]
pub enum Rejection {
    NotFound,
    SoldOut,
    LimitReached,
}

impl Rejection {
    pub fn from_code(code: i64) -> Result<Self> {
        Ok(match code {
            -1 => Self::NotFound,
            -2 => Self::SoldOut,
            -3 => Self::LimitReached,
            _ => bail!("unknown rejection code {code}"),
        })
    }
}
