//! Aggregates that gather a group's rows and compute from them at the end: LISTAGG, ARRAY_AGG, OBJECT_AGG,
//! MIN_BY and MAX_BY.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array, make_comparator, new_empty_array};
use arrow::compute::{SortOptions, concat, take_arrays};
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::utils::SingleRowListArrayBuilder;
use datafusion::common::{Result as PlanResult, ScalarValue};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{Accumulator, AggregateUDF, AggregateUDFImpl, Signature, Volatility};

use super::shape::Usage;
use super::variant::sort_keys;
use crate::error::{Error, ErrorKind, Result};
use crate::types::ColumnType;
use crate::types::variant::{Datum, Duplicates, VariantColumn, Variants};

/// Takes the text, the delimiter, and for each sort key its value, whether it descends and whether NULLs come first.
pub(super) const SORTED_LISTAGG: &str = "listagg$sorted";
/// Takes a VARIANT, and sort keys likewise.
pub(super) const SORTED_ARRAY_AGG: &str = "array_agg$sorted";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Kind {
    List,
    Array,
    Object,
    Pick { greatest: bool },
}

pub(super) fn functions() -> [AggregateUDF; 5] {
    [
        (SORTED_LISTAGG, Kind::List),
        (SORTED_ARRAY_AGG, Kind::Array),
        ("object_agg", Kind::Object),
        ("min_by", Kind::Pick { greatest: false }),
        ("max_by", Kind::Pick { greatest: true }),
    ]
    .map(|(name, kind)| Gather { name, kind, signature: Signature::user_defined(Volatility::Immutable) }.into())
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Gather {
    name: &'static str,
    kind: Kind,
    signature: Signature,
}

impl Gather {
    fn start(&self, args: &AccumulatorArgs, sliding: bool) -> Box<dyn Accumulator> {
        let empty = args.expr_fields.iter().map(|field| new_empty_array(field.data_type())).collect();
        Box::new(Rows { kind: self.kind, distinct: args.is_distinct, sliding, chunks: vec![empty], bytes: 0 })
    }
}

impl AggregateUDFImpl for Gather {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, types: &[DataType]) -> PlanResult<Vec<DataType>> {
        Ok(types.to_vec())
    }

    fn return_type(&self, types: &[DataType]) -> PlanResult<DataType> {
        Ok(match self.kind {
            Kind::List => DataType::Utf8,
            Kind::Array => ColumnType::Array.to_arrow(),
            Kind::Object => ColumnType::Object.to_arrow(),
            Kind::Pick { .. } => {
                Usage("(value, key)").check(&self.name.to_uppercase(), types.len())?;
                types[0].clone()
            }
        })
    }

    fn default_value(&self, data_type: &DataType) -> PlanResult<ScalarValue> {
        match self.kind {
            Kind::List => Ok("".into()),
            Kind::Array => scalar(&Datum::Array(Vec::new()), ColumnType::Array),
            Kind::Object => scalar(&Datum::Object(Vec::new()), ColumnType::Object),
            Kind::Pick { .. } => data_type.try_into(),
        }
    }

    fn state_fields(&self, args: StateFieldsArgs) -> PlanResult<Vec<FieldRef>> {
        let list_of = |(index, field): (usize, &FieldRef)| {
            Arc::new(Field::new(
                format!("{}[{index}]", args.name),
                DataType::new_list(field.data_type().clone(), true),
                true,
            ))
        };
        Ok(args.input_fields.iter().enumerate().map(list_of).collect())
    }

    fn accumulator(&self, args: AccumulatorArgs) -> PlanResult<Box<dyn Accumulator>> {
        Ok(self.start(&args, false))
    }

    fn create_sliding_accumulator(&self, args: AccumulatorArgs) -> PlanResult<Box<dyn Accumulator>> {
        Ok(self.start(&args, true))
    }
}

#[derive(Debug)]
struct Rows {
    kind: Kind,
    distinct: bool,
    /// A row that is beaten now may be the best once a window has moved on, so all are kept.
    sliding: bool,
    /// Each has one array for each argument. Never empty.
    chunks: Vec<Vec<ArrayRef>>,
    bytes: usize,
}

fn bytes_in(columns: &[ArrayRef]) -> usize {
    // Chunks are often small slices of one batch, which must not be counted again for each.
    const ARRAY_OVERHEAD: usize = 128;
    columns.iter().map(|column| column.to_data().get_slice_memory_size().unwrap_or(0) + ARRAY_OVERHEAD).sum()
}

impl Rows {
    fn columns(&self) -> Result<Vec<ArrayRef>> {
        let column = |index: usize| concat(&self.chunks.iter().map(|chunk| chunk[index].as_ref()).collect::<Vec<_>>());
        Ok((0..self.chunks[0].len()).map(column).collect::<Result<_, _>>()?)
    }

    fn replace(&mut self, columns: Vec<ArrayRef>) {
        self.bytes = bytes_in(&columns);
        self.chunks = vec![columns];
    }
}

