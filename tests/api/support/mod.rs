//! The harness. A test opens a [`Shop`], takes a [`Client`] for a role, and tells its story.

mod availability;
mod builders;
mod client;
mod concurrency;
mod controls;
mod database;
mod dev;
mod finance;
mod generator;
mod host;
mod http_stream;
mod json;
mod node;
mod operations;
mod pgbouncer;
mod postgres;
mod proxy;
mod receiver;
mod redis;
mod schedule;
mod script;
mod servers;
mod shop;
pub mod signing_key;
mod socket;
mod time;
mod tokens;

pub use availability::*;
pub use builders::*;
pub use client::{Client, Reply};
pub use concurrency::*;
pub use controls::*;
pub use dev::{Dev, PLAYGROUND};
pub use finance::*;
pub use generator::DocumentGenerator;
pub use host::*;
pub use http_stream::*;
pub use json::*;
pub use node::Node;
pub use operations::*;
pub use pgbouncer::PgBouncer;
pub use postgres::PostgresServer;
pub use proxy::Proxy;
pub use receiver::*;
pub use redis::{Redis, Topology, tell};
pub use schedule::*;
pub use script::*;
pub use serde_json::{Value, json};
pub use shop::Shop;
pub use socket::{CLOSED_ABNORMALLY, Socket};
pub use time::*;
pub use tokens::*;

/// A number from the environment, by which a script makes a seeded test run longer or otherwise.
pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}
