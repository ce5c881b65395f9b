//! The record of dynamic tables' refreshes. It is outside the history of versions, so that a refresh which finds
//! nothing to do, or fails, makes no version.

use std::collections::HashMap;

use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::task_runs::shortened;
use crate::catalog::record::{seal, unseal};
use crate::catalog::row::Row;
use crate::catalog::{Lag, Lineage, Reader, Writer};
use crate::error::{Error, Result};
use crate::store::days_before;
use crate::version::{ObjectId, Stamp, Version};

const KEPT_DAYS: u32 = 7;

/// One attempt to refresh one table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Refresh {
    pub table: ObjectId,
    /// The database, the schema and the table, as they were named then.
    pub names: [String; 3],
    pub lag: Lag,
    pub trigger: RefreshTrigger,
    pub ending: Ending,
    pub data_version: Version,
    pub data_micros: i64,
    pub started_at: i64,
    pub ended_at: i64,
    pub query_id: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum RefreshTrigger {
    Scheduled,
    Manual,
    Creation,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Ending {
    Succeeded { action: RefreshAction, inserted: u64, deleted: u64 },
    Failed { code: String, message: String },
    UpstreamFailed(String),
    Cancelled,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum RefreshAction {
    NoData,
    Incremental,
    Full,
    /// With the reason.
    Reinitialize(String),
    Custom,
}

/// What a table's refreshes have come to.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct RefreshState {
    /// The latest point at which its rows were known to be right.
    pub data: Option<Stamp>,
    pub attempted_at: Option<i64>,
    /// Of scheduled refreshes, since the last success.
    pub failures: u32,
}

impl Ending {
    pub const NO_DATA: Self = Self::Succeeded { action: RefreshAction::NoData, inserted: 0, deleted: 0 };

    pub fn upstream_failed(error: &Error) -> Self {
        Self::UpstreamFailed(shortened(&error.to_string()))
    }

    pub fn failed(error: &Error) -> Self {
        Self::Failed { code: format!("{:?}", error.kind()), message: shortened(&error.to_string()) }
    }
}

impl RefreshAction {
    pub fn keyword(&self) -> &'static str {
        match self {
            Self::NoData => "NO_DATA",
            Self::Incremental => "INCREMENTAL",
            Self::Full => "FULL",
            Self::Reinitialize(_) => "REINITIALIZE",
            Self::Custom => "CUSTOM_INCREMENTAL",
        }
    }
}

impl Refresh {
    /// One that has found nothing to do so far.
    pub fn begun(table: &Lineage, trigger: RefreshTrigger, data: Stamp, now_micros: i64) -> Self {
        let scope = table.scope(None);
        Self {
            table: table.object.id,
            names: [scope.database, scope.schema, table.object.name.clone()],
            lag: table.object.dynamic().map_or(Lag::Unscheduled, |dynamic| dynamic.lag),
            trigger,
            ending: Ending::NO_DATA,
            data_version: data.version,
            data_micros: data.micros,
            started_at: now_micros,
            ended_at: now_micros,
            query_id: None,
        }
    }
}

fn state(row: &Row<'_>) -> Result<RefreshState> {
    let data = row.get::<_, Option<Version>>("data_version")?.zip(row.get("data_at")?);
    Ok(RefreshState {
        data: data.map(|(version, micros)| Stamp { version, micros }),
        attempted_at: row.get("attempted_at")?,
        failures: row.get("failures")?,
    })
}

impl Reader {
    pub fn refresh_state(&self, table: ObjectId) -> Result<RefreshState> {
        Ok(self.optional("SELECT * FROM dynamic_tables WHERE id = ?", [table], state)?.unwrap_or_default())
    }

    /// For every dynamic table and materialized view, dropped ones included.
    pub fn refresh_states(&self) -> Result<HashMap<ObjectId, RefreshState>> {
        let all = self.all("SELECT * FROM dynamic_tables", [], |row| Ok((row.get("id")?, state(row)?)))?;
        Ok(all.into_iter().collect())
    }

    /// Visits the refreshes that are still kept, newest first, until `visit` returns false.
    pub fn visit_refreshes(&self, now_micros: i64, mut visit: impl FnMut(Refresh) -> bool) -> Result<()> {
        let sql = "SELECT body FROM refreshes WHERE recorded_at > ? ORDER BY id DESC";
        self.visit(sql, [days_before(now_micros, KEPT_DAYS)], |row| {
            unseal(row, "the record of a refresh", postcard::from_bytes).map(&mut visit)
        })
    }
}

impl Writer<'_> {
    pub(in crate::catalog) fn enrol_dynamic_table(&self, table: ObjectId) -> Result<()> {
        self.execute("INSERT INTO dynamic_tables (id, failures) VALUES (?, 0) ON CONFLICT DO NOTHING", [table])
            .map(drop)
    }

    pub fn forget_failed_refreshes(&self, table: ObjectId) -> Result<()> {
        self.execute("UPDATE dynamic_tables SET failures = 0 WHERE id = ?", [table]).map(drop)
    }

    /// Of scheduled refreshes in a row that found nothing to do, only the last is kept.
    pub fn record_refresh(&self, mut refresh: Refresh) -> Result<RefreshState> {
        let (table, mut state) = (refresh.table, self.refresh_state(refresh.table)?);
        // A table's refreshes can be ordered by their times, whatever the clock does.
        refresh.started_at = refresh.started_at.max(state.attempted_at.map_or(i64::MIN, |last| last + 1));
        refresh.ended_at = refresh.ended_at.max(refresh.started_at);
        state.attempted_at = Some(refresh.started_at);
        let is_scheduled = refresh.trigger == RefreshTrigger::Scheduled;
        match refresh.ending {
            Ending::Succeeded { .. } => {
                let data = Stamp { version: refresh.data_version, micros: refresh.data_micros };
                (state.data, state.failures) = (state.data.filter(|it| it.version > data.version).or(Some(data)), 0);
            }
            Ending::Failed { .. } if is_scheduled => state.failures = state.failures.saturating_add(1),
            _ => {}
        }
        let is_idle = is_scheduled && refresh.ending == Ending::NO_DATA;
        if is_idle {
            let sql =
                "DELETE FROM refreshes WHERE is_idle = 1 AND id = (SELECT max(id) FROM refreshes WHERE object = ?)";
            self.execute(sql, [table])?;
        }
        let values = params![table, refresh.ended_at, is_idle, seal(postcard::to_stdvec(&refresh))?];
        self.execute("INSERT INTO refreshes (object, recorded_at, is_idle, body) VALUES (?, ?, ?, ?)", values)?;
        let (version, micros) = state.data.map(|data| (data.version, data.micros)).unzip();
        let values = params![table, version, micros, state.attempted_at, state.failures];
        let sql = "INSERT INTO dynamic_tables VALUES (?1, ?2, ?3, ?4, ?5)
            ON CONFLICT (id) DO UPDATE SET data_version = ?2, data_at = ?3, attempted_at = ?4, failures = ?5";
        self.execute(sql, values).map(|_| state)
    }

    pub fn forget_old_refreshes(&self, now_micros: i64) -> Result<()> {
        self.execute("DELETE FROM refreshes WHERE recorded_at <= ?", [days_before(now_micros, KEPT_DAYS)])?;
        let sql = "DELETE FROM dynamic_tables WHERE NOT EXISTS (SELECT 1 FROM objects WHERE id = dynamic_tables.id)";
        self.execute(sql, []).map(drop)
    }
}
