//! Variances and standard deviations: DataFusion's, except in a moving frame. There it takes values out by subtracting,
//! which leaves negative variances behind, and never forgets a NaN.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DataType, FieldRef, Float64Type};
use datafusion::common::{Result, ScalarValue};
use datafusion::functions_aggregate::{stddev, variance};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{Accumulator, AggregateUDF, AggregateUDFImpl, GroupsAccumulator, Signature};

use crate::sql::query::{Moving, Summary};

pub(super) fn functions() -> [AggregateUDF; 4] {
    let spread = |stock, is_sample, is_root| Spread { stock, measure: Measure { is_sample, is_root } }.into();
    [
        spread(stddev::stddev_udaf(), true, true),
        spread(stddev::stddev_pop_udaf(), false, true),
        spread(variance::var_samp_udaf(), true, false),
        spread(variance::var_pop_udaf(), false, false),
    ]
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Measure {
    is_sample: bool,
    is_root: bool,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Spread {
    stock: Arc<AggregateUDF>,
    measure: Measure,
}

impl AggregateUDFImpl for Spread {
    fn name(&self) -> &str {
        self.stock.name()
    }

    fn signature(&self) -> &Signature {
        self.stock.signature()
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.stock.return_type(types)
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        self.stock.state_fields(args)
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.stock.accumulator(args)
    }

    fn create_sliding_accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        if args.is_distinct {
            return self.stock.create_sliding_accumulator(args);
        }
        Ok(Box::new(Moving::<Moments>::new(self.measure)))
    }

    fn groups_accumulator_supported(&self, args: AccumulatorArgs) -> bool {
        self.stock.groups_accumulator_supported(args)
    }

    fn create_groups_accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        self.stock.create_groups_accumulator(args)
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Moments {
    count: f64,
    mean: f64,
    /// The sum of the squared distances from the mean.
    squares: f64,
}

impl Summary for Moments {
    type Finish = Measure;

    fn of_each(values: &ArrayRef) -> impl Iterator<Item = Self> {
        let alone = |mean: f64| Self { count: 1.0, mean, squares: if mean.is_finite() { 0.0 } else { f64::NAN } };
        values.as_primitive::<Float64Type>().iter().flatten().map(alone)
    }

    fn with(self, other: Self) -> Self {
        if self.count == 0.0 || other.count == 0.0 {
            return if self.count == 0.0 { other } else { self };
        }
        let (count, distance) = (self.count + other.count, other.mean - self.mean);
        let squares = self.squares + other.squares + distance * distance * self.count * other.count / count;
        Self { count, mean: self.mean + distance * other.count / count, squares }
    }

    fn result(self, measure: &Measure) -> Result<ScalarValue> {
        let divisor = self.count - f64::from(measure.is_sample);
        let variance = (divisor > 0.0).then(|| self.squares / divisor);
        Ok(if measure.is_root { variance.map(f64::sqrt) } else { variance }.into())
    }
}
