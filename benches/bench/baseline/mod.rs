//! The usual designs, on Doorbuster's libraries and allocator, each in a process of its own.
//! They take the same requests and check the same tokens.

mod api;
mod board;
mod gate;
mod postgres;
mod storefront;

use std::{process::Command, time::Duration};

use anyhow::Result;
use axum::{Router, body::Bytes, routing::post, serve::ListenerExt};
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;

use crate::{process::Process, shop::Sale, stack::Stores};

pub const BARE_RESPONSE: &str = "{}";
/// How long the Redis gate may take to store the orders that it has answered.
pub const DRAIN_GRACE: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Baseline {
    RowLock,
    SkipLocked,
    RedisGate,
    RedisBoard,
    /// Serves the whole journey; `sale` is `storefront::SALE`.
    Storefront,
    /// Reads the request and does nothing: the most that this machine and load generator allow.
    BareHttp,
}

impl Baseline {
    pub fn name(self) -> &'static str {
        match self {
            Self::RowLock => "Row lock",
            Self::SkipLocked => "`SKIP LOCKED`",
            Self::RedisGate => "Redis gate",
            Self::RedisBoard => "JSON in Redis",
            Self::Storefront => "Redis and Postgres",
            Self::BareHttp => "Bare HTTP",
        }
    }
}

pub async fn start(baseline: Baseline, stores: &Stores, sale: Sale) -> Result<Process> {
    let settings = serde_json::to_string(&(baseline, stores, sale))?;
    Process::start(Command::new(std::env::current_exe()?).args(["--serve-baseline", &settings])).await
}

/// The other side of `start`. The goods' ids count from 1.
pub async fn serve((baseline, stores, sale): (Baseline, Stores, Sale)) -> Result<()> {
    let routes = match baseline {
        Baseline::RowLock => api::order_routes(postgres::row_lock(&stores, sale).await?)?,
        Baseline::SkipLocked => api::order_routes(postgres::skip_locked(&stores, sale).await?)?,
        Baseline::RedisGate => api::order_routes(gate::Gate::open(&stores, sale).await?)?,
        Baseline::RedisBoard => board::routes(&stores, sale).await?,
        Baseline::Storefront => storefront::build_routes(&stores, sale).await?,
        Baseline::BareHttp => Router::new().route("/graphql", post(async |_: Bytes| BARE_RESPONSE)),
    };
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("listening on http://{}", listener.local_addr()?);
    let listener = listener.tap_io(|stream| {
        stream.set_nodelay(true).expect("TCP_NODELAY can be set");
    });
    Ok(axum::serve(listener, routes).await?)
}
