//! The files that a table has loaded. They commit with its rows, and follow them onto branches and back.
//!
//! The history has a lock of its own, so that loads wait for each other and for nothing else.

use std::collections::HashMap;

use crate::catalog::{Commit, Lineage, LoadedFile};
use crate::error::{Error, ErrorKind, Result};
use crate::table::Statement;
use crate::table::transaction::Work;
use crate::version::{ObjectId, Version};

/// Added to an object's id, which never gets so high.
const LOCK_OFFSET: u64 = 1 << 62;

/// The loaded contents of each file, by its key.
#[derive(Default)]
pub(crate) struct LoadHistory(HashMap<String, Vec<LoadedFile>>);

impl LoadHistory {
    fn of(files: Vec<LoadedFile>) -> Self {
        let mut history = Self::default();
        files.into_iter().for_each(|file| history.add(file));
        history
    }

    pub fn contents(&self, key: &str) -> &[LoadedFile] {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }

    fn holds(&self, file: &LoadedFile) -> bool {
        self.contents(&file.key).iter().any(|known| known.checksum == file.checksum)
    }

    fn without(&self, other: &Self) -> Vec<LoadedFile> {
        self.0.values().flatten().filter(|file| !other.holds(file)).cloned().collect()
    }

    fn add(&mut self, file: LoadedFile) {
        self.remove(&file);
        self.0.entry(file.key.clone()).or_default().push(file);
    }

    fn remove(&mut self, file: &LoadedFile) {
        self.0.get_mut(&file.key).into_iter().for_each(|known| known.retain(|known| known.checksum != file.checksum));
    }
}

pub(in crate::table) struct LoadChange {
    log: ObjectId,
    forgotten: Vec<LoadedFile>,
    added: Vec<LoadedFile>,
}

impl LoadChange {
    pub fn write(&self, commit: &Commit<'_>) -> Result<()> {
        self.forgotten.iter().try_for_each(|file| commit.forget_file(self.log, file))?;
        self.added.iter().try_for_each(|file| commit.remember_file(self.log, file))
    }
}

impl Statement<'_> {
    /// Returns whether the lock is new, in which case the statement has moved on to the latest version.
    pub fn lock_load_history(&mut self, table: &Lineage) -> Result<bool> {
        self.lock(ObjectId(table.object.id.0 + LOCK_OFFSET), &format!("the load history of {table}"))
    }

    /// What the table holds of the files with these keys, this transaction's loads included.
    pub fn load_history_of(&self, table: &Lineage, keys: impl Iterator<Item = String>) -> Result<LoadHistory> {
        let (log, mut files) = (table.object.id, Vec::new());
        self.directory(|directory| {
            for key in keys {
                files.extend(directory.reader.loaded_contents(log, directory.version, &key)?);
            }
            Ok(())
        })?;
        Ok(self.with_own_loads(log, LoadHistory::of(files)))
    }

    pub(in crate::table) fn load_history(&self, log: ObjectId) -> Result<LoadHistory> {
        Ok(self.with_own_loads(log, self.load_history_at(log, self.version())?))
    }

    pub(in crate::table) fn load_history_at(&self, log: ObjectId, version: Version) -> Result<LoadHistory> {
        self.directory(|directory| directory.reader.loaded_files(log, version.min(self.version()))).map(LoadHistory::of)
    }

    fn with_own_loads(&self, log: ObjectId, mut history: LoadHistory) -> LoadHistory {
        for work in &self.transaction.work {
            if let Work::Loads(change) = work
                && change.log == log
            {
                change.forgotten.iter().for_each(|file| history.remove(file));
                change.added.iter().for_each(|file| history.add(file.clone()));
            }
        }
        history
    }

    /// The table's history must be locked.
    pub fn remember_files(&mut self, table: &Lineage, added: Vec<LoadedFile>) {
        self.change_loads(LoadChange { log: table.object.id, forgotten: Vec::new(), added });
    }

    pub fn clear_load_history(&mut self, table: &Lineage) -> Result<()> {
        self.lock_load_history(table)?;
        self.replace_load_history(table.object.id, &LoadHistory::default())
    }

    pub(in crate::table) fn replace_load_history(&mut self, log: ObjectId, wanted: &LoadHistory) -> Result<()> {
        let present = self.load_history(log)?;
        self.change_loads(LoadChange { log, forgotten: present.without(wanted), added: wanted.without(&present) });
        Ok(())
    }

    /// Changes the table's history as a branch's has changed from its base.
    pub(super) fn carry_loads(&mut self, table: &Lineage, base: &LoadHistory, branch: &LoadHistory) -> Result<()> {
        let log = table.object.id;
        let (present, added) = (self.load_history(log)?, branch.without(base));
        if let Some(file) = added.iter().find(|file| present.holds(file)) {
            let message = format!("{table} cannot take these rows: both it and the branch loaded {}", file.key);
            return Err(Error::new(ErrorKind::Conflict, format!("{message}; branch again")));
        }
        self.change_loads(LoadChange { log, forgotten: base.without(branch), added });
        Ok(())
    }

    fn change_loads(&mut self, change: LoadChange) {
        if !change.forgotten.is_empty() || !change.added.is_empty() {
            self.transaction.work.push(Work::Loads(change));
        }
    }
}
