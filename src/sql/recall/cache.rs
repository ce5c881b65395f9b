//! The result cache. A result is named by a hash of all that it depends on, so it never needs invalidating.
//!
//! A query is always bound first. That resolves its names, refuses history that has expired, and gathers its inputs.

use std::fmt::Write;

use datafusion::common::ScalarValue;
use datafusion::sql::sqlparser::ast::Query;
use sha2::{Digest, Sha256};

use super::SavedResult;
use crate::catalog::Lineage;
use crate::error::Result;
use crate::sql::context::Context;
use crate::sql::result::Output;
use crate::sql::scan;
use crate::table::Rows;
use crate::types::Value;
use crate::version::{ObjectId, Stamp, Version};

/// What a statement has read while it was bound.
#[derive(Default)]
pub(crate) struct Inputs {
    /// Each table and view, and what contains them, with the last change to its definition.
    objects: Vec<(ObjectId, Stamp)>,
    /// The objects alone, in the order in which they were named.
    pub named: Vec<ObjectId>,
    logs: Vec<(ObjectId, Version)>,
    /// Of variables, and of functions that read the session.
    values: Vec<ScalarValue>,
    /// Whether it depends on more than these: on chance, the time, a file or the like.
    pub has_others: bool,
}

impl Inputs {
    pub fn add_object(&mut self, object: &Lineage) {
        self.named.push(object.object.id);
        self.objects.extend(object.outwards().map(|object| (object.id, object.altered)));
    }

    pub fn add_rows(&mut self, rows: &Rows) {
        match rows {
            Rows::Snapshot(snapshot) if snapshot.source.own_writes.is_none() => {
                self.add_object(&snapshot.source.table);
                self.logs.push((snapshot.source.table.object.id, snapshot.taken_at));
            }
            _ => self.has_others = true,
        }
    }

    pub fn add_value(&mut self, value: &ScalarValue) {
        self.values.push(value.clone());
    }
}

pub(crate) fn answer_query(context: &Context<'_>, sql: &str, query: Query) -> Result<Output> {
    let planner = context.planner();
    let plan = planner.query(query)?;
    let name = result_name(context, sql)?;
    let files = &context.settings.recorder.files;
    if let Some(saved) = name.as_deref().and_then(|name| SavedResult::open(files, name)) {
        context.statement.monitor.record(|stats| stats.result_cached = true);
        return Ok(Output::Cached(saved));
    }
    let batches = planner.execute(scan::keep_order(plan)?)?;
    Ok(Output::Streamed(batches, name))
}

/// `None` for a query whose result must not be reused.
fn result_name(context: &Context<'_>, sql: &str) -> Result<Option<String>> {
    let (inputs, settings, statement) = (context.inputs.borrow(), context.settings, context.statement);
    if inputs.has_others || !settings.parameters.uses_cached_results {
        return Ok(None);
    }
    let catalog = &statement.engine().catalog;
    let last_entries: Option<Vec<Stamp>> =
        catalog.read(|reader| inputs.logs.iter().map(|(log, version)| reader.last_entry(*log, *version)).collect())?;
    let exactly = |value: &ScalarValue| Some((value.data_type(), Value::from_array(&value.to_array().ok()?, 0)?));
    let values: Option<Vec<_>> = inputs.values.iter().map(exactly).collect();
    let Some(read) = last_entries.zip(values) else { return Ok(None) };
    let parameters = settings.parameters.list().into_iter().filter(|(name, ..)| *name != "QUERY_TAG");
    let session = (
        parameters.map(|(_, value, _)| value).collect::<Vec<_>>(),
        (&statement.scope.database, &statement.scope.schema),
        settings.branch.as_ref().map(|branch| &branch.text),
    );
    let everything = (env!("CARGO_PKG_VERSION"), catalog.identity, sql, session, &inputs.objects, read);
    let mut name = String::new();
    Sha256::digest(format!("{everything:?}")).iter().for_each(|byte| _ = write!(name, "{byte:02x}"));
    Ok(Some(name))
}
