//! Binds calls of scalar, aggregate and window functions.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::functions::core::r#struct;
use datafusion::logical_expr::expr::{AggregateFunction, ScalarFunction, WindowFunction, WindowFunctionParams};
use datafusion::logical_expr::function::WindowUDFFieldArgs;
use datafusion::logical_expr::type_coercion::functions::{UDFCoercionExt, fields_with_udf};
use datafusion::logical_expr::{
    AggregateUDF, Expr, Operator, ReturnFieldArgs, ScalarUDF, SortExpr, Volatility, WindowFrame,
    WindowFunctionDefinition, WindowUDF, when,
};
use datafusion::sql::sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArgumentClause};

use super::compare::connect;
use super::order::direction;
use super::scope::Scope;
use super::typed::{Typed, may_fail};
use super::{Binder, refuse_any, unsupported};
use crate::error::{Error, Result};
use crate::sql::functions;
use crate::sql::query::Environment;
use crate::sql::query::kernels::{Operation, Sum};
use crate::types::{ColumnType, suggestion};

const SEQUENCES: [&str; 4] = ["seq1", "seq2", "seq4", "seq8"];
const TAKE_STAR: [&str; 4] = ["hash", "array_construct", "object_construct", "object_construct_keep_null"];

/// The functions by their names, in lower case.
struct Registry {
    scalar: HashMap<String, Arc<ScalarUDF>>,
    aggregate: HashMap<String, Arc<AggregateUDF>>,
    window: HashMap<String, Arc<WindowUDF>>,
}

static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
    fn by_name<F>(functions: Vec<Arc<F>>, names: fn(&F) -> (&str, &[String])) -> HashMap<String, Arc<F>> {
        let entries = functions.iter().flat_map(|function| {
            let (name, aliases) = names(function);
            aliases.iter().cloned().chain([name.to_owned()]).map(|name| (name, Arc::clone(function)))
        });
        entries.collect()
    }
    let mut aggregates = functions::aggregate_functions();
    aggregates.extend([Sum::Total, Sum::Average].map(|sum| Arc::new(sum.into())));
    Registry {
        scalar: by_name(functions::scalar_functions(), |function| (function.name(), function.aliases())),
        aggregate: by_name(aggregates, |function| (function.name(), function.aliases())),
        window: by_name(functions::window_functions(), |function| (function.name(), function.aliases())),
    }
});

/// A call with its clauses, wherever they were written.
struct Call {
    /// In lower case.
    name: String,
    arguments: Vec<ast::Expr>,
    /// `*` or `t.*` in place of the arguments.
    star: Option<(Option<ast::ObjectName>, ast::WildcardAdditionalOptions)>,
    is_distinct: bool,
    null_treatment: Option<ast::NullTreatment>,
    order_by: Vec<ast::OrderByExpr>,
    over: Option<ast::WindowType>,
}

impl Call {
    fn read(function: ast::Function) -> Result<Self> {
        let ast::Function { name, uses_odbc_syntax: _, parameters, args, filter, null_treatment, over, within_group } =
            function;
        refuse_any(&[
            (parameters != ast::FunctionArguments::None, "a second list of arguments"),
            (filter.is_some(), "FILTER"),
        ])?;
        let name = match &name.0[..] {
            [ast::ObjectNamePart::Identifier(name)] => name.value.to_lowercase(),
            _ => return Err(Error::invalid(format!("unknown function {name}"))),
        };
        let (arguments, order_by) = (Vec::new(), within_group);
        let mut call = Self { name, arguments, star: None, is_distinct: false, null_treatment, order_by, over };
        match args {
            ast::FunctionArguments::None => {}
            ast::FunctionArguments::Subquery(query) => call.arguments.push(ast::Expr::Subquery(query)),
            ast::FunctionArguments::List(list) => call.read_list(list)?,
        }
        Ok(call)
    }

