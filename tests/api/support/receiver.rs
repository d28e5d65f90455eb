//! A host shop's webhook endpoint, which checks every signature with the `standardwebhooks` crate.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use serde_json::Value;
use standardwebhooks::Webhook;

use super::{Json, Shop};

pub const WEBHOOK_SECRET: &str = "whsec_YSB3ZWJob29rIHNlY3JldCBmb3IgdGVzdHMgb25seQ==";

#[derive(Clone)]
pub struct Delivery {
    pub at: Instant,
    pub headers: HeaderMap,
    pub body: String,
    pub taken: bool,
}

impl Delivery {
    pub fn events(&self) -> Vec<Value> {
        serde_json::from_str::<Value>(&self.body).unwrap()["events"].items().to_vec()
    }
}

#[derive(Clone, Default)]
pub struct Receiver(Arc<Mutex<Inbox>>);

#[derive(Default)]
struct Inbox {
    refusing: bool,
    rejection_headers: HeaderMap,
    deliveries: Vec<Delivery>,
}

impl Receiver {
    /// Every node that starts from now on delivers to it.
    pub async fn of(shop: &mut Shop) -> Self {
        let receiver = Self::default();
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        shop.set("DOORBUSTER_WEBHOOK_URL", &format!("http://{}/", listener.local_addr().unwrap()));
        shop.set("DOORBUSTER_WEBHOOK_SECRET", WEBHOOK_SECRET);
        let routes = axum::Router::new().route("/", axum::routing::post(receive)).with_state(receiver.clone());
        tokio::spawn(axum::serve(listener, routes).into_future());
        receiver
    }

    pub fn refuse(&self, refusing: bool) {
        self.0.lock().refusing = refusing;
    }

    /// Adds a `Retry-After` header to the responses that reject a delivery.
    pub fn set_retry_after(&self, value: &str) {
        self.0.lock().rejection_headers.insert("retry-after", value.parse().unwrap());
    }

    pub fn deliveries(&self) -> Vec<Delivery> {
        self.0.lock().deliveries.clone()
    }

    /// The events that it has taken, each once, by sequence.
    pub fn events(&self) -> Vec<Value> {
        let taken =
            self.deliveries().into_iter().filter(|delivery| delivery.taken).flat_map(|delivery| delivery.events());
        taken.map(|event| (event["sequence"].number(), event)).collect::<BTreeMap<_, _>>().into_values().collect()
    }
}

async fn receive(State(receiver): State<Receiver>, headers: HeaderMap, body: String) -> (StatusCode, HeaderMap) {
    let genuine = Webhook::new(WEBHOOK_SECRET).unwrap().verify(body.as_bytes(), &headers).is_ok();
    let mut inbox = receiver.0.lock();
    let taken = genuine && !inbox.refusing;
    inbox.deliveries.push(Delivery { at: Instant::now(), headers, body, taken });
    if taken {
        (StatusCode::NO_CONTENT, HeaderMap::new())
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, inbox.rejection_headers.clone())
    }
}
