//! Runs a hash join: in memory if the side that it builds on turns out to fit, and else a bucket at a time.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::utils::memory::RecordBatchMemoryCounter;
use datafusion::common::{NullEquality, Result};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryReservation, UnboundedMemoryPool};
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::{SendableRecordBatchStream as Rows, TaskContext};
use datafusion::physical_plan::coop::make_cooperative;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, Partitioning};
use futures::future::{BoxFuture, try_join_all};
use futures::{FutureExt, Stream, StreamExt, TryStreamExt, stream};
use tokio::sync::watch;

use super::buckets::{BUCKETS, Division, Segment};
use super::supplied::SuppliedExec;
use crate::error::Error;

/// What a hash table takes for each row, at most.
const BYTES_PER_ROW: usize = 40;
const MAX_BUFFER_BYTES: usize = 8 << 20;
/// Even tiny limits leave a bucket this much, since below it the overheads of a batch are most of its size.
const MIN_BUCKET_BYTES: usize = 256 << 10;

/// A join copies its rows into one batch, and so holds them twice for a while.
fn cost(bytes: usize, rows: usize) -> usize {
    2 * bytes + BYTES_PER_ROW * rows
}

fn cost_of(segments: &[Segment]) -> usize {
    segments.iter().map(|segment| cost(segment.bytes(), segment.rows)).sum()
}

pub(super) fn rows(schema: SchemaRef, batches: impl Stream<Item = Result<RecordBatch>> + Send + 'static) -> Rows {
    Box::pin(RecordBatchStreamAdapter::new(schema, batches))
}

pub(super) fn lanes_of(plan: &Arc<dyn ExecutionPlan>, context: &Arc<TaskContext>) -> Result<Vec<Rows>> {
    (0..plan.output_partitioning().partition_count()).map(|lane| plan.execute(lane, context.clone())).collect()
}

pub(super) fn with_runtime(context: &TaskContext, runtime: RuntimeEnv) -> Arc<TaskContext> {
    let context = TaskContext::default().with_session_config(context.session_config().clone());
    Arc::new(context.with_runtime(Arc::new(runtime)))
}

/// Gives each job a thread, unless it is alone.
async fn side_by_side<T: Send + 'static>(
    jobs: Vec<impl Future<Output = Result<T>> + Send + 'static>,
) -> Result<Vec<T>> {
    let is_alone = jobs.len() == 1;
    let run = async |job| match is_alone {
        true => job.await,
        false => SpawnedTask::spawn(job).join_unwind().await.map_err(Error::internal)?,
    };
    try_join_all(jobs.into_iter().map(run)).await
}

/// `joins` is how many the query has.
pub(super) async fn start(join: Arc<HashJoinExec>, joins: usize, context: Arc<TaskContext>) -> Result<Vec<Rows>> {
    let lanes_of = |plan: &Arc<dyn ExecutionPlan>| lanes_of(plan, &context);
    let pool = context.memory_pool();
    let limit = if let MemoryLimit::Finite(limit) = pool.memory_limit() { limit } else { usize::MAX };
    let reservation = Arc::new(MemoryConsumer::new("HashJoinInput").register(pool));
    let is_full = watch::Sender::new(false);
    let hold = |input| hold(input, reservation.clone(), context.clone(), limit, is_full.clone());
    let left = side_by_side(lanes_of(join.left())?.into_iter().map(hold).collect()).await?;
    if !*is_full.borrow() {
        // The join accounts for the rows itself.
        reservation.free();
        let children = vec![SuppliedExec::like(join.left(), left), join.right().clone()];
        return lanes_of(&join.builder().with_new_children(children)?.build_exec()?);
    }
    // The share is taken for good, so that a sort above cannot take it between two buckets.
    // On a worker other queries have theirs from the same memory, so it is at most half of what they leave.
    let left_by_others = limit.saturating_sub(pool.reserved().saturating_sub(reservation.size()));
    let (share, lanes) = ((limit / joins).min(left_by_others) / 2, join.properties().partitioning.partition_count());
    let lane_bytes = (share / lanes).max(MIN_BUCKET_BYTES);
    let spilled = Arc::new(Spilled { join: join.clone(), context: context.clone(), lane_bytes, reservation });
    let left = spilled.divide(left, 0, 0).await?;
    spilled.reservation.resize(share);
    let right = spilled.divide(lanes_of(join.right())?, 1, 0).await?;
    // Operators above may rely on the lane that a row comes out in.
    let is_partitioned = *join.partition_mode() == PartitionMode::Partitioned;
    let keeps_lanes = is_partitioned || !matches!(join.properties().partitioning, Partitioning::UnknownPartitioning(_));
    let lane = |lane: usize| {
        let pair = |bucket: usize| match keeps_lanes {
            true => Some([left[if is_partitioned { lane } else { 0 }][bucket].clone(), right[lane][bucket].clone()]),
            false => (bucket % lanes == lane).then(|| [&left, &right].map(|side| in_all_lanes(side, bucket))),
        };
        spilled.clone().join_each((0..BUCKETS).filter_map(pair).collect(), 1)
    };
    Ok((0..lanes).map(lane).collect())
}