    fn read_list(&mut self, list: ast::FunctionArgumentList) -> Result<()> {
        let ast::FunctionArgumentList { duplicate_treatment, args, clauses } = list;
        self.is_distinct = duplicate_treatment == Some(ast::DuplicateTreatment::Distinct);
        let counts_rows = self.name == "count" && args.len() == 1 && !self.is_distinct;
        let takes_star = args.len() == 1 && TAKE_STAR.contains(&self.name.as_str());
        for argument in args {
            match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => self.arguments.push(expr),
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if counts_rows => {
                    self.arguments.push(ast::Expr::value(ast::Value::Number("1".to_owned(), false)));
                }
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if takes_star => self.star = Some(Default::default()),
                FunctionArg::Unnamed(FunctionArgExpr::WildcardWithOptions(options)) if takes_star => {
                    self.star = Some((None, options));
                }
                FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(table)) if takes_star => {
                    self.star = Some((Some(table), Default::default()));
                }
                other => return Err(unsupported(format_args!("the argument {other} of {}", self.name.to_uppercase()))),
            }
        }
        for clause in clauses {
            match clause {
                FunctionArgumentClause::IgnoreOrRespectNulls(treatment) if self.null_treatment.is_none() => {
                    self.null_treatment = Some(treatment);
                }
                FunctionArgumentClause::OrderBy(keys) if self.order_by.is_empty() => self.order_by = keys,
                other => return Err(unsupported(other)),
            }
        }
        Ok(())
    }

    /// Fails if the call has one of the clauses that are not `allowed`.
    fn allow_only(&self, allowed: &[&str]) -> Result<()> {
        let clauses = [
            (self.is_distinct, "DISTINCT"),
            (self.null_treatment.is_some(), "IGNORE NULLS"),
            (!self.order_by.is_empty(), "WITHIN GROUP"),
            (self.over.is_some(), "OVER"),
        ];
        let refused = clauses.iter().find(|(is_present, clause)| *is_present && !allowed.contains(clause));
        refused.map_or(Ok(()), |(_, clause)| {
            Err(unsupported(format_args!("{clause} on this {}", self.name.to_uppercase())))
        })
    }
}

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
                self.apply_lazily(function, self.arguments(call.arguments, scope)?)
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

    /// IFF and its kin become CASE, and the optimiser rewrites a CASE of booleans as AND and OR, which guard nothing.
    /// So where that matters they choose among integers.
    fn apply_lazily(&self, function: Arc<ScalarUDF>, arguments: Vec<Typed>) -> Result<Typed> {
        let is_boolean = |value: &Typed| value.data_type == DataType::Boolean;
        let is_guard = function.short_circuits()
            && arguments.iter().skip(1).any(|value| is_boolean(value) && may_fail(&value.expr))
            && arguments.iter().skip(1).all(|value| is_boolean(value) || value.is_null());
        if !is_guard {
            return self.apply_scalar(function, arguments);
        }
        let as_int = |value| if is_boolean(&value) { self.cast(value, ColumnType::Int) } else { Ok(value) };
        let chosen = self.apply_scalar(function, arguments.into_iter().map(as_int).collect::<Result<_>>()?)?;
        self.cast(chosen, ColumnType::Boolean)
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

    fn aggregate(&self, function: Arc<AggregateUDF>, call: Call, scope: Scope) -> Result<Typed> {
        let scope = Scope { prefers_aliases: false, is_filter: false, ..scope };
        let bind = |expr| self.expr(expr, scope)?.per_row("an aggregate function");
        let mut arguments = Vec::new();
        if function.supports_within_group_clause() {
            arguments.extend(call.order_by.iter().map(|key| key.expr.clone()));
        }
        let arguments = arguments.into_iter().chain(call.arguments).map(bind).collect::<Result<_>>()?;
        let (function, arguments) = self.for_variants(function, arguments)?;
        let (arguments, fields) = self.aggregate_arguments(&function, arguments, call.is_distinct)?;

        let order_by = self.sort_keys(call.order_by, bind)?;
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

    fn window(&self, mut fun: WindowFunctionDefinition, call: Call, scope: Scope) -> Result<Typed> {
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
        let mut order_by = self.sort_keys(order_by, bind)?;
        let window_frame = match window_frame {
            Some(frame) => WindowFrame::try_from(self.with_literal_bounds(frame)?)?,
            None => WindowFrame::new((!order_by.is_empty()).then_some(false)),
        };
        window_frame.regularize_order_bys(&mut order_by)?;

        let (null_treatment, distinct) = (call.null_treatment.map(Into::into), call.is_distinct);
        let params =
            WindowFunctionParams { args, partition_by, order_by, window_frame, filter: None, null_treatment, distinct };
        self.result(WindowFunction { fun, params }.into(), &result)
    }

    fn sort_keys(
        &self,
        keys: Vec<ast::OrderByExpr>,
        bind: impl Fn(ast::Expr) -> Result<Typed>,
    ) -> Result<Vec<SortExpr>> {
        let sort_key = |key: ast::OrderByExpr| {
            let (ascends, nulls_first) = direction(&key)?;
            let mut value = self.order_key(bind(key.expr)?)?;
            // DataFusion has no RANGE frames over bytes. Their hexadecimal digits sort alike.
            if value.data_type == DataType::Binary {
                value = self.cast(value, ColumnType::Varchar { length: u32::MAX })?;
            }
            Ok(value.expr.sort(ascends, nulls_first))
        };
        keys.into_iter().map(sort_key).collect()
    }

    /// Converts arguments by our rules to the types that the function asks for.
    fn coerce_arguments(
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

    fn result(&self, call: Expr, field: &Field) -> Result<Typed> {
        let value = Typed::new(call, field.data_type().clone());
        // Stock functions count in UInt64, but never that far.
        if value.data_type == DataType::UInt64 { self.cast(value, ColumnType::Int) } else { self.adopt(value) }
    }
}

/// Whether a call of this name, without a schema, can never mean a user's function.
pub(super) fn is_built_in(environment: &dyn Environment, name: &str) -> bool {
    let (name, title) = (name.to_lowercase(), name.to_uppercase());
    let Registry { scalar, aggregate, window } = &*REGISTRY;
    scalar.contains_key(&name)
        || aggregate.contains_key(&name)
        || window.contains_key(&name)
        || SEQUENCES.iter().chain(&["identifier", "generator", "flatten", "split_to_table"]).any(|known| *known == name)
        || functions::is_restated(&title)
        || environment.is_session_function(&title)
}

fn scalar_function(name: &str) -> Result<Arc<ScalarUDF>> {
    REGISTRY.scalar.get(name).cloned().ok_or_else(|| {
        let names = REGISTRY.scalar.keys().chain(REGISTRY.aggregate.keys()).chain(REGISTRY.window.keys());
        let names = names.map(String::as_str).chain(SEQUENCES).filter(|name| !name.contains('$'));
        let (title, names): (_, Vec<_>) = (name.to_uppercase(), names.map(str::to_uppercase).collect());
        Error::invalid(format!("unknown function {title}{}", suggestion(&title, names.iter().map(String::as_str))))
    })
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
