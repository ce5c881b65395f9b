//! The changes between two versions, which come from users' edits alone. Rewrites are never looked at.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use roaring::RoaringBitmap;

use super::netting::net_addresses;
use super::task::ChangeLabel;
use super::{Identified, Net, Rows, Scan, Snapshot, Source, Step, Task};
use crate::catalog::{Lineage, Pin};
use crate::error::{Error, Result};
use crate::partition::Selection;
use crate::table::history::Point;
use crate::table::{At, Statement};
use crate::types::{Column, ColumnId, ColumnType, PartitionId, arrow_schema};
use crate::version::{Edit, Entry, Live, ObjectId, Stamp, Version};

/// Which changes to report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ChangeKind {
    /// The difference between the two versions, by row id. An update is a `DELETE` of the old values and an
    /// `INSERT` of the new, both marked as an update.
    Net,
    /// Every inserted row, with the values it was inserted with, whatever became of it.
    AppendOnly,
    /// What each statement did, with `METADATA$VERSION` and `METADATA$COMMITTED_AT`.
    All,
}

/// Changed rows: the table's columns, then `METADATA$ACTION`, `METADATA$ISUPDATE` and `METADATA$ROW_ID`.
#[derive(Clone)]
pub struct Changes {
    pub(super) source: Source,
    pub(super) table_partitions: u64,
    kind: ChangeKind,
    edits: Arc<[(Stamp, Edit)]>,
    ends: Ends,
    /// Whether net changes are netted by where rows are stored, and not by their ids and values.
    is_by_address: bool,
}

/// The log and version that the changes start from, unless that is no rows at all, and those that they lead to.
type Ends = [Option<(ObjectId, Version)>; 2];

