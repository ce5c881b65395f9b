//! The tables, subqueries and table functions of a FROM clause.

use std::rc::Rc;
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::{Column, ScalarValue, TableReference};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, SubqueryAlias};
use datafusion::sql::sqlparser::ast::{self, FunctionArg, FunctionArgExpr, TableFactor};

use super::flatten::is_flatten;
use super::inline::plain_arguments;
use super::scope::{SourceColumn, Table};
use super::{Binder, Relation, columns_of, project, refuse_any, staged, unsupported};
use crate::error::{Error, ErrorKind, Result};
use crate::sql::query::generator;
use crate::sql::{files, foreign, syntax};
use crate::types::{Name, suggestion};

/// The rows of a FROM clause, or of a part of one.
pub(super) struct Source {
    pub plan: LogicalPlan,
    pub columns: Vec<SourceColumn>,
    /// A column that numbers the rows from 0 already.
    pub counter: Option<Expr>,
}

impl Binder<'_> {
    pub(super) fn from(&self, tables: Vec<ast::TableWithJoins>) -> Result<Source> {
        let mut tables = tables.into_iter();
        let first = tables.next().map_or_else(one_row, |first| self.joins(first, &[]))?;
        tables.try_fold(first, |left, next| {
            if !is_flatten(&next.relation) {
                return self.joins(next, &left.columns).and_then(|right| left.cross_join(right));
            }
            // It belongs with the tables before it, so the joins after it see those too.
            let expanded = self.table(next.relation, &left.columns)?;
            next.joins.into_iter().try_fold(left.cross_join(expanded)?, |left, join| self.join(left, join, &[]))
        })
    }

    pub(super) fn table(&self, factor: TableFactor, beside: &[SourceColumn]) -> Result<Source> {
        self.planner.ledger.count_table()?;
        match factor {
            TableFactor::Table {
                name,
                alias,
                args,
                with_hints,
                version,
                with_ordinality,
                partitions,
                json_path,
                sample,
                index_hints,
            } => {
                refuse_any(&[
                    (!with_hints.is_empty() || !index_hints.is_empty(), "a table hint"),
                    (with_ordinality, "WITH ORDINALITY"),
                    (!partitions.is_empty(), "PARTITION"),
                    (json_path.is_some(), "a path after a table"),
                    (sample.is_some(), "SAMPLE"),
                    (args.is_some() && version.is_some(), "AT, BEFORE or CHANGES on a table function"),
                    (args.as_ref().is_some_and(|args| args.settings.is_some()), "SETTINGS"),
                ])?;
                if let Some(location) = staged::location(&name) {
                    refuse_any(&[(version.is_some(), "AT, BEFORE or CHANGES on a stage")])?;
                    return self.staged(location, args.map_or_else(Vec::new, |arguments| arguments.args), alias);
                }
                match args {
                    Some(arguments) => self.table_function(&name, arguments.args, alias, beside),
                    None => self.named_table(self.planner.name(&name)?, version, alias),
                }
            }
            TableFactor::Derived { lateral, subquery, alias, sample } => {
                refuse_any(&[(lateral, "LATERAL"), (sample.is_some(), "SAMPLE")])?;
                self.source(self.query(*subquery)?, None, alias)
            }
            TableFactor::TableFunction { expr: ast::Expr::Function(function), alias } => {
                let (name, arguments) = plain_arguments(function)?;
                self.table_function(&name, arguments, alias, beside)
            }
            TableFactor::TableFunction { expr, alias } => self.named_table(self.name_in(expr)?, None, alias),
            TableFactor::Function { lateral: _, name, args, with_ordinality: false, alias } => {
                self.table_function(&name, args, alias, beside)
            }
            TableFactor::NestedJoin { table_with_joins, alias: None } => self.joins(*table_with_joins, beside),
            TableFactor::Pivot { .. } => Err(unsupported("PIVOT")),
            TableFactor::Unpivot { .. } => Err(unsupported("UNPIVOT")),
            TableFactor::MatchRecognize { .. } => Err(unsupported("MATCH_RECOGNIZE")),
            other => Err(unsupported(other)),
        }
    }

    /// The name that a string or a variable spells.
    pub(super) fn name_in(&self, text: ast::Expr) -> Result<Name> {
        Name::parse(&self.planner.name_text(text)?)
    }

    fn named_table(
        &self,
        name: Name,
        version: Option<ast::TableVersion>,
        alias: Option<ast::TableAlias>,
    ) -> Result<Source> {
        if let Some(cte) = self.cte(&name)? {
            if version.is_some() {
                return Err(Error::invalid(format!(
                    "{name} is a CTE and has no history; put AT, BEFORE or CHANGES on its tables"
                )));
            }
            return self.source(cte, Some(name), alias);
        }
        let plan = self.planner.environment.relation(self.planner, &name, version.as_ref()).map_err(|error| {
            let remedy = foreign::file_as_table(&name.to_string().replace('"', ""));
            match remedy.filter(|_| error.kind() == ErrorKind::NotFound) {
                Some(remedy) => error.reworded(|message| format!("{message}{remedy}")),
                None => error,
            }
        })?;
        let mut source = self.source(Relation::of(plan), Some(name), alias)?;
        source.columns.iter_mut().for_each(|column| column.is_stored = true);
        Ok(source)
    }

    fn table_function(
        &self,
        name: &ast::ObjectName,
        arguments: Vec<FunctionArg>,
        alias: Option<ast::TableAlias>,
        beside: &[SourceColumn],
    ) -> Result<Source> {
        let overloads = self.user_functions(name)?;
        if !overloads.is_empty() {
            let own_name = self.planner.name(name)?;
            return self.source(self.call_user_table(overloads, arguments, beside)?, Some(own_name), alias);
        }
        let name = name.to_string();
        let expanded = |rows: Result<Relation>| rows.map_err(|error| error.within(&name));
        match name.as_str() {
            "FLATTEN" => return self.source(expanded(self.flatten(arguments, beside))?, None, alias),
            "SPLIT_TO_TABLE" => return self.source(expanded(self.split_to_table(arguments, beside))?, None, alias),
            _ => {}
        }
        let reads_files = name == "VALIDATE" || name == "INFER_SCHEMA";
        let arguments = if reads_files { staged::with_names_as_text(arguments) } else { arguments };
        let (mut positional, mut named) = (Vec::new(), Vec::new());
        for argument in arguments {
            match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::BinaryOp {
                    left,
                    op: ast::BinaryOperator::Eq,
                    ..
                })) if matches!(*left, ast::Expr::Identifier(_)) => {
                    return Err(Error::invalid(format!("{name} takes an option after an arrow; write {left} => …")));
                }
                FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => positional.push(self.constant(value)?),
                FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), operator: _ } => {
                    named.push((syntax::identifier(&name).text, self.constant(value)?));
                }
                other => return Err(unsupported(format_args!("the argument {other} of {name}"))),
            }
        }
        if name == "GENERATOR" {
            return self.generator(&positional, &named, alias);
        }
        self.planner.environment.note_unrepeatable();
        let provider = self
            .planner
            .environment
            .table_function(&name, &positional, &named)
            .or_else(|| files::table_function(&name, &positional, &named, &self.planner.monitor))
            .ok_or_else(|| {
                let nearest = suggestion(
                    &name,
                    [
                        "GENERATOR",
                        "FLATTEN",
                        "READ_PARQUET",
                        "READ_CSV",
                        "RESULT_SCAN",
                        "INFORMATION_SCHEMA.QUERY_HISTORY",
                    ],
                );
                Error::invalid(format!("unknown table function {name}{nearest}"))
            })??;
        let file = scan(name, provider)?;
        let values = file.columns().into_iter().map(|column| self.adopt(column)).collect::<Result<_>>()?;
        self.source(self.replace_columns(file, values)?, None, alias)
    }

    fn generator(
        &self,
        positional: &[ScalarValue],
        named: &[(String, ScalarValue)],
        alias: Option<ast::TableAlias>,
    ) -> Result<Source> {
        let rows = match (positional, named) {
            ([], [(name, rows)]) if name == "ROWCOUNT" => self.whole_number(rows.clone(), "ROWCOUNT")?,
            _ => {
                return Err(Error::unsupported(
                    "GENERATOR takes only a number of rows; write GENERATOR(ROWCOUNT => n)",
                ));
            }
        };
        let table = generator::table(rows, self.planner.monitor.clone());
        let numbers = scan("GENERATOR".to_owned(), Arc::new(table))?;
        let mut source = self.source(Relation { names: Vec::new(), ..numbers }, None, alias)?;
        source.counter = source.plan.schema().columns().pop().map(Expr::Column);
        Ok(source)
    }

    /// Physical plans have no qualifiers, and DataFusion moves a filter down to the first column that has its name.
    fn with_distinct_names(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let ledger = &self.planner.ledger;
        let distinct = |column: Column| match ledger.is_first_column_named(&column.name) {
            true => Expr::Column(column),
            false => Expr::Column(column.clone()).alias(ledger.unique_name(&column.name)),
        };
        let columns: Vec<Expr> = plan.schema().columns().into_iter().map(distinct).collect();
        if columns.iter().all(|column| matches!(column, Expr::Column(_))) { Ok(plan) } else { project(columns, plan) }
    }

    /// Makes a relation's columns visible under its alias or name, and distinct from those of any other use of it.
    pub(super) fn source(
        &self,
        mut relation: Relation,
        name: Option<Name>,
        alias: Option<ast::TableAlias>,
    ) -> Result<Source> {
        let mut table = name.map(|name| Table::Named(Rc::new(name)));
        if let Some(alias) = alias {
            relation = rename(relation, &alias)?;
            table = Some(Table::Aliased(Rc::new(Name(vec![syntax::identifier(&alias.name)]))));
        }
        let qualifier = self.planner.ledger.unique_name(table.as_ref().map_or("", Table::own_name));
        let plan = self.with_distinct_names(relation.plan)?;
        let plan = LogicalPlan::SubqueryAlias(SubqueryAlias::try_new(plan.into(), TableReference::bare(qualifier))?);
        let columns = relation.names.into_iter().zip(columns_of(plan.schema()));
        let columns =
            columns.map(|(name, value)| SourceColumn { table: table.clone(), ..SourceColumn::new(name, value) });
        Ok(Source { columns: columns.collect(), plan, counter: None })
    }
}

fn one_row() -> Result<Source> {
    Ok(Source { plan: LogicalPlanBuilder::empty(true).build()?, columns: Vec::new(), counter: None })
}

pub(super) fn scan(name: String, provider: Arc<dyn TableProvider>) -> Result<Relation> {
    Ok(Relation::of(LogicalPlanBuilder::scan(TableReference::bare(name), provider_as_source(provider), None)?.build()?))
}

/// Applies the column names of an alias such as `t (a, b)`.
pub(super) fn rename(mut relation: Relation, alias: &ast::TableAlias) -> Result<Relation> {
    let ast::TableAlias { explicit: _, name, columns, at } = alias;
    let has_types = columns.iter().any(|column| column.data_type.is_some());
    refuse_any(&[(at.is_some(), "AT after an alias"), (has_types, "a type in an alias")])?;
    if !columns.is_empty() {
        if columns.len() != relation.names.len() {
            let (given, present) = (columns.len(), relation.names.len());
            return Err(Error::invalid(format!("{name} names {given} columns but has {present}; name each of them")));
        }
        relation.names = columns.iter().map(|column| syntax::identifier(&column.name).text).collect();
    }
    Ok(relation)
}
