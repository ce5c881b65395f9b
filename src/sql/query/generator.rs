//! `GENERATOR(ROWCOUNT => n)`: rows that hold only their own number, made as they are asked for.

use std::sync::Arc;

use arrow::array::{Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::streaming::StreamingTable;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;

use crate::error::Result;
use crate::monitor::Monitor;

pub(super) fn table(rows: i64, monitor: Monitor) -> Result<StreamingTable> {
    let schema = Arc::new(Schema::new(vec![Field::new("SEQ", DataType::Int64, false)]));
    Ok(StreamingTable::try_new(Arc::clone(&schema), vec![Arc::new(Generator { rows, schema, monitor })])?)
}

#[derive(Debug)]
struct Generator {
    rows: i64,
    schema: SchemaRef,
    monitor: Monitor,
}

impl PartitionStream for Generator {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let (rows, schema, monitor) = (self.rows, Arc::clone(&self.schema), self.monitor.clone());
        let batch_rows = context.session_config().batch_size();
        monitor.record(|stats| stats.rows_planned = stats.rows_planned.saturating_add(rows.unsigned_abs()));
        let batches = (0..rows).step_by(batch_rows).map(move |start| {
            monitor.check_cancelled()?;
            let numbers = Int64Array::from_iter_values((start..rows).take(batch_rows));
            monitor.record(|stats| stats.rows_visited += numbers.len() as u64);
            Ok(RecordBatch::try_new(Arc::clone(&schema), vec![Arc::new(numbers)])?)
        });
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), futures::stream::iter(batches)))
    }
}
