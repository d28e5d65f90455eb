//! `COPY FROM STDIN` in the binary format, which inserts rows in bulk at less cost than any `INSERT`.

use bytes::Buf;
use sqlx::encode::IsNull;
use sqlx::postgres::{PgArgumentBuffer, PgCopyIn};
use sqlx::{AssertSqlSafe, Encode, PgConnection, Postgres};

use crate::platform::error::{Error, Result};

/// The signature, the flags and the length of the header extension.
const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const TRAILER: i16 = -1;
const NULL_LENGTH: i32 = -1;
const JSONB_VERSION: u8 = 1;
/// Rows are sent in messages of about this size, so that Postgres inserts some while the next are encoded.
const MESSAGE_BYTES: usize = 64 << 10;

/// Postgres casts nothing here: each value must have exactly the type of its column.
pub struct BinaryCopy<'c> {
    copy: PgCopyIn<&'c mut PgConnection>,
    column_count: i16,
    buffer: PgArgumentBuffer,
}

impl<'c> BinaryCopy<'c> {
    pub async fn start(
        connection: &'c mut PgConnection,
        table: &'static str,
        columns: &[&'static str],
    ) -> Result<Self> {
        let statement = format!("COPY {table} ({}) FROM STDIN (FORMAT binary)", columns.join(", "));
        let copy = connection.copy_in_raw(&statement).await?;
        let mut buffer = PgArgumentBuffer::default();
        buffer.extend_from_slice(HEADER);
        Ok(Self { copy, column_count: columns.len() as i16, buffer })
    }

    /// Starts a row. One value per column must follow.
    pub async fn start_row(&mut self) -> Result<()> {
        if self.buffer.len() >= MESSAGE_BYTES {
            self.flush().await?;
        }
        self.buffer.extend_from_slice(&self.column_count.to_be_bytes());
        Ok(())
    }

    pub fn push<'q>(&mut self, value: impl Encode<'q, Postgres>) -> Result<&mut Self> {
        let start = self.buffer.len();
        self.buffer.extend_from_slice(&NULL_LENGTH.to_be_bytes());
        if let IsNull::No = value.encode(&mut self.buffer).map_err(Error::internal)? {
            let length = encode_length(self.buffer.len() - start - size_of::<i32>())?;
            self.buffer[start..][..length.len()].copy_from_slice(&length);
        }
        Ok(self)
    }

    /// Pushes a `jsonb` value that is already serialized.
    pub fn push_json(&mut self, json: &str) -> Result<&mut Self> {
        self.buffer.extend_from_slice(&encode_length(json.len() + 1)?);
        self.buffer.push(JSONB_VERSION);
        self.buffer.extend_from_slice(json.as_bytes());
        Ok(self)
    }

    /// Pushes a large `bytea` value without buffering all of it.
    pub async fn stream_bytes(&mut self, mut bytes: impl Buf) -> Result<()> {
        self.buffer.extend_from_slice(&encode_length(bytes.remaining())?);
        while bytes.has_remaining() {
            let length = bytes.chunk().len().min(MESSAGE_BYTES);
            self.buffer.extend_from_slice(&bytes.chunk()[..length]);
            bytes.advance(length);
            self.flush().await?;
        }
        Ok(())
    }

    pub async fn finish(mut self) -> Result<()> {
        self.buffer.extend_from_slice(&TRAILER.to_be_bytes());
        self.flush().await?;
        self.copy.finish().await?;
        Ok(())
    }

    async fn flush(&mut self) -> Result<()> {
        self.copy.send(self.buffer.as_slice()).await?;
        self.buffer.clear();
        Ok(())
    }
}

/// Takes `count` ascending ids from `sequence`, since `COPY` cannot return the ids that it generates.
pub async fn allocate_ids(connection: &mut PgConnection, sequence: &'static str, count: usize) -> Result<Vec<i64>> {
    let statement = format!("SELECT ARRAY(SELECT nextval('{sequence}') FROM generate_series(1, $1))");
    Ok(sqlx::query_scalar(AssertSqlSafe(statement)).bind(count as i64).fetch_one(connection).await?)
}

fn encode_length(byte_count: usize) -> Result<[u8; 4]> {
    i32::try_from(byte_count).map(i32::to_be_bytes).map_err(Error::internal)
}
