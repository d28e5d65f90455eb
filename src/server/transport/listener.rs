//! Accepts connections up to a limit, serves HTTP/1.1 on each, and lets them finish when the node stops.

use std::future::poll_fn;
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use anyhow::Context;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::connection::{Connection, MonitoredStream};
use super::routes::Routes;
use crate::platform::{request_id, threads};

const BACKLOG: u32 = 8_192;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// Connections beyond the limit that are being answered with 503. Further ones wait in the backlog.
const MAX_REJECTED_CONNECTIONS: usize = 256;
const REJECTION_TIMEOUT: Duration = Duration::from_secs(1);
/// File descriptors for rejected connections, Postgres, Redis and spreadsheets.
const OTHER_FILES: u64 = 512;
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Uses a large backlog, since the default one turns a burst of connections into SYN retransmissions.
pub fn listen(address: SocketAddr) -> anyhow::Result<TcpListener> {
    let listen = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    listen().with_context(|| format!("cannot listen on {address}"))
}

/// Returns how many of the `requested` connections fit within the limit on open files, beside `OTHER_FILES`.
pub fn get_connection_limit(requested: u32) -> anyhow::Result<usize> {
    let needed = u64::from(requested) + OTHER_FILES;
    let (mut files, hard_limit) = getrlimit(Resource::RLIMIT_NOFILE)?;
    if files < needed && setrlimit(Resource::RLIMIT_NOFILE, needed.min(hard_limit), hard_limit).is_ok() {
        files = needed.min(hard_limit);
    }
    if files >= needed {
        return Ok(requested as usize);
    }
    let connections = files.saturating_sub(OTHER_FILES).max(files / 4);
    tracing::warn!(files, connections, "the limit on open files (ulimit -n) lowers DOORBUSTER_MAX_CONNECTIONS");
    Ok(connections as usize)
}

/// One for each core. A connection stays on its thread, which keeps its buffers in one core's cache.
pub fn start_threads() -> std::io::Result<Vec<Handle>> {
    (0..std::thread::available_parallelism()?.get()).map(|_| threads::start("http")).collect()
}

/// Ends when the node is stopping and its last connection has closed.
pub async fn serve_connections(listener: TcpListener, threads: Vec<Handle>, routes: Routes, idle_timeout: Duration) {
    let node = routes.node.clone();
    node.stopping.run_until_cancelled(accept_connections(listener, &threads, Arc::new(routes), idle_timeout)).await;
    while node.capacity.connections.used() > 0 {
        sleep(POLL_INTERVAL).await;
    }
}

async fn accept_connections(listener: TcpListener, threads: &[Handle], routes: Arc<Routes>, idle_timeout: Duration) {
    let (capacity, rejection_permits) = (routes.node.capacity, Arc::new(Semaphore::new(MAX_REJECTED_CONNECTIONS)));
    for thread in threads.iter().cycle() {
        let stream = match listener.accept().await.and_then(|(stream, _)| register_stream(thread, stream)) {
            Ok(stream) => stream,
            Err(error) if error.kind() == ErrorKind::ConnectionAborted => continue,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(10 * POLL_INTERVAL).await;
                continue;
            }
        };
        let connection = Connection::new(capacity, capacity.connections.try_acquire(1).ok(), idle_timeout);
        let serving = request_id::scope(serve_connection(stream, connection.clone(), routes.clone()));
        if connection.is_admitted() {
            thread.spawn(migrate_if_streaming(Box::pin(serving), connection, routes.node.shared_threads.clone()));
        } else if let Ok(permit) = rejection_permits.clone().acquire_owned().await {
            tokio::spawn(async move { (timeout(REJECTION_TIMEOUT, serving).await, drop(permit)) });
        }
    }
}

/// Runs `serving` here until its response is a subscription, and from then on in `shared_threads`.
async fn migrate_if_streaming(
    mut serving: Pin<Box<impl Future<Output = ()> + Send + 'static>>,
    connection: Arc<Connection>,
    shared_threads: Handle,
) {
    let is_finished = poll_fn(|context| match serving.as_mut().poll(context) {
        Poll::Pending if connection.is_streaming() => Poll::Ready(false),
        poll => poll.map(|()| true),
    });
    if !is_finished.await {
        shared_threads.spawn(serving);
    }
}

fn register_stream(thread: &Handle, stream: TcpStream) -> std::io::Result<TcpStream> {
    let _entered = thread.enter();
    TcpStream::from_std(stream.into_std()?)
}

async fn serve_connection(stream: TcpStream, connection: Arc<Connection>, routes: Arc<Routes>) {
    let _ = stream.set_nodelay(true);
    let mut serving = pin!(
        http1::Builder::new()
            .header_read_timeout(None)
            .max_buf_size(MAX_HEAD_BYTES)
            .max_header_size(MAX_HEAD_BYTES)
            .keep_alive(connection.is_admitted())
            .serve_connection(
                TokioIo::new(MonitoredStream(stream, connection.clone())),
                service_fn(|request| routes.route_request(&connection, request)),
            )
            .with_upgrades()
    );
    let stopping = &routes.node.stopping;
    let interrupted = async {
        tokio::select! {
            () = connection.wait_for_timeout() => {}
            () = stopping.cancelled() => {}
        }
    };
    // Each request wakes this task twice, and the set polls only what has woken it.
    let mut interrupted = FuturesUnordered::from_iter([interrupted]);
    tokio::select! {
        biased;
        _ = &mut serving => return,
        _ = interrupted.next() => serving.as_mut().graceful_shutdown(),
    }
    tokio::select! {
        _ = serving => {}
        () = connection.wait_for_timeout() => {}
    }
}
