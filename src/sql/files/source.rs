//! What each format must do to be read as a table, and the count of rows that they all keep.

use std::fmt;
use std::path::Path;

use arrow::array::ArrayRef;
use arrow::array::timezone::Tz;
use datafusion::common::stats::Precision;

use super::Records;
use super::values::{Reading, Target};
use crate::error::Result;
use crate::types::ColumnType;

/// A batch ends at whichever of these it reaches first.
pub(super) const BATCH_ROWS: usize = 8192;
pub(super) const BATCH_BYTES: usize = 4 << 20;

/// Files of one format with the same columns.
pub(super) trait Files: fmt::Debug + Send + Sync {
    fn columns(&self) -> &[FileColumn];

    fn row_count(&self) -> Precision<usize>;

    /// Divides `columns` among at least one lane.
    fn lanes(&self, columns: &[usize]) -> Vec<Vec<usize>> {
        vec![columns.to_vec()]
    }

    /// Passes every row to `emit`, stopping at its first error. Batches end at the same rows in every lane.
    fn read(&self, request: &ReadRequest, emit: &mut dyn FnMut(Chunk) -> Result<()>) -> Result<()>;
}

#[derive(Debug)]
pub(super) struct FileColumn {
    pub name: String,
    /// An error here fails only the queries that use the column.
    pub column_type: Result<ColumnType>,
}

impl FileColumn {
    pub fn of(name: String, reading: &Result<Reading>) -> Self {
        Self { name, column_type: reading.clone().map(|reading| reading.column_type) }
    }
}

pub(super) struct ReadRequest {
    pub columns: Vec<usize>,
    /// Rows after this many need not be read.
    pub limit: usize,
    pub zone: Tz,
}

impl ReadRequest {
    /// What to fill, given how each of the files' columns is read.
    pub fn targets(&self, readings: &[Result<Reading>]) -> Result<Vec<Target>> {
        self.columns.iter().map(|&column| readings[column].clone().map(Target::from)).collect()
    }

    pub fn tally(&self, columns: &[FileColumn]) -> Tally {
        Tally::new(self.limit, self.columns.iter().map(|&column| columns[column].name.clone()).collect())
    }
}

/// Counts the rows that a table function reads, up to a limit. A bad row among them is an error.
pub(super) struct Tally {
    limit: usize,
    rows: usize,
    /// Roughly.
    bytes: usize,
    column_names: Vec<String>,
}

impl Tally {
    pub fn new(limit: usize, column_names: Vec<String>) -> Self {
        Self { limit, rows: 0, bytes: 0, column_names }
    }

    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }

    pub fn is_done(&self) -> bool {
        !self.wants(1)
    }

    pub fn wants(&self, rows: usize) -> bool {
        rows <= self.limit - self.rows
    }

    /// `row_bytes` is the size of a typical record.
    pub fn pass(
        &mut self,
        mut records: Records,
        file: &str,
        row_bytes: usize,
        emit: &mut dyn FnMut(Records) -> Result<()>,
    ) -> Result<()> {
        records.truncate(self.limit - self.rows);
        if let Some(rejected) = records.rejected.first() {
            let column = rejected.column.and_then(|column| self.column_names.get(column));
            return Err(rejected.error(file, column.map(String::as_str)));
        }
        self.rows += records.len();
        self.bytes += records.len() * (row_bytes + 1);
        if records.len() > 0 { emit(records) } else { Ok(()) }
    }

    /// How many rows the files hold.
    pub fn estimate<'a>(&self, paths: impl Iterator<Item = &'a Path>) -> Precision<usize> {
        if !self.is_done() {
            return Precision::Exact(self.rows);
        }
        let bytes: u64 = paths.filter_map(|path| path.metadata().ok()).map(|file| file.len()).sum();
        Precision::Inexact(self.rows.max((self.rows as f64 * bytes as f64 / self.bytes.max(1) as f64) as usize))
    }
}

/// One lane's part of a batch, in the order of its request's columns.
pub(super) struct Chunk {
    pub rows: usize,
    pub arrays: Vec<ArrayRef>,
}

impl From<Records> for Chunk {
    fn from(records: Records) -> Self {
        Self { rows: records.row_numbers.len(), arrays: records.arrays }
    }
}
