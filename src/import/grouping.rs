//! Groups a table's rows by a key, to find duplicate SKUs and to keep each product's rows in one chunk.

use foldhash::{HashMap, HashMapExt};

const CHUNK_ROWS: usize = 4_000;

/// A row that is assigned no key is a group of its own.
#[derive(Default)]
pub struct RowGroups {
    first_index_by_key: HashMap<Box<str>, u32>,
    /// For each row, the index of the first row that was assigned its key.
    first_indexes: Vec<u32>,
}

impl RowGroups {
    pub fn assign_row(&mut self, index: usize, key: &str) {
        self.extend_to(index + 1);
        self.first_indexes[index] = *self.first_index_by_key.entry(key.into()).or_insert(index as u32);
    }

    fn extend_to(&mut self, row_count: usize) {
        self.first_indexes.extend(self.first_indexes.len() as u32..row_count as u32);
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.first_index_by_key.contains_key(key)
    }

    /// Maps each row that shares its key to another row with that key.
    pub fn find_duplicate_rows(self) -> HashMap<usize, usize> {
        let mut duplicates = HashMap::new();
        for (index, first_index) in self.first_indexes.into_iter().map(|first| first as usize).enumerate() {
            if index != first_index {
                duplicates.insert(index, first_index);
                duplicates.entry(first_index).or_insert(index);
            }
        }
        duplicates
    }

    /// Splits the row indexes into chunks in file order, except that each group's rows are adjacent and in one chunk.
    pub fn split_into_chunks(mut self, row_count: usize) -> Vec<Vec<usize>> {
        self.extend_to(row_count);
        let first_indexes = self.first_indexes;
        let mut order: Vec<usize> = (0..first_indexes.len()).collect();
        order.sort_by_key(|index| first_indexes[*index]);
        let mut chunks: Vec<Vec<usize>> = Vec::new();
        for group in order.chunk_by(|a, b| first_indexes[*a] == first_indexes[*b]) {
            match chunks.last_mut() {
                Some(chunk) if chunk.len() < CHUNK_ROWS => chunk.extend(group),
                _ => chunks.push(group.to_vec()),
            }
        }
        chunks
    }
}
