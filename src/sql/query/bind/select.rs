//! One SELECT: its clauses are bound over the FROM clause, then stacked in the order in which they take effect.

use std::collections::HashSet;

use arrow::datatypes::DataType;
use datafusion::common::Column;
use datafusion::functions_window::expr_fn::row_number;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::sql::sqlparser::ast;

use super::from::Source;
use super::order::SortKey;
use super::scope::{Item, Scope};
use super::subquery::filter;
use super::typed::Typed;
use super::{Binder, Relation, check_width, project, refuse_any, unsupported};
use crate::error::{Error, Result};
use crate::sql::query::kernels::Operation;
use crate::sql::syntax;
use crate::types::ColumnType;

/// The clauses that come after WHERE. Each stage of the plan replaces the parts that it computes with its columns.
pub(super) struct Clauses {
    pub items: Vec<Item>,
    pub groups: Vec<Typed>,
    pub having: Option<Typed>,
    pub qualify: Option<Typed>,
    pub order: Vec<SortKey>,
}

impl Clauses {
    pub fn exprs(&mut self) -> impl Iterator<Item = &mut Expr> {
        let items = self.items.iter_mut().map(|item| &mut item.value);
        let order = self.order.iter_mut().filter_map(SortKey::value);
        items
            .chain(&mut self.groups)
            .chain(&mut self.having)
            .chain(&mut self.qualify)
            .chain(order)
            .map(|value| &mut value.expr)
    }
}

impl Binder<'_> {
    pub(super) fn select(&self, select: ast::Select, order_by: Option<ast::OrderBy>) -> Result<Relation> {
        refuse_foreign_clauses(&select)?;
        self.count_staged_fields(&select, &order_by)?;
        let source = self.from(select.from)?;
        let row_number = Column::from_name(self.planner.ledger.unique_name("SEQ"));
        let scope = Scope { row_number: Some(&row_number), ..Scope::of(&source.columns) };
        let items = self.select_list(select.projection, scope)?;
        let scope = Scope { items: &items, ..scope };
        let filter_clause = |clause: Option<_>| {
            let was_in_filter = self.planner.ledger.is_in_filter.replace(true);
            let condition = clause.map(|clause| self.filter_clause(clause, scope)).transpose();
            self.planner.ledger.is_in_filter.set(was_in_filter);
            condition
        };
        let condition = filter_clause(select.selection)?.map(|condition| condition.per_row("WHERE")).transpose()?;
        let mut clauses = Clauses {
            groups: self.group_by(select.group_by, scope)?,
            having: filter_clause(select.having)?.map(|having| having.without_windows("HAVING")).transpose()?,
            qualify: filter_clause(select.qualify)?,
            order: self.order_by(order_by, scope)?,
            items,
        };
        let columns = source.columns.clone();
        let plan = self.filtered(source, condition, &row_number, &mut clauses)?;
        let plan = self.grouped(plan, &mut clauses, &columns)?;
        let plan = self.windowed(plan, &mut clauses)?;
        let relation = match select.distinct {
            None | Some(ast::Distinct::All) => self.ordered(plan, clauses.items, clauses.order)?,
            Some(ast::Distinct::Distinct) => self.ordered_distinct(plan, clauses)?,
            Some(ast::Distinct::On(_)) => return Err(unsupported("DISTINCT ON")),
        };
        self.top(relation, select.top)
    }

    fn select_list(&self, list: Vec<ast::SelectItem>, scope: Scope) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        for entry in list {
            let scope = Scope { items: &items, ..scope };
            match entry {
                ast::SelectItem::UnnamedExpr(expr) => items.push(self.unnamed_item(expr, scope)?),
                ast::SelectItem::ExprWithAlias { expr, alias } => {
                    let (name, value) = (syntax::identifier(&alias).text, self.clause(expr, scope)?);
                    let shared_as =
                        value.expr.is_volatile().then(|| Column::from_name(self.planner.ledger.unique_name(&name)));
                    items.push(Item { name, value, is_alias: true, shared_as });
                }
                ast::SelectItem::Wildcard(options) => items.extend(self.star(&[], options, scope)?),
                ast::SelectItem::QualifiedWildcard(
                    ast::SelectItemQualifiedWildcardKind::ObjectName(table),
                    options,
                ) => {
                    items.extend(self.star(&self.planner.name(&table)?.0, options, scope)?);
                }
                other => return Err(unsupported(other)),
            }
            check_width(items.len())?;
        }
        if items.is_empty() {
            return Err(Error::invalid("the SELECT has no columns; name at least one"));
        }
        items
            .iter()
            .try_for_each(|item| item.value.column_type().map(drop).map_err(|error| error.within(&item.name)))?;
        Ok(items)
    }

    /// A column keeps its name; anything else is named by its text, in upper case.
    fn unnamed_item(&self, expr: ast::Expr, scope: Scope) -> Result<Item> {
        let mut bare = &expr;
        while let ast::Expr::Nested(inner) = bare {
            bare = inner;
        }
        let parts = match bare {
            ast::Expr::Identifier(name) => vec![syntax::identifier(name)],
            ast::Expr::CompoundIdentifier(parts) => parts.iter().map(syntax::identifier).collect(),
            _ => Vec::new(),
        };
        let name = match (super::scope::find_column(scope.columns, &parts)?, parts.last()) {
            (Some(at), Some(last)) if !last.text.starts_with('$') => scope.columns[at].name.clone(),
            (_, Some(last)) => last.text.clone(),
            _ => expr.to_string().to_uppercase(),
        };
        Ok(Item::new(name, self.clause(expr, scope)?))
    }

    /// Applies WHERE, and adds the columns that SEQ4 and volatile aliases read: before it only if it reads them too.
    fn filtered(
        &self,
        source: Source,
        condition: Option<Typed>,
        row_number: &Column,
        clauses: &mut Clauses,
    ) -> Result<LogicalPlan> {
        let Source { mut plan, mut counter, .. } = source;
        let mut condition = condition.map(|condition| condition.expr);
        let mut used: HashSet<Column> = condition.iter().flat_map(Expr::column_refs).cloned().collect();
        let shared = clauses.items.iter().filter_map(|item| item.shared_as.as_ref());
        if !shared.chain([row_number]).any(|column| used.contains(column))
            && let Some(condition) = condition.take()
        {
            (plan, counter) = (filter(plan, condition)?, None);
        }
        used.extend(clauses.exprs().flat_map(|expr| Expr::column_refs(expr)).cloned());
        if used.contains(row_number) {
            plan = self.numbered(plan, counter, row_number)?;
        }
        for item in &mut clauses.items {
            if let Some(column) = item.shared_as.take().filter(|column| used.contains(column)) {
                let value = item.value.clone().per_row("a volatile expression whose alias is used again")?;
                plan = with_column(plan, value.expr, &column)?;
                item.value.expr = Expr::Column(column);
            }
        }
        condition.into_iter().try_fold(plan, filter)
    }

    fn numbered(&self, plan: LogicalPlan, counter: Option<Expr>, name: &Column) -> Result<LogicalPlan> {
        if let Some(counter) = counter {
            return with_column(plan, counter, name);
        }
        let mut from_one = row_number();
        let plan = self.compute_windows(plan, vec![&mut from_one])?;
        let from_one = self.cast(Typed::new(from_one, DataType::UInt64), ColumnType::Int)?;
        with_column(plan, self.arithmetic(from_one, Operation::Subtract, Typed::literal(1_i64))?.expr, name)
    }
}

