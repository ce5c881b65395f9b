//! One batch of one call: its arguments, converted as the function asks for them, and the loops that build its result.
//!
//! A constant argument stays one value long, so it is converted, parsed or compiled once.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::timezone::Tz;
use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, PrimitiveArray, StringArray, UInt32Array};
use arrow::buffer::{NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow::compute::{nullif, take};
use arrow::datatypes::{ArrowPrimitiveType, DataType, Decimal128Type, Float64Type, Int64Type};
use datafusion::logical_expr::ColumnarValue;

use super::variant::sort_keys;
use crate::error::{Error, ErrorKind, Result};
use crate::sql::convert::{OnError, column_type_of, convert, normalize_float};
use crate::sql::error::excerpt;
use crate::types::ColumnType;

const MAX_BATCH_BYTES: usize = 1 << 30;

/// An argument's values, by row.
pub(super) struct Column<Values> {
    values: Values,
    /// Zero for a constant, which sends every row to its one value without a branch.
    mask: usize,
}

pub(super) type Texts = Column<StringArray>;
pub(super) type Numbers<T> = Column<ScalarBuffer<T>>;

impl<Values> Column<Values> {
    fn new(length: usize, values: Values) -> Self {
        Self { values, mask: if length == 1 { 0 } else { usize::MAX } }
    }
}

impl Texts {
    pub(super) fn at(&self, row: usize) -> &str {
        self.values.value(row & self.mask)
    }
}

impl<T: arrow::datatypes::ArrowNativeType> Numbers<T> {
    pub(super) fn of<P: ArrowPrimitiveType<Native = T>>(array: &dyn Array) -> Self {
        Self::new(array.len(), array.as_primitive::<P>().values().clone())
    }

    pub(super) fn at(&self, row: usize) -> T {
        self.values[row & self.mask]
    }
}

/// What [`Call::prepare`] made for each row that is not NULL.
pub(super) struct Prepared<T> {
    made: Vec<T>,
    positions: Vec<usize>,
}

impl<T> Prepared<T> {
    pub(super) fn at(&self, row: usize) -> &T {
        &self.made[self.positions.get(row).copied().unwrap_or(0)]
    }
}

pub(super) struct Call<'a> {
    /// In lower case.
    pub name: &'a str,
    pub rows: usize,
    pub result: ColumnType,
    pub zone: Tz,
    arguments: Vec<(ArrayRef, ColumnType)>,
    nulls: Option<NullBuffer>,
    draws: Option<&'a AtomicU64>,
}

impl<'a> Call<'a> {
    pub(super) fn new(
        name: &'a str,
        values: &[ColumnarValue],
        rows: usize,
        result: &DataType,
        zone: Tz,
        sees_nulls: bool,
    ) -> Result<Self> {
        let (mut arguments, mut nulls) = (Vec::new(), None);
        for value in values {
            let array = value.to_array(1)?;
            if !sees_nulls && array.logical_null_count() > 0 {
                let own = if array.len() == rows { array.logical_nulls() } else { Some(NullBuffer::new_null(rows)) };
                nulls = NullBuffer::union(nulls.as_ref(), own.as_ref());
            }
            let found = column_type_of(array.data_type())?;
            arguments.push((array, found));
        }
        Ok(Self { name, rows, result: column_type_of(result)?, zone, arguments, nulls, draws: None })
    }

    pub(super) fn counting(self, draws: Option<&'a AtomicU64>) -> Self {
        Self { draws, ..self }
    }

    /// How many rows this volatile call produced before this batch.
    pub(super) fn draw(&self) -> u64 {
        self.draws.map_or(0, |draws| draws.fetch_add(self.rows as u64, Ordering::Relaxed))
    }

    pub(super) fn count(&self) -> usize {
        self.arguments.len()
    }

    pub(super) fn has(&self, index: usize) -> bool {
        index < self.count()
    }

    pub(super) fn type_of(&self, index: usize) -> ColumnType {
        self.arguments.get(index).map_or(ColumnType::VARCHAR, |(_, found)| *found)
    }

    pub(super) fn is_text(&self, index: usize) -> bool {
        matches!(self.type_of(index), ColumnType::Varchar { .. })
    }

    pub(super) fn is_valid(&self, row: usize) -> bool {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
    }

    pub(super) fn valid_rows(&self) -> impl Iterator<Item = usize> {
        (0..self.rows).filter(|&row| self.is_valid(row))
    }

