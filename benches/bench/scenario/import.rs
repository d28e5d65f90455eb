//! A schedule in xlsx, from the upload to the commit, compared with only reading it and copying its rows into Postgres.
//! Also the peak memory of importing a CSV file at the size limit.

use std::cell::Cell;
use std::fmt::{self, Write};
use std::io::Cursor;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use calamine::{DataRef, Reader, Xlsx};
use chrono::{Days, Utc};
use doorbuster::cli::client::id_of;
use doorbuster::platform::database::BinaryCopy;
use reqwest::Method;
use rust_decimal::Decimal;
use serde_json::json;
use sqlx::{Connection as _, PgConnection};

use crate::{
    Bench,
    load::Connection,
    rounds::{self, Comparison, Measurement},
    shop::{self, Sale, Shop},
    shoppers,
    stack::Stores,
};

const POLL_INTERVAL: Duration = Duration::from_millis(20);
const IMPORT_TIMEOUT: Duration = Duration::from_secs(300);
/// One order at a time, so that the import has nearly the whole machine.
const ORDER_INTERVAL: Duration = Duration::from_millis(5);
const ROW_COUNT: usize = 100_000;
const MAX_ROW_COUNT: usize = 500_000;
const LARGE_CSV_BYTES: usize = 49 << 20;
const SCHEDULE_TITLES: [&str; 6] = ["SKU ID", "Hour", "Price", "Quantity", "Limit", "Tags"];

#[derive(Clone, Copy)]
enum Design {
    Doorbuster { with_orders: bool },
    CopyIntoRealTables,
    CopyIntoPlainTable,
    LargeSchedule,
    LargeCatalog,
}

impl fmt::Display for Design {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Doorbuster { with_orders: false } => "Doorbuster, 100,000 rows",
            Self::Doorbuster { with_orders: true } => "Doorbuster, the same while selling",
            Self::CopyIntoRealTables => "calamine and COPY into the real tables, 100,000 rows",
            Self::CopyIntoPlainTable => "calamine and COPY into one table, 100,000 rows",
            Self::LargeSchedule => "A schedule of 500,000 rows",
            Self::LargeCatalog => "A catalogue of 500,000 rows",
        })
    }
}

pub async fn run(bench: &Bench) -> Result<Comparison> {
    let designs = [
        Design::Doorbuster { with_orders: false },
        Design::CopyIntoRealTables,
        Design::CopyIntoPlainTable,
        Design::Doorbuster { with_orders: true },
    ];
    compare_designs(bench, "Rows of an imported schedule", &designs).await
}

pub async fn run_large_csv(bench: &Bench) -> Result<Comparison> {
    compare_designs(bench, "Rows of an imported CSV file of 49 MB", &[Design::LargeSchedule, Design::LargeCatalog])
        .await
}

async fn compare_designs(bench: &Bench, title: &'static str, designs: &[Design]) -> Result<Comparison> {
    rounds::compare(bench, title, designs, async |design, stores| match *design {
        Design::Doorbuster { with_orders } => {
            import_schedule(bench, stores, build_xlsx_schedule()?, ROW_COUNT, with_orders).await
        }
        Design::CopyIntoRealTables => copy_into_real_tables(stores).await,
        Design::CopyIntoPlainTable => copy_into_plain_table(stores).await,
        Design::LargeSchedule => {
            let file = build_large_csv("SKU ID,Hour,Price,Quantity,Notes", |row| format!("imported-{row},6,9.90,5,"));
            import_schedule(bench, stores, file, MAX_ROW_COUNT, false).await
        }
        Design::LargeCatalog => import_large_catalog(stores).await,
    })
    .await
}

