//! Reads a file in a child process with limited memory and CPU time. Every format has parts that cannot be streamed,
//! and no upload may crash a node that is selling.

use std::io::{BufRead, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use anyhow::{Context, Result, bail};
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use super::header::Header;
use super::sheet::{self, FileError, ReadRequest, TableEvent};

/// The hidden subcommand that calls [`run_reader`].
pub const SUBCOMMAND: &str = "read-spreadsheet";

const MAX_MEMORY_BYTES: u64 = 400 << 20;
const MAX_CPU_SECONDS: u64 = 120;
/// Bounds what the parent keeps. A small file can repeat one long shared string in every row.
const MAX_TABLE_BYTES: usize = 150 << 20;
const BATCH_BYTES: usize = 48 << 10;

/// The child sends a header, its rows and `End`, or an error at any point.
#[derive(Serialize, Deserialize)]
pub(super) enum Message {
    Header(Header),
    /// Consecutive rows, each encoded separately.
    Rows(Vec<u8>),
    Error(FileError),
    End,
}

/// The parent's handle. Dropping it kills the child.
pub(super) struct ReaderProcess {
    child: Child,
    input: ChildStdin,
    output: ChildStdout,
}

impl ReaderProcess {
    /// The child starts reading once [`Self::send_file_chunk`] has sent it `file_length` bytes.
    pub async fn spawn(request: &ReadRequest, file_length: usize) -> Result<Self> {
        // Unlike the program's path, this link stays valid after an upgrade replaces the file.
        let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        let mut child = Command::new(program)
            .arg(SUBCOMMAND)
            .env_clear()
            // By default the allocator reserves a gigabyte before the limit is set, and so escapes it.
            .env("MIMALLOC_ARENA_RESERVE", "0")
            // Every thread's stack counts against the limit.
            .env("TOKIO_WORKER_THREADS", "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .context("cannot start the spreadsheet reader")?;
        let (mut input, output) = child.stdin.take().zip(child.stdout.take()).context("the reader has no pipes")?;
        input.write_all(format!("{}\n", serde_json::to_string(&(request, file_length))?).as_bytes()).await?;
        Ok(Self { child, input, output })
    }

    pub async fn send_file_chunk(&mut self, chunk: &[u8]) -> Result<()> {
        Ok(self.input.write_all(chunk).await?)
    }

    pub async fn receive_message(&mut self) -> Result<Message> {
        match self.read_frame().await {
            Ok(frame) => Ok(postcard::from_bytes(&frame)?),
            Err(_) => self.classify_exit().await.map(Message::Error),
        }
    }

    async fn read_frame(&mut self) -> std::io::Result<Vec<u8>> {
        let mut frame = vec![0; self.output.read_u32().await? as usize];
        self.output.read_exact(&mut frame).await?;
        Ok(frame)
    }

    async fn classify_exit(&mut self) -> Result<FileError> {
        let mut error_output = String::new();
        if let Some(stderr) = self.child.stderr.take() {
            stderr.take(4096).read_to_string(&mut error_output).await.ok();
        }
        let status = self.child.wait().await?;
        let remedy = "Delete stray cells far from the table, split the file, or save it as CSV.";
        Ok(match status.signal().and_then(|signal| Signal::try_from(signal).ok()) {
            Some(Signal::SIGABRT) => {
                FileError(format!("The file needs more than {} MB of memory to read. {remedy}", MAX_MEMORY_BYTES >> 20))
            }
            Some(Signal::SIGXCPU) => {
                FileError(format!("The file takes more than {MAX_CPU_SECONDS} s to read. {remedy}"))
            }
            _ if error_output.contains("panicked") => FileError::damaged("its structure is invalid"),
            // Terminated externally, as in a shutdown. The file is not the cause, so the job is retried.
            _ => bail!("the spreadsheet reader exited with {status}: {error_output}"),
        })
    }
}

/// The child's entry point. Standard input has a line with the request and the file's length, then the file.
pub fn run_reader() -> Result<()> {
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    setrlimit(Resource::RLIMIT_CPU, MAX_CPU_SECONDS, MAX_CPU_SECONDS + 1)?;
    // Other systems do not count an allocator's mappings against this limit.
    if cfg!(target_os = "linux") {
        setrlimit(Resource::RLIMIT_DATA, MAX_MEMORY_BYTES, MAX_MEMORY_BYTES)?;
    }
    let (mut input, mut line) = (std::io::stdin().lock(), String::new());
    input.read_line(&mut line)?;
    let (request, file_length): (ReadRequest, usize) = serde_json::from_str(&line)?;
    let mut file = vec![0; file_length];
    input.read_exact(&mut file)?;

    let mut sender = TableSender::default();
    let result = sheet::read_table(&file, &request, &mut |event| sender.send_event(event));
    send_message(&result.and_then(|()| sender.flush_rows()).map_or_else(Message::Error, |()| Message::End))
}

#[derive(Default)]
struct TableSender {
    batch: Vec<u8>,
    sent_bytes: usize,
}

impl TableSender {
    fn send_event(&mut self, event: TableEvent) -> Result<(), FileError> {
        match event {
            TableEvent::Header(header) => send_message(&Message::Header(header)).map_err(FileError::damaged),
            TableEvent::Row(row) => {
                self.batch = postcard::to_extend(&row, std::mem::take(&mut self.batch)).map_err(FileError::damaged)?;
                if self.batch.len() < BATCH_BYTES { Ok(()) } else { self.flush_rows() }
            }
        }
    }

    fn flush_rows(&mut self) -> Result<(), FileError> {
        self.sent_bytes += self.batch.len();
        if self.sent_bytes > MAX_TABLE_BYTES {
            return Err(FileError(format!(
                "The table holds more than {} MB of text. Delete the columns that the import does not use, or split the file.",
                MAX_TABLE_BYTES >> 20
            )));
        }
        send_message(&Message::Rows(std::mem::take(&mut self.batch))).map_err(FileError::damaged)
    }
}

fn send_message(message: &Message) -> Result<()> {
    let frame = postcard::to_stdvec(message)?;
    let mut output = std::io::stdout().lock();
    output.write_all(&u32::try_from(frame.len())?.to_be_bytes())?;
    output.write_all(&frame)?;
    Ok(output.flush()?)
}
