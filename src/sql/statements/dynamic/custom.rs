//! Custom tables: the user's own MERGE or INSERT, run over the changes since the last refresh.

use datafusion::functions_window::expr_fn::{lag, lead};
use datafusion::logical_expr::{Expr, ExprFunctionExt, LogicalPlan, LogicalPlanBuilder, ident};
use datafusion::sql::sqlparser::ast::TableVersion;
use parking_lot::Mutex;

use super::refresh::{Moment, Work, advance};
use super::{on_warehouse, settings_of};
use crate::catalog::{Definition, Flavor, Lineage, ObjectKind, Offset, RefreshAction, Refreshed};
use crate::error::{Error, Result};
use crate::sql::command::{Change, parse_refresh_clause};
use crate::sql::context::Context;
use crate::sql::delta::BoundView;
use crate::sql::query::Planner;
use crate::sql::settings::Settings;
use crate::sql::statements::insert::check_count;
use crate::sql::statements::{Running, modify};
use crate::sql::syntax::SINCE_LAST_REFRESH;
use crate::sql::{point, scan};
use crate::table::{At, ChangeKind, Changes, OnRepeat, Rows, Statement};
use crate::types::{Column, Name};
use crate::version::ObjectId;

/// What the names in a custom table's statement mean.
pub(crate) struct CustomReading {
    /// SELF.
    pub table: Lineage,
    /// `None` while the statement is only bound, and reads no rows.
    moment: Option<Moment>,
    /// `None` if every row counts as just inserted.
    last: Option<Refreshed>,
    read: Mutex<Read>,
}

#[derive(Default)]
pub(super) struct Read {
    pub tables: Vec<ObjectId>,
    /// Those of them whose changes are read.
    pub followed: Vec<ObjectId>,
}

fn settings(
    statement: &Statement<'_>,
    table: &Lineage,
    moment: Option<&Moment>,
    last: Option<&Refreshed>,
) -> Result<Settings> {
    let reading =
        CustomReading { table: table.clone(), moment: moment.cloned(), last: last.cloned(), read: Mutex::default() };
    Ok(Settings { custom: Some(reading), ..settings_of(statement, table)? })
}

/// Checks the statement's names, and finds what it reads.
pub(super) fn bind(statement: &Statement<'_>, table: &Lineage) -> Result<Read> {
    let settings = settings(statement, table, None, None)?;
    let context = Context::new(statement, &settings);
    let (planner, writer) =
        (context.planner(), statement.writer(&statement.empty_snapshot(table.clone())?, OnRepeat::Fail)?);
    match parse_refresh_clause(&table.dynamic()?.text)? {
        Change::Insert(insert) => {
            check_count(planner.query(*insert.rows.clone())?.schema().fields().len(), &insert.positions(&writer)?)?;
            insert.deletion().map_or(Ok(()), |deletion| modify::check_against(&planner, &writer, deletion))?;
        }
        merge => modify::check_against(&planner, &writer, merge)?,
    }
    Ok(settings.custom.as_ref().map(|reading| std::mem::take(&mut *reading.read.lock())).unwrap_or_default())
}

