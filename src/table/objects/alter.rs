//! Changing an object's record: its name, place, comment and retention.

use super::create::claim_name;
use crate::catalog::{Commit, Directory, Horizon, Lineage, Object, ObjectKind};
use crate::error::{Error, ErrorKind, Result};
use crate::table::{Statement, oldest_readable};
use crate::types::Name;
use crate::version::Version;

const MAX_DAYS: u32 = 90;

pub(super) fn check_settings(lineage: &Lineage) -> Result<()> {
    let limits = if lineage.is_permanent() { [MAX_DAYS; 3] } else { [1, 0, MAX_DAYS] };
    let settings = [
        ("DATA_RETENTION_TIME_IN_DAYS", lineage.object.retention_days),
        ("FAILSAFE_DAYS", lineage.object.failsafe_days),
        ("MAX_DATA_EXTENSION_TIME_IN_DAYS", lineage.object.extension_days),
    ];
    for ((setting, days), limit) in settings.into_iter().zip(limits) {
        if let Some(days) = days.filter(|days| *days > limit) {
            let reason = if limit == MAX_DAYS { "" } else { ", since it is transient or temporary" };
            return Err(Error::invalid(format!(
                "{setting} = {days} is invalid for {lineage}: it can be at most {limit}{reason}"
            )));
        }
    }
    Ok(())
}

/// Replaces an object's record, if it is still as the statement saw it.
pub(crate) fn update_object(
    commit: &Commit<'_>,
    directory: Directory<'_>,
    before: &Lineage,
    after: Object,
) -> Result<()> {
    let Some(current) =
        directory.lineage(before.object.id)?.filter(|current| current.object.altered == before.object.altered)
    else {
        return Err(Error::new(
            ErrorKind::Conflict,
            format!("{before} was changed or dropped meanwhile; nothing was committed, so run it again"),
        ));
    };
    let old = &current.object;
    if (old.retention_days, old.parent, old.dropped) != (after.retention_days, after.parent, after.dropped) {
        // Retention may grow, and what has already expired must not come back.
        for table in
            directory.descendants(&current)?.iter().chain([&current]).filter(|inner| !inner.object.logs().is_empty())
        {
            commit.advance_horizon(
                table.object.id,
                Horizon { readable_from: oldest_readable(directory, table)?, kept_from: Version::default() },
            )?;
        }
    }
    commit.update(after)
}

impl Statement<'_> {
    /// `object` must be locked.
    pub fn alter(&mut self, object: &Lineage, change: impl FnOnce(&mut Object)) -> Result<()> {
        let (before, mut after) = (object.clone(), object.clone());
        change(&mut after.object);
        check_settings(&after)?;
        self.at_commit(move |commit, directory| update_object(commit, directory, &before, after.object));
        Ok(())
    }

    /// A new name of one part keeps the object where it is. `object` must be locked.
    pub fn rename(&mut self, object: &Lineage, new_name: &Name) -> Result<()> {
        let mut renamed = object.clone();
        if let [only] = &new_name.0[..] {
            renamed.object.name.clone_from(&only.text);
        } else {
            let (container, name) = self.directory(|directory| directory.container(new_name, object.object.kind()))?;
            let parent = container.as_ref().map_or(object.object.parent, |container| container.object.id);
            renamed = Lineage::within(container.as_ref(), Object { name: name.text, parent, ..renamed.object });
        }
        check_move(object, &renamed)?;
        let before = object.clone();
        self.at_commit(move |commit, directory| {
            claim_name(directory, &renamed, false)?;
            update_object(commit, directory, &before, renamed.object)
        });
        Ok(())
    }

    /// Exchanges the names of two objects. History and streams stay with the objects.
    pub fn swap(&mut self, a: &Name, b: &Name, kind: ObjectKind) -> Result<()> {
        // Locking in one order keeps two opposite swaps from a deadlock.
        let mut names = [(self.resolve(a, kind)?.object.id, a), (self.resolve(b, kind)?.object.id, b)];
        names.sort_by_key(|(id, _)| *id);
        let (a, b) = (&self.resolve_locked(names[0].1, kind)?, &self.resolve_locked(names[1].1, kind)?);
        if a.object.id == b.object.id {
            return Err(Error::invalid(format!("{a} cannot be swapped with itself; name another")));
        }
        if a.object.owner() != b.object.owner() {
            return Err(Error::invalid(format!(
                "{a} and {b} cannot be swapped, since only one is temporary; rename them instead"
            )));
        }
        for (this, other) in [(a, b), (b, a)] {
            let moved = Object { name: other.object.name.clone(), parent: other.object.parent, ..this.object.clone() };
            check_move(this, &Lineage { object: moved.clone(), containers: other.containers.clone() })?;
            let before = this.clone();
            self.at_commit(move |commit, directory| update_object(commit, directory, &before, moved));
        }
        Ok(())
    }
}

fn check_move(before: &Lineage, moved: &Lineage) -> Result<()> {
    if before.object.kind() == ObjectKind::Task {
        return Err(Error::unsupported(format!("{before} cannot be renamed or moved; clone it, then drop it")));
    }
    if before.object.reference().is_some() && before.object.parent != moved.object.parent {
        return Err(Error::invalid(format!("{before} cannot move to another table; clone it instead")));
    }
    if before.is_permanent() && !moved.is_permanent() {
        return Err(Error::invalid(format!(
            "{before} is permanent and cannot move into a transient container; clone it there instead"
        )));
    }
    Ok(())
}
