//! The timeouts and the buffer accounting of one client connection.
//!
//! Reads and writes only record timestamps. One timer for each connection checks them periodically, so a request sets
//! no timer of its own.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use crate::server::admission::{Capacity, Permit, SMALL_BYTES};
use crate::server::validation::MAX_BODY_BYTES;

/// For a request's head to arrive, and for a client to read more of a response.
const SLOW_TIMEOUT: Duration = Duration::from_secs(10);
/// For a WebSocket or a streamed response whose client reads nothing, and for a WebSocket that answers no ping.
pub const SUBSCRIBER_TIMEOUT: Duration = Duration::from_mins(1);
const RETRY_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// Between requests, or sending a response.
    Idle,
    ReadingHead,
    /// The handler's own timeouts apply.
    Handling,
    /// The session's own timeouts apply.
    Socket,
    /// Sending a subscription's response, which is the connection's last.
    Stream,
}

pub struct Connection {
    /// `None` beyond the connection limit.
    permit: Option<Permit>,
    idle_timeout: Duration,
    /// Whether the phase is `Stream`. It is read after each poll of the connection, without the lock.
    is_streaming: AtomicBool,
    state: Mutex<State>,
}

struct State {
    phase: Phase,
    since: Instant,
    /// Set while writes are blocked because the client does not read.
    stalled_since: Option<Instant>,
    rejected_at: Option<Instant>,
    /// The bytes that a WebSocket has read and not yet processed.
    buffered: usize,
    /// A socket's buffers never shrink, so this covers their peak size.
    buffers: Permit,
}

impl Connection {
    pub fn new(capacity: &'static Capacity, permit: Option<Permit>, idle_timeout: Duration) -> Arc<Self> {
        let state = State {
            phase: Phase::ReadingHead,
            since: Instant::now(),
            stalled_since: None,
            rejected_at: None,
            buffered: 0,
            buffers: capacity.socket_bytes.empty_permit(),
        };
        Arc::new(Self { permit, idle_timeout, is_streaming: AtomicBool::new(false), state: Mutex::new(state) })
    }

    pub fn is_admitted(&self) -> bool {
        self.permit.is_some()
    }

    pub fn begin_request(&self) {
        self.state.lock().phase = Phase::Handling;
    }

    pub fn end_request(&self) {
        self.state.lock().enter_phase(if self.is_streaming() { Phase::Stream } else { Phase::Idle });
    }

    /// Limits the connection to one rejection per `RETRY_AFTER`, so that clients that ignore the header cannot saturate
    /// the CPU. Admitted requests are never delayed.
    pub async fn throttle_rejection(&self) {
        let last = self.state.lock().rejected_at;
        if let Some(last) = last {
            tokio::time::sleep_until((last + RETRY_AFTER).into()).await;
        }
        self.state.lock().rejected_at = Some(Instant::now());
    }

    pub fn enter_websocket_phase(&self) {
        self.state.lock().phase = Phase::Socket;
    }

    /// Takes effect on the timeouts at `end_request`.
    pub fn enter_stream_phase(&self) {
        self.is_streaming.store(true, Ordering::Relaxed);
    }

    pub fn is_streaming(&self) -> bool {
        self.is_streaming.load(Ordering::Relaxed)
    }

    pub fn is_stalled(&self) -> bool {
        self.state.lock().stalled_since.is_some()
    }

    /// Records that a WebSocket has processed this many of the bytes that it read.
    pub fn release_read_bytes(&self, bytes: usize) {
        let mut state = self.state.lock();
        // While the client does not read, its pings accumulate as buffered pongs.
        if state.stalled_since.is_none() {
            state.buffered = state.buffered.saturating_sub(bytes);
        }
    }

    /// Completes when the timeout of the current phase has expired.
    pub async fn wait_for_timeout(&self) {
        loop {
            let remaining_time = self.state.lock().get_remaining_time(self.idle_timeout);
            if remaining_time.is_zero() {
                return;
            }
            // No timeout that starts during this sleep can expire before it ends.
            tokio::time::sleep(remaining_time.min(SLOW_TIMEOUT).min(self.idle_timeout)).await;
        }
    }
}

impl State {
    fn enter_phase(&mut self, phase: Phase) {
        (self.phase, self.since) = (phase, Instant::now());
    }

    fn get_remaining_time(&self, idle_timeout: Duration) -> Duration {
        match (self.stalled_since, self.phase) {
            (Some(since), Phase::Stream) => SUBSCRIBER_TIMEOUT.saturating_sub(since.elapsed()),
            (Some(since), _) => SLOW_TIMEOUT.saturating_sub(since.elapsed()),
            (None, Phase::Idle) => idle_timeout.saturating_sub(self.since.elapsed()),
            (None, Phase::ReadingHead) => SLOW_TIMEOUT.saturating_sub(self.since.elapsed()),
            (None, Phase::Handling | Phase::Socket | Phase::Stream) => Duration::MAX,
        }
    }

    fn record_read(&mut self, bytes: usize) -> io::Result<()> {
        match self.phase {
            Phase::Idle => self.enter_phase(Phase::ReadingHead),
            Phase::Socket => {
                self.buffered += bytes;
                let is_large = self.buffered > SMALL_BYTES;
                if is_large && (self.buffered > 2 * MAX_BODY_BYTES || self.buffers.raise_to(self.buffered).is_err()) {
                    return Err(io::ErrorKind::OutOfMemory.into());
                }
            }
            Phase::ReadingHead | Phase::Handling | Phase::Stream => {}
        }
        Ok(())
    }

    fn record_write(&mut self, outcome: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        if outcome.is_pending() {
            self.stalled_since.get_or_insert_with(Instant::now);
        } else {
            self.stalled_since = None;
            if self.phase == Phase::Idle {
                self.enter_phase(Phase::Idle);
            }
        }
        outcome
    }
}

/// A TCP stream that records its reads and writes, and holds the connection's permit, after an upgrade too.
pub struct MonitoredStream(pub TcpStream, pub Arc<Connection>);

impl AsyncRead for MonitoredStream {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.0).poll_read(context, buffer))?;
        Poll::Ready(self.1.state.lock().record_read(buffer.filled().len() - before))
    }
}

impl AsyncWrite for MonitoredStream {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let outcome = Pin::new(&mut self.0).poll_write(context, bytes);
        self.1.state.lock().record_write(outcome)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        parts: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        let outcome = Pin::new(&mut self.0).poll_write_vectored(context, parts);
        self.1.state.lock().record_write(outcome)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
