//! Clones: new objects whose logs begin by naming a version of another log. No data is read or written.

use std::collections::HashMap;

use super::NewObject;
use crate::catalog::{
    Activity, Definition, Flavor, Lifetime, Lineage, Object, ObjectKind, PipeState, Suspension, TableDefinition,
    stage_directory,
};
use crate::error::{Error, ErrorKind, Result};
use crate::table::history::{Point, unavailable};
use crate::table::{At, Statement, version_before};
use crate::types::{Column, ColumnDefault};
use crate::version::{Entry, ObjectId, Summary, Version};

/// What the clone of a schema or database takes along.
#[derive(Clone, Copy, Default)]
pub(crate) struct CloneScope {
    /// Tables that no longer reach back to the point are left out.
    pub skips_expired: bool,
    pub has_internal_stages: bool,
}

impl Statement<'_> {
    /// Clones an object of any kind that has no overloads.
    pub fn clone_object(&mut self, source: &Lineage, new: &NewObject, at: &At, scope: CloneScope) -> Result<Lineage> {
        if scope.has_internal_stages {
            // Until the commit, no object owns the files that are copied.
            self.lock(ObjectId::ROOT, "the vacuum")?;
        }
        let original = source.table();
        let kind = original.object.kind();
        let refusal = |cause: &str| Err(Error::invalid(format!("{source} cannot be cloned {cause}")));
        if *at != At::Now && (original.object.owner().is_some() || !kind.can_be_undropped()) {
            return refusal("as it was in the past; leave out AT or BEFORE");
        }
        if original.object.definition.is_internal_stage() || kind == ObjectKind::Pipe {
            return refusal("by itself; clone its schema, or create another");
        }
        let point = if kind == ObjectKind::Table { Some(self.locate(source, at)?) } else { None };
        let definition = match &point {
            Some(point) => {
                let mut table = self.definition_at(&original, point, self.asked_version(point, at)?)?;
                if new.flavor.is_none() {
                    self.readable_snapshot(source, at)?;
                    table.dynamic = None;
                } else if point.of.object.reference().is_some() {
                    return refusal("as a dynamic table from a tag; give a version, or clone it as a plain table");
                }
                Definition::Table(table)
            }
            None => at_rest(&original.object.definition),
        };
        let clone = self.create(new, kind, |clone| {
            if kind == ObjectKind::Table && !original.is_permanent() && clone.is_permanent() {
                return Err(Error::invalid(format!("{source} is transient or temporary, so its clone cannot be permanent; create a TRANSIENT or TEMPORARY table")));
            }
            if !original.is_permanent() && clone.is_permanent() {
                clone.object.lifetime = Lifetime::Transient;
            }
            inherit_settings(clone, &original.object);
            Ok(definition)
        })?;
        self.copy_next_values(original.object.id, clone.object.id);
        if let Definition::Stream(stream) = &original.object.definition {
            // The original may be consumed, and its offset vacuumed, before the clone commits.
            self.hold(self.engine().catalog.pin(stream.offset)?.into());
        }
        match point {
            Some(point) => self.fork(clone.object.id, point, "CLONE"),
            None if kind.can_be_undropped() => self.clone_contents(source, &clone, at, scope)?,
            None => {}
        }
        Ok(clone)
    }

    /// A clone that is as permanent as its source.
    pub fn clone_like(&mut self, source: &Lineage, new: NewObject, at: &At) -> Result<Lineage> {
        self.clone_object(source, &NewObject { is_transient: !source.is_permanent(), ..new }, at, CloneScope::default())
    }

    /// Starts a log at a point of another.
    pub(crate) fn fork(&mut self, log: ObjectId, point: Point, operation: &str) {
        let entry =
            Entry::Fork { log: point.of.object.id, version: point.version, summary: Summary::new(self.id, operation) };
        self.at_commit(move |commit, _| commit.start_log(log, &entry));
        self.hold(point.pin);
    }

    pub(crate) fn copy_next_values(&mut self, source: ObjectId, clone: ObjectId) {
        self.at_commit(move |commit, _| commit.copy_next_values(source, clone));
    }

    /// The columns that the table had at the point, with today's properties and such constraints as fit them.
    fn definition_at(&self, table: &Lineage, point: &Point, wanted: Version) -> Result<TableDefinition> {
        let mut today = table.table_definition()?.clone();
        let columns = self.columns_at(point, wanted)?;
        let existed = |id| columns.iter().any(|column| column.id == id);
        today.checks.retain(|check| check.columns.iter().all(|(_, id)| existed(*id)));
        today.keys.retain(|key| key.columns.iter().copied().all(existed));
        today.search.targets.retain(|target| existed(target.column));
        today.columns = columns;
        today.suspend_clustering_of_clone();
        if let Some(dynamic) = &mut today.dynamic {
            // The offsets must be those of the rows that are cloned.
            let then = self.directory(|directory| directory.reader.object(table.object.id, point.version))?;
            match then.as_ref().and_then(Object::dynamic) {
                Some(then) => dynamic.as_mut().clone_from(then),
                None => dynamic.refreshed = None,
            }
            dynamic.suspension = (dynamic.flavor == Flavor::DynamicTable).then_some(Suspension::Cloned);
        }
        Ok(today)
    }

    /// The version that `at` means, for which `point` may hold a later one with the same rows.
    pub(super) fn asked_version(&self, point: &Point, at: &At) -> Result<Version> {
        if point.is_present { Ok(point.version) } else { self.version_of(&point.of, at) }
    }

    pub(super) fn columns_at(&self, point: &Point, wanted: Version) -> Result<Vec<Column>> {
        if let Some(columns) = point.of.object.reference().and_then(|reference| reference.columns.clone()) {
            return Ok(columns);
        }
        let table = &point.of.table();
        let then = self.directory(|directory| directory.reader.object(table.object.id, point.version))?;
        // A later version stands in for an expired one that had the same rows, but its columns may be others.
        if then.as_ref().is_some_and(|then| then.altered.version > wanted) {
            let cause = format_args!(
                "its definition at version {wanted} is past its retention; choose version {} or later",
                point.version
            );
            return Err(unavailable(table, cause));
        }
        match then {
            Some(Object { definition: Definition::Table(then), .. }) => Ok(then.columns),
            _ => Ok(table.table_definition()?.columns.clone()),
        }
    }

    fn clone_contents(&mut self, source: &Lineage, clone: &Lineage, at: &At, scope: CloneScope) -> Result<()> {
        let version = self.version_of(source, at)?;
        let pin = self.engine().catalog.pin(version)?;
        let oldest = self.directory(|directory| {
            Ok(version_before(directory, source.retention_days())?.max(directory.reader.history_from()?))
        })?;
        if version < oldest.min(self.version()) {
            return Err(unavailable(
                source,
                format_args!("version {version} is past its retention; choose version {oldest} or later"),
            ));
        }
        let mut copies = Vec::new();
        self.copy_children(source.object.id, clone, version, scope, &mut copies)?;
        copies.retain(|(_, copy)| copy.kind() != ObjectKind::Task || !matches!(at, At::Timestamp(_)));
        let new_ids: HashMap<ObjectId, ObjectId> = copies.iter().map(|(original, copy)| (*original, copy.id)).collect();
        self.at_commit(move |commit, _| {
            let redirect = |id: &mut ObjectId| *id = *new_ids.get(id).unwrap_or(id);
            for (original, mut copy) in copies {
                match &mut copy.definition {
                    Definition::Stream(stream) => {
                        stream
                            .tables
                            .iter_mut()
                            .chain(&mut stream.meanings.named)
                            .chain([&mut stream.source])
                            .for_each(redirect);
                        (stream.offset, stream.shows_initial_rows) = (commit.stamp.version, false);
                    }
                    Definition::Table(table) => {
                        if let Some(dynamic) = &mut table.dynamic {
                            dynamic.follow_clones(&new_ids, version, commit.stamp.version);
                        }
                        table.keys.iter_mut().filter_map(|key| key.references.as_mut()).for_each(redirect);
                        for column in &mut table.columns {
                            if let Some(ColumnDefault::Sequence(id)) = &mut column.default {
                                *id = new_ids.get(&ObjectId(*id)).map_or(*id, |copy| copy.0);
                            }
                        }
                    }
                    Definition::Pipe(_) => commit.copy_pipe_files(original, copy.id)?,
                    _ => {}
                }
                commit.copy_next_values(original, copy.id)?;
                commit.create(copy)?;
            }
            Ok(())
        });
        self.hold(pin.into());
        Ok(())
    }

    /// Collects each original's id with its copy, and forks the tables' logs.
    fn copy_children(
        &mut self,
        source: ObjectId,
        into: &Lineage,
        version: Version,
        scope: CloneScope,
        copies: &mut Vec<(ObjectId, Object)>,
    ) -> Result<()> {
        for child in self
            .directory(|directory| directory.reader.children(source, false, version))?
            .into_iter()
            .filter(|child| child.owner().is_none())
        {
            let lifetime = if into.is_permanent() { child.lifetime } else { Lifetime::Transient };
            let blank = Object {
                lifetime,
                ..Object::new(self.new_object_id()?, into.object.id, &child.name, at_rest(&child.definition))
            };
            let mut copy = Lineage::within(Some(into), blank);
            let today = self.directory(|directory| directory.lineage(child.id))?;
            inherit_settings(&mut copy, today.as_ref().map_or(&child, |today| &today.object));
            if child.kind() == ObjectKind::Table {
                let then = Lineage::within(Some(into), child.clone());
                let today = today.ok_or_else(|| unavailable(&then, "it has been purged"));
                let point = today.and_then(|today| self.locate_version(&today, version));
                match point.and_then(|point| Ok((self.definition_at(&point.of, &point, version)?, point))) {
                    Ok((definition, point)) => {
                        copy.object.definition = Definition::Table(definition);
                        self.fork(copy.object.id, point, "CLONE");
                    }
                    Err(error) if error.kind() != ErrorKind::HistoryUnavailable => return Err(error),
                    Err(_) if scope.skips_expired => continue,
                    Err(error) => {
                        return Err(Error::new(
                            error.kind(),
                            format!("{error}, or add IGNORE TABLES WITH INSUFFICIENT DATA RETENTION"),
                        ));
                    }
                }
            } else if child.kind() == ObjectKind::Schema {
                self.copy_children(child.id, &copy, version, scope, copies)?;
            } else if child.definition.is_internal_stage() {
                if !scope.has_internal_stages {
                    continue;
                }
                let storage = &self.engine().catalog.storage;
                storage.copy_tree(&stage_directory(child.id), storage, &stage_directory(copy.object.id))?;
            } else if matches!(&child.definition, Definition::Pipe(pipe) if pipe.is_on_internal_stage) {
                continue;
            }
            copies.push((child.id, copy.object));
        }
        Ok(())
    }
}

/// The clone of a task is suspended, and that of a pipe paused.
fn at_rest(definition: &Definition) -> Definition {
    let mut copy = definition.clone();
    match &mut copy {
        Definition::Task(task) => task.activity = Activity::NeverResumed,
        Definition::Pipe(pipe) => pipe.state = PipeState::Cloned,
        _ => {}
    }
    copy
}

/// Fills in what the clone was not given, as far as its lifetime allows.
fn inherit_settings(clone: &mut Lineage, original: &Object) {
    let is_permanent = clone.is_permanent();
    let object = &mut clone.object;
    object.retention_days =
        object.retention_days.or(original.retention_days.map(|days| if is_permanent { days } else { days.min(1) }));
    object.failsafe_days = object.failsafe_days.or(original.failsafe_days.filter(|_| is_permanent));
    object.extension_days = object.extension_days.or(original.extension_days);
    object.comment = object.comment.take().or_else(|| original.comment.clone());
}
