//! The load generator's wire. It shares the cores with the servers, so it does as little as it can:
//! prebuilt requests on keep-alive connections, one write and usually one read for each.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use doorbuster::cli::load::generate_load;
pub use doorbuster::cli::load::{LoadStats, Plan};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

/// The bytes of a GraphQL request over HTTP.
pub fn post(token: &str, body: &str) -> Vec<u8> {
    post_with(&format!("authorization: Bearer {token}\r\n"), body)
}

pub fn post_without_token(body: &str) -> Vec<u8> {
    post_with("", body)
}

pub fn post_with(headers: &str, body: &str) -> Vec<u8> {
    format!(
        "POST /graphql HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n\
         {headers}content-length: {}\r\n\r\n{body}",
        body.len()
    )
    .into_bytes()
}

/// Sends `requests` in order, and fails at the first response that is not as `expected`.
pub async fn run(
    address: SocketAddr,
    requests: &[Vec<u8>],
    plan: Plan,
    expected: impl Fn(&[u8]) -> bool,
) -> Result<LoadStats> {
    run_generated(address, |index| &requests[index % requests.len()], plan, expected).await
}

/// Like `run`, for loads too long to build in advance: `build_request` gets the index of each request.
pub async fn run_generated<Request: AsRef<[u8]>>(
    address: SocketAddr,
    build_request: impl Fn(usize) -> Request,
    plan: Plan,
    expected: impl Fn(&[u8]) -> bool,
) -> Result<LoadStats> {
    let mut connections = Connection::open_all(address, plan.connections).await?;
    generate_load(&mut connections, plan, async |connection, index| {
        let (status, body) = connection.send_request(build_request(index).as_ref()).await?;
        ensure!(status == 200 && expected(body), "unexpected response: {status} {}", String::from_utf8_lossy(body));
        Ok(())
    })
    .await
}

pub struct Connection {
    stream: TcpStream,
    received: Vec<u8>,
}

impl Connection {
    pub async fn open_all(address: SocketAddr, count: usize) -> Result<Vec<Self>> {
        let mut connections = Vec::new();
        for _ in 0..count {
            connections.push(Self::open(address).await?);
        }
        Ok(connections)
    }

    pub async fn open(address: SocketAddr) -> Result<Self> {
        ensure!(address.ip().is_loopback(), "load goes to loopback only");
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(Self { stream, received: Vec::with_capacity(16 * 1024) })
    }

    /// The response's status and body.
    pub async fn send_request(&mut self, request: &[u8]) -> Result<(u16, &[u8])> {
        self.stream.write_all(request).await?;
        self.received.clear();
        loop {
            let read = self.stream.read_buf(&mut self.received).await?;
            ensure!(read > 0, "the server closed the connection");
            if let Some((status, body_starts)) = parse_response_head(&self.received)? {
                return Ok((status, &self.received[body_starts..]));
            }
        }
    }
}

/// The status and where the body starts, once the whole response has arrived.
fn parse_response_head(received: &[u8]) -> Result<Option<(u16, usize)>> {
    let mut headers = [httparse::EMPTY_HEADER; 16];
    let mut response = httparse::Response::new(&mut headers);
    let httparse::Status::Complete(body_starts) = response.parse(received)? else {
        return Ok(None);
    };
    let length = (response.headers.iter())
        .find(|header| header.name.eq_ignore_ascii_case("content-length"))
        .context("the response has no Content-Length")?;
    let length: usize = str::from_utf8(length.value)?.parse()?;
    let is_complete = received.len() >= body_starts + length;
    Ok(response.code.filter(|_| is_complete).zip(Some(body_starts)))
}
