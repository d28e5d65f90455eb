//! A TCP proxy in front of Postgres that records statements, and can cut the line, lose a reply or move.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

/// The `application_name` of connections that serve requests. Jobs and writers have other names.
const REQUEST_POOL: &str = "doorbuster";

pub struct Proxy {
    port: u16,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// Host and port.
    postgres: String,
    /// Application name and SQL, while anybody wants them.
    statements: Option<Vec<(String, String)>>,
    connections: JoinSet<io::Result<()>>,
    is_disconnected: bool,
    silence: CancellationToken,
    commit_replies_to_lose: u32,
}

impl Proxy {
    pub async fn to(database_url: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        proxy.move_to(database_url);
        let state = proxy.state.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let mut locked = state.lock();
                if !locked.is_disconnected {
                    while locked.connections.try_join_next().is_some() {}
                    let relay = relay(client, locked.postgres.clone(), locked.silence.clone(), state.clone());
                    locked.connections.spawn(relay);
                }
            }
        });
        proxy
    }

    /// The address of a database through this proxy.
    pub fn url_for(&self, database_url: &str) -> String {
        let mut url = reqwest::Url::parse(database_url).unwrap();
        url.set_host(Some("127.0.0.1")).unwrap();
        url.set_port(Some(self.port)).unwrap();
        url.set_query(Some("sslmode=disable"));
        url.into()
    }

    /// The SQL that request-serving connections ran during `work`.
    pub async fn statements_during(&self, work: impl Future) -> Vec<String> {
        self.statements_of_during(REQUEST_POOL, work).await
    }

    pub async fn statements_of_during(&self, application: &str, work: impl Future) -> Vec<String> {
        self.state.lock().statements = Some(Vec::new());
        work.await;
        let statements = self.state.lock().statements.take().unwrap_or_default();
        statements.into_iter().filter(|(name, _)| name == application).map(|(_, sql)| sql).collect()
    }

    /// Drops every connection, and each new one until [`Self::reconnect`].
    pub fn disconnect(&self) {
        let mut state = self.state.lock();
        state.is_disconnected = true;
        state.connections.abort_all();
    }

    pub fn reconnect(&self) {
        self.state.lock().is_disconnected = false;
    }

    /// As when the server's machine dies: its connections are never closed, and whatever is sent on them is lost.
    pub fn fall_silent(&self) {
        let mut state = self.state.lock();
        state.is_disconnected = true;
        std::mem::take(&mut state.silence).cancel();
    }

    /// Mends the line, which now leads to another server.
    pub fn move_to(&self, database_url: &str) {
        let url = reqwest::Url::parse(database_url).unwrap();
        self.state.lock().postgres = format!("{}:{}", url.host_str().unwrap(), url.port().unwrap_or(5432));
        self.reconnect();
    }

    /// The next commits reach Postgres, and their connections break before the reply.
    pub fn lose_commit_replies(&self, count: u32) {
        self.state.lock().commit_replies_to_lose = count;
    }

    pub fn commit_replies_to_lose(&self) -> u32 {
        self.state.lock().commit_replies_to_lose
    }
}

async fn relay(
    mut client: TcpStream,
    postgres: String,
    silence: CancellationToken,
    state: Arc<Mutex<State>>,
) -> io::Result<()> {
    let forwarding = forward(&mut client, &postgres, &state);
    let ended = silence.run_until_cancelled(forwarding).await;
    match ended {
        Some(ended) if !silence.is_cancelled() => ended,
        _ => tokio::io::copy(&mut client, &mut tokio::io::sink()).await.map(drop),
    }
}

async fn forward(client: &mut TcpStream, postgres: &str, state: &Mutex<State>) -> io::Result<()> {
    let mut server = TcpStream::connect(postgres).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (from_client, mut to_client) = client.split();
    let (mut from_server, mut to_server) = server.split();
    tokio::select! {
        ended = record(BufReader::new(from_client), &mut to_server, state) => ended?,
        ended = tokio::io::copy(&mut from_server, &mut to_client) => return ended.map(drop),
    }
    from_server.read_u8().await.map(drop)
}

/// Forwards the client's side of the Postgres protocol, noting each simple query and each bound statement.
/// Ends well only after a commit whose reply is to be lost.
async fn record(
    mut client: impl AsyncRead + Unpin,
    server: &mut (impl AsyncWrite + Unpin),
    state: &Mutex<State>,
) -> io::Result<()> {
    let startup = read_sized(&mut client).await?;
    server.write_all(&startup).await?;
    let mut parameters = strings(&startup[8..]).skip_while(|name| name != "application_name");
    let application = parameters.nth(1).unwrap_or_default();
    let mut prepared = HashMap::new();
    loop {
        let kind = client.read_u8().await?;
        let message = read_sized(&mut client).await?;
        let string = |index| strings(&message[4..]).nth(index).unwrap_or_default();
        let executed = match kind {
            b'Q' => Some(string(0)),
            b'B' => prepared.get(&string(1)).cloned(),
            b'P' => {
                prepared.insert(string(0), string(1));
                None
            }
            _ => None,
        };
        let loses_reply = executed.is_some_and(|sql| state.lock().note(&application, sql));
        server.write_all(&[&[kind], &message[..]].concat()).await?;
        if loses_reply {
            return Ok(());
        }
    }
}

impl State {
    /// Tells whether the statement's reply is to be lost.
    fn note(&mut self, application: &str, sql: String) -> bool {
        let loses_reply = (sql.starts_with("COMMIT") || sql.ends_with(";COMMIT")) && self.commit_replies_to_lose > 0;
        self.commit_replies_to_lose -= u32::from(loses_reply);
        if let Some(statements) = &mut self.statements {
            statements.push((application.to_owned(), sql));
        }
        loses_reply
    }
}

/// A message with its four bytes of length, which count themselves.
async fn read_sized(client: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let length = client.read_u32().await?;
    let mut message = length.to_be_bytes().to_vec();
    message.resize(length as usize, 0);
    client.read_exact(&mut message[4..]).await?;
    Ok(message)
}

fn strings(bytes: &[u8]) -> impl Iterator<Item = String> {
    bytes.split(|byte| *byte == 0).map(|text| String::from_utf8_lossy(text).into_owned())
}
