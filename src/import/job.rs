//! Runs an import. Its changes, problems and outcome are one transaction, so a crash leaves nothing behind and the job
//! is retried. Only the progress is written outside that transaction.

use std::time::{Duration, Instant};

use futures_util::future::OptionFuture;
use serde_json::json;
use sqlx::types::Json;
use sqlx::{PgConnection, PgExecutor};

use super::catalog::CatalogImporter;
use super::column::ImportKind;
use super::header::Header;
use super::importer::{ImportContext, Importer};
use super::offer_rows::OfferIndexBuilder;
use super::offers::OfferImporter;
use super::record::{Import, ImportId, ImportStatus, RowCounts, find_import};
use super::report;
use super::sheet::{FileError, ReadRequest};
use super::subprocess::{Message, ReaderProcess};
use super::table::Table;
use crate::event::{Outbox, audit};
use crate::platform::Platform;
use crate::platform::caller::{Caller, Role};
use crate::platform::error::{Code, Error, Result};

const MAX_ATTEMPTS: i32 = 5;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);
const FILE_CHUNK_BYTES: usize = 1 << 20;

struct ImportRun<'a> {
    platform: &'a Platform,
    import: &'a Import,
    actor: &'a Caller,
    counts: RowCounts,
    header: Option<Header>,
    progress_saved_at: Instant,
}

/// An error means that the job should be retried.
pub async fn run_import(platform: &Platform, id: ImportId) -> Result<()> {
    let attempt_count: Option<i32> = sqlx::query_scalar(
        "UPDATE imports SET status = 'running', attempts = attempts + 1 WHERE id = $1 AND finished_at IS NULL RETURNING attempts",
    )
    .bind(id)
    .fetch_optional(&platform.database.bulk)
    .await?;
    let mut transaction = platform.database.begin_bulk().await?;
    // A node that was wrongly presumed dead may still be running the import. This waits for it, then finds no file.
    let file_length: Option<i32> =
        sqlx::query_scalar("SELECT length(content) FROM import_files WHERE import_id = $1 FOR UPDATE")
            .bind(id)
            .fetch_optional(&mut *transaction)
            .await?;
    let import = find_import(&mut *transaction, id).await?;
    let (Some(attempt_count), Some(file_length), Some(import)) = (attempt_count, file_length, import) else {
        return Ok(());
    };

    let role = if import.seller_id.is_some() { Role::Seller } else { Role::Operator };
    let actor = Caller { seller_id: import.seller_id.clone(), ..Caller::new(import.operator_id.clone(), role) };
    let mut run = ImportRun {
        platform,
        import: &import,
        actor: &actor,
        counts: RowCounts::default(),
        header: None,
        progress_saved_at: Instant::now(),
    };
    let result = if attempt_count > MAX_ATTEMPTS {
        Err(reject_file(FileError(format!(
            "The import was interrupted {MAX_ATTEMPTS} times, and nothing was applied. The server's log has the cause."
        ))))
    } else {
        run.import_file(&mut transaction, file_length as usize).await
    };
    let status = match result {
        Ok(status) => status,
        Err(Error::Refused(errors)) => {
            if let Some(error) = errors.first() {
                report::store_file_problem(&mut transaction, id, error.code, &error.message).await?;
            }
            ImportStatus::Failed
        }
        Err(error) => return Err(error),
    };
    run.record_outcome(&mut transaction, status).await?;
    platform.commit(transaction).await
}

fn reject_file(FileError(message): FileError) -> Error {
    Code::Invalid.at("file", message).into()
}

