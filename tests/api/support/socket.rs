//! A client of the graphql-transport-ws protocol.

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async};

use super::{Client, Reply, with_timeout};

/// The close code for a connection that ended without a close frame.
pub const CLOSED_ABNORMALLY: u16 = 1006;

pub struct Socket {
    stream: WebSocketStream<MaybeTlsStream<TcpStream>>,
    started: u32,
}

impl Client {
    /// A socket on which the server has accepted this caller.
    pub async fn socket(&self) -> Socket {
        self.try_socket().await.expect("the server closed the socket")
    }

    /// The error is the code with which the server closed the socket.
    pub async fn try_socket(&self) -> Result<Socket, u16> {
        let mut socket = self.silent_socket().await;
        let payload =
            self.token.as_ref().map_or(json!({}), |token| json!({ "Authorization": format!("Bearer {token}") }));
        socket.write(json!({ "type": "connection_init", "payload": payload })).await;
        assert_eq!(socket.read().await?["type"], "connection_ack");
        Ok(socket)
    }

    /// A socket on which nothing has been said yet.
    pub async fn silent_socket(&self) -> Socket {
        self.connect_socket("graphql-transport-ws").await.unwrap().0
    }

    /// Offers the comma-separated `protocols`, and returns the socket with the one that the server selects.
    pub async fn connect_socket(&self, protocols: &str) -> anyhow::Result<(Socket, String)> {
        let mut request = format!("ws://{}/graphql", self.node.address()).into_client_request()?;
        request.headers_mut().insert("Sec-WebSocket-Protocol", protocols.parse()?);
        let (stream, response) = with_timeout("a WebSocket", connect_async(request)).await?;
        Ok((Socket { stream, started: 0 }, response.headers()["Sec-WebSocket-Protocol"].to_str()?.into()))
    }
}

impl Socket {
    /// Starts an operation and returns its id.
    pub async fn start(&mut self, query: &str, variables: Value) -> String {
        self.started += 1;
        let id = self.started.to_string();
        let payload = json!({ "query": query, "variables": variables });
        self.write(json!({ "type": "subscribe", "id": id, "payload": payload })).await;
        id
    }

    /// Starts an operation and returns its first result, passing over those of other operations.
    pub async fn send(&mut self, query: &str, variables: Value) -> Reply {
        let id = self.start(query, variables).await;
        self.result_of(&id).await
    }

    /// The next result of one operation, passing over those of others.
    pub async fn result_of(&mut self, id: &str) -> Reply {
        loop {
            let message = self.read().await.expect("the server closed the socket");
            if message["id"] == id {
                let body = match message["type"].as_str() {
                    Some("next") => message["payload"].clone(),
                    Some("error") => json!({ "errors": message["payload"] }),
                    _ => panic!("the operation has ended: {message}"),
                };
                return Reply { status: 101, headers: Default::default(), body };
            }
        }
    }

    /// The root field of the next result of the operation that was started last.
    pub async fn next(&mut self) -> Value {
        self.result_of(&self.started.to_string()).await.field()
    }

    /// A write to a closed socket shows at the next read.
    pub async fn write(&mut self, message: impl ToString) {
        let _ = with_timeout("a write", self.stream.send(Message::text(message.to_string()))).await;
    }

    /// The next message that is no keep-alive, or the code with which the socket was closed.
    pub async fn read(&mut self) -> Result<Value, u16> {
        let next = async {
            loop {
                match self.stream.next().await {
                    Some(Ok(Message::Text(text))) => match serde_json::from_str::<Value>(&text).unwrap() {
                        message if message["type"] == "ping" => self.write(json!({ "type": "pong" })).await,
                        message => return Ok(message),
                    },
                    Some(Ok(Message::Close(Some(frame)))) => return Err(frame.code.into()),
                    Some(Ok(Message::Close(None)) | Err(_)) | None => {
                        return Err(CLOSED_ABNORMALLY);
                    }
                    Some(Ok(_)) => {}
                }
            }
        };
        with_timeout("a message", next).await
    }
}
