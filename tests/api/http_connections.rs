//! HTTP/1.1 connections: `Upgrade: h2c`, and the idle timeout.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::*;

const GET: &str = "GET /graphql?query=%7Bshop%7Bcurrency%7D%7D HTTP/1.1\r\nhost: localhost\r\n";

/// Sends `requests` on one connection, and returns what the server sends until it closes the connection.
async fn read_until_closed(node: &Node, requests: &str) -> String {
    let mut stream = TcpStream::connect(node.address()).await.unwrap();
    stream.write_all(requests.as_bytes()).await.unwrap();
    let mut responses = String::new();
    with_timeout("the connection to close", stream.read_to_string(&mut responses)).await.unwrap();
    responses
}

/// Java's `HttpClient` and `curl --http2` send these headers to an http:// URL.
#[tokio::test]
async fn an_h2c_upgrade_is_ignored_and_the_connection_stays_usable() {
    let shop = Shop::open().await;
    let upgrade = "connection: Upgrade, HTTP2-Settings\r\nupgrade: h2c\r\nhttp2-settings: AAMAAABkAAQAAP__\r\n";
    let body = r#"{"query":"{shop{currency}}"}"#;
    let post = format!(
        "POST /graphql HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\ncontent-length: {}\r\n",
        body.len()
    );

    let requests = format!("{GET}{upgrade}\r\n{post}{upgrade}\r\n{body}{GET}connection: close\r\n\r\n");
    let responses = read_until_closed(shop.node(), &requests).await;

    assert_eq!(["HTTP/1.1 200", "CNY"].map(|text| responses.matches(text).count()), [3, 3], "{responses}");
}

/// The default of 75 s is longer than `WAIT_TIMEOUT`.
#[tokio::test]
async fn an_idle_connection_is_closed_after_the_configured_timeout() {
    let shop = Shop::open_with(&[("DOORBUSTER_IDLE_TIMEOUT_SECONDS", "2")]).await;
    let started_at = std::time::Instant::now();

    let responses = read_until_closed(shop.node(), &format!("{GET}\r\n")).await;

    assert!(responses.contains("CNY"), "{responses}");
    assert!(started_at.elapsed().as_secs() >= 2);
}
