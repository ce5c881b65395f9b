//! Works out the rows of one refresh of a dynamic table, and writes those that differ.
//!
//! `bound` binds the query and `obstacles` tells whether its changes can be derived. `rules` carries the changes of its
//! tables up through the operators, with `joins`, `groups` and `totals`. `keys` confines work to the rows that changes
//! touch. `store` turns the outcome into inserts, updates and deletes, with `held` and `sums`,
//! or else with `reconcile`.

mod bound;
mod groups;
mod held;
mod joins;
mod keys;
mod narrowing;
mod obstacles;
mod plans;
mod reconcile;
mod rules;
mod store;
mod sums;
mod totals;

use datafusion::functions_aggregate::sum::sum;
use datafusion::logical_expr::{Expr, LogicalPlan, ident, lit};

pub(super) use self::bound::derivation;
use self::bound::{BoundQuery, Clock};
use self::plans::{WEIGHT, aggregate, columns_of, filter, stacked, weighted};
use self::rules::Rules;
use super::context::Context;
use super::delta::project;
use super::query::Batches;
use super::scan;
use super::settings::Settings;
use super::syntax::with_deep_stack;
use crate::catalog::Lineage;
use crate::error::{Error, ErrorKind, Result};
use crate::table::{Changes, Outcome, Rows, Snapshot, Statement, TableSpec};
use crate::types::ColumnSpec;
use crate::version::ObjectId;

/// What a query gives and reads, and how it can be refreshed.
pub(crate) struct Analysis {
    pub columns: Vec<ColumnSpec>,
    /// Those that it reads, once each.
    pub tables: Vec<ObjectId>,
    /// What each name in it means, in the order of binding.
    pub named: Vec<ObjectId>,
    /// Changes with the query's meaning: its text, views, functions and time zone, and the columns that it uses.
    /// It leaves out what `named` tells, so a clone has the same.
    pub fingerprint: String,
    /// The construct that keeps it from being refreshed incrementally.
    pub why_full: Option<String>,
    /// False if its rows can change while its tables do not.
    pub is_repeatable: bool,
}

/// What the table's rows are known to be.
#[derive(Clone, Copy)]
pub(crate) enum Basis {
    Nothing,
    /// The same query's result at that time, on the rows from which the changes start.
    Since {
        data_micros: i64,
    },
}

pub(crate) struct Refreshed {
    pub outcome: Outcome,
    /// Why the whole query was run, if deriving its changes was tried first.
    pub rebuilt: Option<String>,
}

/// Binds `query` in the schema of `owner`, which need not exist yet.
pub(super) fn analyze(
    statement: &Statement<'_>,
    settings: &Settings,
    owner: &Lineage,
    query: &str,
) -> Result<Analysis> {
    with_deep_stack(|| {
        let bound = BoundQuery::new(statement, settings, owner, query, &|table| statement.present(table))?;
        Ok(Analysis {
            columns: TableSpec::from_arrow(bound.plan.schema().as_arrow())?.columns,
            fingerprint: bound.fingerprint(statement, settings, query)?,
            tables: bound.tables,
            named: bound.named,
            why_full: bound.why_full,
            is_repeatable: bound.is_repeatable,
        })
    })
}

/// Makes the rows of `table` those of the query, with each input as it is after its changes and the statement's time
/// as the present. `table` must be locked, or new. The statement's version may move on.
pub(super) fn refresh(
    statement: &mut Statement<'_>,
    settings: &Settings,
    table: &Lineage,
    query: &str,
    is_incremental: bool,
    basis: Basis,
    inputs: &[(ObjectId, Changes)],
) -> Result<Refreshed> {
    with_deep_stack(|| {
        let bound = bind_after(statement, settings, table, query, inputs)?;
        let plan = store::fitted(bound.plan, &table.table_definition()?.columns)?;
        let keeps_state = is_incremental && bound.why_full.is_none() && bound.clock != Clock::Instant;
        let (zone, mut rebuilt) = (settings.engine.zone()?, None);
        if let Basis::Since { data_micros } = basis
            && keeps_state
            && bound.clock.reads_the_same([data_micros, statement.now_micros], zone)
        {
            // Deriving evaluates some expressions on rows that the query would not, and joins in another order. So
            // only the query itself can tell whether a failure is real.
            match statement.attempt(|statement| Rules::new(statement, settings, table, Some(inputs)).refresh(&plan)) {
                Ok(outcome) => return Ok(Refreshed { outcome, rebuilt }),
                Err(error) if matches!(error.kind(), ErrorKind::Cancelled | ErrorKind::Io | ErrorKind::Locked) => {
                    return Err(error);
                }
                Err(error) => rebuilt = Some(error.to_string()),
            }
        }
        let rules = Rules::new(statement, settings, table, None);
        let outcome = if keeps_state { rules.refresh(&plan) } else { rules.recompute(&plan) }?;
        Ok(Refreshed { outcome, rebuilt })
    })
}

/// Each row that `stored` has another number of times than the query: its columns, then `DIFFERENCE`, which is positive
/// for a missing row and negative for an extra one. The inputs and the time are taken as in [`refresh`].
pub(super) fn differences(
    statement: &Statement<'_>,
    settings: &Settings,
    stored: Snapshot,
    query: &str,
    inputs: &[(ObjectId, Changes)],
) -> Result<Batches> {
    with_deep_stack(|| {
        let bound = bind_after(statement, settings, &stored.source.table, query, inputs)?;
        let wanted = store::fitted(bound.plan, stored.columns())?;
        let names: Vec<String> = stored.columns().iter().map(|column| column.name.clone()).collect();
        let stored = scan::plan(Rows::Snapshot(stored), false)?;
        let schema = wanted.schema().clone();
        let both = stacked(vec![weighted(wanted, lit(1_i64))?, weighted(stored, lit(-1_i64))?], &schema)?;
        let net = aggregate(both, columns_of(&schema), vec![sum(ident(WEIGHT)).alias("NET##")])?;
        // Qualified, since the table may have a column called DIFFERENCE too.
        let named = |(column, name): (Expr, String)| column.alias_qualified(Some("STORED"), name);
        let own = columns_of(&schema).into_iter().zip(names).map(named);
        let difference = ident("NET##").alias_qualified(Some("VERIFY"), "DIFFERENCE");
        let plan = project(own.chain([difference]), filter(net, ident("NET##").not_eq(lit(0_i64)))?)?;
        execute(statement, settings, plan)
    })
}

fn bind_after(
    statement: &Statement<'_>,
    settings: &Settings,
    owner: &Lineage,
    query: &str,
    inputs: &[(ObjectId, Changes)],
) -> Result<BoundQuery> {
    BoundQuery::new(statement, settings, owner, query, &|table| {
        let Some((_, changes)) = inputs.iter().find(|(id, _)| *id == table.object.id) else {
            return Err(Error::new(ErrorKind::Conflict, format!("{table} was replaced meanwhile; run this again")));
        };
        statement.around(changes).map(|[_, after]| after)
    })
}

fn execute(statement: &Statement<'_>, settings: &Settings, plan: LogicalPlan) -> Result<Batches> {
    Context::new(statement, settings).planner().execute(plan)
}
