//! Reads Avro container files.
//!
//! The library takes a truncated file for a whole one, checks no sync markers, and never returns from a block that is
//! longer than its records. So the blocks are told apart here, and given to it one at a time.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use arrow_avro::reader::{ReaderBuilder, read_header_info};

use super::{Batches, Opened, decoding};
use crate::error::Result;
use crate::sql::files::FileType::Avro;
use crate::sql::files::source::{BATCH_BYTES, BATCH_ROWS};

/// The largest count of records, as Avro writes it.
const ENDLESS: [u8; 10] = *b"\xfe\xff\xff\xff\xff\xff\xff\xff\xff\x01";
const SYNC_BYTES: usize = 16;

pub(super) fn open(file: File) -> Result<Opened> {
    let mut blocks = decoding(Avro, || Blocks::open(BufReader::new(file)))?;
    let schema = blocks.schema.clone();
    let read = |columns: Vec<usize>| {
        let next =
            move || decoding(Avro, || blocks.next_batch()?.map(|it| it.project(&columns)).transpose()).transpose();
        Ok(Box::new(std::iter::from_fn(next)) as Batches)
    };
    Ok(Opened { schema, is_ours: true, read: Box::new(read) })
}

struct Blocks {
    file: BufReader<File>,
    /// It ends with the sync marker.
    header: Vec<u8>,
    schema: SchemaRef,
}

impl Blocks {
    fn open(mut file: BufReader<File>) -> Result<Self, ArrowError> {
        file.rewind()?;
        let mut header = vec![0; read_header_info(&mut file)?.header_len() as usize];
        file.rewind()?;
        file.read_exact(&mut header)?;
        let schema = ReaderBuilder::new().build(&header[..])?.schema();
        Ok(Self { file, header, schema })
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>, ArrowError> {
        let (mut batches, mut rows, mut bytes) = (Vec::new(), 0, 0);
        while rows < BATCH_ROWS && bytes < BATCH_BYTES && !self.file.fill_buf()?.is_empty() {
            if let Some(batch) = self.next_block()? {
                (rows, bytes) = (rows + batch.num_rows(), bytes + batch.get_array_memory_size());
                batches.push(batch);
            }
        }
        (rows > 0).then(|| concat_batches(&self.schema, &batches)).transpose()
    }

    fn next_block(&mut self) -> Result<Option<RecordBatch>, ArrowError> {
        let count = self.length(&mut Vec::new())?;
        // With a count that never runs out, the library tries to decode what is left over, and so shows it.
        let mut block = ENDLESS.to_vec();
        let length = self.length(&mut block)? + SYNC_BYTES as u64;
        let read = self.file.by_ref().take(length).read_to_end(&mut block)?;
        if read as u64 != length || block.last_chunk::<SYNC_BYTES>() != self.header.last_chunk() {
            return Err(io::Error::other("a block does not end with the sync marker").into());
        }
        let builder = ReaderBuilder::new().with_batch_size(count.max(1) as usize);
        let mut reader = builder.build(Read::chain(&self.header[..], &block[..]))?;
        let batch = reader.next().transpose()?;
        if batch.as_ref().map_or(0, RecordBatch::num_rows) as u64 != count || reader.next().is_some() {
            return Err(io::Error::other("a block does not hold as many records as it says").into());
        }
        Ok(batch)
    }

    /// Reads a number that cannot be negative, and appends its bytes to `written`.
    fn length(&mut self, written: &mut Vec<u8>) -> io::Result<u64> {
        let mut zigzag = 0;
        for shift in (0..63).step_by(7) {
            let mut byte = [0];
            self.file.read_exact(&mut byte)?;
            written.extend(byte);
            zigzag |= u64::from(byte[0] & 0x7f) << shift;
            if byte[0] < 0x80 {
                return if zigzag % 2 == 0 { Ok(zigzag / 2) } else { Err(io::Error::other("a length is negative")) };
            }
        }
        Err(io::Error::other("a length is impossible"))
    }
}
