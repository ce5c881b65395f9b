//! What the names in one statement mean: its tables, streams, views, variables and sequences.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, ScalarUDF};
use datafusion::sql::sqlparser::ast::{self, TableVersion};

use super::point::{self, Reading};
use super::query::{Environment, Planner};
use super::recall::{self, Inputs};
use super::settings::Settings;
use super::statements::read_materialized_view;
use super::{command, delta, describe, loading, next_value, scan, session_functions};
use crate::catalog::{Definition, Directory, Flavor, Lineage, ObjectKind, Scope, ViewDefinition};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::MAX_VIEW_DEPTH;
use crate::table::{At, Rows, Statement, read_only};
use crate::types::{Identifier, Name, suggestion};
use crate::version::ObjectId;

/// A view or function being expanded. Its names are read where it is defined, and its tables at the point asked of it.
struct Frame {
    place: (ObjectId, String),
    scope: Scope,
    at: At,
}

pub(super) struct Context<'a> {
    pub statement: &'a Statement<'a>,
    pub settings: &'a Settings,
    pub inputs: RefCell<Inputs>,
    views: RefCell<Vec<Frame>>,
    streams_read: RefCell<Vec<Lineage>>,
    is_following: Cell<bool>,
}

/// Marks the table that a statement changes, which is read with its rows' addresses. No SQL parses to this.
pub(super) fn target_marker() -> TableVersion {
    TableVersion::VersionAsOf(ast::Expr::Identifier("target".into()))
}

impl<'a> Context<'a> {
    pub fn new(statement: &'a Statement<'a>, settings: &'a Settings) -> Self {
        Self {
            statement,
            settings,
            inputs: RefCell::default(),
            views: RefCell::default(),
            streams_read: RefCell::default(),
            is_following: Cell::new(false),
        }
    }

    pub fn planner(&self) -> Planner<'_> {
        Planner::new(&self.settings.engine, self, self.statement.now_micros, self.statement.monitor.clone())
    }

    pub fn into_streams_read(self) -> Vec<Lineage> {
        self.streams_read.into_inner()
    }

    pub fn scope(&self) -> Scope {
        self.views.borrow().last().map_or_else(|| self.statement.scope.clone(), |view| view.scope.clone())
    }

    pub fn directory<T>(&self, look: impl FnOnce(Directory<'_>) -> Result<T>) -> Result<T> {
        let scope = &self.scope();
        self.statement.directory(|directory| look(Directory { scope, ..directory }))
    }

    /// The table's branch that the session is on, or the table itself if it has no such branch.
    pub fn on_branch(&self, table: Lineage) -> Result<Lineage> {
        let Some(branch) = &self.settings.branch else { return Ok(table) };
        match self.statement.reference(&table, ObjectKind::Branch, branch) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(table),
            found => found,
        }
    }

    /// Where writes to a table go.
    pub fn writable(&self, name: &Name) -> Result<Lineage> {
        if let Some(custom) = &self.settings.custom {
            return Ok(custom.table.clone());
        }
        if self.settings.registered.has(name) {
            return Err(Error::invalid(format!(
                "{name} is registered data, which cannot be changed; unregister it, or give a table's schema too"
            )));
        }
        let table = self.statement.resolve(name, ObjectKind::Table)?;
        if table.object.dynamic().is_some() {
            return Err(read_only(&table));
        }
        let target = self.on_branch(table)?;
        match &self.settings.branch {
            Some(branch) if target.object.reference().is_none() && target.object.owner().is_none() => Err(Error::new(
                ErrorKind::NotFound,
                format!(
                    "{target} has no branch {0}, which the session is on; run ALTER TABLE {name} CREATE BRANCH {0}, or USE BRANCH main",
                    branch.text
                ),
            )),
            _ => Ok(target),
        }
    }

    /// Binds a view whose changes are wanted, and tells what it read. Its tables come without rows or branches.
    pub fn following<T>(&self, bind: impl FnOnce() -> T) -> (T, Inputs) {
        let (outer, was_following) = (self.inputs.take(), self.is_following.replace(true));
        let bound = bind();
        self.is_following.set(was_following);
        (bound, self.inputs.replace(outer))
    }

    /// Refuses what could change a followed view's rows while its tables stay as they are.
    fn unless_following(&self, construct: impl std::fmt::Display) -> Result<()> {
        if self.is_following.get() { Err(delta::refusal(construct)) } else { Ok(()) }
    }

    pub fn view_plan(
        &self,
        planner: &Planner<'_>,
        view: &Lineage,
        definition: &ViewDefinition,
        at: At,
    ) -> Result<LogicalPlan> {
        let is_outermost = self.enter(view, view.object.name.clone(), at)?;
        let plan = command::parse_query(&definition.query)
            .and_then(|query| name_columns(planner.query(*query)?, &definition.column_names));
        self.views.borrow_mut().pop();
        if is_outermost { plan.map_err(|error| error.within(view)) } else { plan }
    }

    /// Begins to expand a view or function. Returns whether the statement itself names it.
    pub fn enter(&self, stored: &Lineage, name: String, at: At) -> Result<bool> {
        // What a materialized view reads does not depend on who asks.
        let owner = self.scope().owner.filter(|_| stored.object.dynamic().is_none());
        let mut frames = self.views.borrow_mut();
        // By name, so that one which is about to replace another is caught too.
        let place = (stored.object.parent, name);
        if frames.iter().any(|outer| outer.place == place) {
            return Err(Error::invalid(format!("{stored} refers to itself; define it without recursion")));
        }
        if frames.len() == MAX_VIEW_DEPTH {
            let cause = format!("{stored} lies under {MAX_VIEW_DEPTH} other views or functions, which is the limit");
            return Err(Error::new(ErrorKind::LimitExceeded, format!("{cause}; merge some of them")));
        }
        frames.push(Frame { place, scope: stored.scope(owner), at });
        Ok(frames.len() == 1)
    }

    /// The point at which a table without AT or BEFORE is read.
    fn inherited_point(&self) -> At {
        self.views.borrow().last().map_or(At::Now, |view| view.at.clone())
    }
}

