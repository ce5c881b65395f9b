//! Binds a dynamic table's query: in the table's schema, on given versions of its inputs, and noting what can vary.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use arrow::array::timezone::Tz;
use chrono::DateTime;
use datafusion::catalog::TableProvider;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::{LogicalPlan, ScalarUDF};
use datafusion::sql::sqlparser::ast::TableVersion;
use sha2::{Digest, Sha256};

use super::{obstacles, plans};
use crate::catalog::{Definition, Flavor, Lineage, ObjectKind};
use crate::error::{Error, Result};
use crate::sql::context::Context;
use crate::sql::query::{Environment, Planner};
use crate::sql::settings::Settings;
use crate::sql::statements::read_materialized_view;
use crate::sql::{command, next_value, scan};
use crate::table::{At, Rows, Snapshot, Statement};
use crate::types::{Column, Identifier, Name};
use crate::version::ObjectId;

/// How much of the present time a query's filters read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Clock {
    Unread,
    Date,
    Instant,
}

impl Clock {
    pub fn reads_the_same(self, micros: [i64; 2], zone: Tz) -> bool {
        let date = |micros| DateTime::from_timestamp_micros(micros).map(|time| time.with_timezone(&zone).date_naive());
        match self {
            Self::Unread => true,
            Self::Date => date(micros[0]) == date(micros[1]),
            Self::Instant => micros[0] == micros[1],
        }
    }
}

type RowsOf<'a> = &'a dyn Fn(&Lineage) -> Result<Snapshot>;

pub(super) struct BoundQuery {
    /// Unless `why_full` is set, it has only operators for which there are rules.
    pub plan: LogicalPlan,
    pub tables: Vec<ObjectId>,
    pub named: Vec<ObjectId>,
    pub why_full: Option<String>,
    pub clock: Clock,
    pub is_repeatable: bool,
    /// All those of its tables, if it has subqueries, since the plan may not show which of them those read.
    columns_within_reach: Vec<Column>,
}

impl BoundQuery {
    pub fn new(
        statement: &Statement<'_>,
        settings: &Settings,
        owner: &Lineage,
        query: &str,
        rows_of: RowsOf<'_>,
    ) -> Result<Self> {
        let (context, (tables, columns, varying)) = (Context::new(statement, settings), Default::default());
        context.enter(owner, owner.object.name.clone(), At::Now)?;
        let names = Names { context, rows_of, tables, columns, varying, clock: Cell::new(Clock::Unread) };
        let planner = Planner::new(&settings.engine, &names, statement.now_micros, statement.monitor.clone());
        let mut plan = planner.query(*command::parse_query(query)?)?;
        let (inputs, varying, clock) = (names.context.inputs.take(), names.varying.take(), names.clock.get());
        if inputs.has_others {
            return Err(refusal("a file or INFORMATION_SCHEMA"));
        }
        let is_repeatable = varying.is_none() && clock == Clock::Unread;
        // The plan does not show the subqueries that were run while binding.
        let subquery = (planner.subqueries_bound() > 0).then(|| "a subquery outside FROM".to_owned());
        let columns_within_reach = if subquery.is_some() { names.columns.take() } else { Vec::new() };
        let mut why_full = varying.or(subquery).or(obstacles::first_in(&plan)?);
        if why_full.is_none() {
            plan = planner.without_unused_columns(plans::with_plain_operators(plan)?)?;
            why_full = obstacles::numbers_flattened_rows(&plan)?.then(|| "the column SEQ of FLATTEN".to_owned());
        }
        Ok(Self {
            plan,
            tables: names.tables.take(),
            named: inputs.named,
            why_full,
            clock,
            is_repeatable,
            columns_within_reach,
        })
    }

