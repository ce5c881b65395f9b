//! Counts, exact sums and their averages, kept from changes alone.
//!
//! A hidden table holds for each group its number of rows and, for each argument, the number and the sum of its values.
//! These tell when a group is emptied, and when a sum is NULL again.

use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::DFSchema;
use datafusion::functions_aggregate::count::count;
use datafusion::functions_aggregate::sum::sum;
use datafusion::logical_expr::{Aggregate, AggregateUDF, Case, Expr, LogicalPlan, ScalarUDF, cast, ident, lit, when};

use super::held::Fetched;
use super::keys::KeyGatherer;
use super::plans::{WEIGHT, aggregate, filter, merged, named_as, stacked};
use super::rules::{Delta, Rules};
use super::store::Store;
use crate::error::{Error, Result};
use crate::sql::convert::{OnError, column_type_of};
use crate::sql::delta::{column, project};
use crate::sql::query::{Arithmetic, Cast, Operation, Sum};
use crate::types::ColumnType;

const ROWS: &str = "ROWS##";
/// The rows of a change this small are added up one by one in less time than it takes to group them first.
const BLOCKS_NOT_WORTH_GROUPING: u64 = 4;

pub(super) fn can_be_added_up(groups: &Aggregate) -> bool {
    Totals::of(groups).is_some()
}

/// A value whose non-NULL occurrences are counted.
struct Argument {
    value: Expr,
    is_summed: bool,
}

/// An aggregate call, by the position of its argument.
enum Call {
    Rows,
    Count(usize),
    Sum(usize),
    Average(usize, ColumnType),
}

struct Totals<'a> {
    groups: &'a Aggregate,
    arguments: Vec<Argument>,
    calls: Vec<Call>,
}

fn name(kind: &str, position: usize) -> String {
    format!("{kind}{position}##")
}

fn value(position: usize) -> Expr {
    ident(name("VALUE", position))
}

fn exact_sum(value: Expr) -> Expr {
    AggregateUDF::from(Sum::Total).call(vec![value])
}

impl<'a> Totals<'a> {
    fn of(groups: &'a Aggregate) -> Option<Self> {
        let mut totals = Self { groups, arguments: Vec::new(), calls: Vec::new() };
        for (call, field) in groups.aggr_expr.iter().zip(groups.schema.fields().iter().skip(groups.group_expr.len())) {
            let Expr::AggregateFunction(call) = call.clone().unalias() else { return None };
            let is_exact = matches!(field.data_type(), DataType::Decimal128(..));
            let call = match (call.func.name(), &call.params.args[..]) {
                _ if call.params.distinct || call.params.filter.is_some() => return None,
                ("count", [Expr::Literal(value, _)]) if !value.is_null() => Call::Rows,
                ("count", values) => {
                    let is_whole = values.iter().map(|value| value.clone().is_not_null()).reduce(Expr::and)?;
                    let any = if let [only] = values { only.clone() } else { when(is_whole, lit(true)).end().ok()? };
                    Call::Count(totals.argument(any, false))
                }
                ("sum", [value]) if is_exact => Call::Sum(totals.argument(value.clone(), true)),
                ("avg", [value]) if is_exact => {
                    Call::Average(totals.argument(value.clone(), true), column_type_of(field.data_type()).ok()?)
                }
                _ => return None,
            };
            totals.calls.push(call);
        }
        Some(totals)
    }

    fn argument(&mut self, value: Expr, is_summed: bool) -> usize {
        let position = self.arguments.iter().position(|known| known.value == value).unwrap_or_else(|| {
            self.arguments.push(Argument { value, is_summed });
            self.arguments.len() - 1
        });
        self.arguments[position].is_summed |= is_summed;
        position
    }

    fn keys(&self) -> Vec<Expr> {
        (0..self.groups.group_expr.len()).map(|position| ident(name("KEY", position))).collect()
    }

    /// The columns that follow the keys. The functions are given the position of an argument, or none for the rows.
    fn figures(&self, count: impl Fn(String, Option<usize>) -> Expr, sum: impl Fn(String, usize) -> Expr) -> Vec<Expr> {
        let mut figures = vec![count(ROWS.to_owned(), None).alias(ROWS)];
        for (position, argument) in self.arguments.iter().enumerate() {
            figures.push(count(name("COUNT", position), Some(position)).alias(name("COUNT", position)));
            figures
                .extend(argument.is_summed.then(|| sum(name("SUM", position), position).alias(name("SUM", position))));
        }
        figures
    }

    /// The keys and the arguments of each row, and perhaps its weight.
    fn evaluated(&self, rows: LogicalPlan, weight: Option<Expr>) -> Result<LogicalPlan> {
        let keys = self.groups.group_expr.iter().enumerate().map(|(at, key)| key.clone().alias(name("KEY", at)));
        let values = self.arguments.iter().enumerate().map(|(at, it)| it.value.clone().alias(name("VALUE", at)));
        project(keys.chain(values).chain(weight), rows)
    }

    /// The hidden table's rows for these input rows. With a weight, they are grouped by that too.
    fn of_rows(&self, rows: LogicalPlan, weight: Option<Expr>) -> Result<LogicalPlan> {
        let calls = self.figures(|_, at| count(at.map_or(lit(1_i64), value)), |_, at| exact_sum(value(at)));
        let grouped = self.keys().into_iter().chain(weight.as_ref().map(|_| ident(WEIGHT))).collect();
        aggregate(self.evaluated(rows, weight)?, grouped, calls)
    }

