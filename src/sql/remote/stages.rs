//! Cuts a part of a plan into stages for the workers that are at hand, wherever rows must move between them.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::sync::Arc;

use arrow::compute::SortOptions;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, internal_err};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, Partitioning};
use datafusion_distributed::{
    BroadcastExec, DistributedLeafExec, NetworkBoundary, NetworkBroadcastExec, NetworkCoalesceExec, NetworkShuffleExec,
    Stage,
};
use url::Url;
use uuid::Uuid;

use super::codec::{ParcelExec, Step};
use super::job::{Job, StageExec};
use super::reach::{Reach, Reaches, can_broadcast};
use super::{Destination, Physical, Plan, steps_of, with_scan};
use crate::monitor::Monitor;
use crate::sql::scan::{Dealing, Share, TableScanExec};

pub(super) struct Stages<'a> {
    workers: &'a [Url],
    reaches: Reaches,
    query: Uuid,
    count: Cell<usize>,
    /// The ids of the runtime filters that the part sets itself.
    filters: HashSet<u64>,
    /// Those of the scans, in the order by which the workers report on them.
    pub monitors: RefCell<Vec<Monitor>>,
}

impl<'a> Stages<'a> {
    pub fn new(part: &Plan, workers: &'a [Url]) -> Result<Self> {
        let mut filters = HashSet::new();
        part.apply(|step| {
            filters.extend(step.dynamic_expressions_produced().iter().filter_map(|filter| filter.expression_id()));
            Ok(TreeNodeRecursion::Continue)
        })?;
        let (reaches, count, monitors) = Default::default();
        Ok(Self { workers, reaches, query: Uuid::new_v4(), count, filters, monitors })
    }

    /// One lane of the rows of a part that [`Reaches::divide`] has found.
    pub fn gathered(&self, part: Plan) -> Result<Plan> {
        if self.reaches.of(&part) == Reach::RowByRow {
            return self.in_order(part);
        }
        let (input, fetch) = (part.children()[0].clone(), part.fetch());
        let merge = part.downcast_ref::<SortPreservingMergeExec>().map(SortPreservingMergeExec::expr);
        let order = merge.or_else(|| part.downcast_ref().map(SortExec::expr)).cloned();
        let mut stage = self.stage(input)?;
        // Lanes that share a connection must not be merged across it: one could fill it while another is awaited.
        if order.is_some() || fetch.is_some() {
            stage = StageExec::new(replace_children_if_necessary(part, vec![stage.input])?, stage.tasks.to_vec());
        }
        let lanes = self.lanes_of(stage)?;
        Ok(match order {
            Some(order) => Arc::new(SortPreservingMergeExec::new(order, lanes).with_fetch(fetch)),
            None => Arc::new(CoalescePartitionsExec::new(lanes).with_fetch(fetch)),
        })
    }

    /// What the workers have stored, a row for each. A scan's rows keep their order if these are sorted by rank.
    pub fn stored(&self, part: Plan, destination: &Destination, ids_factor: u64) -> Result<Plan> {
        let rows = steps_of::<TableScanExec>(&part).iter().map(|scan| scan.rows()).sum();
        let stage = match self.reaches.of(&part) {
            Reach::RowByRow => self.dealt(part, Dealing::InRuns(destination.min_rows()), |_| Job::Give)?,
            _ => self.stage(part)?,
        };
        let task =
            |((worker, _), rank): (&(Url, Job), u64)| Ok((worker.clone(), destination.job(rank, rows, ids_factor)?));
        let tasks = stage.tasks.iter().zip(0..).map(task).collect::<Result<_>>()?;
        Ok(Arc::new(CoalescePartitionsExec::new(self.lanes_of(StageExec::new(stage.input, tasks))?)))
    }

    /// The rows in the order in which one process would give them.
    fn in_order(&self, part: Plan) -> Result<Plan> {
        let (columns, limit) = (columns_of(&part), scan_of(&part)?.limit);
        let stage = self.dealt(part, Dealing::ByAffinity, |share| Job::Rank(share.ranks.clone()))?;
        let rank = PhysicalSortExpr::new(Arc::new(Column::new("rank", columns.len())), SortOptions::default());
        let merged = SortPreservingMergeExec::new(LexOrdering::from([rank]), self.lanes_of(stage)?).with_fetch(limit);
        Ok(Arc::new(ProjectionExec::try_new(columns, Arc::new(merged))?))
    }

    /// A stage that gives the plan's rows, in any order.
    fn stage(&self, plan: Plan) -> Result<StageExec> {
        let tasks = |workers: &[Url]| workers.iter().map(|worker| (worker.clone(), Job::Give)).collect();
        match self.reaches.of(&plan) {
            Reach::RowByRow => self.dealt(plan, Dealing::ByAffinity, |_| Job::Give),
            Reach::Spread => Ok(StageExec::new(self.spread(plan)?, tasks(self.workers))),
            Reach::OneWorker => {
                let (plan, turn) = (self.reaches.divide(plan, &|part| self.gathered(part))?, self.count.get());
                Ok(StageExec::new(plan, tasks(&self.workers[turn % self.workers.len()..][..1])))
            }
            Reach::Coordinator => internal_err!("a step that must stay on the coordinator was given to workers"),
        }
    }

