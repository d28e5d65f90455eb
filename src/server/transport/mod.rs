//! Stage 1, transport: TCP connections, HTTP routes and WebSockets.

mod body;
mod connection;
mod console;
pub mod cors;
mod files;
mod graphiql;
mod http;
mod http_stream;
pub mod listener;
pub mod metrics;
pub mod pages;
mod parameters;
pub mod routes;
mod static_site;
mod websocket;