impl ImportRun<'_> {
    /// `Error::Refused` is a problem of the whole file, and occurs before any write.
    async fn import_file(&mut self, connection: &mut PgConnection, file_length: usize) -> Result<ImportStatus> {
        let mut offer_index = OfferIndexBuilder::default();
        let table = self.read_table(connection, file_length, &mut offer_index).await?;
        let context =
            ImportContext { shop: &self.platform.shop, actor: self.actor, import: self.import, table: &table };
        let result = match self.import.activity_id {
            None => {
                let importer = CatalogImporter::prepare(connection, context).await?;
                self.apply_rows(connection, &table, importer).await
            }
            Some(activity_id) => {
                let importer = OfferImporter::prepare(connection, context, activity_id, offer_index).await?;
                self.apply_rows(connection, &table, importer).await
            }
        };
        // A rule that rejects a validated row does so after earlier writes, which must not be committed.
        result.map_err(|error| Error::internal(anyhow::Error::from(error)))
    }

    async fn read_table(
        &mut self,
        connection: &mut PgConnection,
        file_length: usize,
        offer_index: &mut OfferIndexBuilder,
    ) -> Result<Table> {
        let Import { id, kind, read_options, .. } = self.import;
        let currency = self.platform.shop.currency;
        let request = ReadRequest { kind: *kind, currency: currency.code.to_owned(), options: read_options.clone() };
        let mut reader = ReaderProcess::spawn(&request, file_length).await.map_err(Error::internal)?;
        for offset in (0..file_length).step_by(FILE_CHUNK_BYTES) {
            let chunk: Vec<u8> = sqlx::query_scalar(
                "SELECT substring(content FROM $2 + 1 FOR $3) FROM import_files WHERE import_id = $1",
            )
            .bind(id)
            .bind(offset as i32)
            .bind(FILE_CHUNK_BYTES as i32)
            .fetch_one(&mut *connection)
            .await?;
            reader.send_file_chunk(&chunk).await.map_err(Error::internal)?;
        }
        let mut table = Table::new(currency);
        loop {
            match reader.receive_message().await.map_err(Error::internal)? {
                Message::Header(header) => (table.header, self.header) = (header.clone(), Some(header)),
                Message::Rows(batch) => {
                    table.append_rows(connection, batch).await?;
                    if *kind != ImportKind::Catalog {
                        offer_index.add_rows(connection, &table, *kind).await?;
                    }
                }
                Message::Error(error) => return Err(reject_file(error)),
                Message::End => return Ok(table),
            }
            self.counts.rows_read = table.count_rows() as i32;
            self.save_progress().await?;
        }
    }

    /// Writes each chunk while it validates the next, and rolls back at the first row that fails the import.
    async fn apply_rows(
        &mut self,
        connection: &mut PgConnection,
        table: &Table,
        importer: impl Importer,
    ) -> Result<ImportStatus> {
        let mut status = ImportStatus::Succeeded;
        let mut is_writing = !self.import.dry_run;
        sqlx::query("SAVEPOINT before_rows").execute(&mut *connection).await?;
        // This transaction takes no locks: those of the writing transaction keep its reads valid.
        let mut validation = self.platform.database.begin_bulk().await?;
        let mut deferred = Default::default();
        let mut chunks = importer.get_chunks().iter();
        let mut next_plan = None;
        loop {
            let write =
                OptionFuture::from(next_plan.take().map(|plan| importer.write_chunk(connection, plan, &mut deferred)));
            let validate =
                OptionFuture::from(chunks.next().map(|chunk| importer.validate_chunk(&mut validation, chunk)));
            let (written, validated) = tokio::join!(write, validate);
            written.transpose()?;
            let Some((results, plan)) = validated.transpose()? else { break };
            report::count_results(&mut self.counts, &results);
            if self.counts.rows_invalid > 0 && !self.import.skip_invalid_rows {
                status = ImportStatus::Failed;
                if std::mem::take(&mut is_writing) {
                    sqlx::query("ROLLBACK TO before_rows").execute(&mut *connection).await?;
                }
            }
            report::store_results(connection, self.import.id, table, results).await?;
            next_plan = is_writing.then_some(plan);
            self.save_progress().await?;
        }
        validation.rollback().await?;
        let counts = &mut self.counts;
        if is_writing {
            importer.write_deferred(connection, deferred).await?;
            counts.rows_applied = counts.rows_created + counts.rows_updated + counts.rows_unchanged;
        } else if !self.import.dry_run {
            (counts.rows_created, counts.rows_updated, counts.rows_unchanged) = (0, 0, 0);
        }
        Ok(status)
    }

    async fn save_progress(&mut self) -> Result<()> {
        if self.progress_saved_at.elapsed() >= PROGRESS_INTERVAL {
            self.update_record(&self.platform.database.bulk, ImportStatus::Running).await?;
            self.progress_saved_at = Instant::now();
        }
        Ok(())
    }

    async fn record_outcome(&self, connection: &mut PgConnection, status: ImportStatus) -> Result<()> {
        let Import { id, kind, activity_id, dry_run, .. } = self.import;
        let now = self.platform.shop.now();
        sqlx::query("DELETE FROM import_files WHERE import_id = $1").bind(id).execute(&mut *connection).await?;
        self.update_record(&mut *connection, status).await?;
        if !dry_run {
            let action = if status == ImportStatus::Succeeded { "import.succeeded" } else { "import.failed" };
            let mut data = json!(self.counts);
            (data["importId"], data["kind"], data["activityId"]) = (json!(id), json!(kind), json!(activity_id));
            if let Some(seller_id) = &self.import.seller_id {
                data["sellerId"] = json!(seller_id);
            }
            let mut outbox = Outbox::new(now);
            outbox.add(action, &data)?;
            outbox.store(connection).await?;
            audit::record(connection, self.actor, now, action, &[id], data).await?;
        }
        Ok(())
    }

    /// Leaves a finished import unchanged: a node that was presumed dead may report progress after another finished it.
    async fn update_record(&self, executor: impl PgExecutor<'_>, status: ImportStatus) -> Result<()> {
        sqlx::query(
            "UPDATE imports
             SET (status, finished_at, header, rows_read, rows_checked, rows_applied, rows_invalid, rows_skipped,
                  rows_created, rows_updated, rows_unchanged) = ($2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)
             WHERE id = $1 AND finished_at IS NULL",
        )
        .bind(self.import.id)
        .bind(status)
        .bind((status != ImportStatus::Running).then(|| self.platform.shop.now()))
        .bind(self.header.as_ref().map(Json))
        .bind(self.counts.rows_read)
        .bind(self.counts.rows_checked)
        .bind(self.counts.rows_applied)
        .bind(self.counts.rows_invalid)
        .bind(self.counts.rows_skipped)
        .bind(self.counts.rows_created)
        .bind(self.counts.rows_updated)
        .bind(self.counts.rows_unchanged)
        .execute(executor)
        .await?;
        Ok(())
    }
}
