//! Gathers the keys of the side on which a join builds, for the scans on its other side to prune by.

use std::fmt;
use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayRef, RecordBatch};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result as PlanResult, internal_datafusion_err};
use datafusion::execution::memory_pool::MemoryLimit;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::{StreamExt, stream};
use parking_lot::Mutex;

use super::spans::Physical;
use crate::prune::KeySet;
use crate::types::{Key, KeyRef, Keys};

/// The keys of one join may take this much, and at most an eighth of the memory limit.
const MAX_BYTES: usize = 128 << 20;
/// What a key costs in a set, besides its own bytes.
const BYTES_PER_KEY: usize = size_of::<Key>() + 16;

#[derive(Debug)]
pub(super) struct JoinKeys {
    exprs: Vec<Physical>,
    max_rows: usize,
    gathered: Mutex<Gathered>,
    sets: OnceLock<Vec<Option<Arc<KeySet>>>>,
}

#[derive(Debug)]
struct Gathered {
    /// For each batch, an array for each key. `None` once they have been used or given up.
    batches: Option<Vec<Vec<ArrayRef>>>,
    rows: usize,
    bytes: usize,
    ended_lanes: Vec<bool>,
}

impl JoinKeys {
    /// A set for each of the join's keys that has a type to make one of. `None` until every row has been seen, and
    /// if there are too many.
    pub fn sets(&self) -> Option<&[Option<Arc<KeySet>>]> {
        let mut gathered = self.gathered.lock();
        if gathered.ended_lanes.iter().all(|ended| *ended)
            && let Some(batches) = gathered.batches.take()
        {
            let set = |key| key_set(batches.iter().map(|arrays: &Vec<ArrayRef>| &arrays[key]));
            self.sets.get_or_init(|| (0..self.exprs.len()).map(set).collect());
        }
        self.sets.get().map(Vec::as_slice)
    }

    /// A key that fails to evaluate is left for the join to report.
    fn add(&self, batch: &RecordBatch, max_bytes: usize) {
        if self.gathered.lock().batches.is_none() {
            return;
        }
        let evaluate = |expr: &Physical| expr.evaluate(batch).ok()?.into_array(batch.num_rows()).ok();
        let arrays: Option<Vec<ArrayRef>> = self.exprs.iter().map(evaluate).collect();
        let size =
            |array: &ArrayRef| array.len() * BYTES_PER_KEY + array.to_data().get_slice_memory_size().unwrap_or(0);
        let mut gathered = self.gathered.lock();
        gathered.rows += batch.num_rows();
        gathered.bytes += arrays.iter().flatten().map(size).sum::<usize>();
        let fits = gathered.rows <= self.max_rows && gathered.bytes <= max_bytes;
        match (arrays, &mut gathered.batches) {
            (Some(arrays), Some(batches)) if fits => batches.push(arrays),
            (_, batches) => *batches = None,
        }
    }
}

/// `None` for a type that has no keys. Repeats are dropped first, since bare integers sort faster than keys do.
pub(super) fn key_set<'a>(arrays: impl Iterator<Item = &'a ArrayRef>) -> Option<Arc<KeySet>> {
    let arrays: Vec<_> =
        arrays.map(|array| Some((array.nulls(), array.len(), Keys::of(array)?))).collect::<Option<_>>()?;
    let (mut integers, mut strings) = (Vec::new(), ahash::HashSet::default());
    for (nulls, rows, keys) in &arrays {
        for row in (0..*rows).filter(|row| nulls.is_none_or(|nulls| nulls.is_valid(*row))) {
            match keys.get(row) {
                KeyRef::Int(value) if integers.last() == Some(&value) => {}
                KeyRef::Int(value) => integers.push(value),
                bytes => _ = strings.insert(bytes),
            }
        }
    }
    integers.sort_unstable();
    integers.dedup();
    let keys = integers.into_iter().map(Key::Int).chain(strings.into_iter().map(KeyRef::to_owned));
    Some(Arc::new(KeySet::new(keys.collect())))
}

/// Passes its rows on unchanged.
#[derive(Debug)]
pub(super) struct GatherKeysExec {
    input: Arc<dyn ExecutionPlan>,
    pub keys: Arc<JoinKeys>,
}

impl GatherKeysExec {
    pub fn new(input: Arc<dyn ExecutionPlan>, exprs: Vec<Physical>, max_rows: usize) -> Self {
        let ended_lanes = vec![false; input.properties().partitioning.partition_count()];
        let gathered = Mutex::new(Gathered { batches: Some(Vec::new()), rows: 0, bytes: 0, ended_lanes });
        Self { input, keys: Arc::new(JoinKeys { exprs, max_rows, gathered, sets: OnceLock::new() }) }
    }
}

impl DisplayAs for GatherKeysExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let keys: Vec<String> = self.keys.exprs.iter().map(ToString::to_string).collect();
        write!(f, "{}: keys=[{}]", self.name(), keys.join(", "))
    }
}

impl ExecutionPlan for GatherKeysExec {
    fn name(&self) -> &str {
        "GatherKeysExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Physical) -> PlanResult<TreeNodeRecursion>,
    ) -> PlanResult<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> PlanResult<Arc<dyn ExecutionPlan>> {
        let input = children.pop().ok_or_else(|| internal_datafusion_err!("GatherKeysExec lost its input"))?;
        Ok(Arc::new(Self { input, keys: self.keys.clone() }))
    }

    /// The scans forget the keys too.
    fn reset_state(self: Arc<Self>) -> PlanResult<Arc<dyn ExecutionPlan>> {
        Ok(self.input.clone())
    }

    fn execute(&self, lane: usize, context: Arc<TaskContext>) -> PlanResult<SendableRecordBatchStream> {
        let max_bytes = match context.memory_pool().memory_limit() {
            MemoryLimit::Finite(limit) => MAX_BYTES.min(limit / 8),
            _ => MAX_BYTES,
        };
        let (mut input, keys) = (self.input.execute(lane, context)?, self.keys.clone());
        let batches = stream::poll_fn(move |waker| {
            let next = std::task::ready!(input.poll_next_unpin(waker));
            match &next {
                Some(Ok(batch)) => keys.add(batch, max_bytes),
                Some(Err(_)) => keys.gathered.lock().batches = None,
                None => keys.gathered.lock().ended_lanes[lane] = true,
            }
            next.into()
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}