impl Statement<'_> {
    pub fn changes(&self, table: &Lineage, from: &At, to: &At, kind: ChangeKind) -> Result<Changes> {
        table.ensure_readable()?;
        let is_reference = |at: &At| matches!(at, At::Tag(_) | At::Branch(_));
        if kind == ChangeKind::Net && (is_reference(from) || is_reference(to)) {
            // A tag outlives the edits that followed it, and a branch shares none, but their rows can be compared.
            let (start, end) = (self.locate(table, from)?, self.locate(table, to)?);
            let partitions = |point: &Point| self.partitions_at(&point.of, point.version);
            let edit = Edit::between(&partitions(&start)?, &partitions(&end)?);
            let ends = [&start, &end].map(|point| Some((point.of.object.id, point.version)));
            let pin = if start.version < end.version { start.pin } else { end.pin };
            return self.changes_of(table.clone(), vec![(self.head.stamp, edit)], ends, kind, pin);
        }
        let (start, end) = (self.locate_in_log(table, from)?, self.locate_in_log(table, to)?);
        if end.version < start.version {
            let (start, end) = (start.version, end.version);
            return Err(Error::invalid(format!(
                "the changes of {table} would end at version {end}, before they start at {start}; swap the two points"
            )));
        }
        self.changes_in_log(table.clone(), start.version, end.version, kind, start.pin)
    }

    /// A point in the table's own log, where a tag means the version that it was made from.
    pub(crate) fn locate_in_log(&self, table: &Lineage, at: &At) -> Result<Point> {
        let point = self.locate(table, at)?;
        match point.of.object.reference() {
            _ if point.of.object.id == table.object.id => Ok(point),
            Some(tag)
                if matches!(at, At::Tag(_)) && tag.builds_on == tag.forked_at && table.object.reference().is_none() =>
            {
                self.locate_version(table, tag.forked_at)
            }
            _ => Err(Error::invalid(format!(
                "{} is not a point in the history of {table}; ask for net changes, or give a version",
                point.of
            ))),
        }
    }

    pub(crate) fn changes_in_log(
        &self,
        table: Lineage,
        after: Version,
        until: Version,
        kind: ChangeKind,
        pin: Arc<Pin>,
    ) -> Result<Changes> {
        let whole = [(table.object.id, after, until)];
        self.changes_in_logs(table, &whole, kind, pin)
    }

    /// Each log is a clone of the one before it, as that was at the end of its stretch.
    pub(crate) fn changes_in_logs(
        &self,
        table: Lineage,
        stretches: &[(ObjectId, Version, Version)],
        kind: ChangeKind,
        pin: Arc<Pin>,
    ) -> Result<Changes> {
        let mut edits = Vec::new();
        for (log, after, until) in stretches {
            for read in self.directory(|directory| directory.reader.changes(*log, *after, *until))? {
                if let Entry::Change(edit, _) = read.entry {
                    edits.push((read.stamp, edit));
                }
            }
        }
        let start = stretches.first().map(|(log, after, _)| (*log, *after));
        self.changes_of(table, edits, [start, stretches.last().map(|(log, _, until)| (*log, *until))], kind, pin)
    }

    pub(crate) fn rows_as_inserts(&self, table: Lineage, version: Version, pin: Arc<Pin>) -> Result<Changes> {
        let log = table.object.id;
        self.rows_of_log(table, log, version, pin)
    }

    /// `log` is the table's, or that of a table from which it was cloned.
    pub(crate) fn rows_of_log(
        &self,
        table: Lineage,
        log: ObjectId,
        version: Version,
        pin: Arc<Pin>,
    ) -> Result<Changes> {
        let partitions = self.committed_state(log, version).and_then(|state| state.all(&self.engine().manifests));
        let edit = Edit::between(&[], &partitions.map_err(|error| error.within(&table))?);
        self.changes_of(table, vec![(self.head.stamp, edit)], [None, Some((log, version))], ChangeKind::Net, pin)
    }

    /// The table's rows before the changes, and after them.
    pub(crate) fn around(&self, changes: &Changes) -> Result<[Snapshot; 2]> {
        let [before, after] = changes.ends.map(|end| {
            let state = end.map(|(log, version)| self.committed_state(log, version)).transpose()?;
            let version = end.map_or(Version::default(), |(_, version)| version);
            Ok::<_, Error>(Snapshot::of(
                changes.source.clone(),
                state.unwrap_or_else(|| self.empty_state().into()),
                version,
            ))
        });
        Ok([before?, after?])
    }

    fn partitions_at(&self, table: &Lineage, version: Version) -> Result<Vec<Live>> {
        let state = self.committed_state(table.object.id, version);
        state.and_then(|state| state.all(&self.engine().manifests)).map_err(|error| error.within(table))
    }

    fn changes_of(
        &self,
        table: Lineage,
        edits: Vec<(Stamp, Edit)>,
        ends: Ends,
        kind: ChangeKind,
        pin: Arc<Pin>,
    ) -> Result<Changes> {
        let table_partitions = self.committed_state(table.object.id, self.version())?.partitions;
        Ok(Changes {
            source: self.source(table, pin)?,
            table_partitions,
            kind,
            edits: edits.into(),
            ends,
            is_by_address: false,
        })
    }
}

impl Changes {
    /// The columns as scans return them.
    pub fn schema(&self) -> SchemaRef {
        arrow_schema(&self.columns())
    }

    /// Whether it is certain, from metadata alone, that there are no changes. Changes that cancel out give false.
    pub fn is_empty(&self) -> bool {
        self.edits
            .iter()
            .all(|(_, edit)| if self.kind == ChangeKind::AppendOnly { edit.added.is_empty() } else { edit.is_empty() })
    }

    pub(crate) fn kind(&self) -> ChangeKind {
        self.kind
    }

    /// False if it is certain, from metadata alone, that every change is an insert.
    pub(crate) fn may_delete(&self) -> bool {
        self.kind != ChangeKind::AppendOnly && self.edits.iter().any(|(_, edit)| edit.replaces_rows())
    }

    /// From metadata alone.
    #[cfg(feature = "sql")]
    pub(crate) fn rows_at_most(&self) -> u64 {
        self.edits.iter().map(|(_, edit)| edit.lost_row_count() + edit.gained_row_count()).sum()
    }

