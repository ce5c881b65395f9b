//! Divides one side of a join into buckets by the hashes of its keys, in one temporary file.

use std::fs::File;
use std::io::{Cursor, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, take_record_batch};
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use datafusion::common::Result;
use datafusion::common::hash_utils::{RandomState, create_hashes};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::PhysicalExpr;
use futures::TryStreamExt;

use crate::error::{Error, ErrorKind};
use crate::types::bytes_of;

const BUCKET_BITS: u32 = 6;
pub(super) const BUCKETS: usize = 1 << BUCKET_BITS;

/// How rows find their bucket.
#[derive(Clone)]
pub(super) struct Division {
    pub keys: Vec<Arc<dyn PhysicalExpr>>,
    /// Rows that were divided before need another.
    pub seed: u64,
    /// If not, a row with a NULL key may go anywhere.
    pub nulls_match: bool,
    /// How many bytes of rows are divided at a time.
    pub buffer_bytes: usize,
}

/// Some rows of one bucket, as an Arrow stream within a file.
#[derive(Clone)]
pub(super) struct Segment {
    file: Arc<File>,
    place: Range<u64>,
    pub rows: usize,
}

fn failed(cause: std::io::Error) -> Error {
    let (directory, remedy) = (std::env::temp_dir(), "make room there, set TMPDIR, or raise MEMORY_LIMIT");
    Error::new(ErrorKind::Io, format!("cannot keep the rows of a join in {}: {cause}; {remedy}", directory.display()))
}

impl Segment {
    pub fn bytes(&self) -> usize {
        (self.place.end - self.place.start) as usize
    }

    pub fn read(&self) -> Result<Option<RecordBatch>> {
        let mut bytes = vec![0; self.bytes()];
        self.file.read_exact_at(&mut bytes, self.place.start).map_err(failed)?;
        Ok(StreamReader::try_new(Cursor::new(bytes), None)?.next().transpose()?)
    }
}

impl Division {
    /// The segments of each bucket.
    pub async fn divide(self, mut input: SendableRecordBatchStream) -> Result<Vec<Vec<Segment>>> {
        let (file, mut length) = (Arc::new(tempfile::tempfile().map_err(failed)?), 0);
        let (mut buckets, mut has_ended) = (vec![Vec::new(); BUCKETS], false);
        while !has_ended {
            let (mut batches, mut bytes) = (Vec::new(), 0);
            while !has_ended && bytes <= self.buffer_bytes {
                let batch = input.try_next().await?;
                has_ended = batch.is_none();
                bytes +=
                    batch.as_ref().map_or(0, |batch| bytes_of(batch.columns()) + batch.num_rows() * size_of::<u64>());
                batches.extend(batch);
            }
            let Some(schema) = batches.first().map(RecordBatch::schema) else { break };
            let all = concat_batches(&schema, &std::mem::take(&mut batches))?;
            let mut encoded = Vec::new();
            for (rows, segments) in self.rows_by_bucket(&all)?.into_iter().zip(&mut buckets) {
                if rows.is_empty() {
                    continue;
                }
                let rows = UInt32Array::from(rows);
                let part =
                    if all.num_columns() == 0 { all.slice(0, rows.len()) } else { take_record_batch(&all, &rows)? };
                encoded.clear();
                StreamWriter::try_new(&mut encoded, &schema)?.write(&part)?;
                (&*file).write_all(&encoded).map_err(failed)?;
                segments.push(Segment {
                    file: file.clone(),
                    place: length..length + encoded.len() as u64,
                    rows: rows.len(),
                });
                length += encoded.len() as u64;
            }
        }
        Ok(buckets)
    }

    fn rows_by_bucket(&self, batch: &RecordBatch) -> Result<Vec<Vec<u32>>> {
        let evaluate = |key: &Arc<dyn PhysicalExpr>| key.evaluate(batch)?.into_array(batch.num_rows());
        let keys: Vec<ArrayRef> = self.keys.iter().map(evaluate).collect::<Result<_>>()?;
        let mut hashes = vec![0; batch.num_rows()];
        create_hashes(&keys, &RandomState::with_seed(self.seed), &mut hashes)?;
        for nulls in keys.iter().filter(|_| !self.nulls_match).filter_map(Array::logical_nulls) {
            (!nulls.inner()).set_indices().for_each(|row| hashes[row] = row as u64);
        }
        let mut buckets = vec![Vec::new(); BUCKETS];
        for (hash, row) in hashes.into_iter().zip(0..) {
            buckets[(hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - BUCKET_BITS)) as usize].push(row);
        }
        Ok(buckets)
    }
}
