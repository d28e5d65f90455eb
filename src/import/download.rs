//! The files that operators download: an activity's export, blank templates, an import's invalid rows.

use std::fs::File;

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use sqlx::{FromRow, PgPool};
use tokio::sync::{Semaphore, mpsc};

use super::cell::{Cell, Row};
use super::column::{Column, ImportKind};
use super::normalize::contains_digit;
use super::range_cell::RangeCells;
use super::record::{ImportId, find_import};
use super::writer::{self, ExportFormat, Field, Title};
use crate::activity::{self, ActivityId, RangeId};
use crate::catalog::Spec;
use crate::platform::error::{Error, Result, not_found};
use crate::platform::money::Money;

/// Writing a workbook occupies a core, so a node writes one at a time.
static WRITER_PERMITS: Semaphore = Semaphore::const_new(1);

const BATCH_ROWS: usize = 500;
/// The columns that the workbook of problems adds.
const PROBLEM_TITLES: [&str; 2] = ["Original row", "Problem"];

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Download {
    Export(ActivityId, ExportFormat),
    Template(ImportKind, ExportFormat),
    Problems(ImportId),
}

impl Download {
    pub fn get_format(self) -> ExportFormat {
        match self {
            Self::Export(_, format) | Self::Template(_, format) => format,
            Self::Problems(_) => ExportFormat::Xlsx,
        }
    }

    /// The name contains no user input.
    pub fn get_file_name(self) -> String {
        let stem = match self {
            Self::Export(id, _) => format!("activity-{id}"),
            Self::Template(kind, _) => format!("{kind:?}-template").to_lowercase(),
            Self::Problems(id) => format!("import-{id}-problems"),
        };
        format!("{stem}.{}", self.get_format().get_extension())
    }

    /// Writes the file from the currently stored data.
    pub async fn write_file(self, pool: &PgPool) -> Result<File> {
        match self {
            Self::Export(id, format) => write_export(pool, id, format).await,
            Self::Template(kind, format) => {
                let titles = kind.list_columns().filter(|column| *column != Column::Status).map(make_title).collect();
                write_rows(format, titles, stream::empty()).await
            }
            Self::Problems(id) => write_problems(pool, id).await,
        }
    }
}

fn make_title(column: Column) -> Title {
    Title { text: column.get_title().to_owned(), is_text: !column.is_numeric() }
}

#[derive(FromRow)]
struct ExportRow {
    sku_id: String,
    range_id: Option<RangeId>,
    price: Money,
    quantity: i32,
    limit_per_shopper: i32,
    tags: Vec<String>,
    status: String,
    name: String,
    specs: Json<Vec<Spec>>,
    seller_name: Option<String>,
    original_price: Money,
}

impl ExportRow {
    fn into_fields(self, range_cells: &RangeCells) -> Vec<Field> {
        let text = |text: String| Field::Cell(Cell::from_text(text));
        let number = |number: i32| Field::Cell(Cell::Number(number.into()));
        let specs: Vec<_> = self.specs.iter().map(|Spec { name, value }| format!("{name}: {value}")).collect();
        vec![
            text(self.sku_id),
            Field::Cell(self.range_id.map_or(Cell::Empty, |id| range_cells.get_cell(id))),
            Field::Amount(self.price.amount()),
            number(self.quantity),
            number(self.limit_per_shopper),
            text(self.tags.join(", ")),
            text(self.status),
            text(self.name),
            text(specs.join(", ")),
            text(self.seller_name.unwrap_or_default()),
            Field::Amount(self.original_price.amount()),
        ]
    }
}

async fn write_export(pool: &PgPool, id: ActivityId, format: ExportFormat) -> Result<File> {
    let activity = activity::list_by_ids(pool, &[id]).await?.pop().ok_or_else(|| activity::not_found("id"))?;
    let range_cells = RangeCells::new(&activity, activity::list_ranges(pool, &[id]).await?)?;
    let extras = [("Product name", true), ("Specs", true), ("Seller name", true), ("Original price", false)];
    let extras = extras.map(|(text, is_text)| Title { text: text.to_owned(), is_text });
    let rows = sqlx::query_as(
        "SELECT a.sku_id, a.range_id, a.price, a.quantity, a.limit_per_shopper, a.tags, a.status::text,
                a.name, a.specs, s.name AS seller_name, a.original_price
         FROM applications a
         LEFT JOIN sellers s ON s.id = a.seller_id
         WHERE a.activity_id = $1
         ORDER BY a.id",
    )
    .bind(id)
    .fetch(pool);
    let titles = ImportKind::Schedule.list_columns().map(|column| match column {
        Column::Hour if !activity.is_short_form => Title { text: "Range".to_owned(), is_text: true },
        _ => make_title(column),
    });
    write_rows(
        format,
        titles.chain(extras).collect(),
        rows.map_ok(|row: ExportRow| row.into_fields(&range_cells)).err_into(),
    )
    .await
}