    /// The same net changes from metadata alone, for a reader in whose hands equal rows cancel out. A row may be both
    /// deleted and inserted, even one that neither version has, and none is marked as updated.
    #[cfg(feature = "sql")]
    pub(crate) fn by_address(&self) -> Self {
        Self { is_by_address: true, ..self.clone() }
    }

    /// Whether these are a stream's initial rows.
    pub(crate) fn starts_from_nothing(&self) -> bool {
        self.ends[0].is_none()
    }

    /// Begins a read of all changes and columns, which can then be narrowed. Deletes come before the inserts that follow them.
    pub fn scan(&self) -> Scan {
        Scan::new(Rows::Changes(self.clone()))
    }

    pub(super) fn columns(&self) -> Vec<Column> {
        let mut columns = self.source.columns.to_vec();
        columns.extend(Column::change_labels());
        if self.kind == ChangeKind::All {
            columns.push(Column::new(ColumnId::VERSION, "METADATA$VERSION", ColumnType::Int));
            columns.push(Column::new(
                ColumnId::COMMITTED_AT,
                "METADATA$COMMITTED_AT",
                ColumnType::TimestampLtz { precision: 6 },
            ));
        }
        columns
    }

    /// `wanted` are the columns that will be read.
    pub(super) fn tasks(&self, wanted: &[Column]) -> Result<Vec<Task>> {
        let mut tasks = Vec::new();
        if self.is_by_address {
            for (rows, is_insert) in net_addresses(self.edits.iter().map(|(_, edit)| edit)).iter().zip([false, true]) {
                let label = ChangeLabel { is_insert, is_update: false, stamp: Stamp::default() };
                tasks.extend(
                    rows.iter().flat_map(|(partition, positions)| self.tasks_for(*partition, positions, label)),
                );
            }
            return Ok(tasks);
        }
        if self.kind == ChangeKind::Net && self.edits.iter().any(|(_, edit)| edit.replaces_rows()) {
            let steps: Vec<Step> =
                self.edits.iter().map(|(_, edit)| Step::of(edit, &self.source)).collect::<Result<_>>()?;
            let net = Net::by_id(&steps).without_idle_updates(&self.source, wanted)?;
            self.add_tasks(&mut tasks, &net, Stamp::default());
            return Ok(tasks);
        }
        for (stamp, edit) in self.edits.iter() {
            if !edit.replaces_rows() {
                let label = ChangeLabel { is_insert: true, is_update: false, stamp: *stamp };
                edit.row_changes()
                    .1
                    .iter()
                    .for_each(|(partition, positions)| tasks.extend(self.tasks_for(partition, positions, label)));
            } else if self.kind == ChangeKind::All {
                let net = Net::by_id(&[Step::of(edit, &self.source)?]);
                self.add_tasks(&mut tasks, &net.without_idle_updates(&self.source, wanted)?, *stamp);
            } else if !edit.added.is_empty() {
                let inserted = Net::by_id(&[Step::of(edit, &self.source)?]).inserted;
                self.add_tasks(&mut tasks, &Net { inserted, ..Net::default() }, *stamp);
            }
        }
        Ok(tasks)
    }

    fn add_tasks(&self, tasks: &mut Vec<Task>, net: &Net, stamp: Stamp) {
        let groups = [
            (&net.deleted, false, false),
            (&net.before_update, false, true),
            (&net.after_update, true, true),
            (&net.inserted, true, false),
        ];
        for (group, is_insert, is_update) in groups {
            let label = ChangeLabel { is_insert, is_update, stamp };
            tasks.extend(
                group.iter().flat_map(|rows: &Identified| self.tasks_for(rows.partition, &rows.positions, label)),
            );
        }
    }

    fn tasks_for(&self, partition: PartitionId, positions: &RoaringBitmap, label: ChangeLabel) -> Vec<Task> {
        let end = positions.max().map_or(0, |last| last + 1);
        self.source.split(partition, end, Selection::Only(positions.clone().into()), Some(label))
    }
}
