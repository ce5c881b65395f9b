//! What warehouses have been used for, by day. Each process adds its own share.

use rusqlite::params;

use crate::catalog::{Reader, Writer};
use crate::error::Result;

const DAYS_KEPT: i64 = 365;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct UsageKey {
    /// From 1970, in UTC.
    pub day: i64,
    pub warehouse: String,
    pub service: String,
}

/// Times are those of clusters: two that run for a second use two seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Usage {
    pub busy_micros: i64,
    pub idle_micros: i64,
    pub bytes_scanned: i64,
    pub statements: i64,
}

impl Reader {
    /// In order of key.
    pub fn warehouse_usage(&self) -> Result<Vec<(UsageKey, Usage)>> {
        let sql = "SELECT day, warehouse, service, busy_micros, idle_micros, bytes_scanned, statements
            FROM warehouse_usage ORDER BY day, warehouse, service";
        self.all(sql, params![], |row| {
            let key = UsageKey { day: row.get(0)?, warehouse: row.get(1)?, service: row.get(2)? };
            let (busy_micros, idle_micros) = (row.get(3)?, row.get(4)?);
            Ok((key, Usage { busy_micros, idle_micros, bytes_scanned: row.get(5)?, statements: row.get(6)? }))
        })
    }
}

impl Writer<'_> {
    pub fn add_warehouse_usage(&self, key: &UsageKey, usage: &Usage) -> Result<()> {
        let sql = "INSERT INTO warehouse_usage VALUES (?, ?, ?, ?, ?, ?, ?)
            ON CONFLICT (day, warehouse, service) DO UPDATE SET
                busy_micros = warehouse_usage.busy_micros + excluded.busy_micros,
                idle_micros = warehouse_usage.idle_micros + excluded.idle_micros,
                bytes_scanned = warehouse_usage.bytes_scanned + excluded.bytes_scanned,
                statements = warehouse_usage.statements + excluded.statements";
        let Usage { busy_micros, idle_micros, bytes_scanned, statements } = *usage;
        let values = params![key.day, key.warehouse, key.service, busy_micros, idle_micros, bytes_scanned, statements];
        self.execute(sql, values).map(drop)
    }

    pub fn expire_warehouse_usage(&self, today: i64) -> Result<()> {
        self.execute("DELETE FROM warehouse_usage WHERE day < ?", params![today - DAYS_KEPT]).map(drop)
    }
}