impl Accumulator for Rows {
    fn update_batch(&mut self, values: &[ArrayRef]) -> PlanResult<()> {
        self.chunks.push(values.to_vec());
        match self.kind {
            Kind::Pick { greatest } if !self.sliding => self.replace(best_row(&self.columns()?, greatest)?),
            _ => self.bytes += bytes_in(values),
        }
        Ok(())
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> PlanResult<()> {
        let gone = values[0].len();
        self.replace(self.columns()?.iter().map(|column| column.slice(gone, column.len() - gone)).collect());
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        self.sliding
    }

    fn state(&mut self) -> PlanResult<Vec<ScalarValue>> {
        Ok(self
            .columns()?
            .into_iter()
            .map(|column| SingleRowListArrayBuilder::new(column).build_list_scalar())
            .collect())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> PlanResult<()> {
        (0..states[0].len()).filter(|&row| states[0].is_valid(row)).try_for_each(|row| {
            self.update_batch(&states.iter().map(|lists| lists.as_list::<i32>().value(row)).collect::<Vec<_>>())
        })
    }

    fn evaluate(&mut self) -> PlanResult<ScalarValue> {
        let columns = self.columns()?;
        self.replace(columns.clone());
        match self.kind {
            Kind::List => Ok(list(&columns, self.distinct)?.into()),
            Kind::Array => scalar(&array(&columns, self.distinct)?, ColumnType::Array),
            Kind::Object => scalar(&object(&columns, self.distinct)?, ColumnType::Object),
            Kind::Pick { greatest } => {
                let best = &best_row(&columns, greatest)?[0];
                if best.is_empty() { best.data_type().try_into() } else { ScalarValue::try_from_array(best, 0) }
            }
        }
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.bytes
    }
}

/// The row with the least or greatest key, or no row if every key is NULL.
fn best_row(columns: &[ArrayRef], descending: bool) -> Result<Vec<ArrayRef>> {
    let keys = &sort_keys(&columns[1])?;
    let (compare, nulls) = (make_comparator(keys, keys, SortOptions::new(descending, false))?, keys.logical_nulls());
    let candidates = (0..keys.len()).filter(|&row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)));
    let best = candidates.min_by(|&left, &right| compare(left, right));
    Ok(take_arrays(columns, &UInt32Array::from_iter_values(best.map(|row| row as u32)), None)?)
}

fn misuse() -> Error {
    Error::internal("an aggregate has the wrong arguments")
}

/// The rows in which `values` is not NULL, in the order of `keys`.
fn sorted_rows(values: &dyn Array, keys: &[ArrayRef]) -> Result<Vec<usize>> {
    let mut comparators = Vec::new();
    for [key, descending, nulls_first] in keys.as_chunks().0 {
        let is_set = |flag: &ArrayRef| flag.as_boolean_opt().is_some_and(|flag| flag.true_count() > 0);
        let key = sort_keys(key)?;
        comparators.push(make_comparator(&key, &key, SortOptions::new(is_set(descending), is_set(nulls_first)))?);
    }
    let mut rows: Vec<_> = (0..values.len()).filter(|&row| values.is_valid(row)).collect();
    rows.sort_by(|&left, &right| {
        comparators.iter().fold(std::cmp::Ordering::Equal, |order, compare| order.then_with(|| compare(left, right)))
    });
    Ok(rows)
}

fn scalar(datum: &Datum<'_>, kind: ColumnType) -> PlanResult<ScalarValue> {
    let mut column = VariantColumn::default();
    column.push(datum)?;
    ScalarValue::try_from_array(&column.finish(kind)?, 0)
}

fn array(columns: &[ArrayRef], distinct: bool) -> Result<Datum<'_>> {
    let (values, keys) = columns.split_first().ok_or_else(misuse)?;
    let (mut rows, variants) = (sorted_rows(values, keys)?, Variants::of(values).ok_or_else(misuse)?);
    if distinct {
        let mut seen = HashSet::new();
        rows.retain(|&row| seen.insert(variants.bytes(row)));
    }
    rows.into_iter().filter_map(|row| variants.get(row)).map(Datum::read).collect::<Result<_>>().map(Datum::Array)
}

fn object(columns: &[ArrayRef], distinct: bool) -> Result<Datum<'_>> {
    let [keys, values] = columns else { return Err(misuse()) };
    let (keys, values) = keys.as_string_opt::<i32>().zip(Variants::of(values)).ok_or_else(misuse)?;
    let mut seen = HashSet::new();
    let pairs = keys.iter().enumerate().filter_map(|(row, key)| {
        let (key, value) = (key?, values.get(row)?);
        (!distinct || seen.insert((key, values.bytes(row)))).then(|| Ok((key.into(), Datum::read(value)?)))
    });
    Datum::object(pairs.collect::<Result<_>>()?, Duplicates::Refuse).map_err(|error| error.within("OBJECT_AGG"))
}

fn list(columns: &[ArrayRef], distinct: bool) -> Result<String> {
    let [texts, delimiters, keys @ ..] = columns else { return Err(misuse()) };
    let (texts, delimiters) = texts.as_string_opt::<i32>().zip(delimiters.as_string_opt::<i32>()).ok_or_else(misuse)?;
    let rows = sorted_rows(texts, keys)?;
    let (mut seen, mut joined) = (HashSet::new(), String::new());
    for (index, row) in rows.into_iter().filter(|&row| !distinct || seen.insert(texts.value(row))).enumerate() {
        if index > 0 && delimiters.is_valid(row) {
            joined += delimiters.value(row);
        }
        joined += texts.value(row);
        if joined.len() > ColumnType::MAX_VALUE_BYTES as usize {
            let message = "LISTAGG: the result is too long: a value can hold 128 MB; use smaller groups";
            return Err(Error::new(ErrorKind::LimitExceeded, message));
        }
    }
    Ok(joined)
}
