//! Chooses what to ask of a table that the tour has never seen, from its first batch: a range to scan, a key to
//! merge on, and rows to merge.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use firndb::Value;
use firndb::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray, UInt32Array};
use firndb::arrow::compute::kernels::cmp::lt_eq;
use firndb::arrow::compute::{cast, filter, is_not_null, sort, take};
use firndb::arrow::datatypes::{DataType, Float64Type, Schema};
use firndb::arrow::row::{RowConverter, SortField};
use firndb::arrow::util::display::array_value_to_string;

use crate::Result;
use crate::input::Input;
use crate::report::count;

const MAX_REVIEWS: usize = 1000;

pub struct Sample {
    pub range_column: String,
    pub low: Value,
    pub high: Value,
    pub range_text: String,
    pub key: Vec<String>,
    /// A name that the table does not use yet.
    pub review_column: String,
    /// Distinct keys of the table, each with "approved" or "rejected" in the review column.
    pub reviews: RecordBatch,
}

/// A column that could serve for the range or in the key.
struct Candidate {
    name: String,
    array: ArrayRef,
    distinct: usize,
    ascends: bool,
}

impl Sample {
    /// `schema` is the table's, whose types can be wider than the input's.
    pub fn new(input: &Input, schema: &Schema) -> Result<Self> {
        let candidates = candidates(&input.first_batch, schema)?;
        // Statistics prune best on a column that follows the order of the rows, and dates tend to.
        let promise = |column: &&Candidate| {
            let is_varied = column.distinct > 1;
            Reverse((is_varied, column.ascends, column.array.data_type().is_temporal(), column.distinct))
        };
        let range = candidates.iter().min_by_key(promise).ok_or_else(|| {
            format!(
                "{} has no numbers, text, dates or times in its first {}, and the tour needs a column of them \
                 to filter and merge on; try another file",
                input.name,
                count(input.first_batch.num_rows() as u64, "row")
            )
        })?;
        // In a sorted column, this range takes in some of the rows that the merge will change.
        let sorted = sort(&without_nulls(&range.array)?, None)?;
        let ((low, low_text), (high, high_text)) =
            (bound(&sorted, sorted.len() / 16)?, bound(&sorted, sorted.len() / 2)?);

        let mut review_column = "review".to_owned();
        while schema.fields().iter().any(|field| field.name().eq_ignore_ascii_case(&review_column)) {
            review_column.push('_');
        }
        let key = choose_key(range, &candidates)?;
        Ok(Self {
            range_column: range.name.clone(),
            low,
            high,
            range_text: format!("{} between {low_text} and {high_text}", range.name),
            key: key.iter().map(|column| column.name.clone()).collect(),
            reviews: reviews(&key, &review_column)?,
            review_column,
        })
    }
}

fn candidates(batch: &RecordBatch, schema: &Schema) -> Result<Vec<Candidate>> {
    let mut candidates = Vec::new();
    for (field, array) in schema.fields().iter().zip(batch.columns()) {
        let data_type = field.data_type();
        let has_ranges = data_type.is_numeric() || data_type.is_temporal() || *data_type == DataType::Utf8;
        if !has_ranges || array.logical_null_count() == array.len() {
            continue;
        }
        let array = cast(array, data_type)?;
        let values = without_nulls(&array)?;
        let pairs = values.len().saturating_sub(1);
        let ascends = lt_eq(&values.slice(0, pairs), &values.slice(1, pairs))?.false_count() == 0;
        let distinct = distinct_rows(std::slice::from_ref(&array))?.len();
        candidates.push(Candidate { name: field.name().clone(), array, distinct, ascends });
    }
    Ok(candidates)
}

/// What tells the most rows apart: one column if that will do, else the range column and the plainest second one.
fn choose_key<'a>(range: &'a Candidate, candidates: &'a [Candidate]) -> Result<Vec<&'a Candidate>> {
    let mut others: Vec<&Candidate> = candidates
        .iter()
        .filter(|column| column.name != range.name && !column.array.data_type().is_floating())
        .collect();
    others.sort_by_key(|column| column.distinct);
    let (singles, pairs) = (others.iter().map(|other| vec![*other]), others.iter().map(|other| vec![range, other]));
    let (mut best, mut most_distinct) = (vec![range], range.distinct);
    for key in singles.chain(pairs) {
        let distinct = distinct_rows(&arrays(&key))?.len();
        if distinct > most_distinct {
            (best, most_distinct) = (key, distinct);
        }
    }
    Ok(best)
}

fn reviews(key: &[&Candidate], review_column: &str) -> Result<RecordBatch> {
    let rows = UInt32Array::from_iter_values(distinct_rows(&arrays(key))?.into_iter().take(MAX_REVIEWS));
    let verdicts = (1..=rows.len()).map(|nth| if nth % 10 == 0 { "rejected" } else { "approved" });
    let mut columns = Vec::new();
    for column in key {
        columns.push((column.name.as_str(), take(&column.array, &rows, None)?));
    }
    columns.push((review_column, Arc::new(StringArray::from_iter_values(verdicts))));
    Ok(RecordBatch::try_from_iter(columns)?)
}

fn arrays(key: &[&Candidate]) -> Vec<ArrayRef> {
    key.iter().map(|column| column.array.clone()).collect()
}

/// The first row with each combination of values, leaving out rows with a NULL.
fn distinct_rows(arrays: &[ArrayRef]) -> Result<Vec<u32>> {
    // firndb takes -0.0 for 0.0 and has one NaN, while Arrow's row format tells them apart.
    let comparable = |array: &ArrayRef| match array.as_primitive_opt::<Float64Type>() {
        Some(floats) => Arc::new(floats.unary::<_, Float64Type>(|x| if x.is_nan() { f64::NAN } else { x + 0.0 })),
        None => array.clone(),
    };
    let converter = RowConverter::new(arrays.iter().map(|array| SortField::new(array.data_type().clone())).collect())?;
    let rows = converter.convert_columns(&arrays.iter().map(comparable).collect::<Vec<_>>())?;
    let mut seen = HashSet::new();
    let is_new = |row: &usize| arrays.iter().all(|array| array.is_valid(*row)) && seen.insert(rows.row(*row));
    Ok((0..rows.num_rows()).filter(is_new).map(|row| row as u32).collect())
}

fn without_nulls(array: &ArrayRef) -> Result<ArrayRef> {
    Ok(filter(array, &is_not_null(array)?)?)
}

/// A value for a predicate, and how it prints. Text stands for an exact number, a date or a time too.
fn bound(array: &ArrayRef, row: usize) -> Result<(Value, String)> {
    let text = array_value_to_string(array, row)?;
    let floats = array.as_primitive_opt::<Float64Type>();
    let shown = text.chars().take(40).collect();
    Ok((floats.map_or(Value::Text(text), |floats| Value::Float(floats.value(row))), shown))
}