fn with_column(plan: LogicalPlan, value: Expr, name: &Column) -> Result<LogicalPlan> {
    project(plan.schema().columns().into_iter().map(Expr::Column).chain([value.alias(&name.name)]).collect(), plan)
}

fn refuse_foreign_clauses(select: &ast::Select) -> Result<()> {
    #[rustfmt::skip]
    let ast::Select {
        optimizer_hints, select_modifiers, exclude, into, lateral_views, prewhere, connect_by, cluster_by, distribute_by,
        sort_by, named_window, value_table_mode, flavor,
        select_token: _, distinct: _, top: _, top_before_distinct: _, projection: _, from: _, selection: _, group_by: _,
        having: _, qualify: _, window_before_qualify: _,
    } = select;
    refuse_any(&[
        (!optimizer_hints.is_empty() || select_modifiers.is_some(), "a hint"),
        (exclude.is_some(), "EXCLUDE without *"),
        (into.is_some(), "SELECT INTO"),
        (!lateral_views.is_empty(), "LATERAL VIEW"),
        (prewhere.is_some(), "PREWHERE"),
        (!connect_by.is_empty(), "CONNECT BY"),
        (!cluster_by.is_empty(), "CLUSTER BY"),
        (!distribute_by.is_empty(), "DISTRIBUTE BY"),
        (!sort_by.is_empty(), "SORT BY"),
        (!named_window.is_empty(), "a named window"),
        (value_table_mode.is_some(), "SELECT AS"),
        (*flavor != ast::SelectFlavor::Standard, "FROM before SELECT"),
    ])
}
