//! Transactions: what they hold until they end, and their commit.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::{Database, Statement, write};
use crate::Monitor;
use crate::catalog::{Commit, Directory, Lineage, Patience, Pin, Scope, Staging};
use crate::error::{Error, ErrorKind, Result};
use crate::store::LeaseId;
use crate::version::{Entry, ObjectId, Stamp, StatementId, Version};

/// Writes to any number of tables that become visible and durable together, or not at all.
///
/// Each call is a statement: it sees what others had committed when it began, plus this transaction's own
/// writes, and if it fails it undoes only itself. Updates, deletes and merges lock their table until the
/// transaction ends; appends and reads never wait. Dropping the transaction rolls it back.
///
/// ```
/// # use firndb::arrow::{array::record_batch, datatypes as arrow_schema};
/// # let directory = tempfile::tempdir()?;
/// # let db = firndb::Database::open(directory.path())?;
/// # let rows = record_batch!(("id", Int64, [1, 2, 3]))?;
/// # let orders = db.create_table("orders", &firndb::TableSpec::from_arrow(&rows.schema())?)?;
/// let mut transaction = db.begin()?;
/// transaction.append(&orders, [record_batch!(("id", Int64, [1, 2, 3]))?])?;
/// transaction.delete(&orders, &firndb::col("id").eq(2))?;
/// assert_eq!(orders.snapshot()?.row_count(), 0);
///
/// transaction.commit()?;
/// assert_eq!(orders.snapshot()?.row_count(), 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Transaction {
    pub(super) database: Database,
    pub(super) staging: Arc<Staging>,
    /// Where reads of streams end, so that they repeat.
    pub(super) began: PinnedHead,
    pub(super) is_single_statement: bool,
    pub(super) monitor: Option<Monitor>,
    pub(super) locks: HashSet<ObjectId>,
    pub(super) work: Vec<Work>,
    /// By table and channel. Rows committed without their position would be doubled, so each of these fails the commit.
    pub(super) refused_offsets: HashMap<(ObjectId, String), Error>,
    statements: Vec<StatementId>,
    /// The leases of the transactions that hold locks and are suspended until this one ends.
    callers: Vec<LeaseId>,
}

#[derive(Clone)]
pub(super) struct PinnedHead {
    pub stamp: Stamp,
    pub pin: Arc<Pin>,
}

impl PinnedHead {
    pub fn new(database: &Database) -> Result<Self> {
        let (stamp, pin) = database.engine().catalog.pin_head()?;
        database.check_not_cut_off(&pin).map(|()| Self { stamp, pin: Arc::new(pin) })
    }
}

pub(super) type CatalogStep = Box<dyn FnOnce(&Commit<'_>, Directory<'_>) -> Result<()> + Send>;

/// Something to do at commit. Work is done in the order in which it was asked for.
pub(super) enum Work {
    /// `seen` is the version of the table that the entry was made from.
    Log {
        table: Arc<Lineage>,
        entry: Entry,
        seen: Version,
    },
    Catalog(CatalogStep),
    Loads(write::LoadChange),
    /// Done only once the commit is durable, and not at all if the process dies first.
    Afterwards(Box<dyn FnOnce() + Send>),
    /// Marks a stream whose offset a catalog step already moves.
    Consumed(ObjectId),
    /// Keeps old partitions from being vacuumed before the commit names them again.
    Hold(#[allow(dead_code, reason = "held for its effect")] Arc<Pin>),
}

impl Transaction {
    /// Statements count their work on `monitor` if there is one, and else each on its own.
    pub(crate) fn new(database: &Database, is_single_statement: bool, monitor: Option<Monitor>) -> Result<Self> {
        let engine = database.engine();
        Ok(Self {
            database: database.clone(),
            staging: Arc::new(Staging::new(&engine.catalog, engine.thresholds.inline_bytes)),
            began: PinnedHead::new(database)?,
            is_single_statement,
            monitor,
            locks: HashSet::new(),
            work: Vec::new(),
            refused_offsets: HashMap::new(),
            statements: Vec::new(),
            callers: Vec::new(),
        })
    }

    /// Makes it a deadlock to wait for one of `caller`'s locks.
    pub(crate) fn is_awaited_by(&mut self, caller: &Self) -> Result<()> {
        if !caller.locks.is_empty() {
            self.callers.push(caller.staging.lease()?);
        }
        Ok(())
    }

