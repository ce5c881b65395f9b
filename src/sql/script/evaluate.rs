//! Evaluates a script's expressions, and gives values to its variables.

use std::cell::Cell;
use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{LogicalPlan, ScalarUDF};
use datafusion::sql::sqlparser::ast::{Expr, TableVersion};

use super::variables::{Variable, Variables};
use crate::catalog::Lineage;
use crate::error::{Error, Result};
use crate::sql::convert::{OnError, column_type_of, convert};
use crate::sql::query::{Environment, Planner};
use crate::sql::syntax::{Node, any_node};
use crate::sql::{Session, session_functions};
use crate::types::{ColumnType, Identifier, Name, display_name};

impl Session {
    /// Most expressions read only variables, so they are first tried without the cost of a snapshot.
    pub(super) fn evaluate(&mut self, expr: &Expr) -> Result<ScalarValue> {
        if !has_subquery(expr) {
            let environment = OnlyVariables { variables: &self.settings.script, reads_more: Cell::new(false) };
            let planner = Planner::new(&self.settings.engine, &environment, 0, self.monitor.clone());
            let value = planner.script_expression(expr.clone());
            if !environment.reads_more.get() {
                return value;
            }
        }
        self.read(|context| context.planner().script_expression(expr.clone())).map(|(value, _)| value)
    }

    pub(super) fn evaluate_all(&mut self, exprs: &[Expr]) -> Result<Vec<ScalarValue>> {
        exprs.iter().map(|expr| self.evaluate(expr)).collect()
    }

    pub(super) fn converted(&self, value: ScalarValue, to: ColumnType) -> Result<ScalarValue> {
        if !value.is_null() && column_type_of(&value.data_type())? == to && value.data_type() == to.to_arrow() {
            return Ok(value);
        }
        let converted = convert(&value.to_array()?, to, self.settings.engine.zone()?, OnError::Fail)?;
        Ok(ScalarValue::try_from_array(&converted, 0)?)
    }

    pub(super) fn declare(&mut self, name: &str, declared: Option<ColumnType>, value: ScalarValue) -> Result<()> {
        let variable = self.holding(name, declared, value)?;
        self.settings.script.declare(name, variable);
        Ok(())
    }

    /// Assigns to all of the variables, or to none.
    pub(super) fn assign(&mut self, names: &[String], values: Vec<ScalarValue>) -> Result<()> {
        let mut assigned = Vec::new();
        for (name, value) in names.iter().zip(values) {
            let Variable::Value(declared, _) = *self.settings.script.get_mut(name)? else {
                let name = display_name(name);
                return Err(Error::invalid(format!("{name} cannot take a single value; declare another variable")));
            };
            assigned.push((name, self.holding(name, declared, value)?));
        }
        assigned.into_iter().try_for_each(|(name, new)| self.settings.script.get_mut(name).map(|old| *old = new))
    }

    /// Without a declared type, a variable takes that of its first value, with room for more digits.
    fn holding(&self, name: &str, declared: Option<ColumnType>, value: ScalarValue) -> Result<Variable> {
        let column_type = match (declared, column_type_of(&value.data_type())?) {
            (Some(declared), _) => declared,
            (None, _) if value.data_type().is_null() => return Ok(Variable::Value(None, value)),
            (None, ColumnType::Number { scale, .. }) => ColumnType::Number { precision: 38, scale },
            (None, own) => own,
        };
        let value = self.converted(value, column_type).map_err(|error| error.within(display_name(name)))?;
        Ok(Variable::Value(Some(column_type), value))
    }
}

fn has_subquery(expr: &Expr) -> bool {
    any_node(expr, |node| matches!(node, Node::Query(_)))
}

/// Notices when an expression asks for anything but a variable of the script.
struct OnlyVariables<'a> {
    variables: &'a Variables,
    reads_more: Cell<bool>,
}

impl OnlyVariables<'_> {
    fn give_up<T>(&self) -> Result<T> {
        self.reads_more.set(true);
        Err(Error::internal("the expression needs a snapshot"))
    }
}

impl Environment for OnlyVariables<'_> {
    fn script_variable(&self, name: &Name) -> Option<Result<ScalarValue>> {
        self.variables.value(name)
    }

    fn relation(&self, _: &Planner<'_>, _: &Name, _: Option<&TableVersion>) -> Result<LogicalPlan> {
        self.give_up()
    }

    fn variable(&self, _: &Identifier) -> Result<ScalarValue> {
        self.give_up()
    }

    fn is_session_function(&self, name: &str) -> bool {
        session_functions::is_known(name)
    }

    fn session_function(&self, _: &str, _: &[ScalarValue]) -> Result<ScalarValue> {
        self.give_up()
    }

    fn sequence(&self, _: &Name) -> Result<Arc<ScalarUDF>> {
        self.give_up()
    }

    fn user_functions(&self, _: &Name) -> Result<Vec<Lineage>> {
        self.give_up()
    }

    fn note_unrepeatable(&self) {
        self.reads_more.set(true);
    }
}
