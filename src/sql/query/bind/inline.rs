//! Writes out the body of a SQL function where it is called, so that filters through it still prune.
//!
//! Arguments are bound where the call is, and the body by a binder that sees only them, so neither can capture a name
//! of the other.

use std::rc::Rc;
use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use datafusion::common::{Column, DFSchema, ScalarValue};
use datafusion::logical_expr::{Expr, Operator, ScalarUDF, when};
use datafusion::sql::sqlparser::ast::{self, FunctionArg, FunctionArgExpr};

use super::compare::connect;
use super::registry::is_built_in;
use super::scope::{Scope, SourceColumn, from_outside};
use super::subquery::{has_subquery, subquery_of};
use super::typed::{Typed, contains};
use super::{Binder, Relation, unsupported, unsupported_subquery};
use crate::catalog::{Lineage, Returns, Routine};
use crate::error::{Error, Result};
use crate::sql::query::kernels::Applied;
use crate::sql::{command, overload, syntax};
use crate::types::{ColumnType, Identifier, display_name};

/// The name and value of each parameter of the function whose body is being bound.
pub(super) type Arguments = Rc<[(String, Typed)]>;

impl Binder<'_> {
    /// The functions that users have defined under this name.
    pub(super) fn user_functions(&self, name: &ast::ObjectName) -> Result<Vec<Lineage>> {
        match &name.0[..] {
            [ast::ObjectNamePart::Identifier(name)] if is_built_in(self.planner.environment, &name.value) => {
                Ok(Vec::new())
            }
            _ => self.planner.environment.user_functions(&self.planner.name(name)?),
        }
    }

    pub(super) fn call_user_scalar(&self, overloads: Vec<Lineage>, call: ast::Function, scope: Scope) -> Result<Typed> {
        let (function, values) = self.choose(overloads, plain_arguments(call)?.1, |expr| self.expr(expr, scope))?;
        let Returns::Value { column_type, .. } = function.routine()?.returns else {
            return Err(Error::invalid(format!("{function} returns a table; write FROM TABLE(…) around the call")));
        };
        self.inside(&function, values, |routine, values| self.scalar_value(routine, values, column_type, scope))
    }

    /// The arguments may read the columns `beside` the call, which the plan then has as outer references.
    pub(super) fn call_user_table(
        &self,
        overloads: Vec<Lineage>,
        arguments: Vec<FunctionArg>,
        beside: &[SourceColumn],
    ) -> Result<Relation> {
        let (function, values) = self.choose(overloads, arguments, |expr| self.lateral_argument(expr, beside))?;
        let Returns::Table(columns) = &function.routine()?.returns else {
            return Err(Error::invalid(format!("{function} returns one value, not a table; call it in an expression")));
        };
        self.inside(&function, values, |routine, values| self.table_rows(routine, values, columns))
    }

    pub(super) fn lateral_argument(&self, argument: ast::Expr, beside: &[SourceColumn]) -> Result<Typed> {
        let value = self.clause(argument, Scope::of(beside))?.per_row("an argument of a table function")?;
        if reads_outside(&value.expr) {
            return Err(unsupported_subquery("it is an argument of a table function, and reads another table"));
        }
        from_outside(value, beside)
    }

    /// Binds a new function's body and defaults, to refuse what no call could run.
    pub fn check_function(&self, function: &Lineage) -> Result<()> {
        if is_built_in(self.planner.environment, &function.object.name) {
            return Err(Error::invalid(format!("{function} is built in; give the new one another name")));
        }
        let parameters = &function.routine()?.parameters;
        let stand_ins = parameters.iter().map(|own| own.default.is_none().then(|| Typed::literal(ScalarValue::Null)));
        let checked = self.inside(function, stand_ins.collect(), |routine, values| match &routine.returns {
            Returns::Value { column_type, .. } => {
                self.scalar_value(routine, values, *column_type, Scope::of(&[])).map(drop)
            }
            Returns::Table(columns) => self.table_rows(routine, values, columns).map(drop),
        });
        // Where an argument shapes the plan, as the rows of GENERATOR do, only a call can tell.
        if self.planner.ledger.has_null_constant.get() { Ok(()) } else { checked }
    }

    /// The value of the parameter with this name, if a function's body is being bound. It hides any column.
    pub(super) fn argument(&self, parts: &[Identifier]) -> Result<Option<Typed>> {
        let [name] = parts else { return Ok(None) };
        let Some((_, value)) = self.arguments.iter().find(|(own, _)| *own == name.text) else { return Ok(None) };
        let value = self.planner.ledger.copy(value)?;
        let is_far = value.expr.contains_outer() || reads_outside(&value.expr);
        let is_of_rows = value.has_aggregate() || value.has_window();
        match self.outer[..] {
            [] => Ok(Some(value)),
            _ if !is_far && !is_of_rows && !value.expr.any_column_refs() => Ok(Some(value)),
            [columns] if !is_far && !is_of_rows => from_outside(value, columns).map(Some),
            _ => Err(unsupported_subquery(format_args!(
                "the argument {} is an aggregate, or is more than one query away",
                display_name(&name.text)
            ))),
        }
    }

    fn choose(
        &self,
        overloads: Vec<Lineage>,
        arguments: Vec<FunctionArg>,
        bind: impl Fn(ast::Expr) -> Result<Typed>,
    ) -> Result<(Lineage, Vec<Option<Typed>>)> {
        let arguments = arguments.into_iter().map(|argument| match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Ok((None, bind(value)?)),
            FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), operator: _ } => {
                Ok((Some(syntax::identifier(&name)), bind(value)?))
            }
            other => Err(unsupported(format_args!("the argument {other}"))),
        });
        overload::choose(overloads, arguments.collect::<Result<_>>()?, |value| value.data_type.clone())
    }

    /// Runs `bind` among the function's own names, with a value of the declared type for each parameter.
    fn inside<T>(
        &self,
        function: &Lineage,
        given: Vec<Option<Typed>>,
        bind: impl FnOnce(&Routine, Vec<Typed>) -> Result<T>,
    ) -> Result<T> {
        let routine = function.routine()?;
        self.planner.ledger.count_function(routine.body.len())?;
        let is_outermost = self.planner.environment.enter_function(function)?;
        let values = routine.parameters.iter().zip(given).map(|(parameter, value)| {
            let default = || {
                let default = command::parse_expression(parameter.default.as_deref().unwrap_or("NULL"))?;
                Binder::new(self.planner)?.constant_expr(default)
            };
            Ok(self.fold(self.cast(value.map_or_else(default, Ok)?, parameter.column_type)?))
        });
        let bound = values.collect::<Result<_>>().and_then(|values| bind(routine, values));
        self.planner.environment.leave_function();
        bound.map_err(|error| if is_outermost { error.within(function) } else { error })
    }

    fn for_body(&self, routine: &Routine, values: Vec<Typed>) -> Result<Self> {
        let arguments = routine.parameters.iter().map(|parameter| parameter.name.clone()).zip(values).collect();
        Ok(Self { arguments, ..Self::new(self.planner)? })
    }

    fn scalar_value(&self, routine: &Routine, values: Vec<Typed>, to: ColumnType, scope: Scope) -> Result<Typed> {
        let is_volatile = values.iter().any(|value| value.expr.is_volatile());
        let is_aggregate = values.iter().any(Typed::has_aggregate);
        // A copy of a volatile argument would have another value, and an unused aggregate must still group the rows.
        if (is_volatile || is_aggregate)
            && let Some(applied) = self.applied(routine, &values, to)?
        {
            return Ok(applied);
        }
        let is_per_row = !is_aggregate && !values.iter().any(Typed::has_window);
        let value = self.scalar_body(routine, values, to, scope)?;
        let value = if is_per_row { value.per_row("a function's body, outside a query")? } else { value };
        if is_volatile || (is_aggregate && !value.has_aggregate()) {
            return Err(Error::unsupported(
                "its body has a query, so it cannot take this volatile or aggregate argument; compute that in a subquery",
            ));
        }
        Ok(value)
    }

    /// The call, with the body compiled apart from its arguments. `None` if the body has a query.
    fn applied(&self, routine: &Routine, values: &[Typed], to: ColumnType) -> Result<Option<Typed>> {
        let (mut fields, mut passed, mut columns, mut stand_ins) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for value in values {
            if value.expr.as_literal().is_some() {
                stand_ins.push(value.clone());
                continue;
            }
            let name = self.planner.ledger.unique_name("ARGUMENT");
            let stand_in = Typed::new(Expr::Column(Column::from_name(&name)), value.data_type.clone());
            fields.push(Field::new(&name, value.data_type.clone(), true));
            passed.push(value.expr.clone());
            columns.push(SourceColumn::new(name, stand_in.clone()));
            stand_ins.push(stand_in);
        }
        let body = self.scalar_body(routine, stand_ins, to, Scope::of(&columns))?;
        if has_subquery(&body.expr) {
            return Ok(None);
        }
        let parameters = Arc::new(Schema::new(fields));
        let compiled = self.planner.compile(body.expr, &Arc::new(DFSchema::try_from(parameters.clone())?))?;
        let function = Applied::new(self.planner.ledger.unique_name("function"), parameters, compiled);
        Ok(Some(Typed::new(ScalarUDF::from(function).call(passed), body.data_type)))
    }

    fn scalar_body(&self, routine: &Routine, values: Vec<Typed>, to: ColumnType, scope: Scope) -> Result<Typed> {
        // A subquery in the body needs the types of the columns that the arguments read, but must not see their names.
        let read: Vec<&Column> = values.iter().flat_map(|value| value.expr.column_refs()).collect();
        let is_read = |column: &&SourceColumn| column.value.expr.try_as_col().is_some_and(|own| read.contains(&own));
        let hide = |column: &SourceColumn| SourceColumn { table: None, is_replaced: true, ..column.clone() };
        let hidden: Vec<_> = scope.columns.iter().filter(is_read).map(hide).collect();
        let tested = values.iter().filter(|_| routine.is_strict);
        let present = tested.map(|value| Ok(self.planner.ledger.copy(value)?.expr.is_not_null()));
        let present: Vec<Expr> = present.collect::<Result<_>>()?;
        let body = without_select(command::parse_function(&routine.body)?);
        let scope = Scope { is_filter: scope.is_filter && present.is_empty(), ..Scope::of(&hidden) };
        let value = self.cast(self.for_body(routine, values)?.clause(body, scope)?, to)?;
        if present.is_empty() {
            return Ok(value);
        }
        Ok(Typed::new(when(connect(present, Operator::And), value.expr).end()?, value.data_type))
    }

    fn table_rows(&self, routine: &Routine, values: Vec<Typed>, columns: &[(String, ColumnType)]) -> Result<Relation> {
        let settled = |value: Typed| match (value.expr.is_volatile(), value.expr.contains_outer()) {
            (false, _) => Ok(value),
            (true, false) => self.planner.evaluate(value.expr).map(Typed::literal),
            (true, true) => Err(unsupported("a volatile argument that reads another table")),
        };
        let binder = self.for_body(routine, values.into_iter().map(settled).collect::<Result<_>>()?)?;
        let rows = binder.query(*command::parse_query(&routine.body)?)?;
        if rows.names.len() != columns.len() {
            let (declared, given) = (columns.len(), rows.names.len());
            return Err(Error::invalid(format!(
                "RETURNS TABLE declares {declared} column(s), but its query has {given}; make the counts agree"
            )));
        }
        let values = rows.columns().into_iter().zip(columns).map(|(value, (_, to))| self.cast(value, *to));
        let (values, names) = (values.collect::<Result<_>>()?, columns.iter().map(|(name, _)| name.clone()).collect());
        self.replace_columns(Relation { plan: rows.plan, names }, values)
    }
}

