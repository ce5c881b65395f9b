//! One thread's way through a scan: which rows it reads next, and which the runtime filters let it skip.

use std::cmp::{Ordering, Reverse};
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::SortOptions;
use parking_lot::Mutex;

use super::runtime_filters::{RuntimeFilter, RuntimeFilters};
use super::spans::{Physical, Zones};
use super::totals::Tally;
use crate::error::Result;
use crate::monitor::Technique;
use crate::partition::{ColumnStats, StatsColumn};
use crate::prune::{Filter, Span};
use crate::table::{Absorber, Demand, ScanWork, Task};
use crate::types::Column;

/// Runtime filters change, so partitions are judged against them only so far ahead.
const PARTITIONS_JUDGED_AT_ONCE: usize = 64;

/// A partition's tasks, by their positions in the plan.
#[derive(Clone)]
pub(super) struct Visit {
    pub tasks: Range<usize>,
    /// Its position among the plan's candidates, which a scan of changes does not have.
    pub candidate: Option<usize>,
}

/// The first key of an `ORDER BY … LIMIT`.
#[derive(Clone)]
pub(super) struct Ranking {
    pub key: Physical,
    pub options: SortOptions,
}

impl Ranking {
    /// The positions of some zones, starting with the one that may hold the first row.
    fn order(&self, plan: &ScanWork, count: usize, stats: impl Fn(&Column) -> Vec<ColumnStats>) -> Vec<usize> {
        let stats_of = &|column: &Column| StatsColumn::new(&stats(column));
        let spans = Zones { count, columns: plan.columns(), schema: plan.schema(), stats_of }.spans(&self.key);
        let mut order: Vec<usize> = (0..count).collect();
        order.sort_by(|one, other| self.compare(&spans[*one], &spans[*other]));
        order
    }

    fn compare(&self, one: &Span, other: &Span) -> Ordering {
        let class =
            |span: &Span| (!(self.options.nulls_first && span.has_nulls), !span.has_values, span.range.is_some());
        class(one).cmp(&class(other)).then_with(|| match (&one.range, &other.range) {
            (Some(one), Some(other)) if self.options.descending => other.1.cmp(&one.1),
            (Some(one), Some(other)) => one.0.cmp(&other.0),
            _ => Ordering::Equal,
        })
    }
}

impl Visit {
    /// The plan's partitions, in the order in which the fewest are likely to be needed.
    pub fn all(plan: &ScanWork, ranking: Option<&Ranking>, has_limit: bool) -> Arc<[Self]> {
        let (mut visits, mut start) = (Vec::new(), 0);
        let mut candidates = plan.candidates.iter().enumerate();
        for tasks in plan.tasks.chunk_by(|one, next| one.partition == next.partition) {
            let candidate = candidates.find(|(_, candidate)| candidate.partition.id == tasks[0].partition);
            visits.push(Self { tasks: start..start + tasks.len(), candidate: candidate.map(|(index, _)| index) });
            start += tasks.len();
        }
        if let Some(ranking) = ranking {
            let stats = |column: &Column| visits.iter().map(|visit| visit.stats(plan, column)).collect();
            let order = ranking.order(plan, visits.len(), stats);
            let mut unordered: Vec<_> = visits.into_iter().map(Some).collect();
            visits = order.into_iter().filter_map(|index| unordered[index].take()).collect();
        } else if has_limit {
            visits.sort_by_key(|visit| Reverse(plan.tasks[visit.tasks.start].matches_entirely));
        }
        visits.into()
    }

    pub fn stats(&self, plan: &ScanWork, column: &Column) -> ColumnStats {
        let known = self.candidate.map(|index| plan.candidates[index].partition.stats(column));
        known.unwrap_or_else(|| ColumnStats::unknown(column.id))
    }
}

/// Some rows to read, with the runtime filters as they stood when their turn came.
pub(super) struct Step {
    plan: Arc<ScanWork>,
    pub task: Task,
    narrowing: Option<(Technique, Filter)>,
}

impl Step {
    pub fn read(&self, limit: Option<usize>, tally: Option<&Mutex<Tally>>) -> Result<Vec<RecordBatch>> {
        let absorb: &Absorber<'_> = &|chunks, mask| tally.is_some_and(|tally| tally.lock().absorb(chunks, mask));
        self.plan.read_narrowed(&self.task, self.narrowing.as_ref(), Demand { limit, absorber: tally.map(|_| absorb) })
    }
}

