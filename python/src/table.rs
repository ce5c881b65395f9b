//! Handles of tables and streams. They work through their connection's session, so they share its transaction.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use firndb::{At, ChangeKind, ExportOptions, Merge, Outcome, Scan, Session, StreamSpec, Transaction, Version};
use pyo3::prelude::*;

use crate::connection::Connection;
use crate::error::{Exception, Result};
use crate::process::InProcess;
use crate::rows::Rows;
use crate::value::{Predicate, value};

/// Rows inserted, updated and deleted, and the statement's id.
type Written = (u64, u64, u64, String);
/// The version, its time in microseconds, the operation, and what that wrote.
type Change = (u64, i64, String, Written);

fn at(version: Option<u64>) -> At {
    version.map_or(At::Now, |version| Version::from(version).into())
}

fn narrowed(scan: Scan, columns: Option<Vec<String>>, filter: Predicate) -> Result<Rows> {
    Rows::of_scan(columns.into_iter().fold(scan, Scan::columns).filter(filter.0))
}

/// Such work commits by itself, and would neither see the open transaction's writes nor be undone with them.
fn refuse_in_transaction(session: &Session, work: &str) -> Result<()> {
    if session.in_transaction() {
        return Err(Exception::invalid(format!("{work} cannot be part of a transaction; commit or roll back first")));
    }
    Ok(())
}

struct Handle<H> {
    connection: Py<Connection>,
    handle: InProcess<H>,
}

impl<H: Clone + Send + 'static> Handle<H> {
    fn run<T: Send + 'static>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut Session, H) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let handle = self.handle.get()?.clone();
        self.connection.get().run(py, |session| {
            // For its refusal on a branch.
            session.database()?;
            work(session, handle)
        })
    }
}

#[pyclass(frozen, module = "firndb._native")]
pub struct Table(Handle<firndb::Table>);

impl Table {
    pub fn new(connection: Py<Connection>, table: firndb::Table) -> Self {
        Self(Handle { connection, handle: InProcess::new(table) })
    }

    fn write(
        &self,
        py: Python<'_>,
        write: impl FnOnce(&mut Transaction, &firndb::Table) -> firndb::Result<Outcome> + Send + 'static,
    ) -> Result<Written> {
        let outcome = self.0.run(py, |session, table| Ok(session.write(|transaction| write(transaction, &table))?))?;
        Ok((outcome.inserted, outcome.updated, outcome.deleted, outcome.statement_id))
    }
}

#[pymethods]
impl Table {
    fn append(&self, py: Python<'_>, rows: &Rows) -> Result<Written> {
        let batches = rows.source()?.start();
        self.write(py, |transaction, table| transaction.append(table, batches))
    }

    fn overwrite(&self, py: Python<'_>, rows: &Rows) -> Result<Written> {
        let batches = rows.source()?.start();
        self.write(py, |transaction, table| transaction.overwrite(table, batches))
    }

    fn merge(
        &self,
        py: Python<'_>,
        rows: &Rows,
        keys: Vec<String>,
        clauses: [Option<Predicate>; 3],
    ) -> Result<Written> {
        let [delete, update, insert] = clauses.map(|clause| clause.map(|condition| condition.0));
        let merge = delete.into_iter().fold(Merge::on(keys), Merge::delete_if);
        let merge = insert.into_iter().fold(update.into_iter().fold(merge, Merge::update_if), Merge::insert_if);
        let batches = rows.source()?.start();
        self.write(py, move |transaction, table| transaction.merge(table, batches, &merge))
    }

    fn delete(&self, py: Python<'_>, filter: Predicate) -> Result<Written> {
        self.write(py, move |transaction, table| transaction.delete(table, &filter.0))
    }

    fn update(&self, py: Python<'_>, values: HashMap<String, Bound<'_, PyAny>>, filter: Predicate) -> Result<Written> {
        let values = values.into_iter().map(|(name, given)| Ok((name, value(&given)?))).collect::<Result<Vec<_>>>()?;
        self.write(py, move |transaction, table| {
            let values: Vec<_> = values.iter().map(|(name, value)| (name.as_str(), value.clone())).collect();
            transaction.update(table, &filter.0, &values)
        })
    }

