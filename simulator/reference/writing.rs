//! Transactions, and the statements that change rows in them.

use super::merge::merge;
use super::rows::{admit, admit_all, bind, cells, column_id, difference, rows_of};
use super::*;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lock {
    Log(usize),
    Stream(Name),
}

#[derive(Clone, Default)]
pub(super) struct Transaction {
    began: Moment,
    pub locks: Vec<Lock>,
    edits: Vec<(usize, Edit)>,
    consumed: Vec<Name>,
    published: Vec<Publication>,
}

/// What one statement did.
#[derive(Clone, Default)]
pub(super) struct Edit {
    moment: Moment,
    inserted: Rows,
    pub updated: Rows,
    pub deleted: Vec<RowId>,
}

#[derive(Clone)]
struct Publication {
    main: usize,
    branch: usize,
    rows: Rc<Rows>,
    /// The branch is level with its table if that was so at this moment, and nobody else has written to it since.
    level_at: Option<Moment>,
}

impl Edit {
    pub fn apply(&self, rows: &mut Rows) {
        rows.retain(|id, _| !self.deleted.contains(id));
        rows.extend(self.updated.clone().into_iter().chain(self.inserted.clone()));
    }

    fn between(columns: &Columns, old: &Rows, new: &Rows) -> Self {
        let mut edit = Self::default();
        for Line { id, role, .. } in difference(columns, old, new) {
            match role {
                Role::Inserted => _ = edit.inserted.insert(id, new[&id].clone()),
                Role::AfterUpdate => _ = edit.updated.insert(id, new[&id].clone()),
                Role::Deleted => edit.deleted.push(id),
                Role::BeforeUpdate | Role::Row => {}
            }
        }
        edit
    }

    fn is_empty(&self) -> bool {
        self.inserted.is_empty() && self.updated.is_empty() && self.deleted.is_empty()
    }
}

impl Transaction {
    pub fn new(began: Moment) -> Self {
        Self { began, ..Self::default() }
    }

    pub fn edits_of(&self, log: usize) -> impl Iterator<Item = &Edit> {
        self.edits.iter().filter(move |(of, _)| *of == log).map(|(_, edit)| edit)
    }

    fn record(&mut self, log: usize, moment: Moment, edit: Edit) -> Answer<RowId> {
        let [inserted, updated, deleted] =
            [edit.inserted.len(), edit.updated.len(), edit.deleted.len()].map(|n| n as u64);
        self.edits.extend((!edit.is_empty()).then_some((log, Edit { moment, ..edit })));
        Answer::Counts { inserted, updated, deleted }
    }
}

impl Reference {
    /// A statement that fails keeps its locks and changes nothing else.
    pub(super) fn statement(
        &mut self,
        session: Session,
        run: impl FnOnce(&mut Self, &mut Transaction) -> Verdict<Answer<RowId>>,
    ) -> Verdict<Answer<RowId>> {
        let Some(session) = session else {
            let mut transaction = Transaction::new(self.moment);
            let answer = run(self, &mut transaction)?;
            self.statements.extend((!matches!(answer, Answer::Rows { .. })).then_some(self.moment));
            return self.commit(transaction).map(|()| answer);
        };
        let mut transaction = self.sessions[session].take().ok_or(Stop::Skipped)?;
        let answer = run(self, &mut transaction);
        self.sessions[session] = Some(transaction);
        answer
    }

    pub(super) fn require_unlocked(&self, lock: Lock) -> Verdict<()> {
        require(self.sessions.iter().flatten().all(|other| !other.locks.contains(&lock)), Refusal::Locked)
    }

    fn lock(&self, transaction: &mut Transaction, lock: Lock) -> Verdict<()> {
        self.require_unlocked(lock).map(|()| transaction.locks.push(lock))
    }

    pub(super) fn commit(&mut self, transaction: Transaction) -> Verdict<()> {
        skip_unless(transaction.published.iter().all(|publication| self.is_live(publication.branch)))?;
        let stands = |(log, edit): &(usize, Edit)| self.is_live(*log) && self.table_of(*log).constrained < edit.moment;
        require(transaction.edits.iter().all(stands), Refusal::Conflict)?;
        for Publication { main, branch, rows, level_at } in transaction.published.iter().cloned() {
            let is_level = level_at >= Some(self.logs[main].head().moment);
            let fork = self.logs[branch].fork.as_mut().unwrap();
            (fork.base, fork.published) = (rows, self.moment);
            fork.builds_on = if is_level { self.moment } else { fork.builds_on };
        }
        for (index, log) in self.logs.iter_mut().enumerate() {
            let mut version = Version { moment: self.moment, rows: log.head().rows.clone(), inserted: Vec::new() };
            for edit in transaction.edits_of(index) {
                edit.apply(&mut version.rows);
                version.inserted.extend(edit.inserted.clone());
            }
            log.versions.extend(transaction.edits_of(index).next().map(|_| Rc::new(version)));
        }
        for (_, stream) in self.streams.iter_mut().filter(|(name, _)| transaction.consumed.contains(name)) {
            if !std::mem::take(&mut stream.initial_rows) {
                stream.offset = stream.offset.max(transaction.began);
            }
        }
        Ok(())
    }

