//! The public way to read: describe a scan, then iterate over its batches.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use super::{Rows, ScanPlan};
use crate::error::Result;
use crate::prune::Predicate;
use crate::store::Pipeline;
use crate::types::{Column, Identifier, find_column};
use crate::{Monitor, Stats};

/// Fewer rows than this are read on the caller's thread.
const HAND_OVER_ROWS: u32 = 4096;

/// Reading ahead may take a quarter of the working memory, and a task holds up to a row group.
const MEMORY_PER_TASK: u64 = 64 << 20;

/// A read that has not started. The filter both prunes and is applied exactly.
///
/// ```
/// # use firndb::arrow::{array::record_batch, datatypes as arrow_schema};
/// # let directory = tempfile::tempdir()?;
/// # let db = firndb::Database::open(directory.path())?;
/// # let rows = record_batch!(("id", Int64, [1, 2, 3]))?;
/// # let orders = db.create_table("orders", &firndb::TableSpec::from_arrow(&rows.schema())?)?;
/// orders.append([record_batch!(("id", Int64, [1, 2]))?])?;
/// orders.append([record_batch!(("id", Int64, [3, 4]))?])?;
///
/// let mut batches = orders.snapshot()?.scan().columns(["id"]).filter(firndb::col("id").gt(3)).run()?;
/// let found = batches.by_ref().collect::<Result<Vec<_>, _>>()?;
/// assert_eq!(found, [record_batch!(("id", Int64, [4]))?]);
/// assert_eq!((batches.stats().partitions_total, batches.stats().partitions_scanned), (2, 1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "a scan does nothing until it is run"]
pub struct Scan {
    rows: Rows,
    columns: Option<Vec<String>>,
    predicate: Predicate,
    with_row_ids: bool,
    prunes: bool,
}

impl Scan {
    pub(super) fn new(rows: Rows) -> Self {
        Self { rows, columns: None, predicate: Predicate::all(), with_row_ids: false, prunes: true }
            .monitor(&Monitor::default())
    }

    /// Returns only these columns, in this order.
    pub fn columns(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { columns: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Returns only the rows for which this, and any earlier filter, is true.
    pub fn filter(self, predicate: Predicate) -> Self {
        Self { predicate: self.predicate.and(predicate), ..self }
    }

    /// Adds a last column, `METADATA$ROW_ID`, with the id that each row keeps for life.
    pub fn with_row_ids(self) -> Self {
        Self { with_row_ids: true, ..self }
    }

    /// Tests every row and consults no statistics. The rows are the same; only the cost differs.
    pub fn without_pruning(self) -> Self {
        Self { prunes: false, ..self }
    }

    /// Counts the work on `monitor`, which can also cancel it.
    pub fn monitor(mut self, monitor: &Monitor) -> Self {
        self.rows.source_mut().monitor = monitor.clone();
        self
    }

    /// Starts reading. Batches are decoded a little ahead, in parallel, and come in the table's order.
    pub fn run(self) -> Result<Batches> {
        let available = self.rows.columns();
        let in_table = |error: crate::Error| error.within(&self.rows.source().table);
        let find = |name: &String| {
            find_column(&available, &Identifier::lenient(name)).map(|position| available[position].clone())
        };
        let mut columns = match &self.columns {
            Some(names) => names.iter().map(find).collect::<Result<_>>().map_err(in_table)?,
            None => available.clone(),
        };
        if self.with_row_ids && !columns.contains(&Column::row_id_text()) {
            columns.push(Column::row_id_text());
        }
        let filter = self.predicate.bind(&available).map_err(in_table)?;
        Ok(Batches::new(self.rows.plan(columns, filter, self.prunes)?))
    }

    /// Counts the rows. Partitions that the filter keeps whole are not read.
    pub fn count(self) -> Result<u64> {
        Self { columns: Some(Vec::new()), with_row_ids: false, ..self }
            .run()?
            .map(|batch| Ok(batch?.num_rows() as u64))
            .sum()
    }
}

/// The batches of a running scan. It ends after its first error.
pub struct Batches {
    plan: Arc<ScanPlan>,
    next_task: usize,
    reading: Pipeline<Vec<RecordBatch>>,
    ready: VecDeque<RecordBatch>,
}

impl Batches {
    pub(crate) fn new(plan: Arc<ScanPlan>) -> Self {
        Self { reading: Pipeline::new(&plan.source.engine.workers), plan, next_task: 0, ready: VecDeque::new() }
    }

    /// The schema of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.plan.schema().clone()
    }

    /// What has been read so far.
    pub fn stats(&self) -> Stats {
        self.plan.source.monitor.stats()
    }

    fn read_ahead(&mut self) {
        let engine = &self.plan.source.engine;
        let window = engine.workers.threads().min((engine.working_memory() / MEMORY_PER_TASK).max(1) as usize) + 1;
        while self.reading.len() < window && self.next_task < self.plan.tasks.len() {
            let (plan, index) = (self.plan.clone(), self.next_task);
            let is_worth_a_thread = plan.tasks.len() > 1 && plan.tasks[index].positions.len() as u32 >= HAND_OVER_ROWS;
            self.reading.submit(is_worth_a_thread, move || plan.read(&plan.tasks[index], None));
            self.next_task += 1;
        }
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_empty() {
            self.read_ahead();
            match self.reading.pop()? {
                Ok(batches) => self.ready = batches.into(),
                Err(error) => {
                    self.next_task = self.plan.tasks.len();
                    self.reading = Pipeline::new(&self.plan.source.engine.workers);
                    return Some(Err(error));
                }
            }
        }
        self.ready.pop_front().map(Ok)
    }
}
