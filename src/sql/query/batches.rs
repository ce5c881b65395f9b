//! Runs a physical plan on the worker threads, and hands its batches to a synchronous caller.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
#[cfg(not(feature = "workers"))]
use datafusion::physical_plan::execute_stream;
use futures::channel::mpsc::{Receiver, Sender, channel};
use futures::{FutureExt, SinkExt, StreamExt};
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;

use crate::error::{Error, ErrorKind, Result};
use crate::monitor::Monitor;
#[cfg(feature = "workers")]
use crate::sql::remote::execute_stream;
use crate::store::PerProcess;

const CANCEL_CHECK_INTERVAL: Duration = Duration::from_millis(20);
/// Expressions are evaluated by recursion. Only the pages that are touched cost memory.
const WORKER_STACK_BYTES: usize = 64 << 20;

/// The process has one set of workers, so that more sessions do not mean more threads than cores.
pub(super) fn runtime() -> Result<&'static Runtime> {
    query_threads(None)
}

/// The first call starts them: so many, or one for each core.
pub(crate) fn query_threads(count: Option<usize>) -> Result<&'static Runtime> {
    static RUNTIME: PerProcess<Runtime> = PerProcess::unstarted();
    RUNTIME.get_or_start(|| {
        let mut builder = Builder::new_multi_thread();
        if let Some(count) = count {
            builder.worker_threads(count);
        }
        builder
            .thread_name("firndb-query")
            .thread_stack_size(WORKER_STACK_BYTES)
            .enable_time()
            .build()
            .map_err(|cause| Error::new(ErrorKind::Io, format!("cannot start the query threads: {cause}")))
    })
}

/// A query's result as it is produced. It ends after an error, and dropping it stops the query.
pub(crate) struct Batches {
    schema: SchemaRef,
    receiver: Receiver<Result<RecordBatch>>,
    task: Option<JoinHandle<()>>,
}

impl Batches {
    /// With `begins_here` the plan runs on this thread until it has to wait, and a small one is done by then. Nothing
    /// interrupts it meanwhile, so its operators must notice a cancellation themselves, as a table's scan does.
    pub(super) fn start(
        plan: Arc<dyn ExecutionPlan>,
        context: Arc<TaskContext>,
        monitor: Monitor,
        begins_here: bool,
    ) -> Result<Self> {
        // Operators disagree about nullability and metadata; callers should see one schema.
        let plain = |field: &Arc<Field>| Field::new(field.name(), field.data_type().clone(), true);
        let schema = Arc::new(Schema::new(plan.schema().fields().iter().map(plain).collect::<Vec<_>>()));
        let (mut sender, receiver) = channel(1);
        let work = AssertUnwindSafe(produce(plan, context, Arc::clone(&schema), monitor, sender.clone()));
        let mut work = Box::pin(async move {
            if let Err(error) = work.catch_unwind().await.unwrap_or_else(|panic| Err(panic_error(&*panic))) {
                // If this fails, nobody is left to tell.
                _ = sender.send(Err(error)).await;
            }
        });
        let _workers = runtime()?.enter();
        let is_done = begins_here && work.as_mut().now_or_never().is_some();
        Ok(Self { schema, receiver, task: (!is_done).then(|| tokio::spawn(work)) })
    }

    pub fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }
}

async fn produce(
    plan: Arc<dyn ExecutionPlan>,
    context: Arc<TaskContext>,
    schema: SchemaRef,
    monitor: Monitor,
    mut sender: Sender<Result<RecordBatch>>,
) -> Result<()> {
    let mut stream = execute_stream(plan, context)?;
    loop {
        monitor.check_cancelled()?;
        let Ok(next) = tokio::time::timeout(CANCEL_CHECK_INTERVAL, stream.next()).await else { continue };
        let Some(batch) = next.transpose()? else { return Ok(()) };
        let (_, columns, rows) = batch.into_parts();
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(Arc::clone(&schema), columns, &options)?;
        if rows > 0 && sender.send(Ok(batch)).await.is_err() {
            return Ok(());
        }
    }
}

pub(in crate::sql) fn panic_error(panic: &(dyn Any + Send)) -> Error {
    let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    // Arrow panics, instead of failing, when one batch's strings pass what its offsets can address.
    if message.is_some_and(|message| message.contains("offset overflow")) {
        return Error::batch_too_large();
    }
    Error::internal(message.unwrap_or("the query panicked"))
}

impl Iterator for Batches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        futures::executor::block_on(self.receiver.next())
    }
}

impl Drop for Batches {
    fn drop(&mut self) {
        self.task.iter().for_each(JoinHandle::abort);
    }
}
