//! One version of a table.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;

use super::{Rows, Scan, Source};
use crate::catalog::{Lineage, Pin};
use crate::error::Result;
use crate::partition::ColumnStats;
use crate::table::{At, Statement};
use crate::types::{Column, Identifier, Key, Value, arrow_schema, find_column};
use crate::version::{Live, Stamp, State, Version};

/// The rows of a table at one version. They stay readable while this lives, whatever is committed or vacuumed.
#[derive(Clone)]
pub struct Snapshot {
    pub(crate) source: Source,
    pub(crate) state: Arc<State>,
    /// The version of the database that it was taken at.
    pub(crate) taken_at: Version,
    last_change: Version,
}

impl Statement<'_> {
    pub(crate) fn source(&self, table: Lineage, pin: Arc<Pin>) -> Result<Source> {
        let columns = table.table_definition()?.columns.as_slice().into();
        Ok(Source {
            engine: self.engine().clone(),
            table: Arc::new(table),
            columns,
            monitor: self.monitor.clone(),
            pin,
            fills_cache: true,
            own_writes: (!self.transaction.work.is_empty()).then(|| self.staging().clone()),
        })
    }

    /// The present includes the transaction's own writes. A table that is being created has no rows.
    pub fn snapshot(&self, table: &Lineage, at: &At) -> Result<Snapshot> {
        if table.object.created == Stamp::default() {
            return self.empty_snapshot(table.clone());
        }
        let point = self.locate(table, at)?;
        let log = point.of.object.id;
        let committed = self.committed_state(log, point.version).map_err(|error| error.within(table))?;
        let altered = point.of.table().object.altered.version;
        let last_change = committed.last_change.stamp.version.max(if altered <= point.version {
            altered
        } else {
            Version::default()
        });
        let state = if point.is_present { self.with_own_writes(log, committed) } else { committed };
        Ok(Snapshot { source: self.source(point.of, point.pin)?, state, taken_at: point.version, last_change })
    }

    /// The table's rows with the transaction's own writes, even if this statement is creating it.
    pub fn present(&self, table: &Lineage) -> Result<Snapshot> {
        let log = table.object.id;
        let mut snapshot = self.empty_snapshot(table.clone())?;
        if self.directory(|directory| directory.lineage(log))?.is_some() {
            snapshot.state = self.committed_state(log, self.version()).map_err(|error| error.within(table))?;
            snapshot.taken_at = self.version();
        }
        Ok(Snapshot { state: self.with_own_writes(log, snapshot.state), ..snapshot })
    }

    /// A table that this statement is creating.
    pub fn empty_snapshot(&self, table: Lineage) -> Result<Snapshot> {
        let source = self.source(table, self.head.pin.clone())?;
        Ok(Snapshot {
            source,
            state: Arc::new(self.empty_state()),
            taken_at: Version::END,
            last_change: self.version(),
        })
    }
}

impl Snapshot {
    pub(super) fn of(source: Source, state: Arc<State>, taken_at: Version) -> Self {
        Self { source, last_change: state.last_change.stamp.version, state, taken_at }
    }

    /// The last commit that changed the table's rows or definition, up to this snapshot.
    pub fn version(&self) -> Version {
        self.last_change
    }

    /// The table's columns, in order.
    pub fn columns(&self) -> &[Column] {
        &self.source.columns
    }

    /// The columns as scans return them.
    pub fn schema(&self) -> SchemaRef {
        arrow_schema(self.columns())
    }

    /// Known without reading any partition.
    pub fn row_count(&self) -> u64 {
        self.state.rows
    }

    /// How many micro-partitions hold the rows.
    pub fn partition_count(&self) -> u64 {
        self.state.partitions
    }

    /// The size of those partitions.
    pub fn stored_bytes(&self) -> u64 {
        self.state.bytes
    }

    /// How far a producer had got when these rows were committed. See [`Transaction::set_offset`](crate::Transaction::set_offset).
    pub fn offset(&self, channel: &str) -> Option<&str> {
        self.state.offsets.get(channel).map(String::as_str)
    }

    /// Begins a read of all rows and columns, which can then be narrowed.
    pub fn scan(&self) -> Scan {
        Scan::new(Rows::Snapshot(self.clone()))
    }

    /// The least and greatest value of a column, if statistics alone give them exactly. If not, scan.
    pub fn min_max(&self, column: &str) -> Result<Option<(Value, Value)>> {
        let column = &self.columns()[find_column(self.columns(), &Identifier::lenient(column))?];
        let facts = ColumnFacts::of(&self.partitions()?, column);
        let value = |key: Option<Key>| Ok::<_, crate::Error>(Value::from_array(&column.repeat(key.as_ref(), 1)?, 0));
        let (Some(min), Some(max)) = (facts.min, facts.max) else { return Ok(None) };
        Ok(value(min)?.zip(value(max)?))
    }

    pub(crate) fn partitions(&self) -> Result<Vec<Live>> {
        self.state.all(&self.source.engine.manifests).map_err(|error| self.source.blame(error))
    }
}

/// What statistics prove of a column's live rows. The outer `None` is "not known"; the inner, NULL.
pub(crate) struct ColumnFacts {
    pub min: Option<Option<Key>>,
    pub max: Option<Option<Key>>,
    pub nulls: Option<u64>,
    /// Over all rows as written, so only bounds and estimates.
    pub written: ColumnStats,
}

impl ColumnFacts {
    pub fn of<'a>(partitions: impl IntoIterator<Item = &'a Live>, column: &Column) -> Self {
        let (mut written, mut trusted) = (ColumnStats::empty(column.id), ColumnStats::empty(column.id));
        let mut nulls = Some(0);
        for partition in partitions {
            let stats = partition.stats(column);
            let live_nulls = match &partition.deleted {
                Some(_) if stats.values == 0 => Some(partition.live_rows()),
                Some(_) if stats.nulls > 0 => None,
                _ => Some(stats.nulls),
            };
            nulls = nulls.zip(live_nulls).map(|(earlier, these)| earlier + these);
            if stats.exact && partition.deleted.is_none() {
                trusted = trusted.merge(stats.clone());
            }
            written = written.merge(stats);
        }
        // A bound is the true extreme if a partition that has lost no rows attains it.
        let end = |pick: fn(&(Key, Key)) -> &Key| match (&written.range, &trusted.range) {
            _ if written.values == 0 => Some(None),
            (Some(bounds), Some(attained)) if pick(bounds) == pick(attained) => Some(Some(pick(bounds).clone())),
            _ => None,
        };
        Self { min: end(|range| &range.0), max: end(|range| &range.1), nulls, written }
    }
}
