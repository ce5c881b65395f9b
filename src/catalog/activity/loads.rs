//! The record of loads, for people to read: what became of each file, and the rows that were rejected.

use rusqlite::params;
use serde::{Deserialize, Serialize};

use crate::catalog::record::{seal, unseal};
use crate::catalog::{Reader, Writer};
use crate::error::Result;
use crate::store::days_before;
use crate::version::{ObjectId, StatementId};

const DAYS_REJECTIONS_KEPT: u32 = 14;

/// One COPY, or one batch of a pipe.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LoadJob {
    pub id: StatementId,
    pub table: ObjectId,
    pub branch: Option<String>,
    /// With its name.
    pub pipe: Option<(ObjectId, String)>,
    pub stage_location: String,
    pub started_at: i64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum LoadStatus {
    Loaded,
    PartiallyLoaded,
    Failed,
}

/// What became of one file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Load {
    /// Within its stage.
    pub path: String,
    pub bytes: u64,
    pub rows_parsed: u64,
    pub rows_loaded: u64,
    pub errors_seen: u64,
    pub error_limit: u64,
    /// Without its record.
    pub first_error: Option<RejectedRow>,
}

impl Load {
    pub fn status(&self) -> LoadStatus {
        match (self.errors_seen, self.rows_loaded) {
            (0, _) => LoadStatus::Loaded,
            (_, 0) => LoadStatus::Failed,
            _ => LoadStatus::PartiallyLoaded,
        }
    }
}

/// A bad row or, without a row number, a fault of the whole file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RejectedRow {
    pub path: String,
    pub message: String,
    pub row_number: Option<u64>,
    pub line: Option<u64>,
    pub character: Option<u64>,
    pub byte_offset: Option<u64>,
    pub column: Option<String>,
    pub record: Option<String>,
}

impl Reader {
    /// Oldest first.
    pub fn loads(&self, table: ObjectId) -> Result<Vec<(LoadJob, Load)>> {
        self.all("SELECT body FROM loads WHERE target = ? ORDER BY id", [table], |row| {
            unseal(row, "the record of a load", postcard::from_bytes)
        })
    }

    pub fn last_load(&self, table: ObjectId, admits: impl Fn(&LoadJob) -> bool) -> Result<Option<(LoadJob, Load)>> {
        let mut found = None;
        self.visit("SELECT body FROM loads WHERE target = ? ORDER BY id DESC", [table], |row| {
            let (job, load) = unseal(row, "the record of a load", postcard::from_bytes)?;
            found = admits(&job).then_some((job, load));
            Ok(found.is_none())
        })?;
        Ok(found)
    }

    /// The first group of a job's rejected rows whose number is above `after`, with its number.
    pub fn rejected_rows(
        &self,
        table: ObjectId,
        job: StatementId,
        after: i64,
    ) -> Result<Option<(i64, Vec<RejectedRow>)>> {
        let sql = "SELECT id, body FROM rejected_rows WHERE job = ? AND target = ? AND id > ? ORDER BY id LIMIT 1";
        let groups = self.all(sql, params![job.0, table, after], |row| {
            Ok((row.get(0)?, unseal(row, "a rejected row", postcard::from_bytes)?))
        });
        Ok(groups?.pop())
    }
}

impl LoadJob {
    pub fn is_by(&self, pipe: ObjectId) -> bool {
        self.pipe.as_ref().is_some_and(|(id, _)| *id == pipe)
    }

    pub fn keeps_rejected_rows(&self, now_micros: i64) -> bool {
        self.started_at >= days_before(now_micros, DAYS_REJECTIONS_KEPT)
    }
}

impl Writer<'_> {
    pub fn record_load(&self, job: &LoadJob, load: &Load) -> Result<()> {
        let body = seal(postcard::to_stdvec(&(job, load)))?;
        self.execute("INSERT INTO loads (target, body) VALUES (?, ?)", params![job.table, body]).map(drop)
    }

    /// Written as they are met, before the job commits, so that no number of them fills the memory.
    pub fn record_rejected_rows(&self, job: &LoadJob, rows: &[RejectedRow]) -> Result<()> {
        let values = params![job.id.0, job.table, job.started_at, seal(postcard::to_stdvec(rows))?];
        self.execute("INSERT INTO rejected_rows (job, target, recorded_at, body) VALUES (?, ?, ?, ?)", values).map(drop)
    }

    pub fn forget_old_loads(&self, now_micros: i64) -> Result<()> {
        let sql = "DELETE FROM rejected_rows WHERE recorded_at < ? OR target NOT IN (SELECT id FROM logs)";
        self.execute(sql, [days_before(now_micros, DAYS_REJECTIONS_KEPT)])?;
        self.execute("DELETE FROM loads WHERE target NOT IN (SELECT id FROM logs)", [])?;
        self.forget_unreachable_files()
    }
}