/// Each row has a product of its own and no nomination, so it creates an application, a lot, a good and an event.
fn build_xlsx_schedule() -> Result<Vec<u8>> {
    let mut workbook = rust_xlsxwriter::Workbook::new();
    let sheet = workbook.add_worksheet();
    sheet.write_row(0, 0, SCHEDULE_TITLES)?;
    for row in 1..=ROW_COUNT as u32 {
        sheet.write(row, 0, format!("imported-{row}"))?;
        sheet.write_row(
            row,
            1,
            [f64::from(row % 4 * 6), f64::from(990 + row % 9000) / 100.0, f64::from(1 + row % 100), 2.0],
        )?;
        sheet.write(row, 5, ["hot", "new", "hot, new"][row as usize % 3])?;
    }
    Ok(workbook.save_to_buffer()?)
}

/// Pads the last field of each row until the file has `LARGE_CSV_BYTES`.
fn build_large_csv(header: &str, format_row: impl Fn(usize) -> String) -> Vec<u8> {
    let width = LARGE_CSV_BYTES / MAX_ROW_COUNT;
    let rows = (1..=MAX_ROW_COUNT).map(|row| format!("\n{:x<width$}", format_row(row)));
    [header.to_owned()].into_iter().chain(rows).collect::<String>().into()
}

async fn import_large_catalog(stores: &Stores) -> Result<Measurement> {
    let shop = Shop::start(stores, &[]).await?;
    let file = build_large_csv("Product ID,SKU ID,Price,Stock,Product name", |row| {
        format!("maker-{row},imported-{row},199,100,")
    });
    let started_at = Instant::now();
    let reader_memory = run_import(&shop, "kind=CATALOG", file, MAX_ROW_COUNT).await?;
    Ok(add_memory(Measurement::of_work(MAX_ROW_COUNT, started_at.elapsed(), &shop.process), reader_memory))
}

fn add_memory(measurement: Measurement, bytes: u64) -> Measurement {
    Measurement { peak_memory: measurement.peak_memory.map(|server| server + bytes), ..measurement }
}

async fn import_schedule(
    bench: &Bench,
    stores: &Stores,
    file: Vec<u8>,
    row_count: usize,
    with_orders: bool,
) -> Result<Measurement> {
    let catalog: String =
        (1..=row_count).map(|row| format!("\nmaker-{row},{},imported-{row},199,100", shop::good_name(row))).collect();
    let catalog = format!("Product ID,Product name,SKU ID,Price,Stock{catalog}");
    run_import(&Shop::start(stores, &[]).await?, "kind=CATALOG", catalog.into(), row_count).await?;
    let mut database = stores.database().await?;
    for statement in ["VACUUM ANALYZE", "CHECKPOINT"] {
        sqlx::raw_sql(statement).execute(&mut database).await?;
    }

    // A new process, so that its peak memory is the schedule's.
    let shop = Shop::start(stores, &[]).await?;
    let good_ids = shop.open(Sale { goods: 1, units_each: bench.shoppers.tokens.len() }).await?;
    let orders = if with_orders { bench.shoppers.orders(&good_ids[0]) } else { Vec::new() };
    let ranges = [0, 6, 12, 18].map(|hour| json!({ "hour": hour }));
    let activity = json!({ "name": "Imported", "day": shop.today + Days::new(1), "ranges": ranges });
    let query = format!("kind=SCHEDULE&activityId={}", shop.operator.release_activity(activity).await?);

    let is_finished = Cell::new(false);
    let started_at = Instant::now();
    let importing = async {
        let reader_memory = run_import(&shop, &query, file, row_count).await?;
        is_finished.set(true);
        Ok((reader_memory, started_at.elapsed()))
    };
    // The last order is awaited, or one that the import blocks would never be counted.
    let ordering = place_orders(&shop, orders.iter().take_while(|_| !is_finished.get()));
    let ((reader_memory, duration), latencies) = tokio::try_join!(importing, ordering)?;
    let per_second = row_count as f64 / duration.as_secs_f64();
    let good_count: i64 = sqlx::query_scalar("SELECT count(*) FROM goods").fetch_one(&mut database).await?;
    ensure!(good_count as usize == row_count + good_ids.len(), "{row_count} rows created {good_count} goods");

    let stats = crate::load::LoadStats { response_count: latencies.len(), per_second, latencies };
    Ok(add_memory(Measurement::of(stats, &shop.process), reader_memory))
}

