//! A connection to a database directory, and the objects in it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::ArrayRef;
use parking_lot::Mutex;

use super::{ObjectInfo, Stream, Table};
use crate::catalog::{Definition, Lineage, Object, ObjectKind, Pin, Scope, SequenceDefinition};
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Lease, LeaseId};
use crate::table::{At, Engine, NewObject, Options, Statement, TableSpec, Transaction};
use crate::types::{ColumnId, Name};

/// A connection to the database in a directory. Any number of threads and processes may use one directory.
///
/// Names are written as in SQL: `orders`, `sales.orders` or `"Any Name"`. Short names are in the database `MAIN`
/// and the schema `PUBLIC` until [`use_schema`](Self::use_schema) says otherwise. Clones of this handle are the
/// same connection.
///
/// ```
/// use firndb::{ColumnSpec, ColumnType, Database, ObjectKind, TableSpec};
/// # let directory = tempfile::tempdir()?;
///
/// let db = Database::open(directory.path())?;
/// db.create_schema("sales")?;
/// db.create_table("sales.orders", &TableSpec::new([ColumnSpec::new("id", ColumnType::Int).not_null()]))?;
/// db.drop_object(ObjectKind::Table, "sales.orders")?;
/// db.undrop(ObjectKind::Table, "sales.orders")?;
/// assert_eq!(db.objects(ObjectKind::Table)?[0].full_name, "MAIN.SALES.ORDERS");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Database {
    engine: Arc<Engine>,
    connection: Arc<Mutex<Connection>>,
}

struct Connection {
    scope: Scope,
    /// Taken with the first temporary object, all of which end with it.
    lease: Option<Lease>,
    /// The holder of a lease without which the connection must not go on.
    bound_to: Option<LeaseId>,
    lock_timeout: Duration,
    time_zone: String,
}