pub(super) fn refresh(statement: &mut Statement<'_>, table: &Lineage, moment: &Moment, is_full: bool) -> Result<Work> {
    let (dynamic, read) = (table.dynamic()?, bind(statement, table)?);
    let last = dynamic.refreshed.as_ref().filter(|_| !is_full);
    let (mut has_changes, mut has_moved) = (last.is_none(), false);
    for id in &read.tables {
        let input = moment.input(statement, table, *id)?;
        let Some(last) = last else { continue };
        if read.followed.contains(id) {
            let offset = offset_in(last, &input)?;
            has_changes |=
                !statement.changes_since(&input, offset, moment.version_of(*id), ChangeKind::Net)?.is_empty();
        } else {
            has_moved |= !last.offset(*id).map_or(Ok(false), |offset| statement.is_unchanged_since(offset))?;
        }
    }
    let reached = moment.reached(&read.tables, Vec::new(), String::new());
    if has_changes || has_moved {
        advance(statement, table, table.table_definition()?.clone(), reached);
    }
    if !(has_changes || (has_moved && read.followed.is_empty())) {
        return Ok(Work { action: RefreshAction::NoData, outcome: None, is_repeatable: true });
    }
    let settings = on_warehouse(statement, table, settings(statement, table, Some(moment), last)?)?;
    let mut running = Running { statement, settings: &settings };
    if is_full {
        running.delete_all(table, "REFRESH")?;
    }
    crate::sql::statements::change(running.statement, &settings, &parse_refresh_clause(&dynamic.text)?)?;
    let action = if is_full { RefreshAction::Full } else { RefreshAction::Custom };
    Ok(Work { action, outcome: Some(statement.written_to(table.object.id)), is_repeatable: true })
}

fn offset_in<'a>(last: &'a Refreshed, input: &Lineage) -> Result<&'a Offset> {
    last.offset(input.object.id).ok_or_else(|| {
        Error::invalid(format!(
            "{input} was replaced or added since the last refresh, so its CHANGES have no starting point; recreate the \
             dynamic table, or run REFRESH FULL"
        ))
    })
}

impl CustomReading {
    /// `is_direct` tells a name in the statement itself from one in a view.
    pub fn relation(
        &self,
        context: &Context<'_>,
        planner: &Planner<'_>,
        (name, is_direct): (&Name, bool),
        version: Option<&TableVersion>,
    ) -> Result<LogicalPlan> {
        let kind = version.map(|version| change_kind(name, version)).transpose()?;
        if is_direct && matches!(&name.0[..], [only] if only.text == "SELF") {
            if kind.is_some() {
                return Err(Error::invalid("CHANGES cannot be read from SELF; read SELF whole"));
            }
            return scan::plan(Rows::Snapshot(context.statement.snapshot(&self.table, &At::Now)?), false);
        }
        let own = &self.table.object;
        let (container, last) = context.directory(|directory| directory.container(name, ObjectKind::Table))?;
        if container.is_some_and(|schema| schema.object.id == own.parent) && last.text == own.name {
            return Err(Error::invalid("REFRESH USING cannot use the table's own name; write SELF"));
        }
        let found = context.directory(|directory| directory.resolve_any(name, ObjectKind::Table))?;
        match (&found.object.definition, kind) {
            (Definition::View(view), None) => context.view_plan(planner, &found, view, At::Now),
            (Definition::View(_), Some(kind)) => {
                let view = BoundView::new(context, planner, &found)?;
                let of = |table: &Lineage| Ok((table.object.id, self.changes(context.statement, table, kind)?));
                view.changes(context, planner, &view.tables.iter().map(of).collect::<Result<Vec<_>>>()?)
            }
            (Definition::Table(_), _) if found.object.flavor() == Some(Flavor::MaterializedView) => {
                Err(Error::unsupported(format!("REFRESH USING cannot read {found}; read its tables")))
            }
            (Definition::Table(_), None) => scan::plan(self.rows(context.statement, found)?, false),
            (Definition::Table(_), Some(kind)) => {
                let changes = self.changes(context.statement, &found, kind)?;
                let key = relied_key(&found)?.filter(|_| changes.may_delete());
                let plan = scan::plan(Rows::Changes(changes), false)?;
                match key {
                    Some(key) => net_by_key(planner, plan, &found.table_definition()?.columns, &key),
                    None => Ok(plan),
                }
            }
            _ => Err(Error::unsupported(format!("a dynamic table cannot read {found}; read its table's CHANGES()"))),
        }
    }

    fn note(&self, table: ObjectId, is_followed: bool) {
        let Read { tables, followed } = &mut *self.read.lock();
        for list in [Some(tables), is_followed.then_some(followed)].into_iter().flatten() {
            if !list.contains(&table) {
                list.push(table);
            }
        }
    }

