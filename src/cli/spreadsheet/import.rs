//! `doorbuster import`: sends a file, shows its progress, and prints what became of it.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use comfy_table::{ContentArrangement, Table, presets};
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::Method;
use serde_json::{Value, json};

use super::Destination;
use crate::cli::client::{Client, id_of, items};
use crate::cli::remote::Remote;
use crate::import::{HiddenRows, ImportKind, MAX_FILE_BYTES, RowCounts, Upload};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
const TABLE_WIDTH: u16 = 120;
const IMPORT: &str = "query($id: ID!) { import(id: $id) {
    status encoding ignoredColumns problemsUrl
    rowsRead rowsChecked rowsApplied rowsInvalid rowsSkipped rowsCreated rowsUpdated rowsUnchanged
    problems(first: 50) { nodes { row column message } pageInfo { hasNextPage } }
    changes(first: 50) { nodes { row skuId description } pageInfo { hasNextPage } }
} }";

#[derive(Args)]
pub struct Arguments {
    /// What the file holds
    #[arg(value_enum, ignore_case = true)]
    kind: ImportKind,

    /// An xlsx, xlsb, xls, ods or CSV file
    file: PathBuf,

    /// The activity that nominations or a schedule are for
    #[arg(long, value_name = "ID", required_if_eq_any([("kind", "nominations"), ("kind", "schedule")]))]
    activity: Option<String>,

    /// Check the file and say what would change, but change nothing
    #[arg(long)]
    dry_run: bool,

    /// Apply the valid rows even if others are invalid
    #[arg(long)]
    skip_invalid_rows: bool,

    /// Read a column of the file as a field, such as "Promo price=price"; can be repeated
    #[arg(long = "column", value_name = "HEADER=FIELD")]
    column_mappings: Vec<String>,

    /// Leave out a column of the file; can be repeated
    #[arg(long = "ignore-column", value_name = "HEADER")]
    ignored_columns: Vec<String>,

    /// What to do with hidden, filtered-out and struck-through rows; without this, each is a problem
    #[arg(long, value_enum, ignore_case = true)]
    hidden_rows: Option<HiddenRows>,

    /// The encoding of a CSV file, such as shift_jis or windows-1250; detected by default
    #[arg(long, value_name = "LABEL")]
    encoding: Option<String>,

    /// Save the invalid rows and their reasons as this workbook
    #[arg(long, value_name = "FILE.xlsx")]
    problems: Option<PathBuf>,

    /// Replace the workbook of problems if it exists
    #[arg(long, requires = "problems")]
    force: bool,

    #[command(flatten)]
    server: Remote,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let Arguments { kind, file, activity, dry_run, skip_invalid_rows, problems, force, server, .. } = arguments;
    let problems = problems.map(|path| Destination::new(path, force)).transpose()?;
    let unreadable = || format!("cannot read {}", file.display());
    let size = file.metadata().with_context(unreadable)?.len();
    ensure!(size <= MAX_FILE_BYTES as u64, "{} is larger than {} MB; split it", file.display(), MAX_FILE_BYTES >> 20);

    let client = server.client()?;
    let upload = Upload {
        kind,
        activity_id: activity.map(Into::into),
        dry_run,
        skip_invalid_rows,
        hidden_rows: arguments.hidden_rows,
        encoding: arguments.encoding,
        column_mappings: arguments.column_mappings,
        ignored_columns: arguments.ignored_columns,
    };
    let request = client.request(Method::POST, &format!("/imports?{}", upload.to_query()?));
    let accepted = client.send(request.body(std::fs::read(&file).with_context(unreadable)?)).await?;
    let id = id_of(&accepted.json().await?)?;
    println!("Sent as import {id}. It goes on even if this command is stopped.");
    let import = poll_until_finished(&client, &id)
        .await
        .with_context(|| format!("cannot read the status of import {id}, which may still finish"))?;

    let succeeded = import["status"] == "SUCCEEDED";
    print_report(&import, dry_run)?;
    match (problems, &import["problemsUrl"]) {
        (_, Value::Null) => {}
        (Some(destination), url) => destination.save_download(&client, url).await?,
        (None, _) => println!("--problems FILE.xlsx saves the invalid rows, each with its reason."),
    }
    ensure!(succeeded, "the file has problems, and nothing was applied");
    Ok(())
}

async fn poll_until_finished(client: &Client, id: &str) -> Result<Value> {
    let bar = ProgressBar::no_length()
        .with_style(ProgressStyle::with_template("{msg:8} {wide_bar} {human_pos} rows, {elapsed}")?);
    loop {
        let import = client.call(IMPORT, json!({ "id": id })).await?;
        let RowCounts { rows_read, rows_checked, .. } = serde_json::from_value(import.clone())?;
        let (step, done, total) = match import["status"].as_str() {
            Some("QUEUED") => ("waiting", 0, u64::MAX),
            Some("RUNNING") if rows_checked == 0 => ("reading", rows_read, u64::MAX),
            Some("RUNNING") => ("checking", rows_checked, rows_read as u64),
            _ => {
                bar.finish_and_clear();
                return Ok(import);
            }
        };
        bar.set_length(total);
        bar.set_position(done as u64);
        bar.set_message(step);
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

fn print_report(import: &Value, dry_run: bool) -> Result<()> {
    print_table(&import["changes"], [("Row", "row"), ("SKU", "skuId"), ("Would", "description")]);
    print_table(&import["problems"], [("Row", "row"), ("Column", "column"), ("Problem", "message")]);
    if let Some(encoding) = import["encoding"].as_str() {
        println!("Encoding: {encoding}.");
    }
    let ignored: Vec<_> = items(&import["ignoredColumns"]).map(to_printable).collect();
    if !ignored.is_empty() {
        println!("Ignored columns: {}.", ignored.join(", "));
    }
    let counts: RowCounts = serde_json::from_value(import.clone())?;
    let RowCounts {
        rows_read,
        rows_applied,
        rows_invalid,
        rows_skipped,
        rows_created,
        rows_updated,
        rows_unchanged,
        ..
    } = counts;
    let rows = if rows_read == 1 { "row" } else { "rows" };
    println!("{rows_read} {rows} read: {rows_applied} applied, {rows_invalid} invalid, {rows_skipped} skipped.");
    let effects = format!("{rows_created} created, {rows_updated} updated, {rows_unchanged} unchanged");
    if dry_run {
        println!("Nothing was changed by this dry run. The valid rows would be: {effects}.");
    } else if rows_applied > 0 {
        println!("Of those applied: {effects}.");
    }
    Ok(())
}

/// `columns` are titles and the fields under them.
fn print_table(connection: &Value, columns: [(&str, &str); 3]) {
    let mut table = Table::new();
    table
        .load_style(presets::ASCII_FULL_CONDENSED)
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_width(TABLE_WIDTH);
    table.set_header(columns.map(|(title, _)| title));
    table.add_rows(items(&connection["nodes"]).map(|node| columns.map(|(_, field)| to_printable(&node[field]))));
    if !table.is_empty() {
        println!("{table}");
    }
    if connection["pageInfo"]["hasNextPage"] == true {
        println!("These are only the first {}.", table.row_count());
    }
}

/// Removes control characters, so that a file's text cannot send escape sequences to the terminal.
fn to_printable(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.replace(char::is_control, " "),
        other => other.to_string(),
    }
}
