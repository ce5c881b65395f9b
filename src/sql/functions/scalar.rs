//! The one adapter that presents a plain Rust function to DataFusion as a scalar function.
//!
//! DataFusion is told that every argument already has the right type, so that none of its casts run: each function
//! converts its own arguments, by Snowflake's rules, through [`Call`].

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use arrow::array::{ArrayRef, new_null_array};
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{Result as PlanResult, ScalarValue};
use datafusion::logical_expr::interval_arithmetic::Interval;
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::sort_properties::{ExprProperties, SortProperties};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, lit,
};

use super::call::Call;
use super::shape::{Shape, Usage};
use crate::error::{Error, Result};
use crate::types::{ColumnType, UTC};

pub(super) type Run = fn(&Call) -> Result<ArrayRef>;
/// Restates a call as an expression of the given type that evaluates only the arguments it needs, if it can.
pub(super) type Expand = fn(&[Expr], ColumnType) -> Option<Expr>;

#[derive(Clone, Copy, Debug)]
pub(super) enum Returns {
    Always(ColumnType),
    Depending(fn(&Shape) -> Result<ColumnType>),
}

pub(super) const BOOLEAN: Returns = Returns::Always(ColumnType::Boolean);
pub(super) const INT: Returns = Returns::Always(ColumnType::Int);
pub(super) const FLOAT: Returns = Returns::Always(ColumnType::Float);
pub(super) const TEXT: Returns = Returns::Always(ColumnType::VARCHAR);
pub(super) const DATE: Returns = Returns::Always(ColumnType::Date);
pub(super) const TIME: Returns = Returns::Always(ColumnType::Time { precision: 9 });

/// A scalar function. Unless it says otherwise, it is pure and gives NULL where any argument is NULL.
#[derive(Clone, Copy, Debug)]
pub(super) struct Function {
    usage: Usage,
    returns: Returns,
    run: Run,
    volatility: Volatility,
    sees_nulls: bool,
    sees_variants: bool,
    rises_with: Option<usize>,
    rises_when: fn(&Shape) -> bool,
    expand: Option<Expand>,
}

/// `usage` is read by [`Usage`].
pub(super) const fn function(usage: &'static str, returns: Returns, run: Run) -> Function {
    Function {
        usage: Usage(usage),
        returns,
        run,
        volatility: Volatility::Immutable,
        sees_nulls: false,
        sees_variants: false,
        rises_with: None,
        rises_when: |_| true,
        expand: None,
    }
}

impl Function {
    /// The result never falls as this number, date or wall-clock argument rises and the others stay constant.
    pub(super) const fn rising_with(self, argument: usize) -> Self {
        Self { rises_with: Some(argument), ..self }
    }

    /// Narrows [`Self::rising_with`] to some calls.
    pub(super) const fn when(self, rises_when: fn(&Shape) -> bool) -> Self {
        Self { rises_when, ..self }
    }

    pub(super) const fn seeing_nulls(self) -> Self {
        Self { sees_nulls: true, ..self }
    }

    /// Any other function is given a VARIANT's value as text.
    pub(super) const fn seeing_variants(self) -> Self {
        Self { sees_variants: true, ..self }
    }

    pub(super) const fn volatile(self) -> Self {
        Self { volatility: Volatility::Volatile, ..self }
    }

    /// Runs once, while planning, with the statement's time put before its arguments.
    pub(super) const fn reading_the_clock(self) -> Self {
        Self { volatility: Volatility::Stable, ..self }
    }

    pub(super) const fn expanding(self, expand: Expand) -> Self {
        Self { expand: Some(expand), ..self }
    }

    /// One DataFusion function for each name, so that errors use the name that was typed.
    pub(super) fn under_each_name(self) -> impl Iterator<Item = Arc<ScalarUDF>> {
        self.usage.names().map(move |name| Arc::new(self.named(name)))
    }

    pub(super) fn call(self, arguments: Vec<Expr>) -> Expr {
        self.named(self.usage.names().next().unwrap_or_default()).call(arguments)
    }

    fn named(self, name: &str) -> ScalarUDF {
        let signature = Signature::user_defined(self.volatility);
        Adapter { name: name.to_lowercase(), function: self, signature, draws: None }.into()
    }
}

pub(crate) fn sees_variants(function: &ScalarUDF) -> bool {
    function.inner().downcast_ref::<Adapter>().is_none_or(|adapter| adapter.function.sees_variants)
}

#[derive(Clone, Debug)]
struct Adapter {
    name: String,
    function: Function,
    signature: Signature,
    /// The rows that one call of a volatile function in one statement has produced.
    draws: Option<Arc<AtomicU64>>,
}

impl PartialEq for Adapter {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.draws.as_ref().map(Arc::as_ptr) == other.draws.as_ref().map(Arc::as_ptr)
    }
}

impl Eq for Adapter {}

impl Hash for Adapter {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl Adapter {
    /// What follows a `$` tells apart internal variants of one function.
    fn title(&self) -> String {
        self.name.split('$').next().unwrap_or_default().to_uppercase()
    }

    fn result(&self, types: &[DataType], constants: &[Option<&ScalarValue>]) -> Result<ColumnType> {
        self.function.usage.check(&self.title(), types.len())?;
        let result = Shape::new(&self.name, types, constants).and_then(|shape| match self.function.returns {
            Returns::Always(result) => Ok(result),
            Returns::Depending(result) => result(&shape),
        });
        result.map_err(|error| error.within(self.title()))
    }