async fn write_problems(pool: &PgPool, id: ImportId) -> Result<File> {
    let header = find_import(pool, id).await?.and_then(|import| import.header);
    let Json(header) = header.ok_or_else(|| not_found("id", "import"))?;
    // The imported file may itself be a workbook of problems, whose added columns are now stale.
    let kept_indexes: Vec<usize> =
        (0..header.titles.len()).filter(|index| !PROBLEM_TITLES.contains(&header.titles[*index].as_str())).collect();
    let titles = kept_indexes.iter().map(|index| Title {
        text: header.titles[*index].clone(),
        is_text: header.find_column(*index).is_some_and(|column| !column.is_numeric()),
    });
    let titles = titles.chain(PROBLEM_TITLES.map(|text| Title { text: text.to_owned(), is_text: false })).collect();

    let rows = sqlx::query_as(
        "SELECT string_agg(cells, ''::bytea), string_agg(concat(title || ': ', message), ' ' ORDER BY position)
         FROM import_problems p
         WHERE import_id = $1 AND p.row > 0
         GROUP BY p.row ORDER BY p.row",
    )
    .bind(id)
    .fetch(pool);
    let rows = rows.map(|stored: sqlx::Result<(Vec<u8>, String)>| {
        let (encoded, messages) = stored?;
        let Row { number, mut cells, state } = postcard::from_bytes(&encoded).map_err(Error::internal)?;
        if state.is_malformed() {
            // Laid out under the header, the shifted values would pass as valid ones.
            let fields: Vec<_> = cells.iter_mut().map(|cell| std::mem::take(cell).to_string()).collect();
            cells[header.find_index(Column::SkuId).unwrap_or(0)] = Cell::Text(fields.join(","));
        }
        let cells = kept_indexes.iter().map(|index| match std::mem::take(&mut cells[*index]) {
            Cell::Formatted(number, text) if header.find_column(*index).is_some_and(Column::is_amount) => {
                Field::Cell(restore_precision(number, text))
            }
            // The row stays removed from view, so that importing this workbook does not put it on sale.
            cell if state.is_removed_from_view() && header.find_column(*index) == Some(Column::SkuId) => {
                Field::StruckText(cell.to_string())
            }
            cell => Field::Cell(cell),
        });
        Ok(cells.chain([Cell::Number(number.into()), Cell::Text(messages)].map(Field::Cell)).collect())
    });
    write_rows(ExportFormat::Xlsx, titles, rows).await
}

/// Replaces the rounded digits in `displayed` with the stored `number`, and keeps any currency or unit around them.
fn restore_precision(number: f64, displayed: String) -> Cell {
    let is_affix = |c: char| !c.is_ascii_digit();
    let prefix = &displayed[..displayed.len() - displayed.trim_start_matches(is_affix).len()];
    let suffix = &displayed[displayed.trim_end_matches(is_affix).len()..];
    match (prefix, suffix) {
        _ if !contains_digit(&displayed) => Cell::Formatted(number, displayed),
        ("" | "-", "") => Cell::Number(number),
        _ => Cell::Text(format!("{prefix}{}{suffix}", Cell::Number(number))),
    }
}

/// Streams the rows in batches to a blocking thread that writes the file.
async fn write_rows(
    format: ExportFormat,
    titles: Vec<Title>,
    rows: impl Stream<Item = Result<Vec<Field>>> + Unpin,
) -> Result<File> {
    let permit = WRITER_PERMITS.acquire().await.map_err(Error::internal)?;
    let (sender, mut receiver) = mpsc::channel::<Vec<Vec<Field>>>(2);
    let writing = tokio::task::spawn_blocking(move || {
        let _permit = permit;
        writer::write_table(format, &titles, std::iter::from_fn(|| receiver.blocking_recv()).flatten())
    });
    let mut batches = rows.try_chunks(BATCH_ROWS);
    while let Some(batch) = batches.try_next().await.map_err(|failure| failure.1)? {
        if sender.send(batch).await.is_err() {
            break;
        }
    }
    drop(sender);
    writing.await.map_err(Error::internal)?.map_err(Error::internal)
}
