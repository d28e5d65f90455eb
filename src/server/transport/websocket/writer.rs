//! The sending half of a socket, shared by its operations. It queues nothing: behind a slow reader, operations wait.

use std::pin::pin;

use bytes::{Buf, BufMut};
use futures_util::SinkExt;
use futures_util::future::poll_immediate;
use futures_util::stream::SplitSink;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::sync::{Mutex, SetOnce};
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::CloseFrame;
use tokio_tungstenite::tungstenite::protocol::frame::Frame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Data, OpCode};

use super::protocol::CloseReason;
use crate::server::admission::Budget;
use crate::server::transport::connection::SUBSCRIBER_TIMEOUT;

/// A socket's write buffer keeps the size of its largest frame, so larger messages are fragmented.
const MAX_FRAME_BYTES: usize = 8 << 10;

pub type Socket = WebSocketStream<TokioIo<Upgraded>>;

pub struct Writer {
    sink: Mutex<SplitSink<Socket, Message>>,
    /// Once set, no message is started: the last one may be incomplete.
    close_reason: SetOnce<CloseReason>,
    unsent_bytes: &'static Budget,
}

impl Writer {
    pub fn new(sink: SplitSink<Socket, Message>, unsent_bytes: &'static Budget) -> Self {
        Self { sink: Mutex::new(sink), close_reason: SetOnce::new(), unsent_bytes }
    }

    /// Sends `text` as one message. It must not be cancelled, except to close the socket.
    pub async fn send_text(&self, text: impl Buf) -> Result<(), CloseReason> {
        let byte_count = text.remaining();
        let mut write = pin!(self.write_frames(text));
        // The kernel usually accepts the message at once, which needs neither a timer nor a permit.
        let result = match poll_immediate(&mut write).await {
            Some(result) => result,
            None => Box::pin(self.wait_for_write(&mut write, byte_count)).await,
        };
        result.inspect_err(|reason| drop(self.close_reason.set(*reason)))
    }

    async fn wait_for_write(
        &self,
        write: impl Future<Output = Result<(), CloseReason>>,
        byte_count: usize,
    ) -> Result<(), CloseReason> {
        let _permit = self.unsent_bytes.try_acquire(byte_count).map_err(|_| CloseReason::SEND_BUDGET_EXHAUSTED)?;
        tokio::select! {
            result = timeout(SUBSCRIBER_TIMEOUT, write) => result.unwrap_or(Err(CloseReason::UNRESPONSIVE)),
            reason = self.wait_until_closed() => Err(reason),
        }
    }

    async fn write_frames(&self, mut text: impl Buf) -> Result<(), CloseReason> {
        let mut sink = self.sink.lock().await;
        if let Some(reason) = self.close_reason.get() {
            return Err(*reason);
        }
        let mut opcode = Data::Text;
        while text.has_remaining() {
            let mut payload = Vec::with_capacity(text.remaining().min(MAX_FRAME_BYTES));
            payload.put((&mut text).take(MAX_FRAME_BYTES));
            let frame = Frame::message(payload, OpCode::Data(opcode), !text.has_remaining());
            sink.send(Message::Frame(frame)).await.map_err(|_| CloseReason::NORMAL)?;
            opcode = Data::Continue;
        }
        Ok(())
    }

    /// A failure also ends the socket's stream of incoming messages, so it is not reported here.
    pub async fn send_ping(&self) {
        let _ = self.sink.lock().await.send(Message::Ping(Default::default())).await;
    }

    pub async fn send_close(&self, reason @ CloseReason(code, text): CloseReason) {
        let _ = self.close_reason.set(reason);
        let frame = CloseFrame { code: code.into(), reason: text.into() };
        let _ = self.sink.lock().await.send(Message::Close(Some(frame))).await;
    }

    /// Completes when a write has failed or the socket is closing.
    pub async fn wait_until_closed(&self) -> CloseReason {
        *self.close_reason.wait().await
    }
}
