//! Reclustering on demand, and measures of clustering, for programs and for SQL.

use std::sync::Arc;

use arrow::array::AsArray;

use super::order::Order;
use super::{ClusteringInfo, Effort, KnownExtents, depth, extent, run_round};
use crate::Monitor;
use crate::catalog::Lineage;
use crate::error::{Error, Result};
use crate::table::{At, Batches, ClusterKey, Database, Snapshot, Statement, Table};
use crate::types::{Column, ColumnType};
use crate::version::{Edit, Live, ObjectId};

/// Writers could overtake a reclustering for ever, and it must end.
const MAX_ROUNDS: usize = 4;

/// What reclustering rewrote.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReclusterReport {
    /// The partitions that left the table. History keeps them for its usual time.
    pub partitions_replaced: u64,
    /// The partitions that took their place.
    pub partitions_written: u64,
    /// The rows in those.
    pub rows_rewritten: u64,
    /// The stored size of those.
    pub bytes_rewritten: u64,
}

impl ReclusterReport {
    pub(crate) fn of(edit: &Edit) -> Self {
        Self {
            partitions_replaced: edit.removed.len() as u64,
            partitions_written: edit.added.len() as u64,
            rows_rewritten: edit.added.iter().map(|added| u64::from(added.partition.rows)).sum(),
            bytes_rewritten: edit.added.iter().map(|added| added.partition.bytes).sum(),
        }
    }

    fn add(&mut self, other: Self) {
        self.partitions_replaced += other.partitions_replaced;
        self.partitions_written += other.partitions_written;
        self.rows_rewritten += other.rows_rewritten;
        self.bytes_rewritten += other.bytes_rewritten;
    }
}

impl Table {
    /// Puts the rows in the order of the clustering key now, if there is one, merges small partitions and purges
    /// heavily deleted ones. It changes no row, holds the table's lock only to commit, and writes nothing if there is
    /// nothing to gain.
    pub fn recluster(&self) -> Result<ReclusterReport> {
        let (database, id) =
            self.with_current(|statement, table| Ok((statement.database().clone(), table.object.id)))?;
        database.recluster(id, &Monitor::default())
    }

    /// How well the rows are clustered by any key or, given `None`, by the table's own.
    pub fn clustering_info(&self, key: Option<&ClusterKey>) -> Result<ClusteringInfo> {
        self.with_current(|statement, table| statement.clustering_info(&table, key, None))
    }

    /// What each reclustering that is still in the table's history rewrote, oldest first.
    pub fn reclustering_history(&self) -> Result<Vec<ReclusterReport>> {
        let history = self.with_current(|statement, table| statement.reclustering_history(&table))?;
        Ok(history.into_iter().map(|(_, report)| report).collect())
    }
}

impl Database {
    pub(crate) fn recluster(&self, log: ObjectId, monitor: &Monitor) -> Result<ReclusterReport> {
        let (mut total, mut known) = (ReclusterReport::default(), KnownExtents::default());
        for _ in 0..MAX_ROUNDS {
            let Some(round) = run_round(self, log, Effort::Complete, &mut known, monitor)? else { break };
            total.add(round.report);
            if !round.may_leave_more {
                break;
            }
        }
        Ok(total)
    }
}

impl Statement<'_> {
    /// With a SQL `condition`, only the partitions that hold a row which meets it are measured.
    pub(crate) fn clustering_info(
        &self,
        table: &Lineage,
        key: Option<&ClusterKey>,
        condition: Option<&str>,
    ) -> Result<ClusteringInfo> {
        let snapshot = self.snapshot(table, &At::Now)?;
        let key = match (key, &table.table_definition()?.clustering) {
            (Some(key), _) => key.bind(self, snapshot.columns()).map_err(|error| error.within(table))?,
            (None, Some(own)) => own.clone(),
            (None, None) => {
                return Err(Error::invalid(format!(
                    "{table} has no clustering key; name the columns to measure, as in '(a, b)'"
                )));
            }
        };
        let partitions = condition.map_or_else(|| snapshot.partitions(), |sql| self.partitions_with(&snapshot, sql))?;
        let order = Arc::new(Order::new(&snapshot, &key)?);
        let extents = extent::extents(&snapshot.source, &order, &partitions, false, &mut KnownExtents::default())?;
        Ok(depth::measure(key.describe(snapshot.columns()), &extent::spans(&extents)))
    }

    fn partitions_with(&self, snapshot: &Snapshot, condition: &str) -> Result<Vec<Live>> {
        let compile = |columns: &[Column]| {
            (self.engine().compile_expression)(
                condition,
                columns,
                Some(ColumnType::Boolean),
                &self.expression_context(),
            )
        };
        let used = compile(snapshot.columns())?.used_columns;
        let columns: Vec<Column> = used.iter().map(|at| snapshot.columns()[*at].clone()).collect();
        let (test, mut matching) = (compile(&columns)?, Vec::new());
        for partition in snapshot.partitions()? {
            for batch in Batches::new(snapshot.source.plan_whole(columns.clone(), std::slice::from_ref(&partition))) {
                if (test.evaluate)(&batch?)?.as_boolean().true_count() > 0 {
                    matching.push(partition);
                    break;
                }
            }
        }
        Ok(matching)
    }

    /// When each reclustering began and ended, and what it rewrote.
    pub(crate) fn reclustering_history(&self, table: &Lineage) -> Result<Vec<([i64; 2], ReclusterReport)>> {
        let mut history = Vec::new();
        self.directory(|directory| {
            directory.reader.visit_rewrites(table.object.id, directory.version, |stamp, edit| {
                let times =
                    edit.reclustering.as_ref().map(|record| [record.started_micros.min(stamp.micros), stamp.micros]);
                history.extend(times.map(|times| (times, ReclusterReport::of(edit))));
            })
        })?;
        Ok(history)
    }
}
