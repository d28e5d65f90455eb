//! Shoppers, each with a token signed before any timing, and the requests that they send.

use anyhow::Result;
use jsonwebtoken::{EncodingKey, Header};
use serde_json::{Value, json};

use crate::load::{self, Plan};

pub const JWT_SECRET: &str = "only ever guards the benchmark's throwaway servers";

/// A server that takes orders faster than this runs out of shoppers, which ends its timing early.
const SHOPPERS_A_SECOND: f64 = 100_000.0;

pub const ORDER_PLACE: &str = "mutation Buy($input: OrderPlaceInput!) { \
    orderPlace(input: $input) { order { id status } userErrors { code } } }";

pub struct Shoppers {
    pub tokens: Vec<String>,
}

impl Shoppers {
    pub fn create_for_plan(plan: &Plan) -> Result<Self> {
        let size = ((plan.warm_up + plan.time).as_secs_f64() * SHOPPERS_A_SECOND) as usize;
        let tokens = (0..size).map(|index| token(&get_shopper_id(index), "shopper"));
        Ok(Self { tokens: tokens.collect::<Result<_>>()? })
    }

    pub fn first(&self, shoppers: usize) -> Self {
        Self { tokens: self.tokens[..shoppers].to_vec() }
    }

    /// Each shopper's order for one unit of a good.
    pub fn orders(&self, good_id: &str) -> Vec<Vec<u8>> {
        self.orders_over(&[good_id])
    }

    /// The same, for one good after another.
    pub fn orders_over(&self, good_ids: &[impl AsRef<str>]) -> Vec<Vec<u8>> {
        self.with_own_keys(ORDER_PLACE, good_ids.iter().map(|id| json!({ "promotionGoodId": id.as_ref() })))
    }

    /// A mutation from each shopper, with one of `inputs` in turn and an idempotency key of their own added to it.
    pub fn with_own_keys(&self, mutation: &str, inputs: impl IntoIterator<Item = Value>) -> Vec<Vec<u8>> {
        const KEY: &str = "IDEMPOTENCY_KEY";
        let body = |mut input: Value| {
            input["idempotencyKey"] = KEY.into();
            json!({ "query": mutation, "variables": { "input": input } }).to_string()
        };
        let bodies: Vec<_> = inputs.into_iter().map(body).collect();
        (self.tokens.iter().zip(bodies.iter().cycle()).enumerate())
            .map(|(number, (token, body))| load::post(token, &body.replace(KEY, &format!("cart-{number}"))))
            .collect()
    }

    /// The same request from each shopper.
    pub fn asking(&self, body: &Value) -> Vec<Vec<u8>> {
        let body = body.to_string();
        (self.tokens.iter()).map(|token| load::post(token, &body)).collect()
    }
}

/// Returns the subject of `Shoppers::tokens[index]`.
pub fn get_shopper_id(index: usize) -> String {
    // Multiplying by an odd number scatters the ids over an index, as real ones are.
    format!("shopper-{}", (index as u32).wrapping_mul(2_654_435_761))
}

/// Returns a builder of the request `body` from the service, in which `SHOPPER_ID` stands for the indexed shopper.
pub fn build_service_requests(body: &Value) -> Result<impl Fn(usize) -> Vec<u8> + use<>> {
    let (token, body) = (token("host", "service")?, body.to_string());
    Ok(move |index| load::post(&token, &body.replace("SHOPPER_ID", &get_shopper_id(index))))
}

/// Returns a builder of the order that the service places for the indexed shopper.
pub fn build_service_orders(good_id: &str) -> Result<impl Fn(usize) -> Vec<u8> + use<>> {
    let input = json!({ "promotionGoodId": good_id, "idempotencyKey": "cart", "shopperId": "SHOPPER_ID" });
    build_service_requests(&json!({ "query": ORDER_PLACE, "variables": { "input": input } }))
}

/// A token as the host shop would sign it.
pub fn token(subject: &str, role: &str) -> Result<String> {
    sign_claims(json!({ "sub": subject, "role": role }))
}

pub fn create_seller_token(seller_id: &str) -> Result<String> {
    sign_claims(json!({ "sub": seller_id, "role": "seller", "seller_id": seller_id }))
}

fn sign_claims(mut claims: Value) -> Result<String> {
    claims["exp"] = json!(jsonwebtoken::get_current_timestamp() + 24 * 3600);
    let key = EncodingKey::from_secret(JWT_SECRET.as_bytes())?;
    Ok(jsonwebtoken::encode(&Header::default(), &claims, &key)?)
}

pub fn is_order(response: &[u8]) -> bool {
    str::from_utf8(response).is_ok_and(|response| response.contains(r#""status":"RESERVED""#))
}

pub fn is_sold_out(response: &[u8]) -> bool {
    str::from_utf8(response).is_ok_and(|response| response.contains(r#""code":"SOLD_OUT""#))
}