    /// The `TRY_` functions give NULL for a value that the others refuse.
    pub(super) fn on_error(&self) -> OnError {
        if self.name.starts_with("try_") { OnError::Null } else { OnError::Fail }
    }

    /// The argument as it came: one value long if it is constant.
    pub(super) fn raw(&self, index: usize) -> Result<&ArrayRef> {
        let (array, _) = self.arguments.get(index).ok_or_else(|| Error::internal("an argument is missing"))?;
        Ok(array)
    }

    /// The argument in another type: one value long if it is constant.
    pub(super) fn argument(&self, index: usize, to: ColumnType) -> Result<ArrayRef> {
        let array = self.raw(index)?;
        if *array.data_type() == to.to_arrow() {
            Ok(array.clone())
        } else {
            convert(array, to, self.zone, OnError::Fail)
        }
    }

    /// Repeats a constant for every row.
    pub(super) fn spread(&self, array: ArrayRef) -> Result<ArrayRef> {
        if array.len() == self.rows {
            return Ok(array);
        }
        Ok(take(&array, &UInt32Array::from(vec![0; self.rows]), None)?)
    }

    /// The argument as it is compared with others of `kind`: for a TIMESTAMP_TZ, its instant, and for a VARIANT, its key.
    pub(super) fn comparable(&self, index: usize, kind: ColumnType) -> Result<ArrayRef> {
        let values = self.argument(index, kind)?;
        let ColumnType::TimestampTz { precision } = kind else { return sort_keys(&values) };
        convert(&values, ColumnType::TimestampLtz { precision }, self.zone, OnError::Fail)
    }

    /// A value for every row, but NULL where any argument is.
    pub(super) fn skipping_nulls(&self, array: ArrayRef) -> Result<ArrayRef> {
        let array = self.spread(array)?;
        let Some(nulls) = &self.nulls else { return Ok(array) };
        Ok(nullif(&array, &BooleanArray::new(!nulls.inner(), None))?)
    }

    pub(super) fn text(&self, index: usize) -> Result<Texts> {
        if matches!(self.type_of(index), ColumnType::Binary { .. }) {
            return Err(Error::unsupported("a BINARY argument is not supported; turn it into text with TO_VARCHAR"));
        }
        let array = self.argument(index, ColumnType::VARCHAR)?;
        Ok(Column::new(array.len(), array.as_string().clone()))
    }

    pub(super) fn text_or(&self, index: usize, default: &str) -> Result<Texts> {
        if self.has(index) { self.text(index) } else { Ok(Column::new(1, StringArray::from(vec![default]))) }
    }

    pub(super) fn int(&self, index: usize) -> Result<Numbers<i64>> {
        Ok(Numbers::of::<Int64Type>(&self.argument(index, ColumnType::Int)?))
    }

    pub(super) fn int_or(&self, index: usize, default: i64) -> Result<Numbers<i64>> {
        if self.has(index) { self.int(index) } else { Ok(Column::new(1, vec![default].into())) }
    }

    pub(super) fn float(&self, index: usize) -> Result<Numbers<f64>> {
        Ok(Numbers::of::<Float64Type>(&self.argument(index, ColumnType::Float)?))
    }

    /// An INT or NUMBER argument's digits, and how many of them follow the point.
    pub(super) fn exact(&self, index: usize) -> Result<(Numbers<i128>, u8)> {
        let (precision, scale) = match self.type_of(index) {
            ColumnType::Number { precision, scale } => (precision, scale),
            _ => (38, 0),
        };
        Ok((Numbers::of::<Decimal128Type>(&self.argument(index, ColumnType::Number { precision, scale })?), scale))
    }

    /// Makes something costly from the arguments at `inputs`: once if they are constant, else for each row.
    pub(super) fn prepare<T>(&self, inputs: &[usize], make: impl Fn(usize) -> Result<T>) -> Result<Prepared<T>> {
        if inputs.iter().filter_map(|&index| self.arguments.get(index)).all(|(array, _)| array.len() == 1) {
            return Ok(Prepared { made: vec![make(0)?], positions: Vec::new() });
        }
        let (mut made, mut positions) = (Vec::new(), vec![0; self.rows]);
        for row in self.valid_rows() {
            positions[row] = made.len();
            made.push(make(row)?);
        }
        Ok(Prepared { made, positions })
    }

