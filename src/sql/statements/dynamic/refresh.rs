//! One refresh of one table: whether there is anything to do, what it starts from, and the offsets that it leaves.

use std::collections::HashMap;
use std::sync::Arc;

use super::{columns, custom, on_behalf_of, on_warehouse, settings_of};
use crate::catalog::{
    Definition, Ending, Lineage, Object, Offset, Pin, Refresh, RefreshAction, RefreshMode, RefreshTrigger, Refreshed,
    TableDefinition,
};
use crate::error::{Error, ErrorKind, Result};
use crate::sql::refresh::{self, Analysis, Basis};
use crate::table::{ChangeKind, Changes, Outcome, Statement};
use crate::version::{ObjectId, Stamp, Version};

/// The one point at which all tables of a graph read their inputs.
#[derive(Clone)]
pub(crate) struct Moment {
    pub data: Stamp,
    pub trigger: RefreshTrigger,
    /// For each dynamic table refreshed so far, the version that holds its rows for this moment.
    pub refreshed: HashMap<ObjectId, Version>,
    pub _pin: Arc<Pin>,
}

impl Moment {
    pub(super) fn version_of(&self, table: ObjectId) -> Version {
        self.refreshed.get(&table).copied().unwrap_or(self.data.version)
    }

    /// Looks up a table that `reader` reads, which must have been there at this moment.
    pub(super) fn input(&self, statement: &Statement<'_>, reader: &Lineage, id: ObjectId) -> Result<Lineage> {
        let input = statement.live(id, "a table that it reads")?;
        let is_upstream =
            reader.dynamic()?.joins_graphs() && input.object.dynamic().is_some_and(|it| it.joins_graphs());
        if input.object.created.version > self.data.version || (is_upstream && !self.refreshed.contains_key(&id)) {
            return Err(Error::new(ErrorKind::Conflict, format!("{input} was replaced meanwhile; refresh again")));
        }
        input.ensure_readable().map(|()| input)
    }

    pub(super) fn reached(&self, tables: &[ObjectId], named: Vec<ObjectId>, fingerprint: String) -> Refreshed {
        let offset = |id: &ObjectId| Offset { table: *id, version: self.version_of(*id), backlog: Vec::new() };
        let offsets = tables.iter().map(offset).collect();
        Refreshed { version: self.data.version, data_micros: self.data.micros, offsets, named, fingerprint }
    }
}

/// What a refresh did.
pub(super) struct Done {
    pub record: Refresh,
    /// Whether another would find nothing to do, for as long as no table changes.
    pub is_settled: bool,
}

pub(super) struct Work {
    pub action: RefreshAction,
    pub outcome: Option<Outcome>,
    pub is_repeatable: bool,
}

/// The tables that the definition reads, as its names stand now.
pub(super) fn tables_read(statement: &mut Statement<'_>, table: &Lineage) -> Result<Vec<ObjectId>> {
    let dynamic = table.dynamic()?;
    on_behalf_of(statement, table, |statement| match dynamic.mode {
        RefreshMode::Custom => custom::bind(statement, table).map(|read| read.tables),
        _ => refresh::analyze(statement, &settings_of(statement, table)?, table, &dynamic.text).map(|it| it.tables),
    })
}

/// Refreshes a table that is locked, or is being created. Its rows, its offsets and the record of the refresh commit
/// together. If there was nothing to do, the transaction is left empty and the record is the caller's to keep.
pub(super) fn refresh_table(
    statement: &mut Statement<'_>,
    table: &Lineage,
    moment: &Moment,
    is_full: bool,
) -> Result<Done> {
    let mut record = Refresh::begun(table, moment.trigger, moment.data, statement.now_micros);
    let Work { action, outcome, is_repeatable } = on_behalf_of(statement, table, |statement| {
        statement.now_micros = moment.data.micros;
        match table.dynamic()?.mode {
            RefreshMode::Custom => custom::refresh(statement, table, moment, is_full),
            _ => refresh_query(statement, table, moment, is_full),
        }
    })?;
    let (inserted, deleted) = outcome.map_or((0, 0), |it| (it.inserted + it.updated, it.deleted + it.updated));
    record.ending = Ending::Succeeded { action, inserted, deleted };
    if record.ending != Ending::NO_DATA {
        record.query_id = Some(statement.id.to_string());
        record_at_commit(statement, record.clone());
    }
    Ok(Done { record, is_settled: is_repeatable })
}

pub(super) fn record_at_commit(statement: &mut Statement<'_>, record: Refresh) {
    statement.at_commit(move |commit, _| {
        commit.record_refresh(Refresh { ended_at: commit.stamp.micros, ..record }).map(drop)
    });
}

