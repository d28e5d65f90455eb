//! A file's rows in memory. They stay encoded, and are decoded one at a time.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use sqlx::PgConnection;

use super::cell::{Cell, Row, RowState};
use super::column::Column;
use super::header::Header;
use super::value::{self, NumberParser, ParseResult};
use crate::platform::error::{Error, Result};
use crate::platform::money::Currency;

pub struct Table {
    pub header: Header,
    pub numbers: NumberParser,
    batches: Vec<Vec<u8>>,
    /// Each row's batch, and its bytes in that batch.
    locations: Vec<(u32, Range<u32>)>,
    /// The results of [`find_irregular_id`] that the catalog holds.
    stored_ids: HashMap<Column, HashSet<String>>,
}

impl Table {
    pub fn new(currency: Currency) -> Self {
        Self {
            header: Header::default(),
            numbers: NumberParser::new(currency),
            batches: Vec::new(),
            locations: Vec::new(),
            stored_ids: HashMap::default(),
        }
    }

    /// Appends encoded rows, and looks up their irregular ids.
    pub async fn append_rows(&mut self, connection: &mut PgConnection, mut batch: Vec<u8>) -> Result<()> {
        batch.shrink_to_fit();
        let mut irregular_ids = HashMap::<Column, Vec<String>>::default();
        let mut rest = batch.as_slice();
        while !rest.is_empty() {
            let start = batch.len() - rest.len();
            let row: Row;
            (row, rest) = postcard::take_from_bytes(rest).map_err(Error::internal)?;
            for (column, cell) in self.header.columns.iter().map(|(column, index)| (*column, &row.cells[*index])) {
                if column.is_amount() && row.state == RowState::Normal {
                    self.numbers.observe(cell);
                } else if let Some(id) = column.is_id().then(|| find_irregular_id(cell)).flatten() {
                    irregular_ids.entry(column).or_default().push(id.to_owned());
                }
            }
            self.locations.push((self.batches.len() as u32, start as u32..(batch.len() - rest.len()) as u32));
        }
        self.batches.push(batch);

        for (column, ids) in irregular_ids {
            let query = match column {
                Column::ProductId => "SELECT id FROM products WHERE id = ANY($1)",
                Column::SellerId => "SELECT id FROM sellers WHERE id = ANY($1)",
                _ => "SELECT id FROM skus WHERE id = ANY($1)",
            };
            let stored: Vec<String> = sqlx::query_scalar(query).bind(ids).fetch_all(&mut *connection).await?;
            self.stored_ids.entry(column).or_default().extend(stored);
        }
        Ok(())
    }

    pub fn count_rows(&self) -> usize {
        self.locations.len()
    }

    pub fn get_encoded_row(&self, index: usize) -> &[u8] {
        let (batch_index, bytes) = &self.locations[index];
        &self.batches[*batch_index as usize][bytes.start as usize..bytes.end as usize]
    }

    pub fn decode_row(&self, index: usize) -> Result<Row> {
        postcard::from_bytes(self.get_encoded_row(index)).map_err(Error::internal)
    }

    /// Returns an empty cell if the file lacks the column.
    pub fn get_cell<'a>(&self, row: &'a Row, column: Column) -> &'a Cell {
        self.header.find_index(column).map_or(&Cell::Empty, |index| &row.cells[index])
    }

    /// Ids are compared exactly, as in the API: a cell whose text is a stored id names that id, whatever it contains.
    pub fn parse_id(&self, column: Column, cell: &Cell) -> ParseResult<String> {
        self.find_stored_id(column, cell).map_or_else(|| value::parse_id(cell), |id| Ok(id.to_owned()))
    }

    /// Returns `None` for an empty or invalid id, which is reported when its row is parsed.
    pub fn find_id(&self, row: &Row, column: Column) -> Option<String> {
        Some(self.get_cell(row, column))
            .filter(|cell| !cell.is_empty())
            .and_then(|cell| self.parse_id(column, cell).ok())
    }

    /// Returns the cell's id if it is irregular and stored.
    pub fn find_stored_id(&self, column: Column, cell: &Cell) -> Option<&str> {
        self.stored_ids.get(&column)?.get(value::get_verbatim_id(cell)?).map(String::as_str)
    }
}

/// Returns the cell's text if an import would trim, reject or skip it unless it is a stored id.
fn find_irregular_id(cell: &Cell) -> Option<&str> {
    value::get_verbatim_id(cell)
        .filter(|id| !value::parse_id(cell).is_ok_and(|parsed| parsed == *id) || value::is_totals_label(cell))
}
