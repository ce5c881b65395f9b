//! Transactions on PostgreSQL. Readers take a snapshot, and writers take turns under one advisory lock.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;

use futures::{FutureExt, TryStreamExt};
use rusqlite::ToSql;
use tokio_postgres::Statement;

use super::address::Address;
use super::dialect::{self, FORMAT_TABLE, Parameter, number_parameters};
use super::session::Session;
use crate::catalog::backend::{Connection, Holder, Visitor};
use crate::catalog::leases::holder_lost;
use crate::catalog::row::Row;
use crate::catalog::{Durability, Reader, sqlite, transfer};
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Disk, FileOperation};

/// "firn". With a hash of the schema's name, the key of the writers' lock.
const WRITERS: i32 = 0x6669_726e;
/// A reply may have to wait for other processes' writes, each of which may stall for a whole lease.
const LEASES_OF_PATIENCE: u32 = 10;
/// Most searches of a log end at its newest entry, or at a checkpoint within 64.
const ROWS_PER_FETCH: [usize; 3] = [2, 64, 256];

pub(super) struct PostgresConnection {
    address: Arc<Address>,
    session: RefCell<Session>,
    prepared: RefCell<HashMap<String, Statement>>,
    is_in_transaction: Cell<bool>,
    cursors: Cell<u32>,
}

fn open_session(address: &Arc<Address>) -> Result<Session> {
    // Every query of ours has an index made for it, or no use for one, and its plan must outlast the tables' growth.
    // The server gives up on a client that has stopped reading, which may hold the writers' lock.
    // No write goes unsynced: a process outlives the server's crash, and would use ids that the server had forgotten.
    let settings = format!(
        "SET search_path = \"{}\"; SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off;
         SET tcp_user_timeout = {}; SET tcp_keepalives_idle = {};
         SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'",
        address.schema,
        address.lease.as_millis(),
        address.lease.as_secs()
    );
    Session::open(address, address.lease * LEASES_OF_PATIENCE, &settings)
}

/// True if the holder's lock is free, which is to say that it is lost.
fn probe(holder: &dyn Holder) -> String {
    format!("SELECT pg_try_advisory_xact_lock_shared({})", holder.id().0)
}

fn judge(holder: &dyn Holder, probed: Option<String>) -> Result<()> {
    if probed.as_deref() != Some("f") {
        holder.give_up();
    }
    if holder.is_lost() { Err(holder_lost()) } else { Ok(()) }
}

impl PostgresConnection {
    pub fn open(address: &Arc<Address>) -> Result<Self> {
        let (prepared, is_in_transaction, cursors) = Default::default();
        Ok(Self {
            address: address.clone(),
            session: open_session(address)?.into(),
            prepared,
            is_in_transaction,
            cursors,
        })
    }

    fn ask(&self, statements: &str) -> Result<Option<String>> {
        self.session.borrow().ask(statements)
    }

    /// Nothing has been done yet, so a connection that was dropped while idle is simply replaced.
    fn begin(&self, statements: &str) -> Result<Option<String>> {
        self.is_in_transaction.set(true);
        self.cursors.set(0);
        let outcome = self.ask(statements);
        if outcome.is_ok() || !self.session.borrow().is_closed() {
            return outcome;
        }
        self.prepared.borrow_mut().clear();
        self.session.replace(open_session(&self.address)?);
        self.ask(statements)
    }

    fn prepare(&self, sql: &str, parameters: &[Parameter<'_>]) -> Result<Statement> {
        if let Some(statement) = self.prepared.borrow().get(sql) {
            return Ok(statement.clone());
        }
        let (session, types) = (self.session.borrow(), parameters.iter().map(Parameter::sql_type).collect::<Vec<_>>());
        let statement = session.wait(session.client.prepare_typed(&number_parameters(sql), &types))?;
        self.prepared.borrow_mut().insert(sql.to_owned(), statement.clone());
        Ok(statement)
    }
}

/// Returns whether `visit` wants more.
fn show(rows: &[tokio_postgres::Row], visit: Visitor<'_>) -> Result<bool> {
    rows.iter().map(|row| visit(&Row(row))).find(|goes_on| !matches!(goes_on, Ok(true))).unwrap_or(Ok(true))
}

impl Connection for PostgresConnection {
    fn begin_reading(&self, holder: Option<&dyn Holder>) -> Result<()> {
        // The probe's own statement takes the snapshot, so a holder that it finds alive was so at that instant.
        let begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
        let probed = self.begin(&format!("{begin}; {}", holder.map(probe).unwrap_or_default()))?;
        holder.map_or(Ok(()), |holder| judge(holder, probed))
    }

