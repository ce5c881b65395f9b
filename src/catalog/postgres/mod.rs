//! The catalog as a schema in PostgreSQL, which machines can share.

mod address;
mod connection;
mod dialect;
mod holder;
mod session;

use std::sync::Arc;

use self::address::Address;
use self::connection::PostgresConnection;
use self::holder::{LockHolder, VERSION_BITS, pin_mark};
use super::Durability;
use super::backend::{Backend, Connection, Holder};
use super::connections::Connections;
use crate::error::Result;
use crate::store::LeaseId;

struct Server(Arc<Address>);

/// Also returns the URL without its password. Nothing is asked of the server yet.
pub(super) fn server_at(url: &str) -> Result<(Arc<dyn Backend>, String)> {
    let address = Arc::new(Address::parse(url)?);
    Ok((Arc::new(Server(address.clone())), address.shown.clone()))
}

impl Backend for Server {
    fn connect(&self) -> Result<Box<dyn Connection>> {
        Ok(Box::new(PostgresConnection::open(&self.0)?))
    }

    fn new_holder(&self) -> Result<Arc<dyn Holder>> {
        Ok(Arc::new(LockHolder::open(&self.0)?))
    }

    fn is_alive(&self, connections: &Connections, lease: LeaseId) -> Result<bool> {
        let sql = "SELECT NOT pg_try_advisory_xact_lock_shared(?)";
        // A commit that has found its lease alive may still be on its way.
        Ok(connections.read(|reader| reader.value(sql, [lease]))? || self.settle(connections).map(|()| false)?)
    }

    fn least_posted(&self, connections: &Connections) -> Result<Option<u64>> {
        let sql = format!(
            "SELECT min(keys & ((1::BIGINT << {VERSION_BITS}) - 1)) FROM (
                SELECT classid::BIGINT << 32 | objid::BIGINT AS keys FROM pg_locks
                WHERE locktype = 'advisory' AND objsubid = 2 AND classid::BIGINT >> ({VERSION_BITS} - 32) = ?
                AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
            ) AS pins"
        );
        let least: Option<i64> = connections.read(|reader| reader.value(&sql, [pin_mark(&self.0) as i64]))?;
        Ok(least.map(|least| least as u64))
    }

    fn settle(&self, connections: &Connections) -> Result<()> {
        connections.write(Durability::Deferred, |_| Ok(()))
    }
}

/// The driver's own message is only a heading.
fn explain(cause: &tokio_postgres::Error) -> String {
    match (cause.as_db_error(), std::error::Error::source(cause)) {
        (Some(refusal), _) => refusal.message().to_owned(),
        (None, Some(source)) => format!("{cause}: {source}"),
        (None, None) => cause.to_string(),
    }
}