/// Whether it has a subquery that reads the row of the query around it.
fn reads_outside(expr: &Expr) -> bool {
    contains(expr, |node| subquery_of(node).is_some_and(|subquery| !subquery.outer_ref_columns.is_empty()))
}

/// `SELECT x + 1`, with no other clause, is `x + 1`.
fn without_select(body: ast::Expr) -> ast::Expr {
    if let ast::Expr::Subquery(query) = &body
        && let ast::SetExpr::Select(select) = &*query.body
        && let [item @ (ast::SelectItem::UnnamedExpr(expr) | ast::SelectItem::ExprWithAlias { expr, .. })] =
            &select.projection[..]
        && select.from.is_empty()
        && query.to_string() == format!("SELECT {item}")
    {
        return expr.clone();
    }
    body
}

/// The name and arguments of a call that has no other clause.
pub(super) fn plain_arguments(call: ast::Function) -> Result<(ast::ObjectName, Vec<FunctionArg>)> {
    let ast::Function { name, uses_odbc_syntax: _, parameters, args, filter, null_treatment, over, within_group } =
        call;
    let is_plain = parameters == ast::FunctionArguments::None
        && filter.is_none()
        && null_treatment.is_none()
        && over.is_none()
        && within_group.is_empty();
    match args {
        ast::FunctionArguments::List(ast::FunctionArgumentList { duplicate_treatment: None, args, clauses })
            if is_plain && clauses.is_empty() =>
        {
            Ok((name, args))
        }
        ast::FunctionArguments::Subquery(query) if is_plain => {
            Ok((name, vec![FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::Subquery(query)))]))
        }
        _ => Err(unsupported(format_args!("a clause in or after the call of {name}"))),
    }
}