/// Returns the peak memory of the process that read the file.
async fn run_import(shop: &Shop, query: &str, file: Vec<u8>, row_count: usize) -> Result<u64> {
    let upload = shop.operator.request(Method::POST, &format!("/imports?{query}")).body(file);
    let id = id_of(&shop.operator.send(upload).await?.json().await?)?;
    let (started_at, mut reader_memory) = (Instant::now(), 0);
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        reader_memory = reader_memory.max(shop.process.peak_memory_of_children());
        let status = "query($id: ID!) { import(id: $id) { finishedAt rowsApplied } }";
        let import = shop.operator.call(status, json!({ "id": id })).await?;
        if !import["finishedAt"].is_null() {
            ensure!(import["rowsApplied"] == row_count, "the import failed: {import}");
            return Ok(reader_memory);
        }
        ensure!(started_at.elapsed() < IMPORT_TIMEOUT, "the import did not finish within {IMPORT_TIMEOUT:?}");
    }
}

async fn place_orders(shop: &Shop, orders: impl Iterator<Item = &Vec<u8>>) -> Result<Vec<Duration>> {
    let mut latencies = Vec::new();
    let mut connection = Connection::open(shop.process.address).await?;
    for order in orders {
        let sent_at = Instant::now();
        let (_, response) = connection.send_request(order).await?;
        ensure!(shoppers::is_order(response), "an order was rejected: {}", String::from_utf8_lossy(response));
        latencies.push(sent_at.elapsed());
        tokio::time::sleep(ORDER_INTERVAL).await;
    }
    Ok(latencies)
}