fn in_all_lanes(lanes: &[Vec<Vec<Segment>>], bucket: usize) -> Vec<Segment> {
    lanes.iter().flat_map(|buckets| buckets[bucket].iter().cloned()).collect()
}

/// Reads ahead while the join has no more than half of the memory that others leave. Returns all of the rows.
///
/// All lanes stop once one finds that memory `is_full`, since one that is no longer read may block those that share
/// its connection.
async fn hold(
    mut input: Rows,
    reservation: Arc<MemoryReservation>,
    context: Arc<TaskContext>,
    limit: usize,
    is_full: watch::Sender<bool>,
) -> Result<Rows> {
    let (mut held, mut counter, mut news) = (Vec::new(), RecordBatchMemoryCounter::new(), is_full.subscribe());
    loop {
        let next = tokio::select! {
            biased;
            () = news.wait_for(|is_full| *is_full).map(drop) => break,
            next = input.try_next() => next?,
        };
        let Some(batch) = next else { return Ok(rows(input.schema(), stream::iter(held))) };
        let fits = reservation.try_grow(cost(counter.count_batch(&batch), batch.num_rows())).is_ok()
            && reservation.size() <= limit.saturating_sub(context.memory_pool().reserved());
        held.push(Ok(batch));
        if !fits {
            is_full.send_replace(true);
        }
    }
    Ok(rows(input.schema(), stream::iter(held).chain(input)))
}

/// A join whose sides are in buckets.
struct Spilled {
    join: Arc<HashJoinExec>,
    context: Arc<TaskContext>,
    /// What the join of one pair of buckets may cost.
    lane_bytes: usize,
    reservation: Arc<MemoryReservation>,
}

impl Spilled {
    /// The buckets of each lane of the left side, which is 0, or of the right.
    async fn divide(&self, lanes: Vec<Rows>, side: usize, depth: u64) -> Result<Vec<Vec<Vec<Segment>>>> {
        let division = Division {
            keys: self.join.on().iter().map(|(left, right)| [left, right][side].clone()).collect(),
            seed: 0x5eed + depth,
            nulls_match: self.join.null_equality() == NullEquality::NullEqualsNull,
            buffer_bytes: MAX_BUFFER_BYTES.min(self.lane_bytes / 2),
        };
        side_by_side(lanes.into_iter().map(|lane| division.clone().divide(lane)).collect()).await
    }

    fn read(&self, segments: Vec<Segment>, side: usize) -> Rows {
        let batches = stream::iter(segments.into_iter().filter_map(|segment| segment.read().transpose()));
        make_cooperative(rows(self.join.children()[side].schema(), batches))
    }

    fn join_each(self: Arc<Self>, pairs: Vec<[Vec<Segment>; 2]>, depth: u64) -> Rows {
        let schema = self.join.schema();
        rows(schema, stream::iter(pairs).then(move |pair| self.clone().join_pair(pair, depth)).try_flatten())
    }

    fn join_pair(self: Arc<Self>, pair: [Vec<Segment>; 2], depth: u64) -> BoxFuture<'static, Result<Rows>> {
        let costs = [cost_of(&pair[0]), cost_of(&pair[1])];
        let swaps = costs[1] < costs[0] && self.join.join_type().supports_swap();
        async move {
            if costs[usize::from(swaps)] <= self.lane_bytes {
                return self.join_in_memory(pair, swaps, self.within_share());
            }
            let [left, right] = pair;
            let left = self.divide(vec![self.read(left, 0)], 0, depth).await?;
            let right = self.divide(vec![self.read(right, 1)], 1, depth).await?;
            let pairs = (0..BUCKETS).map(|bucket| [&left, &right].map(|side| in_all_lanes(side, bucket)));
            let pairs: Vec<_> = pairs.filter(|pair| pair.iter().any(|side| !side.is_empty())).collect();
            match <[_; 1]>::try_from(pairs) {
                // The rows have one key. They may yet fit in what the rest of the query leaves.
                Ok([pair]) => self.join_in_memory(pair, swaps, self.context.clone()),
                Err(pairs) => Ok(self.join_each(pairs, depth + 1)),
            }
        }
        .boxed()
    }

    fn join_in_memory(&self, [left, right]: [Vec<Segment>; 2], swaps: bool, context: Arc<TaskContext>) -> Result<Rows> {
        let children = vec![SuppliedExec::of(self.read(left, 0)), SuppliedExec::of(self.read(right, 1))];
        let join = self.join.builder().reset_state().recompute_properties().with_new_children(children)?;
        let join = join.with_partition_mode(PartitionMode::CollectLeft).build()?;
        if swaps { join.swap_inputs(PartitionMode::CollectLeft)?.execute(0, context) } else { join.execute(0, context) }
    }

    /// For work whose memory is reserved already.
    fn within_share(&self) -> Arc<TaskContext> {
        let memory_pool = Arc::new(UnboundedMemoryPool::default());
        with_runtime(&self.context, RuntimeEnv { memory_pool, ..RuntimeEnv::clone(&self.context.runtime_env()) })
    }
}
