//! Puts Postgres further away: a proxy on loopback that adds a delay to each round trip.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use reqwest::Url;

/// The address of the same database behind the proxy. Threads, since Tokio's timers round to milliseconds.
pub fn farther(database_url: &str, delay: Duration) -> Result<String> {
    let mut url = Url::parse(database_url)?;
    let port = url.port().context("the database has no port")?;
    let listener = TcpListener::bind("127.0.0.1:0")?;
    url.set_port(Some(listener.local_addr()?.port())).map_err(|()| anyhow!("the address takes no port"))?;
    thread::spawn(move || listener.incoming().try_for_each(|client| relay(client?, port, delay)));
    Ok(url.into())
}

fn relay(mut client: TcpStream, port: u16, delay: Duration) -> io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", port))?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut from_server, mut to_client) = (server.try_clone()?, client.try_clone()?);
    thread::spawn(move || io::copy(&mut from_server, &mut to_client));

    let (sent, under_way) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 256 << 10];
        while let Ok(length @ 1..) = client.read(&mut buffer) {
            let _ = sent.send((Instant::now() + delay, buffer[..length].to_vec()));
        }
    });
    thread::spawn(move || {
        for (due, bytes) in under_way {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            server.write_all(&bytes)?;
        }
        server.shutdown(Shutdown::Both)
    });
    Ok(())
}
