//! UPDATE, DELETE and MERGE as a query: for each row that changes, where it is, which clause fires, and the values.

use datafusion::common::Column;
use datafusion::logical_expr::{Case, Expr, JoinType, LogicalPlan, lit};
use datafusion::sql::sqlparser::ast;

use super::from::Source;
use super::scope::{Scope, SourceColumn};
use super::subquery::filter;
use super::{Binder, project};
use crate::error::{Error, Result};

/// Which of the two tables a joined row has a part from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    Both,
    SourceOnly,
    TargetOnly,
}

pub(crate) enum Pairing {
    /// UPDATE and DELETE: every combination of the target and these tables for which the condition is true.
    Where(Vec<ast::TableWithJoins>, Option<Box<ast::Expr>>),
    /// MERGE.
    On(Box<ast::TableFactor>, Box<ast::Expr>),
}

pub(crate) struct Clause {
    pub side: Side,
    pub condition: Option<ast::Expr>,
    /// `None` stands for every column of the source.
    pub values: Option<Vec<ast::Expr>>,
}

pub(crate) struct ChangedRows {
    /// The target row's address, the index of the clause, and then each clause's values in turn.
    pub plan: LogicalPlan,
    pub source_columns: Vec<String>,
}

impl Binder<'_> {
    /// The last column of `target` must be the row's address.
    pub fn changed_rows(
        &self,
        target: ast::TableFactor,
        pairing: Pairing,
        clauses: Vec<Clause>,
    ) -> Result<ChangedRows> {
        let mut target = self.table(target, &[])?;
        let address = target.columns.pop().ok_or_else(|| Error::internal("a target has no address"))?.value.expr;
        let target_columns = target.columns.clone();
        let (joined, source_columns, has_source) = match pairing {
            Pairing::Where(tables, condition) => {
                (self.combinations(target, tables, condition.map(|condition| *condition))?, Vec::new(), lit(true))
            }
            Pairing::On(source, condition) => {
                let source = self.table(*source, &[])?;
                let source_columns = source.columns.clone();
                let (joined, has_source) = self.matches(source, target, *condition, &clauses)?;
                (joined, source_columns, has_source)
            }
        };
        let visible = |side| match side {
            Side::Both => &joined.columns[..],
            Side::SourceOnly => &source_columns,
            Side::TargetOnly => &target_columns,
        };
        let is_only_clause = matches!(&clauses[..], [Clause { side: Side::Both, condition: None, .. }]);
        let fired = Column::from_name(self.planner.ledger.unique_name("CLAUSE"));
        let (mut conditions, mut values) = (Vec::new(), Vec::new());
        for (index, clause) in (0_i64..).zip(clauses) {
            let bind = |expr| {
                self.clause(expr, Scope::of(visible(clause.side)))?.per_row("a changed row's value or condition")
            };
            conditions.push((
                clause.side,
                clause.condition.map_or(Ok(lit(true)), |condition| self.condition(bind(condition)?))?,
                lit(index),
            ));
            let bound: Vec<Expr> = match clause.values {
                Some(written) => written.into_iter().map(|value| Ok(bind(value)?.expr)).collect::<Result<_>>()?,
                None => source_columns.iter().map(|column| column.value.expr.clone()).collect(),
            };
            // A value is computed only for the rows of its clause, since it may fail on the others.
            let guard = |value| match value {
                Expr::Column(_) | Expr::Literal(..) => value,
                _ if is_only_clause => value,
                _ => case(vec![(Expr::Column(fired.clone()).eq(lit(index)), value)]),
            };
            values.extend(bound.into_iter().map(guard));
        }
        let first_to_fire = if is_only_clause { lit(0_i64) } else { first_true(&conditions, &address, has_source) };
        let columns = joined.plan.schema().columns().into_iter().map(Expr::Column);
        let plan = project(columns.chain([first_to_fire.alias(&fired.name)]).collect(), joined.plan)?;
        let plan = if is_only_clause { plan } else { filter(plan, Expr::Column(fired.clone()).is_not_null())? };
        let output = [address, Expr::Column(fired)].into_iter().chain(values).map(|value| ("VALUE", value)).collect();
        let source_columns = source_columns.into_iter().map(|column| column.name).collect();
        Ok(ChangedRows { plan: self.compute(plan, Vec::new(), output)?, source_columns })
    }

    fn combinations(
        &self,
        target: Source,
        tables: Vec<ast::TableWithJoins>,
        condition: Option<ast::Expr>,
    ) -> Result<Source> {
        // The other tables come first, so that where sizes are unknown their keys prune the target.
        let mut joined = if tables.is_empty() { target } else { self.from(tables)?.cross_join(target)? };
        if let Some(condition) = condition {
            let condition = self.filter_clause(condition, Scope::of(&joined.columns))?.per_row("WHERE")?;
            joined.plan = filter(joined.plan, condition.expr)?;
        }
        Ok(joined)
    }

    /// The join, and the test of whether one of its rows has a source row.
    fn matches(
        &self,
        mut source: Source,
        target: Source,
        condition: ast::Expr,
        clauses: &[Clause],
    ) -> Result<(Source, Expr)> {
        let wants = |side| clauses.iter().any(|clause| clause.side == side);
        let mut has_source = lit(true);
        if wants(Side::TargetOnly) {
            let kept = source.plan.schema().columns();
            source.plan = self.compute(source.plan, kept, vec![("PRESENT", lit(true))])?;
            has_source =
                source.plan.schema().columns().pop().map_or(has_source, |marker| Expr::Column(marker).is_not_null());
        }
        let kind = match (wants(Side::SourceOnly), wants(Side::TargetOnly)) {
            (false, false) => JoinType::Inner,
            (true, false) => JoinType::Left,
            (false, true) => JoinType::Right,
            (true, true) => JoinType::Full,
        };
        let both: Vec<SourceColumn> = [&source.columns[..], &target.columns].concat();
        Ok((source.join(target, kind, Some(self.join_condition(condition, &both)?))?, has_source))
    }
}

/// The index of the first clause for the row's side whose condition is true, or NULL.
fn first_true(conditions: &[(Side, Expr, Expr)], address: &Expr, has_source: Expr) -> Expr {
    let for_side = |side| {
        let arms: Vec<_> = conditions
            .iter()
            .filter(|(own, ..)| *own == side)
            .map(|(_, condition, index)| (condition.clone(), index.clone()))
            .collect();
        if arms.is_empty() { lit(datafusion::common::ScalarValue::Int64(None)) } else { case(arms) }
    };
    case(vec![
        (address.clone().is_null(), for_side(Side::SourceOnly)),
        (has_source, for_side(Side::Both)),
        (lit(true), for_side(Side::TargetOnly)),
    ])
}

fn case(arms: Vec<(Expr, Expr)>) -> Expr {
    Expr::Case(Case::new(None, arms.into_iter().map(|(when, then)| (Box::new(when), Box::new(then))).collect(), None))
}
