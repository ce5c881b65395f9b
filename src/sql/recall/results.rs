//! Copies of results, as Arrow IPC streams in memory or in a file, and RESULT_SCAN, which reads them.

use std::collections::HashSet;
use std::io::Cursor;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, Schema, SchemaRef};
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use bytes::Bytes;
use datafusion::catalog::TableProvider;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::common::ScalarValue;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;

use super::history;
use crate::error::{Error, ErrorKind, Result};
use crate::sql::constant::Constant;
use crate::sql::context::Context;
use crate::sql::session_functions;
use crate::store::{NewResult, ResultFiles};
use crate::types::record_batch;
use crate::version::StatementId;

/// A result of up to this size needs no file unless it is to be cached.
const MAX_BYTES_IN_MEMORY: usize = 1 << 20;
const MAX_RESULT_BYTES: u64 = 128 << 20;
/// Up to this size, batches are kept as they are. Most results are never read again, so encoding them can wait.
const MAX_BYTES_UNENCODED: usize = 4 << 10;

/// Where a result can be read again. It may be in both places.
#[derive(Clone, Default)]
pub(super) struct Whereabouts {
    pub memory: Option<InMemory>,
    pub file: Option<String>,
}

#[derive(Clone)]
pub(super) enum InMemory {
    Encoded(Bytes),
    Unencoded(SchemaRef, Vec<RecordBatch>),
}

impl InMemory {
    pub fn size(&self) -> usize {
        match self {
            Self::Encoded(bytes) => bytes.len(),
            Self::Unencoded(schema, batches) => schema.fields().size() + size_of_batches(batches),
        }
    }

    fn into_bytes(self) -> Result<Bytes> {
        match self {
            Self::Encoded(bytes) => Ok(bytes),
            Self::Unencoded(schema, batches) => {
                let mut encoder = StreamWriter::try_new(Vec::new(), &schema)?;
                batches.iter().try_for_each(|batch| encoder.write(batch))?;
                Ok(encoder.into_inner()?.into())
            }
        }
    }
}

fn size_of_batches(batches: &[RecordBatch]) -> usize {
    batches.iter().map(|batch| size_of::<RecordBatch>() + batch.get_array_memory_size()).sum()
}

/// Copies a result while it streams past.
pub(super) struct ResultCopy {
    files: ResultFiles,
    id: StatementId,
    cache_name: Option<String>,
    schema: SchemaRef,
    unencoded: Vec<RecordBatch>,
    encoder: Option<StreamWriter<Vec<u8>>>,
    file: Option<NewResult>,
}

impl ResultCopy {
    pub fn new(files: &ResultFiles, schema: SchemaRef, id: StatementId, cache_name: Option<String>) -> Self {
        Self { files: files.clone(), id, cache_name, schema, unencoded: Vec::new(), encoder: None, file: None }
    }

    pub fn push(mut self, batch: &RecordBatch) -> Result<Self> {
        self.unencoded.push(batch.clone());
        if self.encoder.is_none() && size_of_batches(&self.unencoded) <= MAX_BYTES_UNENCODED {
            return Ok(self);
        }
        let mut encoder = self.encode()?;
        if encoder.get_ref().len() > MAX_BYTES_IN_MEMORY {
            self.file = Some(self.write_out(encoder.get_ref())?);
            encoder.get_mut().clear();
        }
        Ok(Self { encoder: Some(encoder), ..self })
    }

    fn encode(&mut self) -> Result<StreamWriter<Vec<u8>>> {
        let mut encoder = self.encoder.take().map_or_else(|| StreamWriter::try_new(Vec::new(), &self.schema), Ok)?;
        self.unencoded.drain(..).try_for_each(|batch| encoder.write(&batch))?;
        Ok(encoder)
    }

    fn name(&self) -> String {
        self.cache_name.clone().unwrap_or_else(|| self.id.to_string())
    }

    fn write_out(&mut self, pending: &[u8]) -> Result<NewResult> {
        let mut file = self.file.take().map_or_else(|| self.files.create(&self.name()), Ok)?;
        if file.written_bytes() + pending.len() as u64 > MAX_RESULT_BYTES {
            return Err(Error::new(ErrorKind::LimitExceeded, "the result is too large to keep"));
        }
        file.write(pending).map(|()| file)
    }

    pub fn finish(mut self) -> Result<Whereabouts> {
        if self.encoder.is_none() && self.cache_name.is_none() {
            return Ok(Whereabouts { memory: Some(InMemory::Unencoded(self.schema, self.unencoded)), file: None });
        }
        let (rest, is_small) = (self.encode()?.into_inner()?, self.file.is_none());
        let is_filed =
            (self.cache_name.is_some() || !is_small) && self.write_out(&rest).and_then(NewResult::publish).is_ok();
        let memory = is_small.then(|| InMemory::Encoded(Bytes::copy_from_slice(&rest)));
        Ok(Whereabouts { memory, file: is_filed.then(|| self.name()) })
    }
}