    fn evaluate(
        &self,
        values: &[ColumnarValue],
        rows: usize,
        result: &DataType,
        zone: Option<&str>,
    ) -> Result<ArrayRef> {
        let zone = zone.unwrap_or(UTC).parse()?;
        let call = Call::new(&self.name, values, rows, result, zone, self.function.sees_nulls)?;
        if call.valid_rows().next().is_none() {
            return Ok(new_null_array(result, rows));
        }
        (self.function.run)(&call.counting(self.draws.as_deref())).map_err(|error| error.within(self.title()))
    }

    fn read_clock(&self, arguments: &[Expr], context: &SimplifyContext) -> PlanResult<Option<Expr>> {
        let Some(now) = context.query_execution_start_time() else { return Ok(None) };
        let now = ScalarValue::TimestampMicrosecond(Some(now.timestamp_micros()), Some(UTC.into()));
        let mut values = vec![ColumnarValue::Scalar(now)];
        for argument in arguments {
            let Some(value) = argument.as_literal() else { return Ok(None) };
            values.push(value.clone().into());
        }
        let types: Vec<_> = values.iter().skip(1).map(ColumnarValue::data_type).collect();
        let zone = context.config_options().execution.time_zone.as_deref();
        let time = self.evaluate(&values, 1, &self.return_type(&types)?, zone)?;
        Ok(Some(lit(ScalarValue::try_from_array(&time, 0)?)))
    }
}

/// The types of some ranges and the values of those that are one point; `None` if a type is unknown.
fn describe<'a>(ranges: &[&'a Interval]) -> Option<(Vec<DataType>, Vec<Option<&'a ScalarValue>>)> {
    let point = |range: &&'a Interval| Some(range.lower()).filter(|lower| !lower.is_null() && *lower == range.upper());
    let types: Vec<_> = ranges.iter().map(|range| range.data_type()).collect();
    (!types.contains(&DataType::Null)).then(|| (types, ranges.iter().map(point).collect()))
}

impl ScalarUDFImpl for Adapter {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, types: &[DataType]) -> PlanResult<Vec<DataType>> {
        Ok(types.to_vec())
    }

    fn return_type(&self, types: &[DataType]) -> PlanResult<DataType> {
        Ok(self.result(types, &[])?.to_arrow())
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> PlanResult<FieldRef> {
        let types: Vec<_> = args.arg_fields.iter().map(|field| field.data_type().clone()).collect();
        Ok(Arc::new(Field::new(&self.name, self.result(&types, args.scalar_arguments)?.to_arrow(), true)))
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> PlanResult<ColumnarValue> {
        if self.function.volatility == Volatility::Stable {
            return Err(Error::invalid(format!("{}: the precision must be a constant", self.title())).into());
        }
        let constant = self.function.volatility == Volatility::Immutable
            && args.args.iter().all(|value| matches!(value, ColumnarValue::Scalar(_)));
        let rows = if constant { 1 } else { args.number_rows };
        let zone = args.config_options.execution.time_zone.as_deref();
        let array = self.evaluate(&args.args, rows, args.return_type(), zone)?;
        Ok(if constant { ScalarValue::try_from_array(&array, 0)?.into() } else { array.into() })
    }

    fn simplify(&self, arguments: Vec<Expr>, context: &SimplifyContext) -> PlanResult<ExprSimplifyResult> {
        let simpler = match (self.function.volatility, self.function.expand) {
            (Volatility::Stable, _) => self.read_clock(&arguments, context)?,
            (Volatility::Volatile, _) if self.draws.is_none() => {
                Some(ScalarUDF::from(Self { draws: Some(Arc::default()), ..self.clone() }).call(arguments.clone()))
            }
            (_, Some(expand))
                if !arguments.iter().skip(1).all(|rest| matches!(rest, Expr::Column(_) | Expr::Literal(..))) =>
            {
                let types = arguments.iter().map(|argument| context.get_data_type(argument));
                expand(&arguments, self.result(&types.collect::<PlanResult<Vec<_>>>()?, &[])?)
            }
            _ => None,
        };
        Ok(simpler.map_or(ExprSimplifyResult::Original(arguments), ExprSimplifyResult::Simplified))
    }

    fn is_strict(&self) -> bool {
        !self.function.sees_nulls && self.function.volatility == Volatility::Immutable
    }

    fn short_circuits(&self) -> bool {
        self.function.expand.is_some()
    }

    /// Gives only the type, which an enclosing function needs to tell whether it keeps the order.
    fn evaluate_bounds(&self, inputs: &[&Interval]) -> PlanResult<Interval> {
        let result = describe(inputs).and_then(|(types, constants)| self.result(&types, &constants).ok());
        Interval::make_unbounded(&result.map_or(DataType::Null, ColumnType::to_arrow))
    }

    fn output_ordering(&self, inputs: &[ExprProperties]) -> PlanResult<SortProperties> {
        use ColumnType::*;
        let order = || {
            let rising = self.function.rises_with?;
            let (types, constants) = describe(&inputs.iter().map(|input| &input.range).collect::<Vec<_>>())?;
            let shape = Shape::new(&self.name, &types, &constants).ok()?;
            // Text sorts unlike what it spells, times of day wrap, and a zone's clocks are sometimes set back.
            let keeps_order = matches!(shape.type_of(rising), Int | Number { .. } | Float | Date | Timestamp { .. })
                && inputs.iter().enumerate().all(|(index, input)| {
                    (index == rising || input.sort_properties == SortProperties::Singleton)
                        && !matches!(shape.type_of(index), TimestampLtz { .. } | TimestampTz { .. })
                })
                && (self.function.rises_when)(&shape);
            inputs.get(rising).filter(|_| keeps_order).map(|input| input.sort_properties)
        };
        Ok(order().unwrap_or(SortProperties::Unordered))
    }
}