    fn rows(&self, statement: &Statement<'_>, table: Lineage) -> Result<Rows> {
        self.note(table.object.id, false);
        let Some(moment) = &self.moment else { return statement.empty_snapshot(table).map(Rows::Snapshot) };
        let [_, rows] = statement.around(&statement.rows_at_pinned(&table, moment.version_of(table.object.id))?)?;
        Ok(Rows::Snapshot(rows))
    }

    fn changes(&self, statement: &Statement<'_>, table: &Lineage, kind: ChangeKind) -> Result<Changes> {
        let id = table.object.id;
        self.note(id, true);
        match (&self.moment, &self.last) {
            (Some(moment), Some(last)) => {
                statement.changes_since(table, offset_in(last, table)?, moment.version_of(id), kind)
            }
            (Some(moment), None) => statement.rows_at_pinned(table, moment.version_of(id)),
            (None, _) => {
                let present = Offset { table: id, version: statement.version(), backlog: Vec::new() };
                statement.changes_since(table, &present, present.version, kind)
            }
        }
    }
}

fn change_kind(name: &Name, version: &TableVersion) -> Result<ChangeKind> {
    let kind = match version {
        TableVersion::Changes { changes, at, end: None } if at.to_string() == SINCE_LAST_REFRESH => {
            if changes.to_string() == "CHANGES()" { ChangeKind::Net } else { point::change_kind(changes)? }
        }
        _ => {
            return Err(Error::invalid(format!(
                "a refresh chooses the versions that it reads, so {name} cannot have AT, BEFORE or END; leave that out"
            )));
        }
    };
    if kind == ChangeKind::All {
        return Err(Error::unsupported("a refresh cannot read INFORMATION => ALL; ask for DEFAULT or APPEND_ONLY"));
    }
    Ok(kind)
}

fn relied_key(table: &Lineage) -> Result<Option<Vec<Column>>> {
    let definition = table.table_definition()?;
    let key = definition.keys.iter().find(|key| key.rely && key.kind == "PRIMARY KEY");
    Ok(key.map(|key| definition.columns.iter().filter(|column| key.columns.contains(&column.id)).cloned().collect()))
}

/// A row that was deleted and inserted again cancels out, and one that came back with other values is an update.
fn net_by_key(planner: &Planner<'_>, changes: LogicalPlan, columns: &[Column], key: &[Column]) -> Result<LogicalPlan> {
    let [action, is_update, row_id] = Column::change_labels().map(|label| label.name);
    // Looking at neighbours needs only a sort, which can spill.
    let with_opposite = |rows: LogicalPlanBuilder, alike: &[Column]| -> Result<(LogicalPlanBuilder, Expr)> {
        let [previous, next] = ["PREVIOUS", "NEXT"].map(|hint| planner.unique_name(hint));
        let among_alike = |neighbour: Expr| {
            let alike = alike.iter().map(|column| ident(&column.name)).collect();
            neighbour.partition_by(alike).order_by(vec![ident(&action).sort(true, false)]).build()
        };
        let neighbours = [
            among_alike(lag(ident(&action), Some(1), None))?.alias(&previous),
            among_alike(lead(ident(&action), Some(1), None))?.alias(&next),
        ];
        let has_opposite = ident(previous).not_eq(ident(&action)).or(ident(next).not_eq(ident(&action)));
        Ok((rows.window(neighbours)?, has_opposite))
    };
    let (rows, cancels) = with_opposite(LogicalPlanBuilder::from(changes), columns)?;
    let (rows, is_paired) = with_opposite(rows.filter(cancels.is_not_true())?, key)?;
    let labels = [ident(&action), is_paired.is_true().alias(is_update), ident(row_id)];
    Ok(rows.project(columns.iter().map(|column| ident(&column.name)).chain(labels))?.build()?)
}