    pub fn fingerprint(&self, statement: &Statement<'_>, settings: &Settings, query: &str) -> Result<String> {
        let mut digest = Sha256::new();
        let mut add = |part: &dyn std::fmt::Debug| digest.update(format!("{part:?};"));
        add(&(query, settings.engine.time_zone()));
        self.plan.schema().fields().iter().for_each(|field| add(&(field.name(), field.data_type().to_string())));
        for id in &self.named {
            match statement.directory(|directory| directory.lineage(*id))?.map(|named| named.object.definition) {
                Some(Definition::Table(table)) => {
                    table.dynamic.filter(|it| it.flavor == Flavor::MaterializedView).inspect(|view| add(&view.text));
                }
                None => {}
                Some(definition) => add(&serde_json::to_string(&definition).map_err(Error::internal)?),
            }
        }
        let pruned = match self.why_full {
            Some(_) => Context::new(statement, settings).planner().without_unused_columns(self.plan.clone()).ok(),
            None => None,
        };
        let mut add_column = |column: &Column| add(&(column.id.0, &column.name, column.column_type.to_string()));
        self.columns_within_reach.iter().for_each(&mut add_column);
        pruned.as_ref().unwrap_or(&self.plan).apply_with_subqueries(|step| {
            if let LogicalPlan::TableScan(read) = step {
                scan::columns_read(read).iter().for_each(&mut add_column);
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        let digest: String = digest.finalize().iter().take(16).map(|byte| format!("{byte:02x}")).collect();
        Ok(derivation() + &digest)
    }
}

/// Begins every fingerprint. What hidden tables hold follows from our rules and DataFusion's plans, so rows that were
/// derived under others are not built on.
pub(in crate::sql) fn derivation() -> String {
    /// Raise it when a query comes to keep other hidden tables, or to give other rows.
    const RULES: u32 = 1;
    let planner = datafusion::DATAFUSION_VERSION.split('.').next().unwrap_or_default();
    format!("{RULES}.{planner}:")
}

fn refusal(construct: impl std::fmt::Display) -> Error {
    Error::unsupported(format!(
        "a query that is kept up to date cannot use {construct}; let it read only tables and views, as they are"
    ))
}

/// The statement's own names, but with other rows for tables, and without what belongs to one session or moment.
struct Names<'a> {
    context: Context<'a>,
    rows_of: RowsOf<'a>,
    tables: RefCell<Vec<ObjectId>>,
    columns: RefCell<Vec<Column>>,
    /// The first thing, apart from the clock in a filter, that may differ each time.
    varying: RefCell<Option<String>>,
    clock: Cell<Clock>,
}

impl Names<'_> {
    fn note_varying(&self, construct: String) {
        self.varying.borrow_mut().get_or_insert(construct);
    }
}

impl Environment for Names<'_> {
    fn relation(&self, planner: &Planner<'_>, name: &Name, version: Option<&TableVersion>) -> Result<LogicalPlan> {
        if version.is_some() {
            return Err(refusal(format_args!("AT, BEFORE or CHANGES on {name}")));
        }
        match self.context.directory(|directory| directory.resolve_any(name, ObjectKind::Table)) {
            Ok(stream) if stream.object.kind() == ObjectKind::Stream => Err(refusal(stream)),
            Ok(view) if view.object.flavor() == Some(Flavor::MaterializedView) => {
                read_materialized_view(&self.context, planner, &view, At::Now, true)
            }
            Ok(table) if table.object.kind() == ObjectKind::Table => {
                self.context.inputs.borrow_mut().add_object(&table);
                if !self.tables.borrow().contains(&table.object.id) {
                    self.tables.borrow_mut().push(table.object.id);
                    self.columns.borrow_mut().extend_from_slice(&table.table_definition()?.columns);
                }
                scan::plan(Rows::Snapshot((self.rows_of)(&table)?), false)
            }
            _ => self.context.relation(planner, name, None),
        }
    }

    fn variable(&self, name: &Identifier) -> Result<ScalarValue> {
        Err(refusal(format_args!("the session variable ${}", name.text)))
    }

    fn user_functions(&self, name: &Name) -> Result<Vec<Lineage>> {
        self.context.user_functions(name)
    }

    fn enter_function(&self, function: &Lineage) -> Result<bool> {
        self.context.enter_function(function)
    }

    fn leave_function(&self) {
        self.context.leave_function();
    }

    fn is_session_function(&self, name: &str) -> bool {
        self.context.is_session_function(name)
    }

    fn session_function(&self, name: &str, arguments: &[ScalarValue]) -> Result<ScalarValue> {
        self.note_varying(name.to_owned());
        self.context.session_function(name, arguments)
    }

    fn sequence(&self, name: &Name) -> Result<Arc<ScalarUDF>> {
        self.note_varying(format!("{name}.NEXTVAL"));
        let sequence = self.context.directory(|directory| directory.resolve(name, ObjectKind::Sequence))?;
        Ok(next_value::function(self.context.statement.database(), sequence.object))
    }

    fn table_function(
        &self,
        name: &str,
        _: &[ScalarValue],
        _: &[(String, ScalarValue)],
    ) -> Option<Result<Arc<dyn TableProvider>>> {
        Some(Err(refusal(format_args!("the table function {name}"))))
    }

    fn note_unrepeatable(&self) {
        self.context.note_unrepeatable();
    }

    fn admit_varying_function(&self, name: &str) -> Result<()> {
        self.note_varying(name.to_uppercase());
        Ok(())
    }

    fn admit_clock_in_filter(&self, name: &str) -> Result<()> {
        self.clock.set(self.clock.get().max(if name == "current_date" { Clock::Date } else { Clock::Instant }));
        Ok(())
    }
}
