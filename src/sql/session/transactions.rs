//! The transactions that a session has open.
//!
//! Statements run in the innermost one. A transaction belongs to the procedure or block that began it: only that may
//! end it, and it must. One that a procedure begins is independent of its caller's, which waits meanwhile.

use super::{Answer, Session};
use crate::error::{Error, Result};
use crate::sql::result::Output;
use crate::sql::settings::Settings;
use crate::table::{Statement, Transaction};
use crate::version::StatementId;
use crate::warehouse::Claim;

#[derive(Default)]
pub(super) struct Transactions {
    /// The innermost last.
    open: Vec<Open>,
    /// How many procedures and anonymous blocks are running.
    depth: usize,
}

struct Open {
    began_at_depth: usize,
    /// `None` once an error has rolled it back. Writes are then refused until it is ended, or the rest of a script
    /// would commit alone.
    transaction: Option<Transaction>,
}

impl Transactions {
    pub fn is_any_open(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn is_in_script(&self) -> bool {
        self.depth > 0
    }

    pub fn abort(&mut self) {
        if let Some(innermost) = self.open.last_mut() {
            innermost.transaction = None;
        }
    }

    fn is_aborted(&self) -> bool {
        self.open.last().is_some_and(|open| open.transaction.is_none())
    }

    fn has_own(&self) -> bool {
        self.open.last().is_some_and(|open| open.began_at_depth == self.depth)
    }

    /// Closes the innermost transaction, which rolls back unless it is committed.
    fn take(&mut self) -> Result<Option<Transaction>> {
        if self.is_any_open() && !self.has_own() {
            return Err(Error::invalid(
                "this would end the caller's transaction, which began at a different scope, as COMMIT, ROLLBACK and \
                 DDL all do; end it before the call, or write BEGIN TRANSACTION here first",
            ));
        }
        Ok(self.open.pop().and_then(|open| open.transaction))
    }
}

impl Session {
    /// Runs `work` as a statement of the open transaction, or in one of its own.
    pub(super) fn statement<T>(
        &mut self,
        work: impl FnOnce(&mut Statement<'_>, &mut Settings) -> Result<T>,
    ) -> Result<(T, StatementId)> {
        let settings = &mut self.settings;
        let identified = |statement: &mut Statement<'_>| {
            let outcome = work(statement, settings);
            settings.warehouse().into_iter().for_each(Claim::release);
            Ok((outcome?, statement.id))
        };
        if let Some(Open { transaction: Some(transaction), .. }) = self.transactions.open.last_mut() {
            return transaction.run(identified);
        }
        let mut transaction = Transaction::new(&self.database, true, Some(self.monitor.clone()))?;
        let outcome = transaction.run(identified)?;
        transaction.commit().map(|_| outcome)
    }

    /// As [`Self::statement`], for one that changes rows.
    pub(super) fn change(
        &mut self,
        work: impl FnOnce(&mut Statement<'_>, &mut Settings) -> Result<Output>,
    ) -> Result<Answer> {
        self.prepare_to_change()?;
        self.statement(work)
    }

    pub(super) fn prepare_to_change(&mut self) -> Result<()> {
        self.refuse_if_aborted()?;
        if self.settings.parameters.autocommit { Ok(()) } else { self.begin() }
    }

    /// As [`Self::statement`], for work that may be several statements.
    pub(super) fn with_transaction<T>(&mut self, work: impl FnOnce(&mut Transaction) -> Result<T>) -> Result<T> {
        if let Some(Open { transaction: Some(transaction), .. }) = self.transactions.open.last_mut() {
            return work(transaction);
        }
        let mut transaction = Transaction::new(&self.database, false, Some(self.monitor.clone()))?;
        let outcome = work(&mut transaction)?;
        transaction.commit().map(|_| outcome)
    }

    /// Runs a procedure or anonymous block, which `name` describes, and rolls back what it leaves open.
    pub(in crate::sql) fn in_transaction_scope<T>(
        &mut self,
        name: &str,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.transactions.depth += 1;
        let outcome = work(self);
        let left_open = self.transactions.has_own().then(|| self.transactions.open.pop());
        self.transactions.depth -= 1;
        if outcome.is_ok() && left_open.is_some() {
            return Err(Error::invalid(format!(
                "{name} ended with its transaction still open, so that was rolled back; COMMIT before it returns"
            )));
        }
        outcome
    }

    pub(super) fn begin(&mut self) -> Result<()> {
        if self.transactions.has_own() {
            return Ok(());
        }
        let mut transaction = Transaction::new(&self.database, false, Some(self.monitor.clone()))?;
        let mut callers = self.transactions.open.iter().filter_map(|open| open.transaction.as_ref());
        callers.try_for_each(|caller| transaction.is_awaited_by(caller))?;
        self.transactions.open.push(Open { began_at_depth: self.transactions.depth, transaction: Some(transaction) });
        Ok(())
    }

    pub(super) fn end(&mut self, commits: bool) -> Result<Answer> {
        let answer = self.answer(if self.transactions.is_aborted() {
            Output::status("The transaction was rolled back by an earlier error.")?
        } else {
            Output::done()?
        })?;
        if commits { self.commit(Some(answer.1)) } else { self.transactions.take().map(drop) }.map(|()| answer)
    }

    pub(super) fn commit(&mut self, commit_statement: Option<StatementId>) -> Result<()> {
        let Some(mut transaction) = self.transactions.take()? else { return Ok(()) };
        commit_statement.into_iter().for_each(|statement| transaction.also_known_as(statement));
        transaction.commit().map(drop)
    }

    pub(super) fn refuse_if_aborted(&self) -> Result<()> {
        if self.transactions.is_aborted() {
            return Err(Error::invalid(
                "the transaction was aborted by an earlier error; end it with ROLLBACK, then run it again",
            ));
        }
        Ok(())
    }
}