    /// The loop under the other builders. Rows with a NULL argument are not computed.
    pub(super) fn values<T: Default + Clone>(
        &self,
        mut compute: impl FnMut(usize) -> Result<T>,
    ) -> Result<(Vec<T>, Option<NullBuffer>)> {
        let mut values = vec![T::default(); self.rows];
        let mut accepted = Vec::new();
        for (row, value) in values.iter_mut().enumerate().filter(|(row, _)| self.is_valid(*row)) {
            match compute(row) {
                Ok(computed) => *value = computed,
                Err(error) if self.on_error() == OnError::Fail => return Err(error),
                Err(_) => {
                    accepted.resize(self.rows, true);
                    accepted[row] = false;
                }
            }
        }
        let refused = (!accepted.is_empty()).then(|| NullBuffer::from(accepted));
        Ok((values, NullBuffer::union(self.nulls.as_ref(), refused.as_ref())))
    }

    pub(super) fn booleans(&self, compute: impl FnMut(usize) -> Result<bool>) -> Result<ArrayRef> {
        let (values, nulls) = self.values(compute)?;
        Ok(Arc::new(BooleanArray::new(values.into(), nulls)))
    }

    pub(super) fn ints(&self, compute: impl FnMut(usize) -> Result<i64>) -> Result<ArrayRef> {
        let (values, nulls) = self.values(compute)?;
        Ok(Arc::new(PrimitiveArray::<Int64Type>::new(values.into(), nulls)))
    }

    pub(super) fn floats(&self, mut compute: impl FnMut(usize) -> Result<f64>) -> Result<ArrayRef> {
        let (values, nulls) = self.values(|row| compute(row).map(normalize_float))?;
        Ok(Arc::new(PrimitiveArray::<Float64Type>::new(values.into(), nulls)))
    }

    /// Builds an INT or NUMBER result from its digits. `None` is an overflow.
    pub(super) fn exacts(&self, mut compute: impl FnMut(usize) -> Result<Option<i128>>) -> Result<ArrayRef> {
        let overflow = || {
            let remedy = if self.result == ColumnType::Int { "NUMBER(38,0)" } else { "FLOAT" };
            Error::bad_value(format!("the result is out of range for {}; cast the argument to {remedy}", self.result))
        };
        let ColumnType::Number { precision, .. } = self.result else {
            return self.ints(|row| compute(row)?.and_then(|digits| digits.try_into().ok()).ok_or_else(overflow));
        };
        let limit = 10u128.pow(precision.into());
        let (values, nulls) =
            self.values(|row| compute(row)?.filter(|digits| digits.unsigned_abs() < limit).ok_or_else(overflow))?;
        Ok(Arc::new(PrimitiveArray::<Decimal128Type>::new(values.into(), nulls).with_data_type(self.result.to_arrow())))
    }

    /// `write` appends one row's text.
    pub(super) fn texts(&self, mut write: impl FnMut(usize, &mut Output) -> Result<()>) -> Result<ArrayRef> {
        let mut output = Output::default();
        let (lengths, nulls) = self.values(|row| {
            output.row_start = output.text.len();
            write(row, &mut output)?;
            Ok(output.text.len() - output.row_start)
        })?;
        Ok(Arc::new(StringArray::try_new(OffsetBuffer::from_lengths(lengths), output.text.into_bytes().into(), nulls)?))
    }
}

/// The text of a batch of results, which refuses to grow past the limits before it allocates.
#[derive(Default)]
pub(super) struct Output {
    text: String,
    row_start: usize,
}

impl Output {
    fn make_room(&self, bytes: usize) -> Result<()> {
        let end = self.text.len().saturating_add(bytes);
        let excess = if end - self.row_start > ColumnType::MAX_VALUE_BYTES as usize {
            "the result is too long: a value can hold 128 MB"
        } else if end > MAX_BATCH_BYTES {
            "the results are too long: one batch of rows can hold 1 GB"
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::LimitExceeded, format!("{excess}; ask for shorter text")))
    }

    pub(super) fn push(&mut self, text: &str) -> Result<()> {
        self.make_room(text.len())?;
        self.text.push_str(text);
        Ok(())
    }

    pub(super) fn repeat(&mut self, text: &str, times: usize) -> Result<()> {
        self.make_room(text.len().saturating_mul(times))?;
        self.push(&text.repeat(times))
    }
}

/// A user's value in quotes, cut short enough for a message.
pub(super) fn quoted(text: &str) -> String {
    format!("'{}'", excerpt(text, 80))
}
