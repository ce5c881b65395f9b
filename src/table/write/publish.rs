//! Publishing a branch: applying what it changed to its table, by row id and without copying data.

use std::collections::{BTreeSet, HashMap};

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;

use crate::catalog::{Definition, Lineage, Object, ObjectKind, Publication, Reference};
use crate::error::{Error, ErrorKind, Result};
use crate::partition::{Positions, RowSet};
use crate::prune::{Filter, Test};
use crate::table::objects::update_object;
use crate::table::read::{Identified, Net, Step, ids_of};
use crate::table::{At, Batches, Outcome, Publish, Rows, Snapshot, Statement};
use crate::types::{Column, Identifier, Key, RowAddress, display_name};
use crate::version::{Edit, Entry, ObjectId, Summary};

fn refusal(branch: &Lineage, cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Conflict, format!("{branch} cannot be published: {cause}"))
}

impl Statement<'_> {
    pub fn publish(&mut self, table: &Lineage, branch: &Identifier, options: &Publish) -> Result<Outcome> {
        let table = &self.locked(|statement| statement.live(table.table().object.id, &table.to_string()))?;
        let branch = self.locked(|statement| statement.reference(table, ObjectKind::Branch, branch))?;
        let Definition::Branch(reference) = branch.object.definition.clone() else {
            return Err(Error::invalid(format!("main is {table} itself; name one of its branches")));
        };
        self.lock_load_history(table)?;
        let (ours, theirs) = (self.snapshot(table, &At::Now)?, self.snapshot(&branch, &At::Now)?);
        let branch_version = theirs.state.last_change.stamp.version;
        if let Some(unknown) = options.audited_version.filter(|audited| *audited > self.version()) {
            return Err(refusal(
                &branch,
                format_args!("there is no version {unknown} yet; give the one that was audited"),
            ));
        }
        if let Some(audited) = options.audited_version.filter(|audited| branch_version > *audited) {
            return Err(refusal(
                &branch,
                format_args!(
                    "it is at version {} and has changed since the audited version {audited}; audit it again",
                    theirs.version()
                ),
            ));
        }
        if !options.rebase && ours.state.last_change.stamp.version > reference.builds_on {
            return Err(refusal(
                &branch,
                format_args!(
                    "the table has changed since version {}; publish with REBASE, or branch again",
                    reference.builds_on
                ),
            ));
        }
        let base = self.committed_state(reference.base, self.version())?;
        self.carry_offsets(&ours, &base, &theirs.state)?;
        let base = base.all(&self.engine().manifests).map_err(|error| theirs.source.blame(error))?;
        let step = Step::of(&Edit::between(&base, &theirs.partitions()?), &theirs.source)?;
        let net = Net::by_id(&[step]).without_idle_updates(&theirs.source, &[])?;
        let edit = rebase(&net, &ours, &theirs)?.map_err(|collisions| {
            refusal(&branch, format_args!("it is in conflict with the table, since both changed the same {collisions} row(s); branch again and redo its changes"))
        })?;
        let count = |rows: &[Identified]| rows.iter().map(|rows| rows.positions.len()).sum();
        let operation = format!("PUBLISH BRANCH {}", display_name(&branch.object.name));
        let summary = Summary {
            inserted: count(&net.inserted),
            updated: count(&net.after_update),
            deleted: count(&net.deleted),
            ..Summary::new(self.id, operation)
        };
        let is_caught_up = ours.state.last_change.stamp.version <= reference.builds_on;
        let (log, seen) = (table.object.id, ours.taken_at);
        let (base, statement, published_state) =
            (ObjectId(self.engine().catalog.new_id()?), self.id, theirs.state.clone());
        let loaded = self.load_history(branch.object.id)?;
        self.carry_loads(table, &self.load_history(reference.base)?, &loaded)?;
        self.replace_load_history(base, &loaded)?;
        self.at_commit(move |commit, directory| {
            // The base is the state that was checked. An insert that slips onto the branch meanwhile stays unpublished.
            commit.start_log(base, &Entry::Checkpoint(published_state))?;
            let published = Some(Publication {
                at: commit.stamp,
                statement,
                branch_version: branch_version.min(commit.stamp.version),
            });
            // Inserts take no lock, so one may have reached the table since it was checked.
            let is_caught_up =
                is_caught_up && directory.reader.changes(log, seen, directory.version.previous())?.is_empty();
            let builds_on = if is_caught_up { commit.stamp.version } else { reference.builds_on };
            let definition = Definition::Branch(Reference { base, builds_on, published, ..reference });
            update_object(commit, directory, &branch, Object { definition, ..branch.object.clone() })
        });
        Ok(self.record(&ours, edit, summary))
    }
}

