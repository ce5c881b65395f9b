//! A table whose rows a blocking function produces, on a thread of its own and a little ahead of the query.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Result as PlanResult;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};

use crate::error::{Error, Result};

const BATCHES_AHEAD: usize = 2;

/// Is told which columns are used, and passes on batches of all of them.
type Produce = dyn Fn(&[usize], &mut dyn FnMut(RecordBatch) -> Result<()>) -> Result<()> + Send + Sync;

#[derive(Clone)]
struct Produced {
    schema: SchemaRef,
    used: Vec<usize>,
    produce: Arc<Produce>,
}

pub(super) fn produced(
    schema: SchemaRef,
    produce: impl Fn(&[usize], &mut dyn FnMut(RecordBatch) -> Result<()>) -> Result<()> + Send + Sync + 'static,
) -> Arc<dyn TableProvider> {
    Arc::new(Produced { used: (0..schema.fields().len()).collect(), schema, produce: Arc::new(produce) })
}

impl fmt::Debug for Produced {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Produced").field("used", &self.used).finish_non_exhaustive()
    }
}

#[async_trait]
impl TableProvider for Produced {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> PlanResult<Arc<dyn ExecutionPlan>> {
        let rows = Arc::new(Self { used: projection.unwrap_or(&self.used).clone(), ..self.clone() });
        Ok(Arc::new(StreamingTableExec::try_new(self.schema.clone(), vec![rows], projection, [], false, limit)?))
    }
}

impl PartitionStream for Produced {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut stream = RecordBatchReceiverStreamBuilder::new(self.schema.clone(), BATCHES_AHEAD);
        let (sender, Self { used, produce, .. }) = (stream.tx(), self.clone());
        stream.spawn_blocking(move || {
            Ok(produce(&used, &mut |rows| sender.blocking_send(Ok(rows)).map_err(Error::internal))?)
        });
        stream.build()
    }
}