impl Database {
    /// Opens the database in a directory, creating it if the directory is missing or empty.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path, &Options::default())
    }

    /// Like [`open`](Self::open), with options.
    pub fn open_with(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        Ok(Self::connect_to(
            Arc::new(Engine::open(path.as_ref(), options, crate::compile_expression)?),
            options.lock_timeout,
        ))
    }

    /// Another connection, which shares this one's caches and threads but not its schema or temporary tables.
    #[must_use]
    pub fn connect(&self) -> Self {
        let other = Self::connect_to(self.engine.clone(), self.lock_timeout());
        other.connection.lock().bound_to = self.connection.lock().bound_to;
        other
    }

    fn connect_to(engine: Arc<Engine>, lock_timeout: Duration) -> Self {
        let connection =
            Connection { scope: Scope::default(), lease: None, bound_to: None, lock_timeout, time_zone: "UTC".into() };
        Self { engine, connection: Arc::new(Mutex::new(connection)) }
    }

    /// Begins a transaction.
    pub fn begin(&self) -> Result<Transaction> {
        Transaction::new(self, false, None)
    }

    /// Makes short names mean objects in this schema, given as `schema` or `database.schema`.
    pub fn use_schema(&self, name: &str) -> Result<()> {
        self.resolve(name, ObjectKind::Schema).map(|schema| self.enter(&schema))
    }

    /// Creates an empty table.
    pub fn create_table(&self, name: &str, spec: &TableSpec) -> Result<Table> {
        let new = NewObject::for_table(Name::parse(name)?, spec);
        let create =
            |statement: &mut Statement<'_>| statement.create_table(&new, statement.define_table(spec)?.finish()?);
        Ok(Table::new(self, &self.autocommit(create)?))
    }

    /// The table with this name.
    pub fn table(&self, name: &str) -> Result<Table> {
        Ok(Table::new(self, &self.resolve(name, ObjectKind::Table)?))
    }

    /// The stream with this name.
    pub fn stream(&self, name: &str) -> Result<Stream> {
        Ok(Stream::new(self, &self.resolve(name, ObjectKind::Stream)?))
    }

    /// Creates a database, with a schema named `PUBLIC`.
    pub fn create_database(&self, name: &str) -> Result<()> {
        let new = NewObject::named(Name::parse(name)?);
        self.autocommit(|statement| statement.create_container(&new, ObjectKind::Database).map(drop))
    }

    /// Creates a schema.
    pub fn create_schema(&self, name: &str) -> Result<()> {
        let new = NewObject::named(Name::parse(name)?);
        self.autocommit(|statement| statement.create_container(&new, ObjectKind::Schema).map(drop))
    }

    /// Creates a sequence.
    pub fn create_sequence(&self, name: &str, start: i64, step: i64) -> Result<()> {
        let new = NewObject::named(Name::parse(name)?);
        self.autocommit(|statement| statement.create_sequence(&new, SequenceDefinition { start, step }).map(drop))
    }

    /// Takes `count` values of a sequence, as an Arrow array of 64-bit integers.
    pub fn next_values(&self, sequence: &str, count: usize) -> Result<ArrayRef> {
        self.next_values_of(&self.resolve(sequence, ObjectKind::Sequence)?.object, count)
    }

    /// Makes an independent copy of a table, schema, database, stream or sequence, without copying any data.
    pub fn clone_object(&self, kind: ObjectKind, source: &str, name: &str, at: impl Into<At>) -> Result<()> {
        let (source, new) = (Name::parse(source)?, NewObject::named(Name::parse(name)?));
        self.autocommit(|statement| statement.clone_like(&statement.resolve(&source, kind)?, new, &at.into()).map(drop))
    }

    /// Drops an object. A table, schema or database can be brought back for as long as its retention.
    pub fn drop_object(&self, kind: ObjectKind, name: &str) -> Result<()> {
        self.with_locked(kind, name, |statement, object| statement.drop_object(object))
    }

    /// Brings back the table, schema or database of this name that was dropped last.
    pub fn undrop(&self, kind: ObjectKind, name: &str) -> Result<()> {
        self.autocommit(|statement| statement.undrop(statement.find_dropped(&Name::parse(name)?, kind)?))
    }

    /// Renames an object. A new name with a schema or database in it moves the object there.
    pub fn rename(&self, kind: ObjectKind, name: &str, new_name: &str) -> Result<()> {
        self.with_locked(kind, name, |statement, object| statement.rename(&object, &Name::parse(new_name)?))
    }

    /// Exchanges the names of two objects in one commit.
    pub fn swap(&self, kind: ObjectKind, name: &str, other: &str) -> Result<()> {
        self.autocommit(|statement| statement.swap(&Name::parse(name)?, &Name::parse(other)?, kind))
    }

    /// Sets or clears an object's comment.
    pub fn set_comment(&self, kind: ObjectKind, name: &str, comment: Option<&str>) -> Result<()> {
        self.alter(kind, name, |object| object.comment = comment.map(str::to_owned))
    }

    /// Sets how long a table, schema or database keeps history. With `None` it follows its container.
    pub fn set_retention_days(&self, kind: ObjectKind, name: &str, days: Option<u32>) -> Result<()> {
        self.alter(kind, name, |object| object.retention_days = days)
    }

    /// Sets how long after its retention a table's history can be recovered. With `None` it follows its container.
    pub fn set_failsafe_days(&self, kind: ObjectKind, name: &str, days: Option<u32>) -> Result<()> {
        self.alter(kind, name, |object| object.failsafe_days = days)
    }

    /// Sets how long a table keeps changes that a stream has not consumed, if that is longer than its retention.
    /// With `None` it follows its container.
    pub fn set_extension_days(&self, kind: ObjectKind, name: &str, days: Option<u32>) -> Result<()> {
        self.alter(kind, name, |object| object.extension_days = days)
    }

    /// Every object of a kind, in all databases, with the dropped ones that can still be brought back.
    pub fn objects(&self, kind: ObjectKind) -> Result<Vec<ObjectInfo>> {
        let all = self.autocommit(|statement| statement.directory(|directory| directory.list(None, kind, true)))?;
        Ok(all.iter().map(ObjectInfo::new).collect())
    }

    fn resolve(&self, name: &str, kind: ObjectKind) -> Result<Lineage> {
        self.autocommit(|statement| statement.resolve(&Name::parse(name)?, kind))
    }

    fn alter(&self, kind: ObjectKind, name: &str, change: impl FnOnce(&mut Object)) -> Result<()> {
        self.with_locked(kind, name, |statement, object| statement.alter(&object, change))
    }

    fn with_locked(
        &self,
        kind: ObjectKind,
        name: &str,
        change: impl FnOnce(&mut Statement<'_>, Lineage) -> Result<()>,
    ) -> Result<()> {
        self.autocommit(|statement| {
            let object = statement.resolve_locked(&Name::parse(name)?, kind)?;
            change(statement, object)
        })
    }

    pub(crate) fn autocommit<T>(&self, statement: impl FnOnce(&mut Statement<'_>) -> Result<T>) -> Result<T> {
        let mut transaction = Transaction::new(self, true, None)?;
        let outcome = transaction.run(statement)?;
        transaction.commit().map(|_| outcome)
    }

    pub(crate) fn next_values_of(&self, sequence: &Object, count: usize) -> Result<ArrayRef> {
        let Definition::Sequence(definition) = sequence.definition else {
            return Err(Error::internal("a sequence has another definition"));
        };
        self.engine.catalog.take_values(sequence.id, ColumnId::SEQUENCE, definition, count)
    }

    pub(crate) fn engine(&self) -> &Arc<Engine> {
        &self.engine
    }

    pub(crate) fn scope(&self) -> Scope {
        self.connection.lock().scope.clone()
    }

    /// Makes a schema, or a database's PUBLIC, the current one.
    pub(crate) fn enter(&self, container: &Lineage) {
        let scope = &mut self.connection.lock().scope;
        *scope = container.scope(scope.owner);
    }

    /// Goes back to an earlier schema, but keeps any temporary objects made since.
    pub(crate) fn return_to(&self, earlier: Scope) {
        let scope = &mut self.connection.lock().scope;
        *scope = Scope { owner: scope.owner, ..earlier };
    }

    pub(crate) fn temporary_owner(&self) -> Result<LeaseId> {
        let mut connection = self.connection.lock();
        let lease = connection.lease.take().map_or_else(|| self.engine.catalog.new_lease(), Ok)?;
        let owner = connection.lease.insert(lease).id();
        connection.scope.owner = Some(owner);
        Ok(owner)
    }

    /// Another connection which, like those made from it, stops working if the lease is lost.
    pub(crate) fn connect_under(&self, lease: &Lease) -> Self {
        let other = self.connect();
        other.connection.lock().bound_to.get_or_insert(lease.holder());
        other
    }

    pub(crate) fn check_not_cut_off(&self, newest: &Pin) -> Result<()> {
        let connection = self.connection.lock();
        let lost = |what: &str| {
            Err(Error::new(ErrorKind::Conflict, format!("the connection to the catalog was lost, and with it {what}")))
        };
        if connection.bound_to.is_some_and(|holder| holder != newest.holder_id()) {
            return lost("this run, which another process may have taken over; run it again");
        }
        // Their names would come to mean other tables.
        if connection.lease.as_ref().is_some_and(|lease| lease.holder() != newest.holder_id()) {
            return lost("this session's temporary objects; start a new session");
        }
        Ok(())
    }

    pub(crate) fn lock_timeout(&self) -> Duration {
        self.connection.lock().lock_timeout
    }

    /// Sets how long this connection's writers wait for a lock before they fail.
    pub fn set_lock_timeout(&self, timeout: Duration) {
        self.connection.lock().lock_timeout = timeout;
    }

    /// The zone in which defaults and checks are evaluated.
    pub(crate) fn time_zone(&self) -> String {
        self.connection.lock().time_zone.clone()
    }

    pub(crate) fn set_time_zone(&self, zone: &str) {
        zone.clone_into(&mut self.connection.lock().time_zone);
    }
}

impl std::fmt::Debug for Database {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Database").field(&self.engine.catalog.disk.path("")).finish()
    }
}