    /// A stage on just the workers that have partitions of its one scan.
    fn dealt(&self, plan: Plan, dealing: Dealing, job: impl Fn(&Share) -> Job) -> Result<StageExec> {
        let scan = scan_of(&plan)?;
        let mut shares: Vec<_> = self.workers.iter().zip(scan.shares(self.workers, dealing, &self.filters)?).collect();
        shares.sort_by_key(|(_, share)| share.ranks.is_empty());
        shares.truncate(shares.partition_point(|(_, share)| !share.ranks.is_empty()).max(1));
        let tasks = shares.iter().map(|(worker, share)| ((*worker).clone(), job(share))).collect();
        let leaf = self.leaf(scan, shares.into_iter().map(|(_, share)| share))?;
        Ok(StageExec::new(with_scan(plan, &leaf)?, tasks))
    }

    /// The plan that every worker runs.
    fn spread(&self, plan: Plan) -> Result<Plan> {
        if let Some(scan) = plan.downcast_ref::<TableScanExec>() {
            return self.leaf(scan, scan.shares(self.workers, Dealing::ByAffinity, &self.filters)?);
        }
        match (plan.output_partitioning(), &plan.children()[..]) {
            (Partitioning::Hash(keys, lanes), [input]) if plan.is::<RepartitionExec>() => {
                self.shuffled(input, keys, *lanes)
            }
            (_, [left, right]) if can_broadcast(&plan) => {
                let sides = vec![self.broadcast(left)?, self.spread(Arc::clone(right))?];
                replace_children_if_necessary(plan.clone(), sides)
            }
            _ => Ok(plan.clone().map_children(|input| self.spread(input).map(Transformed::yes))?.data),
        }
    }

    /// The keys travel as columns, since a worker is told how to shuffle in terms that cannot name our functions.
    fn shuffled(&self, input: &Plan, keys: &[Physical], lanes: usize) -> Result<Plan> {
        let (stage, columns) = (self.stage(input.clone())?, columns_of(input));
        let mut with_keys = columns.clone();
        let as_column = |key: &Physical| -> Physical {
            if key.is::<Column>() {
                return key.clone();
            }
            with_keys.push((key.clone(), "key".to_owned()));
            Arc::new(Column::new("key", with_keys.len() - 1))
        };
        let by_hash = Partitioning::Hash(keys.iter().map(as_column).collect(), lanes);
        let (has_new_columns, tasks) = (with_keys.len() > columns.len(), stage.tasks.to_vec());
        let sent =
            if has_new_columns { Arc::new(ProjectionExec::try_new(with_keys, stage.input)?) } else { stage.input };
        let count = tasks.len();
        let sender = RepartitionExec::try_new(Arc::new(StageExec::new(sent, tasks)), by_hash)?;
        let received = self.numbered(&NetworkShuffleExec::try_new(Arc::new(sender), count)?)?;
        Ok(if has_new_columns { Arc::new(ProjectionExec::try_new(columns, received)?) } else { received })
    }

    /// All of the rows, in one lane, on every worker.
    fn broadcast(&self, side: &Plan) -> Result<Plan> {
        let merge = side.downcast_ref::<CoalescePartitionsExec>().filter(|merge| merge.fetch().is_none());
        let stage = self.stage(merge.map_or(side, CoalescePartitionsExec::input).clone())?;
        let (count, sender) = (stage.tasks.len(), BroadcastExec::new(Arc::new(stage), 1));
        Ok(Arc::new(CoalescePartitionsExec::new(
            self.numbered(&NetworkBroadcastExec::try_new(Arc::new(sender), count)?)?,
        )))
    }

    /// Every lane of every task.
    fn lanes_of(&self, stage: StageExec) -> Result<Plan> {
        let count = stage.tasks.len();
        self.numbered(&NetworkCoalesceExec::try_new(Arc::new(stage), count, 1)?)
    }

    fn numbered(&self, boundary: &dyn NetworkBoundary) -> Result<Plan> {
        let mut stage = boundary.input_stage().clone();
        if let Stage::Local(stage) = &mut stage {
            (stage.query_id, stage.num) = (self.query, self.count.replace(self.count.get() + 1) + 1);
        }
        Ok(boundary.with_input_stage(stage)?)
    }

    fn leaf(&self, scan: &TableScanExec, shares: impl IntoIterator<Item = Share>) -> Result<Plan> {
        let place = self.monitors.borrow().len();
        self.monitors.borrow_mut().push(scan.monitor().clone());
        let parcels = shares.into_iter().map(|share| ParcelExec::of(&Step::Scan(place, share), scan.properties()));
        Ok(Arc::new(DistributedLeafExec::try_new(Arc::new(scan.clone()), parcels.collect::<Result<Vec<_>>>()?)?))
    }
}

pub(super) fn scan_of(plan: &Plan) -> Result<&TableScanExec> {
    if let [scan] = steps_of(plan)[..] {
        Ok(scan)
    } else {
        internal_err!("a plan that goes row by row has no one scan")
    }
}

fn columns_of(plan: &Plan) -> Vec<(Physical, String)> {
    let schema = plan.schema();
    let names = schema.fields().iter().map(|field| field.name()).enumerate();
    names.map(|(index, name)| (Arc::new(Column::new(name, index)) as Physical, name.clone())).collect()
}
