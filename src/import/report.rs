//! The results of an import's rows: their problems and, for a dry run, their changes.

use async_graphql::SimpleObject;
use sqlx::types::Json;
use sqlx::{FromRow, PgConnection, PgExecutor};

use super::normalize::make_excerpt;
use super::record::{ImportId, RowCounts};
use super::row_parser::Problem;
use super::table::Table;
use crate::catalog::SkuId;
use crate::platform::database::column;
use crate::platform::error::{Code, Result};
use crate::platform::page::Page;

/// The outcome of one row. Only a dry run describes the change.
pub enum RowResult {
    Invalid(Vec<Problem>),
    Skipped,
    Unchanged,
    Created(Option<(SkuId, String)>),
    Updated(Option<(SkuId, String)>),
}

/// Results, each with the index of its row in the table.
pub type RowResults = Vec<(usize, RowResult)>;

pub fn count_results(counts: &mut RowCounts, results: &RowResults) {
    for (_, result) in results {
        counts.rows_checked += 1;
        *match result {
            RowResult::Invalid(_) => &mut counts.rows_invalid,
            RowResult::Skipped => &mut counts.rows_skipped,
            RowResult::Unchanged => &mut counts.rows_unchanged,
            RowResult::Created(_) => &mut counts.rows_created,
            RowResult::Updated(_) => &mut counts.rows_updated,
        } += 1;
    }
}

/// A validation error in a cell, a row or the whole file.
#[derive(Clone, Debug, FromRow, SimpleObject)]
pub struct ImportProblem {
    /// The row number as the spreadsheet shows it; null for a problem with the whole file.
    pub row: Option<i32>,
    /// The column's header as the file has it; null when no single cell is at fault.
    #[sqlx(rename = "title")]
    pub column: Option<String>,
    /// The cell's text, truncated if it is long.
    pub value: Option<String>,
    /// The machine-readable reason.
    #[sqlx(json)]
    pub code: Code,
    /// What is wrong and what to do, in English.
    pub message: String,
    #[graphql(skip)]
    pub position: i32,
}

/// What one row of a dry run would do.
#[derive(Clone, Debug, FromRow, SimpleObject)]
pub struct ImportChange {
    /// The row number as the spreadsheet shows it.
    pub row: i32,
    /// The row's SKU.
    pub sku_id: SkuId,
    /// Such as "approve; price 9.90 → 8.00".
    pub description: String,
}

/// Returns `action`, then each value that is new or differs. The values are in the order of `names`.
pub fn describe_change<const N: usize>(
    action: &str,
    names: [&str; N],
    old_values: Option<[String; N]>,
    new_values: [String; N],
) -> String {
    let format_value = |value: &str| if value.is_empty() { "none".to_owned() } else { make_excerpt(value) };
    let mut description = action.to_owned();
    for (index, (name, new)) in names.into_iter().zip(new_values).enumerate() {
        match old_values.as_ref().map(|values| &values[index]) {
            Some(old) if *old != new => {
                description += &format!("; {name} {} → {}", format_value(old), format_value(&new));
            }
            None if !new.is_empty() => description += &format!("; {name} {}", format_value(&new)),
            _ => {}
        }
    }
    description
}

pub async fn store_results(
    connection: &mut PgConnection,
    id: ImportId,
    table: &Table,
    results: RowResults,
) -> Result<()> {
    let (mut problems, mut changes) = (Vec::new(), Vec::new());
    for (index, result) in results {
        match result {
            RowResult::Invalid(mut row_problems) => {
                let row = table.decode_row(index)?;
                row_problems.sort_by_key(|problem| table.header.find_index(problem.column?));
                for (position, Problem { column, code, message }) in (0..).zip(row_problems) {
                    let problem = ImportProblem {
                        row: Some(row.number as i32),
                        column: column.map(|column| table.header.get_title(column).to_owned()),
                        value: column.map(|column| make_excerpt(&table.get_cell(&row, column).to_string())),
                        code,
                        message,
                        position,
                    };
                    problems.push((problem, (position == 0).then(|| table.get_encoded_row(index))));
                }
            }
            RowResult::Created(Some((sku_id, description))) | RowResult::Updated(Some((sku_id, description))) => {
                changes.push(ImportChange { row: table.decode_row(index)?.number as i32, sku_id, description });
            }
            _ => {}
        }
    }
    if !problems.is_empty() {
        insert_problems(connection, id, &problems).await?;
    }
    if !changes.is_empty() {
        sqlx::query("INSERT INTO import_changes SELECT $1, * FROM unnest($2::integer[], $3::text[], $4::text[])")
            .bind(id)
            .bind(column(&changes, |change| change.row))
            .bind(column(&changes, |change| &change.sku_id))
            .bind(column(&changes, |change| &change.description))
            .execute(connection)
            .await?;
    }
    Ok(())
}

/// Stores a problem of the whole file.
pub async fn store_file_problem(connection: &mut PgConnection, id: ImportId, code: Code, message: &str) -> Result<()> {
    let problem =
        ImportProblem { row: None, column: None, value: None, code, message: message.replace('\0', " "), position: 0 };
    insert_problems(connection, id, &[(problem, None)]).await
}

async fn insert_problems(
    connection: &mut PgConnection,
    id: ImportId,
    problems: &[(ImportProblem, Option<&[u8]>)],
) -> Result<()> {
    sqlx::query(
        "INSERT INTO import_problems (import_id, row, position, title, value, code, message, cells)
         SELECT $1, * FROM unnest($2::integer[], $3::integer[], $4::text[], $5::text[], $6::jsonb[], $7::text[], $8::bytea[])",
    )
    .bind(id)
    .bind(column(problems, |(problem, _)| problem.row.unwrap_or(0)))
    .bind(column(problems, |(problem, _)| problem.position))
    .bind(column(problems, |(problem, _)| problem.column.as_ref()))
    .bind(column(problems, |(problem, _)| problem.value.as_ref()))
    .bind(column(problems, |(problem, _)| Json(problem.code)))
    .bind(column(problems, |(problem, _)| &problem.message))
    .bind(column(problems, |(_, cells)| *cells))
    .execute(connection)
    .await?;
    Ok(())
}

/// Ordered by row, then by column. The page key is a row number and the problem's position within that row.
pub async fn list_problems(
    executor: impl PgExecutor<'_>,
    id: ImportId,
    page: &Page<(i32, i32)>,
) -> Result<Vec<ImportProblem>> {
    let (row, position) = page.after.unwrap_or((-1, 0));
    Ok(sqlx::query_as(
        "SELECT nullif(p.row, 0) AS row, position, title, value, code, message FROM import_problems p
         WHERE import_id = $1 AND (p.row, position) > ($2, $3)
         ORDER BY p.row, position LIMIT $4",
    )
    .bind(id)
    .bind(row)
    .bind(position)
    .bind(page.limit())
    .fetch_all(executor)
    .await?)
}

pub async fn list_changes(executor: impl PgExecutor<'_>, id: ImportId, page: &Page<i32>) -> Result<Vec<ImportChange>> {
    Ok(sqlx::query_as("SELECT * FROM import_changes c WHERE import_id = $1 AND c.row > $2 ORDER BY c.row LIMIT $3")
        .bind(id)
        .bind(page.after.unwrap_or(0))
        .bind(page.limit())
        .fetch_all(executor)
        .await?)
}
