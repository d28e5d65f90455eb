//! A chain's availability lists: the first full sync, one change of stock, and a page at either end.

use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, Utc};
use doorbuster::cli::client::{Client, items};
use doorbuster::platform::page::cursor;
use fred::prelude::{ClientLike, KeysInterface, SortedSetsInterface};
use futures_util::TryStreamExt;
use serde::Deserialize;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::time::sleep;

use crate::{Bench, report::median, shop::Shop, stack::Stores};

type Redis = fred::prelude::Client;

const DRAIN_TIMEOUT: Duration = Duration::from_secs(120);
const MEMBERS_IN_ZADD: usize = 1_000;
const STORE: &str = "seller-000051";
/// The platform's own, and a component of a bundle.
const SKU: &str = "sku-000049";

pub async fn run(bench: &Bench, sellers: i32, skus: i32) -> Result<String> {
    let stores = bench.stack.empty_stores().await?;
    let redis = stores.redis().await?;
    fill(&stores, sellers, skus).await?;

    let (mut syncs, mut pipes, mut memory, mut piped, mut changes_and_pages) = (vec![], vec![], 0, None, None);
    for _ in 0..bench.rounds {
        redis.flushall::<()>(false).await?;
        let shop = Shop::start(&stores, &[]).await?;
        let status = shop.operator.call("{ availabilityLists { keyPrefix } }", json!({})).await?;
        let prefix = status["keyPrefix"].as_str().context("no key prefix")?;
        let (seconds, added) = first_sync(&shop.operator).await?;
        syncs.push(seconds);
        memory = memory.max(shop.process.peak_memory().unwrap_or(0));
        let commands = match &mut piped {
            Some(commands) => commands,
            None => {
                let commands = Commands::copy(&redis, prefix).await?;
                let changes = stock_changes(&shop.operator, &redis, prefix).await?;
                changes_and_pages = Some((changes, pages(&shop.operator, &redis, prefix).await?));
                piped.insert(commands)
            }
        };
        ensure!(added == commands.members, "the sync added {added} members, and Redis has {}", commands.members);
        drop(shop);
        redis.flushall::<()>(false).await?;
        let piping = commands.pipe(&stores).await?;
        pipes.push(piping);
        eprintln!("{sellers} sellers by {skus} SKUs: synced in {seconds:.2} s, piped in {piping:.2} s");
    }

    let (members, (changes, [first_page, last_page])) =
        piped.map(|commands| commands.members).zip(changes_and_pages).context("no rounds")?;
    let (sync, pipe) = (spread(syncs)?, spread(pipes)?);
    let show = |[least, middle, most]: [f64; 3], decimals: usize, unit| {
        format!("{middle:.decimals$} {unit} ({least:.decimals$} to {most:.decimals$})")
    };
    Ok(format!(
        "### Availability of {skus} SKUs at {sellers} sellers\n\n\
         | Members | First full sync | Piping them | Ratio | Peak memory | A stock change shows | First page | Last page |\n\
         |--:|--:|--:|--:|--:|--:|--:|--:|\n\
         | {members} | {} | {} | {:.2}x | {} MB | {} | {first_page:.2} ms | {last_page:.2} ms |\n",
        show(sync, 2, "s"),
        show(pipe, 2, "s"),
        sync[1] / pipe[1],
        memory / 1_000_000,
        show(changes, 0, "ms"),
    ))
}

/// The least, the median and the most.
fn spread(mut figures: Vec<f64>) -> Result<[f64; 3]> {
    figures.sort_by(f64::total_cmp);
    let middle = median(figures.iter().copied()).context("nothing was measured")?;
    Ok([figures[0], middle, figures[figures.len() - 1]])
}

/// Straight into Postgres: through the API, the lists would be built on the way.
async fn fill(stores: &Stores, sellers: i32, skus: i32) -> Result<()> {
    drop(Shop::start(stores, &[]).await?);
    let mut database = stores.database().await?;
    sqlx::query("SELECT set_config('bench.sellers', $1::text, false), set_config('bench.skus', $2::text, false)")
        .bind(sellers)
        .bind(skus)
        .execute(&mut database)
        .await?;
    for statement in [include_str!("availability.sql"), "VACUUM ANALYZE", "CHECKPOINT"] {
        sqlx::raw_sql(statement).execute(&mut database).await?;
    }
    Ok(())
}

/// From the node's finding Redis empty to the end of its sync: the seconds, and the members added.
async fn first_sync(operator: &Client) -> Result<(f64, usize)> {
    let started = Instant::now();
    while operator.call("{ availabilityLists { built } }", json!({})).await?["built"] != true {
        ensure!(started.elapsed() < DRAIN_TIMEOUT, "the lists were not built");
        sleep(Duration::from_millis(100)).await;
    }
    let latest = "{ availabilitySyncs(first: 1) { nodes { createdAt finishedAt added } } }";
    let sync = &operator.call(latest, json!({})).await?["nodes"][0];
    let time = |name| DateTime::<Utc>::deserialize(&sync[name]);
    Ok(((time("finishedAt")? - time("createdAt")?).as_seconds_f64(), usize::deserialize(&sync["added"])?))
}

