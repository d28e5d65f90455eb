//! A drand chain with a fixed key, and its relay on loopback.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use blst::min_sig::SecretKey;
use doorbuster::platform::beacon::{SIGNATURE_DOMAIN, hash_round};
use parking_lot::Mutex;

use crate::support::*;

#[derive(Clone, Copy)]
pub enum RelayMode {
    Late,
    /// Responds with the signature of the next round.
    WrongRound,
    Correct,
}

#[derive(Clone)]
pub struct LocalBeacon(Arc<Mutex<(RelayMode, usize)>>);

fn create_key() -> SecretKey {
    SecretKey::key_gen(&[16; 32], &[]).unwrap()
}

/// Returns the value of `DOORBUSTER_BEACON_CHAIN`.
pub fn format_chain() -> String {
    format!("{}:1900000000:3", hex::encode(create_key().sk_to_pk().compress()))
}

pub fn sign_round(round: u64) -> String {
    hex::encode(create_key().sign(&hash_round(round), SIGNATURE_DOMAIN, &[]).compress())
}

impl LocalBeacon {
    /// Every node that starts from now on uses it.
    pub async fn start(shop: &mut Shop, mode: RelayMode) -> Self {
        let beacon = Self(Arc::new(Mutex::new((mode, 0))));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        shop.set("DOORBUSTER_BEACON_CHAIN", &format_chain());
        shop.set("DOORBUSTER_BEACON_URL", &format!("http://{}/chain", listener.local_addr().unwrap()));
        let routes = axum::Router::new().route("/chain/public/{round}", axum::routing::get(serve_round));
        tokio::spawn(axum::serve(listener, routes.with_state(beacon.clone())).into_future());
        beacon
    }

    pub fn set_mode(&self, mode: RelayMode) {
        *self.0.lock() = (mode, 0);
    }

    /// Waits for a second request in the current mode, which shows that a node has processed the first response.
    pub async fn wait_for_retry(&self) {
        wait_until(true, async || self.0.lock().1 >= 2).await;
    }
}

async fn serve_round(State(beacon): State<LocalBeacon>, Path(round): Path<u64>) -> Result<String, StatusCode> {
    let (mode, request_count) = &mut *beacon.0.lock();
    *request_count += 1;
    let signature = match mode {
        RelayMode::Late => return Err(StatusCode::NOT_FOUND),
        RelayMode::WrongRound => sign_round(round + 1),
        RelayMode::Correct => sign_round(round),
    };
    Ok(json!({ "round": round, "signature": signature }).to_string())
}
