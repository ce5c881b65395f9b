//! Binds calls of aggregate and window functions.

use std::sync::Arc;

use arrow::datatypes::FieldRef;
use datafusion::functions::core::r#struct;
use datafusion::logical_expr::expr::{AggregateFunction, WindowFunction, WindowFunctionParams};
use datafusion::logical_expr::function::WindowUDFFieldArgs;
use datafusion::logical_expr::{AggregateUDF, Expr, Operator, WindowFunctionDefinition, when};
use datafusion::sql::sqlparser::ast;

use super::call_syntax::Call;
use super::compare::connect;
use super::order::direction;
use super::registry::REGISTRY;
use super::scope::Scope;
use super::typed::Typed;
use super::{Binder, refuse_any, unsupported};
use crate::error::{Error, Result};
use crate::types::ColumnType;

impl Binder<'_> {
    pub(super) fn aggregate(&self, function: Arc<AggregateUDF>, call: Call, scope: Scope) -> Result<Typed> {
        let scope = Scope { prefers_aliases: false, is_filter: false, ..scope };
        let bind = |expr| self.expr(expr, scope)?.per_row("an aggregate function");
        let mut arguments = Vec::new();
        if function.supports_within_group_clause() {
            arguments.extend(call.order_by.iter().map(|key| key.expr.clone()));
        }
        let arguments = arguments.into_iter().chain(call.arguments).map(bind).collect::<Result<_>>()?;
        let (function, arguments) = self.for_variants(function, arguments)?;
        let (arguments, fields) = self.aggregate_arguments(&function, arguments, call.is_distinct)?;

        let sort_key = |key: ast::OrderByExpr| {
            let (ascends, nulls_first) = direction(&key)?;
            Ok(self.order_key(bind(key.expr)?)?.expr.sort(ascends, nulls_first))
        };
        let order_by = call.order_by.into_iter().map(sort_key).collect::<Result<_>>()?;
        let result = function.return_field(&fields)?;
        let nulls = call.null_treatment.map(Into::into);
        let aggregate = AggregateFunction::new_udf(function, arguments, call.is_distinct, None, order_by, nulls);
        self.result(Expr::AggregateFunction(aggregate), &result)
    }

    /// MIN and MAX of a semi-structured value pick by its key. Like SUM, they pass over JSON's null.
    fn for_variants(
        &self,
        function: Arc<AggregateUDF>,
        arguments: Vec<Typed>,
    ) -> Result<(Arc<AggregateUDF>, Vec<Typed>)> {
        if let ("min" | "max", [value]) = (function.name(), &arguments[..])
            && value.is_semi_structured()
            && let Some(pick) = REGISTRY.aggregate.get(&format!("{}_by", function.name()))
        {
            refuse_any(&[(value.expr.is_volatile(), "MIN or MAX of a volatile VARIANT that has no alias")])?;
            let key = self.call_scalar("strip_null_value", vec![self.planner.ledger.copy(value)?])?;
            return Ok((Arc::clone(pick), vec![value.clone(), key]));
        }
        Ok((function, arguments))
    }

    fn aggregate_arguments(
        &self,
        function: &AggregateUDF,
        arguments: Vec<Typed>,
        is_distinct: bool,
    ) -> Result<(Vec<Expr>, Vec<FieldRef>)> {
        let arguments = match (function.name(), &arguments[..]) {
            ("sum" | "avg", [value]) if value.data_type.is_numeric() => arguments,
            ("sum" | "avg", [value]) if value.is_text() || value.is_variant() || value.data_type.is_null() => {
                vec![self.cast(value.clone(), ColumnType::Float)?]
            }
            ("sum" | "avg", _) => {
                let title = function.name().to_uppercase();
                return Err(Error::invalid(format!(
                    "{title} takes one number; cast its argument to INT, NUMBER or FLOAT"
                )));
            }
            ("count", [_, _, ..]) if is_distinct => vec![self.whole_row(arguments)?],
            ("count", _) => arguments.into_iter().map(|value| self.key(value)).collect::<Result<_>>()?,
            _ if is_distinct && arguments.iter().any(Typed::is_timestamp_tz) => {
                return Err(unsupported("DISTINCT on TIMESTAMP_TZ in this function"));
            }
            _ => arguments,
        };
        self.coerce_arguments(function, arguments)
    }

    /// Several values as one, which is NULL if any of them is.
    fn whole_row(&self, values: Vec<Typed>) -> Result<Typed> {
        let keys: Vec<_> = values.into_iter().map(|value| self.key(value)).collect::<Result<_>>()?;
        let types: Vec<_> = keys.iter().map(|key| key.data_type.clone()).collect();
        let is_whole = connect(keys.iter().map(|key| key.expr.clone().is_not_null()).collect(), Operator::And);
        let row = r#struct().call(keys.into_iter().map(|key| key.expr).collect());
        Ok(Typed::new(when(is_whole, row).end()?, r#struct().return_type(&types)?))
    }

    pub(super) fn window(&self, mut fun: WindowFunctionDefinition, call: Call, scope: Scope) -> Result<Typed> {
        let Some(ast::WindowType::WindowSpec(ast::WindowSpec {
            window_name: None,
            partition_by,
            order_by,
            window_frame,
        })) = call.over
        else {
            return Err(unsupported("a named window"));
        };
        let scope = Scope { prefers_aliases: false, is_filter: false, ..scope };
        let bind = |expr| self.expr(expr, scope)?.without_windows("another window function");
        let arguments = call.arguments.into_iter().map(bind).collect::<Result<_>>()?;
        let (args, result) = match &mut fun {
            WindowFunctionDefinition::AggregateUDF(function) => {
                let (actual, arguments) = self.for_variants(Arc::clone(function), arguments)?;
                *function = actual;
                let (args, fields) = self.aggregate_arguments(function, arguments, call.is_distinct)?;
                (args, function.return_field(&fields)?)
            }
            WindowFunctionDefinition::WindowUDF(function) => {
                let (args, fields) = self.coerce_arguments(function.as_ref(), arguments)?;
                (args, function.field(WindowUDFFieldArgs::new(&fields, &call.name))?)
            }
        };
        let mut partition_by: Vec<_> =
            partition_by.into_iter().map(|key| Ok(self.order_key(bind(key)?)?.expr)).collect::<Result<_>>()?;
        partition_by.retain(|key| key.as_literal().is_none());
        let (order_by, window_frame) = self.order_and_frame(order_by, window_frame, bind)?;

        let (null_treatment, distinct) = (call.null_treatment.map(Into::into), call.is_distinct);
        let params =
            WindowFunctionParams { args, partition_by, order_by, window_frame, filter: None, null_treatment, distinct };
        self.result(WindowFunction { fun, params }.into(), &result)
    }
}