    /// Runs one statement. If it fails, the transaction is as it was, apart from any locks taken.
    pub(crate) fn run<T>(&mut self, statement: impl FnOnce(&mut Statement<'_>) -> Result<T>) -> Result<T> {
        let work_before = self.work.len();
        let mut running = Statement::begin(self)?;
        let (id, monitor) = (running.id, running.monitor.clone());
        let outcome =
            running.attempt(|running| statement(running).and_then(|it| monitor.check_cancelled().map(|()| it)));
        if self.work.len() > work_before {
            self.statements.push(id);
        }
        outcome
    }

    /// Lets a statement that wrote nothing itself, namely COMMIT, stand for the version that this commits.
    pub(crate) fn also_known_as(&mut self, statement: StatementId) {
        self.statements.push(statement);
    }

    /// Returns whether the lock was not held before.
    pub(crate) fn lock(&mut self, object: ObjectId, name: &str, patience: &Patience<'_>) -> Result<bool> {
        if self.locks.contains(&object) {
            return Ok(false);
        }
        self.database.engine().catalog.lock(self.staging.lease()?, &self.callers, object, name, patience)?;
        Ok(self.locks.insert(object))
    }

    /// Makes the writes durable and visible, and returns their version, or `None` if there were none.
    pub fn commit(self) -> Result<Option<Version>> {
        let database = self.database.clone();
        let mut written: BTreeMap<ObjectId, write::Growth> = BTreeMap::new();
        for work in &self.work {
            if let Work::Log { table, entry, .. } = work {
                written.entry(table.object.id).or_default().add(entry);
            }
        }
        let version = self.commit_without_upkeep()?;
        written.into_iter().for_each(|(log, growth)| write::keep_up_with(&database, log, growth));
        Ok(version)
    }

    pub(crate) fn commit_without_upkeep(mut self) -> Result<Option<Version>> {
        let work = std::mem::take(&mut self.work);
        if work.iter().all(|work| matches!(work, Work::Consumed(_) | Work::Hold(_))) {
            return Ok(None);
        }
        if let Some(refusal) = self.refused_offsets.values().next() {
            return Err(refusal.clone().within("nothing was committed"));
        }
        let (held, work): (Vec<Work>, Vec<Work>) =
            work.into_iter().partition(|work| matches!(work, Work::Hold(_) | Work::Afterwards(_)));
        // Files first, catalog last: a crash in between leaves files that nothing names, which a vacuum
        // deletes. The other order could commit a version whose data never reached the disk.
        self.staging.sync()?;
        let mut may_have_committed = false;
        let outcome = self.database.engine().catalog.commit(|commit| {
            self.write(commit, work, &self.database.scope())?;
            may_have_committed = true;
            Ok(())
        });
        if may_have_committed {
            self.staging.hand_over();
        }
        let stamp = outcome?;
        self.locks.clear();
        for work in held {
            if let Work::Afterwards(action) = work {
                action();
            }
        }
        Ok(Some(stamp.version))
    }

    fn write(&self, commit: &Commit<'_>, work: Vec<Work>, scope: &Scope) -> Result<()> {
        commit.confirm(&self.began.pin)?;
        if !self.locks.is_empty() && commit.release_locks(self.staging.lease()?)? < self.locks.len() {
            return Err(Error::new(
                ErrorKind::Conflict,
                "the transaction lost its locks, because its lease file was removed; run it again",
            ));
        }
        let directory =
            Directory { reader: commit, version: commit.stamp.version, now_micros: commit.stamp.micros, scope };
        self.staging.record(commit)?;
        for work in work {
            match work {
                Work::Log { table, entry, seen } => {
                    let current = Directory { version: commit.objects_version(), ..directory }.live(table.object.id)?;
                    verify(directory, &table, current, &entry, seen)?;
                    commit.append(table.object.id, &entry)?;
                }
                Work::Catalog(step) => step(commit, directory)?,
                Work::Loads(change) => change.write(commit)?,
                Work::Consumed(_) | Work::Hold(_) | Work::Afterwards(_) => {}
            }
        }
        self.statements.iter().try_for_each(|statement| commit.record_statement(*statement))
    }

    /// Discards the writes and frees the locks. Dropping the transaction does the same.
    pub fn rollback(self) {}
}

/// Locks spare users these conflicts, but correctness does not rest on them.
fn verify(
    directory: Directory<'_>,
    table: &Lineage,
    current: Option<Lineage>,
    entry: &Entry,
    seen: Version,
) -> Result<()> {
    let conflict = |what: &str| {
        Err(Error::new(
            ErrorKind::Conflict,
            format!("{table} {what} while this transaction wrote to it; nothing was committed, so run it again"),
        ))
    };
    let Some(current) = current else { return conflict("was dropped or replaced") };
    if matches!(entry, Entry::Change(..)) && current.table_definition()?.constrained_at > seen {
        return conflict("gained a constraint");
    }
    if let Entry::Change(edit, _) | Entry::Rewrite(edit) = entry
        && edit.replaces_rows()
        && directory.reader.has_replaced_rows(table.object.id, seen, directory.version.previous())?
    {
        return conflict("was changed by another");
    }
    if matches!(entry, Entry::Offset { .. })
        && directory.reader.has_moved_offsets(table.object.id, seen, directory.version.previous())?
    {
        return conflict("had an offset moved by another");
    }
    Ok(())
}

impl Drop for Transaction {
    fn drop(&mut self) {
        if !self.locks.is_empty()
            && let Ok(lease) = self.staging.lease()
        {
            self.database.engine().catalog.unlock_all(lease);
        }
    }
}