    fn scan(
        &self,
        py: Python<'_>,
        columns: Option<Vec<String>>,
        filter: Predicate,
        version: Option<u64>,
    ) -> Result<Rows> {
        self.0.run(py, move |session, table| {
            let snapshot = match version {
                None => session.snapshot(&table)?,
                Some(_) => table.at(at(version))?,
            };
            narrowed(snapshot.scan(), columns, filter)
        })
    }

    fn changes(&self, py: Python<'_>, start: u64, end: Option<u64>, kind: &str) -> Result<Rows> {
        let kind = match kind {
            "net" => ChangeKind::Net,
            "append_only" => ChangeKind::AppendOnly,
            "all" => ChangeKind::All,
            _ => {
                return Err(Exception::invalid(format!("'{kind}' is no kind of changes; use net, append_only or all")));
            }
        };
        self.0.run(py, move |_, table| Rows::of_scan(table.changes(at(Some(start)), at(end), kind)?.scan()))
    }

    fn version(&self, py: Python<'_>) -> Result<u64> {
        self.0.run(py, |_, table| Ok(table.version()?.into()))
    }

    fn history(&self, py: Python<'_>) -> Result<Vec<Change>> {
        let describe = |it: firndb::VersionInfo| {
            (it.version.into(), it.committed_at, it.operation, (it.inserted, it.updated, it.deleted, it.statement_id))
        };
        self.0.run(py, move |_, table| Ok(table.versions()?.into_iter().map(describe).collect()))
    }

    fn clone_as(&self, py: Python<'_>, name: String, version: Option<u64>) -> Result<Self> {
        let clone = self.0.run(py, move |session, table| {
            refuse_in_transaction(session, "cloning a table")?;
            Ok(table.clone_as(&name, at(version))?)
        })?;
        Ok(Self::new(self.0.connection.clone_ref(py), clone))
    }

    /// The new metadata file.
    fn export_iceberg(&self, py: Python<'_>, directory: PathBuf, version: Option<u64>, cuts: bool) -> Result<PathBuf> {
        let options = ExportOptions::default().at(at(version)).truncate_nanoseconds(cuts);
        self.0.run(py, move |session, table| {
            refuse_in_transaction(session, "an export")?;
            let monitor = session.monitor();
            monitor.reset();
            Ok(table.export_iceberg(directory, &options.monitor(&monitor))?.snapshot.metadata_file)
        })
    }

    fn create_stream(&self, py: Python<'_>, name: String, append_only: bool, initial_rows: bool) -> Result<Stream> {
        let spec = if append_only { StreamSpec::default().append_only() } else { StreamSpec::default() };
        let spec = if initial_rows { spec.show_initial_rows() } else { spec };
        let stream = self.0.run(py, move |session, table| {
            refuse_in_transaction(session, "creating a stream")?;
            Ok(table.create_stream(&name, &spec)?)
        })?;
        Ok(Stream::new(self.0.connection.clone_ref(py), stream))
    }
}

#[pyclass(frozen, module = "firndb._native")]
pub struct Stream(Handle<firndb::Stream>);

impl Stream {
    pub fn new(connection: Py<Connection>, stream: firndb::Stream) -> Self {
        Self(Handle { connection, handle: InProcess::new(stream) })
    }
}

#[pymethods]
impl Stream {
    fn peek(&self, py: Python<'_>) -> Result<Rows> {
        self.0.run(py, |_, stream| Rows::of_scan(stream.peek()?.scan()))
    }

    fn consume(&self, py: Python<'_>) -> Result<Rows> {
        self.0
            .run(py, |session, stream| Rows::of_scan(session.write(|transaction| transaction.consume(&stream))?.scan()))
    }

    /// The session is free meanwhile, for other threads to write through.
    fn wait(&self, py: Python<'_>, timeout: Duration) -> Result<bool> {
        let stream = self.0.run(py, |_, stream| Ok(stream))?;
        crate::wait::wait(py, || {}, move || Ok(stream.wait(timeout)?))
    }
}
