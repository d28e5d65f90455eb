//! A crowd follows one range's stock over WebSockets while its goods sell.

use std::fmt::Write;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use doorbuster::cli::client::id_of;
use futures_util::{SinkExt, StreamExt, TryStreamExt, future::try_join_all, stream};
use serde_json::json;
use tokio::{net::TcpStream, task::JoinSet, time::timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::{ClientRequestBuilder, Message, protocol::WebSocketConfig};

use crate::{
    Bench,
    load::Connection,
    report::median,
    shop::{Sale, Shop},
    shoppers,
};

const SALE: Sale = Sale { goods: 50, units_each: 10_000 };
/// For each good that sells: often enough that every message names it.
const ORDER_INTERVAL: Duration = Duration::from_millis(20);
const TIMEOUT: Duration = Duration::from_secs(60);
const SLOT_STOCK: &str = "subscription($id: ID!) { slotStock(rangeId: $id) { goods { id remaining } } }";

pub type Socket = WebSocketStream<TcpStream>;

pub async fn run(bench: &Bench) -> Result<String> {
    let mut table = String::from(
        "### Subscribers to one range\n\n\
         | Subscribers | Goods selling | A change reaches 99%, median | Slowest change | An order takes | Memory each |\n\
         |--:|--:|--:|--:|--:|--:|\n",
    );
    for (subscribers, selling) in [(1000, 10), (10_000, 1), (10_000, 10), (10_000, 50)] {
        let label = format!("{subscribers} subscribers, {selling} selling");
        if !label.contains(&bench.only) {
            continue;
        }
        let mut rounds = Vec::new();
        for _ in 0..bench.rounds {
            let figures = measure(bench, subscribers, selling).await.context(label.clone())?;
            eprintln!("{label}: {figures:.0?}");
            rounds.push(figures);
        }
        let [typical, slowest, order, bytes] =
            [0, 1, 2, 3].map(|figure| get_median(rounds.iter().map(|round| round[figure])));
        let kilobytes = bytes / 1e3;
        writeln!(
            table,
            "| {subscribers} | {selling} | {typical:.0} ms | {slowest:.0} ms | {order:.1} ms | {kilobytes:.1} KB |"
        )?;
    }
    Ok(table)
}

fn get_median(figures: impl Iterator<Item = f64>) -> f64 {
    median(figures).unwrap_or(f64::NAN)
}

/// The figures of a line of the table.
async fn measure(bench: &Bench, subscribers: usize, selling: usize) -> Result<[f64; 4]> {
    let shop = Shop::start(&bench.stack.empty_stores().await?, &[]).await?;
    let good_ids = shop.open(SALE).await?;
    let range_id = id_of(&shop.operator.call("{ board { ranges { id } } }", json!({})).await?["ranges"][0])?;
    let (address, memory_before) = (shop.process.address, shop.process.peak_memory());
    let joining = stream::iter(&bench.shoppers.tokens[..subscribers]).map(|token| subscribe(address, token, &range_id));
    let joined = timeout(TIMEOUT, joining.buffer_unordered(100).try_collect()).await;
    let sockets: Vec<Socket> = joined.context("the subscribers did not all get in")??;

    let count = bench.plan.time.div_duration_f64(ORDER_INTERVAL) as usize;
    let mut watching = JoinSet::new();
    for socket in sockets {
        watching.spawn(record_changes(socket, format!(r#""id":"{}","remaining":"#, good_ids[0]), count));
    }
    let orders: Vec<_> = good_ids[..selling].iter().map(|id| bench.shoppers.first(count).orders(id)).collect();
    // On a thread of its own, so that a response's time is not that of a queue of subscribers.
    let sale = tokio::task::spawn_blocking(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(try_join_all(orders.iter().map(|orders| place_orders(address, orders))))
    });
    let changes = sale.await??.swap_remove(0);
    let watched = timeout(TIMEOUT, watching.join_all()).await.context("a subscriber missed the last change")?;
    let watched: Vec<_> = watched.into_iter().collect::<Result<_>>()?;

    let milliseconds = |from: Instant, to: Instant| to.saturating_duration_since(from).as_secs_f64() * 1e3;
    let reach = changes.iter().enumerate().map(|(change, (_, received_at))| {
        let mut seen: Vec<Instant> = watched.iter().map(|(seen, _)| seen[change]).collect();
        milliseconds(*received_at, *seen.select_nth_unstable(subscribers * 99 / 100).1)
    });
    let reach: Vec<f64> = reach.collect();
    let memory = shop.process.peak_memory().zip(memory_before).map(|(after, before)| (after - before) as f64);
    Ok([
        get_median(reach.iter().copied()),
        reach.iter().copied().fold(0.0, f64::max),
        get_median(changes.iter().map(|(sent_at, received_at)| milliseconds(*sent_at, *received_at))),
        memory.unwrap_or(f64::NAN) / subscribers as f64,
    ])
}

/// Returns once the first message, with the whole range, has come.
pub async fn subscribe(address: SocketAddr, token: &str, range_id: &str) -> Result<Socket> {
    let request = ClientRequestBuilder::new(format!("ws://{address}/graphql").parse()?);
    let (mut socket, _) = tokio_tungstenite::client_async_with_config(
        request.with_sub_protocol("graphql-transport-ws"),
        TcpStream::connect(address).await?,
        Some(WebSocketConfig::default().read_buffer_size(2048)),
    )
    .await?;
    let init = json!({ "type": "connection_init", "payload": { "Authorization": format!("Bearer {token}") } });
    let payload = json!({ "query": SLOT_STOCK, "variables": { "id": range_id } });
    let subscribe = json!({ "type": "subscribe", "id": "1", "payload": payload });
    for (message, expected) in [(init, "connection_ack"), (subscribe, "remaining")] {
        socket.send(Message::text(message.to_string())).await?;
        let response = socket.try_next().await?.context("the socket closed")?;
        ensure!(response.to_text()?.contains(expected), "unexpected message: {response}");
    }
    Ok(socket)
}

/// When each of a good's first `count` orders showed in its stock, the number after `marker`. The socket stays open.
async fn record_changes(mut socket: Socket, marker: String, count: usize) -> Result<(Vec<Instant>, Socket)> {
    let mut seen = Vec::with_capacity(count);
    while seen.len() < count {
        let Message::Text(text) = socket.try_next().await?.context("the socket closed")? else { continue };
        if let Some(remaining) = text.split_once(&marker).and_then(|(_, rest)| rest.split('}').next()) {
            let sold = SALE.units_each - remaining.parse::<usize>()?;
            ensure!(sold >= seen.len(), "the stock went back in time");
            seen.resize(sold, Instant::now());
        }
    }
    Ok((seen, socket))
}

/// When each order was sent and answered.
async fn place_orders(address: SocketAddr, orders: &[Vec<u8>]) -> Result<Vec<(Instant, Instant)>> {
    let mut connection = Connection::open(address).await?;
    let (mut pace, mut times) = (tokio::time::interval(ORDER_INTERVAL), Vec::new());
    for order in orders {
        pace.tick().await;
        let sent_at = Instant::now();
        let (_, response) =
            timeout(TIMEOUT, connection.send_request(order)).await.context("an order got no answer")??;
        ensure!(shoppers::is_order(response), "an order was refused: {}", String::from_utf8_lossy(response));
        times.push((sent_at, Instant::now()));
    }
    Ok(times)
}
