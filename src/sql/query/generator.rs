//! `GENERATOR(ROWCOUNT => n)`: rows that hold only their own number, made as they are asked for.

use std::sync::Arc;

use arrow::array::{Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::{Result, Statistics};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;

use crate::monitor::Monitor;

pub(super) fn table(rows: i64, monitor: Monitor) -> impl TableProvider {
    Generator { rows, schema: Arc::new(Schema::new(vec![Field::new("SEQ", DataType::Int64, false)])), monitor }
}

#[derive(Clone, Debug)]
struct Generator {
    rows: i64,
    schema: SchemaRef,
    monitor: Monitor,
}

#[async_trait]
impl TableProvider for Generator {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    fn statistics(&self) -> Option<Statistics> {
        Some(Statistics::new_unknown(&self.schema).with_num_rows(Precision::Inexact(self.rows.max(0) as usize)))
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let table = StreamingTable::try_new(Arc::clone(&self.schema), vec![Arc::new(self.clone())])?;
        table.scan(session, projection, filters, limit).await
    }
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
