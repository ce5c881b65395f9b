//! A session that Python's threads take turns at, and the background service.

use std::cell::RefCell;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use firndb::{Database, Monitor, Options, Prepared, QueryResult, ServiceOptions, Session};
use parking_lot::{Mutex, ReentrantMutex};
use pyo3::prelude::*;

use crate::error::{Exception, Result};
use crate::process::InProcess;
use crate::rows::Rows;
use crate::table::{Stream, Table};
use crate::value::parameters;
use crate::wait::wait;

/// Reentrant, so that a write whose Python source uses the connection gets an error instead of waiting for itself.
struct Slot(ReentrantMutex<RefCell<Option<Open>>>);

struct Open {
    session: Session,
    database: Database,
}

impl Slot {
    fn with<T>(&self, work: impl FnOnce(&mut Option<Open>) -> Result<T>) -> Result<T> {
        let busy = "the data of a write cannot use the connection that is writing it; read it through new_session()";
        let turn = self.0.lock();
        let mut open = turn.try_borrow_mut().map_err(|_| Exception::misuse(busy))?;
        work(&mut open)
    }

    fn with_open<T>(&self, work: impl FnOnce(&mut Open) -> Result<T>) -> Result<T> {
        let closed = || Exception::misuse("the connection is closed; connect again");
        self.with(|open| work(open.as_mut().ok_or_else(closed)?))
    }
}

#[pyclass(frozen, module = "firndb._native")]
pub struct Connection {
    slot: InProcess<Arc<Slot>>,
    monitor: Monitor,
}

impl Connection {
    fn to(database: Database) -> Result<Self> {
        let session = Session::new(&database)?;
        let monitor = session.monitor();
        let slot = Slot(ReentrantMutex::new(RefCell::new(Some(Open { session, database }))));
        Ok(Self { slot: InProcess::new(Arc::new(slot)), monitor })
    }

    pub fn run<T: Send + 'static>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut Session) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run_then(py, |open| work(&mut open.session), Ok)
    }

    /// `then` runs once other threads can have the session again.
    fn run_then<T, U: Send + 'static>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut Open) -> Result<T> + Send + 'static,
        then: impl FnOnce(T) -> Result<U> + Send + 'static,
    ) -> Result<U> {
        let (slot, is_wanted) = (self.slot.get()?.clone(), Arc::new(AtomicBool::new(true)));
        let is_still_wanted = is_wanted.clone();
        let cancel = || {
            is_wanted.store(false, Ordering::Relaxed);
            self.monitor.cancel();
        };
        let unless_interrupted = move |open: &mut Open| match is_still_wanted.load(Ordering::Relaxed) {
            true => work(open),
            false => Err(Exception::misuse("the call was interrupted while it waited for its turn")),
        };
        wait(py, cancel, move || slot.with_open(unless_interrupted).and_then(then))
    }

    fn statement(
        &self,
        py: Python<'_>,
        run: impl FnOnce(&mut Session) -> firndb::Result<QueryResult> + Send + 'static,
    ) -> Result<Rows> {
        let monitor = self.monitor.clone();
        self.run_then(
            py,
            |Open { session, .. }| Ok((run(session)?, session.time_zone().to_owned())),
            |(result, time_zone)| Rows::of_statement(result, monitor, time_zone),
        )
    }
}

#[pymethods]
impl Connection {
    #[new]
    fn new(py: Python<'_>, path: PathBuf, catalog: Option<String>, storage: Option<String>) -> Result<Self> {
        let options = catalog.into_iter().fold(Options::default(), Options::catalog);
        let options = storage.into_iter().fold(options, Options::storage);
        wait(py, || {}, move || Self::to(Database::open_with(path, &options)?))
    }

    fn new_session(&self, py: Python<'_>) -> Result<Self> {
        self.run_then(py, |open| Ok(open.database.clone()), Self::to)
    }

    fn execute(&self, py: Python<'_>, sql: String, values: &Bound<'_, PyAny>) -> Result<Rows> {
        let values = parameters(values)?;
        self.statement(py, move |session| match values.is_empty() {
            true => session.execute(&sql),
            false => session.execute_prepared(&Prepared::new(&sql)?, &values),
        })
    }

    fn execute_many(&self, py: Python<'_>, sql: String, rows: &Bound<'_, PyAny>) -> Result<Rows> {
        let rows = rows.try_iter()?.map(|row| parameters(&row?)).collect::<Result<Vec<_>>>()?;
        self.statement(py, move |session| session.execute_many(&Prepared::new(&sql)?, rows))
    }

    fn register(&self, py: Python<'_>, name: String, rows: &Rows) -> Result<()> {
        let rows = rows.source()?;
        self.run(py, move |session| Ok(session.register(&name, rows)?))
    }

    fn unregister(&self, py: Python<'_>, name: String) -> Result<()> {
        self.run(py, move |session| Ok(session.unregister(&name)?))
    }

    fn in_transaction(&self, py: Python<'_>) -> Result<bool> {
        self.run(py, |session| Ok(session.in_transaction()))
    }

    fn table(this: Bound<'_, Self>, name: String) -> Result<Table> {
        let table = this.get().run(this.py(), move |session| Ok(session.database()?.table(&name)?))?;
        Ok(Table::new(this.unbind(), table))
    }

    fn stream(this: Bound<'_, Self>, name: String) -> Result<Stream> {
        let stream = this.get().run(this.py(), move |session| Ok(session.database()?.stream(&name)?))?;
        Ok(Stream::new(this.unbind(), stream))
    }

    fn start_service(&self, py: Python<'_>, poll_interval: Duration) -> Result<Service> {
        let options = ServiceOptions::default().poll_interval(poll_interval);
        let service = self.run_then(py, move |open| Ok(open.database.start_service(&options)?), Ok)?;
        Ok(Service(InProcess::new(Mutex::new(Some(Arc::new(service))))))
    }

    fn interrupt(&self) -> Result<()> {
        self.slot.get().map(|_| self.monitor.cancel())
    }

    fn close(&self, py: Python<'_>) -> Result<()> {
        let Ok(slot) = self.slot.get().cloned() else { return Ok(()) };
        let close = |open: &mut Option<Open>| {
            *open = None;
            Ok(())
        };
        wait(py, || self.monitor.cancel(), move || slot.with(close))
    }
}

#[pyclass(frozen, module = "firndb._native")]
pub struct Service(InProcess<Mutex<Option<Arc<firndb::Service>>>>);

#[pymethods]
impl Service {
    fn is_running(&self) -> Result<bool> {
        Ok(self.0.get()?.lock().as_ref().is_some_and(|service| service.is_running()))
    }

    fn catch_up(&self, py: Python<'_>) -> Result<()> {
        let service = self.0.get()?.lock().clone();
        let service = service.ok_or_else(|| Exception::misuse("the service has been stopped; start another"))?;
        wait(py, || {}, move || Ok(service.catch_up()?))
    }

    fn stop(&self, py: Python<'_>) {
        let service = self.0.get().ok().and_then(|service| service.lock().take());
        py.detach(|| drop(service));
    }
}
