//! QUERY_HISTORY: what is recorded of a statement, and the records as rows.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::ScalarValue;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::sql::constant::Constant;
use crate::sql::context::Context;
use crate::sql::describe::Report;
use crate::sql::secrets;
use crate::store::{Journal, MICROS_PER_DAY};
use crate::version::StatementId;
use crate::warehouse::Visit;
use crate::{Monitor, ScanStats};

const MAX_TEXT_BYTES: usize = 10_000;
const DEFAULT_LIMIT: usize = 100;

#[derive(Default, Serialize, Deserialize)]
pub(super) enum Status {
    Success,
    Failed(String),
    /// Its result was dropped before the last row.
    #[default]
    Abandoned,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Record {
    pub id: String,
    pub text: String,
    pub database: String,
    pub schema: String,
    pub session: i64,
    pub tag: String,
    pub status: Status,
    pub started_at: i64,
    pub ended_at: i64,
    pub rows: u64,
    pub partitions_total: u64,
    pub partitions_scanned: u64,
    pub partitions_written: u64,
    pub bytes_scanned: u64,
    pub bytes_written: u64,
    pub result_cached: bool,
    pub result_file: Option<String>,
    pub scans: Vec<ScanStats>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warehouse: Option<Visit>,
}

impl Record {
    pub fn end(&mut self, now_micros: i64, monitor: &Monitor) {
        let stats = monitor.stats();
        self.ended_at = now_micros.max(self.started_at);
        self.partitions_total = stats.partitions_total;
        self.partitions_scanned = stats.partitions_scanned;
        self.partitions_written = stats.partitions_written;
        self.bytes_scanned = stats.bytes_scanned;
        self.bytes_written = stats.bytes_written;
        self.result_cached = stats.result_cached;
        self.scans = monitor.scans();
    }

    fn waited_millis(&self, micros: fn(&Visit) -> i64) -> i64 {
        self.warehouse.as_ref().map_or(0, micros) / 1000
    }

    fn over_scans(&self, figure: fn(&ScanStats) -> u64) -> u64 {
        self.scans.iter().map(figure).sum()
    }
}

/// Without secrets, which are looked for first, since a part of one is not recognised.
pub(super) fn shortened(text: &str) -> String {
    let text = secrets::hidden(&text[..text.floor_char_boundary(2 * MAX_TEXT_BYTES)]);
    text[..text.floor_char_boundary(MAX_TEXT_BYTES)].to_owned()
}

/// The newest of the records that are wanted, newest first.
fn records(context: &Context<'_>, limit: usize, is_wanted: impl Fn(&Record) -> bool) -> Result<Vec<Record>> {
    let (expiry, mut found) = (context.statement.now_micros - Journal::KEPT_DAYS * MICROS_PER_DAY, Vec::new());
    Journal::new(&context.statement.engine().catalog.disk).read(|line| {
        let record = serde_json::from_str::<Record>(line).ok();
        found.extend(record.filter(|record| record.ended_at > expiry && is_wanted(record)));
        found.len() < limit
    })?;
    found.truncate(limit);
    Ok(found)
}

pub(super) fn result_file(context: &Context<'_>, id: StatementId) -> Result<Option<String>> {
    let id = id.to_string();
    Ok(records(context, 1, |record| record.id == id)?.pop().and_then(|record| record.result_file))
}

pub(crate) fn view(context: &Context<'_>) -> Result<Report> {
    records(context, usize::MAX, |_| true).map(|records| report(&records))
}

pub(super) fn function(
    context: &Context<'_>,
    positional: &[ScalarValue],
    named: &[(String, ScalarValue)],
) -> Result<Arc<dyn TableProvider>> {
    let malformed = |what: &str| {
        let known = "END_TIME_RANGE_START, END_TIME_RANGE_END and RESULT_LIMIT, each as NAME => value";
        Error::invalid(format!("QUERY_HISTORY cannot take {what}; it takes {known}"))
    };
    if !positional.is_empty() {
        return Err(malformed("an argument without a name"));
    }
    let (mut from, mut until, mut limit) = (i64::MIN, i64::MAX, DEFAULT_LIMIT);
    for (name, value) in named {
        let value = Constant::new(name, value.clone());
        match name.as_str() {
            "END_TIME_RANGE_START" => from = value.micros()?,
            "END_TIME_RANGE_END" => until = value.micros()?,
            "RESULT_LIMIT" => limit = value.whole()?,
            other => return Err(malformed(other)),
        }
    }
    report(&records(context, limit, |record| (from..=until).contains(&record.ended_at))?).into_table()
}

fn report(records: &[Record]) -> Report {
    Report::of(records)
        .text("QUERY_ID", |record| &record.id)
        .text("QUERY_TEXT", |record| &record.text)
        .text("DATABASE_NAME", |record| &record.database)
        .text("SCHEMA_NAME", |record| &record.schema)
        .number("SESSION_ID", |record| record.session)
        .maybe_text("WAREHOUSE_NAME", |record| Some(&record.warehouse.as_ref()?.warehouse))
        .maybe_text("WAREHOUSE_SIZE", |record| record.warehouse.as_ref()?.size.as_ref())
        .maybe_number("CLUSTER_NUMBER", |record| record.warehouse.as_ref()?.cluster)
        .text("QUERY_TAG", |record| &record.tag)
        .text("EXECUTION_STATUS", |record| match record.status {
            Status::Success => "SUCCESS",
            Status::Failed(_) => "FAILED_WITH_ERROR",
            Status::Abandoned => "ABORTED",
        })
        .maybe_text("ERROR_MESSAGE", |record| if let Status::Failed(why) = &record.status { Some(why) } else { None })
        .time("START_TIME", |record| record.started_at)
        .time("END_TIME", |record| record.ended_at)
        .number("TOTAL_ELAPSED_TIME", |record| (record.ended_at - record.started_at) / 1000)
        .number("QUEUED_OVERLOAD_TIME", |record| record.waited_millis(|visit| visit.queued_micros))
        .number("QUEUED_PROVISIONING_TIME", |record| record.waited_millis(|visit| visit.provisioning_micros))
        .number("ROWS_PRODUCED", |record| record.rows)
        .boolean("RESULT_CACHED", |record| record.result_cached)
        .number("BYTES_SCANNED", |record| record.bytes_scanned)
        .number("BYTES_WRITTEN", |record| record.bytes_written)
        .number("PARTITIONS_TOTAL", |record| record.partitions_total)
        .number("PARTITIONS_SCANNED", |record| record.partitions_scanned)
        .number("PARTITIONS_WRITTEN", |record| record.partitions_written)
        .number("SKIPPED_BY_FILTER", |record| record.over_scans(|scan| scan.skipped_by_filter))
        .number("SKIPPED_BY_SEARCH", |record| record.over_scans(|scan| scan.skipped_by_search))
        .number("SKIPPED_BY_JOIN", |record| record.over_scans(|scan| scan.skipped_by_join))
        .number("SKIPPED_BY_TOP_K", |record| record.over_scans(|scan| scan.skipped_by_top_k))
        .number("SKIPPED_BY_LIMIT", |record| record.over_scans(|scan| scan.skipped_by_limit))
        .number("SKIPPED_BY_METADATA", |record| record.over_scans(|scan| scan.skipped_by_metadata))
        .maybe_text("SCANS", |record| serde_json::to_string(&record.scans).ok())
        .finish()
}