/// Has the commit store the table with this definition and these offsets. Returns the table as it will then be.
pub(super) fn advance(
    statement: &mut Statement<'_>,
    table: &Lineage,
    definition: TableDefinition,
    refreshed: Refreshed,
) -> Lineage {
    let (before, mut after) = (table.clone(), table.clone());
    after.object.definition = Definition::Table(definition);
    if let Some(dynamic) = after.object.dynamic_mut() {
        dynamic.sources = refreshed.offsets.iter().map(|offset| offset.table).collect();
        dynamic.refreshed = Some(refreshed);
    }
    let definition = after.object.definition.clone();
    statement.at_commit(move |commit, directory| match directory.live(before.object.id)? {
        Some(current) if current.object.dynamic() == before.object.dynamic() => {
            commit.update(Object { definition, ..current.object })
        }
        _ => Err(Error::new(ErrorKind::Conflict, format!("{before} was changed meanwhile; refresh it again"))),
    });
    after
}

fn refresh_query(statement: &mut Statement<'_>, table: &Lineage, moment: &Moment, is_full: bool) -> Result<Work> {
    let (dynamic, settings) = (table.dynamic()?, settings_of(statement, table)?);
    let analysis = refresh::analyze(statement, &settings, table, &dynamic.text)?;
    if let Some(why) = analysis.why_full.as_ref().filter(|_| dynamic.mode == RefreshMode::Incremental) {
        return Err(not_incremental(why));
    }
    let is_incremental = dynamic.mode != RefreshMode::Full && analysis.why_full.is_none();
    let tables = analysis.tables.iter().map(|id| moment.input(statement, table, *id)).collect::<Result<Vec<_>>>()?;
    let (mut action, mut since) = (RefreshAction::Full, None);
    if let Some(last) = dynamic.refreshed.as_ref().filter(|_| !is_full) {
        match changes_since(statement, last, &analysis, &tables, moment)? {
            Err(reason) => action = RefreshAction::Reinitialize(reason),
            Ok(changes) if analysis.is_repeatable && changes.iter().all(Changes::is_empty) => {
                return Ok(Work { action: RefreshAction::NoData, outcome: None, is_repeatable: true });
            }
            Ok(changes) if is_incremental => (action, since) = (RefreshAction::Incremental, Some((last, changes))),
            Ok(_) => {}
        }
    }
    let (basis, changes) = match since {
        Some((last, changes)) => (Basis::Since { data_micros: last.data_micros }, changes),
        None => {
            let whole = |input: &Lineage| statement.rows_at_pinned(input, moment.version_of(input.object.id));
            (Basis::Nothing, tables.iter().map(whole).collect::<Result<_>>()?)
        }
    };
    let inputs: Vec<_> = analysis.tables.iter().copied().zip(changes).collect();
    let definition = columns::following_query(statement, table, analysis.columns)?;
    let reached = moment.reached(&analysis.tables, analysis.named, analysis.fingerprint);
    let table = advance(statement, table, definition, reached);
    let settings = on_warehouse(statement, &table, settings)?;
    let done = refresh::refresh(statement, &settings, &table, &dynamic.text, is_incremental, basis, &inputs)?;
    let action = done.rebuilt.map_or(action, RefreshAction::Reinitialize);
    Ok(Work { action, outcome: Some(done.outcome), is_repeatable: analysis.is_repeatable })
}

pub(super) fn not_incremental(why: &str) -> Error {
    Error::unsupported(format!(
        "its query cannot be refreshed incrementally: {why}; rewrite the query, or use REFRESH_MODE = AUTO or FULL"
    ))
}

/// The changes of each table since the last refresh, or the reason why that cannot be built on.
fn changes_since(
    statement: &Statement<'_>,
    last: &Refreshed,
    analysis: &Analysis,
    tables: &[Lineage],
    moment: &Moment,
) -> Result<Result<Vec<Changes>, String>> {
    if last.fingerprint.is_empty() {
        return Ok(Err("its definition was altered".to_owned()));
    }
    if !last.fingerprint.starts_with(&refresh::derivation()) {
        return Ok(Err("another release of firndb refreshed it last".to_owned()));
    }
    if let Some(new) = analysis.named.iter().find(|id| !last.named.contains(id)) {
        return Ok(Err(format!("{} was replaced", statement.live(*new, "something that it reads")?)));
    }
    if last.fingerprint != analysis.fingerprint || last.named != analysis.named {
        return Ok(Err("the columns, views or tables that it reads have changed".to_owned()));
    }
    let mut all = Vec::new();
    for table in tables {
        let Some(offset) = last.offset(table.object.id) else { return Ok(Err(format!("{table} was replaced"))) };
        match statement.changes_since(table, offset, moment.version_of(table.object.id), ChangeKind::Net) {
            Err(error) if error.kind() == ErrorKind::HistoryUnavailable => {
                return Ok(Err(format!("the changes of {table} have expired")));
            }
            changes => all.push(changes?),
        }
    }
    Ok(Ok(all))
}
