//! Rows that are kept to be read again, any number of times: in memory while they are few, else in a temporary file.

use std::io::{Read, Seek, SeekFrom};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use parking_lot::Mutex;
use tempfile::SpooledTempFile;

use crate::error::{Error, Result};

const MAX_BYTES_IN_MEMORY: usize = 1 << 20;

#[derive(Clone)]
pub(crate) struct Spool {
    pub schema: SchemaRef,
    file: Arc<Mutex<SpooledTempFile>>,
}

impl Spool {
    pub fn fill(schema: SchemaRef, batches: impl IntoIterator<Item = Result<RecordBatch>>) -> Result<Self> {
        Self::fill_from(schema, |emit| batches.into_iter().try_for_each(|batch| emit(batch?)))
    }

    pub fn fill_from(
        schema: SchemaRef,
        produce: impl FnOnce(&mut dyn FnMut(RecordBatch) -> Result<()>) -> Result<()>,
    ) -> Result<Self> {
        let failed = |cause| Error::from(cause).within("cannot keep the rows in a temporary file");
        let mut writer = StreamWriter::try_new(SpooledTempFile::new(MAX_BYTES_IN_MEMORY), &schema).map_err(failed)?;
        produce(&mut |batch| writer.write(&batch).map_err(failed))?;
        Ok(Self { schema, file: Arc::new(Mutex::new(writer.into_inner().map_err(failed)?)) })
    }

    pub fn batches(&self) -> Box<dyn Iterator<Item = Result<RecordBatch>> + Send> {
        match StreamReader::try_new(Reading { file: self.file.clone(), position: 0 }, None) {
            Ok(reader) => Box::new(reader.map(|batch| Ok(batch?))),
            Err(cause) => Box::new(std::iter::once(Err(cause.into()))),
        }
    }
}

/// One reader's place in the file that all share.
struct Reading {
    file: Arc<Mutex<SpooledTempFile>>,
    position: u64,
}

impl Read for Reading {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let mut file = self.file.lock();
        file.seek(SeekFrom::Start(self.position))?;
        file.read(buffer).inspect(|length| self.position += *length as u64)
    }
}
