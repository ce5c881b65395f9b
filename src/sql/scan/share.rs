//! Divides a scan among workers, and makes a scan of one share again.
//!
//! It is divided only when its rows are first asked for. By then a join on the coordinator knows its keys, and they
//! prune it. The filters of operators that run on the workers travel unset, and narrow the scan there.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use url::Url;

use super::exec::TableScanExec;
use super::lane::Visit;
use super::runtime_filters::{RuntimeFilter, RuntimeFilters};
use super::sent_filter::{DecodeExpression, SentFilter};
use crate::compute::Affinity;
use crate::error::{Error, Result};
use crate::monitor::{Monitor, Technique};
use crate::prune::Filter;
use crate::sql::remote::{can_send_expression, encode_expression};
use crate::table::{Outpost, Piece, Portion, Rows, Snapshot, Source, Task};

#[derive(Clone, Copy)]
pub(in crate::sql) enum Dealing {
    /// Each partition to the worker that always reads it.
    ByAffinity,
    /// The first partitions to the first worker and so on, with no fewer than so many rows to each.
    InRuns(u64),
}

#[derive(Serialize, Deserialize)]
pub(in crate::sql) struct Share {
    portion: Portion,
    filter: SentFilter,
    runtime_filters: Vec<Bytes>,
    limit: Option<usize>,
    lanes: usize,
    /// For each of its partitions, how many of the whole scan's come before it.
    #[serde(skip)]
    pub ranks: Vec<u64>,
}

impl TableScanExec {
    /// Changes stay with the coordinator, which has worked them out.
    pub(super) fn offered_to_workers(self, rows: &Rows) -> Self {
        let can_send = !self.plan.tasks.is_empty() && SentFilter::can_hold(&self.plan.filter);
        let mut scan = self;
        scan.shareable =
            if let (Rows::Snapshot(snapshot), true) = (rows, can_send) { Some(snapshot.clone()) } else { None };
        scan
    }

    pub fn can_be_shared(&self) -> bool {
        self.shareable.is_some()
    }

    pub fn monitor(&self) -> &Monitor {
        &self.plan.monitor
    }

    /// A share for each worker. `travelling` has the ids of the runtime filters that are set on the workers.
    pub fn shares(&self, workers: &[Url], dealing: Dealing, travelling: &HashSet<u64>) -> Result<Vec<Share>> {
        let snapshot = self.shareable.as_ref().ok_or_else(|| Error::internal("a scan cannot be shared"))?;
        let travels = |it: &RuntimeFilter| it.condition.expression_id().is_some_and(|id| travelling.contains(&id));
        let (unset, set): (Vec<_>, Vec<_>) = self.runtime_filters.iter().cloned().partition(travels);
        let unset = unset.iter().map(|filter| &filter.condition).filter(|condition| can_send_expression(condition));
        let runtime_filters: Vec<Bytes> = unset.map(encode_expression).collect::<Result<_>>()?;
        let narrowing = RuntimeFilters::new(&set).current(self.plan.columns())?;
        let visits = self.visits_left_by(&narrowing, &snapshot.source)?;
        let mut filters: Vec<Filter> =
            narrowing.iter().map(|(_, it)| it.clone()).filter(SentFilter::can_hold).collect();
        let is_narrowed = !filters.is_empty();
        filters.push(self.plan.filter.clone());
        let filter = SentFilter::new(&Filter::and(filters))?;

        let empty = |_| Share {
            portion: Portion::new(&snapshot.source, self.plan.columns()),
            filter: filter.clone(),
            runtime_filters: runtime_filters.clone(),
            limit: self.limit,
            lanes: self.lanes(),
            ranks: Vec::new(),
        };
        let mut shares: Vec<Share> = workers.iter().map(empty).collect();
        let ids: Vec<u64> = visits.iter().map(|visit| self.tasks_of(visit)[0].partition.0).collect();
        let blobs = snapshot.source.engine.catalog.locate_blobs(&ids).map_err(|error| self.plan.blame(error))?;
        let owners = self.owners(&visits, snapshot, workers, dealing)?;
        for (rank, ((visit, blob), owner)) in visits.iter().zip(blobs).zip(owners).enumerate() {
            let candidate = visit.candidate.filter(|_| !runtime_filters.is_empty());
            let statistics = candidate.map(|index| self.plan.candidates[index].partition.partition());
            shares[owner].portion.pieces.push(Piece::new(blob, self.tasks_of(visit), is_narrowed, statistics));
            shares[owner].ranks.push(rank as u64);
        }
        Ok(shares)
    }