/// Visits each cell below the header with its column.
fn visit_cells(file: Vec<u8>, mut visit: impl FnMut(usize, &DataRef<'_>) -> Result<()>) -> Result<()> {
    let mut workbook = Xlsx::new(Cursor::new(file))?;
    let name = workbook.sheet_names().pop().context("the workbook has no sheet")?;
    let mut cells = workbook.worksheet_cells_reader(&name)?;
    while let Some(cell) = cells.next_cell()? {
        if let (1.., column) = cell.get_position() {
            visit(column as usize, cell.get_value())?;
        }
    }
    Ok(())
}

fn measure_rate(started_at: Instant) -> Measurement {
    Measurement {
        per_second: ROW_COUNT as f64 / started_at.elapsed().as_secs_f64(),
        p50: None,
        p99: None,
        peak_memory: None,
    }
}

/// The least that any import could do: no upload, no checks, no indexes.
async fn copy_into_plain_table(stores: &Stores) -> Result<Measurement> {
    let mut database = stores.database().await?;
    let table = "CREATE TABLE schedule (sku_id text, hour integer, price numeric, quantity integer, per_shopper integer, tags text)";
    sqlx::raw_sql(table).execute(&mut database).await?;
    let file = build_xlsx_schedule()?;

    let started_at = Instant::now();
    let mut lines = String::new();
    visit_cells(file, |column, value| {
        match value {
            DataRef::SharedString(text) => lines.push_str(text),
            DataRef::Float(number) => write!(lines, "{number}")?,
            other => anyhow::bail!("unexpected cell: {other:?}"),
        }
        lines.push(if column == SCHEDULE_TITLES.len() - 1 { '\n' } else { '\t' });
        Ok(())
    })?;
    let mut copy = database.copy_in_raw("COPY schedule FROM STDIN").await?;
    copy.send(lines.as_bytes()).await?;
    ensure!(copy.finish().await? == ROW_COUNT as u64, "COPY did not insert {ROW_COUNT} rows");
    Ok(measure_rate(started_at))
}

#[derive(Default)]
struct ScheduleRow {
    sku_id: String,
    product_id: String,
    /// The hour, the price, the quantity and the limit.
    numbers: [f64; 4],
    tags: Vec<String>,
}

/// The least that an import into this schema could do: binary `COPY` into `applications`, `lots` and `goods` with
/// their indexes, in one transaction. It has no upload, lookups, checks, events or audit trail.
async fn copy_into_real_tables(stores: &Stores) -> Result<Measurement> {
    // Starting a node migrates the database.
    drop(Shop::start(stores, &[]).await?);
    let mut database = stores.database().await?;
    let file = build_xlsx_schedule()?;

    let started_at = Instant::now();
    let (mut rows, mut row) = (Vec::new(), ScheduleRow::default());
    visit_cells(file, |column, value| {
        match (column, value) {
            (0, DataRef::SharedString(id)) => {
                (row.sku_id, row.product_id) = (id.to_string(), id.replace("imported", "maker"))
            }
            (1..=4, DataRef::Float(number)) => row.numbers[column - 1] = *number,
            (_, DataRef::SharedString(tags)) => {
                row.tags = tags.split(", ").map(String::from).collect();
                rows.push(std::mem::take(&mut row));
            }
            other => anyhow::bail!("unexpected cell: {other:?}"),
        }
        Ok(())
    })?;
    let mut transaction = database.begin().await?;
    copy_rows(&mut transaction, &rows).await?;
    transaction.commit().await?;
    let measurement = measure_rate(started_at);
    let good_count: i64 = sqlx::query_scalar("SELECT count(*) FROM goods").fetch_one(&mut database).await?;
    ensure!(good_count as usize == ROW_COUNT, "{ROW_COUNT} rows created {good_count} goods");
    Ok(measurement)
}

/// A row's application, lot and good all have its number as their id, and its range has its hour.
async fn copy_rows(connection: &mut PgConnection, rows: &[ScheduleRow]) -> doorbuster::platform::error::Result<()> {
    const ACTIVITY_ID: i64 = 1;
    const SHARED_COLUMNS: [&str; 7] =
        ["id", "range_id", "sku_id", "price", "quantity", "limit_per_shopper", "created_at"];
    let now = Utc::now();
    let push_shared_columns = |copy: &mut BinaryCopy<'_>, id: i64, row: &ScheduleRow| {
        let [hour, price, quantity, limit] = row.numbers;
        copy.push(id)?.push(hour as i64)?.push(&row.sku_id)?.push(Decimal::new((price * 100.0).round() as i64, 2))?;
        copy.push(quantity as i32)?.push(limit as i32)?.push(now).map(drop)
    };

    let own_columns = ["activity_id", "product_id", "by_seller", "status", "original_price", "name", "specs", "tags"];
    let mut copy = BinaryCopy::start(connection, "applications", &[&SHARED_COLUMNS[..], &own_columns].concat()).await?;
    for (id, row) in (1..).zip(rows) {
        copy.start_row().await?;
        push_shared_columns(&mut copy, id, row)?;
        copy.push(ACTIVITY_ID)?.push(&row.product_id)?.push(false)?.push("approved")?.push(Decimal::new(19_900, 2))?;
        copy.push(shop::good_name(id as usize))?.push_json("[]")?.push(&row.tags)?;
    }
    copy.finish().await?;

    let mut copy = BinaryCopy::start(connection, "lots", &["id", "activity_id", "product_id"]).await?;
    for (id, row) in (1i64..).zip(rows) {
        copy.start_row().await?;
        copy.push(id)?.push(ACTIVITY_ID)?.push(&row.product_id)?;
    }
    copy.finish().await?;

    let mut copy =
        BinaryCopy::start(connection, "goods", &[&SHARED_COLUMNS[..], &["lot_id", "remaining"]].concat()).await?;
    for (id, row) in (1..).zip(rows) {
        copy.start_row().await?;
        push_shared_columns(&mut copy, id, row)?;
        copy.push(id)?.push(row.numbers[2] as i32)?;
    }
    copy.finish().await
}
