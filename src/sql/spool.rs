//! Rows that are kept to be read again, any number of times: in memory while they are few, else in a temporary file.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::datasource::provider_as_source;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use parking_lot::Mutex;

use crate::error::{Error, Result};
use crate::types::record_batch;

const MAX_BYTES_IN_MEMORY: usize = 2 << 20;

#[derive(Clone, Debug)]
pub(crate) struct Spool {
    pub schema: SchemaRef,
    /// The first batches. The file has the rest.
    held: Vec<RecordBatch>,
    file: Option<Arc<Mutex<File>>>,
}

/// A spool that is still being written.
pub(super) struct Filling {
    schema: SchemaRef,
    held: Vec<RecordBatch>,
    bytes: usize,
    writer: Option<StreamWriter<File>>,
}

fn failed(cause: ArrowError) -> Error {
    Error::from(cause).within("cannot keep the rows in a temporary file")
}

impl Filling {
    pub fn new(schema: SchemaRef) -> Self {
        Self { schema, held: Vec::new(), bytes: 0, writer: None }
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.bytes = self.bytes.saturating_add(size_of::<RecordBatch>() + batch.get_array_memory_size());
        if self.bytes <= MAX_BYTES_IN_MEMORY {
            let columns = batch.columns().to_vec();
            return record_batch(&self.schema, columns, batch.num_rows()).map(|batch| self.held.push(batch));
        }
        let create = || StreamWriter::try_new(tempfile::tempfile()?, &self.schema);
        let writer = self.writer.take().map_or_else(create, Ok).map_err(failed)?;
        self.writer.insert(writer).write(batch).map_err(failed)
    }

    pub fn finish(self) -> Result<Spool> {
        let file = self.writer.map(StreamWriter::into_inner).transpose().map_err(failed)?;
        Ok(Spool { schema: self.schema, held: self.held, file: file.map(|file| Arc::new(Mutex::new(file))) })
    }
}

impl Spool {
    pub fn fill(schema: SchemaRef, batches: impl IntoIterator<Item = Result<RecordBatch>>) -> Result<Self> {
        Self::fill_from(schema, |emit| batches.into_iter().try_for_each(|batch| emit(batch?)))
    }

    pub fn fill_from(
        schema: SchemaRef,
        produce: impl FnOnce(&mut dyn FnMut(RecordBatch) -> Result<()>) -> Result<()>,
    ) -> Result<Self> {
        let mut filling = Filling::new(schema);
        produce(&mut |batch| filling.write(&batch))?;
        filling.finish()
    }

    /// A plan that reads the rows. Their columns have no qualifier.
    pub fn plan(self) -> Result<LogicalPlan> {
        let table = StreamingTable::try_new(self.schema.clone(), vec![Arc::new(self)])?;
        let rows = LogicalPlanBuilder::scan("SPOOL", provider_as_source(Arc::new(table)), None)?;
        let names = rows.schema().columns().into_iter().map(|column| Expr::Column(column.clone()).alias(column.name));
        Ok(rows.project(names)?.build()?)
    }

    pub fn batches(&self) -> Box<dyn Iterator<Item = Result<RecordBatch>> + Send> {
        let held = self.held.clone().into_iter().map(Ok);
        match self.file.clone().map(|file| StreamReader::try_new(Reading { file, position: 0 }, None)).transpose() {
            Ok(reader) => Box::new(held.chain(reader.into_iter().flatten().map(|batch| Ok(batch?)))),
            Err(cause) => Box::new(std::iter::once(Err(cause.into()))),
        }
    }
}

impl PartitionStream for Spool {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batches = futures::stream::iter(self.batches().map(|batch| Ok(batch?)));
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches))
    }
}

/// One reader's place in the file that all share.
struct Reading {
    file: Arc<Mutex<File>>,
    position: u64,
}

impl Read for Reading {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let mut file = self.file.lock();
        file.seek(SeekFrom::Start(self.position))?;
        file.read(buffer).inspect(|length| self.position += *length as u64)
    }
}