/// The edit that makes the branch's changes on the table, or the number of rows that the table changed too.
fn rebase(net: &Net, ours: &Snapshot, theirs: &Snapshot) -> Result<Result<Edit, u64>> {
    let manifests = &ours.source.engine.manifests;
    let outgoing: Vec<&Identified> = net.deleted.iter().chain(&net.before_update).collect();
    let mut current = ours.state.find(manifests, &outgoing.iter().map(|rows| rows.partition).collect())?;
    // Most rows are still where the branch found them. The rest were changed, or only moved by a rewrite.
    let (mut lost, mut expected) = (RowSet::default(), HashMap::new());
    for rows in outgoing {
        let in_place =
            current.get(&rows.partition).map(|live| &rows.positions & &*live.live_positions()).unwrap_or_default();
        if in_place.len() < rows.positions.len() {
            expected.extend(rows.rows().filter(|(_, address)| !in_place.contains(address.position())));
        }
        lost.insert_all(rows.partition, &in_place);
    }
    let mut sought = ids_of(&net.inserted);
    expected.keys().for_each(|id| _ = sought.insert(*id));
    let (moved, already_inserted): (Vec<_>, Vec<_>) =
        find_rows(ours, &sought)?.into_iter().partition(|(id, _)| expected.contains_key(id));
    let unchanged =
        ours.source.equal_pairs(moved.iter().map(|(id, address)| (expected[id], *address)).collect(), &[])?;
    let collisions = expected.len() - unchanged.len() + already_inserted.len();
    if collisions > 0 {
        return Ok(Err(collisions as u64));
    }
    unchanged.iter().for_each(|(_, address)| _ = lost.insert(*address));
    let gained: RowSet = net
        .after_update
        .iter()
        .chain(&net.inserted)
        .map(|rows| (rows.partition, rows.positions.clone().into()))
        .collect();
    let touched: BTreeSet<_> = &lost.partitions() | &gained.partitions();
    current = ours.state.find(manifests, &touched)?;
    let incoming = theirs.state.find(manifests, &gained.partitions())?;
    let mut edit = Edit::default();
    for id in touched {
        let kept = current
            .get(&id)
            .map(|live| &*live.live_positions() - lost.get(id).cloned().unwrap_or_default())
            .unwrap_or_default();
        let wanted = Positions::from(kept | gained.get(id).cloned().unwrap_or_default());
        let partition = current
            .get(&id)
            .or(incoming.get(&id))
            .ok_or_else(|| Error::internal("a published partition is in neither version"))?;
        edit.set_rows(current.get(&id), partition, &wanted);
    }
    Ok(Ok(edit))
}

/// The id and address of each row of the snapshot whose id is in the set.
fn find_rows(snapshot: &Snapshot, ids: &RowSet) -> Result<Vec<(RowAddress, RowAddress)>> {
    const MAX_RANGES: usize = 64;
    let key = |partition, position: Option<u32>| Key::Int(RowAddress::new(partition, position.unwrap_or(0)).0.into());
    let spans: Vec<(Key, Key)> = ids
        .iter()
        .map(|(partition, positions)| (key(partition, positions.min()), key(partition, positions.max()).successor()))
        .collect();
    let range = |run: &[(Key, Key)]| Test::Range {
        from: run.first().map(|span| span.0.clone()),
        until: run.last().map(|span| span.1.clone()),
    };
    let ranges =
        spans.chunks(spans.len().div_ceil(MAX_RANGES).max(1)).map(|run| Filter::test(&Column::row_id(), range(run)));
    let plan = Rows::Snapshot(snapshot.clone()).plan(
        vec![Column::row_id(), Column::row_address()],
        Filter::or(ranges.collect()),
        true,
    )?;
    let mut found = Vec::new();
    for batch in Batches::new(plan) {
        let batch = batch?;
        let values =
            |column| batch.column(column).as_primitive::<Int64Type>().values().iter().map(|value| RowAddress(*value));
        found.extend(values(0).zip(values(1)).filter(|(id, _)| ids.contains(*id)));
    }
    Ok(found)
}
