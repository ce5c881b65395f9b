//! Rows that the program around a session holds, and that its queries read by name as they read files.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt64Array};
use arrow::compute::take;
use arrow::datatypes::SchemaRef;
use datafusion::common::TableReference;
use datafusion::common::stats::Precision;
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};

use super::scan::FileTable;
use super::source::{Chunk, FileColumn, Files, ReadRequest};
use crate::error::{Error, ErrorKind, Result};
use crate::monitor::Monitor;
use crate::table::TableSpec;
use crate::types::{Column, ColumnId, Name, conform, display_name, variant};

/// A longer batch is read in pieces, so that a query can share them out and can be cancelled between them.
const MAX_BATCH_ROWS: usize = 1 << 17;

/// Arrow data that a [`Session`](crate::Session) can [`register`](crate::Session::register).
pub trait BatchSource: Send + Sync {
    /// The schema of every batch.
    fn schema(&self) -> SchemaRef;

    /// How many rows there are, if that is known. It guides the order of joins.
    fn row_count(&self) -> Option<usize> {
        None
    }

    /// Reads the rows from the first. It is called each time that a statement reads them, on a thread of its own.
    fn batches(&self) -> Box<dyn Iterator<Item = Result<RecordBatch>> + '_>;
}

impl BatchSource for RecordBatch {
    fn schema(&self) -> SchemaRef {
        self.schema()
    }

    fn row_count(&self) -> Option<usize> {
        Some(self.num_rows())
    }

    fn batches(&self) -> Box<dyn Iterator<Item = Result<RecordBatch>> + '_> {
        Box::new(std::iter::once(Ok(self.clone())))
    }
}

/// What one session has registered.
#[derive(Clone, Default)]
pub(crate) struct Registrations(Vec<Arc<Registered>>);

impl Registrations {
    pub fn add(&mut self, name: &str, source: Box<dyn BatchSource>) -> Result<()> {
        let Ok([name]) = <[_; 1]>::try_from(Name::parse(name)?.0) else {
            return Err(Error::invalid(format!("{name} has a schema, and registered data is in none; leave it out")));
        };
        let refuse = |error: Error| error.within(format_args!("cannot register {}", display_name(&name.text)));
        let specs = TableSpec::from_arrow(&source.schema()).map_err(refuse)?.columns;
        let mut names = std::collections::HashSet::new();
        if let Some(repeated) = specs.iter().find(|spec| !names.insert(&spec.name)) {
            let repeated = display_name(&repeated.name);
            return Err(refuse(Error::invalid(format!("it has two columns named {repeated}; rename one of them"))));
        }
        let columns = specs.into_iter().map(|spec| FileColumn { name: spec.name, column_type: Ok(spec.column_type) });
        self.0.retain(|earlier| earlier.name != name.text);
        self.0.push(Arc::new(Registered { name: name.text, columns: columns.collect(), source }));
        Ok(())
    }

    pub fn remove(&mut self, name: &str) -> Result<()> {
        let name = Name::parse(name)?;
        let missing = || Error::new(ErrorKind::NotFound, format!("nothing is registered as {name}; check the name"));
        self.position(&name).map(|position| drop(self.0.remove(position))).ok_or_else(missing)
    }

    pub fn has(&self, name: &Name) -> bool {
        self.position(name).is_some()
    }

    /// `None` if nothing has the name.
    pub fn plan(&self, name: &Name, monitor: &Monitor) -> Option<Result<LogicalPlan>> {
        let rows = &self.0[self.position(name)?];
        let table = provider_as_source(Arc::new(FileTable::new(&rows.name, rows.clone(), monitor.clone())));
        let plan = LogicalPlanBuilder::scan(TableReference::bare(rows.name.as_str()), table, None);
        Some(plan.and_then(LogicalPlanBuilder::build).map_err(Into::into))
    }

    fn position(&self, name: &Name) -> Option<usize> {
        let [name] = &name.0[..] else { return None };
        name.find(self.0.iter().map(|rows| rows.name.as_str()))
    }
}

struct Registered {
    name: String,
    columns: Vec<FileColumn>,
    source: Box<dyn BatchSource>,
}

impl Registered {
    fn piece(&self, batch: &RecordBatch, start: usize, columns: &[usize]) -> Result<Chunk> {
        let rows = MAX_BATCH_ROWS.min(batch.num_rows() - start);
        // A slice would be charged to the query's memory at the size of the whole batch.
        let positions =
            (rows < batch.num_rows()).then(|| UInt64Array::from_iter_values(start as u64..(start + rows) as u64));
        let convert = |(array, &position): (&ArrayRef, &usize)| {
            let array = positions.as_ref().map_or_else(|| Ok(array.clone()), |rows| take(array, rows, None))?;
            let FileColumn { name, column_type } = &self.columns[position];
            conform(&array, &Column::new(ColumnId(0), name, column_type.clone()?))
        };
        let given = variant::unmarked(batch.project(columns)?)?;
        Ok(Chunk { rows, arrays: given.columns().iter().zip(columns).map(convert).collect::<Result<_>>()? })
    }
}

impl Files for Registered {
    fn columns(&self) -> &[FileColumn] {
        &self.columns
    }

    fn row_count(&self) -> Precision<usize> {
        self.source.row_count().map_or(Precision::Absent, Precision::Inexact)
    }

    fn read(&self, request: &ReadRequest, emit: &mut dyn FnMut(Chunk) -> Result<()>) -> Result<()> {
        let named = |error: Error| error.within(display_name(&self.name));
        for batch in self.source.batches() {
            let batch = batch.map_err(named)?;
            for start in (0..batch.num_rows()).step_by(MAX_BATCH_ROWS) {
                emit(self.piece(&batch, start, &request.columns).map_err(named)?)?;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Registered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Registered").field(&self.name).finish()
    }
}