/// Every lane goes through the same partitions, and the tasks are dealt out among them in turn.
pub(super) struct Lane {
    plan: Arc<ScanWork>,
    visits: Arc<[Visit]>,
    filters: RuntimeFilters,
    ranking: Option<Ranking>,
    lanes: usize,
    next_visit: usize,
    /// How many tasks go to other lanes before the next one that is this lane's.
    until_turn: usize,
    waiting: VecDeque<Task>,
}

impl Lane {
    pub fn new(
        plan: Arc<ScanWork>,
        visits: Arc<[Visit]>,
        filters: &[RuntimeFilter],
        lane: usize,
        lanes: usize,
    ) -> Self {
        let (ranking, filters) = (filters.iter().find_map(RuntimeFilter::ranking), RuntimeFilters::new(filters));
        Self { plan, visits, filters, ranking, lanes, next_visit: 0, until_turn: lane, waiting: VecDeque::new() }
    }

    pub fn next_step(&mut self) -> Result<Option<Step>> {
        let filters = self.filters.current(self.plan.columns())?;
        if self.next_visit == 0 {
            self.plan.monitor.credit_rest_to(Technique::Limit);
        }
        while self.waiting.is_empty() && self.next_visit < self.visits.len() {
            self.plan.monitor.check_cancelled()?;
            self.advance(&filters)?;
        }
        let all = || Filter::and(filters.iter().map(|(_, filter)| filter.clone()).collect());
        let narrowing = filters.first().map(|(technique, _)| (*technique, all()));
        Ok(self.waiting.pop_front().map(|task| Step { plan: self.plan.clone(), task, narrowing }))
    }

    /// Passes over the next partitions that the filters rule out, and takes up the first that has work for this lane.
    fn advance(&mut self, filters: &[(Technique, Filter)]) -> Result<()> {
        let (plan, visits) = (self.plan.clone(), self.visits.clone());
        let ahead = &visits[self.next_visit..visits.len().min(self.next_visit + PARTITIONS_JUDGED_AT_ONCE)];
        let judge = |filter: &Filter| filter.judge_each(ahead, |visit, column| visit.stats(&plan, column)).possible;
        let verdicts: Vec<_> = filters.iter().map(|(technique, filter)| (*technique, judge(filter))).collect();
        for (index, visit) in ahead.iter().enumerate() {
            let tasks = &plan.tasks[visit.tasks.clone()];
            let turns = (self.until_turn..tasks.len()).step_by(self.lanes);
            self.until_turn = (self.until_turn + self.lanes - tasks.len() % self.lanes) % self.lanes;
            self.next_visit += 1;
            if turns.len() == 0 {
                continue;
            }
            if let Some((technique, _)) = verdicts.iter().find(|(_, possible)| !possible.value(index)) {
                turns.for_each(|turn| plan.skip(&tasks[turn], *technique));
                continue;
            }
            self.waiting = match &self.ranking {
                Some(ranking) if visit.candidate.is_some() => best_first(&plan, tasks, turns, ranking)?,
                _ => turns.map(|turn| tasks[turn].clone()).collect(),
            };
            break;
        }
        Ok(())
    }
}

/// Ranks a partition's tasks by their best blocks, and takes those whose ranks are `turns`. The very best is read a
/// block at a time, so that the first block's rows can rule out the others.
fn best_first(
    plan: &ScanWork,
    tasks: &[Task],
    turns: impl Iterator<Item = usize>,
    ranking: &Ranking,
) -> Result<VecDeque<Task>> {
    let file = plan.partitions.file(tasks[0].partition).map_err(|error| plan.blame(error))?;
    let blocks = ranking.order(plan, file.blocks.len(), |column| file.block_stats(column, 0..file.blocks.len()));
    let pieces = |task: &Task| {
        let Range { start, end } = task.positions;
        let shared = blocks.iter().map(|block| &file.blocks[*block].positions).enumerate();
        shared
            .map(move |(rank, block)| (rank, block.start.max(start)..block.end.min(end)))
            .filter(|(_, positions)| !positions.is_empty())
    };
    let mut ranked: Vec<&Task> = tasks.iter().collect();
    ranked.sort_by_cached_key(|task| pieces(task).next().map(|(rank, _)| rank));
    let mut ordered = VecDeque::new();
    for turn in turns {
        let task = ranked[turn];
        if turn == 0 {
            let blocks = pieces(task).map(|(_, positions)| Task { positions, ..task.clone() });
            ordered.extend(blocks.filter(|block| block.rows() > 0));
        } else {
            ordered.push_back(task.clone());
        }
    }
    Ok(ordered)
}
