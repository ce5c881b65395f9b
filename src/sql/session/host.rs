//! What the program around a session shares with it: data to query, and its connection and transaction.

use super::Session;
use crate::error::{Error, Result};
use crate::sql::BatchSource;
use crate::table::{Database, Snapshot, Table, Transaction};

impl Session {
    /// Lets this session's statements read Arrow data by a name of one part, which is written as in SQL.
    ///
    /// It hides a table of that name, and replaces earlier data. Views and other stored queries do not see it.
    ///
    /// ```
    /// # use firndb::arrow::{array::record_batch, datatypes as arrow_schema};
    /// # let directory = tempfile::tempdir()?;
    /// # let mut session = firndb::Session::new(&firndb::Database::open(directory.path())?)?;
    /// session.register("news", record_batch!(("id", Int32, [1, 2, 3]))?)?;
    /// session.execute("CREATE TABLE t AS SELECT id FROM news WHERE id > 1")?;
    /// assert_eq!(session.database()?.table("t")?.snapshot()?.row_count(), 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn register(&mut self, name: &str, rows: impl BatchSource + 'static) -> Result<()> {
        self.settings.registered.add(name, Box::new(rows))
    }

    /// Undoes [`register`](Self::register).
    pub fn unregister(&mut self, name: &str) -> Result<()> {
        self.settings.registered.remove(name)
    }

    /// The session's own connection, with its current schema and temporary tables.
    ///
    /// It is refused after `USE BRANCH`, since handles would go on reading and writing the tables themselves.
    pub fn database(&self) -> Result<&Database> {
        match &self.settings.branch {
            None => Ok(&self.database),
            Some(branch) => Err(Error::unsupported(format!(
                "the session is on the branch {}, which only SQL follows; run USE BRANCH main first",
                branch.text
            ))),
        }
    }

    /// A table's rows now, with the open transaction's writes.
    pub fn snapshot(&mut self, table: &Table) -> Result<Snapshot> {
        self.database()?;
        self.begin_afresh();
        self.with_transaction(|transaction| transaction.snapshot(table))
    }

    /// Writes through handles as a statement would: in the open transaction, or else as `AUTOCOMMIT` says.
    pub fn write<T>(&mut self, work: impl FnOnce(&mut Transaction) -> Result<T>) -> Result<T> {
        self.database()?;
        self.begin_afresh();
        let outcome = self.prepare_to_change().and_then(|()| self.with_transaction(work));
        if outcome.is_err() && self.settings.parameters.aborts_on_error {
            self.transactions.abort();
        }
        outcome
    }
}