    pub(super) fn consume(&self, transaction: &mut Transaction, name: Name) -> Verdict<Answer<RowId>> {
        let stream = self.streams.get(name).ok_or(Stop::Skipped)?;
        self.lock(transaction, Lock::Stream(name))?;
        self.read_stream(stream, transaction.began).inspect(|_| transaction.consumed.push(name))
    }

    pub(super) fn write(&mut self, transaction: &mut Transaction, to: Target, write: &Write) -> Verdict<Answer<RowId>> {
        let log = self.log_of(to)?;
        let (columns, old) =
            (&self.columns(log, self.moment).clone(), self.rows_at(Some(transaction), log, Point::Now)?);
        let (mut edit, mut new_rows) = (Edit::default(), Vec::new());
        let mut lock = || self.lock(transaction, Lock::Log(log));
        match write {
            Write::Insert(batch) => new_rows = rows_of(columns, batch)?,
            Write::Overwrite(batch) => {
                (new_rows, edit.deleted) = (rows_of(columns, batch)?, old.into_keys().collect());
                lock()?;
            }
            Write::Update(name, value, condition) => {
                let (set, matches) = (Row::from([(column_id(columns, name)?, *value)]), bind(columns, condition)?);
                lock()?;
                for (id, row) in old.into_iter().filter(|(_, row)| matches(row)) {
                    edit.updated.insert(id, admit(columns, row.into_iter().chain(set.clone()).collect())?);
                }
            }
            Write::Delete(condition) => {
                let matches = bind(columns, condition)?;
                lock()?;
                edit.deleted = old.iter().filter(|(_, row)| matches(row)).map(|(id, _)| *id).collect();
            }
            Write::Merge(clauses) => {
                let merged = merge(columns, &old, clauses);
                skip_unless(!matches!(merged, Err(Stop::Skipped)))?;
                lock()?;
                (edit, new_rows) = merged?;
            }
            Write::Truncate => {
                lock()?;
                transaction.record(log, self.moment, Edit { deleted: old.into_keys().collect(), ..edit });
                return Ok(Answer::Done);
            }
            Write::Restore(at) => {
                skip_unless(self.locate(log, *at) != Err(Stop::Skipped))?;
                lock()?;
                let restored = self.rows_at(Some(transaction), log, *at)?;
                admit_all(columns, &restored)?;
                let edit = Edit::between(columns, &old, &restored);
                // Whether restoring equal rows makes a version depends on where the engine keeps them.
                skip_unless(!edit.is_empty())?;
                transaction.record(log, self.moment, edit);
                return Ok(Answer::Done);
            }
        }
        for row in new_rows {
            edit.inserted.insert(self.new_id(), admit(columns, row)?);
        }
        Ok(transaction.record(log, self.moment, edit))
    }

    pub(super) fn publish(
        &self,
        transaction: &mut Transaction,
        table: Name,
        name: Name,
        rebase: bool,
    ) -> Verdict<Answer<RowId>> {
        let (main, branch) = (self.find(table, None)?, self.find(table, Some((name, false)))?);
        skip_unless(transaction.published.iter().all(|earlier| earlier.branch != branch))?;
        self.lock(transaction, Lock::Log(main))?;
        self.lock(transaction, Lock::Log(branch))?;
        let (fork, columns) = (self.logs[branch].fork.as_ref().unwrap(), self.columns(main, self.moment));
        let is_level = self.logs[main].head().moment <= fork.builds_on && transaction.edits_of(main).next().is_none();
        require(is_level || rebase, Refusal::Conflict)?;
        let ours = self.rows_at(Some(transaction), main, Point::Now)?;
        let theirs = self.rows_at(Some(transaction), branch, Point::Now)?;
        let seen = |rows: &Rows, id| rows.get(&id).map(|row| cells(columns, row));
        let collides = |change: &Line<RowId>| seen(&ours, change.id) != seen(&fork.base, change.id);
        require(!difference(columns, &fork.base, &theirs).iter().any(collides), Refusal::Conflict)?;
        let edit = Edit::between(columns, &fork.base, &theirs);
        let level_at = is_level.then_some(self.moment);
        transaction.published.push(Publication { main, branch, rows: Rc::new(theirs), level_at });
        Ok(transaction.record(main, self.moment, edit))
    }
}
