//! Dropping objects, and bringing them back.

use super::alter::update_object;
use super::create::claim_name;
use super::task::unlink;
use crate::catalog::{Commit, Dropped, Lineage, Object, ObjectKind};
use crate::error::{Error, ErrorKind, Result};
use crate::table::Statement;
use crate::types::{Name, display_name, suggestion};
use crate::version::ObjectId;

/// Only the object's own record changes. What it contains is out of reach through it.
pub(super) fn drop_object(commit: &Commit<'_>, lineage: &Lineage) -> Result<()> {
    let object = &lineage.object;
    if !object.kind().can_be_undropped() {
        return commit.erase(object.id);
    }
    commit.update(Object {
        dropped: Some(Dropped { at: commit.stamp, retention_days: lineage.retention_days() }),
        ..object.clone()
    })
}

impl Statement<'_> {
    /// Waits for every transaction that is changing the object or something in it.
    pub(super) fn lock_with_contents(&mut self, object: &Lineage) -> Result<()> {
        self.lock(object.object.id, &object.to_string())?;
        for inner in self.directory(|directory| directory.descendants(object))? {
            if matches!(inner.object.kind(), ObjectKind::Table | ObjectKind::Branch | ObjectKind::Stream) {
                self.lock(inner.object.id, &inner.to_string())?;
            }
        }
        Ok(())
    }

    /// `object` must be locked.
    pub fn drop_object(&mut self, object: Lineage) -> Result<()> {
        self.lock_with_contents(&object)?;
        self.at_commit(move |commit, directory| {
            let Some(current) = directory.live(object.object.id)? else { return Ok(()) };
            unlink(commit, directory, &current)?;
            drop_object(commit, &current)
        });
        Ok(())
    }

    /// The most recently dropped object of that name. One that has expired never hides one that can come back.
    pub fn find_dropped(&self, name: &Name, kind: ObjectKind) -> Result<Lineage> {
        self.directory(|directory| {
            let (container, wanted) = directory.container(name, kind)?;
            let mut dropped = directory.dropped_children(container.as_ref().map_or(ObjectId::ROOT, |container| container.object.id))?;
            dropped.retain(|object| object.kind() == kind);
            dropped.sort_by_cached_key(|object| {
                Lineage::within(container.as_ref(), object.clone()).is_dropped_beyond(0, directory.now_micros)
            });
            let mut names: Vec<&str> = dropped.iter().map(|object| object.name.as_str()).collect();
            names.sort_unstable();
            names.dedup();
            let found = wanted.find(names.iter().copied()).and_then(|position| dropped.iter().find(|object| object.name == names[position]));
            let missing = || {
                let (name, nearest) = (display_name(&wanted.text), suggestion(&wanted.text, names.iter().copied()));
                Error::new(ErrorKind::NotFound, format!("{kind} {name} does not exist among dropped objects: it was never dropped, or has been purged{nearest}"))
            };
            Ok(Lineage::within(container.as_ref(), found.ok_or_else(missing)?.clone()))
        })
    }

    pub fn undrop(&mut self, dropped: Lineage) -> Result<()> {
        if dropped.object.dropped.is_none() {
            return Err(Error::new(
                ErrorKind::AlreadyExists,
                format!("{dropped} already exists, and has not been dropped"),
            ));
        }
        self.at_commit(move |commit, directory| {
            if dropped.is_dropped_beyond(0, directory.now_micros) {
                let in_failsafe = !dropped.is_dropped_beyond(dropped.failsafe_days(), directory.now_micros);
                let remedy =
                    if in_failsafe { "; `firndb DB recover TABLE` brings a table back from fail-safe" } else { "" };
                let message = format!(
                    "{dropped} is not available to UNDROP: its retention of {} day(s) has expired{remedy}",
                    dropped.retention_days()
                );
                return Err(Error::new(ErrorKind::HistoryUnavailable, message));
            }
            claim_name(directory, &dropped, false)?;
            update_object(commit, directory, &dropped, Object { dropped: None, ..dropped.object.clone() })
        });
        Ok(())
    }
}
