//! Variances and standard deviations: DataFusion's, except in a moving frame. There it takes values out by subtracting,
//! which leaves negative variances behind, and never forgets a NaN.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, FieldRef, Float64Type};
use datafusion::common::{Result, ScalarValue, internal_err};
use datafusion::functions_aggregate::{stddev, variance};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{Accumulator, AggregateUDF, AggregateUDFImpl, GroupsAccumulator, Signature};

pub(super) fn functions() -> [AggregateUDF; 4] {
    let spread = |stock, is_sample, is_root| Spread { stock, measure: Measure { is_sample, is_root } }.into();
    [
        spread(stddev::stddev_udaf(), true, true),
        spread(stddev::stddev_pop_udaf(), false, true),
        spread(variance::var_samp_udaf(), true, false),
        spread(variance::var_pop_udaf(), false, false),
    ]
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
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
        Ok(Box::new(MovingSpread { measure: self.measure, ..MovingSpread::default() }))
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

impl Moments {
    fn of(value: f64) -> Self {
        Self { count: 1.0, mean: value, squares: if value.is_finite() { 0.0 } else { f64::NAN } }
    }

    fn with(self, other: Self) -> Self {
        if self.count == 0.0 || other.count == 0.0 {
            return if self.count == 0.0 { other } else { self };
        }
        let (count, distance) = (self.count + other.count, other.mean - self.mean);
        let squares = self.squares + other.squares + distance * distance * self.count * other.count / count;
        Self { count, mean: self.mean + distance * other.count / count, squares }
    }
}

/// A queue made of two stacks.
#[derive(Debug, Default)]
struct MovingSpread {
    measure: Measure,
    /// The older values, each as the moments of itself and those beneath it. The oldest is on top.
    older: Vec<Moments>,
    newer: Vec<f64>,
    of_newer: Moments,
}

impl Accumulator for MovingSpread {
    fn update_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        for value in arguments[0].as_primitive::<Float64Type>().iter().flatten() {
            self.newer.push(value);
            self.of_newer = self.of_newer.with(Moments::of(value));
        }
        Ok(())
    }

    fn retract_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        for _ in arguments[0].null_count()..arguments[0].len() {
            if self.older.is_empty() {
                self.of_newer = Moments::default();
                self.older.extend(self.newer.drain(..).rev().scan(Moments::default(), |moments, value| {
                    *moments = moments.with(Moments::of(value));
                    Some(*moments)
                }));
            }
            self.older.pop();
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let all = self.older.last().copied().unwrap_or_default().with(self.of_newer);
        let divisor = all.count - f64::from(self.measure.is_sample);
        let variance = (divisor > 0.0).then(|| all.squares / divisor);
        Ok(if self.measure.is_root { variance.map(f64::sqrt) } else { variance }.into())
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        internal_err!("a moving window has no partial state")
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        self.state().map(drop)
    }

    fn size(&self) -> usize {
        size_of::<Self>() + (self.older.capacity() + self.newer.capacity()) * size_of::<Moments>()
    }
}