    fn begin_writing(&self, _: Durability) -> Result<()> {
        let (millis, schema) = (self.address.lease.as_millis(), crc32fast::hash(self.address.schema.as_bytes()) >> 1);
        let begin = format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = {millis};
             SELECT pg_advisory_xact_lock({WRITERS}, {schema})"
        );
        self.begin(&begin).map(drop)
    }

    fn confirm(&self, holder: &dyn Holder) -> Result<()> {
        judge(holder, self.ask(&probe(holder))?)
    }

    fn query(&self, sql: &str, params: &[&dyn ToSql], visit: Visitor<'_>) -> Result<()> {
        let (session, parameters) = (self.session.borrow(), Parameter::all(params)?);
        let statement = self.prepare(sql, &parameters)?;
        let rows = async { session.client.query_raw(&statement, &parameters).await?.try_collect::<Vec<_>>().await };
        show(&session.wait(rows)?, visit).map(drop)
    }

    fn stream(&self, sql: &str, params: &[&dyn ToSql], visit: Visitor<'_>) -> Result<()> {
        let cursor = self.cursors.replace(self.cursors.get() + 1);
        let (session, parameters) = (self.session.borrow(), Parameter::all(params)?);
        let declare = format!("DECLARE rows_{cursor} CURSOR FOR {}", number_parameters(sql));
        let typed: Vec<_> = parameters.iter().map(|parameter| (parameter as _, parameter.sql_type())).collect();
        session.wait(session.client.execute_typed(&declare, &typed))?;
        let [.., most] = ROWS_PER_FETCH;
        for count in ROWS_PER_FETCH.into_iter().chain(std::iter::repeat(most)) {
            let rows = session.wait(session.client.query_typed(&format!("FETCH {count} FROM rows_{cursor}"), &[]))?;
            if !show(&rows, visit)? || rows.len() < count {
                break;
            }
        }
        _ = session.client.batch_execute(&format!("CLOSE rows_{cursor}")).now_or_never();
        Ok(())
    }

    fn execute(&self, sql: &str, params: &[&dyn ToSql]) -> Result<usize> {
        let (session, parameters) = (self.session.borrow(), Parameter::all(params)?);
        let statement = self.prepare(sql, &parameters)?;
        session.wait(session.client.execute_raw(&statement, &parameters)).map(|rows| rows as usize)
    }

    fn commit(&self) -> Result<()> {
        // After an error, COMMIT alone would roll back and report success.
        self.ask("SELECT; COMMIT").map(|_| self.is_in_transaction.set(false))
    }

    fn roll_back(&self) -> Result<()> {
        if self.is_in_transaction.take() {
            // The first poll sends it, and the next request queues behind it.
            _ = self.session.borrow().client.batch_execute("ROLLBACK").now_or_never();
        }
        Ok(())
    }

    fn format_version(&self) -> Result<Option<i64>> {
        let Address { schema, shown, .. } = &*self.address;
        let tables = format!(
            "SELECT CASE
                WHEN EXISTS (SELECT FROM pg_class WHERE relnamespace = space.oid AND relname = '{FORMAT_TABLE}') THEN true
                WHEN EXISTS (SELECT FROM pg_class WHERE relnamespace = space.oid) THEN false
            END FROM pg_namespace AS space WHERE nspname = '{schema}'"
        );
        match self.ask(&tables)?.as_deref() {
            None => Ok(None),
            Some("t") => {
                Ok(Some(self.ask(&format!("TABLE {FORMAT_TABLE}"))?.and_then(|it| it.parse().ok()).unwrap_or(0)))
            }
            Some(_) => Err(Error::new(
                ErrorKind::AlreadyExists,
                format!("the schema {schema} of {shown} holds another program's tables; name another with ?schema="),
            )),
        }
    }

    fn create_tables(&self) -> Result<()> {
        let schema = &self.address.schema;
        // IF NOT EXISTS would need the right to create schemas even where an administrator has made this one.
        if self.ask(&format!("SELECT 1 FROM pg_namespace WHERE nspname = '{schema}'"))?.is_none() {
            self.ask(&format!("CREATE SCHEMA \"{schema}\""))?;
        }
        self.ask(&dialect::create_tables()).map(drop)
    }

    fn after_copying(&self) -> Result<()> {
        let advance_each = "SELECT string_agg(
                format('SELECT setval(pg_get_serial_sequence(%1$L, %2$L), greatest(max(%2$I), 1)) FROM %1$I',
                    table_name, column_name), ';')
            FROM information_schema.columns WHERE table_schema = current_schema() AND is_identity = 'YES'";
        self.ask(&self.ask(advance_each)?.unwrap_or_default()).map(drop)
    }

    fn copy_to(&self, reader: &Reader, target: &Disk, key: &str) -> Result<()> {
        target.announce(FileOperation::Write, key)?;
        sqlite::create_copy(&target.path(key), |copy| transfer::copy_rows(reader, copy).and(copy.set_storage(None)))
    }
}
