//! Binds function calls: tells their kind, binds the scalar ones, and converts arguments for all.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::type_coercion::functions::{UDFCoercionExt, fields_with_udf};
use datafusion::logical_expr::{Expr, ReturnFieldArgs, ScalarUDF, Volatility};
use datafusion::sql::sqlparser::ast;

use super::call_syntax::Call;
use super::registry::{REGISTRY, SEQUENCES, scalar_function};
use super::scope::Scope;
use super::typed::Typed;
use super::{Binder, unsupported};
use crate::error::{Error, Result};
use crate::sql::query::kernels::Operation;
use crate::types::ColumnType;

impl Binder<'_> {
    pub(super) fn function(&self, function: ast::Function, scope: Scope) -> Result<Typed> {
        let overloads = self.user_functions(&function.name)?;
        if !overloads.is_empty() {
            return self.call_user_scalar(overloads, function, scope);
        }
        let call = Call::read(function)?;
        let (name, title) = (call.name.as_str(), call.name.to_uppercase());
        if call.over.is_some()
            && let Some(function) = REGISTRY.window.get(name)
        {
            call.allow_only(&["OVER", "IGNORE NULLS"])?;
            return self.window(Arc::clone(function).into(), call, scope);
        }
        if let Some(function) = REGISTRY.aggregate.get(name) {
            let nulls = if function.supports_null_handling_clause() { "IGNORE NULLS" } else { "" };
            call.allow_only(&["DISTINCT", nulls, if call.over.is_some() { "OVER" } else { "WITHIN GROUP" }])?;
            return match call.over {
                Some(_) => self.window(Arc::clone(function).into(), call, scope),
                None => self.aggregate(Arc::clone(function), call, scope),
            };
        }
        if REGISTRY.window.contains_key(name) && !REGISTRY.scalar.contains_key(name) {
            return Err(Error::invalid(format!("{title} is a window function; follow it with OVER (…)")));
        }
        call.allow_only(&[])?;
        if self.planner.environment.is_session_function(&title) {
            let arguments: Vec<_> =
                call.arguments.into_iter().map(|expr| self.constant(expr)).collect::<Result<_>>()?;
            return self.adopt(Typed::literal(self.planner.environment.session_function(&title, &arguments)?));
        }
        if let Some((table, options)) = call.star {
            let table = table.map(|table| self.planner.name(&table)).transpose()?.map_or(Vec::new(), |name| name.0);
            let arguments = self.star(&table, options, scope)?.into_iter().flat_map(|item| {
                name.starts_with("object").then(|| Typed::literal(item.name)).into_iter().chain([item.value])
            });
            return self.call_scalar(name, arguments.collect());
        }
        match (name, &call.arguments[..]) {
            ("identifier", [text]) => self.column(&self.name_in(text.clone())?.0, scope),
            _ if SEQUENCES.contains(&name) => self.sequence(&title, call.arguments, scope),
            _ => {
                let function = scalar_function(name)?;
                self.apply_scalar(function, self.arguments(call.arguments, scope)?)
            }
        }
    }

    fn arguments(&self, arguments: Vec<ast::Expr>, scope: Scope) -> Result<Vec<Typed>> {
        arguments.into_iter().map(|argument| self.expr(argument, scope)).collect()
    }

    fn sequence(&self, name: &str, arguments: Vec<ast::Expr>, scope: Scope) -> Result<Typed> {
        let column =
            scope.row_number.ok_or_else(|| Error::invalid(format!("{name} numbers rows; use it in a SELECT")))?;
        let number = Typed::new(Expr::Column(column.clone()), DataType::Int64);
        let sign = self.arguments(arguments, scope)?;
        let is = |wanted: i64| sign == [Typed::literal(wanted)];
        match (name, sign.is_empty() || is(0)) {
            ("SEQ1", true) => self.arithmetic(number, Operation::Modulo, Typed::literal(1_i64 << 7)),
            ("SEQ2", true) => self.arithmetic(number, Operation::Modulo, Typed::literal(1_i64 << 15)),
            ("SEQ4" | "SEQ8", is_unsigned) if is_unsigned || is(1) => Ok(number),
            _ => Err(unsupported(format_args!("this argument of {name}"))),
        }
    }

    pub(super) fn call_scalar(&self, name: &str, arguments: Vec<Typed>) -> Result<Typed> {
        self.apply_scalar(scalar_function(name)?, arguments)
    }

    pub(super) fn apply_scalar(&self, function: Arc<ScalarUDF>, arguments: Vec<Typed>) -> Result<Typed> {
        let environment = self.planner.environment;
        match function.signature().volatility {
            Volatility::Immutable => {}
            Volatility::Stable if self.planner.ledger.is_in_filter.get() => {
                environment.admit_clock_in_filter(function.name())?;
            }
            _ => environment.admit_varying_function(function.name())?,
        }
        if let Some(path) = self.constant_path(function.name(), &arguments)? {
            return Ok(path);
        }
        let arguments = self.unwrap_variants(&function, arguments)?;
        let (arguments, arg_fields) = self.coerce_arguments(function.as_ref(), arguments)?;
        let literals: Vec<_> = arguments.iter().map(Expr::as_literal).collect();
        let result = function
            .return_field_from_args(ReturnFieldArgs { arg_fields: &arg_fields, scalar_arguments: &literals })?;
        self.result(Expr::ScalarFunction(ScalarFunction::new_udf(function, arguments)), &result)
    }

    /// Converts arguments by our rules to the types that the function asks for.
    pub(super) fn coerce_arguments(
        &self,
        function: &impl UDFCoercionExt,
        arguments: Vec<Typed>,
    ) -> Result<(Vec<Expr>, Vec<FieldRef>)> {
        let field = |value: &Typed| Arc::new(Field::new("", value.data_type.clone(), true));
        let wanted = fields_with_udf(&arguments.iter().map(field).collect::<Vec<_>>(), function)
            .map_err(|_| wrong_arguments(function.name(), &arguments))?;
        let coerce = |(value, wanted): (Typed, &FieldRef)| match ColumnType::from_arrow(wanted.data_type()) {
            Some(to) if value.data_type != *wanted.data_type() => Ok(self.cast(value, to)?.expr),
            _ => Ok(value.expr),
        };
        Ok((arguments.into_iter().zip(&wanted).map(coerce).collect::<Result<_>>()?, wanted))
    }

    pub(super) fn result(&self, call: Expr, field: &Field) -> Result<Typed> {
        let value = Typed::new(call, field.data_type().clone());
        // Stock functions count in UInt64, but never that far.
        if value.data_type == DataType::UInt64 { self.cast(value, ColumnType::Int) } else { self.adopt(value) }
    }
}

fn wrong_arguments(name: &str, arguments: &[Typed]) -> Error {
    let type_name =
        |value: &Typed| value.column_type().ok().flatten().map_or("NULL".to_owned(), |known| known.to_string());
    let types = arguments.iter().map(type_name).collect::<Vec<_>>().join(", ");

    Error::invalid(format!(
        "invalid argument types for {}: ({types}); check their number, or cast them",
        name.to_uppercase()
    ))
}