fn name_columns(plan: LogicalPlan, given: &[String]) -> Result<LogicalPlan> {
    let own: Vec<String> = plan.schema().fields().iter().map(|field| field.name().clone()).collect();
    let names = if given.is_empty() { &own } else { given };
    if names.len() != own.len() {
        return Err(Error::invalid(format!(
            "it names {} columns, but its query has {}; name each of them",
            names.len(),
            own.len()
        )));
    }
    if let Some(repeated) = names.iter().enumerate().find(|(at, name)| names[..*at].contains(name)) {
        return Err(Error::invalid(format!("it has two columns named {}; give each its own name", repeated.1)));
    }
    let renamed: Vec<Expr> =
        plan.schema().columns().into_iter().zip(names).map(|(column, name)| Expr::Column(column).alias(name)).collect();
    Ok(LogicalPlanBuilder::from(plan).project(renamed)?.build()?)
}

impl Environment for Context<'_> {
    fn relation(&self, planner: &Planner<'_>, name: &Name, version: Option<&TableVersion>) -> Result<LogicalPlan> {
        let statement = self.statement;
        if version == Some(&target_marker()) {
            return scan::plan(Rows::Snapshot(statement.snapshot(&self.writable(name)?, &At::Now)?), true);
        }
        if let Some(custom) = self.settings.custom.as_ref().filter(|_| !self.is_following.get()) {
            let is_direct = self.views.borrow().is_empty();
            return custom.relation(self, planner, (name, is_direct), version);
        }
        version.map_or(Ok(()), |_| self.unless_following(format_args!("AT, BEFORE or CHANGES on {name}")))?;
        let inherited = self.inherited_point();
        let reading = version
            .map_or(Ok(Reading::Rows(inherited)), |version| point::reading(planner, statement.now_micros, version))?;
        let is_present = matches!(reading, Reading::Rows(At::Now));
        let has_no_past = |what: &dyn std::fmt::Display| {
            Error::unsupported(format!(
                "{what} cannot be read with that AT, BEFORE or CHANGES; put the clause on a table"
            ))
        };
        if self.views.borrow().is_empty()
            && let Some(plan) = self.settings.registered.plan(name, &statement.monitor)
        {
            self.note_unrepeatable();
            return if is_present { plan } else { Err(has_no_past(name)) };
        }
        if let Some(report) = describe::information_schema(self, planner, name)? {
            self.unless_following(name)?;
            self.note_unrepeatable();
            return if is_present { report.into_plan(name) } else { Err(has_no_past(name)) };
        }
        let found = self.directory(|directory| directory.resolve_any(name, ObjectKind::Table))?;
        let rows = match (&found.object.definition, reading) {
            (Definition::View(definition), Reading::Rows(at)) => {
                self.inputs.borrow_mut().add_object(&found);
                return self.view_plan(planner, &found, definition, at);
            }
            (_, Reading::Rows(at)) if found.object.flavor() == Some(Flavor::MaterializedView) => {
                return read_materialized_view(self, planner, &found, at, self.is_following.get());
            }
            (Definition::View(_), Reading::Changes { from, to, kind }) => {
                self.note_unrepeatable();
                return delta::view_changes(self, planner, &found, [&from, &to], kind);
            }
            (Definition::Stream(_), _) if is_present => {
                self.unless_following(&found)?;
                self.note_unrepeatable();
                self.streams_read.borrow_mut().push(found.clone());
                return delta::stream_rows(self, planner, &found);
            }
            (Definition::Table(_), _) if self.is_following.get() => {
                self.inputs.borrow_mut().add_object(&found);
                return scan::plan(Rows::Snapshot(statement.empty_snapshot(found)?), false);
            }
            (Definition::Table(_), Reading::Rows(at)) => {
                Rows::Snapshot(statement.readable_snapshot(&self.on_branch(found)?, &at)?)
            }
            (Definition::Table(_), Reading::Changes { from, to, kind }) => {
                Rows::Changes(statement.changes(&self.on_branch(found)?, &from, &to, kind)?)
            }
            _ => return Err(has_no_past(&found)),
        };
        self.inputs.borrow_mut().add_rows(&rows);
        scan::plan(rows, false)
    }

    fn variable(&self, name: &Identifier) -> Result<ScalarValue> {
        self.unless_following(format_args!("the session variable ${}", name.text))?;
        let variables = &self.settings.variables;
        variables.get(&name.text).inspect(|value| self.inputs.borrow_mut().add_value(value)).cloned().ok_or_else(|| {
            let nearest = suggestion(&name.text, variables.keys().map(String::as_str));
            Error::new(
                ErrorKind::NotFound,
                format!("session variable ${0} does not exist, so define it with SET {0} = …{nearest}", name.text),
            )
        })
    }

    fn script_variable(&self, name: &Name) -> Option<Result<ScalarValue>> {
        let value = self.settings.script.value(name).filter(|_| self.views.borrow().is_empty())?;
        Some(value.inspect(|value| self.inputs.borrow_mut().add_value(value)))
    }

    fn user_functions(&self, name: &Name) -> Result<Vec<Lineage>> {
        match self.directory(|directory| directory.overloads(name, ObjectKind::Function)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            found => found,
        }
    }

    fn enter_function(&self, function: &Lineage) -> Result<bool> {
        self.inputs.borrow_mut().add_object(function);
        self.enter(function, function.signature(), self.inherited_point())
    }

    fn leave_function(&self) {
        self.views.borrow_mut().pop();
    }

    fn is_session_function(&self, name: &str) -> bool {
        session_functions::is_known(name)
    }

    fn session_function(&self, name: &str, arguments: &[ScalarValue]) -> Result<ScalarValue> {
        self.unless_following(name)?;
        session_functions::call(self, name, arguments).inspect(|value| self.inputs.borrow_mut().add_value(value))
    }

    fn table_function(
        &self,
        name: &str,
        positional: &[ScalarValue],
        named: &[(String, ScalarValue)],
    ) -> Option<Result<Arc<dyn TableProvider>>> {
        let history = describe::clustering_history_function(self, name, positional, named)
            .or_else(|| describe::refresh_history_function(self, name, positional, named))
            .or_else(|| describe::task_history_function(self, name, positional, named))
            .or_else(|| describe::metering_history_function(self, name, positional, named));
        history
            .map(|report| report?.into_table())
            .or_else(|| recall::table_function(self, name, positional, named))
            .or_else(|| loading::table_function(self, name, positional, named))
    }

    fn staged_rows(
        &self,
        location: &str,
        named: &[(String, ScalarValue)],
        fields: usize,
    ) -> Result<Arc<dyn TableProvider>> {
        self.unless_following(location)?;
        self.note_unrepeatable();
        loading::staged_rows(self, location, named, fields)
    }

    fn note_unrepeatable(&self) {
        self.inputs.borrow_mut().has_others = true;
    }

    fn admit_varying_function(&self, name: &str) -> Result<()> {
        self.note_unrepeatable();
        self.unless_following(name.to_uppercase())
    }

    fn sequence(&self, name: &Name) -> Result<Arc<ScalarUDF>> {
        self.unless_following(format_args!("{name}.NEXTVAL"))?;
        self.note_unrepeatable();
        let sequence = self.directory(|directory| directory.resolve(name, ObjectKind::Sequence))?.object;
        Ok(next_value::function(self.statement.database(), sequence))
    }
}
