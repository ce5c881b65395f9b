//! SUM and AVG. Those of INT and NUMBER are exact, in 38 digits, and overflow is an error.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array};
use arrow::datatypes::{DataType, Decimal128Type, Field, FieldRef, Float64Type};
use datafusion::common::Result as PlanResult;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::{AggregateOrderSensitivity, format_state_name};
use datafusion::logical_expr::{Accumulator, AggregateUDFImpl, GroupsAccumulator, ReversedUDAF, Signature};

use super::Moving;
use super::total::{Addend, DistinctTotal, GroupTotals, RunningTotal, Total};
use super::{ANY_ARGUMENTS, Arithmetic, Operation};
use crate::error::{Error, Result};
use crate::sql::convert::{column_type_of, power_of_ten, precision_and_scale};
use crate::types::ColumnType;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Sum {
    Total,
    Average,
}

/// What turns sums and counts into one call's results.
#[derive(Clone, Debug)]
pub(super) struct Finish {
    function: Sum,
    pub sum_type: DataType,
}

impl Sum {
    fn finish(self, argument: Option<&DataType>) -> Finish {
        let exact = argument.and_then(precision_and_scale);
        let sum_type = exact.map_or(DataType::Float64, |(_, scale)| DataType::Decimal128(38, scale as i8));
        Finish { function: self, sum_type }
    }

    fn finish_of(self, fields: &[FieldRef]) -> Finish {
        self.finish(fields.first().map(|field| field.data_type()))
    }

    fn accumulate(self, call: &AccumulatorArgs, is_moving: bool) -> Box<dyn Accumulator> {
        fn of<T: Addend>(finish: Finish, is_distinct: bool, is_moving: bool) -> Box<dyn Accumulator> {
            match (is_distinct, is_moving) {
                (true, _) => Box::new(DistinctTotal::<T>::new(finish)),
                (_, true) => Box::new(Moving::<Total<T>>::new(finish)),
                _ => Box::new(RunningTotal::<T>::new(finish)),
            }
        }
        let finish = self.finish_of(call.expr_fields);
        let of = if finish.sum_type == DataType::Float64 { of::<Float64Type> } else { of::<Decimal128Type> };
        of(finish, call.is_distinct, is_moving)
    }
}

impl Finish {
    fn result_type(&self) -> DataType {
        match (self.function, precision_and_scale(&self.sum_type)) {
            (Sum::Average, Some(sum)) => {
                DataType::Decimal128(38, Operation::Divide.precision_and_scale(sum, (19, 0)).1 as i8)
            }
            _ => self.sum_type.clone(),
        }
    }

    /// `sums` is NULL where the count is zero.
    pub fn results(&self, sums: ArrayRef, counts: &Int64Array) -> Result<ArrayRef> {
        let result = column_type_of(&self.result_type())?;
        if self.function == Sum::Average {
            let counts: ArrayRef = match result {
                ColumnType::Float => Arc::new(counts.unary::<_, Float64Type>(|count| count as f64)),
                _ => Arc::new(counts.unary::<_, Decimal128Type>(i128::from).with_precision_and_scale(19, 0)?),
            };
            return Arithmetic { operation: Operation::Divide, result }.apply(&sums, &counts);
        }
        let limit = power_of_ten(38).unsigned_abs();
        let exact = sums.as_primitive_opt::<Decimal128Type>();
        if exact.is_some_and(|sums| sums.values().iter().any(|sum| sum.unsigned_abs() >= limit)) {
            return Err(overflow());
        }
        Ok(sums)
    }
}

pub(super) fn overflow() -> Error {
    Error::bad_value("numeric overflow: a sum is out of range for NUMBER(38); cast its argument to FLOAT")
}

impl AggregateUDFImpl for Sum {
    fn name(&self) -> &str {
        match self {
            Self::Total => "sum",
            Self::Average => "avg",
        }
    }

    fn signature(&self) -> &Signature {
        &ANY_ARGUMENTS
    }

    fn return_type(&self, arguments: &[DataType]) -> PlanResult<DataType> {
        Ok(self.finish(arguments.first()).result_type())
    }

    fn state_fields(&self, call: StateFieldsArgs) -> PlanResult<Vec<FieldRef>> {
        let field = |part, data_type| Arc::new(Field::new(format_state_name(call.name, part), data_type, true));
        let sum_type = self.finish_of(call.input_fields).sum_type;
        Ok(if call.is_distinct {
            vec![field("values", DataType::new_list(sum_type, true))]
        } else {
            vec![field("sum", sum_type), field("count", DataType::Int64)]
        })
    }

    fn accumulator(&self, call: AccumulatorArgs) -> PlanResult<Box<dyn Accumulator>> {
        Ok(self.accumulate(&call, false))
    }

    fn create_sliding_accumulator(&self, call: AccumulatorArgs) -> PlanResult<Box<dyn Accumulator>> {
        Ok(self.accumulate(&call, true))
    }

    fn groups_accumulator_supported(&self, call: AccumulatorArgs) -> bool {
        !call.is_distinct
    }

    fn create_groups_accumulator(&self, call: AccumulatorArgs) -> PlanResult<Box<dyn GroupsAccumulator>> {
        let finish = self.finish_of(call.expr_fields);
        Ok(match finish.sum_type {
            DataType::Float64 => Box::new(GroupTotals::<Float64Type>::new(finish)),
            _ => Box::new(GroupTotals::<Decimal128Type>::new(finish)),
        })
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }

    fn reverse_expr(&self) -> ReversedUDAF {
        ReversedUDAF::Identical
    }
}