/// A result that is ready to be read again.
#[derive(Debug)]
pub(crate) struct SavedResult {
    pub schema: SchemaRef,
    bytes: Bytes,
    file: Option<String>,
}

impl SavedResult {
    pub(super) fn open(files: &ResultFiles, name: &str) -> Option<Self> {
        Self::decode(files.open(name)?, Some(name.to_owned()))
    }

    fn decode(bytes: Bytes, file: Option<String>) -> Option<Self> {
        let schema = StreamReader::try_new(&bytes[..], None).ok()?.schema();
        Some(Self { schema, bytes, file })
    }

    pub(super) fn whereabouts(&self) -> Whereabouts {
        let memory =
            (self.bytes.len() <= MAX_BYTES_IN_MEMORY).then(|| InMemory::Encoded(Bytes::copy_from_slice(&self.bytes)));
        Whereabouts { memory, file: self.file.clone() }
    }

    pub fn batches(&self) -> Box<dyn Iterator<Item = Result<RecordBatch>> + Send> {
        let reader = match StreamReader::try_new(Cursor::new(self.bytes.clone()), None) {
            Ok(reader) => reader,
            Err(cause) => return Box::new(std::iter::once(Err(cause.into()))),
        };
        let schema = self.schema.clone();
        Box::new(reader.map(move |batch| {
            let (_, columns, rows) = batch?.into_parts();
            record_batch(&schema, columns, rows)
        }))
    }
}

impl PartitionStream for SavedResult {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batches = self.batches().map(|batch| batch.map_err(Into::into));
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), futures::stream::iter(batches)))
    }
}

pub(super) fn result_scan(
    context: &Context<'_>,
    positional: &[ScalarValue],
    named: &[(String, ScalarValue)],
) -> Result<Arc<dyn TableProvider>> {
    let id = match (positional, named) {
        ([position], []) if position.data_type().is_integer() => {
            session_functions::call(context, "LAST_QUERY_ID", positional)?
        }
        ([id], []) => id.clone(),
        _ => return Err(Error::invalid("RESULT_SCAN takes one query id; write RESULT_SCAN(LAST_QUERY_ID())")),
    };
    if id.is_null() {
        return Err(Error::invalid("the query id of RESULT_SCAN is NULL; run the statement first, in this session"));
    }
    let text = Constant::new("the query id of RESULT_SCAN", id).text()?;
    let Some(id) = StatementId::parse(&text, context.statement.engine().catalog.identity) else {
        return Err(Error::new(
            ErrorKind::NotFound,
            format!("'{text}' is not the id of a statement on this database; LAST_QUERY_ID and QUERY_HISTORY give ids"),
        ));
    };
    let saved = find(context, id)?.ok_or_else(|| {
        let causes = format!(
            "it failed, was not read to the end, has expired, is over {} MiB, or was kept only by another session",
            MAX_RESULT_BYTES >> 20
        );
        Error::new(
            ErrorKind::NotFound,
            format!("the result of statement {id} is not available: {causes}; run it again"),
        )
    })?;
    let saved = SavedResult { schema: with_distinct_names(&saved.schema), ..saved };
    Ok(Arc::new(StreamingTable::try_new(saved.schema.clone(), vec![Arc::new(saved)])?))
}

fn find(context: &Context<'_>, id: StatementId) -> Result<Option<SavedResult>> {
    let recorder = &context.settings.recorder;
    let file = match recorder.own_result(id) {
        Some(Whereabouts { memory: Some(kept), .. }) => return Ok(SavedResult::decode(kept.into_bytes()?, None)),
        Some(Whereabouts { file, .. }) => file,
        None => history::result_file(context, id)?,
    };
    Ok(file.and_then(|name| SavedResult::open(&recorder.files, &name)))
}

/// A name that repeats gets a number: `ID`, `ID_1`.
fn with_distinct_names(schema: &Schema) -> SchemaRef {
    let mut taken: HashSet<String> = schema.fields().iter().map(|field| field.name().clone()).collect();
    let mut seen = HashSet::new();
    let distinct = |field: &Arc<Field>| {
        let name = field.name();
        let numbered = || (1..).map(|number| format!("{name}_{number}")).find(|other| taken.insert(other.clone()));
        let renamed = (!seen.insert(name.clone())).then(numbered).flatten();
        Field::clone(field).with_name(renamed.as_ref().unwrap_or(name))
    };
    Arc::new(Schema::new(schema.fields().iter().map(distinct).collect::<Vec<_>>()))
}
