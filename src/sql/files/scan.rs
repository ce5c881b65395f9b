//! Presents files to DataFusion as one stream of rows in file order, decoded a little ahead of the reader.
//!
//! Order matters, because a table loaded from a file is pruned by it. Text is decoded in chunks and put back in order. Parquet is
//! divided by column: each *lane* decodes some columns of every row on its own thread, and the lanes' batches are joined side by side.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use arrow::array::timezone::Tz;
use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result as PlanResult, Statistics};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, StatisticsArgs,
};
use futures::TryStreamExt;
use tokio::sync::mpsc;

use super::parallel::STACK_BYTES;
use super::source::{Chunk, Files, ReadRequest};
use crate::error::{Error, Result};
use crate::monitor::Monitor;
use crate::types::UTC;

const BATCHES_AHEAD: usize = 2;

#[derive(Clone, Debug)]
pub(super) struct FileTable {
    pattern: String,
    files: Arc<dyn Files>,
    schema: SchemaRef,
    monitor: Monitor,
}

impl FileTable {
    pub fn new(pattern: &str, files: Arc<dyn Files>, monitor: Monitor) -> Self {
        let fields = files.columns().iter().map(|column| {
            Field::new(&column.name, column.column_type.as_ref().map_or(DataType::Utf8, |known| known.to_arrow()), true)
        });
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        Self { pattern: pattern.to_owned(), files, schema, monitor }
    }
}

#[async_trait]
impl TableProvider for FileTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    fn statistics(&self) -> Option<Statistics> {
        Some(Statistics::new_unknown(&self.schema).with_num_rows(self.files.row_count()))
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> PlanResult<Arc<dyn ExecutionPlan>> {
        let columns = projection.cloned().unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        let schema = Arc::new(self.schema.project(&columns)?);
        for &column in &columns {
            self.files.columns()[column].column_type.clone()?;
        }
        let properties = Arc::new(PlanProperties::new(
            EquivalenceProperties::new(schema),
            Partitioning::UnknownPartitioning(1),
            EmissionType::Incremental,
            Boundedness::Bounded,
        ));
        Ok(Arc::new(FileScan { table: self.clone(), columns, limit: limit.unwrap_or(usize::MAX), properties }))
    }
}

#[derive(Debug)]
struct FileScan {
    table: FileTable,
    columns: Vec<usize>,
    limit: usize,
    properties: Arc<PlanProperties>,
}

impl FileScan {
    fn row_count(&self) -> Precision<usize> {
        self.table.files.row_count().map(|rows| rows.min(self.limit))
    }

    /// The thread ends when its receiver is dropped.
    fn start_lane(&self, columns: Vec<usize>, zone: Tz) -> Result<Lane> {
        let (sender, chunks) = mpsc::channel(BATCHES_AHEAD);
        let request = ReadRequest { columns: columns.clone(), limit: self.limit, zone };
        let files = self.table.files.clone();
        let decode = move || {
            let send = |message| sender.blocking_send(message).map_err(Error::internal);
            let outcome = files.read(&request, &mut |chunk| send(Ok(Some(chunk))));
            send(outcome.map(|()| None))
        };
        std::thread::Builder::new()
            .name("firndb-file".into())
            .stack_size(STACK_BYTES)
            .spawn(decode)
            .map_err(Error::internal)?;
        Ok(Lane { columns, chunks })
    }
}

impl DisplayAs for FileScan {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<&str> = self.columns.iter().map(|&at| self.table.schema.field(at).name().as_str()).collect();
        write!(f, "FileScan: files={}, columns=[{}]", self.table.pattern, names.join(", "))?;
        if self.limit < usize::MAX {
            write!(f, ", limit={}", self.limit)?;
        }
        Ok(())
    }
}

impl ExecutionPlan for FileScan {
    fn name(&self) -> &str {
        "FileScan"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> PlanResult<TreeNodeRecursion>,
    ) -> PlanResult<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> PlanResult<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn statistics_from_inputs(&self, _: &[Arc<Statistics>], _: &StatisticsArgs) -> PlanResult<Arc<Statistics>> {
        Ok(Arc::new(Statistics::new_unknown(&self.schema()).with_num_rows(self.row_count())))
    }

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> PlanResult<SendableRecordBatchStream> {
        let zone = context.session_config().options().execution.time_zone.as_deref().unwrap_or(UTC).parse()?;
        let lanes = self.table.files.lanes(&self.columns).into_iter().map(|columns| self.start_lane(columns, zone));
        let reader = Reader {
            lanes: lanes.collect::<Result<_>>()?,
            columns: self.columns.clone(),
            schema: self.schema(),
            rows_wanted: self.limit,
            monitor: self.table.monitor.clone(),
        };
        let rows_planned = self.row_count().get_value().map_or(0, |&rows| rows as u64);
        self.table.monitor.record(|stats| stats.rows_planned += rows_planned);
        let batches = futures::stream::try_unfold(reader, |mut reader| async move {
            Ok::<_, Error>(reader.next_batch().await?.map(|batch| (batch, reader)))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches.err_into())))
    }
}

struct Lane {
    columns: Vec<usize>,
    /// Ends with `None`, so that a thread that dies is not taken for the end of the files.
    chunks: mpsc::Receiver<Result<Option<Chunk>>>,
}

struct Reader {
    lanes: Vec<Lane>,
    columns: Vec<usize>,
    schema: SchemaRef,
    rows_wanted: usize,
    monitor: Monitor,
}

impl Reader {
    async fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        self.monitor.check_cancelled()?;
        if self.rows_wanted == 0 {
            return Ok(None);
        }
        let mut rows = None;
        let mut decoded = HashMap::new();
        for lane in &mut self.lanes {
            let message = lane.chunks.recv().await.ok_or_else(|| Error::internal("a file reader stopped early"))?;
            if let Some(chunk) = message? {
                rows = Some(chunk.rows);
                decoded.extend(lane.columns.iter().copied().zip(chunk.arrays));
            }
        }
        let Some(rows) = rows else { return Ok(None) };
        let arrays = self.columns.iter().filter_map(|column| decoded.get(column).cloned()).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options)?;
        let rows = rows.min(self.rows_wanted);
        self.rows_wanted -= rows;
        self.monitor.record(|stats| stats.rows_visited += rows as u64);
        Ok(Some(batch.slice(0, rows)))
    }
}