/// Milliseconds from sending a count to seeing it in Redis.
async fn stock_changes(operator: &Client, redis: &Redis, prefix: &str) -> Result<[f64; 3]> {
    let key = format!("{prefix}sellable:seller:{STORE}");
    let is_listed = async || Ok::<_, anyhow::Error>(redis.zscore::<Option<f64>, _, _>(&key, SKU).await?.is_some());
    let mut times = Vec::new();
    for change in 0..50 {
        // Each change meets another moment of the node's polling.
        sleep(Duration::from_millis(10 + 2 * change)).await;
        let (was_listed, sent) = (is_listed().await?, Instant::now());
        let count = json!([{ "sellerId": STORE, "skuId": SKU, "stock": if was_listed { 0 } else { 4 } }]);
        operator.bulk("sellerStocksSet", "SellerStockInput", count).await?;
        while is_listed().await? == was_listed {
            ensure!(sent.elapsed() < DRAIN_TIMEOUT, "a change of stock never showed");
            sleep(Duration::from_millis(1)).await;
        }
        times.push(sent.elapsed().as_secs_f64() * 1e3);
    }
    spread(times)
}

/// Milliseconds for the first and for the last 100 SKUs of a list whose answers are never cached.
async fn pages(operator: &Client, redis: &Redis, prefix: &str) -> Result<[f64; 2]> {
    let query = "query($seller: ID, $after: String) {
        availableSkus(kind: REPLENISHABLE, sellerId: $seller, first: 100, after: $after) { nodes { id price } }
    }";
    let key = format!("{prefix}replenishable:seller:{STORE}");
    let before_last: Vec<String> = redis.zrange(key, -101, -101, None, false, None, false).await?;
    let cursors = [None, Some(cursor(&before_last.first())?)];
    let mut times = [Vec::new(), Vec::new()];
    for end in [0, 1].repeat(200) {
        let sent = Instant::now();
        let page = operator.call(query, json!({ "seller": STORE, "after": cursors[end] })).await?;
        times[end].push(sent.elapsed().as_secs_f64() * 1e3);
        ensure!(items(&page["nodes"]).count() == 100, "a page is not full: {page}");
    }
    let [first, last] = times.map(spread);
    Ok([first?[1], last?[1]])
}

/// The `ZADD`s that build the same lists, ready to send.
#[derive(Default)]
struct Commands {
    bytes: Vec<u8>,
    count: usize,
    members: usize,
}

impl Commands {
    async fn copy(redis: &Redis, prefix: &str) -> Result<Self> {
        let keys: Vec<_> = redis.scan_buffered(format!("{prefix}*able:*"), Some(1_000), None).try_collect().await?;
        let mut commands = Self::default();
        for key in keys {
            let members: Vec<String> = redis.zrangebylex(&key, "-", "+", None).await?;
            for members in members.chunks(MEMBERS_IN_ZADD) {
                let mut words = vec!["ZADD", key.as_str().context("a key is no text")?];
                words.extend(members.iter().flat_map(|member| ["0", member]));
                commands.push(&words)?;
                commands.members += members.len();
            }
        }
        ensure!(redis.exists::<bool, _>(format!("{prefix}built")).await?, "the lists have no marker");
        Ok(commands)
    }

    fn push(&mut self, words: &[&str]) -> Result<()> {
        write!(&mut self.bytes, "*{}\r\n", words.len())?;
        words.iter().try_for_each(|word| write!(&mut self.bytes, "${}\r\n{word}\r\n", word.len()))?;
        self.count += 1;
        Ok(())
    }

    /// Sends all without waiting, as `redis-cli --pipe` does, and returns the seconds to the last reply.
    async fn pipe(&self, stores: &Stores) -> Result<f64> {
        let url = reqwest::Url::parse(&stores.redis_url)?;
        let stream = tokio::net::TcpStream::connect(&*url.socket_addrs(|| None)?).await?;
        let (replies, mut requests) = stream.into_split();
        let mut replies = BufReader::new(replies).lines();
        let mut login = Self::default();
        login.push(&["AUTH", url.password().unwrap_or_default()])?;
        requests.write_all(&login.bytes).await?;
        replies.next_line().await?;

        let started = Instant::now();
        let count_added = async {
            let mut added = 0;
            for _ in 0..self.count {
                let reply = replies.next_line().await?.context("Redis hung up")?;
                added += reply.trim_start_matches(':').parse::<usize>().context(reply.clone())?;
            }
            anyhow::Ok(added)
        };
        let (sent, added) = tokio::join!(requests.write_all(&self.bytes), count_added);
        sent?;
        ensure!(added? == self.members, "piping added other members than the sync");
        Ok(started.elapsed().as_secs_f64())
    }
}
