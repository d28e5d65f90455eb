//! The rate of raffle entries beside that of orders, and a large draw while another good sells.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use chrono::TimeDelta;
use serde_json::json;
use sqlx::PgConnection;

use crate::{
    Bench,
    load::{self, Connection},
    report::Column,
    rounds::{self, Comparison, Measurement},
    shop::{ACTIVITY_NAME, PRICE, Sale, Shop},
    shoppers,
    stack::Stores,
};

const RAFFLE_ENTER: &str = "mutation Enter($good: ID!) { \
    raffleEnter(promotionGoodId: $good) { entry { id status } userErrors { code } } }";
const ENTRIES_PER_UNIT: usize = 100;
/// Each sends orders for the other good, one after another, for as long as the draw takes.
const BUYER_COUNT: usize = 16;
const MAX_ORDERS: usize = 2_000_000;
const DRAW_TIMEOUT: Duration = Duration::from_mins(3);
/// From the restart of the node to the close, in which the buyers warm up.
const LEAD_TIME: Duration = Duration::from_secs(4);

pub async fn compare_entries(bench: &Bench) -> Result<Comparison> {
    let shopper_count = bench.shoppers.tokens.len();
    let plan = bench.plan.at_most(shopper_count);
    rounds::compare(bench, "Raffle entries and orders", &["Entries", "Orders"], async |design, stores| {
        let shop = Shop::start(stores, &[]).await?;
        let [ordinary_id, raffled_id] = open_sale(&shop, shopper_count, 1).await?;
        if *design == "Orders" {
            let stats =
                load::run(shop.process.address, &bench.shoppers.orders(&ordinary_id), plan, shoppers::is_order).await?;
            return Ok(Measurement::of(stats, &shop.process));
        }
        let entries = bench.shoppers.asking(&json!({ "query": RAFFLE_ENTER, "variables": { "good": raffled_id } }));
        let is_entry = |body: &[u8]| str::from_utf8(body).is_ok_and(|body| body.contains(r#""status":"ENTERED""#));
        let stats = load::run(shop.process.address, &entries, plan, is_entry).await?;
        let count_entries = sqlx::query_scalar("SELECT count(*) FROM raffle_entries");
        let stored_count: i64 = count_entries.fetch_one(&mut stores.database().await?).await?;
        ensure!(
            stored_count as usize == stats.response_count,
            "{stored_count} of {} entries are stored",
            stats.response_count
        );
        Ok(Measurement::of(stats, &shop.process))
    })
    .await
}

pub async fn measure_draw(bench: &Bench) -> Result<String> {
    let columns = [
        Column("Frozen after", 2, " s"),
        Column("Ranked after", 2, " s"),
        Column("Holds granted after", 2, " s"),
        Column("Waitlist complete after", 2, " s"),
        Column("Peak memory", 0, " MB"),
        Column("Other orders a second", 0, ""),
        Column("Their slowest", 0, " ms"),
    ];
    let (entry_count, unit_count) = (bench.raffle_entries, bench.raffle_entries.div_ceil(ENTRIES_PER_UNIT));
    let designs = [format!("{entry_count} entries, {unit_count} units")];
    rounds::compare_figures(bench, "A raffle's draw, from its close", columns, &designs, async |_, stores| {
        run_draw(stores, entry_count, unit_count).await
    })
    .await
}

/// Returns a good that sells now, and a raffled good. Its entries close just before its start at 13:00.
async fn open_sale(shop: &Shop, ordinary_units: usize, raffled_units: usize) -> Result<[String; 2]> {
    shop.stock_up(Sale { goods: 2, units_each: ordinary_units.max(raffled_units) }).await?;
    let starts_at = shop.today.and_hms_opt(13, 0, 0).context("no such time")?.and_utc();
    let (opens_at, closes_at) = (starts_at - TimeDelta::hours(2), starts_at - TimeDelta::milliseconds(1));
    let ranges =
        json!([{ "hour": 0 }, { "hour": 13, "raffle": { "entriesOpenAt": opens_at, "entriesCloseAt": closes_at } }]);
    let activity = json!({ "name": ACTIVITY_NAME, "day": shop.today, "ranges": ranges });
    let activity_id = shop.operator.release_activity(activity).await?;
    let put_on_sale = async |sku_id: &str, hour: i32, quantity: usize| {
        let application = json!([{ "skuId": sku_id, "hour": hour, "price": PRICE, "quantity": quantity }]);
        shop.operator.put_on_sale(&activity_id, application).await?.pop().context("no good was approved")
    };
    Ok([put_on_sale("sku-1", 0, ordinary_units).await?, put_on_sale("sku-2", 13, raffled_units).await?])
}

async fn run_draw(stores: &Stores, entry_count: usize, unit_count: usize) -> Result<[f64; 7]> {
    let [ordinary_id, raffled_id] = open_sale(&Shop::start(stores, &[]).await?, MAX_ORDERS, unit_count).await?;
    let mut database = stores.database().await?;
    insert_entries(&mut database, &raffled_id, entry_count).await?;
    let (shop, closes_at) = Shop::start_before_one(stores, LEAD_TIME).await?;
    ensure!(Instant::now() < closes_at, "the node took longer than {LEAD_TIME:?} to start");

    let (is_drawing, sent_count, latencies) = (Cell::new(true), Cell::new(0), Cell::new((0, Duration::ZERO)));
    let build_order = shoppers::build_service_orders(&ordinary_id)?;
    let send_orders = async |mut connection: Connection| {
        while is_drawing.get() && sent_count.get() < MAX_ORDERS {
            let (request, sent_at) = (build_order(sent_count.replace(sent_count.get() + 1)), Instant::now());
            let (_, body) = connection.send_request(&request).await?;
            ensure!(shoppers::is_order(body), "unexpected response: {}", String::from_utf8_lossy(body));
            if sent_at >= closes_at {
                latencies.update(|(count, slowest)| (count + 1, slowest.max(sent_at.elapsed())));
            }
        }
        Ok(())
    };
    let connections = Connection::open_all(shop.process.address, BUYER_COUNT).await?;
    let buyers = futures_util::future::try_join_all(connections.into_iter().map(send_orders));
    let milestones = async {
        let times = time_milestones(&mut database, &raffled_id, closes_at, entry_count).await;
        is_drawing.set(false);
        times
    };
    let ([frozen, ranked, granted, queued], _) = tokio::try_join!(milestones, buyers)?;
    let (order_count, slowest) = latencies.get();
    let memory = shop.process.peak_memory().unwrap_or_default() as f64 / 1e6;
    Ok([
        frozen,
        ranked,
        granted,
        queued,
        memory,
        f64::from(order_count) / granted.max(queued),
        slowest.as_secs_f64() * 1e3,
    ])
}

/// Stores what `entry_count` calls of `raffleEnter` would.
async fn insert_entries(database: &mut PgConnection, good_id: &str, entry_count: usize) -> Result<()> {
    let insert = sqlx::query(
        "WITH entries AS (
             INSERT INTO raffle_entries (range_id, lot_id, good_id, number, id, salt, shopper_id)
             SELECT range_id, lot_id, g.id, number, decode(md5('id' || number), 'hex'), decode(md5(number::text), 'hex'),
                    'entrant-' || number * 2654435761 % 4294967296
             FROM goods g, generate_series(1, $2) number WHERE g.id = $1::bigint
         ), counts AS (
             INSERT INTO raffle_goods SELECT range_id, id, $2 FROM goods WHERE id = $1::bigint
         )
         UPDATE raffles SET last_entry = $2, entry_count = $2",
    );
    insert.bind(good_id).bind(entry_count as i32).execute(database).await?;
    Ok(())
}

/// Returns the seconds from `closes_at` until the list is frozen, it is ranked, every unit is held, and every other
/// entrant is on the waitlist.
async fn time_milestones(
    database: &mut PgConnection,
    good_id: &str,
    closes_at: Instant,
    entry_count: usize,
) -> Result<[f64; 4]> {
    let mut times = [None; 4];
    loop {
        let read_progress = sqlx::query_scalar(
            "SELECT ARRAY[f.frozen_at IS NOT NULL, f.drawn_at IS NOT NULL, g.reserved = g.quantity, g.last_ticket = $2]
             FROM raffles f JOIN goods g USING (range_id) WHERE g.id = $1::bigint",
        );
        let progress: Vec<bool> =
            read_progress.bind(good_id).bind(entry_count as i32).fetch_one(&mut *database).await?;
        for (time, _) in times.iter_mut().zip(progress).filter(|(_, is_reached)| *is_reached) {
            time.get_or_insert_with(|| closes_at.elapsed().as_secs_f64());
        }
        if let [Some(frozen), Some(ranked), Some(granted), Some(queued)] = times {
            return Ok([frozen, ranked, granted, queued]);
        }
        ensure!(closes_at.elapsed() < DRAW_TIMEOUT, "the draw timed out after {DRAW_TIMEOUT:?}: {times:?}");
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}