    /// Likewise, with each row as a group of its own.
    fn of_each_row(&self, rows: LogicalPlan, weight: Expr) -> Result<LogicalPlan> {
        let count = |at| cast(value(at).is_not_null(), DataType::Int64);
        let figures = self.figures(|_, at| at.map_or(lit(1_i64), count), |_, at| value(at));
        project(self.keys().into_iter().chain([ident(WEIGHT)]).chain(figures), self.evaluated(rows, Some(weight))?)
    }

    /// From the figures of keys and weights to what they add to the hidden table's rows, or take from them.
    fn signed(&self, parts: LogicalPlan, stored: &DFSchema) -> Result<LogicalPlan> {
        let signed = |field: &FieldRef| {
            let figure = cast(ident(field.name()), field.data_type().clone());
            let branch = (Box::new(ident(WEIGHT).lt(lit(0_i64))), Box::new(-figure.clone()));
            Expr::Case(Case::new(None, vec![branch], Some(Box::new(figure)))).alias(field.name())
        };
        let figures = stored.fields().iter().skip(self.groups.group_expr.len()).map(signed);
        project(self.keys().into_iter().chain(figures), parts)
    }

    /// One row for each group that still has rows. Without keys there is one group, always.
    fn added_up(&self, parts: LogicalPlan) -> Result<LogicalPlan> {
        let calls = self.figures(|name, _| sum(ident(name)), |name, _| exact_sum(ident(name)));
        let mut groups = aggregate(parts, self.keys(), calls)?;
        if !self.groups.group_expr.is_empty() {
            groups = filter(groups, ident(ROWS).gt(lit(0_i64)))?;
        }
        let figures = self.figures(|name, _| ident(name), |name, position| if_counted(position, ident(name)));
        project(self.keys().into_iter().chain(figures), groups)
    }

    /// From the hidden table's rows, or a change to them, to those of the aggregate.
    fn results(&self, rows: LogicalPlan) -> Result<LogicalPlan> {
        let result = |call: &Call| match *call {
            Call::Rows => ident(ROWS),
            Call::Count(position) => ident(name("COUNT", position)),
            Call::Sum(position) => ident(name("SUM", position)),
            Call::Average(position, result) => {
                let exact = ScalarUDF::from(Cast::new(ColumnType::Number { precision: 19, scale: 0 }, OnError::Fail));
                let values = exact.call(vec![if_counted(position, ident(name("COUNT", position)))]);
                let divide = ScalarUDF::from(Arithmetic { operation: Operation::Divide, result });
                divide.call(vec![ident(name("SUM", position)), values])
            }
        };
        let values = self.keys().into_iter().chain(self.calls.iter().map(result)).chain(column(&rows, WEIGHT).ok());
        project(named_as(values.collect(), &self.groups.schema), rows)
    }
}

/// NULL if the argument at this position has no values in the group.
fn if_counted(position: usize, value: Expr) -> Expr {
    let branch = (Box::new(ident(name("COUNT", position)).gt(lit(0_i64))), Box::new(value));
    Expr::Case(Case::new(None, vec![branch], None))
}

impl Rules<'_, '_> {
    pub(super) fn totals(&mut self, groups: &Aggregate) -> Result<Delta> {
        let totals = Totals::of(groups).ok_or_else(|| Error::internal("an aggregate has no rule for its changes"))?;
        let input = self.derive(&groups.input)?;
        let (all, change) = (totals.of_rows(input.after, None)?, merged(input.changes, groups.input.schema())?);
        let kept = self.stored(&all.schema().clone(), &totals.keys(), |rules, store| match change {
            _ if rules.is_rebuild() => rules.replace(store, all, None),
            Some(change) => rules.add_up(&totals, change, store),
            None => Ok(()),
        })?;
        Ok(Delta {
            before: totals.results(kept.before)?,
            after: totals.results(kept.after)?,
            changes: kept.changes.into_iter().map(|change| totals.results(change)).collect::<Result<_>>()?,
        })
    }

    fn add_up(&mut self, totals: &Totals<'_>, change: LogicalPlan, store: &mut Store) -> Result<()> {
        let (keys, weight) = (totals.keys(), column(&change, WEIGHT)?);
        let few_rows = BLOCKS_NOT_WORTH_GROUPING * u64::from(self.statement.engine().thresholds.layout.block_rows);
        let change = match self.changed_rows_at_most() <= few_rows {
            true => totals.of_each_row(change, weight)?,
            false => totals.of_rows(change, Some(weight))?,
        };
        let change = match self.fetch(change)? {
            Fetched::Held(change) => return store.add_held(&change, keys.len()),
            Fetched::Large(change) => change,
        };
        let mut gatherer = KeyGatherer::new(self.statement);
        let added = change.spool(|batch| gatherer.add(&batch.columns()[..keys.len()], batch.num_rows()))?;
        let Some(changed) = gatherer.finish() else { return Ok(()) };
        let parts = stacked(
            vec![changed.select(store.rows()?, &keys)?, totals.signed(added.plan()?, &store.schema)?],
            &store.schema,
        )?;
        self.replace(store, totals.added_up(parts)?, Some((&changed, &keys)))
    }
}
