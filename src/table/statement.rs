//! A statement: one version of every table, plus its transaction's writes.

use std::sync::Arc;

use super::transaction::{PinnedHead, Work};
use super::{Database, Engine, ExpressionContext, Transaction};
use crate::Monitor;
use crate::catalog::{Commit, Directory, Lineage, ObjectKind, Patience, Pin, Reader, Scope, Staging};
use crate::error::{Error, ErrorKind, Result};
use crate::types::Name;
use crate::version::{Entry, ObjectId, Stamp, State, StatementId, Version};

pub(crate) struct Statement<'t> {
    pub(super) transaction: &'t mut Transaction,
    pub id: StatementId,
    pub monitor: Monitor,
    /// Fixed for the statement.
    pub now_micros: i64,
    pub scope: Scope,
    /// The dynamic table that it may write to.
    pub refreshing: Option<ObjectId>,
    pub(super) head: PinnedHead,
}

impl<'t> Statement<'t> {
    pub(super) fn begin(transaction: &'t mut Transaction) -> Result<Self> {
        let database = &transaction.database;
        let head = if transaction.is_single_statement { transaction.began.clone() } else { PinnedHead::new(database)? };
        let catalog = &database.engine().catalog;
        Ok(Self {
            id: catalog.new_statement_id(head.stamp),
            monitor: transaction.monitor.clone().unwrap_or_default(),
            now_micros: catalog.now(head.stamp),
            scope: database.scope(),
            refreshing: None,
            head,
            transaction,
        })
    }

    pub fn database(&self) -> &Database {
        &self.transaction.database
    }

    pub fn engine(&self) -> &Arc<Engine> {
        self.database().engine()
    }

    pub(super) fn staging(&self) -> &Arc<Staging> {
        &self.transaction.staging
    }

    /// The version that the statement reads. It moves on whenever the statement takes a lock.
    pub fn version(&self) -> Version {
        self.head.stamp.version
    }

    pub fn expression_context(&self) -> ExpressionContext {
        ExpressionContext { now_micros: self.now_micros, time_zone: self.database().time_zone() }
    }

    /// No later pin of the transaction's is lost without its first.
    fn read<T>(&self, read: impl FnOnce(&Reader) -> Result<T>) -> Result<T> {
        self.engine().catalog.read_under(&self.transaction.began.pin, read)
    }

    pub fn directory<T>(&self, look: impl FnOnce(Directory<'_>) -> Result<T>) -> Result<T> {
        let now_micros = self.now_micros.max(self.head.stamp.micros);
        self.read(|reader| look(Directory { reader, version: self.version(), now_micros, scope: &self.scope }))
    }

    pub fn resolve(&self, name: &Name, kind: ObjectKind) -> Result<Lineage> {
        self.directory(|directory| directory.resolve(name, kind))
    }

    pub fn resolve_any(&self, name: &Name, kind: ObjectKind) -> Result<Lineage> {
        self.directory(|directory| directory.resolve_any(name, kind))
    }

    /// The object behind a handle. `label` names it if it is gone.
    pub fn live(&self, id: ObjectId, label: &str) -> Result<Lineage> {
        let gone = || {
            Error::new(ErrorKind::NotFound, format!("{label} has been dropped or replaced; look it up by name again"))
        };
        self.directory(|directory| directory.live(id))?.ok_or_else(gone)
    }

    /// Waits for an object's lock, then moves on to the latest version. Returns whether the lock is new.
    pub fn lock(&mut self, object: ObjectId, label: &str) -> Result<bool> {
        let patience = Patience { timeout: self.database().lock_timeout(), monitor: &self.monitor, for_upkeep: false };
        let is_new = self.transaction.lock(object, label, &patience)?;
        if is_new {
            self.head = PinnedHead::new(self.database())?;
        }
        Ok(is_new)
    }

    /// Locks what `find` finds. A name may have come to mean something else during the wait, so it looks again.
    pub fn locked(&mut self, find: impl Fn(&Self) -> Result<Lineage>) -> Result<Lineage> {
        loop {
            let found = find(self)?;
            if !self.lock(found.object.id, &found.to_string())? {
                return Ok(found);
            }
        }
    }

    pub fn resolve_locked(&mut self, name: &Name, kind: ObjectKind) -> Result<Lineage> {
        self.locked(|statement| statement.resolve(name, kind))
    }

    pub fn committed_state(&self, log: ObjectId, version: Version) -> Result<Arc<State>> {
        self.read(|reader| self.engine().catalog.state(reader, log, version))
    }

    /// Applies the transaction's own writes, which count as later than every commit.
    pub(super) fn with_own_writes(&self, log: ObjectId, mut state: Arc<State>) -> Arc<State> {
        for entry in self.own_entries(log) {
            Arc::make_mut(&mut state).advance(Stamp { version: Version::END, micros: self.now_micros }, entry);
        }
        state
    }

    pub(super) fn own_entries(&self, log: ObjectId) -> impl Iterator<Item = &Entry> {
        self.transaction.work.iter().filter_map(move |work| match work {
            Work::Log { table, entry, .. } if table.object.id == log => Some(entry),
            _ => None,
        })
    }

    /// Adds an entry, made from the version `seen`, to a table's log when the transaction commits.
    pub(super) fn log(&mut self, table: Arc<Lineage>, entry: Entry, seen: Version) {
        self.transaction.work.push(Work::Log { table, entry, seen });
    }

    /// Runs `step` inside the transaction's commit, where it sees the latest of everything.
    pub fn at_commit(&mut self, step: impl FnOnce(&Commit<'_>, Directory<'_>) -> Result<()> + Send + 'static) {
        self.transaction.work.push(Work::Catalog(Box::new(step)));
    }

    /// Runs `action` once the transaction, which must write something, has committed.
    pub fn after_commit(&mut self, action: impl FnOnce() + Send + 'static) {
        self.transaction.work.push(Work::Afterwards(Box::new(action)));
    }

    /// If `work` fails, what it wrote is undone and the statement can go on.
    pub fn attempt<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (work_before, staged_before) = (self.transaction.work.len(), self.staging().mark());
        work(self).inspect_err(|_| {
            self.transaction.work.truncate(work_before);
            self.staging().discard_from(staged_before);
        })
    }

    pub fn hold(&mut self, pin: Arc<Pin>) {
        self.transaction.work.push(Work::Hold(pin));
    }
}