    fn tasks_of(&self, visit: &Visit) -> &[Task] {
        &self.plan.tasks[visit.tasks.clone()]
    }

    fn rows_of(&self, visit: &Visit) -> u64 {
        self.tasks_of(visit).iter().map(Task::rows).sum()
    }

    /// The partitions that may be needed, in the order in which one lane would read them.
    fn visits_left_by(&self, narrowing: &[(Technique, Filter)], source: &Source) -> Result<Vec<Visit>> {
        self.plan.monitor.credit_rest_to(Technique::Limit);
        let mut visits = Visit::all(&self.plan, None, self.limit.is_some()).to_vec();
        for (technique, filter) in narrowing {
            let possible = filter.judge_each(&visits, |visit, column| visit.stats(&self.plan, column)).possible;
            for (visit, is_possible) in std::mem::take(&mut visits).into_iter().zip(&possible) {
                self.plan.monitor.check_cancelled()?;
                let tasks = self.tasks_of(&visit);
                if is_possible && source.may_find(tasks, filter)? {
                    visits.push(visit);
                } else {
                    tasks.iter().for_each(|task| self.plan.skip(task, *technique));
                }
            }
        }
        let mut wanted = self.limit.map_or(u64::MAX, |limit| limit as u64);
        visits.retain(|visit| {
            let is_needed = wanted > 0;
            if self.tasks_of(visit)[0].matches_entirely {
                wanted = wanted.saturating_sub(self.rows_of(visit));
            }
            is_needed
        });
        Ok(visits)
    }

    fn owners(&self, visits: &[Visit], snapshot: &Snapshot, workers: &[Url], dealing: Dealing) -> Result<Vec<usize>> {
        let Dealing::InRuns(min_rows) = dealing else {
            let is_placed = workers.len() > 1 && snapshot.partition_count() <= Affinity::MAX_PARTITIONS_PLACED;
            let all = if is_placed { snapshot.partitions()? } else { Vec::new() };
            let affinity = Affinity::new(workers, all.iter().map(|partition| (partition.id, partition.rows)));
            return Ok(visits.iter().map(|visit| affinity.worker_of(self.tasks_of(visit)[0].partition)).collect());
        };
        let total: u64 = visits.iter().map(|visit| self.rows_of(visit)).sum();
        let (run_rows, mut before) = (total.div_ceil(workers.len() as u64).max(min_rows).max(1), 0);
        let owner = |visit| {
            let rows = self.rows_of(visit);
            before += rows;
            ((before - rows.div_ceil(2)) / run_rows) as usize
        };
        Ok(visits.iter().map(owner).collect())
    }

    /// A scan of each of its partitions, in the order in which it reads them.
    pub fn by_partition(&self) -> impl Iterator<Item = Self> + use<> {
        let (scan, visits) = (self.clone(), Visit::all(&self.plan, None, self.limit.is_some()));
        (0..visits.len()).map(move |index| {
            let mut one = scan.clone();
            one.visits = Arc::<[Visit]>::from(&visits[index..=index]).into();
            one
        })
    }
}

impl Share {
    pub fn into_scan(self, outpost: &Outpost, decode: &DecodeExpression<'_>) -> Result<TableScanExec> {
        let work = self.portion.open(outpost, self.filter.into_filter(decode)?)?;
        // These are hints, and the keys of one may not make sense in terms of the scan's columns.
        let hints = self.runtime_filters.iter().filter_map(|bytes| decode(bytes, work.schema()).ok());
        let runtime_filters = hints.filter_map(RuntimeFilter::new).collect();
        let mut scan = TableScanExec::new(Arc::new(work), &[], self.limit, self.lanes);
        scan.runtime_filters = runtime_filters;
        Ok(scan)
    }
}
